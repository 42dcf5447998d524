"""From the words for a thing to its slot: one that memory has, or else a new one."""

import re
from collections.abc import Iterable

from doxa.language import values
from doxa.language.acts import Slot
from doxa.language.grammar import Said
from doxa.language.words import AUXILIARIES, CONJUNCTIONS, PREPOSITIONS, PRONOUNS, fold, listed, pattern, stems

SPEAKER = "user"
# The relations of a thing that is named with no attribute, as in "the meeting is on Tuesday".
_UNNAMED = ("is", "date", "time", "location")
_PLACES = stems("location region city country office room venue address place zone site datacenter folder path home")
_HOMES = _PLACES | stems("host server")
_WHEREABOUTS = ("lives_in", "runs_on", "location")
# The stems of words that people use in turn for one thing.
_SAME_THING = {
    stem: short
    for short, long in (
        ("db", "database"), ("repo", "repository"), ("config", "configuration"), ("env", "environment"),
        ("prod", "production"), ("app", "application"), ("dir", "directory"), ("color", "colour"),
        ("favorit", "favourite"), ("host", "hostname"),
    )
    for stem in stems(long)
}  # fmt: skip
_EVENTS = stems(
    "meeting call standup review party launch demo flight appointment interview retro dinner lunch workshop"
)
_DETERMINER = pattern(r"^(?:(?:the|my|our|your|this|that|an?) )+")
_FRESH = pattern(
    r"(?:^|(?<=the )|(?<=my )|(?<=our )|(?<='s )|(?<=its ))(?-i:new|current|correct|right|real|actual|updated|proper"
    r"|New(?= [a-z])|Correct) "
)
_STALE = pattern(
    r"\b(?-i:old|previous|former|original|earlier|prior|wrong|undo|revert(?:ing)?|going|rolling|back|way|no|point"
    r"|thing)\b"
)
_IT = pattern(r"(?:it|that|this|they|that one|this one|(?:the )?(?:one|value|answer|number|figure)|things|everything)?")
_OF = pattern(r"(.+?) (?:of|for|on|in|at) (.+)")
_POSSESSIVE = pattern(r"(.+)(?:'s|(?<=s)') (.+)")
_NOT_IN_A_NAME = (PRONOUNS | AUXILIARIES | CONJUNCTIONS) - listed("us it and")
_TALK = re.compile(r".*(?<!\bof)(?<!\bfor)(?<!\bon)(?<!\bin)(?<!\bat) (?=(?:the|my|our) )")
_NOT_IN_TALK = _NOT_IN_A_NAME - listed("i we you that it")
_MOST_WORDS = 9
# How many of the latest slots a value with no name may be meant for.
_IN_FOCUS = 3


