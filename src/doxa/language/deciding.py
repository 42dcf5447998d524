"""What a reading does to its slot. The built-in reader and a model's extraction both end here."""

from dataclasses import replace

from doxa.language.acts import Act, Revert, Slot
from doxa.language.naming import Scope, find, is_same
from doxa.language.verbs import MANY_VALUED
from doxa.language.wishes import Wish


def stating(slot: Slot, value: str, *, marked: bool, old: str = "", adds: bool = False) -> Act:
    """A new value takes the place of the old, unless the relation has many. A retired one returns only if `marked`."""
    value = find(value, slot.current + slot.retired) or value
    is_echo = value in slot.retired and not marked
    if is_echo or value in slot.current or not (slot.current or slot.retired):
        return Act("observe", slot, value)
    if adds or (slot.relation in MANY_VALUED and not marked):
        return Act("correct" if value in slot.retired else "observe", slot, value, marked=marked)
    named = find(old, slot.current)
    replaces = (named,) if named else slot.current[-1:] if slot.relation in MANY_VALUED else slot.current
    return Act("correct", slot, value, replaces, marked)


def handed_over(slot: Slot, value: str, scope: Scope) -> Act | None:
    """Straight after "Ann leads the team", "no, Tom leads the team" corrects who does."""
    for latest in scope.slots[:1]:
        held = find(value, latest.current)
        if held and latest.relation == slot.relation in ("owns", "manages", "maintains") and not is_same(latest, slot):
            return Act("retract", latest, held)
    return None


def after(act: Act) -> Slot:
    """The slot as the rest of the message finds it."""
    slot = act.slot
    if act.kind == "observe" and act.value in slot.current + slot.retired:
        return slot
    gone = (act.value,) if act.kind == "retract" else act.replaces
    new = () if act.kind == "retract" else (act.value,)
    current = tuple(value for value in slot.current if value not in gone) + new
    return replace(slot, current=current, retired=tuple(value for value in slot.retired + gone if value not in new))


def granting(wish: Wish, scope: Scope) -> Act | Revert:
    """The stack holds only corrections. Where the last word was a first statement or a retraction, that is undone."""
    latest = scope.slots[0] if scope.slots and not wish.named else None
    if latest and wish.dismissal and latest.current and not latest.retired:
        return Act("retract", latest, latest.current[-1])
    if latest and latest.was_retracted:
        return Act("correct", latest, latest.retired[-1], marked=True)
    return Revert(" ".join(wish.named), wish.wholly)
