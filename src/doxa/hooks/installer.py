"""Works out every change first, so that a client with a file that cannot be used is left whole as it is."""

import filecmp
import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, product
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from doxa.archive import ids
from doxa.clients import CLIENTS, HOOKED
from doxa.clients.client import Client
from doxa.clients.installation import Component, Exclusion, Hooks, Layout, Scope, UsersOwn, is_own
from doxa.clients.launch import take_option
from doxa.context.checkout import run_git
from doxa.errors import DoxaError
from doxa.projects import History, Project, project_of, user_folder
from doxa.settings import flag
from doxa.text import one_line

# What a file loses if a new one takes its place: its other names, its owner, and a mount.
_TIES = attrgetter("st_nlink", "st_uid", "st_gid", "st_dev")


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


def scope_of(folder: Path, is_users: bool) -> Scope:
    project = project_of(folder)
    homes = tuple(client.home.variable for client in CLIENTS.values() if client.home.variable)
    return Scope(None if is_users else project.checkout, project.root, python=_python(), home_variables=homes)


def _python() -> str:
    """One installation has several names for its interpreter. All of them give the same here."""
    names = (Path(sys.executable).parent.resolve() / name for name in ("python", "python3"))
    return str(next((one for one in names if one.is_file() and filecmp.cmp(one, sys.executable)), sys.executable))


def scopes_around(folder: Path) -> list[Scope]:
    """Those whose hooks store in this project's memory: each checkout's, and the user's."""
    scope = scope_of(folder, is_users=False)
    return [scope._replace(project=place) for place in (*project_of(folder).checkouts, None)]


def plan_install(clients: Collection[Client], scope: Scope) -> list[FileChange]:
    if any(client.layout(scope).hooks.path not in hook_files(client, scope) for client in clients):
        raise DoxaError("here its files are those for all your projects. Add --user, or run this in a project.")
    found = {client: _components(client, scope) for client in clients}
    outdated = [one for client in clients if not _keeps_an_edited_plugin(client, scope) for one in found[client][0]]
    return _plan([one for _, wanted in found.values() for one in wanted], outdated)


def _keeps_an_edited_plugin(client: Client, scope: Scope) -> bool:
    """It may need what a new one would make needless."""
    hooks = client.layout(scope).hooks
    return not isinstance(hooks, Hooks) and _edited(text_of(hooks.path), (), [hooks])[0] is not None


def plan_uninstall(clients: Collection[Client], scope: Scope) -> list[FileChange]:
    """What another installation uses stays: a skill that clients share, or the server and lines of all worktrees."""
    scopes, unwanted = scopes_around(scope.project or Path.cwd()), list[Component]()
    leaving = {path.resolve() for c in clients for path in hook_files(c, scope) & {c.layout(scope).hooks.path}}
    for client in clients:
        elsewhere = {client.layout(one).hooks.path.resolve() for one in scopes if scope.project and one.project}
        is_last = not any("doxa" in (text_of(path) or "") for path in elsewhere - leaving)
        unwanted += (one for one in chain(*_components(client, scope)) if is_last or one.path.name != "exclude")
    layouts = (client.layout(one) for client in HOOKED.values() for one in scopes)
    staying = (one for one in layouts if one.hooks.path.resolve() not in leaving and _commands(one, one.hooks.path))
    # One file may list the servers of several projects, each under its own keys.
    in_use = {(one.path.resolve(), getattr(one, "keys", ())) for layout in staying for one in layout.components}
    in_use |= {(path.with_name(".gitignore"), ()) for path, _ in in_use}
    return _plan([], [one for one in unwanted if (one.path.resolve(), getattr(one, "keys", ())) not in in_use])


def stray_flags(clients: Iterable[Client], scopes: Iterable[Scope], used: Mapping[str, str], kind: str = "") -> str:
    """The fault and its cure, where hooks of some kind give one of the settings that are `used` another value.

    Commands do not simply take that value, since the hooks' file may have come with a clone.
    """
    for client, scope in product(clients, scopes):
        commands = (one for path in hook_files(client, scope) for one in _commands(client.layout(scope), path))
        given = {}
        for command, name in product(commands, ("data", "space")):
            with suppress(ValueError):
                if kind in command and (value := take_option(shlex.split(command), [flag(name)])[0]):
                    given[name] = os.path.expandvars(re.sub("^~/", "$HOME/", value))
        same = {name for name, value in given.items() if used.get(name, value) in (value, os.path.realpath(value))}
        if stray := " and a ".join(flag(name) for name in given if name not in same):
            flags = " ".join(f"{flag(name)} {shlex.quote(one_line(value))}" for name, value in given.items())
            cure = f"Run {command_for('install', client, scope)} with the same {flags}, and they will."
            return f"The hooks of {client.name} have a {stray} that commands do not follow. {cure}"
    return ""


def hook_files(client: Client, scope: Scope) -> set[Path]:
    """In the home folder, some of a project's files would be the user's own."""
    hooks = client.layout(scope).hooks
    paths = {hooks.path, *(hooks.beside if isinstance(hooks, Hooks) else ())}
    users = client.layout(scope._replace(project=None)).hooks.path.resolve() if scope.project else None
    return {path for path in paths if path.resolve() != users}


