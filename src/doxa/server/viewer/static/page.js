// What every part of the page uses. Text enters the document only as text nodes, never as markup.

const SVG_TAGS = new Set(["svg", "path"]);
const STATUS_MS = 8000;

export function h(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), reporting(value));
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter((child) => child !== false && child != null && child !== ""));
  return element;
}

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

// In the reader's own time zone. Today's moments go without their date.
export function time(iso, style) {
  const moment = new Date(iso);
  const isToday = moment.toDateString() === new Date().toDateString();
  const short = moment.toLocaleString(undefined, style ?? (isToday ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" }));
  return h("time", { datetime: iso, title: moment.toLocaleString(undefined, { dateStyle: "full", timeStyle: "long" }) }, short);
}

export const day = (iso) => new Date(iso).toLocaleDateString(undefined, { dateStyle: "medium" });

export const dotted = (...parts) => parts.filter(Boolean).flatMap((part, place) => (place ? [" · ", part] : [part]));

let fading;
export function say(text) {
  const status = document.querySelector("dialog [role=alert]") ?? document.getElementById("status");
  status.textContent = text;
  clearTimeout(fading);
  if (status.id) fading = setTimeout(() => (status.textContent = ""), STATUS_MS);
}

export const reporting = (action) => async (...given) => {
  try {
    await action(...given);
  } catch (error) {
    say(error.message);
  }
};

// Acts once, for a double click too, and for clicks that come while it is still at work.
export function button(label, action, attributes = {}) {
  let isBusy = false;
  async function onclick(event) {
    event.preventDefault();
    if (isBusy || event.detail > 1) return;
    isBusy = true;
    try {
      await action();
    } finally {
      isBusy = false;
    }
  }
  return h("button", { type: "button", ...attributes, onclick }, label);
}

// Enter in any of its fields presses the button.
export function form(label, action, fields = [], attributes = {}) {
  const submit = () => element.reportValidity() && action(Object.fromEntries(new FormData(element)));
  const element = h("form", { class: "row", autocomplete: "off" }, fields, button(label, submit, { ...attributes, type: "submit" }));
  return element;
}

export function dialog(title, ...children) {
  closeDialog();
  const heading = h("div", { class: "row" }, h("h1", { class: "grow" }, title), button("Cancel", closeDialog));
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, heading, h("p", { role: "alert", class: "notice" }), children);
  document.body.append(element);
  element.showModal();
}

export function closeDialog() {
  const open = document.querySelector("dialog");
  open?.close();
  open?.remove();
}

// Of calls that overlap, only the last one's answer is drawn. `drawGone` takes the server's words on what is not there.
export function latestOnly(load, draw, drawGone) {
  let calls = 0;
  return async (...given) => {
    const ticket = ++calls;
    try {
      const answer = await load(...given);
      if (ticket === calls) await draw(answer);
    } catch (error) {
      if (ticket !== calls) return;
      if (!drawGone || error.status !== 400) throw error;
      await drawGone(error.message);
    }
  };
}

// Gives a function that takes [key, data, draw] for each child. A child is drawn again only when its data changes,
// so what the reader has opened stays open, and the message that they look at stays where it is. `touchUp` changes children in place.
export function liveList(element) {
  let drawn = new Map();
  return (items, touchUp = () => {}) => {
    const next = new Map();
    for (const [key, data, draw] of items.filter(Boolean)) {
      const state = JSON.stringify(data);
      next.set(key, drawn.get(key)?.state === state ? drawn.get(key) : { state, node: draw(data), old: drawn.get(key)?.node });
    }
    const nodes = [...next.values()].map(({ node }) => node);
    const [staying, top] = [new Set(nodes), element.getBoundingClientRect().top];
    const anchor = [...element.children].find((node) => staying.has(node) && !node.matches("button") && node.getBoundingClientRect().bottom > top);
    const [before, focused] = [anchor?.getBoundingClientRect().top, document.activeElement];
    for (const node of [...element.children]) if (!staying.has(node)) node.remove();
    nodes.forEach((node, place) => element.children[place] !== node && element.insertBefore(node, element.children[place]));
    touchUp();
    if (anchor && element.matches(".messages")) element.scrollTop += anchor.getBoundingClientRect().top - before;
    for (const entry of next.values()) {
      if (entry.old === focused) entry.node.focus({ preventScroll: true });
      entry.old = null;
    }
    drawn = next;
  };
}
