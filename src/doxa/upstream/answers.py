"""An upstream's response, as it came or in the client's protocol."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

import aiohttp
import msgspec
from multidict import CIMultiDict

from doxa.errors import UpstreamError
from doxa.wire import Event, EventReader, Json
from doxa.wire.translate import Translation

MAX_REPLY_BYTES = 256_000_000
# Headers about one connection, or about a body's encoding on it.
_HOP_HEADERS = {
    "connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer", "transfer-encoding",
    "upgrade", "host", "expect", "content-length", "content-encoding", "accept-encoding", "date", "server",
}  # fmt: skip


def passable(headers: Mapping[str, str]) -> dict[str, str]:
    """A client's headers that go on to the upstream, with their names in lower case."""
    kept: dict[str, str] = {}
    for name, value in headers.items():
        if (name := name.lower()) not in _HOP_HEADERS:
            kept[name] = f"{kept[name]},{value}" if name in kept else value
    return kept


class Answer:
    """An upstream's response, with its body still to come. `read` and `events` give it through the `translation`."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self._body: bytes | None = None
        self._translation: Translation | None = None
        self.status = response.status
        # A header may come twice, and two cookies cannot be joined.
        self.headers = CIMultiDict(pair for pair in response.headers.items() if pair[0].lower() not in _HOP_HEADERS)
        self.is_stream = response.content_type == "text/event-stream"

    def through(self, translation: Translation) -> "Answer":
        self._translation = translation
        if self.status >= 300 or not self.is_stream:
            self.headers["content-type"] = "application/json"
        return self

    @property
    def extras(self) -> dict[str, Json]:
        """By call id, the fields of the reply's calls that the client's protocol has no place for."""
        return self._translation.extras if self._translation else {}

    def chunks(self) -> AsyncIterator[bytes]:
        return self._response.content.iter_any()

    async def read(self) -> bytes:
        if self._body is None:
            body = bytearray()
            async for chunk in self.chunks():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise UpstreamError(f"The upstream's reply is over {MAX_REPLY_BYTES:,} bytes. Check the upstream.")
            self._body = bytes(body)
        if self._translation is None:
            return self._body
        if self.status >= 300:
            return self._translation.error(self.status, self._body)
        return self._translation.reply(self._body)

    async def json(self) -> Any:
        """The body, or None if it is not JSON."""
        try:
            return msgspec.json.decode(await self.read())
        except (ValueError, RecursionError):
            return None

    async def events(self) -> AsyncIterator[list[Event]]:
        """The events of each chunk, as it arrives."""
        reader = EventReader()
        async for chunk in self.chunks():
            yield self._translated(reader.feed(chunk))
        yield self._translated(reader.close())
        if self._translation:
            yield self._translation.close()

    def _translated(self, events: list[Event]) -> list[Event]:
        if self._translation is None:
            return events
        return [translated for event in events for translated in self._translation.feed(event)]
