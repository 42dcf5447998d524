"""What doxa knows of one file's text: the runs of lines that were read, with later edits applied.

A run is sure only while every change to its file could be followed. An unsure run is never shown as the present text.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, groupby, islice

from msgspec import Struct, structs

from doxa.clients.actions import Replacement
from doxa.context.working.records import Source

# A shorter line, such as a closing bracket, occurs anywhere and places nothing.
_LEAST_TELLING = 3
_TELLING_CHARS = 12
_UNPLACED = 10**9
_LEAST_LINES, _MOST_LINES = 8, 24
_NEAR_LINES = 3
# A name is a word of six characters or more, in camel case or with an underscore.
_WORD = re.compile(r"\w{6,}", re.ASCII)
IS_NAME = re.compile(r"[a-z0-9][A-Z]|[A-Za-z0-9]_[A-Za-z]")


class Sighting(Struct, frozen=True, eq=False, gc=False):
    """The call or output in which a line last stood."""

    source: Source
    is_edit: bool = False


class Run(Struct, frozen=True, kw_only=True):
    # The first line's number. Unless `is_numbered`, it only keeps the runs in order.
    first: int
    lines: tuple[str, ...]
    sightings: tuple[Sighting, ...]
    is_numbered: bool = True
    is_sure: bool = True

    @property
    def stop(self) -> int:
        return self.first + len(self.lines)

    def slice(self, start: int, stop: int | None = None) -> "Run":
        lines, sightings = self.lines[start:stop], self.sightings[start:stop]
        return structs.replace(self, first=self.first + start, lines=lines, sightings=sightings)

    def spliced(self, start: int, stop: int, lines: Sequence[str], sighting: Sighting) -> "Run":
        return structs.replace(
            self,
            lines=(*self.lines[:start], *lines, *self.lines[stop:]),
            sightings=(*self.sightings[:start], *[sighting] * len(lines), *self.sightings[stop:]),
        )


class Paragraph(Struct, frozen=True, gc=False):
    # The run's number in its text, and the paragraph's lines in that run.
    run: int
    start: int
    stop: int
    text: str
    # Its names, with a blank after each. They are far less to search than the text.
    names: str
    # The turns in which one of its lines was last seen, and last edited.
    seen: int
    edited: int | None
    has_open_box: bool


class Text(Struct, frozen=True, dict=True):
    runs: tuple[Run, ...] = ()
    # Whether the one run is all of the file.
    is_whole: bool = False

    @cached_property
    def paragraphs(self) -> list[Paragraph]:
        return [paragraph for number, run in enumerate(self.runs) for paragraph in _paragraphs(number, run)]

    @cached_property
    def joined(self) -> str:
        return "\n".join(["\n".join(run.lines) for run in self.runs if run.lines])

    def holding(self, name: str) -> list[int]:
        """The numbers of the paragraphs that hold a name, also as a part of a longer one."""
        if name not in self._found:
            (names, ends), numbers, at = self._names, list[int](), 0
            while (at := names.find(name, at)) >= 0:
                numbers.append(bisect_right(ends, at))
                at = ends[numbers[-1]]
            self._found[name] = numbers
        return self._found[name]

    def around(self, line: int) -> list[int]:
        """The numbers of the paragraphs that hold a line, or nearly do."""
        if line not in self._found:
            self._found[line] = [
                number
                for number, paragraph in enumerate(self.paragraphs)
                if paragraph.start - _NEAR_LINES <= line - self.runs[paragraph.run].first < paragraph.stop + _NEAR_LINES
            ]
        return self._found[line]

    @cached_property
    def _found(self) -> dict[str | int, list[int]]:
        """The same names and lines are looked for request after request."""
        return {}

    @cached_property
    def _names(self) -> tuple[str, list[int]]:
        """The names of all paragraphs in one text, and the place there at which each paragraph stops."""
        names = [paragraph.names for paragraph in self.paragraphs]
        return "".join(names), list(accumulate(map(len, names)))

    def unsure(self) -> "Text":
        return Text(tuple(map(_doubted, self.runs)))

    def after_read(self, first: int | None, lines: Sequence[str], is_whole: bool, source: Source) -> "Text":
        new = _run(first, lines, Sighting(source))
        if is_whole:
            return Text((new,), is_whole=True)
        if not new.is_numbered and any(map(_is_telling, lines)) and (found := self._find(lines)):
            run = self.runs[found[0][0]]
            new = structs.replace(new, first=run.first + found[0][1], is_numbered=run.is_numbered and not found[1:])
        # Lines that are not what doxa took them for show that the file was changed unseen.
        old = self.unsure() if any(_contradicts(new, run) for run in self.runs) else self
        runs = _merged(sorted([*_left_by(new, old), new], key=lambda run: run.first))
        if old.is_whole and (len(runs) > 1 or runs[0].stop > old.runs[0].stop + 1):
            # A file that was known whole has lines that doxa never saw, so it was changed unseen.
            return Text((*_left_by(new, old.unsure()), new))
        return Text(runs, old.is_whole)

    def after_append(self, lines: Sequence[str], source: Source) -> "Text":
        if not self.is_whole:
            return Text((*self.runs, _run(None, lines, Sighting(source, is_edit=True))))
        (run,) = self.runs
        end = len(run.lines) - (run.lines[-1:] == ("",))
        return Text((run.spliced(end, len(run.lines), lines, Sighting(source, is_edit=True)),), True)

    def after_edit(self, replacements: Sequence[Replacement], source: Source) -> "Text":
        text, position = self, (0, 0)
        for replacement in replacements:
            sighting = Sighting(source, is_edit=True)
            if replacement.match == "pattern":
                text = text._substituted(replacement)
            elif replacement.match == "lines":
                text, position = text._patched(replacement, position, sighting)
            else:
                text = text._replaced(replacement, sighting)
        return text

    def _substituted(self, replacement: Replacement) -> "Text":
        pattern, new = re.compile(replacement.old), replacement.new.replace("\\", "\\\\")
        count = 0 if replacement.everywhere else 1
        runs = (structs.replace(r, lines=tuple(pattern.sub(new, line, count) for line in r.lines)) for r in self.runs)
        return Text(tuple(runs), self.is_whole)

    def _replaced(self, replacement: Replacement, sighting: Sighting) -> "Text":
        old, new = (text.replace("\r\n", "\n") for text in (replacement.old, replacement.new))
        # A run's last line has its line break too.
        joined = ["\n".join(run.lines) + "\n" for run in self.runs]
        found = [(number, at) for number, text in enumerate(joined) for at in _occurrences(old, text)]
        takes_last_break = any(at + len(old) == len(joined[number]) for number, at in found)
        if not found or (takes_last_break and new[-1:] not in ("", "\n") and not self.is_whole):
            return self._edited_elsewhere(old.split("\n"), new.split("\n"), sighting)
        if len({(joined[number], at) for number, at in found}) > 1 and not replacement.everywhere:
            return self.unsure()
        text = self
        for number, at in reversed(found):
            whole = joined[number]
            line_start, line_end = whole.rfind("\n", 0, at) + 1, whole.find("\n", at + len(old))
            after = whole[at + len(old) : line_end] if line_end >= 0 else ""
            lines = (whole[line_start:at] + new + after).split("\n")
            lines = lines[:-1] if line_end < 0 and not lines[-1] else lines
            start = whole.count("\n", 0, at)
            text = text._spliced(number, start, start + old.count("\n") + 1, lines, sighting)
            joined[number] = whole[:at] + new + whole[at + len(old) :]
        has_moved_unseen = replacement.everywhere and not self.is_whole and old.count("\n") != new.count("\n")
        return text._unnumbered() if has_moved_unseen else text

    def _patched(
        self, hunk: Replacement, position: tuple[int, int], sighting: Sighting
    ) -> tuple["Text", tuple[int, int]]:
        """A hunk applies at its first match after the hunk before it. `position` is a run and a line in it."""
        old, new = hunk.old.split("\n")[:-1], hunk.new.split("\n")[:-1]
        anchors = [spot for spot in self._find([hunk.after]) if spot >= position] if hunk.after else []
        found = [spot for spot in self._find(old) if spot >= (anchors[0] if anchors else position)]
        if not found:
            return self._edited_elsewhere(old, new, sighting), position
        number, start = found[0]
        # In a file that is known in part, an unseen match may come before the one that doxa found.
        is_placed = self.is_whole or (not found[1:] and any(map(_is_telling, old)))
        is_placed = (
            is_placed or (self.runs[0].first == 1 and number == 0) or any(run == number for run, _ in anchors[:1])
        )
        patched = self._spliced(number, start, start + len(old), new, sighting)
        return patched if is_placed else self.unsure(), (number, start + len(new))

    def _find(self, lines: Sequence[str]) -> list[tuple[int, int]]:
        """Each run and line at which these lines stand, whatever their indentation."""
        wanted = [line.strip() for line in lines]
        return [
            (number, start)
            for number, run in enumerate(self.runs)
            for start, line in enumerate(run.lines)
            if wanted[0] in line and [line.strip() for line in run.lines[start : start + len(wanted)]] == wanted
        ]

    def _spliced(self, number: int, start: int, stop: int, lines: Sequence[str], sighting: Sighting) -> "Text":
        run = self.runs[number]
        changed = run.spliced(start, stop, lines, sighting)
        growth = len(changed.lines) - len(run.lines)
        runs = []
        for place, other in enumerate(self.runs):
            # Runs without numbers may be of the same lines.
            is_apart = run.is_numbered and other.is_numbered
            if place != number and not is_apart and _may_overlap(other, run.lines[start:stop]):
                other = _doubted(other)
            runs.append(
                changed if place == number else structs.replace(other, first=other.first + growth * (place > number))
            )
        text = Text(tuple(runs), self.is_whole)
        return text._unnumbered() if growth and not run.is_numbered else text

    def _edited_elsewhere(self, old: Sequence[str], new: Sequence[str], sighting: Sighting) -> "Text":
        """After an edit of lines that doxa does not have as the edit has them."""
        # The edit may reach into a run from outside, or have matched it loosely.
        runs = [_doubted(run) if self.is_whole or _may_overlap(run, old) else run for run in self.runs]
        text = Text((*runs, _run(None, new, sighting)) if any(new) else tuple(runs))
        return text if len(old) == len(new) else text._unnumbered()

    def _unnumbered(self) -> "Text":
        return Text(tuple(structs.replace(run, is_numbered=False) for run in self.runs))


def _occurrences(part: str, text: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + max(len(part), 1))


def _paragraphs(number: int, run: Run) -> Iterator[Paragraph]:
    """Each ends at an empty line where it can."""
    start = 0
    while start < len(run.lines):
        try:
            stop = run.lines.index("", start + _LEAST_LINES - 1, start + _MOST_LINES) + 1
        except ValueError:
            stop = len(run.lines) if len(run.lines) - start <= _MOST_LINES else start + 2 * _LEAST_LINES
        yield Paragraph(number, start, stop, *_described(run.lines[start:stop], run.sightings[start:stop]))
        start = stop


# An edit leaves most of a file's paragraphs as they were.
@lru_cache(maxsize=1024)
def _described(lines: tuple[str, ...], sightings: tuple[Sighting, ...]) -> tuple[str, str, int, int | None, bool]:
    text, distinct = "\n".join(lines), set(sightings)
    names = " ".join([*filter(IS_NAME.search, set(_WORD.findall(text))), ""])
    edited = max([sighting.source.turn for sighting in distinct if sighting.is_edit], default=None)
    return text, names, max([sighting.source.turn for sighting in distinct]), edited, "- [ ] " in text


def _run(first: int | None, lines: Sequence[str], sighting: Sighting) -> Run:
    return Run(
        first=first or _UNPLACED, lines=tuple(lines), sightings=(sighting,) * len(lines), is_numbered=bool(first)
    )


def _may_overlap(run: Run, old: Sequence[str]) -> bool:
    """Whether an edit of these lines may reach into a run. Its first and last lines may be parts of lines."""
    own, edited = [line.strip() for line in run.lines], [line.strip() for line in old]
    if not {line for line in edited if _is_telling(line)}.isdisjoint(own):
        return True

    def is_aligned(shift: int) -> bool:
        shared = range(max(0, -shift), min(len(edited), len(own) - shift))
        return all(
            edited[n] in own[n + shift] if n in (0, len(edited) - 1) else edited[n] == own[n + shift] for n in shared
        )

    over_an_end = (*range(1 - len(edited), 0), *range(max(len(own) - len(edited) + 1, 0), len(own)))
    return any(map(is_aligned, over_an_end))


def _is_worth_keeping(run: Run) -> bool:
    if run.is_sure:
        return any(run.lines)
    return len(list(islice(filter(_is_telling, run.lines), _LEAST_TELLING))) == _LEAST_TELLING


def _is_telling(line: str) -> bool:
    return len(line.strip()) >= _TELLING_CHARS


def _doubted(run: Run) -> Run:
    return structs.replace(run, is_sure=False, is_numbered=False)


def _contradicts(new: Run, run: Run) -> bool:
    start, stop = max(new.first, run.first), min(new.stop, run.stop)
    own, other = (some.lines[start - some.first : stop - some.first] for some in (new, run))
    return new.is_numbered and run.is_numbered and start < stop and own != other


def _outside(run: Run, new: Run) -> Iterator[Run]:
    """What a new run leaves of an older one."""
    if run.is_numbered and new.is_numbered:
        yield run.slice(0, max(new.first - run.first, 0))
        yield run.slice(max(new.stop - run.first, 0))
        return
    # Without numbers, a stretch is covered where three lines in a row recur. What lies between two such is outdated.
    triples = set(zip(new.lines, new.lines[1:], new.lines[2:], strict=False))
    own = enumerate(zip(run.lines, run.lines[1:], run.lines[2:], strict=False))
    covered = [start for start, triple in own if triple in triples and sum(map(len, map(str.strip, triple))) > 40]
    if not covered:
        if "\n".join(run.lines).strip() not in "\n".join(new.lines):
            yield run
        return
    near = _near(covered)
    for is_near, group in groupby(range(len(run.lines)), near.__contains__):
        numbers = list(group)
        if not is_near:
            yield run.slice(numbers[0], numbers[-1] + 1)


def _near(starts: list[int]) -> set[int]:
    """The lines of triples that start here, and those of the short gaps between them."""
    following = [*starts[1:], starts[-1]]
    return {
        n
        for start, later in zip(starts, following, strict=True)
        for n in range(start, (later if later - start < 15 else start) + 3)
    }


def _left_by(new: Run, old: Text) -> list[Run]:
    return [piece for run in old.runs for piece in _outside(run, new) if _is_worth_keeping(piece)]


def _merged(runs: list[Run]) -> tuple[Run, ...]:
    merged: list[Run] = []
    for run in runs:
        last = merged[-1] if merged else None
        if last and last.is_numbered and run.is_numbered and last.stop == run.first:
            merged[-1] = structs.replace(last, lines=last.lines + run.lines, sightings=last.sightings + run.sightings)
        else:
            merged.append(run)
    return tuple(merged)
