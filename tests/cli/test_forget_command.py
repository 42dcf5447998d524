"""`doxa forget` in a project with hooks: what it says, how far it reaches, and what it leaves."""

import json
import os
import random
import sqlite3
import subprocess
import sys
from base64 import b64decode
from contextlib import closing, contextmanager

import pytest

from doxa import Memory
from doxa.cli import responder
from doxa.hooks import past
from doxa.settings import Settings
from doxa.space import opened
from doxa.store import blocks, sqlite
from doxa.store.database import unpack
from tests.rig.agent import PROTOCOLS
from tests.rig.stories import finish, prose, use, work
from tests.rig.traces import everything_in

PIN, RULE = "pin: deploy only from the kestrel host", "Never push to the kestrel remote."


def in_files(hooked):
    """Read by another process, with no doxa that could finish a forget on the way."""
    return subprocess.check_output(["cat", *(path for path in hooked.store.rglob("*") if path.is_file())])


@contextmanager
def held(hooked, *statements):
    with closing(sqlite3.connect(hooked.store / sqlite.FILE_NAME, isolation_level=None)) as other:
        for statement in statements:
            other.execute(statement).fetchall()
        yield other


def test_forget_names_the_other_spaces_that_hold_the_text(hooked):
    hooked.talk("monday", "The code is zanzibar.", "Noted.")
    hooked.run("observe", "door --code--> zanzibar", "--space", "notes")
    hooked.run("observe", "door --code--> quokka", "--space", "bystander")
    with Memory(hooked.store, "bot") as memory:
        memory.record("It is zanzibar.")

    assert "Other spaces hold it too: bot, notes." in hooked.run("forget", "zanzibar", "--yes")
    with Memory(hooked.store, "bot") as memory:
        # A program may show this to one of its many users.
        assert "notes" not in str(memory.forget("zanzibar"))
    assert "Other spaces" not in hooked.run("forget", "zanzibar", "--yes", "--space", "notes")


@pytest.mark.parametrize("what", ["text", "thread", "space"])
def test_preview_has_all_that_goes_and_the_blocks_last(hooked, what):
    hooked.talk("monday", PIN, "Yes.", RULE, "Yes.", *(f"kestrel {number}" for number in range(30)))
    block = hooked.blocks()[0].id
    hooked.run("observe", "deploy --host--> kestrel", "--because", block)
    for premise, claim in (("deploy --host--> kestrel", "a --is--> b"), ("a --is--> b", "c --is--> d")):
        hooked.run("observe", claim, "--because", premise)
    target = {"text": ["kestrel"], "thread": ["--thread", hooked.threads()[0]["thread"]], "space": ["--all"]}[what]

    preview = hooked.run("forget", *target, "--dry-run")

    gravest, _, listed = preview.partition(f"\n  {block}  ")
    assert all(line in gravest for line in (PIN, RULE, "deploy --host--> kestrel", "a --is--> b", "c --is--> d"))
    assert all(f"kestrel {number}" in listed for number in range(30))


def test_preview_does_not_name_a_pin_or_a_rule_that_another_thread_keeps_in_force(hooked):
    for day in ("monday", "tuesday"):
        hooked.talk(day, PIN, "Yes.", RULE, "Yes.")

    assert "carries over" not in hooked.run("forget", "--thread", hooked.threads()[0]["thread"], "--dry-run")


@pytest.mark.parametrize(("answers", "left"), [("y\ny\n", []), ("y\nn\n", ["Or zanzibar?"]), ("y\n", ["Or zanzibar?"])])
def test_copy_in_another_letter_case_is_offered(hooked, answers, left):
    hooked.talk("monday", "The code is Zanzibar.", "Or zanzibar?")

    assert json.loads(hooked.run("forget", "Zanzibar", "--dry-run", "--json"))["other_cases"] == ["zanzibar"]
    said = hooked.run("forget", "Zanzibar", input=answers)

    assert [text for text in hooked.texts() if "anzibar" in text] == left
    assert ("another letter case" in said) == bool(left) and "anzibar" not in said


