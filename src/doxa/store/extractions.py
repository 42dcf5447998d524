"""A model's answers to `tell`, kept so that the same text is not sent twice."""

from hashlib import blake2b

from doxa.store.database import Transaction
from doxa.store.packing import to_bytes


def get(tx: Transaction, space: str, question: str) -> str | None:
    row = tx.one("SELECT answer FROM extractions WHERE space = ? AND digest = ?", [space, _digest(question)])
    return bytes(row[0]).decode("utf-8", "replace") if row else None


def put(tx: Transaction, space: str, question: str, answer: str) -> None:
    sql = "INSERT INTO extractions VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    tx.execute(sql, [space, _digest(question), to_bytes(answer)])


def _digest(question: str) -> bytes:
    return blake2b(to_bytes(question), digest_size=16).digest()
