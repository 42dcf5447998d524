"""Chooses the sentences of found turns that say most of a query, and writes each turn as request and outcome."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from doxa.clients.messages import typed
from doxa.context import wording
from doxa.context.items import cost_of
from doxa.context.quotes import Quoter
from doxa.excerpts import findings
from doxa.records import Block, Turn
from doxa.search.lexical import Weights
from doxa.search.terms import terms
from doxa.search.turns import Found, Search

_SENTENCE = re.compile(r"(?:[^\n.!?]|[.!?](?![*_\"')]*(?:\s|$)))+[.!?]*[*_\"')]*")
_UNDOES = re.compile(
    r"\b(?:removed|reverted|dropped|deleted|replaced|abandoned|rolled back|backed out|switched|ripped out|no longer"
    r"|(?:is|are) gone|went back|gave up)\b",
    re.IGNORECASE,
)
# A reversal is sought among so many turns, and must have this share of what the best turn has of the query.
_TURNS_READ, _OF_THE_TERMS = 30, 0.7
_LEAST_CHARS, _MOST_CHARS, _REQUEST_CHARS = 20, 400, 80
# What a turn's heading takes, and the label of each block.
_HEADING_TOKENS, _LABEL_TOKENS = 7, 8
_PASSAGES_READ, _OUTCOME_CHARS = 5, 3000
# A sentence's worth is the sum of these, each times a signal from 0 to 1: its turn's score, its passage's, its own
# terms, those of the sentences beside it, how much it settles, and whether it is in the turn's outcome.
_TURN, _PASSAGE, _OWN_TERMS, _TERMS_BESIDE, _SETTLES, _OUTCOME = 1.5, 0.25, 0.8, 0.4, 0.25, 0.55
_REPETITION = 0.04


class Digest(Struct, frozen=True):
    found: Found
    # The chosen sentences of each block, in the order in which they were said.
    quotes: list[tuple[Block, str]]


class _Sentence(Struct, frozen=True):
    block: Block
    start: int
    text: str
    worth: float


def of_turns(quoter: Quoter, search: Search, near: list[Found], room: int) -> list[tuple[Digest, str]]:
    """The best turns with their texts, within `room` tokens. A later turn that undid their subject comes first."""
    reversal = _reversal(quoter, search, near) if near else None
    if reversal:
        near = [structs.replace(reversal, score=near[0].score), *(one for one in near if one is not reversal)]

    def note(turn: Turn) -> str:
        return wording.BEFORE_A_CHANGE if reversal and turn.at < reversal.turn.at else ""

    # Corrections and notes come on top of the quotations.
    for budget in (room, room * 7 // 8, room * 3 // 4, room // 2):
        chosen = _digests(quoter, near, search.weights, budget)
        texts = [written(quoter, one.found.turn, one.quotes, note(one.found.turn)) for one in chosen]
        if sum(map(cost_of, texts)) <= room:
            return list(zip(chosen, texts, strict=True))
    return []


def _reversal(quoter: Quoter, search: Search, near: list[Found]) -> Found | None:
    """The latest turn, no older than the best, with a sentence which says that the query's subject was given up."""
    subject = max(near[0].matched, key=lambda term: (search.weights.idf[term], term), default="")
    share = search.weights.share(near[0].matched)
    later = (one for one in search.found[:_TURNS_READ] if one.turn.at >= near[0].turn.at and subject in one.matched)
    for one in sorted(later, key=lambda one: -one.turn.at):
        if one in near or search.weights.share(one.matched) >= _OF_THE_TERMS * share:
            texts = (quoter.block(p.place.seq).readable[p.start : p.stop] for p in one.passages[:_PASSAGES_READ])
            if any(
                _UNDOES.search(said) and subject in terms(said) for text in texts for said in _SENTENCE.findall(text)
            ):
                return one if any(other.turn.at < one.turn.at for other in near) else None
    return None


def _digests(quoter: Quoter, found: Sequence[Found], weights: Weights, budget: int) -> list[Digest]:
    """In the order of `found`, and together within about so many tokens. A sentence that recurs comes once."""
    # A turn's every further sentence says less that is new.
    ranked = [
        (sentence.worth - _REPETITION * place, sentence, number)
        for number, one in enumerate(found)
        for place, sentence in enumerate(sorted(_sentences(quoter, one, found, weights), key=lambda s: -s.worth))
    ]
    chosen: dict[int, dict[int, list[_Sentence]]] = {}
    said = set[str]()
    for _, sentence, number in sorted(ranked, key=lambda entry: -entry[0]):
        if budget < 2 * _LABEL_TOKENS:
            break
        if sentence.text in said:
            continue
        cost = cost_of(sentence.text) + _LABEL_TOKENS * (sentence.block.seq not in chosen.get(number, ()))
        if number not in chosen:
            turn = found[number].turn
            cost += _HEADING_TOKENS + cost_of(quoter.where(turn) + _request_line(quoter, turn))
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
            worth += _SETTLES * own[number] * 2 * bool(_UNDOES.search(match[0]))
            yield _Sentence(block, start + match.start(), quoter.clean(match[0], _MOST_CHARS), worth)


def _joined(sentences: list[_Sentence]) -> str:
    """With a mark where something stood between two."""
    text, end = "", 0
    for sentence in sorted(sentences, key=lambda sentence: sentence.start):
        text += ("" if not text else " " if sentence.start - end < 8 else " … ") + sentence.text
        end = sentence.start + len(sentence.text)
    return text
