"""Says what is stored: in a store, in a space and in a thread."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from doxa.context.instructions import list_pins
from doxa.context.items import Occasion
from doxa.context.quotes import Quoter
from doxa.records import PINS_THREAD, Thread
from doxa.space import Space
from doxa.store import Database, inventory, log, tables
from doxa.store.threads import latest
from doxa.times import iso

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
    # The client's, or else the start of the first request.
    title: str
    client: str
    session: str
    folder: str
    branch: str
    origin: str
    # The thread that started it, if that is known.
    parent: str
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
        threads=sum(one.thread != PINS_THREAD for one in threads),
        blocks=sum(thread.blocks for thread in threads),
        claims=len(space.beliefs.claims()) if believed_at else 0,
        pins=len(list_pins(space)),
        bytes=size,
        at=iso(max(times)) if times else None,
    )


def nested_threads(space: Space) -> list[tuple[Thread, str]]:
    """The latest first, each followed by those that it started, and each with its parent's id."""
    found = [thread for thread in space.read(latest) if thread.id != PINS_THREAD]
    by_session = {thread.session: thread.id for thread in found if thread.session}
    children: defaultdict[str, list[Thread]] = defaultdict(list)
    for thread in found:
        children[by_session.get(thread.parent, "") if thread.parent != thread.session else ""].append(thread)

    def below(parent: str) -> Iterator[tuple[Thread, str]]:
        for thread in children.pop(parent, ()):
            yield thread, parent
            yield from below(thread.id)

    return list(below(""))


def threads(space: Space, limit: int) -> tuple[list[ThreadSummary], int]:
    """The first of `nested_threads`, and how many there are."""
    space.draw()
    quoter = Quoter(space, Occasion(kind="start"))
    # What a client asks for itself through the proxy, such as a title, has no turn.
    found = [(one, parent) for one, parent in nested_threads(space) if one.origin != "parent" or quoter.turn(one.id)]
    sizes = {size.thread: (size.blocks, size.chars) for size in space.read(inventory.thread_sizes)}

    def summary_of(thread: Thread, parent: str) -> ThreadSummary:
        count, chars = sizes.get(thread.id, (0, 0))
        said = {name: getattr(thread, name) or "" for name in ("client", "session", "folder", "branch", "origin")}
        times = {"started": iso(thread.started), "at": iso(thread.at)}
        return ThreadSummary(
            thread=thread.id, title=quoter.title(thread), parent=parent, blocks=count, chars=chars, **said, **times
        )

    return [summary_of(*one) for one in found[:limit]], len(found)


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
