"""Estimates token counts without a tokenizer.

The estimate is a linear model over counts of character classes, fitted to GPT-2's tokenizer on code, prose, JSON,
logs, tables and seven other languages. It is usually within 10% on English and code, and may be 30% low on other
languages. Newer tokenizers need fewer tokens, and the proxy calibrates against the upstream's own counts.
"""

import math
import string


def _classes(groups: dict[str, bytes], rest: str) -> bytes:
    return bytes(ord(next((name for name, members in groups.items() if b in members), rest)) for b in range(256))


# "2", "3" and "4" are the first bytes of UTF-8 sequences of that length.
_SHAPES = _classes(
    {
        "a": string.ascii_lowercase.encode(),
        "A": string.ascii_uppercase.encode(),
        "0": string.digits.encode(),
        " ": b" ",
        "n": bytes(range(32)),
        "_": bytes(range(0x80, 0xC0)),
        "2": bytes(range(0xC0, 0xE0)),
        "3": bytes(range(0xE0, 0xF0)),
        "4": bytes(range(0xF0, 0x100)),
    },
    ".",
)
_SHAPE_WEIGHTS = {
    b"0": 0.36, b".": 0.12, b"n": 1.07, b" ": 0.88, b"2": 1.23, b"3": 1.8, b"4": 1.13, b"aA": 0.97,
    b"0a": 1.47, b"0A": 3.38, b".a": 2.18, b".A": 3.19, b".0": 1.4, b" A": 0.9, b"  ": 0.15,
}  # fmt: skip
# Letters that are rare in English, and runs of consonants, show text that splits into many tokens.
_SOUNDS = _classes({"r": b"jkqxzvw", "c": b"bcdfghlmnpst"}, " ")
_MOST_BYTES_A_TOKEN = 5.5


def estimate(text: str) -> int:
    data = text.encode("utf-8", "replace")
    shapes, sounds, size = data.translate(_SHAPES), data.translate(_SOUNDS), len(data)
    tokens = sum(weight * shapes.count(shape) for shape, weight in _SHAPE_WEIGHTS.items())
    tokens += min(1.12 * sounds.count(b"r") + 3.84 * sounds.count(b"rr") + 0.41 * sounds.count(b"ccc"), 0.5 * size)
    # The fit says little of text that is nearly all of one class.
    return math.ceil(min(max(tokens, size / _MOST_BYTES_A_TOKEN, 0.6 * shapes.count(b".")), size))


def head(text: str, tokens: int) -> int:
    """How many characters from the start of `text` fit in `tokens`."""
    low, high = 0, min(len(text), max(0, int(tokens * _MOST_BYTES_A_TOKEN)))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if estimate(text[:middle]) <= tokens else (low, middle - 1)
    return low
