"""What a message means, and the ids that follow from that.

The meaning is the same on every protocol, whatever a client does to its form on replay. So every store gives the same
ids. Stores hold these digests, so they may not change.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import msgspec

from doxa.clients.messages import without_reminders
from doxa.records import Block, Message, Part
from doxa.store import Transaction, blocks
from doxa.text import hashed, to_bytes

_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_SHORTEST = 6
# A shorter call id, such as `call_0`, recurs in unrelated threads.
_DISTINCT_ID_CHARS = 16


def digest(*parts: bytes | str) -> bytes:
    framed = []
    for part in parts:
        data = to_bytes(part) if isinstance(part, str) else part
        framed += [len(data).to_bytes(8), data]
    return hashed(b"".join(framed), 12)


def short(origin: bytes, length: int = _SHORTEST) -> str:
    number, digits = int.from_bytes(origin), []
    for _ in range(length):
        number, digit = divmod(number, len(_DIGITS))
        digits.append(_DIGITS[digit])
    return "".join(digits)


def assign(tx: Transaction, space: str, origins: Sequence[bytes]) -> tuple[dict[bytes, str], dict[bytes, bool]]:
    """Each origin's block id, and for those already archived whether they are forgotten.

    An id that another block owns grows by a character. Ids are never given back, so this is repeatable.
    """
    ids: dict[bytes, str] = {}
    archived: dict[bytes, bool] = {}
    waiting, length = list(dict.fromkeys(origins)), _SHORTEST
    while waiting:
        wanted = {origin: "#" + short(origin, length) for origin in waiting}
        owners = blocks.owners(tx, space, wanted.values())
        waiting = []
        for origin, block_id in wanted.items():
            if block_id not in owners:
                owners[block_id] = (origin, False)
            elif owners[block_id][0] == origin:
                archived[origin] = owners[block_id][1]
            else:
                waiting.append(origin)
                continue
            ids[origin] = block_id
        length += 1
    return ids, archived


def meaning(message: Message) -> bytes:
    """Reasoning is left out, since clients drop it, unless there is nothing else."""
    parts = [part for part in message.parts if part.kind != "reasoning"] or message.parts
    texts = [without_reminders(part.text) if part.kind in ("text", "output") else "" for part in parts]
    rest = [field for part in parts if part.kind != "text" for field in (part.kind, part.call_id, _body(part))]
    return digest(message.role, "".join(texts), *rest)


def origin(mark: bytes, part: Part, role: str, repeat: int) -> bytes:
    """A block's identity. `repeat` counts equal parts earlier in the same message."""
    exact = part.text.strip() if role == "assistant" else part.text
    return digest(mark, part.kind, part.call_id, _body(part) if part.kind == "call" else exact, str(repeat))


def exchange_keys(protocol: str, marks: Iterable[bytes], reply: Sequence[Message]) -> list[bytes]:
    """Name a reply after each of these marks, however a client splits or joins its text."""
    parts = [part for message in reply for part in message.parts]
    text = "".join("".join(part.text.split()) for part in parts if part.kind == "text")
    signature = digest(text, *(part.call_id + part.tool for part in parts if part.kind == "call"))
    return [digest(protocol, mark, signature) for mark in dict.fromkeys(marks)]


def resume_anchor(tip: bytes) -> bytes:
    """Notes that a session was resumed while this node was its last."""
    return digest("resumed", tip)


def forgotten_anchor(block: Block) -> bytes:
    """Notes that a block was forgotten. A fork's copy of it has another origin, but the same time and text."""
    return digest("forgotten", repr(block.at), block.text.strip())


def call_anchor(message: Message) -> bytes | None:
    """Names a message by its first call, where that call's id is unlikely to occur in another thread."""
    call = next((part for part in message.parts if part.kind == "call"), None)
    return digest(call.call_id, _body(call)) if call and len(call.call_id) >= _DISTINCT_ID_CHARS else None


# A call is read for its message, for its block and for its anchor.
@lru_cache(maxsize=16)
def _body(part: Part) -> str:
    if part.kind == "output":
        return ""
    if part.kind != "call":
        return part.text
    try:
        return part.tool + msgspec.json.encode(msgspec.json.decode(part.text), order="sorted").decode()
    except (ValueError, RecursionError):
        return part.tool + part.text
