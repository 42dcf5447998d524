"""Takes a round's reply: answers the calls that are doxa's, archives it, and stores the exchange after the last."""

import re
import time
from asyncio import CancelledError
from collections.abc import Collection, Sequence
from contextlib import suppress
from urllib.parse import parse_qsl

import msgspec
from msgspec import structs

from doxa.archive import ids
from doxa.archive.tombstones import Tombstones
from doxa.context.wording import COPIED_RECEIPT
from doxa.context.working.story import WHOLE_CHARS
from doxa.errors import DoxaError, StoreError, UpstreamError
from doxa.proxy import continuation, counts, wording
from doxa.proxy.planner import RETRY_SECONDS
from doxa.proxy.records import MAX_HIDDEN_ROUNDS, Inquiry, Plan, Rounds
from doxa.proxy.streams import Refusal
from doxa.records import Part, Thread
from doxa.store import blocks, decisions, erasure, pins, threads
from doxa.text import clip
from doxa.tools import table as tools
from doxa.tools.actions import Actions
from doxa.wire import Json
from doxa.wire.parts import json_object

# The share of the room that one round's results may take. A step can free that much, and more is not worth reading.
_RESULTS = 0.55
_PROMPTS_SEARCHED = 200

_KEPT_CHARS = 1000
_CREDENTIAL = re.compile(r"auth|key|token|cookie|secret", re.IGNORECASE)
# A shorter key is a stand-in such as "x", and taking it out would garble the message.
_LEAST_KEY_CHARS = 6


def take(plan: Plan, reply: Json) -> Rounds:
    """The rounds with this one added. They have a `reply` if it was the last."""
    inquiry, protocol, before = plan.inquiry, plan.inquiry.protocol, plan.rounds
    items = protocol.reply_items(inquiry.request, reply)
    parts = protocol.parts_of(items)
    made = [part for part in parts if part.kind == "call"]
    results, rounds = _answer(made, plan)
    if results:
        items = [*(_replayable(plan, item, results) for item in items), *protocol.results(results)]
    # Providers refuse to take back a reply that is empty, or reasoning that leads to nothing.
    replayed = filter(None, map(protocol.drop_reasoning, items)) if _is_silent(parts) else items
    # A client mends a broken call in its own copy, which a splice would undo.
    has_broken_call = any(_is_broken(call) for call in made if call.call_id not in results)
    rounds = structs.replace(
        rounds,
        replies=(*before.replies, reply),
        hidden=(*before.hidden, frozenset(results)),
        exchange=(*before.exchange, *replayed),
        is_replayable=before.is_replayable and not has_broken_call and not (before.are_spent and results),
    )
    are_all_answered = bool(results) and len(results) == len({call.call_id for call in made})
    whole = None if are_all_answered and not before.are_spent else _merged(inquiry, rounds)

    space, trails, has_exchange = inquiry.space, inquiry.trails(plan.preamble), any(rounds.hidden)
    with space.db.write(space.name, durable=whole is not None and has_exchange) as tx:
        counts.learn_from_reply(tx, plan, reply)
        if whole is None:
            return structs.replace(rounds, trail=trails.extend(tx, rounds.trail, protocol, items))
        tip = trails.end(tx, rounds.trail, protocol, items if parts else [])
        shown = protocol.reply_items(inquiry.request, whole)
        if has_exchange:
            trails.put_exchange(tx, rounds.asked, protocol, shown, rounds.exchange if rounds.is_replayable else ())
        if protocol.is_stored(inquiry.as_sent):
            continuation.keep(tx, plan, whole, shown)
        if inquiry.is_users_own(plan.preamble, rounds.asked):
            threads.describe(tx, space.name, Thread(id=rounds.trail.thread.id, tip=tip))
        if pinned := [piece.block for piece in rounds.asked.nodes[-1].pieces if piece.is_pin]:
            pins.add(tx, space.name, pinned, is_typed_now=True)
    if has_exchange and _is_silent(protocol.parts_of(shown)):
        raise DoxaError(wording.NO_ANSWER)
    return structs.replace(rounds, reply=whole)


def _is_silent(parts: Sequence[Part]) -> bool:
    return all(part.kind == "reasoning" for part in parts)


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
        if _is_broken(call) or (call.tool in plan.own and tools.arguments(call.text) is None):
            handle.put("{}")
    return item


def _merged(inquiry: Inquiry, rounds: Rounds) -> Json:
    protocol = inquiry.protocol
    reply = protocol.merge(rounds.replies, rounds.hidden) if any(rounds.hidden) else rounds.replies[0]
    return reply | {name: value for name, value in protocol.echoes(inquiry.as_sent).items() if name in reply}


