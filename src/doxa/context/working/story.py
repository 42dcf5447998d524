"""All that the user said and what the model found, in order. Nothing is called done: the order and the replies tell."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from msgspec import Struct, structs

from doxa import tokens
from doxa.clients.messages import is_pin
from doxa.context import wording
from doxa.context.items import Kept, Section
from doxa.context.working import pastes
from doxa.context.working.records import Frame, Quote, Source
from doxa.excerpts import findings
from doxa.excerpts.findings import Sentence

STORY = "conversation"
# A message up to this long is never cut. It is left out whole only where the user's words outgrow their share.
WHOLE_CHARS = 2000
_PASTE_TOKENS = 250
# A message under the first length answers the reply before it. A reply under the second is told by its findings.
_SHORT_ANSWER, _SHORT_REPLY = 100, 320
_LABEL_TOKENS, _ID_TOKENS = 5, 10
# A finding loses up to this much weight with age, and half of that after so many replies.
_AGEING, _HALF_AGE = 3.0, 120
# For a later thread, what stood at the end counts most.
_HALF_AGE_LATER = 30
_FINAL_REQUESTS = 4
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
        return is_pin(self.quote.text)


class Finding(Struct, frozen=True, gc=False):
    source: Source
    sentence: Sentence


class Shares(Struct, frozen=True, kw_only=True):
    """Tokens for all of the user's words, for one long message that sets a task, and for the findings."""

    words: int
    task: int
    findings: int


class Earlier(Struct, frozen=True):
    """The section as the last step wrote it, for the messages before `start`."""

    text: str
    start: int


class _Line(Struct, frozen=True):
    place: int
    content: list[str | Kept]
    tokens: int


