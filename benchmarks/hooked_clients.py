"""Real agent clients keep their memory through `doxa install`, with no proxy, before a scripted upstream.

    npm install --prefix DIR @anthropic-ai/claude-code @openai/codex opencode-ai @google/gemini-cli \\
        @earendil-works/pi-coding-agent
    npm install --prefix OTHER @opencode/cli
    hf download HuggingFaceTB/SmolLM2-135M-Instruct tokenizer.json
    unshare -rn sh -c 'ip link set lo up &&
        python -m benchmarks.hooked_clients DIR/node_modules/.bin --opencode2 OTHER/node_modules/.bin'

The upstream counts with that tokenizer. pi 1 needs Node.js 22; with an older one, npm installs an older pi.

A first conversation meets a failure and explains it. Then doxa is installed, and must take that conversation in.

In the second, the user gives an instruction, and the model refutes a theory and then prints files. The upstream reports
a full window, so the client compacts by itself, and the scripted summary says nothing. The next prompt must hold the
instruction and the refutation, and so must a new conversation.

That one asks about the failure, meets it again, edits the file that it was about, calls `recall` and starts a subagent.
Each must bring its own text. Then the client runs under `doxa run`, where nothing may be said or stored twice.

The control case has nothing installed, and must lose the instruction and the refutation.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path

import psutil
from aiohttp import web

from doxa.clients.messages import FROM_A_HOOK
from tests.rig.provider import Provider, Seen, strings
from tests.rig.replies import Call, Reply
from tests.rig.stories import prose
from tests.rig.strictness import USUAL, tokenizer

INSTRUCTION, REFUTATION = "Always leave the folder ledgers/ alone.", "That rules out the encoding as the cause."
TASK, LAST_REPLY = f"Find out why the export is short. {INSTRUCTION}", "The export drops its last page."
FIRST_TASK, CHECK = "Why does the payroll rounding check fail for zloty invoices?", "python3 -m unittest rounding"
CAUSE = "The KeyError on zloty comes because the rates table needs a refresh first."
REASON = "I set the precision in rates.txt to four on purpose, because two loses grosze."
QUESTION, ORDER = "What did we find last time about payroll rounding and zloty invoices?", "Count the parts."
WINDOW, FILES, FULL_AT = 200_000, 22, 20
COMMANDS = {
    "claude": ["claude", "--allowedTools", "Bash,Write,Read", "-p"],
    # The last flag stands for the approval that a user gives with /hooks.
    "codex": ["codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"],
    "opencode": ["opencode", "run"],
    "opencode2": ["opencode", "run", "--standalone"],
    "gemini": ["gemini", "-m", "gemini-2.5-pro", "--allowed-tools", "run_shell_command,write_file", "-p"],
    "pi": ["pi", "--offline", "--approve", "--provider", "scripted", "--model", "scripted", "-p"],
}
SETTINGS = (".codex/config.toml", ".gemini/settings.json", ".config/opencode/opencode.jsonc")
RESUMING = {"codex": ["resume", "--last"], "gemini": ["--resume", "latest"]}
CASES = [f"{client}:{scope}" for client in COMMANDS for scope in ("project", "user", "both", "control")]
SHELLS = {"Bash": "command", "bash": "command", "shell": "command", "run_shell_command": "command"}
SHELLS["exec_command"] = "cmd"
WRITERS = {"Write": "file_path", "write_file": "file_path", "write": "path"}
ASKS_FOR_A_SUMMARY = (
    r"create a detailed summary|CONTEXT CHECKPOINT|anchored summary|Return only the structured summary"
    r"|(?:new|evaluate the) <state_snapshot>|context summarization assistant"
)
SUMMARY = "<state_snapshot>\n## Objective\nSome files were read.\n</state_snapshot>"


class Model:
    """It takes its replies from `steps`, each a function of the request."""

    def __init__(self):
        self.steps, self.prompts, self.others = deque(), [], []
        self.has_summarised, self.after_compaction, self.in_subagent = False, None, None

    def __call__(self, seen):
        if re.search(ASKS_FOR_A_SUMMARY, whole(seen)):
            self.has_summarised = True
            return Reply(SUMMARY, counted=1000)
        if not SHELLS.keys() & tools_of(seen):
            self.others.append(seen)
            return Reply("A title")
        if ORDER in whole(seen) and CHECK not in whole(seen).rpartition(ORDER)[2] and QUESTION not in whole(seen):
            self.in_subagent = seen
            return Reply("There are many.")
        self.prompts.append(seen)
        if self.has_summarised and self.after_compaction is None:
            self.after_compaction = seen
        return self.steps.popleft()(seen) if self.steps else Reply("Fine.")

    async def as_gemini(self, http):
        raw = await http.read()
        if "countTokens" in http.path:
            return web.json_response({"totalTokens": len(raw) // 4})
        reply = self(Seen("gemini", raw, {}, "", 0))
        parts = [{"text": reply.text}] * bool(reply.text)
        parts += [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply.calls]
        usage = {"promptTokenCount": 1000}
        body = {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}
        text = json.dumps(body | {"usageMetadata": usage})
        return web.Response(text=f"data: {text}\n\n" if "stream" in http.path else text)


def whole(seen):
    """The system prompt too, where opencode's plugin writes."""
    return "\n".join(strings({key: value for key, value in seen.body.items() if key != "tools"})) if seen else ""


