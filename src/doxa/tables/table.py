"""A table that has been read: its rows by key, which of them a message asks for, and which a reply misquotes."""

import re
import unicodedata
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from doxa.errors import DoxaError
from doxa.tables.index import KeyIndex, Row, Verdict
from doxa.tables.regions import Found
from doxa.tables.source import KeyedValue, plain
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

_FUNCTION_WORDS = re.compile(
    r"a|an|and|are|as|at|be|by|do|for|from|i|if|in|is|it|me|no|not|of|on|or|so|the|this|to|we|what|with|you|key|value",
    re.I,
)
_COPULA = re.compile(r"""["'`*]*\s*(?:[:=|→]|->|(?:is|was|maps to|equals)\b:?)\s*(["'`*]*)""")
_CLAUSE = re.compile(r"\n|(?<=[.!?;])\s")
_EDGE_ROWS = 3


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


class Table:
    def __init__(self, found: Found) -> None:
        self._index = KeyIndex(found)
        self._other = Table(found.other) if found.other else None

    @cached_property
    def shape(self) -> str:
        """One phrase for a receipt, such as "CSV, 6000 rows, columns id, name"."""
        index = self._index
        main = max(index.regions, key=lambda region: region.end - region.start)
        records = [record for same in index.records.values() for record in same]
        if records and sum(record.end - record.start for record in records) * 2 > main.end - main.start:
            return f"{main.format}, {len(records)} rows, columns {_listed(records[0].columns)}"
        if main.columns:
            return f"{main.format}, {len(main.entries)} rows, columns {_listed(main.columns)}"
        count = sum(isinstance(entry.key, str) for entry in index.entries)
        return f"{main.format}, {count} {'rows' if main.entries and main.entries[0].cells else 'keys'}"

    def rows(self, key: str, column: str | None = None) -> list[Row]:
        """Every row under `key`, in order."""
        if self._other and not self._index.find(key):
            return self._other.rows(key, column)
        return [self._index.row(key, entry, value) for entry, value in self._values(key, column)]

    def lookup(self, key: str, column: str | None = None) -> list[Row]:
        """As `rows`, but refuses to call a key absent whose row may be a line that could not be read."""
        self._refuse_two_readings(key)
        return self.rows(key, column) or self._absent(key)

    def outline(self) -> Outline:
        indexes = [self._index, *([self._other._index] if self._other else [])]
        return Outline((key for index in indexes for key in index.all_keys()), self._key_forms)

    def _refuse_two_readings(self, key: str) -> None:
        if self._other and (own := self.rows(key)) and (other := self._other.rows(key)) and self._index.find(key):
            raise DoxaError(
                f"{key!r} has two readings: line {own[0].line} if the numbers at the left are a column, and line "
                f"{other[0].line} if they are line numbers. Put a header above the column, or remove the numbers."
            )

    def mentions(self, token: str) -> bool:
        """Whether a whole token stands anywhere in the table's own text."""
        whole, text = re.compile(rf"(?<!\w){re.escape(token)}(?!\w)"), self._index.source.text
        return token in text and any(whole.search(text, region.start, region.end) for region in self._index.regions)

    def _absent(self, key: str) -> list[Row]:
        if key:
            self._index.refuse_unread_line(key)
            self._index.refuse_other_column(key)
        return []

    def verify(self, key: str, value: str, column: str | None = None) -> Verdict:
        self._refuse_two_readings(key)
        if self._other and not self._index.find(key):
            return self._other.verify(key, value, column)
        index = self._index
        own = self._values(key, column)
        if not own:
            self._absent(key)
            return Verdict("absent_key")
        rows = tuple(index.row(key, entry, held) for entry, held in own)
        if any(self._holds(entry, value, column) for entry, _ in own):
            return Verdict("ok", rows=rows)
        records = [record for same in index.records.values() for record in same] if own[0][0].cells else []
        for entry in (*records, *index.entries):
            if isinstance(entry.key, str) and self._holds(entry, value, column):
                return Verdict("other_key", index.name(entry), rows)
        return Verdict("wrong_value", rows=rows)

    def asked(self, question: str) -> list[str]:
        """The keys that a message names, and the absent ones that it asks this table for."""
        question = ends(self._without_table(plain(question)))
        found: dict[int, str] = {}
        for quoted in QUOTED.finditer(question):
            key = quoted[1] or quoted[2]
            if self._index.find(key) or self._cue.search(question[max(0, quoted.start() - 40) : quoted.start()]):
                found[quoted.start() + 1] = key
        taken = {position for start, key in found.items() for position in range(start, start + len(key))}
        for start, token, present in self._mentions(question):
            before = question[max(0, start - 40) : start]
            if start in taken or (not present and re.search(r"\bvalue\W*$", before, re.I)):
                continue
            if token.isdecimal() and len(token) < 4:
                wanted = bool(self._cue.search(before)) or (present and bool(re.search(r"\b(of|for|is) $", before)))
                wanted = wanted and (present or "0" in self._key_forms)
            elif present:
                wanted = not _FUNCTION_WORDS.fullmatch(token) and not is_incidental(question, start, start + len(token))
            else:
                wanted = form(token) in self._key_forms
            if wanted:
                found[start] = token
        keys = [
            key
            for start, key in sorted(found.items())
            if key not in self._columns and (self._has(key) or asks_for(question, start, start + len(key)))
        ]
        return list(dict.fromkeys(keys))

    def misquoted(self, reply: str, asked: Iterable[str] = ()) -> list[Row]:
        """The rows for which a reply gives a wrong value. With one `asked` key, a bare value counts as its answer."""
        claims: dict[str, list[str]] = {}
        for clause in _CLAUSE.split(ends(reply)):
            keys = [
                (start, token)
                for start, token, present in self._mentions(clause)
                if present and token not in self._columns and not _FUNCTION_WORDS.fullmatch(token)
            ]
            for (start, key), (end, _) in pairwise([*keys, (len(clause), "")]):
                if not any(self._quoted_in(entry, clause) for entry in self._index.find(key) if not _is_wide(entry)):
                    claims.setdefault(key, []).append(clause[start + len(key) : end])
        if len(wanted := list(asked)) == 1 and wanted[0] not in reply:
            claims.setdefault(wanted[0], []).append(reply)
        wrong = [key for key, said in claims.items() if any(self._contradicts(key, words) for words in said)]
        return [row for key in wrong for row in self.rows(key)]

    def _values(self, key: str, column: str | None) -> list[tuple[KeyedValue, str]]:
        index = self._index
        entries = index.find(key)
        if column is None:
            return [(entry, index.value(entry)) for entry in entries]
        cells = [(entry, cell) for entry in entries if (cell := index.cell(entry, str(column))) is not None]
        if entries and not cells:
            names = entries[0].columns or [str(e.key) for e in index.entries if e.parent is entries[0]]
            cure = (
                f"Its columns are: {_listed(names, 30)}." if names else "It has a single value: leave the column out."
            )
            raise DoxaError(f"{key!r} has no column {column!r}. {cure}")
        return cells

    def _holds(self, entry: KeyedValue, value: str, column: str | None) -> bool:
        if column is not None:
            possible = value in entry.cells if entry.cells else entry.value is None
            return possible and self._index.cell(entry, column) == value
        if entry.value is not None:
            return entry.value == value
        if value in entry.cells[1:]:
            return True
        return len(value) <= entry.end - entry.start and self._index.value(entry) == value

    def _mentions(self, text: str) -> Iterator[tuple[int, str, bool]]:
        """Each token with its offset and whether it is a key. A key of several words counts as one token."""
        tokens = list(TOKEN.finditer(text))
        covered = 0
        for number, token in enumerate(tokens):
            if token.start() >= covered:
                spans = [text[token.start() : last.end()] for last in tokens[number : number + KEY_WORDS]]
                key = next((span for span in reversed(spans) if self._has(span)), None)
                covered = token.start() + len(key or "")
                yield token.start(), key or token[0], key is not None

    def _has(self, key: str) -> bool:
        return bool(self._index.find(key) or (self._other and self._other._has(key)))

    def _without_table(self, message: str) -> str:
        """The words around the table, where a message holds both."""
        text = self._index.source.text
        for region in self._index.regions:
            written = text[region.start : region.end]
            # A line such as `Key: "a1"` next to a table of pairs reads as one more row, but is the question.
            edges = (*region.entries[:_EDGE_ROWS], *region.entries[-_EDGE_ROWS:])
            odd = [
                ("key " if str(entry.key).lower() == "key" else "") + text[entry.start : entry.end]
                for entry in edges
                if region.format == "key: value"
                and (str(entry.value).endswith("?") or (self._key_forms and str(entry.key).istitle()))
            ]
            if written in message:
                message = message.replace(written, "\n".join(["", *odd, ""]))
            elif len(message) > len(written):
                rows = set(written.split("\n"))
                lines = message.split("\n")
                message = "\n".join(x for x in lines if re.sub(r"^ *\d+(→|\t|[:|] ?)", "", x) not in rows)
        return message

    def _quoted_in(self, entry: KeyedValue, words: str) -> bool:
        return re.search(rf"(?<!\w){re.escape(self._index.value(entry))}(?!\w)", words) is not None

    def _contradicts(self, key: str, words: str) -> bool:
        """Whether the words that follow a key state a value that is not the key's."""
        entries = [entry for entry in self._index.find(key) if entry.value is not None or entry.cells]
        held = [cell for entry in entries for cell in (entry.cells[1:] or (entry.value or "",))]
        own = {token for cell in held for token in TOKEN.findall(cell)}
        said = [token for token in TOKEN.findall(words) if token not in own]
        if not entries or not said:
            return False
        if _is_wide(entries[0]):
            named = [(c, e) for e in entries for c in e.columns[1:] if re.search(rf"\b{re.escape(c)}\b", words, re.I)]
            cells = [cell for name, e in named for cell in e.cells[e.columns.index(name) :][:1] if cell not in words]
            forms = {form(cell) for cell in (cells if named else [cell for cell in held if cell not in words])}
            return any(
                (token in self._cells and (bool(cells) or form(token) is not None))
                or (form(token) in forms - {None} and (bool(named) or not token.isdecimal()))
                for token in said
            )
        if any(self._quoted_in(entry, words) for entry in entries):
            return False
        copula = _COPULA.match(words)
        stated = TOKEN.match(words, copula.end()) if copula else None
        forms = {form(cell) for cell in held} - {None}
        if copula and stated and (copula[1] or stated[0] in self._cells or form(stated[0]) in forms):
            return stated[0] not in own
        return any(form(token) in forms and len(token) > 3 for token in said)

    @cached_property
    def _key_forms(self) -> set[str]:
        return common_forms(self._index.keys())

    @cached_property
    def _cells(self) -> set[str | None]:
        return {cell for entry in self._index.entries for cell in (entry.cells[1:] or (entry.value,))}

    @cached_property
    def _columns(self) -> set[str]:
        """Names that every row has, and so single out none."""
        first = next(iter(self._index.records.values()), None)
        names = {name for region in self._index.regions for name in region.columns}
        return names | set(first[0].columns if first and len(self._index.records) > _EDGE_ROWS else ())

    @cached_property
    def _cue(self) -> re.Pattern[str]:
        """Words after which a token is meant as a key, whatever it looks like."""
        names = ["key", "id", "row", *(region.columns[0] for region in self._index.regions if region.columns)]
        return re.compile(rf"(?:\b(?:{'|'.join(map(re.escape, filter(None, names)))})[\s:=]*|#)$", re.I)


def _is_wide(entry: KeyedValue) -> bool:
    return entry.value is None and bool(entry.cells)


def _listed(names: Iterable[str], most: int = 8) -> str:
    short = [" ".join(name.split())[:24] for name in names]
    return ", ".join(short[:most]) + (f" and {len(short) - most} more" if len(short) > most else "")
