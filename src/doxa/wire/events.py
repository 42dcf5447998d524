"""Server-sent events: bytes in, events out."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from doxa.errors import DoxaError

MAX_EVENT_BYTES = 64_000_000
_LINE_END = re.compile(rb"\r\n|\n|\r")


class Event(Struct, frozen=True):
    """An event with neither name nor data is a comment, which keeps a connection alive."""

    name: str = ""
    data: bytes = b""

    @classmethod
    def of(cls, payload: dict[str, Any]) -> "Event":
        """An event that is named after its payload's type, if that has one."""
        return cls(payload.get("type", ""), msgspec.json.encode(payload))

    def payload(self) -> dict[str, Any] | None:
        try:
            return msgspec.json.decode(self.data, type=dict[str, Any])
        except (ValueError, RecursionError):
            return None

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
