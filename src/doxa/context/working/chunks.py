"""Splits files into chunks, and ranks these by how likely the next edits are to need them."""

import posixpath
from collections.abc import Sequence
from itertools import chain
from math import log1p
from operator import attrgetter

from msgspec import Struct

from doxa.context.working.files import File
from doxa.context.working.memory import WorkingMemory
from doxa.context.working.texts import Run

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
    worth: float = 0.0

    @property
    def lines(self) -> Run:
        return self.file.text.runs[self.run].slice(self.start, self.stop)


def ranked(memory: WorkingMemory, files: Sequence[File]) -> list[Chunk]:
    """The likeliest to be needed first."""
    by_path = {file.path: _weighed(file, memory.turn) for file in files}
    for name, turn in list(memory.names.named.items())[-_NAMES:]:
        holders = _holders(name, files)
        for path, number in holders:
            by_path[path][number].worth += _HOLDS_A_NAME * _recency(memory.turn - turn, _HALF_AGE) / len(holders) ** 0.5
    for (path, number), turn in _pointed_to(memory, files, since=0).items():
        by_path[path][number].worth += _POINTED_TO * _recency(memory.turn - turn, _HALF_AGE)
    return sorted(chain.from_iterable(by_path.values()), key=attrgetter("worth"), reverse=True)


def named_now(memory: WorkingMemory, files: Sequence[File]) -> set[Address]:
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
    pointed: dict[Address, int] = {}
    for (path, line), turn in memory.names.spots.items():
        file = memory.files.find(path) if turn >= since and path.endswith(file_names) else None
        if file is not None and file.path in paths:
            pointed |= {(file.path, number): turn for number in file.text.around(line)}
    return pointed


def _weighed(file: File, turn: int) -> list[Chunk]:
    paragraphs = file.text.paragraphs
    nearness = [0.0 if p.edited is None else _recency(turn - p.edited, _EDITS_HALF_AGE) for p in paragraphs]
    for order in (range(1, len(nearness)), range(len(nearness) - 2, -1, -1)):
        for number in order if any(nearness) else ():
            nearness[number] = max(nearness[number], _SPREAD * nearness[number - order.step])
    files_worth = _FILES_AGE * log1p(turn - file.used.turn)
    return [
        Chunk(
            file=file,
            number=number,
            run=paragraph.run,
            start=paragraph.start,
            stop=paragraph.stop,
            text=paragraph.text,
            worth=files_worth
            + _AGE * log1p(turn - paragraph.seen)
            + _NEAR_AN_EDIT * nearness[number]
            + _IS_THE_TOP * (file.text.runs[paragraph.run].first + paragraph.start < _TOP_LINES)
            + _HAS_OPEN_BOX * (bool(file.fate) and "- [ ] " in paragraph.text),
        )
        for number, paragraph in enumerate(paragraphs)
    ]


def _recency(age: int, half_age: int) -> float:
    return half_age / (half_age + age)
