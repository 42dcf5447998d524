"""An upstream of a measurement's own, for its proxy to talk to."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler

from doxa.wire import CHAT


@asynccontextmanager
async def chat_endpoint(handler: Handler) -> AsyncIterator[str]:
    """Serves the Chat Completions route on a free port of this machine, and gives its URL."""
    app = web.Application(client_max_size=2**28)
    app.router.add_post(CHAT.route, handler)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
