"""The vectors of passages, and which passages still lack one."""

from collections.abc import Iterable
from typing import NamedTuple

from doxa.store.database import Row, Transaction

PRINTED = 2
# Meaning is compared over this many of the newest vectors.
WINDOW = 50_000
# How far from a block's ends its passages are embedded: in a message, and in a call, an output or reasoning.
_TEXT_CHARS, _OTHER_CHARS = 8000, 1500
# After a large import, what tools printed is embedded only among this many of the newest passages.
_PRINTED_PASSAGES = 10_000


class Unembedded(NamedTuple):
    """A passage. Its `rank` is 0 in a person's message, 1 in a model's, and otherwise `PRINTED`."""

    number: int
    seq: int
    start: int
    stop: int
    rank: int


def progress(tx: Transaction, space: str, model: str) -> int:
    """Up to this passage, no more vectors will come."""
    return tx.number("SELECT number FROM embedding_marks WHERE space = ? AND model = ?", [space, model])


def advance(tx: Transaction, space: str, model: str, number: int) -> None:
    tx.execute(
        "INSERT INTO embedding_marks VALUES (?, ?, ?) ON CONFLICT (space, model)"
        " DO UPDATE SET number = excluded.number WHERE excluded.number > embedding_marks.number",
        [space, model, number],
    )


def missing(tx: Transaction, space: str, model: str, after: int = 0) -> list[Unembedded]:
    """Of at most `WINDOW` later passages that are to have a vector, those that lack it. Ledgers get none."""
    after, chars = max(after, progress(tx, space, model)), (_TEXT_CHARS, _OTHER_CHARS)
    reach = "CASE WHEN b.kind = 'text' THEN ? ELSE ? END"
    rows = tx.all(
        "SELECT * FROM ("
        " SELECT p.number, p.seq, p.start, p.stop, CASE WHEN b.kind <> 'text' THEN 2 WHEN b.author = 'user' THEN 0"
        " WHEN b.author IN ('model', 'agent') THEN 1 ELSE 2 END AS place"
        " FROM passages p CROSS JOIN blocks b WHERE b.space = p.space AND b.seq = p.seq"
        " AND p.space = ? AND p.number > ? AND b.kind <> 'handoff'"
        f" AND (p.start < {reach} OR b.size - p.stop < {reach}) ORDER BY place, p.number DESC LIMIT ?"
        ") AS wanted WHERE (place < 2 OR number > (SELECT number - ? FROM index_marks WHERE space = ?)) AND NOT EXISTS"
        " (SELECT 1 FROM vectors v WHERE v.space = ? AND v.number = wanted.number AND v.model = ?)",
        [space, after, *chars, *chars, WINDOW, _PRINTED_PASSAGES, space, space, model],
    )
    return [Unembedded(*row) for row in rows]


def put(tx: Transaction, space: str, model: str, vectors: dict[int, bytes], firsts: dict[int, list[float]]) -> None:
    """A passage that was forgotten meanwhile gets none. pgvector gets its own copy of each passage's first vector."""
    tx.many(
        "INSERT INTO vectors SELECT space, number, ?, ? FROM passages WHERE space = ? AND number = ?"
        " ON CONFLICT DO NOTHING",
        [(model, data, space, number) for number, data in vectors.items()],
    )
    if firsts and has_pgvector(tx):
        sql = "UPDATE vectors SET embedding = ?::vector WHERE space = ? AND number = ? AND model = ?"
        tx.many(sql, [(str(vector), space, number, model) for number, vector in firsts.items()])


def get(tx: Transaction, space: str, model: str, numbers: Iterable[int]) -> list[tuple[int, bytes]]:
    sql = "SELECT number, data FROM vectors WHERE space = ? AND model = ? AND number IN (*)"
    return tx.among(sql, [space, model], numbers)


def newest(tx: Transaction, space: str, model: str, after: int) -> list[int]:
    """The later passages that have a vector."""
    sql = "SELECT number FROM vectors WHERE space = ? AND model = ? AND number > ? ORDER BY number DESC LIMIT ?"
    return [number for (number,) in tx.all(sql, [space, model, after, WINDOW])]


def has_pgvector(tx: Transaction) -> bool:
    sql = "SELECT 1 FROM pg_attribute WHERE attrelid = 'vectors'::regclass AND attname = 'embedding'"
    return tx.dialect == "postgres" and tx.one(sql) is not None


def nearest(tx: Transaction, space: str, model: str, query: list[float], limit: int) -> list[Row]:
    """By pgvector: the likest of the newest `WINDOW`, each with its cosine and the mean and spread of all."""
    return tx.all(
        "SELECT number, cosine, AVG(cosine) OVER (), STDDEV_POP(cosine) OVER () FROM ("
        " SELECT number, -(embedding <#> ?::vector) AS cosine FROM vectors"
        " WHERE space = ? AND model = ? AND embedding IS NOT NULL ORDER BY number DESC LIMIT ?"
        ") AS compared ORDER BY cosine DESC, number LIMIT ?",
        [str(query), space, model, WINDOW, limit],
    )
