"""Claims, names and times as people write them, and as doxa spells them back.

Names match across letter case, spacing and Unicode form, and the value of a name is its first spelling. A plain
sentence is kept as `SENTENCE --sentence--> holds`, and so is a claim like any.
"""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec import Struct

from doxa import times
from doxa.datalog.syntax import Atom, Constant, Variable, parse_goal
from doxa.datalog.values import Row, Value, instant, microseconds, spell_time, typed
from doxa.errors import DoxaError
from doxa.text import fold
from doxa.times import Time

RELATION, VALUE = "sentence", "holds"

_CODE = re.compile(r"`[^`]*`")
_DASH = "[-–—−]"
_MISTYPED_TRIPLE = re.compile(
    r"-->|--[\w\[\].]+--"
    # A dash that opens a relation, and an arrow after it.
    rf"|\s(?:{_DASH}{{2,3}} ?|{_DASH})[^\s>]{{1,60}}(?: [^\s>]{{1,60}}){{0,3}}?(?: ?(?:{_DASH}|=){{1,3}}>|>| ?→)"
    # Nothing but two or three parts, with such a mark between.
    r"|\A\S+ (?:--\w+|[-=]>|→) \S+(?: (?:[-=]>|→) \S+)?\Z"
)
_FACT = re.compile(r"!?\w+\([^()]*\)?\.?")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{3}")
# `c12`, alone or with its claim's text as a reply shows it.
SHORT_ID = re.compile(r"(?:.*\s)?\[c([0-9]{1,12})\]\.?|#?c([0-9]{1,12})(?:[:.](?:\s.*)?)?", re.IGNORECASE)

ALIAS_OF = "alias_of"

_NEEDS_QUOTES = re.compile(r'^[\s"]|\s$|-->|^$|[\x00-\x1f\x7f-\x9f\u2028\u2029]')
_NEEDS_QUOTES_AS_RELATION = re.compile(r"--|^[->]|[-\]]$")

DEFAULT_CONFIDENCE = 0.9
ARROW = "-->"

Scrub = Callable[[str], str]

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_QUOTED = re.compile(_STRING)
_QUOTED_SUBJECT = re.compile(rf"{_STRING}(?=\s*--)")
_QUOTED_RELATION = re.compile(rf"--{_STRING}(?:\[[^\]]*+\])?(?=-->)")
_CONFIDENCE = re.compile(r"\[([^\[\]]*+)\]\s*$")


def is_sentence(triple: Row) -> bool:
    return triple[1:] == (RELATION, VALUE) and isinstance(triple[0], str)


def visible(triple: Row) -> Row:
    """A sentence's relation and value are doxa's own, and no user sees them."""
    return triple[:1] if is_sentence(triple) else triple


def reads_as_one(line: str) -> bool:
    """Whether a line is words, and no attempt at a triple or a fact."""
    has_words = len(line.split()) > 1 or bool(_UNSPACED.search(line))
    is_fact = _FACT.fullmatch(line)
    is_triple = _MISTYPED_TRIPLE.search(_CODE.sub("code", line))
    return has_words and any(map(str.isalpha, line)) and not (is_fact or is_triple or "\n" in line)


def spell_sentence(sentence: str) -> str:
    """As it was written, or in quotation marks where it would not read back."""
    is_marked = sentence.startswith(('"', "- ", "* ")) or SHORT_ID.fullmatch(sentence)
    is_plain = reads_as_one(sentence) and sentence == sentence.strip() and not is_marked
    return sentence if is_plain else json.dumps(sentence, ensure_ascii=False)


def spellings(sentence: str) -> list[str]:
    """With its full stop and without: both are one claim."""
    bare = sentence.rstrip(".!。")
    return [sentence, bare, bare + ".", bare + "。", bare + "!"]


def name_key(text: str) -> str:
    """What all spellings of a name have in common."""
    if text[4:5] == "-" and (moment := instant(text)) is not None and text[:4] not in ("0001", "9999"):
        return spell_time(moment)
    return fold(text)


def is_alias(relation: Value) -> bool:
    return isinstance(relation, str) and relation.lower() == ALIAS_OF


class Names:
    def __init__(self) -> None:
        # Insertion order is the order of first writing, which is what `rewind` relies on.
        self._spellings: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._spellings)

    def learn(self, spellings: Iterable[str]) -> None:
        for spelling in spellings:
            self._spellings.setdefault(name_key(spelling), spelling)

    def rewind(self, count: int) -> None:
        while len(self._spellings) > count:
            self._spellings.popitem()

    def resolve(self, *constants: Constant) -> Row:
        """Each constant's value. A name that is new takes its first spelling among these."""
        new: dict[str, str] = {}
        row = []
        for constant in constants:
            value = constant.value
            if isinstance(value, str) and not constant.quoted:
                key = name_key(value)
                value = self._spellings.get(key) or new.setdefault(key, value)
            row.append(value)
        return tuple(row)

    def spell(self, value: Value) -> str:
        """A value as part of a claim that reads back as the same value."""
        if not isinstance(value, str):
            return repr(value)
        bare = typed(value) is value and self._spellings.get(name_key(value), value) == value
        return value if bare and not _NEEDS_QUOTES.search(value) else json.dumps(value, ensure_ascii=False)

    def spell_claim(self, triple: Row) -> str:
        if is_sentence(triple):
            return spell_sentence(str(triple[0]))
        subject, relation, value = map(self.spell, triple)
        if _NEEDS_QUOTES_AS_RELATION.search(relation):
            relation = json.dumps(triple[1], ensure_ascii=False)
        if '--"' in subject and not subject.startswith('"'):
            subject = json.dumps(triple[0], ensure_ascii=False)
        return f"{subject} --{relation}--> {value}"


