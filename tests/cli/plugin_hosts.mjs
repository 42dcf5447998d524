// Plays one turn with a failing command to a plugin, as its client would, and prints what the model would get.

import { writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [host, path, command, failure] = process.argv.slice(2);
const plugin = (await import(pathToFileURL(path))).default;
const [directory, sessionID, prompt, time] = [process.cwd(), "tuesday", "Go on.", { created: Date.now() }];
const input = { command };
const parts = (text) => [{ type: "text", text }];
const joined = (content) => content.map((part) => part.text).join("\n");
const messages = [];
const hooks = {};
const on = (name, hook) => void (hooks[name] = hook);

async function opencode1() {
  const session = { get: async () => ({ data: {} }), messages: async () => ({ data: messages }) };
  Object.assign(hooks, await plugin.server({ client: { session }, directory }));
  const [config, system, result] = [{ agent: { title: { prompt: "Name it." } } }, [], { output: failure, metadata: { exit: 1 } }];
  await hooks.config(config);
  await hooks["chat.message"]({ sessionID }, { message: { id: "m1" }, parts: parts(prompt) });
  messages.push({ info: { id: "m1", role: "user", time }, parts: parts(prompt) });
  await hooks["experimental.chat.system.transform"]({ sessionID }, { system });
  const title = ["Name it."];
  await hooks["experimental.chat.system.transform"]({ sessionID }, { system: title });
  if (title.join() !== "Name it.") throw new Error("The request for a title got the memory.");
  await hooks["tool.execute.after"]({ sessionID, tool: "bash", args: input }, result);
  const state = { status: "completed", input, output: result.output };
  const call = { type: "tool", tool: "bash", callID: "c1", state };
  messages.push({ info: { id: "m2", role: "assistant", time }, parts: [call] });
  await hooks.event({ event: { type: "session.idle", properties: { sessionID } } });
  await hooks.dispose();
  return { server: config.mcp.doxa.command, start: system[0], result: result.output };
}

async function opencode2() {
  const [servers, system] = [new Map(), []];
  const close = await plugin.setup({
    location: { directory },
    mcp: { transform: (change) => change(servers) },
    session: { hook: on, get: async () => ({}), context: async () => messages },
    tool: { hook: on, list: async () => [{ id: "doxa_recall" }] },
  });
  await hooks.prompt({ sessionID, messageID: "m1", prompt: { text: prompt } });
  messages.push({ id: "m1", type: "user", time, text: prompt });
  await hooks.context({ sessionID, system, messages: [] });
  const event = { sessionID, tool: "shell", input, result: { content: parts(failure), metadata: { exit: 1 } } };
  await hooks["execute.after"](event);
  const state = { status: "completed", input, content: event.result.content };
  messages.push({ id: "m2", type: "assistant", time, content: [{ type: "tool", name: "shell", id: "c1", state }] });
  await hooks["experimental.idle"]({ sessionID });
  await close();
  return { server: servers.get("doxa").command, start: joined(system), result: joined(event.result.content) };
}

async function pi() {
  const [seen, file] = [{}, `${directory}/${sessionID}.jsonl`];
  const sessionManager = { getSessionId: () => sessionID, getSessionFile: () => file, getEntries: () => [] };
  const context = { cwd: directory, sessionManager };
  plugin({
    on,
    registerMcpServer: (_, server) => (seen.server = server.args),
    sendMessage: (message) => (seen.start = message.content),
  });
  await hooks.session_start({}, context);
  await hooks.before_agent_start({ prompt }, context);
  const { content } = await hooks.tool_result({ toolName: "bash", input, content: parts(failure), isError: true }, context);
  messages.push(
    { role: "user", content: prompt },
    { role: "assistant", content: [{ type: "toolCall", id: "c1", name: "bash", arguments: input }] },
    { role: "toolResult", toolCallId: "c1", content, isError: true },
  );
  writeFileSync(file, messages.map((message) => `${JSON.stringify({ type: "message", message })}\n`).join(""));
  await hooks.agent_end({}, context);
  await hooks.session_shutdown({}, context);
  return { ...seen, result: joined(content) };
}

console.log(JSON.stringify(await { opencode1, opencode2, pi }[host]()));
