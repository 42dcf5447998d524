"""An occasion on which the model may be told something, and the items that it is told."""

from functools import cached_property
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from doxa import tokens
from doxa.records import Thread

if TYPE_CHECKING:
    from doxa.context.working.memory import WorkingMemory
    from doxa.context.working.records import Frame


# A "result" is that of a call which has neither failed nor changed a file.
OccasionKind = Literal[
    "start", "resume", "subagent", "prompt", "failure", "edit", "result", "compaction", "step", "recall"
]


class Kept(Struct, frozen=True, array_like=True):
    """What a view may not hold itself, and takes from the request: an image, or a span of text with a secret."""

    mark: bytes
    block: str
    start: int = 0
    stop: int | None = None


class Item(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One thing that the model is told. Its kind decides the heading that it stands under."""

    kind: str
    content: tuple[str | Kept, ...]
    tokens: int
    # The same for the same thing on any occasion, so that it is not said twice.
    key: str = ""
    # Where it quotes several sentences: each as its block and its offset there.
    quoted: tuple[str, ...] = ()
    # The block or the thread that it comes from, and why it was chosen.
    source: str = ""
    reason: str = ""
    # Its place under its heading.
    order: float = 0

    @classmethod
    def of(cls, kind: str, text: str, key: str = "", source: str = "", reason: str = "", order: float = 0) -> "Item":
        return cls(kind=kind, content=(text,), tokens=cost_of(text), key=key, source=source, reason=reason, order=order)

    @classmethod
    def for_window(cls, kind: str, text: str) -> "Item":
        """No hook tells it, so only its tokens count."""
        return cls(kind=kind, content=(text,), tokens=tokens.estimate(text) + 1 if text else 0)

    @property
    def text(self) -> str:
        return "".join(part for part in self.content if isinstance(part, str))


class Section(Struct, frozen=True, array_like=True, dict=True):
    """Items of one kind, as they were rendered. The content is joined with nothing in between. Views store these."""

    name: str
    content: tuple[str | Kept, ...]
    tokens: int
    # Of its items, and of the sentences that they quote.
    keys: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, text: str) -> "Section":
        return cls(name, (text,) if text else (), tokens.estimate(text) + 2 if text else 0)

    @cached_property
    def text(self) -> str:
        return "".join(part for part in self.content if isinstance(part, str))

    @cached_property
    def lines(self) -> frozenset[str]:
        return frozenset(self.text.split("\n"))

    @cached_property
    def kept(self) -> list[Kept]:
        return [part for part in self.content if isinstance(part, Kept)]


class Occasion(Struct, frozen=True, kw_only=True):
    kind: OccasionKind
    thread: Thread = Thread()
    # What was typed, what a run printed, or the lines that an edit changes; and the run's command, or the edit's files.
    text: str = ""
    subjects: tuple[str, ...] = ()
    # The keys of the items that the model has already, and their text.
    known: frozenset[str] = frozenset()
    known_text: str = ""
    # At a step: the working memory, and the prompt that it is written for.
    memory: "WorkingMemory | None" = None
    frame: "Frame | None" = None


def cost_of(line: str) -> int:
    """Clients limit a hook's text by its length, so nothing costs less than a token for four bytes."""
    return max(tokens.estimate(line), len(line.encode("utf-8", "replace")) // 4) + 1 if line else 0
