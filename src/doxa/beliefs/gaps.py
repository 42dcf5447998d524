"""Says why a claim or a fact does not hold."""

from contextlib import suppress
from dataclasses import replace as replace_fields

from msgspec.structs import replace

from doxa.beliefs.proofs import best_proofs, node_of, nodes_in
from doxa.beliefs.reasons import missing_premises, near_matches, premise_text, reason_of
from doxa.beliefs.results import Proof, Step
from doxa.beliefs.stored import Premise, Span, Support, Triple
from doxa.beliefs.view import View
from doxa.datalog.engine import Fact
from doxa.datalog.syntax import Atom, Constant, Literal, Rule, Term, Variable, substitute
from doxa.datalog.values import Value
from doxa.errors import DoxaError

# Far below any real confidence, so that the best proof leans on as few ruled-out claims as it can.
_SUPPOSED = 1e-6
# Each fact costs a trial run of the rules, so only the first few are looked into.
_MOST_FACTS = 8


def unknown_claim(view: View, triple: Triple) -> Proof:
    note = "does not hold: it was never observed." + near_matches(view.state, triple)
    return Proof(False, 0.0, [Step(view.state.spell(triple), "missing", note)])


def explain(view: View, goal: Premise) -> Proof:
    nodes: list[Premise | Step] = [goal]
    places: dict[Premise | Step, int] = {goal: 0}
    steps, facts = [], 0
    for node in nodes:
        if isinstance(node, Step):
            steps.append(node)
            continue
        causes: list[Premise | Step] = []
        if isinstance(node, tuple):
            facts += 1
            note = "does not hold"
            if facts <= _MOST_FACTS:
                causes += _ruled_out_for(view, node) or _failures(view, node)
        elif isinstance(node, int) and (entry := view.state.entries.get(node)):
            fell = entry.standing == "fallen"
            causes += missing_premises(view, entry) if fell else ()
            note = "does not hold: " + ("it fell with its premises" if causes else reason_of(view, entry))
        else:
            note = "was forgotten"
        for cause in causes:
            if places.setdefault(cause, len(nodes)) == len(nodes):
                nodes.append(cause)
        steps.append(Step(premise_text(view.state, node), "missing", note, 0.0, tuple(places[c] for c in causes)))
    return Proof(False, 0.0, steps)


def _ruled_out_for(view: View, fact: Fact) -> list[int]:
    """The ruled-out claims with which the fact would hold."""
    state = view.state
    ruled_out = {entry.id: entry for entry in state.entries.values() if entry.standing in ("retired", "fallen")}
    needed = []
    with suppress(DoxaError), state.change(keep=False):
        for entry in ruled_out.values():
            state.put(replace(entry, standing="holds", spans=(Span(state.now, state.now, (Support(_SUPPOSED),)),)))
        view.sync()
        goal = node_of(view, fact)
        if isinstance(goal, tuple) and view.engine.holds(goal):
            nodes = nodes_in(best_proofs(view, [goal]), goal)
            needed = [node for node in nodes if isinstance(node, int) and node in ruled_out]
    view.sync()
    return needed


def _failures(view: View, fact: Fact) -> list[Premise | Step]:
    """For each rule that could give the fact, the first literal that fails."""
    predicate, row = fact[0], view.state.aliases.merge(fact[1])
    failures: list[Premise | Step] = []
    for rule in view.rules:
        if rule.head.predicate != predicate or (bindings := _unify(rule.head, row)) is None:
            continue
        failed = _first_failure(view, rule, bindings)
        if failed is None:
            failures.append(Step(str(rule), "missing", "gives other values"))
        elif not isinstance(failed, Atom):
            failures.append(Step(str(failed), "missing", f"is false, in {rule}"))
        elif failed.negated:
            failures.append(Step(str(replace_fields(failed, negated=False)), "missing", f"holds, which blocks {rule}"))
        elif failed.predicate == "current":
            parts = (view.state.names.spell(t.value) if isinstance(t, Constant) else "?" for t in failed.terms)
            failures.append(Step("{} --{}--> {}".format(*parts), "missing", f"is missing, for {rule}"))
        elif (values := failed.row()) is not None and (failed.predicate, values) != (predicate, row):
            failures.append((failed.predicate, values))
        else:
            failures.append(Step(str(failed), "missing", f"is missing, for {rule}"))
    return failures


def _unify(head: Atom, row: tuple[Value, ...]) -> dict[str, Value] | None:
    bindings: dict[str, Value] = {}
    for term, value in zip(head.terms, row, strict=True):
        if isinstance(term, Constant) and term.value != value:
            return None
        if isinstance(term, Variable) and bindings.setdefault(term.name, value) != value:
            return None
    return bindings


def _first_failure(view: View, rule: Rule, bindings: dict[str, Value]) -> Literal | None:
    body = sorted((_fill(x, bindings) for x in rule.body), key=lambda x: not isinstance(x, Atom) or x.negated)
    example: dict[str, Value] = {}
    for length, literal in enumerate(body, 1):
        # A prefix is unsafe while the equation for one of its variables is still to come.
        with suppress(DoxaError):
            if not (solutions := view.engine.solve(tuple(body[:length]))):
                return _fill(literal, example)
            example = solutions[0]
    return None


def _fill(literal: Literal, bindings: dict[str, Value]) -> Literal:
    def value(term: Variable | Constant) -> Term:
        return Constant(bindings[term.name]) if isinstance(term, Variable) and term.name in bindings else term

    return replace_fields(literal, terms=substitute(literal.terms, value))
