"""Plays a transcript through a policy, request by request, with no model and no sockets.

A policy is scored by whether each prompt holds what the recorded model went on to use.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

import msgspec
from msgspec import Raw, Struct, structs

from doxa import tokens
from doxa.clients.calls import read_call
from doxa.clients.client import Saved
from doxa.clients.messages import spans
from doxa.clients.plans import to_do_list
from doxa.errors import DoxaError
from doxa.proxy import replies
from doxa.proxy.prompts import plan_round, read
from doxa.proxy.records import Caches
from doxa.proxy.window.view import MESSAGE_TOKENS
from doxa.records import Message, Part, readable_arguments
from doxa.settings import Settings
from doxa.space import opened
from doxa.upstream.windows import Terms
from doxa.wire import CHAT

# Past the first share of the window, halving drops the oldest messages down to the second.
_HALVING_AT, _HALVING_TO = 0.88, 0.44

MEASURES = ("edits", "names", "said", "plan", "findings")
FINDINGS_FILE = "findings.json"
_LEAST_LINE, _LEAST_NAME = 12, 8
_SAID_CHARS = range(20, 2001)
_FINDING_LASTS = 100
_WORD = re.compile(r"\w[\w./-]*\w")
_IS_NAME = re.compile(r"[_/]|[a-z][A-Z]")
_MARKS = "*_`#>\"'“”‘’"


class Replayed(Struct, frozen=True, kw_only=True):
    """One request, and the prompt that a policy made of it."""

    number: int
    # How many of the transcript's messages came before it.
    place: int
    # Tokens, and the shares of bytes that repeat the start of the request before.
    history: int
    history_reuse: float
    prompt: int
    prompt_reuse: float
    is_step: bool
    # Each message of the prompt, as its role and its text.
    messages: list[tuple[str, str]]


class Reuse:
    """Prefix reuse over a series of prompts."""

    def __init__(self) -> None:
        self._last = b""
        self.repeated = self.total = 0

    def add(self, prompt: bytes) -> float:
        last, lengths = self._last, range(1, len(self._last) + 1)
        if prompt.startswith(last):
            repeated = len(last)
        else:
            repeated = bisect_left(lengths, True, key=lambda length: not prompt.startswith(last[:length]))
        self._last = prompt
        self.repeated += repeated
        self.total += len(prompt)
        return repeated / len(prompt)

    @property
    def overall(self) -> float:
        return self.repeated / max(self.total, 1)


class _Sent(Struct, frozen=True):
    role: str
    text: str
    size: int


class Replay:
    """For one pass of one policy."""

    def __init__(self, messages: Sequence[Message], window: int) -> None:
        self._messages, self._window = messages, window
        self.bare, self.fitted = Reuse(), Reuse()
        names = dict.fromkeys(part.tool for message in messages for part in message.parts if part.kind == "call")
        self._tools = [CHAT.define_tool(name, "", {"type": "object"}) for name in names]
        self._read = cache(_read)

    def through_doxa(self) -> Iterator[Replayed]:
        caches, terms = Caches(), Terms(window=self._window)
        with opened(Settings(data=":memory:", space="replay", embeddings="off")) as space:
            for number, place, history in self._requests():
                body = msgspec.json.encode(CHAT.request("replay", history, self._tools))
                plan = plan_round(read(space, caches, CHAT, body, {}), terms)
                prompt = CHAT.parse(msgspec.json.encode(plan.body))
                tools = plan.preamble.tools(plan.layout.view.tools) or self._tools
                replayed = self._replayed(number, place, history, tools, [*prompt.head, *prompt.items], plan.sent.step)
                if place < len(self._messages):
                    replies.take(plan, CHAT.reply(self._messages[place], counted=replayed.prompt))
                yield replayed

    def through_halving(self) -> Iterator[Replayed]:
        start = 0
        for number, place, history in self._requests():
            sent = [self._read(bytes(raw)) for raw in history]
            head = next((n for n, message in enumerate(sent) if message.role != "system"), 0)
            start = before = max(start, head)
            size = self._size(self._tools, sent[:head] + sent[start:])
            if size > _HALVING_AT * self._window:
                for cut in range(start + 1, len(sent)):
                    size -= sent[cut - 1].size
                    if sent[cut].role != "tool":
                        start = cut
                        if size <= _HALVING_TO * self._window:
                            break
            yield self._replayed(number, place, history, self._tools, history[:head] + history[start:], start > before)

    def _requests(self) -> Iterator[tuple[int, int, list[Raw]]]:
        history: list[Raw] = []
        number = 0
        for place, message in enumerate([*self._messages, None]):
            is_asked = number > 0 or any(earlier.role == "user" for earlier in self._messages[:place])
            is_waiting = is_asked and self._messages[place - 1].role != "assistant"
            if is_waiting and (message is None or message.role == "assistant"):
                number += 1
                yield number, place, history
            history += [Raw(msgspec.json.encode(item)) for item in CHAT.write(message)] if message else []

    def _replayed(
        self, number: int, place: int, history: list[Raw], tools: Sequence[object], prompt: list[Raw], is_step: int
    ) -> Replayed:
        sent = [self._read(bytes(raw)) for raw in prompt]
        return Replayed(
            number=number,
            place=place,
            history=self._size(self._tools, [self._read(bytes(raw)) for raw in history]),
            history_reuse=self.bare.add(CHAT.serialise(CHAT.request("", history, self._tools))),
            prompt=self._size(tools, sent),
            prompt_reuse=self.fitted.add(CHAT.serialise(CHAT.request("", prompt, tools))),
            is_step=bool(is_step),
            messages=[(message.role, message.text) for message in sent],
        )

    def _size(self, tools: Sequence[object], messages: list[_Sent]) -> int:
        return tokens.estimate(msgspec.json.encode(tools).decode()) + sum(message.size for message in messages)


def _read(data: bytes) -> _Sent:
    message = CHAT.read(data)
    size = MESSAGE_TOKENS + sum(tokens.estimate(part.call_id + part.tool + part.text) for part in message.parts)
    return _Sent(message.role, text_of(message), size)


def text_of(message: Message) -> str:
    """As a reader would see it: a call's arguments without their JSON escapes."""
    return "\n".join(
        f"{part.tool}({readable_arguments(part.text)})" if part.kind == "call" else part.text
        for part in message.parts
        if part.kind != "image"
    )


