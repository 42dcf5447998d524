// A stretch of a thread's messages, with each request and all that doxa added between them.

import { card, forgetBlock } from "./cards.js";
import { button, count, dotted, h, liveList, number, time } from "./page.js";
import { OCCASIONS, reasonsOf, sections } from "./told.js";

const MORE_MESSAGES = 60;
export const CANCELLED = 499;
const NEAR_THE_END_PX = 40;
const FATES = { left: "left the prompt", masked: "a receipt in the prompt", cut: "cut in the prompt" };

// Back returns to what was loaded, and to the same place in it.
let notePlace;
addEventListener("click", (event) => event.target.closest("a") && notePlace?.(), { capture: true });

export function conversation(addressOf, reload) {
  const list = h("div", { class: "cards messages", tabindex: 0 });
  const drawList = liveList(list);
  const ends = [button("To the start", () => toEnd(true)), button("To the end", () => toEnd(false))];
  const element = h("section", { "aria-label": "Conversation" }, h("div", { class: "tabs" }, h("h2", { class: "grow" }, "Conversation"), ends), list);
  let [from, to, total] = [0, 0, 0];
  const isAtTheEnd = () => to >= total && list.scrollHeight - list.scrollTop - list.clientHeight < NEAR_THE_END_PX;
  let isWidened = false;

  // What to ask for when the thread has changed. A reader who has scrolled away keeps all that they have.
  const stretch = (isFollowing) => (isFollowing && isAtTheEnd() && !isWidened ? {} : { from, to: to >= total ? to + 10 * MORE_MESSAGES : to });

  async function toEnd(isStart) {
    [from, to, isWidened] = isStart ? [0, MORE_MESSAGES, true] : [Math.max(0, total - MORE_MESSAGES), total, false];
    await reload({ from, to });
    list.scrollTop = isStart ? 0 : list.scrollHeight;
  }

  notePlace = () => list.isConnected && history.replaceState({ from, to, scrolled: list.scrollTop }, "");

  function widen(before, after) {
    [from, to, isWidened] = [Math.max(0, from - before), to + after, true];
    return reload();
  }

  function draw(answer, { block, line, mustScroll, isFollowing }) {
    const left = mustScroll && history.state;
    const keepsToTheEnd = !left && isFollowing && (mustScroll || isAtTheEnd());
    ({ from, to, total } = answer);
    isWidened = mustScroll ? Boolean(left) : isWidened;
    const ids = { thread: answer.row.thread, conversation: answer.conversation };
    const message = ({ marked, ...data }) => card(data, { marked, extras: marked > 0 && forgetBlock(data.id, ids) });
    const request = (data) => requestLine(data, addressOf(data.number));
    const added = (after) => answer.added.map((one, place) => one.after === after && [`${ids.thread} added ${place}`, one, addition]);
    drawList([
      from > 0 && ["earlier", from, () => button(`Show earlier · ${count(from, "message")}`, () => widen(MORE_MESSAGES, 0))],
      ...(from ? [] : added(0)),
      ...answer.messages.flatMap(({ key, cards, requests }, place) => [
        ...cards.map((data) => [key + data.id, { ...data, marked: data.id === block ? line : 0 }, message]),
        ...added(from + place + 1),
        ...requests.map((data) => [`${ids.thread} ${data.number}`, { ...data, address: addressOf(data.number) }, request]),
      ]),
      to < total && ["later", total - to, () => button(`Show later · ${count(total - to, "message")}`, () => widen(0, MORE_MESSAGES))],
      to >= total && answer.is_unanswered && ["waiting", "", () => h("p", { class: "soft waiting" }, "No reply so far.")],
    ], () => markFor(answer));

    if (left) list.scrollTop = left.scrolled;
    else if (keepsToTheEnd) list.scrollTop = list.scrollHeight;
    else if (mustScroll && block) list.querySelector("mark")?.scrollIntoView({ block: "center" });
    else if (mustScroll) centre(list.querySelector(".request[aria-current]"));
  }

  // What depends on the chosen request is set in place, so that an opened card stays open.
  function markFor(answer) {
    for (const shown of list.querySelectorAll("article")) {
      shown.dataset.fate = answer.fates[shown.dataset.block] ?? "";
      shown.querySelector(".tag").textContent = FATES[shown.dataset.fate] ?? "";
    }
    for (const shown of list.querySelectorAll(".request")) shown.ariaCurrent = Number(shown.dataset.number) === answer.request?.number ? "true" : null;
  }

  function centre(target) {
    if (target) list.scrollTop += target.getBoundingClientRect().top - list.getBoundingClientRect().top - list.clientHeight / 2;
  }
  return { element, stretch, draw };
}

function addition({ at, told }) {
  const head = h("summary", { class: "head" }, h("b", {}, "doxa added"), h("span", { class: "grow one-line" }, dotted(OCCASIONS[told.occasion], ...reasonsOf(told))), count(told.tokens, "token"), time(at));
  return h("details", { class: "card doxa added", open: told.sections.length < 3 && "" }, head, sections(told));
}

export function describeRequest({ number: place, at, prompt, counted, cached, step }) {
  const size = `${counted ? "" : "about "}${number(prompt)} tokens`;
  return dotted(`Request ${place}`, time(at), size, cached && `${number(cached)} cached`, step > 0 && h("span", { class: "step-key" }, "a step"));
}

function requestLine(request, href) {
  const { failure } = request;
  const what = failure && ({ 200: "The reply broke off", [CANCELLED]: "Cancelled" }[failure.status] ?? `Failed with ${failure.status}`);
  const error = failure && h("p", { class: "failure" }, h("b", {}, `${what}. `), failure.message || "A later forget removed the error's text.");
  return h("div", { class: "request", "data-number": request.number }, h("a", { href }, h("span", {}, describeRequest(request))), error);
}
