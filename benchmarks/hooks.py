"""The CPU time of an import and of hooks, beside an earlier release, and what the store is made of.

    python -m benchmarks.hooks HISTORY PYTHON [--times 10] [--keep FOLDER]

HISTORY is a folder of one project's transcripts, and PYTHON the interpreter that has the earlier release. The longer
history is this one several times over: each copy has other session ids, and is a year older than the last. The shorter
one lacks the newest third of the conversations, whose prompts are then new to it, as they are in life.
With --keep, the stores stay in that folder, and a later run imports only into those that are missing.
"""

import argparse
import json
import os
import re
import resource
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import mean

import psutil

from doxa.clients.installation import HOOK_TOOL, RUN_DOXA
from doxa.clients.messages import typed
from doxa.store import blocks, open_database
from doxa.store.index import Scope
from doxa.store.sqlite import FILE_NAME
from tests.rig.sessions import Session
from tests.rig.stories import prose

SPACE = "history"
STARTS, PROMPTS, CALLS_A_PROMPT = 10, 40, 2
UUID_START = re.compile(r"\b[0-9a-f]{2}(?=[0-9a-f]{6}-[0-9a-f]{4}-)")
TIME = re.compile(r'(?<="timestamp":")[^"]+')
YEAR = re.compile(r'(?<="timestamp":")\d{4}')
PARTS = {
    "texts, compressed": ("contents",),
    "the word index": ("postings", "passages"),
    "the blocks' rows": ("blocks", "file_uses"),
    "the tree of messages": ("nodes", "anchors"),
    "turns and excerpts": ("turns", "excerpts"),
}


class Machine:
    """A home folder with one project, and one version of doxa."""

    def __init__(self, home, python):
        self.home, self.project, self.store = home, home / "project", home / "store"
        self._doxa, self._flags = [python, *RUN_DOXA], ["--data", str(self.store), "--space", SPACE]
        environment = {"HOME": str(home), "PATH": os.environ["PATH"], "DOXA_EMBEDDINGS": "off"}
        self._options = {"cwd": self.project, "env": environment, "text": True}
        self.project.mkdir(parents=True, exist_ok=True)
        subprocess.run(["git", "init", "-q", "-b", "main"], capture_output=True, check=True, **self._options)

    def run(self, *words, given=""):
        """The CPU time of a whole process and its children, and what it printed."""
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [*self._doxa, *words, *self._flags]
        done = subprocess.run(command, input=given, capture_output=True, check=True, **self._options)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, done.stdout

    def new_session(self):
        return Session(self.home / f"{uuid.uuid4()}.jsonl")

    def hook(self, event):
        return self.run("hook", "claude", given=json.dumps(event | {"cwd": str(self.project)}))

    @contextmanager
    def server(self):
        """Gives a function like `hook`, which the running MCP server answers."""
        command = [*self._doxa, "mcp", "--tools", "small", "--project", ".", *self._flags]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **self._options) as process:

            def send(**message):
                print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
                return "id" in message and json.loads(process.stdout.readline())["result"]

            def hook(event):
                before = sum(psutil.Process(process.pid).cpu_times()[:4])
                arguments = event | {"client": "claude", "cwd": str(self.project)}
                result = send(id=1, method="tools/call", params={"name": HOOK_TOOL, "arguments": arguments})
                return sum(psutil.Process(process.pid).cpu_times()[:4]) - before, result["content"][0]["text"]

            greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "", "version": ""}}
            send(id=0, method="initialize", params=greeting)
            send(method="notifications/initialized")
            yield hook


def older_copy(history, number, folder):
    for path in history.rglob("*.jsonl"):
        text = UUID_START.sub(lambda start: f"{(int(start[0], 16) + number) % 256:02x}", path.read_text())
        (folder / path.name).write_text(YEAR.sub(lambda year: str(int(year[0]) - number), text))
    return folder


def take_in(machine, history, times=1):
    """The oldest copy comes first, as it would in life."""
    for number in reversed(range(1, times)):
        with tempfile.TemporaryDirectory() as folder:
            machine.run("import", older_copy(history, number, Path(folder)))
    return machine.run("import", history)[0]


