"""The viewer: a static page, and the JSON routes behind it. They are private: the page and these change together."""

import asyncio
import shlex
from collections.abc import Callable
from functools import cache, partial
from importlib import resources
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from doxa.caches import Cache
from doxa.errors import DoxaError
from doxa.memory.inventory import spaces_beside
from doxa.records import json_as
from doxa.server.access import Access, Denied, sign_in, sign_out, tokens_in_address
from doxa.server.viewer import acts, beliefs, cards, memory, prompts, search, threads
from doxa.server.viewer.given import Given
from doxa.server.viewer.trees import Tree
from doxa.space import Space
from doxa.store import inventory, pins

Action = Callable[[Given], object]
Admit = Callable[[web.Request], tuple[Space, bool]]
_CACHED_NODES = 100_000
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
# Nothing is loaded from elsewhere, no inline script runs, and no other page may frame this one.
_HEADERS = {
    "content-security-policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def _pulse(given: Given) -> object:
    """The page asks for this all the time, and for more only when it has changed."""
    with given.space.db.read() as tx:
        epoch, *archive = given.stamp(tx)
        carried = hash((*sorted(pins.standing(tx, given.space.name)), len(pins.dismissed(tx, given.space.name))))
    return {"epoch": epoch, "archive": [*archive, str(carried)], "beliefs": given.space.beliefs.version()}


# All are POSTs, so that no address, and no log of addresses, holds a user's text.
_ACTIONS: dict[str, Action] = {
    "pulse": _pulse,
    "overview": memory.overview,
    "trial": memory.trial,
    "threads": threads.listing,
    "thread": threads.thread,
    "requests": threads.requests,
    "prompt": prompts.prompt,
    "memory": prompts.panel,
    "lines": cards.more_lines,
    "search": search.search,
    "beliefs": beliefs.listing,
    "belief": beliefs.details,
    "preview": acts.preview,
    "confirm": acts.confirm,
}


class Viewer:
    """It admits its own requests: the page needs no token to show its form, and an open page uses up no rate."""

    def __init__(self, access: Access, admit: Admit, index_soon: Callable[[Space], None]) -> None:
        self._access, self._admit, self._index_soon, self._folder = access, admit, index_soon, str(Path.cwd())
        self._trees = Cache[tuple[inventory.Stamp, Tree]](_CACHED_NODES, lambda cached: len(cached[1].nodes) + 1)
        self._handlers: dict[str, Handler] = {name: partial(self._answer, act) for name, act in _ACTIONS.items()}
        self._handlers |= {"session": self._session, "sign-in": self._sign_in, "sign-out": self._sign_out}

    def routes(self, prefix: str) -> list[web.RouteDef]:
        return [
            *(web.get(path, self._page) for path in {prefix or "/", prefix + "/"}),
            web.get(prefix + "/_doxa/static/{name}", self._static),
            web.post(prefix + "/_doxa/{name}", self._call),
        ]

    def owns(self, http: web.Request) -> bool:
        return http.match_info.handler in (self._page, self._static, self._call)

    async def _page(self, http: web.Request) -> web.Response:
        if "token" not in http.query and http.path.endswith("/"):
            try:
                self._admit(http)
            except Denied as denied:
                return _file("index.html", denied.status)
            return _file("index.html")
        # The token moves into a cookie, and so out of the address bar and the history.
        response = web.Response(status=303, headers={"location": http.rel_url.raw_path.rstrip("/") + "/"})
        tokens = tokens_in_address(http)
        if tokens and not any(sign_in(self._access, http, response, token) for token in tokens):
            response.headers["location"] += "?refused"
        return response

    async def _static(self, http: web.Request) -> web.Response:
        return _file(http.match_info["name"])

    async def _call(self, http: web.Request) -> web.StreamResponse:
        if (handler := self._handlers.get(http.match_info["name"])) is None:
            raise Denied(404, "The viewer has no such route. Reload the page.")
        return await handler(http)

    async def _sign_in(self, http: web.Request) -> web.Response:
        response, token = _json({}), (await _fields(http)).get("token", "").strip()
        if not sign_in(self._access, http, response, token):
            raise Denied(401, "That is not a token of this server. Give the one that it was started with.")
        return response

    async def _sign_out(self, http: web.Request) -> web.Response:
        sign_out(http, response := _json({}))
        return response

    async def _session(self, http: web.Request) -> web.Response:
        space, is_limited = self._admit(http)
        # What an import or a hook has archived is not embedded yet.
        self._index_soon(space)
        others = [] if is_limited else await asyncio.to_thread(spaces_beside, space)
        # The page's advice must reach this space from any folder. Only the store's owner learns where that is.
        is_named = space.settings.data and not self._access.needs_token
        store = ["--data", str(space.db.folder.resolve())] if is_named and space.db.folder else []
        session = {
            "flags": shlex.join(["--space", space.name, *store]),
            "space": space.name,
            "spaces": sorted({one.name for one in (space, *others)}),
            "needs_token": self._access.needs_token,
            "has_upstream": bool(space.settings.upstream),
        }
        return _json(session)

    async def _answer(self, action: Action, http: web.Request) -> web.Response:
        space, is_limited = self._admit(http)
        folder = self._folder if space.name == space.settings.space else ""
        given = Given(space=space, is_limited=is_limited, folder=folder, fields=await _fields(http), trees=self._trees)
        return await asyncio.to_thread(lambda: _json(action(given)))


async def _fields(http: web.Request) -> dict[str, str]:
    if (fields := json_as(dict[str, str], await http.read())) is None:
        raise DoxaError("The body must be a JSON object of strings. Reload the page.")
    return fields


def _json(result: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(result), content_type="application/json", headers=_HEADERS)


@cache
def _files() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in (resources.files("doxa.server.viewer") / "static").iterdir()}


def _file(name: str, status: int = 200) -> web.Response:
    if name not in _files():
        raise web.HTTPNotFound
    kind = _TYPES[name.rpartition(".")[2]]
    return web.Response(body=_files()[name], status=status, content_type=kind, charset="utf-8", headers=_HEADERS)
