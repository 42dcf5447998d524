"""Works out which claims hold, and says why another does not.

A claim holds if it is in force and has a well-founded support. After a change, each claim that may have lost its
footing is lowered, with all that rests on it. Then claims are raised again from those that still hold. So claims that
only support each other fall together, also where the circle runs through rules.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from doxa.beliefs.inference import BUILT_IN, Inference
from doxa.beliefs.notation import is_sentence
from doxa.beliefs.state import Premise, Record, Span, State, StoredClaim, Support
from doxa.datalog.engine import Delta
from doxa.datalog.syntax import spell_fact
from doxa.datalog.values import Row, spell_time
from doxa.records import FORGOTTEN, Claim, Standing
from doxa.text import clip

# A claim can undo its own premise through a negation. One that has been raised this often stays fallen.
_MOST_RAISES = 3


def premise_holds(inference: Inference, premise: Premise, void: Collection[str] = ()) -> bool:
    if isinstance(premise, int):
        return premise in inference.state.entries and inference.state.entries[premise].standing == "holds"
    if isinstance(premise, str):
        return premise not in void
    return inference.engine.holds((premise[0], inference.state.aliases.merge(premise[1])))


class Settlement:
    """One operation's settling. It also sums up what the rules gain and lose on the way. Blocks in `void` fail."""

    def __init__(self, inference: Inference, void: Collection[str] = ()) -> None:
        self._inference = inference
        self._state = inference.state
        self._void = void
        self._weakened: list[int] = []
        self._hopeful: list[int] = []
        self.gained: defaultdict[str, set[Row]] = defaultdict(set)
        self.lost: defaultdict[str, set[Row]] = defaultdict(set)
        if inference.is_needed:
            inference.sync()

    def weaken(self, ids: Iterable[int]) -> None:
        self._weakened += ids

    def strengthen(self, ids: Iterable[int]) -> None:
        self._hopeful += ids

    def advance(self, now: int) -> None:
        """Move the clock, so that claims start and end, and rules see a later `now`."""
        state = self._state
        state.now = now
        self.weaken(due(self._inference, now))
        if self._inference.reads_clock:
            self.weaken(self._watchers(state.catalog.on_predicate))
        if self._weakened or self._inference.reads_clock:
            self.settle()

    def settle(self) -> None:
        raises: Counter[int] = Counter()
        self._lower_all()
        while self._hopeful:
            self._raise(raises)
            delta = self._sync()
            # Only a negation or an aggregate lets a raised claim take a fact away.
            watchers = self._state.get(self._watchers(delta.removed))
            self.weaken(e.id for e in watchers if e.standing == "holds" and not self._is_supported(e))
            while self._weakened:
                self._lower()
                self._sync()

    def _lower_all(self) -> None:
        doubted: set[int] = set()
        while True:
            self._lower()
            delta = self._sync()
            # A fact may survive only by way of the very claim that rests on it, so surviving is not enough.
            shaken = set(self._watchers(delta.shaken)) - doubted
            if not shaken:
                return
            doubted |= shaken
            self.weaken(sorted(shaken))

    def _lower(self) -> None:
        state = self._state
        while self._weakened:
            if (entry := state.entries.get(self._weakened.pop())) is None:
                continue
            span = entry.span_at(state.now)
            standing = _floor(entry, span, state.now)
            if standing == "fallen":
                self._hopeful.append(entry.id)
            if standing != entry.standing:
                self._move(entry, standing)
                dependents = state.catalog.on_claim.get(entry.id, ())
                if entry.standing == "holds":
                    self.weaken(dependents)
                elif standing == "holds":
                    self.strengthen(dependents)

    def _raise(self, raises: Counter[int]) -> None:
        state = self._state
        while self._hopeful:
            entry = state.entries.get(self._hopeful.pop())
            if entry and entry.standing == "fallen" and raises[entry.id] < _MOST_RAISES and self._is_supported(entry):
                raises[entry.id] += 1
                self._move(entry, "holds")
                self.strengthen(state.catalog.on_claim.get(entry.id, ()))

    def _is_supported(self, entry: StoredClaim) -> bool:
        span = entry.span_at(self._state.now)
        return span is not None and any(map(self._stands, span.supports))

    def _stands(self, support: Support) -> bool:
        return all(premise_holds(self._inference, premise, self._void) for premise in support.premises)

    def _move(self, entry: StoredClaim, standing: Standing) -> None:
        self._state.move(replace(entry, standing=standing, moved=self._state.now))

    def _watchers(self, predicates: Iterable[str]) -> list[int]:
        watching = self._state.catalog.on_predicate
        return sorted({number for predicate in predicates for number in watching.get(predicate, ())})

    def _sync(self) -> Delta:
        if not self._inference.is_needed:
            return Delta({}, {}, frozenset())
        delta = self._inference.sync()
        for changes, this_way, other_way in (
            (delta.added, self.gained, self.lost),
            (delta.removed, self.lost, self.gained),
        ):
            for predicate in changes.keys() - BUILT_IN.keys():
                rows = set(changes[predicate])
                this_way[predicate] |= rows - other_way[predicate]
                other_way[predicate] -= rows
        self.strengthen(self._watchers(delta.added))
        return delta


