"""What the engine runs for a rule: clauses, which join, and folds, which aggregate.

A clause is in plain form: an atom holds only variables and constants, and an equation that defines a variable has that
variable alone on one side. A rule is safe if positive atoms and equations give every variable a value.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import count, filterfalse
from operator import itemgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from doxa.datalog import joins
from doxa.datalog.joins import Relation
from doxa.datalog.syntax import Aggregate, Arithmetic, Atom, Comparison, Literal, Rule, Term, Variable, variables
from doxa.datalog.values import Row, Value, sort_key
from doxa.errors import DoxaError

_serials = count()

# Python compiles at most 20 nested loops, and a join needs one for each atom and one for its delta.
MAX_JOINS = 18


class Clause:
    """A rule in plain form, without aggregates. Each of its joins is compiled when it is first needed."""

    def __init__(self, rule: Rule, head: Atom, body: tuple[Literal, ...], relations: Mapping[str, Relation]) -> None:
        self.rule = rule
        self.head = relations[head.predicate]
        self.atoms = [
            (place, relations[literal.predicate], literal.negated)
            for place, literal in enumerate(body)
            if isinstance(literal, Atom)
        ]
        self.computes = any(isinstance(term, Arithmetic) for literal in body for term in literal.terms)
        self._needs = [relation.ranks for _, relation, negated in self.atoms if not negated]
        self._plain = head, body, {relation.name: relation for _, relation, _ in self.atoms}
        self._fires: dict[tuple[int | None, bool], joins.Fire] = {}
        self._checks: dict[frozenset[str], joins.Check] = {}

    def grow(self, place: int | None, rows: Iterable[Row], rank: int) -> None:
        """Add to the head what is derivable with one of `rows` as the literal at `place`, or with no place, at all."""
        ranks = self.head.ranks
        if any(relation is self.head and other != place for other, relation, _ in self.atoms):
            # The join must not see its own rows, or a row would rank no higher than its premise.
            found: dict[Row, int] = {}
            self._fire(place, rows, found, rank, doubting=False)
            ranks.update(dict.fromkeys(filterfalse(ranks.__contains__, found), rank))
        else:
            self._fire(place, rows, ranks, rank, doubting=False)

    def reach(self, place: int | None, rows: Iterable[Row], out: dict[Row, int]) -> None:
        """Add to `out` at least those heads whose derivations `rows` take part in, or block."""
        self._fire(place, rows, out, 0, doubting=True)

    def _fire(self, place: int | None, rows: Iterable[Row], out: dict[Row, int], rank: int, *, doubting: bool) -> None:
        if not all(self._needs):
            return
        if (place, doubting) not in self._fires:
            head, body, relations = self._plain
            delta = place
            if place is not None and _is_negated(trigger := body[place]):
                # A negated atom's row only suggests bindings. To derive, every negation is then tested. To doubt,
                # none is, since the rows that block are in place already.
                body, delta = (trigger, *(x for x in body if not (doubting and _is_negated(x)))), 0
            self._fires[place, doubting] = joins.compile_fire(head, body, relations, delta)
        self._fires[place, doubting](rows, out, rank)

    def check(self, recursive: frozenset[str]) -> joins.Check:
        if recursive not in self._checks:
            self._checks[recursive] = joins.compile_check(*self._plain, recursive)
        return self._checks[recursive]

    @cached_property
    def derive(self) -> joins.Derive:
        return joins.compile_derive(*self._plain)


class Fold(Struct, frozen=True, eq=False):
    """Keeps one row in `target` for each group of `source`: the group's key, then one value per function."""

    source: Relation
    target: Relation
    group: tuple[int, ...]
    functions: tuple[tuple[str, int], ...]

    def members(self, row: Row) -> Collection[Row]:
        return self.source.matching(self.group, row[: len(self.group)])

    def changes(self, added: Collection[Row], removed: Collection[Row]) -> tuple[set[Row], set[Row]]:
        """The rows that `target` gains and loses, now that `source` has changed."""
        gained: set[Row] = set()
        lost: set[Row] = set()
        came, went = self._grouped(added), self._grouped(removed)
        key_columns = tuple(range(len(self.group)))
        for key in came.keys() | went.keys():
            old = next(iter(self.target.matching(key_columns, key)), None) if self.target.ranks else None
            new = None
            if members := self.source.matching(self.group, key):
                new = key + tuple(
                    _fold(function, column, members, old[place] if old else None, came[key], went[key])
                    for place, (function, column) in enumerate(self.functions, len(key))
                )
            if old != new:
                gained.update([new] if new else ())
                lost.update([old] if old else ())
        return gained, lost

    def _grouped(self, rows: Collection[Row]) -> defaultdict[Row, Collection[Row]]:
        if self.group and len(rows) == len(self.source.ranks) and not self.target.ranks:
            # Every row is new, so the source's index already holds the groups.
            index = self.source.index(self.group)
            return defaultdict(tuple, {self._key(next(iter(members))): members for members in index.values()})
        groups = defaultdict(list)
        for row in rows:
            groups[self._key(row)].append(row)
        return defaultdict(tuple, groups)

    def _key(self, row: Row) -> Row:
        return tuple([row[column] for column in self.group])


