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
IN_THE_MIGRATION = ["DROP TABLE sittings", "UPDATE blocks SET author", "INSERT INTO format"]
AFTER_IT = ["VACUUM", "wal_checkpoint", "UPDATE index_marks"]


def rows(folder, sql):
    with closing(sqlite3.connect(folder / "doxa.sqlite3")) as connection:
        return connection.execute(sql).fetchall()


def dump(folder):
    tables = rows(folder, "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE '%VIRTUAL%'")
    return {table: rows(folder, f"SELECT * FROM {table[0]}") for table in tables}


@pytest.mark.parametrize("version", [3, 7])
def test_migration_that_is_killed_at_each_stage_loses_nothing(tmp_path, version):
    store = shutil.copytree(FORMATS / f"format-{version}", tmp_path / "store")
    contents, whole = rows(store, "SELECT * FROM contents"), dump(store)

    for statement in IN_THE_MIGRATION:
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
