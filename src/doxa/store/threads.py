"""Threads, how far their transcripts are archived, and what doxa has told them."""

from collections.abc import Collection, Iterable

from msgspec import Struct, structs

from doxa.records import Thread
from doxa.store.database import Row, Transaction, pack, unpack
from doxa.text import label

_TEXTS = ("client", "session", "parent", "origin", "folder", "branch", "title")
_SELECT = f"SELECT thread, {', '.join(_TEXTS)}, tip, started, at, closed FROM threads WHERE space = ?"
_BOOKMARKS_KEPT = 64
# The source of one bookmark across all transcripts. Its position is a time.
_EXPIRY = b"expiry"


class Bookmark(Struct, frozen=True, kw_only=True):
    """All of a transcript before it is archived."""

    # Of the first record after it: in a file, its offset.
    position: int
    # The thread, and the key of the last message before it.
    thread: str
    node: bytes
    # Of that first record, so that a file which was written anew is noticed.
    fingerprint: str = ""


class Told(Struct, frozen=True):
    """One occasion on which the model was told something. What `data` means is the business of `context`."""

    at: float
    occasion: str
    data: bytes


def get(tx: Transaction, space: str, ids: Iterable[str]) -> dict[str, Thread]:
    return {row[0]: _thread(row) for row in tx.among(_SELECT + " AND thread IN (*)", [space], map(label, ids))}


def of_session(tx: Transaction, space: str, session: str) -> Thread | None:
    row = tx.one(_SELECT + " AND session = ? AND session <> ''", [space, label(session)])
    return _thread(row) if row else None


def latest(tx: Transaction, space: str, limit: int = 10**9, only_own: bool = False) -> list[Thread]:
    """Newest first. With `only_own`, only conversations, and none of a subagent."""
    own = " AND tip IS NOT NULL AND COALESCE(origin, '') <> 'parent'" * only_own
    return list(map(_thread, tx.all(f"{_SELECT}{own} ORDER BY at DESC, last DESC LIMIT ?", [space, limit])))


def with_subagents(tx: Transaction, space: str, ids: Collection[str]) -> tuple[str, ...]:
    """These threads, and all that they started."""
    sessions = {thread.session for thread in get(tx, space, ids).values()} - {""}
    started = {
        name for (name,) in tx.among("SELECT thread FROM threads WHERE space = ? AND parent IN (*)", [space], sessions)
    }
    return with_subagents(tx, space, (*ids, *sorted(new))) if (new := started - set(ids)) else tuple(ids)


def note_blocks(tx: Transaction, space: str, thread: str, times: Collection[float], last: int) -> None:
    """A thread has new blocks of these times, up to the seq `last`."""
    tx.execute(
        "INSERT INTO threads (space, thread, started, at, last) VALUES (?, ?, ?, ?, ?) ON CONFLICT (space, thread)"
        " DO UPDATE SET last = CASE WHEN excluded.last > threads.last THEN excluded.last ELSE threads.last END,"
        " started = CASE WHEN excluded.started < threads.started THEN excluded.started ELSE threads.started END,"
        " at = CASE WHEN excluded.at > threads.at THEN excluded.at ELSE threads.at END",
        [space, label(thread), min(times), max(times), last],
    )


def list_all(tx: Transaction, space: str) -> None:
    """Give each thread that has blocks its row."""
    tx.execute(
        "INSERT INTO threads (space, thread, started, at, last) SELECT space, thread, MIN(at), MAX(at), MAX(seq)"
        " FROM blocks WHERE space = ? AND digest IS NOT NULL GROUP BY space, thread"
        " ON CONFLICT (space, thread) DO UPDATE SET started = excluded.started, last = excluded.last",
        [space],
    )


def describe(tx: Transaction, space: str, thread: Thread) -> None:
    """Store the fields that are set. A thread with no blocks has no row, and gets none."""
    given = structs.asdict(thread)
    fields = {name: given[name] for name in (*_TEXTS, "tip", "closed") if given[name]}
    values = [label(value) if isinstance(value, str) else value for value in fields.values()]
    if fields:
        assignments = ", ".join(f"{name} = ?" for name in fields)
        tx.execute(f"UPDATE threads SET {assignments} WHERE space = ? AND thread = ?", [*values, space, thread.id])


