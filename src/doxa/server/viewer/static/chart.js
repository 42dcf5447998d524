// Three plots over one axis of requests, and the controls that choose one. Each series is a single path, so thousands
// of requests draw at once.

import { CANCELLED, describeRequest } from "./conversation.js";
import { fill, h, number, percent } from "./page.js";

// While the slider moves, only the request on which it comes to rest is opened.
const REST_MS = 60;

// `onPick` takes a request's number, or nothing for the latest, and whether Back should return from it.
export function chart(onPick) {
  let [rows, cursors, resting] = [[], [], null];
  const [figures, plots, caption] = [h("dl", { class: "figures" }), h("div", { class: "plots" }), h("span", { class: "caption grow" })];
  const x = (place) => ((place / Math.max(rows.length - 1, 1)) * 1000).toFixed(2);
  const most = (value) => rows.reduce((top, row) => Math.max(top, value(row)), 1);
  const sum = (name) => rows.reduce((total, row) => total + row[name], 0);
  const moveCursors = (place) => cursors.forEach((cursor) => cursor.setAttribute("d", `M${x(place)},0V100`));

  function pick(place, isStop) {
    slider.value = place;
    moveCursors(place);
    clearTimeout(resting);
    resting = setTimeout(() => {
      resting = null;
      onPick(place < rows.length - 1 ? rows[place].number : null, isStop);
    }, REST_MS);
  }
  const slider = h("input", { type: "range", min: 0, "aria-label": "Request", oninput: () => pick(Number(slider.value), false) });
  const toStep = (way) => () => {
    const place = Number(slider.value);
    const found = way > 0 ? rows.findIndex((row, at) => row.step && at > place) : rows.findLastIndex((row, at) => row.step && at < place);
    if (found >= 0) pick(found, true);
  };
  const latest = h("button", { onclick: () => pick(rows.length - 1, true) }, "Latest");
  const controls = h("div", { class: "row" }, caption, h("button", { onclick: toStep(-1) }, "‹ Step"), h("button", { onclick: toStep(1) }, "Step ›"), latest);
  const element = h("section", { class: "panel chart", "aria-label": "Requests" }, figures, h("div", {}, plots, h("div", { class: "plot" }, h("span"), slider), controls));

  function plot(kind, title, scale, value, top, ...marks) {
    const points = rows.map((row, place) => `${x(place)},${(100 - (100 * value(row)) / top).toFixed(1)}`);
    // A single request is drawn as a level line.
    const line = rows.length > 1 ? points.join(" ") : `${points[0]} ${points[0].replace(/^[^,]+/, "1000")}`;
    const cursor = h("path", { class: "cursor" });
    cursors.push(cursor);
    const onclick = (event) => {
      const box = event.currentTarget.getBoundingClientRect();
      pick(Math.round(((event.clientX - box.left) / box.width) * (rows.length - 1)), true);
    };
    const frame = { viewBox: "0 0 1000 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title} per request`, onclick };
    const svg = h("svg", frame, h("path", { class: "area", d: `M0,100 ${line} 1000,100` }), h("path", { d: `M${line}` }), marks, cursor);
    return h("div", { class: `plot ${kind}` }, h("div", {}, h("b", {}, title), scale), svg);
  }

  function draw(given) {
    rows = given.map(([number, history, prompt, reused, step, window, failed]) => ({ number, history, prompt, reused, step, window, failed }));
    cursors = [];
    const [history, window] = [most((row) => row.history), most((row) => Math.max(row.window, row.prompt))];
    const ticks = (name, height) => h("path", { class: name, d: rows.map((row, place) => (row[name] ? `M${x(place)},100v-${height}` : "")).join("") });
    const key = [h("small", {}, `┄ ${number(window)}`), h("small", { class: "step-key" }, "❘ step")];
    fill(
      plots,
      plot("history", "History", [], (row) => row.history, history),
      plot("prompt", "Prompt", key, (row) => row.prompt, window, ticks("step", 14), ticks("failed", 100), h("path", { class: "limit", d: "M0,0H1000" })),
      plot("reuse", "Cache reuse", [], (row) => row.reused / Math.max(row.prompt, 1), 1),
    );
    slider.max = rows.length - 1;
  }

  function drawFigures(request) {
    const shown = {
      Requests: number(rows.length),
      Steps: number(sum("step")),
      "History, tokens": number(request.history),
      "Prompt, tokens": number(request.prompt),
      "Cache reuse": percent(sum("reused") / Math.max(sum("prompt"), 1)),
      ...(sum("failed") ? { Failed: h("span", { class: "failed" }, number(sum("failed"))) } : {}),
    };
    fill(figures, Object.entries(shown).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
  }

  function point(request, isFollowing) {
    const place = rows.findIndex((row) => row.number === request.number);
    if (!resting) slider.value = place;
    moveCursors(Number(slider.value));
    slider.ariaValueText = `Request ${request.number}`;
    drawFigures(request);
    latest.disabled = isFollowing;
    fill(caption, describeRequest(request), request.failure && [" · ", h("span", { class: "failed" }, request.failure.status === CANCELLED ? "cancelled" : "failed")]);
  }
  return { element, draw, point };
}
