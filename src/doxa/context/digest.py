"""Fills a room with the best sentences of found turns, and writes each turn as request and outcome."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

from msgspec import Struct, structs

from doxa.clients.messages import typed
from doxa.context import wording
from doxa.context.items import cost_of
from doxa.context.quotes import Quotation, Quoter
from doxa.context.reversals import reversals
from doxa.context.sentences import MOST_CHARS, Judge, Worths, as_hits, in_their_setting, weigh
from doxa.records import Block, Turn
from doxa.search.turns import Found, Search

# What a turn's heading takes, and the label of each block.
_HEADING_TOKENS, _LABEL_TOKENS = 7, 8
_PASTED_CHARS = 20_000


class Digest(Struct, frozen=True):
    turn: Turn
    # The block of its first quotation.
    source: str
    text: str


def of_turns(
    quoter: Quoter, search: Search, near: list[Found], room: int, judge: Judge | None = None, least_chance: float = 0
) -> list[Digest]:
    """The best turns, within `room` tokens. A later turn that overrules one comes before it.

    A sentence is left out if its chance of being the wanted one is under `least_chance`, times its tokens, times the
    answer's so far. So a clear answer is short, and a doubtful one offers more.
    """
    worths = weigh(quoter, search, near, judge)
    # The question at hand may be archived already, and is no answer however well it matches.
    least_odds = least_chance * sum(math.exp(worth) for one, worth in worths.items() if one.block.author != "user")
    worths = as_hits(worths, search.weights) if quoter.is_asked else worths
    heading_cost = cache(lambda turn: _HEADING_TOKENS + cost_of(quoter.where(turn) + _request_line(quoter, turn)))
    within = partial(_within, heading_cost, least_odds)
    if not (chosen := within(worths, room)):
        return []
    weighed, replies = {one.turn for one in worths}, [one for one in chosen if one.block.author == "model"]
    turns = (found.turn for found in near if found.turn in weighed)
    said = {turn: " ".join(one.text for one in replies if one.turn == turn) for turn in turns}
    # Of one thread, the later word comes first.
    threads = [turn.thread for turn in said]
    order = sorted(said, key=lambda turn: (threads.index(turn.thread), -turn.seq))
    marks, overruled, overruling = dict[Turn, str](), set[Turn](), set[Turn]()
    for reversal in reversals(quoter, search, said):
        is_too_late = not reversal.is_sure and reversal.quote.turn.at >= search.scope.until
        if is_too_late or reversal.overruled[0] not in order:
            continue
        later = structs.replace(reversal.quote, text=quoter.clean(reversal.quote.text, MOST_CHARS))
        worths[later] = math.inf
        overruling.add(later.turn)
        if reversal.mere_mention:
            order.insert(order.index(reversal.overruled[0]) + 1, later.turn)
            marks[later.turn] = wording.later_word_on(reversal.mere_mention)
            continue
        order.insert(min(map(order.index, reversal.overruled)), later.turn)
        marks |= dict.fromkeys(reversal.overruled, wording.PERHAPS_CHANGED)
        overruled.update(reversal.overruled if reversal.is_sure else ())
        if reversal.is_sure and quoter.was_told(later.text):
            # The thread has the later word, and would now get the earlier one alone.
            worths = {one: worth for one, worth in worths.items() if one.turn not in reversal.overruled}
    # The best answer shows what was given up. More of that would only bring it back.
    best = next((turn for turn in said if turn not in overruling), None)
    worths = {one: worth for one, worth in worths.items() if one.turn not in overruled - overruling - {best}}
    marks |= dict.fromkeys(overruled, wording.BEFORE_A_CHANGE)

    pasted = quoter.clean(quoter.occasion.text, _PASTED_CHARS) if quoter.occasion.kind == "prompt" else ""
    # Corrections and notes come on top of the quotations.
    for budget in (room, room * 15 // 16, room * 7 // 8, room * 3 // 4, room // 2):
        # What the thread was told already, or its prompt repeats, leaves no room to lesser sentences.
        chosen = [one for one in within(worths, budget) if not (quoter.was_told(one.text) or one.text in pasted)]
        telling = {one.turn for one in chosen if quoter.is_asked or one.turn in overruling or _tells(quoter, one)}
        digests = [_digest(quoter, turn, chosen, marks.get(turn, "")) for turn in sorted(telling, key=order.index)]
        if sum(cost_of(one.text) for one in digests) <= room:
            quoter.told.update(one.block.id for one in chosen)
            return digests
    return []


def _tells(quoter: Quoter, quote: Quotation) -> bool:
    """Unasked, an old question does not without its answer, nor an order without the work that followed it."""
    is_done = quote.block.seq == quote.turn.seq and not quoter.may_want_the_past and quoter.changed_by(quote.turn)
    return not (is_done or quote.text.endswith("?"))


def written(quoter: Quoter, turn: Turn, quotes: Sequence[tuple[Block, str]], note: str = "") -> str:
    """When and where, who asked what, and the quotations. It says so if a file that they name has changed since."""
    changes = quoter.excerpts(turn.thread, ["change"], turn)
    quoted = " ".join(text for _, text in quotes)
    changed = quoter.changed_since(turn, [one.about for one in changes if one.anchor in quoted], quoted)
    heading = f"{quoter.where(turn)}{note}{changed}:"
    request = "" if any(block.seq == turn.seq for block, _ in quotes) else _request_line(quoter, turn)
    return "\n".join(filter(None, [heading, request, *(quoter.line(block, text, len(text)) for block, text in quotes)]))


def _request_line(quoter: Quoter, turn: Turn) -> str:
    if (request := quoter.request(turn)) is None:
        return ""
    text = quoter.clean(typed(request.text), quoter.request_chars)
    # Who searches may want to read the rest.
    way_to_it = f" {request.id}" * (quoter.is_asked and text.endswith("…"))
    return f"{wording.speaker(request.author)}{way_to_it}: {text}"


def _within(heading_cost: Callable[[Turn], int], least_odds: float, worths: Worths, budget: int) -> list[Quotation]:
    """The best that fit, with the headings of their turns. A sentence that recurs comes once."""
    chosen, spent = list[Quotation](), 0
    for one in sorted(worths, key=lambda one: (-worths[one], -len(one.text))):
        if budget - spent < 2 * _LABEL_TOKENS:
            break
        if any(one.text in other.text for other in chosen):
            continue
        cost = cost_of(one.text) + _LABEL_TOKENS * all(other.block is not one.block for other in chosen)
        # A heading takes several reads of the store, so it is written only for a sentence that may still come.
        most = min(budget - spent, math.exp(worths[one]) / (least_odds * spent) if least_odds * spent else math.inf)
        if cost <= most and all(other.turn != one.turn for other in chosen):
            cost += heading_cost(one.turn)
        if cost <= most:
            spent += cost
            chosen.append(one)
    return chosen


def _digest(quoter: Quoter, turn: Turn, chosen: list[Quotation], mark: str) -> Digest:
    by_block: dict[Block, dict[int, str]] = {}
    for one in sorted((one for one in chosen if one.turn == turn), key=lambda one: one.block.seq):
        by_block.setdefault(one.block, {})[one.start] = one.text
    texts = [(block, in_their_setting(quoter, block, quoted)) for block, quoted in by_block.items()]
    return Digest(turn, texts[0][0].id, written(quoter, turn, texts, mark))
