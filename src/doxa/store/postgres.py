"""PostgreSQL: one store for several machines."""

import functools
import re
from collections.abc import Iterable, Sequence

import psycopg

from doxa.store.database import HEALTH_PATIENCE, Database, Transaction

_PASSWORD = re.compile(r"(?<=://)[^@/]*@|password=[^&\s]*")


@functools.lru_cache(maxsize=1024)
def _placeholders(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")


class _Connection(Transaction):
    dialect = "postgres"

    def __init__(self, url: str) -> None:
        self.connection = connection = psycopg.connect(url, autocommit=True, connect_timeout=5)
        # Starting a worker takes longer than any query of doxa's.
        connection.execute("SET max_parallel_workers_per_gather = 0")
        # A prepared statement gets one plan for all values, and rare words need another than common ones.
        self._run = lambda sql, values: connection.execute(
            _placeholders(sql), values, prepare=False if "tsquery" in sql else None
        )

    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        if listed := list(rows):
            self.connection.cursor().executemany(_placeholders(sql), listed)

    def script(self, sql: str) -> None:
        self.connection.execute(re.sub(r"\bBLOB\b", "BYTEA", sql).replace(" WITHOUT ROWID", ""))

    def begin(self, space: str | None, durable: bool) -> None:
        if space is None:
            self.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            return
        self.execute("BEGIN")
        self.all("SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", [f"doxa:{space}"])

    def wait_at_most(self, seconds: float) -> None:
        self.execute(f"SET lock_timeout = {round(seconds * 1000)}")


class Postgres(Database):
    dialect = "postgres"
    faults = (psycopg.Error,)

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url
        self.shown = _PASSWORD.sub("", url)

    def check(self) -> None:
        """A write fails on a full disk and on a standby alike."""
        with self.read() as tx:
            tx.execute(f"SET LOCAL lock_timeout = {round(HEALTH_PATIENCE * 1000)}")
            tx.all("SELECT 1 FROM spaces LIMIT 1")
            # Having an id makes the commit write to the log.
            tx.all("SELECT pg_current_xact_id()")

    def _is_busy(self, fault: Exception) -> bool:
        return isinstance(fault, psycopg.errors.LockNotAvailable)

    def _connect(self) -> Transaction:
        return _Connection(self._url)

    def _stale(self, tx: Transaction) -> bool:
        return bool(tx.connection.closed)

    def _explain(self, fault: Exception) -> str:
        if self._is_busy(fault):
            return "Another process keeps this space locked in PostgreSQL. Try again, or stop that process."
        cause = _PASSWORD.sub("", str(fault).partition("\n")[0])
        return (
            f"PostgreSQL at {self.shown} failed: {cause}. "
            "Check the URL and that the server is up; doxa reconnects by itself."
        )