class Scope:
    """The slots that a message may be about, the one last spoken of first."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self.slots = list(slots)
        self.names = frozenset[str]().union(*map(_stems_of, self.slots))

    def raise_up(self, slot: Slot) -> None:
        self.slots = [slot, *(other for other in self.slots if not is_same(slot, other))]
        self.names |= _stems_of(slot)

    def holder(self, value: str) -> Slot | None:
        """The slot that has this value, or else had it."""
        having = (slot for slot in self.slots if find(value, slot.current))
        return next(having, None) or next((slot for slot in self.slots if find(value, slot.retired)), None)

    def mentioned(self, text: str) -> Slot | None:
        """The slot of which a text holds the whole name, or else the whole relation or subject."""
        said = stems(text)
        whole = [slot for slot in self.slots if frozenset() < _stems_of(slot) <= said]
        in_part = (s for s in self.slots if any(frozenset() < stems(part) <= said for part in (s.relation, s.subject)))
        return max(whole, key=lambda slot: len(_stems_of(slot))) if whole else next(in_part, None)

    def unnamed(self, value: str, returns: bool = False) -> Slot | None:
        """Of the latest slots, the one that a value looks meant for."""
        recent, kind = self.slots[:_IN_FOCUS], values.kind_of(value)
        alike = [slot for slot in recent if any(values.kind_of(held) == kind for held in slot.current or slot.retired)]
        if kind in ("word", "code") and recent and fits(value, recent[0]):
            alike = recent
        former = [slot for slot in recent if returns and find(value, slot.retired)]
        return next(iter(former + alike + recent), None)

    def slot_for(self, said: Said, preposition: str) -> Slot | None:
        name = _FRESH.sub("", self._without_pronoun(said.name))
        if _STALE.search(name) and not self._exact(stems(name)):
            return None
        if said.relation:
            subject = SPEAKER if fold(name) in ("i", "we") else _DETERMINER.sub("", name)
            known = self._exact(stems(f"{subject} {said.relation}"), subject)
            # The stems are the same for `works_at` and `works_on`, and `user is` has none.
            if not known or ("_" in said.relation and "_" in known.relation):
                wanted = Slot(known.subject if known else subject, said.relation)
                known = next((slot for slot in self.slots if is_same(slot, wanted)), None)
            if not known and said.relation in _WHEREABOUTS:
                known = self._place_of(subject, said)
            return known or (None if said.needs_slot or not _is_name(subject) else Slot(subject, said.relation))
        kind = values.kind_of(said.value)
        unnamed = (
            kind
            if kind in ("date", "time")
            else "location"
            if preposition in ("in", "at") and kind != "number"
            else "is"
        )
        if known := self._known(name, said, unnamed):
            return known
        # Words before the article belong to the talk around the name: "I checked and the db host".
        if (talk := _TALK.match(name)) and _NOT_IN_TALK.isdisjoint(fold(talk[0]).split()):
            name = name[talk.end() :]
            if known := self._known(name, said, unnamed):
                return known
        if said.moved and kind == "word" and re.fullmatch(r"[Ii]|[Ww]e|[A-Z]\w+(?: [A-Z]\w+)?", name):
            return Slot(SPEAKER if fold(name) in ("i", "we") else name, "lives_in")
        return None if said.needs_slot else _new(name, unnamed, bool(preposition))

    def _place_of(self, subject: str, said: Said) -> Slot | None:
        """The slot that "the db now runs on beta" changes, or that "the db runs on alpha" repeats."""
        for slot in self.slots:
            is_place = stems(slot.subject) == stems(subject) and stems(slot.relation) & _HOMES
            if is_place and (find(said.value, slot.current + slot.retired) or (said.tone and fits(said.value, slot))):
                return slot
        return None

    def _without_pronoun(self, name: str) -> str:
        if not self.slots:
            return name
        subject = self.slots[0].subject
        name = re.sub(r"(?i)^(?:its|his|her|their) ", lambda _: f"{subject}'s ", name)
        return subject if fold(name) in ("he", "she", "it", "they") else name

    def _exact(self, words: frozenset[str], subject: str | None = None) -> Slot | None:
        same = [slot for slot in self.slots if words and _stems_of(slot) == words]
        same = same or [slot for slot in self.slots if words and _shortened(_stems_of(slot)) == _shortened(words)]
        return next((slot for slot in same if subject is None or stems(slot.subject) <= stems(subject)), None)

    def _known(self, name: str, said: Said, unnamed: str) -> Slot | None:
        words = frozenset() if fold(name) in ("i", "we") else stems(name)
        of_subject = [slot for slot in self.slots if stems(slot.subject) == words]
        if said.moved and (home := next((slot for slot in of_subject if slot.relation == "lives_in"), None)):
            return home
        if not words:
            return None
        exact = self._exact(words) or self._exact(words - stems("value setting"))
        if exact and exact.relation not in _UNNAMED[1:]:
            is_elsewhere = unnamed == "location" and not words & _PLACES and not said.tone and exact.relation != "is"
            if not (is_elsewhere and not find(said.value, exact.current + exact.retired)):
                return exact
        elif exact:
            return exact
        general = [slot for slot in of_subject if slot.relation in _UNNAMED]
        if found := next(
            (s for s in general if unnamed == s.relation or (unnamed == "is" and said.tone and fits(said.value, s))),
            None,
        ):
            return found
        # Part of a name is enough for a change, or for a value that the slot is known by.
        for place, slot in enumerate(self.slots):
            is_familiar = find(said.old or said.value, slot.current + slot.retired)
            is_attribute = bool(words & stems(slot.relation)) and not name.lower().startswith(("my ", "our "))
            is_meant = (
                (said.tone or (is_attribute and not place)) and fits(said.value, slot) and "_" not in slot.relation
            )
            if words < _stems_of(slot) and (is_familiar or (is_meant and (is_attribute or not general))):
                return slot
        return None


def is_pronoun(name: str) -> bool:
    return bool(_IT.fullmatch(_FRESH.sub("", name)))


def is_same(one: Slot, other: Slot) -> bool:
    return (fold(one.subject), fold(one.relation)) == (fold(other.subject), fold(other.relation))


def find(value: str, among: Iterable[str]) -> str | None:
    """The value as memory spells it."""
    wanted = _DETERMINER.sub("", fold(value))
    return next((held for held in among if _DETERMINER.sub("", fold(held)) == wanted), None)


def fits(value: str, slot: Slot) -> bool:
    """Whether a value is of a kind with the slot's. Words, codes and addresses stand in for each other."""

    def family(text: str) -> str:
        return {"date": "date", "time": "number", "number": "number"}.get(values.kind_of(text), "name")

    held = slot.current or slot.retired
    return not held or any(
        family(other) == family(value) or (re.search(r"\d", other) and re.search(r"\d", value)) for other in held
    )


def _stems_of(slot: Slot) -> frozenset[str]:
    return stems(slot.subject) | stems(slot.relation)


def _shortened(words: frozenset[str]) -> frozenset[str]:
    return frozenset(_SAME_THING.get(word, word) for word in words)


def _is_name(name: str) -> bool:
    words = fold(name).split()
    if not 0 < len(words) <= _MOST_WORDS or words[0] in PREPOSITIONS - {"on", "off"} or words[-1] in PREPOSITIONS:
        return False
    is_common = len(words) == 1 and name.islower() and values.is_remark(name) and not stems(name) & _EVENTS
    return (
        _NOT_IN_A_NAME.isdisjoint(word for word in name.split() if word != "Will")
        and not is_common
        and words[0] not in PRONOUNS - {"us"}
    )


def _new(name: str, unnamed: str, has_preposition: bool) -> Slot | None:
    is_mine = name.lower().startswith(("my ", "our "))
    bare = _DETERMINER.sub("", name)
    if not _is_name(bare):
        return None
    if owned := _POSSESSIVE.fullmatch(bare):
        return Slot(owned[1], owned[2])
    if of := _OF.fullmatch(bare):
        # In "the point of contact for billing", the last link is the one that names the owner.
        attribute, owner = bare.rsplit(" for ", 1) if " for " in bare else of.groups()
        return Slot(_DETERMINER.sub("", owner), attribute)
    *first, last = bare.split()
    if (
        unnamed != "is"
        and has_preposition
        and (stems(last) & _EVENTS or (unnamed == "location" and not stems(last) & _PLACES))
    ):
        return Slot(bare, unnamed)
    if name.lower().startswith("my ") or (is_mine and not first):
        return Slot(SPEAKER, bare)
    is_proper = bool(first) and bare.istitle() and bare == name
    return (
        Slot(" ".join(first), last)
        if first and not is_proper and last.isalpha() and len(last) > 1
        else Slot(bare, unnamed)
    )