def log_failure(plan: Plan, failure: Refusal | UpstreamError | CancelledError) -> None:
    """The client's error comes first, so a store that cannot be written is passed over."""
    inquiry, sent, space = plan.inquiry, plan.sent, plan.inquiry.space
    if isinstance(failure, CancelledError):
        failure = UpstreamError("The client left before the reply.", 499)
    message = _without_keys(_message(failure.body) if isinstance(failure, Refusal) else str(failure), inquiry)
    with suppress(StoreError), space.db.write(space.name, durable=False) as tx:
        clean = inquiry.trails(plan.preamble).clean(tx, plan.rounds.trail, msgspec.json.encode(message))
        error = clip(msgspec.json.decode(clean, type=str), _KEPT_CHARS)
        decisions.log_failure(tx, space.name, sent.thread, sent.number, failure.status, error)


def _message(body: bytes) -> str:
    payload = json_object(body) or {}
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


def _answer(calls: Sequence[Part], plan: Plan) -> tuple[dict[str, str], Rounds]:
    """By id, the results of the calls that a client must not get: those to doxa's tools, and those that copy a receipt.

    Also the rounds, with the writes and refusals of these calls.
    """
    before = rounds = plan.rounds
    own, results = plan.own, {}
    ours, theirs = [call for call in calls if call.tool in own], [call for call in calls if call.tool not in own]
    if plan.is_guarded and (copied := _copied_receipt(theirs, plan)):
        results = {call.call_id: wording.not_run(copied, plan.preamble.recall) for call in theirs}
    left = max((plan.budget.room - plan.layout.size()) * 0.9, plan.budget.room * _RESULTS)
    for call in ours:
        room = int(left / plan.budget.fresh_weight / len(ours))
        if before.are_spent:
            result = ""
        elif plan.preamble.own_names[call.tool] == "recall":
            result = _recall(call, plan, room)
        else:
            result, rounds = _write(call, plan, room, rounds)
        results[call.call_id] = result
        if tools.is_refusal(result) and (name := _name_of(call, plan)) not in rounds.refused[len(before.refused) :]:
            rounds = structs.replace(rounds, refused=(*rounds.refused, name))
    if ours and (rounds.are_spent or len(before.replies) >= MAX_HIDDEN_ROUNDS - 1):
        results[ours[-1].call_id] += "\n" + wording.NO_MORE_CALLS
    elif rounds.writes != before.writes and rounds.refused == before.refused and not theirs:
        results[ours[-1].call_id] += "\n" + wording.GO_ON
    return results, rounds


def _copied_receipt(calls: Sequence[Part], plan: Plan) -> str | None:
    """Only a receipt for a real block counts, so a model may still write about receipts."""
    named = [block for call in calls for block in COPIED_RECEIPT.findall(call.text)]
    return min(plan.inquiry.space.read(blocks.owners, named), default=None) if named else None


def _recall(call: Part, plan: Plan, room: int) -> str:
    newest_first = (node.pieces for node in reversed(plan.rounds.asked.nodes))
    asked = next((pieces for pieces in newest_first if any(piece.is_request for piece in pieces)), ())
    # A message that is cut, or has left the prompt, may well hold what the model looks for.
    whole = plan.layout.whole_blocks()
    shown = {piece.block for piece in asked if piece.block in whole or piece.chars <= WHOLE_CHARS}
    return tools.recall(plan.inquiry.space, call.text, room, call.tool, plan.preamble.manuals, shown)


def _write(call: Part, plan: Plan, room: int, rounds: Rounds) -> tuple[str, Rounds]:
    space, write = plan.inquiry.space, _name_of(call, plan)
    is_current = space.beliefs.version() <= max(rounds.told, plan.layout.view.beliefs)
    # A reply that was under way during a forget may still hold the text.
    arguments = Tombstones(space.read(erasure.tombstones_of)).scrub(call.text)
    actions = Actions(space, _write_key(plan, write, rounds.writes.count(write) + 1), thread=rounds.trail.thread.id)
    result = tools.write(actions, plan.preamble.own_names[call.tool], arguments, room)
    told = space.beliefs.version() if is_current else rounds.told
    return result, structs.replace(rounds, writes=(*rounds.writes, write), told=told)


def _name_of(call: Part, plan: Plan) -> bytes:
    return ids.digest(plan.preamble.own_names[call.tool], repr(sorted((tools.arguments(call.text) or {}).items())))


def _write_key(plan: Plan, write: bytes, repeat: int) -> str:
    """A regenerated reply has new call ids, so a write is named by its request, its text and its repeat."""
    space, asked = plan.inquiry.space, plan.rounds.asked
    tip = asked.nodes[-1].key
    past = space.read(decisions.latest, asked.thread.id, _PROMPTS_SEARCHED)
    tries = [sent.at for sent in past if sent.node == tip and sent.at > time.time() - RETRY_SECONDS]
    return ids.digest(tip, write, str(repeat), repr(min(tries, default=0))).hex()
