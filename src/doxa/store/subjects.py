"""Finds blocks by the file or the command that they are about, and tells which of them are outdated."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby, islice, tee

from doxa.patterns import deferred
from doxa.records import Block
from doxa.store import blocks
from doxa.store.blocks import MANY_FILES, leaf, without_cd
from doxa.store.database import Row, Transaction, lazily
from doxa.store.index import ALL, EVERYWHERE, Scope, seqs_of
from doxa.text import label, may_cover, same_file

# What only chooses the part of a command's output that is shown.
_SHOWING = deferred(r"(?<!\s)\s*(?:2>&1|\|&?\s*(?:head|tail|tee|cat)\b)[^;&\n]*\Z")
_RUNS_SEARCHED = 5000
# A call's output follows soon. Without the limit, PostgreSQL would read all later blocks on the file.
_NOT_REFUSED = (
    "COALESCE((SELECT failed FROM (SELECT failed, call_block FROM blocks WHERE space = b.space AND leaf = b.leaf"
    " AND leaf <> '' AND seq > b.seq ORDER BY seq LIMIT 100) later WHERE call_block = b.id LIMIT 1), 0) = 0"
)
# A file is a block's subject, or a further use. A refused patch has changed nothing, but a failed script may have.
# With the conditions in a subquery, neither database tests them on more rows than it gives.
_ON_FILES = f"""
    SELECT seq, path, (SELECT id FROM blocks b WHERE space = u.space AND seq = u.seq AND {{condition}} AND CASE
        WHEN is_subject = 0 AND action <> 'edit' THEN true
        WHEN action = 'read' THEN kind = 'output' AND failed = 0
        WHEN action <> 'run' AND kind = 'call' THEN {_NOT_REFUSED} END)
    FROM (SELECT space, leaf, seq, subject AS path, 1 AS is_subject FROM blocks
        UNION ALL SELECT space, leaf, seq, path, 0 FROM file_uses) u
    WHERE space = ? AND leaf = ? AND leaf <> '' AND seq >= ? AND seq < ? ORDER BY seq {{order}} LIMIT ?"""


def of_path(tx: Transaction, space: str, path: str, limit: int = 10**9, scope: Scope = EVERYWHERE) -> list[Block]:
    """A file's versions, oldest first: the output of each read, and the call of each change.

    Past the limit, the first and the latest, which matter more than those in between.
    """
    path, runs = label(path), seqs_of(tx, space, scope)

    def versions(order: str) -> Iterator[int]:
        in_order, name = runs if order == "ASC" else runs[::-1], leaf("read", path)
        found = (row for run in in_order for row in _on_files(tx, space, name, run, *scope.condition(), order))
        return (seq for seq, _ in groupby(seq for seq, other, _ in found if same_file(path, other)))

    if len(seqs := list(islice(versions("DESC"), limit))) == limit:
        seqs[-1] = next(versions("ASC"))
    return [block for _, block in sorted(blocks.by_seq(tx, space, seqs).items())]


def of_command(tx: Transaction, space: str, command: str, limit: int, scope: Scope = EVERYWHERE) -> list[Block]:
    """The outputs of a command, newest first. It may have run after a `cd`, or into `tail`."""
    core = _core(label(command.strip()))
    (condition, values), position = scope.condition(), "instr" if tx.dialect == "sqlite" else "strpos"
    sql = (
        "SELECT * FROM (SELECT seq, subject FROM blocks b WHERE space = ? AND leaf = ? AND leaf <> ''"
        f" AND action = 'run' AND kind = 'output' AND {condition}"
        f" ORDER BY seq DESC LIMIT {_RUNS_SEARCHED}) runs WHERE {position}(subject, ?) > 0 ORDER BY seq DESC LIMIT ?"
    )
    holding_it = lazily(lambda most: tx.all(sql, [space, leaf("run", core), *values, core, most]))
    runs, again = tee((seq, _core(subject)) for seq, subject in holding_it)
    exact = list(islice((seq for seq, run in runs if run == core), limit))
    seqs = exact or islice((seq for seq, run in again if " " in core and run.startswith(core + " ")), limit)
    return [block for _, block in sorted(blocks.by_seq(tx, space, seqs).items(), reverse=True)]


def outdated(tx: Transaction, space: str, ids: Collection[str]) -> dict[str, str]:
    """For each of these blocks that shows a file which may have been changed later, the id of the newest change.

    One that names the file comes before one over many files, such as a formatter's, which tells a reader little.
    """
    by_tool = "SELECT id, seq, subject FROM blocks WHERE space = ? AND action IN ('read', 'write') AND id IN (*)"
    by_shell = (
        "SELECT b.id, b.seq, u.path FROM blocks b JOIN file_uses u ON u.space = b.space AND u.seq = b.seq"
        " WHERE b.space = ? AND u.is_change = 0 AND b.id IN (*)"
    )
    shown = [*tx.among(by_tool, [space], ids), *tx.among(by_shell, [space], ids)]
    later, newest = range(min((seq for _, seq, _ in shown), default=0), ALL.stop), defaultdict[str, list[Row]](list)
    for path in {path for *_, path in shown}:
        for name, reaches in ((MANY_FILES, may_cover), (leaf("read", path), same_file)):
            changes = _on_files(tx, space, name, later, "kind = 'call'", [], "DESC")
            newest[path] += islice(((seq, block) for seq, changed, block in changes if reaches(changed, path)), 1)
    return {block: change for block, seq, path in shown for at, change in newest[path] if at > seq}


def _on_files(
    tx: Transaction, space: str, name: str, seqs: range, condition: str, values: list[object], order: str
) -> Iterator[Row]:
    """The `seq`, path and id of each block that shows or changes a file of this name, read only as far as used."""
    sql = _ON_FILES.format(condition=condition, order=order)
    rows = lazily(lambda limit: tx.all(sql, [*values, space, name, seqs.start, seqs.stop, limit]))
    return (row for row in rows if row[2])


def _core(command: str) -> str:
    return _SHOWING.sub("", without_cd(command), count=1)
