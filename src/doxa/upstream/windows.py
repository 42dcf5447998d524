"""Each model's window: as the user gave it or the engine reports it, and lowered by what refusals and cuts showed."""

import asyncio
import logging
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from msgspec import Struct, field, structs

from doxa.caches import Cache
from doxa.errors import UpstreamError
from doxa.upstream import providers
from doxa.upstream.client import Upstream
from doxa.upstream.providers import LLAMA_SERVER, LM_STUDIO, OLLAMA, UNKNOWN, VLLM, Provider
from doxa.wire import MESSAGES, Json, side_routes
from doxa.wire.parts import at
from doxa.wire.translate import chat_headers

_PATIENCE_SECONDS = 10
_LEAST_WINDOW = 256
_GUESS = "a guess"
_LISTED_FIELDS = ("max_model_len", "max_input_tokens", "context_length", "context_window")
_SAMPLING = re.compile(r"^(temperature|top_p)\s+(\d*\.?\d+)\s*$", re.MULTILINE)

LEAST = 1024
# No model has more, so a guess grows no further.
_MOST = 16_000_000
_LONG_CONTEXT = 1_000_000
_MOST_MODELS = 1000
# An engine may be restarted with another window.
_LOCAL_SECONDS, _HOSTED_SECONDS = 30, 300
# A limit is doubled after this many requests, or six seconds for each. It costs one refusal or cut to find it again.
STATED_PATIENCE, NEAR_PATIENCE, ROUGH_PATIENCE = 600, 100, 8
_SECONDS_A_REQUEST = 6
_BACKOFF = 4
log = logging.getLogger("doxa")


class Window(Struct, frozen=True):
    tokens: int
    # Who said so.
    source: str
    provider: Provider = UNKNOWN

    def __str__(self) -> str:
        return f"{self.tokens} tokens, from {self.source}"

    @property
    def is_guess(self) -> bool:
        return self.source == _GUESS


def guess(provider: Provider, model: str) -> Window:
    name = model.rpartition("/")[2]
    makers = [maker for maker in providers.HOSTED if maker.family and name.startswith(maker.family)]
    return Window(makers[0].window if makers and provider is UNKNOWN else provider.window, _GUESS, provider)


async def discover(upstream: Upstream, model: str, headers: Mapping[str, str]) -> Window:
    """With no `model`, nothing is loaded."""
    discovery = _Discovery(upstream, model, headers)
    for ask in () if upstream.provider.hosts else (discovery.llama_server, discovery.ollama, discovery.lm_studio):
        if window := await ask():
            return window
    return await discovery.listed(upstream.provider)


class _Discovery:
    """Each engine's method gives None if the upstream is not that engine."""

    def __init__(self, upstream: Upstream, model: str, headers: Mapping[str, str]) -> None:
        self._upstream, self._model, self._headers = upstream, model, headers

    async def llama_server(self) -> Window | None:
        match await self._get("/props"):
            case {"default_generation_settings": {"n_ctx": tokens}}:
                # A router knows no window of its own. Naming a model loads it.
                if not tokens and self._model:
                    props = await self._wait_for("/props", None, urlencode({"model": self._model}))
                    tokens = at(props, "default_generation_settings", "n_ctx")
                return self._found(tokens, LLAMA_SERVER)
        return None

    async def ollama(self) -> Window | None:
        running = await self._get("/api/ps")
        if not isinstance(at(running, "models"), list):
            return None
        shown = await self._get("/api/show", {"model": self._model}) if self._model else None
        sampling = {name: float(value) for name, value in _SAMPLING.findall(str(at(shown, "parameters")))}
        if at(shown, "remote_host") or self._model.lower().endswith((":cloud", "-cloud")):
            # A cloud model is never loaded here, and always has its whole window.
            facts = at(shown, "model_info")
            sizes = [facts[name] for name in facts if name.endswith(".context_length")] if type(facts) is dict else []
            dialect = structs.replace(OLLAMA.dialect, defaults=sampling)
            return self._found(next(iter(sizes), 0), structs.replace(OLLAMA, dialect=dialect, window=UNKNOWN.window))
        if self._model and not self._entry(running["models"], "name", "model"):
            await self._wait_for("/api/generate", {"model": self._model, "stream": False})
            running = await self._get("/api/ps")
        dialect = structs.replace(OLLAMA.dialect, defaults=(OLLAMA.dialect.defaults or {}) | sampling)
        tokens = self._entry(at(running, "models"), "name", "model").get("context_length")
        return self._found(tokens, structs.replace(OLLAMA, dialect=dialect))

    async def lm_studio(self) -> Window | None:
        listed = await self._get("/api/v1/models")
        if not isinstance(at(listed, "models"), list):
            match await self._get("/api/v0/models"):
                case {"data": [{"state": _}, *_] as entries}:
                    return self._found(self._entry_or_only(entries, "id").get("loaded_context_length"), LM_STUDIO)
            return None
        wanted = self._entry(listed["models"], "key")
        if wanted and not wanted.get("loaded_instances"):
            await self._wait_for("/api/v1/models/load", {"model": wanted["key"]})
            listed = await self._get("/api/v1/models")
        loaded = [
            instance | {"key": entry.get("key")}
            for entry in _objects(at(listed, "models"))
            for instance in _objects(entry.get("loaded_instances"))
        ]
        instance = self._entry(loaded, "id", "key") if wanted else self._entry_or_only(loaded, "id", "key")
        return self._found(at(instance, "config", "context_length"), LM_STUDIO)

    async def listed(self, provider: Provider) -> Window:
        """An engine wants its key as a bearer token. Only Anthropic's list needs Anthropic's headers."""
        entries, plain = None, chat_headers(self._headers)
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                entries = await list_models(self._upstream, plain)
                if entries is None and plain != self._headers:
                    entries = await list_models(self._upstream, self._headers)
        if any("max_model_len" in entry for entry in entries or ()):
            provider = VLLM
        entry = self._entry_or_only(entries, "id")
        tokens = next((entry[field] for field in _LISTED_FIELDS if entry.get(field)), None)
        return self._found(tokens, provider, VLLM.name if provider is VLLM else "the model list")

    def _found(self, tokens: object, provider: Provider, source: str = "") -> Window:
        if isinstance(tokens, int) and tokens >= _LEAST_WINDOW:
            return Window(tokens, source or provider.name, provider)
        return guess(provider, self._model)

    def _entry(self, entries: object, *fields: str) -> Json:
        """The one that names the model in one of these fields, in any letter case."""
        names = (self._model.lower(), f"{self._model.lower()}:latest")
        return next((e for e in _objects(entries) if any(str(e.get(field)).lower() in names for field in fields)), {})

    def _entry_or_only(self, entries: object, *fields: str) -> Json:
        """An engine with one model answers to any name."""
        listed = _objects(entries)
        return listed[0] if len(listed) == 1 else self._entry(listed, *fields)

    async def _get(self, path: str, body: Json | None = None) -> Any:
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._wait_for(path, body), _PATIENCE_SECONDS)

    async def _wait_for(self, path: str, body: Json | None, query: str = "") -> Any:
        """As long as for a reply, since loading a model may take minutes."""
        return await self._upstream.probe(path, chat_headers(self._headers), body, query)


