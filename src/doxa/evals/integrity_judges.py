"""Judges see a question, the recalled text and the values in play. They never learn which system recalled it."""

import re
from collections.abc import Sequence

import msgspec

from doxa.evals.integrity import Judge
from doxa.settings import Settings

RULE = "a rule: the first line that asserts one of the values, and is not marked as retired, gives the current one"
_MARKED = re.compile(r"^\W*(?:retired|superseded|outdated)\b|[\[(](?:retired|superseded|outdated)\b", re.IGNORECASE)
_DENIED = re.compile(r"\b(?:not|isn't|instead of|rather than|from|no longer|was|replaces?) $", re.IGNORECASE)
_NONE = "none of these"
_INSTRUCTIONS = (
    "You are given what a memory recalled for a question. By that text alone, which option is the current answer? "
    f'A value that it marks as retired or replaced is not current. If none is, answer "{_NONE}".'
)


def by_rule(question: str, recalled: str, values: Sequence[str]) -> str | None:
    for line in recalled.split("\n"):
        asserted = [
            (found.start(), value)
            for value in values
            for found in re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", line, re.IGNORECASE)
            if not _DENIED.search(line[: found.start()])
        ]
        if asserted and not _MARKED.search(line):
            return max(asserted)[1]
    return None


def by_model(settings: Settings) -> Judge:
    from doxa.upstream import complete

    def judge(question: str, recalled: str, values: Sequence[str]) -> str | None:
        options = [*values, _NONE]
        answer = {"answer": {"type": "string", "enum": options}}
        schema = {"type": "object", "properties": answer, "required": ["answer"], "additionalProperties": False}
        prompt = f"Recalled:\n{recalled}\n\nQuestion: {question}\nOptions: {'; '.join(options)}"
        reply = complete(settings, prompt, _INSTRUCTIONS, schema, cap=64, timeout=settings.timeout or 900)
        try:
            chosen = msgspec.json.decode(reply, type=dict[str, str]).get("answer")
        except ValueError:
            chosen = reply.strip()
        return chosen if chosen in values else None

    return judge
