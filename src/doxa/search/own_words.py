"""Questions about what the user said. Only the user's own messages answer them."""

import re

from doxa.clients.messages import typed
from doxa.records import Block, Hit
from doxa.search.hits import to_hits
from doxa.search.index import Index
from doxa.search.terms import telling_words
from doxa.store import blocks

_VERBS = r"(?:tell|told|say|said|ask(?:ed)?|mention(?:ed)?|instruct(?:ed)?|forb[ia]d\w*)"
_ABOUT_THEM = re.compile(
    rf"\b(?:(?:did|have|had) (?:I|the user) (?:\w+ )?{_VERBS}|what (?:I|the user) (?:\w+ )?{_VERBS}"
    r"|(?:my|the user['’]s) (?:\w+ )?(?:instructions?|rules?|constraints?)(?=\W*\Z))\b",
    re.IGNORECASE,
)
_FORBIDS = re.compile(r"\b(?:not|never|avoid|no|stop|leave|forb[ia]d\w*)\b|n['’]t\b", re.IGNORECASE)
_PROHIBITION = re.compile(
    r"(?:^|[,.:;] |\b(?:and|but|please|you|we) )(?:never|do not|don['’]?t|avoid|should(?:n['’]t| not)|must not|stop)\b"
    r"(?! (?:it|know|think|see|understand|get|have|need|care)\b)[^?\n]*?(?:[.!\n]|\Z)",
    re.IGNORECASE,
)
_MESSAGES_SEARCHED = 2000
_PASSAGE_CHARS = 600


def is_about_them(question: str) -> bool:
    return bool(_ABOUT_THEM.search(question))


def subject_of(question: str) -> str:
    return _ABOUT_THEM.sub(" ", question)


def has_a_subject(question: str) -> bool:
    return bool(telling_words(_FORBIDS.sub(" ", subject_of(question))))


def may_answer(question: str, said: str) -> bool:
    """A question on what not to do is answered only by what forbids something. A long text is a paste."""
    return not _FORBIDS.search(question) or (len(said) <= _PASSAGE_CHARS and bool(_PROHIBITION.search(said)))


def find(index: Index, question: str, limit: int) -> list[Hit]:
    """By the question's other words. Where it has none, the latest messages, or those that forbid something."""
    if has_a_subject(question):
        return index.search(subject_of(question), limit, wanted=lambda match: match.place.author == "user")
    with index.db.read() as tx:
        said = [b for b in blocks.last_typed(tx, index.space, _MESSAGES_SEARCHED) if _is_earlier_words(b)]
        said = [block for block in said if may_answer(question, typed(block.text))] or said
        return to_hits(tx, index.space, [(block, typed(block.text)[:_PASSAGE_CHARS]) for block in said[:limit]])


def _is_earlier_words(block: Block) -> bool:
    return not is_about_them(block.text)
