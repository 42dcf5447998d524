"""The proxy's HTTP server: its routes, and its work in the background."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, Self

import aiohttp
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from doxa import tokens
from doxa.clients import thread_of_request
from doxa.errors import DoxaError
from doxa.hooks import runs
from doxa.memory.forget import expire_all
from doxa.proxy import continuation
from doxa.proxy.preamble import tool_tokens
from doxa.proxy.prompts import read
from doxa.proxy.proxy import Proxy
from doxa.proxy.records import Caches
from doxa.proxy.streams import Refusal
from doxa.proxy.window.view import MESSAGE_TOKENS
from doxa.server.access import Denied
from doxa.server.downstream import Downstream, json_response
from doxa.server.kv import KvStates
from doxa.server.site import BUFFER_BYTES, SPACE, Site, explain
from doxa.settings import Settings
from doxa.upstream.client import Upstream, passable
from doxa.upstream.refusals import lacks_route
from doxa.upstream.windows import LEAST, Windows, discover
from doxa.wire import PROTOCOLS, Protocol, side_routes
from doxa.wire.translate import chat_headers

_RETENTION_SECONDS = 3600
_WORKERS = 16
# A small body is read sooner than a worker takes it up. A large one would hold up every other request.
_MOST_BYTES_ON_THE_LOOP = 2**20
# Seconds that a request waits for a store that another process has locked. Clients try again after a 503.
_STORE_PATIENCE = 10
log = logging.getLogger("doxa")


class Server(Site):
    """`async with Server(settings) as server` listens at `server.url`. Leaving the block drains open streams."""

    def __init__(self, settings: Settings) -> None:
        if 0 < settings.window < LEAST:
            raise DoxaError(f"--window is {settings.window} tokens. Give at least {LEAST}; 4096 or more works well.")
        self._upstream = Upstream(settings.upstream, settings.timeout, settings.translate)
        self._windows = Windows(self._upstream, settings.window)
        super().__init__(settings)
        self._db.patience = _STORE_PATIENCE
        self._caches = Caches()
        self._workers = self._opened.enter_context(ThreadPoolExecutor(_WORKERS, "doxa-worker"))
        self._opened.push_async_exit(self._upstream)
        kv = KvStates(settings, self._db, self._upstream, self._work) if settings.kv_folder else None
        if kv:
            self._opened.push_async_callback(kv.close)
        self._proxy = Proxy(self._upstream, self._windows, self._work, kv.hold if kv else lambda plan: nullcontext())

    async def __aenter__(self) -> Self:
        self._opened.callback(asyncio.create_task(self._retain()).cancel)
        return await super().__aenter__()

    async def describe_window(self) -> str:
        """For the user, before any client has come with its key."""
        if self.settings.window:
            return f"The window is {self.settings.window} tokens, from --window."
        try:
            window = await discover(self._upstream, "", {})
        except DoxaError as error:
            return str(error)
        if window.is_guess:
            return "The window is read for each model at its first request. --window sets it."
        return f"The window is {window}."

    async def _retain(self) -> None:
        while self.settings.keep_days or self.settings.keep_mb:
            try:
                for name, gone in (await self._work(expire_all, self._db, self.space)).items():
                    log.info("retention", extra={"fields": {"space": name, "blocks": len(gone.blocks)}})
            except DoxaError as error:
                log.warning(str(error))
            await asyncio.sleep(_RETENTION_SECONDS)

    def _routes(self, prefix: str) -> list[web.RouteDef]:
        routes = []
        for protocol in PROTOCOLS.values():
            for route in (protocol.route, protocol.route.removeprefix("/v1")):
                routes.append(web.post(prefix + route, partial(self._converse, protocol)))
        for route, name in side_routes.COUNT_ROUTES.items():
            routes.append(web.post(prefix + route, partial(self._count, route, PROTOCOLS[name])))
        return [
            *routes,
            web.get(prefix + side_routes.MODELS_ROUTE, self._models),
            *super()._routes(prefix),
            web.get(prefix + "/metrics", self._metrics),
            web.route("*", prefix + "/{rest:.*}", self._pass_through),
        ]

    async def _work(self, action: Callable[..., Any], *arguments: object) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self._workers, action, *arguments)

    async def _body(self, http: web.Request) -> bytes:
        limit = int(self.settings.max_body_mb * 2**20)
        chunks, size, length = list[bytes](), 0, http.content_length or 0
        try:
            if 0 < length <= min(limit, BUFFER_BYTES) and "content-encoding" not in http.headers:
                # The buffer takes it all, so there is no need to wake for each piece.
                await http.content.wait_eof()
            while max(size, length) <= limit:
                if not (chunk := await http.content.readany()):
                    return b"".join(chunks)
                chunks.append(chunk)
                size += len(chunk)
        except (web.RequestPayloadError, HttpProcessingError):
            raise DoxaError("The body is cut short, or does not match its Content-Encoding. Send it again.") from None
        raise Denied(413, f"The body is over {self.settings.max_body_mb:g} MB. Send less, or raise --max-body-mb.")

    async def _converse(self, protocol: Protocol, http: web.Request) -> web.StreamResponse:
        space, body = http[SPACE], await self._body(http)
        started = time.perf_counter()
        reading = partial(read, space, self._caches, protocol, body, self._headers(http), _query(http))
        inquiry = await self._work(reading) if len(body) > _MOST_BYTES_ON_THE_LOOP else reading()
        runs.note_sent(thread_of_request(inquiry.headers, ""), space)
        if protocol.continues(inquiry.as_sent) and not (inquiry := await self._work(continuation.resolve, inquiry)):
            if self._upstream.translates(protocol):
                raise DoxaError("The response to continue is not in this space. Send the whole history instead.")
            return await self._forward(http, protocol.route, body)
        client = Downstream(http, protocol, protocol.relay(inquiry.as_sent))
        try:
            with client.kept_alive(self.settings.keep_alive if inquiry.request.stream else 0):
                reply = await self._proxy.serve(inquiry, client)
            response = await client.finish(reply)
        except Refusal as refusal:
            response = await client.refuse(refusal)
        except Exception as error:
            response = await client.fail(*explain(error))
        finally:
            self._index_soon(space)
        if client.prompts:
            self.metrics.report(space.name, client.prompts, response.status, started, client.asked_at)
        return response

    def _headers(self, http: web.Request) -> dict[str, str]:
        return self._access.without_token(passable(http.headers))

    async def _models(self, http: web.Request) -> web.StreamResponse:
        response, body = await self._ask(side_routes.MODELS_ROUTE, _query(http), self._headers(http), None)
        listed = side_routes.for_both_sdks(body) if response.status == 200 else None
        return json_response(listed) if listed else response

    async def _count(self, route: str, protocol: Protocol, http: web.Request) -> web.StreamResponse:
        """The upstream's count or its refusal, and an estimate where it cannot count."""
        request = await self._body(http)
        response, body = await self._ask(route, _query(http), self._headers(http), request)
        assert isinstance(response.body, bytes)
        is_refusal = response.status != 200 and not lacks_route(response.status, response.body)
        if is_refusal or (response.status == 200 and side_routes.is_token_count(body)):
            return response
        return json_response(side_routes.token_count(protocol.name, await self._work(_estimate, protocol, request)))

    async def _ask(
        self, route: str, query: str, headers: Mapping[str, str], request: bytes | None
    ) -> tuple[web.Response, object]:
        """A key that is refused in Anthropic's header is tried in OpenAI's."""
        async with self._upstream.send("POST" if request else "GET", route, query, headers, request) as answer:
            data, body = await answer.read(), await answer.json()
        if answer.status in (401, 403) and "x-api-key" in headers:
            return await self._ask(route, "", chat_headers(headers), request)
        return web.Response(body=data, status=answer.status, headers=answer.headers), body

    async def _pass_through(self, http: web.Request) -> web.StreamResponse:
        path = http.rel_url.raw_path
        if "space" in http.match_info:
            path = "/" + path.split("/", 3)[3]
        return await self._forward(http, path, await self._body(http))

    async def _forward(self, http: web.Request, path: str, body: bytes) -> web.StreamResponse:
        async with self._upstream.send(http.method, path, _query(http), self._headers(http), body or None) as answer:
            if not answer.is_stream:
                return web.Response(body=await answer.read(), status=answer.status, headers=answer.headers)
            response = web.StreamResponse(status=answer.status, headers=answer.headers)
            await response.prepare(http)
            with suppress(ConnectionError, aiohttp.ClientError):
                async for chunk in answer.chunks():
                    await response.write(chunk)
            return response

    async def _metrics(self, http: web.Request) -> web.StreamResponse:
        if self._access.admit(http) is not None:
            raise Denied(403, "Metrics cover every space. Use a token that is not limited to one.")
        return web.Response(
            body=self.metrics.text(), headers={"content-type": "text/plain; version=0.0.4; charset=utf-8"}
        )


def _query(http: web.Request) -> str:
    return "&".join(pair for pair in http.rel_url.raw_query_string.split("&") if not pair.startswith("token="))


def _estimate(protocol: Protocol, body: bytes) -> int:
    request = protocol.parse(body)
    parts = [part for raw in request.items for part in protocol.read(raw).parts]
    tools = [tool.definition for tool in protocol.tools(request) if not tool.deferred]
    texts = sum(part.weight if part.kind == "image" else tokens.estimate(part.text) for part in parts)
    preamble = tokens.estimate(protocol.system_text(request)) + tool_tokens(tools)
    return preamble + texts + MESSAGE_TOKENS * len(request.items)
