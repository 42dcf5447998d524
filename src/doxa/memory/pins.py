"""A space's pins: messages that the user has marked to carry over to every later thread."""

from msgspec import Struct

from doxa.clients.messages import typed
from doxa.errors import DoxaError
from doxa.records import Block
from doxa.space import Space
from doxa.store import Transaction, blocks, pins
from doxa.times import iso


class Pin(Struct, frozen=True, kw_only=True):
    # Its block's id.
    id: str
    text: str
    at: str


def listed(space: Space) -> list[Pin]:
    """Oldest first. A pin that was typed several times stands once."""
    with space.db.read() as tx:
        distinct = {typed(block.text): block for block in _standing(tx, space)}
    in_order = sorted(distinct.items(), key=lambda pair: pair[1].seq)
    return [Pin(id=block.id, text=text, at=iso(block.at)) for text, block in in_order]


def remove(space: Space, pin_id: str) -> Pin:
    """The message stays in the archive, and in its own thread."""
    with space.db.write(space.name) as tx:
        standing = _standing(tx, space)
        named = next((block for block in standing if block.id == "#" + pin_id.strip().removeprefix("#")), None)
        if named is None:
            raise DoxaError(f"There is no pin {pin_id!r:.40} in space {space.name!r}. `doxa pins` lists their ids.")
        text = typed(named.text)
        pins.remove(tx, space.name, [block.id for block in standing if typed(block.text) == text])
    return Pin(id=named.id, text=text, at=iso(named.at))


def _standing(tx: Transaction, space: Space) -> list[Block]:
    found = blocks.get(tx, space.name, pins.standing(tx, space.name)).values()
    return sorted((block for block in found if not block.forgotten), key=lambda block: block.seq)
