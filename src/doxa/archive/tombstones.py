"""Finds a forgotten text in new text, without knowing it.

A tombstone has the text's length, a salted hash, and a hint: one salted bit for each of a few bytes. A byte search
for the hint finds the few places that are worth hashing.
"""

import json
import os
from collections.abc import Sequence

from doxa.records import FORGOTTEN
from doxa.store.erasure import Tombstone
from doxa.text import hashed, through_colours, to_bytes, to_text

_HINT_BYTES, _HASH_BYTES = 24, 16


def spellings(text: str) -> list[str]:
    """A text as it is, and as it stands inside JSON such as a call's arguments. The longest comes first."""
    once = [json.dumps(text, ensure_ascii=escape)[1:-1] for escape in (False, True)]
    twice = [json.dumps(form, ensure_ascii=False)[1:-1] for form in once]
    return sorted({text, *once, *twice}, key=lambda form: (-len(form), form))


def make_tombstones(text: str) -> list[Tombstone]:
    stones = []
    for form in spellings(text):
        data, salt = to_bytes(form), os.urandom(16)
        # A short text gets a short hint, so that the hint says little of it.
        hint = data[: max(1, min(_HINT_BYTES, len(data) * 2 // 3))].translate(_bits(salt))
        stones.append(Tombstone(hashed(data, _HASH_BYTES, salt), salt, len(data), hint))
    return stones


class Tombstones:
    def __init__(self, stones: Sequence[Tombstone]) -> None:
        self._stones = [(stone, _bits(stone.salt)) for stone in stones]

    def scrub(self, text: str) -> str:
        return through_colours(self._scrub, text) if self._stones else text

    def _scrub(self, text: str) -> str:
        data = to_bytes(text)
        for stone, bits in self._stones:
            data = _remove(data, stone, bits)
        return to_text(data)


def _remove(data: bytes, stone: Tombstone, bits: bytes) -> bytes:
    coded, kept, done = data.translate(bits), [], 0
    place = coded.find(stone.hint)
    while 0 <= place <= len(data) - stone.size:
        if hashed(data[place : place + stone.size], _HASH_BYTES, stone.salt) == stone.digest:
            kept += [data[done:place], FORGOTTEN.encode()]
            done = place + stone.size
        place = coded.find(stone.hint, max(place + 1, done))
    return b"".join(kept) + data[done:]


def _bits(salt: bytes) -> bytes:
    from hashlib import shake_128

    return bytes(byte & 1 for byte in shake_128(salt).digest(256))
