"""A first look at an upstream: whether it is there and takes the key, and what it serves. It costs no tokens."""

import asyncio
from collections.abc import Mapping

from msgspec import Struct

from doxa.errors import DoxaError, UpstreamError
from doxa.upstream.client import Upstream
from doxa.upstream.discovery import Window, discover, list_models
from doxa.upstream.model import bearer
from doxa.upstream.providers import ANTHROPIC
from doxa.upstream.refusals import lacks_route
from doxa.wire import CHAT, MESSAGES, PROTOCOLS, Protocol, listing

_PATIENCE_SECONDS = 20
_NAMED_MODELS = 5


class Survey(Struct, frozen=True):
    models: list[str]
    # The model that the user named, or the only one; else empty.
    model: str
    window: Window

    def need_model(self) -> str:
        if self.model or not self.models:
            return self.model or "default"
        names = ", ".join(self.models[:_NAMED_MODELS]) + (", …" if self.models[_NAMED_MODELS:] else "")
        raise DoxaError(f"The upstream has {len(self.models)} models ({names}). Choose one with --model.")


def key_headers(upstream: Upstream, key: str) -> dict[str, str]:
    headers = bearer(key)
    return MESSAGES.key_headers(key) if upstream.provider is ANTHROPIC else headers


async def survey(upstream: Upstream, headers: Mapping[str, str], model: str, window: int, key_cure: str) -> Survey:
    """`key_cure` says what to do about a refused key. It is empty where the client brings a login of its own."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            models = await _list_models(upstream, headers, key_cure)
    except TimeoutError:
        raise UpstreamError(f"The upstream at {upstream.address.shown} does not answer. Check --upstream.") from None
    model = model or (models[0] if len(models) == 1 else "")
    found = await discover(upstream, model, headers)
    return Survey(models, model, Window(window, "--window", found.provider) if window else found)


async def has_route(upstream: Upstream, protocol: Protocol, headers: Mapping[str, str]) -> bool:
    """A route that exists refuses an empty request in another way than one that does not."""
    headers = {**headers, "content-type": "application/json"}
    async with upstream.send("POST", protocol.route, "", headers, b"{}") as sent:
        is_page = sent.status == 200 and "html" in sent.headers.get("content-type", "")
        return not (is_page or lacks_route(sent.status, await sent.read()))


async def _list_models(upstream: Upstream, headers: Mapping[str, str], key_cure: str) -> list[str]:
    where = f"The upstream at {upstream.address.shown}"
    async with upstream.send("GET", listing.MODELS_ROUTE, "", headers, None) as answer:
        status, body = answer.status, await answer.json()
    if 300 <= status < 400:
        target = answer.headers.get("location", "").partition("?")[0]
        raise DoxaError(f"{where} redirects to {target!r}. Give the final address as --upstream.")
    # Some engines list their models to anyone, and guard only the other routes.
    async with upstream.send("GET", CHAT.route, "", headers, None) as guarded:
        is_refused = status == 401 or (status == 200 and guarded.status == 401)
    if is_refused and key_cure:
        cause = "rejected the key" if {"authorization", "x-api-key"} & set(headers) else "needs a key"
        raise DoxaError(f"{where} {cause}. {key_cure}")
    entries = listing.models(body) if status == 200 else None
    if entries and listing.next_page(body):
        entries = await list_models(upstream, headers)
    if entries is not None or is_refused:
        return [entry["id"] for entry in entries or ()]
    for protocol in PROTOCOLS.values():
        if await has_route(upstream, protocol, headers):
            return []
    raise DoxaError(f"{where} has no model list and no {CHAT.route}. Check the port and path of --upstream.")
