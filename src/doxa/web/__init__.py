"""The viewer: a static page, and the private JSON routes behind it."""

from doxa.web.routes import COOKIE, LIMIT, SPACE, routes

__all__ = ["COOKIE", "LIMIT", "SPACE", "routes"]
