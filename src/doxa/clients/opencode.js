// doxa's plugin for opencode. It hands a session's new messages to `doxa hook`, and adds the working memory to the
// system prompt. That text changes only at a compaction, so the provider's cache stays valid.

import { spawn } from "node:child_process";

function hook(event) {
  return new Promise((resolve) => {
    const child = spawn(HOOK[0], HOOK.slice(1), { stdio: ["pipe", "pipe", "ignore"] });
    const chunks = [];
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.on("close", () => resolve(Buffer.concat(chunks).toString()));
    child.on("error", () => resolve(""));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(event));
  }).then((answer) => JSON.parse(answer || "{}"));
}

export const Doxa = async ({ client, directory }) => {
  if (process.env.DOXA_BEHIND_PROXY) return {};
  const sessions = new Map();

  function session(id) {
    if (!sessions.has(id)) sessions.set(id, { id, queue: Promise.resolve() });
    return sessions.get(id);
  }

  async function send(state, wishes) {
    const path = { id: state.id };
    const { parentID, title } = (await client.session.get({ path })).data;
    const messages = (await client.session.messages({ path })).data;
    // An undo takes messages away, and a bookmark among them is void.
    if (messages[state.bookmark?.position]?.info.id !== state.markedMessage) state.bookmark = undefined;
    const answer = await hook({
      cwd: directory,
      bookmark: state.bookmark,
      messages: messages.slice(state.bookmark?.position ?? 0),
      is_subagent: Boolean(parentID),
      parent: parentID,
      title,
      ...wishes,
    });
    state.bookmark = answer.bookmark;
    state.markedMessage = messages[state.bookmark?.position]?.info.id;
    return answer.needs_all ? send(state, wishes) : answer.memory;
  }

  // One look at a session follows another, and none can fail.
  function look(id, wishes) {
    const state = session(id);
    return (state.queue = state.queue.then(() => send(state, wishes)).catch(() => ""));
  }

  return {
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (!sessionID) return;
      const memory = await (session(sessionID).memory ??= look(sessionID, { wants_memory: true }));
      // Some chat templates take only one system message.
      if (memory) system.push([system.pop(), memory].filter(Boolean).join("\n\n"));
    },
    "tool.execute.after": async ({ sessionID }) => void look(sessionID, {}),
    event: async ({ event }) => {
      if (event.type === "session.compacted") session(event.properties.sessionID).memory = undefined;
      if (event.type === "session.idle") await look(event.properties.sessionID, { is_at_rest: true });
    },
    dispose: () => Promise.all([...sessions.values()].map((state) => state.queue)),
  };
};
