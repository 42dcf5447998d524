"""Passages, and the postings that lead from a term to them."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from msgspec import Struct, structs

from doxa.records import Block, Turn
from doxa.store.database import Transaction
from doxa.text import label

_SPACE_BITS = 40
ALL = range(1, 1 << _SPACE_BITS)
Runs = Sequence[range]
_MOST_RUNS, _FIRST_BATCH = 32, 4000
# A passage that was said, and not printed by a tool, has each term once more with this before it. It ends in this too.
SAID = "@@"
# A term of each passage that the user or another agent may have written, also once a transcript corrects its author.
INPUT = "@input"
# The turn `t` is on the branch that was checked out at its end, and on each that it committed to, as in a worktree.
ON_BRANCH = (
    "(SELECT t.branch = name OR name IN (SELECT anchor FROM excerpts e WHERE e.space = t.space AND e.thread = t.thread"
    " AND e.turn = t.seq AND kind = 'branch') FROM (SELECT CAST(? AS TEXT) AS name) asked)"
)
_ITS_TURN = "FROM turns t WHERE space = b.space AND thread = b.thread AND seq <= b.seq ORDER BY seq DESC LIMIT 1"
_SPANS_OF_A_BRANCH = """
    SELECT MIN(seq), MAX(last) FROM (SELECT thread, seq, last FROM turns WHERE space = ? AND branch = ? UNION ALL
        SELECT t.thread, t.seq, t.last FROM excerpts e CROSS JOIN turns t WHERE e.space = ? AND kind = 'branch'
        AND anchor = ? AND t.space = e.space AND t.thread = e.thread AND t.seq = e.turn) own GROUP BY thread"""
_SPANS_OF_THREADS = """
    SELECT COALESCE((SELECT MIN(seq) FROM blocks WHERE space = t.space AND thread = t.thread), last), last
    FROM threads t WHERE space = ? AND at >= ? AND started < ? AND ? IN (thread, '')"""


class Progress(NamedTuple):
    seq: int = 0
    number: int = 0
    passages: int = 0
    terms: int = 0
    space_number: int = 0
    said: int = 0


class Passage(NamedTuple):
    seq: int
    start: int
    stop: int
    # The number of its terms, and how often it has each.
    length: int
    bag: bytes


class Place(NamedTuple):
    """What ranking needs to know of a block, without its text."""

    seq: int
    id: str
    thread: str
    kind: str
    speaker: str
    at: float
    action: str
    author: str


class Scope(Struct, frozen=True, kw_only=True):
    """The blocks that a search is narrowed to."""

    since: float = -math.inf
    until: float = math.inf
    branch: str = ""
    author: str = ""
    thread: str | None = None

    @property
    def is_narrowed(self) -> bool:
        return bool(self.condition()[1])

    @property
    def bounds(self) -> tuple[float, float, str, str]:
        return self.since, self.until, label(self.thread or ""), label(self.branch)

    def condition(self) -> tuple[str, list[object]]:
        """On the block `b`, with its values."""
        given = {
            "b.at >= ?": self.since if math.isfinite(self.since) else None,
            "b.at < ?": self.until if math.isfinite(self.until) else None,
            "b.author = ?": self.author or None,
            "b.thread = ?": self.thread and label(self.thread),
            f"(SELECT {ON_BRANCH} {_ITS_TURN})": label(self.branch) or None,
        }
        given = {sql: value for sql, value in given.items() if value is not None}
        return " AND ".join(given) or "true", list(given.values())


EVERYWHERE = Scope()


def progress(tx: Transaction, space: str) -> Progress:
    row = tx.one("SELECT seq, number, passages, terms, shelf, said FROM index_marks WHERE space = ?", [space])
    return Progress(*row) if row else Progress()


def add(tx: Transaction, space: str, passages: Sequence[tuple[Passage, str]], upto: int = 0) -> None:
    """Index passages, each with its terms between spaces, and note that all blocks up to the seq `upto` are done."""
    tx.execute(
        "INSERT INTO index_marks SELECT ?, 0, 0, 0, 0, COALESCE(MAX(shelf), 0) + 1, 0 FROM index_marks WHERE true"
        " ON CONFLICT DO NOTHING",
        [space],
    )
    old = progress(tx, space)
    said = sum(terms.endswith(SAID) for _, terms in passages)
    rows = [(space, number, *passage, terms) for number, (passage, terms) in enumerate(passages, old.number + 1)]
    if tx.dialect == "sqlite":
        base = old.space_number << _SPACE_BITS
        tx.many("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)", [row[:-1] for row in rows])
        tx.many("INSERT INTO postings (rowid, terms) VALUES (?, ?)", [(base + row[1], row[-1]) for row in rows])
    else:
        tx.many("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, array_to_tsvector(string_to_array(?, ' ')))", rows)
    tx.execute(
        "UPDATE index_marks SET seq = ?, number = number + ?, passages = passages + ?, terms = terms + ?,"
        " said = said + ? WHERE space = ?",
        [max(old.seq, upto), len(passages), len(passages), sum(one.length for one, _ in passages), said, space],
    )


def remove(tx: Transaction, space: str, seqs: Iterable[int]) -> None:
    """On SQLite the postings stay, leading nowhere, until `Database.clear_erased`."""
    rows = tx.among("SELECT number, length FROM passages WHERE space = ? AND seq IN (*)", [space], seqs)
    if not rows:
        return
    for table in ("passages", "vectors"):
        tx.many(f"DELETE FROM {table} WHERE space = ? AND number = ?", [(space, number) for number, _ in rows])
    tx.execute(
        "UPDATE index_marks SET passages = passages - ?, terms = terms - ? WHERE space = ?",
        [len(rows), sum(length for _, length in rows), space],
    )
    if tx.dialect == "sqlite":
        base = progress(tx, space).space_number << _SPACE_BITS
        tx.many("INSERT INTO stale_postings VALUES (?)", [(base + number,) for number, _ in rows])


def drop_stale_postings(tx: Transaction) -> None:
    """For SQLite. A deletion must name the row's terms, and only a pass over all postings finds them."""
    if tx.one("SELECT 1 FROM stale_postings LIMIT 1"):
        rows = tx.all("SELECT doc, group_concat(term, ' ') FROM postings_read WHERE doc IN stale_postings GROUP BY doc")
        tx.many("INSERT INTO postings (postings, rowid, terms) VALUES ('delete', ?, ?)", sorted(rows))
        # A deletion only adds a marker, which spells the term once more. A full merge drops both.
        tx.execute("INSERT INTO postings (postings) VALUES ('optimize')")
        tx.execute("DELETE FROM stale_postings")