def is_installed(client: Client, scope: Scope) -> bool:
    return any(_commands(client.layout(scope), path) for path in hook_files(client, scope))


def installations(client: Client, scopes: Iterable[Scope]) -> list[Scope]:
    """Where the hooks that run in these scopes are installed. A worktree may run those of the main checkout."""
    found = []
    for scope in (one for one in scopes if is_installed(client, one)):
        layout = client.layout(main := scope._replace(project=scope.project and scope.main_checkout))
        runs_mains = layout.hooks.path in hook_files(client, scope) and _commands(layout, layout.hooks.path)
        found.append(main if runs_mains else scope)
    return list(dict.fromkeys(found))


def has_leftovers(client: Client, scope: Scope) -> bool:
    """As a worktree has, whose hooks were those of the main checkout."""
    with suppress(DoxaError, OSError):
        if scope.project and not is_installed(client, scope):
            return any(change.is_needed for change in plan_uninstall([client], scope))
    return False


def command_for(verb: str, client: Client, scope: Scope) -> str:
    where = f" in {scope.project}" if scope.project not in (None, project_of(Path.cwd()).checkout) else ""
    return f"`doxa {verb} {client.name}{'' if scope.project else ' --user'}`{where}"


def clients_at_hand(folder: Path) -> list[Client]:
    """Those that are on this machine, or that doxa is installed in for this folder's project."""
    scope = scope_of(folder, is_users=False)
    return [c for c in HOOKED.values() if c.home.path.is_dir() or shutil.which(c.name) or is_installed(c, scope)]


def writable(changes: list[FileChange]) -> list[FileChange]:
    """Raises unless they all are. A file is replaced by a new one beside it, so its folder counts too."""
    for real in (change.path.resolve() for change in changes if change.is_needed):
        if not (folder := _nearest_folder(real)).is_dir():
            raise DoxaError(f"{folder} is not a folder. Move it away, and try again.")
        if locked := next((one for one in (real, folder) if one.exists() and not os.access(one, os.W_OK)), None):
            raise DoxaError(f"{locked} is read-only. Make it writable, and try again.")
    return changes


def is_unignored(path: Path) -> bool:
    """By a `!` rule, which in a `.gitignore` outranks git's file for one machine."""
    rules = run_git(".", "--no-literal-pathspecs", "check-ignore", "--verbose", "--", str(path.resolve()), seconds=60)
    return any(re.search(r":\d+:!", rule) for rule in rules)


def apply(changes: Sequence[FileChange], top: Path) -> None:
    # A running client may have written to its files while the user read the plan.
    if changed := next((change.path for change in changes if text_of(change.path) != change.before), None):
        raise DoxaError(f"{changed} has changed meanwhile, so doxa has changed nothing. Try again.")
    for path, _, after, _, copy in changes:
        if copy:
            _copy_of(path).parent.mkdir(0o700, parents=True, exist_ok=True)
            _write(_copy_of(path), copy)
        if after is None:
            _remove(path, top)
        else:
            _write(path, after)
        if "doxa" not in (after or ""):
            _copy_of(path).unlink(missing_ok=True)


def _components(client: Client, scope: Scope) -> tuple[list[Component], list[Component]]:
    """Those that an installation takes out, and those that belong to it."""
    layout = client.layout(scope)
    try:
        for one in (*layout.tools, *layout.outdated):
            if "doxa" in (text := text_of(one.path) or ""):
                one.edited(text, is_wanted=False)
    except UsersOwn:
        layout = client.layout(scope._replace(has_server=False))
    wanted = [*layout.components, *_exclusions(client, layout, scope)]
    return [*layout.outdated, *_left_by_a_move(client, scope)], wanted


def _left_by_a_move(client: Client, scope: Scope) -> Iterator[Component]:
    """What a client keeps of a project outside it, under a former path. Another project may be using that now."""
    entries = History(project_of(scope.project)).former if scope.project else []
    for root in {Path(entry.path) for entry in entries} - {scope.main_checkout}:
        former = scope._replace(project=root, main_checkout=root)
        if not any(
            is_installed(client, former._replace(project=one)) for one in Project(root, root, root / ".git").checkouts
        ):
            yield from (one for one in client.layout(former).tools if not one.path.is_relative_to(root))


def _commands(layout: Layout, path: Path) -> list[str]:
    """Those of doxa's hooks in a file. Where it cannot be read, the client runs none either."""
    with suppress(DoxaError, OSError, ValueError):
        return layout.hooks.commands(path, text_of(path))
    return []


def _plan(wanted: Sequence[Component], unwanted: Sequence[Component]) -> list[FileChange]:
    """Two paths may lead to one file, as where one client's folder of skills is a link to another's."""
    paths = {component.path.resolve(): component.path for component in (*wanted, *unwanted)}
    return [_change(path, wanted, unwanted) for path in paths.values()]


