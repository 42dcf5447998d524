"""A long message: the user's own sentences in it, and those that its question asks about."""

import math
import re
from collections import Counter

from doxa import tokens
from doxa.clients.outputs import telling_lines
from doxa.search.terms import query_terms, terms
from doxa.text import SENTENCE_END

_LINE = re.compile(r"[^\n]{1,400}(?:\n|\Z)|[^\n]{1,400}[.!?。] |[^\n]{1,400}")
_WORD = re.compile(r"[^\W\d_]+[,.;:!?]?")
_ADDRESSES = re.compile(r"\b(?:i|you|we|me|my|please|don['’]t|do not|must|never|always|should|let['’]s)\b|\?$", re.I)
_READ_CHARS = 200_000
_GAP_TOKENS, _LEAST_TOKENS = 4, 12


def own_words(text: str, budget: int) -> list[tuple[int, int]]:
    """The spans to keep, in order: the ends, what reads as if the user wrote it, and a paste's failures."""
    middle = max(_READ_CHARS // 2, len(text) - _READ_CHARS // 2)
    lines = [
        found.span() for ends in ((0, _READ_CHARS // 2), (middle, len(text))) for found in _LINE.finditer(text, *ends)
    ]
    reports = {start for start, _, is_report in telling_lines(text[:_READ_CHARS]) if is_report}

    def rank(number: int) -> tuple[int, int]:
        start, stop = lines[number]
        from_an_end = min(number, len(lines) - 1 - number)
        is_prose = _is_prose(text[start:stop])
        is_addressed = is_prose and bool(_ADDRESSES.search(text[start:stop].rstrip()))
        order = (from_an_end == 0, is_addressed, is_prose and from_an_end < 5, start in reports, True)
        return order.index(True), from_an_end

    kept: list[tuple[int, int]] = []
    seen, left = set(), budget
    for number in sorted(range(len(lines)), key=rank):
        start, stop = lines[number]
        if text[start:stop] in seen and rank(number)[0] < 4:
            continue
        seen.add(text[start:stop])
        if (left := left - tokens.estimate(text[start:stop]) - _GAP_TOKENS) < 0:
            break
        kept.append((start, stop))
    return _joined(text, sorted(kept)) or [(0, _first_words(text, max(budget, _LEAST_TOKENS)))]


def _first_words(text: str, budget: int) -> int:
    """Where the start of a text ends, between two words if it has any."""
    end = tokens.head(text, budget)
    space = text.rfind(" ", end // 2, end + 1)
    return space if space > 0 and end < len(text) else end


def _is_prose(line: str) -> bool:
    words = line.split()
    return len(words) >= 3 and not line[0].isspace() and sum(map(bool, map(_WORD.fullmatch, words))) >= 0.7 * len(words)


def _joined(text: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, stop in spans:
        if joined and start - joined[-1][1] < 5:
            start = joined.pop()[0]
        joined.append((start, stop))
    return [(start, stop - text.endswith("\n", start, stop)) for start, stop in joined]


_QUESTION_CHARS = 400
_SEARCHED_CHARS = 1_000_000
_MOST_SENTENCES = 3
_SHARE_OF_BEST = 0.7


def bearing_on_its_question(text: str, head: int, tail: int) -> list[str]:
    """The best sentences between the first `head` and the last `tail` characters. None if a shown one is better."""
    text = text.rstrip()
    first, last = text[:_QUESTION_CHARS].partition("\n")[0], text[-_QUESTION_CHARS:].rpartition("\n")[2]
    question = first if "?" in first and "?" not in last else last
    asked, end = set(query_terms(question)), max(head, len(text) - tail)
    hidden = dict.fromkeys(SENTENCE_END.split(text[head : min(end, head + _SEARCHED_CHARS)]))
    shown = SENTENCE_END.split(f"{text[:head]}\n{text[end:]}".replace(question, ""))
    shared = {sentence: asked.intersection(terms(sentence)) for sentence in (*hidden, *shown)}
    counts = Counter(term for found in shared.values() for term in found)
    # A word that few sentences have says most about which one is meant.
    scores = {sentence: sum(1 / math.sqrt(counts[term]) for term in found) for sentence, found in shared.items()}
    floor = _SHARE_OF_BEST * max(scores.values())
    best = sorted(hidden, key=lambda sentence: -scores[sentence])[:_MOST_SENTENCES]
    return [sentence for sentence in best if scores[sentence] >= floor > 0]
