// How to get a first conversation into an empty space.

import { h } from "./page.js";

export function welcome({ space, spaces, flags, has_upstream, needs_token }) {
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
      way("In your project, give your agent a memory", `doxa install ${flags} claude`),
      has_upstream && way("Or point a client at this proxy", `export OPENAI_BASE_URL=${url}/v1`, `export ANTHROPIC_BASE_URL=${url}`),
      has_upstream && needs_token && h("p", { class: "soft" }, "The client sends the token as its API key, or in the x-doxa-token header."),
      way("Or start an agent behind a proxy", `doxa run ${flags} --upstream https://api.anthropic.com -- claude`),
      way("Or read Claude Code's transcripts, of all your projects", `doxa import ${flags} ~/.claude/projects`),
    ),
  );
}
