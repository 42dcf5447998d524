"""Asks a project's git checkout what has become of earlier work, since people edit files and merge branches too."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from doxa.projects import project_of

_GIT_SECONDS = 1
# A conversation's last edit may reach the disk this long after its last message.
_LAG_SECONDS = 60


class Checkout:
    """Where there is no folder or no git, nothing is known."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder) if folder else None

    @cached_property
    def branch(self) -> str:
        return project_of(self._folder).branch if self._folder else ""

    def has_merged(self, branch: str) -> bool | None:
        """Whether what is checked out has a branch's commits. None for a branch that git does not know."""
        if branch == self.branch or branch in self._merged:
            return True
        return False if branch in self._branches else None

    def changed_since(self, paths: Iterable[str], moment: float) -> list[str]:
        """A checkout touches files without changing them, so git has the last word on those that look new."""
        after, touched = moment + _LAG_SECONDS, []
        for path in dict.fromkeys(paths) if self._folder else ():
            with suppress(OSError, ValueError):
                touched += [path] if self._folder and (self._folder / path).stat().st_mtime > after else []
        if not touched or not self.branch:
            return touched
        committed = self._git("log", f"--since={after:.0f}", "--format=", "--name-only", "--relative", "--", *touched)
        edited = self._git("diff", "--name-only", "--relative", "HEAD", "--", *touched)
        untracked = self._git("ls-files", "--others", "--", *touched)
        return [path for path in touched if path in (*committed, *edited, *untracked)]

    @cached_property
    def _merged(self) -> list[str]:
        return self._git("for-each-ref", "--merged=HEAD", "--format=%(refname:short)", "refs/heads")

    @cached_property
    def _branches(self) -> list[str]:
        return self._git("for-each-ref", "--format=%(refname:short)", "refs/heads")

    def _git(self, *arguments: str) -> list[str]:
        import subprocess

        command = ["git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.quotePath=false", *arguments]
        with suppress(OSError, subprocess.SubprocessError):
            if self.branch:
                done = subprocess.run(
                    command, cwd=self._folder, capture_output=True, timeout=_GIT_SECONDS, stdin=subprocess.DEVNULL
                )
                return os.fsdecode(done.stdout).splitlines()
        return []
