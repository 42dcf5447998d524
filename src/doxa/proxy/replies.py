"""Takes a round's reply: answers the calls that are doxa's, archives it, and stores the exchange after the last."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from urllib.parse import parse_qsl

import msgspec
from msgspec import structs

from doxa import tools
from doxa.errors import DoxaError, StoreError, UpstreamError
from doxa.proxy import calls, continuation, counts, wording
from doxa.proxy.records import Inquiry, Plan, Rounds
from doxa.proxy.streams import Refusal
from doxa.records import Part, Thread
from doxa.store import Transaction, decisions, pins, threads
from doxa.text import clip
from doxa.wire import Event, Json, Protocol


def take(plan: Plan, reply: Json) -> Rounds:
    """The rounds with this one added. They have a `reply` if it was the last."""
    inquiry, protocol, before = plan.inquiry, plan.inquiry.protocol, plan.rounds
    items = protocol.reply_items(inquiry.request, reply)
    parts = _parts(protocol, items)
    made = [part for part in parts if part.kind == "call"]
    answers = calls.answer(made, plan)
    results = answers.results
    if results:
        items = [*(_replayable(plan, item, results) for item in items), *protocol.results(results)]
    # Providers refuse to take back a reply that is empty, or reasoning that leads to nothing.
    is_silent = all(part.kind == "reasoning" for part in parts)
    # A client mends a broken call in its own copy, which a splice would undo.
    has_broken_call = any(_is_broken(call) for call in made if call.call_id not in results)
    rounds = structs.replace(
        before,
        replies=(*before.replies, reply),
        hidden=(*before.hidden, frozenset(results)),
        exchange=(*before.exchange, *(filter(None, map(protocol.drop_reasoning, items)) if is_silent else items)),
        is_replayable=before.is_replayable and not has_broken_call and not (before.are_spent and results),
        writes=answers.writes,
        told=answers.told,
        refused=answers.refused,
    )
    are_all_answered = bool(results) and len(results) == len({call.call_id for call in made})
    whole = None if are_all_answered and not before.are_spent else _merged(inquiry, rounds)

    space, has_exchange = inquiry.space, any(rounds.hidden)
    with space.db.write(space.name, durable=whole is not None and has_exchange) as tx:
        counts.learn_from_reply(tx, plan, reply)
        trail = inquiry.trails(plan.preamble).extend(tx, rounds.trail, protocol, items if parts else [])
        if whole is not None:
            _store(tx, plan, rounds, whole)
            if inquiry.is_users_own(plan.preamble, rounds.asked):
                threads.describe(tx, space.name, Thread(id=trail.thread.id, tip=trail.nodes[-1].key))
            if pinned := [piece.block for piece in rounds.asked.nodes[-1].pieces if piece.is_pin]:
                pins.add(tx, space.name, pinned, is_typed_now=True)
    if whole is not None and has_exchange and not _says_something(inquiry, whole):
        raise DoxaError(wording.NO_ANSWER)
    return structs.replace(rounds, trail=trail, reply=whole)


def _parts(protocol: Protocol, items: Sequence[Json]) -> list[Part]:
    return [part for item in items for part in protocol.read(msgspec.json.encode(item)).parts]


def _says_something(inquiry: Inquiry, reply: Json) -> bool:
    parts = _parts(inquiry.protocol, inquiry.protocol.reply_items(inquiry.request, reply))
    return any(part.kind != "reasoning" for part in parts)


def _is_broken(call: Part) -> bool:
    """Whether its arguments are missing or cut short. A custom tool's free text is neither."""
    text = call.text.strip()
    return not text or (text.startswith("{") and tools.arguments(text) is None)


def _replayable(plan: Plan, item: Json, answered: Collection[str]) -> Json:
    """An engine refuses a history with a call whose arguments are not JSON."""
    for handle in plan.inquiry.protocol.handles(item):
        call = handle.part
        if call.kind != "call" or call.call_id not in answered:
            continue
        if _is_broken(call) or (call.tool in plan.prompt.own and tools.arguments(call.text) is None):
            handle.put("{}")
    return item


def _merged(inquiry: Inquiry, rounds: Rounds) -> Json:
    protocol = inquiry.protocol
    reply = protocol.merge(rounds.replies, rounds.hidden) if any(rounds.hidden) else rounds.replies[0]
    return reply | {name: value for name, value in protocol.echoes(inquiry.as_sent).items() if name in reply}


def _store(tx: Transaction, plan: Plan, rounds: Rounds, whole: Json) -> None:
    inquiry, protocol, trails = plan.inquiry, plan.inquiry.protocol, plan.inquiry.trails(plan.preamble)
    shown = protocol.reply_items(inquiry.request, whole)
    if any(rounds.hidden):
        trails.put_exchange(tx, rounds.asked, protocol, shown, rounds.exchange if rounds.is_replayable else ())
    if protocol.is_stored(inquiry.as_sent):
        continuation.keep(tx, inquiry.space, trails, rounds.asked, protocol, inquiry.as_sent, whole, shown)


_KEPT_CHARS = 1000
_CREDENTIAL = re.compile(r"auth|key|token|cookie|secret", re.IGNORECASE)
# A shorter key is a stand-in such as "x", and taking it out would garble the message.
_LEAST_KEY_CHARS = 6


def log_failure(plan: Plan, failure: Refusal | UpstreamError) -> None:
    """The client's error comes first, so a store that cannot be written is passed over."""
    inquiry, sent, space = plan.inquiry, plan.sent, plan.inquiry.space
    message = _without_keys(_message(failure.body) if isinstance(failure, Refusal) else str(failure), inquiry)
    with suppress(StoreError), space.db.write(space.name, durable=False) as tx:
        clean = inquiry.trails(plan.preamble).clean(tx, plan.rounds.trail, msgspec.json.encode(message))
        error = clip(msgspec.json.decode(clean, type=str), _KEPT_CHARS)
        decisions.log_failure(tx, space.name, sent.thread, sent.number, failure.status, error)


def _message(body: bytes) -> str:
    payload = Event("", body).payload() or {}
    error = payload.get("error", payload)
    message = error.get("message") if isinstance(error, dict) else error
    return message if isinstance(message, str) else body.decode("utf-8", "replace")


def _without_keys(message: str, inquiry: Inquiry) -> str:
    """An upstream may quote the key that it refuses."""
    for name, value in (*inquiry.headers.items(), *parse_qsl(inquiry.query)):
        key = value.rpartition(" ")[2]
        if _CREDENTIAL.search(name) and len(key) >= _LEAST_KEY_CHARS:
            message = message.replace(key, "[redacted key]")
    return message
