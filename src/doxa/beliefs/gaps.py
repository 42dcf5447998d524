"""Says why a claim or a fact does not hold."""

from contextlib import suppress
from dataclasses import replace as replace_fields

from msgspec.structs import replace

from doxa.beliefs.inference import Inference
from doxa.beliefs.proofs import best_proofs, node_of, nodes_in
from doxa.beliefs.reasons import missing_premises, near_matches, premise_text, reason_of
from doxa.beliefs.results import Proof, ProofLine
from doxa.beliefs.stored import Premise, Span, Support
from doxa.datalog.engine import Fact
from doxa.datalog.syntax import Atom, Constant, Literal, Rule, Term, Variable, substitute
from doxa.datalog.values import Row, Value
from doxa.errors import DoxaError

# Far below any real confidence, so that the best proof leans on as few ruled-out claims as it can.
_SUPPOSED = 1e-6
# Each fact costs a trial run of the rules, so only the first few are looked into.
_MOST_FACTS = 8


def unknown_claim(inference: Inference, triple: Row) -> Proof:
    note = "does not hold: it was never observed." + near_matches(inference.state, triple)
    return Proof(False, 0.0, [ProofLine(inference.state.spell(triple), "missing", note)])


def explain(inference: Inference, goal: Premise) -> Proof:
    nodes: list[Premise | ProofLine] = [goal]
    places: dict[Premise | ProofLine, int] = {goal: 0}
    lines, facts = [], 0
    for node in nodes:
        if isinstance(node, ProofLine):
            lines.append(node)
            continue
        causes: list[Premise | ProofLine] = []
        if isinstance(node, tuple):
            facts += 1
            note = "does not hold"
            if facts <= _MOST_FACTS:
                causes += _ruled_out_for(inference, node) or _failures(inference, node)
        elif isinstance(node, int) and (entry := inference.state.entries.get(node)):
            fell = entry.standing == "fallen"
            causes += missing_premises(inference, entry) if fell else ()
            note = "does not hold: " + ("it fell with its premises" if causes else reason_of(inference, entry))
        else:
            note = "was forgotten"
        for cause in causes:
            if places.setdefault(cause, len(nodes)) == len(nodes):
                nodes.append(cause)
        lines.append(
            ProofLine(premise_text(inference.state, node), "missing", note, 0.0, tuple(places[c] for c in causes))
        )
    return Proof(False, 0.0, lines)


def _ruled_out_for(inference: Inference, fact: Fact) -> list[int]:
    """The ruled-out claims with which the fact would hold."""
    state = inference.state
    ruled_out = {entry.id: entry for entry in state.entries.values() if entry.is_ruled_out}
    needed = []
    with suppress(DoxaError), state.change(keep=False):
        for entry in ruled_out.values():
            state.put(replace(entry, standing="holds", spans=(Span(state.now, state.now, (Support(_SUPPOSED),)),)))
        inference.sync()
        goal = node_of(inference, fact)
        if isinstance(goal, tuple) and inference.engine.holds(goal):
            nodes = nodes_in(best_proofs(inference, [goal]), goal)
            needed = [node for node in nodes if isinstance(node, int) and node in ruled_out]
    inference.sync()
    return needed


def _failures(inference: Inference, fact: Fact) -> list[Premise | ProofLine]:
    """For each rule that could give the fact, the first literal that fails."""
    predicate, row = fact[0], inference.state.aliases.merge(fact[1])
    failures: list[Premise | ProofLine] = []
    for rule in inference.rules:
        if rule.head.predicate != predicate or (bindings := _unify(rule.head, row)) is None:
            continue
        failed = _first_failure(inference, rule, bindings)
        if failed is None:
            failures.append(ProofLine(str(rule), "missing", "gives other values"))
        elif not isinstance(failed, Atom):
            failures.append(ProofLine(str(failed), "missing", f"is false, in {rule}"))
        elif failed.negated:
            failures.append(
                ProofLine(str(replace_fields(failed, negated=False)), "missing", f"holds, which blocks {rule}")
            )
        elif failed.predicate == "current":
            parts = (inference.state.names.spell(t.value) if isinstance(t, Constant) else "?" for t in failed.terms)
            failures.append(ProofLine("{} --{}--> {}".format(*parts), "missing", f"is missing, for {rule}"))
        elif (values := failed.row()) is not None and (failed.predicate, values) != (predicate, row):
            failures.append((failed.predicate, values))
        else:
            failures.append(ProofLine(str(failed), "missing", f"is missing, for {rule}"))
    return failures


def _unify(head: Atom, row: Row) -> dict[str, Value] | None:
    bindings: dict[str, Value] = {}
    for term, value in zip(head.terms, row, strict=True):
        if isinstance(term, Constant) and term.value != value:
            return None
        if isinstance(term, Variable) and bindings.setdefault(term.name, value) != value:
            return None
    return bindings


def _first_failure(inference: Inference, rule: Rule, bindings: dict[str, Value]) -> Literal | None:
    body = sorted((_fill(x, bindings) for x in rule.body), key=lambda x: not isinstance(x, Atom) or x.negated)
    example: dict[str, Value] = {}
    for length, literal in enumerate(body, 1):
        # A prefix is unsafe while the equation for one of its variables is still to come.
        with suppress(DoxaError):
            if not (solutions := inference.engine.solve(tuple(body[:length]))):
                return _fill(literal, example)
            example = solutions[0]
    return None


def _fill(literal: Literal, bindings: dict[str, Value]) -> Literal:
    def value(term: Variable | Constant) -> Term:
        return Constant(bindings[term.name]) if isinstance(term, Variable) and term.name in bindings else term

    return replace_fields(literal, terms=substitute(literal.terms, value))
