"""Evidence for a user's message that points at something which has left the prompt. By words alone, to be quick."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from doxa import tokens
from doxa.memory.space import Space
from doxa.records import BLOCK_ID, Block, Hit
from doxa.search import Match, excerpt, to_hits
from doxa.search.lexical import Weights
from doxa.search.terms import terms
from doxa.store import Transaction, blocks

# Words with which people point back. They say that something is wanted, not what.
_POINTING = re.compile(
    r"\b(?:earlier|before|previous(?:ly)?|a while (?:ago|back)|ago|again|remind|remember|recall|forgot(?:ten)?"
    r"|original(?:ly)?|at the (?:start|beginning)|back (?:then|when)|last time|first version|used to"
    r"|mention(?:ed)?|said|told|saw|decided?|agreed?|discuss(?:ed)?|talked"
    r"|(?:what|which|where|when|why|who|how)\b(?: \w+){0,3} (?:was|were|did|had))\b",
    re.I,
)
_ASKING = re.compile(r"[?？]|\b(?:what|which|where|when|who|show|tell|quote|find)\b", re.I)
_CHATTER = re.compile(
    r"\b(?:please|exact(?:ly)?|tell|show|quote|give|say|something|thing|somewhere|line|part|bit|ok|okay|hey|btw|about"
    r"|know|need|want|look(?:ed)? like|came up|there)\b",
    re.I,
)
_QUOTED = re.compile(r"`([^`\n]{2,500})`|\"([^\"\n]{2,500})\"")
_PATH = re.compile(r"(?<![\w./~-])[\w./~-]*\w\.[A-Za-z]\w{0,7}\b")
_FIRST = re.compile(r"\b(?:first|original(?:ly)?|initial(?:ly)?|before)\b", re.I)
# The share of a message's words that a passage must hold, and their weight in units of a word that occurs once.
_NEEDED = {"pointing": (0.4, 0.55), "asking": (0.7, 0.8), "telling": (0.85, 1.5)}
_DEPTH = 60
_MAX_HITS = 3
_MAX_NAMED = 8
_MAX_MESSAGE_CHARS = 2000
# What a hit's heading and fence take.
_OVERHEAD_TOKENS = 30


def evidence(space: Space, message: str, thread: str, live: Collection[str], budget: int) -> list[Hit]:
    """Hits whose `passage`s fit in about `budget` tokens together. Empty unless something is clearly wanted.

    `live` has the ids of the blocks that the prompt shows in full, and of the message itself. A block that the message
    names by id always comes first.
    """
    ids = list(dict.fromkeys(BLOCK_ID.findall(message)))[:_MAX_NAMED]
    if len(message) > _MAX_MESSAGE_CHARS:  # the request stands before or after what was pasted
        message = message[: _MAX_MESSAGE_CHARS // 2] + "\n" + message[-_MAX_MESSAGE_CHARS // 2 :]
    mood = "pointing" if _POINTING.search(message) else "asking" if _ASKING.search(message) else "telling"
    query = _CHATTER.sub(" ", _POINTING.sub(_keep_subject, BLOCK_ID.sub(" ", message)))
    ranking = space.index.rank(query, _DEPTH, words_only=True)
    with space.db.read() as tx:
        by_id = blocks.get(tx, space.name, ids)
        found = [(by_id[block_id], by_id[block_id].readable) for block_id in ids if block_id in by_id]
        if not found:
            named = _by_subject(tx, space.name, message) if mood == "pointing" else []
            found = [(block, block.readable) for block in named if block.id not in live]
            matches = _clear(ranking.matches, ranking.weights, mood, thread, live)
            found += _passages(tx, space.name, matches, message)
            found = list({block.id: (block, text) for block, text in reversed(found)}.values())[::-1]
            found = found[: max(1, min(_MAX_HITS, budget // 100))]
        hits = to_hits(tx, space.name, found)
    return _fit(hits, ranking.weights.idf, budget)


def _keep_subject(pointing: re.Match[str]) -> str:
    """In "which port did", the middle says what is wanted."""
    words = pointing[0].split()
    return " ".join(words[1:-1]) if words[-1].lower() in ("was", "were", "did", "had") else " "


def _by_subject(tx: Transaction, space: str, message: str) -> list[Block]:
    """The latest output of a command that the message quotes, or the first version of a file that it asks for."""
    quoted = [one or other for one, other in _QUOTED.findall(message)[:_MAX_NAMED]]
    found = [block for command in quoted for block in blocks.of_command(tx, space, command, 1)]
    if _FIRST.search(message):
        found += [block for path in _PATH.findall(message)[:2] for block in blocks.of_path(tx, space, path)[:1]]
    return found


def _clear(matches: list[Match], weights: Weights, mood: str, thread: str, live: Collection[str]) -> list[Match]:
    """The matches that hold enough of the message, and more of it than anything that the prompt still shows."""
    share, rarity = _NEEDED[mood]

    def weight(match: Match) -> float:
        return sum(weights.idf[term] for term in sorted(match.matched))

    # The message is archived too, and matches itself.
    own = max((m.place.seq for m in matches if m.place.thread == thread and m.place.speaker == "user"), default=0)
    others = [m for m in matches if not m.second_hand and not (m.place.seq == own and m.matched >= weights.idf.keys())]
    shown = max((weight(match) for match in others if match.place.id in live), default=0.0)
    gone = [
        match
        for match in others
        if match.place.id not in live
        and weights.share(match.matched) >= share
        and weight(match) >= rarity * weights.rarest
        and weight(match) > shown
    ]
    gone.sort(key=lambda match: (-weight(match), match.place.thread != thread))
    return [match for match in gone if weight(match) >= 0.8 * weight(gone[0])]


def _passages(tx: Transaction, space: str, matches: list[Match], message: str) -> list[tuple[Block, str]]:
    """Each text once, those first that have the message's words on one line."""
    matches = matches[: _MAX_HITS * 4]
    found = blocks.by_seq(tx, space, [match.place.seq for match in matches])
    distinct: dict[str, tuple[int, Block]] = {}
    for match in matches:
        block = found.get(match.place.seq)
        if block and not block.forgotten and block.text.strip() != message.strip():
            text = block.readable[match.start : match.stop]
            together = max(len(match.matched.intersection(terms(line))) for line in text.split("\n"))
            distinct.setdefault(text, (together, block))
    return [(block, text) for text, (_, block) in sorted(distinct.items(), key=lambda item: -item[1][0])]


def _fit(hits: list[Hit], weights: dict[str, float], budget: int) -> list[Hit]:
    fitted = []
    for place, hit in enumerate(hits):
        room = max(0, budget // (len(hits) - place) - _OVERHEAD_TOKENS - tokens.estimate(hit.notice))
        passage = hit.passage
        if (size := tokens.head(passage, room)) < len(passage):
            passage = excerpt(passage[:50_000], weights, size)
            passage = passage[: tokens.head(passage, room)]
        budget -= tokens.estimate(passage + hit.notice) + _OVERHEAD_TOKENS
        fitted.append(replace(hit, passage=passage))
    return fitted
