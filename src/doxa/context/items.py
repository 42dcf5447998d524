"""What the model is told, as values."""

from functools import cached_property

from msgspec import Struct

from doxa import tokens


class Kept(Struct, frozen=True, array_like=True):
    """What a view may not hold itself, and takes from the request: an image, or a span of text with a secret."""

    mark: bytes
    block: str
    start: int = 0
    stop: int | None = None


class Section(Struct, frozen=True, array_like=True, dict=True):
    """One part of the handoff. Its content is joined with nothing in between."""

    name: str
    content: tuple[str | Kept, ...]
    tokens: int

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
