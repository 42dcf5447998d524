"""What the rules see. The engine follows the state: `sync` hands it whatever changed since the last time."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from doxa.beliefs.names import Aliases, is_alias
from doxa.beliefs.state import State
from doxa.beliefs.stored import RuleSet, StoredClaim
from doxa.datalog.engine import Delta, Engine, split_facts
from doxa.datalog.syntax import Atom, Comparison, Constant, Literal, Rule, Term, Variable, parse_rules, substitute
from doxa.datalog.values import Row, spell_time

BUILT_IN = {"current": 3, "edge": 6, "now": 1}
# The `To` of an interval that is still open.
FOR_EVER = "9999-12-31"

_Literal = TypeVar("_Literal", Atom, Comparison, Literal)


@dataclass(frozen=True)
class _Installed:
    rules: list[Rule]
    facts: dict[str, set[Row]]

    @cached_property
    def text(self) -> tuple[list[str], dict[str, set[Row]]]:
        return list(map(str, self.rules)), self.facts

    @cached_property
    def reads(self) -> set[str]:
        return {literal.predicate for rule in self.rules for literal in rule.body if isinstance(literal, Atom)}


class Inference:
    def __init__(self, state: State) -> None:
        self.state = state
        self.engine = Engine(BUILT_IN)
        # The rows that the engine has for each claim. A predicate appears here once something reads it.
        self._shown: dict[str, dict[int, tuple[Row, ...]]] = {}
        self._installed: dict[str, _Installed] = {}
        self._aliases = Aliases(())

    @property
    def rules(self) -> list[Rule]:
        return [rule for installed in self._installed.values() for rule in installed.rules]

    @property
    def reads_clock(self) -> bool:
        return any("now" in installed.reads for installed in self._installed.values())

    @property
    def is_needed(self) -> bool:
        """Whether a change to claims can change what is derived, or what a claim rests on."""
        return bool(self._installed or self.state.catalog.on_predicate or self.state.live_rules())

    def bind(self, literal: _Literal, resolve: Callable[[Constant], Row] | None = None) -> _Literal:
        """The literal with each name replaced by the value that the engine knows it under."""
        resolve = resolve or self.state.names.resolve
        relation = literal.terms[1] if isinstance(literal, Atom) and len(literal.terms) > 2 else None
        about_aliases = isinstance(relation, Constant) and is_alias(relation.value)

        def value(term: Variable | Constant) -> Term:
            if isinstance(term, Variable):
                return term
            row = resolve(term)
            return Constant((row if about_aliases else self.state.aliases.merge(row))[0], quoted=True)

        return replace(literal, terms=substitute(literal.terms, value))

    def sync(self, wanted: Iterable[str] = ()) -> Delta:
        """Update the engine, with rows for the built-in predicates in `wanted`. If it raises, nothing has moved."""
        wanted = set(wanted)
        state, aliases = self.state, self.state.aliases
        add: defaultdict[str, set[Row]] = defaultdict(set, now={(spell_time(state.now),)})
        remove: defaultdict[str, set[Row]] = defaultdict(set, now=set(self.engine.relations["now"].ranks))
        renamed = set()
        if aliases is not self._aliases:
            renamed = {name for name, _ in aliases.canonical.items() ^ self._aliases.canonical.items()}

        installed = {rules.id: self._install(rules, bool(renamed)) for rules in state.live_rules()}
        came = [new for name, new in installed.items() if self._installed.get(name) is not new]
        went = [old for name, old in self._installed.items() if installed.get(name) is not old]
        for rows, sets in ((remove, went), (add, installed.values() if went else came)):
            for predicate, facts in (item for some in sets for item in some.facts.items()):
                rows[predicate] |= facts

        wanted = wanted.union(self._shown, state.catalog.on_predicate, *(some.reads for some in came))
        dirty = state.dirty
        if renamed:
            dirty = dirty | {e.id for e in state.entries.values() if not renamed.isdisjoint(e.triple)}
        shown = {
            predicate: self._show(predicate, dirty, add[predicate], remove[predicate])
            for predicate in wanted & {"current", "edge"}
        }

        delta = self.engine.update(
            add, remove, [rule for some in came for rule in some.rules], {rule for some in went for rule in some.rules}
        )
        for predicate, changed in shown.items():
            self._shown.setdefault(predicate, changed).update(changed)
        self._installed, self._aliases, state.dirty = installed, aliases, set()
        return delta

    def _install(self, rules: RuleSet, renamed: bool) -> _Installed:
        old = self._installed.get(rules.id)
        if old and not renamed:
            return old

        def resolve(constant: Constant) -> Row:
            value = constant.value
            return (value if constant.quoted or not isinstance(value, str) else rules.spellings[value],)

        bound = (
            replace(rule, head=self.bind(rule.head, resolve), body=tuple(self.bind(x, resolve) for x in rule.body))
            for rule in parse_rules(rules.text)
        )
        new = _Installed(*split_facts(bound))
        return old if old and old.text == new.text else new

    def _show(self, predicate: str, dirty: set[int], add: set[Row], remove: set[Row]) -> dict[int, tuple[Row, ...]]:
        """Collect what the engine must gain and lose, and return the changed claims' new rows."""
        state = self.state
        rows_of = self._current if predicate == "current" else self._edges
        if predicate not in self._shown:
            changed = {number: rows_of(entry) for number, entry in state.entries.items()}
        else:
            changed = {number: rows_of(state.entries[number]) if number in state.entries else () for number in dirty}
            remove.update(row for number in dirty for row in self._shown[predicate].get(number, ()))
        add.update(*changed.values())
        if state.aliases.canonical or self._aliases.canonical:
            # Under an alias two claims can give one row, which stays as long as either does.
            add.update(row for row in remove if any(row in rows_of(other) for other in state.equivalents(row[:3])))
        return changed

    def _current(self, entry: StoredClaim) -> tuple[Row, ...]:
        return (self.state.aliases.merge(entry.triple),) if entry.standing == "holds" else ()

    def _edges(self, entry: StoredClaim) -> tuple[Row, ...]:
        triple, rows = self.state.aliases.merge(entry.triple), []
        for span in entry.spans:
            fell = entry.standing == "fallen" and span.contains(self.state.now)
            until = entry.moved if fell else span.until
            if until is None or span.since < until:
                to = FOR_EVER if until is None else spell_time(until)
                rows.append((*triple, spell_time(span.since), to, spell_time(span.known)))
        return tuple(rows)
