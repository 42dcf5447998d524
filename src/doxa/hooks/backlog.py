"""What hooks have yet to archive, so that any hook takes up what another has missed for a lock, a limit or a crash.

Each entry is a small file beside the store, since a locked store cannot say what it lacks. An entry for a transcript
holds no text of it. One for a client that has no transcript holds the event's messages, with secrets redacted.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from doxa.archive import ids
from doxa.archive.growth import keep
from doxa.clients.client import Event
from doxa.hooks import follower
from doxa.memory import imports
from doxa.records import Message, Thread
from doxa.space import Space
from doxa.store import blocks
from doxa.store.blobs import label

# A transcript that has not changed for this long ends in a whole reply. After the second, it is no longer watched.
_AT_REST_SECONDS, _WATCHED_SECONDS = 120, 3 * 86_400


class _Entry(Struct, frozen=True, omit_defaults=True):
    thread: Thread
    transcript: str = ""
    # The transcript's size when it was last read, when it was archived whole, and when its client was last at rest.
    read: int = 0
    archived: int = 0
    at_rest: int = 0
    messages: Sequence[Message] = ()


def note(space: Space, event: Event) -> None:
    """Before anything that may fail."""
    if event.messages:
        redact = space.archive.redact
        parts = ([structs.replace(part, text=label(redact(part.text))) for part in m.parts] for m in event.messages)
        messages = [Message(m.role, tuple(own), time.time()) for m, own in zip(event.messages, parts, strict=True)]
        _write(space.backlog / f"{time.time_ns()}-{os.getpid()}", _Entry(event.thread, messages=messages))
    elif event.transcript:
        size = event.transcript.stat().st_size if event.is_at_rest and event.transcript.is_file() else 0
        _write(_file_for(space, event.transcript), _Entry(event.thread, str(event.transcript), at_rest=size))


def note_archived(space: Space, event: Event, size: int) -> None:
    """A reply that had not reached the file makes it grow, and so is taken up later."""
    if event.transcript:
        entry = _Entry(event.thread, str(event.transcript), read=size, archived=size * event.is_at_rest)
        _write(_file_for(space, event.transcript), entry)


def work_off(space: Space, own: Path | None, deadline: float) -> None:
    """The oldest messages come first."""
    for path in sorted(space.backlog.glob("[0-9a-f]*")):
        # Another hook may have taken it, and a transcript may be gone.
        with suppress(OSError, ValueError):
            entry = msgspec.json.decode(path.read_bytes(), type=_Entry)
            if entry.messages:
                _keep_messages(space, path, entry)
            elif entry.transcript != str(own) and time.monotonic() < deadline:
                _follow(space, path, entry, deadline)


def _keep_messages(space: Space, path: Path, entry: _Entry) -> None:
    """Their time shows whether another hook has archived them already."""
    with space.db.write(space.name) as tx:
        thread = imports.thread_for(space, entry.thread, ())
        if path.exists() and not blocks.has_time(tx, space.name, thread.id, entry.messages[0].at or 0):
            keep(space.archive, thread, entry.messages, thread.tip)
    path.unlink()


def _follow(space: Space, path: Path, entry: _Entry, deadline: float) -> None:
    transcript = Path(entry.transcript)
    status = (transcript if transcript.is_file() else path).stat()
    idle = time.time() - status.st_mtime
    if not transcript.is_file() or status.st_size == entry.archived:
        if idle > _WATCHED_SECONDS:
            path.unlink()
        return
    is_at_rest = status.st_size == entry.at_rest or idle > _AT_REST_SECONDS
    if is_at_rest or status.st_size != entry.read:
        size = follower.follow_file(space, transcript, entry.thread, is_at_rest, deadline)[1]
        _write(path, structs.replace(entry, read=size, archived=size * is_at_rest))


def _file_for(space: Space, transcript: Path) -> Path:
    return space.backlog / ids.digest(os.fsencode(transcript)).hex()


def _write(path: Path, entry: _Entry) -> None:
    draft = path.with_name(f"writing-{os.getpid()}-{path.name}")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft.write_bytes(msgspec.json.encode(entry))
    draft.replace(path)
