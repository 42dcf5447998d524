// The list of conversations, by day and with its filters, beside the one that is open.

import { here, keep, link, rename, typedUnder } from "./address.js";
import { CANCELLED } from "./conversation.js";
import { button, day, dotted, fill, h, latestOnly, liveList, number, time } from "./page.js";
import { call } from "./server.js";
import { factsOf, threadPane } from "./thread.js";
import { welcome } from "./welcome.js";

const MORE = 50;

export function threadsPage(main, session) {
  const [list, pane, filters] = [h("div", { class: "rows" }), h("div", { class: "pane thread" }), filterForm(() => loadList())];
  const [aside, drawList] = [h("aside", { "aria-label": "Threads" }, filters.element, list), liveList(list)];
  let [listing, listed, open] = [null, null, null];
  const thread = threadPane(pane, async (opened) => {
    const isNew = opened?.thread !== open?.thread;
    open = opened;
    if (isNew && open && !listing?.entries.some(isOpen)) await loadList();
    draw();
    if (isNew) reveal(list.querySelector("[aria-current]"));
  });
  const isOpen = (entry) => entry.thread === open?.thread && open.conversation.startsWith(entry.conversation);

  // Only the list scrolls. On a phone, the page would scroll away from the conversation too.
  function reveal(row) {
    const [box, frame] = [row?.getBoundingClientRect(), aside.getBoundingClientRect()];
    if (box && (box.top < frame.top || box.bottom > frame.bottom)) aside.scrollTop += box.top - frame.top - (frame.height - box.height) / 2;
  }

  function draw() {
    if (!listing) return;
    const shown = new Set(listing.entries.map((entry) => entry.thread));
    let lastDay;
    const rows = listing.entries.flatMap((entry) => {
      const isNested = shown.has(entry.parent);
      const heading = !isNested && day(entry.at) !== lastDay && [`day ${entry.thread}${entry.conversation}`, (lastDay = day(entry.at)), (name) => h("h2", {}, name)];
      return [heading, [entry.thread + entry.conversation, { ...entry, isNested, isOpen: isOpen(entry) }, listEntry]];
    });
    const older = (more) => button(`Show more · ${number(more)} older`, () => loadList((listed = shown.size + MORE)), { class: "quiet" });
    drawList([...rows, listing.more > 0 && ["more", listing.more, older], !rows.length && ["none", "", () => h("p", { class: "soft" }, "No conversation fits these filters.")]]);
  }
  const loadList = latestOnly(() => call("threads", { ...filters.fields(), count: listed, open: open?.thread }), (answer) => {
    listing = answer;
    filters.offer(answer);
    draw();
  });

  async function show(given) {
    if (given.thread || given.block) {
      if (!aside.isConnected) fill(main, aside, pane);
      await (listing ?? loadList());
      return thread.show(given);
    }
    const { entries: [latest] } = await call("threads", { count: 1 });
    if (!main.isConnected || here().given.thread || here().given.block) return;
    if (!latest) return main.querySelector(".welcome") ?? fill(main, welcome(session));
    rename(link("threads", { thread: latest.thread, conversation: latest.conversation }));
    listing = null;
    return show(here().given);
  }

  const refresh = () => (aside.isConnected ? Promise.all([thread.refresh(), loadList()]) : show(here().given));
  return { show, refresh };
}

function listEntry(entry) {
  const { thread, conversation, title, goes_on, at, status, isNested, isOpen } = entry;
  const ending = status === CANCELLED ? "cancelled" : status > 0 && h("span", { class: "failed" }, "failed");
  const where = { href: link("threads", { thread, conversation }), "aria-current": isOpen && "true", class: isNested && "nested" };
  const facts = dotted(time(at, { timeStyle: "short" }), ...factsOf(entry), ending);
  return h("a", where, h("span", { class: "clamp" }, title), goes_on && h("small", { class: "clamp" }, `↳ ${goes_on}`), h("small", {}, facts));
}

// What is chosen stays in the tab, as a typed text does.
function filterForm(onChange) {
  const saved = JSON.parse(typedUnder("filters") || "{}");
  const select = (name, label) => h("select", { name, "aria-label": label }, h("option", { value: "" }, label), saved[name] && h("option", { selected: "" }, saved[name]));
  const [client, branch] = [select("client", "Client"), select("git_branch", "Git branch")];
  const values = () => Object.fromEntries(new FormData(element));
  const element = h(
    "form",
    { class: "filters", autocomplete: "off", oninput: () => onChange(keep("filters", JSON.stringify(values()))), onsubmit: (event) => event.preventDefault() },
    h("input", { type: "search", name: "words", value: saved.words, placeholder: "Filter by title", "aria-label": "Filter by title" }),
    h("input", { type: "date", name: "day", value: saved.day, "aria-label": "Day" }),
    client,
    branch,
  );

  function fields() {
    const { day: chosen, ...rest } = values();
    const seconds = (clock) => Math.max(0, Math.round(new Date(`${chosen}T${clock}`) / 1000) || 0);
    return chosen ? { ...rest, since: seconds("00:00"), until: seconds("24:00") } : rest;
  }

  function offer({ clients, git_branches }) {
    for (const [box, names] of [[client, clients], [branch, git_branches]]) {
      const offered = new Set([...box.options].map((option) => option.value));
      box.append(...names.filter((name) => !offered.has(name)).map((name) => h("option", {}, name)));
    }
  }
  return { element, fields, offer };
}
