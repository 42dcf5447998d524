"""Asks a project's git checkout what has become of earlier work, since people edit files and merge branches too."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path

from doxa.projects import project_of, top_of

_LIST_BRANCHES = ("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
# A conversation's last edit may reach the disk this long after its last message.
_LAG_SECONDS = 60


class Checkout:
    """Where there is no folder or no git, nothing is known."""

    def __init__(self, folder: str) -> None:
        folder = top_of(folder) or folder
        self._folder, self._project = Path(folder), project_of(Path(folder)) if folder else None
        self.branch = self._project.branch if self._project else ""
        # A reftable hides the branch from anyone but git.
        self._asks_git = bool(self.branch or (self._project and (self._project.git_folder / "reftable").is_dir()))
        self._git = cache(partial(run_git, folder) if self._asks_git else lambda *_: list[str]())

    def has_merged(self, branch: str) -> bool | None:
        """Whether what is checked out has a branch's work. None where git cannot tell."""
        if branch == self.branch:
            return True
        is_merged = branch in self._git(*_LIST_BRANCHES, "--merged=HEAD") if branch in self._branches else None
        # Its worktree may hold work that is not committed.
        return None if is_merged and branch in self._in_worktrees else is_merged

    def relative(self, path: str) -> str:
        """To the top of the checkout that has it, of all the project's."""
        return min((path.removeprefix(f"{top}/") for top in self._tops), key=len, default=path)

    def changed_since(self, paths: Iterable[str], moment: float) -> list[str]:
        """A checkout touches files without changing them, so git has the last word on those that look new."""
        after, touched = moment + _LAG_SECONDS, []
        for path in dict.fromkeys(paths) if self._project else ():
            with suppress(OSError, ValueError):
                touched += [path] if (self._folder / path).stat().st_mtime > after else []
        if not touched or not self._asks_git:
            return touched
        committed = self._git("log", f"--since={after:.0f}", "--format=", "--name-only", "--relative", "--", *touched)
        edited = self._git("diff", "--name-only", "--relative", "HEAD", "--", *touched)
        untracked = self._git("ls-files", "--others", "--", *touched)
        return [path for path in touched if path in (*committed, *edited, *untracked)]

    def commits_stand(self, hashes: Iterable[str], moment: float) -> dict[str, bool]:
        """For those that git knows, by their first seven digits: whether they are on a branch, and not reverted."""
        since = f"--since={moment - _LAG_SECONDS:.0f}"
        log = "\n".join(self._git("log", "--branches", "HEAD", since, "--format=%H%n%b", "--"))
        standing = set(re.findall(r"(?m)^(\w{7})\w{33,}$", log)) - set(re.findall(r"This reverts commit (\w{7})", log))
        others = [name for name in hashes if name[:7] not in standing]
        known = self._git("rev-list", "--no-walk", "--ignore-missing", *others, "--") if others else []
        return {name[:7]: name[:7] in standing for name in (*standing, *known)}

    @cached_property
    def _tops(self) -> list[Path]:
        return [self._folder, *self._project.checkouts] if self._project else []

    @cached_property
    def _branches(self) -> list[str]:
        """Reading git's files is far quicker than starting git, but a reftable is no plain text."""
        if not (self._project and self.branch):
            return self._git(*_LIST_BRANCHES)
        git = self._project.git_folder
        refs = [f" {path.relative_to(git).as_posix()}" for path in git.glob("refs/heads/**/*") if path.is_file()]
        with suppress(OSError):
            refs += os.fsdecode((git / "packed-refs").read_bytes()).splitlines()
        return [name for ref in refs if (name := ref.partition(" refs/heads/")[2])]

    @cached_property
    def _in_worktrees(self) -> set[str]:
        return {project_of(one).branch for one in self._project.checkouts[1:]} if self._project else set()


def run_git(folder: str | Path, *arguments: str, seconds: float = 1) -> list[str]:
    import subprocess

    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.quotePath=false", *arguments]
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=seconds, stdin=subprocess.DEVNULL)
        return os.fsdecode(done.stdout).splitlines()
    return []