def _fold(
    function: str, column: int, members: Collection[Row], old: Value | None, came: Iterable[Row], went: Iterable[Row]
) -> Value:
    """One aggregate of a group: from its old value where that is exact, and otherwise from all its members."""
    if function == "count":
        return len(members)
    cell = itemgetter(column)
    more, fewer = ([], []) if old is None else (list(map(cell, came)), list(map(cell, went)))
    if function == "sum":
        if isinstance(old, int) and {*map(type, more), *map(type, fewer)} <= {int}:
            return old + int(_total(more)) - int(_total(fewer))
        return _total(list(map(cell, members)))
    candidates = list(map(cell, members)) if old is None or old in fewer else [old, *more]
    pick = min if function == "min" else max
    if str not in set(map(type, candidates)):
        return pick(candidates)
    return pick(candidates, key=lambda value: (sort_key(value), value))


def _is_negated(literal: Literal) -> bool:
    return isinstance(literal, Atom) and literal.negated


def _total(values: list[Value]) -> float:
    kinds = set(map(type, values))
    numbers: list[Any] = [value for value in values if not isinstance(value, str)] if str in kinds else values
    # fsum is exact, so a sum does not depend on the order in which its rows arrived.
    return math.fsum(numbers) if float in kinds else sum(numbers)


def lower(rule: Rule, relations: Mapping[str, Relation]) -> list[Clause | Fold]:
    """A plain rule is one clause. An aggregate is its body's bindings, a fold over them, and a copy to the head.

    The relations in between have a `#` in their names, and belong to the rule alone.
    """
    head, body = plain(rule.head, rule.body, f"line {rule.line}: the rule for {rule.head.predicate}")
    aggregates = [term for term in head.terms if isinstance(term, Aggregate)]
    if not aggregates:
        return [Clause(rule, head, body, relations)]

    clauses: list[Clause | Fold] = []
    positive = [literal for literal in body if not _is_negated(literal)]
    columns = tuple(dict.fromkeys(variable for literal in positive for variable in variables(*literal.terms)))
    if len(body) == 1 and isinstance(body[0], Atom) and not body[0].negated and body[0].terms == columns:
        source = relations[body[0].predicate]
    else:
        source = Relation(f"{head.predicate}#{next(_serials)}", len(columns))
        clauses.append(Clause(rule, Atom(source.name, columns), body, {**relations, source.name: source}))

    keys = tuple(dict.fromkeys(term for term in head.terms if isinstance(term, Variable)))
    results = {aggregate: Variable(f"#{aggregate.function}{aggregate.over.name}") for aggregate in aggregates}
    target = Relation(f"{head.predicate}#{next(_serials)}", len(keys) + len(results))
    functions = tuple((term.function, 0 if term.function == "count" else columns.index(term.over)) for term in results)
    clauses.append(Fold(source, target, tuple(map(columns.index, keys)), functions))

    head = Atom(head.predicate, tuple(results[term] if isinstance(term, Aggregate) else term for term in head.terms))
    folded = Atom(target.name, (*keys, *results.values()))
    return [*clauses, Clause(rule, head, (folded,), {**relations, target.name: target})]


def plain(head: Atom, body: tuple[Literal, ...], where: str) -> tuple[Atom, tuple[Literal, ...]]:
    numbers = count()
    equations: list[Literal] = []

    def name_arithmetic(atom: Atom) -> Atom:
        terms = list(atom.terms)
        for place, term in enumerate(terms):
            if isinstance(term, Arithmetic):
                terms[place] = Variable(f"#{next(numbers)}")
                equations.append(Comparison("=", (terms[place], term)))
        return replace(atom, terms=tuple(terms))

    head = name_arithmetic(head)
    literals = [name_arithmetic(literal) if isinstance(literal, Atom) else literal for literal in body] + equations
    positive = [literal for literal in literals if isinstance(literal, Atom) and not literal.negated]
    if len(positive) > MAX_JOINS:
        raise DoxaError(f"{where} joins {len(positive)} atoms, and the limit is {MAX_JOINS}. Split it in two rules.")
    bound = {variable for atom in positive for variable in variables(*atom.terms)}
    _solve_equations(literals, bound)

    needed = [
        variable
        for literal in literals
        for variable in variables(*literal.terms)
        if not (isinstance(literal, Atom) and variable.anonymous)
    ]
    needed += variables(*(term for term in head.terms if not _counts_rows(term)))
    unbound = [variable for variable in needed if variable not in bound]
    if unbound:
        culprit = min(unbound, key=lambda variable: variable.name.startswith("#"))
        raise DoxaError(
            f"{where} is unsafe: nothing gives the variable {culprit} a value. "
            f'Use it in an atom that is not negated, or write "{culprit}" in quotes if it is a name.'
        )
    return head, tuple(literals)


def _counts_rows(term: Term) -> bool:
    return isinstance(term, Aggregate) and term.function == "count" and term.over.anonymous


def _solve_equations(literals: list[Literal], bound: set[Variable]) -> None:
    progress = True
    while progress:
        progress = False
        for place, literal in enumerate(literals):
            if not isinstance(literal, Comparison) or literal.operator != "=":
                continue
            unknown = [variable for variable in variables(*literal.terms) if variable not in bound]
            if len(unknown) == 1 and (value := _isolate(unknown[0], *literal.terms)):
                literals[place] = Comparison("=", (unknown[0], value))
                bound.add(unknown[0])
                progress = True


def _isolate(unknown: Variable, left: Term, right: Term) -> Term | None:
    """What `unknown` equals if `left = right`, where only + and - stand in the way."""
    if unknown not in variables(left):
        left, right = right, left
    if not isinstance(left, Arithmetic):
        return right
    if left.operator == "*":
        return None
    if unknown in variables(left.left):
        return _isolate(unknown, left.left, Arithmetic("-" if left.operator == "+" else "+", right, left.right))
    rest = Arithmetic("-", right, left.left) if left.operator == "+" else Arithmetic("-", left.left, right)
    return _isolate(unknown, left.right, rest)
