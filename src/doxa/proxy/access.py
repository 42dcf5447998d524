"""Who may talk to the server: loopback callers, or holders of a token. A token may be limited to one space."""

import hmac
from urllib.parse import urlsplit

from aiohttp import web

from doxa.errors import DoxaError
from doxa.settings import Settings, is_loopback
from doxa.web import COOKIE

TOKEN_HEADER = "x-doxa-token"
_KEY_HEADERS = ("authorization", "x-api-key")


class Denied(DoxaError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Access:
    def __init__(self, settings: Settings) -> None:
        self._tokens = settings.tokens()

    def check_site(self, http: web.Request) -> None:
        """Keeps other sites' pages out, also those that point their own name at this machine."""
        host = http.headers.get("host", "")
        try:
            name, origin = (
                urlsplit("//" + host).hostname or "",
                urlsplit(http.headers.get("origin", "//" + host)).netloc,
            )
        except ValueError:
            raise Denied(403, "The request's Host or Origin is malformed. Use 127.0.0.1.") from None
        if not self._tokens and not is_loopback(name):
            raise Denied(403, f"This server does not answer to the name {name!r}. Use 127.0.0.1, or add --token.")
        if origin != host:
            raise Denied(403, "Pages of other sites may not call this server. Open the viewer at its own address.")

    def limit(self, http: web.Request) -> str | None:
        """The one space that the caller may use, or None for all."""
        if not self._tokens:
            return None
        offered = [http.headers.get(name, "") for name in (TOKEN_HEADER, *_KEY_HEADERS)]
        offered += [http.cookies.get(COOKIE, ""), http.query.get("token", "")]
        found = [space for text in offered for token, space in self._tokens if _is_token(text, token)]
        if not found:
            raise Denied(401, f"This server needs its token. Send it as the API key, or in the {TOKEN_HEADER} header.")
        return found[0]

    def without_token(self, headers: dict[str, str]) -> dict[str, str]:
        """The headers that may go to the upstream."""
        return {
            name: value
            for name, value in headers.items()
            if name != TOKEN_HEADER
            and not (name == "cookie" and COOKIE in value)
            and not (name in _KEY_HEADERS and any(_is_token(value, token) for token, _ in self._tokens))
        }


def _is_token(text: str, token: str) -> bool:
    return hmac.compare_digest(text.removeprefix("Bearer ").encode("utf-8", "replace"), token.encode())
