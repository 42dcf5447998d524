// doxa's extension for pi. It words pi's events as Claude Code does.

export default function (pi) {
  if (IS_BEHIND_PROXY) {
    // The proxy must know which conversation it is given.
    return void pi.on("before_provider_headers", ({ headers }, { sessionManager }) => {
      headers["x-session-affinity"] ??= sessionManager.getSessionId();
    });
  }
  const { ask, close } = hooks();
  // With both installed, the project's extension is loaded before the user's.
  if (!pi.getMcpServers?.().some((server) => server.name === "doxa")) {
    pi.registerMcpServer?.("doxa", { command: SERVER[0], args: SERVER.slice(1), exposure: "direct" });
  }

  async function send(hook_event_name, { cwd, hasUI, sessionManager, ui }, fields) {
    const session = { session_id: sessionManager.getSessionId(), transcript_path: sessionManager.getSessionFile() };
    const answer = await ask({ hook_event_name, cwd, doxa_origin: hasUI ? "user" : "script", ...session, ...fields });
    if (answer.systemMessage) ui.notify(answer.systemMessage, "warning");
    return answer.hookSpecificOutput?.additionalContext;
  }

  const message = (content) => ({ customType: "doxa", content, display: false });

  async function open(source, context) {
    const text = await send("SessionStart", context, { source });
    if (text) pi.sendMessage(message(text));
  }

  pi.on("session_start", (_, context) => {
    const isResumed = context.sessionManager.getEntries().some((entry) => entry.type === "message");
    return open(isResumed ? "resume" : "startup", context);
  });
  pi.on("session_compact", (_, context) => open("compact", context));
  // pi saves a template's text, or another extension's message, as if the user had typed it.
  let typed;
  pi.on("input", ({ text, source }) => void (typed = source === "extension" ? "" : text));
  pi.on("before_agent_start", async ({ prompt }, context) => {
    if (typed !== prompt && /^(\/(?!skill:)|$)/.test(typed)) pi.appendEntry("doxa-typed", typed);
    const text = await send("UserPromptSubmit", context, { prompt });
    return text ? { message: message(text) } : undefined;
  });
  pi.on("tool_result", async ({ toolName, input, content, isError }, context) => {
    const call = { tool_name: toolName, tool_input: input, tool_response: textOf(content) };
    const text = await send(isError ? "PostToolUseFailure" : "PostToolUse", context, call);
    return text ? { content: [...content, { type: "text", text: tagged(text) }] } : undefined;
  });
  pi.on("agent_end", async (_, context) => void (await send("Stop", context)));
  pi.on("session_shutdown", (_, context) => send("SessionEnd", context).then(close));
}
