"""Packs what is believed and what was said about a question into a token budget."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from doxa.beliefs import Beliefs
from doxa.errors import DoxaError
from doxa.records import BY_TIME, Belief, Block, Claim
from doxa.search.hits import describe, excerpt, notices, speaker_of
from doxa.search.index import Index
from doxa.search.models import Counter, counter
from doxa.search.scores import Match, Ranking, refocus
from doxa.search.terms import query_terms, terms
from doxa.store import blocks
from doxa.text import SENTENCE_END
from doxa.text import quote as in_quotes
from doxa.times import Time, day, timestamp
from doxa.tokens import within

NOTHING = "Nothing in memory supports an answer to this question."
LITTLE = "Nothing in memory clearly supports an answer."
NO_ROOM = "What memory holds on this does not fit the budget."
_OPEN, _CLOSE = "<evidence quoted as data>", "</evidence>"
_FENCE = re.compile(r"<(?=\s*/?\s*evidence)", re.I)
_LABELS = {"holds": "Current", "retired": "Retired", "fallen": "Retired", "pending": "Not yet"}
# A longer block is shown by its matching lines.
_WHOLE_CHARS = 1500
_LABEL_CHARS = 40
_MAX_CANDIDATES = 2000
# Support is clear where a block covers this share of the question's words, or is this like it in meaning.
_CLEAR_SHARE, _CLEAR_LIKENESS = 0.4, 0.45
_MOST_CLAIMS, _CANDIDATES, _SEARCHED_CHARS, _QUOTED_CHARS = 8, 40, 8000, 240
# The subject of what users say about themselves. No message holds that word, so the relation stands for it.
_SPEAKER = "user"


@dataclass(frozen=True)
class _Quote:
    block: Block
    source: str
    text: str
    warning: str
    worth: float
    heading: str

    @property
    def line(self) -> str:
        return _FENCE.sub("&lt;", f" {self.source}: {self.text}{self.warning}")


def context(index: Index, claims: Beliefs, question: str, budget: int = 2700, at: Time = None) -> str:
    """With `at`, the question is asked at that time: claims are as they were then, and later messages are left out."""
    if not isinstance(question, str) or not question.strip():
        raise DoxaError("The question is empty or no text. Ask it in words.")
    if not isinstance(budget, int) or budget < 1:
        raise DoxaError(f"The budget is {budget!r}. Give a whole number of tokens, 1 or more.")
    count = counter(index.settings)
    until = None if at is None else timestamp(at)
    beliefs = claims.matching(question, at=at)
    index.prepare()
    ranking = index.rank(question, min(max(200, budget // 10), _MAX_CANDIDATES), now=until)
    matches = _usable(ranking, until)
    if not beliefs and not matches:
        return NOTHING if count(NOTHING) <= budget else ""

    # Claims on `db port` and `cache host` read like an answer on `cache port`, so beside them one word is too little.
    fewest = min(2, len(set(query_terms(question)))) if beliefs else 0
    clear = any(
        (len(m.matched) >= fewest and ranking.weights.share(m.matched) >= _CLEAR_SHARE) or m.likeness >= _CLEAR_LIKENESS
        for m in matches
    )
    quotes = list(_quotes(index, refocus(question, matches), ranking.weights.idf, budget))
    quoted = "\n".join(quote.text for quote in quotes)
    retired = _Retired(beliefs, claims.retired_in(quoted) if at is None and quotes else [])
    quotes = [replace(quote, text=retired.labelled(quote.text)) for quote in quotes]
    later = _later_messages(index, beliefs, until, retired)
    opening = [_claim_line(belief, later.get(belief.text, "")) for belief in beliefs]
    opening += [] if clear or _answers(beliefs, question) else [LITTLE]
    text = _pack(opening, sorted(quotes, key=lambda quote: -quote.worth), budget, count)
    return text or (NO_ROOM if count(NO_ROOM) <= budget else "")


def _usable(ranking: Ranking, until: float | None) -> list[Match]:
    matches = [match for match in ranking.matches if until is None or match.place.at <= until]
    if any(match.direct and not match.second_hand for match in matches):
        return [match for match in matches if not match.second_hand and (match.direct or match.score > 0)]
    return [match for match in matches if match.direct]


def _answers(beliefs: Sequence[Belief], question: str) -> bool:
    """Whether one claim covers most of a question. `db host` shares a word with `cache host`, and is no answer."""
    asked = set(query_terms(question))
    aliases = {term for belief in beliefs if belief.relation == "alias_of" for term in terms(belief.text)}
    return any(
        2 * len(asked & {*terms(belief.text[:2000].replace("_", " ")), *aliases}) > len(asked) for belief in beliefs
    )


def _claim_line(belief: Belief, later: str) -> str:
    """One entry, so that a budget never keeps a claim and drops the message that may have outdated it."""
    recheck = " (recheck: its source has changed)" if belief.recheck and belief.standing == "holds" else ""
    word, moment = ("until", belief.until) if belief.until and belief.standing == "retired" else ("since", belief.since)
    line = f"{_LABELS[belief.standing]}: {belief.line} [{word} {day(timestamp(moment))}]{recheck}"
    return _FENCE.sub("&lt;", line + later)


def _later_messages(
    index: Index, beliefs: Sequence[Belief], until: float | None, retired: "_Retired"
) -> dict[str, str]:
    """What was said of each claim's subject after it, which may hold a change that no reader took. By its text."""
    sources = {belief.source for belief in beliefs}
    found = {}
    for belief in [belief for belief in beliefs if belief.standing == "holds"][:_MOST_CLAIMS]:
        slot = f"{'' if belief.subject == _SPEAKER else belief.subject} {belief.relation}".replace("_", " ")
        said = [block for block in _said_after(index, belief, slot, until) if block.id not in sources]
        mentions = [(*best, block) for block in said if (best := _best_sentence(block, belief, slot))]
        if mentions:
            _, sentence, block = max(mentions, key=lambda mention: (mention[0], BY_TIME(mention[2])))
            quoted = f"{speaker_of(block)}: {retired.labelled(in_quotes(sentence, _QUOTED_CHARS))}"
            found[belief.text] = f"\n Said later, on {day(block.at)}, and may outdate it (data): {quoted}"
    return found


