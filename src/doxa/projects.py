"""Finds the project that a folder belongs to, and its space.

A path is no identity: a project moves, and another takes its place. So a project bears a random stamp, where a move
takes it along and a clone does not. The user's data folder has an entry for each stamp and path that doxa has seen.
A stamp means nothing without its entry, so no file that arrives from elsewhere can choose a space or a store.
"""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import platformdirs

from doxa.text import hashed

_STAMP_FILE, _STAMP_ATTRIBUTE = "doxa-project", "user.doxa.project"
_MOST_BYTES = 65_536


class Entry(NamedTuple):
    space: str
    path: str
    stamp: str
    # The URL of the remote, as a digest, since it may hold a password.
    origin: str
    # The spaces that the user has allowed the project's own files to name.
    allowed: list[str]
    # The settings that the user has chosen for this project: its space, and its store's folder.
    chosen: Mapping[str, str] = {}

    def save(self) -> None:
        path = _file_of(self.path, self.stamp)
        path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.parent.mkdir(0o700, exist_ok=True)
        draft = path.with_suffix(f".{os.urandom(4).hex()}")
        draft.write_text(json.dumps(self._asdict()), "utf-8")
        draft.replace(path)


class Project(NamedTuple):
    # The enclosing git checkout, or else the folder itself.
    checkout: Path
    # For a git worktree, its repository's main checkout. Otherwise the same as `checkout`.
    root: Path

    @property
    def space(self) -> str:
        return self.entry().space

    @property
    def branch(self) -> str:
        """The one that is checked out. Reading git's file is far quicker than starting git."""
        return real_branch(_text(_own_git_folder(self.checkout) / "HEAD").partition("refs/heads/")[2].strip())

    @property
    def git_folder(self) -> Path:
        return _git_folder(self.checkout)

    @property
    def checkouts(self) -> list[Path]:
        """The main one, and its worktrees."""
        links = self.git_folder.glob("worktrees/*/gitdir")
        return [self.root, *((link.parent / _text(link).strip()).parent.resolve() for link in links)]

    def owns(self, place: Path) -> bool:
        """Its worktrees and subfolders count, but no project inside it."""
        return place.is_absolute() and project_of(place).root == self.root

    def former_roots(self) -> list[Path]:
        """Where it lay before it was moved."""
        stamp = _read_stamp(self.root)
        return [Path(one.path) for one in _entries() if stamp and one.stamp == stamp != _read_stamp(Path(one.path))]

    def arrival(self) -> float:
        """When it took the place of another project at its path, as far as is known. 0 if there was none."""
        own = self.entry()
        seen = {_changed(_file_of(one.path, one.stamp)): one.space for one in _entries() if one.path == own.path}
        first = min((at for at, space in seen.items() if space == own.space), default=0)
        before = max((at for at in seen if at < first), default=0)
        # Git writes this file when it makes a repository, and never again.
        made = _changed(self.git_folder / "description")
        return before and (made if made > before else first)

    def entry(self) -> Entry:
        """Made at the first sight of this project at this path. Processes that race to it make the same one."""
        path, stamp = str(self.root), _stamp(self.root)
        if known := _load(_file_of(path, stamp)):
            return known
        remote = re.search(r'\[remote "origin"\][^\[]*?\burl *= *(\S+)', _text(_git_folder(self.root) / "config"))
        entry = Entry(_name(self.root), path, stamp, hashed(os.fsencode(remote[1]), 8).hex() if remote else "", [])
        entries = _entries()
        if earlier := _earlier(entry, entries):
            entry = entry._replace(space=earlier.space, allowed=earlier.allowed, chosen=earlier.chosen)
        elif any(other.path == path for other in entries):
            entry = entry._replace(space=_name(self.root, stamp))
        with suppress(OSError):
            entry.save()
        return entry


def real_branch(name: object) -> str:
    """Where git keeps its references in a reftable, its `HEAD` file names only a placeholder."""
    return str(name) if name and name != ".invalid" else ""


def user_folder(kind: Literal["config", "data", "state"]) -> Path:
    folder: Path = getattr(platformdirs.PlatformDirs("doxa", appauthor=False), f"user_{kind}_path")
    return folder