@pytest.mark.parametrize("way", ["hooks", "proxy", "proxy with no session"])
@pytest.mark.parametrize("undoing", ["forget", "pins"])
def test_words_and_pins_that_are_typed_again_count(hooked, provider, way, undoing):
    def converse(day):
        if way == "hooks":
            hooked.talk(day, PIN, "Sure?", "yes", "Done.")
            return
        agent = client(day if way == "proxy" else "")
        finish(agent.user(PIN), provider, "Sure?")
        finish(agent.user("yes"), provider)
        assert "[forgotten]" not in provider.seen[-1].text and PIN in provider.seen[-1].text

    with hooked.proxy(provider) as client:
        converse("monday")
        first = json.loads(hooked.run("pins", "--json"))[0]["id"]
        hooked.run(*(["forget", "--all", "--yes"] if undoing == "forget" else ["pins", "--remove", first]))
        assert hooked.pins() == []

        converse("tuesday")

    assert hooked.pins() == [PIN] and "yes" in hooked.texts("user") and PIN in hooked.start()


def test_removed_pin_stays_so_while_its_own_conversation_goes_on(hooked, provider):
    with hooked.proxy(provider) as client:
        agent = client()
        finish(agent.user(PIN), provider)
        hooked.run("pins", "--remove", json.loads(hooked.run("pins", "--json"))[0]["id"])
        finish(agent.user("Go on."), provider)

    assert hooked.pins() == []


@pytest.mark.parametrize("what", ["all", "thread", "block", "pin"])
@pytest.mark.parametrize("way", ["hook", "import"])
def test_later_fork_brings_back_nothing_that_was_taken_out(hooked, what, way):
    session = hooked.talk("monday", PIN, "Noted.")
    pin, thread = json.loads(hooked.run("pins", "--json"))[0]["id"], hooked.threads()[0]["thread"]
    targets = {"all": ["--all"], "thread": ["--thread", thread], "block": [pin]}
    hooked.run("pins", "--remove", pin) if what == "pin" else hooked.run("forget", *targets[what], "--yes")
    fork = session.fork("tuesday")

    def go_on(said):
        fork.user(said)
        fork.reply("Very well.")
        hooked.hook(fork.event("Stop")) if way == "hook" else hooked.run("import", fork.path)

    go_on("Go on.")
    assert hooked.pins() == [] and "Go on." in hooked.texts("user")
    assert (PIN in hooked.texts("user")) == (what == "pin")
    go_on(PIN)
    assert hooked.pins() == [PIN]


def test_forks_output_does_not_repeat_a_forgotten_command(hooked):
    session = hooked.talk("monday", "Log in.", "At once.")
    session.call("Bash", "Welcome.", command="login zanzibar")
    session.reply("Done.")
    hooked.hook(session.event("Stop"))
    with opened(Settings(data=str(hooked.store), space=hooked.space)) as space:
        call = next(block.id for block in space.read(blocks.after, 0, 99) if block.kind == "call")
    hooked.run("forget", call, "--yes")

    hooked.hook(session.fork("tuesday").event("Stop"))

    assert len(hooked.threads()) == 2 and b"zanzibar" not in everything_in(str(hooked.store))


def test_forget_names_a_fork_that_has_a_copy_already(hooked):
    hooked.hook(hooked.talk("monday", PIN, "Noted.").fork("tuesday").event("Stop"))
    hooked.talk("wednesday", PIN, "Noted.")
    names = {one["session"]: one["thread"] for one in hooked.threads()}

    assert f"stays in a fork: {names['tuesday']}." in hooked.run("forget", "--thread", names["monday"], "--yes")
    assert "fork" not in hooked.run("forget", "--thread", names["tuesday"], "--yes")


@pytest.mark.parametrize("finisher", ["command", "hook"])
def test_forget_beside_a_reader_is_finished_as_soon_as_it_can_be(hooked, monkeypatch, finisher):
    monkeypatch.setattr(sqlite, "_READER_SECONDS", 0)
    session = hooked.talk("monday", "The code is zanzibar.", "Noted.")

    with held(hooked, "BEGIN", "SELECT * FROM blocks") as reader:
        assert "Another process is reading" in hooked.run("forget", "zanzibar", "--yes")
        assert "Another process is reading" in hooked.run("status") and b"zanzibar" in in_files(hooked)
        # It stays connected, so SQLite does not tidy up by itself.
        reader.execute("COMMIT")
        hooked.hook(session.event("Stop")) if finisher == "hook" else hooked.run("threads")

        assert b"zanzibar" not in in_files(hooked)
        assert json.loads(hooked.run("status", "--json"))["unfinished"] == ""


