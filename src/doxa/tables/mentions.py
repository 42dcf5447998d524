"""Whether a message is about a table at all: what its keys look like, and which sentences ask for one."""

import re
import unicodedata
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence

from doxa.text import SENTENCE_END

TOKEN = re.compile(r"[\w@$](?:[\w@$./:+-]*\w)?")
_HEX = re.compile(r"[0-9a-fA-F]{6,}(?:-[0-9a-fA-F]{4,})*")
_SAMPLE = 200

QUOTED = re.compile(r"""["`“]([^"`”\n]{1,200})["`”]|(?<!\w)'([^'\n]{1,200})'(?!\w)""")
# The most words that a key has, where it stands in a sentence without quotation marks.
KEY_WORDS = 4

_END_CHARS = 8000
_LINES_OF_A_REQUEST = 3
_ASKS_FOR_A_VALUE = re.compile(
    r"\b(?:what(?:'s| is| are| was| does| about| value)|which (?:value|row)|how (?:much|many|old|about)|who(?:'s| is)"
    r"|look ?up|(?:give|tell|show|get|find|return|fetch|extract|read)\b.*\b(?:value|key|row|id|of|for))\b"
    r"|^\W*(?:question: )?(?:key\b|and\b|value (?:of|for)\b|\w+ (?:of|for) \W*$)",
    re.IGNORECASE,
)
_ASKS_IF_IT_IS_THERE = re.compile(
    r"\b(?:is|are|does|do)\b.*\b(?:table|list|data|csv|json|key|row)s?\b.*\?", re.IGNORECASE
)
_ELSEWHERE = re.compile(r"\b(?:in|from|of) \W?[\w./-]+\.(?!csv|tsv|json|ya?ml|toml|ini|cfg|env|md|txt)[a-z]{1,4}\b")
_NAMES_A_KEY = re.compile(r"\b(?:key|id|row)\b|#\w", re.IGNORECASE)


def form(token: str) -> str | None:
    """A pattern that tokens of one kind share. None for a plain word."""
    if _HEX.fullmatch(token):
        return f"hex{len(token)}"
    pattern = re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", lambda run: "A" if run[0].isupper() else "a", token))
    if "0" not in pattern:
        return re.sub(r"(_[aA])+", r"\1", pattern) if "_" in pattern else None
    return f"mixed{len(token)}" if token.isalnum() and len(pattern) > 2 else pattern


def common_forms(tokens: Sequence[str]) -> set[str]:
    """The forms that at least a tenth of these tokens have."""
    sample = tokens[:: len(tokens) // _SAMPLE + 1]
    counts = Counter(form(token) for token in sample)
    return {name for name, count in counts.items() if name and count * 10 >= len(sample)}


def asks_for(message: str, start: int, end: int) -> bool:
    """Whether the sentence around a token asks a table for it. "Bump MAX_RETRIES in config.py" does not."""
    before = SENTENCE_END.split(message[max(0, start - 300) : start])[-1]
    after = SENTENCE_END.split(message[end : end + 300])[0]
    is_alone = not re.search(r"\w", before + after)
    asks = is_alone or _ASKS_FOR_A_VALUE.search(before) or _ASKS_IF_IT_IS_THERE.search(f"{before} {after}")
    return bool(asks) and not _ELSEWHERE.search(f"{before} {after}")


def is_incidental(message: str, start: int, end: int) -> bool:
    """Whether a key is only a plain word in a paste, as `run` is in a terminal's "go run main.go"."""
    word, line = message[start:end], message[start:].partition("\n")[0]
    is_in_a_paste = len([text for text in message.split("\n") if text.strip()]) > _LINES_OF_A_REQUEST
    return word.isalpha() and word.islower() and is_in_a_paste and "?" not in line and not asks_for(message, start, end)


def ends(message: str) -> str:
    """What is asked or answered stands before or after a long paste."""
    if len(message) <= 2 * _END_CHARS:
        return message
    return re.sub(r"\S{0,200}\Z", "", message[:_END_CHARS]) + "\n" + re.sub(r"\A\S*", "", message[-_END_CHARS:])


class Outline:
    """Eight bytes for each key of a table: enough to tell that a message has nothing to do with it."""

    def __init__(self, keys: Iterable[str], forms: set[str]) -> None:
        self._hashes = array("q", sorted(map(hash, keys)))
        self._forms = forms

    def __len__(self) -> int:
        return len(self._hashes)

    def may_hold_a_key_of(self, message: str) -> bool:
        text = unicodedata.normalize("NFC", ends(message))
        tokens = list(TOKEN.finditer(text))
        spans = (text[a.start() : b.end()] for n, a in enumerate(tokens) for b in tokens[n : n + KEY_WORDS])
        quoted = ((found[1] or found[2]).strip() for found in QUOTED.finditer(text))
        # A dotted path ends in a key, or in the place of a list's item.
        parts = (part for token in tokens if "." in token[0] for part in token[0].split("."))
        return any(self._has(key) for keys in (spans, quoted, parts) for key in keys)

    def may_be_asked_by(self, message: str) -> bool:
        text = ends(message)
        has_cue = bool(_NAMES_A_KEY.search(text) or QUOTED.search(text))
        tokens = (token for token in TOKEN.finditer(text) if has_cue or form(token[0]) in self._forms)
        return any(asks_for(text, *token.span()) for token in tokens)

    def _has(self, key: str) -> bool:
        place = bisect_left(self._hashes, hash(key))
        return place < len(self._hashes) and self._hashes[place] == hash(key)
