"""Sends one prompt, and passes its reply on to the client as it comes, without doxa's own business."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from doxa.errors import DoxaError, UpstreamError
from doxa.proxy import continuation, counts, wording
from doxa.proxy.records import Plan
from doxa.store.decisions import Sent
from doxa.upstream.client import Answer, Upstream
from doxa.wire import Event, Json, Relay, StreamError
from doxa.wire.parts import json_object
from doxa.wire.streams import retexted, text_in

_NOTE_OPENING = f"<{wording.NOTE_TAG}"
# Runs a function that blocks in a worker thread.
Work = Callable[..., Awaitable[Any]]

_NOTE = re.compile(rf"\s*<({wording.NOTE_TAG}-\w+)>.*?(?:</\1>|\Z)", re.DOTALL)
_CALL_OPENING = r"(?:<\|?tool_call\|?>|\[TOOL_CALLS\]|<\|python_tag\|>|```(?:json)?)?\s*\[?\s*"


class Client(ABC):
    """The client's side of a request."""

    def __init__(self, relay: Relay) -> None:
        self.relay = relay
        # The prompts that have gone upstream, in the upstream's tokens, and when the first went.
        self.prompts: list[Sent] = []
        self.asked_at = 0.0
        # The upstream's latest answer, whose headers and form the client's response takes.
        self.answer: Answer | None = None
        # Whether a stream to the client is open.
        self.has_begun = False

    @abstractmethod
    async def send(self, events: Sequence[Event]) -> None: ...


class Refusal(Exception):
    """The upstream's error: a response, or an event where `status` is 200."""

    def __init__(self, status: int, body: bytes, event: Event | None = None) -> None:
        self.status, self.body, self.event = status, body, event


class Cut(UpstreamError):
    """The engine has cut the prompt, so its reply answers another."""

    def __init__(self, window: int) -> None:
        super().__init__(wording.cut_silently(window))
        self.window = window


async def ask(upstream: Upstream, plan: Plan, client: Client, slot: int | None, work: Work) -> Json:
    """The round's reply, in the form of an unstreamed one."""
    inquiry, client.asked_at = plan.inquiry, client.asked_at or time.perf_counter()
    client.prompts.append(plan.sent.calibrated(plan.forecast.likely))
    client.relay.begin_round(plan.own, plan.is_guarded, plan.hides_usage)
    find_extras = partial(work, continuation.load_extras, inquiry.space)
    async with upstream.ask(inquiry.protocol, plan.body, plan.headers, inquiry.query, slot, find_extras) as answer:
        client.answer = answer
        if answer.status >= 300:
            raise Refusal(answer.status, await answer.read())
        if answer.is_stream:
            is_checked = _may_leak(plan) or counts.may_be_cut(plan)
            reply = await _relayed(_checked(plan, answer) if is_checked else answer.events(), client)
        else:
            reply = _whole_reply(plan, client, await answer.read())
    _refuse_if_cut(plan, reply)
    counted = inquiry.protocol.usage(reply).prompt
    if counted and plan.forecast.is_sound(counted):
        client.prompts[-1] = client.prompts[-1].calibrated(counted)
    if answer.extras:
        await work(continuation.keep_extras, inquiry.space, plan.sent.thread, answer.extras)
    return reply


def _refuse_if_cut(plan: Plan, reply: Json) -> None:
    if window := counts.window_if_cut(plan, reply):
        raise Cut(window)


async def _checked(plan: Plan, answer: Answer) -> AsyncIterator[list[Event]]:
    """Holds a reply back until its end where it may have to be changed, or asked for again.

    That is the last round of a model that kept calling, a reply that opens with the note, and one to a prompt that may
    be cut, which only the count at its end shows.
    """
    is_held = plan.rounds.are_spent or counts.may_be_cut(plan)
    events, passed, opening = list[Event](), 0, ""
    async for some in answer.events():
        events += some
        if len(opening) < len(_NOTE_OPENING):
            opening = (opening + "".join(text_in(event.payload()) for event in some)).lstrip()
        if not is_held and not _may_be_a_note(opening):
            yield events[passed:]
            passed = len(events)
    if passed == len(events):
        return
    trial = plan.inquiry.protocol.relay(plan.inquiry.as_sent)
    # Where the stream has a fault, the client's own relay meets it too.
    with suppress(DoxaError):
        for event in events:
            trial.feed(event)
    reply = trial.reply()
    if reply is not None:
        _refuse_if_cut(plan, reply)
    yield (_without_leaks(plan, events, reply) if reply is not None and _may_leak(plan) else events)[passed:]


def _may_be_a_note(opening: str) -> bool:
    return bool(opening) and _NOTE_OPENING.startswith(opening[: len(_NOTE_OPENING)])


async def _relayed(stream: AsyncIterator[list[Event]], client: Client) -> Json:
    async for events in stream:
        shown: list[Event] = []
        try:
            for event in events:
                shown += client.relay.feed(event)
        except StreamError as error:
            raise Refusal(200, error.event.data, error.event) from None
        finally:
            await client.send(shown)
    reply = client.relay.reply()
    if reply is None:
        raise UpstreamError("The upstream's stream ended before its reply did. Send the request again.")
    return reply


def _whole_reply(plan: Plan, client: Client, body: bytes) -> Json:
    protocol, reply = plan.inquiry.protocol, json_object(body)
    if reply is not None and protocol.is_reply(reply) and not client.has_begun:
        checked = _without_leaks(plan, [Event("", body)], reply)[0].payload() if _may_leak(plan) else None
        return checked or reply
    if reply is not None and reply.get("error"):
        raise Refusal(502, body)
    raise UpstreamError(
        f"The upstream's answer is not a reply of {protocol.route}: {body[:120]!r}. "
        "Check --upstream, or try --translate."
    )


def _may_leak(plan: Plan) -> bool:
    """Told to call no tool, a small model may write a call or its result as text, which its engine passes on unread.

    Asked to write to memory, it may repeat the note instead.
    """
    view = plan.layout.view
    return plan.rounds.are_spent or (view.asked is not None and view.asked.step == view.steps)


def _without_leaks(plan: Plan, events: list[Event], reply: Json) -> list[Event]:
    """`events` are a stream's, or one that holds the whole reply."""
    protocol, request = plan.inquiry.protocol, plan.inquiry.request
    parts = protocol.parts_of(protocol.reply_items(request, reply))
    text = "".join(part.text for part in parts if part.kind == "text")
    if note := _NOTE.match(text):
        return retexted(events, text, text[note.end() :].strip() or wording.REPEATED_THE_NOTE)
    found = _raw_call(plan.own).search(text) if plan.own and plan.rounds.are_spent else None
    return retexted(events, text, text[: found.start()].strip() or wording.GAVE_NO_ANSWER) if found else events


def _raw_call(tools: Collection[str]) -> re.Pattern[str]:
    name = "(?:" + "|".join(map(re.escape, sorted(tools))) + ")"
    as_json, as_code = rf'\{{[^\n]*?"name":\s*"{name}"', rf"^{name}\([{{\"'\w]"
    return re.compile(
        rf"{_CALL_OPENING}(?:{as_json}|<function={name}>|<\|?tool_(?:call|response)\b|{as_code})", re.MULTILINE
    )
