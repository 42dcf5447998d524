// The project's memory: what the next conversation will be told, what stands behind that, and a box to try a text.

import { propose, reason } from "./acts.js";
import { keep, link, momentOf, typedUnder } from "./address.js";
import { itemLink } from "./claims.js";
import { button, count, day, dotted, fill, form, h, latestOnly, liveList, number } from "./page.js";
import { call } from "./server.js";
import { sections } from "./told.js";
import { welcome } from "./welcome.js";

export function memoryPage(main, session) {
  const [brief, behind] = [h("div"), h("div", { class: "stack" })];
  const [drawBrief, drawBehind, trial] = [liveList(brief), liveList(behind), trialBox()];
  const pane = h("div", { class: "pane wide" }, h("div", { class: "halves" }, h("div", { class: "stack" }, trial.element, brief), behind));

  const load = latestOnly(() => call("overview"), (answer) => {
    const { pins, instructions, theories, causes, holds, out } = answer;
    if (answer.is_empty) return main.querySelector(".welcome") ?? fill(main, welcome(session));
    if (!pane.isConnected) fill(main, pane);
    drawBrief([["brief", answer.brief, briefPanel]]);
    drawBehind([
      ["pins", pins, () => panel("Pins", "In every later conversation.", pins.map(pin), newPin())],
      ["instructions", instructions, () => panel("Instructions", "Rules that you have stated, and wishes that you repeat.", instructions.map(instruction))],
      ["out", [theories, out], () => panel("Ruled out", "Retired claims, and sentences that read as ruling something out. The model is reminded when one is proposed again.", theories.map(finding), claims(out, "out"))],
      causes.length > 0 && ["causes", causes, () => panel("Remarks on causes", "The model’s latest sentences with words such as “cause”. Not every one names a cause.", causes.map(finding))],
      holds.items.length > 0 && ["holds", holds, () => panel("Beliefs that hold", "", claims(holds, "holds"))],
    ]);
  });
  const refresh = () => Promise.all([load(), trial.refresh()]);
  return { show: refresh, refresh };
}

function briefPanel(told) {
  const title = "The next conversation will be told";
  const head = h("div", { class: "row" }, h("h1", { class: "grow" }, title), h("span", { class: "size" }, count(told.tokens, "token")));
  return h("section", { class: "panel", "aria-label": title }, head, told.tokens ? sections(told) : h("p", { class: "soft" }, "Nothing so far."));
}

function trialBox() {
  const title = "Try a prompt or an error";
  const input = h("textarea", { name: "text", rows: 1, required: "", class: "grow", "aria-label": title, placeholder: "Type a prompt, or paste an error", onkeydown }, typedUnder("trial"));
  const kind = h("select", { name: "as", "aria-label": "Try it as" }, h("option", { value: "prompt" }, "as a prompt"), h("option", { value: "failure" }, "as an error"));
  const answer = h("div", { "aria-live": "polite" });
  const drawAnswer = liveList(answer);
  const silence = () => h("p", { class: "soft" }, "doxa would say nothing to this.");
  const refresh = latestOnly(
    () => typedUnder("trial") && call("trial", { text: typedUnder("trial"), as: kind.value }),
    (told) => drawAnswer([told && ["told", told, () => (told.tokens ? h("div", {}, sections(told)) : silence())]]),
  );
  const fields = form("Try", () => refresh(keep("trial", input.value)), [input, kind], { class: "primary" });

  // Shift and Enter start a new line.
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    fields.querySelector("button").click();
  }
  return { element: h("section", { class: "panel trial", "aria-label": title }, h("h2", {}, title), fields, answer), refresh };
}

const panel = (title, about, entries, ...more) =>
  h("section", { class: "panel", "aria-label": title }, h("h2", {}, title), h("small", {}, about), h("ul", { class: "entries" }, entries, more));

const entry = (words, ...buttons) => h("li", { class: "row" }, h("div", { class: "grow" }, words), buttons);
const quoted = (text, href, ...facts) => h("a", { href }, h("span", { class: "words" }, text), h("small", {}, dotted(...facts)));

// The text goes along, so that the server can refuse an act on something that has changed.
const act = (verb, title, name, { id, text }, inputs = () => []) => button(`${verb}…`, () => propose({ title, verb, fields: { act: name, id, text }, inputs: inputs() }));

const pin = (one) => entry(quoted(one.text, momentOf(one.id), day(one.at)), act("Remove", "Remove this pin", "dismiss", one));

function instruction(one) {
  const words = quoted(one.text, momentOf(one.block), day(one.at), one.threads.length > 1 && `in ${count(one.threads.length, "conversation")}`);
  return entry(words, act("Pin", "Pin this instruction", "pin", one), act("Dismiss", "Dismiss this instruction", "dismiss", one));
}

const finding = (one) => entry(quoted(one.text, momentOf(one.id, one.line), day(one.at)), act("Retract", "Retract this finding", "retract-finding", one, () => [reason()]));

function claims({ items, counts }, group) {
  const retract = ({ id }) => button("Retract…", () => propose({ title: "Retract this claim", verb: "Retract", fields: { act: "retract", claim: id }, inputs: [reason()] }));
  const rest = counts[group] > items.length && entry(h("a", { class: "id", href: link("beliefs", { group }) }, `All ${number(counts[group])}`));
  return [...items.map((item) => entry(itemLink(item, link("beliefs", { item: item.id })), group === "holds" && retract(item))), rest];
}

function newPin() {
  const field = h("input", { name: "text", class: "grow", required: "", "aria-label": "A new pin", placeholder: "A new pin" });
  return h("li", {}, form("Add…", ({ text }) => propose({ title: "Add this pin", verb: "Pin", fields: { act: "pin", text } }), [field]));
}