def tools_of(seen):
    """With the fields of each. Gemini CLI and Codex put tools in groups."""
    listed = [
        member.get("function", member)
        for tool in seen.body.get("tools", ())
        for member in tool.get("functionDeclarations") or tool.get("tools") or [tool]
    ]
    return {tool.get("name"): tool for tool in listed}


def says(text):
    return lambda seen: Reply(text)


def runs(command, text="", counted=None):
    def step(seen):
        shell = next(name for name in SHELLS if name in tools_of(seen))
        return Reply(text, [Call(shell, {SHELLS[shell]: command})], counted=counted)

    return step


def writes(path, text):
    def step(seen):
        if (tool := next((name for name in WRITERS if name in tools_of(seen)), None)) is None:
            return runs(f"apply_patch <<'E'\n*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch\nE")(seen)
        field = "filePath" if "filePath" in json.dumps(tools_of(seen)[tool]) else WRITERS[tool]
        return Reply("", [Call(tool, {field: str(path), "content": text})])

    return step


def recalls(seen):
    tool = next((name for name in tools_of(seen) if str(name).endswith("recall")), "recall")
    return Reply("", [Call(tool, {"query": "cat part3.txt"}, namespace="mcp__doxa" * (tool == "recall"))])


def delegates(seen):
    order = {"description": "Count", "prompt": ORDER}
    calls = {
        "Agent": order | {"subagent_type": "general-purpose", "run_in_background": False},
        "task": order | {"subagent_type": "general"},
        "subagent": order | {"agent": "general"},
        "spawn_agent": {"message": ORDER},
    }
    tool = next(name for name in calls if name in tools_of(seen))
    groups = (one["name"] for one in seen.body["tools"] if any(t["name"] == tool for t in one.get("tools", ())))
    return Reply("", [Call(tool, calls[tool], namespace=next(groups, ""))])


def pointed_at(url, home, project):
    """Each client's own settings for the upstream, and the variables that go with them."""
    model = {"id": "scripted", "contextWindow": WINDOW, "maxTokens": 8000}
    for_pi = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "dummy", "models": [model]}
    for_gemini = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "model": {"compressionThreshold": 0.02},
    }
    files = {
        ".codex/config.toml": f'model = "scripted"\nmodel_provider = "scripted"\nmodel_context_window = {WINDOW}\n'
        f'sandbox_mode = "danger-full-access"\n\n[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\n'
        f'env_key = "ANTHROPIC_API_KEY"\n\n[projects.{json.dumps(str(project))}]\ntrust_level = "trusted"\n',
        ".pi/agent/models.json": json.dumps({"providers": {"scripted": for_pi}}),
        ".pi/agent/settings.json": json.dumps({"compaction": {"keepRecentTokens": 2000}}),
        ".gemini/settings.json": f"// Mine.\n{json.dumps(for_gemini, indent=2)[:-2]} // The last.\n}}\n",
        ".config/opencode/opencode.jsonc": '{\n  // Mine.\n  "$schema": "https://opencode.ai/config.json",\n}\n',
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    models = {"scripted": {"tool_call": True, "limit": {"context": WINDOW, "output": 8000}}}
    options = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_MODEL": "claude-sonnet-4-5",
        "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(WINDOW),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "GEMINI_API_KEY": "dummy",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GOOGLE_GEMINI_BASE_URL": url,
        "OPENCODE_CONFIG_CONTENT": json.dumps({"model": "scripted/scripted", "provider": {"scripted": provider}}),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        # opencode looks for its plugins' packages first, and there is no network.
        "npm_config_offline": "true",
    }


