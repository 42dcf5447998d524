"""Evidence for a user's message that points at something which has left the prompt. By words alone, to be quick."""

import re
from collections.abc import Collection
from itertools import islice

from msgspec import Struct, structs

from doxa import tokens
from doxa.records import BLOCK_ID, Block, Hit
from doxa.search import queries
from doxa.search.hits import excerpt, to_hits
from doxa.search.index import Index, bounded
from doxa.search.lexical import Weights
from doxa.search.scores import Match, Ranking
from doxa.search.terms import query_terms, telling_words, terms
from doxa.store import Transaction, blocks, subjects

# Words with which people point back. They say that something is wanted, not what, except as in "which port did".
_POINTING = re.compile(
    r"\b(?:earlier|before|previous(?:ly)?|a while (?:ago|back)|ago|again|once more|remind|remember|recall"
    r"|forgot(?:ten)?|original(?:ly)?|at the (?:start|beginning)|back (?:then|when)|last time|first version|used to"
    r"|mention(?:ed)?|said|told|saw|decided?|agreed?|discuss(?:ed)?|talked"
    r"|(?:what|which|where|when|why|who|how)\b(?P<wanted>(?: \w+){0,3}) (?:was|were|did|had))\b",
    re.I,
)
_ASKING = re.compile(r"[?？]|\b(?:what|which|where|when|who|show|tell|quote|find)\b", re.I)
_CHATTER = re.compile(
    r"\b(?:please|exact(?:ly)?|tell|show|quote|give|say|something|thing|somewhere|line|part|bit|ok|okay|hey|btw|about"
    r"|know|need|want|look(?:ed)? like|came up|there|find|details?|mentions|hm+|um+|alright|anyway|now|still)\b",
    re.I,
)
_QUESTION = re.compile(
    r"(?<![^.!?\n])(?:(?:[^.!?\n]|\.\w)*+\?|[ ]*(?:please )?(?:remind|tell|show|give) me\b[^.!?\n]*)", re.IGNORECASE
)
_QUOTED = re.compile(r"`([^`\n]{2,500})`|\"([^\"\n]{2,500})\"")
_PATH = re.compile(r"(?<![\w./~-])[\w./~-]*\w\.[A-Za-z]\w{0,7}\b")
_NAME = re.compile(r"\b(?:[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]+)+|[A-Za-z]\w*_\w+|[A-Z]{2,}-\d+)\b")
_FIRST = re.compile(r"\b(?:first|original(?:ly)?|initial(?:ly)?|before)\b", re.I)
# The share of a message's words that a passage must hold, and their weight in units of a word that occurs once.
_NEEDED = {"pointing": (0.4, 0.55), "asking": (0.7, 0.7), "telling": (0.85, 1.5)}
_SHORT_WORDS, _QUOTING_WORDS = 12, 3
_DEPTH = 100
_LOOKED_AT = 10
_ANSWERED = 0.6
_NEAR_BEST = 0.8
_MAX_HITS = 3
_MAX_NAMED = 8
_MAX_MESSAGE_CHARS = 2000
# What a hit's heading and fence take.
_OVERHEAD_TOKENS = 30


