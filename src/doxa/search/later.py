"""Finds what was said about a claim's subject after the claim was made. It may hold a change that no reader took."""

from collections.abc import Sequence
from dataclasses import dataclass

from doxa.records import Belief, Block
from doxa.search.hits import speaker_of
from doxa.search.index import Index
from doxa.search.terms import query_terms, terms
from doxa.store import blocks
from doxa.text import SENTENCE_END, quote
from doxa.times import timestamp

_MOST_CLAIMS, _CANDIDATES, _SEARCHED_CHARS, _QUOTED_CHARS = 8, 40, 8000, 240
# The subject of what users say about themselves. No message holds that word, so the relation stands for it.
_SPEAKER = "user"


@dataclass(frozen=True, kw_only=True)
class Later:
    at: float
    speaker: str
    quoted: str


def later_messages(index: Index, beliefs: Sequence[Belief], until: float | None) -> dict[str, Later]:
    """By the text of each claim that holds. The best match counts, and of equally good ones the newest."""
    sources = {belief.source for belief in beliefs}
    found = {}
    for belief in [belief for belief in beliefs if belief.standing == "holds"][:_MOST_CLAIMS]:
        slot = f"{'' if belief.subject == _SPEAKER else belief.subject} {belief.relation}".replace("_", " ")
        said = [block for block in _said_after(index, belief, slot, until) if block.id not in sources]
        mentions = [(*best, block) for block in said if (best := _best_sentence(block, belief, slot))]
        if mentions:
            _, sentence, block = max(mentions, key=lambda mention: (mention[0], mention[2].at, mention[2].seq))
            found[belief.text] = Later(at=block.at, speaker=speaker_of(block), quoted=quote(sentence, _QUOTED_CHARS))
    return found


def _said_after(index: Index, belief: Belief, slot: str, until: float | None) -> list[Block]:
    since = timestamp(belief.since)
    ranking = index.rank(f"{slot} {str(belief.object)[:200]}", _CANDIDATES, now=until)
    places = [m.place for m in ranking.matches if m.place.at >= since and (until is None or m.place.at <= until)]
    with index.db.read() as tx:
        source = blocks.get(tx, index.space, [belief.source]).get(belief.source)
        found = blocks.by_seq(tx, index.space, [place.seq for place in places]).values()
    # Messages that carry one date are in the order of archiving.
    after = (source.at, source.seq) if source else (since, 0)
    return [block for block in found if block.kind == "text" and (block.at, block.seq) > after]


def _best_sentence(block: Block, belief: Belief, slot: str) -> tuple[int, str] | None:
    """A statement that names the claim's subject or its value, with how many of the claim's words it has."""
    subject = set(query_terms(slot if belief.subject == _SPEAKER else str(belief.subject)))
    value, named = set(query_terms(str(belief.object)[:200])), set(query_terms(slot))
    scored = []
    for sentence in SENTENCE_END.split(block.text[:_SEARCHED_CHARS]):
        said = set(terms(sentence))
        if not sentence.endswith("?") and any(words and words <= said for words in (subject, value)):
            scored.append((len(said & (named | value)), sentence))
    return max(scored, key=lambda pair: pair[0], default=None)
