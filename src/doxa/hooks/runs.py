"""What hooks note of their own runs: for `doxa status`, and so that two installations do not both answer."""

import os
import time
from contextlib import suppress
from pathlib import Path

from doxa.archive import ids
from doxa.clients.events import Event
from doxa.clients.installation import HOOK_SECONDS
from doxa.projects import project_of, user_folder


def note(client: str, folder: Path, fault: str = "") -> None:
    with suppress(OSError):
        path = _file_of(client, folder)
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_text(fault, "utf-8", "replace")


def last(client: str, folder: Path) -> tuple[float, str]:
    """When one last ran in this folder's project, or 0, and what went wrong, if anything did."""
    path = _file_of(client, folder)
    return (path.stat().st_mtime, path.read_text("utf-8", "replace")) if path.is_file() else (0, "")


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


def _file_of(client: str, folder: Path) -> Path:
    return user_folder("state") / "hooks" / ids.digest(client, os.fsencode(project_of(folder).root)).hex()
