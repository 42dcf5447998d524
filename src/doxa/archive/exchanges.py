"""What a forget leaves of a stored exchange.

A client holds a reply of several rounds as one message, which the archive has never seen. Without its exchange that
message would count as new, and bring a forgotten block back. So the exchange stays, without what was forgotten.
"""

import re
from collections.abc import Callable

import msgspec

from doxa.archive.redaction import is_json
from doxa.archive.trails import rewrite_strings
from doxa.errors import DoxaError
from doxa.records import FORGOTTEN, Part
from doxa.wire import FORGOTTEN_ARGUMENTS, PROTOCOLS, Json, Protocol

# A field's name, a type, an id or a tool's name.
_LABEL = re.compile(r"[\w-]{0,100}", re.ASCII)


def remains(data: bytes, is_forgotten: Callable[[str], bool], scrub: Callable[[str], str]) -> bytes | None:
    """The exchange without its reasoning and results, which may quote anything. None where it must go whole."""
    protocol = next((protocol for protocol in PROTOCOLS.values() if _has_results(protocol, data)), None)
    if protocol is None:
        return data if data == b"[]" else None

    def what_stays(part: Part) -> str:
        if part.kind == "output" or is_forgotten(part.text):
            return _blank(part)
        clean = scrub(part.text)
        is_broken = part.kind == "call" and is_json(part.text) and not is_json(clean)
        return _blank(part) if is_broken else clean

    kept = _rewritten(protocol, data, what_stays)
    # Text outside the parts, such as a citation, cannot be told from what was forgotten.
    frame = _rewritten(protocol, data, _blank)
    has_other_text = rewrite_strings(frame, _only_labels) != frame
    return None if has_other_text or scrub(kept.decode()) != kept.decode() else kept


def _has_results(protocol: Protocol, data: bytes) -> bool:
    try:
        messages = [protocol.read(raw) for raw in msgspec.json.decode(data, type=list[msgspec.Raw])]
    except DoxaError:
        return False
    return any(message.role == "tool" for message in messages)


def _rewritten(protocol: Protocol, data: bytes, change: Callable[[Part], str]) -> bytes:
    items = [bare for item in msgspec.json.decode(data, type=list[Json]) if (bare := protocol.drop_reasoning(item))]
    for handle in [handle for item in items for handle in protocol.handles(item)]:
        if (text := change(handle.part)) != handle.part.text:
            handle.put(text)
    return msgspec.json.encode(items)


def _blank(part: Part) -> str:
    return FORGOTTEN_ARGUMENTS if part.kind == "call" else FORGOTTEN


def _only_labels(text: str) -> str:
    return text if text in (FORGOTTEN, FORGOTTEN_ARGUMENTS) or _LABEL.fullmatch(text) else ""