def set_owed(tx: Transaction, space: str, thread: str, is_owed: bool) -> None:
    tx.execute("UPDATE threads SET is_owed = ? WHERE space = ? AND thread = ?", [int(is_owed), space, thread])


def is_owed(tx: Transaction, space: str, thread: str) -> bool:
    return bool(tx.one("SELECT 1 FROM threads WHERE space = ? AND thread = ? AND is_owed = 1", [space, thread]))


def to_draw(tx: Transaction, space: str) -> tuple[str, int, int] | None:
    """A thread whose turns are not all drawn, the last block that is drawn, and its last of all. The newest first."""
    # In this form the order does not lead to the index by time, which would pass over all threads.
    sql = "SELECT thread, drawn, last FROM threads WHERE space = ? AND drawn < last ORDER BY -at LIMIT 1"
    return tx.one(sql, [space])


def note_drawn(tx: Transaction, space: str, thread: str, before: int, drawn: int) -> bool:
    """False if another writer has moved it on from `before` meanwhile."""
    sql = "UPDATE threads SET drawn = ? WHERE space = ? AND thread = ? AND drawn = ?"
    return bool(tx.execute(sql, [drawn, space, thread, before]))


def draw_again(tx: Transaction, space: str, ids: Collection[str]) -> None:
    """Drop the turns and excerpts of these threads."""
    for statement in ("DELETE FROM turns", "DELETE FROM excerpts", "UPDATE threads SET drawn = 0"):
        tx.many(f"{statement} WHERE space = ? AND thread = ?", [(space, label(thread)) for thread in ids])


def bookmarks(tx: Transaction, space: str, source: bytes) -> list[Bookmark]:
    """Oldest first."""
    sql = "SELECT position, thread, node, fingerprint FROM bookmarks WHERE space = ? AND source = ? ORDER BY position"
    return [Bookmark(**dict(zip(Bookmark.__struct_fields__, row, strict=True))) for row in tx.all(sql, [space, source])]


def set_bookmarks(tx: Transaction, space: str, source: bytes, kept: list[Bookmark]) -> None:
    tx.execute("DELETE FROM bookmarks WHERE space = ? AND source = ?", [space, source])
    rows = [(space, source, *structs.astuple(bookmark)) for bookmark in kept[-_BOOKMARKS_KEPT:]]
    tx.many("INSERT INTO bookmarks VALUES (?, ?, ?, ?, ?, ?)", rows)


def expired_until(tx: Transaction, space: str) -> int:
    """Threads that have been idle since before this time have expired."""
    return max((bookmark.position for bookmark in bookmarks(tx, space, _EXPIRY)), default=0)


def note_expiry(tx: Transaction, space: str, until: float) -> None:
    position = max(int(until), expired_until(tx, space))
    set_bookmarks(tx, space, _EXPIRY, [Bookmark(position=position, thread="", node=b"")])


def told(tx: Transaction, space: str, thread: str) -> list[Told]:
    """Oldest first."""
    sql = "SELECT at, occasion, data FROM told WHERE space = ? AND thread = ? ORDER BY number"
    return [Told(at, occasion, unpack(data)) for at, occasion, data in tx.all(sql, [space, label(thread)])]


def note_told(tx: Transaction, space: str, thread: str, new: Told) -> None:
    last = tx.number("SELECT MAX(number) FROM told WHERE space = ? AND thread = ?", [space, thread])
    row = [space, thread, last + 1, new.at, new.occasion, pack(new.data)]
    tx.execute("INSERT INTO told VALUES (?, ?, ?, ?, ?, ?)", row)


def _thread(row: Row) -> Thread:
    thread = Thread(**dict(zip(Thread.__struct_fields__, row, strict=True)))
    return structs.replace(thread, tip=bytes(thread.tip or b""))


def gone(tx: Transaction, space: str) -> list[str]:
    """Those that were forgotten, by the anchors that they have left."""
    sql = (
        "SELECT thread FROM anchors WHERE space = ? AND thread <> '' EXCEPT SELECT thread FROM threads WHERE space = ?"
    )
    return [thread for (thread,) in tx.all(sql, [space, space])]
