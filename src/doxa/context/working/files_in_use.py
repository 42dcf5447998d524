"""Writes the present text of the parts of files that the work is in: at a step, and paged in between steps.

Files are split into chunks, which are ranked by how likely the next edits are to need them.
"""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, takewhile
from math import log1p
from operator import itemgetter

from msgspec import Struct
from msgspec.structs import replace

from doxa import tokens
from doxa.context import wording
from doxa.context.items import Item
from doxa.context.working.files import File
from doxa.context.working.memory import WorkingMemory
from doxa.context.working.records import Frame
from doxa.context.working.texts import Run
from doxa.records import FORGOTTEN
from doxa.text import fence

_FILES_IN_USE = 12
_HEADING_TOKENS = 14
# A chunk of lesser worth is too old to be paged in.
_WORTH_PAGING = -2.5
# A chunk of this worth was just edited, read or named.
_WORTH_AN_OVERDRAFT = -0.5
# A shorter line, such as a closing bracket, may stand in the prompt for any place.
_TELLING_CHARS = 8
_MARKS = ("[redacted ", FORGOTTEN)

_TOP_LINES = 30
_NAMES = 40
_FEW_HOLDERS = 3
# A file's path, and the number of a chunk in it.
Address = tuple[str, int]

# A chunk's worth is the sum of these, each times a signal. Ages are in replies, and count by their logarithm.
_AGE, _FILES_AGE = -0.5, -0.4
_NEAR_AN_EDIT = 1.2
_HOLDS_A_NAME = 1.2
_POINTED_TO = 0.8
# New code needs new imports, and a plan in a file gets its boxes ticked.
_IS_THE_TOP = 0.6
_HAS_OPEN_BOX = 1.5
# What is left of an edit's nearness with each chunk in between.
_SPREAD = 0.7
# After so many replies, a name or a pointer counts half, and so does an edit.
_HALF_AGE, _EDITS_HALF_AGE = 8, 20


class Chunk(Struct, gc=False):
    """About a paragraph of a file: the unit that is kept or left out."""

    file: File
    number: int
    # The run's number in its file, and the chunk's lines in that run.
    run: int
    start: int
    stop: int
    text: str
    worth: float


def item(memory: WorkingMemory, frame: Frame, budget: int, overdraft: int) -> Item:
    """The likeliest chunks may pass the budget by `overdraft` tokens."""
    budget -= tokens.estimate(wording.FILES_IN_USE) + 2 * _HEADING_TOKENS
    chunks = _ranked(memory, memory.files.with_text[-_FILES_IN_USE:]) if budget + overdraft > 0 else ()
    text = _write(_within(_absent(chunks, frame, set()), budget, overdraft), frame)
    return Item.for_window("files in use", f"{wording.FILES_IN_USE}\n{text}" if text else "")


def wanted_now(memory: WorkingMemory) -> list[Chunk]:
    """The parts of files that the newest messages use or name, the likeliest to be needed first."""
    in_use = memory.files.with_text[-_FILES_IN_USE:]
    named = _named_now(memory, in_use)
    # After an edit, the next is likely in the same file. After a read, the model has what it asked for.
    edited = {file.path for file in in_use if file.used.turn == memory.turn and file.used.piece.kind == "call"}
    paths = edited.union(path for path, _ in named)
    chunks = _ranked(memory, [file for file in in_use if file.path in paths]) if paths else ()
    return [
        chunk
        for chunk in takewhile(lambda chunk: chunk.worth >= _WORTH_PAGING, chunks)
        if chunk.file.path in edited or (chunk.file.path, chunk.number) in named
    ]


def paged_in(wanted: Iterable[Chunk], frame: Frame, shown: set[str], budget: int) -> str:
    """What the prompt lacks of these chunks. `shown` has the lines that it holds beside its whole messages."""
    text = _write(_within(_absent(wanted, frame, shown), budget), frame)
    return f"{wording.PAGED_IN}\n{text}" if text else ""


def _absent(chunks: Iterable[Chunk], frame: Frame, shown: set[str]) -> Iterator[Chunk]:
    """Each chunk without the lines at its ends that the prompt has, in a message or among `shown`."""
    for chunk in chunks:
        run = chunk.file.text.runs[chunk.run]
        if shown.issuperset(run.lines[chunk.start : chunk.stop]):
            continue
        in_messages = {seen for seen in set(run.sightings[chunk.start : chunk.stop]) if frame.shows(seen.source)}
        lines = range(chunk.start, chunk.stop)
        if not (in_messages or shown):
            yield chunk
            continue
        telling = [number for number in lines if len(run.lines[number].strip()) >= _TELLING_CHARS]
        absent = [n for n in telling if run.sightings[n] not in in_messages and run.lines[n] not in shown]
        if absent:
            start = chunk.start if absent[0] == telling[0] else absent[0]
            stop = chunk.stop if absent[-1] == telling[-1] else absent[-1] + 1
            yield replace(chunk, start=start, stop=stop, text="\n".join(run.lines[start:stop]))


def _within(chunks: Iterable[Chunk], budget: int, overdraft: int = 0) -> list[Chunk]:
    taken, paths, edges = list[Chunk](), set[str](), set[tuple[str, int, int]]()
    for chunk in chunks:
        left = budget + overdraft if chunk.worth >= _WORTH_AN_OVERDRAFT else budget
        if left < 2 * _HEADING_TOKENS:
            break
        path, own_edges = chunk.file.path, {(chunk.file.path, chunk.run, edge) for edge in (chunk.start, chunk.stop)}
        cost = tokens.estimate(chunk.text) + 1 + _HEADING_TOKENS * (1 - len(own_edges & edges))
        cost += 0 if path in paths else tokens.estimate(path) + 2 * _HEADING_TOKENS
        if cost <= left:
            budget -= cost
            taken.append(chunk)
            paths.add(path)
            edges |= own_edges
        else:
            budget -= _HEADING_TOKENS
    return taken


