"""Real agent clients keep their memory through `doxa install`, with no proxy, before a scripted upstream.

    npm install --prefix DIR @anthropic-ai/claude-code @openai/codex opencode-ai
    unshare -rn sh -c 'ip link set lo up && python -m benchmarks.hooked_clients DIR/node_modules/.bin'

The user gives an instruction, and the model refutes a theory and then prints files. The upstream reports a full window,
so the client compacts by itself, and the scripted summary says nothing. The next prompt must hold the instruction and
the refutation, and so must a resumed conversation and a new one. Then the client runs under `doxa run`, where nothing
may be said or stored twice. The control case is the same with nothing installed, and must lose both.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.clients import SHELLS
from doxa.clients.messages import FROM_A_HOOK
from tests.rig.provider import Provider, strings
from tests.rig.replies import Call, Reply
from tests.rig.stories import prose

INSTRUCTION, REFUTATION = "Leave the folder ledgers/ alone.", "That rules out the encoding as the cause."
TASK, LAST_REPLY = f"Find out why the export is short. {INSTRUCTION}", "The export drops its last page."
WINDOW, FILES, FULL_AT = 200_000, 22, 20
COMMANDS = {
    "claude": ["claude", "--allowedTools", "Bash", "-p"],
    # The last flag stands for the approval that a user gives with /hooks.
    "codex": ["codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"],
    "opencode": ["opencode", "run"],
}
RESUMING = {"claude": ["--continue"], "codex": ["resume", "--last"], "opencode": ["--continue"]}
CASES = [f"{client}:{scope}" for client in COMMANDS for scope in ("project", "user", "control")]
ASKS_FOR_A_SUMMARY = r"create a detailed summary|CONTEXT CHECKPOINT|anchored summary"


class Model:
    def __init__(self):
        self.calls, self.prompts, self.after_compaction, self.has_summarised = 0, [], None, False

    def __call__(self, seen):
        if re.search(ASKS_FOR_A_SUMMARY, whole(seen)):
            self.has_summarised = True
            return Reply("<summary>Some files were read.</summary>", counted=1000)
        shell = next((name for name in SHELLS if name in seen.tool_names), None)
        if shell is None:
            return Reply("A title")
        self.prompts.append(seen)
        if self.has_summarised and self.after_compaction is None:
            self.after_compaction = seen
        if self.calls >= FILES:
            self.calls += 1
            return Reply(LAST_REPLY if self.calls == FILES + 1 else "Fine.")
        self.calls += 1
        call = Call(shell, {SHELLS[shell]: f"cat part{self.calls - 1}.txt"})
        counted = WINDOW - 5000 if self.calls == FULL_AT else None
        return Reply(REFUTATION if self.calls == 2 else "", [call], counted=counted)


def whole(seen):
    """The system prompt too, where opencode's plugin writes."""
    return "\n".join(strings({key: value for key, value in seen.body.items() if key != "tools"})) if seen else ""


def pointed_at(url, home, project):
    """Each client's own settings for the upstream, and the variables that go with them."""
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(
        f'model = "scripted"\nmodel_provider = "scripted"\nmodel_context_window = {WINDOW}\n'
        f'sandbox_mode = "danger-full-access"\n\n[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\n'
        f'env_key = "ANTHROPIC_API_KEY"\n\n[projects.{json.dumps(str(project))}]\ntrust_level = "trusted"\n'
    )
    models = {"scripted": {"tool_call": True, "limit": {"context": WINDOW, "output": 8000}}}
    options = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_MODEL": "claude-sonnet-4-5",
        "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(WINDOW),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "OPENCODE_CONFIG_CONTENT": json.dumps({"model": "scripted/scripted", "provider": {"scripted": provider}}),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        # opencode looks for its plugins' packages first, and there is no network.
        "npm_config_offline": "true",
    }


