"""Reads a correction that is no plain statement: "oh, make that 8081", "not alpha, beta".

A clause offers a value by its *form*. The less that value is like the old one, the stronger a *cue* the message must
have that it puts something right. Its other clauses need not be understood, unless they bring up a *rival* subject.
The patterns here match a clause's outline, and so are written in the roles of vocabulary.toml.
"""

import re
from collections.abc import Iterator
from itertools import chain, groupby, pairwise, takewhile
from typing import NamedTuple

from doxa.language import values
from doxa.language.acts import Slot
from doxa.language.clauses import Passage
from doxa.language.scope import SPEAKER, UNNAMED, find
from doxa.language.vocabulary import ASIDES, CONTENT, Word, is_talk, outline, roles, spelled, tag
from doxa.language.words import PREPOSITIONS, is_quotation, listed, stems, with_commas
from doxa.text import fold

NONE, HINT, OBJECTION, EXCHANGE, OUTRIGHT, NEVER = range(6)
_CUES = dict.fromkeys(("hint", "sorry", "new", "earlier", "drop"), HINT) | {"no": OBJECTION, "instead": EXCHANGE}
_CUES |= dict.fromkeys(("repair", "wrong", "meant", "right"), OUTRIGHT)
# "Scratch that", "update:", "that is not true", "that was the old one", "it changed", "they changed it".
_OUTRIGHT = re.compile(
    r"drop (?:that|was|new)|^changed?$|(?:change|good) that$|^(?:that )?(?:is )?not(?: good| that)?$|was earlier$"
    r"|(?:that|name) (?:is |was )?changed|changed (?:that|name)|(?<!not )undo(?: that)?$|that back$"
)


class _Form(NamedTuple):
    """How the outline before a value ends, and the cue that the value then takes."""

    link: str
    if_alike: int
    if_same_shape: int
    otherwise: int


