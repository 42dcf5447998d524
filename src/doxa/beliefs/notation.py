"""Reads claims, premises and times as people write them."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from doxa import times
from doxa.beliefs import sentences
from doxa.datalog.syntax import Atom, Constant, Variable, parse_goal
from doxa.datalog.values import microseconds, typed
from doxa.errors import DoxaError
from doxa.times import Time

DEFAULT_CONFIDENCE = 0.9
ARROW = "-->"

Scrub = Callable[[str], str]

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_QUOTED = re.compile(_STRING)
_QUOTED_SUBJECT = re.compile(rf"{_STRING}(?=\s*--)")
_QUOTED_RELATION = re.compile(rf"--{_STRING}(?:\[[^\]]*+\])?(?=-->)")
_CONFIDENCE = re.compile(r"\[([^\[\]]*+)\]\s*$")


@dataclass(frozen=True, slots=True)
class Stated:
    """A claim as written. Its confidence is None if it gave none. One that is named by its id has only `number`."""

    parts: tuple[Constant, ...]
    confidence: float | None = None
    number: int | None = None

    @property
    def is_sentence(self) -> bool:
        return sentences.is_sentence(tuple(part.value for part in self.parts))


@dataclass(frozen=True, slots=True)
class StatedFact:
    predicate: str
    parts: tuple[Constant, ...]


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


def read_statement(text: str, scrub: Scrub) -> Stated | StatedFact:
    """A claim, or a fact such as `reach(a, b)`. A fact has no variables, so `Alice` is a name there."""
    text = require_text(text, "a claim or a fact").strip()
    try:
        (atom,) = parse_goal(scrub(text))
    except (DoxaError, ValueError):
        if "(" in text and ARROW not in text and not sentences.reads_as_one(text) and not _QUOTED.fullmatch(text):
            parse_goal(scrub(text))
        return _read_claim(text, scrub, "")
    parts = [Constant(t.name) if isinstance(t, Variable) and not t.anonymous else t for t in atom.terms]
    constants = tuple(part for part in parts if isinstance(part, Constant))
    if not isinstance(atom, Atom) or atom.negated or len(constants) < len(parts):
        raise DoxaError(f"{_show(text)} is not one claim or fact. Write it as: db --host--> alpha, or: reach(a, b)")
    is_claim = (atom.predicate, len(parts)) == ("current", 3)
    return Stated(constants) if is_claim else StatedFact(atom.predicate, constants)


def read_name(text: str, scrub: Scrub) -> Constant:
    text = text.strip()
    if _QUOTED.fullmatch(text):
        with suppress(ValueError):
            return Constant(scrub(json.loads(text, strict=False)), quoted=True)
    return Constant(typed(scrub(text)))


def read_time(value: Time) -> int | None:
    return None if value is None else microseconds(times.read(value))


def _read_claim(line: str, scrub: Scrub, where: str) -> Stated:
    if ARROW not in line and (named := sentences.SHORT_ID.fullmatch(line)):
        return Stated((), number=int(named[1] or named[2]))
    unlisted = line[2:].strip() if line.startswith(("- ", "* ")) else line
    if _QUOTED.fullmatch(line) or sentences.reads_as_one(unlisted):
        sentence = read_name(unlisted, scrub)
        if isinstance(sentence.value, str) and sentence.value.strip():
            parts = (Constant(sentence.value), Constant(sentences.RELATION, True), Constant(sentences.VALUE, True))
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
