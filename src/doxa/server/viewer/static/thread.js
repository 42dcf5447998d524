// One conversation: its chart, its messages, and what the model was told in the chosen request.
// With no request and no block in the address, it follows the latest.

import { forgetButton } from "./acts.js";
import { link, moveTo, rename } from "./address.js";
import { chart } from "./chart.js";
import { conversation } from "./conversation.js";
import { inspector } from "./inspector.js";
import { count, dotted, fill, h, latestOnly, liveList, reporting, time } from "./page.js";
import { call } from "./server.js";

const ORIGINS = { parent: "subagent", script: "script" };

export const factsOf = ({ client, git_branch, origin }) => [client, git_branch && h("bdi", { class: "branch" }, git_branch), ORIGINS[origin]];

export function threadPane(pane, onOpen) {
  let [given, shown, charted, mustScroll] = [{}, null, null, false];
  const ids = () => ({ thread: shown.row.thread, conversation: shown.conversation });
  const addressOf = (request) => link("threads", { ...ids(), branch: given.branch, request, side: given.side });
  const head = h("div");
  const drawHead = liveList(head);
  const plots = chart((request, isStop) => (isStop ? location.assign(addressOf(request)) : moveTo(addressOf(request))));
  const messages = conversation(addressOf, (stretch) => load(stretch));
  const side = inspector((name) => rename(link("threads", (given = { ...given, side: name }))));
  const columns = h("div", { class: "columns" }, messages.element, side.element);

  const stretch = () => (mustScroll ? { from: history.state?.from, to: history.state?.to } : messages.stretch(isFollowing()));
  const load = latestOnly((wanted) => call("thread", { ...given, ...(wanted ?? stretch()) }), draw, drawGone);
  const isFollowing = () => !given.request && !given.block;

  // A receipt is opened to see what a request lacked, so that request stays chosen.
  columns.addEventListener("click", (event) => {
    const target = event.target.closest("a.id[href*='block=']");
    if (!target || !shown.request || !(given.request || given.side === "prompt") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const { block, line } = Object.fromEntries(new URLSearchParams(target.hash.split("?")[1]));
    location.assign(link("threads", { thread: shown.row.thread, request: shown.request.number, side: given.side, block, line }));
  });

  async function draw(answer) {
    if (!columns.isConnected) fill(pane, head, plots.element, columns);
    shown = answer;
    reporting(onOpen)(ids());
    // A young conversation's name grows, until its opening tells it from any other.
    if (given.thread && (given.conversation ?? "") !== answer.conversation && pane.isConnected) rename(link("threads", (given = { ...given, ...ids() })));
    const { row, total, branch, branches, request, stamp } = answer;
    drawHead([["head", { ...ids(), row: { ...row, at: "" }, model: request?.model, branch, branches: branches.length > 1 ? branches : [], length: request ? 0 : total }, heading]]);
    const place = { ...ids(), branch, request: request?.number };
    const chartState = JSON.stringify([ids(), stamp]);
    const rows = chartState === charted || !request ? null : await call("requests", ids());
    if (shown !== answer) return;
    plots.element.hidden = !request;
    if (rows) plots.draw(rows);
    charted = chartState;
    if (request) plots.point(request, isFollowing());
    messages.draw(answer, { block: given.block, line: Number(given.line) || 1, mustScroll, isFollowing: isFollowing() });
    mustScroll = false;
    await side.show(given.side, place, answer.added);
  }

  function heading({ row, model, length, branch, branches }) {
    const option = ([start, at], place) => h("option", { value: start, selected: start === branch && "" }, `Branch ${branches.length - place} · ${time(at).textContent}`);
    const onchange = (event) => location.assign(link("threads", { ...ids(), branch: event.target.value }));
    return h(
      "div",
      { class: "row" },
      h("h1", { class: "grow one-line", title: row.title }, row.title),
      h("small", {}, dotted(...factsOf(row), model, length && count(length, "message"))),
      branches.length > 0 && h("select", { "aria-label": "Branch", title: "A retry, a rewind or an edit of the past starts a branch", onchange }, branches.map(option)),
      forgetButton("Forget…", "Forget this thread", { thread: shown.row.thread }, { then: () => link("threads") }),
    );
  }

  async function drawGone(message) {
    await onOpen(null);
    fill(pane, h("p", { class: "empty" }, message));
  }

  function show(address) {
    [given, mustScroll] = [{ side: given.side, ...address }, true];
    return load();
  }
  return { show, refresh: () => load() };
}
