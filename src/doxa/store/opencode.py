"""Reads the SQLite database in which opencode keeps its conversations. `DATABASE/SESSION` is the path of one."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from doxa.clients.events import Records
from doxa.errors import DoxaError
from doxa.store.database import Row

# Each version's table of sessions, and that of their messages. Version 2 copies the rows of version 1, and keeps them.
_TABLES = {"session_v2": "session_message", "session": "message"}


class Session(NamedTuple):
    path: Path
    changed: float
    table: str
    # As an export has it.
    info: dict[str, Any]


def is_database(path: Path) -> bool:
    return path.suffix == ".db" and path.is_file()


def sessions(database: Path, only: str = "") -> list[Session]:
    """Those that have messages, oldest first. Of one that both versions have, the later form counts."""
    tables = {name for (name,) in _rows(database, "SELECT name FROM sqlite_master")}
    if tables.isdisjoint(_TABLES):
        raise DoxaError(f"{database} is not opencode's database. Name a transcript.")
    found = [
        Session(database / name, changed, table, {"id": name, "parentID": parent, "directory": folder, "title": title})
        for table, messages in _TABLES.items()
        if table in tables
        for name, changed, parent, folder, title in _rows(
            database,
            f"SELECT id, time_updated / 1000.0, parent_id, directory, title FROM {table} s"
            f" WHERE id GLOB ? AND EXISTS (SELECT 1 FROM {messages} WHERE session_id = s.id)",
            only or "*",
        )
    ]
    return list({one.path: one for one in sorted(found, key=lambda one: one.changed)}.values())


def session_at(path: Path) -> Session:
    if not (found := sessions(path.parent, path.name)):
        raise DoxaError(f"{path} is no longer in opencode's database.")
    return found[0]


def records(path: Path) -> Records:
    """In the form of an export: the session's own record, and then its messages."""
    session = session_at(path)
    try:
        messages = _of_version_1(path) if session.table == "session" else _of_version_2(path)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise DoxaError(f"{path} holds broken JSON ({error}).") from None
    return list(enumerate([{"info": session.info, "messages": []}, *messages]))


def _of_version_1(path: Path) -> list[dict[str, Any]]:
    sql = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    messages = {name: {"info": json.loads(data), "parts": []} for name, data in _rows(path.parent, sql, path.name)}
    for name, data in _rows(
        path.parent, "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id", path.name
    ):
        if name in messages:
            messages[name]["parts"].append(json.loads(data))
    return list(messages.values())


def _of_version_2(path: Path) -> list[dict[str, Any]]:
    sql = "SELECT type, data FROM session_message WHERE session_id = ? AND type IN ('user', 'assistant') ORDER BY seq"
    messages = ((role, json.loads(data)) for role, data in _rows(path.parent, sql, path.name))
    return [
        {"info": {"role": role, "time": one.get("time")}, "parts": one.get("content", [one | {"type": "text"}])}
        for role, one in messages
    ]


def _rows(database: Path, sql: str, *values: str) -> list[Row]:
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True, timeout=1)) as db:
            return db.execute(sql, values).fetchall()
    except sqlite3.Error as error:
        raise DoxaError(f"{database} cannot be read as opencode's database: {error}.") from None