def _seqs_of(tx: Transaction, space: str, scope: Scope) -> Runs:
    """A few runs of seqs that have all of a scope's blocks, in order."""
    if not structs.replace(scope, author="").is_narrowed:
        return [ALL]
    *bounds, branch = scope.bounds
    sql, values = (_SPANS_OF_A_BRANCH, [space, branch] * 2) if branch else (_SPANS_OF_THREADS, [space, *bounds])
    if not (spans := sorted(tx.all(sql, values))):
        return [range(0)]
    # The runs end at the widest gaps between threads.
    stops = list(accumulate((last + 1 for _, last in spans), max))
    gaps = (range(stop, first) for stop, (first, _) in zip(stops, spans[1:], strict=False) if stop < first)
    widest = heapq.nlargest(_MOST_RUNS - 1, gaps, key=len)
    edges = sorted([spans[0][0], stops[-1], *(edge for gap in widest for edge in (gap.start, gap.stop))])
    return list(map(range, edges[::2], edges[1::2]))


def numbers_of(tx: Transaction, space: str, scope: Scope) -> Runs:
    """Runs of numbers that have all of a scope's passages, newest first, so that a search need not pass over others."""
    if (seqs := _seqs_of(tx, space, scope)) == [ALL]:
        return seqs
    done, runs, stop = progress(tx, space), [], ALL.stop
    # Numbers are in the order of blocks until something is forgotten, as what is left of a block gets new ones.
    order = "seq {0}, number {0}" if done.number == done.passages else "number + 0 {0}"
    end = f"SELECT number FROM passages WHERE space = ? AND seq >= column1 AND seq < column2 ORDER BY {order} LIMIT 1"
    listed = ", ".join(f"({run.start}, {run.stop})" for run in seqs)
    ends = tx.all(f"SELECT ({end.format('DESC')}), ({end.format('ASC')}) FROM (VALUES {listed}) runs", [space, space])
    for last, first in sorted(filter(all, ends), reverse=True):
        if first < stop:
            runs.append(range(first, min(stop, last + 1)))
            stop = first
    return runs


