"""The forms in which a clause offers a value with no name, and the cues that mark it as a correction.

The patterns here match a clause's outline, and so are written in the roles of vocabulary.toml.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import groupby, takewhile
from typing import NamedTuple

from doxa.language import values
from doxa.language.vocabulary import ASIDES, CONTENT, Word, is_talk, outline, roles, spelled
from doxa.language.words import PREPOSITIONS, listed, with_commas


class Cue(IntEnum):
    """How plainly a message says that it puts something right."""

    NONE = 0
    FAINT = 1  # I checked
    HINT = 2  # sorry, now
    OBJECTION = 3  # no, actually
    EXCHANGE = 4  # instead
    REPAIR = 5  # no wait, my bad
    OUTRIGHT = 6  # I meant, I was wrong
    NEVER = 7  # no message has this


NONE, FAINT, HINT, OBJECTION, EXCHANGE, REPAIR, OUTRIGHT, NEVER = Cue
CUES = dict.fromkeys(("check", "new", "earlier", "drop"), FAINT) | dict.fromkeys(("hint", "sorry"), HINT)
CUES |= {"no": OBJECTION, "instead": EXCHANGE, "repair": REPAIR} | dict.fromkeys(("wrong", "meant", "right"), OUTRIGHT)
# "Scratch that", "update:", "that is not true", "that was the old one", "it changed", "they changed it".
_OUTRIGHT = re.compile(
    r"drop (?:that|was|new)|^changed?$|(?:change|good) that$|^(?:that )?(?:is )?not (?:good|that)$|was earlier$"
    r"|(?:that|name) (?:is |was )?changed|changed (?:that|name)|(?<!not )undo that$|that back$"
)


class Form(NamedTuple):
    """How the outline before a value ends, and the cue that the value then needs, by how like the old one it is."""

    link: str
    if_alike: Cue = NONE
    # Both are names, codes or figures.
    if_same_shape: Cue = NONE
    # Both are plain words, which are the likeliest to be mere talk.
    if_same_words: Cue = NONE
    otherwise: Cue = NEVER


_IT, _TO = "(?:that|name|held|right|new)", r"(?: back)?(?: was \w+)? to"
MEANT = Form(r"meant(?: that)?(?: is| was)?|was held to|^(?:held|name) to", otherwise=NONE)
CHANGED = Form(rf"changed(?: {_IT})+{_TO}|{_IT}(?: is| was)* changed{_TO}", otherwise=NONE)
CHANGE_IT = Form(rf"(?:change|set|undo|back)(?: {_IT})+{_TO}|{_IT} (?:is )?change to|^good name to")
_IT_IS = rf"(?:^|(?!held){_IT} )(?:is )?(?:keep )?(?:to )?is(?: not held| set to)?"
# This "it" may stand for nothing, as in "no, it is lunchtime", so only a speaker who owns to an error is taken at that.
IT_IS = Form(_IT_IS, if_same_shape=FAINT, if_same_words=OUTRIGHT, otherwise=OUTRIGHT)
WE_CHOSE = Form("chose", if_same_shape=OBJECTION, if_same_words=EXCHANGE)
_USE = r"^(?:(?!other)\w+ )*(?:(?:keep|undo|back)(?: that| name| to)*|(?:changed?|set) to)"
USE = Form(_USE, if_same_shape=REPAIR, if_same_words=REPAIR)
IT_IS_ON = Form(r"(?:is|back|^name) at|that(?: is)? to", if_alike=FAINT, if_same_shape=NEVER, if_same_words=NEVER)
_BARE = r"^|^wrong|drop that|not held|^(?:new |right )?name"
BARE = Form(_BARE, if_alike=FAINT, if_same_shape=OBJECTION, if_same_words=REPAIR, otherwise=REPAIR)
_FORMS = (MEANT, CHANGED, CHANGE_IT, IT_IS, WE_CHOSE, USE, IT_IS_ON, BARE)

# After a value, these make it the subject of a statement about the slot: "8081 is the right one".
_APPROVED = re.compile(r"right|(?:is|was) (?:right|new name|meant|name|keep$|chose$)")
# These are said of anything, as "Ann is back" and "Bob is right" are, so the value needs a cue besides.
_WELCOMED = re.compile(r"(?:is|was) (?:good|new|back$)|back$")
_DENIED = re.compile(r"(?:not(?! held| good)|doubt|earlier name)(?!.* (?:that is|meant))")
_OPENS_AN_ASIDE = PREPOSITIONS - listed("to of up out off with into about") | listed("i we they there here")
# With more unknown words than this before the value, a clause is about them.
_MOST_UNKNOWN = 3


class Offer(NamedTuple):
    """A value, with the words of its clause before and after it."""

    form: Form
    left: list[Word]
    value: str
    right: list[Word]


def offers(clause: list[Word]) -> Iterator[Offer]:
    end = 0
    for role, run in groupby(clause, lambda word: word.role):
        start, end = end, end + len(list(run))
        left, value, right = clause[:start], with_commas(spelled(clause[start:end])), clause[end:]
        # At the start of a sentence, a capital does not make a name.
        is_remark = not start and values.is_remark(value.split()[0])
        is_value = role == "retired" or (role in CONTENT and values.is_value(value) and not is_remark)
        if is_value and (form := _form(left, value, right)):
            yield Offer(form=form, left=left, value=value, right=right)


def cue_of(clause: list[Word]) -> Cue:
    said = roles(clause)
    if is_talk(clause):
        strongest = max((CUES.get(role, NONE) for role in said), default=NONE)
        return OUTRIGHT if _OUTRIGHT.search(outline(clause)) else strongest
    # A clause about something else counts by how it opens, or as an excuse: "I had the wrong tab open".
    opening = cue_of(list(takewhile(lambda word: word.role in ASIDES, clause)))
    if said & {"repair", "wrong"}:
        return max(opening, HINT)
    # "I checked with Ann" tells where the speaker learned better, and "I checked the forecast" what they speak of.
    return max(opening, FAINT if "sorry" in said or re.search("check(?! other)", outline(clause)) else NONE)


def is_approval(right: list[Word]) -> bool:
    """Whether the words after a value choose it, as in "8081 it is"."""
    it_is = outline(right) == "that is" and "plain" not in roles(right)
    return it_is or (is_talk(right) and bool(_APPROVED.match(outline(right))))


def _form(left: list[Word], value: str, right: list[Word]) -> Form | None:
    """None where the value is denied or past, or is part of something else."""
    left = [word for word in left if word.role not in ASIDES]
    # "I meant the cache" speaks of a thing, where "I meant a kayak" gives a value.
    articles = ("a", "an") if values.kind_of(value) in ("word", "description") else ("a", "an", "the")
    left = left[:-1] if spelled(left[-1:]) in articles else left
    if roles(left) <= {"keep"} and (is_approval(right) or _WELCOMED.match(outline(right))):
        return BARE
    is_described = roles(left[-1:]) & {"plain", "source"} or spelled(left[-1:]).lower() in ("wrong", "bad", "incorrect")
    is_wordy = sum(word.role in CONTENT for word in left) > _MOST_UNKNOWN
    outlined = outline(left)
    if is_described or is_wordy or _DENIED.search(outlined) or not _may_follow(right):
        return None
    form = next((form for form in _FORMS if re.search(f"(?:{form.link})$", outlined)), None)
    if form != BARE:
        return None if spelled(left[:1]).lower() == "here" else form
    # With no verb to lead to it, a value may belong to its neighbours: "my error log", "that itch", "glad I asked".
    is_led = roles(left[:1]) == {"plain"} and not roles(left) & {"name", "held"}
    is_pointed_at = roles(left[-1:]) == {"that"} and values.kind_of(value) == "word"
    goes_on = not is_talk(right) or roles(right[:1]) == {"plain"}
    return None if is_led or is_pointed_at or goes_on else form


def _may_follow(right: list[Word]) -> bool:
    """Whether the words after a value leave it whole, and make no subject, verb or adjective of it."""
    if not right or right[0].text.lower() in _OPENS_AN_ASIDE:
        return True
    is_aside = right[0].role in ASIDES | listed("date wrong meant check earlier doubt not")
    return is_aside and not re.match(r"is|was|changed?\b|not(?! (?:that )?held)", outline(right))
