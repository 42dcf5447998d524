"""The time of `doxa hook`, from the start of its process to the end, on made-up transcripts of Claude Code.

    python -m benchmarks.hooks [--megabytes 0.1 4 40]

Each step of a transcript is a remark, a call and its output of about 4 kB.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from doxa.clients.installation import Scope
from tests.rig.sessions import Session
from tests.rig.stories import prose

INSTRUCTION, REPEATS = "Leave the folder ledgers/ alone.", 9


def step(session):
    number = session.count
    if number % 60 == 0:
        session.user(f"Now look at the pages from {number} on.")
    session.reply(f"Page {number} is whole, so the cause is not there.")
    session.call("Bash", prose(700, number), command=f"cat page{number}.txt")


def measure(megabytes, folder):
    environment = {"HOME": str(folder), "PATH": os.environ["PATH"]}
    session = Session(folder / "transcript.jsonl")
    session.user(INSTRUCTION)
    while session.path.stat().st_size < megabytes * 1e6:
        step(session)

    hook = Scope(folder).hook("claude")

    def timed(event, command=hook):
        options = {"cwd": folder, "env": environment, "capture_output": True, "text": True, "check": True}
        started = time.perf_counter()
        done = subprocess.run(command, input=json.dumps(event), **options)
        assert not done.stderr, done.stderr
        return time.perf_counter() - started, done.stdout

    def after_a_step(event):
        step(session)
        return timed(event)[0]

    # A hook stops after a few seconds, and the next goes on from there.
    backlog = [timed(session.event("Stop"))[0]]
    while backlog[-1] > 4:
        backlog.append(timed(session.event("Stop"))[0])
    compaction = session.event("SessionStart", source="compact")
    start = Session(folder / "next.jsonl").event("SessionStart", source="startup")
    assert INSTRUCTION in timed(compaction)[1] and "Earlier work" in timed(start)[1]
    cases = {
        "after a call": lambda: after_a_step(session.event("PostToolUse")),
        "after a compaction": lambda: after_a_step(compaction),
        "a new conversation": lambda: timed(start)[0],
        "python alone": lambda: timed({}, [sys.executable, "-c", "pass"])[0],
    }
    medians = [f"{name} {statistics.median(case() for _ in range(REPEATS)):.2f} s" for name, case in cases.items()]
    print(f"{megabytes:g} MB, {session.count} records:", *medians, sep="\n    ")
    print("    all of it new", " + ".join(f"{seconds:.2f}" for seconds in backlog), "s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=float, nargs="+", default=[0.1, 4, 40])
    for megabytes in parser.parse_args().megabytes:
        with tempfile.TemporaryDirectory() as folder:
            measure(megabytes, Path(folder))


if __name__ == "__main__":
    main()
