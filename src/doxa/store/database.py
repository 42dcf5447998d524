"""Transactions, a pool of connections, and how bytes lie in a BLOB, over either database."""

import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

from doxa.errors import DoxaError, StoreError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Dialect = Literal["sqlite", "postgres"]
Row = tuple[Any, ...]
T = TypeVar("T")
_BATCH, _FIRST_BATCH = 500, 64
# Seconds that a writer waits for another process. Once one has waited in vain, those behind it hardly wait at all.
PATIENCE = 60.0
_JAMMED_PATIENCE, _JAM_SECONDS = 0.02, 2.0
HEALTH_PATIENCE = 2.0
# A BLOB has one byte that names its encoding, and then the data.
_PLAIN, _ZSTD = b"p", b"z"
_WORTH_COMPRESSING = 128


def pack(data: bytes) -> bytes:
    return _ZSTD + zstd.compress(data, 3) if len(data) >= _WORTH_COMPRESSING else _PLAIN + data


def unpack(blob: bytes) -> bytes:
    return zstd.decompress(blob[1:]) if blob[:1] == _ZSTD else blob[1:]


def lazily(read: Callable[[int], list[T]]) -> Iterator[T]:
    """Reads a list only as far as it is used. `read` gives its start, up to a limit."""
    start, limit = 0, _FIRST_BATCH
    while len(found := read(limit)) == limit:
        yield from found[start:]
        start, limit = limit, limit * 4
    yield from found[start:]


