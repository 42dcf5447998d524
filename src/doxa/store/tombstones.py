"""What is left of forgotten texts."""

from msgspec import Struct, structs

from doxa.store.database import Transaction


class Tombstone(Struct, frozen=True):
    digest: bytes
    salt: bytes
    size: int
    hint: bytes


def load(tx: Transaction, space: str) -> list[Tombstone]:
    sql = "SELECT digest, salt, size, hint FROM tombstones WHERE space = ? ORDER BY size DESC, digest"
    return [Tombstone(*row) for row in tx.all(sql, [space])]


def put(tx: Transaction, space: str, stone: Tombstone) -> None:
    tx.execute("INSERT INTO tombstones VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", [space, *structs.astuple(stone)])
