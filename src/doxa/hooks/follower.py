"""Archives a conversation as it grows, at a cost that follows what is new.

A bookmark stands at the start of a reply. All before it is archived, and no later record can change how that reads. So
the next look starts there. Ids follow from content, so reading a record twice adds nothing.
"""

import json
import math
import os
import time
from contextlib import suppress
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any, BinaryIO, Literal

from msgspec import structs
from xxhash import xxh3_64_hexdigest

from doxa.archive import ids
from doxa.archive.growth import find_thread
from doxa.clients import transcripts
from doxa.clients.client import Saved, without_last_asides
from doxa.clients.events import Event, Records
from doxa.clients.messages import is_unfinished, sent_together
from doxa.errors import DoxaError
from doxa.memory import imports
from doxa.records import Thread
from doxa.space import Space
from doxa.store import blocks, nodes, threads
from doxa.store.threads import Bookmark

# A long backlog is archived in slices, so that other writers get their turn, and a hook that ends early has got on.
_SLICE_BYTES = 2_000_000
# Reading a longer line could take all of a hook's time, so only a mark of it is archived.
MAX_LINE_BYTES = 64_000_000
_CHECKED_BYTES = 256
_END_BYTES, _END_CHARS = 200_000, 30
# A message that the user has queued, or a call with no result, holds the bookmark back for at most this many messages.
_REACH = 40

# While a client is "writing", its last reply may be half written. Once "prompted", it is about to add a prompt.
# A slice is "cut" anywhere, and later records may join its last messages. So it is archived only up to its bookmark.
State = Literal["writing", "prompted", "at rest", "cut"]


def follow(space: Space, event: Event, deadline: float) -> tuple[Thread, int | None]:
    """Archive what is new in an event's conversation. Gives its thread, and the position of an `Answer`."""
    if event.records is not None:
        return _follow_records(space, event, event.records)
    if event.transcript and event.transcript.is_file():
        state = state_at(event) if event.is_at_rest and _ends_with(event.transcript, event.last_reply) else "writing"
        thread, size = follow_file(space, event.transcript, event.thread, state, deadline)
        return thread.updated(Thread(folder=event.thread.folder)), size
    return space.read(find_thread, event.thread), 0


def follow_file(space: Space, path: Path, said: Thread, state: State, deadline: float) -> tuple[Thread, int]:
    """Gives the thread of a transcript of JSON lines, and how many of its bytes were read."""
    source, size = ids.digest(os.fsencode(path)), path.stat().st_size
    known, step = space.read(threads.bookmarks, source), _SLICE_BYTES
    with path.open("rb") as file:
        if state == "at rest" and (whole := _end_at_rest(space, path, file)) and whole.position == size:
            return _thread_at(space, whole).updated(said), size
        start = end = known[-1].position if known else 0
        while True:
            end = min(end + step, size)
            known, records = _unread(file, known, end)
            base = () if known else imports.base_records(path, records)
            after = known[-1] if known else None
            said = transcripts.client_of(records).describe_path(path).updated(said)
            thread, new = _keep(space, said, records, base, after, state if end == size else "cut")
            if new:
                known.append(structs.replace(new, fingerprint=_fingerprint(file, new.position)))
                _save(space, source, known)
            if end == size and state == "at rest":
                whole = Bookmark(position=size, thread=thread.id, node=b"", fingerprint=_fingerprint(file, 0))
                _save(space, _source_of_its_end(path), [whole])
            # To stop before the bookmark has moved would leave the next look with the same work.
            if end == size or (new and new.position > start and time.monotonic() > deadline):
                return thread, end
            # Without a new bookmark the next slice starts at the same place, so it must be far longer.
            step = _SLICE_BYTES if new else 4 * step


def has_all_of(space: Space, path: Path) -> bool:
    """Whether a transcript was imported, or followed to its end. Its client's later notes do not count."""
    if imports.is_imported(space, path):
        return True
    with suppress(OSError, DoxaError), path.open("rb") as file:
        if (whole := _end_at_rest(space, path, file)) and file.seek(whole.position) <= path.stat().st_size:
            records, broken = transcripts.split(file.read())
            return not (broken or transcripts.read(records).branches)
    return False


