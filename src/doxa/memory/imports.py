"""Brings files into a space."""

import time
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from doxa.archive import Threads, Trail
from doxa.clients import transcripts
from doxa.clients.transcripts.formats import Saved
from doxa.errors import DoxaError
from doxa.memory import Space, transfer
from doxa.store import sittings, spaces

# As clients name the MCP tools whose results only repeat the memory.
_OWN_TOOLS = [prefix + name for prefix in ("mcp__doxa__", "doxa_") for name in ("recall", "brief", "context", "why")]


class Report(Struct, frozen=True):
    file: str
    added: int
    skipped: list[str]


def list_files(paths: Sequence[Path]) -> list[tuple[Path, bool]]:
    """Each file, with whether the user named it or only its folder."""
    files = [(f, f is path) for path in paths for f in (sorted(path.rglob("*.jsonl")) if path.is_dir() else [path])]
    if not files:
        raise DoxaError(f"There is no .jsonl file under {paths[0]}. Name a transcript, or a folder of them.")
    return files


def import_file(space: Space, path: Path, is_named: bool = True) -> Report:
    """A file that holds no messages is an error if the user named it, and is skipped otherwise."""
    before, skipped = _count(space), []
    if transfer.is_export(path):
        transfer.restore(space, path)
    else:
        try:
            transcript = transcripts.read_file(path)
        except DoxaError:
            if is_named:
                raise
            return Report(str(path), 0, ["skipped: it holds no messages"])
        # Claude Code keeps its subagents' transcripts beside the user's own.
        is_users_own = path.parent.name != "subagents" and not path.name.startswith("agent-")
        keep(space, transcript.branches, None, is_users_own, path.stat().st_mtime)
        skipped = transcript.problems
    space.index.catch_up()
    return Report(str(path), _count(space) - before, skipped)


def keep(
    space: Space,
    branches: Sequence[Sequence[Saved]],
    after: tuple[str, bytes] | None,
    is_users_own: bool,
    saved_at: float | None = None,
) -> Trail:
    """Archive a transcript's branches, and return the last. The next thread starts from it, if it is the user's own."""
    for branch in branches:
        trail = Threads(space.archive, own_tools=_OWN_TOOLS).keep([saved.message for saved in branch], after)
    if is_users_own:
        at = max(filter(None, (saved.message.at for saved in branches[-1])), default=saved_at or time.time())
        with space.db.write(space.name) as tx:
            sittings.note(tx, space.name, trail.thread, trail.nodes[-1].key, at)
    return trail


def _count(space: Space) -> int:
    with space.db.read() as tx:
        return spaces.last_seq(tx, space.name)
