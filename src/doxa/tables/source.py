"""What every reader shares: the text being read, the entries it yields, and the limits."""

import re
from array import array
from bisect import bisect_right
from functools import cached_property

from msgspec import Struct

from doxa.errors import DoxaError
from doxa.text import without_colours

MAX_CHARS = 128_000_000
MAX_DEPTH = 100
MAX_OTHER_LINES = 20_000
MAX_ALIASED = 100_000

_SENTENCE_END = re.compile(r"""[.?!:。？！]["')*]?\s*$""")


class KeyedValue(Struct, gc=False):
    """A value under a key. An item of a list has its position as the key.

    A container has no `value`: it is `text[start:end]`, cut only when asked for, so nesting costs no memory.
    """

    key: str | int
    value: str | None
    at: int  # where the row begins
    start: int
    end: int
    parent: "KeyedValue | None" = None
    cells: tuple[str, ...] = ()  # of a row, the key included
    columns: tuple[str, ...] = ()


class Region(Struct, frozen=True):
    """One table, and the stretch of text that it covers."""

    format: str
    start: int
    end: int
    entries: list[KeyedValue]
    columns: tuple[str, ...] = ()


class Source:
    """A text with plain line ends, and the line numbers under which its reader knows it."""

    def __init__(self, text: str, renumbered: dict[int, int] | None = None) -> None:
        self.text = text
        self.is_renumbered = bool(renumbered)
        self._renumbered = renumbered or {}

    def line(self, offset: int) -> int:
        number = bisect_right(self._starts, offset)
        return self._renumbered.get(number, number)

    def line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def error(self, offset: int, message: str) -> DoxaError:
        return DoxaError(f"line {self.line(offset)}: {message}")

    def too_deep(self, offset: int) -> DoxaError:
        return self.error(offset, f"nested more than {MAX_DEPTH} levels deep. Pass the inner part by itself.")

    @cached_property
    def _starts(self) -> "array[int]":
        starts = array("q", [0])
        starts.extend(match.end() for match in re.finditer("\n", self.text))
        return starts


def plain(text: str) -> str:
    return without_colours(text).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def is_sentence(text: str, words: int = 4) -> bool:
    return len(text.split(maxsplit=words)) >= words and _SENTENCE_END.search(text[-40:]) is not None
