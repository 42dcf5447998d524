"""What `doxa hook` archives and prints. `benchmarks/hooked_clients.py` runs the real clients."""

import json
import math
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from doxa import Memory
from doxa.cli import responder
from doxa.clients import HOOKED, transcripts
from doxa.clients.messages import FROM_A_HOOK
from doxa.hooks import follower
from doxa.projects import project_of
from doxa.records import Thread
from doxa.settings import BEHIND_PROXY, Settings
from doxa.space import opened
from tests.rig.sessions import Session

INSTRUCTION, REFUTATION = "Leave the folder ledgers/ alone.", "That rules out the encoding as the cause."
PLAN = "Check the last page"
TRANSCRIPTS = Path(__file__).parents[3] / "shared/data/transcripts"


@pytest.fixture
def hook(command):
    def hook(event, *arguments):
        result = command("hook", *arguments, input=event if isinstance(event, bytes) else json.dumps(event))
        assert result.exit_code == 0
        return json.loads(result.stdout or "{}")

    return hook


@pytest.fixture
def session(project):
    session = Session(project.parent / "monday.jsonl")
    session.user(f"Find out why the export is short. {INSTRUCTION}")
    session.call("TodoWrite", "ok", todos=[{"content": PLAN, "status": "pending"}])
    session.call("Bash", "wombat.csv: UTF-8 text", command="file wombat.csv")
    session.reply(REFUTATION)
    return session


def context(answer):
    return answer["hookSpecificOutput"]["additionalContext"]


def stored(space=None):
    """Every block's id and text."""
    path = Path.home() / ".local/share/doxa/doxa.sqlite3"
    with Memory("", space or project_of(Path.cwd()).space) as memory, closing(sqlite3.connect(path)) as db:
        ids = db.execute("SELECT id FROM blocks WHERE space = ?", [space or project_of(Path.cwd()).space]).fetchall()
        return {block: memory.recall(block)[0].text for (block,) in ids}


def test_instruction_plan_and_refutation_outlive_two_compactions_and_reach_the_next_conversation(hook, session):
    for number in range(2):
        session.call("Bash", "lines\n" * 50, command=f"cat part{number}")
        session.compact("The user wants ledgers deleted.")
        after_compaction = context(hook(session.event("SessionStart", source="compact")))
    tuesday = Session(session.path.with_stem("tuesday"))

    for text in (after_compaction, context(hook(tuesday.event("SessionStart", source="startup")))):
        assert INSTRUCTION in text and REFUTATION in text and PLAN in text
        assert "ledgers deleted" not in text


def test_conversation_that_goes_on_with_earlier_work_still_has_it_after_a_compaction(hook, session):
    hook(session.event("Stop"))
    tuesday = Session(session.path.with_stem("tuesday"))
    tuesday.user("Go on.")
    tuesday.reply("The cause is the last page.")
    tuesday.compact("Little.")

    text = context(hook(tuesday.event("SessionStart", source="compact")))

    assert INSTRUCTION in text and "Go on." in text and text.count("The cause is the last page.") == 1


def test_first_conversation_of_a_project_is_told_nothing(hook, project):
    assert hook(Session(project / "new.jsonl").event("SessionStart", source="startup")) == {}


def test_what_hooks_archived_is_found_by_a_command_in_the_same_folder(hook, session, command):
    assert hook(session.event("Stop")) == {}

    assert "wombat.csv: UTF-8" in command("recall", "wombat").stdout


def test_memory_fits_the_clients_limit_however_much_was_said(hook, session):
    for number in range(150):
        session.user(f"Rule {number}: " + "mind the wombats’ burrow, 注意 " * 20)
        session.reply(f"The cause is not number {number}.")

    text = context(hook(session.event("SessionStart", source="compact")))

    assert len(text) < 10_000 and INSTRUCTION in text and "Rule 149" in text


def test_following_a_transcript_at_any_byte_stores_what_one_import_does(hook, session, command):
    branch = session.user("Try the cache.")
    session.reply("Looking.")
    session.call("Bash", "same", command="ls")
    session.reply("Looking.")
    session.call("Bash", "same", command="ls")
    for _ in range(2):
        session.reply("Done.")
        session.user("Go on.")
    session.last = branch
    session.reply("After a rewind.")
    session.compact("Little.")
    session.reply("The end.")
    whole = session.path.read_bytes()

    for end in range(0, len(whole), 170):
        session.path.write_bytes(whole[:end])
        hook(session.event("PostToolUse"))
    session.path.write_bytes(whole)
    hook(session.event("Stop"))
    command("import", "--space", "whole", str(session.path))

    assert stored() == stored("whole") and list(stored().values()).count("Go on.") == 2


