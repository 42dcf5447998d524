"""Fuses words and meaning into one score for each block, then weighs who said it, when, and next to what."""

import heapq
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from doxa.search import dates, lexical
from doxa.search.terms import query_terms, terms
from doxa.store import Transaction
from doxa.store import index as stored

if TYPE_CHECKING:
    from doxa.search.semantic import Similarities

# A score is in standard deviations of meaning. The best match by words is worth this many.
_WORDS = 4.0
_ALL_WORDS = 1.0
_SPEAKER = 2.0
_DATE = 3.0
# The share of a score that passes to the blocks after and before it: an answer follows its question.
_FORWARD, _BACKWARD = (0.4, 0.2), (0.25, 0.15)
_SPREADING = 40
_SITTING_SECONDS = 3600
# Without a word in common, less likeness than this is chance.
_RELATED = 0.3
# A ledger or a recalled text repeats what other blocks said first.
_SECOND_HAND = 0.3
ROLES = frozenset(("user", "assistant", "tool", "system"))


@dataclass(frozen=True, slots=True)
class Match:
    """A block and its best passage. One that is not `direct` is only near a match, or only vaguely like the query."""

    place: stored.Place
    start: int = 0
    stop: int = 0
    score: float = 0.0
    matched: frozenset[str] = frozenset()
    direct: bool = False

    @property
    def second_hand(self) -> bool:
        return self.place.kind == "handoff" or self.place.action == "memory"


@dataclass(frozen=True)
class Ranking:
    matches: list[Match]
    weights: lexical.Weights


def rank(
    tx: Transaction, space: str, query: str, depth: int, now: float, likeness: "Similarities | None", spread: bool
) -> Ranking:
    asked, period = query_terms(query), dates.period(query, now)
    numbers, weights = lexical.candidates(tx, space, asked, period.terms() if period else [], depth)
    passages = stored.passages(tx, space, {*numbers, *(likeness.best(depth) if likeness else ())})
    places = stored.places(tx, space, {passage.seq for passage in passages.values()})
    speakers = {place.speaker for place in places.values()} - ROLES
    named = {speaker for speaker in speakers if (name := terms(speaker)) and name[0] in asked}
    # People are named by those who address them, so a speaker's name says who talks, not what is said.
    topics = {term: idf for term, idf in weights.idf.items() if not any(term in terms(name) for name in named)}
    scoring = replace(weights, idf=topics or weights.idf)

    cosines = likeness.of(list(passages)) if likeness else {}
    by_words = {number: scoring.score(passage) for number, passage in passages.items()}
    top = max((score for score, _ in by_words.values()), default=0.0) or 1.0
    best: dict[int, Match] = {}
    for number, passage in sorted(passages.items()):
        if place := places.get(passage.seq):
            bm25, matched = by_words[number]
            score = _WORDS * bm25 / top + _ALL_WORDS * (len(matched) == len(asked))
            if likeness:
                # A passage that has no vector yet is taken to be as alike as its words suggest.
                score += (cosines[number] - likeness.mean) / likeness.spread if number in cosines else score / 2
            dated = period is not None and period.nearness(place.at) == 1
            direct = bool(matched) or cosines.get(number, 0.0) >= _RELATED or dated
            if passage.seq not in best or score > best[passage.seq].score:
                best[passage.seq] = Match(place, passage.start, passage.stop, max(score, 0.0), matched, direct)

    gains = _from_neighbours(tx, space, best) if spread else {}
    matches = []
    for seq, match in best.items():
        score = match.score + gains.get(seq, 0.0) + _SPEAKER * (match.place.speaker in named)
        score += _DATE * period.nearness(match.place.at) if period else 0.0
        score *= _SECOND_HAND if match.second_hand else 1.0
        matches.append(Match(match.place, match.start, match.stop, score, match.matched, match.direct))
    matches.sort(key=lambda match: (match.score, match.place.seq), reverse=True)
    return Ranking(matches, scoring)


def _from_neighbours(tx: Transaction, space: str, best: dict[int, Match]) -> dict[int, float]:
    """What each block gains from the matches around it. Adds to `best` the neighbours that it lacks."""
    spoken = [match for match in best.values() if match.place.kind == "text" and not match.second_hand]
    offers = []
    for match in heapq.nlargest(_SPREADING, spoken, key=lambda match: match.score):
        before, after = stored.neighbours(tx, space, match.place, len(_FORWARD))
        shares = (*zip(before, _BACKWARD, strict=False), *zip(after, _FORWARD, strict=False))
        offers += [(seq, match, share) for seq, share in shares]
    for seq, place in stored.places(tx, space, {seq for seq, _, _ in offers} - best.keys()).items():
        if place.kind == "text":
            best[seq] = Match(place)
    gains: dict[int, float] = {}
    for seq, match, share in offers:
        place = best[seq].place if seq in best else None
        if place and place.kind == "text" and abs(place.at - match.place.at) <= _SITTING_SECONDS:
            gains[seq] = gains.get(seq, 0.0) + share * match.score
    return gains
