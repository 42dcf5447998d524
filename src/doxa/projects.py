"""Finds the project that a folder belongs to, and its space.

A path is no identity: a project moves, and another takes its place. So a project bears a random stamp, where a move
takes it along and a clone does not. The user's data folder has an entry for each stamp and path that doxa has seen.
A stamp means nothing without its entry, so no file that arrives from elsewhere can choose a space or a store.
"""

import json
import math
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import platformdirs

from doxa.text import hashed, placed

_STAMP_FILE, _STAMP_ATTRIBUTE = "doxa-project", "user.doxa.project"
_MOST_BYTES = 65_536


class Entry(NamedTuple):
    # The project's own. All entries of one project have the same, whichever space the user chooses.
    space: str
    path: str
    stamp: str
    # Its remote, as `remote_at` names it.
    origin: str
    # When doxa first saw it here, and when git had made its repository.
    seen: float
    made: float = 0
    # Its folder's. A copy has its original's stamp, but another number.
    inode: int = 0
    # The spaces that the user has allowed the project's own files to name.
    allowed: Sequence[str] = ()
    # The settings that the user has chosen for this project: its space, and its store's folder.
    chosen: Mapping[str, str] = {}

    def is_of(self, other: "Entry") -> bool:
        """Whether both are one project's. An older entry has the chosen space in place of its own."""
        return self.space == other.space and (self.stamp == other.stamp or self.space != self.chosen.get("space"))

    def is_there(self) -> bool:
        return _read_stamp(Path(self.path)) == self.stamp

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
    # The one that all its worktrees share.
    git_folder: Path

    @property
    def space(self) -> str:
        return self.entry().space

    @property
    def branch(self) -> str:
        """The one that is checked out. Reading git's file is far quicker than starting git."""
        return real_branch(_text(_own_git_folder(self.checkout) / "HEAD").partition("refs/heads/")[2].strip())

    @property
    def checkouts(self) -> list[Path]:
        """The main one, and its worktrees."""
        links = self.git_folder.glob("worktrees/*/gitdir")
        return [self.root, *((link.parent / _text(link).strip()).parent.resolve() for link in links)]

    def owns(self, place: Path) -> bool:
        """Its worktrees and subfolders count, but no project inside it."""
        return place.is_absolute() and project_of(place).root == self.root

    def entry(self) -> Entry:
        """Made at the first sight of this project at this path. Processes that race to it make the same one."""
        path, stamp, origin = str(self.root), _stamp(self.root), remote_at(_remote_url(self.root))
        known = _load(_file_of(path, stamp))
        if known and origin in ("", known.origin):
            return known
        inode = self.root.stat().st_ino if self.root.is_dir() else 0
        new = Entry(_name(self.root), path, stamp, origin, time.time(), _made(self.root), inode)
        entry = known._replace(origin=origin) if known else _placed(new)
        with suppress(OSError):
            entry.save()
        return entry


class History:
    """Where a project has lain, and when, as far as doxa has seen."""

    def __init__(self, project: Project) -> None:
        self._project, self.present, entries = project, project.entry(), _entries()
        self._others = [one for one in entries if not one.is_of(self.present)]
        # Its entries from before it was moved, or cloned anew.
        self.former = [one for one in entries if one.is_of(self.present) and not one.is_there()]

    def periods_in(self, place: Path) -> list[tuple[float, float]]:
        """From when until when a folder was the project's. A worktree may lie outside all of its paths."""
        around = [one for one in (self.present, *self.former) if place.is_relative_to(one.path)]
        if not around:
            return [self._period(self.present)] if self._project.owns(place) else []
        periods = [self._period(one) for one in around if self._had(Path(one.path), place.relative_to(one.path))]
        # A folder may have been a project of its own until `git init` was run above it.
        inner = (Path(one.path) for one in self._others if Path(self.present.path) in Path(one.path).parents)
        since = self.present.made * any(map(place.is_relative_to, inner))
        return [(max(start, since), end) for start, end in periods]

    def _had(self, root: Path, inside: Path) -> bool:
        """A project inside it that is gone has left an entry, or a submodule's repository."""
        gone = [one for one in (inside, *inside.parents) if not (self._project.root / one).exists()]
        has_entry = any(root / one == Path(other.path) for one in gone for other in self._others)
        is_submodule = any((self._project.git_folder / "modules" / one / "HEAD").is_file() for one in gone)
        return self._project.owns(self._project.root / inside) and not (has_entry or is_submodule)

    def _period(self, entry: Entry) -> tuple[float, float]:
        """Where nothing shows when one project took another's place, the time in doubt is neither's."""
        others = [one for one in self._others if one.path == entry.path]
        before = max((one.seen for one in others if one.seen < entry.seen), default=0)
        arrivals = [min(one.made, one.seen) for one in others if one.seen > entry.seen]
        if entry is not self.present and Path(entry.path).exists():
            arrivals.append(_made(Path(entry.path)))
        if entry.path != self.present.path and entry.seen < self.present.seen:
            arrivals.append(self.present.seen)
        since = entry.made if entry.made > before else entry.seen
        return before and since, max(entry.seen, min(arrivals, default=math.inf))


def remote_at(url: str) -> str:
    """One name for all URLs of a remote. It is a digest, since a URL may hold a password."""
    if found := re.fullmatch(r"\w+://(?:.*@)?([^/:]+)(?::\d+)?/(.*)|(?:.*@)?([^/:]{2,}):(?!//)/?(.*)", url.lower()):
        # Some servers have a host for ssh, or a folder that only one protocol names.
        url = re.sub(r"^(?:www|ssh|altssh)\.|/(?:v3|_git|scm)(?=/)", "", "/".join(filter(None, found.groups())))
    name = url.removeprefix("file://").rstrip("/").removesuffix(".git").rstrip("/")
    return name and hashed(os.fsencode(name), 8).hex()


