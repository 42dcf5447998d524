"""SQLite in WAL mode: the default store."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

from doxa.errors import DoxaError, StoreError
from doxa.store.database import Database, Row, Transaction

FILE_NAME = "doxa.sqlite3"
_PATIENCE = 60.0
_CREATING = threading.Lock()
_CURES = {
    sqlite3.SQLITE_FULL: "Free some disk space; doxa then goes on by itself.",
    sqlite3.SQLITE_IOERR: "Check that the disk has room and works; doxa then goes on by itself.",
    sqlite3.SQLITE_BUSY: "Another process has held it for a minute. Try again.",
    sqlite3.SQLITE_NOTADB: "It is not a doxa store. Choose another folder with --data.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup or an export.",
}


class _Connection(Transaction):
    dialect = "sqlite"

    def __init__(self, location: str) -> None:
        self.connection = sqlite3.connect(
            location, timeout=_PATIENCE, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        # Freed pages are zeroed, and nothing spills to files outside the data folder.
        self.connection.executescript("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")
        self._durable: bool | None = None

    def all(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        return self.connection.execute(sql, values).fetchall()

    def execute(self, sql: str, values: Sequence[object] = ()) -> int:
        return self.connection.execute(sql, values).rowcount

    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.connection.executemany(sql, rows)

    def script(self, sql: str) -> None:
        # `executescript` would commit the open transaction first.
        statement = ""
        for line in sql.splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                self.execute(statement)
                statement = ""

    def begin(self, space: str | None, durable: bool) -> None:
        if space is not None and durable != self._durable:
            self.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        self.execute("BEGIN" if space is None else "BEGIN IMMEDIATE")

    def close(self) -> None:
        self.connection.close()


class SQLite(Database):
    dialect = "sqlite"
    faults = (sqlite3.DatabaseError,)

    def __init__(self, folder: Path | None) -> None:
        """With no folder, the store lives in memory, in a single connection."""
        super().__init__()
        self.folder = folder
        self._location = str(folder / FILE_NAME) if folder else ":memory:"
        self._lock = threading.RLock()
        if folder:
            _create_private(folder)

    def use_wal(self) -> None:
        # Changing the journal mode does not wait for a lock, and several processes may open a new store at once.
        deadline = time.monotonic() + _PATIENCE
        while self.folder:
            try:
                with closing(self._connect()) as tx:
                    tx.all("PRAGMA journal_mode = WAL")
                return
            except sqlite3.DatabaseError as fault:
                if fault.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise StoreError(self._explain(fault)) from fault
                time.sleep(0.01)

    def compact(self) -> None:
        if not self.folder:
            return
        try:
            with self._lock, closing(self._connect()) as tx:
                # Zeroing freed pages misses the copies that a page split leaves in a live page's spare room.
                tx.execute("VACUUM")
                busy = tx.all("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
        except self.faults as fault:
            raise StoreError(self._explain(fault)) from fault
        if busy:
            raise StoreError("A long reader keeps deleted data in the write-ahead log. Stop it, and forget again.")

    def _connect(self) -> Transaction:
        return _Connection(self._location)

    def _turn(self, writing: bool) -> AbstractContextManager[object]:
        # Waiting on a lock wakes at once, where SQLite's own busy handler sleeps and polls.
        return self._lock if writing or not self.folder else nullcontext()

    def _explain(self, fault: Exception) -> str:
        cure = _CURES.get(getattr(fault, "sqlite_errorcode", 0) & 0xFF, "Check the folder and its permissions.")
        return f"The store at {self._location} failed: {fault}. {cure}"


def _create_private(folder: Path) -> None:
    # SQLite gives its WAL and shared-memory files the mode of the database file.
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing any descriptor of a file drops the process's locks on it, so an existing store is not opened here.
        with _CREATING:
            (folder / FILE_NAME).touch(0o600, exist_ok=False)
    except FileExistsError:
        if not folder.is_dir():
            raise DoxaError(f"{folder} is a file. Give --data a folder.") from None
    except OSError as error:
        raise DoxaError(f"Cannot keep data in {folder}: {error.strerror}. Choose another with --data.") from None
