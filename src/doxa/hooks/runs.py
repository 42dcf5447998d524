"""Notes outside any store: when hooks ran, which installation answers, and which space a conversation was sent to."""

import os
import time
from contextlib import suppress
from pathlib import Path

from doxa.archive import ids
from doxa.clients.events import Event
from doxa.clients.installation import HOOK_SECONDS
from doxa.projects import project_of, user_folder
from doxa.records import Thread
from doxa.space import Space


def note(client: str, folder: Path, fault: str = "") -> None:
    _write(_file_of(client, folder), fault)


def last(client: str, folder: Path) -> tuple[float, str]:
    """When one last ran in this folder's project, or 0, and what went wrong, if anything did."""
    path = _file_of(client, folder)
    return (path.stat().st_mtime, _read(path)) if path.is_file() else (0, "")


def is_first(event: Event, scope: str) -> bool:
    """A project's hooks and the user's get each event at once. The first to claim it answers."""
    said = (event.name, event.moment, event.thread.session, event.prompt, event.call)
    claim = user_folder("state") / "hooks/claims" / ids.digest(ascii(said)).hex()
    with suppress(OSError):
        claim.parent.mkdir(0o700, parents=True, exist_ok=True)
        for old in claim.parent.iterdir():
            if time.time() - old.stat().st_mtime > HOOK_SECONDS:
                old.unlink()
    with suppress(FileExistsError), claim.open("x") as file:
        file.write(scope)
    return claim.read_text() == scope


def note_sent(thread: Thread, space: Space | None) -> None:
    """No other space then takes its transcript in. None ends that. Only digests are written."""
    session, name = thread.session or thread.parent, space.backlog.name if space else ""
    if session and _read(path := _destination_of(session)) != name:
        _write(path, name)


def was_sent_elsewhere(thread: Thread, space: Space) -> bool:
    notes = {_read(_destination_of(session)) for session in (thread.session, thread.parent)}
    return bool(notes - {"", space.backlog.name})


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text("utf-8", "replace")
    return ""


def _write(path: Path, text: str) -> None:
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_text(text, "utf-8", "replace")


def _destination_of(session: str) -> Path:
    return user_folder("state") / "sent" / ids.digest(ascii(session)).hex()


def _file_of(client: str, folder: Path) -> Path:
    return user_folder("state") / "hooks" / ids.digest(client, os.fsencode(project_of(folder).root)).hex()
