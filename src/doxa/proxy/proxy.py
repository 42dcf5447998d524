"""One request, from the client's body to its last event."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from msgspec import structs

from doxa.clients import under_ceiling
from doxa.errors import DoxaError, UpstreamError, WindowError
from doxa.proxy import counts, prompts, replies, streams, wording
from doxa.proxy.records import Inquiry, Plan, Rounds
from doxa.proxy.streams import Client, Cut, Refusal, Work
from doxa.upstream.client import Upstream
from doxa.upstream.engines import count_prompt
from doxa.upstream.refusals import Complaint, diagnose
from doxa.upstream.windows import LEAST, NEAR_PATIENCE, ROUGH_PATIENCE, STATED_PATIENCE, Terms, Windows
from doxa.wire import Json

# Keeps an engine's slot for all of a request's rounds, and gives its number where it must be named.
Hold = Callable[[Plan], AbstractAsyncContextManager[int | None]]
# A prompt may have to be shortened more than once, where the window is a guess or the text is uneven.
_TRIES_FOR_LENGTH = 4
log = logging.getLogger("doxa")


class Proxy:
    def __init__(self, upstream: Upstream, windows: Windows, work: Work, hold: Hold) -> None:
        self._upstream, self._windows, self._work, self._hold = upstream, windows, work, hold

    async def serve(self, inquiry: Inquiry, client: Client) -> Json:
        """Gives the client's reply, once it is stored. A streaming client has had all but its closing events."""
        try:
            return await self._serve(inquiry, client)
        except (WindowError, UpstreamError, Refusal) as error:
            if not isinstance(error, Refusal) or error.status in (401, 403):
                self._windows.doubt(inquiry.request.model, forgets_limit=isinstance(error, WindowError))
            raise

    async def _serve(self, inquiry: Inquiry, client: Client) -> Json:
        plan: Plan = await self._work(prompts.plan_round, inquiry, await self._terms(inquiry))
        async with self._hold(plan) as slot:
            while True:
                plan, reply = await self._ask_until_accepted(plan, client, slot)
                rounds = await self._take(plan, reply)
                await client.send(client.relay.release(rounds.hidden[-1]))
                if rounds.reply is not None:
                    return dict(rounds.reply)
                plan = await self._work(prompts.plan_round, inquiry, plan.terms, rounds)

    async def _terms(self, inquiry: Inquiry) -> Terms:
        terms = await self._windows.of(inquiry.request.model, inquiry.headers)
        return structs.replace(terms, window=under_ceiling(terms.window, inquiry.headers))

    async def _ask_until_accepted(self, plan: Plan, client: Client, slot: int | None) -> tuple[Plan, Json]:
        """Each kind of complaint that doxa can mend gets one more try, and length a few while the limit is unknown."""
        tries = Counter[str]()
        while True:
            plan = await self._checked(plan)
            try:
                return plan, await self._ask(plan, client, slot)
            except Cut as cut:
                log.warning(str(cut))
                plan = self._lowered(plan, cut.window, is_stated=False)
                tries["cut"] += 1
                # A reply that the client has begun to read ends in this error, and the client's next try fits.
                if client.relay.round_has_content or tries["cut"] > _TRIES_FOR_LENGTH:
                    raise
                if (shorter := await self._work(prompts.mend, plan, Complaint("length"))) is None:
                    raise WindowError(wording.cut_for_good(cut.window)) from None
                plan = shorter
            except Refusal as refusal:
                complaint = diagnose(refusal.status, refusal.body.decode("utf-8", "replace"))
                if complaint is None or client.relay.round_has_content:
                    raise
                if complaint.is_a_guess and plan.forecast.high <= counts.gauge_of(plan.inquiry).largest_read:
                    raise
                lacks_a_size = not (complaint.limit or complaint.counted or complaint.is_a_guess)
                is_searching = complaint.cause == "length" and (lacks_a_size or plan.terms.window < plan.terms.most)
                if tries[complaint.cause] >= (_TRIES_FOR_LENGTH if is_searching else 1):
                    raise
                tries[complaint.cause] += 1
                if (plan := await self._work(prompts.mend, self._taught(plan, complaint), complaint)) is None:
                    raise

    async def _ask(self, plan: Plan, client: Client, slot: int | None) -> Json:
        try:
            return await streams.ask(self._upstream, plan, client, slot, self._work)
        except (UpstreamError, Refusal, asyncio.CancelledError) as failure:
            await self._work(replies.log_failure, plan, failure)
            raise

    async def _take(self, plan: Plan, reply: Json) -> Rounds:
        """A reply that cannot be read is the upstream's fault, not the client's."""
        try:
            rounds: Rounds = await self._work(replies.take, plan, reply)
        except DoxaError as error:
            if type(error) is DoxaError:
                raise UpstreamError(str(error)) from None
            raise
        return rounds

    async def _checked(self, plan: Plan) -> Plan:
        """Shortened, if the engine's own count or else the forecast shows that the planner was too hopeful."""
        for _ in range(_TRIES_FOR_LENGTH):
            inquiry, expected, counted = plan.inquiry, plan.forecast, None
            if expected.most + plan.budget.reserve > plan.terms.window and not expected.sample.total.media:
                body, provider = plan.body, plan.terms.provider
                counted = await count_prompt(self._upstream, provider, inquiry.protocol, body, inquiry.headers)
            size = counted or expected.high
            if not plan.overflows(size):
                return prompts.with_room_for_reply(plan, size)
            if (shorter := await self._work(prompts.shorten, plan, size, bool(counted))) is None:
                break
            plan = shorter
        return plan

    def _taught(self, plan: Plan, complaint: Complaint) -> Plan:
        """With the window that a refusal for length shows."""
        if complaint.limit:
            return self._lowered(plan, complaint.limit, is_stated=True)
        if complaint.cause != "length" or plan.terms.window >= plan.terms.most:
            return plan
        size = complaint.counted or plan.forecast.likely
        known = counts.gauge_of(plan.inquiry).window_below(size, kept=0)
        return self._lowered(plan, max(known, size // 2), is_stated=False)

    def _lowered(self, plan: Plan, window: int, is_stated: bool) -> Plan:
        terms = plan.terms
        if not LEAST <= window < terms.window:
            return plan
        is_near = 1.5 * window > plan.forecast.likely
        patience = STATED_PATIENCE if is_stated else NEAR_PATIENCE if is_near else ROUGH_PATIENCE
        self._windows.lower(plan.inquiry.request.model, window, patience)
        terms = structs.replace(terms, window=window, most=window if is_stated else terms.most)
        return structs.replace(plan, terms=terms)
