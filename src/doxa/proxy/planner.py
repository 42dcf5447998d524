"""Finds or makes the decision for the newest message of a trail, and stores it before anything is sent."""

import logging
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from msgspec import Struct, structs

from doxa.archive import ids
from doxa.archive.trails import Trail
from doxa.caches import Cache
from doxa.context.items import Occasion, OccasionKind, Section
from doxa.context.render import render
from doxa.context.select import BUDGETS, select, tell
from doxa.context.working.records import Frame
from doxa.errors import WindowError
from doxa.proxy import counts, wording
from doxa.proxy.notes import CATCHING_UP_SECONDS, Notes
from doxa.proxy.preamble import Preamble
from doxa.proxy.records import Decided, Inquiry, Rounds
from doxa.proxy.window.step import Step, ledger, needs_step
from doxa.proxy.window.view import MESSAGE_TOKENS, Budget, Layout, View
from doxa.records import Node
from doxa.store import Transaction, decisions
from doxa.store.decisions import Decision, Sent
from doxa.wire import Remedy

# Nearly every request has its prior among this many last messages, so these are searched first.
_NEARBY = 12


class Prior(Struct, frozen=True, kw_only=True):
    # The place of the message that it was made for.
    place: int
    decision: Decision
    view: View
    # False if the client has edited its past since, so that only the message itself is the same.
    is_same_path: bool


def find_prior(tx: Transaction, space: str, lane: str, trail: Trail, views: Cache[View]) -> Prior | None:
    """The decision nearest to the newest message."""
    nodes = trail.nodes
    newest_first = range(len(nodes) - 1, -1, -1)
    for places in (newest_first[:_NEARBY], newest_first[_NEARBY:]):
        by_key = decisions.find(tx, space, lane, "node", (nodes[place].key for place in places))
        found = next(((p, by_key[nodes[p].key], True) for p in places if nodes[p].key in by_key), None)
        later = places[: places.index(found[0])] if found else places
        # One reply follows the last request. Any more are replies to requests that are not on this path.
        if _count_replies(nodes, later) > (1 if found else 0):
            by_mark = decisions.find(tx, space, lane, "mark", (nodes[place].mark for place in later))
            found = next(((p, by_mark[nodes[p].mark], False) for p in later if nodes[p].mark in by_mark), found)
        if found:
            place, decision, is_same_path = found
            if view := _view(tx, space, trail.epoch, decision.view, views):
                return Prior(place=place, decision=decision, view=view, is_same_path=is_same_path)
    return None


def _view(tx: Transaction, space: str, epoch: int, digest: bytes, views: Cache[View]) -> View | None:
    view = views.get((space, epoch, digest))
    if view is None and (data := decisions.view(tx, space, digest)):
        views.put((space, epoch, digest), view := View.decode(data))
    return view


def _count_replies(nodes: Sequence[Node], places: range) -> int:
    """A reply is a run of the assistant's messages."""
    return sum(nodes[place].role == "assistant" and nodes[place - 1].role != "assistant" for place in places)


# An equal request within this time is a retry: it gets the same prompt, and its writes are not applied again.
RETRY_SECONDS = 3600
_REMEMBERED_PROMPTS = 6
# doxa's tools are offered only where the system prompt leaves room for this many times their size.
_ROOM_FOR_TOOLS = 4
# What a new thread has from its space takes at most this share.
_OPENING = 0.15
log = logging.getLogger("doxa")


class Outrun(Exception):
    """Another writer has stored a decision for this request first, and that one stands."""


class Demand(Struct, frozen=True):
    """A step that a refusal calls for."""

    remedy: Remedy
    # The upstream's count over the estimate, as the refusal showed it.
    ratio: float | None = None


