"""Rules as they are written, and how they print."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from doxa.datalog.values import ISO_TIME, Row, Value

_BARE = re.compile(rf"[^\W\d_]\w*(?:-\w+)*|{ISO_TIME}")


@dataclass(frozen=True, slots=True)
class Variable:
    """Each `_` gets a name of its own that no user can write: `_` and `#`, then a number."""

    name: str

    @property
    def anonymous(self) -> bool:
        return self.name.startswith("_#")

    def __str__(self) -> str:
        return "_" if self.anonymous else self.name


@dataclass(frozen=True, slots=True)
class Constant:
    value: Value
    quoted: bool = False

    def __str__(self) -> str:
        return spell(self.value)


@dataclass(frozen=True, slots=True)
class Arithmetic:
    operator: str
    left: "Term"
    right: "Term"

    def __str__(self) -> str:
        left, right = (f"({side})" if isinstance(side, Arithmetic) else side for side in (self.left, self.right))
        return f"{left} {self.operator} {right}"


@dataclass(frozen=True, slots=True)
class Aggregate:
    function: str
    over: Variable

    def __str__(self) -> str:
        return f"{self.function}({self.over})"


Term = Variable | Constant | Arithmetic | Aggregate


@dataclass(frozen=True, slots=True)
class Atom:
    predicate: str
    terms: tuple[Term, ...]
    negated: bool = False

    def __str__(self) -> str:
        arguments = f"({', '.join(map(str, self.terms))})" if self.terms else ""
        return f"{'!' if self.negated else ''}{self.predicate}{arguments}"

    def row(self) -> Row | None:
        """The atom's values, if it has only constants."""
        values = tuple(term.value for term in self.terms if isinstance(term, Constant))
        return values if len(values) == len(self.terms) else None


@dataclass(frozen=True, slots=True)
class Comparison:
    operator: str
    terms: tuple[Term, ...]

    def __str__(self) -> str:
        return f"{self.terms[0]} {self.operator} {self.terms[1]}"


Literal = Atom | Comparison


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    """Rules compare by identity, so the same text can be added twice and removed once."""

    head: Atom
    body: tuple[Literal, ...]
    name: str = ""
    line: int = 1

    def __str__(self) -> str:
        label = f"{self.name}: " if self.name else ""
        return f"{label}{self.head} :- {', '.join(map(str, self.body))}." if self.body else f"{label}{self.head}."


def spell(value: Value) -> str:
    """A value as rule text that reads back as the same value."""
    if not isinstance(value, str):
        return repr(value)
    return value if _BARE.fullmatch(value) and not value[0].isupper() else json.dumps(value, ensure_ascii=False)


def spell_fact(predicate: str, row: Row) -> str:
    return f"{predicate}({', '.join(map(spell, row))})" if row else predicate


def spell_facts(facts: Mapping[str, Iterable[Row]]) -> list[str]:
    return sorted(spell_fact(predicate, row) for predicate, rows in facts.items() for row in rows)


def leaves(*terms: Term) -> Iterator[Variable | Constant]:
    for term in terms:
        if isinstance(term, Arithmetic):
            yield from leaves(term.left, term.right)
        else:
            yield term.over if isinstance(term, Aggregate) else term


def variables(*terms: Term) -> list[Variable]:
    return [leaf for leaf in leaves(*terms) if isinstance(leaf, Variable)]


def substitute(terms: tuple[Term, ...], swap: Callable[[Variable | Constant], Term]) -> tuple[Term, ...]:
    """The terms, with each variable and constant outside an aggregate replaced by `swap`'s answer."""

    def visit(term: Term) -> Term:
        if isinstance(term, Arithmetic):
            return replace(term, left=visit(term.left), right=visit(term.right))
        return term if isinstance(term, Aggregate) else swap(term)

    return tuple(map(visit, terms))
