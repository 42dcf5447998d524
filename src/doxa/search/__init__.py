"""Finds blocks by words and by meaning."""

from doxa.search.hits import describe, excerpt, notices, to_hits
from doxa.search.index import Index
from doxa.search.ranking import Match, Ranking

__all__ = ["Index", "Match", "Ranking", "describe", "excerpt", "notices", "to_hits"]
