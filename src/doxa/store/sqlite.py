"""SQLite in WAL mode: the default store.

The file's `user_version` says what an erasure has left to do, so that any process can finish it. Above zero the file is
to be rewritten, and below zero only its log is to be emptied. The number itself tells one erasure from the next.
"""

import random
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

from doxa.errors import DoxaError, StoreError
from doxa.store.database import HEALTH_PATIENCE, PATIENCE, Database, Transaction
from doxa.store.index import drop_stale_postings

FILE_NAME = "doxa.sqlite3"
# A disk with less room than this counts as full.
_LEAST_FREE_BYTES = 2**20
# A check for damage stops after this many seconds, and all checks together take a twentieth of the time at most.
_SCAN_SECONDS, _SCAN_PAUSE = 1.0, 20
# How long an erasure waits for readers, and the largest file that is rewritten in passing.
_READER_SECONDS, _QUICK_BYTES = 3, 200 * 2**20
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_CREATING = threading.Lock()
_CURES = {
    sqlite3.SQLITE_FULL: "Free some disk space; doxa then goes on by itself.",
    sqlite3.SQLITE_IOERR: "Check that the disk has room and works; doxa then goes on by itself.",
    sqlite3.SQLITE_BUSY: "Another process keeps it locked. Try again, or stop that process.",
    sqlite3.SQLITE_NOTADB: "It is not a doxa store. Choose another folder with --data.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup or an export.",
}


