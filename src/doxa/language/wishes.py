"""Finds a wish to go back, in any language of vocabulary.toml.

A clause is such a wish if it is for the earlier state or against the change, and names no other thing. That last rule
is what tells "go back to the old value" from "go back to the office".
"""

import re
from collections.abc import Iterator
from itertools import chain, takewhile

from doxa.language.slots import Revert
from doxa.language.words import (
    ASIDES,
    CONTENT,
    DETERMINERS,
    PREPOSITIONS,
    Word,
    is_talk,
    languages,
    listed,
    outline,
    pattern,
    roles,
    spelled,
    tag,
)

# In a longer message, "undo that" is about something else that the message speaks of.
_MOST_WORDS = 30
# A verb and its object stand within this many words.
_NEAR = 5
# With this many English words, a clause is read in no other language. Those that other languages share don't count.
_CLEARLY_ENGLISH, _SHARED = 3, listed("a an as ok okay no me to do in on so we was is i oh ah er sorry")
# The finer roles of English, each as the one that all languages have.
_COARSE = {"undo": "back", "changed": "change", "new": "change"} | dict.fromkeys(
    listed("chose good right meant"), "keep"
)
# English idioms that leave room for other words, each as the one word that says the same.
_IDIOMS = {
    r"(?:should|ought) (?:not|never) have|did not (?:mean|want|intend) to|wish (?:i|we) had (?:not|never)": "regret",
    r"(?:pretend|act like|as if|treat|consider)(.*?) (?:never|not)": r"regret\1",
    r"(?:not|no)(?= .*(?:chang|do that).* after all)": "regret",
    r"(?:how|way|what|whatever|where|as(?! you)|like|one|value)(?: (?!not)\w+){1,4}? (?:was|were|had|used to \w+)"
    r"(?= (?:it|for|on|please|pl[sz]|then|again|set|using|there|was|is|thanks|before|a \w+ ago)\b|$)": "earlier",
    r"what i (?:said|told you|wrote|typed)$": "that",
    r"did not change": "not changed",
}
# People run sentences together: "undo that i was in the wrong tab".
_RUN_ON = pattern(
    r" (?=(?:(?:i|we|it|that) (?:was|is|am|had|have|did|got|\w+ed)|let's|can you|please|since|when you) )"
)
# English says "back" of people and places too, and has nouns for undoing. The first of these matches an outline.
_GOES_BACK = re.compile(
    r"undo(?! is| was)|earlier|(?:that|name|change|keep) (?:to )?back$|back (?:that$|.*change|.*new)"
)
_ELSEWHERE = pattern(
    r"\b(?:the|an?) (?:undo|revert|restore|rollback)$|^going back to (?:what|your)|\bi .*(?:go|going|get) back$"
)
# These outlines only point, as "the old one" and "it has not changed" do. They are wishes with a "no" or a "please".
_POINTS = re.compile(r"(?:to )?earlier(?: name)?|(?:that |name )?not changed|not change(?: was)?")
_PLEASE = pattern(r"\b(?:please|pl[sz])\b")
_ORIGINAL = pattern(r"\b(?:original(?:ly)?|very first|initial(?:ly)?|earliest|all the way back)\b")


def wish_in(clause: str, names: frozenset[str]) -> list[Word]:
    """The words of the wish, if the clause is one. `names` are the stems of the slots in memory."""
    first, *later = _RUN_ON.split(clause)
    parts = [first, later[-1]] if later and not roles(tag(first)) & {"not", "doubt"} else []
    for words, is_english in chain.from_iterable(_readings(text, names) for text in (clause, *parts)):
        points = is_english and _POINTS.fullmatch(outline(words)) and not re.search(r"(?i)\b(?:i|my|about) ", clause)
        if (points or _leaning(words, is_english) > 0) and not _names_another_thing(words, is_english):
            return words
    return []


