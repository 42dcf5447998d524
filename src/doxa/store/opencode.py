"""Reads the SQLite database in which opencode keeps its conversations. `DATABASE/SESSION` is the path of one."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from doxa.clients.events import Records
from doxa.clients.transcripts import decode
from doxa.errors import DoxaError
from doxa.store.database import Row

# Each version's table of sessions, and that of their messages. Version 2 copies the rows of version 1, and keeps them.
_TABLES = {"session_v2": "session_message", "session": "message"}
# A session's messages, in the form that the plugin sends.
_MESSAGES = {
    "session": """SELECT json_object('info', json(data), 'parts', json((
        SELECT json_group_array(json(data)) FROM (SELECT data FROM part WHERE message_id = message.id ORDER BY id)
    ))) FROM message WHERE session_id = ? ORDER BY time_created, id""",
    "session_v2": """SELECT json_object(
        'info', json_set(data, '$.role', type, '$.content', NULL),
        'parts', json(COALESCE(json_extract(data, '$.content'), json_array(json_set(data, '$.type', 'text'))))
    ) FROM session_message WHERE session_id = ? AND type IN ('user', 'assistant') ORDER BY seq""",
}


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
    messages = (decode(data.encode()) for (data,) in _rows(path.parent, _MESSAGES[session.table], path.name))
    return list(enumerate([{"info": session.info, "messages": []}, *messages]))


def _rows(database: Path, sql: str, *values: str) -> list[Row]:
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True, timeout=1)) as db:
            return db.execute(sql, values).fetchall()
    except sqlite3.Error as error:
        raise DoxaError(f"{database} cannot be read as opencode's database: {error}.") from None
