"""Relations with their hash indexes, and the joins over them: a body in plain form, compiled to nested Python loops.

A join's source is made only of names that this module invents. Constants, relations and indexes reach it as
arguments, so no rule text or value is ever read as code, and rules of one shape share one code object.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import Any, NoReturn

from doxa.datalog import values
from doxa.datalog.syntax import Arithmetic, Atom, Comparison, Constant, Literal, Term, Variable, variables
from doxa.datalog.values import Row
from doxa.errors import DoxaError

GIVEN = 0
LOST = 1 << 60

_LONGEST_SEARCH = 32

MAX_FACTS = 10_000_000

Fire = Callable[[Iterable[Row], dict[Row, int], int], None]
Check = Callable[[Row, int], bool | None]
Derive = Callable[[Row], Iterator[tuple[Row, ...]]]

_FUNCTIONS = {"+": "plus", "-": "minus", "*": "times"}


class _Churning(dict[Row, None]):
    """A long bucket that has seen a removal. Lists are smaller and quicker to fill, but slow to remove from."""

    __slots__ = ()

    def append(self, row: Row) -> None:
        self[row] = None

    remove = dict.__delitem__


Index = defaultdict[object, list[Row] | _Churning]


class Relation:
    """`ranks` maps each row to its rank.

    A row that the caller gave has rank GIVEN. Any other row has a derivation whose premises in the same stratum
    all have a smaller rank, so following such derivations never goes round a cycle. During a change, a row that
    has lost that derivation has rank LOST until it is proved again or deleted.
    """

    __slots__ = ("_indexes", "arity", "name", "ranks")

    def __init__(self, name: str, arity: int) -> None:
        self.name = name
        self.arity = arity
        self.ranks: dict[Row, int] = {}
        self._indexes: dict[tuple[int, ...], Index] = {}

    def index(self, columns: tuple[int, ...]) -> Index:
        """Rows by their values in `columns`: built on first use, then kept current. No bucket is empty."""
        if columns not in self._indexes:
            index: Index = defaultdict(list)
            _fill(index, columns, self.ranks)
            self._indexes[columns] = index
        return self._indexes[columns]

    def matching(self, columns: tuple[int, ...], values: Row) -> Collection[Row]:
        if not columns:
            return self.ranks
        return self.index(columns).get(values if len(columns) > 1 else values[0], ())

    def newest(self, count: int) -> list[Row]:
        """The rows that were added last. Joins write straight into `ranks`, and this is how their rows are found."""
        return list(islice(reversed(self.ranks), count))

    def enter(self, rows: Collection[Row]) -> None:
        """Index rows that are new in `ranks`."""
        for columns, index in self._indexes.items():
            _fill(index, columns, rows)

    def delete(self, rows: Collection[Row]) -> None:
        """Remove rows that are there."""
        for row in rows:
            del self.ranks[row]
        for columns, index in self._indexes.items():
            key = itemgetter(*columns)
            for row in rows:
                bucket = index[key(row)]
                if len(bucket) == 1:
                    del index[key(row)]
                    continue
                if len(bucket) > _LONGEST_SEARCH and isinstance(bucket, list):
                    bucket = index[key(row)] = _Churning(dict.fromkeys(bucket))
                bucket.remove(row)

    def reindex(self) -> None:
        """Refill the indexes from `ranks`, in place, since compiled joins hold on to them."""
        for columns, index in self._indexes.items():
            index.clear()
            _fill(index, columns, self.ranks)


def _fill(index: Index, columns: tuple[int, ...], rows: Iterable[Row]) -> None:
    key = itemgetter(*columns)
    for row in rows:
        index[key(row)].append(row)


def too_many_facts() -> NoReturn:
    raise DoxaError(
        f"the rules derive more than the limit of {MAX_FACTS:,} facts, so nothing was changed. "
        "Look for a rule whose atoms share no variable."
    )


def compile_fire(head: Atom, body: tuple[Literal, ...], relations: Mapping[str, Relation], delta: int | None) -> Fire:
    """`fire(rows, out, rank)` gives `rank` to each head that `out` lacks, derived with one of `rows` at `delta`.

    With no delta it adds every derivable head, and `rows` is `[()]`.
    """
    join = _Join(relations, "rows, out, rank", guarded=True)
    atom = Atom("", ()) if delta is None else body[delta]
    assert isinstance(atom, Atom)
    join.loop(atom, "rows")
    join.satisfy([literal for place, literal in enumerate(body) if place != delta])
    return join.finish(f"out.setdefault({join.row(head.terms)}, rank)")


def compile_check(
    head: Atom, body: tuple[Literal, ...], relations: Mapping[str, Relation], recursive: Collection[str]
) -> Check:
    """`check(row, rank)` is true if `row` has a derivation whose recursive premises rank below `rank`."""
    join = _Join(relations, "row, rank", ranked=recursive)
    join.unpack(head)
    join.satisfy(list(body))
    return join.finish("return True")


def compile_derive(head: Atom, body: tuple[Literal, ...], relations: Mapping[str, Relation]) -> Derive:
    """`derive(row)` yields, for each derivation of `row`, the rows of the body's atoms. A negated `_` is None."""
    join = _Join(relations, "row", costly={head.predicate})
    join.unpack(head)
    join.satisfy(list(body))
    rows = "".join(join.row(literal.terms) + ", " for literal in body if isinstance(literal, Atom))
    return join.finish(f"yield ({rows})")


