"""Adds and removes sets of rules, and refuses one that could only ever derive nothing."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from importlib import resources

from msgspec.structs import replace

from doxa.beliefs.inference import BUILT_IN
from doxa.beliefs.names import name_key
from doxa.beliefs.state import State
from doxa.beliefs.stored import RuleSet
from doxa.datalog.syntax import Atom, Constant, Literal, leaves, parse_rules
from doxa.errors import DoxaError


def ready_sets() -> dict[str, str]:
    """The rule sets that ship with doxa, by name."""
    files = sorted((resources.files("doxa.beliefs") / "rulesets").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".dl"): file.read_text("utf-8") for file in files}


def add(state: State, text: str) -> str:
    """Put the rules, or the ready set of this name, in the state. Returns their id."""
    if text.strip().isidentifier():
        if text.strip() not in (ready := ready_sets()):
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


def remove(state: State, name: str) -> None:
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


def require_askable(state: State, goal: Iterable[Literal]) -> None:
    """A predicate whose rules were removed may be asked about, and has no rows. One that never was is a mistake."""
    _require_defined(state, goal, _defined(state.rules.values()), "")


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
