// Every change goes through one dialog: it shows what would happen, and makes the change only if that still holds.

import { moveTo } from "./address.js";
import { button, closeDialog, dialog, form, h, number, say } from "./page.js";
import { call } from "./server.js";

// `fields` go to the server, with the values of `inputs`. `then` takes the answer, and gives the address to move to.
export async function propose({ title, verb, fields, inputs = [], then }) {
  const isFinal = fields.act === "forget";
  function show({ effects, seen }) {
    async function confirm(typed) {
      const answer = await call("confirm", { ...fields, ...typed, seen });
      if (answer.effects) {
        show(answer);
        return say("Nothing was done, since things have changed. This is what would happen now.");
      }
      closeDialog();
      say(answer.report);
      if (then) moveTo(then(answer));
      dispatchEvent(new Event("doxa-changed"));
    }
    if (!effects.length) return dialog(title, h("p", {}, "This would change nothing."));
    const warning = isFinal && h("span", { class: "grow soft" }, "This cannot be undone.");
    dialog(title, h("div", { class: "effects" }, effects.map(effect)), form(verb, confirm, [inputs, warning], { class: isFinal ? "danger" : "primary" }));
  }
  show(await call("preview", fields));
}

export const reason = () => h("input", { name: "reason", class: "grow", autofocus: "", "aria-label": "Reason", placeholder: "Why is it wrong?" });
export const forgetButton = (label, title, target, options) =>
  button(label, () => propose({ title, verb: "Forget for good", fields: { act: "forget", ...target }, ...options }), { class: "danger" });

function effect({ title, count, lines }) {
  if (!count) return h("p", { class: "notice" }, title);
  const rest = count > lines.length && h("li", { class: "soft" }, `and ${number(count - lines.length)} more`);
  return h("section", { "aria-label": title }, h("h2", {}, `${title} · ${number(count)}`), h("ul", {}, lines.map((line) => h("li", {}, line)), rest));
}