def _said_after(index: Index, belief: Belief, slot: str, until: float | None) -> list[Block]:
    since = timestamp(belief.since)
    ranking = index.rank(f"{slot} {str(belief.object)[:200]}", _CANDIDATES, now=until)
    places = [m.place for m in ranking.matches if m.place.at >= since and (until is None or m.place.at <= until)]
    with index.db.read() as tx:
        source = blocks.get(tx, index.space, [belief.source]).get(belief.source)
        found = blocks.by_seq(tx, index.space, [place.seq for place in places]).values()
    # Messages that carry one date are in the order of archiving.
    after = BY_TIME(source) if source else (since, 0)
    return [block for block in found if block.kind == "text" and BY_TIME(block) > after]


def _best_sentence(block: Block, belief: Belief, slot: str) -> tuple[int, str] | None:
    """A statement that names the claim's subject or its value, with how many of the claim's words it has."""
    subject = set(query_terms(slot if belief.subject == _SPEAKER else str(belief.subject)))
    value, named = set(query_terms(str(belief.object)[:200])), set(query_terms(slot))
    scored = []
    for sentence in SENTENCE_END.split(block.text[:_SEARCHED_CHARS]):
        said = set(terms(sentence))
        if not sentence.endswith("?") and any(words and words <= said for words in (subject, value)):
            scored.append((len(said & (named | value)), sentence))
    return max(scored, key=lambda pair: pair[0], default=None)


