"""What the reader is given, and what it gives back."""

from dataclasses import dataclass
from datetime import date
from typing import Literal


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


@dataclass(frozen=True)
class Act:
    """`observe` adds the value, and is held if that is an echo. `correct` puts it in place of those in `replaces`."""

    kind: Literal["observe", "correct", "retract"]
    slot: Slot
    value: str
    replaces: tuple[str, ...] = ()
    # The speaker said that this is a change, rather than just stating it.
    marked: bool = False
    since: date | None = None
    # A slot and its value, which the speaker gave as the reason.
    because: tuple[Slot, str] | None = None


@dataclass(frozen=True)
class Revert:
    """`target` is the words that name a slot, if any. `wholly` asks for the original value, not the one before."""

    target: str = ""
    wholly: bool = False
