// doxa's plugin for opencode: `server` for version 1, and `setup` for version 2. It hands over a session's new messages
// with each event. What a start or a compaction is told goes into the system prompt, and stays the same until the next
// compaction, so the provider's cache stays valid.

const isReply = (message) => message.info.role === "assistant" && message.parts.length > 0;

// `read` gives a session's `info` and its `messages` in the form of version 1, and the compaction that they are `since`.
function sessions(cwd, read) {
  const { ask, close } = hooks();
  const states = new Map();
  // What each prompt was told, by its message's id. Every request gets it in the same place.
  const told = new Map();

  function stateOf(id) {
    if (!states.has(id)) states.set(id, { queue: Promise.resolve() });
    return states.get(id);
  }

  async function send(id, fields) {
    const state = stateOf(id);
    const { info, messages, since } = await read(id);
    // An undo takes messages away, and a bookmark among them is void.
    if (messages[state.bookmark?.position]?.info.id !== state.markedMessage) state.bookmark = undefined;
    const answer = await ask({
      cwd,
      session_id: id,
      source: since || messages.some(isReply) ? "compact" : "startup",
      since,
      bookmark: state.bookmark,
      messages: messages.slice(state.bookmark?.position ?? 0),
      is_subagent: Boolean(info.parentID),
      parent: info.parentID,
      title: info.title,
      ...fields,
    });
    state.bookmark = answer.bookmark;
    state.markedMessage = messages[state.bookmark?.position]?.info.id;
    return answer.needs_all ? send(id, fields) : answer.memory;
  }

  // One look at a session follows another, and none can fail.
  function look(id, fields) {
    const state = stateOf(id);
    return (state.queue = state.queue.then(() => send(id, fields)).catch(() => ""));
  }

  return {
    memory: (id) => (stateOf(id).memory ??= look(id, { wants_memory: true })),
    compacted: (id) => void (stateOf(id).memory = undefined),
    rest: (id) => look(id, { is_at_rest: true }),
    async prompt(id, messageID, prompt) {
      await this.memory(id);
      const text = await look(id, { hook_event_name: "UserPromptSubmit", prompt });
      if (text) told.set(messageID, [{ type: "text", text }]);
    },
    toldAt: (messageID) => told.get(messageID) ?? [],
    result(id, tool_name, tool_input, tool_response, failed) {
      const hook_event_name = failed ? "PostToolUseFailure" : "PostToolUse";
      return look(id, { hook_event_name, tool_name, tool_input, tool_response });
    },
    close: () => Promise.all([...states.values()].map((state) => state.queue)).then(close),
  };
}

async function server({ client, directory }) {
  if (IS_BEHIND_PROXY) return {};
  const doxa = sessions(directory, async (id) => ({
    info: (await client.session.get({ path: { id } })).data,
    messages: (await client.session.messages({ path: { id } })).data,
  }));
  let titlePrompt;
  return {
    config: async (config) => {
      (config.mcp ??= {}).doxa ??= { type: "local", command: SERVER };
      titlePrompt = config.agent?.title?.prompt;
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      // Only its wording tells the request for a title from the others.
      if (!sessionID || system[0]?.startsWith(titlePrompt || "You are a title generator")) return;
      const memory = await doxa.memory(sessionID);
      // Some chat templates take only one system message.
      if (memory) system.push([system.pop(), memory].filter(Boolean).join("\n\n"));
    },
    "command.execute.before": async ({ command, arguments: given }, { parts }) => {
      const body = parts.find((part) => part.type === "text");
      if (body) body.metadata = { ...body.metadata, doxa_typed: `/${command} ${given}`.trim() };
    },
    "chat.message": ({ sessionID }, { message, parts }) =>
      doxa.prompt(sessionID, message.id, textOf(parts.filter((part) => !part.synthetic))),
    "experimental.chat.messages.transform": async (_, { messages }) => {
      for (const message of messages) message.parts = [...message.parts, ...doxa.toldAt(message.info.id)];
    },
    "tool.execute.after": async ({ sessionID, tool, args }, result) => {
      if (typeof result?.output !== "string") return;
      const text = await doxa.result(sessionID, tool, args, result.output, Boolean(result.metadata?.exit));
      if (text) result.output += `\n\n${tagged(text)}`;
    },
    event: async ({ event }) => {
      if (event.type === "session.compacted") doxa.compacted(event.properties.sessionID);
      if (event.type === "session.idle") await doxa.rest(event.properties.sessionID);
    },
    dispose: doxa.close,
  };
}

function asInVersion1({ id, time, type, text, content }) {
  const parts = type === "user" ? [{ type: "text", text }] : content;
  return type === "user" || type === "assistant" ? [{ info: { id, time, role: type }, parts }] : [];
}

// opencode 2 would send its first request without them.
async function toolsArrive(tool) {
  const deadline = Date.now() + 5000;
  while (Date.now() < deadline && !(await tool.list()).some(({ id }) => id === "doxa_recall")) {
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}

async function setup({ location, mcp, session, tool }) {
  if (IS_BEHIND_PROXY) return;
  const doxa = sessions(location.directory, async (sessionID) => {
    const messages = await session.context({ sessionID });
    const since = messages[0]?.type === "compaction" ? messages[0].id : "";
    return { info: await session.get({ sessionID }), messages: messages.flatMap(asInVersion1), since };
  });
  await mcp.transform((servers) => {
    if (!servers.get("doxa")) servers.set("doxa", { type: "local", command: SERVER, codemode: false });
  });
  let connecting;
  await session.hook("prompt", async ({ sessionID, messageID, prompt }) => {
    await Promise.all([doxa.prompt(sessionID, messageID, prompt.text), (connecting ??= toolsArrive(tool))]);
  });
  await session.hook("context", async ({ sessionID, system, messages }) => {
    const text = await doxa.memory(sessionID);
    if (text) system.push({ type: "text", text });
    for (const message of messages) for (const part of doxa.toldAt(message.id)) message.content.push(part);
  });
  await session.hook("compaction", ({ sessionID }) => doxa.rest(sessionID).then(() => doxa.compacted(sessionID)));
  await session.hook("experimental.idle", async ({ sessionID }) => void (await doxa.rest(sessionID)));
  await tool.hook("execute.after", async (event) => {
    const { content, metadata } = event.result ?? {};
    if (!Array.isArray(content)) return;
    const text = await doxa.result(event.sessionID, event.tool, event.input, textOf(content), Boolean(metadata?.exit));
    if (text) event.result = { ...event.result, content: [...content, { type: "text", text: tagged(text) }] };
  });
  return doxa.close;
}

// opencode 2 sets up one plugin of an id. That would be the user's, which gives way to the project's.
export default { id: HOOK.includes("--user") ? "doxa-user" : "doxa", server, setup };
