"""Masks: a receipt in a block's place, or a cut around one that keeps the block's ends and its errors."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from operator import eq

from msgspec import structs

from doxa import tokens
from doxa.clients.outputs import telling_lines
from doxa.context import wording
from doxa.context.working.pastes import own_words
from doxa.proxy.window.view import Mask
from doxa.records import Piece

RESULT_TOKENS = 30
_LONGEST_SECRET = 8000
_LINE_CHARS = 400
_GAP_TOKENS = 6
# The lines before and after a failure's report that are kept with it: they name the test, and give the values.
_BEFORE, _AFTER = 2, 4


def receipt_for(piece: Piece, recall: str) -> Mask | None:
    """None where the block is no larger than its receipt, or must stay as it is."""
    receipt = wording.receipt(piece, recall)
    size = tokens.estimate(receipt) + RESULT_TOKENS
    return Mask(receipt, size) if size < piece.tokens and not piece.fixed else None


def cut(piece: Piece, text: str, size: int, recall: str, redact: Callable[[str], str]) -> Mask:
    spare = max(size - tokens.estimate(wording.receipt(piece, recall, len(text))) - RESULT_TOKENS, 24)
    if piece.action == "read" or piece.shape:
        middle = []
    elif piece.is_request:
        middle = own_words(text, min(spare // 2, 600))
    else:
        middle = _errors(text, spare // 2)
    spare -= sum(tokens.estimate(text[start:stop]) + _GAP_TOKENS for start, stop in middle)
    head = tokens.head(text, spare * 3 // 5)
    tail = min(tokens.head(text[: -6 * spare : -1], spare // 3), len(text) - head)
    # Whole lines, where that costs little: half a row reads like another value.
    head = end + 1 if (end := text.rfind("\n", head // 2, head)) >= 0 else head
    tail = len(text) - end - 1 if (end := text.find("\n", len(text) - tail, len(text) - tail // 2)) >= 0 else tail
    middle = [(max(start, head), min(stop, len(text) - tail)) for start, stop in middle]
    # The receipt's offset counts in the archived text, where a secret has another length.
    shown, archived = (redact(text[:stop]) for stop in (head, head + _LONGEST_SECRET))
    cut_at = sum(takewhile(bool, map(eq, shown, archived))) if piece.has_secret else head
    spans = tuple((start, stop) for start, stop in middle if start < stop)
    mask = Mask(wording.receipt(piece, recall, cut_at, has_spans=bool(spans)), 0, head, tail, spans)
    return structs.replace(mask, tokens=tokens.estimate(mask.apply(text)) + RESULT_TOKENS)


def water_level(costs: Sequence[int], room: float) -> int:
    """The largest size such that the costs, each cut to it, fit the room."""
    for count, cost in enumerate(sorted(costs)):
        if cost * (len(costs) - count) > room:
            return int(room / (len(costs) - count))
        room -= cost
    return max(costs, default=0)


def _errors(text: str, budget: int) -> list[tuple[int, int]]:
    """Reports of failure, then the lines around them, then mere words of trouble.

    Of lines that differ only in their numbers the first comes ahead of all repeats, so no flood hides a rare error.
    """
    forms: dict[str, int] = {}
    wanted = []
    for start, stop, is_report in telling_lines(text):
        form = text[start : min(stop, start + _LINE_CHARS)].translate(_NO_DIGITS)
        repeats = forms[form] = forms.get(form, -1) + 1
        wanted.append((repeats, 0 if is_report else 2, start, min(stop, start + _LINE_CHARS)))
        if is_report and not repeats:
            wanted += ((0, 1, *span) for span in _around(text, start, stop))
    kept: dict[int, int] = {}
    for *_, start, stop in sorted(wanted):
        if start not in kept:
            if (budget := budget - tokens.estimate(text[start:stop]) - _GAP_TOKENS) < 0:
                break
            kept[start] = stop
    spans: list[tuple[int, int]] = []
    for start, stop in sorted(kept.items()):
        spans.append((spans.pop()[0] if spans and spans[-1][1] + 1 == start else start, stop))
    return spans


_NO_DIGITS = str.maketrans("", "", "0123456789")


def _around(text: str, start: int, stop: int) -> list[tuple[int, int]]:
    spans = []
    for _ in range(_BEFORE):
        if start > 0:
            end, start = start - 1, text.rfind("\n", 0, start - 1) + 1
            spans.append((start, min(end, start + _LINE_CHARS)))
    for _ in range(_AFTER):
        if stop < len(text):
            begin, stop = stop + 1, (text.find("\n", stop + 1) + 1 or len(text) + 1) - 1
            spans.append((begin, min(stop, begin + _LINE_CHARS)))
    return spans
