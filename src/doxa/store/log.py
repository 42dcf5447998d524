"""The log of operations on beliefs, its checkpoint, and the answers that a model gave `tell`.

What a row's data means is the business of `beliefs`.
"""

from collections.abc import Iterator

from msgspec import Struct

from doxa.store.database import Transaction, pack, unpack
from doxa.text import hashed, to_bytes

_PAGE = 1000


class Line(Struct, frozen=True):
    seq: int
    known: int
    data: bytes


def head(tx: Transaction, space: str) -> tuple[int, int]:
    """The last line's `seq` and `known`, or zeros."""
    return tx.one("SELECT seq, known FROM belief_log WHERE space = ? ORDER BY seq DESC LIMIT 1", [space]) or (0, 0)


def known_at(tx: Transaction, space: str, seq: int) -> int:
    """When the line at `seq` was written, or 0 if there is none."""
    return tx.number("SELECT known FROM belief_log WHERE space = ? AND seq = ?", [space, seq])


def after(tx: Transaction, space: str, seq: int) -> Iterator[Line]:
    while rows := tx.all(
        "SELECT seq, known, data FROM belief_log WHERE space = ? AND seq > ? ORDER BY seq LIMIT ?", [space, seq, _PAGE]
    ):
        yield from (Line(number, known, unpack(data)) for number, known, data in rows)
        seq = rows[-1][0]


def with_key(tx: Transaction, space: str, key: str) -> Line | None:
    row = tx.one("SELECT seq, known, data FROM belief_log WHERE space = ? AND retry_key = ?", [space, _digest(key)])
    return Line(row[0], row[1], unpack(row[2])) if row else None


def append(tx: Transaction, space: str, line: Line, key: str | None) -> None:
    digest = None if key is None else _digest(key)
    tx.execute("INSERT INTO belief_log VALUES (?, ?, ?, ?, ?)", [space, line.seq, line.known, digest, pack(line.data)])


def rewrite(tx: Transaction, space: str, seq: int, data: bytes) -> None:
    tx.execute("UPDATE belief_log SET data = ? WHERE space = ? AND seq = ?", [pack(data), space, seq])


def checkpoint(tx: Transaction, space: str) -> Line | None:
    row = tx.one("SELECT seq, known, data FROM belief_checkpoints WHERE space = ?", [space])
    return Line(row[0], row[1], unpack(row[2])) if row else None


def set_checkpoint(tx: Transaction, space: str, line: Line) -> None:
    tx.execute("DELETE FROM belief_checkpoints WHERE space = ?", [space])
    tx.execute("INSERT INTO belief_checkpoints VALUES (?, ?, ?, ?)", [space, line.seq, line.known, pack(line.data)])


def _digest(key: str) -> bytes:
    return hashed(to_bytes(key), 16)


def extraction(tx: Transaction, space: str, question: str) -> str | None:
    row = tx.one("SELECT answer FROM extractions WHERE space = ? AND digest = ?", [space, _digest(question)])
    return bytes(row[0]).decode("utf-8", "replace") if row else None


def put_extraction(tx: Transaction, space: str, question: str, answer: str) -> None:
    sql = "INSERT INTO extractions VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    tx.execute(sql, [space, _digest(question), to_bytes(answer)])