def _change(path: Path, wanted: Sequence[Component], unwanted: Sequence[Component]) -> FileChange:
    """Removal does not bring back a file's own layout or its empty lists. A copy does, if all else is as it was."""
    wanted, unwanted = ([one for one in some if one.path.resolve() == path.resolve()] for some in (wanted, unwanted))
    before = text_of(path)
    after, steps = _edited(before, wanted, unwanted)
    if after == before:
        return FileChange(path, before, after, steps)
    if not wanted:
        fits, original = _kept(path)
        return FileChange(path, before, original if fits == _digest(after) else after, steps)
    if before is None:
        return FileChange(path, before, after, steps, f"{_digest(path.resolve())}\n{_nearest_folder(path)}")
    bare = _edited(after, (), wanted)[0]
    is_new = _edited(before, (), [*wanted, *unwanted])[0] == before
    return FileChange(path, before, after, steps, f"{_digest(bare)}\n{before}" if bare != before and is_new else None)


def _edited(
    text: str | None, wanted: Sequence[Component], unwanted: Sequence[Component]
) -> tuple[str | None, list[str]]:
    steps = []
    for component in (*(unwanted if "doxa" in (text or "") else ()), *wanted):
        adds, before = component in wanted, text
        try:
            if adds and isinstance(component, Hooks):
                here = component.commands(component.path, text)
                beside = (component.commands(path, text_of(path)) for path in component.beside)
                if not all(map(is_own, here)) or (not here and any(beside)):
                    raise UsersOwn
            text = component.edited(text, adds)
        except UsersOwn:
            steps.append(f"{component.name} left as it is, since you have set this up already, or edited it")
        if text != before:
            steps.append(f"{'add' if adds else 'remove'} {component.name}")
    return text, steps


def _exclusions(client: Client, layout: Layout, scope: Scope) -> Iterator[Exclusion]:
    if not scope.project:
        return
    real = (one.path.resolve() for one in (layout.hooks, *layout.components))
    paths = dict.fromkeys(path for path in real if path.is_relative_to(scope.project))
    lines = [f"# doxa, for {client.name}", *(f"/{path.relative_to(scope.project).as_posix()}" for path in paths)]
    if has_git := (git := project_of(scope.project).git_folder).is_dir():
        yield Exclusion(git / "info/exclude", "\n".join(lines) + "\n")
    # The nearest `.gitignore` outranks all others and needs no repository, but only the skill's folder is doxa's alone.
    for path in paths:
        beside = Exclusion(path.with_name(".gitignore"), f"# doxa\n/.gitignore\n/{path.name}\n")
        text = text_of(beside.path) or "# doxa"
        awaits_git = not has_git and scope.project != Path.home().resolve() and text.startswith("# doxa")
        if awaits_git or beside.lines in text or (path.match("doxa/SKILL.md") and is_unignored(path)):
            yield beside


def _copy_of(path: Path) -> Path:
    """It has the digest of what taking doxa's entries out would leave, and then the file's text before they came.

    For a file that doxa has made, it has the digest of its real path, and then the nearest folder that was there.
    A project that was moved has it under its former path.
    """
    project = project_of(Path.cwd())
    moved = History(project).former if path.is_relative_to(project.root) else []
    places = (
        path,
        *(Path(entry.path) / path.relative_to(project.root) for entry in moved if not os.path.lexists(entry.path)),
    )
    copies = [user_folder("state") / "settings" / _digest(place) for place in places]
    return next(filter(Path.exists, copies), copies[0])


def _kept(path: Path) -> tuple[str, str]:
    return (text_of(_copy_of(path)) or "").partition("\n")[::2]


def _digest(value: object) -> str:
    return ids.digest(ascii(value)).hex()


def _nearest_folder(path: Path) -> Path:
    return next(place for place in path.resolve().parents if place.exists())


def _write(path: Path, text: str) -> None:
    """Whole or not at all, where a new file can take the old one's place. A link stays a link."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    try:
        draft.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, draft)
        draft.write_bytes(text.encode("utf-8", "surrogateescape"))
        if path.exists() and _TIES(path.stat()) != _TIES(draft.stat()):
            shutil.copyfile(draft, path)
        else:
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _remove(path: Path, top: Path) -> None:
    """With the folders that were made for it. Where those are not known, with the empty ones below `top`."""
    made_at, nearest = _kept(path)
    if made_at == _digest(path.resolve()):
        path, top = path.resolve(), Path(nearest)
    if path.suffix in (".json", ".toml") and (path.is_symlink() or path.stat().st_nlink > 1):
        _write(path, "{}\n" if path.suffix == ".json" else "")
        return
    path.resolve().unlink()
    with suppress(OSError):
        for folder in path.parents:
            if top in folder.parents:
                folder.rmdir()


def text_of(path: Path) -> str | None:
    """None where there is no such file. git's own may be in any encoding, so every byte is kept."""
    try:
        return path.read_bytes().decode("utf-8", "surrogateescape")
    except (FileNotFoundError, NotADirectoryError):
        return None
