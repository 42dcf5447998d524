"""A space's tables as plain rows, for export. The index, turns and excerpts follow from the blocks."""

from collections.abc import Iterator, Sequence

from doxa.store.database import Row, Transaction
from doxa.store.erasure import drop_all

# Table -> the columns of its key within a space.
KEYS = {
    "spaces": ("space",),
    "contents": ("digest",),
    "blocks": ("seq",),
    "file_uses": ("seq", "number"),
    "anchors": ("anchor",),
    "nodes": ("key",),
    "exchanges": ("thread", "key"),
    "views": ("digest",),
    "decisions": ("lane", "node", "revision"),
    "requests": ("thread", "number"),
    "responses": ("id",),
    "pins": ("block",),
    "dismissals": ("anchor",),
    "threads": ("thread",),
    "told": ("thread", "number"),
    "tombstones": ("digest",),
    "belief_log": ("seq",),
    "belief_checkpoints": ("seq",),
    "extractions": ("digest",),
}
_COLUMNS = {
    "sqlite": "SELECT name, type FROM pragma_table_info(?) ORDER BY cid",
    "postgres": "SELECT column_name::text, data_type::text FROM information_schema.columns"
    " WHERE table_name = ? AND table_schema = current_schema() ORDER BY ordinal_position",
}
_BATCH = 200


def columns(tx: Transaction, table: str) -> dict[str, bool]:
    """Each column that is exported, with whether it holds bytes."""
    found = tx.all(_COLUMNS[tx.dialect], [table])
    return {name: kind in ("BLOB", "bytea") for name, kind in found if name not in ("space", "drawn")}


def rows(tx: Transaction, space: str, table: str) -> Iterator[Row]:
    key, names = ", ".join(KEYS[table]), ", ".join(columns(tx, table))
    size, last = len(KEYS[table]), list[object]()
    while True:
        after = f"AND ({key}) > ({', '.join('?' * size)})" if last else ""
        batch = tx.all(
            f"SELECT {key}, {names} FROM {table} WHERE space = ? {after} ORDER BY {key} LIMIT {_BATCH}", [space, *last]
        )
        yield from (row[size:] for row in batch)
        if len(batch) < _BATCH:
            return
        last = list(batch[-1][:size])


def put(tx: Transaction, space: str, table: str, names: Sequence[str], batch: Sequence[Sequence[object]]) -> None:
    """`names` must be among the table's `columns`."""
    sql = f"INSERT INTO {table} (space, {', '.join(names)}) VALUES ({', '.join('?' * (len(names) + 1))})"
    tx.many(sql, [(space, *row) for row in batch])


def is_in_use(tx: Transaction, space: str) -> bool:
    has_blocks = tx.one("SELECT 1 FROM blocks WHERE space = ? AND digest IS NOT NULL LIMIT 1", [space])
    return bool(has_blocks or tx.one("SELECT 1 FROM belief_log WHERE space = ? LIMIT 1", [space]))


def clear(tx: Transaction, space: str) -> None:
    """Empty a space that is not in use, of what a forget has left."""
    drop_all(tx, space, (*KEYS, "bookmarks", "turns", "excerpts"))
    tx.execute("UPDATE index_marks SET seq = 0 WHERE space = ?", [space])
