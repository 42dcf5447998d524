"""From a request to a round's prompt: trace the history, decide on a view, write the body, and mend it."""

from collections.abc import Mapping
from functools import partial

import msgspec
from msgspec import Raw, structs

from doxa.archive.trails import Stale, Trail, rewrite_strings
from doxa.errors import WindowError
from doxa.proxy import counts
from doxa.proxy.planner import Demand, Outrun, Planner
from doxa.proxy.preamble import Preamble
from doxa.proxy.records import Caches, Decided, Inquiry, Plan, Rounds
from doxa.proxy.window.render import render
from doxa.space import Space
from doxa.upstream.refusals import Complaint
from doxa.upstream.windows import Terms
from doxa.wire import Protocol, Remedy, Request

_WORTH_COUNTING = 2000

# A refusal that names no size is taken to be of a prompt that passes the window by this much.
_UNNAMED_EXCESS = 1.3


def read(
    space: Space, caches: Caches, protocol: Protocol, body: bytes, headers: Mapping[str, str], query: str = ""
) -> Inquiry:
    """A request that continues a stored response then needs `continuation.resolve`."""
    request = protocol.parse(body, caches.splitter)
    return Inquiry(
        space=space, caches=caches, protocol=protocol, as_sent=request, request=request, headers=headers, query=query
    )


def plan_round(inquiry: Inquiry, terms: Terms, rounds: Rounds | None = None, demand: Demand | None = None) -> Plan:
    """Neither a guessed window nor an uncertain estimate makes doxa refuse a request."""
    while True:
        try:
            return _plan(inquiry, terms, rounds, demand)
        except WindowError:
            if terms.window < terms.most:
                terms = structs.replace(terms, window=min(2 * terms.window, terms.most))
            elif demand is None:
                demand = Demand(Remedy.DROP, counts.hopeful_ratio(inquiry, terms.window))
            else:
                raise


def _plan(inquiry: Inquiry, terms: Terms, rounds: Rounds | None, demand: Demand | None) -> Plan:
    """The one place where work is done again because another writer changed the store meanwhile."""
    preamble, must_trace = inquiry.preamble(terms.window), False
    while True:
        try:
            if rounds is None or must_trace:
                rounds, must_trace = _traced(inquiry, preamble, rounds), False
            decided = Planner(inquiry, preamble, terms.window, rounds).decide(demand)
            return _written(inquiry, terms, rounds, preamble, decided)
        except Stale:
            must_trace = True
        except Outrun:
            demand = None


def _traced(inquiry: Inquiry, preamble: Preamble, earlier: Rounds | None) -> Rounds:
    trail = inquiry.trails(preamble).trace(inquiry.protocol, inquiry.request.items, inquiry.thread(preamble))
    if earlier is None:
        return Rounds(asked=trail, trail=trail)
    # The hidden rounds may hold what was forgotten, so the model starts its reply again without them.
    return structs.replace(earlier, asked=trail, trail=trail, exchange=(), is_replayable=not earlier.replies)


def _written(inquiry: Inquiry, terms: Terms, rounds: Rounds, preamble: Preamble, decided: Decided) -> Plan:
    protocol, request, trail, view = inquiry.protocol, inquiry.request, rounds.trail, decided.layout.view
    items = render(protocol, decided.layout, partial(inquiry.raw, trail), trail.tombstones.scrub)
    body = protocol.build(_scrubbed(inquiry, preamble, trail), items, preamble.tools(view.tools), decided.reply_room)
    headers = dict(inquiry.headers)
    if view.remedy == Remedy.KEEP_UNBOUND:
        protocol.unbind_reasoning(body, headers)
    if rounds.are_spent:
        protocol.forbid_calls(body)
    if rounds.replies:
        protocol.cache_to_the_end(body)
    # A small request is best left as it is: it fits any window.
    wants_usage = view.steps > 0 or decided.sent.prompt > min(terms.window // 4, _WORTH_COUNTING)
    may_call = preamble.has_tools and protocol.is_single(request)
    return Plan(
        **structs.asdict(decided),
        inquiry=inquiry,
        terms=terms,
        rounds=rounds,
        preamble=preamble,
        forecast=counts.forecast(inquiry, preamble, decided, body),
        body=body,
        headers=headers,
        own=frozenset(preamble.own_names if may_call else ()),
        is_guarded=may_call and view.has_receipts,
        hides_usage=wants_usage and protocol.ask_for_usage(request, body),
    )


def _scrubbed(inquiry: Inquiry, preamble: Preamble, trail: Trail) -> Request:
    """The request, with forgotten text taken out of its system prompt."""
    request, scrub = inquiry.request, trail.tombstones.scrub
    if scrub(preamble.system) == preamble.system:
        return request
    name = inquiry.protocol.system_field
    cleaned = rewrite_strings(msgspec.json.encode([request.fields.get(name), request.head]), scrub)
    system, head = msgspec.json.decode(cleaned, type=tuple[Raw, list[Raw]])
    return Request(request.fields | ({name: system} if name in request.fields else {}), head, request.items)


def with_room_for_reply(plan: Plan, size: int) -> Plan:
    """Some engines refuse a prompt whose size and cap pass the window together."""
    inquiry, window = plan.inquiry, plan.terms.window
    # An old tokenizer spends a token on each blank, and no count may have shown that yet.
    blanks = plan.forecast.sample.messages[-1].blanks
    wary = max(plan.reply_room - max(blanks - plan.sent.prompt // 5, 0), plan.budget.reserve)
    room = min(window - size, wary)
    if room >= plan.reply_room or room < inquiry.protocol.least_reply(inquiry.request):
        return plan
    return structs.replace(plan, body=inquiry.protocol.capped(plan.body, room))


def shorten(plan: Plan, size: int, is_exact: bool) -> Plan | None:
    """For a prompt that is too long at this size. None if nothing would change."""
    demand = Demand(plan.layout.view.remedy, counts.learn_from_excess(plan, size, is_exact))
    return _again(plan, demand, is_sure=is_exact)


def mend(plan: Plan, complaint: Complaint) -> Plan | None:
    """A prompt to which the upstream's complaint does not apply. None if nothing would change."""
    view = plan.layout.view
    if complaint.cause == "length":
        size = complaint.counted or plan.forecast.high
        if not complaint.counted and size < plan.terms.window:
            size = round(plan.terms.window * _UNNAMED_EXCESS)
        demand = Demand(view.remedy, counts.learn_from_excess(plan, size, is_exact=bool(complaint.counted)))
    elif complaint.cause == "signature":
        demand = Demand(Remedy.KEEP_UNBOUND if view.remedy == Remedy.KEEP else Remedy.DROP)
    elif view.reasoning_gone and view.remedy == Remedy.DROP:
        demand = Demand(Remedy.KEEP)
    else:
        return None
    return _again(plan, demand, is_sure=bool(complaint.counted or complaint.limit))


def _again(plan: Plan, demand: Demand, is_sure: bool) -> Plan | None:
    """Only the upstream's own numbers show that the window is too small. Without them, its own answer stands."""
    try:
        mended = plan_round(plan.inquiry, plan.terms, plan.rounds, demand)
    except WindowError:
        if is_sure:
            raise
        return None
    return None if mended.body == plan.body else mended
