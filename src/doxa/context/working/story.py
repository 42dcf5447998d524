"""All that the user said and what the model found, in order. Nothing is called done: the order and the replies tell."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from msgspec import Struct, structs

from doxa import tokens
from doxa.context import wording
from doxa.context.items import Item, Kept
from doxa.context.working import pastes
from doxa.context.working.records import Frame, Quote, Source
from doxa.excerpts import findings
from doxa.excerpts.findings import Sentence

# A message up to this long is never cut. It is left out whole only where the user's words outgrow their share.
WHOLE_CHARS = 2000
_PASTE_TOKENS = 250
# A message under the first length answers the reply before it. A reply under the second is told by its findings.
_SHORT_ANSWER, _SHORT_REPLY = 100, 320
_LABEL_TOKENS, _ID_TOKENS = 5, 10
# A finding loses up to this much weight with age, and half of that after so many replies.
_AGEING, _HALF_AGE = 3.0, 120
_MOST_FINDINGS = 2000

# Findings that outgrow their share are cut back to this much of it.
_AFTER_EVICTION = 0.66
# Messages are left out in batches of this many, so that the start of the section seldom changes.
_BATCH = 16


class Words(Struct, frozen=True, kw_only=True):
    """Something that the user said."""

    quote: Quote
    tokens: int
    # How it was said, where not as a message, and whether `quote` is a stretch of its piece.
    lead: str = ""
    is_verbatim: bool = True
    # The last text of the reply that ended the turn before it.
    follows: Quote | None = None

    @property
    def is_pin(self) -> bool:
        return self.quote.source.piece.is_pin


class Finding(Struct, frozen=True, gc=False):
    source: Source
    sentence: Sentence
    # A correction may start where a finding does. The next step must not take it for that shorter text.
    is_correction: bool = False

    @property
    def key(self) -> str:
        return f"{self.source.block}:{self.sentence.start}" + ":correction" * self.is_correction


@dataclass
class Story:
    words: list[Words] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    corrections: list[Finding] = field(default_factory=list)
    images: list[Source] = field(default_factory=list)
    # The model's last text, unless a call has come since.
    last_reply: Quote | None = None

    def note_words(self, quote: Quote, lead: str = "", is_verbatim: bool = True) -> None:
        size = tokens.estimate(quote.text)
        self.words.append(Words(quote=quote, tokens=size, lead=lead, is_verbatim=is_verbatim, follows=self.last_reply))
        self.last_reply = None

    def note_image(self, source: Source) -> None:
        self.images = [*(image for image in self.images if image.turn == source.turn), source]

    def note_call(self) -> None:
        self.last_reply = None

    def note_reply(self, quote: Quote) -> None:
        self.last_reply = quote if quote.text.strip() else self.last_reply
        self.findings += (Finding(quote.source, sentence) for sentence in findings.ranked(quote.text))
        for start, stop in findings.corrections(quote.text):
            text = findings.plain(quote.text[start:stop])
            taken_back = Sentence(
                text=text, start=start, stop=stop, tokens=tokens.estimate(text), weight=0, is_verdict=True
            )
            self.corrections.append(Finding(quote.source, taken_back, is_correction=True))
        if len(self.findings) > _MOST_FINDINGS:
            best = sorted(self.findings, key=lambda found: -_worth(found, quote.source.turn))[: _MOST_FINDINGS // 2]
            kept = set(map(id, best))
            self.findings = [found for found in self.findings if id(found) in kept]

    def note_reasoning(self, quote: Quote) -> None:
        """Reasoning tries things out, so only what it rules out in so many words counts, and for less than a reply."""
        for sentence in findings.ruled_out(quote.text):
            self.findings.append(Finding(quote.source, structs.replace(sentence, weight=findings.CONCLUSION)))

    def count_lost_pins(self, keys: Collection[str], start: int) -> int:
        """`keys` are those of the items that were written."""
        pins = (said.quote.source for said in self.words if said.is_pin)
        return sum(pin.place < start and pin.block not in keys for pin in pins)

    def last_reply_item(self, frame: Frame, budget: int) -> Item:
        """A short message, such as "do the second", means nothing without the reply before it."""
        said = self.words[-1] if self.words else None
        reply = said.follows if said and len(said.quote.text) < _SHORT_ANSWER else None
        if reply is None or reply.source.place >= frame.start or wording.has_proposed_plan(reply.text):
            return Item.for_window("last reply", "")
        text = frame.redact(reply.text).strip()
        # What a reply offers or asks stands at its end.
        start = len(text) - tokens.head(text[::-1], budget - _PASTE_TOKENS // 5)
        start = (start and text.find("\n", start - 1) + 1) or start
        is_worth_it = len(text) - start > _SHORT_REPLY
        return Item.for_window(
            "last reply", wording.last_reply(reply.source.block, text[start:], start > 0) * is_worth_it
        )

    def word_items(self, frame: Frame, budget: int, task_budget: int) -> list[Item]:
        """The latest message comes first, then pins, the first message, and the rest from the newest back.

        `task_budget` is the part of `budget` that one long message, which sets a task, may take.
        """
        gone = [said for said in self.words if said.quote.source.place < frame.start]
        if not gone:
            return []
        latest = self.words[-1]
        first_rank = [said for said in (latest, *reversed(gone)) if said.is_pin or said is latest]
        first_rank = [said for said in (*first_rank, gone[0]) if said.quote.source.place < frame.start]
        lines: dict[int, Item] = {}
        left = budget
        for said in first_rank:
            if id(said) not in lines and left > (0 if said is latest else budget // 4):
                lines[id(said)] = line = _written(said, frame, min(task_budget, left))
                left -= line.tokens
        rest = [said for said in gone if id(said) not in lines]
        count = len(rest)
        while count and (cost := _cost(rest[count - 1])) <= left:
            count, left = count - 1, left - cost
        count = min(count + -count % _BATCH, max(count, len(rest) - _BATCH))
        written = [*lines.values(), *(_written(said, frame, _PASTE_TOKENS) for said in rest[count:])]
        if count:
            notice = wording.words_left_out(count, rest[count - 1].quote.source.block, frame.recall)
            written.append(_words_item(rest[0].quote.source, [notice], tokens.estimate(notice)))
        for image in self.images:
            if image.place < frame.start and image.turn == latest.quote.source.turn and image.piece.tokens < left:
                written.append(_words_item(image, [Kept(image.mark, image.block)], image.piece.tokens))
                left -= image.piece.tokens
        return written

    def finding_items(self, frame: Frame, budget: int, turn: int) -> Iterator[Item]:
        """While there is room, new findings only join the earlier ones, so the section stays in the engine's cache."""
        gone = [found for found in self.findings if found.source.place < frame.start]
        best = _best(gone, int(budget * _AFTER_EVICTION), turn)
        grown = [found for found in gone if found.source.place < frame.earlier_start and found.key in frame.earlier]
        chosen = [*grown, *(found for found in best if found.source.place >= frame.earlier_start)]
        chosen = chosen if grown and _size(chosen) <= budget else best
        for _, group in groupby(self._with_corrections(chosen, frame.start), lambda found: found.source.block):
            same = list(group)
            source, text = same[0].source, frame.marked(findings.joined([found.sentence.text for found in same]))
            line = wording.finding(source.block, frame.redact(text) if source.piece.has_secret else text)
            keys = tuple(found.key for found in same)
            yield Item(kind="finding", content=(line,), tokens=_size(same), quoted=keys, order=source.place)

    def _with_corrections(self, chosen: list[Finding], start: int) -> list[Finding]:
        """Where the model soon took a quoted reply back, its correction comes too."""
        turns = {found.source.turn for found in chosen if found.sentence.is_verdict}
        quoted = {(found.source.block, found.sentence.start) for found in chosen}
        soon = (one for one in self.corrections if not turns.isdisjoint(range(one.source.turn - 3, one.source.turn)))
        added = [
            one for one in soon if one.source.place < start and (one.source.block, one.sentence.start) not in quoted
        ]
        return (
            sorted([*chosen, *added], key=lambda found: (found.source.place, found.sentence.start)) if added else chosen
        )


