"""BM25 at a cost that barely grows with the archive.

The database is asked only for a bounded number of postings for each term. A rare term gives all of its passages. A
common one gives its newest, which also show how common it is, and reaches older ones in conjunction with other terms.
The best candidates are then scored in full, from their bags of terms.
"""

import heapq
import math
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct

from doxa.search import bags
from doxa.search.terms import EVERYDAY
from doxa.store import Transaction
from doxa.store import index as stored

_POSTINGS = 500
_MAX_TERMS = 48
_CONJUNCTIONS = 5
_K1, _B = 1.2, 0.5
# Other scripts have no stop words and no stems here, so a term of theirs that occurs nowhere is seldom the subject.
_OF_ANOTHER_SCRIPT = 0.25
# Scores of what was said are held against fixed thresholds. So that they mean the same in a young archive, it is taken
# to have so many more passages, of which this share has any everyday word, and passages of this many terms.
_ASSUMED_PASSAGES, _EVERYDAY_SHARE, _MEAN_SAID = 100, 0.15, 110


class Weights(Struct, frozen=True, dict=True):
    """A query's terms with their inverse document frequencies. `unknown` terms occur nowhere."""

    idf: dict[str, float]
    unknown: tuple[str, ...]
    rarest: float  # the weight of a term that occurs once
    mean_length: float
    # For each term, the passages that have it. For a common one, only the newest and those that a conjunction found.
    postings: dict[str, set[int]]
    # For each term, the passage from which on its postings are complete.
    complete_from: dict[str, int]
    passages_said: int

    @property
    def topic(self) -> set[str]:
        """The known terms, less the everyday ones."""
        return self.idf.keys() - EVERYDAY

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {term: bags.code(term) for term in self.idf}

    @cached_property
    def _total(self) -> float:
        unknown = sum(1 if term.isascii() else _OF_ANOTHER_SCRIPT for term in self.unknown)
        return sum(self.idf.values()) + unknown * self.rarest

    def score(self, number: int, passage: stored.Passage) -> tuple[float, frozenset[str]]:
        """BM25, and the terms that matched. The postings overrule a bag, as far as they reach."""
        listed = bags.counts(passage.bag, self._codes)
        counts = {
            term: listed.get(term, 1)
            for term in self.idf
            if number in self.postings[term] or (term in listed and number < self.complete_from[term])
        }
        damping = _K1 * (1 - _B + _B * passage.length / self.mean_length)
        score = sum(self.idf[term] * count * (_K1 + 1) / (count + damping) for term, count in counts.items())
        return score, frozenset(counts)

    def of(self, matched: Iterable[str]) -> float:
        return sum(self.idf.get(term, 0.0) for term in sorted(matched))

    def share(self, matched: Iterable[str]) -> float:
        """How much of the query these terms cover, by weight."""
        return self.of(matched) / self._total if self._total else 0.0


def candidates(
    tx: Transaction,
    space: str,
    terms: Sequence[str],
    dates: Sequence[str],
    count: int,
    scope: stored.Scope,
    only_said: bool = False,
) -> tuple[list[int], Weights]:
    """The numbers of the passages that are worth scoring. A term weighs the same whatever the scope."""
    progress, prefix = stored.progress(tx, space), stored.SAID * only_said
    total = min(progress.said, progress.passages) + _ASSUMED_PASSAGES if only_said else progress.passages

    narrowed = scope, stored.numbers_of(tx, space, scope)

    def holding(group: Sequence[str], limit: int, is_narrowed: bool = True) -> list[int]:
        asked = [prefix + term for term in group]
        return stored.holding(tx, space, asked, limit, *narrowed if is_narrowed else ())

    if len(terms) > _MAX_TERMS:
        terms = sorted(terms, key=len, reverse=True)[:_MAX_TERMS]  # long terms are the rare ones
    idf: dict[str, float] = {}
    gathered: set[int] = set()
    votes: dict[int, float] = {}
    postings = {term: holding([term], _POSTINGS, is_narrowed=False) for term in (*terms, *dates)}
    for term, numbers in postings.items():
        frequency: float = len(numbers)
        if frequency == _POSTINGS:
            frequency = progress.passages * _POSTINGS / (progress.number - numbers[-1] + 1)
        if numbers:
            frequency = max(frequency, total * _EVERYDAY_SHARE) if only_said and term in EVERYDAY else frequency
            idf[term] = weight = _idf(frequency, total)
            postings[term] = holding([term], _POSTINGS) if scope.is_narrowed else numbers
            for number in postings[term]:
                votes[number] = votes.get(number, 0.0) + weight
    common = [term for term in idf if len(postings[term]) == _POSTINGS]
    by_rarity = sorted(idf, key=idf.__getitem__, reverse=True)
    holders = {term: set(postings[term]) for term in idf}
    for group in _conjunctions(by_rarity, common):
        weight = sum(idf[term] for term in group)
        numbers = holding(group, count // 2)
        votes |= {number: max(votes.get(number, 0.0), weight) for number in numbers}
        for found in (gathered, *(holders[term] for term in group)):
            found.update(numbers)
        if len(gathered) >= count // 2:
            break
    weights = Weights(
        idf={term: weight for term, weight in idf.items() if term not in dates},
        unknown=tuple(term for term in terms if term not in idf and not (only_said and term in EVERYDAY)),
        rarest=_idf(1, total),
        mean_length=_MEAN_SAID if only_said else progress.terms / max(progress.passages, 1) or 1.0,
        postings=holders,
        complete_from={term: postings[term][-1] if term in common else 0 for term in idf},
        passages_said=progress.said,
    )
    return [number for _, number in heapq.nlargest(count, zip(votes.values(), votes, strict=True))], weights


def _conjunctions(by_rarity: list[str], common: list[str]) -> list[list[str]]:
    """Groups of terms to ask for together, strictest first."""
    if not common or len(by_rarity) < 2:
        return []
    frequent = [term for term in by_rarity if term in common]
    groups = [by_rarity, frequent, by_rarity[:3], frequent[:3], by_rarity[:2], frequent[:2]]
    distinct = dict.fromkeys(tuple(group) for group in groups if len(group) > 1 and not set(group).isdisjoint(common))
    return [list(group) for group in sorted(distinct, key=len, reverse=True)][:_CONJUNCTIONS]


def _idf(frequency: float, passages: int) -> float:
    return math.log(1 + (max(passages, frequency) - frequency + 0.5) / (frequency + 0.5))
