"""Works out every change to a client's files first, so that a file which cannot be read stops them all."""

import filecmp
import os
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from doxa.archive import ids
from doxa.clients import CLIENTS, HOOKED
from doxa.clients.client import Client
from doxa.clients.installation import Component, Exclusion, Hooks, Layout, Scope, Unreadable, UsersOwn, hook_commands
from doxa.errors import DoxaError
from doxa.projects import project_of


class FileChange(NamedTuple):
    path: Path
    # The file's text, or None for no file.
    before: str | None
    after: str | None
    # What is done to it, and what is left alone, in words.
    steps: list[str]
    # What is to be kept in `_copy_of` the file. None leaves that as it is.
    copy: str | None = None

    @property
    def is_needed(self) -> bool:
        return self.before != self.after


def scope_of(folder: Path, is_users: bool, flags: tuple[str, ...] = ()) -> Scope:
    project = project_of(folder)
    homes = tuple(client.home_variable for client in CLIENTS.values() if client.home_variable)
    return Scope(None if is_users else project.checkout, flags, project.root, python=_python(), home_variables=homes)


def _python() -> str:
    """One installation has several names for its interpreter. All of them give the same here."""
    names = (Path(sys.executable).parent.resolve() / name for name in ("python", "python3"))
    return str(next((one for one in names if one.is_file() and filecmp.cmp(one, sys.executable)), sys.executable))


def plan_install(clients: Iterable[Client], scope: Scope) -> list[FileChange]:
    wanted, outdated = list[Component](), list[Component]()
    for client in clients:
        usual = client.layout(scope)
        has_server = not any(_is_users_own(one) for one in (*usual.tools, *usual.outdated))
        layout = client.layout(scope._replace(has_server=has_server))
        wanted += [*layout.components, *_exclusion(client, layout, scope)]
        outdated += layout.outdated
    return _plan(wanted, outdated)


def plan_uninstall(clients: Collection[Client], scope: Scope) -> list[FileChange]:
    """A skill stays while another client uses it."""
    staying = [client for client in HOOKED.values() if client not in clients and is_installed(client, scope)]
    in_use = [component for client in staying for component in client.layout(scope).components]
    unwanted = list[Component]()
    for client in clients:
        layout = client.layout(scope)
        unwanted += [*layout.components, *layout.outdated, *_exclusion(client, layout, scope)]
    return _plan([], [component for component in unwanted if component not in in_use])


def is_installed(client: Client, scope: Scope) -> bool:
    hooks = client.layout(scope).hooks
    try:
        if isinstance(hooks, Hooks):
            return any(hook_commands(path, text_of(path)) for path in (hooks.path, *hooks.beside))
        return hooks.path.is_file()
    except (DoxaError, OSError):
        # The client cannot read that file either.
        return False


def is_on_this_machine(client: Client) -> bool:
    return client.home().is_dir() or bool(shutil.which(client.name))


def apply(changes: Sequence[FileChange], top: Path) -> None:
    """Folders below `top` that are left empty go too."""
    # A running client may have written to its files while the user read the plan.
    for path, before, *_ in changes:
        if text_of(path) != before:
            raise DoxaError(f"{path} has changed meanwhile, so doxa has changed nothing. Try again.")
        nearest = next(place for place in (path, *path.parents) if place.exists())
        if not os.access(nearest, os.W_OK):
            raise DoxaError(f"{nearest} is read-only, so doxa has changed nothing. Make it writable, and try again.")
    for path, _, after, _, copy in changes:
        if copy:
            _copy_of(path).parent.mkdir(0o700, parents=True, exist_ok=True)
            _write(_copy_of(path), copy)
        if after is not None:
            _write(path, after)
        elif path.is_symlink() and path.suffix in (".json", ".toml"):
            _write(path, "{}\n" if path.suffix == ".json" else "")
        else:
            _remove(path, top)
        if "doxa" not in (after or ""):
            _copy_of(path).unlink(missing_ok=True)


def _plan(wanted: Sequence[Component], unwanted: Sequence[Component]) -> list[FileChange]:
    paths = dict.fromkeys(component.path for component in (*wanted, *unwanted))
    return [
        _change(path, [one for one in wanted if one.path == path], [one for one in unwanted if one.path == path])
        for path in paths
    ]


def _change(path: Path, wanted: Sequence[Component], unwanted: Sequence[Component]) -> FileChange:
    """Removal does not bring back a file's own layout or its empty lists. A copy does, if all else is as it was."""
    before = text_of(path)
    after, steps = _edited(before, wanted, unwanted)
    if not wanted:
        fits, _, original = (text_of(_copy_of(path)) or "").partition("\n")
        return FileChange(path, before, original if after != before and fits == _digest(after) else after, steps)
    bare = _edited(after, (), wanted)[0]
    needs_copy = before is not None and bare != before and _edited(before, (), wanted)[0] == before
    return FileChange(path, before, after, steps, f"{_digest(bare)}\n{before}" if needs_copy else None)


def _edited(
    text: str | None, wanted: Sequence[Component], unwanted: Sequence[Component]
) -> tuple[str | None, list[str]]:
    steps = []
    for component in (*(unwanted if "doxa" in (text or "") else ()), *wanted):
        adds, before = component in wanted, text
        beside = component.beside if isinstance(component, Hooks) and adds else ()
        try:
            if any(hook_commands(path, text_of(path)) for path in beside):
                raise UsersOwn
            text = component.edited(text, adds)
        except UsersOwn:
            steps.append(f"{component.name} left as it is, since you have set this up already, or edited it")
        if text != before:
            steps.append(f"{'add' if adds else 'remove'} {component.name}")
    return text, steps


def _is_users_own(component: Component) -> bool:
    text = text_of(component.path)
    try:
        if "doxa" in (text or ""):
            component.edited(text, is_wanted=False)
    except UsersOwn:
        return True
    return False


def _exclusion(client: Client, layout: Layout, scope: Scope) -> list[Exclusion]:
    if not (scope.project and (git := project_of(scope.project).git_folder).is_dir()):
        return []
    paths = dict.fromkeys(one.path for one in layout.components if one.path.is_relative_to(scope.project))
    # Worktrees share the file, so each has its own lines.
    where = "" if scope.project == scope.main_checkout else f" in {scope.project.name}"
    lines = [f"# doxa, for {client.name}{where}", *(f"/{path.relative_to(scope.project).as_posix()}" for path in paths)]
    return [Exclusion(git / "info/exclude", "\n".join(lines) + "\n")]


def _copy_of(path: Path) -> Path:
    """It has the digest of what taking doxa's entries out would leave, and then the file's text before they came."""
    return user_state_path("doxa", appauthor=False) / "settings" / _digest(path)


def _digest(value: object) -> str:
    return ids.digest(ascii(value)).hex()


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