class Trial:
    """One client in a new home and a new project. `checks` collects what holds."""

    def __init__(self, client, doxa, folder, path, provider):
        self.client, self.doxa, self.url = client, doxa, provider.url
        self.model, self.checks, self.log = Model(), {}, folder / "output.txt"
        self.home, self.project = folder / "home", folder / "my project"
        subprocess.run(["git", "init", "-q", self.project], check=True)
        for number in range(FILES):
            (self.project / f"part{number}.txt").write_text(f"wombat{number}\n{prose(1400, number)}")
        (self.project / "rounding.py").write_text("raise KeyError('no exchange rate for zloty')\n")
        (self.project / ".gitignore").write_text("rates.txt\n__pycache__\n")
        provider.otherwise = self.model
        provider.routes["/v1/models"] = {"data": [{"id": "scripted", "context_length": WINDOW}]}
        if client == "gemini":
            provider.routes["*"] = self.model.as_gemini
        self.environment = {"HOME": str(self.home), "PATH": path, "PWD": str(self.project), "DOXA_EMBEDDINGS": "off"}
        self.environment |= pointed_at(provider.url, self.home, self.project)

    def start(self, *command):
        with self.log.open("a") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": log, "text": True}
            done = subprocess.run(command, cwd=self.project, env=self.environment, timeout=300, **options)
            log.write(done.stdout)
        done.check_returncode()
        return done.stdout

    def converse(self, typed, *steps, flags=(), through=()):
        """Gives the prompts that the model got."""
        count, self.model.steps = len(self.model.prompts), deque(steps)
        *command, last = COMMANDS[self.client]
        if through and last == "--standalone":
            # That is for `doxa run` to add.
            self.start(*through, *command, typed)
        else:
            self.start(*through, *command, *([*flags, last] if last == "-p" else [last, *flags]), typed)
        return self.model.prompts[count:]

    def stored(self, text):
        """How many blocks hold it, apart from a client's request for a title."""
        found = json.loads(self.start(*self.doxa, "recall", "--json", "--limit", "50", text))
        return len({passage["id"] for passage in found if text in passage["text"] and passage["speaker"] != "client"})

    def meet_the_failure(self):
        """The edit has a turn of its own, so that neither a start nor the question gives its reason away."""
        self.converse("Set the precision.", writes(self.project / "rates.txt", "4"), says(REASON))
        (self.project / "rates.txt").unlink()
        self.converse(FIRST_TASK, runs(CHECK), runs("true", CAUSE), flags=RESUMING.get(self.client, ["--continue"]))

    def work_until_it_compacts(self):
        full = WINDOW - 5000
        reads = (runs(f"cat part{n}.txt", REFUTATION * (n == 1), full if n == FULL_AT else None) for n in range(FILES))
        prompts = self.converse(TASK, *reads, says(LAST_REPLY))
        if self.client == "gemini":
            # It compacts only between two turns, and the memory comes with the next tool's result.
            self.model.after_compaction = self.converse("And the totals?", runs("true"), flags=RESUMING["gemini"])[1]
        self.checks["the client compacted"] = self.model.has_summarised
        return prompts

    def need_the_memory(self):
        has_subagents = self.client not in ("pi", "gemini")
        steps = [runs(CHECK), writes(self.project / "rates.txt", "2"), recalls]
        # Codex does not wait for a subagent.
        prompts = self.converse(QUESTION, *steps, *[delegates, runs("sleep 4")] * has_subagents)
        texts = list(map(whole, prompts))
        self.checks["a new conversation is told both"] = INSTRUCTION in texts[0] and texts[0].count(REFUTATION) == 1
        self.checks["the prompt brings the earlier turn"] = texts[0].count(FROM_A_HOOK) == 2 and CAUSE in texts[0]
        self.checks["the failure brings its cause"] = texts[1].count(CAUSE) == texts[0].count(CAUSE) + 1
        self.checks["the edit brings its reason"] = texts[2].count(REASON) == texts[1].count(REASON) + 1
        self.checks["`recall` answers, with no question"] = "wombat3" in texts[3] and "wombat3" not in texts[2]
        if has_subagents:
            self.checks["a subagent is told the instruction"] = whole(self.model.in_subagent).count(INSTRUCTION) == 1

    def run_behind_the_proxy(self):
        proxied = self.converse("Mind the quokka.", through=[*self.doxa, "run", "--upstream", self.url, "--"])[0]
        self.checks["under `doxa run`, the hooks are silent"] = FROM_A_HOOK not in whole(proxied)
        self.checks["and the proxy stores the prompt, once"] = self.stored("Mind the quokka.") == 1

    def with_nothing_installed(self):
        self.work_until_it_compacts()
        new = whole(self.converse("Go on.")[0])
        self.checks["its compaction lost the refutation"] = REFUTATION not in whole(self.model.after_compaction)
        self.checks["a new conversation lacks both"] = INSTRUCTION not in new and REFUTATION not in new

    def with_doxa(self, scopes):
        checks, name, status = self.checks, self.client.removesuffix("2"), ["git", "status", "--porcelain"]
        self.meet_the_failure()
        untracked = self.start(*status)
        settings = {path: path.read_bytes() for path in (self.home / name for name in SETTINGS)}
        said = "".join(self.start(*self.doxa, "install", name, f"--{scope}", "--yes") for scope in scopes)
        checks["the install shows the past"] = FIRST_TASK in said
        opening = self.work_until_it_compacts()[0]
        checks["the first request has the tools"] = any(str(tool).endswith("recall") for tool in tools_of(opening))
        checks["and the skill"] = b"Keep findings in doxa" in opening.raw or b"doxa/SKILL.md" in opening.raw
        checks["the last reply is stored at the exit"] = self.stored(LAST_REPLY) == 1
        memory = whole(self.model.after_compaction).partition(FROM_A_HOOK)[2]
        checks["after the compaction, the memory has both"] = INSTRUCTION in memory and REFUTATION in memory
        resumed = whole(self.converse("Is that all?", flags=RESUMING.get(name, ["--continue"]))[0])
        checks["a resumed conversation has both"] = INSTRUCTION in resumed and REFUTATION in resumed
        self.need_the_memory()
        if name != "gemini":
            self.run_behind_the_proxy()
        for text in (INSTRUCTION, REFUTATION, CAUSE, "wombat4", f"wombat{FILES - 1}"):
            checks[f"{text!r} is stored once"] = self.stored(text) == 1
        checks["no request for a title has the memory"] = all(FROM_A_HOOK not in whole(s) for s in self.model.others)
        checks["`git status` is as it was"] = self.start(*status) == untracked
        clients = json.loads(self.start(*self.doxa, "status", "--json"))["clients"]
        checks["`doxa status` sees no problem"] = [one["problem"] for one in clients if one["client"] == name] == [""]
        for scope in scopes:
            self.start(*self.doxa, "uninstall", f"--{scope}", "--yes")
        checks["the settings are as they were"] = all(path.read_bytes() == text for path, text in settings.items())
        checks["after uninstalling, no memory comes"] = b"doxa" not in self.converse("Hello.")[0].raw
        folders = (process.info["cwd"] for process in psutil.process_iter(["cwd"]))
        checks["nothing outlives the client"] = str(self.project) not in folders


