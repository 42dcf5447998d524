"""Reads a correction that is no plain statement: "oh, make that 8081", "not alpha, beta".

A clause offers a value by its *form*. The less that value is like the old one, the stronger a *cue* the message must
have that it puts something right. Its other clauses need not be understood, unless they bring up a *rival* subject.
"""

import re
from itertools import chain, pairwise, takewhile

from doxa.language import values
from doxa.language.acts import Slot
from doxa.language.clauses import Passage
from doxa.language.offers import (
    BARE,
    CHANGE_IT,
    CHANGED,
    CUES,
    IT_IS,
    IT_IS_ON,
    MEANT,
    Cue,
    Offer,
    cue_of,
    is_approval,
    offers,
)
from doxa.language.scope import SPEAKER, UNNAMED, find
from doxa.language.vocabulary import ASIDES, CONTENT, Word, is_talk, outline, roles, spelled, tag
from doxa.language.words import is_quotation, stems
from doxa.text import fold

_NOUN = re.compile(r"(?i:\b(?:the|an?|my|our|your) )|\d| [A-Z][a-z]|ing$")
# How many clauses on either side may bear on a value, and how many words they may have if "it" is to mean the slot.
_REACH, _MOST_WORDS = 5, 30
_MOST_IN_AN_AFTERTHOUGHT = 4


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
