"""What the viewer reads, and nothing else does: a thread's whole tree, the latest findings, and signs of change."""

from msgspec import Struct

from doxa.records import Role
from doxa.store.blobs import label
from doxa.store.database import Transaction

Stamp = tuple[int | None, ...]


class TreeNode(Struct, frozen=True, gc=False):
    key: bytes
    parent: bytes
    mark: bytes
    role: Role
    blocks: tuple[str, ...]


class Entry(Struct, frozen=True, gc=False):
    """A block without its text."""

    id: str
    seq: int
    at: float


def nodes(tx: Transaction, space: str, thread: str) -> list[TreeNode]:
    sql = "SELECT key, parent, mark, role, blocks FROM nodes WHERE space = ? AND thread = ?"
    rows = tx.all(sql, [space, label(thread)])
    return [TreeNode(key, parent, mark, role, tuple(ids.split())) for key, parent, mark, role, ids in rows]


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
