// Claims, facts and rules, a page at a time, and one of them with what can be done to it.

import { forgetButton, propose, reason } from "./acts.js";
import { link, moveTo, rename, ticketFor, typedUnder } from "./address.js";
import { isOut, itemLink, proof, timeline, words } from "./claims.js";
import { button, count, dialog, dotted, fill, form, h, latestOnly, liveList, number } from "./page.js";
import { call } from "./server.js";

const GROUPS = { recheck: "To recheck", holds: "Holds", pending: "Starts later", out: "Ruled out", facts: "Facts from rules", rules: "Rules" };
const TYPING_MS = 150;

export function beliefsPage(main) {
  const [list, pane] = [h("div"), h("div", { class: "pane" })];
  const [drawList, drawPane] = [liveList(list), liveList(pane)];
  let [given, typing] = [{}, null];
  const address = (changes) => link("beliefs", { ...given, ...changes });
  function oninput() {
    clearTimeout(typing);
    typing = setTimeout(() => main.isConnected && moveTo(address({ filter: ticketFor(filter.value), start: null })), TYPING_MS);
  }
  const filter = h("input", { type: "search", placeholder: "Filter by words", "aria-label": "Filter beliefs", autocomplete: "off", oninput });
  const aside = h("aside", { "aria-label": "Beliefs" }, filter, list);
  fill(main, aside, pane);

  const loadList = latestOnly(() => call("beliefs", { ...given, filter: typedUnder(given.filter) }), (listing) => {
    if (!given.item && listing.items.length && main.isConnected) rename(link("beliefs", (given = { ...given, item: listing.items[0].id })));
    const entries = listing.items.flatMap((item, place) => [
      item.group !== listing.items[place - 1]?.group && [item.group, listing.counts[item.group], (size) => h("h2", {}, `${GROUPS[item.group]} · ${number(size)}`)],
      [item.id, [item, address({ item: item.id }), item.id === given.item], (data) => itemLink(...data)],
    ]);
    const state = [listing.counts, given];
    drawList([["groups", state, () => groups(listing)], ["pages", state, () => pages(listing)], ...entries]);
  });

  function groups({ counts }) {
    const chip = (group, title) => h("a", { href: address({ group, start: null }), "aria-current": (given.group ?? "") === group && "true" }, title);
    const filled = Object.keys(GROUPS).filter((group) => counts[group] || group === given.group);
    return h("div", { class: "chips" }, filled.length > 0 && chip("", "All"), filled.map((group) => chip(group, `${GROUPS[group]} ${number(counts[group])}`)));
  }

  function pages({ counts, start, size, items }) {
    const total = given.group ? (counts[given.group] ?? 0) : Object.values(counts).reduce((sum, one) => sum + one);
    if (total <= size && !start) return h("small", { class: "pages" }, !total && given.filter && "Nothing has all these words.");
    const turn = (label, to, isThere) => h("a", { href: isThere && address({ start: to }), "aria-disabled": !isThere && "true" }, label);
    const range = items.length ? `${number(start + 1)}–${number(start + items.length)} of ${number(total)}` : `${number(total)} in all`;
    return h("small", { class: "pages" }, turn("‹ Previous", Math.max(0, start - size), start > 0), range, turn("Next ›", start + size, start + size < total));
  }

  const nothing = (message) => drawPane([["nothing", message, () => h("p", { class: "empty" }, message)]]);
  const loadItem = latestOnly(() => call("belief", given), (found) => drawPane([["item", found, () => details(found, address)]]), nothing);

  async function refresh() {
    const chosen = given.item;
    await Promise.all([loadList(), chosen && loadItem()]);
    if (!given.item) nothing("No beliefs here. A model adds them with remember, and you with doxa observe or doxa tell.");
    else if (!chosen) await loadItem();
  }

  function show(asked) {
    if (asked.start !== given.start) aside.scrollTop = 0;
    given = asked;
    if (document.activeElement !== filter) filter.value = typedUnder(given.filter);
    return refresh();
  }
  return { show, refresh };
}

function details(found, address) {
  const { item, steps, size, holds } = found;
  const panel = (title, ...children) => h("section", { class: "panel", "aria-label": title }, h("h2", {}, title), children);
  if (!steps) return h("div", { class: "stack" }, h("h1", {}, `Rules ${item.id}`), h("pre", { class: "panel" }, item.text));
  const isClaim = Boolean(found.timeline);
  const rest = size > steps.length && h("small", {}, `${steps.length} of ${number(size)} steps. Open a premise for the rest.`);
  return h(
    "div",
    { class: "stack" },
    h("div", { class: "row" }, h("h1", { class: isOut(item) ? "grow out" : "grow" }, words(item)), isClaim && actions(found, address)),
    h("span", { class: "soft" }, isClaim ? standing(found) : "A fact that rules give"),
    panel(holds ? "Proof" : "What is missing", proof(steps, (id) => address({ item: id })), rest),
    isClaim && panel("Timeline", found.earlier > 0 && h("small", {}, `After ${count(found.earlier, "earlier value")}, which doxa history lists.`), timeline(found.timeline)),
  );
}

function standing({ item, confidence, recheck }) {
  const state = item.standing === "holds" ? `Holds, with confidence ${confidence.toFixed(2)}` : `${isOut(item) ? "Ruled out" : "Pending"}: ${item.reason}`;
  return dotted(item.id, state, recheck && h("span", { class: "notice" }, "a file that it rests on has changed since"));
}

function actions({ item, others, can_revert }, address) {
  const then = (answer) => address({ item: answer.successor || item.id });
  const change = (verb, title, typed, inputs) => propose({ title, verb, fields: { act: verb.toLowerCase(), claim: item.id, ...typed }, inputs, then });
  return [
    isOut(item) && button("Restore…", () => change("Restore", "Restore this claim")),
    !isOut(item) && button("Retract…", () => change("Retract", "Retract this claim", {}, [reason()])),
    item.standing === "holds" && item.parts.length > 0 && button("Correct…", () => askForValue(item, others, change)),
    can_revert && button("Revert…", () => change("Revert", "Undo the latest change of this slot")),
    forgetButton("Forget…", "Forget this claim", { claim: item.id }, { then: () => address({ item: null }) }),
  ];
}

function askForValue(item, others, change) {
  const title = `Correct ${item.parts[0]} ${item.parts[1]}`;
  const value = h("input", { name: "value", class: "grow", required: "", autofocus: "", "aria-label": "The right value", placeholder: `In place of ${item.parts[2]}` });
  const alsoOthers = others > 0 && h("label", {}, h("input", { type: "checkbox", name: "others", value: "go" }), ` Also retire the slot's ${count(others, "other value")}`);
  dialog(title, form("Preview", (typed) => change("Correct", title, typed), [value, alsoOthers], { class: "primary" }));
}
