"""What a local engine offers beside the protocols: counting a prompt, and llama-server's slots of KV state."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal
from urllib.parse import urlencode

from doxa.errors import UpstreamError
from doxa.upstream.client import Upstream
from doxa.upstream.providers import Provider
from doxa.wire import CHAT, Json, Protocol
from doxa.wire.parts import count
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


class Slots:
    """A method gives None where the engine refuses, or is not llama-server."""

    def __init__(self, upstream: Upstream, headers: Mapping[str, str], model: str) -> None:
        self._upstream, self._headers = upstream, chat_headers(headers)
        # A router passes each call on to the server of the model that it names.
        self._model, self._query = model, urlencode({"model": model})

    async def engine(self) -> tuple[int, str] | None:
        """Its number of slots, and its model."""
        match await self._upstream.probe("/props", self._headers, query=self._query):
            case {"total_slots": int(slots), "model_path": str(model)} if slots > 0:
                return slots, model
        return None

    async def last_task(self, slot: int) -> int | None:
        """Changes whenever the slot takes a prompt, whoever sent it. None for a slot that has had none."""
        listed = await self._upstream.probe("/slots", self._headers, query=self._query)
        entries = listed if isinstance(listed, list) else []
        return next((count(entry, "id_task") for entry in entries if count(entry, "id") == slot), None)

    async def act(self, action: Literal["save", "restore", "erase"], slot: int, name: str = "") -> int | None:
        """On a slot's state, and the file of this name. Gives the number of tokens."""
        order = {"filename": name, "model": self._model}
        body = await self._upstream.probe(f"/slots/{slot}", self._headers, order, f"action={action}")
        return count(body, f"n_{action}d")
