"""Counts what a store holds."""

from msgspec import Struct

from doxa.store.database import Transaction
from doxa.store.tables import KEYS


class ThreadSize(Struct, frozen=True):
    thread: str
    blocks: int
    chars: int
    last_at: float


def exists(tx: Transaction, space: str) -> bool:
    return any(tx.one(f"SELECT 1 FROM {table} WHERE space = ? LIMIT 1", [space]) for table in ("spaces", "belief_log"))


def space_names(tx: Transaction) -> list[str]:
    """A space that has only beliefs has no row in `spaces`."""
    return sorted(name for (name,) in tx.all("SELECT space FROM spaces UNION SELECT space FROM belief_log"))


def thread_sizes(tx: Transaction, space: str) -> list[ThreadSize]:
    """The latest first. Forgotten blocks do not count."""
    sql = (
        "SELECT thread, COUNT(*), SUM(size), MAX(at) FROM blocks WHERE space = ? AND digest IS NOT NULL"
        " GROUP BY thread ORDER BY MAX(at) DESC, thread"
    )
    return [ThreadSize(name, count, int(chars), last) for name, count, chars, last in tx.all(sql, [space])]


def thread_size(tx: Transaction, space: str, thread: str) -> tuple[int, int]:
    """Its blocks and their characters."""
    sql = "SELECT COUNT(*), SUM(size) FROM blocks WHERE space = ? AND thread = ? AND digest IS NOT NULL"
    count, chars = tx.all(sql, [space, thread])[0]
    return count, int(chars or 0)


def stored_bytes(tx: Transaction, space: str) -> int:
    """The space's packed texts, prompts, beliefs, search terms and vectors, without the database's own overhead."""
    tables = ("contents", "exchanges", "views", "responses", "belief_log", "belief_checkpoints", "vectors")
    columns = dict.fromkeys(tables, "data") | {"passages": "bag"}
    queries = (f"SELECT SUM(LENGTH({column})) FROM {table} WHERE space = ?" for table, column in columns.items())
    return sum(int(tx.all(sql, [space])[0][0] or 0) for sql in queries)


def postgres_bytes(tx: Transaction) -> int:
    """Of doxa's tables, with their indexes."""
    sql = "SELECT SUM(pg_total_relation_size(to_regclass(name))) FROM unnest(CAST(? AS text[])) AS name"
    return int(tx.all(sql, [[*KEYS, "passages", "vectors"]])[0][0] or 0)


def kv_bytes(tx: Transaction) -> int:
    return int(tx.all("SELECT SUM(size) FROM kv_states")[0][0] or 0)