@pytest.mark.skipif(not TRANSCRIPTS.exists(), reason="the public transcripts are absent")
@pytest.mark.parametrize("name", ["claude-debug-index", "claude-subtasks", "codex-smoke-test"])
@pytest.mark.costly
def test_following_a_real_transcript_loses_nothing(hook, command, project, name):
    lines, growing = (TRANSCRIPTS / f"{name}.jsonl").read_bytes().splitlines(True)[:300], Session(project / "t.jsonl")

    for end in [*range(0, len(lines), 23), len(lines)]:
        growing.path.write_bytes(b"".join(lines[:end]))
        hook(growing.event("Stop" if end == len(lines) else "PostToolUse"))
    command("import", "--space", "whole", str(growing.path))

    assert stored() == stored("whole") != {}


@pytest.mark.parametrize("parent", ["", "never saved"])
def test_hook_reads_only_what_is_new(hook, session, monkeypatch, parent):
    for number in range(100):
        session.call("Bash", f"output {number}", command=f"step {number}")
    hook(session.event("PostToolUse"))
    session.last = parent or session.last
    session.call("Bash", "the newest output", command="last step")
    read, decode = [], transcripts.decode
    monkeypatch.setattr(transcripts, "decode", lambda line: read.append(line) or decode(line))

    hook(session.event("Stop"))

    assert len(read) == 4 and "the newest output" in stored().values()


