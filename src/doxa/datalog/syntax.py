"""Rules as they are written: their terms, how they print, and their parser, whose errors give the line and column."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count
from typing import NoReturn

from msgspec import Struct
from msgspec.structs import replace

from doxa.datalog.values import ISO_TIME, Row, Value, typed
from doxa.errors import DoxaError

_BARE = re.compile(rf"[^\W\d_]\w*(?:-\w+)*|{ISO_TIME}")

MAX_LITERALS = 64
MAX_OPERATORS = 32

_TOKEN = re.compile(
    rf"""(?:\s++|(?:%|//)[^\n]*+)*+
    (?:(?P<time>{ISO_TIME})
      |(?P<number>[0-9]+(?:\.[0-9]+)?)
      |(?P<word>[^\W\d](?:\w|[\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e])*)
      |(?P<string>"(?:[^"\\\n]++|\\.)*+")
      |(?P<sign>:-|\?-|=<|<=|>=|==|!=|\\=|\\\+|.)
      |(?P<end>\Z))""",
    re.VERBOSE,
)
_HYPHENATED = re.compile(r"(?:-\w+)+")
_COMPARISONS = {"<": "<", "=<": "=<", "<=": "=<", ">": ">", ">=": ">=", "=": "=", "==": "=", "\\=": "\\=", "!=": "\\="}
_AGGREGATES = ("count", "sum", "min", "max")


class Variable(Struct, frozen=True):
    """Each `_` gets a name of its own that no user can write: `_` and `#`, then a number."""

    name: str

    @property
    def anonymous(self) -> bool:
        return self.name.startswith("_#")

    def __str__(self) -> str:
        return "_" if self.anonymous else self.name


class Constant(Struct, frozen=True):
    value: Value
    quoted: bool = False

    def __str__(self) -> str:
        return spell(self.value)


class Arithmetic(Struct, frozen=True):
    operator: str
    left: "Term"
    right: "Term"

    def __str__(self) -> str:
        left, right = (f"({side})" if isinstance(side, Arithmetic) else side for side in (self.left, self.right))
        return f"{left} {self.operator} {right}"


class Aggregate(Struct, frozen=True):
    function: str
    over: Variable

    def __str__(self) -> str:
        return f"{self.function}({self.over})"


Term = Variable | Constant | Arithmetic | Aggregate


class Atom(Struct, frozen=True):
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


class Comparison(Struct, frozen=True):
    operator: str
    terms: tuple[Term, ...]

    def __str__(self) -> str:
        return f"{self.terms[0]} {self.operator} {self.terms[1]}"


Literal = Atom | Comparison


class Rule(Struct, frozen=True, eq=False):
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


def parse_rules(text: str) -> list[Rule]:
    return _Parser(text).rules()


def parse_goal(text: str) -> tuple[Literal, ...]:
    """One or more literals that must all hold, with or without a final full stop."""
    return _Parser(text).goal()


class _Parser:
    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise DoxaError(f"rules and queries are text, not {type(text).__name__}. Pass a string.")
        self._text = text
        self._blanks = count()
        self._operators = 0
        self._kind = self._token = ""
        self._start = self._end = 0
        self._advance()

    def rules(self) -> list[Rule]:
        rules, line, counted = [], 1, 0
        while self._kind != "end":
            line, counted = line + self._text.count("\n", counted, self._start), self._start
            name = ""
            if self._kind in ("name", "variable") and self._peek() == ":":
                name = self._advance()
                self._advance()
            head = self._atom(in_head=True)
            body = self._body() if self._accept(":-") else ()
            self._expect(".", '"," or "."' if body else '":-" or "."')
            rules.append(Rule(head, body, name, line))
        return rules

    def goal(self) -> tuple[Literal, ...]:
        self._accept("?-")
        body = self._body()
        self._accept(".")
        if self._kind != "end":
            self._fail('"," or the end of the query')
        return body

    def _body(self) -> tuple[Literal, ...]:
        literals = [self._literal()]
        while self._accept(","):
            if len(literals) == MAX_LITERALS:
                self._fail(f"at most {MAX_LITERALS} literals in one rule")
            literals.append(self._literal())
        return tuple(literals)

    def _literal(self) -> Literal:
        if (self._token == "not" and self._peek()[:1].isalpha()) or self._token in ("!", "\\+"):
            self._advance()
            return self._atom(negated=True)
        if self._kind == "name" and self._peek() not in _COMPARISONS:
            return self._atom()
        if self._kind == "end" or (self._kind == "variable" and self._peek() == "("):
            self._fail("a predicate, which starts with a small letter")
        left = self._term()
        if self._token not in _COMPARISONS:
            self._fail("a comparison (<, =<, >, >=, = or \\=)")
        return Comparison(_COMPARISONS[self._advance()], (left, self._term()))

    def _atom(self, *, negated: bool = False, in_head: bool = False) -> Atom:
        if self._kind != "name":
            self._fail("a predicate, which starts with a small letter")
        predicate, terms = self._advance(), []
        if self._accept("(") and not self._accept(")"):
            terms.append(self._argument(in_head))
            while self._accept(","):
                terms.append(self._argument(in_head))
            self._expect(")", '"," or ")"', " Put a name with spaces or signs in double quotes.")
        return Atom(predicate, tuple(terms), negated)

    def _argument(self, in_head: bool) -> Term:
        if not (in_head and self._token in _AGGREGATES and self._peek() == "("):
            return self._term()
        function = self._advance()
        self._advance()
        if self._kind != "variable":
            self._fail(f"the variable to {function} over")
        over = self._variable()
        self._expect(")", '")"')
        return Aggregate(function, over)

    def _term(self) -> Term:
        self._operators = 0
        return self._sum()

    def _sum(self) -> Term:
        term = self._product()
        while self._token in ("+", "-"):
            term = Arithmetic(self._operator(), term, self._product())
        return term

    def _product(self) -> Term:
        term = self._factor()
        while self._token == "*":
            term = Arithmetic(self._operator(), term, self._factor())
        return term

    def _factor(self) -> Term:
        if self._token == "(":
            self._operator()
            term = self._sum()
            self._expect(")", '")"')
            return term
        if self._token == "-":
            self._operator()
            if self._kind == "number":
                return Constant(typed("-" + self._advance()))
            return Arithmetic("-", Constant(0), self._factor())
        if self._kind == "variable":
            return self._variable()
        if self._kind in ("name", "time", "number"):
            return Constant(typed(self._advance()))
        if self._kind != "string":
            self._fail("a closing quote on this line" if self._token == '"' else "a variable or a value")
        try:
            value = json.loads(self._token, strict=False)
        except ValueError:
            self._fail("a string with JSON's escapes")
        self._advance()
        return Constant(value, quoted=True)

    def _variable(self) -> Variable:
        name = self._advance()
        return Variable(f"_#{next(self._blanks)}" if name == "_" else name)

    def _operator(self) -> str:
        self._operators += 1
        if self._operators > MAX_OPERATORS:
            self._fail(f"at most {MAX_OPERATORS} operators and brackets in one term")
        return self._advance()

    def _scan(self) -> tuple[str, int, int]:
        match = _TOKEN.match(self._text, self._end)
        assert match and match.lastgroup  # The last two alternatives match anything.
        kind, (start, end) = match.lastgroup, match.span(match.lastgroup)
        if kind != "word":
            return kind, start, end
        if self._text[start].isupper() or self._text[start] == "_":
            return "variable", start, end
        # Nothing can be subtracted from a name, so `web-1` is one name.
        tail = _HYPHENATED.match(self._text, end)
        return "name", start, tail.end() if tail else end

    def _advance(self) -> str:
        token = self._token
        self._kind, self._start, self._end = self._scan()
        self._token = self._text[self._start : self._end]
        return token

    def _peek(self) -> str:
        _, start, end = self._scan()
        return self._text[start:end]

    def _accept(self, token: str) -> bool:
        return self._token == token and bool(self._advance())

    def _expect(self, token: str, expected: str, hint: str = "") -> None:
        if not self._accept(token):
            self._fail(expected, hint)

    def _fail(self, expected: str, hint: str = "") -> NoReturn:
        line = self._text.count("\n", 0, self._start) + 1
        column = self._start - self._text.rfind("\n", 0, self._start)
        found, hint = ("the end of the text", "") if self._kind == "end" else (json.dumps(self._token[:30]), hint)
        raise DoxaError(f"line {line}, column {column}: expected {expected}, but found {found}.{hint}")
