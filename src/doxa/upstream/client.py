"""HTTP to the upstream: its address, its answers, a client's prompt in the model's dialect, and doxa's own."""

import asyncio
import logging
import os
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit, urlunsplit

import aiohttp
import msgspec
from msgspec import structs
from multidict import CIMultiDict
from yarl import URL

from doxa.caches import Cache
from doxa.clients.habits import without_nonce
from doxa.errors import DoxaError, UpstreamError
from doxa.records import json_as
from doxa.settings import Settings
from doxa.upstream import providers
from doxa.upstream.refusals import diagnose, lacks_route
from doxa.wire import CHAT, MESSAGES, Event, EventReader, Json, Protocol
from doxa.wire.dialect import Dialect
from doxa.wire.parts import text_of
from doxa.wire.translate import TRANSLATIONS, Translation, chat_headers

_VERSION = re.compile(r"/v\d+\w*(/openai)?$")
_DEPLOYMENT = re.compile(r"/openai/deployments/[^/]+$")
_ROUTE = re.compile(r"/(chat/completions|messages|responses)$")

MAX_REPLY_BYTES = 256_000_000
# Headers about one connection, or about a body's encoding on it.
_HOP_HEADERS = {
    "connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer", "transfer-encoding",
    "upgrade", "host", "expect", "content-length", "content-encoding", "accept-encoding", "date", "server",
}  # fmt: skip

# Gives, for those of these call ids that had any, the fields that the client's protocol has no place for.
FindExtras = Callable[[Collection[str]], Awaitable[Mapping[str, Json]]]

_JSON = {"content-type": "application/json"}
_MOST_MODELS = 1000
_MOST_ADAPTATIONS = 8
# After this long a refused kind of part is tried again, since an engine may be restarted with vision.
_MEDIA_SECONDS = 600
# llama-server refuses an image with 500, and OpenRouter with 404.
_REFUSALS = (400, 404, 415, 422, 500)
log = logging.getLogger("doxa")


class Address:
    def __init__(self, url: str) -> None:
        if not url:
            raise DoxaError("No upstream is named. Add --upstream URL, such as http://127.0.0.1:8080.")
        try:
            parts = urlsplit(url.strip())
            is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise DoxaError(f"{url!r} is not an upstream's URL. Write it as http://127.0.0.1:8080.")
        path, names_route = _ROUTE.subn("", parts.path.rstrip("/"))
        # A URL that ends in a route shows where the routes are, and so does a deployment of Azure's.
        is_whole = names_route or _VERSION.search(path) or _DEPLOYMENT.search(path)
        self._root = urlunsplit((parts.scheme, parts.netloc, _VERSION.sub("", path), "", ""))
        self._api = urlunsplit((parts.scheme, parts.netloc, path if is_whole else path + "/v1", "", ""))
        self._query = parts.query
        self.host = parts.hostname or ""
        # For messages and logs: a URL's user and query may hold a key.
        self.shown = urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], path, "", ""))

    def url(self, path: str, query: str = "") -> str:
        full = self._api + path[3:] if path.startswith("/v1/") else self._root + path
        joined = "&".join(filter(None, (self._query, query)))
        return f"{full}?{joined}" if joined else full


def passable(headers: Mapping[str, str]) -> dict[str, str]:
    """A client's headers that go on to the upstream, with their names in lower case."""
    kept: dict[str, str] = {}
    for name, value in headers.items():
        if (name := name.lower()) not in _HOP_HEADERS:
            kept[name] = f"{kept[name]},{value}" if name in kept else value
    return kept


