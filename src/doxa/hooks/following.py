"""Archives a conversation as it grows, at a cost that follows what is new.

A bookmark stands at the start of a reply. All before it is archived, and no later record can change how that reads. So
the next look starts there. Ids follow from content, so reading a record twice adds nothing.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from msgspec import Struct, structs
from xxhash import xxh3_64_hexdigest

from doxa.archive import Trail
from doxa.clients.transcripts.files import decode
from doxa.clients.transcripts.formats import Saved
from doxa.clients.transcripts.tree import Tree, in_order, leaves_the_records
from doxa.hooks import bookmarks
from doxa.hooks.bookmarks import Bookmark
from doxa.memory import Space
from doxa.memory.imports import keep
from doxa.store import threads

# A long backlog is archived in slices, so that other writers get their turn, and a hook that ends early has got on.
_SLICE_BYTES = 2_000_000
_SECONDS_FOR_SLICES = 5
_CHECKED_BYTES = 256
# A message that the user has queued holds the bookmark back, for at most this many messages.
_QUEUE_REACH = 40

# Records, each with its position in the conversation.
Records = Sequence[tuple[int, Any]]


class Progress(Struct, frozen=True, kw_only=True):
    # The key of the last archived message, or None while there is none.
    last: bytes | None
    bookmark: Bookmark | None


def follow_file(space: Space, path: Path, is_at_rest: bool, is_users_own: bool = True) -> bytes | None:
    """Archive what is new in a transcript of JSON lines, and return the key of its last message."""
    deadline, size = time.monotonic() + _SECONDS_FOR_SLICES, path.stat().st_size
    known = bookmarks.load(space, str(path))
    with path.open("rb") as file:
        end = known[-1].position if known else 0
        while True:
            end = min(end + _SLICE_BYTES, size)
            known, records = _unread(space, file, known, end)
            progress = follow(space, records, known[-1] if known else None, is_at_rest and end == size, is_users_own)
            if new := progress.bookmark:
                known.append(structs.replace(new, fingerprint=_fingerprint(file, new.position)))
            bookmarks.save(space, str(path), known)
            if end == size or time.monotonic() > deadline:
                return progress.last


def follow(space: Space, records: Records, after: Bookmark | None, is_at_rest: bool, is_users_own: bool) -> Progress:
    """Archive the records from a bookmark on. Unless the client `is_at_rest`, its last reply may be half written."""
    tree = Tree()
    for position, record in in_order(records):
        tree.read(record, position)
    *others, whole = tree.branches() or [[]]
    settled = whole if is_at_rest else _without_unfinished_end(whole)
    # A thread is named after all that comes before its first reply.
    if not (settled if after else any(saved.message.role == "assistant" for saved in whole)):
        return Progress(last=after.node if after else None, bookmark=None)
    trail = keep(space, [*others, settled], (after.thread, after.node) if after else None, is_users_own)
    return Progress(last=trail.nodes[-1].key, bookmark=_bookmark(whole, len(settled), trail))


def holds(space: Space, bookmark: Bookmark) -> bool:
    """A bookmark is void once its thread is forgotten, or the store replaced."""
    with space.db.read() as tx:
        return threads.has_node(tx, space.name, bookmark.node)


def _unread(space: Space, file: BinaryIO, known: list[Bookmark], end: int) -> tuple[list[Bookmark], Records]:
    """The bookmarks up to the last one that can be read on from, and its records. A rewind needs an earlier one."""
    back = 1
    while known:
        bookmark = known[-1]
        if (
            bookmark.position < end
            and bookmark.fingerprint == _fingerprint(file, bookmark.position)
            and holds(space, bookmark)
        ):
            records = _records(file, bookmark.position, end)
            if not leaves_the_records([record for _, record in records]):
                return known, records
        known, back = known[:-back], back * 2
    return [], _records(file, 0, end)


def _records(file: BinaryIO, start: int, end: int) -> Records:
    """A line that the client is still writing is passed over, and read whole at the next look."""
    records, position = [], file.seek(start)
    while position < end and (line := file.readline()):
        with suppress(ValueError, RecursionError):
            records.append((position, decode(line)))
        position += len(line)
    return records


def _fingerprint(file: BinaryIO, position: int) -> str:
    file.seek(position)
    return xxh3_64_hexdigest(file.readline(_CHECKED_BYTES))


def _without_unfinished_end(branch: list[Saved]) -> list[Saved]:
    count = len(branch)
    while count and (branch[count - 1].message.role == "assistant" or branch[count - 1].is_aside):
        count -= 1
    return branch[:count]


def _bookmark(branch: list[Saved], archived: int, trail: Trail) -> Bookmark | None:
    """At the last reply before which every call has its result, and every record its place."""
    candidates, open_calls, furthest = [], set[str](), -1
    for place, saved in enumerate(branch[: archived + 1]):
        role = saved.message.role
        starts_reply = place > 0 and role == "assistant" and branch[place - 1].message.role != "assistant"
        if starts_reply and not open_calls and saved.position > furthest:
            candidates.append(place)
        furthest = max(furthest, saved.position)
        if role == "user":
            open_calls.clear()
        for part in saved.message.parts:
            open_calls.add(part.call_id) if part.kind == "call" else open_calls.discard(part.call_id)
    for place in reversed(candidates):
        position, is_far_back = branch[place].position, len(branch) - place > _QUEUE_REACH
        if all(later.position >= position or (later.is_aside and is_far_back) for later in branch[place:]):
            before = trail.nodes[len(trail.nodes) - archived + place - 1]
            return Bookmark(position=position, thread=trail.thread, node=before.key)
    return None
