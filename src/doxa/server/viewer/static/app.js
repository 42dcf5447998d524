// Chooses a page by the address, and keeps it live. A page has `show(given)`, and may have `refresh()`.

import { dropTyped, here, link, rename, ticketFor } from "./address.js";
import { beliefsPage } from "./beliefs.js";
import { memoryPage } from "./memory.js";
import { closeDialog, fill, h, reporting, say } from "./page.js";
import { searchPage } from "./search.js";
import { call } from "./server.js";
import { signInForm } from "./signing-in.js";
import { threadsPage } from "./threads.js";

const PAGES = { memory: memoryPage, threads: threadsPage, beliefs: beliefsPage, search: searchPage };
const PULSE_MS = 1000;
const [search, space, signOut] = ["search", "space", "sign-out"].map((id) => document.getElementById(id));
let session;
let open;
let lastPulse;
// The address has changed, and the server did not answer.
let isBehind = false;

async function visit() {
  if (!session) return;
  const { page, given } = here();
  const name = Object.hasOwn(PAGES, page) ? page : "memory";
  closeDialog();
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  if (open?.name !== name) {
    search.reset();
    const main = h("main");
    document.querySelector("main").replaceWith(main);
    open = { name, ...PAGES[name](main, session) };
  }
  isBehind = false;
  try {
    await open.show(given);
  } catch (error) {
    isBehind = !error.status;
    throw error;
  }
}

// After a forget, by anyone, nothing that was drawn or typed before it may stay.
async function takePulse() {
  const pulse = await call("pulse");
  const [key, state] = [`doxa epoch ${session.space}`, JSON.stringify(pulse)];
  const hasForgotten = (sessionStorage.getItem(key) ?? String(pulse.epoch)) !== String(pulse.epoch);
  sessionStorage.setItem(key, pulse.epoch);
  if (hasForgotten) dropTyped();
  if (hasForgotten) open = null;
  if (!open || isBehind) await visit();
  else if (state !== lastPulse) await open.refresh?.();
  lastPulse = state;
}

function askForToken(problem) {
  [session, open] = [null, null];
  document.body.classList.add("signed-out");
  closeDialog();
  fill(document.querySelector("main"), signInForm(problem));
  document.querySelector("main input").focus();
}

async function keepLive() {
  try {
    if (!session) await startSession();
    if (!document.hidden || !open) await takePulse();
  } catch (error) {
    if (error.status !== 401 && error.status !== 403) throw error;
    return askForToken(error.status === 403 ? error.message : "");
  }
}

async function startSession() {
  session = await call("session");
  document.body.classList.remove("signed-out");
  fill(space, session.spaces.map((name) => h("option", { value: name, selected: name === session.space && "" }, name)));
  document.title = `${session.space} · doxa`;
  signOut.hidden = !session.needs_token;
  // With no space in the address the latest token decides it, and another tab may bring a later one.
  if (session.needs_token) rename(homeOf(session.space) + location.hash);
}

const homeOf = (name) => `${location.pathname.replace(/(\/s\/[^/]+)?\/$/, "")}/s/${encodeURIComponent(name)}/`;

search.addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = link("search", { for: ticketFor(search.elements.query.value.trim()) });
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("textarea, input:not([type=range])") || document.querySelector("dialog")) return;
  event.preventDefault();
  search.elements.query.select();
});
space.addEventListener("change", () => location.assign(homeOf(space.value)));
signOut.addEventListener("click", reporting(async () => {
  await call("sign-out");
  dropTyped();
  location.replace(homeOf("").replace(/s\/\/$/, ""));
}));
document.documentElement.dataset.theme = localStorage.theme ?? "";
document.getElementById("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = dataset.theme = isDark ? "light" : "dark";
});
addEventListener("hashchange", reporting(visit));
addEventListener("doxa-changed", reporting(keepLive));
// A page that Back takes from the browser's cache may show what has been forgotten since.
addEventListener("pageshow", (event) => event.persisted && location.reload());

const wasRefused = location.search === "?refused";
rename(location.pathname + location.hash);
await reporting(keepLive)();
if (wasRefused) say("The token in the address is not one of this server's.");
while (true) {
  await new Promise((resolve) => setTimeout(resolve, PULSE_MS));
  if (!document.querySelector(".sign-in")) await reporting(keepLive)();
}
