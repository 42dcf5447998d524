"""The slot for a statement about something that memory does not have yet, if the statement is worth one."""

import re

from doxa.language import values
from doxa.language.acts import Slot
from doxa.language.scope import DETERMINER, FRESH, PLACES, SPEAKER, UNNAMED, subject_of
from doxa.language.statements import ATTRIBUTE, Statement
from doxa.language.verbs import HANDED_OVER, MANY_VALUED
from doxa.language.words import FUNCTION_WORDS, is_quotation, listed, pattern, stems

_PEOPLE = listed(
    """mom mum mother dad father sister brother wife husband partner son daughter kid friend boss niece nephew cousin
    aunt uncle grandma grandmother grandpa grandfather girlfriend boyfriend dog cat"""
)
# A name with one of these is about the talk, or about some other value than the slot's.
_NO_NAME = listed(
    """old previous former original prior next issue truth fact trouble catch trick key part difference concern worry
    challenge answer result rest case main biggest following latter example step tip note plus downside upside"""
)
_OWNER_FIRST = pattern(r"(?P<owner>.+)(?:'s|(?<=s)') (?P<attribute>.+)")
_OWNER_LAST = pattern(r"(?P<attribute>.+) (?:of|for|on|in|at|assigned to|used by) (?:the |my |our )?(?P<owner>.+)")
_ENDS_IN_ATTRIBUTE = pattern(rf"(?:.* )?{ATTRIBUTE}")
_MOST_WORDS = 4


def is_attribute(name: str) -> bool:
    return bool(_ENDS_IN_ATTRIBUTE.fullmatch(name))


def new_slot(name: str, relation: str, unnamed: str, kind: values.Kind) -> Slot | None:
    """`unnamed` is the relation to take if the words name only a thing, and `kind` is the value's."""
    name = FRESH.sub("", name)
    bare = DETERMINER.sub("", name)
    if name.lower().startswith(("a ", "an ")):
        return None
    if relation:
        subject = subject_of(name)
        is_sound = subject == SPEAKER or _is_name(subject.replace("'s ", " "))
        return Slot(subject, relation) if is_sound and (" " not in relation or _is_name(relation)) else None
    if parts := _OWNER_FIRST.fullmatch(bare) or _OWNER_LAST.fullmatch(bare):
        is_sound = _is_name(parts["owner"]) and _is_name(parts["attribute"].replace(" of ", " "))
        return Slot(parts["owner"], parts["attribute"]) if is_sound else None
    if not _is_name(bare):
        return None
    *first, last = bare.split()
    is_placed = unnamed == "location" and not stems(last) & PLACES
    if is_placed or (unnamed in ("date", "time") and not is_attribute(last)):
        return Slot(bare, unnamed)
    if last in _PEOPLE and kind != "name":
        return Slot(bare, "age" if kind == "number" else unnamed)
    if name.lower().startswith("my ") or (name.lower().startswith("our ") and not first):
        return Slot(SPEAKER, bare)
    if first and not (last.istitle() and first[0][0].isupper()) and last.isalpha() and len(last) > 1:
        return Slot(" ".join(first), last)
    return Slot(bare, unnamed)


def is_telling(statement: Statement, slot: Slot, value: str) -> bool:
    """Plain words are a first value only where the form says what they are the value of."""
    kind, relation = values.kind_of(value), slot.relation
    if relation == "has":
        is_counted = kind == "number" and " " in value
        return is_counted or (statement.value.startswith(("a ", "an ")) and kind != "description")
    if kind not in ("word", "description") or is_quotation(value):
        return kind != "date" or relation not in MANY_VALUED | {"lives_in", "works_at"}
    is_a_thing = kind == "word" or values.is_in_a_set(value) or is_attribute(relation)
    if statement.relation:
        is_trait = (relation == "is" and value == statement.value) or (
            relation.endswith("likes") and value.endswith("ing")
        )
        is_infinitive = relation.endswith("_to") and slot.subject == SPEAKER and relation not in MANY_VALUED
        is_pointer = statement.value.startswith("the ") and relation not in HANDED_OVER | {"works_on", "location"}
        return (is_a_thing or is_trait) and not (is_infinitive or is_pointer)
    if relation == "location":
        return is_a_thing and " the " in statement.value  # "in the drawer" is a place, and "in data science" is none
    is_named = DETERMINER.match(statement.name) or (statement.name.istitle() and " " not in value)
    return is_a_thing and (relation not in UNNAMED or bool(is_named))


def _is_name(name: str) -> bool:
    """A few nouns. A capital in its middle, or on all its letters, makes a name of any word."""
    words = name.split()
    common = [word.lower() for place, word in enumerate(words) if word.islower() or (not place and word.istitle())]
    if not 0 < len(words) <= _MOST_WORDS or "I" in words or not re.search(r"[^\W\d]|[\ue000-\uf8fe]", name):
        return False
    if FUNCTION_WORDS.intersection(common) or re.search(r"[=:*(){}<>|\[\]]|^\d+ |\bgot\b", name):
        return False
    return (
        words[-1].lower() not in _NO_NAME - {"key"}
        and words[0].lower() not in _NO_NAME - {"main"}
        and not (values.is_remark(words[-1]) and words[-1] != "lunch")
    )
