"""Which blocks are pins, and which instructions are dismissed. Neither holds a text."""

from collections.abc import Iterable

from doxa.store.database import Transaction


def add(tx: Transaction, space: str, blocks: Iterable[str], is_typed_now: bool = False) -> None:
    """A pin that was removed stays so where a client only sends it again, or a fork has a copy of it."""
    sql = (
        "INSERT INTO pins SELECT space, id, (SELECT COALESCE(MAX(is_removed), 0) FROM pins p CROSS JOIN blocks o"
        " WHERE p.space = b.space AND o.space = p.space AND o.id = p.block AND o.at = b.at AND o.digest = b.digest)"
        " FROM blocks b WHERE space = ? AND id = ? ON CONFLICT (space, block) DO "
    )
    tx.many(sql + ("UPDATE SET is_removed = 0" if is_typed_now else "NOTHING"), [(space, block) for block in blocks])


def remove(tx: Transaction, space: str, blocks: Iterable[str]) -> None:
    tx.many("UPDATE pins SET is_removed = 1 WHERE space = ? AND block = ?", [(space, block) for block in blocks])


def standing(tx: Transaction, space: str) -> list[str]:
    return [block for (block,) in tx.all("SELECT block FROM pins WHERE space = ? AND is_removed = 0", [space])]


def dismiss(tx: Transaction, space: str, anchors: Iterable[str]) -> None:
    tx.many("INSERT INTO dismissals VALUES (?, ?) ON CONFLICT DO NOTHING", [(space, anchor) for anchor in anchors])


def dismissed(tx: Transaction, space: str) -> set[str]:
    return {anchor for (anchor,) in tx.all("SELECT anchor FROM dismissals WHERE space = ?", [space])}