def project_of(folder: Path) -> Project:
    """A home folder that is a checkout holds the user's dotfiles, and not the projects under it."""
    folder, home = folder.resolve(), Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 (it never raises)
    places = (folder, *(parent for parent in folder.parents if not home.is_relative_to(parent)))
    checkout = next((path for path in places if os.path.lexists(path / ".git")), folder)
    common = _git_folder(checkout)
    if common == _own_git_folder(checkout):
        return Project(checkout, checkout)
    # A bare repository has no checkout, unless a `.git` file beside it makes its parent one.
    return Project(checkout, common.parent if common.name == ".git" or (common.parent / ".git").is_file() else common)


def _earlier(new: Entry, entries: list[Entry]) -> Entry | None:
    """The same project before a move, or before it was cloned anew. A copy is another: its original is still there."""
    alike = [entry for entry in entries if new.stamp and entry.stamp == new.stamp]
    kept = {entry.space for entry in alike if _read_stamp(Path(entry.path)) == new.stamp}
    moved = (entry for entry in alike if entry.space not in kept)
    here = (entry for entry in entries if entry.path == new.path)
    # Where a folder can bear no stamp, its path is all that there is to go by.
    renewed = (entry for entry in here if not (new.stamp and entry.stamp) or "" != new.origin == entry.origin)
    return next(moved, None) or next(renewed, None)


def _own_git_folder(checkout: Path) -> Path:
    """A worktree's or a submodule's `.git` is a file that leads to it. A bare repository is its own."""
    if link := _text(checkout / ".git").removeprefix("gitdir:").strip():
        return Path(os.path.realpath(checkout / link))
    is_bare = os.path.lexists(checkout / "HEAD") and os.path.lexists(checkout / "worktrees")
    return checkout if is_bare and not os.path.lexists(checkout / ".git") else checkout / ".git"


def _git_folder(checkout: Path) -> Path:
    """The one that all worktrees share."""
    own = _own_git_folder(checkout)
    return own.parent.parent if own.parent.name == "worktrees" and _text(own / "commondir") else own


def _read_stamp(root: Path) -> str:
    """A file in git's folder, or else an attribute of the folder itself, or else the folder's number and birth."""
    if stamp := _text(_git_folder(root) / _STAMP_FILE):
        return stamp
    with suppress(OSError, AttributeError):
        return os.getxattr(root, _STAMP_ATTRIBUTE).decode("ascii", "replace")
    with suppress(OSError):
        if birth := getattr(status := root.stat(), "st_birthtime", None):
            return f"{status.st_ino}-{birth}"
    return ""


def _stamp(root: Path) -> str:
    """Stamps a project that has no stamp. The first writer wins, and a folder that becomes a checkout keeps its own."""
    known, path = _read_stamp(root), _git_folder(root) / _STAMP_FILE
    stamp, draft = known or os.urandom(16).hex(), path.with_suffix(f".{os.urandom(4).hex()}")
    with suppress(OSError, AttributeError):
        if path.parent.is_dir() and not path.exists():
            draft.write_text(stamp)
            with suppress(OSError):
                os.link(draft, path)
            draft.unlink()
        elif not known:
            os.setxattr(root, _STAMP_ATTRIBUTE, stamp.encode(), os.XATTR_CREATE)
    return _read_stamp(root)


def _entries_folder() -> Path:
    return user_folder("data") / "projects"


def _entries() -> list[Entry]:
    return [found for found in map(_load, sorted(_entries_folder().glob("*.json"))) if found]


def _file_of(path: str, stamp: str) -> Path:
    return _entries_folder() / f"{hashed(os.fsencode(path + stamp), 12).hex()}.json"


def _load(path: Path) -> Entry | None:
    try:
        return Entry(**json.loads(_text(path)))
    except (ValueError, TypeError):
        return None


def _text(path: Path) -> str:
    """The start of a regular file, or nothing."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return os.fsdecode(file.read(_MOST_BYTES)).replace("\0", "")
    return ""


def _changed(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def _name(root: Path, stamp: str = "") -> str:
    """The digest tells two folders of one name apart."""
    name = re.sub(r"[^\w.-]+", "-", root.name).strip("-.")[:60] or "root"
    return f"{name}-{hashed(os.fsencode(str(root) + stamp), 3).hex()}"
