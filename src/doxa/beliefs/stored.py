"""What the log holds. These are written as JSON arrays, so a field is only ever added, at the end, with a default.

A line of the log holds the records that one operation wrote, as they were afterwards. Reading the log therefore
runs no rule, and a checkpoint is just a line that holds every record. Times are microseconds since 1970.
"""

from typing import Literal

from msgspec import Struct

from doxa.beliefs.results import Change
from doxa.datalog.values import Row, Value
from doxa.records import Standing

# A claim's id, a block's id, or a fact of the rules.
Premise = int | str | tuple[str, Row]
Triple = tuple[Value, Value, Value]
How = Literal["superseded", "corrected", "retracted", "reverted", "fallen"]

# Stands for a forgotten claim, block or fact. No claim has this id, so it never holds.
GONE = 0


class _Stored(Struct, frozen=True, array_like=True, gc=False):
    pass


class Support(_Stored, frozen=True):
    """With no premises, the claim was observed outright.

    `source` is the block of the message that said so. It is no premise: the claim outlives that block.
    """

    confidence: float
    premises: tuple[Premise, ...] = ()
    source: str = ""


class End(_Stored, frozen=True):
    """Why a span ended. `last_block` is how far the archive had come, and `by` the claim that took its place."""

    how: How
    known: int
    last_block: int
    by: int = GONE
    reason: str = ""


class Span(_Stored, frozen=True):
    """A half-open interval in which a claim is in force. It is empty for a claim that never was."""

    since: int
    known: int
    supports: tuple[Support, ...]
    until: int | None = None
    end: End | None = None

    def contains(self, moment: int) -> bool:
        return self.since <= moment and self.outlasts(moment)

    def outlasts(self, moment: int) -> bool:
        return self.until is None or max(moment, self.since) < self.until

    @property
    def outright(self) -> bool:
        return any(not support.premises for support in self.supports)


class StoredClaim(_Stored, frozen=True):
    """A claim with its whole past. Its spans do not overlap, and each keeps its place in `spans` for good.

    `moved` is when its standing last changed. Bit n of `quoted` is set if part n was written as an exact string.
    """

    id: int
    triple: Triple
    quoted: int
    standing: Standing
    moved: int
    spans: tuple[Span, ...]

    @property
    def is_ruled_out(self) -> bool:
        return self.standing in ("retired", "fallen")

    def place_at(self, moment: int) -> int | None:
        return next((place for place, span in enumerate(self.spans) if span.contains(moment)), None)

    def span_at(self, moment: int) -> Span | None:
        for span in reversed(self.spans):
            if span.contains(moment):
                return span
        return None

    def latest(self, moment: int) -> Span:
        """The span in force, or else the one that ended last, or else the one to come."""
        return self.span_at(moment) or max(
            self.spans, key=lambda span: (not span.outlasts(moment), span.until or 0, span.known)
        )


class Swap(_Stored, frozen=True):
    """A change that can be undone. `displaced` names spans, by claim id and place.

    `told` is the moment of the message that made it, and 0 for a change that no message made. A message's first
    statements and retractions are swaps too, but no corrections: `revert` passes over them.
    """

    id: int
    installed: tuple[int, ...]
    displaced: tuple[tuple[int, int], ...]
    reverted: bool = False
    told: int = 0
    is_correction: bool = True


class RuleSet(_Stored, frozen=True):
    """`spellings` maps each bare name in the text to that name as it was first written."""

    id: str
    text: str
    spellings: dict[str, str]
    defines: tuple[str, ...]
    removed: bool = False


class Record(_Stored, frozen=True):
    """One line of the log. `reply` is kept for an operation with a key, to answer its retries.

    `last_erased` is the highest id among the claims that were forgotten from it, so that no new claim takes that id.
    """

    operation: str
    entries: list[StoredClaim]
    swaps: list[Swap]
    rules: list[RuleSet]
    reply: Change | None = None
    last_erased: int = GONE
