"""The engine, whose relations hold exactly the stratified model between changes, and `Program`, its public face."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain, count
from weakref import WeakValueDictionary

from msgspec import Struct

from doxa.datalog import joins
from doxa.datalog.clauses import Clause, Fold, lower, plain
from doxa.datalog.joins import GIVEN, Relation
from doxa.datalog.maintenance import Given, Maintenance, Strata
from doxa.datalog.syntax import Atom, Literal, Rule, parse_goal, parse_rules, variables
from doxa.datalog.values import Row, Value, admit, spell_time
from doxa.errors import DoxaError

Fact = tuple[str, Row]

Facts = Mapping[str, Iterable[Sequence[object]]]


class Delta(Struct, frozen=True):
    """A change's net effect. `shaken` names each predicate in which some proof may have broken."""

    added: Mapping[str, Collection[Row]]
    removed: Mapping[str, Collection[Row]]
    shaken: frozenset[str]


class Derivation(Struct, frozen=True):
    """One way to a fact. A given fact has no rule. In `absent`, None stands for any value."""

    rule: Rule | None
    premises: tuple[Fact, ...] = ()
    absent: tuple[Fact, ...] = ()


class Engine:
    def __init__(self, arities: Mapping[str, int] | None = None) -> None:
        """The predicates in `arities` exist even while no rule or row mentions them."""
        self._declared = dict(arities or {})
        self.relations = {name: Relation(name, arity) for name, arity in self._declared.items()}
        self._clauses: dict[Rule, list[Clause | Fold]] = {}
        self._strata = Strata(())
        self._clock = count(GIVEN + 1)

    def update(
        self,
        add: Mapping[str, Collection[Row]],
        remove: Mapping[str, Collection[Row]],
        add_rules: Sequence[Rule] = (),
        remove_rules: Collection[Rule] = (),
    ) -> Delta:
        """Apply a change whole, or raise and leave everything as it was. A row both removed and added stays."""
        relations, clauses, strata = dict(self.relations), self._clauses, self._strata
        fresh: set[Clause | Fold] = set()
        dropped = [clause for rule in remove_rules for clause in clauses[rule] if isinstance(clause, Clause)]
        if add_rules or remove_rules:
            clauses = {rule: lowered for rule, lowered in clauses.items() if rule not in remove_rules}
            for rule in add_rules:
                for atom in (rule.head, *rule.body):
                    if isinstance(atom, Atom):
                        _declare(relations, atom.predicate, len(atom.terms), f"line {rule.line}: ")
                clauses[rule] = lower(rule, relations)
                fresh.update(clauses[rule])
            strata = Strata(clause for lowered in clauses.values() for clause in lowered)
        for name, rows in (*remove.items(), *add.items()):
            for arity in set(map(len, rows)):
                _declare(relations, name, arity)

        homes = self._strata.home
        merged = {s for s in strata.order if len({homes.get(r) for r in s.relations}) > 1} if fresh else set()
        change = Maintenance(strata, self._clock, fresh)
        try:
            change.run(_by_relation(add, relations), _by_relation(remove, relations), dropped, merged)
        except BaseException:
            change.undo()
            raise
        if remove_rules:
            relations = {n: r for n, r in relations.items() if r.ranks or r in strata.home or n in self._declared}
        self.relations, self._clauses, self._strata = relations, clauses, strata
        return self._delta(change)

    def holds(self, fact: Fact) -> bool:
        relation = self.relations.get(fact[0])
        return relation is not None and fact[1] in relation.ranks

    def solve(self, goal: tuple[Literal, ...]) -> list[dict[str, Value]]:
        """The distinct bindings of the goal's named variables."""
        for atom in goal:
            if isinstance(atom, Atom):
                if atom.predicate not in self.relations:
                    return []
                _declare(self.relations, atom.predicate, len(atom.terms))
        named = {v: v.name for literal in goal for v in variables(*literal.terms) if not v.anonymous}
        head, body = plain(Atom("", tuple(named)), goal, "the query")
        rows: dict[Row, int] = {}
        joins.compile_fire(head, body, self.relations, None)([()], rows, GIVEN)
        try:
            ordered = sorted(rows)
        except TypeError:
            ordered = sorted(rows, key=lambda row: [(isinstance(value, str), value) for value in row])
        return [dict(zip(named.values(), row, strict=True)) for row in ordered]

    def derivations(self, fact: Fact) -> Iterator[Derivation]:
        """Every last inference of a proof of a fact that holds."""
        relation, row = self.relations[fact[0]], fact[1]
        if relation.ranks[row] == GIVEN:
            yield Derivation(None)
        for clause in self._strata.clauses.get(relation, ()):
            for rows in clause.derive(row):
                premises: dict[Fact, None] = {}
                absent: dict[Fact, None] = {}
                self._unfold(clause, rows, premises, absent)
                yield Derivation(clause.rule, tuple(premises), tuple(absent))

    def _unfold(
        self, clause: Clause, rows: tuple[Row, ...], premises: dict[Fact, None], absent: dict[Fact, None]
    ) -> None:
        """Collect a derivation's facts, with the members of a group in place of the relations behind an aggregate."""
        for (_, relation, negated), row in zip(clause.atoms, rows, strict=True):
            fold = self._strata.folds.get(relation)
            if fold is None:
                (absent if negated else premises)[relation.name, row] = None
            elif "#" not in fold.source.name:
                premises.update(dict.fromkeys((fold.source.name, member) for member in fold.members(row)))
            else:
                (binder,) = self._strata.clauses[fold.source]
                for member in fold.members(row):
                    self._unfold(binder, next(iter(binder.derive(member))), premises, absent)

    def _delta(self, change: Maintenance) -> Delta:
        shaken = change.shaken
        for stratum in self._strata.order if shaken else ():
            if not (shaken.isdisjoint(stratum.inputs) and shaken.isdisjoint(stratum.relations)):
                shaken.update(stratum.relations)
        return Delta(
            {relation.name: rows for relation, rows in change.added.items() if "#" not in relation.name},
            {relation.name: rows for relation, rows in change.removed.items() if "#" not in relation.name},
            frozenset(relation.name for relation in shaken),
        )