class _Join:
    """One function's source, written from the outermost loop inwards."""

    def __init__(
        self,
        relations: Mapping[str, Relation],
        parameters: str,
        *,
        guarded: bool = False,
        ranked: Collection[str] = (),
        costly: Collection[str] = (),
    ) -> None:
        self._relations = relations
        self._guarded = guarded
        self._ranked = ranked
        self._costly = costly or ranked
        self._lines = [f" def join({parameters}):"]
        self._depth = 0
        self._arguments: list[object] = []
        self._bound: dict[Term, str] = {}
        self._locals = 0

    def satisfy(self, literals: list[Literal]) -> None:
        """Test each literal as early as its variables allow, and loop over the most selective atom in between."""
        while literals:
            ready = next((literal for literal in literals if self._is_ready(literal)), None)
            if isinstance(ready, Comparison):
                self._compare(ready)
            elif ready:
                self._test(ready)
            else:
                atoms = (literal for literal in literals if isinstance(literal, Atom) and not literal.negated)
                ready = max(atoms, key=self._selectivity)
                self._search(ready)
            literals.remove(ready)

    def loop(self, atom: Atom, source: str, matched: Collection[int] = ()) -> None:
        if self._guarded and self._depth:
            self._emit(f"if len(out) > {MAX_FACTS}: too_many_facts()")
        targets, tests = self._targets(atom, matched)
        self._emit(f"for {targets} in {source}:")
        self._depth += 1
        for test in tests:
            self._skip_if(test)

    def unpack(self, atom: Atom) -> None:
        targets, tests = self._targets(atom, ())
        self._emit(f"{targets} = row")
        for test in tests:
            self._skip_if(test)

    def row(self, terms: Iterable[Term]) -> str:
        return "(" + "".join((self._value(term) if self._is_known(term) else "None") + ", " for term in terms) + ")"

    def finish(self, statement: str) -> Callable[..., Any]:
        self._emit(statement)
        parameters = ", ".join(f"a{number}" for number in range(len(self._arguments)))
        return _factory("\n".join([f"def make({parameters}):", *self._lines, " return join"]))(*self._arguments)

    def _is_known(self, term: Term) -> bool:
        return all(variable in self._bound for variable in variables(term))

    def _is_ready(self, literal: Literal) -> bool:
        unknown = [term for term in literal.terms if not self._is_known(term)]
        if isinstance(literal, Comparison):
            return not unknown or (literal.operator == "=" and len(unknown) == 1 and isinstance(unknown[0], Variable))
        return all(literal.negated and isinstance(term, Variable) and term.anonymous for term in unknown)

    def _selectivity(self, atom: Atom) -> tuple[bool, bool, int, int]:
        # A recursive relation is usually far larger than those it is built from, so it is searched last.
        joined = sum(term in self._bound for term in atom.terms)
        return joined > 0, atom.predicate not in self._costly, joined, sum(map(self._is_known, atom.terms))

    def _key(self, atom: Atom) -> tuple[tuple[int, ...], str]:
        columns = tuple(column for column, term in enumerate(atom.terms) if self._is_known(term))
        terms = [atom.terms[column] for column in columns]
        return columns, self._value(terms[0]) if len(terms) == 1 else self.row(terms)

    def _search(self, atom: Atom) -> None:
        relation = self._relations[atom.predicate]
        columns, key = self._key(atom)
        if columns:
            bucket = self._local()
            self._emit(f"{bucket} = {self._pass(relation.index(columns).get)}({key})")
            self._skip_if(f"{bucket} is None")
            self.loop(atom, bucket, columns)
        else:
            self.loop(atom, self._pass(relation.ranks))
        if atom.predicate in self._ranked:
            self._skip_if(f"{self._pass(relation.ranks)}[{self.row(atom.terms)}] >= rank")

    def _test(self, atom: Atom) -> None:
        relation = self._relations[atom.predicate]
        if not all(map(self._is_known, atom.terms)):
            columns, key = self._key(atom)
            self._skip_if(f"{key} in {self._pass(relation.index(columns))}" if columns else self._pass(relation.ranks))
        elif atom.predicate in self._ranked:
            self._skip_if(f"{self._pass(relation.ranks.get)}({self.row(atom.terms)}, rank) >= rank")
        else:
            self._skip_if(f"{self.row(atom.terms)} {'in' if atom.negated else 'not in'} {self._pass(relation.ranks)}")

    def _compare(self, comparison: Comparison) -> None:
        operator, (left, right) = comparison.operator, comparison.terms
        if operator in (">", ">=") or not self._is_known(right):
            left, right = right, left
        if not self._is_known(left):
            self._bound[left] = self._value(right)
            return
        a, b = self._value(left), self._value(right)
        if operator in ("=", "\\="):
            self._skip_if(f"{a} {'!=' if operator == '=' else '=='} {b}")
        else:
            sign, function = ("<", "less") if operator in ("<", ">") else ("<=", "at_most")
            self._skip_if(f"not ({a} {sign} {b} if type({a}) is int is type({b}) else {function}({a}, {b}))")

    def _value(self, term: Term) -> str:
        if isinstance(term, Constant):
            return self._pass(term.value)
        if not isinstance(term, Arithmetic):
            return self._bound[term]
        left, right, result = self._value(term.left), self._value(term.right), self._local()
        self._emit(f"{result} = {_FUNCTIONS[term.operator]}({left}, {right})")
        self._skip_if(f"{result} is None")
        return result

    def _targets(self, atom: Atom, matched: Collection[int]) -> tuple[str, list[str]]:
        """What a row of `atom` unpacks into, and the conditions under which the row does not match."""
        targets, tests = [], []
        for column, term in enumerate(atom.terms):
            if column in matched or (atom.negated and isinstance(term, Variable) and term.anonymous):
                targets.append("_")
                continue
            targets.append(self._local())
            if self._is_known(term):
                tests.append(f"{targets[-1]} != {self._value(term)}")
            else:
                self._bound[term] = targets[-1]
        return "(" + "".join(target + ", " for target in targets) + ")", tests

    def _local(self) -> str:
        self._locals += 1
        return f"v{self._locals}"

    def _pass(self, argument: object) -> str:
        self._arguments.append(argument)
        return f"a{len(self._arguments) - 1}"

    def _skip_if(self, condition: str) -> None:
        self._emit(f"if {condition}: {'continue' if self._depth else 'return'}")

    def _emit(self, line: str) -> None:
        self._lines.append(" " * (self._depth + 2) + line)


@lru_cache(maxsize=1024)
def _factory(source: str) -> Callable[..., Callable[..., Any]]:
    functions = (values.plus, values.minus, values.times, values.less, values.at_most, too_many_facts)
    namespace: dict[str, Any] = {function.__name__: function for function in functions}
    exec(compile(source, "<join>", "exec"), namespace)
    make: Callable[..., Any] = namespace["make"]
    return make