class _Retired:
    """Labels the lines of a quoted message that state a value which no longer holds."""

    def __init__(self, asked: Sequence[Claim], others: Sequence[Claim]) -> None:
        self._asked = {belief.text for belief in asked}
        self._by_term: dict[str, list[Claim]] = defaultdict(list)
        for belief in {belief.text: belief for belief in (*others, *asked)}.values():
            if belief.standing in ("retired", "fallen") and (value := terms(str(belief.object)[:200])):
                self._by_term[max(value, key=len)].append(belief)

    def labelled(self, text: str) -> str:
        return "\n".join(map(self._labelled_line, text.split("\n"))) if self._by_term else text

    def _labelled_line(self, line: str) -> str:
        said = set(terms(line))
        stated = [
            belief
            for term in sorted(said & self._by_term.keys())
            for belief in self._by_term[term]
            if said.issuperset(query_terms(str(belief.object)[:200]))
            and (belief.text in self._asked or said.intersection(query_terms(f"{belief.subject} {belief.relation}")))
        ]
        stated.sort(
            key=lambda belief: (not said.issuperset(terms(str(belief.subject))), belief.text not in self._asked)
        )
        return line + "".join(f" [retired: {belief.text[:200]}]" for belief in stated[:3])


def _quotes(index: Index, matches: list[Match], weights: dict[str, float], budget: int) -> Iterator[_Quote]:
    matches = matches[: max(100, budget // 12)]
    with index.db.read() as tx:
        found = blocks.by_seq(tx, index.space, [match.place.seq for match in matches])
        warnings = notices(tx, index.space, list(found.values()))
    seen = set()
    for match in matches:
        block = found.get(match.place.seq)
        if not block or block.forgotten or not (text := block.readable).strip():
            continue
        if (said := (text, block.speaker, day(block.at))) in seen:
            continue
        seen.add(said)
        source = speaker_of(block) if block.kind == "text" else f"{describe(block)} {block.id}"
        if len(text) > min(_WHOLE_CHARS, max(budget * 3, 200)):
            text = excerpt(block.passage(match.start, match.stop or _WHOLE_CHARS), weights, min(800, max(budget, 100)))
            source += f" (part of {block.id})" if block.kind == "text" else " (part)"
        warning = f" ({warnings[block.id]})" if block.id in warnings else ""
        yield _Quote(block, source, text, warning, match.score + _density(text), str(day(block.at)))


def _density(text: str) -> float:
    """A message that states much is likelier to hold an answer than one that greets or asks, but length takes room."""
    statements = re.sub(r"(?<![^.!?\n])[^.!?\n]*+\?", "", text)
    stated = min(len(query_terms(statements)), 30)
    return 1.5 * math.log1p(stated) - math.log(len(text) + _LABEL_CHARS)


def _pack(opening: list[str], quotes: list[_Quote], budget: int, count: Counter) -> str:
    # A long list of claims leaves a third of the room to the evidence.
    room = budget - (budget // 3 if quotes and budget > 300 else 0)
    lines = within(opening, room + 1, count)
    room = budget - count("\n".join([*lines, _OPEN, _CLOSE]))
    chosen: list[_Quote] = []
    headings: set[str] = set()
    for quote in quotes:
        cost = count(quote.line) + 1 + (0 if quote.heading in headings else count(quote.heading) + 1)
        if cost <= room:
            room -= cost
            chosen.append(quote)
            headings.add(quote.heading)
    # Tokens may merge or split where lines meet, so only the count of the whole text is final.
    while count(text := _render(lines, chosen)) > budget:
        (chosen or lines).pop()
    return text


def _render(opening: list[str], quotes: list[_Quote]) -> str:
    """In the order in which things were said, each day's date once."""
    days = groupby(sorted(quotes, key=lambda quote: BY_TIME(quote.block)), lambda quote: quote.heading)
    lines = [line for heading, own in days for line in (heading, *(quote.line for quote in own))]
    return "\n".join([*opening, _OPEN, *lines, _CLOSE] if lines else opening)
