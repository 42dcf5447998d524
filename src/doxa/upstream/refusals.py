"""Reads an upstream's refusal, to see whether doxa can mend its cause."""

import re
from typing import Literal

from msgspec import Struct

Cause = Literal["length", "signature", "no reasoning"]

_CAUSES: dict[Cause, str] = {
    "length": r"(?:prompt|input|request) (?:\([^)]*\) )?(?:is )?too long|context.(?:length|window).exceeded"
    r"|exceed_context_size"
    r"|(?:context (?:length|window|size|limit)|token limit)\b.{0,40}exceed"
    r"|(?:exceed(?:s|ed)?|greater than|longer than).{0,40}(?:context|model.s max|max(?:imum)?.model.len|token limit)"
    r"|(?:token count|input length|input tokens|prompt)\b.{0,40}exceeds? (?:the )?(?:max|limit|configured)"
    r"|maximum (?:context|prompt) length|too many (?:input )?tokens|request_too_large|reduce the length"
    r"|range of input length|but the configured context size|body exceeds \d+ bytes",
    "signature": r"bound to a different conversation|invalid .?signature|invalid_encrypted_content"
    r"|thinking.{0,80}cannot be modified|reasoning.{0,80}without its (?:required )?following item",
    "no reasoning": r"Expected .?thinking|must start with a thinking|reasoning_content.{0,60}(?:missing|must be passed)"
    r"|missing .?reasoning_content",
}
_PATTERNS = {cause: re.compile(pattern, re.IGNORECASE) for cause, pattern in _CAUSES.items()}
# Where refusals name the prompt's size, and the window. N stands for the number.
_COUNTED = (
    r'n_prompt_tokens"?: ?N', "too long: N", "N in the messages", "N input tokens", "resulted in N", "requested: N",
    r"context limit: N \+", r"token count (?:of |\()N", "(?:request|prompt) (?:contains|has) N",
    r"input (?:length )?\(?N(?: tokens)?\)? (?:is|exceeds)", r"prompt \((?:total )?length N",
)  # fmt: skip
_LIMIT = (
    r'n_ctx"?: ?N', "> N", r"max(?:imum)? (?:context|prompt|model|allowed input) length (?:is |of |\()N",
    r"context (?:size|length)(?: of only| is only| of| is)? \(?N", r"tokens allowed \(?N", r"limit(?: of|:) N(?! \+)",
    "N maximum context", r"length should be \[\d+, ?N", r"max_model_len(?:=max_total_tokens)?\W{1,3}N",
    "exceeds the maximum length N",
)  # fmt: skip
# Too many tokens in a minute, not in a prompt.
_THROTTLED = re.compile(r"rate.?limit|throttl|too many requests|per min", re.IGNORECASE)
# A 404 that names one of these comes from a route that exists.
_MISSING_THING = re.compile(
    rb"\bmodel(?:\b|_not)|deployment|no endpoints found|item with|response with|previous.response", re.IGNORECASE
)
_UNKNOWN_ROUTE = re.compile(rb'\s*\{\s*"error"\s*:\s*"Unexpected endpoint')


class Complaint(Struct, frozen=True):
    cause: Cause
    # For a refusal on length, where it gives them: the prompt's true size, and the true window.
    counted: int | None = None
    limit: int | None = None
    # It may as well have another cause.
    is_a_guess: bool = False


def diagnose(status: int, text: str) -> Complaint | None:
    """`status` is 200 for an error inside a stream."""
    if status in (401, 403, 429):
        return None
    text = text[:4000].replace("\\u003e", ">")
    if _THROTTLED.search(text):
        return None
    cause = next((cause for cause, pattern in _PATTERNS.items() if pattern.search(text)), None)
    if cause == "length":
        return Complaint(cause, _number(_COUNTED, text), _number(_LIMIT, text))
    # Some give no reason: a 413 has only one, and a bare 400 is worth one shorter try.
    if cause is None and (status == 413 or (status == 400 and not text.strip())):
        return Complaint("length", is_a_guess=status == 400)
    return Complaint(cause) if cause else None


def lacks_route(status: int, body: bytes) -> bool:
    """LM Studio answers an unknown route with 200."""
    if status == 200:
        return bool(_UNKNOWN_ROUTE.match(body))
    return status in (405, 501) or (status == 404 and not _MISSING_THING.search(body[:1000]))


def _number(forms: tuple[str, ...], text: str) -> int | None:
    number = r"(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})\b"
    match = re.search("|".join(forms).replace("N", number), text, re.IGNORECASE)
    return int(match[match.lastindex].replace(",", "")) if match and match.lastindex else None
