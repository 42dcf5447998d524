"""Finds the best proof: confidence multiplies along it, and of equally good ones the shallowest counts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from math import prod

from doxa.beliefs.inference import Inference
from doxa.beliefs.reasons import premise_text
from doxa.beliefs.results import Proof, ProofLine
from doxa.beliefs.standing import premise_holds
from doxa.beliefs.stored import Premise
from doxa.datalog.engine import Fact
from doxa.datalog.syntax import Rule, spell
from doxa.datalog.values import spell_time


@dataclass(frozen=True, slots=True)
class Way:
    """The last inference of one proof."""

    confidence: float
    premises: tuple[Premise, ...] = ()
    rule: Rule | None = None
    absent: tuple[Fact, ...] = ()
    # The block of the message that told a claim.
    source: str = ""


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
            values = ", ".join("_" if value is None else spell(value) for value in row)
            leaves.append(
                ProofLine(f"!{predicate}({values})" if row else f"!{predicate}", "absent", "nothing says so", 1)
            )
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
