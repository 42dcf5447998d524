"""Splits a request's body into its fields and messages, and parses none of the messages."""

import threading
from collections import deque
from collections.abc import Sequence
from typing import Any, overload

import msgspec
from msgspec import Raw, Struct
from xxhash import xxh3_128, xxh3_128_digest

from doxa.errors import DoxaError
from doxa.records import mend_json

_SPLIT = msgspec.json.Decoder(dict[str, list[Raw] | dict[str, Raw] | str | int | float | bool | None])
_WORTH_REMEMBERING = 200_000
_REMEMBERED = 64
# Clients move their cache marks among the last few messages.
_UNSETTLED = 6
_PROBE_BYTES = 256
_MOST_WHITESPACE = 64
_STAND_IN = b'"\\u0000doxa"'


class History(Sequence[Raw]):
    """Most of a long history is never read, so a message may be a span of the body, which is cut out on demand."""

    def __init__(self, items: list[Raw | slice], fingerprints: list[bytes], body: bytes = b"") -> None:
        self._items, self._body = items, body
        # Equal fingerprints mean equal bytes.
        self.fingerprints = fingerprints

    @classmethod
    def of(cls, items: Sequence[Raw] = ()) -> "History":
        return cls(list(items), list(map(xxh3_128_digest, items)))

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


def split(body: bytes) -> dict[str, Any]:
    try:
        return _SPLIT.decode(body)
    except RecursionError:
        raise DoxaError("The request's JSON is nested too deeply. Flatten it.") from None
    except ValueError as error:
        cause = str(error)
    try:
        return _SPLIT.decode(mend_json(body))
    except (ValueError, RecursionError):
        raise DoxaError(f"The request is not a JSON object: {cause}. Send valid JSON.") from None


class _Start(Struct, frozen=True, eq=False):
    """The start of an earlier body, up to the end of a message: where its messages lie, and how to know it again."""

    spans: list[slice]
    fingerprints: list[bytes]
    last_bytes: bytes
    # It has read the body up to there.
    hasher: xxh3_128

    def opens(self, body: bytes) -> bool:
        end = self.spans[-1].stop
        return (
            body.endswith(self.last_bytes, 0, end) and xxh3_128_digest(memoryview(body)[:end]) == self.hasher.digest()
        )


class Splitter:
    """Gives what `split` gives, with the messages as a `History`. What a recent body began with too is only hashed.

    Thread-safe.
    """

    def __init__(self) -> None:
        self._recent: deque[_Start] = deque(maxlen=_REMEMBERED)
        self._lock = threading.Lock()

    def split(self, body: bytes, history_field: str) -> dict[str, Any]:
        is_large = len(body) >= _WORTH_REMEMBERING
        known = self._take(body) if is_large else None
        if known is None or (fields := _split_after(known, body, history_field)) is None:
            known, fields = _Start([], [], b"", xxh3_128()), split(body)
        if not isinstance(new := fields.get(history_field), list):
            return fields
        history = History([*known.spans, *new], known.fingerprints + History.of(new).fingerprints, body)
        if is_large:
            self._remember(body, known, history)
        return fields | {history_field: history}

    def _take(self, body: bytes) -> _Start | None:
        """The caller alone then has it, and may lengthen it."""
        with self._lock:
            known = next((start for start in self._recent if start.opens(body)), None)
            if known:
                self._recent.remove(known)
            return known

    def _remember(self, body: bytes, known: _Start, history: History) -> None:
        spans, hasher = known.spans, known.hasher
        hashed = spans[-1].stop if spans else 0
        for item in history[len(spans) : -_UNSETTLED]:
            after = spans[-1].stop if spans else 0
            place = body.find(item, after, after + _MOST_WHITESPACE + len(item) if spans else None)
            if place < 0 or (spans and body[after:place].strip() != b","):
                return
            spans.append(slice(place, place + len(item)))
        if spans:
            end = spans[-1].stop
            last_bytes = body[max(0, end - _PROBE_BYTES) : end]
            hasher.update(memoryview(body)[hashed:end])
            with self._lock:
                self._recent.appendleft(_Start(spans, history.fingerprints[: len(spans)], last_bytes, hasher))


def _split_after(known: _Start, body: bytes, history_field: str) -> dict[str, Any] | None:
    """The fields, without the known messages.

    One stand-in takes their place. Where that turns up shows that they are the history.
    """
    try:
        fields = _SPLIT.decode(body[: known.spans[0].start] + _STAND_IN + body[known.spans[-1].stop :])
    except (ValueError, RecursionError):
        return None
    items = fields.get(history_field)
    if not (isinstance(items, list) and items and bytes(items[0]) == _STAND_IN):
        return None
    return fields | {history_field: items[1:]}