def _write(chunks: list[Chunk], frame: Frame) -> str:
    """File by file, the most recently used last."""
    order = sorted(chunks, key=lambda chunk: (chunk.file.used.place, chunk.file.path, chunk.run, chunk.start))
    texts, redact = [], cache(frame.redact)
    for _, group in groupby(order, lambda chunk: chunk.file.path):
        own = list(group)
        file = own[0].file
        stretches = [stretch for run, start, stop in _joined(own) for stretch in _safe(file, run, start, stop, redact)]
        if not stretches:
            continue
        is_whole = file.text.is_whole and len(stretches[0].lines) == len(file.text.runs[0].lines)
        parts = [
            ("" if is_whole else wording.lines(run.first, run.stop - 1, run.is_numbered, run.is_sure) + "\n")
            + "\n".join(run.lines)
            for run in stretches
        ]
        is_sure = all(run.is_sure for run in stretches)
        texts.append(fence("file", "\n".join(parts), wording.file_label(frame.redact(file.path), is_whole, is_sure)))
    return "\n".join(texts)


def _joined(chunks: list[Chunk]) -> list[tuple[int, int, int]]:
    joined: list[tuple[int, int, int]] = []
    for chunk in chunks:
        start = joined.pop()[1] if joined and joined[-1][::2] == (chunk.run, chunk.start) else chunk.start
        joined.append((chunk.run, start, chunk.stop))
    return joined


def _safe(file: File, number: int, start: int, stop: int, redact: Callable[[str], str]) -> Iterator[Run]:
    """The stretches that hold neither a secret, which the store may not gain, nor a mark that could be written back."""
    run = file.text.runs[number]
    # A secret may span lines, and begin before the chunk.
    text = "\n".join(run.lines if file.has_secret else run.lines[start:stop])
    clean = redact(text)
    if clean == text and not any(mark in text for mark in _MARKS):
        yield run.slice(start, stop)
        return
    safe = {line for line in clean.split("\n") if not any(mark in line for mark in _MARKS)}
    for is_safe, group in groupby(range(start, stop), lambda line: run.lines[line] in safe):
        lines = list(group)
        if is_safe:
            yield run.slice(lines[0], lines[-1] + 1)


def _ranked(memory: WorkingMemory, files: Sequence[File]) -> Iterator[Chunk]:
    """The likeliest to be needed first. Most are never asked for."""
    worths = {file.path: _worths(file, memory.turn) for file in files}
    for name, turn in list(memory.names.named.items())[-_NAMES:]:
        for path, number in (holders := _holders(name, files)):
            worths[path][number] += _HOLDS_A_NAME * _recency(memory.turn - turn, _HALF_AGE) / len(holders) ** 0.5
    for (path, number), turn in _pointed_to(memory, files, since=0).items():
        worths[path][number] += _POINTED_TO * _recency(memory.turn - turn, _HALF_AGE)
    weighed = [(worth, file, number) for file in files for number, worth in enumerate(worths[file.path])]
    for worth, file, number in sorted(weighed, key=itemgetter(0), reverse=True):
        paragraph = file.text.paragraphs[number]
        yield Chunk(file, number, paragraph.run, paragraph.start, paragraph.stop, paragraph.text, worth)


def _named_now(memory: WorkingMemory, files: Sequence[File]) -> set[Address]:
    """The chunks to which the newest messages point, by a line's number or by a name that few chunks hold."""
    newest = (name for name, turn in list(memory.names.named.items())[-_NAMES:] if turn == memory.turn)
    rare = (holders for name in newest if len(holders := _holders(name, files)) <= _FEW_HOLDERS)
    return set(_pointed_to(memory, files, since=memory.turn)).union(*rare)


def _holders(name: str, files: Sequence[File]) -> list[Address]:
    return [(file.path, number) for file in files for number in file.text.holding(name)]


def _pointed_to(memory: WorkingMemory, files: Sequence[File], since: int) -> dict[Address, int]:
    """With the last turn in which an error or a search pointed there."""
    paths = {file.path for file in files}
    file_names = tuple(map(posixpath.basename, paths))
    spots = {spot: turn for spot, turn in memory.names.spots.items() if turn >= since and spot[0].endswith(file_names)}
    found = {path: memory.files.find(path) for path in {path for path, _ in spots}}
    pointed: dict[Address, int] = {}
    for (path, line), turn in spots.items():
        if (file := found[path]) and file.path in paths:
            pointed |= {(file.path, number): turn for number in file.text.around(line)}
    return pointed


def _worths(file: File, turn: int) -> list[float]:
    paragraphs = file.text.paragraphs
    nearness = [0.0 if p.edited is None else _recency(turn - p.edited, _EDITS_HALF_AGE) for p in paragraphs]
    for _ in ("down", "up") if any(nearness) else ():
        near = 0.0
        nearness = [near := own if own > _SPREAD * near else _SPREAD * near for own in nearness][::-1]
    files_worth = _FILES_AGE * log1p(turn - file.used.turn)
    return [
        files_worth
        + _AGE * log1p(turn - paragraph.seen)
        + _NEAR_AN_EDIT * own
        + _IS_THE_TOP * (file.text.runs[paragraph.run].first + paragraph.start < _TOP_LINES)
        + _HAS_OPEN_BOX * (paragraph.has_open_box and bool(file.fate))
        for paragraph, own in zip(paragraphs, nearness, strict=True)
    ]


def _recency(age: int, half_age: int) -> float:
    return half_age / (half_age + age)