_IT, _TO = "(?:that|name|held|right|new)", r"(?: back)?(?: was \w+)? to"
_MEANT = _Form(r"meant(?: that)?(?: is| was)?|was held to|^(?:held|name) to", NONE, NONE, NONE)
_CHANGED = _Form(rf"changed(?: {_IT})+{_TO}|{_IT}(?: is| was)* changed{_TO}", NONE, NONE, NONE)
_CHANGE_IT = _Form(rf"(?:change|good|set|undo|back)(?: {_IT})+{_TO}|{_IT} (?:is )?change to", NONE, NONE, NEVER)
_IT_IS = _Form(rf"(?:^|(?!held){_IT} )(?:is )?(?:keep )?(?:to )?is(?: not held| set to)?", NONE, HINT, OUTRIGHT)
_WE_CHOSE = _Form("chose", NONE, EXCHANGE, NEVER)
_USE = _Form(
    r"^(?:(?!other)\w+ )*(?:(?:keep|undo|back)(?: that| name| to)*|(?:changed?|set) to)", NONE, OUTRIGHT, NEVER
)
_IT_IS_ON = _Form(r"(?:is|back|^name) at|that(?: is)? to", HINT, NEVER, NEVER)
_BARE = _Form(r"^|wrong|drop that|not held|^(?:new |right )?name", HINT, OBJECTION, OUTRIGHT)
_FORMS = (_MEANT, _CHANGED, _CHANGE_IT, _IT_IS, _WE_CHOSE, _USE, _IT_IS_ON, _BARE)
# After a value, these make it the subject of a statement about the slot: "8081 is the right one", "8081 it is".
_APPROVED = re.compile(r"right|(?:is|was) (?:right|new name|meant|name|keep$|chose$)|that is$")
# These are said of anything, as "Ann is back" and "Bob is right" are, so the value needs a cue besides.
_WELCOMED = re.compile(r"(?:is|was) (?:good|new|back$)|back$")
_DENIED = re.compile(r"(?:not(?! held| good)|doubt|earlier name)(?!.* (?:that is|meant))")
_NOUN = re.compile(r"(?i:\b(?:the|an?|my|our|your) )|\d| [A-Z][a-z]|ing$")
_OPENS_AN_ASIDE = PREPOSITIONS - listed("to of up out off with into about") | listed("i we they there here")
# How many clauses on either side may bear on a value, and how many words they may have if "it" is to mean the slot.
_REACH, _MOST_WORDS = 5, 30
# With more unknown words than this before the value, a clause is about them.
_MOST_UNKNOWN = 3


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
        self.is_named = self._names_it(self._near)
        self._is_short = sum(map(len, (*self._before, self._own, *self._after))) <= _MOST_WORDS
        self.has_no_rival = self._is_short and not any(map(_is_rival, self._before))

    def is_marked(self, value: str) -> bool:
        """Whether the speaker says that the value is a change. For a retired one, this tells a return from an echo."""
        own, near = roles(self._own), roles(self._near)
        if not find(value, self._slot.retired):
            return bool(near & {*_CUES, "change", "changed", "back", "held"})
        if "stale" in near and not near & {"back", "repair", "wrong", "no"}:
            return False
        # "Again" or "now" at the start only steers the talk.
        opening = len(list(takewhile(lambda word: word.role in ASIDES, self._own)))
        is_again = any(role == "again" or text == "now" for text, role in self._own[opening:])
        before = roles(chain(*filter(is_talk, self._before[:1]))) - {"filler"}
        objects = (
            before in ({"no"}, {"sorry"}, {"change"}) or before & {"undo", "changed"} or before > {"good", "earlier"}
        )
        is_said = own & {"back", "undo", "change", "changed", "no", "instead", "good"}
        return bool(is_again or objects or is_said or near & {"repair", "wrong", "meant", "held"})

    def offer(self) -> tuple[str, bool]:
        """The value that the clause offers, if any, and whether it is meant for the slot beyond doubt."""
        for left, value, right in _stretches(self._own):
            if not (form := _form(left, value, right)):
                continue
            # "Standup moved it is Tuesday now" has two clauses in one.
            lead = list(takewhile(lambda word: word.role not in ("that", "name", "meant"), left))
            others = [*self._before, *([] if form == _CHANGED else [lead]), *(self._after if form == _BARE else [])]
            # "I meant" may repair any word, but "it is" and a figure take up only a clear noun.
            needs_a_noun = form == _IT_IS or values.kind_of(value) not in ("word", "name", "description")
            is_alone = self._is_short and not any(_is_rival(clause, needs_a_noun) for clause in others)
            if not (is_alone or self.is_named or any(map(self._names_it, self._before[:1]))):
                break
            if find(value, self._slot.retired):
                return (value, True) if self.is_marked(value) else ("", False)
            # "The db is postgres" does not say which host it has.
            form = _IT_IS_ON if "name" in roles(left) and not self.is_named else form
            return value, self._cue(left, right) >= self._needed(form, value)
        return "", False

    def _cue(self, left: list[Word], right: list[Word]) -> int:
        clauses = (*self._before, self._own, *self._after[:2])
        outlines = list(map(outline, clauses))
        if self.is_named or any(map(_OUTRIGHT.search, outlines)) or (not left and _APPROVED.match(outline(right))):
            return OUTRIGHT
        # "I checked with Ann" tells where the speaker learned better, and "I checked the forecast" what they speak of.
        has_checked = any(re.search("check(?! other)", said) for said in outlines)
        cue = max(has_checked, *(_CUES.get(word.role, NONE) for word in chain(*clauses)))
        # "Tom, sorry" corrects, where "sorry, Tom" speaks to him.
        if roles(left[-1:]) == {"sorry"}:
            return min(cue, HINT)
        return OBJECTION if cue == HINT and not (left or self._before) and roles(right) <= {"sorry"} else cue

    def _needed(self, form: _Form, value: str) -> int:
        olds, kind = self._slot.values, values.kind_of(value)
        if values.look_alike(value, olds):
            # "It is Friday" is said with no deadline in mind.
            return HINT if form == _IT_IS and kind in ("date", "time") else form.if_alike
        if not values.may_replace(value, olds):
            return OUTRIGHT if is_quotation(value) else NEVER
        if is_quotation(value) or (form not in (_IT_IS_ON, _BARE) and self._names_it(self._own)) or self.old:
            return OUTRIGHT
        if values.counts_something_else(value, olds):
            return NEVER
        if form == _WE_CHOSE and kind != "word" and values.have_one_shape(value, olds):
            return OBJECTION
        # Plain words of another shape than the old value are as likely to be the next request: "title case".
        is_longer = form == _CHANGE_IT and kind == "word" and all(value.count(" ") > old.count(" ") for old in olds)
        is_a_remark = kind == "description" and not values.is_in_a_set(value)
        if values.have_one_shape(value, olds) and not (is_longer or is_a_remark):
            return form.if_same_shape
        return NEVER if form == _BARE and kind == "word" else form.otherwise

    def _names_it(self, words: list[Word]) -> bool:
        """By its value, by its relation, or by its subject if the relation has no name of its own."""
        slot, said = self._slot, stems(spelled(word for word in words if word.role == "name"))
        needed = stems(slot.subject if slot.relation in UNNAMED else slot.relation.split()[-1])
        is_anothers = f"my {slot.relation}" in spelled(words).lower() and slot.subject != SPEAKER
        return "held" in roles(words) or (frozenset() < needed <= said and not is_anothers)


