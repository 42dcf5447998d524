"""The tree of messages, and what hangs on it: anchors, hidden exchanges and stored responses."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from doxa.records import Role
from doxa.store.database import Row, Transaction, pack, unpack
from doxa.text import label


class StoredNode(Struct, frozen=True, gc=False):
    key: bytes
    parent: bytes
    mark: bytes
    role: Role
    blocks: tuple[str, ...]


def anchored(tx: Transaction, space: str, anchors: Iterable[bytes]) -> dict[bytes, str]:
    return dict(tx.among("SELECT anchor, thread FROM anchors WHERE space = ? AND anchor IN (*)", [space], anchors))


def put_anchors(tx: Transaction, space: str, thread: str, anchors: Iterable[bytes]) -> None:
    tx.many("INSERT INTO anchors VALUES (?, ?, ?) ON CONFLICT DO NOTHING", [(space, a, thread) for a in anchors])


def put_nodes(tx: Transaction, space: str, thread: str, run: Iterable[StoredNode]) -> None:
    rows = [(space, node.key, node.parent, node.mark, thread, node.role, " ".join(node.blocks)) for node in run]
    tx.many("INSERT INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)


def of_thread(tx: Transaction, space: str, thread: str) -> list[StoredNode]:
    sql = "SELECT key, parent, mark, role, blocks FROM nodes WHERE space = ? AND thread = ?"
    return list(map(_node, tx.all(sql, [space, label(thread)])))


def path(tx: Transaction, space: str, key: bytes, since: bytes = b"") -> list[StoredNode]:
    """The nodes down to this one: from the node `since` if that is above it, and otherwise from the root."""
    rows = tx.all(
        """WITH RECURSIVE up (key, parent, mark, role, blocks, depth) AS (
            SELECT key, parent, mark, role, blocks, 0 FROM nodes WHERE space = ? AND key = ?
            UNION ALL
            SELECT n.key, n.parent, n.mark, n.role, n.blocks, up.depth + 1
            FROM up JOIN nodes n ON n.space = ? AND n.key = up.parent WHERE up.key <> ?
        ) SELECT key, parent, mark, role, blocks FROM up ORDER BY depth DESC""",
        [space, key, space, since],
    )
    return list(map(_node, rows))


def _node(row: Row) -> StoredNode:
    key, parent, mark, role, ids = row
    return StoredNode(key, parent, mark, role, tuple(ids.split()))


def blocks_of(tx: Transaction, space: str, keys: Iterable[bytes]) -> list[str]:
    rows = tx.among("SELECT blocks FROM nodes WHERE space = ? AND key IN (*)", [space], keys)
    return [block for (ids,) in rows for block in ids.split()]


def exchange(tx: Transaction, space: str, thread: str, keys: Sequence[bytes]) -> bytes | None:
    """Under the first of these keys that has one."""
    sql = "SELECT key, data FROM exchanges WHERE space = ? AND thread = ? AND key IN (*)"
    found: dict[bytes, bytes] = dict(tx.among(sql, [space, thread], keys))
    return next((unpack(found[key]) for key in keys if key in found), None)


def exchanges_of(tx: Transaction, space: str, thread: str) -> dict[bytes, bytes]:
    rows = tx.all("SELECT key, data FROM exchanges WHERE space = ? AND thread = ?", [space, label(thread)])
    return {key: unpack(data) for key, data in rows}


def put_exchange(tx: Transaction, space: str, thread: str, keys: Sequence[bytes], data: bytes) -> None:
    packed = pack(data)
    tx.many(
        "INSERT INTO exchanges VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", [(space, thread, k, packed) for k in keys]
    )


def put_response(tx: Transaction, space: str, response_id: str, previous: str, thread: str, data: bytes) -> None:
    tx.execute(
        "INSERT INTO responses VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        [space, label(response_id), label(previous), thread, pack(data)],
    )


def stored_responses(tx: Transaction, space: str, ids: Iterable[str]) -> list[str]:
    return [found for (found,) in tx.among("SELECT id FROM responses WHERE space = ? AND id IN (*)", [space], ids)]


def response_data(tx: Transaction, space: str, ids: Iterable[str]) -> dict[str, bytes]:
    rows = tx.among("SELECT id, data FROM responses WHERE space = ? AND id IN (*)", [space], map(label, ids))
    return {name: unpack(data) for name, data in rows}


def response_chain(tx: Transaction, space: str, response_id: str) -> Sequence[bytes] | None:
    """What each response up to this one added, oldest first; None if a link is missing."""
    links: dict[str, bytes] = {}
    while response_id and response_id not in links:
        row = tx.one("SELECT previous, data FROM responses WHERE space = ? AND id = ?", [space, label(response_id)])
        if row is None:
            return None
        links[response_id], response_id = unpack(row[1]), row[0]
    return list(reversed(links.values()))
