"""The files in which hooks note what they have yet to archive, since a locked store cannot say what it lacks.

An entry for a transcript holds no text of it. One for a client that has no transcript holds the event's messages, with
secrets redacted.
"""

import threading
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from doxa.archive.growth import find_thread, keep
from doxa.records import Message, Thread
from doxa.space import Space
from doxa.store import blocks

# An entry with messages is named after its time and its process, and any other by a digest.
_WITH_MESSAGES, _DRAFT = "[0-9]*-*", "writing-"
# No hook lives this long, so an older draft was left by a crash.
_DRAFT_SECONDS = 10


class Entry(Struct, frozen=True, omit_defaults=True):
    thread: Thread
    transcript: str = ""
    # The transcript's size when it was last read, when it was archived whole, and when its client was last at rest.
    read: int = 0
    archived: int = 0
    at_rest: int = 0
    messages: Sequence[Message] = ()


def write(path: Path, entry: Entry | list[str]) -> None:
    draft = path.with_name(f"{_DRAFT}{threading.get_native_id()}-{path.name}")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft.write_bytes(msgspec.json.encode(entry))
    draft.replace(path)


def entries(space: Space, names: str = "[0-9a-f]*") -> Iterator[tuple[Path, Entry]]:
    """The oldest messages come first. Another process may take an entry at any time."""
    for path in sorted(space.backlog.glob(names)):
        with suppress(OSError, ValueError):
            yield path, msgspec.json.decode(path.read_bytes(), type=Entry)


def archive_messages(space: Space) -> None:
    """Their time shows whether another process has archived them already."""
    for path, entry in entries(space, _WITH_MESSAGES):
        if entry.messages:
            with space.db.write(space.name) as tx:
                thread = find_thread(tx, space.name, entry.thread)
                if path.exists() and not blocks.has_time(tx, space.name, thread.id, entry.messages[0].at or 0):
                    keep(space.archive, thread, entry.messages, thread.tip)
            path.unlink(missing_ok=True)


def drop(space: Space, sessions: Container[str] | None) -> None:
    """The entries of these conversations, or of all, and the drafts that crashes have left."""
    for path, entry in entries(space):
        if sessions is None or entry.thread.session in sessions:
            path.unlink(missing_ok=True)
    # Nor is the rest of the project's past to come in.
    for path in space.backlog.glob("past-*") if sessions is None else ():
        write(path, [])
    for path in space.backlog.glob(f"{_DRAFT}*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _DRAFT_SECONDS:
                path.unlink()


def scrub(space: Space, change: Callable[[str], str]) -> None:
    """The caller holds the store's lock, so no message is archived meanwhile."""
    drop(space, ())
    for path, entry in entries(space):
        messages = [
            structs.replace(
                message, parts=tuple(structs.replace(part, text=change(part.text)) for part in message.parts)
            )
            for message in entry.messages
        ]
        if messages != list(entry.messages):
            write(path, structs.replace(entry, messages=messages))