class Planner:
    def __init__(self, inquiry: Inquiry, preamble: Preamble, window: int, rounds: Rounds) -> None:
        self._inquiry, self._preamble, self._window = inquiry, preamble, window
        self._space, self._protocol, self._request = inquiry.space, inquiry.protocol, inquiry.request
        self._trail, self._rounds = rounds.trail, rounds
        self._is_users_own = inquiry.is_users_own(preamble, rounds.asked)
        self._last = Layout(self._trail.nodes, self._trail.places, View())

    def decide(self, demand: Demand | None) -> Decided:
        name, trail = self._space.name, self._trail
        with self._space.db.read() as tx:
            prior = find_prior(tx, name, self._lane, trail, self._inquiry.caches.views)
            past = decisions.latest(tx, name, trail.thread.id, _REMEMBERED_PROMPTS)
        ratio = (demand and demand.ratio) or counts.latest_ratio(self._inquiry, past)
        is_repeat = prior is not None and prior.is_same_path and prior.place == len(trail.nodes) - 1
        revision = prior.decision.revision + 1 if prior and is_repeat else 0
        if is_repeat and self._is_new_conversation(past):
            prior = None
        if prior and is_repeat and not demand and self._still_applies(prior):
            return self._store(prior.view, prior.decision, revision, prior, ratio)
        return self._store(self._new_view(prior, bool(past), ratio, demand), None, revision, prior, ratio)

    @property
    def _lane(self) -> str:
        """Requests that cannot have doxa's tools have a lane of their own, and never disturb the main one's prefix."""
        kind = "tools" if self._preamble.has_tools and self._protocol.is_single(self._request) else "plain"
        return f"{self._protocol.name} {kind} {self._window} {self._request.model[:200]}"

    def _is_new_conversation(self, past: list[Sent]) -> bool:
        """One that opens with the same words as an old one gets today's brief."""
        is_stale = not past or past[0].at < time.time() - RETRY_SECONDS
        return is_stale and not any(node.role == "assistant" for node in self._trail.nodes)

    def _still_applies(self, prior: Prior) -> bool:
        """The chain leaves out the system prompt, the tools and a client's reminders, and these may have changed."""
        layout = self._layout(prior.view)
        is_same_size = prior.decision.size == self._fixed(prior.view.tools) + layout.size()
        return is_same_size and layout.stands()

    def _fixed(self, with_own: bool) -> int:
        return self._preamble.size + (self._preamble.own_size if with_own else 0)

    def _budget(self, with_own: bool, ratio: float | None) -> Budget:
        cap, least = self._protocol.reply_cap(self._request), self._protocol.least_reply(self._request)
        return Budget.of(self._window, self._fixed(with_own), ratio, cap, least)

    def _layout(self, view: View) -> Layout:
        """Most requests need only one."""
        self._last = self._last.with_view(view)
        return self._last

    def _new_view(self, prior: Prior | None, is_known: bool, ratio: float | None, demand: Demand | None) -> View:
        preamble = self._preamble
        is_free = preamble.has_tools and self._protocol.is_free(self._request)
        has_room = self._window - preamble.size > _ROOM_FOR_TOOLS * preamble.own_size
        wants_tools = has_room and (is_free or bool(prior and prior.view.tools))
        view, must_step = self._carry_over(prior, is_known, wants_tools, ratio)
        if demand:
            view, must_step = structs.replace(view, remedy=demand.remedy), True
        is_full = needs_step(self._layout(view), self._budget(view.tools, ratio))
        if must_step or is_full:
            view = self._step(view, wants_tools, ratio, must_shrink=is_full or bool(demand and demand.ratio))
        if prior and prior.place == len(self._trail.nodes) - 1:
            return view

        budget, since = self._budget(view.tools, ratio), prior.place + 1 if prior else 0
        notes = Notes(self._inquiry, self._trail, self._layout(view), since, budget)
        noted = notes.add(self._rounds.told, self._question_for_model())
        if self._layout(noted).weighted_size(budget.fresh_weight) <= budget.room:
            return noted
        try:
            return self._step(noted, wants_tools, ratio)
        except WindowError:
            return view

    def _carry_over(
        self, prior: Prior | None, is_known: bool, wants_tools: bool, ratio: float | None
    ) -> tuple[View, bool]:
        """The view to go on from, and whether it needs a step before it may be used."""
        if prior and not self._layout(prior.view).stands():
            return View(steps=prior.view.steps, remedy=prior.view.remedy), True
        view = prior.view if prior else View()
        is_bound = self._protocol.binds_reasoning and (view.tools != wants_tools or not prior)
        is_bound = is_bound and any(piece.kind == "reasoning" for node in self._trail.nodes for piece in node.pieces)
        if is_bound and not (prior and view.tools):
            # Reasoning is signed over the prompt that it was made with. Where that was another of doxa's, it must
            # go. Where it was this one, it stays, and doxa's tools wait for the first step.
            return view, is_known and not prior
        if not prior:
            version = self._space.beliefs.version() if wants_tools else 0
            is_told = wants_tools and (self._is_users_own or self._trail.thread.origin == "parent")
            opening = self._opening(self._budget(wants_tools, ratio)) if is_told else ()
            return View(tools=wants_tools, handoff=opening, beliefs=version), False
        return view, view.tools != wants_tools

    def _question_for_model(self) -> str:
        if self._rounds.replies or not (self._is_users_own and self._space.settings.ask):
            return ""
        return wording.ask_to_write(self._preamble.shown_name("remember"), self._preamble.shown_name("retract"))

    def _opening(self, budget: Budget) -> tuple[Section, ...]:
        self._space.catch_up(time.monotonic() + CATCHING_UP_SECONDS)
        kind: Literal["start", "subagent"] = "start" if self._is_users_own else "subagent"
        room = min(int(budget.room * _OPENING), BUDGETS[kind])
        return tuple(render(tell(self._space, self._occasion(kind), room)))

    def _occasion(self, kind: OccasionKind, **fields: Any) -> Occasion:
        """A thread's own pins are among its messages."""
        own = frozenset(piece.block for node in self._trail.nodes for piece in node.pieces if piece.is_pin)
        return Occasion(kind=kind, thread=self._trail.thread, known=own, **fields)

    def _handoff(self, earlier: View, frame: Frame) -> list[Section]:
        """The earlier work that the thread began with stays, while it is a small part of the room."""
        frame = structs.replace(frame, is_users_own=bool(frame.recall) and self._is_users_own)
        occasion = self._occasion("step", memory=self._inquiry.working_memory(self._trail), frame=frame)
        begun = [one for one in earlier.handoff if one.name in ("ruled out", "earlier work")]
        stays = frame.recall and sum(one.tokens for one in begun) <= frame.room / 4
        return [*(begun if stays else ()), *render(select(self._space, occasion, frame.room))]

    def _step(self, view: View, wants_tools: bool, ratio: float | None, must_shrink: bool = True) -> View:
        version = self._space.beliefs.version() if wants_tools else 0
        before = self._layout(view)
        step = Step(
            before=before,
            budget=self._budget(wants_tools, ratio),
            recall=self._preamble.recall if wants_tools else "",
            memory=self._inquiry.working_memory(self._trail),
            handoff=partial(self._handoff, view),
            read=partial(self._inquiry.texts, self._trail),
            redact=self._space.archive.redact,
        )
        after = before.with_view(step.run(must_shrink))
        if lost := step.memory.story.count_lost_pins(after.view.keys, after.start):
            log.warning(f"Pins take more than their share of the window: {lost} are cut or left out.")
        ledgers = after.view.ledgers
        if (left := before.nodes[before.start : after.start]) and (text := ledger(left, ledgers)):
            ledgers += (self._keep_ledger(text),)
        return structs.replace(after.view, ledgers=ledgers, beliefs=version)

    def _keep_ledger(self, text: str) -> str:
        thread = self._trail.thread.id
        with self._space.db.write(self._space.name, durable=False) as tx:
            self._trail.check_epoch(tx, self._space.name)
            return self._space.archive.keep(ids.digest(thread, text), "handoff", text, "doxa", thread, time.time())

    def _store(
        self, view: View, decision: Decision | None, revision: int, prior: Prior | None, ratio: float | None
    ) -> Decided:
        """Log the prompt, and store its decision unless that is an old one."""
        name, trail, tip = self._space.name, self._trail, self._trail.nodes[-1]
        layout, budget, fixed = self._layout(view), self._budget(view.tools, ratio), self._fixed(view.tools)
        size = fixed + layout.size()
        is_step = view.steps != (prior.view.steps if prior else 0)
        with self._space.db.write(name) as tx:
            trail.check_epoch(tx, name)
            if decision is None:
                if prior and view == prior.view:
                    digest = prior.decision.view
                else:
                    digest = decisions.put_view(tx, name, view.encode())
                    self._inquiry.caches.views.put((name, trail.epoch, digest), view)
                decision = Decision(
                    revision=revision,
                    view=digest,
                    size=size,
                    reply_room=budget.reply_room(layout.weighted_size(budget.fresh_weight)),
                )
                if not decisions.put(tx, name, self._lane, trail.thread.id, tip.key, tip.mark, decision):
                    raise Outrun
            sent = Sent(
                thread=trail.thread.id,
                at=time.time(),
                protocol=self._protocol.name,
                model=self._request.model[:200],
                window=self._window,
                node=tip.key,
                view=decision.view,
                system_block=self._keep_system(tx),
                step=int(is_step),
                history=self._preamble.size + trail.totals[-1] + MESSAGE_TOKENS * len(trail.nodes),
                prompt=size,
                reused=0 if not prior else fixed if is_step else size - layout.cost(prior.place + 1),
            )
            sent = structs.replace(sent, number=decisions.log(tx, name, sent))
        return Decided(layout=layout, budget=budget, reply_room=decision.reply_room, sent=sent)

    def _keep_system(self, tx: Transaction) -> str:
        """It comes with every request, and is redacted only the first time."""
        if not self._preamble.system:
            return ""
        thread = self._trail.thread.id
        origin = ids.digest(thread, self._preamble.digest)
        assigned, archived = ids.assign(tx, self._space.name, [origin])
        if origin in archived:
            return assigned[origin]
        text = self._trail.tombstones.scrub(self._preamble.system)
        return self._space.archive.keep(origin, "text", text, "system", thread, time.time())
