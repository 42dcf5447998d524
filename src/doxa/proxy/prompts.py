"""From a request to a round's prompt: trace the history, decide on a view, and write the body. All of it blocks."""

from collections.abc import Mapping
from functools import partial

import msgspec
from msgspec import Raw, structs

from doxa.archive.trails import Stale, Trail, rewrite_strings
from doxa.memory import Space
from doxa.proxy import continuation
from doxa.proxy.planner import Demand, Outrun, Planner
from doxa.proxy.preamble import Preamble
from doxa.proxy.records import Caches, Decided, Inquiry, Plan, Prompt, Rounds, Terms
from doxa.proxy.window import render
from doxa.wire import Protocol, Remedy, Request

_WORTH_COUNTING = 2000


def read(
    space: Space, caches: Caches, protocol: Protocol, body: bytes, headers: Mapping[str, str], query: str = ""
) -> Inquiry | None:
    """None if the request continues a history that only the upstream has."""
    as_sent = protocol.parse(body, caches.splitter)
    if (request := continuation.resolve(space, protocol, as_sent)) is None:
        return None
    return Inquiry(
        space=space, caches=caches, protocol=protocol, as_sent=as_sent, request=request, headers=headers, query=query
    )


def plan(inquiry: Inquiry, terms: Terms, rounds: Rounds | None, demand: Demand | None) -> Plan:
    """The one place where work is done again because another writer changed the store meanwhile."""
    preamble, must_trace = inquiry.preamble(terms.window), False
    while True:
        try:
            if rounds is None or must_trace:
                rounds, must_trace = _traced(inquiry, preamble, rounds), False
            decided = Planner(inquiry, preamble, terms.window, rounds).decide(demand)
        except Stale:
            must_trace = True
        except Outrun:
            demand = None
        else:
            return Plan(
                inquiry=inquiry,
                terms=terms,
                rounds=rounds,
                preamble=preamble,
                layout=decided.layout,
                budget=decided.budget,
                reply_room=decided.reply_room,
                sent=decided.sent,
                prompt=_prompt(inquiry, terms, rounds, preamble, decided),
            )


def _traced(inquiry: Inquiry, preamble: Preamble, earlier: Rounds | None) -> Rounds:
    trail = inquiry.trails(preamble).trace(inquiry.protocol, inquiry.request.items, inquiry.thread(preamble))
    if earlier is None:
        return Rounds(asked=trail, trail=trail)
    # The hidden rounds may hold what was forgotten, so the model starts its reply again without them.
    return structs.replace(earlier, asked=trail, trail=trail, exchange=(), is_replayable=not earlier.replies)


def _prompt(inquiry: Inquiry, terms: Terms, rounds: Rounds, preamble: Preamble, decided: Decided) -> Prompt:
    protocol, request, trail, view = inquiry.protocol, inquiry.request, rounds.trail, decided.layout.view
    items = render(protocol, decided.layout, partial(inquiry.raw, trail), trail.tombstones.scrub)
    body = protocol.build(_scrubbed(inquiry, preamble, trail), items, preamble.tools(view.tools), decided.reply_room)
    headers = dict(inquiry.headers)
    if view.remedy == Remedy.KEEP_UNBOUND:
        protocol.unbind_reasoning(request, body, headers)
    if rounds.are_spent:
        protocol.forbid_calls(body)
    if rounds.replies:
        protocol.cache_to_the_end(body)
    # A small request is best left as it is: it fits any window.
    wants_usage = view.steps > 0 or decided.sent.prompt > min(terms.window // 4, _WORTH_COUNTING)
    may_call = preamble.has_tools and protocol.is_single(request)
    return Prompt(
        body=body,
        headers=headers,
        own=frozenset(preamble.own_names if may_call else ()),
        is_guarded=may_call and view.has_receipts,
        hides_usage=wants_usage and protocol.ask_for_usage(request, body),
    )


def _scrubbed(inquiry: Inquiry, preamble: Preamble, trail: Trail) -> Request:
    """The request, with forgotten text taken out of its system prompt."""
    request, scrub = inquiry.request, trail.tombstones.scrub
    if not trail.tombstones or scrub(preamble.system) == preamble.system:
        return request
    name = inquiry.protocol.system_field
    cleaned = rewrite_strings(msgspec.json.encode([request.fields.get(name), request.head]), scrub)
    system, head = msgspec.json.decode(cleaned, type=tuple[Raw, list[Raw]])
    return Request(request.fields | ({name: system} if name in request.fields else {}), head, request.items)
