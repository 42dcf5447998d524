"""Two `Memory` objects on one folder, held against a model that recomputes everything after each operation."""

import tempfile
from itertools import product

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from doxa import DoxaError, Memory
from doxa.beliefs import journal

NODES = "abc"
RULES = "reach(X,Y) :- current(X, calls, Y). reach(X,Z) :- reach(X,Y), current(Y, calls, Z)."
CLAIMS = [*product("ab", ["host"], "xyz"), *product(NODES, ["calls"], NODES)]
FACTS = list(product(NODES, NODES))
claims = st.sampled_from(CLAIMS)


def text(item):
    return "{} --{}--> {}".format(*item) if len(item) == 3 else "reach({}, {})".format(*item)


class Model:
    """`host` takes one value. A fact is a pair, and a claim a triple."""

    def __init__(self):
        self.supports, self.started, self.retired, self.stack = {}, {}, {}, []
        self.now, self.last_supports = 0, {}

    def true(self):
        true = set()
        while True:
            more = {claim for claim, supports in self.supports.items() if any(s <= true for s in supports)}
            more |= {(x, y) for x, y in FACTS if (x, "calls", y) in true}
            more |= {(x, z) for x, y, z in product(NODES, repeat=3) if (x, y) in true and (y, "calls", z) in true}
            if more == true:
                return true
            true = more

    def start(self, claim, supports):
        self.supports[claim], self.started[claim] = supports, self.now
        self.retired.pop(claim, None)

    def retire(self, claim):
        self.retired[claim] = self.now
        if claim in self.supports:
            self.last_supports[claim] = self.supports[claim]
        return self.supports.pop(claim, None)

    def displace(self, claim):
        return {other: self.retire(other) for other in list(self.supports) if other[:2] == claim[:2] and other != claim}

    def observe(self, claim, because, reaffirm):
        """Returns whether the claim is held back."""
        self.now += 1
        if claim in self.supports:
            if because or reaffirm:
                self.supports[claim].add(because)
            return claim not in self.true()
        if claim in self.retired and not (reaffirm or any(self.started[p] > self.retired[claim] for p in because)):
            return True
        supports, old = {because}, self.last_supports.get(claim, set())
        if reaffirm and (not because or because in old):
            supports = set(old) if any(support <= self.true() for support in old) else old | supports
        if claim[1] == "host" and (displaced := self.displace(claim)):
            self.stack.append((claim[:2], claim, displaced))
        self.start(claim, supports)
        return False

    def correct(self, claim):
        self.now += 1
        fallen, is_new = claim not in self.true(), claim not in self.supports
        displaced = self.displace(claim)
        if is_new:
            self.start(claim, {frozenset()})
        elif fallen:
            self.supports[claim].add(frozenset())
        if is_new or displaced:
            self.stack.append((claim[:2], claim if is_new else None, displaced))

    def retract(self, claim):
        self.now += 1
        # Retracting again, with a reason, counts as a new retirement.
        self.retire(claim)

    def revert(self, slot):
        self.now += 1
        place = max(place for place, swap in enumerate(self.stack) if slot in (None, swap[0]))
        _, installed, displaced = self.stack.pop(place)
        if installed in self.supports:
            self.retire(installed)
        for claim, supports in displaced.items():
            if claim[1] == "host":
                self.displace(claim)
            if claim not in self.supports:
                self.start(claim, set(supports))


class Machine(RuleBasedStateMachine):
    @initialize(checkpoints=st.sampled_from([10, 1000]))
    def open(self, checkpoints):
        self.usual, journal._LEAST_BETWEEN_CHECKPOINTS = journal._LEAST_BETWEEN_CHECKPOINTS, checkpoints
        self.folder, self.model = tempfile.TemporaryDirectory(), Model()
        self.memory, self.other = Memory(self.folder.name), Memory(self.folder.name)
        self.memory.add_rules(RULES)
        self.memory.observe("host --cardinality--> one")
        for claim in ((node, "calls", node) for node in NODES):
            self.memory.observe(text(claim))
            self.model.observe(claim, frozenset(), reaffirm=False)

    def teardown(self):
        if hasattr(self, "other"):
            journal._LEAST_BETWEEN_CHECKPOINTS = self.usual
            self.memory.close()
            self.other.close()
            self.folder.cleanup()

    def compare(self, before, change):
        after = self.model.true()
        came, went = ({text(item) for item in items} for items in (after - before, before - after))
        assert {*map(str, change.added), *change.derived} == came
        assert went <= {*map(str, change.removed), *change.dropped} <= {*map(text, {*CLAIMS, *FACTS} - after)}

    @rule(claim=claims, data=st.data(), reaffirm=st.sampled_from([False, False, False, True]))
    def observe(self, claim, data, reaffirm):
        before = self.model.true()
        # How new a fact is depends on which of its proofs is best, so facts are no premises for a retired claim.
        usable = sorted(item for item in before if len(item) == 3 or claim not in self.model.retired)
        because = data.draw(st.frozensets(st.sampled_from(usable), max_size=2)) if usable else frozenset()
        change = self.memory.observe(text(claim), [text(premise) for premise in because], reaffirm=reaffirm)
        held = self.model.observe(claim, because, reaffirm)
        assert [*map(str, change.held)] == ([text(claim)] if held else [])
        self.compare(before, change)

    @rule(claim=claims)
    def correct(self, claim):
        before = self.model.true()
        self.model.correct(claim)
        self.compare(before, self.memory.correct(text(claim)))

    @rule(claim=claims)
    def retract(self, claim):
        before = self.model.true()
        self.model.retract(claim)
        self.compare(before, self.memory.retract(text(claim), "wrong"))

    @rule(slot=st.none() | claims.map(lambda claim: claim[:2]))
    def revert(self, slot):
        before = self.model.true()
        try:
            change = self.memory.revert(slot and " ".join(slot))
        except DoxaError:
            assert not any(slot in (None, swap[0]) for swap in self.model.stack)
        else:
            self.model.revert(slot)
            self.compare(before, change)

    @rule(assume=claims, without=claims)
    def suppose(self, assume, without):
        self.memory.what_if("reach(X, Y)", assume=text(assume), without=text(without))

    @rule(item=st.sampled_from(CLAIMS + FACTS))
    def ask_why(self, item):
        assert self.memory.why(text(item)).holds == (item in self.model.true())

    @rule(reopen=st.booleans())
    def switch_writer(self, reopen):
        if reopen:
            self.other.close()
            self.other = Memory(self.folder.name)
        self.memory, self.other = self.other, self.memory

    @precondition(lambda self: hasattr(self, "model"))
    @invariant()
    def holds_what_the_model_holds(self):
        rows = self.memory.query("current(S, R, O), R \\= cardinality") + self.memory.query("reach(X, Y)")
        assert {tuple(row.values()) for row in rows} == self.model.true()


TestMemoryAgreesWithANaiveModel = Machine.TestCase
TestMemoryAgreesWithANaiveModel.settings = settings(
    max_examples=20,
    stateful_step_count=50,
    derandomize=True,
    phases=[Phase.generate],
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
