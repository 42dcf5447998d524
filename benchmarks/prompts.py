"""Plays every prompt of a project's history through the hooks, and prints what each was told, for a reader to judge.

    python -m benchmarks.prompts HISTORY > told.jsonl

HISTORY is a folder of one project's transcripts of Claude Code and Codex. At each prompt, the store holds the
conversations that had ended by then, and those that were under way, the prompt's own among them, so far.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from contextlib import closing
from itertools import takewhile
from pathlib import Path

from benchmarks.hooks import SPACE, TIME, Machine
from doxa.cli.responder import Responder
from doxa.clients.messages import typed
from doxa.store import blocks, open_database, threads
from doxa.store.index import Scope
from doxa.times import from_timestamp

FOLDER = re.compile(r'"cwd":"([^"]+)"')


def typed_prompts(machine, history):
    """Each with its time and its thread, oldest first. A copy in a forked conversation is left out."""
    machine.run("import", history)
    with closing(open_database(str(machine.store))) as db, db.read() as tx:
        known = {thread.id: thread for thread in threads.latest(tx, SPACE, only_own=True)}
        said = [block for block in blocks.last_texts(tx, SPACE, 10**6, Scope(author="user")) if block.thread in known]
    once = {(block.at, typed(block.text)): known[block.thread] for block in said if typed(block.text)}
    return [(f"{from_timestamp(at):%Y-%m-%dT%H:%M:%S}", text, once[at, text]) for at, text in sorted(once)]


def written(machine, source, before="9999"):
    """A copy of a transcript up to a time, as if it had been in the machine's project."""
    text = source.read_text()
    lines = text.replace(FOLDER.search(text)[1], str(machine.project)).split("\n")
    earlier = takewhile(lambda line: max(TIME.findall(line), default="") < before, filter(None, lines))
    (copy := machine.home / source.name).write_text("".join(line + "\n" for line in earlier))
    return copy


def play(history, prompts, machine, responder):
    texts = {path: path.read_text() for path in history.rglob("*.jsonl")}
    ends = {path: max(TIME.findall(text)) for path, text in texts.items()}
    sources, under_way = {}, {}

    def told(thread, name, **fields):
        event = {"hook_event_name": name, "session_id": thread.session, "cwd": str(machine.project)}
        event |= {"transcript_path": str(machine.home / sources[thread.id].name), **fields}
        return responder.reply(thread.client, event, False).get("hookSpecificOutput", {}).get("additionalContext", "")

    for at, prompt, thread in prompts:
        if ended := sorted((path for path in ends if ends[path] < at), key=ends.get):
            machine.run("import", *(written(machine, path) for path in ended))
            ends = {path: end for path, end in ends.items() if path not in ended}
        if thread.id not in sources:
            named = re.compile(rf'"(?:sessionId|id)":"{thread.session}"')
            sources[thread.id] = min(path for path, text in texts.items() if named.search(text))
            told(thread, "SessionStart", source="startup")
        under_way = {name: one for name, one in under_way.items() if sources[name] in ends} | {thread.id: thread}
        for one in under_way.values():
            written(machine, sources[one.id], before=at)
            told(one, "Stop")
        text = told(thread, "UserPromptSubmit", prompt=prompt)
        yield {"at": at, "file": sources[thread.id].name, "prompt": prompt, "told": text}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("history", type=Path)
    history = parser.parse_args().history.absolute()
    with tempfile.TemporaryDirectory() as scratch:
        prompts = typed_prompts(Machine(Path(scratch, "whole"), sys.executable), history)
        machine, count = Machine(Path(scratch, "growing"), sys.executable), 0
        os.environ["HOME"] = str(machine.home)
        with closing(Responder(str(machine.store), SPACE)) as responder:
            for moment in play(history, prompts, machine, responder):
                print(json.dumps(moment))
                count += bool(moment["told"])
    print(f"{count} of {len(prompts)} prompts were told something.", file=sys.stderr)


if __name__ == "__main__":
    main()
