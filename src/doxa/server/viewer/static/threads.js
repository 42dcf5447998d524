// The list of conversations beside the one that is open, or how to get a first one.

import { here, link, rename } from "./address.js";
import { button, count, dotted, fill, h, latestOnly, liveList, number, time } from "./page.js";
import { call } from "./server.js";
import { threadPane } from "./thread.js";

const LISTED = 50;

export function threadsPage(main, session) {
  const [list, pane] = [h("div"), h("div", { class: "pane thread" })];
  const [aside, drawList] = [h("aside", { "aria-label": "Threads" }, h("h2", {}, "Threads"), list), liveList(list)];
  let [listing, listed, open] = [null, LISTED, null];
  const thread = threadPane(pane, (entry) => {
    open = entry;
    draw();
  });

  function draw() {
    if (!listing) return;
    const isOpen = (entry) => entry.thread === open?.thread && entry.conversation === open.conversation;
    const entries = listing.entries.map((entry) => [entry.thread + entry.conversation, { ...entry, isOpen: isOpen(entry) }, listEntry]);
    const older = (more) => button(`Show more · ${number(more)} older`, () => loadList((listed += LISTED)), { class: "quiet" });
    drawList([...entries, listing.more > 0 && ["more", listing.more, older]]);
  }
  const loadList = latestOnly(() => call("threads", { count: listed }), (answer) => {
    listing = answer;
    draw();
  });

  async function show(given) {
    if (given.thread || given.block) {
      if (!aside.isConnected) fill(main, aside, pane);
      return Promise.all([thread.show(given), listing ?? loadList()]);
    }
    await loadList();
    if (!main.isConnected || here().given.thread || here().given.block || !listing) return;
    const [latest] = listing.entries;
    if (!latest) return main.querySelector(".welcome") ?? fill(main, welcome(session));
    rename(link("threads", { thread: latest.thread, conversation: latest.conversation }));
    return show(here().given);
  }

  const refresh = () => (aside.isConnected ? Promise.all([thread.refresh(), loadList()]) : show(here().given));
  return { show, refresh };
}

function listEntry({ thread, conversation, title, goes_on, at, length, requests, failure, isOpen }) {
  const facts = dotted(time(at), requests ? count(requests, "request") : count(length, "message"), failure && h("span", { class: "failed" }, "failed"));
  const where = { href: link("threads", { thread, conversation }), "aria-current": isOpen && "true" };
  return h("a", where, h("span", { class: "clamp" }, title), goes_on && h("small", { class: "clamp" }, `↳ ${goes_on}`), h("small", {}, facts));
}

function welcome({ space, spaces, flags, has_upstream, needs_token }) {
  const url = location.href.split("#")[0].replace(/\/$/, "");
  const way = (title, ...commands) => [h("h2", {}, title), h("pre", { class: "panel" }, commands.join("\n"))];
  const others = spaces.length > 1 && h("p", { class: "soft" }, "This store has other spaces. Choose one at the top of the page.");
  return h(
    "div",
    { class: "pane" },
    h(
      "section",
      { class: "welcome" },
      h("h1", {}, "No threads yet"),
      h("p", { class: "soft" }, `Conversations appear here as soon as they reach the space “${space}”.`),
      others,
      has_upstream && way("Point a client at this proxy", `export OPENAI_BASE_URL=${url}/v1`, `export ANTHROPIC_BASE_URL=${url}`),
      has_upstream && needs_token && h("p", { class: "soft" }, "The client sends the token as its API key, or in the x-doxa-token header."),
      way("Start an agent behind a proxy", `doxa run ${flags} --upstream https://api.anthropic.com -- claude`),
      way("Or give it a memory with no proxy", `doxa install ${flags} claude`),
      way("Read the transcripts that you have", `doxa import ${flags} ~/.claude/projects`),
    ),
  );
}
