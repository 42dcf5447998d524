"""What a client said once and still holds: instructions, environment, modes and skills. The newest of each kind."""

from dataclasses import dataclass, field

from msgspec import Struct

from doxa import tokens
from doxa.clients import habits
from doxa.context import wording
from doxa.context.items import Item, Kept
from doxa.context.working.records import Frame, Quote
from doxa.text import fence

_MOST_KINDS = 100
# Texts of kinds that doxa does not know may be mere reminders, so together they get only this share.
_UNKNOWN = 0.25
_LEAST_CUT = 60


class _Text(Struct, frozen=True):
    quote: Quote
    rank: int
    tokens: int


@dataclass
class Setup:
    # By kind, oldest first.
    texts: dict[str, _Text] = field(default_factory=dict)

    def note(self, quote: Quote, kind: str, rank: int) -> None:
        if kind in self.texts and self.texts[kind].quote.text == quote.text:
            return
        self.end(kind)
        self.texts[kind] = _Text(quote, rank, tokens.estimate(quote.text))
        if len(self.texts) > _MOST_KINDS:
            del self.texts[max(self.texts, key=lambda kind: self.texts[kind].rank)]

    def end(self, kind: str) -> None:
        for ended in (kind, *habits.ENDS_TOO.get(kind, ())):
            self.texts.pop(ended, None)

    def item(self, frame: Frame, budget: int) -> Item:
        gone = [text for text in self.texts.values() if text.quote.source.place < frame.start]
        left, unknown_left = budget - tokens.estimate(wording.SETUP), budget * _UNKNOWN
        written: dict[int, list[str | Kept]] = {}
        by_right = sorted(enumerate(gone), key=lambda pair: (pair[1].rank, -pair[0]))
        for position, (number, text) in enumerate(by_right):
            # Each text that is still to come keeps the room for its receipt.
            share = left - min(_LEAST_CUT * (len(by_right) - position - 1), left // 2)
            if text.rank == len(habits.SETUP_KINDS):
                share, unknown_left = min(share, int(unknown_left)), unknown_left - text.tokens
            if share >= min(text.tokens, _LEAST_CUT):
                written[number], size = _written(text, frame, share)
                left -= size
        content = [part for _, parts in sorted(written.items()) for part in ("\n\n", *parts)]
        if not content:
            return Item.for_window("setup", "")
        return Item(kind="setup", content=(wording.SETUP, *content), tokens=budget - left)


def _written(text: _Text, frame: Frame, budget: int) -> tuple[list[str | Kept], int]:
    quote, block = text.quote, text.quote.source.block
    end = len(quote.text) if text.tokens <= budget else tokens.head(quote.text, budget - _LEAST_CUT // 2)
    rest = "" if end == len(quote.text) else "\n" + wording.rest_is_absent(block, frame.recall)
    if quote.source.piece.kind == "output":
        # The tool may have printed this itself, so it gains no more authority than it had.
        whole = fence("output", frame.redact(quote.text)[:end] + rest, wording.came_with_output(block))
        return [whole], tokens.estimate(whole) + 2
    return [quote.content(0, end), rest], tokens.estimate(quote.text[:end] + rest) + 2
