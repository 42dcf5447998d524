"""The slots that a message is read against: which one a name means, what a new one is called, and acts on them."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from doxa.language import values
from doxa.language.statements import ATTRIBUTE, HANDED_OVER, MANY_VALUED, Statement
from doxa.language.words import FUNCTION_WORDS, is_quotation, listed, pattern, stems
from doxa.text import fold

SPEAKER = "user"
# The relations of a thing that is named with no attribute, as in "the meeting is on Tuesday".
UNNAMED = ("is", "date", "time", "location")
# How many of the latest slots a value with no name may be meant for.
IN_FOCUS = 3
PLACES = stems("location region city country office room venue address place zone site folder path home host server")
DETERMINER = pattern(r"^(?:the|my|our|an?) ")
FRESH = re.compile(r"(?:^|(?<=[Tt]he )|(?<=[Mm]y )|(?<=[Oo]ur )|(?<='s ))(?:new|current|correct|right|real|actual) ")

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


class Slot(Struct, frozen=True):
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


class Act(Struct, frozen=True, kw_only=True):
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


class Revert(Struct, frozen=True, kw_only=True):
    """`target` is the words that name a slot, if any. `wholly` asks for the original value, not the one before."""

    target: str = ""
    wholly: bool = False
    # The speaker asks for an earlier value, which only a correction has.
    only_corrections: bool = False


class Reading(Struct, frozen=True, kw_only=True):
    acts: list[Act | Revert] = []
    # What the message may have meant, if it has no acts. It changes nothing.
    doubt: Act | None = None
    # How many of a model's claims the text does not bear out.
    unfounded: int = 0


class Scope:
    """The slots that a message may be about, the one last spoken of first."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self.slots = list(slots)
        self.names = frozenset[str]().union(*(stems(slot.name) for slot in self.slots))

    def named(self, name: str, relation: str = "") -> Slot | None:
        """The slot that has all of these words, and no others."""
        if not relation:
            words = stems(FRESH.sub("", name))
            same = (slot for slot in self.slots if words and stems(slot.name) == words and "_" not in slot.relation)
            return next(same, None)
        subject, words = subject_of(name), stems(f"{name} {relation}")
        for slot in self.slots:
            if stems(slot.subject) == stems(subject) and fold(slot.relation) == fold(relation):
                return slot
        # The stems are the same for `works_at` and `works_on`.
        is_verb = "_" in relation or subject == SPEAKER
        return None if is_verb else next((slot for slot in self.slots if words and stems(slot.name) == words), None)

    def by_attribute(self, name: str) -> Slot | None:
        """The latest slot, where "the port" is the end of its name."""
        words = stems(FRESH.sub("", name))
        for slot in self.slots[:1]:
            is_part = frozenset() < words <= stems(slot.name) and words & stems(slot.relation)
            if is_part and not name.lower().startswith("my ") and "_" not in slot.relation:
                return slot
        return None

    def place_of(self, subject: str, value: str) -> Slot | None:
        """The slot that "the db is hosted on alpha" repeats."""
        places = (s for s in self.slots if stems(s.subject) == stems(subject) and stems(s.relation) & PLACES)
        return next((slot for slot in places if values.look_alike(value, slot.values)), None)

    def antecedent(self, pronoun: str) -> str | None:
        """What was last spoken of, if the pronoun can stand for it."""
        for slot in self.slots[:1]:
            is_person = slot.subject.istitle() or slot.relation in ("name", "age")
            if slot.subject != SPEAKER and (is_person or pronoun in ("it", "its", "they", "their")):
                return slot.subject
        return None

    def stating(self, slot: Slot, value: str, *, marked: bool, old: str = "", adds: bool = False) -> Act:
        """A new value replaces the old, unless the relation has many. A retired one returns only if `marked`."""
        value = find(value, slot.values) or value
        is_repeated = value in slot.current or (value in slot.retired and not marked)
        replaces = [] if adds else self._replaced(slot, value, marked, old)
        if is_repeated or not (replaces or value in slot.retired):
            return Act(kind="observe", slot=slot, value=value)
        return Act(kind="correct", slot=slot, value=value, replaces=tuple(replaces), marked=marked)

    def take_effect(self, act: Act) -> None:
        """Leaves the slots as the rest of the message is to find them."""
        slot = act.slot
        if act.kind == "correct" or (act.kind == "observe" and act.value not in slot.values):
            gone = [old for owner, old in act.replaces if owner.is_same(slot)]
            current = (*(value for value in slot.current if value not in gone), act.value)
            slot = replace(slot, current=current, retired=tuple(v for v in (*slot.retired, *gone) if v != act.value))
        self.slots = [slot, *(other for other in self.slots if not slot.is_same(other))]
        self.names |= stems(slot.name)

    def _replaced(self, slot: Slot, value: str, marked: bool, old: str) -> list[tuple[Slot, str]]:
        if named := find(old, slot.current):
            return [(slot, named)]
        if slot.relation not in MANY_VALUED and (slot.subject, slot.relation) != (SPEAKER, "is"):
            return [(slot, held) for held in slot.current]
        # Of many values, only the one that was just spoken of can be meant.
        for latest in self.slots[:1] if marked else ():
            if latest.is_same(slot):
                return [(slot, held) for held in slot.current[-1:]]
            # Straight after "Ann leads the team", "no, Tom leads the team" corrects who does.
            if latest.relation == slot.relation in HANDED_OVER and (thing := find(value, latest.current)):
                return [(latest, thing)]
        return []


def find(value: str, among: Iterable[str]) -> str | None:
    """The value as memory spells it."""
    wanted = DETERMINER.sub("", fold(value))
    return next((held for held in among if DETERMINER.sub("", fold(held)) == wanted), None)


def subject_of(name: str) -> str:
    return SPEAKER if fold(name) in ("i", "we", "me") else DETERMINER.sub("", name)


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