async def list_models(upstream: Upstream, headers: Mapping[str, str]) -> list[Json] | None:
    """The entries of all pages. None if the upstream gives no list."""
    entries: list[Json] = []
    queries = [""]
    while True:
        body = await upstream.probe(side_routes.MODELS_ROUTE, headers, query=queries[-1])
        if (page := side_routes.models(body)) is None:
            return entries or None
        entries += page
        if not (query := side_routes.next_page(body)) or query in queries:
            return entries
        queries.append(query)


def _objects(entries: object) -> list[Json]:
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


class Terms(Struct, frozen=True, kw_only=True):
    """What the upstream accepts, as far as one request knows."""

    window: int
    # Where the window is a guess, or less than the upstream has: how large it may be.
    most: int = 0
    provider: Provider = UNKNOWN


class _Limit(Struct):
    tokens: int
    # Whether the upstream has named the number, or only read a prompt of that size.
    is_stated: bool
    patience: int
    requests: int = 0
    since: float = field(default_factory=time.monotonic)
    has_risen: bool = False

    def count_request(self) -> None:
        self.requests += 1
        if self.requests > self.patience or time.monotonic() > self.since + self.patience * _SECONDS_A_REQUEST:
            self.tokens, self.is_stated, self.has_risen = min(2 * self.tokens, _MOST), False, True
            self.requests, self.since = 0, time.monotonic()


class _Model(Struct):
    window: Window | None = None
    expiry: float = 0
    limit: _Limit | None = None
    # Held while the upstream is asked, so that a model is loaded once.
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)


class Windows:
    def __init__(self, upstream: Upstream, given: int) -> None:
        self._upstream, self._given = upstream, given
        self._models = Cache[_Model](_MOST_MODELS)

    async def of(self, model: str, headers: Mapping[str, str]) -> Terms:
        """For one request."""
        known = self._models.get_or_make(model, _Model)
        async with known.asking:
            if known.window is None or time.monotonic() >= known.expiry:
                known.window = await self._refresh(known, model, headers)
        window = known.window
        if self._given:
            tokens = most = self._given
        else:
            is_long = window.tokens == providers.ANTHROPIC.window and MESSAGES.asks_for_long_context(headers)
            tokens = _LONG_CONTEXT if is_long else window.tokens
            most = _MOST if window.is_guess else tokens
        if limit := known.limit:
            limit.count_request()
            tokens, most = min(tokens, limit.tokens), min(most, limit.tokens) if limit.is_stated else most
        return Terms(window=tokens, most=most, provider=window.provider)

    def lower(self, model: str, tokens: int, patience: int) -> None:
        """The upstream has refused or cut a prompt, and takes `tokens`. A limit that is found again lasts longer."""
        known = self._models.get_or_make(model, _Model)
        is_stated, old = patience == STATED_PATIENCE, known.limit
        if old and tokens < 1.5 * old.tokens:
            patience = max(patience, old.patience * (_BACKOFF if old.has_risen else 1))
        known.limit = _Limit(tokens=tokens, is_stated=is_stated, patience=patience)

    def doubt(self, model: str, forgets_limit: bool) -> None:
        """A request has failed. Its user may now mend the engine or the key, so the next one asks afresh."""
        known = self._models.get_or_make(model, _Model)
        known.expiry, known.limit = 0, None if forgets_limit else known.limit

    async def _refresh(self, known: _Model, model: str, headers: Mapping[str, str]) -> Window:
        old = known.window
        try:
            window = await discover(self._upstream, model, headers)
        except UpstreamError:
            # The request itself will say what is wrong, once its messages are archived.
            return old or guess(self._upstream.provider, model)
        is_local = window.provider.is_local
        if not (is_local and window.is_guess):
            # Otherwise this request makes the engine load the model, and the next one asks again.
            known.expiry = time.monotonic() + (_LOCAL_SECONDS if is_local else _HOSTED_SECONDS)
        if old and window.is_guess and not old.is_guess:
            return old
        if old is None or old.tokens != window.tokens:
            known.limit = None
            if not self._given:
                level = logging.WARNING if window.is_guess else logging.INFO
                log.log(level, f"The window is {window}. --window sets it.")
        self._upstream.introduce(model, window.provider.dialect)
        return window
