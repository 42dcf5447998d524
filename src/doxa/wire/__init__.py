"""The three protocols, with no I/O. This is the only package that knows their field names."""

from doxa.records import Json
from doxa.wire.bodies import History
from doxa.wire.chat import Chat
from doxa.wire.messages import Messages
from doxa.wire.parts import FORGOTTEN_ARGUMENTS
from doxa.wire.protocol import Protocol, Remedy, Request, Tool, Usage
from doxa.wire.responses import Responses
from doxa.wire.streams import Event, EventReader, Relay, StreamError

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
