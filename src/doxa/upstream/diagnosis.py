"""Looks an upstream over: a survey costs no tokens, and a diagnosis sends a few prompts and gives each fault's cure."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Mapping
from typing import Literal

from msgspec import Struct

from doxa.clients.launch import Models
from doxa.errors import DoxaError, UpstreamError
from doxa.settings import KEY_OWNERS, Settings
from doxa.upstream.client import NoReply, Upstream, bearer, reply_to
from doxa.upstream.providers import ANTHROPIC
from doxa.upstream.refusals import diagnose, lacks_route
from doxa.upstream.windows import Window, discover, list_models
from doxa.wire import CHAT, MESSAGES, PROTOCOLS, RESPONSES, Json, Protocol, Request, Usage, side_routes
from doxa.wire.parts import encode, json_object

_PATIENCE_SECONDS = 20

Verdict = Literal["ok", "warning", "fault", "skipped"]

_AGENT_WINDOW = 16_384
# An upstream that accepts a larger prompt would take minutes over it, or charge for it.
_MOST_TRIAL_TOKENS = 140_000
# Above the 1,024 tokens from which hosted providers cache.
_CACHE_TRIAL_TOKENS = 1200
_CALL_CAP = 1024
# Each is one token in any tokenizer.
_WORDS = ("the", "and", "for", "with", "that", "from", "this", "have")
_TOOL = "read_file"
_SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
KEY_CURE = "Set DOXA_MODEL_KEY to a key that it takes."


class Survey(Models, frozen=True):
    window: Window


def key_variables(upstream: Upstream) -> list[str]:
    """Those whose key is meant for this upstream: it is their provider, or the user's base URL for them names it."""
    server = upstream.address.shown.lower().split("/")[:3]

    def is_meant(owner: str) -> bool:
        named = os.environ.get(f"{owner.upper()}_BASE_URL", "")
        return owner == upstream.provider.name or named.lower().split("/")[:3] == server

    return [name for name, owner in KEY_OWNERS.items() if os.environ.get(name) and is_meant(owner)]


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
    async with upstream.send("GET", side_routes.MODELS_ROUTE, "", headers, None) as answer:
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
    entries = side_routes.models(body) if status == 200 else None
    if entries and side_routes.next_page(body):
        entries = await list_models(upstream, headers)
    if entries is not None or is_refused:
        return [entry["id"] for entry in entries or ()]
    for protocol in PROTOCOLS.values():
        if await has_route(upstream, protocol, headers):
            return []
    raise DoxaError(f"{where} has no model list and no {CHAT.route}. Check the port and path of --upstream.")


class Result(Struct, frozen=True):
    check: str
    verdict: Verdict
    detail: str
    cure: str = ""


async def examine(settings: Settings) -> AsyncIterator[Result]:
    """Each result as soon as it is known. An upstream that is not there, or refuses the key, is an error."""
    async with Upstream(settings.upstream, settings.timeout) as upstream:
        # A token comes last, as it may be a login that only its client can use.
        keys = (os.environ[name] for name in reversed(key_variables(upstream)))
        headers = key_headers(upstream, settings.model_key or next(keys, ""))
        found = await survey(upstream, headers, settings.model, settings.window, KEY_CURE)
        async for result in _Diagnosis(upstream, headers, found).results():
            yield result


