"""Agent clients. Each has a module with all that doxa knows of it, and one entry here. No I/O.

`client.py` says what such a module fills in. The other modules read a transcript, a message, a call or an output by
what the clients' modules say.
"""

from collections.abc import Mapping

from doxa.clients.claude import Claude
from doxa.clients.client import Client
from doxa.clients.codex import Codex
from doxa.clients.copilot import Copilot
from doxa.clients.cursor import Cursor
from doxa.clients.gemini import Gemini
from doxa.clients.generic import Generic
from doxa.clients.opencode import Opencode
from doxa.clients.pi import Pi
from doxa.records import Thread

GENERIC = Generic()
# The first that knows a record or a request is taken for its client.
CLIENTS: dict[str, Client] = {
    client.name: client for client in (Claude(), Codex(), Opencode(), Gemini(), Pi(), Cursor(), Copilot())
}
HOOKED = {name: client for name, client in CLIENTS.items() if client.has_hooks}
READABLE = [name for name, client in CLIENTS.items() if client.transcripts]


def thread_of_request(headers: Mapping[str, str], system: str) -> Thread:
    return next(filter(None, (client.thread_of(headers, system) for client in CLIENTS.values())), Thread())


def under_ceiling(window: int, headers: Mapping[str, str]) -> int:
    return min([window, *filter(None, (client.ceiling(headers) for client in CLIENTS.values()))])
