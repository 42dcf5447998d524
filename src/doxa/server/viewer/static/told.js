// What doxa tells the model on one occasion: each item with why it was chosen, what it costs and where it comes from.

import { link, momentOf } from "./address.js";
import { text } from "./cards.js";
import { count, dotted, h } from "./page.js";

export const OCCASIONS = {
  start: "At the start",
  resume: "On resuming",
  subagent: "At the subagent's start",
  prompt: "At a prompt",
  failure: "At a failure",
  edit: "At a file's first edit",
  result: "After a call",
  compaction: "After a compaction",
};

export const reasonsOf = (told) => [...new Set(told.sections.flatMap(({ said }) => said.map(({ card }) => card.heading)))].filter(Boolean);

export function sections(told) {
  const exact = h("details", { class: "exact" }, h("summary", {}, "The exact text"), text(told.exact));
  return [told.sections.map(section), exact];
}

function section({ heading, tokens, said }) {
  const [title, ...remarks] = heading.replace(/^## /, "").split("\n");
  const why = dotted(...new Set(said.map(({ card }) => card.heading)), count(tokens, "token"));
  return h("div", { class: "said" }, h("h3", {}, title || "Beliefs"), h("small", {}, why), remarks.map((remark) => h("p", { class: "soft" }, remark)), said.map(item));
}

// An item that names no block gets a link to its source.
function item({ card, source }) {
  const href = source.startsWith("#") ? momentOf(source) : /^c\d+$/.test(source) ? link("beliefs", { item: source }) : link("threads", { thread: source });
  const isLinked = !source || Object.keys(card.links).length > 0;
  return h("div", { class: "row" }, h("div", { class: "grow" }, text(card)), !isLinked && h("a", { class: "id", href }, "open"));
}
