"""The client's side of one request: a status and a body, or a stream once that has begun."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import msgspec
from aiohttp import web

from doxa.proxy.streams import Client, Refusal
from doxa.wire import Event, Json, Protocol, Relay
from doxa.wire.parts import json_object

_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}


def json_response(body: Json | bytes, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    data = body if isinstance(body, bytes) else msgspec.json.encode(body)
    response = web.Response(body=data, status=status, headers=headers)
    response.headers.setdefault("content-type", "application/json")
    return response


def error_response(protocol: Protocol, status: int, message: str, code: str | None) -> web.Response:
    headers = {"retry-after": "1"} if status in (429, 503) else {}
    return json_response(protocol.error(status, message, code), status, headers)


class Downstream(Client):
    def __init__(self, http: web.Request, protocol: Protocol, relay: Relay) -> None:
        super().__init__(relay)
        self._http, self._protocol = http, protocol
        self._stream = web.StreamResponse()
        self._last_sent = time.monotonic()

    @property
    def _headers(self) -> Mapping[str, str]:
        return self.answer.headers if self.answer else {}

    async def finish(self, reply: Json) -> web.StreamResponse:
        if self.answer and self.answer.is_stream:
            return await self._end(self.relay.finish(reply))
        return json_response(reply, 200, self._headers)

    async def send(self, events: Sequence[Event]) -> None:
        if not events:
            return
        self._last_sent = time.monotonic()
        # aiohttp's client raises the same error for a lost upstream, so a lost client is told apart here.
        try:
            if not self.has_begun:
                self._stream, self.has_begun = web.StreamResponse(headers=self._headers), True
                self._stream.headers.update(_STREAM_HEADERS)
                await self._stream.prepare(self._http)
            await self._stream.write(b"".join(event.encode() for event in events))
        except ConnectionError:
            raise asyncio.CancelledError from None

    @contextmanager
    def kept_alive(self, seconds: float) -> Iterator[None]:
        """Sends a keep-alive after each silence of this length, unless it is 0."""
        beat = asyncio.create_task(self._beat(seconds)) if seconds else None
        try:
            yield
        finally:
            if beat:
                beat.cancel()

    async def _beat(self, seconds: float) -> None:
        """The status waits for the first silence, so a quick refusal keeps its own."""
        while True:
            await asyncio.sleep(self._last_sent + seconds - time.monotonic())
            if time.monotonic() - self._last_sent >= seconds:
                await self.send([self.relay.keep_alive()])

    async def _end(self, events: Sequence[Event]) -> web.StreamResponse:
        await self.send(events)
        with suppress(ConnectionError):
            await self._stream.write_eof()
        return self._stream

    async def fail(self, status: int, message: str, code: str | None = None) -> web.StreamResponse:
        if self.has_begun:
            return await self._end(self.relay.fail(self._protocol.error(status, message, code)))
        return error_response(self._protocol, status, message, code)

    async def refuse(self, refusal: Refusal) -> web.StreamResponse:
        """Pass on the upstream's own error."""
        status, body = refusal.status, refusal.body
        if refusal.event:
            return await self._end(self.relay.pass_on(refusal.event))
        if not self.has_begun:
            return json_response(body, status, self._headers)
        error = json_object(body)
        if error and isinstance(error.get("error"), dict):
            return await self._end(self.relay.fail(error))
        return await self.fail(status, f"The upstream answered {status}: {body[:500].decode('utf-8', 'replace')}")
