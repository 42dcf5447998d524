"""Finds the project that a folder belongs to, and names its space."""

import os
import re
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple


class Project(NamedTuple):
    # The enclosing git checkout, or else the folder itself.
    checkout: Path
    # For a git worktree, its repository's main checkout. Otherwise the same as `checkout`.
    root: Path

    @property
    def space(self) -> str:
        return _space_of(self.root)

    @property
    def checkout_space(self) -> str:
        """Earlier releases gave a worktree this space of its own."""
        return _space_of(self.checkout)


def project_of(folder: Path) -> Project:
    folder = folder.resolve()
    checkout = next((path for path in (folder, *folder.parents) if os.path.lexists(path / ".git")), folder)
    return Project(checkout=checkout, root=_main_checkout(checkout))


def _main_checkout(checkout: Path) -> Path:
    """A worktree's `.git` is a file that leads to a folder with a `commondir`. A submodule's has none."""
    try:
        own = checkout / os.fsdecode((checkout / ".git").read_bytes()).removeprefix("gitdir:").strip()
        common = (own / os.fsdecode((own / "commondir").read_bytes()).strip()).resolve()
    except (OSError, ValueError):
        return checkout
    # A bare repository has no checkout, unless a `.git` file beside it makes its parent one.
    return common.parent if common.name == ".git" or (common.parent / ".git").is_file() else common


def _space_of(folder: Path) -> str:
    """The digest tells two folders of one name apart."""
    name = re.sub(r"[^\w.-]+", "-", folder.name).strip("-.")[:60] or "root"
    return f"{name}-{blake2b(os.fsencode(folder), digest_size=3).hexdigest()}"
