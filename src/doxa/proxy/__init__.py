"""The proxy's server."""

from doxa.proxy.server import Server, serve

__all__ = ["Server", "serve"]