class Answer:
    """An upstream's response, with its body still to come. `read` and `events` give it through the `translation`."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self._body: bytes | None = None
        self._translation: Translation | None = None
        self.status = response.status
        # A header may come twice, and two cookies cannot be joined.
        self.headers = CIMultiDict(pair for pair in response.headers.items() if pair[0].lower() not in _HOP_HEADERS)
        self.is_stream = response.content_type == "text/event-stream"

    def through(self, translation: Translation) -> "Answer":
        self._translation = translation
        if self.status >= 300 or not self.is_stream:
            self.headers["content-type"] = "application/json"
        return self

    @property
    def extras(self) -> dict[str, Json]:
        """By call id, the fields of the reply's calls that the client's protocol has no place for."""
        return self._translation.extras if self._translation else {}

    def chunks(self) -> AsyncIterator[bytes]:
        return self._response.content.iter_any()

    async def read(self) -> bytes:
        if self._body is None:
            body = bytearray()
            async for chunk in self.chunks():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise UpstreamError(f"The upstream's reply is over {MAX_REPLY_BYTES:,} bytes. Check the upstream.")
            self._body = bytes(body)
        if self._translation is None:
            return self._body
        if self.status >= 300:
            return self._translation.error(self.status, self._body)
        return self._translation.reply(self._body)

    async def json(self) -> Any:
        """The body, or None if it is not JSON."""
        return json_as(object, await self.read())

    async def events(self) -> AsyncIterator[list[Event]]:
        """The events of each chunk, as it arrives."""
        reader = EventReader()
        async for chunk in self.chunks():
            yield self._translated(reader.feed(chunk))
        yield self._translated(reader.close())
        if self._translation:
            yield self._translation.close()

    def _translated(self, events: list[Event]) -> list[Event]:
        if self._translation is None:
            return events
        return [translated for event in events for translated in self._translation.feed(event)]


class Upstream(AbstractAsyncContextManager["Upstream"]):
    def __init__(self, url: str, timeout: float, translate: bool = False) -> None:
        self.address = Address(url)
        self.provider = providers.at(self.address.host)
        self._timeout = timeout
        self._session: aiohttp.ClientSession | None = None
        # The protocols that go as Chat Completions, and what each model is known to accept.
        self._translated = set(TRANSLATIONS) if translate else set()
        self._dialects = Cache[Dialect](_MOST_MODELS)
        self._learned_at = Cache[float](_MOST_MODELS)

    async def __aexit__(self, *exception: object) -> None:
        if self._session:
            await self._session.close()

    def translates(self, protocol: Protocol) -> bool:
        return protocol.name in self._translated

    def introduce(self, model: str, dialect: Dialect) -> None:
        """Take what is known of the model's engine, and keep what its refusals have taught."""
        known = self._dialect(model)
        if time.monotonic() > (self._learned_at.get(model) or 0) + _MEDIA_SECONDS:
            known = structs.replace(known, refused_media=frozenset())
        field = known.reasoning_field or dialect.reasoning_field
        joined = structs.replace(known, reasoning_field=field, thinking_off=dialect.thinking_off)
        self._dialects.put(model, structs.replace(joined, defaults=dialect.defaults))

    def as_chat(self, protocol: Protocol, body: Json) -> Json:
        dialect = self._dialect(text_of(body.get("model")))
        chat = body if protocol is CHAT else TRANSLATIONS[protocol.name](body, without_nonce).request(dialect)
        return dialect.adapt(CHAT, chat)

    @asynccontextmanager
    async def ask(
        self,
        protocol: Protocol,
        body: Json,
        headers: Mapping[str, str],
        query: str = "",
        slot: int | None = None,
        find_extras: FindExtras | None = None,
    ) -> AsyncIterator[Answer]:
        """Send a prompt. The answer is in the same protocol, whichever one the upstream was asked in.

        Leaving the block early closes the connection, which stops the engine's work. `slot` is llama-server's.
        """
        model, pin = text_of(body.get("model")), {} if slot is None else {"id_slot": slot}
        # llama-server's Messages route drops the name of a slot.
        if not (self.translates(protocol) or (pin and protocol is MESSAGES)):
            async with self._post(protocol, query, headers, body | pin) as answer:
                if protocol is CHAT or not await _is_missing(answer):
                    yield answer
                    return
        translation = TRANSLATIONS[protocol.name](body, without_nonce)
        if find_extras and translation.call_ids:
            translation.restore(await find_extras(translation.call_ids))
        translated = translation.request(self._dialect(model)) | pin
        async with self._post(CHAT, "", chat_headers(headers), translated) as answer:
            if answer.status == 200 and not await _is_missing(answer):
                self._translated.add(protocol.name)
            yield answer.through(translation)
        if translation.reasoning_field and not (known := self._dialect(model)).reasoning_field:
            self._dialects.put(model, structs.replace(known, reasoning_field=translation.reasoning_field))

    def _learn(self, model: str, dialect: Dialect) -> None:
        left_out = sorted({*dialect.refused_fields, *dialect.refused_media, *dict(dialect.refused_values)})
        log.warning("The request was adapted to the model.", extra={"fields": {"left_out": left_out}})
        if not dialect.is_for_once:
            self._dialects.put(model, dialect)
            self._learned_at.put(model, time.monotonic())

    def _dialect(self, model: str) -> Dialect:
        return self._dialects.get(model) or self.provider.dialect

    @asynccontextmanager
    async def _post(
        self, protocol: Protocol, query: str, headers: Mapping[str, str], body: Json
    ) -> AsyncIterator[Answer]:
        """In the model's dialect. A refusal may change that, and the change is kept if the upstream then answers."""
        model = text_of(body.get("model"))
        known = dialect = self._dialect(model)
        for tries_left in reversed(range(_MOST_ADAPTATIONS)):
            data = msgspec.json.encode(dialect.adapt(protocol, body))
            async with self.send("POST", protocol.route, query, {**headers, **_JSON}, data) as answer:
                if tries_left and (mended := await _after_refusal(answer, dialect, protocol, body)):
                    dialect = mended
                    continue
                if dialect is not known and answer.status == 200:
                    self._learn(model, dialect)
                yield answer
                return

    @asynccontextmanager
    async def send(
        self, method: str, path: str, query: str, headers: Mapping[str, str], body: bytes | None
    ) -> AsyncIterator[Answer]:
        url = URL(self.address.url(path, query), encoded=True)
        with self._explained():
            async with await self._request(method, url, headers, body) as response:
                yield Answer(response)

    async def _request(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None
    ) -> aiohttp.ClientResponse:
        """llama-server closes a connection after a stream without saying so. A request that meets one goes again."""
        self._session = self._session or _open_session(self._timeout)
        while True:
            attempt = {"is_reused": False}
            try:
                # A redirect would carry the key to a host that the user did not name.
                return await self._session.request(
                    method, url, headers=headers, data=body, allow_redirects=False, trace_request_ctx=attempt
                )
            except aiohttp.ClientConnectionError as error:
                if not attempt["is_reused"] or isinstance(error, TimeoutError):
                    raise

    async def probe(self, path: str, headers: Mapping[str, str], body: Json | None = None, query: str = "") -> Any:
        """A route's JSON, or None. Some engines answer unknown routes with 200, so callers judge by the body."""
        data = None if body is None else msgspec.json.encode(body)
        async with self.send("GET" if body is None else "POST", path, query, {**headers, **_JSON}, data) as answer:
            return await answer.json() if answer.status == 200 else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        where = f"The upstream at {self.address.shown}"
        try:
            yield
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            number = getattr(error, "errno", None)
            is_plain = number and number > 0 and not isinstance(error, aiohttp.ClientSSLError)
            cause = os.strerror(number or 0) if is_plain else getattr(error, "strerror", None) or "no answer"
            raise UpstreamError(f"{where} cannot be reached ({cause}). Start it, or check --upstream.") from None
        except aiohttp.ServerTimeoutError:
            raise UpstreamError(
                f"{where} was silent for {self._timeout:g} s. Check it, or raise --timeout.", 504
            ) from None
        except aiohttp.ClientError:
            raise UpstreamError(f"{where} broke off its reply. Send the request again.") from None


def _open_session(timeout: float) -> aiohttp.ClientSession:
    async def note_reuse(session: object, context: SimpleNamespace, details: object) -> None:
        context.trace_request_ctx["is_reused"] = True

    trace = aiohttp.TraceConfig()
    trace.on_connection_reuseconn.append(note_reuse)
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
        timeout=aiohttp.ClientTimeout(sock_connect=15, sock_read=timeout or None),
        cookie_jar=aiohttp.DummyCookieJar(),
        trace_configs=[trace],
    )


async def _after_refusal(answer: Answer, dialect: Dialect, protocol: Protocol, body: Json) -> Dialect | None:
    if answer.status not in _REFUSALS:
        return None
    text = (await answer.read())[:4000].decode("utf-8", "replace")
    complaint = diagnose(answer.status, text)
    if (complaint and complaint.cause != "no reasoning") or await _is_missing(answer):
        return None
    return dialect.after(text, protocol, body)


async def _is_missing(answer: Answer) -> bool:
    return not answer.is_stream and lacks_route(answer.status, await answer.read())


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
