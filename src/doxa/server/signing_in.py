"""How a browser brings its tokens: once in the address or a form, and from then on in cookies.

One cookie has the latest token. A token that is limited to a space also gets a cookie of its own, so two tabs can
stay in two spaces. Browsers share cookies among a host's ports, so their names tell the servers apart.
"""

from hashlib import blake2b
from urllib.parse import quote, unquote, unquote_plus

from aiohttp import web

from doxa.server.access import COOKIE, Access, Denied


def tokens_of(http: web.Request) -> list[str]:
    """What may be a token outside the headers, the latest first."""
    names = sorted(name for name in http.cookies if name.startswith(_cookie(http)))
    return [*tokens_in_address(http), *(unquote(http.cookies[name]) for name in names)]


def tokens_in_address(http: web.Request) -> list[str]:
    """A `+` is a space to a program that built the address, and a plus to a person who pasted the token."""
    pairs = (pair.partition("=") for pair in http.rel_url.raw_query_string.split("&"))
    return [read(value) for name, _, value in pairs if name == "token" for read in (unquote, unquote_plus)]


def sign_in(access: Access, http: web.Request, response: web.StreamResponse, token: str) -> bool:
    """Whether the token is good. A bad one leaves the cookies as they are."""
    try:
        limit = access.limit({}, [token])
    except Denied:
        return False
    own = [f"{_cookie(http)}_{_digest(limit)}"] if limit else []
    for name in (_cookie(http), *own) if access.needs_token else ():
        response.set_cookie(name, quote(token, safe=""), httponly=True, samesite="Strict")
    return True


def sign_out(http: web.Request, response: web.StreamResponse) -> None:
    for name in http.cookies:
        if name.startswith(_cookie(http)):
            response.del_cookie(name)


def _cookie(http: web.Request) -> str:
    return f"{COOKIE}_{_digest(http.host)}"


def _digest(text: str) -> str:
    return blake2b(text.encode("utf-8", "replace"), digest_size=6).hexdigest()