def _end_at_rest(space: Space, path: Path, file: BinaryIO) -> Bookmark | None:
    ends = space.read(threads.bookmarks, _source_of_its_end(path))
    return next((end for end in ends if end.fingerprint == _fingerprint(file, 0)), None)


def _thread_at(space: Space, bookmark: Bookmark) -> Thread:
    return space.read(threads.get, [bookmark.thread]).get(bookmark.thread, Thread(id=bookmark.thread))


def _source_of_its_end(path: Path) -> bytes:
    """Under it, one bookmark notes where a transcript ended when its client was last at rest."""
    return ids.digest("whole", ids.digest(os.fsencode(path)))


def _follow_records(space: Space, event: Event, records: Records) -> tuple[Thread, int | None]:
    """The client keeps the position of the bookmark, and sends the records from there on."""
    said = event.thread.updated(transcripts.client_of(records).describe([r for r in records if isinstance(r[1], dict)]))
    source, start = ids.digest(said.client, said.session + event.since), records[0][0] if records else 0
    known = [one for one in space.read(threads.bookmarks, source) if one.position <= start] if start else []
    if start and not (known and known[-1].position == start):
        return said, None
    after = known[-1] if known else _joint(space, said, event.since, records)
    thread, new = _keep(space, said, records, (), after, state_at(event))
    if new:
        _save(space, source, [*known, new])
    return thread, new.position if new else start


def state_at(event: Event) -> State:
    return "writing" if not event.is_at_rest else "prompted" if event.moment == "prompt" else "at rest"


def _joint(space: Space, said: Thread, compaction: str, records: Records) -> Bookmark | None:
    """The records after a compaction go on from the last older message. An import may have brought them already."""
    source, thread = ids.digest("joint", compaction), compaction and space.read(find_thread, said)
    if thread and not space.read(threads.bookmarks, source):
        times = (saved.message.at or math.inf for branch in transcripts.read(records).branches for saved in branch)
        newer = space.read(blocks.ids_since, thread.id, min(times, default=math.inf))
        if older := list(takewhile(lambda node: newer.isdisjoint(node.blocks), space.read(nodes.path, thread.tip))):
            _save(space, source, [Bookmark(position=0, thread=thread.id, node=older[-1].key)])
    return next(iter(space.read(threads.bookmarks, source)), None)


def _keep(
    space: Space, said: Thread, records: Records, base: Records, after: Bookmark | None, state: State
) -> tuple[Thread, Bookmark | None]:
    """Archive the records from a bookmark on. What may still grow is left for a later look."""
    may_grow = state in ("writing", "cut")
    transcript = transcripts.read(records, base, may_grow)
    *others, whole = transcript.branches or [[]]
    settled = _without_last_reply(whole) if may_grow else whole
    if state != "at rest" and (client := transcripts.client_of(records)).joins_messages:
        settled = without_last_asides(settled)
        if (sent := [saved.message for saved in settled]) and is_unfinished(sent):
            settled = settled[: -len(sent_together(client.name, sent)[-1])]
    # The folder of a later record follows each `cd`.
    said = said.updated(structs.replace(transcript.thread, folder="") if after or said.folder else transcript.thread)
    if after:
        thread = _thread_at(space, after).updated(said)
    else:
        thread = space.read(find_thread, said, [saved.message for saved in whole])
    overdue = _overdue(whole)
    place = _place_for_a_bookmark([saved for saved in whole if saved not in overdue], len(settled))
    if not (settled := settled[:place] if state == "cut" else settled):
        return thread, None
    # A bookmark passes only what is archived.
    last = [*settled, *(saved for saved in overdue if saved not in settled)]
    keys = imports.keep_branches(space, thread, [*others, last], after.node if after else b"")
    new = Bookmark(position=whole[place].position, thread=thread.id, node=keys[place - 1]) if place else None
    summaries = [saved for saved in whole if saved.is_aside and new and saved.position < new.position]
    if summaries and transcripts.client_of(records).compacts_unannounced:
        with space.db.write(space.name, durable=False) as tx:
            threads.set_owed(tx, space.name, thread.id, True)
    return space.read(threads.get, [thread.id]).get(thread.id, thread), new


