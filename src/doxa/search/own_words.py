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
_MESSAGES_SEARCHED = 300
_PASSAGE_CHARS = 600


def is_about_them(question: str) -> bool:
    return bool(_ABOUT_THEM.search(question))


def find(index: Index, question: str, limit: int) -> list[Hit]:
    """By the question's other words. Where it has none, the latest messages, or those that forbid something."""
    topic = _ABOUT_THEM.sub(" ", question)
    if telling_words(topic):
        return index.search(topic, limit, wanted=lambda match: match.place.author == "user")
    with index.db.read() as tx:
        said = [b for b in blocks.last_typed(tx, index.space, _MESSAGES_SEARCHED) if _is_earlier_words(b)]
        if _FORBIDS.search(question):
            said = [block for block in said if _FORBIDS.search(typed(block.text))] or said
        return to_hits(tx, index.space, [(block, typed(block.text)[:_PASSAGE_CHARS]) for block in said[:limit]])


def _is_earlier_words(block: Block) -> bool:
    return not is_about_them(block.text)
