"""Notes what a hook has yet to archive, and takes up what another has missed for a lock, a limit or a crash."""

import os
import time
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from doxa.archive import ids
from doxa.clients.events import Event
from doxa.hooks import follower, runs
from doxa.memory.backlog import Entry, archive_messages, entries, write
from doxa.records import Message, Thread
from doxa.space import Space
from doxa.text import label

# A transcript that has not changed for this long ends in a whole reply. After the second, it is no longer watched.
_AT_REST_SECONDS, _WATCHED_SECONDS = 120, 3 * 86_400


def note(space: Space, event: Event) -> None:
    """Before anything that may fail."""
    for other in event.subagents.glob("*.jsonl") if event.subagents and event.is_at_rest else ():
        if not (path := _file_for(space, other)).exists():
            write(path, Entry(Thread(), str(other), at_rest=other.stat().st_size))
    if event.messages:
        redact = space.archive.redact
        parts = ([structs.replace(part, text=label(redact(part.text))) for part in m.parts] for m in event.messages)
        messages = [Message(m.role, tuple(own), time.time()) for m, own in zip(event.messages, parts, strict=True)]
        write(space.backlog / f"{time.time_ns()}-{os.getpid()}", Entry(event.thread, messages=messages))
    elif event.transcript:
        size = event.transcript.stat().st_size if _is_settled(event) and event.transcript.is_file() else 0
        # A transcript that has an entry is watched already, and has only its rest to be noted.
        if not (path := _file_for(space, event.transcript)).exists() or size:
            write(path, Entry(event.thread, str(event.transcript), at_rest=size))


def note_archived(space: Space, event: Event, size: int) -> None:
    """A reply that had not reached the file makes it grow, and so is taken up later."""
    if event.transcript:
        entry = Entry(event.thread, str(event.transcript), read=size, archived=size * _is_settled(event))
        write(_file_for(space, event.transcript), entry)


def work_off(space: Space, own: Path | None, deadline: float) -> None:
    archive_messages(space)
    for path, entry in entries(space):
        if entry.transcript not in ("", str(own)) and time.monotonic() < deadline:
            # Another hook may have taken it, and a transcript may be gone.
            with suppress(OSError, ValueError):
                _follow(space, path, entry, deadline)


def _follow(space: Space, path: Path, entry: Entry, deadline: float) -> None:
    transcript = Path(entry.transcript)
    status = (transcript if transcript.is_file() else path).stat()
    idle = time.time() - status.st_mtime
    if not transcript.is_file() or status.st_size == entry.archived or runs.was_sent_elsewhere(entry.thread, space):
        if idle > _WATCHED_SECONDS:
            path.unlink()
        return
    is_at_rest = status.st_size == entry.at_rest or idle > _AT_REST_SECONDS
    if is_at_rest or status.st_size != entry.read:
        _, size = follower.follow_file(
            space, transcript, entry.thread, "at rest" if is_at_rest else "writing", deadline
        )
        write(path, structs.replace(entry, read=size, archived=size * is_at_rest))


def _is_settled(event: Event) -> bool:
    """A prompt's hook leaves out what the prompt will join, though the prompt may never be saved."""
    return follower.state_at(event) == "at rest"


def _file_for(space: Space, transcript: Path) -> Path:
    return space.backlog / ids.digest(os.fsencode(transcript)).hex()