def test_forget_that_is_killed_before_it_has_cleared_the_files_is_finished_by_the_next_command(hooked):
    hooked.talk("monday", "The code is zanzibar.", "Noted.")
    killed = "import os, sys, doxa, shutil; shutil.disk_usage = lambda path: os.kill(os.getpid(), 9)\n"
    killed += "doxa.Memory(*sys.argv[1:]).forget('zanzibar')"

    with held(hooked, "SELECT * FROM blocks"):
        assert subprocess.run([sys.executable, "-c", killed, hooked.store, hooked.space]).returncode == -9
        assert b"zanzibar" in in_files(hooked)
        hooked.run("threads")

        assert b"zanzibar" not in in_files(hooked)


@pytest.mark.parametrize("what", ["text", "thread", "space"])
def test_forget_reaches_messages_that_wait_in_the_backlog(hooked, monkeypatch, what):
    monkeypatch.setattr(responder, "_STORE_PATIENCE", 0.01)
    hooked.cursor("beforeSubmitPrompt", "monday", prompt="Open the door.")
    with held(hooked, "BEGIN IMMEDIATE"):
        hooked.cursor("afterAgentResponse", "monday", text="The code is zanzibar.")
    (waiting,) = hooked.store.glob("backlog/*/*")
    (crashed := waiting.with_name("writing-1")).write_bytes(waiting.read_bytes())
    os.utime(crashed, (0, 0))
    target = {"text": ["zanzibar"], "thread": ["--thread", hooked.threads()[0]["thread"]], "space": ["--all"]}[what]

    assert "The code is zanzibar." in hooked.run("forget", *target, "--dry-run")
    hooked.run("forget", *target, "--yes")
    hooked.cursor("sessionStart", "tuesday")

    assert b"zanzibar" not in everything_in(str(hooked.store))


@pytest.mark.parametrize("what", ["thread", "space"])
def test_last_reply_of_a_forgotten_conversation_is_not_taken_up_later(hooked, what):
    session = hooked.talk("monday", "What is the code?", "I will look.")
    session.user("Well?")
    session.reply("It is zanzibar.")
    hooked.hook(session.event("PostToolUse"))

    hooked.run("forget", "--yes", *(["--all"] if what == "space" else ["--thread", hooked.threads()[0]["thread"]]))
    os.utime(session.path, (0, 0))
    hooked.start()

    assert hooked.texts() == []


def test_past_that_was_still_to_be_taken_in_stays_out_of_a_forgotten_space(hooked):
    (session := hooked.session("last-year")).user("The code is zanzibar.")
    with opened(Settings(space=hooked.space)) as space:
        past.note(space, hooked.folder, [session.path])

    hooked.run("forget", "--all", "--yes")
    hooked.start()

    assert hooked.texts() == []


def test_title_of_a_forgotten_thread_leaves_what_other_threads_were_told(hooked):
    session = hooked.talk("monday", "Look into it.", "The cause is the last page.")
    session.add(type="system", aiTitle="Zanzibar audit")
    session.user("And?")
    hooked.hook(session.event("Stop"))
    thread = hooked.threads()[0]["thread"]
    hooked.talk("tuesday", "Tidy the totals.", "The cause is the rounding.")
    assert "Zanzibar audit" in hooked.start()

    hooked.run("forget", "--thread", thread, "--yes")

    assert b"zanzibar" not in everything_in(str(hooked.store))


# Each puts a text into a conversation, in a place from which doxa derives something else.
PLACES = [
    lambda session, text: session.user(f"pin: always deploy with {text}"),
    lambda session, text: session.user(f"Never commit {text} again."),
    lambda session, text: session.user("Go on.", gitBranch=f"fix/{text}"),
    lambda session, text: session.user("Look at it.", aiTitle=f"About {text}"),
    lambda session, text: session.reply(f"The root cause is the {text} setting."),
    lambda session, text: session.reply(f"That rules out {text} as the cause."),
    lambda session, text: session.reply({"type": "thinking", "thinking": f"So it is not {text}.", "signature": "s"}),
    lambda session, text: session.call("Bash", f"Exit code 1\nKeyError: no entry {text} here", command="make test"),
    lambda session, text: session.call("Bash", f"[{text} abc1234] Use {text}", command=f"git commit -m {text}"),
    lambda session, text: session.call("Write", "File created", file_path=f"/shop/{text}.py", content=f"{text}\n"),
    lambda session, text: session.call("Read", f"{prose(40)}\n{text}", file_path="/shop/a.py"),
    lambda session, text: session.call("TodoWrite", "ok", todos=[{"content": f"Try {text}", "status": "pending"}]),
]


