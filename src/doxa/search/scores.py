"""Fuses words and meaning into one score for each block, then weighs who said it, when, and next to what."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from doxa.patterns import deferred
from doxa.search import dates, lexical
from doxa.search.terms import ROLES, query_terms, terms
from doxa.store import Transaction
from doxa.store import index as stored

if TYPE_CHECKING:
    from doxa.search.semantic import Similarities

# A score is in standard deviations of meaning. The best match by words is worth this many.
_WORDS = 4.0
_ALL_WORDS = 1.0
_SPEAKER = 4.0
_DATE = 6.0
# The share of a score that passes to the blocks after and before it: an answer follows its question.
_FORWARD, _BACKWARD = (0.4, 0.2), (0.15, 0.15)
_SPREADING = 60
_NEAR_SECONDS = 3600
# The share of its best score that a thread's day passes to all of its blocks: talk stays on a subject.
_SAME_DAY = 0.5
# Without a word in common, less likeness than this is chance.
_RELATED = 0.3
# A ledger repeats what other blocks said first.
_SECOND_HAND = 0.3
_OF_THE_USER = deferred(r"\b(?:i|me|my|mine|myself|we|our|the user)\b|\b(?:recommend|suggest|advi[cs]e|tips|ideas)")
_OF_THE_ASSISTANT = deferred(
    r"\b(?:you|the assistant)(?:['’](?:ve|d)| have| had)? (?:\w+ly |also |once )?"
    r"(?:\w+[^e\W]ed|said|told|gave|wrote|made|found|came|sent|showed|were|thought|chose|ran|built)\b"
    r"|\b(?:did|were) (?:you|the assistant)\b|\byour (?:\w+ )?(?:answer|reply|suggest|recommend|advice|list|plan)"
    r"|\b(?:our|previous|earlier|last) (?:\w+ )?(?:conversation|chat|discussion)|\bwe (?:discussed|talked|decided)"
    r"|\bdid we (?:discuss|talk|decide)"
)
_COUNTS_OR_COMPARES = deferred(
    r"\bhow (?:many|much|often|long)\b|\b(?:total|altogether|combined|both|all|each|every|average|differen\w+|compared?"
    r"|than|between|order|first|earlier|later|before|after|most|least|since)\b"
)
# Where a question is on the user, the assistant's replies keep this share of their scores. The guess may be wrong, so
# the best replies are spared.
_OF_A_REPLY, _SPARED_REPLIES = 0.3, 2
# Where a question spans conversations, one conversation's messages past its best few are worth less and less.
_UNDIMINISHED, _REPEAT = 6, 0.95

Compare = Callable[[Transaction, str], "Similarities | None"]


class Match(Struct, frozen=True):
    """A passage of a block. One that is not `direct` is only near a match, or only vaguely like the query."""

    place: stored.Place
    start: int = 0
    stop: int = 0
    score: float = 0.0
    matched: frozenset[str] = frozenset()
    likeness: float = 0.0
    direct: bool = False

    @property
    def second_hand(self) -> bool:
        return self.place.kind == "handoff"


class Ranking(Struct, frozen=True):
    matches: list[Match]
    weights: lexical.Weights


def rank(
    tx: Transaction, space: str, query: str, depth: int, now: float, compare: Compare | None, scope: stored.Scope
) -> Ranking:
    """With nothing to `compare` meanings, a block counts only by its own words."""
    asked, period = query_terms(query), dates.period(query, now)
    numbers, weights = lexical.candidates(tx, space, asked, period.terms() if period else [], depth, scope)
    if scope.thread is not None and compare:
        numbers += stored.of_thread(tx, space, scope.thread)
    passages = stored.passages(tx, space, numbers)
    places = stored.places(tx, space, {passage.seq for passage in passages.values()}, scope)

    # People are named by those who address them, so a speaker's name says who talks, not what is said.
    speakers = {place.speaker for place in places.values()} - ROLES
    named = {speaker for speaker in speakers if (name := terms(speaker)) and name[0] in asked}
    names = {term for speaker in named for term in terms(speaker)}
    if topics := {term: idf for term, idf in weights.idf.items() if term not in names}:
        weights = structs.replace(weights, idf=topics)
        for word in " ".join(named).split():
            query = re.sub(rf"\b{re.escape(word)}(?:['’]s)?\b ?", "", query, flags=re.I)

    if likeness := compare(tx, query) if compare else None:
        passages |= stored.passages(tx, space, set(likeness.best(depth)) - passages.keys())
        places |= stored.places(tx, space, {passage.seq for passage in passages.values()} - places.keys(), scope)
    passages = {number: passage for number, passage in passages.items() if passage.seq in places}
    fused, deviation = fuse(tx, passages, places, weights, likeness, _WORDS, _ALL_WORDS)
    best: dict[int, Match] = {}
    for match in fused.values():
        if match.place.seq not in best or match.score > best[match.place.seq].score:
            best[match.place.seq] = match
    gains = _from_surroundings(tx, space, best, scope) if compare else {}
    matches = []
    for seq, match in best.items():
        nearness = period.nearness(match.place.at) if period else 0.0
        score = (match.score + gains.get(seq, 0.0)) / deviation
        score += _SPEAKER * (match.place.speaker in named) + _DATE * nearness
        score *= _SECOND_HAND if match.second_hand else 1.0
        matches.append(structs.replace(match, score=score, direct=match.direct or nearness == 1))
    return Ranking(_best_first(matches), weights)


def fuse(
    tx: Transaction,
    passages: dict[int, stored.Passage],
    places: dict[int, stored.Place],
    weights: lexical.Weights,
    likeness: "Similarities | None",
    worth: float,
    for_all: float = 0,
) -> tuple[dict[int, Match], float]:
    """Each passage's BM25 with its meaning added, by its number, and what a standard deviation of meaning adds.

    The best match by words is `worth` so many of those, and having all of the query's terms `for_all`.
    """
    cosines = likeness.of(tx, list(passages)) if likeness else {}
    by_words = {number: weights.score(number, passage) for number, passage in passages.items()}
    deviation = (max((score for score, _ in by_words.values()), default=0.0) or weights.rarest) / worth
    fused = {}
    for number, passage in sorted(passages.items()):
        (score, matched), cosine = by_words[number], cosines.get(number, 0.0)
        score += deviation * for_all * (len(matched) == len(weights.idf) + len(weights.unknown))
        if likeness and number in cosines:
            score += deviation * (cosine - likeness.mean) / likeness.spread
        elif likeness:
            # A passage that has no vector yet is taken to be as alike as its words suggest.
            score *= 1 + 2 / worth
        if place := places.get(passage.seq):
            direct = bool(matched) or cosine >= _RELATED
            fused[number] = Match(place, passage.start, passage.stop, max(score, 0.0), matched, cosine, direct)
    return fused, deviation


def _from_surroundings(tx: Transaction, space: str, best: dict[int, Match], scope: stored.Scope) -> dict[int, float]:
    """What each block gains from the matches around it. Adds to `best` the neighbours that it lacks."""
    spoken = [match for match in best.values() if match.place.kind == "text" and not match.second_hand]
    offers = []
    for match in heapq.nlargest(_SPREADING, spoken, key=lambda match: match.score):
        before, after = stored.neighbours(tx, space, match.place, len(_FORWARD))
        shares = (*zip(before, _BACKWARD, strict=False), *zip(after, _FORWARD, strict=False))
        offers += [(seq, match, share) for seq, share in shares]
    for seq, place in stored.places(tx, space, {seq for seq, _, _ in offers} - best.keys(), scope).items():
        if place.kind == "text":
            best[seq] = Match(place)

    peaks = defaultdict[tuple[str, int], float](float)
    for match in (match for match in best.values() if not match.second_hand):
        peaks[_day_of(match.place)] = max(peaks[_day_of(match.place)], match.score)
    gains = {seq: _SAME_DAY * peaks[_day_of(match.place)] for seq, match in best.items()}
    for seq, match, share in offers:
        near = best.get(seq)
        if near and near.place.kind == "text" and abs(near.place.at - match.place.at) <= _NEAR_SECONDS:
            gains[seq] += share * match.score
    return gains


def _day_of(place: stored.Place) -> tuple[str, int]:
    """A thread's day counts as one conversation."""
    return place.thread, math.floor(place.at / 86400)


def refocus(question: str, matches: list[Match]) -> list[Match]:
    """Guesses from a question's wording whose words answer it, and in how many conversations. Best first."""
    if _OF_THE_USER.search(lower := question.lower()) and not _OF_THE_ASSISTANT.search(lower):
        replies = [one.place for one in matches if (one.place.speaker, one.place.kind) == ("assistant", "text")]
        shares = dict.fromkeys(replies[_SPARED_REPLIES:], _OF_A_REPLY)
        matches = _best_first(structs.replace(one, score=one.score * shares.get(one.place, 1)) for one in matches)
    if not _COUNTS_OR_COMPARES.search(lower):
        return matches
    taken, spread = Counter[tuple[str, int]](), []
    for one in matches:
        taken[day := _day_of(one.place)] += 1
        spread.append(structs.replace(one, score=one.score * _REPEAT ** max(taken[day] - _UNDIMINISHED, 0)))
    return _best_first(spread)


def _best_first(matches: Iterable[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: (match.score, match.place.at, match.place.seq), reverse=True)
