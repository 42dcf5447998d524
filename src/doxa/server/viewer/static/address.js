// The address holds the place, but never a user's text, since a page cannot clear the browser's history after a forget.
// A typed text stays in this tab's storage, and the address has its ticket.

const TYPED = "doxa typed ";

export function here() {
  const [page, query] = location.hash.slice(1).split("?");
  return { page, given: Object.fromEntries(new URLSearchParams(query)) };
}

export function link(page, given = {}) {
  const query = String(new URLSearchParams(Object.entries(given).filter(([, value]) => value)));
  return query ? `#${page}?${query}` : `#${page}`;
}

export const momentOf = (block, line) => link("threads", { block, line });

// Neither adds a stop for Back. `rename` only changes what the address says.
export const rename = (address) => history.replaceState(history.state, "", address);
export const moveTo = (address) => location.replace(address);

export const keep = (ticket, text) => sessionStorage.setItem(TYPED + ticket, text);

export function ticketFor(text) {
  if (!text) return "";
  const ticket = Math.random().toString(36).slice(2, 10);
  keep(ticket, text);
  return ticket;
}

export const typedUnder = (ticket) => sessionStorage.getItem(TYPED + ticket) ?? "";

export function dropTyped() {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(TYPED)) sessionStorage.removeItem(key);
}