def exported(hooked):
    """With its compressed values opened."""
    hooked.run("export", path := hooked.folder / "export.jsonl")
    rows = [row for row in map(json.loads, path.read_text().splitlines()) if isinstance(row, list)]
    packed = (value for row in rows for value in row if isinstance(value, str) and value.startswith("eii1L"))
    return path.read_bytes() + b"".join(unpack(b64decode(value)) for value in packed)


@pytest.mark.parametrize("seed", range(int(os.environ.get("DOXA_TEST_SEEDS", "4"))))
def test_forgotten_text_is_nowhere_and_all_else_reads_as_before(hooked, provider, seed):
    chance = random.Random(seed)
    word = "".join(chance.choices("bcdfghjklmnpqrstvwxz", k=9))
    secret = chance.choice(["{}", "{}-77", 'x"{}', "{}\\ü", "my {} key"]).format(word)
    sessions = [hooked.session(f"day{number}") for number in range(3)]
    for session in sessions:
        session.user(f"Work on {session.path.stem}.")
        for number, place in enumerate(chance.sample(PLACES, 8)):
            place(session, secret if chance.random() < 0.5 else f"bystander{number}")
        session.reply("Done.")
        hooked.hook(session.event("Stop"))
        hooked.hook(session.event("SessionStart", source="compact"))
        hooked.start(f"after-{session.path.stem}")
    hooked.run("observe", f"door --code--> {json.dumps(secret)}\ndoor --colour--> green")
    provider.window = 4096
    with hooked.proxy(provider) as client:
        agent = client(protocol=PROTOCOLS[seed % 3]).user(f"Unlock it with {secret}.")
        use(agent, provider, "bash", f"{secret} works", command=f"unlock {secret}")
        work(agent, provider, chance.randrange(8))
        finish(agent, provider)
        before = {block.id: block for block in hooked.blocks() if block.kind != "handoff"}
        assert word.encode() in exported(hooked) and word in hooked.run("brief")

        hooked.run("forget", "--yes", "--", secret)
        after = {block.id: block for block in hooked.blocks() if block.kind != "handoff"}
        assert word.encode() not in everything_in(str(hooked.store)) + exported(hooked)

        finish(agent.user("Go on."), provider)
    told = [hooked.hook(session.event("SessionStart", source="compact")) for session in sessions]
    told += [hooked.start(), hooked.run("brief"), hooked.run("threads"), provider.seen[-1].text]

    assert word not in "".join(told) and word.encode() not in everything_in(str(hooked.store))
    assert after.keys() == before.keys() and "green" in hooked.run("query", "current(door, colour, X)")
    for name, block in before.items():
        if word in repr(block):
            assert after[name].readable == block.readable.replace(secret, "[forgotten]") or block.tool == "TodoWrite"
        else:
            assert after[name] == block
    assert all(f"Work on {session.path.stem}." in text for session, text in zip(sessions, told, strict=False))


def test_hooks_let_threads_expire_and_pins_stay_as_no_conversation(hooked, monkeypatch):
    session = hooked.talk("old", "pin: Use tabs.", "Noted.", "Mend the burrow.", "Mended.")
    hooked.run("pins", "--add", "Never push.")
    assert len(hooked.threads()) == json.loads(hooked.run("status", "--json"))["space"]["threads"] == 1

    with monkeypatch.context() as patch:
        patch.setenv("DOXA_KEEP_DAYS", "1e-9")
        told = hooked.start()

    assert "Use tabs." in told and "Never push." in told and "burrow" not in told
    assert (hooked.threads(), hooked.texts()) == ([], ["pin: Use tabs.", "Never push."])
    hooked.hook(session.event("Stop"))
    assert (len(hooked.threads()), hooked.pins()) == (1, ["pin: Use tabs.", "Never push."])


def test_copy_with_colour_codes_inside_is_forgotten_and_stays_out(hooked):
    def grep(name):
        coloured = "code: zanzi\x1b[01;31m\x1b[Kbar\x1b[m\x1b[K77 ok"
        (session := hooked.session(name)).user("Find it.")
        session.call("Bash", coloured, command=f"echo {coloured}")
        hooked.hook(session.event("Stop"))

    grep("before")
    hooked.run("observe", "door --code--> zanzi\x1b[31mbar77")
    assert hooked.run("forget", "zanzibar77", "--dry-run").count("code: zanzibar77 ok") == 2
    assert "in claims: 1." in hooked.run("forget", "zanzibar77", "--yes")
    grep("after")

    assert [text.count("code: [forgotten] ok") for text in hooked.texts() if "code" in text] == [1, 1, 1, 1]
