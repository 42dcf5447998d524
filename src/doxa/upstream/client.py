"""HTTP to the upstream."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from doxa.errors import UpstreamError
from doxa.upstream.address import Address
from doxa.wire import Event, EventReader, Json, Protocol

MAX_REPLY_BYTES = 256_000_000
# Headers about one connection, or about a body's encoding on it.
_HOP_HEADERS = {
    "connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer", "transfer-encoding",
    "upgrade", "host", "expect", "content-length", "content-encoding", "accept-encoding", "date", "server",
}  # fmt: skip


def passable(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that go on to the next hop, with their names in lower case."""
    kept: dict[str, str] = {}
    for name, value in headers.items():
        if (name := name.lower()) not in _HOP_HEADERS:
            kept[name] = f"{kept[name]},{value}" if name in kept else value
    return kept


class Answer:
    """An upstream's response, with its body still to come."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self.status = response.status
        self.headers = passable(response.headers)
        self.is_stream = response.content_type == "text/event-stream"

    def chunks(self) -> AsyncIterator[bytes]:
        return self._response.content.iter_any()

    async def read(self) -> bytes:
        body = bytearray()
        async for chunk in self.chunks():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise UpstreamError(f"The upstream's reply is over {MAX_REPLY_BYTES:,} bytes. Check the upstream.")
        return bytes(body)

    async def events(self) -> AsyncIterator[list[Event]]:
        """The events of each chunk, as it arrives."""
        reader = EventReader()
        async for chunk in self.chunks():
            yield reader.feed(chunk)
        yield reader.close()


class Upstream:
    def __init__(self, url: str, timeout: float) -> None:
        self.address = Address(url)
        self._timeout = timeout
        self._session: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    @asynccontextmanager
    async def ask(
        self, protocol: Protocol, body: Json, headers: Mapping[str, str], query: str = ""
    ) -> AsyncIterator[Answer]:
        """Send a prompt. Leaving the block early closes the connection, which stops the engine's work."""
        headers = {**headers, "content-type": "application/json"}
        async with self.send("POST", protocol.route, query, headers, msgspec.json.encode(body)) as answer:
            yield answer

    @asynccontextmanager
    async def send(
        self, method: str, path: str, query: str, headers: Mapping[str, str], body: bytes | None
    ) -> AsyncIterator[Answer]:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(sock_connect=15, sock_read=self._timeout or None),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        url = URL(self.address.url(path, query), encoded=True)
        with self._explained():
            # A redirect would carry the key to a host that the user did not name.
            async with self._session.request(
                method, url, headers=headers, data=body, allow_redirects=False
            ) as response:
                yield Answer(response)

    async def probe(self, path: str, headers: Mapping[str, str], body: Json | None = None) -> Any:
        """A route's JSON, or None. Some engines answer unknown routes with 200, so callers judge by the body."""
        data = None if body is None else msgspec.json.encode(body)
        headers = {**headers, "content-type": "application/json"}
        async with self.send("GET" if body is None else "POST", path, "", headers, data) as answer:
            try:
                return msgspec.json.decode(await answer.read()) if answer.status == 200 else None
            except (ValueError, RecursionError):
                return None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        where = f"The upstream at {self.address.shown}"
        try:
            yield
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            number = getattr(error, "errno", None)
            is_plain = number and number > 0 and not isinstance(error, aiohttp.ClientSSLError)
            cause = os.strerror(number or 0) if is_plain else getattr(error, "strerror", None) or "no answer"
            raise UpstreamError(f"{where} cannot be reached ({cause}). Start it, or check --upstream.") from None
        except aiohttp.ServerTimeoutError:
            raise UpstreamError(
                f"{where} was silent for {self._timeout:g} s. Check it, or raise --timeout.", 504
            ) from None
        except aiohttp.ClientError:
            raise UpstreamError(f"{where} broke off its reply. Send the request again.") from None