def evidence(index: Index, message: str, thread: str, live: Collection[str], budget: int) -> list[Hit]:
    """Hits whose `passage`s fit in about `budget` tokens together. Empty unless something is clearly wanted.

    `live` has the ids of the blocks that the prompt shows in full, and of the message itself. A block that the message
    names by id always comes first.
    """
    ids = list(dict.fromkeys(BLOCK_ID.findall(message)))[:_MAX_NAMED]
    message = bounded(message, _MAX_MESSAGE_CHARS)
    mood = "pointing" if _POINTING.search(message) else "asking" if _ASKING.search(message) else "telling"
    query = _CHATTER.sub(" ", _POINTING.sub(r" \g<wanted> ", BLOCK_ID.sub(" ", message)))
    if mood == "telling" and not ids and len(query_terms(query)) < 2 and not _NAME.search(message):
        return []  # One plain word, as in "continue", never weighs enough.
    ranking = index.rank(query, _DEPTH, words_only=True)
    with index.db.read() as tx:
        by_id = blocks.get(tx, index.space, ids)
        found = {by_id[block_id]: by_id[block_id].readable for block_id in ids if block_id in by_id}
        if not found:
            named = _by_subject(tx, index.space, message) if mood == "pointing" else []
            found = {block: block.readable for block in named if block.id not in live}
            # A ranking by stop words alone points nowhere.
            by_words = _by_words(tx, index.space, ranking, message, mood, thread, live) if telling_words(query) else []
            found |= {block: passage for block, passage in by_words if block not in found}
            found = dict(islice(found.items(), max(1, min(_MAX_HITS, budget // 100))))
        hits = to_hits(tx, index.space, found)
    return _fit(hits, ranking.weights.idf, budget)


def _by_subject(tx: Transaction, space: str, message: str) -> list[Block]:
    """The latest output of a command that the message quotes, or the first version of a file that it asks for."""
    quoted = [one or other for one, other in _QUOTED.findall(message)[:_MAX_NAMED]]
    found = [block for command in quoted for block in subjects.of_command(tx, space, command, 1)]
    if _FIRST.search(message):
        found += [block for path in _PATH.findall(message)[:2] for block in subjects.of_path(tx, space, path, 1)]
    return found


class _Candidate(Struct, frozen=True):
    block: Block
    passage: str
    matched: frozenset[str]
    # The weight of the message's words in the passage, where those on its best line count double.
    weight: float
    # The message's terms on that line.
    line: frozenset[str]


def _candidates(tx: Transaction, space: str, matches: list[Match], weights: Weights) -> list[_Candidate]:
    """A closer look at the passages that hold most of the message, best first."""
    matches = sorted(matches, key=lambda match: -weights.of(match.matched))[:_LOOKED_AT]
    found = blocks.by_seq(tx, space, [match.place.seq for match in matches])
    candidates = []
    for match in matches:
        if (block := found.get(match.place.seq)) and not block.forgotten:
            passage = block.passage(match.start, match.stop)
            # Where a question holds the words, somebody asked it before.
            stated = _QUESTION.sub("", passage) if block.kind == "text" else passage
            lines = [match.matched.intersection(terms(line)) for line in stated.split("\n")]
            matched = match.matched if stated == passage else frozenset[str]().union(*lines)
            line = max(lines, key=weights.of)
            candidates.append(_Candidate(block, passage, matched, (weights.of(matched) + weights.of(line)) / 2, line))
    return sorted(candidates, key=lambda candidate: -candidate.weight)


def _by_words(
    tx: Transaction, space: str, ranking: Ranking, message: str, mood: str, thread: str, live: Collection[str]
) -> list[tuple[Block, str]]:
    """The passages that hold enough of the message, and more of it than anything that the prompt still shows."""
    weights = ranking.weights
    matches = [match for match in ranking.matches if not match.second_hand and match.place.speaker != "system"]
    if queries.is_about_the_user(message):
        matches = [match for match in matches if match.place.author == "user"]
    # A name that the prompt no longer has anywhere is reason enough, unless it is one of many things pasted.
    said = weights.idf.keys() & {term for word in telling_words(message) for term in terms(word)[:1]}
    is_short = len(said) <= _SHORT_WORDS
    names = {terms(name)[0] for name in _NAME.findall(message) if is_short or mood != "telling"}
    share, rarity = _NEEDED[mood]

    def may_be_clear(held: frozenset[str]) -> bool:
        return bool(held & names) or weights.share(held) >= share or (is_short and len(held & said) >= _QUOTING_WORDS)

    # Most messages end here, before any block is read.
    if not any(may_be_clear(match.matched) for match in matches if match.place.id not in live):
        return []
    shown, gone = (
        [
            candidate
            for candidate in _candidates(tx, space, [m for m in matches if (m.place.id in live) == side], weights)
            # The message is archived too, and matches itself.
            if not (candidate.block.speaker == "user" and _is_same(candidate.block.text, message))
        ]
        for side in (True, False)
    )
    lost = names.difference(*(candidate.matched for candidate in shown))
    bar = max((candidate.weight for candidate in shown), default=0.0)

    def is_clear(candidate: _Candidate) -> bool:
        covers = weights.share(candidate.matched) >= share and candidate.weight >= rarity * weights.rarest
        # Whatever the wording around them, several words that stand on one line are seldom chance.
        quotes = is_short and len(candidate.line & said) >= _QUOTING_WORDS and candidate.weight >= weights.rarest
        return candidate.weight > bar and (covers or quotes)

    # What the user said, and the prompt still shows, needs no evidence beside it.
    if any(c.block.speaker == "user" and weights.share(c.matched) >= _ANSWERED for c in shown) and not lost:
        return []
    clear = [candidate for candidate in gone if candidate.matched & lost] or list(filter(is_clear, gone))
    clear.sort(key=lambda candidate: (-candidate.weight, candidate.block.thread != thread))
    distinct: dict[str, Block] = {}
    for candidate in clear:
        if candidate.weight >= _NEAR_BEST * clear[0].weight:
            distinct.setdefault(candidate.passage, candidate.block)
    return [(block, passage) for passage, block in distinct.items()]


def _is_same(text: str, message: str) -> bool:
    return message.strip()[:200] in text or (len(text) > 20 and text.strip() in message)


def _fit(hits: list[Hit], weights: dict[str, float], budget: int) -> list[Hit]:
    fitted = []
    for place, hit in enumerate(hits):
        room = max(0, budget // (len(hits) - place) - _OVERHEAD_TOKENS - tokens.estimate(hit.notice))
        passage = hit.passage
        if (size := tokens.head(passage, room)) < len(passage):
            passage = excerpt(passage[:50_000], weights, size)
            passage = passage[: tokens.head(passage, room)]
        budget -= tokens.estimate(passage + hit.notice) + _OVERHEAD_TOKENS
        fitted.append(structs.replace(hit, passage=passage))
    return fitted