def _save(space: Space, source: bytes, bookmarks: list[Bookmark]) -> None:
    """Of two hooks at once the later wins, and either is right."""
    with space.db.write(space.name, durable=False) as tx:
        if threads.get(tx, space.name, [bookmarks[-1].thread]):
            threads.set_bookmarks(tx, space.name, source, bookmarks)


def _unread(file: BinaryIO, known: list[Bookmark], end: int) -> tuple[list[Bookmark], Records]:
    """The bookmarks up to the last one that can be read on from, and its records. A rewind needs an earlier one."""
    back = 1
    while known:
        bookmark = known[-1]
        if bookmark.position < end and bookmark.fingerprint == _fingerprint(file, bookmark.position):
            records = _records(file, bookmark.position, end)
            parents = transcripts.missing_parents(records)
            if not any(_comes_before(file, parent, bookmark.position) for parent in parents):
                return known, records
        known, back = known[:-back], back * 2
    return [], _records(file, 0, end)


def _comes_before(file: BinaryIO, name: str, position: int) -> bool:
    """A root's empty name always does. A parent that does not is late or lost, and no reason to read all again."""
    wanted = json.dumps(name)[1:-1].encode()
    for end in range(position, 0, -_END_BYTES):
        start = file.seek(max(0, end - _END_BYTES - len(wanted)))
        if wanted in file.read(end - start):
            return True
    return False


def _records(file: BinaryIO, start: int, end: int) -> Records:
    """A line that the client is still writing is passed over, and read whole at the next look."""
    records: list[tuple[int, Any]] = []
    file.seek(start)
    while (position := file.tell()) < end and (line := file.readline(MAX_LINE_BYTES)):
        if len(line) == MAX_LINE_BYTES:
            while line and not line.endswith(b"\n"):
                line = file.readline(MAX_LINE_BYTES)
            mark = f"[doxa: a record of {file.tell() - position:,} bytes is not archived, as it is past the limit.]"
            records.append((position, {"role": "system", "content": mark}))
        with suppress(ValueError, RecursionError):
            records.append((position, transcripts.decode(line)))
    return records


def _ends_with(path: Path, reply: str) -> bool:
    """A client may call its hook before the reply has reached the file."""
    ending = json.dumps(reply.rstrip()[-_END_CHARS:], ensure_ascii=False)[1:-1].encode("utf-8", "replace")
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        return ending in file.read()


def _fingerprint(file: BinaryIO, position: int) -> str:
    file.seek(position)
    return xxh3_64_hexdigest(file.readline(_CHECKED_BYTES))


def _without_last_reply(branch: list[Saved]) -> list[Saved]:
    """An aside that a reply follows is sent with the messages before it, like any other."""
    earlier = dropwhile(lambda saved: saved.message.role == "assistant", reversed(without_last_asides(branch)))
    return [structs.replace(saved, is_aside=False) for saved in earlier][::-1]


def _overdue(branch: list[Saved]) -> list[Saved]:
    """The messages that were queued long ago, and are still not sent."""
    sent = without_last_asides(branch)
    reach = sent[-_REACH].position if len(sent) >= _REACH else -1
    return [saved for saved in branch[len(sent) :] if saved.position < reach]


def _place_for_a_bookmark(branch: list[Saved], most: int) -> int:
    """The last reply before which every call has its result, and every record its place. 0 if there is none."""
    candidates, open_calls, furthest = [], dict[str, int](), -1
    for place, saved in enumerate(branch[: most + 1]):
        role = saved.message.role
        starts_reply = place > 0 and role == "assistant" and branch[place - 1].message.role != "assistant"
        if starts_reply and saved.position > furthest and all(at < place - _REACH for at in open_calls.values()):
            candidates.append(place)
        furthest = max(furthest, saved.position)
        if role == "user":
            open_calls.clear()
        for part in saved.message.parts:
            open_calls.update({part.call_id: place}) if part.kind == "call" else open_calls.pop(part.call_id, 0)
    for place in reversed(candidates):
        if all(later.position >= branch[place].position for later in branch[place:]):
            return place
    return 0
