"""What a reader is shown of a block: its source, the lines that match, and whether it still holds."""

import re
from collections.abc import Collection, Sequence

from doxa.records import Block, Hit
from doxa.retrieval.terms import terms
from doxa.store import Transaction, subjects
from doxa.times import iso

PASSAGE_CHARS = 600
_PIECE = re.compile(r"[^\n]{1,200}(?:\n|\Z)|[^\n]{1,200}[ ,。]|[^\n]{1,200}|\n")


def to_hits(tx: Transaction, space: str, found: Sequence[tuple[Block, str]]) -> list[Hit]:
    """Hits from blocks and their passages."""
    warnings = notices(tx, space, [block for block, _ in found])
    return [
        Hit(
            id=block.id,
            text=block.text,
            passage=passage,
            kind=block.kind,
            speaker=block.speaker,
            thread=block.thread,
            at=iso(block.at),
            source=describe(block),
            notice=warnings.get(block.id, ""),
        )
        for block, passage in found
    ]


def describe(block: Block) -> str:
    if block.kind in ("call", "output"):
        subject = " ".join(block.subject.split())
        subject = subject if len(subject) <= 120 else subject[:119] + "…"
        what = f"{'call' if block.kind == 'call' else 'output'} of {block.tool or 'a tool'}"
        return f"{what}: {subject}" if subject else what
    if block.kind in ("text", "reasoning"):
        return f"{'message' if block.kind == 'text' else block.kind} of {block.speaker}"
    return block.kind


def notices(tx: Transaction, space: str, found: Sequence[Block]) -> dict[str, str]:
    """For each block whose source has moved on, a warning that points to the newer block."""
    files = [block.id for block in found if block.action in ("read", "write", "run")]
    warnings = {
        old: f"Recheck: this file was changed later, in {new}."
        for old, new in subjects.outdated(tx, space, files).items()
    }
    for block in found:
        if block.action == "run" and block.kind == "output" and (new := subjects.latest_run(tx, space, block)):
            warnings[block.id] = f"Recheck: this command ran again. Its latest output is {new}."
    return warnings


def excerpt(text: str, weights: dict[str, float], size: int = PASSAGE_CHARS) -> str:
    """The run of whole lines, within `size` characters, that holds most of the query."""
    if len(text) <= size:
        return text.strip("\n")
    pieces = _PIECE.findall(text)
    held = [weights.keys() & terms(piece) for piece in pieces]
    centres = [centre for centre, found in enumerate(held) if found] or [0]
    runs = [_around(pieces, centre, size) for centre in centres]

    def worth(found: Collection[str]) -> float:
        return sum(weights[term] for term in sorted(found))

    first, last, _ = max(runs, key=lambda run: (worth(set().union(*held[run[0] : run[1]])), worth(held[run[2]])))
    return "".join(pieces[first:last]).strip("\n")


def _around(pieces: list[str], centre: int, size: int) -> tuple[int, int, int]:
    first, last, room = centre, centre + 1, size - len(pieces[centre])
    while True:
        before = room
        if last < len(pieces) and len(pieces[last]) <= room:
            room, last = room - len(pieces[last]), last + 1
        if first and len(pieces[first - 1]) <= room:
            room, first = room - len(pieces[first - 1]), first - 1
        if room == before:
            return first, last, centre
