"""Works out every change to a client's files first, so that a file which cannot be read stops them all."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from doxa.clients.client import Client
from doxa.clients.documents import Unreadable
from doxa.clients.installation import Component, Hooks, Scope, UsersOwn, WholeFile, hook_commands
from doxa.errors import DoxaError
from doxa.projects import project_of


class FileChange(NamedTuple):
    component: Component
    # The file's text, or None for no file.
    before: str | None
    after: str | None
    is_users_own: bool = False

    @property
    def is_needed(self) -> bool:
        return self.before != self.after


def plan(components: Iterable[Component], adds: bool) -> list[FileChange]:
    changes = []
    for component in components:
        before = text_of(component.path)
        beside = component.beside if isinstance(component, Hooks) and adds else ()
        try:
            if any(hook_commands(path, text_of(path)) for path in beside):
                raise UsersOwn
            after = component.added(before) if adds else component.removed(before)
            changes.append(FileChange(component, before, after))
        except UsersOwn:
            changes.append(FileChange(component, before, before, is_users_own=True))
    return changes


def apply(changes: Sequence[FileChange], top: Path) -> None:
    """Folders below `top` that are left empty go too."""
    # A running client may have written to its files while the user read the plan.
    for change in changes:
        path = change.component.path
        if text_of(path) != change.before:
            raise DoxaError(f"{path} has changed meanwhile, so doxa has changed nothing. Try again.")
        nearest = next(place for place in (path, *path.parents) if place.exists())
        if not os.access(nearest, os.W_OK):
            raise DoxaError(f"{nearest} is read-only, so doxa has changed nothing. Make it writable, and try again.")
    for change in changes:
        path = change.component.path
        if change.after is not None:
            _write(path, change.after)
        elif path.is_symlink() and path.suffix in (".json", ".toml"):
            _write(path, "{}\n" if path.suffix == ".json" else "")
        else:
            _remove(path, top)


def _write(path: Path, text: str) -> None:
    """Whole or not at all. A link, as into a folder of dotfiles, stays a link."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    try:
        draft.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, draft)
        # Half a surrogate pair, which JSON can hold, goes back as the escape that it came as.
        draft.write_bytes(text.encode("utf-8", "backslashreplace"))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _remove(path: Path, top: Path) -> None:
    path.unlink()
    with suppress(OSError):
        for folder in path.parents:
            if top in folder.parents:
                folder.rmdir()


def text_of(path: Path) -> str | None:
    """None where there is no such file."""
    try:
        return path.read_bytes().decode("utf-8")
    except FileNotFoundError:
        return None
    except UnicodeError:
        raise Unreadable(path, "is not UTF-8") from None


def has_project_hooks(client: Client, folder: Path) -> bool:
    project = project_of(folder)
    try:
        hooks = client.layout(Scope(project.checkout, main_checkout=project.root)).hooks
        if isinstance(hooks, WholeFile):
            return hooks.path.is_file()
        return any(hook_commands(path, text_of(path)) for path in (hooks.path, *hooks.beside))
    except (DoxaError, OSError):
        # The client cannot read that file either.
        return False