def _stretches(words: list[Word]) -> Iterator[tuple[list[Word], str, list[Word]]]:
    """Each run of words that can be a value, with the words before and after it."""
    start = 0
    for role, run in groupby(words, lambda word: word.role):
        end = start + len(list(run))
        value = with_commas(spelled(words[start:end]))
        # At the start of a sentence, a capital does not make a name.
        is_remark = not start and values.is_remark(value.split()[0])
        if role == "retired" or (role in CONTENT and values.is_value(value) and not is_remark):
            yield words[:start], value, words[end:]
        start = end


def _form(left: list[Word], value: str, right: list[Word]) -> _Form | None:
    """None where the value is denied or past, or is part of something else."""
    left = [word for word in left if word.role not in ASIDES]
    # "I meant the cache" speaks of a thing, where "make that a kayak" gives a value.
    articles = ("a", "an") if values.kind_of(value) in ("word", "description") else ("a", "an", "the")
    left = left[:-1] if spelled(left[-1:]) in articles else left
    if roles(left) <= {"keep"} and (_APPROVED.match(outline(right)) or _WELCOMED.match(outline(right))):
        return _BARE
    is_described = roles(left[-1:]) & {"plain", "source"} or spelled(left[-1:]).lower() in ("wrong", "bad", "incorrect")
    is_wordy = sum(word.role in CONTENT for word in left) > _MOST_UNKNOWN
    if is_described or is_wordy or _DENIED.search(outline(left)) or not _may_follow(right):
        return None
    form = next((form for form in _FORMS if re.search(f"(?:{form.link})$", outline(left))), None)
    # With no verb to lead to it, a plain word may as well belong to its neighbour: "glad I asked", "that itch".
    is_bound = roles(right[:1]) == {"plain"} or roles(left[-1:]) == {"that"}
    return None if form == _BARE and is_bound and values.kind_of(value) == "word" else form


def _may_follow(right: list[Word]) -> bool:
    """Whether the words after a value leave it whole, and make no subject, verb or adjective of it."""
    if not right or right[0].text.lower() in _OPENS_AN_ASIDE:
        return True
    is_aside = right[0].role in ASIDES | listed("date wrong meant check earlier doubt not")
    return is_aside and not re.match(r"is|was|changed?\b|not(?! (?:that )?held)", outline(right))


def _is_rival(clause: list[Word], needs_a_noun: bool = False) -> bool:
    """Whether a clause brings up a subject."""
    said, text = outline(clause), spelled(clause).lower()
    if re.search(r"other (?:is |was )?changed(?! that| name)|changed? other", said) or "wrong about the" in text:
        return True
    if any(word.role == "source" and after.role == "changed" for word, after in pairwise(clause)):
        return "changed that" not in said
    # The speaker's mistake, their source and the old value are no other subject.
    if roles(clause) & {"repair", "wrong", "sorry", "check", "held"} or "changed that" in said:
        return False
    own = list(takewhile(lambda word: word.text not in ("from", "after", "during", "with"), clause))
    has_a_noun = _NOUN.search(spelled(own)) or re.match(r"other (?:is|was)", said)
    return not is_talk(own) and bool(has_a_noun or not needs_a_noun)
