"""Finds the turns in which people and models spoke of a query's subject."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import groupby
from typing import TypeVar

from msgspec import Struct, structs

from doxa.records import Block, Excerpt, Thread, Turn
from doxa.search import lexical
from doxa.search.dates import Period, without_dates
from doxa.search.index import Index, bounded
from doxa.search.scores import Match, fuse
from doxa.search.terms import SPEAKERS, query_terms
from doxa.store import blocks, threads
from doxa.store import index as stored

# The passages that are scored: at a prompt, which must be quick; in a search; and there by meaning.
_AT_A_PROMPT, _IN_A_SEARCH, _LIKEST = 100, 160, 320
# A turn's score is that of its best passage, and for this share the weight of the terms in its best few.
_OF_ALL_TERMS, _BEST_PASSAGES = 0.3, 6
# What a subagent or a script said counts for less than what the user was told.
_OF_AN_AGENT = 0.7
# So does a request that got no reply.
_UNANSWERED = 0.6
# A turn of this moment gains this share, and half of that when it is this old.
_RECENCY, _HALF_AGE_SECONDS = 0.15, 7 * 86_400
# Talk stays on a subject, so a turn gains this share of the score of one beside it.
_OF_A_NEIGHBOUR, _NEAR_SECONDS = 0.25, 3600
# The best match by words is worth this many standard deviations of meaning.
_WORDS = 12.0
# How well a query is matched goes by so many turns, and by shares of its weight.
TURNS_JUDGED, _FAIR_SHARE, _MOST_SHARE = 5, 0.45, 0.8
# So many terms may meet by chance in a longer passage, once the archive has so many passages.
_FEW_TERMS, _SHORT_CHARS, _LARGE_ARCHIVE = 3, 250, 1000
T = TypeVar("T")
# Whether the user took back a turn, by its thread and its seq.
IsRewound = Callable[[str, int], bool]


class Found(Struct, frozen=True, kw_only=True):
    turn: Turn
    # Best first.
    passages: list[Match]
    score: float
    # The query's terms in its best passages.
    matched: frozenset[str]


class Search(Struct, frozen=True):
    query: str
    # Best first.
    found: list[Found]
    weights: lexical.Weights
    # A text's likeness in meaning to the query, where the search went by meaning too.
    likeness_of: Callable[[str], float] | None
    scope: stored.Scope
    is_keywords: bool = False


def find_turns(
    index: Index,
    query: str,
    is_rewound: IsRewound,
    wanted: Callable[[stored.Place, Turn], bool] | None = None,
    is_asked: bool = False,
    period: Period | None = None,
    scope: stored.Scope = stored.EVERYWHERE,
) -> Search:
    """By the best passages that are `wanted`, and if it `is_asked` by meaning too. It waits for no model or index."""
    asked, space = query_terms(query := bounded(query)), index.space
    with index.db.read() as tx:
        dates, depth = period.terms() if period else [], _IN_A_SEARCH if is_asked else _AT_A_PROMPT
        # A tool says next to nothing, so a search for that would pass over all that was said.
        among = stored.EVERYWHERE if scope.author == "tool" else scope
        numbers, weights = lexical.candidates(tx, space, asked, dates, depth, among, only_said=True)
        likeness = index.compare(tx, query) if is_asked else None
        passages = stored.passages(tx, space, {*numbers, *(likeness.best(_LIKEST) if likeness else ())})
        places = stored.places(tx, space, {passage.seq for passage in passages.values()}, scope)
        fused, _ = fuse(tx, passages, places, weights, likeness, _WORDS)
        turns = stored.turns_of(tx, space, places)
        known = defaultdict(Thread, threads.get(tx, space, {turn.thread for turn in turns.values()}))
        starts = Counter(turn.at for turn in set(turns.values()))
        alike = {seq for turn in turns.values() if starts[turn.at] > 1 for seq in (turn.seq, turn.outcome)}
        texts = blocks.digests(tx, space, alike)
    if period:
        # A time says when the subject came up, and nobody need have named it.
        subject = query_terms(without_dates(query))
        weights = structs.replace(weights, unknown=tuple(term for term in weights.unknown if term in subject))
    by_turn: defaultdict[Turn, list[Match]] = defaultdict(list)
    for number, match in fused.items():
        place, turn = match.place, turns.get(match.place.seq)
        was_said = place.author in SPEAKERS if place.kind == "text" else match.matched and number in numbers
        if turn and was_said and (not wanted or wanted(place, turn)):
            by_turn[turn].append(match)

    newest, found = max((turn.at for turn in by_turn), default=0.0), []
    for turn, own in by_turn.items():
        best = sorted(own, key=lambda passage: -passage.score)
        matched = frozenset[str]().union(*(passage.matched for passage in best[:_BEST_PASSAGES]))
        score = (1 - _OF_ALL_TERMS) * best[0].score + _OF_ALL_TERMS * weights.of(matched)
        score *= _OF_AN_AGENT if known[turn.thread].origin in ("parent", "script") else 1
        score *= 1 + _RECENCY * 0.5 ** ((newest - turn.at) / _HALF_AGE_SECONDS)
        score *= 1 if turn.outcome else _UNANSWERED
        score *= 1 + period.nearness(turn.at) if period else 1
        found.append(Found(turn=turn, passages=best, score=score, matched=matched))
    # Of copies that match alike, the one whose thread went on last is likeliest to have what became of it.
    found = sorted(_with_neighbours(found), key=lambda one: (-one.turn.at, -one.score, -known[one.turn.thread].at))
    said = ((one, one.turn, (texts.get(one.turn.seq), texts.get(one.turn.outcome))) for one in found)
    found = sorted(without_copies(said, is_rewound), key=lambda one: (one.score, one.turn.seq), reverse=True)
    return Search(query, found, weights, likeness.of_text if likeness else None, scope)


def may_be_chance(search: Search) -> bool:
    """In a large archive any two or three words meet somewhere, but seldom in a short message, or in two turns."""
    weights, best = search.weights, search.found[:TURNS_JUDGED]
    # The parts of one name, or of a text with no spaces, are no such words.
    if weights.passages_said < _LARGE_ARCHIVE or len(search.query.split()) <= 2:
        return False
    passages = [passage for one in best for passage in one.passages]
    short = (one for one in passages if len(one.matched) > 1 and one.stop - one.start <= _SHORT_CHARS)
    is_close = any(weights.share(one.matched) >= _FAIR_SHARE for one in short)
    is_much = any(weights.share(one.matched) >= _MOST_SHARE or len(one.matched) > _FEW_TERMS for one in passages)
    is_repeated = sum(len(one.passages[0].matched) >= _FEW_TERMS for one in best) > 1
    return not (is_close or is_much or is_repeated)


def without_copies(found: Iterable[tuple[T, Turn | Block | Excerpt, Hashable]], is_rewound: IsRewound) -> Iterator[T]:
    """A fork repeats its parent's turns, at the same times. Of such copies, the first that still stands is kept.

    Each comes with where it was said, and what. Those of one time must come together.
    """
    for _, together in groupby(found, key=lambda one: one[1].at):
        alike, kept = list(together), dict[Hashable, str]()
        if alike[1:]:
            alike.sort(key=lambda one: is_rewound(one[1].thread, getattr(one[1], "turn", one[1].seq)))
        yield from (one for one, place, text in alike if kept.setdefault(text, place.thread) == place.thread)


def _with_neighbours(found: list[Found]) -> Iterator[Found]:
    """Each gains from the best score among the found turns just before and after it in its thread."""
    in_order = sorted(found, key=lambda one: (one.turn.thread, one.turn.seq))
    for number, one in enumerate(in_order):
        around = (other for other in in_order[max(number - 1, 0) : number + 2] if other is not one)
        near = (o for o in around if o.turn.thread == one.turn.thread and abs(o.turn.at - one.turn.at) < _NEAR_SECONDS)
        yield structs.replace(
            one, score=one.score + _OF_A_NEIGHBOUR * max((other.score for other in near), default=0.0)
        )