def _declare(relations: dict[str, Relation], name: str, arity: int, where: str = "") -> None:
    if name not in relations:
        relations[name] = Relation(name, arity)
    elif (expected := relations[name].arity) != arity:
        raise DoxaError(f"{where}{name} takes {expected} argument(s), not {arity}. Give it that many, or rename it.")


def _by_relation(rows: Mapping[str, Collection[Row]], relations: Mapping[str, Relation]) -> Given:
    return {relations[name]: some for name, some in rows.items() if some}


def split_facts(rules: Iterable[Rule]) -> tuple[list[Rule], dict[str, set[Row]]]:
    """The rules proper, and the plain facts that were written among them."""
    proper: list[Rule] = []
    facts: dict[str, set[Row]] = {}
    for rule in rules:
        if not rule.body and (row := rule.head.row()) is not None:
            facts.setdefault(rule.head.predicate, set()).add(row)
        else:
            proper.append(rule)
    return proper, facts


class Program:
    """Datalog rules, kept up to date as facts come and go. Use it from one thread at a time.

    >>> p = Program("path(X,Y) :- edge(X,Y). path(X,Z) :- path(X,Y), edge(Y,Z).")
    >>> p.update(add={"edge": [(1, 2), (2, 3)]})
    >>> p.query("path(1, Y)")
    [{'Y': 2}, {'Y': 3}]
    """

    def __init__(self, rules: str = "") -> None:
        self._engine = Engine({"now": 1})
        self._snapshots: WeakValueDictionary[str, _Snapshot] = WeakValueDictionary()
        proper, facts = split_facts(parse_rules(rules))
        self._keeps_time = "now" not in facts
        self._engine.update({"now": {_now()}} | facts, {}, proper)

    def update(self, add: Facts | None = None, remove: Facts | None = None) -> None:
        """Remove facts, then add facts, and bring all that follows from them up to date. It is all or nothing.

        `now(T)` is the time of the latest update, unless you give `now` rows yourself.
        """
        added, removed = _admit(add), _admit(remove)
        takes_over = "now" in added
        if self._keeps_time:
            removed["now"] = set(self._engine.relations["now"].ranks)
            added.setdefault("now", {_now()})
        for snapshot in list(self._snapshots.values()):
            snapshot.detach()
        self._snapshots.clear()
        self._engine.update(added, removed)
        self._keeps_time &= not takes_over

    def rows(self, predicate: str) -> Set[Row]:
        """The predicate's rows as they are now. Later updates leave the result as it is."""
        relation = self._engine.relations.get(predicate)
        return self._snapshots.setdefault(predicate, _Snapshot(relation.ranks if relation else ()))

    def query(self, goal: str) -> list[dict[str, Value]]:
        """The bindings of the goal's variables. A goal with none gives `[{}]` if it holds, and `[]` if not."""
        literals = parse_goal(goal)
        for atom in literals:
            if isinstance(atom, Atom) and atom.negated and atom.predicate not in self._engine.relations:
                raise DoxaError(f"nothing defines {atom.predicate}. Add a rule or a fact for it, or check the name.")
        return self._engine.solve(literals)


class _Snapshot(Set[Row]):
    """A relation's rows, copied only if they are still in use when the next update comes."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows: Collection[Row] = rows if isinstance(rows, dict) else frozenset(rows)

    def detach(self) -> None:
        self._rows = frozenset(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, row: object) -> bool:
        return row in self._rows

    def __iter__(self) -> Iterator[Row]:
        # A loop over the rows may itself update the program.
        return iter(list(self._rows))

    def __repr__(self) -> str:
        return repr(set(self._rows))


def _now() -> Row:
    return (spell_time(time.time_ns() // 1000),)


def _admit(facts: Facts | None) -> dict[str, Collection[Row]]:
    if facts is None:
        return {}
    if not isinstance(facts, Mapping):
        raise DoxaError('facts are a mapping from a predicate to its rows. Write them as: {"edge": [(1, 2)]}')
    return {name: _admit_rows(name, rows) for name, rows in facts.items()}


def _admit_rows(name: str, given: Iterable[Sequence[object]]) -> Collection[Row]:
    if not isinstance(name, str) or not name or "#" in name:
        raise DoxaError(f"{name!r:.60} cannot name a predicate. Use a name such as edge.")
    rows = list(given) if isinstance(given, Iterable) else [given]
    shapes = set(map(type, rows))
    if not all(issubclass(shape, tuple | list) for shape in shapes):
        raise DoxaError(f'each row of {name} must be a tuple. Write them as: {{"{name}": [(1, 2), (2, 3)]}}')
    if shapes <= {tuple} and set(map(type, chain.from_iterable(rows))) <= {int, str}:
        return dict.fromkeys(rows)  # type: ignore[arg-type]
    return dict.fromkeys(tuple(map(admit, row)) for row in rows)