def take_in_older_part(machine, history):
    files = sorted(history.rglob("*.jsonl"), key=lambda path: max(TIME.findall(path.read_text()), default=""))
    machine.run("import", *files[: len(files) * 2 // 3])


def typed_prompts(machine):
    with closing(open_database(str(machine.store))) as db, db.read() as tx:
        said = blocks.last_texts(tx, SPACE, 10**6, Scope(author="user"))
    return {typed(block.text) for block in said} - {""}


def some_of(prompts):
    return sorted(prompts)[:: len(prompts) // PROMPTS][:PROMPTS]


def time_starts(machines):
    """The first round is not counted, since it compiles the modules."""
    times = defaultdict(list)
    for _ in range(1 + STARTS):
        for machine in machines:
            seconds, told = machine.hook(machine.new_session().event("SessionStart", source="startup"))
            assert "additionalContext" in told, told
            times[machine].append(seconds)
    return [mean(times[machine][1:]) for machine in machines]


def time_conversation(hooks, prompts):
    """Each machine has the same conversation, in turn. Gives the times by the kind of hook and the machine."""
    sessions = {machine: machine.new_session() for machine in hooks}
    times = defaultdict(lambda: defaultdict(list))
    for number, prompt in enumerate(prompts):
        for machine, hook in hooks.items():
            session = sessions[machine]
            session.user(prompt)
            seconds, told = hook(session.event("UserPromptSubmit", prompt=prompt))
            times["A prompt"][machine].append(seconds)
            times[f"A prompt that is told {'something' if told else 'nothing'}"][machine].append(seconds)
            for page in range(number * CALLS_A_PROMPT, (number + 1) * CALLS_A_PROMPT):
                command, output = f"python report.py --page {page}", prose(700, page)
                session.reply(f"Page {page} is whole, so the cause is not there.")
                session.call("Bash", output, command=command)
                call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": {"stdout": output}}
                times["A tool call"][machine].append(hook(session.event("PostToolUse", **call))[0])
            session.reply("Those pages are in order.")
    return times


def describe_store(machine):
    with closing(sqlite3.connect(machine.store / FILE_NAME)) as db:
        threads, count, text = db.execute("SELECT COUNT(DISTINCT thread), COUNT(*), SUM(size) FROM blocks").fetchone()
        sql = "SELECT tbl_name, SUM(pgsize) FROM dbstat JOIN sqlite_schema USING (name) GROUP BY tbl_name"
        tables = db.execute(sql).fetchall()
    size = (machine.store / FILE_NAME).stat().st_size
    print(f"{threads} threads, {count:,} blocks, {text / 1e6:.1f} M characters: {size / 1e6:.1f} MB, {size / text:.2f}")
    for part, names in PARTS.items():
        print(f"    {sum(taken for table, taken in tables if table.startswith(names)) / size:4.0%} {part}")


def print_row(work, before, now, longer=None, unit="ms"):
    scale = 1000 if unit == "ms" else 1
    last = f"{longer * scale:.1f} {unit} | {longer / now:.2f}" if longer else "|"
    print(f"| {work} | {before * scale:.1f} {unit} | {now * scale:.1f} {unit} | {now / before:.3f} | {last} |")


def measure(history, python, times, folder):
    old = Machine(folder / "earlier", python)
    new, longer = Machine(folder / "this", sys.executable), Machine(folder / f"times-{times}", sys.executable)
    imports = [take_in(machine, history) for machine in (old, new) if not machine.store.exists()]
    if not longer.store.exists():
        take_in(longer, history, times)
    if not (shorter := Machine(folder / "shorter", sys.executable)).store.exists():
        take_in_older_part(shorter, history)
    for machine in (old, new, longer):
        describe_store(machine)
    starts, prompts = time_starts([old, new, longer]), typed_prompts(new)
    with ExitStack() as stack:
        hooks = {old: old.hook} | {machine: stack.enter_context(machine.server()) for machine in (new, longer)}
        hooked = time_conversation(hooks, some_of(prompts))
    with shorter.server() as hook:
        unseen = time_conversation({old: old.hook, shorter: hook}, some_of(prompts - typed_prompts(shorter)))
    print(f"| Work | Earlier | This | Ratio | {times} times the history | Growth |\n|---|--:|--:|--:|--:|--:|")
    if len(imports) == 2:
        print_row("Importing", *imports, unit="s")
    print_row("A start", *starts)
    # Each is held against the earlier release's hook after a tool call.
    for work, own in sorted(hooked.items()):
        print_row(f"{work} ({len(own[new])})", mean(hooked["A tool call"][old]), mean(own[new]), mean(own[longer]))
    for work, own in sorted(unseen.items()):
        if work != "A tool call":
            print_row(f"{work}, if new ({len(own[shorter])})", mean(unseen["A tool call"][old]), mean(own[shorter]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("history", type=Path)
    parser.add_argument("python", type=Path)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        measure(options.history.absolute(), options.python.absolute(), options.times, folder)


if __name__ == "__main__":
    main()
