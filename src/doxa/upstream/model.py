"""One plain question to a Chat Completions endpoint, for `tell`, `doxa check` and the evals."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from doxa.errors import UpstreamError
from doxa.settings import Settings
from doxa.upstream.client import Upstream
from doxa.wire import CHAT, Json


class NoReply(UpstreamError):
    """The endpoint has answered with this status and text, and not with a reply."""

    def __init__(self, status: int, body: bytes) -> None:
        self.text = body[:4000].decode("utf-8", "replace")
        self.summary = f"answered {status}: {' '.join(self.text.split())[:200]}"
        super().__init__(f"It {self.summary}", status)


def bearer(key: str) -> dict[str, str]:
    if not (key.isascii() and key.isprintable()):
        raise UpstreamError("The API key holds a line break or another character that no key has. Set it again.")
    return {"authorization": f"Bearer {key}"} if key else {}


async def reply_to(upstream: Upstream, body: Json, headers: Mapping[str, str]) -> Json:
    async with upstream.ask(CHAT, body, headers) as answer:
        reply: Json = await answer.json()
        if answer.status != 200 or not CHAT.is_reply(reply):
            raise NoReply(answer.status, await answer.read())
    return reply


def complete(
    settings: Settings, prompt: str, system: str = "", schema: Json | None = None, cap: int = 512, timeout: float = 60
) -> str:
    """The text of the reply from the settings' model. With a `schema`, the model is held to JSON of that form."""
    body = CHAT.question(settings.model, prompt, system, schema, cap)
    # On a thread of its own, since the caller may be inside an event loop.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, _complete(settings, body, min(timeout, settings.timeout or timeout))).result()


async def _complete(settings: Settings, body: Json, timeout: float) -> str:
    async with Upstream(settings.model_url, timeout) as upstream:
        try:
            return CHAT.reply_text(await reply_to(upstream, body, bearer(settings.model_key)))
        except NoReply as error:
            where = f"The model at {upstream.address.shown}"
            raise UpstreamError(f"{where} {error.summary}. Check --model-url and --model.") from None
