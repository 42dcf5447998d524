"""Counts and lists what a store holds, for `doxa status` and the viewer."""

from msgspec import Struct

from doxa.store.database import Transaction
from doxa.store.tables import KEYS
from doxa.text import label

Stamp = tuple[int | None, ...]


class Entry(Struct, frozen=True, gc=False):
    """A block without its text."""

    id: str
    seq: int
    at: float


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


def stored_bytes(tx: Transaction, space: str) -> int:
    """The space's packed texts, prompts, beliefs, search terms and vectors, without the database's own overhead."""
    tables = ("contents", "exchanges", "views", "responses", "belief_log", "belief_checkpoints", "vectors")
    columns = dict.fromkeys(tables, "data") | {"passages": "bag"}
    queries = (f"SELECT SUM(LENGTH({column})) FROM {table} WHERE space = ?" for table, column in columns.items())
    return sum(tx.number(sql, [space]) for sql in queries)


def postgres_bytes(tx: Transaction) -> int:
    """Of doxa's tables, with their indexes."""
    sql = "SELECT SUM(pg_total_relation_size(to_regclass(name))) FROM unnest(CAST(? AS text[])) AS name"
    return tx.number(sql, [[*KEYS, "passages", "vectors"]])


def entries(tx: Transaction, space: str, thread: str) -> list[Entry]:
    """In the order of archiving, without the forgotten ones."""
    sql = "SELECT id, seq, at FROM blocks WHERE space = ? AND thread = ? AND digest IS NOT NULL ORDER BY seq"
    return [Entry(*row) for row in tx.all(sql, [space, label(thread)])]


def stamp(tx: Transaction, space: str, thread: str | None = None) -> Stamp:
    """Figures of which one changes whenever the thread does, or with no thread the space's archive."""
    where, values = ("space = ?", [space]) if thread is None else ("space = ? AND thread = ?", [space, label(thread)])
    queries = [
        f"SELECT MAX(seq) FROM blocks WHERE {where}",
        f"SELECT COUNT(*), COUNT(counted), COUNT(status) FROM requests WHERE {where}",
        f"SELECT COUNT(*) FROM told WHERE {where}",
    ]
    # A path may grow by messages that are archived already. Counting those of a whole space would be slow.
    queries += [] if thread is None else [f"SELECT COUNT(*) FROM nodes WHERE {where}"]
    return tuple(figure for sql in queries for figure in tx.all(sql, values)[0])
