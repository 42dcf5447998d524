"""Rule sets, and what they see and give. The engine follows the state: `sync` hands it what changed since last time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from functools import cached_property
from importlib import resources
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from doxa.beliefs.notation import Aliases, is_alias, name_key
from doxa.beliefs.state import RuleSet, State, StoredClaim
from doxa.datalog.engine import Delta, Engine, Fact, split_facts
from doxa.datalog.syntax import (
    Atom,
    Comparison,
    Constant,
    Literal,
    Rule,
    Term,
    Variable,
    leaves,
    parse_rules,
    spell_facts,
    substitute,
)
from doxa.datalog.values import Row, Value, spell_time
from doxa.errors import DoxaError

BUILT_IN = {"current": 3, "edge": 6, "now": 1}
# The `To` of an interval that is still open.
FOR_EVER = "9999-12-31"

_Literal = TypeVar("_Literal", Atom, Comparison, Literal)


class _Installed(Struct, frozen=True, dict=True):
    rules: list[Rule]
    facts: dict[str, set[Row]]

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

        read = set(wanted).union(self._shown, state.catalog.on_predicate, *(some.reads for some in came))
        dirty = state.dirty
        if renamed:
            dirty = dirty | {e.id for e in state.entries.values() if not renamed.isdisjoint(e.triple)}
        shown = {
            predicate: self._show(predicate, dirty, add[predicate], remove[predicate])
            for predicate in read & {"current", "edge"}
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
        is_same = old and old.facts == new.facts and list(map(str, old.rules)) == list(map(str, new.rules))
        return old if old and is_same else new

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


def _ready_sets() -> dict[str, str]:
    """The rule sets that ship with doxa, by name."""
    files = sorted((resources.files("doxa.beliefs") / "rulesets").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".dl"): file.read_text("utf-8") for file in files}


def add_rules(state: State, text: str) -> str:
    """Put the rules, or the ready set of this name, in the state. Returns their id."""
    if text.strip().isidentifier():
        if text.strip() not in (ready := _ready_sets()):
            raise DoxaError(
                f"no ready rule set is named {text.strip()}. Write rules, or name one of: {', '.join(ready)}."
            )
        text = ready[text.strip()]
    rules = parse_rules(text)
    if not rules:
        raise DoxaError("there is no rule here. Write one as: reach(X,Y) :- current(X, calls, Y).")
    defines = tuple(dict.fromkeys(rule.head.predicate for rule in rules))
    known = _defined(state.live_rules()).union(defines)
    for rule in rules:
        if rule.head.predicate in BUILT_IN:
            raise DoxaError(f"line {rule.line}: {rule.head.predicate} is built in. Give the rule's head another name.")
        _require_defined(state, rule.body, known, f"line {rule.line}: ")
    names = {
        leaf.value: leaf
        for rule in rules
        for literal in (rule.head, *rule.body)
        for leaf in leaves(*literal.terms)
        if isinstance(leaf, Constant) and isinstance(leaf.value, str) and not leaf.quoted
    }
    spellings = dict(zip(names, map(str, state.names.resolve(*names.values())), strict=True))
    name = f"r{len(state.rules) + 1}"
    state.put_rules(RuleSet(name, text, spellings, defines))
    return name


def remove_rules(state: State, name: str) -> None:
    live = {rules.id: rules for rules in state.live_rules()}
    if name not in live:
        cure = f"Name one of: {', '.join(live)}." if live else "No rules are installed."
        raise DoxaError(f"no rules have the id {name!r:.60}. {cure}")
    removed = live.pop(name)
    orphaned = set(removed.defines) - _defined(live.values())
    for other in live.values():
        for literal in (literal for rule in parse_rules(other.text) for literal in rule.body):
            if isinstance(literal, Atom) and literal.predicate in orphaned:
                raise DoxaError(
                    f"{other.id} uses {literal.predicate}, which only {name} defines. Remove {other.id} first."
                )
    state.put_rules(replace(removed, removed=True))


def _defined(sets: Iterable[RuleSet]) -> set[str]:
    return set(BUILT_IN).union(*(rules.defines for rules in sets))


def _require_defined(state: State, body: Iterable[Literal], known: Collection[str], where: str) -> None:
    for atom in body:
        if not isinstance(atom, Atom) or atom.predicate in known:
            continue
        name = atom.predicate
        subject, value = atom.terms if len(atom.terms) == 2 else "XY"
        is_relation = any(name_key(str(relation)) == name_key(name) for _, relation in state.catalog.slots)
        close = [] if is_relation else get_close_matches(name, known, 1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise DoxaError(
            f"{where}nothing defines {name}.{hint} "
            f"For claims with that relation write current({subject}, {name}, {value}), or else add a rule for it."
        )


def solve(inference: Inference, goal: tuple[Literal, ...]) -> list[dict[str, Value]]:
    # A predicate whose rules were removed may be asked about, and has no rows. One that never was is a mistake.
    _require_defined(inference.state, goal, _defined(inference.state.rules.values()), "")
    inference.sync(literal.predicate for literal in goal if isinstance(literal, Atom))
    # The negation of a predicate whose rules are gone is simply true.
    known = inference.engine.relations
    kept = (x for x in goal if not (isinstance(x, Atom) and x.negated and x.predicate not in known))
    return inference.engine.solve(tuple(map(inference.bind, kept)))


def fact_of(inference: Inference, atom: Atom) -> Fact:
    # Asking checks the predicate and its number of arguments, and makes its rows available.
    solve(inference, (atom,))
    return atom.predicate, inference.state.names.resolve(*(term for term in atom.terms if isinstance(term, Constant)))


def facts(inference: Inference) -> list[str]:
    predicates = {name for rules in inference.state.live_rules() for name in rules.defines}
    if predicates:
        inference.sync()
    return spell_facts({name: inference.engine.relations[name].ranks for name in predicates})