class Transaction(ABC):
    """One connection, inside a transaction."""

    dialect: Dialect
    patience = 0.0
    # The database's, until the transaction sets others. `forget` sets none, as it must see what is stored.
    redactors: Mapping[str, Callable[[str], str]]
    connection: Any
    # The driver's own call, which takes a statement and its values, and gives a cursor.
    _run: Callable[[str, Sequence[object]], Any]

    @abstractmethod
    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...

    @abstractmethod
    def script(self, sql: str) -> None:
        """Run several statements, with SQLite's names for column types."""

    @abstractmethod
    def begin(self, space: str | None, durable: bool) -> None:
        """Start reading (no space), or writing under the space's lock."""

    @abstractmethod
    def wait_at_most(self, seconds: float) -> None:
        """For a lock, from now on."""

    def close(self) -> None:
        self.connection.close()

    def execute(self, sql: str, values: Sequence[object] = ()) -> int:
        """Run a statement, and return the number of rows that it changed."""
        return int(self._run(sql, values).rowcount)

    def all(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        return self._run(sql, values).fetchall()  # type: ignore[no-any-return]

    def one(self, sql: str, values: Sequence[object] = ()) -> Row | None:
        rows = self.all(sql, values)
        return rows[0] if rows else None

    def value(self, sql: str, values: Sequence[object] = ()) -> Any:
        """The first cell of the result, or None."""
        row = self.one(sql, values)
        return row[0] if row else None

    def number(self, sql: str, values: Sequence[object] = ()) -> int:
        """The same as a whole number. It is 0 where there is no row, or nothing to add up."""
        return int(self.value(sql, values) or 0)

    def among(self, sql: str, values: Sequence[object], members: Iterable[object]) -> list[Row]:
        """Run a query whose last placeholder is `IN (*)`, over any number of members."""
        listed, rows = list(members), []
        for start in range(0, len(listed), _BATCH):
            batch = listed[start : start + _BATCH]
            rows += self.all(sql.replace("IN (*)", f"IN ({','.join('?' * len(batch))})"), [*values, *batch])
        return rows


class Database(ABC):
    """Thread-safe. A `read` or `write` inside a `write` on the same thread joins it."""

    dialect: Dialect
    # The data folder, where there is one.
    folder: Path | None = None
    # Where the store is, with no password.
    shown: str
    # What the driver raises when the database is away, full or locked.
    faults: tuple[type[Exception], ...]

    def __init__(self) -> None:
        self._idle: list[Transaction] = []
        self._local = threading.local()
        self._closed = False
        self.patience = PATIENCE
        # By space. Blocks pass through it as they are read, since some were stored before a form of secret was known.
        self.redactors: dict[str, Callable[[str], str]] = {}
        # A lock's name -> when a writer last gave up on it.
        self._jams: dict[str, float] = {}

    @abstractmethod
    def _connect(self) -> Transaction: ...

    @abstractmethod
    def _explain(self, fault: Exception) -> str: ...

    @abstractmethod
    def check(self) -> None:
        """Raise a StoreError, within seconds, unless the store can be read and written."""

    @abstractmethod
    def _is_busy(self, fault: Exception) -> bool: ...

    def note_erasure(self, tx: Transaction) -> None:
        """This transaction deletes data that must leave the files too. PostgreSQL leaves that to its own vacuum."""
        return

    def clear_erased(self, is_in_passing: bool = False) -> str:
        """Clear the files of such data, and say what keeps some there. In passing it does only what is quick."""
        return ""

    def _lock_of(self, space: str) -> str:
        """The name of the lock that a space's writers take."""
        return space

    def _note(self, fault: Exception) -> None:
        """A transaction has failed."""
        return

    def _turn(self, writing: bool) -> AbstractContextManager[object]:
        """What this process's threads hold while they are in a transaction."""
        return nullcontext()

    @property
    def is_in_transaction(self) -> bool:
        return getattr(self._local, "open", None) is not None

    def read(self) -> AbstractContextManager[Transaction]:
        """One consistent snapshot."""
        return self._transaction(None, False)

    def write(self, space: str, durable: bool = True) -> AbstractContextManager[Transaction]:
        """All or nothing, alone among the space's writers in every process.

        A commit that is not `durable` survives the death of the process, but perhaps not of the machine.
        """
        return self._transaction(space, durable)

    def close(self) -> None:
        self._closed = True
        self._drain()

    @contextmanager
    def _transaction(self, space: str | None, durable: bool) -> Iterator[Transaction]:
        outer = getattr(self._local, "open", None)
        if outer is not None and (outer[1] or space is None):
            yield outer[0]
            return
        if self._closed:
            raise DoxaError("This memory is closed. Open a new one.")
        with self._turn(space is not None):
            try:
                tx = self._begin(space, durable)
                self._local.open = (tx, space is not None)
                try:
                    yield tx
                    tx.execute("COMMIT")
                except BaseException:
                    self._roll_back(tx)
                    raise
                finally:
                    self._local.open = outer
                self._release(tx)
            except self.faults as fault:
                if space is not None and self._is_busy(fault):
                    self._jams[self._lock_of(space)] = time.monotonic()
                self._note(fault)
                raise StoreError(self._explain(fault)) from fault

    def _start(self, tx: Transaction, space: str | None, durable: bool) -> None:
        jammed_at = None if space is None else self._jams.get(self._lock_of(space))
        is_jammed = jammed_at is not None and time.monotonic() < jammed_at + _JAM_SECONDS
        if (patience := _JAMMED_PATIENCE if is_jammed else self.patience) != tx.patience:
            tx.wait_at_most(patience)
            tx.patience = patience
        tx.redactors = self.redactors
        tx.begin(space, durable)
        if space is not None:
            self._jams.pop(self._lock_of(space), None)

    def _begin(self, space: str | None, durable: bool) -> Transaction:
        try:
            tx, was_idle = self._idle.pop(), True
        except IndexError:
            tx, was_idle = self._connect(), False
        try:
            self._start(tx, space, durable)
        except BaseException as error:
            is_stale = was_idle and isinstance(error, self.faults) and self._stale(tx)
            self._roll_back(tx)
            if not is_stale:
                raise
            # The server has restarted since these connections were made.
            self._drain()
            return self._begin(space, durable)
        return tx

    def _stale(self, tx: Transaction) -> bool:
        return False

    def _roll_back(self, tx: Transaction) -> None:
        # SQLite has already rolled back after some faults, such as a full disk.
        with suppress(*self.faults):
            tx.execute("ROLLBACK")
        self._release(tx)

    def _release(self, tx: Transaction) -> None:
        if self._closed or self._stale(tx):
            tx.close()
        else:
            self._idle.append(tx)

    def _drain(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
