"""Finds blocks by the file or the command that they are about, and tells which of them are outdated."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby, islice, tee
from typing import NamedTuple

from doxa.patterns import deferred
from doxa.projects import from_the_top
from doxa.records import BY_TIME, Block
from doxa.store import blocks, threads
from doxa.store.blocks import MANY_FILES, leaf, without_cd
from doxa.store.database import Transaction, lazily
from doxa.store.index import EVERYWHERE, Scope
from doxa.text import label, may_cover, placed, same_file

# What only chooses the part of a command's output that is shown.
_SHOWING = deferred(r"(?<!\s)\s*(?:2>&1|\|&?\s*(?:head|tail|tee|cat)\b)[^;&\n]*\Z")
_RUNS_SEARCHED = 5000
# A call's output follows soon. Without the limit, PostgreSQL would read all later blocks of the thread.
_NOT_REFUSED = (
    "COALESCE((SELECT failed FROM (SELECT failed, call_block FROM blocks WHERE space = b.space AND thread = b.thread"
    " AND seq > b.seq ORDER BY seq LIMIT 100) later WHERE call_block = b.id LIMIT 1), 0) = 0"
)
# Where the paths of the block `b` start. An output's are its call's.
_FOLDER = (
    "COALESCE((SELECT NULLIF(folder, '') FROM blocks WHERE space = b.space AND id = b.call_block),"
    " NULLIF(b.folder, ''), (SELECT folder FROM threads WHERE space = b.space AND thread = b.thread), '')"
)
# A file is a block's subject, or a further use. A refused patch has changed nothing, but a failed script may have.
# With the conditions in a subquery, neither database tests them on more rows than it gives.
_ON_FILES = f"""
    SELECT at, seq, path, (SELECT id FROM blocks b WHERE space = u.space AND seq = u.seq AND {{condition}} AND CASE
        WHEN is_subject = 0 AND action <> 'edit' THEN true
        WHEN action = 'read' THEN kind = 'output' AND failed = 0
        WHEN action <> 'run' AND kind = 'call' THEN {_NOT_REFUSED} END),
    (SELECT {_FOLDER} FROM blocks b WHERE space = u.space AND seq = u.seq)
    FROM (SELECT space, leaf, at, seq, subject AS path, 1 AS is_subject FROM blocks
        UNION ALL SELECT space, leaf, at, seq, path, 0 FROM file_uses) u
    WHERE space = ? AND leaf = ? AND leaf <> '' AND at >= ? AND at <= ? ORDER BY at {{order}}, seq {{order}} LIMIT ?"""


class _Use(NamedTuple):
    """A block that shows or changes a file."""

    at: float
    seq: int
    # Whole, and as from the top of its checkout. By the second it is known in a worktree, and after a move.
    path: str
    inside: str
    block: str


def of_path(tx: Transaction, space: str, path: str, limit: int = 10**9, scope: Scope = EVERYWHERE) -> list[Block]:
    """A file's versions, oldest first: the output of each read, and the call of each change.

    Past the limit, the first and the latest, which matter more than those in between.
    """
    path, thread = label(path), threads.get(tx, space, filter(None, [scope.thread])).get(scope.thread or "")
    period = (thread.started, thread.at) if thread else (scope.since, scope.until)

    def versions(order: str) -> Iterator[int]:
        found = _on_files(tx, space, leaf("read", path), period, *scope.condition(), order)
        return (seq for seq, _ in groupby(one.seq for one in found if same_file(path, one.path)))

    if len(seqs := list(islice(versions("DESC"), limit))) == limit:
        seqs[-1] = next(versions("ASC"))
    return sorted(blocks.by_seq(tx, space, seqs).values(), key=BY_TIME)


def of_command(tx: Transaction, space: str, command: str, limit: int, scope: Scope = EVERYWHERE) -> list[Block]:
    """The outputs of a command, newest first. It may have run after a `cd`, or into `tail`."""
    core = _core(label(command.strip()))
    (condition, values), position = scope.condition(), "instr" if tx.dialect == "sqlite" else "strpos"
    sql = (
        "SELECT seq, subject FROM (SELECT at, seq, subject FROM blocks b WHERE space = ? AND leaf = ? AND leaf <> ''"
        f" AND action = 'run' AND kind = 'output' AND {condition}"
        f" ORDER BY at DESC, seq DESC LIMIT {_RUNS_SEARCHED}) runs WHERE {position}(subject, ?) > 0"
        " ORDER BY at DESC, seq DESC LIMIT ?"
    )
    holding_it = lazily(lambda most: tx.all(sql, [space, leaf("run", core), *values, core, most]))
    runs, again = tee((seq, _core(subject)) for seq, subject in holding_it)
    exact = list(islice((seq for seq, run in runs if run == core), limit))
    seqs = exact or islice((seq for seq, run in again if " " in core and run.startswith(core + " ")), limit)
    return sorted(blocks.by_seq(tx, space, seqs).values(), key=BY_TIME, reverse=True)


def outdated(tx: Transaction, space: str, ids: Collection[str]) -> dict[str, str]:
    """For each of these blocks that shows a file which may have been changed later, the id of the newest change.

    One that names the file comes before one over many files, such as a formatter's, which tells a reader little.
    """
    by_tool = f"SELECT at, seq, subject, id, {_FOLDER} FROM blocks b WHERE space = ? AND action IN ('read', 'write')"
    by_shell = (
        f"SELECT b.at, b.seq, u.path, b.id, {_FOLDER} FROM blocks b JOIN file_uses u USING (space, seq)"
        " WHERE space = ? AND u.is_change = 0"
    )
    shown = [_use(*row) for sql in (by_tool, by_shell) for row in tx.among(f"{sql} AND b.id IN (*)", [space], ids)]
    later, newest = (min((one.at for one in shown), default=0), math.inf), defaultdict[str, list[_Use]](list)
    for path, inside in {(one.path, one.inside) for one in shown}:
        for name, reaches in ((MANY_FILES, may_cover), (leaf("read", path), same_file)):
            changes = _on_files(tx, space, name, later, "kind = 'call'", [], "DESC")
            newest[path] += islice((one for one in changes if one.inside == inside or reaches(one.path, path)), 1)
    return {one.block: change.block for one in shown for change in newest[one.path] if BY_TIME(change) > BY_TIME(one)}


def _on_files(
    tx: Transaction,
    space: str,
    name: str,
    period: tuple[float, float],
    condition: str,
    values: list[object],
    order: str,
) -> Iterator[_Use]:
    """Those of the files of this name, read only as far as they are used."""
    sql = _ON_FILES.format(condition=condition, order=order)
    rows = lazily(lambda limit: tx.all(sql, [*values, space, name, *period, limit]))
    return (_use(*row) for row in rows if row[3])


def _use(at: float, seq: int, path: str, block: str, folder: str) -> _Use:
    folder = "" if path.partition("/")[0] == MANY_FILES else folder
    return _Use(at, seq, placed(folder, path), from_the_top(folder, path), block)


def folder_of(tx: Transaction, space: str, block: Block) -> str:
    return str(tx.value(f"SELECT {_FOLDER} FROM blocks b WHERE space = ? AND seq = ?", [space, block.seq]))


def _core(command: str) -> str:
    return _SHOWING.sub("", without_cd(command), count=1)
