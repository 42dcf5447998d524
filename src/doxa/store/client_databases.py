"""Reads a SQLite database in which a client keeps its conversations. `DATABASE/SESSION` is the path of one."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from doxa.clients import CLIENTS
from doxa.clients.client import Client, Queries
from doxa.clients.events import Records
from doxa.clients.transcripts import decode
from doxa.errors import DoxaError
from doxa.records import Thread
from doxa.store.database import Row

_OWNERS = " or ".join(name for name, client in CLIENTS.items() if client.queries)


class LockedError(DoxaError):
    """The client is writing, so a later try may succeed."""


class Session(NamedTuple):
    client: Client
    queries: Queries
    path: Path
    changed: float
    first_record: str

    def thread(self) -> Thread:
        return self.client.describe([(0, decode(self.first_record.encode()))])

    def size(self) -> int:
        return int(_rows(self.path.parent, self.queries.size, self.path.name)[0][0])

    def records(self) -> tuple[Records, list[tuple[int, str]]]:
        """With what is wrong with any."""
        rows = list(enumerate(_rows(self.path.parent, self.queries.messages, self.path.name), 1))
        messages = [(number, decode(data.encode())) for number, (data, _) in rows if data]
        broken = [(number, "broken JSON") for number, (data, has_broken_part) in rows if has_broken_part or not data]
        return [(0, decode(self.first_record.encode())), *self.client.finished(messages)], broken


def is_database(path: Path) -> bool:
    return path.suffix == ".db" and path.is_file()


def sessions(database: Path, only: str = "*") -> list[Session]:
    """Oldest first. Of one that two versions of a client have, the later form counts."""
    tables = {name for (name,) in _rows(database, "SELECT name FROM sqlite_master")}
    if not (
        versions := [(client, one) for client in CLIENTS.values() for one in client.queries if one.table in tables]
    ):
        raise DoxaError(f"{database} is not {_OWNERS}'s database. Name a transcript.")
    found = [
        Session(client, queries, database / name, *rest)
        for client, queries in versions
        for name, *rest in _rows(database, queries.sessions, only)
    ]
    return list({one.path: one for one in sorted(found, key=lambda one: one.changed)}.values())


def session_at(path: Path) -> Session | None:
    """None for a path that leads into no database."""
    if not is_database(path.parent):
        return None
    if not (found := sessions(path.parent, path.name)):
        raise DoxaError(f"{path} is no longer in {_OWNERS}'s database.")
    return found[0]


def _rows(database: Path, sql: str, *values: str) -> list[Row]:
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True, timeout=1)) as db:
            return db.execute(sql, values).fetchall()
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise LockedError(f"{database} is locked. Try again when {_OWNERS} has finished writing.") from None
        raise DoxaError(f"{database} cannot be read as {_OWNERS}'s database: {error}.") from None
