"""The best proof of a claim or a fact, or else what is missing for one.

Confidence multiplies along a proof, and of equally good ones the shallowest counts.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from heapq import heappop, heappush
from itertools import count
from math import prod

from msgspec import Struct
from msgspec.structs import replace

from doxa.beliefs.inference import Inference, fact_of
from doxa.beliefs.notation import Stated
from doxa.beliefs.results import Proof, ProofLine
from doxa.beliefs.search import near_matches
from doxa.beliefs.state import Premise, Span, StoredClaim, Support
from doxa.beliefs.supports import missing_premises, premise_holds, premise_text, reason_of
from doxa.datalog.engine import Fact
from doxa.datalog.syntax import Atom, Constant, Literal, Rule, Term, Variable, spell_fact, substitute
from doxa.datalog.values import Row, Value, spell_time
from doxa.errors import DoxaError
from doxa.records import Block
from doxa.text import clip

# Far below any real confidence, so that the best proof leans on as few ruled-out claims as it can.
_SUPPOSED = 1e-6
# Each fact costs a trial run of the rules, so only the first few are looked into.
_MOST_FACTS = 8


class Way(Struct, frozen=True):
    """The last inference of one proof."""

    confidence: float
    premises: tuple[Premise, ...] = ()
    rule: Rule | None = None
    absent: tuple[Fact, ...] = ()
    # The block of the message that told a claim.
    source: str = ""


class Grounds(Struct, frozen=True):
    """An observation's premises, with when the newest became known and the number of the newest block among them."""

    premises: tuple[Premise, ...] = ()
    newest: int = 0
    newest_block: int = 0


Best = dict[Premise, tuple[float, Way]]


def node_of(inference: Inference, premise: Premise) -> Premise:
    """A premise as proofs name it: a row of `current` is its claim, and a fact goes by its aliases' canonical names."""
    if not isinstance(premise, tuple):
        return premise
    if premise[0] == "current" and (entry := inference.state.find(premise[1])):
        return entry.id
    return premise[0], inference.state.aliases.merge(premise[1])


def best_proofs(inference: Inference, goals: Iterable[Premise]) -> Best:
    """The best proof of each goal and of all that it could rest on, by Knuth's extension of Dijkstra's algorithm."""
    ways: list[tuple[Premise, Way]] = []
    open_premises: list[int] = []
    needed_by: defaultdict[Premise, list[int]] = defaultdict(list)
    stack = list(goals)
    seen = set(stack)
    while stack:
        node = stack.pop()
        for way in _ways(inference, node):
            for premise in way.premises:
                needed_by[premise].append(len(ways))
                if premise not in seen:
                    seen.add(premise)
                    stack.append(premise)
            ways.append((node, way))
            open_premises.append(len(way.premises))

    best: Best = {}
    queue = sorted((-way.confidence, 0, place) for place, (_, way) in enumerate(ways) if not way.premises)
    while queue:
        negative, depth, place = heappop(queue)
        node, way = ways[place]
        if node in best:
            continue
        best[node] = -negative, way
        for waiting in needed_by.get(node, ()):
            open_premises[waiting] -= 1
            if not open_premises[waiting]:
                way = ways[waiting][1]
                heappush(queue, (-way.confidence * prod(best[p][0] for p in way.premises), depth + 1, waiting))
    return best


def nodes_in(best: Best, goal: Premise) -> list[Premise]:
    """The nodes of the goal's best proof, the goal first."""
    nodes, seen = [goal], {goal}
    for node in nodes:
        fresh = [premise for premise in best[node][1].premises if premise not in seen]
        seen.update(fresh)
        nodes += fresh
    return nodes


