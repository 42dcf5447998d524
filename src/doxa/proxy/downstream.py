"""The client's side of one request: a status and a body, or a stream once that has begun."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec
from aiohttp import web

from doxa.wire import Event, Json, Protocol, Relay

_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}


def json_response(body: Json | bytes, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    data = body if isinstance(body, bytes) else msgspec.json.encode(body)
    return web.Response(body=data, status=status, headers={"content-type": "application/json", **(headers or {})})


class Downstream:
    def __init__(self, http: web.Request, protocol: Protocol, relay: Relay) -> None:
        self.relay = relay
        # The upstream's latest headers, which the client gets.
        self.headers: dict[str, str] = {}
        self._http, self._protocol = http, protocol
        self._stream: web.StreamResponse | None = None
        self._last_sent = time.monotonic()

    @property
    def has_begun(self) -> bool:
        return self._stream is not None

    async def send(self, events: Sequence[Event]) -> None:
        if not events:
            return
        self._last_sent = time.monotonic()
        # aiohttp's client raises the same error for a lost upstream, so a lost client is told apart here.
        try:
            if self._stream is None:
                self._stream = web.StreamResponse(headers=self.headers | _STREAM_HEADERS)
                await self._stream.prepare(self._http)
            await self._stream.write(b"".join(event.encode() for event in events))
        except ConnectionError:
            raise asyncio.CancelledError from None

    async def keep_alive(self, seconds: float) -> None:
        """Runs until cancelled. The status waits for the first silence, so a quick refusal keeps its own."""
        while True:
            await asyncio.sleep(self._last_sent + seconds - time.monotonic())
            if time.monotonic() - self._last_sent >= seconds:
                await self.send([self.relay.keep_alive()])

    async def end(self, events: Sequence[Event]) -> web.StreamResponse:
        await self.send(events)
        assert self._stream is not None
        with suppress(ConnectionError):
            await self._stream.write_eof()
        return self._stream

    async def fail(self, status: int, message: str, code: str | None = None) -> web.StreamResponse:
        error = self._protocol.error(status, message, code)
        return await self.end(self.relay.fail(error)) if self.has_begun else json_response(error, status)

    async def refuse(self, status: int, body: bytes) -> web.StreamResponse:
        """Pass on the upstream's own error."""
        if not self.has_begun:
            return json_response(body, status, self.headers)
        error = Event("", body).payload()
        if error and isinstance(error.get("error"), dict):
            return await self.end(self.relay.fail(error))
        return await self.fail(status, f"The upstream answered {status}: {body[:500].decode('utf-8', 'replace')}")
