"""Reads a clause that has none of the grammar's forms, by what is left when the everyday words are taken out.

In "I guess we could just as well put beta there" all that is left is the value. The rule is strict about the rest:
one unknown word too many, and the clause is about something else.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from doxa.language import values
from doxa.language.acts import Slot
from doxa.language.clauses import Tone
from doxa.language.grammar import ATTRIBUTE, Said, speaks_of_returning
from doxa.language.words import AUXILIARIES, JOINERS, PREPOSITIONS, PRONOUNS, listed, pattern, stems

_CHANGES = listed(
    """actually instead now rather really change changed changing switch switched switching update updated move moved
    correct corrected correction fix fixed meant mean replace replaced swap swapped bump bumped become became becomes
    new again back restore restored reinstate reinstated reinstating return returned returning revert reverted amend
    amended"""
)
_EVERYDAY = (
    _CHANGES | JOINERS | PREPOSITIONS | AUXILIARIES | PRONOUNS - {"us"} | listed(
        """let's let am its their his her one value just also still currently please ok okay well so and then that's
        make made making use uses used using set sets setting put go goes going gone went get gets got take took pick
        picked choose chose chosen decide decided agree agreed settle settled want wanted need needs try say write wrote
        type typed read reads note noted down remember know think guess believe sure keep stick stay stays stands sits
        runs running configured defined listed assigned given happens seems turns turned ended ends record show shows
        better best right real actual proper current supposed ought course fact since already recently today anymore
        all along way thing go ahead end finally officially definitely simply called named equals = -> → - atm rn"""
    )
)  # fmt: skip
_BARS = listed("not no never neither nor without than old previous former original earlier before was were had")
_LEADS_TO_A_VALUE = listed(
    "is be been was become became use using with say said put try meant mean make it that about read"
)
_MOVES = pattern(r"\b(?:chang|switch|updat|mov|correct|bump|set|amend|back|return|rever)")
_PAST = pattern(r"(?<!\bit )\bwas\b(?! \w+ed\b| set\b)|\bback (?:then|in|when)\b|\bused to\b")
_ATTRIBUTE = pattern(rf"{ATTRIBUTE}s?")

# What a run of words is, and the words.
_Run = tuple[str, list[str]]


def for_a_known_slot(text: str, slot: Slot) -> Iterator[Said]:
    name, marked = stems(slot.name), text.replace("'s ", " is " if " is " not in text else " ")
    for value in sorted(slot.current + slot.retired, key=len, reverse=True)[:20]:
        marked = re.sub(rf"(?i)(?<!\S){re.escape(value)}(?!\S)", lambda found: found[0].replace(" ", "\0"), marked)
    words = marked.split()
    held = {value.lower().replace(" ", "\0"): kind for kind in ("retired", "current") for value in getattr(slot, kind)}

    def kind(word: str) -> str:
        is_name = frozenset() < stems(word) <= name
        return held.get(word.lower()) or ("name" if is_name else "plain" if _is_everyday(word) else "left")

    runs = [(kind, list(run)) for kind, run in groupby(words, kind)]
    places = [n for n, run in enumerate(runs) if run[0] == "left"] or [
        n for n, run in enumerate(runs) if run[0] == "retired"
    ]
    plain = [word.lower() for kind, run in runs if kind in ("plain", "left") for word in run]
    if len(places) != 1 or len(runs) == 1 or _BARS.intersection(plain) - {"was"}:
        return
    value, before = (
        " ".join(runs[places[0]][1]).replace("\0", " "),
        runs[places[0] - 1] if places[0] else ("plain", [""]),
    )
    is_named = stems(slot.relation) <= stems(text.replace(value, ""))
    lead = before[1][-1].lower()
    is_led = (
        lead in _LEADS_TO_A_VALUE
        or before[0] == "name"
        or (lead in ("to", "on", "at", "as") and bool(_MOVES.search(text)))
    )
    is_likely = runs[places[0]][0] == "retired" or values.kind_of(value) != "word" or is_led or (is_named and not lead)
    tone = Tone.FIRM if _CHANGES.intersection(plain) else Tone.NONE
    returns = "back" in plain and speaks_of_returning(text)
    if returns and runs[places[0]][0] != "retired" and values.kind_of(value) == "word":
        return
    if is_likely and lead not in ("the", "a", "an", "my", "your", "our", "from") and not _PAST.search(text):
        # A retired value returns only on a word that says so.
        if runs[places[0]][0] == "retired" and not re.search(
            r"(?i)\b(?:again|back|re(?:stor|instat|turn|vert)\w+)\b", text
        ):
            tone = min(tone, Tone.HINT)
        yield Said(slot.name if is_named else "", value, tone=tone, needs_slot=True, bare=True, returns=returns)


def for_a_new_slot(text: str) -> Iterator[Said]:
    """Around a noun that is known for an attribute, two things are left: whose it is, and its value."""
    words = text.replace("'s ", " ").split()
    if _BARS.intersection(map(str.lower, words)) or re.search(
        r"(?i)\b(?:back|undo|revert\w*|need|want|know|get|by)\b", text
    ):
        return

    def kind(word: str) -> str:
        return "attribute" if _ATTRIBUTE.fullmatch(word) else "plain" if _is_everyday(word) else "left"

    runs: list[_Run] = [(kind, list(run)) for kind, run in groupby(words, kind)]
    attributes, left = ([n for n, run in enumerate(runs) if run[0] == wanted] for wanted in ("attribute", "left"))
    if len(attributes) != 1 or len(left) != 2:
        return

    def is_owner(place: int) -> tuple[bool, bool, bool]:
        before = [word.lower() for word in runs[place - 1][1][-2:]] if place else []
        has_article = bool(before) and before[-1] in ("the", "our", "my")
        return values.kind_of(" ".join(runs[place][1])) == "word", place + 1 == attributes[0], has_article or not place

    value, subject = (" ".join(runs[place][1]) for place in sorted(left, key=is_owner))
    is_stated = any(
        (kind == "plain" and set(map(str.lower, run)) - JOINERS - {"of"}) or "is" in run for kind, run in runs
    )
    if is_owner(left[0]) != is_owner(left[1]) and (is_stated or values.kind_of(value) != "word"):
        yield Said(subject, value, relation=" ".join(runs[attributes[0]][1]))


def _is_everyday(word: str) -> bool:
    return word.lower() in _EVERYDAY
