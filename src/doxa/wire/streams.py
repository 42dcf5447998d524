"""Streamed replies: server-sent events, and the relay that makes one stream for a client of several upstream rounds.

Text passes at once. A call is held back if it may be doxa's, or if calls are being checked; so is all that follows
it in its round, which keeps the order. The closing events wait for `finish`, so the proxy can store the reply first.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from itertools import count
from typing import Any

from msgspec import Struct

from doxa.errors import DoxaError, UpstreamError
from doxa.records import Json, dump
from doxa.wire.parts import encode, json_object, with_strings

MAX_EVENT_BYTES = 64_000_000
_LINE_END = re.compile(rb"\r\n|\n|\r")

# The fields in which the three protocols carry a reply's text, and its deltas.
_CARRY_TEXT = ("content", "text", "delta")


class Event(Struct, frozen=True):
    """An event with neither name nor data is a comment, which keeps a connection alive."""

    name: str = ""
    data: bytes = b""

    @classmethod
    def of(cls, payload: Json) -> "Event":
        """An event that is named after its payload's type, if that has one."""
        return cls(payload.get("type", ""), encode(payload))

    def payload(self) -> Json | None:
        return json_object(self.data)

    def encode(self) -> bytes:
        if not (self.name or self.data):
            return b": keep-alive\n\n"
        name = b"event: %s\n" % self.name.encode() if self.name else b""
        return name + b"data: " + self.data.replace(b"\n", b"\ndata: ") + b"\n\n"


class EventReader:
    """Gives the same events however the bytes are chunked."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._after_cr = False
        self._name = ""
        self._data: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[Event]:
        if not chunk:
            return []
        skip = self._after_cr and chunk.startswith(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        *lines, rest = _LINE_END.split(chunk[1:] if skip else chunk)
        if lines:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += rest
        events = [event for line in lines if (event := self._read(line))]
        if self._size + len(self._line) > MAX_EVENT_BYTES:
            raise DoxaError(f"The upstream sent an event of over {MAX_EVENT_BYTES:,} bytes. Check the upstream.")
        return events

    def close(self) -> list[Event]:
        """Some servers leave out the blank line after their last event."""
        return self.feed(b"\n\n\n")

    def _read(self, line: bytes) -> Event | None:
        if not line:
            event = Event(self._name, b"\n".join(self._data)) if self._data else None
            self._name, self._data, self._size = "", [], 0
            return event
        field, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        if field == b"data":
            self._data.append(value.removeprefix(b" "))
            self._size += len(line)
        elif field == b"event":
            self._name = value.strip().decode("utf-8", "replace")
        return None


class StreamError(DoxaError):
    """The upstream reported an error inside its stream."""

    def __init__(self, event: Event, payload: Json) -> None:
        super().__init__(dump(payload))
        self.event = event


class Relay(ABC):
    """A reply's parts are its blocks, items or calls. The client's are numbered on through all rounds."""

    # Where a piece of a part has that part's index, and where a call has its id.
    index_field, id_field = "index", "id"

    def __init__(self) -> None:
        self._parts_sent = count()
        self.begin_round((), False)

    def begin_round(self, own: Collection[str], hold_all: bool, hide_usage: bool = False) -> None:
        self._own, self._hold_all, self._hide_usage = own, hold_all, hide_usage
        # Whether the client has had any of the model's output in this round.
        self.round_has_content = False
        # By the upstream's index of a part: the part so far, and the client's index for it.
        self._parts: dict[int, Json] = {}
        self._indexes: dict[int, int] = {}
        self._held: list[Json] = []
        self._done = False

    def feed(self, event: Event) -> list[Event]:
        """Take an upstream event, and give what the client gets now."""
        payload = event.payload()
        if payload is None:
            return self._feed_other(event)
        if event.name == "error" or payload.get("error") or payload.get("type") in ("error", "response.failed"):
            raise StreamError(event, payload)
        try:
            return self._feed(event, payload)
        except (AttributeError, LookupError, TypeError, ValueError):
            cause = f"The upstream sent a malformed event: {event.data[:120]!r}."
            raise UpstreamError(f"{cause} Check the upstream.") from None

    def release(self, hidden: Collection[str]) -> list[Event]:
        """The held events, but for those of the calls with these ids."""
        held, self._held = self._held, []
        shown = (p for p in held if self._parts.get(p[self.index_field], {}).get(self.id_field) not in hidden)
        return [self._event(self._reindexed(piece)) for piece in shown]

    def _passing(self, piece: Json, tool: str | None) -> list[Json]:
        """The piece under the client's index, or nothing if it is held. `tool` is None unless it is of a call."""
        # A name may arrive in pieces, so one that starts like doxa's is held too.
        must_hold = tool is not None and (self._hold_all or any(own.startswith(tool) for own in self._own))
        if (self._held or must_hold) and piece[self.index_field] not in self._indexes:
            self._held.append(piece)
            return []
        return [self._reindexed(piece)]

    def _reindexed(self, piece: Json) -> Json:
        if (index := piece[self.index_field]) not in self._indexes:
            self._indexes[index] = next(self._parts_sent)
        self.round_has_content = True
        return piece | {self.index_field: self._indexes[index]}

    def _event(self, piece: Json) -> Event:
        return Event.of(piece)

    def _feed_other(self, event: Event) -> list[Event]:
        return [event]

    @abstractmethod
    def _feed(self, event: Event, payload: Json) -> list[Event]: ...

    @abstractmethod
    def reply(self) -> Json | None:
        """The round as an unstreamed reply, or None if its stream has not reached its end."""

    @abstractmethod
    def finish(self, merged: Json) -> list[Event]:
        """The closing events, for the reply that the client has now seen."""

    def fail(self, error: Json) -> list[Event]:
        """An error body as this protocol's error event."""
        return [Event.of(error)]

    def pass_on(self, error: Event) -> list[Event]:
        """The upstream's own error event, as the client's last."""
        return [error]

    def keep_alive(self) -> Event:
        return Event()


def text_in(value: Any, field: str = "") -> str:
    """What an event's payload carries of a reply's text."""
    if isinstance(value, dict):
        return "".join(text_in(member, name) for name, member in value.items())
    if isinstance(value, list):
        return "".join(text_in(member, field) for member in value)
    return value if field in _CARRY_TEXT and isinstance(value, str) else ""


def retexted(events: Iterable[Event], old: str, new: str) -> list[Event]:
    """The first delta gets the new text, and the others none. An event that repeats the whole gets it too."""
    done = 0

    def change(value: str, field: str) -> str:
        nonlocal done
        if field not in _CARRY_TEXT or not value:
            return value
        if old.startswith(value, done):
            is_first, done = done == 0, done + len(value)
            return new if is_first else ""
        return new if value == old else value

    payloads = ((event, event.payload()) for event in events)
    return [
        event if data is None else Event(event.name, encode(with_strings(data, change))) for event, data in payloads
    ]
