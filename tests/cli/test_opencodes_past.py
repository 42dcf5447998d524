"""opencode's conversations come in from its database. The rows have the form that 1.19.5 and 2.2.5 write."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from doxa import DoxaError
from doxa.hooks import past
from doxa.settings import Settings
from doxa.space import opened

each_version = pytest.mark.parametrize("version", [1, 2])
SCHEMA = """
    CREATE TABLE IF NOT EXISTS session (id, parent_id, directory, title, time_updated);
    CREATE TABLE IF NOT EXISTS message (id, session_id, time_created, data);
    CREATE TABLE IF NOT EXISTS part (id, message_id, session_id, data);
    CREATE TABLE IF NOT EXISTS session_message (id, session_id, type, seq, data);
"""
TIME, TASK = {"created": 1772359200000, "completed": 1772359200000}, "Find the wombat."
PRINTED = {"type": "text", "text": "burrow.txt"}
CALLS = {
    1: [
        {"tool": "bash", "callID": "c1", "state": {"status": "completed", "output": "burrow.txt"}},
        {"tool": "read", "callID": "c2", "state": {"status": "error", "error": "No such file"}},
    ],
    2: [
        {"name": "shell", "id": "c1", "state": {"status": "completed", "content": [PRINTED]}},
        {"name": "read", "id": "c2", "state": {"status": "error", "error": {"message": "No such file"}}},
    ],
}


def database():
    return Path.home() / ".local/share/opencode/opencode.db"


def save(version, name, folder, said=TASK, parent=None, later=0):
    database().parent.mkdir(parents=True, exist_ok=True)
    reply = [{"type": "text", "text": "Looking."}, *(call | {"type": "tool"} for call in CALLS[version])]
    with closing(sqlite3.connect(database(), isolation_level=None)) as db:

        def insert(table, *row):
            values = [json.dumps(value) if isinstance(value, dict) else value for value in row]
            db.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", values)

        db.executescript(SCHEMA)
        table = "session" if version == 1 else "session_v2"
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} AS SELECT * FROM session WHERE 0")
        insert(table, name, parent, str(folder), f"About {name}", TIME["created"] + later)
        if version == 2:
            insert("session_message", "m1", name, "user", 1, {"time": TIME, "text": said})
            insert("session_message", "m2", name, "assistant", 2, {"time": TIME, "content": reply})
            insert("session_message", "m3", name, "idle", 3, {"time": TIME})
            return
        for number, (role, parts) in enumerate([("user", [{"type": "text", "text": said}]), ("assistant", reply)]):
            insert("message", f"{name}-{number}", name, number, {"role": role, "time": TIME})
            for place, part in enumerate(parts):
                insert("part", f"p{number}{place}", f"{name}-{number}", name, part)


def change(script):
    with closing(sqlite3.connect(database(), isolation_level=None)) as db:
        db.executescript(script)


def start(hooked):
    return hooked.run("hook", "claude", "--user", input=json.dumps({"hook_event_name": "SessionStart"}))


@each_version
def test_install_takes_in_this_projects_sessions_once(hooked, project, version):
    save(version, "monday", project)
    save(version, "child", project / "src", "Count the parts.", parent="monday", later=1)
    save(version, "other", project.parent, "Feed the quokka.")
    before = database().read_bytes()

    assert "Take in 2 saved conversations" in hooked.run("install", "opencode", "--yes")

    found = {thread["session"]: thread for thread in hooked.threads()}
    assert found["child"]["parent"] == found["monday"]["thread"] and found["monday"]["title"] == "About monday"
    assert hooked.texts("user") == [TASK] and hooked.texts("tool") == ["burrow.txt", "No such file"] * 2
    assert "nothing to change" in hooked.run("install", "opencode", "--yes") and database().read_bytes() == before


def test_instruction_counts_in_the_quotation_marks_that_opencode_run_adds(hooked, project):
    save(1, "monday", project, '"Mend the export. Always leave the folder ledgers/ alone."')

    hooked.run("import", database())

    assert '- "Always leave the folder ledgers/ alone."' in hooked.start()


def test_session_that_version_2_has_copied_and_gone_on_with_is_taken_from_there(hooked, project):
    save(1, "monday", project, "An earlier form.")
    save(2, "monday", project, later=1)
    save(1, "tuesday", project, "Feed the quokka.", later=2)

    hooked.run("import", database())

    assert hooked.texts("user") == [TASK, "Feed the quokka."]


def test_imported_session_that_was_compacted_goes_on_with_nothing_stored_twice(hooked, project):
    save(2, "monday", project)
    later = {"created": TIME["created"] + 1000}
    with closing(sqlite3.connect(database(), isolation_level=None)) as db:
        said = json.dumps({"time": later, "text": "Go on."})
        db.execute("INSERT INTO session_message VALUES ('m5', 'monday', 'user', 5, ?)", [said])
    hooked.run("import", database())

    messages = [
        {"info": {"role": role, "time": later}, "parts": [{"type": "text", "text": text}]}
        for role, text in (("user", "Go on."), ("assistant", "Done."))
    ]
    event = {"cwd": str(project), "session_id": "monday", "is_subagent": False, "is_at_rest": True}
    hooked.hook(event | {"since": "m4", "messages": messages}, "opencode")

    assert hooked.texts("user") == [TASK, "Go on."] and hooked.texts("model")[-1] == "Done."


def test_users_hook_takes_them_in_past_a_broken_one(hooked, project):
    save(2, "monday", project)
    save(2, "broken", project, later=1)
    with closing(sqlite3.connect(database(), isolation_level=None)) as db:
        db.execute("UPDATE session_message SET data = '{' WHERE session_id = 'broken'")

    for event in ("SessionStart", "Stop"):
        hooked.run("hook", "claude", "--user", input=json.dumps({"hook_event_name": event}))

    assert hooked.texts("user") == [TASK]
    assert "broken JSON" in hooked.run("import", database(), "--json")


def test_file_that_is_no_database_is_named_by_import_and_stops_no_install(hooked):
    database().parent.mkdir(parents=True)
    database().write_text("not a database")

    with pytest.raises(DoxaError, match="cannot be read as opencode's database"):
        hooked.run("import", database())
    assert "Done." in hooked.run("install", "opencode", "--yes")


def test_import_leaves_out_other_projects_and_says_how_to_take_them_in(hooked, command, project):
    save(1, "monday", project / "src")
    save(1, "other", project.parent, "Feed the quokka.")

    said = command("import", str(database())).stderr

    assert hooked.texts("user") == [TASK]
    assert "Left out 1 conversation of other projects" in said and "in its folder" in said


@pytest.mark.parametrize("is_listed", [False, True])
def test_past_in_a_locked_database_is_taken_in_by_a_later_hook(hooked, project, is_listed):
    save(1, "monday", project)
    if is_listed:
        with opened(Settings(data=str(hooked.store), space=hooked.space)) as space:
            past.note(space, project, past.find(space, project))
    with closing(sqlite3.connect(database(), isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        start(hooked)

    start(hooked)

    assert hooked.texts("user") == [TASK]


@pytest.mark.parametrize(("version", "messages", "parts"), [(1, "message", "part"), (2, *["session_message"] * 2)])
def test_half_written_reply_is_left_out_until_it_is_finished(hooked, project, version, messages, parts):
    save(version, "monday", project)
    change(f"UPDATE {messages} SET data = json_remove(data, '$.time.completed')")
    hooked.run("import", database())
    assert hooked.texts() == [TASK]

    change(f"UPDATE {parts} SET data = replace(data, 'Looking.', 'Looking. Found.')")
    change(f"UPDATE {messages} SET data = json_set(data, '$.time.completed', 1772359200001)")
    hooked.run("import", database())

    assert [text for text in hooked.texts() if "Looking" in text] == ["Looking. Found."]


def test_part_that_was_added_alone_is_seen(hooked, project):
    save(1, "monday", project)
    hooked.run("import", database())

    change("""INSERT INTO part VALUES ('p19', 'monday-1', 'monday', '{"type": "text", "text": "Found."}')""")
    hooked.run("import", database())

    assert "Found." in hooked.texts()


@each_version
def test_hook_leaves_a_large_session_for_later_and_takes_in_the_others(hooked, project, monkeypatch, version):
    monkeypatch.setattr(past, "_MOST_CHARS_BY_A_DEADLINE", 2000)
    save(version, "small", project)
    save(version, "large", project, "Feed the quokka. " * 200, later=1)

    assert "still taking in" in start(hooked) and hooked.texts("user") == [TASK]

    hooked.run("import", database())
    assert "still taking in" not in start(hooked) and len(hooked.texts("user")) == 2


def test_sessions_without_a_folder_or_a_time_stop_nothing(hooked, project):
    save(1, "monday", project)
    save(1, "nowhere", project, "Feed the quokka.")
    change("UPDATE session SET time_updated = NULL; UPDATE session SET directory = NULL WHERE id = 'nowhere'")

    start(hooked)
    assert hooked.texts("user") == [TASK]
    assert "0 new blocks" in hooked.run("import", database())


def test_broken_part_is_reported_and_the_rest_of_its_session_comes_in(hooked, project):
    save(1, "monday", project)
    change("UPDATE part SET data = '{' WHERE id = 'p10'")

    assert "1 records skipped" in hooked.run("import", database())
    assert hooked.texts("user") == [TASK] and hooked.texts("tool") == ["burrow.txt", "No such file"]


def test_import_fails_where_no_session_can_be_read(hooked, project):
    save(1, "monday", project)
    change("UPDATE message SET data = '{'")

    with pytest.raises(DoxaError, match="Nothing was taken in"):
        hooked.run("import", database())
