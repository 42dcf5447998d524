// One text on the page. Its ids link to their moments, and the rest of it comes on request.

import { forgetButton } from "./acts.js";
import { link, momentOf } from "./address.js";
import { button, count, h, time } from "./page.js";
import { call } from "./server.js";

const withLinks = (text, links) =>
  text.split(/(#[0-9a-z]{6,12})\b/).map((piece, place) => (place % 2 && piece in links ? h("a", { class: "id", href: momentOf(piece, links[piece]) }, piece) : piece));

export function text(card, markedLine = 0) {
  const draw = ({ lines, first, links }) =>
    lines.map(([line, style], place) => h(first + place === markedLine ? "mark" : "span", { class: style || null }, withLinks(line, links), "\n"));
  const shown = h("pre", {}, draw(card));
  let [first, last] = [card.first, card.first + card.lines.length - 1];
  const earlier = button("", async () => {
    const more = await call("lines", { block: card.id, before: first });
    shown.prepend(...draw(more));
    first = more.first;
    label();
  }, { class: "quiet" });
  const later = button("", async () => {
    const more = await call("lines", { block: card.id, after: last });
    shown.append(...draw(more));
    last += more.lines.length;
    label();
  }, { class: "quiet" });
  function label() {
    [earlier.hidden, later.hidden] = [first <= 1, last >= card.total];
    earlier.textContent = `Show earlier · ${count(first - 1, "line")}`;
    later.textContent = `Read on · ${count(card.total - last, "more line")}`;
  }
  label();
  return [earlier, shown, later];
}

// `extras` stand at the end of the heading. A card that is `marked` has a line's number.
export function card(data, { marked = 0, extras = [] } = {}) {
  const { id, look, heading, subject, at, failed } = data;
  const head = h(
    "div",
    { class: "head" },
    h("b", {}, heading),
    failed && h("span", { class: "failed" }, "failed"),
    h("span", { class: "subject", title: subject }, subject),
    h("span", { class: "tag" }),
    at && time(at),
    id && h("a", { class: "id", href: momentOf(id, marked) }, id),
    extras,
  );
  return h("article", { class: `card ${look}`, "data-block": id || null }, head, text(data, marked));
}

export const forgetBlock = (id, thread) => forgetButton("Forget…", `Forget the block ${id}`, { text: id }, { then: () => link("threads", thread) });
