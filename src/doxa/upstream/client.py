"""HTTP to the upstream."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from types import SimpleNamespace
from typing import Any, Self

import aiohttp
import msgspec
from yarl import URL

from doxa.errors import UpstreamError
from doxa.upstream.address import Address
from doxa.upstream.answers import Answer
from doxa.upstream.refusals import diagnose, lacks_route
from doxa.wire import CHAT, MESSAGES, Json, Protocol
from doxa.wire.translate import TRANSLATIONS, Translation, chat_headers, refused_field

_JSON = {"content-type": "application/json"}


class Upstream:
    def __init__(self, url: str, timeout: float, translate: bool = False) -> None:
        self.address = Address(url)
        self._timeout = timeout
        self._session: aiohttp.ClientSession | None = None
        # The protocols that go as Chat Completions, and the fields that the upstream has refused there.
        self._translated = set(TRANSLATIONS) if translate else set()
        self._refused: set[str] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def translates(self, protocol: Protocol) -> bool:
        return protocol.name in self._translated

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    @asynccontextmanager
    async def ask(
        self, protocol: Protocol, body: Json, headers: Mapping[str, str], query: str = "", slot: int | None = None
    ) -> AsyncIterator[Answer]:
        """Send a prompt. The answer is in the same protocol, whichever one the upstream was asked in.

        Leaving the block early closes the connection, which stops the engine's work. `slot` is llama-server's.
        """
        pin = {} if slot is None else {"id_slot": slot}
        # llama-server's Messages route drops the name of a slot.
        if not (self.translates(protocol) or (pin and protocol is MESSAGES)):
            async with self._post(protocol, query, headers, body | pin) as answer:
                if protocol is CHAT or not await _is_missing(answer):
                    yield answer
                    return
        translation, headers = TRANSLATIONS[protocol.name](body), chat_headers(headers)
        while True:
            refused = set(self._refused)
            async with self._post(CHAT, "", headers, translation.request(refused) | pin) as answer:
                if not await self._learns_from(answer, translation, refused):
                    if answer.status == 200 and not await _is_missing(answer):
                        self._translated.add(protocol.name)
                    yield answer.through(translation)
                    return

    def _post(
        self, protocol: Protocol, query: str, headers: Mapping[str, str], body: Json
    ) -> AbstractAsyncContextManager[Answer]:
        return self.send("POST", protocol.route, query, {**headers, **_JSON}, msgspec.json.encode(body))

    async def _learns_from(self, answer: Answer, translation: Translation, refused: set[str]) -> bool:
        """Whether the upstream has refused a field that this request can go without."""
        if answer.status not in (400, 422):
            return False
        text = (await answer.read())[:4000].decode("utf-8", "replace")
        field, complaint = refused_field(text), diagnose(answer.status, text)
        if not field or (complaint and complaint.cause != "usage option"):
            return False
        if translation.request(refused | {field}) == translation.request(refused):
            return False
        self._refused.add(field)
        return True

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
            try:
                return msgspec.json.decode(await answer.read()) if answer.status == 200 else None
            except (ValueError, RecursionError):
                return None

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


async def _is_missing(answer: Answer) -> bool:
    return not answer.is_stream and lacks_route(answer.status, await answer.read())