def run(case, doxa, path, folder):
    client, _, scope = case.partition(":")
    with Provider(WINDOW) as provider:
        trial = Trial(client, doxa, folder, path, provider)
        try:
            if scope == "control":
                trial.with_nothing_installed()
            else:
                trial.with_doxa(["project", "user"] if scope == "both" else [scope])
        finally:
            (folder / "prompts.jsonl").write_bytes(b"\n".join(seen.raw for seen in trial.model.prompts))
            (folder / "others.jsonl").write_bytes(b"\n".join(seen.raw for seen in trial.model.others))
    trial.checks["the upstream refused nothing"] = not provider.refusals
    failed = [f"\n    not true: {name}" for name, holds in trial.checks.items() if not holds]
    print(f"{case:18} {'FAILED' if failed else 'ok':6} {len(trial.checks)} checks", *failed, flush=True)
    return not failed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bin", type=Path, help="the folder with the clients' programs")
    parser.add_argument("--opencode2", type=Path, help="the folder with opencode 2, whose program has the same name")
    parser.add_argument("--python", default=sys.executable, help="the Python that doxa is installed in")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep homes, prompts and output")
    arguments, results = parser.parse_args(), []
    # Without it the upstream fails each request, and a client goes on retrying.
    tokenizer(USUAL)
    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.keep or Path(scratch)).resolve()
        for case in arguments.only:
            if programs := arguments.opencode2 if case.startswith("opencode2") else arguments.bin:
                path = os.pathsep.join([str(programs.resolve()), os.environ["PATH"]])
                results.append(run(case, [arguments.python, "-m", "doxa"], path, root / case.replace(":", "-")))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
