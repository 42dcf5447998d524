"""One plain question to a Chat Completions endpoint, for `tell` and the evals."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import msgspec

from doxa.errors import UpstreamError
from doxa.settings import Settings
from doxa.upstream.client import Upstream
from doxa.wire import CHAT, Json


def complete(
    settings: Settings, prompt: str, system: str = "", schema: Json | None = None, cap: int = 512, timeout: float = 60
) -> str:
    """The text of the reply from the settings' model. With a `schema`, the model is held to JSON of that form."""
    body = CHAT.question(settings.model, prompt, system, schema, cap)
    # On a thread of its own, since the caller may be inside an event loop.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, _complete(settings, body, min(timeout, settings.timeout or timeout))).result()


async def _complete(settings: Settings, body: Json, timeout: float) -> str:
    upstream = Upstream(settings.model_url, timeout)
    headers = {"authorization": f"Bearer {settings.model_key}"} if settings.model_key else {}
    try:
        async with upstream.ask(CHAT, body, headers) as answer:
            status, data = answer.status, await answer.read()
    finally:
        await upstream.close()
    try:
        reply = msgspec.json.decode(data)
    except (ValueError, RecursionError):
        reply = None
    if status != 200 or not CHAT.is_reply(reply):
        said = " ".join(data[:200].decode("utf-8", "replace").split())
        raise UpstreamError(
            f"The model at {upstream.address.shown} answered {status}: {said}. Check --model-url and --model."
        )
    return CHAT.reply_text(reply)