def _best(candidates: list[Finding], budget: int, turn: int) -> list[Finding]:
    """In their order. Of equal sentences, the latest."""
    chosen, blocks, texts = set(), set(), set()
    for found in sorted(candidates, key=lambda found: (_worth(found, turn), found.source.place), reverse=True):
        cost = found.sentence.tokens + 1 + (0 if found.source.block in blocks else _ID_TOKENS)
        if cost <= budget and found.sentence.text not in texts:
            budget -= cost
            chosen.add(id(found))
            blocks.add(found.source.block)
            texts.add(found.sentence.text)
    return [found for found in candidates if id(found) in chosen]


def _size(chosen: list[Finding]) -> int:
    return sum(found.sentence.tokens + 1 for found in chosen) + _ID_TOKENS * len({f.source.block for f in chosen})


def _worth(found: Finding, turn: int) -> float:
    age = turn - found.source.turn
    return found.sentence.weight - _AGEING * age / (age + _HALF_AGE)


def _cost(said: Words) -> int:
    size = said.tokens if len(said.quote.text) <= WHOLE_CHARS else _PASTE_TOKENS
    return size + _LABEL_TOKENS


def _written(said: Words, frame: Frame, budget: int) -> Item:
    quote = said.quote
    label = f"\n{wording.speaker('user' if said.lead else quote.source.piece.author, said.lead)}: "
    if not said.is_verbatim:
        text = frame.redact(quote.text)
        text = text if len(text) <= WHOLE_CHARS else text[: tokens.head(text, budget)]
        return _words_item(quote.source, [label, text], tokens.estimate(label + text))
    if said.tokens <= budget or (len(quote.text) <= WHOLE_CHARS and budget == _PASTE_TOKENS):
        return _words_item(quote.source, [label, quote.content()], said.tokens + _LABEL_TOKENS, is_whole=True)
    receipt = wording.paste_is_cut(quote.source.block, len(quote.text), frame.recall)
    spans = pastes.own_words(quote.text, budget - tokens.estimate(receipt))
    content = [part for start, stop in spans for part in (quote.content(start, stop), wording.GAP_LINE)]
    size = sum(tokens.estimate(quote.text[start:stop]) + 4 for start, stop in spans) + tokens.estimate(receipt)
    return _words_item(quote.source, [label, *content[:-1], "\n", receipt], size + _LABEL_TOKENS)


def _words_item(source: Source, content: Sequence[str | Kept], size: int, is_whole: bool = False) -> Item:
    quoted = (source.block,) if is_whole and source.piece.is_pin else ()
    return Item(kind="words", content=tuple(content), tokens=size, quoted=quoted, order=source.place)
