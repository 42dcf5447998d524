"""A view: all that doxa has decided about one prompt.

The prompt is a pure function of the client's history and the view. Between steps a view gains only notes on the
newest message, so the prompt only grows at its end. Views are stored: a new field needs a default.
"""

import msgspec
from msgspec import Struct, field

from doxa.context.items import Kept, Section
from doxa.context.wording import GAP
from doxa.wire import Remedy


class Mask(Struct, frozen=True, array_like=True):
    """A receipt, how many characters of the block stay before and after it, and the spans that stay in between."""

    receipt: str
    tokens: int
    head: int = 0
    tail: int = 0
    middle: tuple[tuple[int, int], ...] = ()

    def apply(self, text: str) -> str:
        middle = [line for start, stop in self.middle for line in (text[start:stop], GAP)]
        return "\n".join(filter(None, (text[: self.head], self.receipt, *middle, text[len(text) - self.tail :])))


class Asked(Struct, frozen=True, kw_only=True):
    """When a note last asked the model to write down what it found."""

    step: int
    # How far the log of beliefs reached then, and how many notes before that one had brought no write.
    version: int
    unanswered: int


class View(Struct, frozen=True, kw_only=True):
    # Messages are named by their marks. All up to `gone` have left the prompt.
    gone: bytes = b""
    # A digest of what the user said in those. If a client changes that, the handoff no longer stands for them.
    basis: bytes = b""
    # What opens the prompt. Before the first step it holds only what the thread has from its space.
    handoff: tuple[Section, ...] = ()
    # Gone messages that stay as they are, since they change the provider's tools or settings.
    carried: tuple[bytes, ...] = ()
    masks: dict[str, Mask] = {}
    # Reasoning is dropped up to this message.
    reasoning_gone: bytes = field(default=b"", name="bare")
    remedy: Remedy = Remedy.DROP
    # Text added at the end of a message.
    notes: dict[bytes, str] = {}
    # Whether doxa's tools are offered.
    tools: bool = False
    # The archived ledgers of the segments so far, oldest first.
    ledgers: tuple[str, ...] = ()
    # How far into the log of beliefs the prompt's brief and news reach.
    beliefs: int = 0
    steps: int = 0
    asked: Asked | None = None

    @property
    def has_receipts(self) -> bool:
        return bool(self.masks or self.gone)

    @property
    def kept(self) -> list[Kept]:
        return [part for section in self.handoff for part in section.kept]

    @property
    def keys(self) -> set[str]:
        return {key for section in self.handoff for key in section.keys}

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def decode(data: bytes) -> "View":
        return msgspec.msgpack.decode(data, type=View)
