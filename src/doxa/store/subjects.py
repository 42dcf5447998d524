"""Finds blocks by the file or the command that they are about, and tells which of them are outdated."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from doxa.patterns import deferred
from doxa.records import Block
from doxa.store import blocks
from doxa.store.blocks import MANY_FILES, leaf, without_cd
from doxa.store.database import Row, Transaction, in_batches
from doxa.store.index import ALL, EVERYWHERE, Scope, in_scope, seqs_of
from doxa.text import label, may_cover, same_file

# What only chooses the part of a command's output that is shown.
_SHOWING = deferred(r"(?<!\s)\s*(?:2>&1|\|&?\s*(?:head|tail|tee|cat)\b)[^;&\n]*\Z")
_RUNS_SEARCHED = 5000
_NOT_REFUSED = (
    "COALESCE((SELECT failed FROM blocks WHERE space = b.space AND leaf = b.leaf AND leaf <> '' AND seq > b.seq"
    " AND call_block = b.id ORDER BY seq LIMIT 1), 0) = 0"
)
_IS_A_VERSION = (
    "action <> 'run' AND failed = 0 AND digest IS NOT NULL"
    f" AND CASE WHEN action = 'read' THEN kind = 'output' WHEN kind = 'call' THEN {_NOT_REFUSED} END"
)
# A patch that was refused has changed nothing. A script that failed may have.
_IS_A_USE = f"(action <> 'edit' OR {_NOT_REFUSED})"


def of_path(
    tx: Transaction, space: str, path: str, limit: int = 10**9, scope: Scope = EVERYWHERE, only_changes: bool = False
) -> list[Block]:
    """A file's versions, oldest first: the output of each read, and the call of each change.

    Past the limit, the first and the latest, which matter more than those in between.
    """
    path, runs = label(path), seqs_of(tx, space, scope)

    def versions(order: str) -> Iterator[int]:
        found = _on_files(
            tx, space, leaf("read", path), range(runs[0].start, runs[-1].stop), only_changes, scope, order
        )
        return (seq for seq, _ in groupby(seq for seq, _, other in found if same_file(path, other)))

    if len(seqs := list(islice(versions("DESC"), limit))) == limit:
        seqs[-1] = next(versions("ASC"))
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
    newest = {}
    for block, seq, path in [*tx.among(by_tool, [space], ids), *tx.among(by_shell, [space], ids)]:
        for name, reaches in ((leaf("read", path), same_file), (MANY_FILES, may_cover)):
            later = _on_files(tx, space, name, range(seq + 1, ALL.stop), True, EVERYWHERE, "DESC")
            if change := next((change for _, change, changed in later if reaches(changed, path)), None):
                newest[block] = change
                break
    return newest


def _on_files(
    tx: Transaction, space: str, name: str, seqs: range, only_changes: bool, scope: Scope, order: str
) -> Iterator[Row]:
    """The `seq`, id and path of each block that shows or changes a file of this name, read only as far as used."""
    condition, values = scope.condition()

    def rows(table: str, path: str, counts: str) -> Iterator[Row]:
        # With the conditions in a subquery, neither database tests them on more rows than it gives.
        wanted = " AND ".join(filter(None, [counts, "kind = 'call'" * only_changes, condition]))
        sql = (
            f"SELECT seq, (SELECT id FROM blocks b WHERE space = u.space AND seq = u.seq AND {wanted}), {path}"
            f" FROM {table} u WHERE space = ? AND leaf = ? AND leaf <> '' AND seq >= ? AND seq < ?"
            f" ORDER BY seq {order} LIMIT ?"
        )
        batches = in_batches(lambda limit: tx.all(sql, [*values, space, name, seqs.start, seqs.stop, limit]))
        return (row for batch in batches for row in batch if row[1])

    by_subject, by_use = rows("blocks", "subject", _IS_A_VERSION), rows("file_uses", "path", _IS_A_USE)
    return heapq.merge(by_subject, by_use, reverse=order == "DESC")


def _runs(tx: Transaction, space: str, command: str, after: int) -> list[tuple[int, str, str, str]]:
    """The outputs of commands with the same first word, newest first."""
    return tx.all(
        "SELECT seq, id, subject, call_block FROM blocks WHERE space = ? AND leaf = ? AND leaf <> '' AND seq > ?"
        " AND action = 'run' AND kind = 'output' AND digest IS NOT NULL ORDER BY seq DESC LIMIT ?",
        [space, leaf("run", command), after, _RUNS_SEARCHED],
    )


def _core(command: str) -> str:
    return _SHOWING.sub("", without_cd(command), count=1)
