// One `doxa hook` process answers all of this client's hooks, a line for each. It ends when its input does, and so
// with the client at the latest.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const IS_BEHIND_PROXY = Boolean(process.env.DOXA_BEHIND_PROXY);

function hooks() {
  let child;
  let waiting = [];

  function start() {
    const asked = (waiting = []);
    const started = spawn(HOOK[0], [...HOOK.slice(1), "--lines"], { stdio: ["pipe", "pipe", "ignore"] });
    const ended = () => {
      if (child === started) child = undefined;
      for (const resolve of asked.splice(0)) resolve("{}");
    };
    createInterface({ input: started.stdout }).on("line", (line) => asked.shift()?.(line));
    started.on("close", ended).on("error", ended);
    started.stdin.on("error", () => {});
    return started;
  }

  return {
    // A hook that fails has nothing to say.
    ask(event) {
      child ??= start();
      child.stdin.write(`${JSON.stringify(event)}\n`);
      return new Promise((resolve) => waiting.push(resolve)).then(JSON.parse).catch(() => ({}));
    },
    close() {
      child?.stdin.end();
      child = undefined;
    },
  };
}

// By these tags doxa later tells its own text from a tool's output.
const tagged = (text) => `<hook_context>${text.replaceAll("</hook_context>", "</hook context>")}</hook_context>`;
const textOf = (parts) => parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