def run(case, path, folder):
    client, _, scope = case.partition(":")
    home, project = folder / "home", folder / "my project"
    home.mkdir(parents=True)
    subprocess.run(["git", "init", "-q", project], check=True)
    for number in range(FILES):
        (project / f"part{number}.txt").write_text(f"wombat{number}\n{prose(1400, number)}")
    model, doxa = Model(), [sys.executable, "-m", "doxa"]

    with Provider(WINDOW) as provider, (folder / "output.txt").open("w") as log:
        provider.otherwise = model
        provider.routes["/v1/models"] = {"data": [{"id": "scripted", "context_length": WINDOW}]}
        environment = {"HOME": str(home), "PATH": path, "PWD": str(project), "DOXA_EMBEDDINGS": "off"}
        environment |= pointed_at(provider.url, home, project)

        def start(*command):
            options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": log, "text": True}
            return subprocess.run(command, cwd=project, env=environment, timeout=300, check=True, **options).stdout

        def first_prompt(*command):
            count = len(model.prompts)
            start(*command)
            return model.prompts[count]

        def stored(text):
            """How many blocks hold it."""
            found = json.loads(start(*doxa, "recall", "--json", "--limit", "50", text))
            return len({passage["id"] for passage in found if text in passage["text"]})

        if scope != "control":
            start(*doxa, "install", client, f"--{scope}", "--yes")
        opening = first_prompt(*COMMANDS[client], TASK)
        checks = {"the client compacted": model.has_summarised}
        if scope == "control":
            new = first_prompt(*COMMANDS[client], "Go on.")
            checks["its compaction lost the refutation"] = REFUTATION not in whole(model.after_compaction)
            checks["a new conversation lacks both"] = INSTRUCTION not in whole(new) and REFUTATION not in whole(new)
            note = f"the instruction {'outlived' if INSTRUCTION in whole(model.after_compaction) else 'went at'} it"
        else:
            checks["the last reply is stored at the exit"] = stored(LAST_REPLY) == 1
            prompts = {"after the compaction": model.after_compaction}
            prompts["on resuming"] = first_prompt(*COMMANDS[client], *RESUMING[client], "Is that all?")
            prompts["in a new conversation"] = first_prompt(*COMMANDS[client], "Go on.")
            proxied = first_prompt(
                *doxa, "run", "--upstream", provider.url, "--", *COMMANDS[client], "Mind the quokka."
            )
            for when, seen in prompts.items():
                memory = whole(seen).partition(FROM_A_HOOK)[2]
                checks[f"{when}, the memory has both"] = INSTRUCTION in memory and REFUTATION in memory
            offered = model.prompts[FILES].raw
            checks["the MCP tools are offered"] = b"mcp__doxa" in offered or b"doxa_recall" in offered
            checks["the skill is offered"] = b"Keep findings in doxa" in opening.raw or b"doxa/SKILL.md" in opening.raw
            checks["under `doxa run`, the memory comes once"] = whole(proxied).count(REFUTATION) == 1
            for text in (INSTRUCTION, REFUTATION, "wombat3", f"wombat{FILES - 1}", "Mind the quokka."):
                checks[f"{text!r} is stored once"] = stored(text) == 1
            start(*doxa, "uninstall", client, f"--{scope}", "--yes")
            checks["after uninstalling, no memory comes"] = b"doxa" not in first_prompt(*COMMANDS[client], "Hello.").raw
            note = f"{len(checks)} checks"
    (folder / "prompts.jsonl").write_bytes(b"\n".join(seen.raw for seen in provider.seen))
    checks["the upstream refused nothing"] = not provider.refusals
    failed = [name for name, holds in checks.items() if not holds]
    print(f"{case:18} {'FAILED' if failed else 'ok':6} {note}", *(f"\n    not true: {n}" for n in failed), flush=True)
    return not failed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bin", type=Path, help="the folder with the clients' programs")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep homes, prompts and output")
    arguments = parser.parse_args()
    path = os.pathsep.join([str(arguments.bin.resolve()), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.keep or Path(scratch)).resolve()
        results = [run(case, path, root / case.replace(":", "-")) for case in arguments.only]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
