// What `recall` finds, each hit with a link to its moment, and the way to forget the text.

import { forgetButton } from "./acts.js";
import { link, momentOf, rename, ticketFor, typedUnder } from "./address.js";
import { text } from "./cards.js";
import { itemLink } from "./claims.js";
import { button, count, dotted, fill, h, latestOnly } from "./page.js";
import { call } from "./server.js";
import { factsOf } from "./thread.js";

const FILTERS = ["since:2026-06", "until:yesterday", "branch:NAME", "by:user", "thread:ID"];

export function searchPage(main) {
  const pane = h("div", { class: "pane" });
  fill(main, pane);
  let [query, given] = ["", {}];
  const load = latestOnly(() => query && call("search", { query, exact: given.exact }), draw);
  // Back returns to the same place among the hits.
  pane.addEventListener("click", () => history.replaceState({ scrolled: pane.scrollTop }, ""));

  function draw(answer) {
    if (!answer) return fill(pane, h("p", { class: "empty" }, "Type a search above. Searches stay in their tab, and a forget clears them."));
    const { hits, beliefs, before, after, following } = answer;
    const group = (title, members) => members.length > 0 && h("section", { "aria-label": title }, h("h2", {}, title), h("div", { class: "cards" }, members));
    const believed = Object.values(beliefs.counts).reduce((sum, size) => sum + size);
    const remark = (card) => card && h("div", { class: "remark" }, text(card));
    const goTo = (label, fields) => button(label, () => location.assign(link("search", fields)));
    fill(
      pane,
      h("div", { class: "row" }, h("h1", { class: "grow" }, query), !given.exact && goTo("Find the exact text", { ...given, exact: 1 }), forgetButton("Forget this text…", "Forget this exact text", { text: query })),
      !given.exact && h("small", {}, "Narrow it with ", dotted(...FILTERS.map((filter) => h("code", {}, filter)))),
      group(`Beliefs · ${believed}`, beliefs.items.map((item) => itemLink(item, link("beliefs", { item: item.id })))),
      remark(before),
      group(given.exact ? `${count(hits.length, "block")} with this text` : "What the model would recall", hits.map(hit)),
      remark(after),
      following && goTo("Read on", { for: ticketFor(following) }),
    );
  }

  async function show(address) {
    query = (address.query ?? typedUnder(address.for)).trim();
    given = address.query ? { for: ticketFor(query) } : address;
    rename(link("search", given));
    document.querySelector("#search input").value = query;
    await load();
    pane.scrollTop = history.state?.scrolled ?? 0;
  }
  return { show };
}

function hit({ card, marked, line, row }) {
  const href = momentOf(card.id, line);
  const head = row && h("div", { class: "head" }, h("a", { class: "moment one-line", href }, row.title), h("span", { class: "one-line" }, dotted(...factsOf(row))));
  const element = h("article", { class: "card hit", "data-block": card.id }, head, text(card, marked));
  // The text is a target too, unless the click was to select some of it.
  element.querySelector("pre").addEventListener("click", (event) => row && getSelection().isCollapsed && !event.target.closest("a") && setTimeout(() => location.assign(href)));
  return element;
}
