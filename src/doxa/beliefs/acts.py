"""What one message does to the beliefs. All its acts are one operation, and one `Undo` takes them all back."""

from dataclasses import dataclass

from doxa.beliefs.matching import Matcher
from doxa.beliefs.notation import Stated
from doxa.beliefs.operations import Grounds, Operation
from doxa.beliefs.stored import Swap
from doxa.text import clip


@dataclass(frozen=True, kw_only=True)
class Add:
    """A claim beside the others of its slot. An echo is held."""

    claim: Stated
    because: Stated | None = None
    since: int | None = None


@dataclass(frozen=True, kw_only=True)
class AddPast:
    """A value that the slot had before its present one."""

    claim: Stated
    since: int
    until: int


@dataclass(frozen=True, kw_only=True)
class Replace:
    """A claim in the place of others, which may have another subject. It is never held."""

    claim: Stated
    old: tuple[Stated, ...]
    since: int | None = None


@dataclass(frozen=True, kw_only=True)
class Retract:
    claim: Stated


@dataclass(frozen=True, kw_only=True)
class Undo:
    """Takes back the latest message that changed anything, or the latest change of the slot that `target` names."""

    target: str = ""
    # The speaker wants an earlier value, so a first statement or a retraction is passed over.
    only_corrections: bool = False
    # The speaker wants the slot's first value.
    wholly: bool = False


Act = Add | AddPast | Replace | Retract | Undo


def apply(operation: Operation, matcher: Matcher, act: Act) -> None:
    match act:
        case Add():
            _add(operation, act)
        case AddPast():
            operation.add_past(act.claim, act.since, act.until)
        case Replace():
            operation.supplant(act.claim, act.old, act.since)
        case Retract():
            operation.retract([act.claim], "the user said so")
        case Undo():
            _undo(operation, matcher, act)
    operation.settlement.settle()


def _add(operation: Operation, act: Add) -> None:
    state, grounds = operation.state, Grounds()
    if act.because:
        reason = state.find(state.names.resolve(*act.because.parts))
        if reason is None or reason.standing != "holds":
            claim = clip(state.spell(state.names.resolve(*act.claim.parts)))
            operation.notes.append(f"{claim} was not added, since its reason does not hold.")
            return
        grounds = Grounds(premises=(reason.id,))
    operation.observe([act.claim], grounds, act.since)


def _undo(operation: Operation, matcher: Matcher, act: Undo) -> None:
    state = operation.state
    latest = matcher.swap_for(act.target, only_corrections=act.only_corrections)

    def slot_of(swap: Swap) -> object:
        return next((state.slot_key(entry.triple) for entry in state.entries_of(swap)), None)

    def goes_too(swap: Swap) -> bool:
        if act.only_corrections and not swap.is_correction:
            return False
        if act.wholly and swap.is_correction and slot_of(swap) == slot_of(latest):
            return True
        return not act.target and bool(latest.told) and swap.told == latest.told

    for swap in reversed(list(state.swaps.values())):
        if swap is latest or (not swap.reverted and goes_too(swap)):
            operation.revert(swap)
