"""An HTTP server over a store: access, limits, health, indexing and the viewer. `app.py` adds the proxy to it."""

import asyncio
import logging
import os
import time
from collections import Counter
from contextlib import AsyncExitStack, closing
from typing import Self
from weakref import WeakSet

from aiohttp import web
from aiohttp.typedefs import Handler

from doxa.caches import Cache
from doxa.errors import DoxaError, StoreError, UpstreamError, WindowError
from doxa.server.access import Access, Denied
from doxa.server.background import Background
from doxa.server.downstream import error_response, json_response
from doxa.server.monitoring import Metrics
from doxa.server.viewer import Viewer
from doxa.settings import Settings
from doxa.space import Space
from doxa.store import open_database
from doxa.wire import CHAT, PROTOCOLS

DRAIN_SECONDS = 60
BUFFER_BYTES = 2**22
_OPEN_SPACES = 64
# Where requests never cease, embedding still does a small batch this often.
_LONGEST_PAUSE_SECONDS = 2.0
# The guard sets the request's space.
SPACE = web.RequestKey("space", Space)

log = logging.getLogger("doxa")


class Site:
    """`async with Site(settings) as site` listens at `site.url`. Leaving the block drains open requests."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.url = ""
        self._access = Access(settings)
        # What is opened last is closed first.
        self._opened = AsyncExitStack()
        self._db = self._opened.enter_context(closing(open_database(settings.data)))
        self._spaces = Cache[Space](_OPEN_SPACES)
        self.space(settings.space)
        self._viewer = Viewer(self._access, self._space_of, self._index_soon)
        self._open = 0
        # The connections whose account has been checked.
        self._owned = WeakSet[asyncio.Transport]()
        self.metrics.open.set_function(lambda: self._open)
        self._checking: asyncio.Task[None] | None = None
        self._minute, self._rates = 0, Counter[str]()

    async def __aenter__(self) -> Self:
        # Embedding has a thread to itself, so that loading its model never holds up the lexical index.
        jobs = (Space.catch_up, lambda space: space.index.embed_pending(self._wait_for_a_pause))
        self._background = [self._opened.enter_context(closing(Background(job))) for job in jobs]
        runner = web.AppRunner(
            self._application(), handler_cancellation=True, access_log=None, shutdown_timeout=DRAIN_SECONDS,
            read_bufsize=BUFFER_BYTES, max_field_size=65_536,
        )  # fmt: skip
        await runner.setup()
        self._opened.push_async_callback(runner.cleanup)
        host, port = self.settings.host, self.settings.port
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            await self.__aexit__()
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise DoxaError(f"Cannot listen on {host}:{port}: {cause}. Choose another with --port or --host.") from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._opened.aclose()

    def space(self, name: str) -> Space:
        space = self._spaces.get_or_make(name, lambda: Space(self._db, name, self.settings))
        space.index.patience = 0
        return space

    def _index_soon(self, space: Space) -> None:
        for background in self._background:
            background.touch(space)

    def _wait_for_a_pause(self) -> None:
        """While a request is under way, the cores belong to the engine."""
        deadline = time.monotonic() + _LONGEST_PAUSE_SECONDS
        while self._open and time.monotonic() < deadline:
            time.sleep(0.05)

    def _application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=int(self.settings.max_body_mb * 2**20) + 1)
        for prefix in ("/s/{space}", ""):
            app.router.add_routes(self._routes(prefix))
        return app

    def _routes(self, prefix: str) -> list[web.RouteDef]:
        return [*self._viewer.routes(prefix), web.get(prefix + "/health", self._health)]

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Admits a request to its space, and gives every error the form of the client's protocol."""
        http = request
        protocol = next((p for p in PROTOCOLS.values() if p.route.removeprefix("/v1") in http.path), CHAT)
        self._open += 1
        try:
            self._access.check_site(http.headers)
            if http.path != "/health":
                await self._check_account(http.transport)
            if http.path != "/health" and not self._viewer.owns(http):
                http[SPACE] = self._admit(http)
            return await handler(http)
        except web.HTTPException:
            raise
        except Exception as error:
            return error_response(protocol, *explain(error))
        finally:
            self._open -= 1

    async def _check_account(self, connection: asyncio.Transport | None) -> None:
        if connection is None:
            raise asyncio.CancelledError
        if connection not in self._owned:
            await self._access.check_account(*map(connection.get_extra_info, ("peername", "sockname")))
            self._owned.add(connection)

    def _space_of(self, http: web.Request) -> tuple[Space, bool]:
        """The request's space, and whether its token is limited to that."""
        limit = self._access.admit(http)
        return self.space(http.match_info.get("space") or limit or self.settings.space), limit is not None

    def _admit(self, http: web.Request) -> Space:
        space, _ = self._space_of(http)
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._minute, self._rates = minute, Counter()
        self._rates[space.name] += 1
        if 0 < self.settings.max_rate < self._rates[space.name]:
            raise Denied(429, f"Over {self.settings.max_rate} requests in a minute. Wait, or raise --max-rate.")
        if 0 < self.settings.max_requests < self._open:
            raise Denied(429, f"Over {self.settings.max_requests} requests at once. Wait, or raise --max-requests.")
        return space

    async def _health(self, http: web.Request) -> web.StreamResponse:
        """On a thread of its own, since every worker may be waiting. Callers at the same time share one check."""
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(asyncio.to_thread(self._db.check))
        await asyncio.shield(self._checking)
        return json_response({"status": "ok"})


def explain(error: Exception) -> tuple[int, str, str | None]:
    """An error's HTTP status, its message for the client, and its code."""
    if not isinstance(error, DoxaError):
        log.error("A request failed.", exc_info=error)
        return 500, f"doxa failed with {type(error).__name__}. Its log says where; please report it.", None
    if isinstance(error, StoreError | UpstreamError | WindowError):
        log.warning(type(error).__name__ if isinstance(error, UpstreamError) else str(error))
    status = 503 if isinstance(error, StoreError) else 400
    if isinstance(error, Denied | UpstreamError):
        status = error.status
    return status, f"doxa: {error}", "window_too_small" if isinstance(error, WindowError) else None