def holding(
    tx: Transaction, space: str, terms: Sequence[str], limit: int, scope: Scope = EVERYWHERE, runs: Runs = (ALL,)
) -> list[int]:
    """The newest passages that hold all these terms, or of "a b" either. A term has no quote or backslash in it."""
    (condition, values), found = scope.condition(), list[int]()
    choices = [term.split() for term in terms] + [[INPUT]] * (scope.author in ("user", "agent"))
    in_it = f" AND EXISTS (SELECT 1 FROM blocks b WHERE b.space = p.space AND b.seq = p.seq AND {condition})"
    for batch in filter(None, [runs] if tx.dialect == "sqlite" or ALL in runs else _growing_batches(runs)):
        between = " OR ".join(f"number BETWEEN {run.start} AND {run.stop - 1}" for run in batch)
        # As a range, all numbers would only lead PostgreSQL's planner away from the word index.
        within = "" if ALL in batch else f" AND ({between})"
        if tx.dialect == "sqlite":
            base = progress(tx, space).space_number << _SPACE_BITS
            sql = f"SELECT rowid - {base} AS number FROM postings WHERE postings MATCH ? AND rowid >= ? AND rowid < ?"
            only = f" AND EXISTS (SELECT 1 FROM passages p WHERE space = ? AND number = postings.rowid - {base}{in_it})"
            asked, order = " AND ".join('("' + '" OR "'.join(either) + '")' for either in choices), "rowid"
            given = [asked, base + batch[-1].start, base + batch[0].stop, *[space] * bool(values)]
        else:
            sql, only = "SELECT number FROM passages p WHERE space = ? AND lexemes @@ CAST(? AS tsquery)", in_it
            given, order = [space, " & ".join("('" + "' | '".join(either) + "')" for either in choices)], "number"
        sql += f"{within}{only * bool(values)} ORDER BY {order} DESC LIMIT ?"
        found += [number for (number,) in tx.all(sql, [*given, *values, limit - len(found)])]
        if len(found) == limit:
            break
    return found


def _growing_batches(runs: Runs) -> Iterator[Runs]:
    """PostgreSQL reads all of a batch, however soon it has found enough. So the first has few passages."""
    batch, size = list[range](), _FIRST_BATCH
    for run in runs:
        while len(run) > (room := size - sum(map(len, batch))):
            yield [*batch, run[len(run) - room :]]
            run, batch, size = run[: len(run) - room], [], size * 3
        batch.append(run)
    yield batch


def passages(tx: Transaction, space: str, numbers: Iterable[int]) -> dict[int, Passage]:
    sql = "SELECT number, seq, start, stop, length, bag FROM passages WHERE space = ? AND number IN (*)"
    return {row[0]: Passage(*row[1:]) for row in tx.among(sql, [space], numbers)}


def turns_of(tx: Transaction, space: str, seqs: Iterable[int]) -> dict[int, Turn]:
    """The turn that each of these blocks belongs to. In this form, SQLite finds each block by its key."""
    sql = (
        "SELECT b.seq, t.thread, t.seq, t.last, t.outcome, t.at, t.branch FROM blocks b CROSS JOIN turns t"
        " WHERE t.space = b.space AND t.thread = b.thread AND t.seq ="
        " (SELECT MAX(u.seq) FROM turns u WHERE u.space = b.space AND u.thread = b.thread AND u.seq <= b.seq)"
        " AND b.space = ? AND b.digest IS NOT NULL AND b.seq IN (*)"
    )
    return {seq: Turn(*turn) for seq, *turn in tx.among(sql, [space], seqs)}


def turns_asking(tx: Transaction, space: str, term: str, after: float, limit: int) -> list[Turn]:
    """The later turns in which the user has said a term, newest first."""
    found = passages(tx, space, holding(tx, space, [SAID + term], limit, Scope(author="user")))
    own = set(turns_of(tx, space, {passage.seq for passage in found.values()}).values())
    return sorted((turn for turn in own if turn.at > after), key=lambda turn: (-turn.at, turn.seq))


def of_thread(tx: Transaction, space: str, thread: str, limit: int = 10_000) -> list[int]:
    """The numbers of a thread's newest passages."""
    sql = (
        "SELECT p.number FROM blocks b JOIN passages p ON p.space = b.space AND p.seq = b.seq"
        " WHERE b.space = ? AND b.thread = ? ORDER BY b.seq DESC LIMIT ?"
    )
    return [number for (number,) in tx.all(sql, [space, label(thread), limit])]


def places(tx: Transaction, space: str, seqs: Iterable[int], scope: Scope = EVERYWHERE) -> dict[int, Place]:
    condition, values = scope.condition()
    sql = (
        "SELECT seq, id, thread, kind, speaker, at, action, author FROM blocks b"
        f" WHERE space = ? AND digest IS NOT NULL AND {condition} AND seq IN (*)"
    )
    return {row[0]: Place(*row) for row in tx.among(sql, [space, *values], seqs)}


def neighbours(tx: Transaction, space: str, place: Place | Block, reach: int) -> tuple[list[int], list[int]]:
    """The seqs of the blocks before and after one in its thread, nearest first."""
    sql = "SELECT seq FROM blocks WHERE space = ? AND thread = ? AND seq {} ? ORDER BY seq {} LIMIT ?"
    values = [space, place.thread, place.seq, reach]
    before, after = (tx.all(sql.format(*way), values) for way in (("<", "DESC"), (">", "ASC")))
    return [seq for (seq,) in before], [seq for (seq,) in after]
