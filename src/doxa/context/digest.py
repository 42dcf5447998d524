"""Chooses the sentences of found turns that say most of a query, and writes each turn as request and outcome."""

import math
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from doxa.clients.messages import typed
from doxa.context import wording
from doxa.context.items import cost_of
from doxa.context.quotes import Quoter
from doxa.excerpts import findings
from doxa.patterns import deferred
from doxa.records import Block, Turn
from doxa.search.lexical import Weights
from doxa.search.terms import EVERYDAY, query_terms, terms
from doxa.search.turns import Found, Passage, Search, find_turns
from doxa.store.turns import following

# A sentence goes on past the end of a wrapped line. One that leads in to a command or a short listing comes with it.
_SENTENCE = deferred(
    r"(?:[^\n.!?]|[.!?](?![*_\"')]*(?:\s|$))|(?<=[^\n]{50}[\w,`])\n(?= {0,4}[a-z`(]))+[.!?]*[*_\"')]*"
    r"(?:(?<=[:*])\s{1,9}```\w*\n[^`]{1,250}```)?"
)
# What says little, or the wrong thing, away from its place: a short item of a list, a lead-in, a heading,
# a shell's syntax, an offer.
_SCRAP = deferred(
    r"\A[-*] .{0,70}(?<![.!])\Z|:\**\Z|\A(?:#|(?:command|cmd|description): )|\\n"
    r"|\A(?:If you (?:want|like)|Want me to)\b"
)
_UNDOES = deferred(
    r"\b(?:removed|reverted|dropped|deleted|replace[ds]|abandoned|rolled back|backed out|ripped out"
    r"|no longer|(?:is|are) gone|went back|gave up"
    r"|(?<=\w )now (?:lives?|uses?|goes|go|runs?|is|are)|(?:is|are) now)\b",
    re.IGNORECASE,
)
# Its group is what the user wants gone.
_REJECTS = deferred(r"\b(?:remove|revert|drop|delete|undo|get rid of|take out|roll back)((?: \S+){1,4})", re.IGNORECASE)
_REVISES = deferred(
    r"\b(?:(?:actual|real|true) (?:root )?(?:cause|culprit|reason|problem)|turn(?:s|ed) out"
    r"|I was wrong|was a red herring)\b",
    re.IGNORECASE,
)
# Its group is what was given up for something else.
_REPLACES = deferred(
    r"\A\W*(?:I |We )?(?:switch|convert|replace|rename|migrate)(?:e?d)? ((?:\S+ ){1,7}?)(?:to|with|by) ", re.IGNORECASE
)
_REPLACING = "switch convert replace rename migrate"
# A name in code: in backticks, or with an underscore or a hump.
_NAME = deferred(r"(?<=`)[\w.-]{4,}(?=`)|\b[A-Za-z][a-z]+(?:_[a-z]|[A-Z][a-z])\w*")
_LEAST_CHARS, _MOST_CHARS, _REQUEST_CHARS = 20, 400, 160
# What a turn's heading takes, and the label of each block.
_HEADING_TOKENS, _LABEL_TOKENS = 7, 8
_TURNS_READ, _PASSAGES_READ, _OUTCOME_CHARS = 30, 5, 3000
# A sentence's worth is the sum of these, each times a signal from 0 to 1: its turn's score, its passage's, its own
# terms, those of the sentences beside it, how much it settles, and whether it is in the turn's outcome.
_TURN, _PASSAGE, _OWN_TERMS, _TERMS_BESIDE, _SETTLES, _OUTCOME = 1.5, 0.25, 0.8, 0.4, 0.25, 0.55
# Each further sentence of one turn says less that is new, and a scrap loses more.
_REPETITION, _OF_A_SCRAP = 0.04, 0.5
# A sentence is about a query's subject if it has this share of the query's weight.
_OF_THE_QUERY = 0.6


class Digest(Struct, frozen=True):
    found: Found
    # The chosen sentences of each block, in the order in which they were said.
    quotes: list[tuple[Block, str]]


class _Sentence(Struct, frozen=True):
    found: Found
    block: Block
    start: int
    text: str
    worth: float


