"""A store of a released format survives a process that is killed while it opens it."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from doxa import Memory
from doxa.context.instructions import list_instructions
from doxa.context.recall import hits_for
from doxa.errors import StoreError
from doxa.hooks import past
from doxa.memory.imports import import_file, is_imported
from doxa.settings import Settings
from doxa.space import opened
from doxa.store import blocks, formats, index, spaces, sqlite
from tests.rig.sessions import Rollout

FORMATS = Path(__file__).parent / "formats"
# Opens and searches a store, and kills itself at the first statement that starts with the given words.
KILLED = """
import os, signal, sqlite3, sys
from doxa import Memory

def connect(*arguments, connect=sqlite3.connect, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(lambda sql: sys.argv[2] in sql and os.kill(os.getpid(), signal.SIGKILL))
    return connection

sqlite3.connect = connect
Memory(sys.argv[1], embeddings="off").recall("wombat")
"""
BEFORE_AUTHORS = ["DROP TABLE sittings", "UPDATE blocks SET author"]
IN_THE_MIGRATION = ["CREATE INDEX excerpts_by_time", "CREATE INDEX runs_by_leaf", "INSERT INTO format"]
AFTER_IT = ["VACUUM", "wal_checkpoint", "UPDATE index_marks"]


def rows(folder, sql):
    with closing(sqlite3.connect(folder / "doxa.sqlite3")) as connection:
        return connection.execute(sql).fetchall()


def dump(folder):
    tables = rows(folder, "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE '%VIRTUAL%'")
    return {table: rows(folder, f"SELECT * FROM {table[0]}") for table in tables}


@pytest.mark.parametrize("version", [3, 7, 10])
def test_migration_that_is_killed_at_each_stage_loses_nothing(tmp_path, version):
    store = shutil.copytree(FORMATS / f"format-{version}", tmp_path / "store")
    contents, whole = rows(store, "SELECT * FROM contents"), dump(store)

    for statement in BEFORE_AUTHORS * (version < 8) + IN_THE_MIGRATION:
        assert subprocess.run([sys.executable, "-c", KILLED, store, statement]).returncode == -signal.SIGKILL
        assert dump(store) == whole

    for statement in AFTER_IT:
        copy = shutil.copytree(store, tmp_path / statement)
        assert subprocess.run([sys.executable, "-c", KILLED, copy, statement]).returncode == -signal.SIGKILL
        with Memory(copy, embeddings="off") as memory:
            assert memory.recall("wombat")[0].text == "The wombat is called Vráťa."
            assert [belief.object for belief in memory.history("db", "host")] == ["alpha", "beta"]
        assert rows(copy, "SELECT * FROM contents") == contents
        assert rows(copy, "PRAGMA integrity_check") == [("ok",)]


def test_index_of_format_10_outlives_a_failed_migration_and_is_then_built_anew(tmp_path, location, monkeypatch):
    settings, migrations = Settings(data=str(location), embeddings="off"), formats.migrations
    (broken := tmp_path / "broken.sql").write_text("DROP TABLE absent;")

    def use(scripts):
        monkeypatch.setattr(formats, "migrations", scripts)
        return opened(settings)

    def released(dialect):
        return [script for script in migrations(dialect) if script[0] <= 10]

    with monkeypatch.context() as old, use(released) as space:
        old.setattr(index, "INPUT", "@other")
        with space.db.write(space.name) as tx:
            tx.execute("ALTER TABLE blocks ADD COLUMN folder TEXT")
            block = space.archive.record("The wombat is asleep.")
            space.catch_up()
            tx.execute("ALTER TABLE blocks DROP COLUMN folder")
    with pytest.raises(StoreError), use(lambda dialect: [*migrations(dialect), (11, broken)]):
        pass
    with use(released) as space:
        assert space.read(index.holding, ["wombat"], 5) == [1]
    with use(migrations) as space:
        assert [hit.id for hit in hits_for(space, "wombat by:user", 5)] == [block]


def test_store_of_format_11_drops_its_wrong_instructions_and_reads_its_transcripts_again(tmp_path, location):
    settings, rollout = Settings(data=str(location), embeddings="off"), Rollout(tmp_path, "monday")
    rollout.user("Never push to main.")
    rollout.user("Never run the tests.")
    with opened(settings) as space:
        import_file(space, rollout.path)
        with space.db.write(space.name) as tx:
            plan = "Implement the following plan:\n\n# Plan\nNever push to main."
            tx.execute("UPDATE blocks SET digest = ? WHERE seq = 1", blocks.put_texts(tx, space.name, [plan]))
            tx.execute("ALTER TABLE blocks DROP COLUMN folder")
            tx.execute("DROP INDEX file_uses_by_leaf")
            tx.execute("ALTER TABLE file_uses DROP COLUMN at")
            tx.execute("CREATE INDEX file_uses_by_leaf ON file_uses (space, leaf, seq)")
            tx.execute("UPDATE threads SET parent = session, origin = 'parent'")
            tx.execute("UPDATE format SET version = 11")

    with opened(settings) as space:
        space.catch_up()
        assert [one.text for one in list_instructions(space)] == ["Never run the tests."]
        assert not is_imported(space, rollout.path)
        assert import_file(space, rollout.path).added == 0


def test_large_store_that_waits_for_its_rewrite_costs_a_hook_no_checkpoint(tmp_path, monkeypatch):
    store = shutil.copytree(FORMATS / "format-10", tmp_path / "store")
    monkeypatch.setattr(sqlite, "_QUICK_BYTES", 1000)

    with opened(Settings(data=str(store), embeddings="off")) as space:
        space.catch_up()
        space.catch_up()
        assert (store / "doxa.sqlite3-wal").stat().st_size > 0
        assert rows(store, "PRAGMA user_version") != [(0,)]

        assert space.db.clear_erased() == ""
        assert rows(store, "PRAGMA user_version") == [(0,)]


def test_server_that_has_no_past_to_take_in_builds_a_migrated_stores_index(tmp_path):
    store = shutil.copytree(FORMATS / "format-10", tmp_path / "store")

    with opened(Settings(data=str(store), embeddings="off")) as space:
        assert past.take_in(space, tmp_path, is_wanted=False)
        assert space.read(index.progress).seq == space.read(spaces.last_seq) > 0
