"""Chooses the sentences of found turns that say most of a query, and writes each turn as request and outcome."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from doxa.clients.messages import typed
from doxa.context import wording
from doxa.context.items import cost_of
from doxa.context.quotes import Quoter
from doxa.excerpts import findings
from doxa.records import Block, Turn
from doxa.search.lexical import Weights
from doxa.search.terms import terms
from doxa.search.turns import Found

_SENTENCE = re.compile(r"(?:[^\n.!?]|[.!?](?![*_\"')]*(?:\s|$)))+[.!?]*[*_\"')]*")
_LEAST_CHARS, _MOST_CHARS, _REQUEST_CHARS = 20, 400, 80
# What a turn's heading takes, and the label of each block.
_HEADING_TOKENS, _LABEL_TOKENS = 13, 8
_PASSAGES_READ, _OUTCOME_CHARS = 5, 3000
# A sentence's worth is the sum of these, each times a signal from 0 to 1: its turn's score, its passage's, its own
# terms, those of the sentences beside it, how much it settles, and whether it is in the turn's outcome.
_TURN, _PASSAGE, _OWN_TERMS, _TERMS_BESIDE, _SETTLES, _OUTCOME = 1.5, 0.25, 0.8, 0.4, 0.25, 0.35


class Digest(Struct, frozen=True):
    found: Found
    # The chosen sentences of each block, in the order in which they were said.
    quotes: list[tuple[Block, str]]


class _Sentence(Struct, frozen=True):
    block: Block
    start: int
    text: str
    worth: float


def digests(
    quoter: Quoter, found: Sequence[Found], weights: Weights, budget: int, most_turns: int = 100
) -> list[Digest]:
    """In the order of `found`, and together within about so many tokens. A sentence that recurs comes once."""
    ranked = [
        (sentence, number) for number, one in enumerate(found) for sentence in _sentences(quoter, one, found, weights)
    ]
    chosen: dict[int, dict[int, list[_Sentence]]] = {}
    said = set[str]()
    for sentence, number in sorted(ranked, key=lambda pair: -pair[0].worth):
        if budget < 2 * _LABEL_TOKENS:
            break
        if sentence.text in said or (number not in chosen and len(chosen) == most_turns):
            continue
        cost = cost_of(sentence.text) + _LABEL_TOKENS * (sentence.block.seq not in chosen.get(number, ()))
        if number not in chosen:
            turn = found[number].turn
            cost += _HEADING_TOKENS + cost_of(quoter.branch_note(turn.branch) + _request_line(quoter, turn))
        if cost <= budget:
            budget -= cost
            said.add(sentence.text)
            chosen.setdefault(number, {}).setdefault(sentence.block.seq, []).append(sentence)
    return [
        Digest(found[number], [(own[0].block, _joined(own)) for _, own in sorted(by_block.items())])
        for number, by_block in sorted(chosen.items())
    ]


def written(quoter: Quoter, turn: Turn, quotes: Sequence[tuple[Block, str]], note: str = "") -> str:
    """When and where, who asked what, and the quotations. It says so if a file that they name has changed since."""
    changes = quoter.excerpts(turn.thread, ["change"], turn)
    named = [one.about for one in changes if any(one.anchor in text for _, text in quotes)]
    heading = f"{quoter.where(turn)}{note}{quoter.changed_since(turn, named)}:"
    request = "" if any(block.seq == turn.seq for block, _ in quotes) else _request_line(quoter, turn)
    return "\n".join(filter(None, [heading, request, *(quoter.line(block, text, len(text)) for block, text in quotes)]))


def _request_line(quoter: Quoter, turn: Turn) -> str:
    request = quoter.request(turn)
    return f"{wording.speaker(request.author)}: {quoter.clean(typed(request.text), _REQUEST_CHARS)}" if request else ""


def _sentences(quoter: Quoter, found: Found, among: Sequence[Found], weights: Weights) -> Iterator[_Sentence]:
    """Those of its best passages, and of its outcome, which may answer in other words than the query's."""
    best = max(among, key=lambda one: one.score)
    spans = {(one.place.seq, one.start, one.stop): one.score for one in found.passages[:_PASSAGES_READ]}
    if found.turn.outcome:
        spans.setdefault((found.turn.outcome, 0, _OUTCOME_CHARS), 0)
    top_passage, most_terms = best.passages[0].score or 1, weights.of(best.passages[0].matched) or 1
    for (seq, start, stop), score in spans.items():
        block = quoter.block(seq)
        text = typed(block.text) if block.author == "user" and not block.text[stop:] else block.readable[start:stop]
        matches = [one for one in _SENTENCE.finditer(text) if len(one[0].strip()) >= _LEAST_CHARS]
        own = [min(weights.of(set(terms(one[0]))) / most_terms, 1) for one in matches]
        settled = list(findings.ranked(text)) if block.author == "model" else []
        for number, match in enumerate(matches):
            weight = next((one.weight for one in settled if one.start < match.end() and match.start() < one.stop), -1)
            worth = _TURN * found.score / (best.score or 1) + _PASSAGE * score / top_passage + _OWN_TERMS * own[number]
            worth += _TERMS_BESIDE * max([0, *own[max(number - 1, 0) : number], *own[number + 1 : number + 2]])
            worth += _SETTLES * (min(weight, 3) / 3 if block.author == "model" else 0) + _OUTCOME * (
                seq == found.turn.outcome
            )
            yield _Sentence(block, start + match.start(), quoter.clean(match[0], _MOST_CHARS), worth)


def _joined(sentences: list[_Sentence]) -> str:
    """With a mark where something stood between two."""
    text, end = "", 0
    for sentence in sorted(sentences, key=lambda sentence: sentence.start):
        text += ("" if not text else " " if sentence.start - end < 8 else " … ") + sentence.text
        end = sentence.start + len(sentence.text)
    return text