class _Diagnosis:
    def __init__(self, upstream: Upstream, headers: Mapping[str, str], found: Survey) -> None:
        self._upstream, self._headers = upstream, headers
        self._model, self._window, self._provider = found.need_model(), found.window, found.window.provider

    async def results(self) -> AsyncIterator[Result]:
        """A model that gives no reply ends the diagnosis."""
        try:
            await self._ask("Say hello.", 16)
        except DoxaError as error:
            is_key = isinstance(error, NoReply) and error.status in (401, 403)
            cure = KEY_CURE if is_key else "Check --model, and the engine's log."
            yield Result("reachable", "fault", f"{self._model} gives no reply. {error}", cure)
            return
        yield Result("reachable", "ok", f"{self._model} replies at {self._upstream.address.shown}.")
        if self._window.is_guess:
            # That reply has made the engine load the model.
            self._window = await discover(self._upstream, self._model, self._headers)
        yield self._judge_window()
        trials = {
            "routes": (self._routes, "Check the engine's log."),
            "streaming": (self._streaming, "Check that nothing before the engine buffers or cuts its replies."),
            "tool calls": (self._tool_calls, self._provider.tools_cure),
            "cache reuse": (self._cache_reuse, self._provider.cache_cure),
            "truncation": (self._truncation, "Give --window the engine's true context length, or raise that."),
        }
        for check, (trial, cure) in trials.items():
            try:
                verdict, detail = await trial()
            except DoxaError as error:
                verdict, detail = "fault", str(error)
            yield Result(check, verdict, detail, cure if verdict in ("warning", "fault") else "")

    def _judge_window(self) -> Result:
        window, detail = self._window, f"{self._window}."
        if window.is_guess:
            return Result("window", "warning", detail, "Give the model's context length with --window.")
        if window.tokens < _AGENT_WINDOW:
            cure = self._provider.window_cure
            return Result("window", "warning", f"{detail} That is enough for a chat, and little for an agent.", cure)
        return Result("window", "ok", detail)

    async def _routes(self) -> tuple[Verdict, str]:
        async def state(protocol: Protocol) -> str:
            is_there = await has_route(self._upstream, protocol, self._headers)
            return f"{protocol.route} is {'there' if is_there else 'missing, so doxa translates it'}"

        return "ok", f"{await state(MESSAGES)}; {await state(RESPONSES)}."

    async def _streaming(self) -> tuple[Verdict, str]:
        body = CHAT.trial(self._model, "Count from 1 to 20.", 32, stream=True)
        relay, events = CHAT.relay(CHAT.parse(encode(body))), 0
        async with self._upstream.ask(CHAT, body, self._headers) as answer:
            if answer.status != 200:
                raise NoReply(answer.status, await answer.read())
            if not answer.is_stream:
                return "fault", "A streamed request got a reply in one piece."
            async for batch in answer.events():
                events += sum(len(relay.feed(event)) for event in batch)
        if relay.reply() is None:
            return "fault", "The stream ended before its reply did."
        return "ok", f"A reply came in {events} events."

    async def _tool_calls(self) -> tuple[Verdict, str]:
        tool = CHAT.define_tool(_TOOL, "Read a file.", _SCHEMA)
        prompt = f"Call the {_TOOL} tool for the path notes.txt."
        reply = await self._ask(prompt, min(_CALL_CAP, self._window.tokens // 8), tool)
        parts = CHAT.parts_of(CHAT.reply_items(Request({}), reply))
        call = next((part for part in parts if part.kind == "call"), None)
        if call is None:
            return "fault", "The model was told to call a tool, and made no call."
        if call.tool != _TOOL or json_object(call.text) is None:
            return "fault", f"The model's call is malformed: {call.tool}({call.text[:80]!r})."
        return "ok", "The model called the tool that it was given."

    async def _cache_reuse(self) -> tuple[Verdict, str]:
        prefix = _filler(min(_CACHE_TRIAL_TOKENS, self._window.tokens // 2))
        await self._measure(prefix + " Say yes.")
        usage = await self._measure(prefix + " Say no.")
        if usage.cached is None or not usage.prompt:
            return "skipped", "The upstream does not count cached tokens."
        verdict: Verdict = "ok" if usage.cached >= usage.prompt / 2 else "warning"
        return verdict, f"{usage.cached} of {usage.prompt} tokens of a repeated prompt came from the cache."

    async def _truncation(self) -> tuple[Verdict, str]:
        window = self._window.tokens
        over, under = window * 9 // 8, window * 3 // 4
        if window > _MOST_TRIAL_TOKENS:
            return "skipped", f"It would take a prompt of {over} tokens."
        try:
            counted = (await self._measure(_filler(over))).prompt
        except NoReply as refusal:
            complaint = diagnose(refusal.status, refusal.text)
            if complaint is None or complaint.cause != "length":
                return "warning", f"A prompt past the window is refused, but not for its length. {refusal}"
            if complaint.limit and complaint.limit < window:
                return "fault", f"The upstream refuses prompts past {complaint.limit} tokens, not {window}."
            return "ok", "A prompt past the window is refused, not cut."
        if not counted:
            return "skipped", "The upstream does not count a prompt's tokens."
        if counted >= over * 0.95:
            return "ok", f"A prompt of {counted} tokens was read whole, so the window may be larger."
        # An engine may cut far below its window, so only a prompt that should fit shows whether the window is right.
        kept = (await self._measure(_filler(under))).prompt or under
        if kept < under * 0.95:
            return "fault", f"A prompt of {under} tokens should fit, and was silently cut to {kept}."
        return "ok", f"A prompt past the window is silently cut to {counted} tokens. doxa keeps prompts inside it."

    async def _measure(self, prompt: str) -> Usage:
        return CHAT.usage(await self._ask(prompt, 16))

    async def _ask(self, prompt: str, cap: int, tool: Json | None = None) -> Json:
        return await reply_to(self._upstream, CHAT.trial(self._model, prompt, cap, tool), self._headers)


def _filler(tokens: int) -> str:
    """It starts with a nonce, so no earlier run has put it in the cache."""
    return " ".join([secrets.token_hex(4), *(_WORDS[number % len(_WORDS)] for number in range(tokens))])
