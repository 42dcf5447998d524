"""Who may talk to either server: the account that runs it, or holders of a token, which may be for one space.

A browser brings its token once, in the address or a form, and from then on in cookies. One has the latest token. A
token that is limited to a space also gets a cookie of its own, so two tabs can stay in two spaces.
"""

import asyncio
import hmac
import os
import socket
import struct
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, unquote_plus, urlsplit

from doxa.errors import DoxaError
from doxa.settings import Settings, is_loopback
from doxa.text import hashed, to_bytes

if TYPE_CHECKING:
    from aiohttp import web

_COOKIE = "doxa_token"
_TOKEN_HEADER = "x-doxa-token"
_KEY_HEADERS = ("authorization", "x-api-key")
# A socket's host and port, and for IPv6 two more numbers.
Address = Sequence[Any]
# From Linux's sock_diag(7).
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, _TCP_LISTEN, _ALL = 4, 20, 1, 10, 0xFFFFFFFF


class Denied(DoxaError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class WrongHost(Denied):
    """The request is for a name that this server does not have."""


class Access:
    """`headers` match names in any letter case."""

    def __init__(self, settings: Settings) -> None:
        self._tokens = settings.tokens()
        self.needs_token = bool(self._tokens)

    def opens(self, space: str) -> bool:
        """Whether anybody can use this space."""
        return not self._tokens or any(limit in (None, space) for _, limit in self._tokens)

    def check_site(self, headers: Mapping[str, str]) -> None:
        """Keeps other sites' pages out, also those that point their own name at this machine."""
        host = headers.get("host", "")
        try:
            name = urlsplit("//" + host).hostname or ""
            origin = urlsplit(headers.get("origin", "//" + host)).netloc
        except ValueError:
            raise Denied(403, "The request's Host or Origin is malformed. Use 127.0.0.1.") from None
        if not self._tokens and not is_loopback(name):
            raise WrongHost(403, f"This server does not answer to the name {name!r}. Use 127.0.0.1, or add --token.")
        if origin != host:
            raise Denied(403, "Pages of other sites may not call this server. Open the viewer at its own address.")

    async def check_account(self, peer: Address | None, own: Address | None) -> None:
        """With no token, the other end must be this account's socket. Root can read the store anyway."""
        if self._tokens:
            return
        if not (peer and own):
            is_own = False
        elif (owner := _owner_by_kernel(peer, own)) is not None:
            is_own = owner in (os.geteuid(), 0)
        else:
            is_own = await asyncio.to_thread(_is_in_own_process, peer, own)
        if not is_own:
            raise Denied(403, "This server answers only to the account that started it. For others, add --token.")

    def limit(self, headers: Mapping[str, str], elsewhere: Iterable[str] = (), space: str | None = None) -> str | None:
        """The one space that the caller may use, or None for all.

        `elsewhere` has what may be a token outside the headers. With `space`, only the tokens that open it count.
        """
        if not self._tokens:
            return None
        offered = [*(headers.get(name, "") for name in (_TOKEN_HEADER, *_KEY_HEADERS)), *elsewhere]
        limits = [limit for text in offered for token, limit in self._tokens if _is_token(text, token)]
        if not (limits := [limit for limit in limits if space is None or limit in (None, space)]):
            raise Denied(401, f"This server needs its token. Send it as the API key, or in the {_TOKEN_HEADER} header.")
        return limits[0]

    def admit(self, http: "web.Request") -> str | None:
        """As `limit`, for a request that may name its space. Any of the caller's tokens may open that."""
        elsewhere = _tokens_of(http)
        limit = self.limit(http.headers, elsewhere)
        try:
            return self.limit(http.headers, elsewhere, http.match_info.get("space"))
        except Denied:
            cure = f"Use /s/{limit}, or another token."
            raise Denied(403, f"This token is limited to the space {limit!r}. {cure}") from None

    def without_token(self, headers: dict[str, str]) -> dict[str, str]:
        """The headers that may go to the upstream."""
        return {
            name: value
            for name, value in headers.items()
            if name != _TOKEN_HEADER
            and not (name == "cookie" and _COOKIE in value)
            and not (name in _KEY_HEADERS and any(_is_token(value, token) for token, _ in self._tokens))
        }


def _owner_by_kernel(peer: Address, own: Address) -> int | None:
    """Asks Linux for one socket, which takes microseconds. None where it does not say."""
    family = socket.AF_INET6 if ":" in peer[0] else socket.AF_INET
    with (
        suppress(OSError, AttributeError),
        socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
    ):
        ends = struct.pack("!HH16s16s", peer[1], own[1], *(socket.inet_pton(family, end[0]) for end in (peer, own)))
        query = struct.pack("=BBxxI36sIII", family, socket.IPPROTO_TCP, _ALL, ends, 0, _ALL, _ALL)
        kernel.send(struct.pack("=IHHII", 16 + len(query), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0) + query)
        answer = kernel.recv(4096, socket.MSG_DONTWAIT)
        if struct.unpack_from("=H", answer, 4)[0] == _SOCK_DIAG_BY_FAMILY:
            state, owner, inode = struct.unpack_from("=xB62xII", answer, 16)
            # A socket that has been closed is listed as root's.
            return int(owner) if inode and state != _TCP_LISTEN else -1
    return None


def _is_in_own_process(peer: Address, own: Address) -> bool:
    """On any system: whether one of this account's processes has the socket. Only those can be looked into."""
    import psutil

    account = psutil.Process().username()
    # A client is seldom older than the system's own services.
    for process in sorted(psutil.process_iter(), key=lambda process: -process.pid):
        with suppress(psutil.Error):
            for found in process.net_connections("tcp") if process.username() == account else ():
                ends = [(end.ip.removeprefix("::ffff:"), end.port) for end in (found.laddr, found.raddr) if end]
                if ends == [tuple(peer[:2]), tuple(own[:2])]:
                    return True
    return False


def _is_token(text: str, token: str) -> bool:
    return hmac.compare_digest(text.removeprefix("Bearer ").encode("utf-8", "replace"), token.encode())


def _tokens_of(http: "web.Request") -> list[str]:
    """What may be a token outside the headers, the latest first."""
    names = sorted(name for name in http.cookies if name.startswith(_cookie(http)))
    return [*tokens_in_address(http), *(unquote(http.cookies[name]) for name in names)]


def tokens_in_address(http: "web.Request") -> list[str]:
    """A `+` is a space to a program that built the address, and a plus to a person who pasted the token."""
    pairs = (pair.partition("=") for pair in http.rel_url.raw_query_string.split("&"))
    return [read(value) for name, _, value in pairs if name == "token" for read in (unquote, unquote_plus)]


def sign_in(access: Access, http: "web.Request", response: "web.StreamResponse", token: str) -> bool:
    """Whether the token is good. A bad one leaves the cookies as they are."""
    try:
        limit = access.limit({}, [token])
    except Denied:
        return False
    own = [f"{_cookie(http)}_{hashed(to_bytes(limit), 6).hex()}"] if limit else []
    for name in (_cookie(http), *own) if access.needs_token else ():
        response.set_cookie(name, quote(token, safe=""), httponly=True, samesite="Strict")
    return True


def sign_out(http: "web.Request", response: "web.StreamResponse") -> None:
    for name in http.cookies:
        if name.startswith(_cookie(http)):
            response.del_cookie(name)


def _cookie(http: "web.Request") -> str:
    """Browsers share cookies among a host's ports, so their names tell the servers apart."""
    return f"{_COOKIE}_{hashed(to_bytes(http.host), 6).hex()}"
