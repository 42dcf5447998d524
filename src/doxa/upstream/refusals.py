"""Reads an upstream's refusal, to see whether doxa can mend its cause."""

import re
from typing import Literal

from msgspec import Struct

Cause = Literal["length", "signature", "no reasoning", "usage option"]

_CAUSES: dict[Cause, str] = {
    "length": r"prompt is too long|context_length_exceeded|exceed_context_size|maximum context length"
    r"|context (?:length|window|size|limit)\b.{0,40}exceed"
    r"|(?:exceeds?|greater than|longer than).{0,40}(?:context|model.s max)"
    r"|input (?:is )?too long|too many (?:input )?tokens|request_too_large|maximum prompt length|reduce the length",
    "signature": r"bound to a different conversation|invalid .?signature|invalid_encrypted_content"
    r"|thinking.{0,80}cannot be modified|reasoning.{0,80}without its (?:required )?following item",
    "no reasoning": r"Expected .?thinking|must start with a thinking|reasoning_content.{0,60}(?:missing|must be passed)"
    r"|missing .?reasoning_content",
    "usage option": r"stream_options|include_usage",
}
_PATTERNS = {cause: re.compile(pattern, re.IGNORECASE) for cause, pattern in _CAUSES.items()}
_COUNTED = re.compile(
    r'n_prompt_tokens"?: ?(\d+)|too long: (\d+)|(\d+) in the messages|(\d+) input tokens|resulted in (\d+)'
    r"|context limit: (\d+) \+"
)
_LIMIT = re.compile(
    r'n_ctx"?: ?(\d+)|> (\d+)|maximum context length (?:is|of) (\d+)|context (?:size|length of only) \(?(\d+)'
)
# A 404 that names one of these comes from a route that exists.
_MISSING_THING = re.compile(rb"\bmodel(?:\b|_not)|deployment|item with|response with|previous.response", re.IGNORECASE)
_UNKNOWN_ROUTE = re.compile(rb'\s*\{\s*"error"\s*:\s*"Unexpected endpoint')


class Complaint(Struct, frozen=True):
    cause: Cause
    # For a refusal on length, where it gives them: the prompt's true size, and the true window.
    counted: int | None = None
    limit: int | None = None


def diagnose(status: int, text: str) -> Complaint | None:
    """`status` is 200 for an error inside a stream."""
    if status in (401, 403, 429):
        return None
    text = text[:4000].replace("\\u003e", ">")
    cause = next((cause for cause, pattern in _PATTERNS.items() if pattern.search(text)), None)
    if cause == "length":
        return Complaint(cause, _number(_COUNTED, text), _number(_LIMIT, text))
    return Complaint(cause) if cause else None


def lacks_route(status: int, body: bytes) -> bool:
    """LM Studio answers an unknown route with 200."""
    if status == 200:
        return bool(_UNKNOWN_ROUTE.match(body))
    return status in (405, 501) or (status == 404 and not _MISSING_THING.search(body[:1000]))


def is_cut_silently(counted: int, estimated: int, chars: int) -> bool:
    """Whether a count is too low for any tokenizer, and so is the size of what an engine kept of the prompt."""
    return counted < 0.5 * estimated and counted * 7.5 < chars


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    match = pattern.search(text)
    return int(match[match.lastindex][:12]) if match and match.lastindex else None
