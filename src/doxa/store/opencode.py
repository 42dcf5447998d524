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
# A session's messages, in the form that the plugin sends, and whether each has broken JSON. That is left out.
_MESSAGES = {
    "session": """SELECT CASE WHEN json_valid(data) THEN json_object('info', json(data), 'parts', json((
        SELECT json_group_array(json(data))
        FROM (SELECT data FROM part WHERE message_id = message.id AND json_valid(data) ORDER BY id)
    ))) END, EXISTS (SELECT 1 FROM part WHERE message_id = message.id AND NOT json_valid(data))
    FROM message WHERE session_id = ? ORDER BY time_created, id""",
    "session_v2": """SELECT CASE WHEN json_valid(data) THEN json_object(
        'info', json_set(data, '$.role', type, '$.content', NULL),
        'parts', json(COALESCE(json_extract(data, '$.content'), json_array(json_set(data, '$.type', 'text'))))
    ) END, 0 FROM session_message WHERE session_id = ? AND type IN ('user', 'assistant') ORDER BY seq""",
}


class LockedError(DoxaError):
    """opencode is writing, so a later try may succeed."""


class Session(NamedTuple):
    path: Path
    changed: float
    table: str
    # As an export has it.
    info: dict[str, Any]

    def size(self) -> int:
        """In characters. It grows with a reply, while `changed` may not."""
        tables = ("message", "part") if self.table == "session" else ("session_message",)
        sums = (f"SELECT TOTAL(length(data)) FROM {table} WHERE session_id = ?" for table in tables)
        return sum(int(_rows(self.path.parent, sql, self.path.name)[0][0]) for sql in sums)

    def records(self) -> tuple[Records, list[tuple[int, str]]]:
        """In the form of an export: the session's own record, and then its messages. With what is wrong with any."""
        rows = list(enumerate(_rows(self.path.parent, _MESSAGES[self.table], self.path.name), 1))
        messages = [(number, decode(data.encode())) for number, (data, _) in rows if data]
        broken = [(number, "broken JSON") for number, (data, has_broken_part) in rows if has_broken_part or not data]
        return [(0, {"info": self.info, "messages": []}), *_without_unfinished_reply(messages)], broken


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
            # One that has no time counts as the oldest.
            f"SELECT id, IFNULL(time_updated, 1) / 1000.0, parent_id, IFNULL(directory, ''), title FROM {table} s"
            f" WHERE id GLOB ? AND EXISTS (SELECT 1 FROM {messages} WHERE session_id = s.id)",
            only or "*",
        )
    ]
    return list({one.path: one for one in sorted(found, key=lambda one: one.changed)}.values())


def session_at(path: Path) -> Session | None:
    """None for a path that leads into no database."""
    if not is_database(path.parent):
        return None
    if not (found := sessions(path.parent, path.name)):
        raise DoxaError(f"{path} is no longer in opencode's database.")
    return found[0]


def _without_unfinished_reply(messages: Records) -> Records:
    """Only the last reply can still change. What the user has queued behind it waits with it."""
    for place in reversed(range(len(messages))):
        match messages[place][1]["info"]:
            case {"role": "assistant", "time": {"completed": int()}}:
                break
            case {"role": "assistant"}:
                return messages[:place]
    return messages


def _rows(database: Path, sql: str, *values: str) -> list[Row]:
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True, timeout=1)) as db:
            return db.execute(sql, values).fetchall()
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise LockedError(f"{database} is locked. Try again when opencode has finished writing.") from None
        raise DoxaError(f"{database} cannot be read as opencode's database: {error}.") from None
