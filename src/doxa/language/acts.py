"""What the reader is given, and what it gives back."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from doxa.text import fold


@dataclass(frozen=True)
class Slot:
    """What memory holds under one name. Values are text, oldest first."""

    subject: str
    relation: str
    current: tuple[str, ...] = ()
    retired: tuple[str, ...] = ()
    # The last thing that happened to it was a retraction.
    was_retracted: bool = False

    @property
    def name(self) -> str:
        return f"{self.subject} {self.relation}"

    @property
    def values(self) -> tuple[str, ...]:
        return self.current + self.retired

    def is_same(self, other: "Slot") -> bool:
        return (fold(self.subject), fold(self.relation)) == (fold(other.subject), fold(other.relation))


@dataclass(frozen=True, kw_only=True)
class Act:
    """`observe` adds the value, and is held if that is an echo. `correct` puts it in place of those in `replaces`."""

    kind: Literal["observe", "correct", "retract"]
    slot: Slot
    value: str
    replaces: tuple[tuple[Slot, str], ...] = ()
    # The speaker said that this is a change, rather than just stating it.
    marked: bool = False
    since: date | None = None
    # A slot and its value, which the speaker gave as the reason.
    because: tuple[Slot, str] | None = None


@dataclass(frozen=True, kw_only=True)
class Revert:
    """`target` is the words that name a slot, if any. `wholly` asks for the original value, not the one before."""

    target: str = ""
    wholly: bool = False
    # The speaker asks for an earlier value, which only a correction has.
    only_corrections: bool = False


@dataclass(frozen=True, kw_only=True)
class Reading:
    acts: list[Act | Revert] = field(default_factory=list)
    # What the message may have meant, if it has no acts. It changes nothing.
    doubt: Act | None = None
    # How many of a model's claims the text does not bear out.
    unfounded: int = 0
