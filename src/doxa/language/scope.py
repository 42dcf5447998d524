"""The slots that memory has: which of them a name means, and what a value does to it."""

import re
from collections.abc import Iterable
from dataclasses import replace

from doxa.language import values
from doxa.language.acts import Act, Slot
from doxa.language.verbs import HANDED_OVER, MANY_VALUED
from doxa.language.words import pattern, stems
from doxa.text import fold

SPEAKER = "user"
# The relations of a thing that is named with no attribute, as in "the meeting is on Tuesday".
UNNAMED = ("is", "date", "time", "location")
# How many of the latest slots a value with no name may be meant for.
IN_FOCUS = 3
PLACES = stems("location region city country office room venue address place zone site folder path home host server")
DETERMINER = pattern(r"^(?:the|my|our|an?) ")
FRESH = re.compile(r"(?:^|(?<=[Tt]he )|(?<=[Mm]y )|(?<=[Oo]ur )|(?<='s ))(?:new|current|correct|right|real|actual) ")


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
