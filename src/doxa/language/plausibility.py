"""Whether words that a slot has never held are meant as its value.

The less that a clause says of what it is about, the more they must look like the slot's other values.
"""

import re
from dataclasses import dataclass

from doxa.language import values
from doxa.language.acts import Slot
from doxa.language.clauses import Tone
from doxa.language.grammar import Said
from doxa.language.naming import Scope, fits, is_pronoun
from doxa.language.words import stems

# "It is raining" gives no value, but some nouns end the same way.
_GERUND = re.compile(r"(?!stag|test|pend|spr|str|morn|even|bill|market|engineer|account|warn)[a-z]{3,}ing")
_ASIDE = re.compile(r" (?:already|late|early|left|behind|away|ago)$")
_WHILE = re.compile(r"\d ?(?:[ap]m|secs?|seconds?|mins?|minutes?|hours?)\b")


@dataclass(frozen=True)
class Lead:
    """What the message has done before this clause."""

    named_a_slot: bool
    wished_to_go_back: bool


def is_likely(value: str, slot: Slot, said: Said, scope: Scope, lead: Lead) -> bool:
    is_unnamed = not said.relation and is_pronoun(said.name)
    if _is_about_something_else(value, slot, scope):
        return False
    # Nothing goes back to where it has never been.
    if said.returns and (is_unnamed or not (slot.current or slot.retired)):
        return False
    is_common_word = values.kind_of(value) == "word" and value.islower()
    if not (is_unnamed or said.bare):
        return bool(said.tone) or fits(value, slot) or not is_common_word
    if said.denied or (is_unnamed and not (said.tone or lead.named_a_slot or lead.wished_to_go_back)):
        return False
    is_distinct = values.kind_of(value) != "word" and fits(value, slot)
    is_introduced = lead.named_a_slot and not said.bare
    # After "undo that", "it is slow" gives a reason.
    if lead.wished_to_go_back and not is_introduced:
        return is_distinct
    # A form such as "make that ..." has no other use.
    if not said.bare and said.tone == Tone.FIRM and said.needs_slot:
        return fits(value, slot) or " " not in value
    longest = max((len(other.split()) for other in slot.current + slot.retired), default=1)
    if not fits(value, slot) or len(value.split()) > longest + (1 if is_common_word else 2):
        return False
    if is_distinct:
        return not _measures_something_else(value, slot, said)
    needed = Tone.FIRM if said.bare and is_common_word and " " in value else Tone.HINT
    return not _is_talk(value, slot, said) and (said.tone >= needed or is_introduced or not is_unnamed)


def without_label(value: str, slot: Slot) -> str:
    """In "make that port 8081" the value is 8081, unless the slot's values are written with that word."""
    label, held = stems(slot.relation), slot.current + slot.retired
    if not held or any(stems(other) & label for other in held):
        return value
    kept = [
        word for word in value.split() if not (word.islower() and word.isalpha() and frozenset() < stems(word) <= label)
    ]
    return " ".join(kept) or value


def _is_about_something_else(value: str, slot: Slot, scope: Scope) -> bool:
    words = stems(value)
    if frozenset() < words <= stems(slot.name) or any(
        len(name := stems(s.name)) > 1 and name <= words for s in scope.slots
    ):
        return True
    is_status = slot.relation in ("is", "status", "state") or any(map(values.is_condition, slot.current + slot.retired))
    return values.is_condition(value) and not is_status


def _measures_something_else(value: str, slot: Slot, said: Said) -> bool:
    """A figure in "wait 5 minutes" or "sorry, I am 5 minutes late" is no new discount."""
    held = " ".join(slot.current + slot.retired)
    if _ASIDE.search(value) and not _ASIDE.search(held):
        return True
    is_unlike = re.search(r"[%$€£]", held) or (said.tone < Tone.FIRM and not re.search(r"[^\W\d]", held))
    return bool(is_unlike and _WHILE.search(value) and not _WHILE.search(held))


def _is_talk(value: str, slot: Slot, said: Said) -> bool:
    if _GERUND.fullmatch(value) or (said.bare and frozenset() < stems(slot.subject) <= stems(value)):
        return True
    # A bare word's capital may only mark the start of a sentence.
    is_name = not value.islower() and (not said.bare or " " in value)
    return not is_name and any(map(values.is_remark, value.split()))
