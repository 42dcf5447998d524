"""Estimates token counts without a tokenizer.

The estimate is a weighted sum of how often a few patterns of byte classes occur. `benchmarks/tokens.py` fits the
weights to SmolLM2's tokenizer. That one splits text as today's tokenizers do, with a token for each digit and few for
a run of blanks, and its vocabulary is small, so most others need fewer tokens. The proxy corrects the estimate by the
upstream's own counts.
"""

import math
import operator
from collections.abc import Callable, Iterable
from functools import lru_cache


def byte_classes(groups: dict[str, bytes], rest: str) -> bytes:
    """A table for `bytes.translate` that turns each byte into the name of the first group that has it."""
    names = {byte: name for name, members in reversed(groups.items()) for byte in members}
    return bytes(ord(names.get(byte, rest)) for byte in range(256))


_SHAPES = byte_classes(
    {
        "a": b"abcdefghijklmnopqrstuvwxyz",
        "A": b"ABCDEFGHIJKLMNOPQRSTUVWXYZ",
        "0": b"0123456789",
        " ": b" \t",
        "n": b"\r\n",
        # Marks that are drawn into rules.
        "-": b"-=_*#.",
        # UTF-8: a byte that continues a character, the first of two bytes, and the first of a symbol or a line.
        "u": bytes(range(0x80, 0xC0)),
        "2": bytes(range(0xC0, 0xE0)),
        "s": b"\xe2",
        "3": bytes(range(0xE0, 0x100)),
    },
    rest=".",
)
# Runs of consonants show words that split into many tokens.
_SOUNDS = byte_classes({"c": b"bcdfghjklmnpqstvwxz"}, rest=" ")
SHAPE_WEIGHTS = {
    b"a": 0.09, b"A": 0.55, b"0": 1.01, b"n": 1.05, b".": 0.47, b"-": 0.76, b"u": 0.89, b" a": 0.67,
    b" 0": 1.45, b" .": 0.41, b"-a": 1.14, b".a": 1.09, b"0a": 1.04, b"0A": 4.28, b"a2": 3.93,
    b"----": -2.7, b"suus": -3.07, b"        ": 0.1,
}  # fmt: skip
SOUND_WEIGHTS = {b"cccc": 4.62}
_WEIGHTS = (*SHAPE_WEIGHTS.values(), *SOUND_WEIGHTS.values())
_USUAL_CHARS_A_TOKEN = 4
_MOST_REMEMBERED_CHARS = 1500
# No estimate is lower than this, whatever the fit says of text that is all of one class.
_MOST_BYTES_A_TOKEN = 64


def occurrences(data: bytes) -> list[int]:
    """How often each weighted pattern occurs."""
    shapes, sounds = data.translate(_SHAPES), data.translate(_SOUNDS)
    return [*map(shapes.count, SHAPE_WEIGHTS), *map(sounds.count, SOUND_WEIGHTS)]


def estimate(text: str) -> int:
    return _remembered(text) if len(text) <= _MOST_REMEMBERED_CHARS else _estimate(text)


def _estimate(text: str) -> int:
    data = text.encode("utf-8", "replace")
    tokens = sum(map(operator.mul, _WEIGHTS, occurrences(data)))
    return math.ceil(min(max(tokens, len(data) / _MOST_BYTES_A_TOKEN), len(data)))


# Paths, sentences and paragraphs of files are weighed for prompt after prompt.
_remembered = lru_cache(maxsize=2048)(_estimate)


def head(text: str, tokens: int) -> int:
    """How many characters from the start of `text` fit in `tokens`, to within a token."""
    if tokens <= 0:
        return 0
    low, low_size, high = 0, 0, min(len(text), tokens * _USUAL_CHARS_A_TOKEN)
    while (high_size := estimate(text[:high])) <= tokens:
        if high == len(text):
            return high
        low, low_size, high = high, high_size, min(len(text), 2 * high)
    # Interpolation finds the end of an even text in a few tries. Keeping off both bounds serves an uneven one.
    while high - low > 1 and low_size < tokens:
        share = min(max((tokens - low_size) / (high_size - low_size), 0.05), 0.95)
        middle = low + max(1, int((high - low) * share))
        if (size := estimate(text[:middle])) <= tokens:
            low, low_size = middle, size
        else:
            high, high_size = middle, size
    return low


def cut(text: str, tokens: int) -> str:
    """The whole text if it fits, or else its start and an ellipsis."""
    if estimate(text) <= tokens:
        return text
    end = head(text, tokens - len("…".encode()))
    return text[:end] + "…" * bool(end)


def within(lines: Iterable[str], budget: float, count: Callable[[str], int] = estimate) -> list[str]:
    """The first lines that fit, each with its line break."""
    taken = []
    for line in lines:
        if (budget := budget - count(line) - 1) < 0:
            break
        taken.append(line)
    return taken
