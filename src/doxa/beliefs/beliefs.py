"""One space's beliefs. Each method follows the log first, so any number of threads and processes can share them."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from contextlib import ExitStack, contextmanager
from functools import partial

from msgspec.structs import replace

from doxa.beliefs import lists, proofs
from doxa.beliefs.inference import BUILT_IN, Inference, add_rules, fact_of, facts, remove_rules, solve
from doxa.beliefs.journal import Eraser, Journal
from doxa.beliefs.lists import Page
from doxa.beliefs.notation import (
    ALIAS_OF,
    Scrub,
    Stated,
    read_claims,
    read_name,
    read_statement,
    read_time,
    require_text,
)
from doxa.beliefs.operations import Operation
from doxa.beliefs.proofs import Grounds
from doxa.beliefs.results import Change, Loss, Proof, Rules
from doxa.beliefs.search import Comebacks, Matcher
from doxa.beliefs.state import Premise, Span, State, StoredClaim
from doxa.beliefs.supports import Settlement, claim_of, due, inference_at, premise_holds, resting_on
from doxa.datalog.syntax import Literal, parse_goal
from doxa.datalog.values import Value
from doxa.errors import DoxaError
from doxa.records import BLOCK_ID, Belief, Claim
from doxa.store import Database, Transaction, blocks, log, spaces, subjects
from doxa.text import clip
from doxa.times import Time

_MOST_ADOPTED = 20
Rows = list[dict[str, Value]]
_Act = Callable[[Operation, Transaction], None]


class Beliefs:
    """A write with a `key` is applied once, and its retries get the first reply. A `dry_run` only replies.

    `said_in` gives the block in which the model said a sentence, or nothing. Such a finding becomes a claim once it is
    named as a premise or retracted.
    """

    def __init__(
        self, db: Database, space: str, scrub: Scrub = str, said_in: Callable[[str], str] | None = None
    ) -> None:
        self._said_in = said_in
        self._db = db
        self._space = space
        self._scrub = scrub
        # Always taken inside a transaction, never around one, so it cannot deadlock with the store's own lock.
        self._lock = threading.RLock()
        self._journal = Journal(space, scrub)
        self._start_afresh()

    def observe(
        self,
        claims: str,
        because: str | Sequence[str] | None = (),
        since: Time = None,
        reaffirm: bool = False,
        *,
        key: str | None = None,
        source: str = "",
        adds_reasons: bool = False,
        dry_run: bool = False,
    ) -> Change:
        """The claims cite the block `source`. With `adds_reasons`, a premise that is a new sentence is added too."""
        stated, start = read_claims(claims, self._scrub), read_time(since)
        texts = _premise_texts(because)
        premises = [text if BLOCK_ID.fullmatch(text) else read_statement(text, self._scrub) for text in texts]

        def act(operation: Operation, tx: Transaction) -> None:
            named = [p if isinstance(p, str) else operation.state.identify_statement(p) for p in premises]
            self._adopt_findings(operation, [p for p in named if isinstance(p, Stated)])
            if adds_reasons:
                operation.observe_new_reasons([p for p in named if isinstance(p, Stated)])
            cited = blocks.get(tx, self._space, [premise for premise in premises if isinstance(premise, str)])
            grounds, operation.cited = proofs.grounds_for(operation.inference, named, cited), source
            operation.observe(self._resolved(stated), grounds, start, reaffirm)

        return self._write("observe", act, key, dry_run)

    def correct(self, claims: str, *, key: str | None = None, dry_run: bool = False) -> Change:
        stated = read_claims(claims, self._scrub)
        return self._write("correct", lambda operation, _: operation.correct(self._resolved(stated)), key, dry_run)

    def retract(self, claims: str, reason: str = "", *, key: str | None = None, dry_run: bool = False) -> Change:
        stated = read_claims(claims, self._scrub)
        why = self._scrub(require_text(reason or "", "the reason").strip())

        def act(operation: Operation, _: Transaction) -> None:
            self._adopt_findings(operation, list(self._resolved(stated)))
            operation.retract(self._resolved(stated), why)

        return self._write("retract", act, key, dry_run)

    def revert(self, target: str | None = None, *, key: str | None = None, dry_run: bool = False) -> Change:
        slot = self._scrub(require_text(target or "", "the target")).strip()
        return self._write("revert", lambda operation, _: operation.revert(self._matcher.swap_for(slot)), key, dry_run)

    def apply(self, message: Callable[[Operation, Matcher], None], source: str, at: Time = None) -> Change:
        """Apply all that the message in the block `source` does, or none of it. `at` is when it was said."""
        moment = read_time(at)

        def act(operation: Operation, _: Transaction) -> None:
            operation.source, operation.said_at = source, moment
            message(operation, self._matcher)

        return self._write("tell", act)

    def add_rules(self, text: str) -> Change:
        """Add rules, or the ready set of this name. The change's `rules` is their id."""
        text = self._scrub(require_text(text, "rules"))

        def act(operation: Operation, _: Transaction) -> None:
            operation.rules = add_rules(operation.state, text)
            operation.notes.append(f"The rules have the id {operation.rules}.")

        return self._write("add_rules", act)

    def remove_rules(self, rules_id: str) -> Change:
        def act(operation: Operation, _: Transaction) -> None:
            remove_rules(operation.state, require_text(rules_id, "the rules' id"))
            operation.notes.append(f"The rules {rules_id} are removed.")

        return self._write("remove_rules", act)

    def rules(self) -> list[Rules]:
        with self._reading():
            return [Rules(some.id, some.text) for some in self._inference.state.live_rules()]

    def query(self, goal: str, at: Time = None, known_at: Time = None) -> Rows:
        literals, moment, known = self._goal(goal), read_time(at), read_time(known_at)
        with self._reading() as tx:
            return solve(self._inference_at(tx, moment, known), literals)

    def what_if(self, goal: str, assume: str = "", without: str = "") -> Rows:
        literals = self._goal(goal)
        assumed, removed = (read_claims(text or "", self._scrub, at_least_one=False) for text in (assume, without))
        with self._trial() as (operation, _):
            operation.retract(self._resolved(removed), "")
            operation.settlement.settle()
            # With a confidence of its own, an assumption does not rest on the premises that it once had.
            outright = (replace(one, confidence=1.0) for one in self._resolved(assumed))
            operation.observe(outright, Grounds(), reaffirm=True)
            operation.settlement.settle()
            return solve(self._inference, literals)

    def why(self, statement: str) -> Proof:
        stated = read_statement(statement, self._scrub)
        with self._reading() as tx:
            inference, state = self._inference, self._inference.state
            stated = state.identify_statement(stated)
            goal: Premise
            if isinstance(stated, Stated):
                triple = state.triple(stated)
                if (entry := state.find(triple)) is None:
                    return proofs.unknown_claim(inference, triple)
                goal = entry.id
            else:
                goal = fact_of(inference, stated)
            if not premise_holds(inference, goal):
                return proofs.explain(inference, goal)
            return proofs.prove(inference, proofs.node_of(inference, goal), partial(self._describe_block, tx))

    def history(self, subject: str, relation: str) -> list[Belief]:
        """Every interval of every value of a slot, oldest first."""
        parts = [read_name(require_text(part, "a subject or relation"), self._scrub) for part in (subject, relation)]
        with self._reading() as tx:
            entries = self._inference.state.slot(self._inference.state.names.resolve(*parts))
            spans = [(entry, span) for entry in entries for span in entry.spans]
            return self._beliefs(tx, sorted(spans, key=lambda pair: (pair[1].since, pair[1].known, pair[0].id)))

    def claims(self) -> list[Belief]:
        """Every claim in its latest interval, in the order of first statement."""
        with self._reading() as tx:
            state = self._inference.state
            return self._beliefs(tx, [(entry, entry.latest(state.now)) for entry in state.entries.values()])

    def browse(self, words: str, group: str, start: int, count: int) -> Page:
        """A stretch of the claims, facts and rules that hold all the words: of one group, or of each in turn."""
        with self._reading() as tx:
            return lists.page(self._inference, self._to_recheck(tx), words, group, slice(start, start + count))

    def find(self, names: Iterable[str]) -> dict[str, Belief]:
        """The claims that these ids or texts name. Any other text is left out."""
        with self._reading() as tx:
            state = self._inference.state
            entries = {name: entry for name in names if (entry := lists.named(state, name))}
            found = self._beliefs(tx, [(entry, entry.latest(state.now)) for entry in entries.values()])
            return dict(zip(entries, found, strict=True))

    def facts(self) -> list[str]:
        """All that the rules give."""
        with self._reading():
            return facts(self._inference)

    def matching(self, question: str, limit: int = 50, at: Time = None) -> list[Belief]:
        """The claims that bear on a question and the other values of their slots. Those that hold come first."""
        moment = read_time(at)
        with self._reading() as tx:
            inference = self._inference_at(tx, moment, None)
            matcher = self._matcher if inference is self._inference else Matcher(inference.state)
            spans = [(entry, entry.latest(inference.state.now)) for entry in matcher.matching(question, limit)]
            return lists.beliefs_of(inference, spans, self._to_recheck(tx))

    def retired_in(self, text: str) -> list[Claim]:
        """The claims that no longer hold, and whose value a text mentions."""
        with self._reading():
            return [claim_of(self._inference, entry) for entry in self._matcher.retired_in(text)]

    def proposed_again(self, reply: str) -> list[Claim]:
        """The ruled-out claims that a model's reply puts forward, rather than dismisses."""
        with self._reading():
            return [claim_of(self._inference, entry) for entry in self._comebacks.in_reply(reply)]

    def likely_aliases(self, limit: int = 50) -> list[str]:
        """Claims of the form `a --alias_of--> b`, for names that look alike. None of them is made."""
        with self._reading():
            return [self._inference.state.spell((a, ALIAS_OF, b)) for a, b in self._matcher.likely_aliases(limit)]

    def vocabulary(self) -> list[str]:
        """Predicates, subjects and relations, for completing what a user types."""
        with self._reading():
            state = self._inference.state
            predicates = [*BUILT_IN, *(name for some in state.live_rules() for name in some.defines)]
            return list(dict.fromkeys([*predicates, *(str(name) for slot in state.catalog.slots for name in slot)]))

    def version(self) -> int:
        with self._db.read() as tx:
            return log.head(tx, self._space)[0]

    def news(self, since_version: int, budget: int) -> str:
        with self._reading() as tx:
            return lists.news(self._inference, self._journal.moved_since(tx, since_version), budget)

    def brief(self, budget: int) -> str:
        with self._reading() as tx:
            return lists.brief(self._inference, self._to_recheck(tx), budget)

    def forget(
        self, tx: Transaction, texts: Set[str], block_ids: Collection[str], dry_run: bool = False, claim: str = ""
    ) -> list[Loss]:
        """Erase texts, whole blocks or one claim from the log, in the caller's write and before the blocks change.

        With `texts`, the blocks are those that lose them. Returns all that goes or falls, the gravest first. If
        anything is erased the space's epoch is bumped, so that every process loads afresh.
        """
        journal = Journal(self._space)
        journal.follow(tx)
        old = journal.state
        named = [old.triple(old.identify(one)) for one in read_claims(claim, self._scrub, at_least_one=False)]
        losing = self._texts_of(tx, old, block_ids) if texts else dict.fromkeys(block_ids, "")
        eraser = Eraser(old, texts, losing, named)
        losses: list[Loss] = []
        if (clean := eraser.clean(whole := old.whole())) != whole:
            state = journal.state = State()
            state.apply(clean, old.version, old.known)
            with state.change(keep=True) as before:
                operation = Operation(Inference(state), before, _after(state.known), spaces.last_seq(tx, self._space))
                operation.settlement.weaken(state.entries)
                operation.settlement.settle()
            old.now = state.now
            losses = eraser.losses(old, operation.inference)
            if not dry_run:
                journal.append(tx, "forget", before, None, Change())
        if not dry_run and journal.rewrite(tx, eraser.clean):
            spaces.bump_epoch(tx, self._space)
        return losses

    def _texts_of(self, tx: Transaction, state: State, losing: Collection[str]) -> dict[str, str]:
        """Of the blocks that claims cite, those that lose a text. One that is gone already may have held it too."""
        supports = (support for entry in state.entries.values() for span in entry.spans for support in span.supports)
        cited = {support.source for support in supports if support.source} | (state.catalog.on_block.keys() & losing)
        kept = {name: block for name, block in blocks.get(tx, self._space, cited).items() if not block.forgotten}
        return {
            name: kept[name].readable if name in kept else "" for name in cited if name in losing or name not in kept
        }

    def _write(self, name: str, act: _Act, key: str | None = None, dry_run: bool = False) -> Change:
        if dry_run:
            with self._trial() as (operation, tx):
                act(operation, tx)
                return operation.finish()
        # The lock outlives the transaction, so no other thread sees a change before it is committed.
        with ExitStack() as until_committed, self._db.write(self._space) as tx:
            until_committed.enter_context(self._lock)
            self._follow(tx)
            if key is not None and (reply := self._journal.reply_to(tx, key)):
                return reply
            state = self._inference.state
            with state.change(keep=True) as before:
                operation = Operation(self._inference, before, _after(state.now), spaces.last_seq(tx, self._space))
                act(operation, tx)
                change = operation.finish()
                self._journal.append(tx, name, before, key, change)
            if name == "remove_rules":
                state.rebuild_catalog()
            return change

    @contextmanager
    def _reading(self) -> Iterator[Transaction]:
        with self._db.read() as tx, self._lock:
            self._follow(tx)
            if not self._advance():
                yield tx
                return
        # Time has changed a standing, which goes in the log like any other change.
        self._write("tick", lambda *_: None)
        with self._db.read() as tx, self._lock:
            self._follow(tx)
            yield tx

    @contextmanager
    def _trial(self) -> Iterator[tuple[Operation, Transaction]]:
        with self._reading() as tx, self._inference.state.change(keep=False) as before:
            yield Operation(self._inference, before, _after(self._inference.state.now), 0), tx

    def _follow(self, tx: Transaction) -> None:
        self._journal.follow(tx)
        if self._inference.state is not self._journal.state:
            self._start_afresh()

    def _start_afresh(self) -> None:
        """All that is worked out from a state lasts as long as that state."""
        state = self._journal.state
        self._inference, self._matcher = Inference(state), Matcher(state)
        self._comebacks = Comebacks(state, self._matcher)
        self._recheck: tuple[object, frozenset[int]] = None, frozenset()

    def _advance(self) -> bool:
        """Move the clock for a read. Returns whether a claim's standing is about to change with it."""
        inference, state = self._inference, self._inference.state
        now = _after(state.now)
        if due(inference, now):
            return True
        if not state.catalog.on_predicate:
            state.now = now
            return False
        with state.change(keep=False) as before:
            Settlement(inference).advance(now)
            moved = any(state.entries[number] != old for number, old in before.entries.items())
        inference.sync()
        return moved

    def _inference_at(self, tx: Transaction, moment: int | None, known: int | None) -> Inference:
        state = self._inference.state
        if moment is None and known is None:
            return self._inference
        claims = state if known is None else self._journal.as_known_at(tx, known)
        return inference_at(claims, state, state.now if moment is None else moment)

    def _adopt_findings(self, operation: Operation, named: Sequence[Stated]) -> None:
        for stated in named[:_MOST_ADOPTED]:
            if self._said_in and stated.is_sentence and not operation.state.find(operation.state.triple(stated)):
                operation.cited = self._said_in(str(stated.parts[0].value))
                operation.observe([stated] if operation.cited else [], Grounds())
                operation.settlement.settle()
        operation.cited = ""

    def _resolved(self, claims: Iterable[Stated]) -> Iterator[Stated]:
        return map(self._inference.state.identify, claims)

    def _goal(self, goal: str) -> tuple[Literal, ...]:
        return parse_goal(self._scrub(require_text(goal, "the query")))

    def _beliefs(self, tx: Transaction, spans: list[tuple[StoredClaim, Span]]) -> list[Belief]:
        return lists.beliefs_of(self._inference, spans, self._to_recheck(tx))

    def _to_recheck(self, tx: Transaction) -> frozenset[int]:
        state = self._inference.state
        outdated = frozenset(subjects.outdated(tx, self._space, state.catalog.on_block))
        if self._recheck[0] != (state.version, outdated):
            self._recheck = (state.version, outdated), resting_on(self._inference, outdated)
        return self._recheck[1]

    def _describe_block(self, tx: Transaction, block_id: str) -> str:
        block = blocks.get(tx, self._space, [block_id]).get(block_id)
        if block is None:
            return "is no longer in the archive"
        newer = subjects.outdated(tx, self._space, [block_id]).get(block_id)
        source = " ".join(f"{block.tool} {block.subject}".split()) or block.speaker
        text = clip(" ".join(block.readable[:1000].split()), 120)
        return f"{clip(source, 80)}: {text}" + (f"  (recheck: outdated by {newer})" if newer else "")


def _after(moment: int) -> int:
    """The time now, in microseconds. It never runs backwards, even if the machine's clock does."""
    return max(time.time_ns() // 1000, moment + 1)


def _premise_texts(because: str | Sequence[str] | None) -> list[str]:
    if because is None or isinstance(because, str):
        because = (because or "").split("\n")
    if not isinstance(because, Iterable):
        raise DoxaError('because must be a list of premises, such as ["db --host--> alpha"].')
    texts = (require_text(str(p) if isinstance(p, Claim) else p, "a premise").strip() for p in because)
    return [text for text in texts if text]