def real_branch(name: object) -> str:
    """Where git keeps its references in a reftable, its `HEAD` file names only a placeholder."""
    return str(name) if name and name != ".invalid" else ""


def user_folder(kind: Literal["config", "data", "state"]) -> Path:
    return Path(getattr(platformdirs.PlatformDirs("doxa", appauthor=False), f"user_{kind}_path"))


def project_of(folder: Path) -> Project:
    """A home folder that is a checkout holds the user's dotfiles, and not the projects under it."""
    folder, home = folder.resolve(), Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 (it never raises)
    places = (folder, *(parent for parent in folder.parents if not home.is_relative_to(parent)))
    checkout = next((path for path in places if os.path.lexists(path / ".git")), folder)
    common = _git_folder(checkout)
    # A bare repository has no checkout, unless a `.git` file beside it makes its parent one.
    main = common.parent if common.name == ".git" or (common.parent / ".git").is_file() else common
    return Project(checkout, checkout if common == _own_git_folder(checkout) else main, common)


@lru_cache(maxsize=256)
def top_of(folder: str) -> str:
    """The checkout that a thread's folder lies in. A hidden folder may have held a worktree, so it stands alone."""
    with suppress(OSError, RuntimeError, ValueError):
        # A project that has moved has left its entry.
        former = () if Path(folder).exists() else (one.path for one in _entries() if not Path(one.path).exists())
        for top in (str(project_of(Path(folder)).checkout), *sorted(former, reverse=True)):
            if folder.startswith(f"{top}/") and "/." not in folder.removeprefix(top):
                return top
    return folder.rstrip("/")


def from_the_top(folder: str, path: str) -> str:
    """A path that was used in a folder, as it reads in any checkout of the project."""
    return (f"{placed(folder, path)}/".removeprefix(f"{top_of(folder)}/")[:-1] or ".") if folder else path


def _placed(new: Entry) -> Entry:
    """It takes over the space of the project that it was before, if there is one."""
    entries = [entry for entry in _entries() if (entry.path, entry.stamp) != (new.path, new.stamp)]
    entries.sort(key=lambda entry: entry.seen, reverse=True)
    if earlier := _before_a_move(new, entries) or _before_a_new_clone(new, entries) or _before_git_init(new, entries):
        return new._replace(space=earlier.space, allowed=earlier.allowed, chosen=earlier.chosen)
    is_path_taken = any(entry.path == new.path for entry in entries)
    return new._replace(space=_name(Path(new.path), new.stamp)) if is_path_taken else new


def _before_a_move(new: Entry, entries: list[Entry]) -> Entry | None:
    """A copy is another project: its original is still there. Both have one stamp, and either may move later."""
    alike = [entry for entry in entries if new.stamp and entry.stamp == new.stamp]
    kept = {entry.space for entry in alike if entry.is_there()}
    gone = [entry for entry in alike if entry.space not in kept]
    likely = [one for one in gone if one.inode == new.inode] or [one for one in gone if one.origin == new.origin]
    return next(iter(likely if likely or kept else gone), None)


def _before_a_new_clone(new: Entry, entries: list[Entry]) -> Entry | None:
    """Where a folder can bear no stamp, its path is all that there is to go by."""
    # An older entry has the digest of the URL as it is written.
    origins = (new.origin, hashed(os.fsencode(_remote_url(Path(new.path))), 8).hex()) if new.origin else ()
    for entry in (one for one in entries if one.path == new.path):
        has_moved_on = any(one.is_of(entry) and one.origin not in origins and one.is_there() for one in entries)
        if not (new.stamp and entry.stamp) or (entry.origin in origins and not has_moved_on):
            return entry
    return None


def _before_git_init(new: Entry, entries: list[Entry]) -> Entry | None:
    """The only folder inside a new checkout that was a project of its own."""
    inside = [one for one in entries if Path(new.path) in Path(one.path).parents and one.is_there()]
    joined = [one for one in inside if project_of(Path(one.path)).root == Path(new.path)]
    return joined[0] if len(joined) == 1 else None


def _remote_url(root: Path) -> str:
    """That of `origin`, or else of the first."""
    urls = dict(re.findall(r'\[remote "(.*)"\][^\[]*?\burl *= *"?([^"\r\n]*)', _text(_git_folder(root) / "config")))
    return urls.get("origin") or next(iter(urls.values()), "")


def _made(root: Path) -> float:
    """Git writes this file when it makes a repository, and never again."""
    with suppress(OSError):
        return (_git_folder(root) / "description").stat().st_mtime
    return 0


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


def _entries() -> list[Entry]:
    return [found for found in map(_load, sorted(user_folder("data").glob("projects/*.json"))) if found]


def _file_of(path: str, stamp: str) -> Path:
    return user_folder("data") / f"projects/{hashed(os.fsencode(path + stamp), 12).hex()}.json"


def _load(path: Path) -> Entry | None:
    try:
        return Entry(**{"seen": path.stat().st_mtime} | json.loads(_text(path)))
    except (OSError, ValueError, TypeError):
        return None


def _text(path: Path) -> str:
    """The start of a regular file, or nothing."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return os.fsdecode(file.read(_MOST_BYTES)).replace("\0", "")
    return ""


def _name(root: Path, stamp: str = "") -> str:
    """The digest tells two folders of one name apart."""
    name = re.sub(r"[^\w.-]+", "-", root.name).strip("-.")[:60] or "root"
    return f"{name}-{hashed(os.fsencode(str(root) + stamp), 3).hex()}"