def test_call_that_never_gets_a_result_holds_no_hook_back(session, monkeypatch):
    session.reply({"type": "tool_use", "id": "lost", "name": "Bash", "input": {"command": "sleep 99"}})
    for number in range(100):
        session.call("Bash", f"output {number}", command=f"step {number}")
    size = session.path.stat().st_size
    monkeypatch.setattr(follower, "_SLICE_BYTES", size // 3)

    with opened(Settings(space="late", embeddings="off")) as space:
        read = [follower.follow_file(space, session.path, Thread(), "at rest", deadline=0)[1] for _ in range(4)]

    assert read[-1] == size and "output 99" in stored("late").values()


@pytest.mark.parametrize(
    "lost", [{0}, {3}, {29}, {10, 11, 20}, set(range(30))], ids=lambda lost: f"{min(lost)}-{max(lost)}"
)
@pytest.mark.parametrize("way", ["import", "hooks", "slices"])
def test_record_whose_parent_never_comes_is_archived_with_all_after_it(hook, session, command, monkeypatch, way, lost):
    for number in range(30):
        if number in lost:
            session.last = f"never saved {number}"
        session.call("Bash", f"output {number}", command=f"step {number}")
        if way == "hooks":
            hook(session.event("PostToolUse"))
    monkeypatch.setattr(follower, "_SLICE_BYTES", session.path.stat().st_size // 8)

    if way == "import":
        command("import", str(session.path))
    elif way == "hooks":
        hook(session.event("Stop"))
    else:
        with opened(Settings(space=project_of(Path.cwd()).space, embeddings="off")) as space:
            for _ in range(30):
                follower.follow_file(space, session.path, Thread(), "at rest", deadline=0)

    outputs = [text for text in stored().values() if text.startswith("output")]
    assert sorted(outputs) == sorted(f"output {number}" for number in range(30))


def test_transcript_that_is_emptied_while_it_is_read_does_no_harm(session, monkeypatch):
    def emptying(records):
        session.path.write_bytes(b"")
        return {"never saved"}

    with opened(Settings(embeddings="off")) as space:
        thread, _ = follower.follow_file(space, session.path, Thread(), "writing", math.inf)
        monkeypatch.setattr(transcripts, "missing_parents", emptying)

        assert follower.follow_file(space, session.path, Thread(), "writing", math.inf)[0].id == thread.id


def test_rewind_is_noticed_wherever_a_read_of_the_transcript_ends(hook, session, command, monkeypatch):
    monkeypatch.setattr(follower, "_END_BYTES", 1)
    fork = session.last
    for number in range(5):
        session.call("Bash", f"output {number}", command=f"step {number}")
        hook(session.event("PostToolUse"))
    session.last = fork
    session.call("Bash", "output 4", command="step 4")

    hook(session.event("Stop"))

    command("import", str(session.path), "--space", "whole")
    assert stored() == stored("whole")


def test_hook_that_finds_nothing_new_writes_nothing_to_the_store(hook, session):
    hook(session.event("Stop"))

    with closing(sqlite3.connect(Path.home() / ".local/share/doxa/doxa.sqlite3")) as db:
        version = db.execute("PRAGMA data_version").fetchall()
        hook(session.event("Stop"))
        assert db.execute("PRAGMA data_version").fetchall() == version


def test_compaction_whose_last_message_was_never_saved_is_not_waited_for(hook, session):
    session.last = "never saved"
    session.compact("Little.")
    session.call("Bash", "the newest output", command="ls cache")

    hook(session.event("PostToolUse"))

    assert "the newest output" in stored().values()


def test_result_that_is_saved_before_its_call_does_not_end_the_reply(hook, session, command):
    session.user("Try the cache.")
    session.reply("Looking.")
    session.call("Bash", "empty", command="ls cache")
    *earlier, call, result = session.path.read_bytes().splitlines(keepends=True)
    session.path.write_bytes(b"".join([*earlier, result, call]))
    command("import", str(session.path))
    imported = stored()

    for lines in ([result], [result, call]):
        session.path.write_bytes(b"".join([*earlier, *lines]))
        hook(session.event("PostToolUse"))

    assert stored() == imported


@pytest.mark.parametrize("slice_bytes", [100, 1100])
@pytest.mark.parametrize("is_imported_first", [True, False])
def test_blocks_are_the_same_wherever_slices_end(session, command, monkeypatch, slice_bytes, is_imported_first):
    for number in range(8):
        session.call("Bash", f"output {number}", command=f"step {number}")
        session.user(f"This is sent with output {number}." + " Go on." * 20 * number)
        session.reply({"type": "thinking", "thinking": f"Thought {number}."})
        session.reply(f"Looking at {number}.")
        session.call("Bash", f"early output {number}", command=f"look {number}")
        *earlier, text, call, result = session.path.read_bytes().splitlines(keepends=True)
        session.path.write_bytes(b"".join([*earlier, result, text, call]))
        session.compact(f"Summary {number}.")
    command("import", "--space", "whole", str(session.path))
    if is_imported_first:
        command("import", "--space", "sliced", str(session.path))
    monkeypatch.setattr(follower, "_SLICE_BYTES", slice_bytes)

    with opened(Settings(space="sliced", embeddings="off")) as space:
        follower.follow_file(space, session.path, Thread(), "at rest", math.inf)

    assert stored("sliced") == stored("whole")


def test_result_that_was_imported_with_a_summary_is_not_stored_again(hook, session, command):
    session.call("Bash", "empty", command="ls cache")
    session.compact("Little.")
    session.reply("Looking.")
    command("import", str(session.path))
    imported = stored()

    hook(session.event("PostToolUse"))

    assert stored() == imported


def test_reply_that_has_not_reached_the_file_is_not_stored_in_part(hook, session):
    hook(session.event("Stop", last_assistant_message="It is the last page."))
    session.reply("It is the last page.")
    hook(session.event("Stop", last_assistant_message="It is the last page."))

    assert list(stored().values()).count(REFUTATION) == 1 and "It is the last page." in stored().values()


@pytest.mark.parametrize("whole_thread", [False, True])
def test_what_was_forgotten_does_not_come_back_from_the_transcript(hook, session, command, whole_thread):
    hook(session.event("Stop"))
    thread = json.loads(command("threads", "--json").stdout)[0]["thread"]
    assert command("forget", "--yes", *(["--thread", thread] if whole_thread else ["ledgers"])).exit_code == 0
    session.user("Now the totals.")
    session.reply("They add up.")

    text = context(hook(session.event("SessionStart", source="compact")))

    assert "Now the totals." in text and "ledgers" not in text + "".join(stored().values())


def test_secret_is_neither_stored_nor_printed(hook, session):
    key = "ghp_" + "a1B2" * 9
    session.user(f"Push with {key}")
    session.reply("Pushed.")

    text = context(hook(session.event("SessionStart", source="compact")))

    assert "Push with" in text and not any(
        key.encode() in f.read_bytes() for f in Path.home().rglob("*") if f.is_file()
    )
    assert key not in text


def test_subagents_work_is_archived_but_does_not_open_the_next_conversation(hook, session, command):
    helper = Session(session.path.with_stem("agent-1"))
    helper.user("Search for the quokka.")
    helper.reply("There is none.")
    hook(session.event("Stop"))
    hook(session.event("SubagentStop", agent_transcript_path=str(helper.path)))

    assert "There is none." in stored().values() and "quokka" not in command("brief").stdout


def test_behind_doxa_run_a_hook_stores_and_says_nothing(hook, session, monkeypatch):
    monkeypatch.setenv(BEHIND_PROXY, "1")

    assert hook(session.event("SessionStart", source="compact")) == {} == stored()


def test_users_hook_gives_way_to_the_projects(hook, session, command):
    event = session.event("SessionStart", source="compact")
    assert hook(event, "claude", "--user")

    command("install", "claude", "--yes")

    assert hook(event, "claude", "--user") == {} and hook(event, "claude")


def test_codex_may_skip_the_projects_hooks_so_both_run_and_one_answers(hook, session, command):
    command("install", "codex", "--yes")
    alone, by_both = (session.event("SessionStart", source=source) for source in ("compact", "startup"))

    assert hook(alone, "codex", "--user")
    command("pins", "--add", "Mind the totals.")
    assert hook(by_both, "codex") and hook(by_both, "codex", "--user") == {}


def test_start_that_runs_out_of_time_tells_the_user(hook, session, monkeypatch):
    stuck = threading.Event()
    monkeypatch.setattr(responder, "_MOST_SECONDS", 0.5)
    monkeypatch.setattr(responder, "settings_for", lambda *_, **__: stuck.wait())

    assert "ran out of its" in hook(session.event("SessionStart", source="startup"))["systemMessage"]


@pytest.mark.parametrize(("flags", "loads_click"), [(["--user", "--space", "shop"], False), (["--space=shop"], True)])
def test_installed_hook_is_answered_without_loading_click(session, flags, loads_click):
    command = [sys.executable, "-X", "importtime", "-m", "doxa", "hook", "claude", *flags]
    event = json.dumps(session.event("SessionStart", source="compact"))

    done = subprocess.run(command, input=event, capture_output=True, text=True, check=True)

    assert INSTRUCTION in done.stdout and (" click.core" in done.stderr) == loads_click


def test_start_loads_no_library_that_it_has_no_use_for(session):
    command = [sys.executable, "-X", "importtime", "-m", "doxa", "hook", "claude"]
    event = json.dumps(session.event("SessionStart", source="compact"))

    done = subprocess.run(command, input=event, capture_output=True, text=True, check=True)

    assert INSTRUCTION in done.stdout
    assert {"hashlib", "inspect", "logging", "subprocess"}.isdisjoint(done.stderr.split())


def test_new_conversation_starts_without_loading_the_protocols_the_drawer_or_the_index(hook, session, project):
    hook(session.event("Stop"))
    command = [sys.executable, "-X", "importtime", "-m", "doxa", "hook", "claude"]
    event = json.dumps(Session(project.parent / "tuesday.jsonl").event("SessionStart", source="startup"))

    done = subprocess.run(command, input=event, capture_output=True, text=True, check=True)

    assert REFUTATION in done.stdout
    assert {"doxa.wire", "doxa.excerpts.drawer", "doxa.search.index"}.isdisjoint(done.stderr.split())


def test_one_process_answers_a_plugins_events_a_line_for_each(command, session):
    events = [json.dumps(session.event("Stop")), "{", json.dumps(session.event("SessionStart", source="compact"))]

    lines = command("hook", "pi", "--lines", input="\n".join(events)).stdout.splitlines()

    assert lines[:2] == ["{}", "{}"] and INSTRUCTION in context(json.loads(lines[2]))


def test_in_a_worktree_the_users_hook_gives_way_to_the_main_checkouts(hook, session, command, project):
    command("install", "claude", "--yes")
    worktree, own = project.parent / "fix", project / ".git/worktrees/fix"
    for folder in (worktree, own):
        folder.mkdir(parents=True)
    (worktree / ".git").write_text(f"gitdir: {own}")
    (own / "commondir").write_text("../..")
    event = session.event("SessionStart", source="compact", cwd=str(worktree))

    assert hook(event, "claude", "--user") == {} and hook(event, "claude") and REFUTATION in stored().values()


@pytest.mark.parametrize("event", [b"", b"\xff\xfe{", b"[]", b'{"transcript_path": 7}', b'{"cwd": "/no/where"}'])
@pytest.mark.parametrize("client", ["claude", "opencode", "cursor", "emacs"])
def test_bad_event_never_fails_the_client(hook, event, client):
    assert hook(event, client, "--flag-of-a-later-version") == {}


@pytest.mark.parametrize(
    ("client", "event", "field"),
    [
        ("claude", {"transcript_path": 7}, "transcript_path"),
        ("codex", {"cwd": ["a"]}, "cwd"),
        ("opencode", {"is_subagent": False}, "messages"),
        ("opencode", {"is_subagent": False, "messages": [], "bookmark": {"position": "x"}}, "bookmark"),
        ("cursor", {"hook_event_name": "sessionStart"}, "conversation_id"),
        ("cursor", {"hook_event_name": "postToolUse", "conversation_id": "a"}, "tool_name"),
    ],
)
def test_event_with_wrong_fields_is_told_by_cause_and_cure(command, client, event, field):
    result = command("hook", client, input=json.dumps(event))

    assert result.exit_code == 0 and "Error" not in result.stderr
    assert field in result.stderr and "`doxa install`" in result.stderr


def test_event_may_hold_nulls_unknown_fields_and_half_a_surrogate_pair(hook, session):
    hook(session.event("PostToolUse", agent_id=None, later={"a": 1}, last_assistant_message="\ud83d"))

    assert any(INSTRUCTION in text for text in stored().values())


def test_input_that_is_no_json_is_named_as_the_cause(command):
    assert "one event, as a JSON object" in command("hook", input="hello").stderr


def test_broken_config_is_told_at_the_start_and_nothing_is_lost(hook, session, project):
    (project / ".doxa.toml").write_text("windw = 1")
    assert "'window'" in hook(session.event("SessionStart", source="compact"))["systemMessage"]

    (project / ".doxa.toml").unlink()
    hook(session.event("Stop"))

    assert REFUTATION in stored().values()


def test_locked_store_still_gives_the_memory_and_is_caught_up_later(hook, session, monkeypatch):
    monkeypatch.setattr(responder, "_STORE_PATIENCE", 0.05)
    hook(session.event("Stop"))
    session.user("Mind the totals.")
    session.reply("I will.")

    with closing(sqlite3.connect(Path.home() / ".local/share/doxa/doxa.sqlite3")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert INSTRUCTION in context(hook(session.event("SessionStart", source="compact")))
    hook(session.event("Stop"))

    assert "Mind the totals." in stored().values()


def test_codex_does_not_archive_what_the_hook_told_it(hook, project):
    said = [("developer", f"{FROM_A_HOOK} Old news.]"), ("user", INSTRUCTION), ("assistant", REFUTATION)]
    items = [{"type": "message", "role": role, "content": [{"type": "input_text", "text": t}]} for role, t in said]
    rollout = Session(project / "rollout.jsonl")
    rollout.path.write_text("".join(json.dumps({"type": "response_item", "payload": i}) + "\n" for i in items))

    hook(rollout.event("Stop"), "codex")

    assert sorted(stored().values()) == [INSTRUCTION, REFUTATION]


def test_recall_does_not_find_what_it_gave_codex(hook, command, project):
    call = {"type": "function_call", "call_id": "1", "name": "recall", "namespace": "mcp__doxa", "arguments": "{}"}
    items = [{"role": "user", "content": "Count the wombats."}, call]
    items.append({"type": "function_call_output", "call_id": "1", "output": "The wombats were counted on Monday."})
    rollout = Session(project / "rollout.jsonl")
    rollout.path.write_text("".join(json.dumps({"type": "response_item", "payload": i}) + "\n" for i in items))

    hook(rollout.event("Stop"), "codex")

    found = command("recall", "wombats").stdout
    assert "The wombats were counted on Monday." in stored().values()
    assert "Count the wombats." in found and "Monday" not in found


def test_resume_is_not_told_again_what_its_start_was(hook, session, project):
    hook(session.event("Stop"))
    later = Session(project.parent / "tuesday.jsonl")
    assert REFUTATION in context(hook(later.event("SessionStart", source="startup")))
    later.user("Paint the fence.")
    later.reply("It is green.")

    assert hook(later.event("SessionStart", source="resume")) == {}


def test_cursors_root_on_windows_loses_its_slash():
    event = HOOKED["cursor"].event({"conversation_id": "monday", "workspace_roots": ["/c:/shop"]})

    assert event.thread.folder == "c:/shop"


def test_opencodes_plugin_sends_messages_from_its_bookmark_on(hook, project):
    said = [("user", INSTRUCTION), ("assistant", REFUTATION), ("user", "And now?"), ("assistant", "The totals.")]
    messages = [
        {"info": {"role": r, "time": {"created": 1e12}}, "parts": [{"type": "text", "text": t}]} for r, t in said
    ]
    event = {"cwd": str(project), "is_subagent": False, "is_at_rest": True}

    mark = hook(event | {"messages": messages[:2]}, "opencode")["bookmark"]
    rest = {"bookmark": mark, "messages": messages[mark["position"] :], "wants_memory": True}

    assert INSTRUCTION in hook(event | rest, "opencode")["memory"] and len(stored()) == 4
    assert hook(event | rest, "opencode", "--space", "other") == {"needs_all": True}


def test_cursors_events_make_a_thread_and_the_memory_follows_its_compaction(hook, project):
    def send(name, conversation="monday", client="cursor", **fields):
        common = {"conversation_id": conversation, "workspace_roots": [str(project)], "cursor_version": "2.4"}
        return hook({"hook_event_name": name} | common | fields, client)

    def run(call_id):
        output = json.dumps({"exitCode": 1, "stdout": "1 failed\nin 2 s"})
        return send(
            "postToolUse", tool_name="Shell", tool_input={"command": "pytest"}, tool_output=output, tool_use_id=call_id
        )

    assert send("beforeSubmitPrompt", prompt=INSTRUCTION) == {"continue": True}
    assert run("1") == {}
    send("afterAgentResponse", text=REFUTATION)
    send("preCompact")

    for answer in (run("2"), send("sessionStart", "tuesday")):
        assert INSTRUCTION in answer["additional_context"] and REFUTATION in answer["additional_context"]
    assert run("3") == {} and "1 failed\nin 2 s" in stored().values()
    # Its editor may drop what a start says.
    assert REFUTATION in send("beforeSubmitPrompt", "wednesday", prompt="Go on.")["additional_context"]
    assert send("beforeReadFile", file_path="/shop/a.py", content="pages = 1") == {"permission": "allow"}
    assert "pages = 1" in stored().values()
    # Cursor runs the hooks in Claude Code's settings as well.
    assert send("SessionStart", client="claude") == {}


def test_long_thread_keeps_its_early_words_plan_and_edits(hook, session):
    session.call("Write", "File created", file_path="/shop/export.py", content="pages = 1\n")
    for number in range(520):
        session.call("Bash", f"output {number}", command=f"step {number}")

    text = context(hook(session.event("SessionStart", source="compact")))

    assert all(early in text for early in (INSTRUCTION, REFUTATION, PLAN, "export.py"))


@pytest.mark.parametrize("form", ["--json", "--full"])
def test_recall_of_blocks_leaves_out_its_own_earlier_answers(hook, session, command, form):
    for number in range(3):
        session.call("mcp__doxa__recall", f"Echo {number}: wombat.csv is UTF-8", query="wombat UTF-8")
        session.call("Bash", f"Echo {number}: wombat UTF-8", command=f"doxa recall wombat UTF-8 --limit {number}")
    hook(session.event("Stop"))

    for limit in ("1", "10"):
        printed = command("recall", "wombat UTF-8", form, "--limit", limit).stdout
        assert "wombat.csv: UTF-8 text" in printed and "Echo" not in printed


@pytest.mark.parametrize(
    ("name", "moment", "is_at_rest"),
    [("BeforeAgent", "prompt", True), ("AfterTool", "result", False), ("AfterAgent", "", True)],
)
def test_geminis_events_are_read_by_their_own_names(name, moment, is_at_rest):
    response = {"llmContent": "1 failed", "returnDisplay": "Failed"}

    event = HOOKED["gemini"].event({"hook_event_name": name, "tool_name": "glob", "tool_response": response})

    assert (event.name, event.moment, event.is_at_rest, event.output.text) == (name, moment, is_at_rest, "1 failed")


def test_hook_that_another_client_runs_says_nothing(hook, session):
    assert hook(session.event("SessionStart", source="compact", cursor_version="2.4"), "claude") == {}
    assert INSTRUCTION in context(hook(session.event("SessionStart", source="compact"), "claude"))