def of_turns(quoter: Quoter, search: Search, near: list[Found], room: int) -> list[tuple[Digest, str]]:
    """The best turns with their texts, within `room` tokens. A later turn that undid what they say comes first."""
    ranked = [one for found in near for one in _sentences(quoter, found, near[0], search.weights)]
    ranked = sorted((one for one in ranked if one.block.id not in quoter.told), key=lambda one: -one.worth)
    undone_at, chosen = -math.inf, _within(quoter, ranked, room)
    undoings = list(_undoings(quoter, chosen))
    # Of one thread, the later word comes first.
    threads = [found.turn.thread for found in near]
    order = [*(found.turn for found in near), *(one.found.turn for one in undoings)]
    order.sort(key=lambda turn: (threads.index(turn.thread), -turn.seq))
    if reversal := _reversal(quoter, search, chosen):
        ranked, order, undone_at = [reversal, *ranked], [reversal.found.turn, *order], reversal.found.turn.at
    ranked = [*undoings, *ranked]
    revising = [one.found.turn for one in chosen if one.block.author == "model" and _REVISES.search(one.text)]
    revising += [one.found.turn for one in undoings]

    def text_of(digest: Digest) -> str:
        turn = digest.found.turn
        is_revised = any(later.thread == turn.thread and later.seq > turn.seq for later in revising)
        return written(quoter, turn, digest.quotes, wording.BEFORE_A_CHANGE * (is_revised or turn.at < undone_at))

    # Corrections and notes come on top of the quotations.
    for budget in (room, room * 15 // 16, room * 7 // 8, room * 3 // 4, room // 2):
        # What the thread was told already leaves no room to lesser sentences.
        chosen = [one for one in _within(quoter, ranked, budget) if not quoter.was_told(one.text)]
        by_turn = ([one for one in chosen if one.found.turn == turn] for turn in dict.fromkeys(order))
        texts = [(digest, text_of(digest)) for digest in map(_digest, filter(None, by_turn))]
        if sum(cost_of(text) for _, text in texts) <= room:
            return texts
    return []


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


def _sentences(quoter: Quoter, found: Found, best: Found, weights: Weights) -> Iterator[_Sentence]:
    """Those of its best passages, and of its outcome, which may answer in other words than the query's."""
    spans = {(one.place.seq, one.start, one.stop): one.score for one in found.passages[:_PASSAGES_READ]}
    if found.turn.outcome:
        spans.setdefault((found.turn.outcome, 0, _OUTCOME_CHARS), 0)
    top_passage, most_terms = best.passages[0].score or 1, weights.of(best.passages[0].matched) or 1
    scored = []
    for (seq, start, stop), score in spans.items():
        block = quoter.block(seq)
        text = typed(block.text) if block.author == "user" and not block.text[stop:] else block.readable[start:stop]
        matches = [one for one in _SENTENCE.finditer(text) if len(one[0].strip()) >= min(_LEAST_CHARS, len(text))]
        matches = [one for one in matches if not one[0].startswith(findings.DIRECTIVE)]
        if block.author == "user" and block.text[_MOST_CHARS:]:
            matches = [one for one in matches if not _is_in_query(one[0], weights)]
        own = [min(weights.of(set(terms(one[0]))) / most_terms, 1) for one in matches]
        settled = list(findings.ranked(text)) if block.author == "model" else []
        of_passage = _TURN * found.score / (best.score or 1) + _PASSAGE * score / top_passage
        for number, match in enumerate(matches):
            weight = next((one.weight for one in settled if one.start < match.end() and match.start() < one.stop), -1)
            worth = of_passage + _OWN_TERMS * own[number] + _OUTCOME * (seq == found.turn.outcome)
            worth += _TERMS_BESIDE * max([0, *own[max(number - 1, 0) : number], *own[number + 1 : number + 2]])
            worth += _SETTLES * min(weight, 3) / 3 * (block.author == "model")
            worth -= _OF_A_SCRAP * bool(_SCRAP.search(match[0].strip()))
            scored.append((worth, block, start + match.start(), quoter.clean(match[0], _MOST_CHARS)))
    for place, (worth, block, start, text) in enumerate(sorted(scored, key=lambda one: -one[0])):
        yield _Sentence(found, block, start, text, worth - _REPETITION * place)


def _is_in_query(sentence: str, weights: Weights) -> bool:
    """One paste of a terminal is much like the next, and its lines tell the model nothing."""
    own = {term for term in terms(sentence) if term.isalpha()}
    return len(own & weights.idf.keys()) > len(own) / 2


def _within(quoter: Quoter, ranked: list[_Sentence], budget: int) -> list[_Sentence]:
    """The best that fit, with the headings of their turns. A sentence that recurs comes once."""
    chosen: dict[str, _Sentence] = {}
    turns, blocks = set[Turn](), set[int]()
    for one in ranked:
        if budget < 2 * _LABEL_TOKENS:
            break
        turn, cost = one.found.turn, cost_of(one.text) + _LABEL_TOKENS * (one.block.seq not in blocks)
        if turn not in turns:
            cost += _HEADING_TOKENS + cost_of(quoter.where(turn) + _request_line(quoter, turn))
        if cost <= budget and one.text not in chosen:
            budget -= cost
            chosen[one.text] = one
            turns.add(turn)
            blocks.add(one.block.seq)
    return list(chosen.values())


def _reversal(quoter: Quoter, search: Search, chosen: list[_Sentence]) -> _Sentence | None:
    """The latest sentence which says that the query's subject, or a name in an answer to it, was given up."""
    if not chosen:
        return None
    weights, asked = search.weights, search.weights.idf.keys() - EVERYDAY
    subject = max(chosen[0].found.matched & asked, key=lambda term: (weights.idf[term], term), default="")
    answers = [one for one in chosen if one.block.author == "model" and not asked.isdisjoint(terms(one.text))]
    named_at = {name: one.found.turn.at for one in answers for name in _NAME.findall(one.text)}
    least, verbs = _OF_THE_QUERY * weights.of(asked), set(terms(_REPLACING))
    wider = find_turns(quoter.space.index, " ".join([*named_at, _REPLACING])).found if named_at else []
    # Only the passages are read whose terms allow for such a sentence.
    likely = [(found, one) for found, one in _best_passages(search.found) if weights.of(one.matched & asked) >= least]
    likely += [(found, one) for found, one in _best_passages(wider) if one.matched & verbs and one.matched - verbs]
    first_at = min(one.found.turn.at for one in chosen)
    for found, passage in sorted(likely, key=lambda pair: -pair[0].turn.at):
        if found.turn.at <= first_at or found.turn.thread == quoter.occasion.thread.id:
            continue
        block = quoter.block(passage.place.seq)
        for match in _SENTENCE.finditer(block.readable, passage.start, passage.stop):
            said = match[0]
            shared = asked.intersection(terms(said)) if block.kind == "text" and _UNDOES.search(said) else set()
            is_of_the_subject = subject in shared and weights.of(shared) >= least
            replaced = _NAME.findall(" ".join(_REPLACES.findall(said)))
            is_of_a_name = any(named_at.get(name, math.inf) < found.turn.at for name in replaced)
            if (is_of_the_subject or is_of_a_name) and not said.endswith("?"):
                return _Sentence(found, block, match.start(), quoter.clean(said, _MOST_CHARS), math.inf)
    return None


def _undoings(quoter: Quoter, chosen: list[_Sentence]) -> Iterator[_Sentence]:
    """Where the next request had something of a quotation taken out again, the sentence which says that it was."""
    for turn, found in {one.found.turn: one.found for one in chosen}.items():
        later = quoter.space.read(following, turn)
        if not (later and later.outcome and (request := quoter.request(later))):
            continue
        quoted = terms(" ".join(one.text for one in chosen if one.found.turn == turn and one.block.author == "model"))
        unwanted = " ".join(_REJECTS.findall(request.text[:_MOST_CHARS]))
        if not (rejected := set(query_terms(unwanted)).intersection(quoted) - EVERYDAY):
            continue
        reply = quoter.block(later.outcome)
        for match in _SENTENCE.finditer(reply.readable, 0, _OUTCOME_CHARS):
            if _UNDOES.search(match[0]) and not rejected.isdisjoint(terms(match[0])):
                text = quoter.clean(match[0], _MOST_CHARS)
                yield _Sentence(structs.replace(found, turn=later), reply, match.start(), text, math.inf)
                break


def _best_passages(turns: list[Found]) -> Iterator[tuple[Found, Passage]]:
    return ((found, passage) for found in turns[:_TURNS_READ] for passage in found.passages[:_PASSAGES_READ])


def _digest(sentences: list[_Sentence]) -> Digest:
    """With a mark where something stood between two sentences of a block."""
    texts: dict[Block, str] = {}
    end = 0
    for one in sorted(sentences, key=lambda one: (one.block.seq, one.start)):
        before = f"{texts[one.block]}{' ' if one.start - end < 8 else ' … '}" if one.block in texts else ""
        texts[one.block], end = before + one.text, one.start + len(one.text)
    return Digest(sentences[0].found, list(texts.items()))
