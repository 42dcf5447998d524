"""Turns and excerpts. They hold places in blocks, and no quoted text."""

from collections.abc import Collection, Iterable

from msgspec import structs

from doxa.records import Excerpt, ExcerptKind, Turn
from doxa.store.blocks import leaf
from doxa.store.database import Transaction
from doxa.store.index import ON_BRANCH, Scope
from doxa.text import label

_TURNS = "SELECT thread, seq, last, outcome, at, branch FROM turns t WHERE space = ?"
_EXCERPTS = "SELECT thread, turn, seq, kind, start, stop, anchor, about, weight, at FROM excerpts b WHERE space = ?"
_IN_SCOPE = f"at >= ? AND at < ? AND ? IN (thread, '') AND (? = '' OR {ON_BRANCH})"
_NEWEST = "ORDER BY at DESC, seq DESC LIMIT ?"


def put(tx: Transaction, space: str, turns: Iterable[Turn], excerpts: Iterable[Excerpt]) -> None:
    """A turn that is there already has grown."""
    tx.many(
        "INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (space, thread, seq)"
        " DO UPDATE SET last = excluded.last, outcome = excluded.outcome, branch = excluded.branch",
        [(space, *structs.astuple(structs.replace(turn, branch=label(turn.branch)))) for turn in turns],
    )
    rows = (structs.replace(one, anchor=label(one.anchor), about=label(one.about)) for one in excerpts)
    tx.many(f"INSERT INTO excerpts VALUES ({', '.join('?' * 11)})", [(space, *structs.astuple(row)) for row in rows])


def of_thread(tx: Transaction, space: str, thread: str, limit: int = 10**9) -> list[Turn]:
    return [Turn(*row) for row in tx.all(_TURNS + " AND thread = ? ORDER BY seq LIMIT ?", [space, thread, limit])]


def count_between(tx: Transaction, space: str, thread: str, earlier: int, later: int) -> int:
    """How many turns begin after one block, and up to another."""
    sql = "SELECT COUNT(*) FROM turns WHERE space = ? AND thread = ? AND seq > ? AND seq <= ?"
    return tx.number(sql, [space, thread, earlier, later])


def holding(tx: Transaction, space: str, thread: str, seq: int) -> Turn | None:
    """The turn that a block belongs to."""
    row = tx.one(_TURNS + " AND thread = ? AND seq <= ? ORDER BY seq DESC LIMIT 1", [space, thread, seq])
    return Turn(*row) if row else None


def following(tx: Transaction, space: str, turn: Turn, limit: int) -> list[Turn]:
    rows = tx.all(_TURNS + " AND thread = ? AND seq > ? ORDER BY seq LIMIT ?", [space, turn.thread, turn.seq, limit])
    return [Turn(*row) for row in rows]


def first_blocks(tx: Transaction, space: str, thread: str) -> dict[int, str]:
    """The id of each turn's first block, by its seq."""
    sql = "SELECT t.seq, b.id FROM turns t JOIN blocks b ON b.space = t.space AND b.seq = t.seq"
    return dict(tx.all(sql + " WHERE t.space = ? AND t.thread = ?", [space, thread]))


def has_forks(tx: Transaction, space: str, thread: str) -> bool:
    """Whether a thread has several paths. This is far quicker than reading one."""
    sql = "SELECT COUNT(*) - COUNT(DISTINCT parent) FROM nodes WHERE space = ? AND thread = ?"
    return tx.number(sql, [space, thread]) > 0


def has_work(tx: Transaction, space: str, thread: str) -> bool:
    """Whether a thread has found something out, changed a file, or made more calls than a quick question takes."""
    kinds = "'finding', 'refutation', 'plan', 'change', 'branch'"
    found = f"SELECT 1 FROM excerpts WHERE space = ? AND thread = ? AND kind IN ({kinds}) LIMIT 1"
    calls = "SELECT 1 FROM blocks WHERE space = ? AND thread = ? AND kind = 'call' LIMIT 1 OFFSET 2"
    return any(tx.one(sql, [space, thread]) for sql in (calls, found))


def branches(tx: Transaction, space: str) -> list[str]:
    """Each name leads to the next in an index, which passes over all that branch's turns and commits."""
    of_a_turn = "SELECT MIN(branch) AS next FROM turns WHERE space = ? AND branch > name"
    of_a_commit = "SELECT MIN(anchor) FROM excerpts WHERE space = ? AND kind = 'branch' AND anchor > name"
    step = f"SELECT (SELECT MIN(next) FROM ({of_a_turn} UNION ALL {of_a_commit}) two) FROM names WHERE name IS NOT NULL"
    sql = f"WITH RECURSIVE names (name) AS (SELECT CAST('' AS TEXT) UNION ALL {step}) SELECT name FROM names"
    return [name for (name,) in tx.all(sql, [space, space]) if name]