class Aliases:
    """Which names are one. After `a --alias_of--> b`, rules and queries see `b` for both."""

    def __init__(self, pairs: Iterable[tuple[Value, Value]]) -> None:
        self.canonical: dict[Value, Value] = {}
        self._members: dict[Value, list[Value]] = {}
        for name, other in pairs:
            name, other = self.canonical.get(name, name), self.canonical.get(other, other)
            if name != other:
                moved = self._members.pop(name, [name])
                self._members.setdefault(other, [other]).extend(moved)
                self.canonical.update(dict.fromkeys(moved, other))

    def members(self, name: Value) -> list[Value]:
        return self._members.get(self.canonical.get(name, name)) or [name]

    def merge(self, row: Row) -> Row:
        """The row under its names' canonical names. An alias itself keeps its two names, or it would say nothing."""
        if not self.canonical or (len(row) > 2 and is_alias(row[1])):
            return row
        return tuple([self.canonical.get(value, value) for value in row])


class Stated(Struct, frozen=True):
    """A claim as written. Its confidence is None if it gave none. One that is named by its id has only `number`."""

    parts: tuple[Constant, ...]
    confidence: float | None = None
    number: int | None = None

    @property
    def is_sentence(self) -> bool:
        return is_sentence(tuple(part.value for part in self.parts))


def require_text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise DoxaError(f"{what} must be a string, not {type(value).__name__}.")
    return value


def read_claims(text: str, scrub: Scrub, *, at_least_one: bool = True) -> list[Stated]:
    lines = enumerate(require_text(text, "claims").split("\n"), 1)
    claims = [_read_claim(line.strip(), scrub, f"line {number}: ") for number, line in lines if line.strip()]
    if at_least_one and not claims:
        raise DoxaError("there is no claim here. Write one a line: a sentence, or db --host--> alpha")
    return claims


def read_statement(text: str, scrub: Scrub) -> Stated | Atom:
    """A claim, or a fact such as `reach(a, b)`. A fact has no variables, so `Alice` is a name there."""
    text = require_text(text, "a claim or a fact").strip()
    try:
        (atom,) = parse_goal(scrub(text))
    except (DoxaError, ValueError):
        if "(" in text and ARROW not in text and not reads_as_one(text) and not _QUOTED.fullmatch(text):
            parse_goal(scrub(text))
        return _read_claim(text, scrub, "")
    parts = [Constant(t.name) if isinstance(t, Variable) and not t.anonymous else t for t in atom.terms]
    constants = tuple(part for part in parts if isinstance(part, Constant))
    if not isinstance(atom, Atom) or atom.negated or len(constants) < len(parts):
        raise DoxaError(f"{_show(text)} is not one claim or fact. Write it as: db --host--> alpha, or: reach(a, b)")
    is_claim = (atom.predicate, len(parts)) == ("current", 3)
    return Stated(constants) if is_claim else Atom(atom.predicate, constants)


def read_name(text: str, scrub: Scrub) -> Constant:
    text = text.strip()
    if _QUOTED.fullmatch(text):
        with suppress(ValueError):
            return Constant(scrub(json.loads(text, strict=False)), quoted=True)
    return Constant(typed(scrub(text)))


def read_time(value: Time) -> int | None:
    return None if value is None else microseconds(times.read(value))


def _read_claim(line: str, scrub: Scrub, where: str) -> Stated:
    if ARROW not in line and (named := SHORT_ID.fullmatch(line)):
        return Stated((), number=int(named[1] or named[2]))
    unlisted = line[2:].strip() if line.startswith(("- ", "* ")) else line
    if _QUOTED.fullmatch(line) or reads_as_one(unlisted):
        sentence = read_name(unlisted, scrub)
        if isinstance(sentence.value, str) and sentence.value.strip():
            parts = (Constant(sentence.value), Constant(RELATION, True), Constant(VALUE, True))
            return Stated(parts)
    return _read_triple(line, scrub, where)


def _read_triple(line: str, scrub: Scrub, where: str) -> Stated:
    quoted = _QUOTED_SUBJECT.match(line)
    start = quoted.end() if quoted else 0
    arrow = line.find(ARROW, start)
    dashes = line.rfind("--", start, max(arrow, 0))
    opening = line.find('--"', start, max(arrow, 0))
    if opening >= 0 and (exact := _QUOTED_RELATION.match(line, opening)):
        dashes, arrow = exact.span()
    subject, relation, value = line[:dashes].strip(), line[dashes + 2 : arrow].strip(), line[arrow + 3 :].strip()
    confidence = None
    if given := _CONFIDENCE.search(relation):
        relation, confidence = relation[: given.start()].strip(), _read_confidence(given[1], where)
    if dashes < 0 or not (subject and relation and value) or "\n" in line:
        raise DoxaError(
            f"{where}{_show(scrub(line))} is not a claim. Write it as: subject --relation--> object, or as a "
            "sentence. Put a sentence that holds an arrow in double quotes."
        )
    if ARROW in value and not _QUOTED.fullmatch(value):
        raise DoxaError(
            f"{where}{_show(scrub(line))} has two arrows. Write one claim a line, as subject --relation--> object, "
            "and put a value that holds an arrow in double quotes."
        )
    return Stated((read_name(subject, scrub), read_name(relation, scrub), read_name(value, scrub)), confidence)


def _read_confidence(text: str, where: str) -> float:
    with suppress(ValueError):
        if 0 <= (confidence := float(text)) <= 1:
            return confidence
    raise DoxaError(f"{where}{_show(text)} is not a confidence from 0 to 1. Write it as: db --host[0.8]--> alpha")


def _show(text: str) -> str:
    return json.dumps(text if len(text) <= 80 else text[:80] + "…", ensure_ascii=False)
