"""Finds or makes the decision for the newest message of a path, and stores it before anything is sent."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from msgspec import Struct, structs

from doxa.archive import Trail, ids
from doxa.errors import WindowError
from doxa.memory import Space
from doxa.proxy.advice import Advice, TableCache
from doxa.proxy.preamble import Preamble
from doxa.store import Transaction, decisions, spaces
from doxa.store.decisions import Decision, Sent
from doxa.window import Budget, Context, Layout, View, needs_step, step
from doxa.window.layout import MESSAGE_TOKENS
from doxa.wire import Protocol, Remedy, Request

# An equal request within this time is a retry: it gets the same prompt, and its writes are not applied again.
RETRY_SECONDS = 3600
_NEARBY = 12
_REMEMBERED_PROMPTS = 6
# The count of a smaller prompt is mostly its template.
_LEAST_FOR_CALIBRATION = 300
# doxa's tools are offered only where the system prompt leaves room for this many times their size.
_ROOM_FOR_TOOLS = 4
log = logging.getLogger("doxa")


class Stale(Exception):
    """Something was forgotten while this request was being prepared."""


class Plan(Struct, frozen=True):
    layout: Layout
    budget: Budget
    reply_room: int
    # Its row in the thread's log of prompts.
    sent: Sent


class Demand(Struct, frozen=True):
    """A step that a refusal calls for."""

    remedy: Remedy
    # The upstream's count over the estimate, as the refusal showed it.
    ratio: float | None = None


class _Prior(Struct, frozen=True):
    place: int
    decision: Decision
    view: View
    is_same_path: bool


@dataclass
class Planner:
    space: Space
    protocol: Protocol
    request: Request
    preamble: Preamble
    window: int
    trail: Trail
    tables: TableCache
    text_of: Callable[[int, int], str]
    # How far into the log of beliefs the model has been told by its own tools.
    told: int = 0
    _last: Layout | None = None

    def plan(self, demand: Demand | None = None) -> Plan:
        while True:
            with self.space.db.read() as tx:
                prior = self._prior(tx)
                past = decisions.latest(tx, self.space.name, self.trail.thread, _REMEMBERED_PROMPTS)
            ratio = (demand and demand.ratio) or self._ratio(past)
            at_tip = prior if prior and prior.is_same_path and prior.place == len(self.trail.nodes) - 1 else None
            if at_tip and self._is_new_conversation(past):
                prior = None
            if at_tip and prior and not demand and self._still_applies(at_tip):
                view, decision = at_tip.view, at_tip.decision
            else:
                view, decision = self._decide(prior, bool(past), ratio, demand), None
            revision = at_tip.decision.revision + 1 if at_tip else 0
            if plan := self._store(view, decision, revision, prior, ratio):
                return plan
            # Another writer was first, and its decision stands.
            demand = None

    @property
    def _lane(self) -> str:
        """Requests that cannot have doxa's tools have a lane of their own, and never disturb the main one's prefix."""
        kind = "tools" if self.preamble.has_tools and self.protocol.is_single(self.request) else "plain"
        return f"{self.protocol.name} {kind} {self.window} {self.request.model[:200]}"

    def _prior(self, tx: Transaction) -> _Prior | None:
        """The decision nearest to the tip. After a client's edit of its past, it is found by mark."""
        nodes, name = self.trail.nodes, self.space.name
        for low, high in ((max(0, len(nodes) - _NEARBY), len(nodes)), (0, max(0, len(nodes) - _NEARBY))):
            by_key = decisions.find(tx, name, self._lane, "node", (node.key for node in nodes[low:high]))
            place = next((p for p in range(high - 1, low - 1, -1) if nodes[p].key in by_key), -1)
            found = (place, by_key[nodes[place].key], True) if by_key else None
            later = range(high - 1, max(place, low - 1), -1)
            if sum(nodes[p].role == "assistant" != nodes[p - 1].role for p in later) > bool(found):
                by_mark = decisions.find(tx, name, self._lane, "mark", (nodes[p].mark for p in later))
                found = next(((p, by_mark[nodes[p].mark], False) for p in later if nodes[p].mark in by_mark), found)
            if found and (data := decisions.view(tx, name, found[1].view)):
                return _Prior(found[0], found[1], View.decode(data), found[2])
        return None

    def _is_new_conversation(self, past: list[Sent]) -> bool:
        """One that opens with the same words as an old one gets today's brief."""
        is_stale = not past or past[0].at < time.time() - RETRY_SECONDS
        return is_stale and not any(node.role == "assistant" for node in self.trail.nodes)

    def _still_applies(self, prior: _Prior) -> bool:
        """The chain leaves out the system prompt, the tools and a client's reminders, and these may have changed."""
        layout = self._layout(prior.view)
        is_same_size = prior.decision.size == self._fixed(prior.view.tools) + layout.size()
        return is_same_size and layout.stands()

    def _ratio(self, past: list[Sent]) -> float | None:
        alike = (s for s in past if (s.model, s.protocol) == (self.request.model, self.protocol.name))
        return next((s.counted / s.prompt for s in alike if s.counted and s.prompt >= _LEAST_FOR_CALIBRATION), None)

    def _fixed(self, with_own: bool) -> int:
        return self.preamble.size + (self.preamble.own_size if with_own else 0)

    def _budget(self, with_own: bool, ratio: float | None) -> Budget:
        cap, least = self.protocol.reply_cap(self.request), self.protocol.least_reply(self.request)
        return Budget.of(self.window, self._fixed(with_own), ratio, cap, least)

    def _layout(self, view: View) -> Layout:
        """A layout keeps its sums, and most requests need only one."""
        if self._last is None or self._last.view != view:
            self._last = Layout(self.trail.nodes, self.trail.places, view)
        return self._last

    def _decide(self, prior: _Prior | None, is_known: bool, ratio: float | None, demand: Demand | None) -> View:
        is_free = self.preamble.has_tools and self.protocol.is_free(self.request)
        has_room = self.window - self.preamble.size > _ROOM_FOR_TOOLS * self.preamble.own_size
        wants_tools = has_room and (is_free or bool(prior and prior.view.tools))
        context = Context(
            budget=self._budget(wants_tools, ratio),
            recall=self.preamble.recall if wants_tools else "",
            text_of=self.text_of,
            redact=self.space.archive.redact,
            keep=self._keep_ledger,
            brief=lambda budget: self.space.beliefs.brief(budget) if wants_tools else "",
            warn=log.warning,
        )
        version = self.space.beliefs.version() if wants_tools else 0
        view, must_step = self._carry_over(prior, is_known, context, version)
        if demand:
            view, must_step = structs.replace(view, remedy=demand.remedy), True
        if must_step or needs_step(self._layout(view), self._budget(view.tools, ratio)):
            view = structs.replace(step(self._layout(view), context), beliefs=version)
        if prior and prior.place == len(self.trail.nodes) - 1:
            return view

        budget = self._budget(view.tools, ratio)
        advice = Advice(
            self.space, self.trail, self.tables, self._layout(view), prior.place + 1 if prior else 0, budget
        )
        advised = advice.add_notes(self.preamble.recall if view.tools else "", self.told)
        if self._layout(advised).weighted_size(budget.fresh_weight) <= budget.room:
            return advised
        try:
            return structs.replace(step(self._layout(advised), context), beliefs=version)
        except WindowError:
            return view

    def _carry_over(self, prior: _Prior | None, is_known: bool, context: Context, version: int) -> tuple[View, bool]:
        """The view to go on from, and whether it needs a step before it may be used."""
        wants_tools, nodes = bool(context.recall), self.trail.nodes
        if prior and not self._layout(prior.view).stands():
            return View(steps=prior.view.steps, remedy=prior.view.remedy), True
        view = prior.view if prior else View()
        is_bound = self.protocol.binds_reasoning and (view.tools != wants_tools or not prior)
        is_bound = is_bound and any(piece.kind == "reasoning" for node in nodes for piece in node.pieces)
        if is_bound and not (prior and view.tools):
            # Reasoning is signed over the prompt that it was made with. Where that was another of doxa's, it must
            # go. Where it was this one, it stays, and doxa's tools wait for the first step.
            return view, is_known and not prior
        if not prior:
            return View(tools=wants_tools, lead=context.brief(context.brief_budget), beliefs=version), False
        return view, view.tools != wants_tools

    def _keep_ledger(self, text: str) -> str:
        thread = self.trail.thread
        with self.space.db.write(self.space.name, durable=False) as tx:
            self._check_epoch(tx)
            return self.space.archive.keep(ids.digest(thread, text), "handoff", text, "doxa", thread, time.time())

    def _check_epoch(self, tx: Transaction) -> None:
        if spaces.epoch(tx, self.space.name) != self.trail.epoch:
            raise Stale

    def _store(
        self, view: View, decision: Decision | None, revision: int, prior: _Prior | None, ratio: float | None
    ) -> Plan | None:
        """Log the prompt, and store its decision unless that is an old one. None if another writer was first."""
        name, trail, tip = self.space.name, self.trail, self.trail.nodes[-1]
        layout, budget, fixed = self._layout(view), self._budget(view.tools, ratio), self._fixed(view.tools)
        size = layout.size()
        is_step = view.steps != (prior.view.steps if prior else 0)
        reused = 0 if not prior else fixed if is_step else fixed + size - layout.cost(prior.place + 1)
        with self.space.db.write(name) as tx:
            self._check_epoch(tx)
            if decision is None:
                digest = (
                    prior.decision.view if prior and view == prior.view else decisions.put_view(tx, name, view.encode())
                )
                reply_room = budget.reply_room(layout.weighted_size(budget.fresh_weight))
                decision = Decision(revision, digest, fixed + size, reply_room)
                if not decisions.put(tx, name, self._lane, trail.thread, tip.key, tip.mark, decision):
                    return None
            history = self.preamble.size + trail.totals[-1] + MESSAGE_TOKENS * len(trail.nodes)
            sent = Sent(
                trail.thread, 0, time.time(), self.protocol.name, self.request.model[:200], self.window, tip.key,
                decision.view, self._keep_system(), int(is_step), history, fixed + size, reused,
            )  # fmt: skip
            return Plan(
                layout, budget, decision.reply_room, structs.replace(sent, number=decisions.log(tx, name, sent))
            )

    def _keep_system(self) -> str:
        if not self.preamble.system:
            return ""
        thread, text = self.trail.thread, self.trail.graveyard.scrub(self.preamble.system)
        return self.space.archive.keep(
            ids.digest(thread, self.preamble.digest), "text", text, "system", thread, time.time()
        )