@dataclass
class Story:
    words: list[Words] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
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
        if len(self.findings) > _MOST_FINDINGS:
            best = sorted(self.findings, key=lambda found: -_worth(found, quote.source.turn))[: _MOST_FINDINGS // 2]
            kept = set(map(id, best))
            self.findings = [found for found in self.findings if id(found) in kept]

    def note_reasoning(self, quote: Quote) -> None:
        """Reasoning tries things out, so only what it rules out in so many words counts, and for less than a reply."""
        for sentence in findings.ruled_out(quote.text):
            self.findings.append(Finding(quote.source, structs.replace(sentence, weight=findings.CONCLUSION)))

    def section(self, frame: Frame, shares: Shares, turn: int, earlier: Earlier) -> Section:
        lines = self._words(frame, shares)
        found = self._findings(frame, shares.findings, turn, earlier)
        # A turn that no finding speaks of must still show that it was answered.
        told = {line.place for line in found}
        shown = {line.place for line in lines}
        for reply in (
            said.follows for said in self.words if said.quote.source.place in shown or frame.shows(said.quote.source)
        ):
            if reply and reply.source.place < frame.start and reply.source.place not in told:
                found.append(_Line(reply.source.place, [wording.replied(reply.source.block)], _ID_TOKENS + 2))
        lines = sorted(lines + found, key=lambda line: line.place)
        content = [part for line in lines for part in ("\n", *line.content)]
        size = tokens.estimate(wording.STORY) + sum(line.tokens for line in lines)
        return Section(STORY, (wording.STORY, *content), size) if lines else Section.of(STORY, "")

    def ending(self, frame: Frame, shares: Shares, turn: int) -> str:
        """The first and the final requests, with the best findings. The findings get what the words leave."""
        said = [words for words in self.words if not words.is_pin]
        if not said and turn <= len(self.words):
            return ""  # Pins are listed apart, and the model only acknowledged them.
        lines, left = list[_Line](), shares.words
        for words in {id(one): one for one in (*said[-1:], *said[:1], *reversed(said[-_FINAL_REQUESTS:]))}.values():
            if (line := _written(words, frame, min(shares.task, _PASTE_TOKENS - 1))).tokens <= left:
                lines.append(line)
                left -= line.tokens
        budget = int((shares.findings - shares.words + left) / _AFTER_EVICTION)
        lines += self._findings(frame, budget, turn, Earlier("", 0), _HALF_AGE_LATER)
        in_order = sorted(lines, key=lambda line: line.place)
        return "\n".join("".join(map(str, line.content)).strip() for line in in_order)

    def count_lost_pins(self, handoff: Sequence[Section], start: int) -> int:
        text = "".join(section.text for section in handoff if section.name == STORY)
        pins = [said.quote for said in self.words if said.is_pin and said.quote.source.place < start]
        return sum(pin.text not in text and not pin.source.piece.has_secret for pin in pins)

    def last_reply_section(self, frame: Frame, budget: int) -> Section:
        """A short message, such as "do the second", means nothing without the reply before it."""
        said = self.words[-1] if self.words else None
        reply = said.follows if said and len(said.quote.text) < _SHORT_ANSWER else None
        if reply is None or reply.source.place >= frame.start or wording.has_proposed_plan(reply.text):
            return Section.of("last reply", "")
        text = frame.redact(reply.text).strip()
        # What a reply offers or asks stands at its end.
        start = len(text) - tokens.head(text[::-1], budget - _PASTE_TOKENS // 5)
        start = (start and text.find("\n", start - 1) + 1) or start
        is_worth_it = len(text) - start > _SHORT_REPLY
        return Section.of("last reply", wording.last_reply(reply.source.block, text[start:], start > 0) * is_worth_it)

    def _words(self, frame: Frame, shares: Shares) -> list[_Line]:
        """The latest message comes first, then pins, the first message, and the rest from the newest back."""
        gone = [said for said in self.words if said.quote.source.place < frame.start]
        if not gone:
            return []
        latest = self.words[-1]
        first_rank = [said for said in (latest, *reversed(gone)) if said.is_pin or said is latest]
        first_rank = [said for said in (*first_rank, gone[0]) if said.quote.source.place < frame.start]
        lines: dict[int, _Line] = {}
        left = shares.words
        for said in first_rank:
            if id(said) not in lines and left > (0 if said is latest else shares.words // 4):
                lines[id(said)] = line = _written(said, frame, min(shares.task, left))
                left -= line.tokens + _ID_TOKENS
        rest = [said for said in gone if id(said) not in lines]
        count = len(rest)
        while count and (cost := _cost(rest[count - 1])) <= left:
            count, left = count - 1, left - cost
        count = min(count + -count % _BATCH, max(count, len(rest) - _BATCH))
        written = [*lines.values(), *(_written(said, frame, _PASTE_TOKENS) for said in rest[count:])]
        if count:
            notice = wording.words_left_out(count, rest[count - 1].quote.source.block, frame.recall)
            written.append(_Line(rest[0].quote.source.place, [notice], tokens.estimate(notice)))
        for image in self.images:
            if image.place < frame.start and image.turn == latest.quote.source.turn and image.piece.tokens < left:
                written.append(_Line(image.place, [Kept(image.mark, image.block)], image.piece.tokens))
                left -= image.piece.tokens
        return written

    def _findings(
        self, frame: Frame, budget: int, turn: int, earlier: Earlier, half_age: int = _HALF_AGE
    ) -> list[_Line]:
        """While there is room, new findings only join the earlier ones, so the section stays in the engine's cache."""
        gone = [found for found in self.findings if found.source.place < frame.start]
        best = _best(gone, int(budget * _AFTER_EVICTION), turn, half_age)
        grown = _among([found for found in gone if found.source.place < earlier.start], earlier.text)
        grown += [found for found in best if found.source.place >= earlier.start]
        chosen = grown if earlier.text and _size(grown) <= budget else best
        lines = []
        for _, group in groupby(chosen, lambda found: found.source.block):
            same = list(group)
            source, text = same[0].source, _joined([found.sentence.text for found in same])
            line = wording.finding(source.block, frame.redact(text) if source.piece.has_secret else text)
            lines.append(_Line(source.place, [line], _size(same)))
        return lines


def _best(candidates: list[Finding], budget: int, turn: int, half_age: int) -> list[Finding]:
    """In their order. Of equal sentences, the latest."""
    chosen, blocks, texts = set(), set(), set()
    for found in sorted(
        candidates, key=lambda found: (_worth(found, turn, half_age), found.source.place), reverse=True
    ):
        cost = found.sentence.tokens + 1 + (0 if found.source.block in blocks else _ID_TOKENS)
        if cost <= budget and found.sentence.text not in texts:
            budget -= cost
            chosen.add(id(found))
            blocks.add(found.source.block)
            texts.add(found.sentence.text)
    return [found for found in candidates if id(found) in chosen]


def _among(candidates: list[Finding], section: str) -> list[Finding]:
    """Those that a written section quotes."""
    quoted = []
    for block, own in groupby(candidates, lambda found: found.source.block):
        line = section.partition(wording.finding(block, ""))[2].partition("\n")[0]
        quoted += [found for found in own if found.sentence.text in line]
    return quoted


def _size(chosen: list[Finding]) -> int:
    return sum(found.sentence.tokens + 1 for found in chosen) + _ID_TOKENS * len({f.source.block for f in chosen})


def _joined(sentences: list[str]) -> str:
    """One that has no full stop, such as an item of a list, must not run into the next."""
    return " ".join(text if text.endswith((".", "!", "。", "！")) else text + " …" for text in sentences)


def _worth(found: Finding, turn: int, half_age: int = _HALF_AGE) -> float:
    age = turn - found.source.turn
    return found.sentence.weight - _AGEING * age / (age + half_age)


def _cost(said: Words) -> int:
    size = said.tokens if len(said.quote.text) <= WHOLE_CHARS else _PASTE_TOKENS
    return size + _LABEL_TOKENS + (_ID_TOKENS if said.follows else 0)


def _written(said: Words, frame: Frame, budget: int) -> _Line:
    quote = said.quote
    label = wording.user_label(said.lead)
    if not said.is_verbatim:
        text = frame.redact(quote.text)
        text = text if len(text) <= WHOLE_CHARS else text[: tokens.head(text, budget)]
        return _Line(quote.source.place, [label, text], tokens.estimate(label + text))
    if said.tokens <= budget or (len(quote.text) <= WHOLE_CHARS and budget == _PASTE_TOKENS):
        return _Line(quote.source.place, [label, quote.content()], said.tokens + _LABEL_TOKENS)
    receipt = wording.paste_is_cut(quote.source.block, len(quote.text), frame.recall)
    spans = pastes.own_words(quote.text, budget - tokens.estimate(receipt))
    content = [part for start, stop in spans for part in (quote.content(start, stop), wording.GAP_LINE)]
    size = sum(tokens.estimate(quote.text[start:stop]) + 4 for start, stop in spans) + tokens.estimate(receipt)
    return _Line(quote.source.place, [label, *content[:-1], "\n", receipt], size + _LABEL_TOKENS)