class _Connection(Transaction):
    dialect = "sqlite"

    def __init__(self, location: str) -> None:
        self.connection = sqlite3.connect(
            location, timeout=PATIENCE, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        # Freed pages are zeroed, and nothing spills to files outside the data folder.
        self.connection.executescript("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")
        self._run = self.connection.execute
        self._durable: bool | None = None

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

    def wait_at_most(self, seconds: float) -> None:
        self.all(f"PRAGMA busy_timeout = {round(seconds * 1000)}")


class SQLite(Database):
    dialect = "sqlite"
    faults = (sqlite3.DatabaseError,)

    def __init__(self, folder: Path | None) -> None:
        """With no folder, the store lives in memory, in a single connection."""
        super().__init__()
        self.folder = folder
        self.shown = str(folder.absolute()) if folder else ":memory:"
        self._location = str(folder / FILE_NAME) if folder else ":memory:"
        self._lock = threading.RLock()
        # What a transaction or a check has met. Each stands until a check shows that it is over.
        self._damage, self._was_full = "", False
        self._next_scan = 0.0
        if folder:
            _create_private(folder)

    def use_wal(self) -> None:
        # Changing the journal mode does not wait for a lock, and several processes may open a new store at once.
        deadline = time.monotonic() + PATIENCE
        while self.folder:
            try:
                with closing(self._connect()) as tx:
                    tx.all("PRAGMA journal_mode = WAL")
                return
            except sqlite3.DatabaseError as fault:
                if not self._is_busy(fault) or time.monotonic() > deadline:
                    raise StoreError(self._explain(fault)) from fault
                time.sleep(0.01)

    def note_erasure(self, tx: Transaction) -> None:
        tx.execute(f"PRAGMA user_version = {random.SystemRandom().randrange(1, 2**31)}")

    def clear_erased(self, is_in_passing: bool = False) -> str:
        try:
            with self.read() as tx:
                left = tx.number("PRAGMA user_version")
            if left > 0 and is_in_passing and self.folder and Path(self._location).stat().st_size > _QUICK_BYTES:
                return ""
            if left and self.folder:
                with closing(self._connect()) as tx:
                    tx.wait_at_most(0 if is_in_passing else self.patience)
                    self._clear(tx, left, is_in_passing)
            elif left:
                with self.write("") as tx:
                    drop_stale_postings(tx)
                    tx.execute("PRAGMA user_version = 0")
        except self.faults as fault:
            return self._explain(fault)
        except StoreError as error:
            return str(error)
        return ""

    def check(self) -> None:
        if not self.folder:
            return
        if not Path(self._location).exists():
            raise StoreError(f"The store at {self._location} is gone. {_CURES[sqlite3.SQLITE_CORRUPT]}")
        if shutil.disk_usage(self.folder).free < _LEAST_FREE_BYTES:
            raise StoreError(f"The disk of {self._location} is full. {_CURES[sqlite3.SQLITE_FULL]}")
        try:
            # A new connection has no cached pages, which would hide damage.
            with closing(_Connection(self._location)) as tx:
                tx.wait_at_most(HEALTH_PATIENCE)
                self._scan(tx)
                self._try_writing(tx)
        except self.faults as fault:
            self._note(fault)
            raise StoreError(self._explain(fault)) from fault

    def _clear(self, tx: Transaction, left: int, is_in_passing: bool) -> None:
        try:
            if left > 0:
                self._rewrite(tx)
                left = _move_on(tx, left, -left)
        finally:
            # The log holds the old pages, and after a failed rewrite much else that takes room.
            self._empty_log(tx, 0 if is_in_passing else min(self.patience, _READER_SECONDS))
        if left < 0:
            tx.wait_at_most(0 if is_in_passing else self.patience)
            _move_on(tx, left, 0)

    def _rewrite(self, tx: Transaction) -> None:
        """Zeroing freed pages misses the copies that a page split leaves in a live page's spare room."""
        needed = Path(self._location).stat().st_size
        with self._lock:
            tx.begin("", durable=True)
            drop_stale_postings(tx)
            tx.execute("COMMIT")
            if shutil.disk_usage(self.shown).free < needed:
                raise StoreError(f"Rewriting {self._location} takes {needed / 2**20:.0f} MB of free disk. Free that.")
            tx.execute("VACUUM")

    def _empty_log(self, tx: Transaction, seconds: float) -> None:
        """A checkpoint does not wait for another process's, and keeps writers out while it waits for readers."""
        deadline = time.monotonic() + seconds
        tx.wait_at_most(min(seconds, 1))
        while tx.all("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise StoreError("Another process is reading the store. Let it finish, or stop it.")
            time.sleep(0.1)

    def _scan(self, tx: Transaction) -> None:
        if (started := time.monotonic()) >= self._next_scan:
            tx.connection.set_progress_handler(lambda: time.monotonic() > started + _SCAN_SECONDS, 1000)
            try:
                is_sound = tx.all("PRAGMA quick_check(1)") == [("ok",)]
                cure = _CURES[sqlite3.SQLITE_CORRUPT]
                self._damage = "" if is_sound else f"The store at {self._location} is damaged. {cure}"
            except sqlite3.DatabaseError as fault:
                if _code(fault) != sqlite3.SQLITE_INTERRUPT:
                    raise
            tx.connection.set_progress_handler(None, 0)
            self._next_scan = started + _SCAN_PAUSE * (time.monotonic() - started)
        if self._damage:
            raise StoreError(self._damage)

    def _try_writing(self, tx: Transaction) -> None:
        """A small write may fit where a request's did not, so after a full disk it is a large one."""
        # Where this process is writing just now, its own lock gives a fairer turn than SQLite's.
        has_turn = self._lock.acquire(timeout=HEALTH_PATIENCE / 4)
        try:
            tx.begin("", durable=False)
            version = tx.all("DELETE FROM format RETURNING version")[0][0]
            if self._was_full:
                tx.execute("INSERT INTO format VALUES (zeroblob(?))", [_LEAST_FREE_BYTES])
                tx.execute("DELETE FROM format")
            tx.execute("INSERT INTO format VALUES (?)", [version])
            tx.execute("COMMIT")
            self._was_full = False
        finally:
            if has_turn:
                self._lock.release()

    def _note(self, fault: Exception) -> None:
        self._was_full = self._was_full or _code(fault) in _NO_ROOM
        if _code(fault) in _DAMAGE:
            self._damage = self._explain(fault)

    def _is_busy(self, fault: Exception) -> bool:
        return _code(fault) == sqlite3.SQLITE_BUSY

    def _lock_of(self, space: str) -> str:
        return ""

    def _connect(self) -> Transaction:
        return _Connection(self._location)

    def _turn(self, writing: bool) -> AbstractContextManager[object]:
        # Waiting on a lock wakes at once, where SQLite's own busy handler sleeps and polls.
        return self._lock if writing or not self.folder else nullcontext()

    def _explain(self, fault: Exception) -> str:
        cure = _CURES.get(_code(fault), "Check the folder and its permissions.")
        return f"The store at {self._location} failed: {fault}. {cure}"


def _move_on(tx: Transaction, done: int, left: int) -> int:
    """Gives what is left to do, which is another process's erasure if one has come since."""
    tx.begin("", durable=False)
    if tx.number("PRAGMA user_version") == done:
        tx.execute(f"PRAGMA user_version = {left}")
    tx.execute("COMMIT")
    return tx.number("PRAGMA user_version")


def _code(fault: Exception) -> int:
    return int(getattr(fault, "sqlite_errorcode", 0)) & 0xFF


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
