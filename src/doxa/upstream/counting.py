"""Has an engine count a prompt with its own template and tokenizer, without answering it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from doxa.errors import UpstreamError
from doxa.upstream.client import Upstream
from doxa.upstream.providers import Provider
from doxa.wire import CHAT, Json, Protocol
from doxa.wire.protocol import count
from doxa.wire.translate import chat_headers

_PATIENCE_SECONDS = 10


async def count_prompt(
    upstream: Upstream, provider: Provider, protocol: Protocol, body: Json, headers: Mapping[str, str]
) -> int | None:
    """None where the engine cannot or does not count. Engines turn the other protocols into Chat themselves."""
    if not provider.counter:
        return None
    chat, headers = CHAT.prompt_only(upstream.as_chat(protocol, body)), chat_headers(headers)
    with suppress(TimeoutError, UpstreamError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            if provider.counter == "tokenize":
                return count(await upstream.probe("/tokenize", headers, chat), "count")
            return await _through_template(upstream, chat, headers)
    return None


async def _through_template(upstream: Upstream, chat: Json, headers: Mapping[str, str]) -> int | None:
    """Newer builds of llama-server count in one call, and all of them in two."""
    if counted := count(await upstream.probe(CHAT.route + "/input_tokens", headers, chat), "input_tokens"):
        return counted
    match await upstream.probe("/apply-template", headers, chat):
        case {"prompt": str(prompt)}:
            text = {"model": chat.get("model"), "content": prompt, "add_special": True}
            match await upstream.probe("/tokenize", headers, text):
                case {"tokens": list(tokens)}:
                    return len(tokens)
    return None