def revert(wish: list[Word], others: list[str], names: frozenset[str]) -> Revert | None:
    """What a wish asks for, unless the message's other clauses speak against it or give it another sense."""
    said, message = roles(wish), tag(" , ".join([spelled(wish), *others]))
    around = [[words for words, _ in _readings(clause, names)] for clause in others if len(clause) > len("nein")]
    if any(map(forbids, others)) or any(words[1:] and words[0].role == "doubt" for words in chain(*around)):
        return None
    admits_a_mistake, points = roles(message) & {"repair", "wrong"}, _POINTS.fullmatch(outline(wish))
    is_asked_for = roles(message) & {"no", "sorry", "again", "back", "undo", "drop"} or _PLEASE.search(spelled(message))
    if points and not (admits_a_mistake or is_asked_for):
        return None
    is_vague = points or not (admits_a_mistake or any(exactness(wish)))
    is_on_topic = all(any(map(is_talk, readings)) for readings in around)
    if not is_on_topic and (is_vague or (len(message) > _MOST_WORDS and "name" not in said)):
        return None
    return Revert(
        target=spelled(word for word in wish if word.role == "name"),
        wholly=bool(_ORIGINAL.search(spelled(wish))),
        # "That was a bad change" asks for nothing to be undone, unless there is a correction that it can mean.
        only_corrections="earlier" in said or "correction" in spelled(wish) or not said & {"undo", "back", "drop"},
    )


def exactness(wish: list[Word]) -> list[bool]:
    """A key by which to sort wishes. One that says no more than "go back" has nothing for it."""
    return [role in roles(wish) for role in ("name", "earlier", "undo", "change", "new", "that")]


def forbids(clause: str) -> bool:
    """Whether a clause speaks against going back, or only wonders about it."""
    return any(_leaning(words, is_english) < 0 for words, is_english in _readings(clause, frozenset()))


def _leaning(words: list[Word], is_english: bool) -> int:
    """1 for going back, -1 against it, and 0 for neither."""
    # What follows "than" or "instead of" is what is not wanted.
    words = list(takewhile(lambda word: not word.text.endswith(("than", "instead of")), words))
    said, outlined = {_COARSE.get(word.role, word.role) for word in words}, outline(words)
    if said & {"not", "doubt"}:
        rejects_the_change = said >= {"keep", "change"} and not said & {"doubt", "drop", "wrong", "earlier"}
        return -1 if "back" in said else is_english and rejects_the_change
    if re.search("wrong to (?:keep )?(?:that )?(?:back|undo)", outlined):
        return -1
    if "back" in said:
        return not is_english or bool(_GOES_BACK.search(outlined) and not _ELSEWHERE.search(spelled(words)))
    if "earlier" in said:
        is_chosen = "keep" in said or bool(re.search(r"(?:change|set) .*to earlier", outlined))
        is_replaced = "wrong" in said or re.search("changed? earlier", outlined)
        return (is_chosen and not is_replaced) or {"drop", "change"} <= said
    if "change" in said:
        return 1 if said & {"drop", "wrong"} else -bool(re.match("keep (?:to )?(?:new|change)", outlined))
    # "Scratch that", where the one is near enough to be the object of the other.
    return any({"drop", "that"} <= roles(words[place : place + _NEAR]) for place in range(len(words)))


def _names_another_thing(words: list[Word], is_english: bool) -> bool:
    """A wish that leaves no doubt may hold one unknown word, if that does not stand where a noun does."""
    said, unknown = roles(words), [place for place, word in enumerate(words) if word.role in CONTENT | {"source"}]
    is_exact = (said & {"undo", "back"} and said & {"earlier", "change"}) or {"undo", "that"} <= said
    if len(unknown) != 1 or not is_exact:
        return bool(unknown)
    before, word, after = [Word("", ""), *words, Word("", "")][unknown[0] : unknown[0] + 3]
    if not is_english or (after.role == "change" and word.text.islower()):
        return "earlier" in (before.role, after.role)  # "undo that daft change"
    is_object = before.role not in ASIDES | {"", "plain", "that"} or before.text in DETERMINERS | PREPOSITIONS
    return is_object or word.text.endswith("ed") or after.role in ("undo", "was", "is", "changed", "change")


def _readings(clause: str, names: frozenset[str]) -> Iterator[tuple[list[Word], bool]]:
    """The clause's words in each language that it may be in, and whether that is English."""
    text = clause
    for idiom, meaning in _IDIOMS.items():
        text = re.sub(rf"(?i)\b(?:{idiom})\b", meaning, text)
    english = tag(text, names)
    yield english, True
    familiar = sum(word.role not in CONTENT | {"name"} and word.text.lower() not in _SHARED for word in english)
    for code in list(languages())[1:] if familiar < _CLEARLY_ENGLISH and len(english) < _MOST_WORDS else ():
        words = tag(clause, names, code=code)
        known = [word.text for word in words if word.role not in ("other", "particle", "name")]
        # One short word in Latin letters, as Turkish "don", is as likely to be a name.
        is_telling = len(known) > 1 or (is_talk(words) and not re.fullmatch("[a-z]{,3}", "".join(known)))
        if len(known) > familiar and is_telling:
            yield words, False