def due(inference: Inference, now: int) -> list[int]:
    """The claims that have started or ended between the log's last line and `now`."""
    state, ids = inference.state, []
    for entry in state.get(state.catalog.timed):
        moments = [m for span in entry.spans for m in (span.since, span.until) if m is not None and m > state.known]
        if not moments:
            state.catalog.timed.discard(entry.id)
        elif min(moments) <= now:
            ids.append(entry.id)
    return sorted(ids)


def _floor(entry: StoredClaim, span: Span | None, now: int) -> Standing:
    """The standing that a claim has without the help of any premise."""
    if span:
        return "holds" if span.outright else "fallen"
    return "pending" if all(other.outlasts(now) for other in entry.spans) else "retired"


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


def claim_of(inference: Inference, entry: StoredClaim) -> Claim:
    subject, relation, value = entry.triple
    return Claim(
        text=inference.state.spell(entry.triple),
        subject=subject,
        relation=relation,
        object=value,
        standing=entry.standing,
        reason=reason_of(inference, entry),
        id=f"c{entry.id}",
        is_sentence=is_sentence(entry.triple),
    )


def premise_text(state: State, premise: Premise) -> str:
    if isinstance(premise, int):
        return state.spell(state.entries[premise].triple) if premise in state.entries else FORGOTTEN
    return premise if isinstance(premise, str) else spell_fact(*premise)


def missing_premises(inference: Inference, entry: StoredClaim) -> list[Premise]:
    supports = entry.latest(inference.state.now).supports
    return list(dict.fromkeys(p for support in supports for p in support.premises if not premise_holds(inference, p)))


def reason_of(inference: Inference, entry: StoredClaim) -> str:
    if entry.standing == "holds":
        return ""
    if entry.standing != "fallen":
        return ending_of(inference.state, entry, entry.latest(inference.state.now))
    missing = [clip(premise_text(inference.state, premise), 120) for premise in missing_premises(inference, entry)[:3]]
    return f"rested on {' and '.join(missing)}" if missing else "it would undo its own premise"


def ending_of(state: State, entry: StoredClaim, span: Span) -> str:
    end = span.end
    if end is None or span.outlasts(state.now):
        return f"starts at {spell_time(span.since)}"
    successor = ""
    if by := state.entries.get(end.by):
        # Where the subject was replaced, the value alone would say nothing.
        is_same_slot = state.slot_key(by.triple) == state.slot_key(entry.triple)
        successor = clip(state.names.spell(by.triple[2]) if is_same_slot else state.spell(by.triple), 120)
    if end.how in ("superseded", "corrected") and successor:
        return f"superseded by {successor}" if end.how == "superseded" else f"corrected to {successor}"
    return f"{end.how}: {' '.join(end.reason.split())}" if end.reason else end.how
