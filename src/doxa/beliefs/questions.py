"""Reads what the rules infer: rows for a goal, the same at another time, and claims as records for callers."""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import asdict, replace

from doxa.beliefs import rules
from doxa.beliefs.inference import Inference
from doxa.beliefs.notation import Stated, StatedFact
from doxa.beliefs.operations import Grounds
from doxa.beliefs.proofs import best_proofs, node_of, nodes_in
from doxa.beliefs.reasons import claim_of, ending_of, near_matches, premise_text, reason_of
from doxa.beliefs.standing import Settlement, premise_holds
from doxa.beliefs.state import State
from doxa.beliefs.stored import Premise, Record, Span, StoredClaim
from doxa.datalog.engine import Fact
from doxa.datalog.syntax import Atom, Literal, spell_fact
from doxa.datalog.values import Value, spell_time
from doxa.errors import DoxaError
from doxa.records import Belief, Block, Standing
from doxa.text import clip


def solve(inference: Inference, goal: tuple[Literal, ...]) -> list[dict[str, Value]]:
    rules.require_askable(inference.state, goal)
    inference.sync(literal.predicate for literal in goal if isinstance(literal, Atom))
    # The negation of a predicate whose rules are gone is simply true.
    known = inference.engine.relations
    kept = (x for x in goal if not (isinstance(x, Atom) and x.negated and x.predicate not in known))
    return inference.engine.solve(tuple(map(inference.bind, kept)))


def inference_at(claims: State, rules_from: State, moment: int) -> Inference:
    """An inference of its own, in which these claims stand as they did at `moment`, under today's rules."""
    state = State()
    state.apply(Record("", [*claims.entries.values()], [], [*rules_from.rules.values()]), claims.version, moment)
    inference = Inference(state)
    with state.change(keep=True):
        settlement = Settlement(inference)
        settlement.weaken(state.entries)
        settlement.settle()
    return inference


def resting_on(inference: Inference, blocks: Collection[str]) -> frozenset[int]:
    """The claims that would fall without these blocks."""
    if not blocks:
        return frozenset()
    state = inference.state
    with state.change(keep=False) as before:
        settlement = Settlement(inference, void=blocks)
        settlement.weaken(number for block in blocks for number in state.catalog.on_block[block])
        settlement.settle()
        held = (number for number, old in before.entries.items() if old and old.standing == "holds")
        ids = frozenset(number for number in held if state.entries[number].standing != "holds")
    if inference.is_needed:
        inference.sync()
    return ids


def fact_of(inference: Inference, stated: StatedFact) -> Fact:
    atom = Atom(stated.predicate, stated.parts)
    # Asking checks the predicate and its number of arguments, and makes its rows available.
    solve(inference, (atom,))
    return stated.predicate, inference.state.names.resolve(*stated.parts)


def grounds_for(
    inference: Inference, because: Iterable[Stated | StatedFact | str], blocks: Mapping[str, Block]
) -> Grounds:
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


def beliefs_of(inference: Inference, spans: list[tuple[StoredClaim, Span]], recheck: Collection[int]) -> list[Belief]:
    state = inference.state
    concluded = [e.id for e, span in spans if e.standing == "holds" and any(s.premises for s in span.supports)]
    best = best_proofs(inference, concluded)
    beliefs = []
    for entry, span in spans:
        confidence = max((support.confidence for support in span.supports), default=0.0)
        standing: Standing = "pending" if span.outlasts(state.now) else "retired"
        if in_force := span.contains(state.now):
            standing, confidence = entry.standing, best[entry.id][0] if entry.id in best else confidence
        reason = reason_of(inference, entry) if in_force else ending_of(state, entry, span)
        beliefs.append(
            Belief(
                **asdict(replace(claim_of(inference, entry), standing=standing, reason=reason)),
                confidence=confidence,
                since=spell_time(span.since),
                until=None if span.until is None else spell_time(span.until),
                known=spell_time(span.known),
                supports=[[premise_text(state, premise) for premise in support.premises] for support in span.supports],
                recheck=in_force and entry.id in recheck,
                source=next((support.source for support in span.supports if support.source), ""),
            )
        )
    return beliefs


def _standing_claim(inference: Inference, stated: Stated) -> StoredClaim:
    triple = inference.state.names.resolve(*stated.parts)
    entry, text = inference.state.find(triple), clip(inference.state.spell(triple))
    if entry is None:
        near = near_matches(inference.state, triple)
        raise DoxaError(f"the premise {text} is unknown. State it as a claim first, or leave it out.{near}")
    if entry.standing != "holds":
        raise DoxaError(
            f"the premise {text} does not hold ({clip(reason_of(inference, entry))}). Use premises that do."
        )
    return entry
