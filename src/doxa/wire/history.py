"""A request's messages, still as the client's bytes."""

from collections.abc import Sequence
from typing import overload

from msgspec import Raw
from xxhash import xxh3_128_digest


class History(Sequence[Raw]):
    """Most of a long history is never read, so a message may be a span of the body, which is cut out on demand."""

    def __init__(self, items: list[Raw | slice], fingerprints: list[bytes], body: bytes = b"") -> None:
        self._items, self._body = items, body
        # Equal fingerprints mean equal bytes.
        self.fingerprints = fingerprints

    @classmethod
    def of(cls, items: Sequence[Raw] = ()) -> "History":
        return cls(list(items), fingerprints_of(items))

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, place: int) -> Raw: ...

    @overload
    def __getitem__(self, place: slice) -> "History": ...

    def __getitem__(self, place: int | slice) -> "Raw | History":
        if isinstance(place, slice):
            return History(self._items[place], self.fingerprints[place], self._body)
        item = self._items[place]
        return Raw(memoryview(self._body)[item]) if isinstance(item, slice) else item


def fingerprints_of(items: Sequence[Raw]) -> list[bytes]:
    return list(map(xxh3_128_digest, items))
