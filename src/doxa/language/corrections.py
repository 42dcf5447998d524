"""Reads a correction that is no plain statement: "oh, make that 8081", "not alpha, beta".

A clause offers a value by its *form*. The less that value is like the old one, the stronger a *cue* the message must
have that it puts something right. Its other clauses need not be understood, unless they bring up a *rival* subject.
The patterns here match a clause's outline, and so are written in the roles of vocabulary.toml.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import chain, groupby, pairwise, takewhile
from typing import NamedTuple

from doxa.language import values
from doxa.language.clauses import Passage
from doxa.language.slots import SPEAKER, UNNAMED, Slot, find
from doxa.language.words import (
    ASIDES,
    CONTENT,
    PREPOSITIONS,
    Word,
    is_quotation,
    is_talk,
    listed,
    outline,
    roles,
    spelled,
    stems,
    tag,
    with_commas,
)
from doxa.text import fold

_NOUN = re.compile(r"(?i:\b(?:the|an?|my|our|your) )|\d| [A-Z][a-z]|ing$")
# How many clauses on either side may bear on a value, and how many words they may have if "it" is to mean the slot.
_REACH, _MOST_WORDS = 5, 30
_MOST_IN_AN_AFTERTHOUGHT = 4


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
    is_passing = spelled(left[-2:]).lower() == "is being"  # "the theme is being difficult"
    is_wordy = sum(word.role in CONTENT for word in left) > _MOST_UNKNOWN
    outlined = outline(left)
    if is_described or is_passing or is_wordy or _DENIED.search(outlined) or not _may_follow(right):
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


class Evidence:
    """What a passage says of one slot."""

    def __init__(self, passage: Passage, slot: Slot) -> None:
        known = dict.fromkeys(map(fold, slot.retired), "retired") | dict.fromkeys(map(fold, slot.current), "held")
        self._slot, names = slot, stems(slot.name)
        self._own = tag(passage.clause.text, names, known)
        # The nearest clause comes first in both.
        self._before = [tag(clause.text, names, known) for clause in passage.before[::-1][:_REACH]]
        self._after = [tag(clause.text, names, known) for clause in passage.after[:_REACH]]
        # Its neighbours count as the clause's own if they bring up nothing else, as "sorry" and "not alpha" do not.
        self._near = list(chain(self._own, *takewhile(is_talk, self._before), *takewhile(is_talk, self._after)))
        # The present value, if the speaker names it.
        self.old = next((find(word.text, slot.current) or "" for word in self._near if word.role == "held"), "")
        self.is_named = bool(self.old) or self._names_it([*self._own, *chain(*takewhile(is_talk, self._before))])
        # After "I went to a shop", "the owner" is the shop's. It takes the subject, the value or an apology as well.
        around = [*self._near, *chain(*self._before[:1])]
        is_owned = slot.subject == SPEAKER or stems(slot.subject) <= stems(spelled(around))
        is_announced = any(cue_of(clause) >= Cue.HINT for clause in self._before)
        self._is_identified = "held" in roles(around) or ((is_owned or is_announced) and self._names_it(around))
        self._is_a_label = any(clause.link == ":" for clause in passage.after[:1])
        self._is_short = sum(map(len, (*self._before, self._own, *self._after))) <= _MOST_WORDS
        self.has_no_rival = self._is_short and not any(map(_is_rival, self._before))

    def is_marked(self, value: str) -> bool:
        """Whether the speaker says that the value is a change. For a retired one, this tells a return from an echo."""
        own, near = roles(self._own), roles(self._near)
        if not find(value, self._slot.retired):
            return bool(near & {*CUES, "change", "changed", "back", "held"} - {"check"})
        if "stale" in near and not near & {"back", "repair", "wrong", "no"}:
            return False
        # "Again" or "now" at the start only steers the talk.
        opening = len(list(takewhile(lambda word: word.role in ASIDES, self._own)))
        is_again = any(role == "again" or text in ("now", "really") for text, role in self._own[opening:])
        before = roles(chain(*filter(is_talk, self._before[:1]))) - {"filler"}
        objects = (
            before in ({"no"}, {"sorry"}, {"change"}) or before & {"undo", "changed"} or before > {"good", "earlier"}
        )
        is_said = own & {"back", "undo", "change", "changed", "no", "instead", "good"}
        return bool(is_again or objects or is_said or near & {"repair", "wrong", "meant", "held"})

    def offer(self) -> tuple[str, bool]:
        """The value that the clause offers, if any, and whether it is meant for the slot beyond doubt."""
        offer = next((offer for offer in offers(self._own) if not (offer.form == BARE and self._is_a_label)), None)
        if not offer or not (self._is_identified or self._is_alone(offer)):
            return "", False
        if find(offer.value, self._slot.retired):
            return (offer.value, True) if self.is_marked(offer.value) else ("", False)
        if "name" in roles(offer.left) and not self.is_named:
            offer = offer._replace(form=IT_IS_ON)  # "the db is postgres" does not say which host it has
        return offer.value, self._cue(offer) >= self._needed(offer)

    def _is_alone(self, offer: Offer) -> bool:
        """Whether the message speaks of nothing else that the value could be for."""
        # "Standup moved it is Tuesday now" has two clauses in one.
        lead = list(takewhile(lambda word: word.role not in ("that", "name", "meant"), offer.left))
        others = [*self._before, [] if offer.form == CHANGED else lead, *(self._after if offer.form == BARE else [])]
        # "I meant" may repair any word, but "it is" and a look-alike take up only a clear noun.
        needs_a_noun = offer.form == IT_IS or values.look_alike(offer.value, self._slot.values)
        return self._is_short and not any(_is_rival(clause, needs_a_noun) for clause in others)

    def _cue(self, offer: Offer) -> Cue:
        form, left, _, right = offer
        if self.is_named or (not left and is_approval(right)):
            return Cue.OUTRIGHT
        # What follows the value in its own clause bears on it only up to the next thing that is spoken of.
        own = [*left, *takewhile(lambda word: word.role not in CONTENT, right)]
        is_first, after = roles(chain(*self._before)) <= {"filler"}, self._after[:2]
        if form == BARE:
            # A word that stands alone may name whoever is spoken to, so a later sentence does not vouch for it.
            after = [clause for clause in after if is_first and len(clause) <= _MOST_IN_AN_AFTERTHOUGHT]
        cue = max(map(cue_of, (*self._before, own, *after)))
        # "Tom, sorry" corrects, where "sorry, Tom" speaks to him.
        if roles(left[-1:]) == {"sorry"}:
            return min(cue, Cue.HINT)
        following = roles(right or chain(*self._after[:1])) - {"filler"}
        return max(cue, Cue.OBJECTION) if following == {"sorry"} and is_first and not left else cue

    def _needed(self, offer: Offer) -> Cue:
        form, left, value, right = offer
        olds, kind = self._slot.values, values.kind_of(value)
        if values.look_alike(value, olds):
            # "It is Friday" is said with no deadline in mind.
            return Cue.HINT if form == IT_IS and kind in ("date", "time") else form.if_alike
        if is_quotation(value):
            return Cue.REPAIR
        if not values.may_replace(value, olds):
            return Cue.NEVER
        if self.old or (form not in (IT_IS_ON, BARE) and self._names_it(self._own)):
            return Cue.OUTRIGHT
        if values.counts_something_else(value, olds):
            return Cue.NEVER
        is_plain = kind in ("word", "description")
        if is_plain and "make that" in spelled(left).lower():
            form = CHANGE_IT  # before plain words it may as well be an order
        # "A priority" and "a trap" say what sort of thing something is, and not which one.
        if is_plain and form != MEANT and spelled(left[-1:]).lower() in ("a", "an"):
            return Cue.NEVER
        # Plain words of another shape than the old value are as likely to be the next request: "title case".
        is_longer = form == CHANGE_IT and kind == "word" and all(value.count(" ") > old.count(" ") for old in olds)
        is_a_remark = (kind == "description" and not values.is_in_a_set(value)) or (
            form == IT_IS and not is_talk(right)
        )
        if is_longer or is_a_remark or not values.have_one_shape(value, olds):
            return Cue.NEVER if form == BARE and kind == "word" else form.otherwise
        # A figure that is unlike the old one is no better a sign than a word: "no, it is 5" may tell the time.
        return form.if_same_words if is_plain or (form == IT_IS and kind == "number") else form.if_same_shape

    def _names_it(self, words: list[Word]) -> bool:
        """By its value, by its relation, or by its subject if the relation has no name of its own."""
        slot, said = self._slot, stems(spelled(word for word in words if word.role == "name"))
        needed = stems(slot.subject if slot.relation in UNNAMED else slot.relation.split()[-1])
        is_anothers = f"my {slot.relation}" in spelled(words).lower() and slot.subject != SPEAKER
        return "held" in roles(words) or (frozenset() < needed <= said and not is_anothers)


def _is_rival(clause: list[Word], needs_a_noun: bool = False) -> bool:
    """Whether a clause brings up a subject."""
    said, text = outline(clause), spelled(clause).lower()
    is_another_mistake = "wrong about the" in text and "name" not in said
    if is_another_mistake or re.search(r"other (?:is |was )?changed(?! that| name)|changed? other", said):
        return True
    if any(word.role == "source" and after.role == "changed" for word, after in pairwise(clause)):
        return "changed that" not in said
    # The speaker's mistake, their source and the old value are no other subject.
    if roles(clause) & {"repair", "wrong", "sorry", "check", "held"} or "changed that" in said:
        return False
    own = list(takewhile(lambda word: word.text not in ("from", "after", "during", "with"), clause))
    has_a_noun = _NOUN.search(spelled(own)) or re.match(r"other (?:is|was)", said)
    return not is_talk(own) and bool(has_a_noun or not needs_a_noun)
