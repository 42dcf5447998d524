"""Says what is stored: in a store, in a space and in a thread."""

from msgspec import Struct

from doxa.clients.messages import typed, voice
from doxa.memory import pins
from doxa.space import Space
from doxa.store import Database, blocks, inventory, log, tables
from doxa.text import one_line
from doxa.times import iso

_TITLE_CHARS, _TEXTS_TRIED = 70, 12
_SPACES_NAMED = 8


class SpaceSummary(Struct, frozen=True, kw_only=True):
    name: str
    threads: int
    blocks: int
    claims: int
    pins: int
    bytes: int
    # When something was last stored, or None.
    at: str | None


class ThreadSummary(Struct, frozen=True, kw_only=True):
    thread: str
    # The start of what the user first typed.
    title: str
    blocks: int
    chars: int
    started: str
    at: str


def spaces_beside(space: Space) -> list[Space]:
    """Every space of this one's store."""
    with space.db.read() as tx:
        return [Space(space.db, name, space.settings) for name in inventory.space_names(tx)]


def summary(space: Space) -> SpaceSummary:
    with space.db.read() as tx:
        threads, size = inventory.thread_sizes(tx, space.name), inventory.stored_bytes(tx, space.name)
        believed_at = log.head(tx, space.name)[1] / 1e6
    times = [thread.last_at for thread in threads[:1]] + ([believed_at] if believed_at else [])
    return SpaceSummary(
        name=space.name,
        threads=len(threads),
        blocks=sum(thread.blocks for thread in threads),
        claims=len(space.beliefs.claims()) if believed_at else 0,
        pins=len(pins.listed(space)),
        bytes=size,
        at=iso(max(times)) if times else None,
    )


def threads(space: Space, limit: int) -> tuple[list[ThreadSummary], int]:
    """The latest ones, and how many there are."""
    with space.db.read() as tx:
        sizes = inventory.thread_sizes(tx, space.name)
        listed = [
            ThreadSummary(
                thread=size.thread,
                title=_title([block.text for block in blocks.first_said(tx, space.name, size.thread, _TEXTS_TRIED)]),
                blocks=size.blocks,
                chars=size.chars,
                started=iso(size.first_at),
                at=iso(size.last_at),
            )
            for size in sizes[:limit]
        ]
    return listed, len(sizes)


def disk_bytes(db: Database) -> int:
    """What the whole store takes."""
    if db.folder:
        return sum(file.stat().st_size for file in db.folder.glob("doxa.sqlite3*") if not file.name.endswith("-shm"))
    with db.read() as tx:
        return inventory.postgres_bytes(tx) if db.dialect == "postgres" else 0


def other_spaces(space: Space, first: str = "") -> str:
    """A sentence that names the other spaces that hold something, or nothing if there are none."""
    with space.db.read() as tx:
        names = [name for name in inventory.space_names(tx) if name != space.name and tables.is_in_use(tx, name)]
    shown = ", ".join(sorted(names, key=lambda name: name != first)[:_SPACES_NAMED])
    more = f" and {len(names) - _SPACES_NAMED:,} more" if len(names) > _SPACES_NAMED else ""
    return f"Other spaces: {shown}{more}." if names else ""


def _title(texts: list[str]) -> str:
    said = next((typed(text) for text in texts if voice(text) in ("request", "pin")), "")
    line = one_line(said[: 4 * _TITLE_CHARS])
    return line if len(line) <= _TITLE_CHARS else line[: _TITLE_CHARS - 1] + "…"
