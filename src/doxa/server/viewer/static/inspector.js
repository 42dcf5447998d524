// What the model was told: all that doxa added to a conversation, or one request's working memory or whole prompt.

import { momentOf } from "./address.js";
import { card, text } from "./cards.js";
import { button, count, dotted, h, latestOnly, liveList, number, percent, time } from "./page.js";
import { call } from "./server.js";
import { OCCASIONS, reasonsOf } from "./told.js";

const SIDES = { added: "What doxa added", memory: "Working memory", prompt: "What the model saw" };
const GROUPS = { words: "Conversation", findings: "Beliefs", plan: "Plan", files: "Files", setup: "Setup", rest: "The rest" };
const REMOVED = "A later forget removed what doxa stored of this prompt.";

export function inspector(onChoose) {
  const list = h("div", { class: "cards", tabindex: 0 });
  const drawList = liveList(list);
  // Whether the reader has opened or closed a part, by its title. It lasts from one request to the next.
  const opened = new Map();
  let [side, place, added] = ["memory", {}, []];
  const tabs = Object.entries(SIDES).map(([name, title]) => button(title, () => choose(name), { role: "tab", "data-side": name }));
  const element = h("section", {}, h("div", { class: "tabs", role: "tablist" }, tabs), list);
  const fetched = () => call(side, place).then((answer) => (side === "memory" ? memoryItems(answer, opened) : promptItems(answer)), (error) => [remark(error.message)]);
  const load = latestOnly(() => (side === "added" ? addedItems(added) : fetched()), drawList);

  function choose(name) {
    onChoose(name);
    list.scrollTop = 0;
    return show(name, place, added);
  }

  function show(name, chosen, records) {
    const usual = chosen.request || !records.length ? "memory" : "added";
    if (chosen.thread !== place.thread) list.scrollTop = 0;
    [side, place, added] = [Object.hasOwn(SIDES, name) && (chosen.request || name !== "prompt") ? name : usual, chosen, records];
    element.ariaLabel = SIDES[side];
    for (const tab of tabs) [tab.ariaSelected, tab.hidden] = [tab.dataset.side === side, tab.dataset.side === "prompt" && !place.request];
    return load();
  }
  return { element, show };
}

const remark = (words) => [words, "", () => h("p", { class: "soft" }, words)];

function addedItems(added) {
  const total = added.reduce((sum, { told }) => sum + told.tokens, 0);
  const entry = ({ at, block, told }) =>
    h("a", { class: "part", href: momentOf(block) }, h("div", { class: "row" }, h("b", { class: "grow" }, OCCASIONS[told.occasion]), h("span", { class: "size" }, count(told.tokens, "token"))), h("small", {}, dotted(time(at), ...reasonsOf(told))));
  const summary = added.length ? `${count(total, "token")} on ${count(added.length, "occasion")}` : "doxa has added nothing to this conversation.";
  return [remark(summary), ...added.map((one, place) => [place, one, entry])];
}

function promptItems(cards) {
  return cards?.map((data, place) => [data.id || `doxa ${place}`, data, card]) ?? [remark(REMOVED)];
}

function memoryItems({ parts, rest, window, was_sent }, opened) {
  const sizes = (parts ?? []).map(({ group, tokens, card: { heading } }) => ({ group, tokens, heading }));
  const all = [...sizes, { group: "rest", tokens: rest, heading: "System prompt, tools and recent messages" }];
  const used = all.reduce((sum, { tokens }) => sum + tokens, 0);
  const size = (tokens) => h("span", { class: "size" }, `${number(tokens)} · ${percent(tokens / window)}`);
  const name = ({ group, heading }) => [h("i", { class: `swatch ${group}` }), h("b", { class: "grow" }, heading)];

  const groups = Object.entries(GROUPS)
    .map(([group, title]) => ({ group, title, share: all.reduce((sum, one) => sum + (one.group === group ? one.tokens : 0), 0) / window }))
    .filter(({ share }) => share > 0);
  const bar = () =>
    h(
      "div",
      {},
      h("small", {}, `${number(used)} tokens of a window of ${number(window)}`),
      h("div", { class: "shares" }, groups.map(({ group, share }) => h("i", { class: group, style: { width: `${100 * share}%` } }))),
      h("ul", { class: "legend" }, groups.map(({ group, title, share }) => h("li", {}, h("i", { class: `swatch ${group}` }), `${title} ${percent(share)}`))),
    );
  function part(data) {
    const { heading } = data.card;
    const isOpen = opened.get(heading) ?? ["words", "findings", "plan"].includes(data.group);
    const summary = h("summary", { class: "row", onclick: () => opened.set(heading, !element.open) }, name({ ...data, heading }), size(data.tokens));
    const element = h("details", { class: ["words", "findings"].includes(data.group) ? "part prose" : "part", open: isOpen && "" }, summary, text(data.card));
    return element;
  }
  return [
    !was_sent && remark("These messages did not come through the proxy. This is what the model would be told once they had all left its prompt."),
    parts ? ["bar", [all, window], bar] : remark(REMOVED),
    was_sent && parts?.length === 0 && remark("Nothing has left the prompt so far, so the model needs no working memory."),
    ...(parts ?? []).map((data, place) => [`${data.card.heading} ${sizes.findIndex((one) => one.heading === data.card.heading) - place}`, data, part]),
    was_sent && parts && ["rest", [rest, window], () => h("div", { class: "part row rest" }, name(all.at(-1)), size(rest))],
  ];
}
