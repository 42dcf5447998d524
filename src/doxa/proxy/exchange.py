"""One request, from the client's body to its last event."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

from aiohttp import web

from doxa.errors import DoxaError, UpstreamError
from doxa.proxy.downstream import Downstream, json_response
from doxa.proxy.turn import Prompt, Turn
from doxa.store.decisions import Sent
from doxa.upstream import Upstream, Windows, diagnose
from doxa.wire import Event, Json, StreamError

T = TypeVar("T")


class Refusal(Exception):
    """The upstream's error: a response, or an event where `status` is 200."""

    def __init__(self, status: int, body: bytes, event: Event | None = None) -> None:
        self.status, self.body, self.event = status, body, event


class Exchange:
    def __init__(
        self, turn: Turn, client: Downstream, upstream: Upstream, windows: Windows, query: str,
        work: Callable[..., Awaitable[Any]],
    ) -> None:  # fmt: skip
        self._turn, self._client, self._upstream, self._windows = turn, client, upstream, windows
        self._query, self._work = query, work
        self._is_streamed = False
        self._slot: int | None = None
        # The prompts that have gone upstream: the first, and those of hidden rounds and further tries.
        self.prompts: list[Sent] = []
        self._has_hidden_rounds = False

    async def run(self, keep_alive: float, hold: AbstractAsyncContextManager[int | None]) -> web.StreamResponse:
        """`hold` keeps the engine's slot for all of the rounds."""
        is_kept = keep_alive and self._turn.request.stream
        beat = asyncio.create_task(self._client.keep_alive(keep_alive)) if is_kept else None
        try:
            async with hold as self._slot:
                reply = await self._rounds()
        except Refusal as refusal:
            if refusal.event:
                return await self._client.end([refusal.event])
            return await self._client.refuse(refusal.status, refusal.body)
        finally:
            if beat:
                beat.cancel()
        if self._is_streamed:
            return await self._client.end(self._client.relay.finish(reply))
        return json_response(reply, 200, self._client.headers)

    async def _rounds(self) -> Json:
        turn = self._turn
        while True:
            reply = await self._ask_until_accepted()
            hidden, whole = await self._work(_upstreams_fault, turn.take, reply)
            if turn.cut_size:
                self._windows.lower(turn.request.model, turn.cut_size)
            await self._client.send(self._client.relay.release(hidden))
            if whole is not None:
                return dict(whole)
            self._has_hidden_rounds = True

    async def _ask_until_accepted(self) -> Json:
        """Each kind of complaint that doxa can mend gets one more try."""
        turn, mended = self._turn, set()
        while True:
            try:
                return await self._ask(turn.prompt())
            except Refusal as refusal:
                complaint = diagnose(refusal.status, refusal.body.decode("utf-8", "replace"))
                if complaint is None or complaint.cause in mended or self._client.relay.round_has_content:
                    raise
                mended.add(complaint.cause)
                if complaint.limit:
                    self._windows.lower(turn.request.model, complaint.limit)
                if not await self._work(turn.mend, complaint):
                    raise

    async def _ask(self, prompt: Prompt) -> Json:
        client, protocol, relay = self._client, self._turn.protocol, self._client.relay
        self.prompts.append(self._turn.plan.sent)
        if self._has_hidden_rounds:
            protocol.cache_to_the_end(prompt.body)
        relay.begin_round(prompt.own, prompt.is_guarded, prompt.hides_usage)
        async with self._upstream.ask(protocol, prompt.body, prompt.headers, self._query, self._slot) as answer:
            client.headers = answer.headers
            if answer.status >= 300:
                raise Refusal(answer.status, await answer.read())
            self._is_streamed = answer.is_stream
            if not answer.is_stream:
                return self._whole_reply(await answer.read())
            async for events in answer.events():
                shown: list[Event] = []
                try:
                    for event in events:
                        shown += _upstreams_fault(relay.feed, event)
                except StreamError as error:
                    raise Refusal(200, error.event.data, error.event) from None
                finally:
                    await client.send(shown)
        reply = relay.reply()
        if reply is None:
            raise UpstreamError("The upstream's stream ended before its reply did. Send the request again.")
        return reply

    def _whole_reply(self, body: bytes) -> Json:
        reply = Event("", body).payload()
        if reply is not None and self._turn.protocol.is_reply(reply) and not self._client.has_begun:
            return reply
        if reply is not None and reply.get("error"):
            raise Refusal(502, body)
        raise UpstreamError(
            f"The upstream's answer is not a reply of {self._turn.protocol.route}: {body[:120]!r}. "
            "Check --upstream, or try --translate."
        )


def _upstreams_fault(action: Callable[[Any], T], argument: object) -> T:
    """A reply that cannot be read is the upstream's fault, not the client's."""
    try:
        return action(argument)
    except DoxaError as error:
        if type(error) is DoxaError:
            raise UpstreamError(str(error)) from None
        raise
