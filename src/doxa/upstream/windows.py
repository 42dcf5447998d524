"""Each model's window: as the user gave it, as the engine reports it, or as a refusal showed it to be."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from doxa.upstream.client import Upstream
from doxa.wire.listing import MODELS_ROUTE
from doxa.wire.translate import chat_headers

FALLBACK = 32_768
LEAST = 1024
_LISTED = "the model list"
# Ollama and LM Studio give a model that they have not loaded yet at least this.
_UNLOADED = 4096
# Hosted providers, which have no engine routes.
_HOSTED = {"claude": 200_000, "gpt-5": 272_000, "gpt-4.1": 1_000_000, "gpt-4o": 128_000, "o3": 200_000, "o4": 200_000}
_LONG_CONTEXT_BETA = "context-1m"
_FIELDS = ("max_model_len", "max_input_tokens", "context_length", "context_window")
_MOST_MODELS = 1000
log = logging.getLogger("doxa")


class Window(Struct, frozen=True):
    tokens: int
    # Who said so.
    source: str
    # Seconds until it is asked again: an engine may be restarted with another window.
    lasts: float = 300
    # The local engine that the upstream's routes show it to be, if any.
    engine: str = ""

    def __str__(self) -> str:
        return f"{self.tokens} tokens, from {self.source}"

    @property
    def is_guess(self) -> bool:
        return self.source.startswith("a guess")


def _named(entries: list[Any], model: str, *fields: str) -> Any:
    """The entry for this model, or the only one."""
    names = (model, f"{model}:latest")
    matches = [entry for entry in entries if any(entry.get(field) in names for field in fields)]
    return matches[0] if matches else entries[0] if len(entries) == 1 and "name" not in fields else {}


def _lm_studio(body: Any, model: str) -> Any:
    loaded = [i | {"key": entry.get("key")} for entry in body["models"] for i in entry.get("loaded_instances") or ()]
    return _named(loaded, model, "id", "key")["config"]["context_length"]


def _listed(body: Any, model: str) -> Any:
    entry = _named(body["data"], model, "id")
    return next(entry[field] for field in _FIELDS if entry.get(field))


# Engine -> its route, and how to read the window from the answer.
_READERS: dict[str, tuple[str, Callable[[Any, str], Any]]] = {
    "llama-server": ("/props", lambda body, model: body["default_generation_settings"]["n_ctx"]),
    "Ollama": ("/api/ps", lambda body, model: _named(body["models"], model, "name", "model")["context_length"]),
    "LM Studio": ("/api/v1/models", _lm_studio),
    "LM Studio (v0)": (
        "/api/v0/models",
        lambda body, model: _named(body["data"], model, "id")["loaded_context_length"],
    ),
    _LISTED: (MODELS_ROUTE, _listed),
}


def _engine(source: str, body: Any) -> str:
    """The engine that a route's answer gives away, also while it has no model loaded."""
    match source, body:
        case ("llama-server", {"default_generation_settings": _}) | ("Ollama", {"models": list()}):
            return source
        case ("LM Studio", {"models": list()}) | ("LM Studio (v0)", {"data": [{"state": _}, *_]}):
            return "LM Studio"
        case _, {"data": [{"max_model_len": int()}, *_]}:
            return "vLLM"
    return ""


class Windows:
    def __init__(self, upstream: Upstream, given: int) -> None:
        self._upstream = upstream
        self._given = given
        self._found: dict[str, tuple[Window, float]] = {}
        self._lowered: dict[str, int] = {}

    async def of(self, model: str, headers: Mapping[str, str]) -> int:
        tokens = self._given
        if not tokens:
            window, expiry = self._found.get(model, (None, 0.0))
            if window is None or time.monotonic() > expiry:
                window = await self._refresh(model, headers, window)
            is_long = _LONG_CONTEXT_BETA in headers.get("anthropic-beta", "") and window.tokens == _HOSTED["claude"]
            tokens = 1_000_000 if is_long else window.tokens
        return min(tokens, self._lowered.get(model, tokens))

    def lower(self, model: str, tokens: int) -> None:
        if LEAST <= tokens < self._lowered.get(model, tokens + 1) and len(self._lowered) < _MOST_MODELS:
            self._lowered[model] = tokens

    async def discover(self, model: str, headers: Mapping[str, str]) -> Window:
        engine = ""
        for source, (path, read) in _READERS.items():
            try:
                body = await asyncio.wait_for(self._probe(path, headers), 10)
                engine = engine or _engine(source, body)
                tokens = read(body, model)
            except (AttributeError, LookupError, TypeError, StopIteration, TimeoutError):
                continue
            if isinstance(tokens, int) and tokens >= 256:
                return Window(tokens, engine or source, engine=engine)
        if engine in ("Ollama", "LM Studio"):
            return Window(_UNLOADED, f"a guess, until {engine} has loaded the model", 0, engine)
        hosted = next((tokens for name, tokens in _HOSTED.items() if model.rpartition("/")[2].startswith(name)), None)
        return Window(hosted, "the model's name", 86_400) if hosted else Window(FALLBACK, "a guess", 60, engine)

    async def _probe(self, path: str, headers: Mapping[str, str]) -> Any:
        """An engine wants its key as a bearer token. Only Anthropic's list needs Anthropic's headers."""
        body = await self._upstream.probe(path, plain := chat_headers(headers))
        is_other = body is None and path == MODELS_ROUTE and plain != headers
        return await self._upstream.probe(path, headers) if is_other else body

    async def _refresh(self, model: str, headers: Mapping[str, str], old: Window | None) -> Window:
        window = await self.discover(model, headers)
        if old and window.is_guess and not old.is_guess:
            # Engines unload an idle model, and load it again as it was.
            window = Window(old.tokens, old.source, 0, old.engine)
        if old is None or old.tokens != window.tokens:
            self._lowered.pop(model, None)
            level = logging.WARNING if window.is_guess else logging.INFO
            log.log(level, f"The window is {window}. --window sets it.")
        if len(self._found) >= _MOST_MODELS:
            self._found.clear()
        self._found[model] = (window, time.monotonic() + window.lasts)
        return window