def prove(inference: Inference, goal: Premise, describe_block: Callable[[str], str]) -> Proof:
    best = best_proofs(inference, [goal])
    places = {node: place for place, node in enumerate(nodes_in(best, goal))}
    lines, leaves, extra = [], [], count(len(places))
    for node in places:
        confidence, way = best[node]
        text, premises = premise_text(inference.state, node), [places[premise] for premise in way.premises]
        for predicate, row in way.absent:
            terms = tuple(Variable("_") if value is None else Constant(value) for value in row)
            leaves.append(ProofLine(str(Atom(predicate, terms, negated=True)), "absent", "nothing says so", 1))
            premises.append(next(extra))
        if way.source:
            leaves.append(ProofLine(way.source, "block", describe_block(way.source), 1))
            premises.append(next(extra))
        if isinstance(node, str):
            lines.append(ProofLine(text, "block", describe_block(node), confidence))
        elif isinstance(node, int):
            since = spell_time(inference.state.entries[node].latest(inference.state.now).since)
            since = f"{since[:10]} UTC" if "T" in since else since
            note = "because" if way.premises else f"observed, since {since}"
            lines.append(ProofLine(text, "claim", note, confidence, (*premises,)))
        else:
            lines.append(ProofLine(text, "fact", f"by {way.rule}" if way.rule else "given", confidence, (*premises,)))
    return Proof(True, best[goal][0], lines + leaves)


def _ways(inference: Inference, node: Premise) -> Iterator[Way]:
    state = inference.state
    if isinstance(node, str):
        yield Way(1.0)
    elif isinstance(node, int):
        for entry in state.equivalents(state.entries[node].triple):
            for support in entry.latest(state.now).supports if entry.standing == "holds" else ():
                if all(premise_holds(inference, premise) for premise in support.premises):
                    yield Way(support.confidence, _nodes(inference, support.premises), source=support.source)
    elif node[0] == "edge":
        spans = (
            s for entry in state.equivalents(node[1][:3]) for s in entry.spans if spell_time(s.since) == node[1][3]
        )
        yield Way(max((support.confidence for span in spans for support in span.supports), default=1.0))
    else:
        for derivation in inference.engine.derivations(node):
            yield Way(1.0, _nodes(inference, derivation.premises), derivation.rule, derivation.absent)


def _nodes(inference: Inference, premises: Iterable[Premise]) -> tuple[Premise, ...]:
    return tuple(dict.fromkeys(node_of(inference, premise) for premise in premises))


def grounds_for(inference: Inference, because: Iterable[Stated | Atom | str], blocks: Mapping[str, Block]) -> Grounds:
    """Premises as the log keeps them. Each must be known, and must hold."""
    state, newest, newest_block = inference.state, 0, 0
    premises: dict[Premise, None] = {}
    for stated in because:
        if isinstance(stated, str):
            if stated not in blocks or blocks[stated].forgotten:
                raise DoxaError(f"the premise {stated} is not a block of this space. Use an id that recall gives.")
            premises[stated], newest_block = None, max(newest_block, blocks[stated].seq)
        elif isinstance(stated, Stated):
            entry = _standing_claim(inference, stated)
            premises[entry.id], newest = None, max(newest, entry.latest(state.now).known)
        else:
            fact = fact_of(inference, stated)
            if not premise_holds(inference, fact):
                raise DoxaError(f"the premise {clip(spell_fact(*fact))} does not hold. Use premises that do.")
            goal = node_of(inference, fact)
            claims = state.get(n for n in nodes_in(best_proofs(inference, [goal]), goal) if isinstance(n, int))
            premises[fact], newest = None, max([newest, *(entry.latest(state.now).known for entry in claims)])
    return Grounds(tuple(premises), newest, newest_block)


def _standing_claim(inference: Inference, stated: Stated) -> StoredClaim:
    triple = inference.state.triple(stated)
    entry, text = inference.state.find(triple), clip(inference.state.spell(triple))
    if entry is None:
        near = near_matches(inference.state, triple)
        raise DoxaError(f"the premise {text} is unknown. State it as a claim first, or leave it out.{near}")
    if entry.standing != "holds":
        raise DoxaError(
            f"the premise {text} does not hold ({clip(reason_of(inference, entry))}). Use premises that do."
        )
    return entry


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
            failures.append(ProofLine(str(replace(failed, negated=False)), "missing", f"holds, which blocks {rule}"))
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

    return replace(literal, terms=substitute(literal.terms, value))
