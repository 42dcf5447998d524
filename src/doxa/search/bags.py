"""How often a passage has each of its terms, in two bytes a term.

A bag holds hashes, so it may claim a term that the passage lacks, about once in a thousand times. The hashes are sorted
into classes by how often they occur, and three leading numbers say where the first three classes end.

A search learns from the postings which passages have a term, but for a common term only of the newest. So a bag leaves
out stop words, which hardly count, and the paths, identifiers and numbers that it has once, which are seldom common.
"""

import struct
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate
from zlib import crc32

from doxa.search.terms import STOP_WORDS

# A class's lowest count, and the count that stands for all of it. BM25 makes little of the difference.
_LEAST_COUNTS, _COUNTS = (1, 2, 3, 5), (1, 2, 3.4, 7)
_HEADER = len(_COUNTS) - 1


def code(term: str) -> int:
    """Stores hold its results, so it may not change."""
    return crc32(term.encode()) & 0xFFFF


def pack(counts: Counter[str]) -> bytes:
    classes: list[list[int]] = [[] for _ in _COUNTS]
    for term, count in counts.items():
        if term not in STOP_WORDS and (count > 1 or term.isalpha()):
            classes[bisect_right(_LEAST_COUNTS, count) - 1].append(code(term))
    # Sorted, the hashes tell nothing of the order of the words.
    numbers = [*accumulate(map(len, classes[:_HEADER])), *(number for own in classes for number in sorted(own))]
    return struct.pack(f"<{len(numbers)}H", *numbers)


def pack_codes(once: bytes, repeated: bytes) -> bytes:
    """A rougher bag, from the `codes_of` the chunks that a passage has once, and of those that it has more often."""
    ends = len(once) // 2, len(once) // 2, (len(once) + len(repeated)) // 2
    return struct.pack("<3H", *ends) + once + repeated


def codes_of(terms: Iterable[str]) -> bytes:
    return b"".join([code(term).to_bytes(2, "little") for term in filter(str.isalpha, terms) if term not in STOP_WORDS])


def counts(bag: bytes, codes: Mapping[str, int]) -> dict[str, float]:
    """Those of these terms that the bag has, each with its count."""
    numbers = struct.unpack(f"<{len(bag) // 2}H", bag)
    ends, held = numbers[:_HEADER], numbers[_HEADER:]
    present = set(codes.values()).intersection(held)
    return {term: _COUNTS[bisect_right(ends, held.index(own))] for term, own in codes.items() if own in present}
