"""Scores a policy by whether each prompt holds what the recorded model went on to use."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from doxa.clients.calls import read_call
from doxa.clients.messages import spans
from doxa.clients.plans import to_do_list
from doxa.errors import DoxaError
from doxa.evals.replay import Replayed, Reuse, text_of
from doxa.records import Message, readable_arguments

MEASURES = ("edits", "names", "said", "plan", "findings")
FINDINGS_FILE = "findings.json"
_LEAST_LINE, _LEAST_NAME = 12, 8
_SAID_CHARS = range(20, 2001)
_FINDING_LASTS = 100
_WORD = re.compile(r"\w[\w./-]*\w")
_IS_NAME = re.compile(r"[_/]|[a-z][A-Z]")
_MARKS = "*_`#>\"'“”‘’"


class Need(Struct, frozen=True):
    """Texts that one request's prompt should hold, all of them."""

    measure: str
    texts: tuple[str, ...]


class Score:
    """Of one policy, pooled over transcripts."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.hits, self.counts = Counter[str](), Counter[str]()

    def add(self, requests: Iterable[Replayed], needs: dict[int, list[Need]], reuse: Reuse) -> None:
        for request in requests:
            if request.history > self.window:
                self.counts.update(need.measure for need in needs[request.place])
                self.hits.update(need.measure for need in needs[request.place])
                self.hits.subtract(need.measure for need in misses(request, needs[request.place]))
            self.hits["fill"] += request.prompt
            self.counts["fill"] += self.window
            self.hits["over"] += request.prompt > self.window
        self.hits["reuse"] += reuse.repeated
        self.counts["reuse"] += reuse.total

    def shares(self) -> dict[str, float | None]:
        """None for a measure that had nothing to count."""
        names = (*MEASURES, "reuse", "fill")
        return {name: self.hits[name] / self.counts[name] if self.counts[name] else None for name in names}


def misses(request: Replayed, needs: Sequence[Need]) -> Iterator[Need]:
    """Each need that the prompt does not meet, with the texts that it lacks."""
    exact, prose = (" ".join(form) for form in zip(*(_both_forms(text) for _, text in request.messages), strict=True))
    for need in needs:
        prompt = exact if need.measure in ("edits", "names") else prose
        if lacking := tuple(text for text in need.texts if text not in prompt):
            yield Need(need.measure, lacking)


def needs_of(messages: Sequence[Message], findings: Sequence[str]) -> dict[int, list[Need]]:
    """For each place in a transcript, what a prompt of the messages before it should hold."""
    needs: dict[int, list[Need]] = {}
    history, said, plan = "", list[Need](), list[Need]()
    waiting, found_at, requests = [_as_prose(phrase) for phrase in findings], dict[str, int](), 0
    for place, message in enumerate(messages):
        recent = [Need("findings", (phrase,)) for phrase, at in found_at.items() if requests < at + _FINDING_LASTS]
        needs[place] = [*_used(message, history), *said, *plan, *recent] if message.role == "assistant" else []
        history += " " + _collapsed(text_of(message))
        said += _typed(message)
        if message.role != "assistant":
            continue
        requests += 1
        for part in message.parts:
            if part.kind == "text":
                found_at = {phrase: requests for phrase in waiting if phrase in _as_prose(part.text)} | found_at
            elif part.kind == "call" and (items := to_do_list(read_call(part.tool, part.text))) is not None:
                open_items = tuple(_as_prose(item.text) for item in items if item.is_open)
                plan = [Need("plan", open_items)] if open_items else []
    return needs | {len(messages): [*said, *plan]}


def read_findings(transcript: Path, named: Path | None) -> list[str]:
    """The phrases that are listed under a transcript's name: in the named file, or in one beside it or a folder up."""
    nearby = (folder / FINDINGS_FILE for folder in transcript.resolve().parents[:2])
    if (path := named or next(filter(Path.is_file, nearby), None)) is None:
        return []
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, list[str]]).get(transcript.stem, [])
    except ValueError as error:
        raise DoxaError(f'{path}: {error}. Write it as {{"{transcript.stem}": ["a phrase", …]}}.') from None


def _used(reply: Message, history: str) -> Iterator[Need]:
    """What a reply's calls took from the history."""
    calls = [part for part in reply.parts if part.kind == "call"]
    for call in (read_call(part.tool, part.text) for part in calls):
        old = [edit.old for change in call.changes for edit in change.replacements] if call.action == "edit" else []
        lines = (_collapsed(line) for text in old for line in text.split("\n"))
        if held := tuple(line for line in lines if len(line) >= _LEAST_LINE and line in history):
            yield Need("edits", held)
    words = dict.fromkeys(word for call in calls for word in _WORD.findall(readable_arguments(call.text, names=False)))
    if held := tuple(word for word in words if len(word) >= _LEAST_NAME and _IS_NAME.search(word) and word in history):
        yield Need("names", held)


def _typed(message: Message) -> Iterator[Need]:
    for part in message.parts if message.role == "user" else ():
        for span in spans(part.text, is_system=False) if part.kind == "text" else ():
            if span.nature == "typed" and span.stop - span.start in _SAID_CHARS:
                yield Need("said", (_as_prose(part.text[span.start : span.stop]),))


@lru_cache(maxsize=1024)
def _both_forms(text: str) -> tuple[str, str]:
    """Most of a prompt's messages were in the prompt before it too."""
    return _collapsed(text), _as_prose(text)


def _collapsed(text: str) -> str:
    return " ".join(text.split())


def _as_prose(text: str) -> str:
    for mark in _MARKS:
        text = text.replace(mark, "")
    return _collapsed(text)
