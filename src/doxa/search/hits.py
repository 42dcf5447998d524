"""What a reader is shown of a block: its source, the lines that match, and whether it still holds."""

import re
from collections.abc import Collection, Iterable, Mapping

from doxa.clients.calls import read_call
from doxa.clients.habits import group, pattern
from doxa.patterns import deferred
from doxa.projects import from_the_top
from doxa.records import BY_TIME, Block, Hit
from doxa.search.terms import terms
from doxa.store import Transaction, blocks, subjects
from doxa.text import counted, quote, same_file, shorten, without_colours
from doxa.times import iso

PASSAGE_CHARS, LINE_CHARS = 600, 400
_BLOCKS_TO_AN_OUTPUT = 20
# Of a command's runs, so many are looked through for one in the same folder.
RUNS_COMPARED = 10
_PIECE = deferred(r"[^\n]{1,200}(?:\n|\Z)|[^\n]{1,200}[ ,。]|[^\n]{1,200}|\n")


def to_hits(tx: Transaction, space: str, found: Mapping[Block, str]) -> list[Hit]:
    """Hits from blocks and their passages."""
    warnings = notices(tx, space, found)
    return [
        Hit(
            id=block.id,
            text=block.text,
            passage=passage,
            kind=block.kind,
            speaker=block.speaker if block.author == "user" or block.speaker != "user" else block.author,
            thread=block.thread,
            at=iso(block.at),
            source=describe(block),
            notice=warnings.get(block.id, ""),
        )
        for block, passage in found.items()
    ]


def openings(tx: Transaction, space: str, found: Iterable[Block]) -> list[Hit]:
    """Hits from blocks that no words were looked for in."""
    return to_hits(tx, space, {block: excerpt(block.readable[:2000], {}) for block in found})


def describe(block: Block) -> str:
    if block.kind in ("call", "output"):
        what = f"{block.kind} of {block.tool or 'a tool'}"
        return f"{what}: {shorten(' '.join(block.subject.split()), 120)}".removesuffix(": ")
    if block.kind in ("text", "reasoning"):
        return f"{'message' if block.kind == 'text' else block.kind} of {speaker_of(block)}"
    return block.kind


def speaker_of(block: Block) -> str:
    """Others write in the user's and the assistant's roles too."""
    others = {"client": "the client", "agent": "another agent", "unknown": "an unknown author"}
    return others.get(block.author, block.speaker) if block.speaker in ("user", "assistant") else block.speaker


def notices(tx: Transaction, space: str, found: Collection[Block]) -> dict[str, str]:
    """For each block whose source has moved on, or whose change failed, a warning that points to the newer block."""
    changes = subjects.outdated(tx, space, [block.id for block in found if block.action in ("read", "write", "run")])
    warnings = {old: f"Recheck: this file may have been changed later, in {new}." for old, new in changes.items()}
    for block in found:
        if block.kind == "call" and block.action in ("edit", "write"):
            later = blocks.of_thread(tx, space, block.thread, block.seq, _BLOCKS_TO_AN_OUTPUT)
            if failure := next((one for one in later if one.call == block.id and one.failed), None):
                warnings[block.id] = f"This change was not made: see {failure.id}."
        if (block.action, block.kind) != ("run", "output"):
            continue
        latest = _latest_run(tx, space, block)
        if latest.call != block.call:
            warnings[block.id] = f"Recheck: this command ran again. Its latest output is {latest.id}."
        elif job_of(block):
            warnings[block.id] = "The command went on in the background, so this is not how it ended."
    return warnings


def _latest_run(tx: Transaction, space: str, output: Block) -> Block:
    """Of its command, in its folder of any checkout. That is mostly the latest of all, so this is asked for first."""
    for most in (1, RUNS_COMPARED):
        for run in subjects.of_command(tx, space, output.subject, most):
            if run.id == output.id:
                return output
            folders = {_folder_of(tx, space, one)[1] for one in (output, run)}
            if len(folders - {""}) <= 1:
                return max(output, run, key=BY_TIME)
    return output


def has_run_in(tx: Transaction, space: str, output: Block, folder: str) -> bool:
    """Unless it is known to have run in another."""
    return not folder.strip("./") or same_file(folder, _folder_of(tx, space, output)[0] or folder)


def _folder_of(tx: Transaction, space: str, output: Block) -> tuple[str, str]:
    """Where it ran, if that is known: whole, and as from the top of its checkout."""
    calls, began_in = blocks.get(tx, space, [output.call]).values(), subjects.folder_of(tx, space, output)
    folder = next((read_call(one.tool, one.text).folder_from(began_in) for one in calls), "")
    return folder, folder and from_the_top(began_in, folder)


def job_of(output: Block) -> str:
    """The id under which a run went on after it."""
    return group(started) if (started := pattern("job started").search(output.text, 0, 1000)) else ""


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


def occurrences(words: str, block: Block) -> tuple[list[str], str]:
    """The numbered lines that hold the words in a row, or else in any order, and a sentence that counts them."""
    words = words.strip("\"'` ") or words
    lines = without_colours(block.readable).removesuffix("\n").split("\n")
    escaped = [re.escape(word) for word in words.split()]
    phrase = r"\s+".join(escaped)
    named, of_all = quote(words, 200), f"of the {counted(len(lines), 'line')} of {block.id}"
    if holding := _holding([phrase], lines):
        found = "\0".join(match.string for match in holding.values())
        times = len(re.findall(phrase, found, re.I))
        summary = f"{named} occurs {counted(times, 'time')}, in {len(holding):,} {of_all}, in any letter case."
        if inside := times - len(re.findall(rf"(?<!\w){phrase}(?!\w)", found, re.I | re.ASCII)):
            summary += f" Of these, {inside:,} {'is' if inside == 1 else 'are'} part of a longer word."
    elif holding := _holding(escaped, lines):
        summary = f"{named} does not occur as written. All of its words are in {len(holding):,} {of_all}."
    else:
        summary = f"{named} occurs nowhere in {block.id}."
    # In a message, a line is a whole paragraph.
    return [f"line {n}: {_part(at) if block.kind == 'text' else at.string}" for n, at in holding.items()], summary


def _holding(patterns: list[str], lines: list[str]) -> dict[int, re.Match[str]]:
    """For each line that has all patterns, by its number, where it has the first."""
    first, *others = (re.compile(pattern, re.I) for pattern in patterns or [""])
    found = ((number, first.search(line)) for number, line in enumerate(lines, 1))
    return {number: at for number, at in found if at and all(other.search(at.string) for other in others)}


def _part(at: re.Match[str]) -> str:
    start = max(at.start() - LINE_CHARS // 2, 0) if len(at.string) > LINE_CHARS else 0
    return "…" * bool(start) + shorten(at.string[start:], LINE_CHARS)