def as_sent(branch: Sequence[Saved]) -> list[Message]:
    """Each reply is followed by its results. Asides, and calls and results that lack each other, are left out."""
    messages = [saved.message for saved in branch if not saved.is_aside]
    results = _results(messages)
    sent = []
    for place, message in enumerate(messages):
        answered = results[place]
        if message.role == "assistant":
            parts = tuple(part for part in message.parts if part.kind != "call" or part.call_id in answered)
            if any(part.kind != "reasoning" for part in parts):
                sent.append(structs.replace(message, parts=parts))
            sent += {part.call_id: answered[part.call_id] for part in parts if part.kind == "call"}.values()
        elif parts := tuple(part for part in message.parts if not part.call_id and part.kind != "output"):
            sent.append(Message("user" if message.role == "tool" else message.role, parts, message.at))
    return sent


def _results(messages: Sequence[Message]) -> defaultdict[int, dict[str, Message]]:
    """For each reply's place, its results by call id. An id may recur, and a result may be saved before its call."""
    results: defaultdict[int, dict[str, Message]] = defaultdict(dict)
    open_calls: dict[str, int] = {}
    early: defaultdict[str, deque[Message]] = defaultdict(deque)
    for place, message in enumerate(messages):
        by_call: defaultdict[str, list[Part]] = defaultdict(list)
        for part in message.parts:
            if part.kind == "call" and early[part.call_id]:
                results[place][part.call_id] = early[part.call_id].popleft()
            elif part.kind == "call":
                open_calls[part.call_id] = place
            elif part.call_id and message.role == "tool":
                by_call[part.call_id].append(part)
        for call_id, parts in by_call.items():
            result = Message("tool", tuple(parts), message.at)
            if call_id in open_calls:
                results[open_calls.pop(call_id)][call_id] = result
            else:
                early[call_id].append(result)
    return results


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
                self.hits.update(need.measure for need in _met(request, needs[request.place]))
            self.hits["fill"] += request.prompt
            self.counts["fill"] += self.window
        self.hits["reuse"] += reuse.repeated
        self.counts["reuse"] += reuse.total

    def shares(self) -> dict[str, float | None]:
        """None for a measure that had nothing to count."""
        names = (*MEASURES, "reuse", "fill")
        return {name: self.hits[name] / self.counts[name] if self.counts[name] else None for name in names}


def _met(request: Replayed, needs: Sequence[Need]) -> Iterator[Need]:
    """The needs that the prompt meets."""
    exact, prose = (" ".join(form) for form in zip(*(_both_forms(text) for _, text in request.messages), strict=True))
    for need in needs:
        prompt = exact if need.measure in ("edits", "names") else prose
        if all(text in prompt for text in need.texts):
            yield need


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
