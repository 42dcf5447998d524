"""What one hook has missed, for a limit, a lock or a crash, the next one takes up. Each hook is a real process."""

import json
import random
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import pytest

from doxa.hooks import follower
from doxa.store.sqlite import FILE_NAME
from tests.rig.proxies import doxa

# A hook that kills itself at its writing statement with this number. With 0 it lives, and waits for no lock.
HOOK = """
import itertools, os, signal, sqlite3, sys
from doxa.cli import main, responder

last, writes = int(sys.argv.pop()), itertools.count(1)

def trace(sql):
    if sql.startswith(("INSERT", "UPDATE", "DELETE")) and next(writes) == last:
        os.kill(os.getpid(), signal.SIGKILL)

def connect(*arguments, connect=sqlite3.connect, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(trace)
    return connection

sqlite3.connect, responder._STORE_PATIENCE = connect, 5 if last else 0.05
main()
"""


def at_once(hooks):
    """Each is a client, an event and the statement at which it dies. Gives their exit statuses."""
    processes = []
    for client, event, last in hooks:
        command = [sys.executable, "-c", HOOK, "hook", client, str(last)]
        processes.append(process := subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL))
        process.stdin.write(json.dumps(event).encode())
    for process in processes:
        process.stdin.close()
    return [process.wait() for process in processes]


def test_ten_conversations_with_locks_and_kills_have_every_typed_message_archived_once(hooked):
    chance, typed = random.Random(0), []
    sessions = [hooked.session(f"tab{number}") for number in range(10)]

    def turn(is_killed):
        for number, session in enumerate(sessions):
            typed.append(text := f"Request {len(typed)}." if typed[9:] else "go on")
            last = chance.randint(1, 6) * (is_killed and number % 2)
            if number < 7:
                session.user(text)
                session.call("Bash", "ok", command="make")
                session.reply("Done.")
                yield "claude", session.event("Stop"), last
            else:
                event = {"hook_event_name": "beforeSubmitPrompt", "conversation_id": f"tab{number}", "prompt": text}
                yield "cursor", event, last

    hooked.run("status")
    assert -signal.SIGKILL in at_once(turn(is_killed=True))
    with closing(sqlite3.connect(hooked.store / FILE_NAME)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert set(at_once(turn(is_killed=False))) == {0}
    assert len(hooked.texts("user")) <= 10

    hooked.start("eleventh")

    assert Counter(hooked.texts("user")) == Counter(typed) and len(hooked.threads()) == 10
    assert hooked.texts("model").count("Done.") == 14


@pytest.mark.parametrize("line", ["x", "ab,cd ", '{"k": "v"}, '], ids=["one word", "words", "json"])
@pytest.mark.costly
def test_pin_after_a_result_of_five_megabytes_on_one_line_arrives(hooked, line):
    session = hooked.session("monday")
    session.user("Dump it.")
    session.call("Bash", output := line * (5_000_000 // len(line)), command="cat dump")
    session.reply("It is large.")
    session.user("pin: never print the dump")
    session.reply("Noted.")

    doxa("hook", input=json.dumps(session.event("Stop"))).check_returncode()
    told = doxa("hook", input=json.dumps(hooked.session("tuesday").event("SessionStart", source="startup"))).stdout

    assert "never print the dump" in told and output in hooked.texts("tool")


def test_record_past_the_limit_leaves_a_mark_and_what_follows_is_archived(hooked, monkeypatch):
    monkeypatch.setattr(follower, "MAX_LINE_BYTES", 10_000)
    session = hooked.session("monday")
    session.user("Dump it.")
    session.call("Bash", "x" * 50_000, command="cat dump")
    session.user("pin: never print the dump")
    session.reply("Noted.")

    hooked.hook(session.event("Stop"))

    assert hooked.pins() == ["pin: never print the dump"] and any("past the limit" in text for text in hooked.texts())


def test_hook_with_a_pattern_that_does_not_end_says_why_and_archives_the_rest(hooked):
    (hooked.folder / ".doxa.toml").write_text(r"redact_pattern = ['(\w+\s?)+@corp']")
    session = hooked.session("monday")
    session.user("Read it.")
    for number in range(20):
        session.call("Bash", f"{'some words of a long line ' * 400}{number}! @corp", command=f"cat {number}")
    session.user("pin: tabs")
    session.reply("Yes.")

    done = doxa("hook", input=json.dumps(session.event("SessionStart", source="compact")))

    assert "takes too long" in json.loads(done.stdout)["systemMessage"]
    assert hooked.pins() == ["pin: tabs"] and not any("long line" in text for text in hooked.texts())