def within(tx: Transaction, space: str, scope: Scope, limit: int = 10**9) -> list[Turn]:
    """Newest first, whatever the scope's author."""
    rows = tx.all(f"{_TURNS} AND {_IN_SCOPE} {_NEWEST}", [space, *scope.bounds, label(scope.branch), limit])
    return [Turn(*row) for row in rows]


def last_of_each_thread(tx: Transaction, space: str, scope: Scope) -> dict[Turn, str]:
    """In a scope, with an outcome or a change if one has that. Newest first, each with its thread's origin."""
    its_change = (
        "SELECT 1 FROM excerpts WHERE space = t.space AND thread = t.thread AND turn = t.seq AND kind = 'change'"
    )
    own = f"FROM turns t WHERE space = h.space AND thread = h.thread AND {_IN_SCOPE}"
    sql = (
        "SELECT u.thread, u.seq, u.last, u.outcome, u.at, u.branch, origin FROM threads h CROSS JOIN turns u"
        " WHERE h.space = ? AND h.at >= ? AND started < ? AND u.space = h.space AND u.thread = h.thread"
        f" AND u.seq = (SELECT seq {own} ORDER BY (outcome > 0 OR EXISTS ({its_change})) DESC, at DESC, seq DESC"
        " LIMIT 1) ORDER BY u.at DESC, u.seq"
    )
    rows = tx.all(sql, [space, scope.since, scope.until, *scope.bounds, label(scope.branch)])
    return {Turn(*turn): origin for *turn, origin in rows}


def excerpts(
    tx: Transaction, space: str, thread: str, kinds: Collection[ExcerptKind], turns: range = range(2**62)
) -> list[Excerpt]:
    """Of a thread's turns whose seqs are in this range, in order."""
    sql = _EXCERPTS + " AND thread = ? AND turn >= ? AND turn < ? AND kind IN (*) ORDER BY seq, start"
    return [Excerpt(*row) for row in tx.among(sql, [space, thread, turns.start, turns.stop], kinds)]


def anchored(tx: Transaction, space: str, kind: ExcerptKind, anchor: str, limit: int) -> list[Excerpt]:
    """Newest first."""
    sql = f"{_EXCERPTS} AND kind = ? AND anchor = ? {_NEWEST}"
    return [Excerpt(*row) for row in tx.all(sql, [space, kind, label(anchor), limit])]


def later(
    tx: Transaction, space: str, kind: ExcerptKind, anchors: Iterable[str], turn: Turn, limit: int
) -> list[Excerpt]:
    """The next with any of these anchors, of the turns after this one. The weightiest first, and then the newest."""
    sql = f"{_EXCERPTS} AND kind = ? AND at > ? AND turn <> ? AND anchor IN (*) ORDER BY at + 0 LIMIT {limit:d}"
    found = (Excerpt(*row) for row in tx.among(sql, [space, kind, turn.at, turn.seq], set(map(label, anchors))))
    return sorted(found, key=lambda one: (one.weight, one.at, one.seq), reverse=True)


def changes(tx: Transaction, space: str, path: str, limit: int, scope: Scope) -> list[Excerpt]:
    """Those to any file of this one's name, to any that may be in this `folder/`, or with no path all. Newest first."""
    in_a_folder = "about <> '' AND about LIKE ?", f"%{path}%"
    about, name = in_a_folder if path[-1:] in ("/", "") else ("anchor = ?", leaf("read", path))
    condition, values = structs.replace(scope, author="").condition()
    sql = f"{_EXCERPTS} AND kind = 'change' AND {about} AND {condition} {_NEWEST}"
    return [Excerpt(*row) for row in tx.all(sql, [space, label(name), *values, limit])]


def latest_findings(tx: Transaction, space: str, kind: ExcerptKind, limit: int) -> list[Excerpt]:
    """The excerpts of a kind that name a theory, a cause or what they repeal."""
    sql = f"{_EXCERPTS} AND kind = ? AND about <> '' {_NEWEST}"
    return [Excerpt(*row) for row in tx.all(sql, [space, kind, limit])]


def recurring(tx: Transaction, space: str, kind: ExcerptKind, least: int, limit: int) -> list[str]:
    """The anchors that occur in at least so many threads: the most widespread first, and then the newest."""
    sql = (
        "SELECT anchor FROM excerpts WHERE space = ? AND kind = ? GROUP BY anchor HAVING COUNT(DISTINCT thread) >= ?"
        " ORDER BY COUNT(DISTINCT thread) DESC, MAX(at) DESC, anchor LIMIT ?"
    )
    return [anchor for (anchor,) in tx.all(sql, [space, kind, least, limit])]
