"""The three protocols, with no I/O. This is the only package that knows their field names."""

from doxa.wire.chat import Chat
from doxa.wire.events import Event, EventReader
from doxa.wire.history import History
from doxa.wire.messages import Messages
from doxa.wire.parts import FORGOTTEN_ARGUMENTS
from doxa.wire.protocol import Json, Protocol, Remedy, Request, Tool, Usage
from doxa.wire.relay import Relay, StreamError
from doxa.wire.responses import Responses

CHAT, MESSAGES, RESPONSES = Chat(), Messages(), Responses()
PROTOCOLS: dict[str, Protocol] = {protocol.name: protocol for protocol in (CHAT, MESSAGES, RESPONSES)}

__all__ = [
    "CHAT",
    "FORGOTTEN_ARGUMENTS",
    "MESSAGES",
    "PROTOCOLS",
    "RESPONSES",
    "Event",
    "EventReader",
    "History",
    "Json",
    "Protocol",
    "Relay",
    "Remedy",
    "Request",
    "StreamError",
    "Tool",
    "Usage",
]
