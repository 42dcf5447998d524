"""Keeps doxa's own business out of the text that the user reads.

Told to call no tool, a small model may write a call or its result as text, which its engine passes on unread. Asked to
write to memory, it may repeat the note instead.
"""

import re
from collections.abc import Collection

import msgspec

from doxa.proxy import wording
from doxa.proxy.records import Plan
from doxa.wire import Event, Json
from doxa.wire.streams import retexted

_NOTE = re.compile(rf"\s*<({wording.NOTE_TAG}-\w+)>.*?(?:</\1>|\Z)", re.DOTALL)
_OPENING = r"(?:<\|?tool_call\|?>|\[TOOL_CALLS\]|<\|python_tag\|>|```(?:json)?)?\s*\[?\s*"


def may_leak(plan: Plan) -> bool:
    view = plan.layout.view
    return plan.rounds.are_spent or (view.asked is not None and view.asked.step == view.steps)


def without_leaks(plan: Plan, events: list[Event], reply: Json) -> list[Event]:
    """`events` are a stream's, or one that holds the whole reply."""
    protocol, request = plan.inquiry.protocol, plan.inquiry.request
    items = map(msgspec.json.encode, protocol.reply_items(request, reply))
    text = "".join(part.text for item in items for part in protocol.read(item).parts if part.kind == "text")
    if note := _NOTE.match(text):
        return retexted(events, text, text[note.end() :].strip() or wording.REPEATED_THE_NOTE)
    found = _raw_call(plan.prompt.own).search(text) if plan.prompt.own and plan.rounds.are_spent else None
    return retexted(events, text, text[: found.start()].strip() or wording.GAVE_NO_ANSWER) if found else events


def _raw_call(tools: Collection[str]) -> re.Pattern[str]:
    name = "(?:" + "|".join(map(re.escape, sorted(tools))) + ")"
    as_json, as_code = rf'\{{[^\n]*?"name":\s*"{name}"', rf"^{name}\([{{\"'\w]"
    return re.compile(
        rf"{_OPENING}(?:{as_json}|<function={name}>|<\|?tool_(?:call|response)\b|{as_code})", re.MULTILINE
    )
