"""Finds blocks by the file or the command that they are about, and tells which of them are outdated."""

from collections.abc import Iterable

from doxa.patterns import deferred
from doxa.records import Block
from doxa.store import blocks
from doxa.store.blocks import MANY_FILES, leaf, without_cd
from doxa.store.database import Transaction
from doxa.store.index import EVERYWHERE, Scope, in_scope
from doxa.text import label, may_cover, same_file

# What only chooses the part of a command's output that is shown.
_SHOWING = deferred(r"(?<!\s)\s*(?:2>&1|\|&?\s*(?:head|tail|tee|cat)\b)[^;&\n]*\Z")
_RUNS_SEARCHED = 5000


def of_path(tx: Transaction, space: str, path: str, limit: int = 10**9, scope: Scope = EVERYWHERE) -> list[Block]:
    """A file's versions, oldest first: the output of each read, and the call of each change.

    Past the limit, the first and the latest, which matter more than those in between.
    """
    seqs = in_scope(tx, space, scope, (seq for seq, *_ in _versions(tx, space, path)))
    seqs = seqs if len(seqs) <= limit else seqs[:1] + seqs[len(seqs) - limit + 1 :]
    return [block for _, block in sorted(blocks.by_seq(tx, space, seqs).items())]


def of_command(tx: Transaction, space: str, command: str, limit: int, scope: Scope = EVERYWHERE) -> list[Block]:
    """The outputs of a command, newest first. It may have run after a `cd`, or into `tail`."""
    core = _core(label(command.strip()))
    runs = [(seq, _core(subject)) for seq, _, subject, _ in _runs(tx, space, core, 0)]
    exact = [seq for seq, run in runs if run == core]
    seqs = exact or [seq for seq, run in runs if " " in core and run.startswith(core + " ")]
    seqs = in_scope(tx, space, scope, seqs)
    return [block for _, block in sorted(blocks.by_seq(tx, space, seqs[:limit]).items(), reverse=True)]


def latest_run(tx: Transaction, space: str, output: Block) -> str | None:
    """The id of the newest output of the same command, if this output is not it."""
    later, core = _runs(tx, space, output.subject, output.seq), _core(output.subject)
    return next((block for _, block, subject, call in later if _core(subject) == core and call != output.call), None)


def outdated(tx: Transaction, space: str, ids: Iterable[str]) -> dict[str, str]:
    """For each of these blocks that shows a file which may have been changed later, the id of the newest change.

    One that names the file comes before one over many files, such as a formatter's, which tells a reader little.
    """
    ids = list(ids)
    by_tool = "SELECT id, seq, subject FROM blocks WHERE space = ? AND action IN ('read', 'write') AND id IN (*)"
    by_shell = (
        "SELECT b.id, b.seq, u.path FROM blocks b JOIN file_uses u ON u.space = b.space AND u.seq = b.seq"
        " WHERE b.space = ? AND u.is_change = 0 AND b.id IN (*)"
    )
    shown = [*tx.among(by_tool, [space], ids), *tx.among(by_shell, [space], ids)]
    if not shown:
        return {}
    sweeping = _uses(tx, space, MANY_FILES)
    newest = {}
    for path in {path for *_, path in shown}:
        named = [(seq, block) for seq, block, is_change in _versions(tx, space, path) if is_change]
        swept = [(seq, block) for seq, block, is_change, glob in sweeping if is_change and may_cover(glob, path)]
        newest[path] = max(swept, default=(0, "")), max(named, default=(0, ""))
    return {block: change for block, seq, path in shown for later, change in newest[path] if later > seq}


def _versions(tx: Transaction, space: str, path: str) -> list[tuple[int, str, bool]]:
    """Each one's `seq` and id, and whether it is a change."""
    path = label(path)
    rows = tx.all(
        "SELECT seq, id, action, kind, subject, call_block, failed FROM blocks"
        " WHERE space = ? AND leaf = ? AND leaf <> '' AND action <> 'run' AND digest IS NOT NULL",
        [space, leaf("read", path)],
    )
    refused = {call for *_, call, failed in rows if failed}
    by_tool = [
        (seq, block, action != "read", subject)
        for seq, block, action, kind, subject, _, failed in rows
        if kind == ("output" if action == "read" else "call") and not (failed or block in refused)
    ]
    found = [*by_tool, *_uses(tx, space, leaf("read", path))]
    return sorted({(seq, block, is_change) for seq, block, is_change, other in found if same_file(path, other)})


def _uses(tx: Transaction, space: str, name: str) -> list[tuple[int, str, bool, str]]:
    """A patch that was refused has changed nothing. A script that failed may have."""
    rows = tx.all(
        "SELECT b.seq, b.id, u.is_change, u.path, b.action, b.leaf FROM file_uses u"
        " JOIN blocks b ON b.space = u.space AND b.seq = u.seq WHERE u.space = ? AND u.leaf = ?",
        [space, name],
    )
    patches = {block: first_file for _, block, _, _, action, first_file in rows if action == "edit"}
    failures = "SELECT call_block FROM blocks WHERE space = ? AND failed = 1 AND leaf <> '' AND leaf IN (*)"
    refused = {call for (call,) in tx.among(failures, [space], set(patches.values())) if call in patches}
    return [(seq, block, bool(is_change), path) for seq, block, is_change, path, *_ in rows if block not in refused]


def _runs(tx: Transaction, space: str, command: str, after: int) -> list[tuple[int, str, str, str]]:
    """The outputs of commands with the same first word, newest first."""
    return tx.all(
        "SELECT seq, id, subject, call_block FROM blocks WHERE space = ? AND leaf = ? AND leaf <> '' AND seq > ?"
        " AND action = 'run' AND kind = 'output' AND digest IS NOT NULL ORDER BY seq DESC LIMIT ?",
        [space, leaf("run", command), after, _RUNS_SEARCHED],
    )


def _core(command: str) -> str:
    return _SHOWING.sub("", without_cd(command), count=1)
