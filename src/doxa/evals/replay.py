"""Plays a transcript through a policy, request by request, with no model and no sockets."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence

import msgspec
from msgspec import Raw, Struct, structs

from doxa import tokens
from doxa.clients.client import Saved
from doxa.proxy import Caches, replies
from doxa.proxy.prompts import plan_round, read
from doxa.proxy.window.layout import MESSAGE_TOKENS
from doxa.records import Message, Part, readable_arguments
from doxa.settings import Settings
from doxa.space import opened
from doxa.upstream import Terms
from doxa.wire import CHAT

# Past the first share of the window, halving drops the oldest messages down to the second.
_HALVING_AT, _HALVING_TO = 0.88, 0.44
Count = Callable[[str], int]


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
    """For one pass of one policy. `count` stands for the engine's tokenizer."""

    def __init__(self, messages: Sequence[Message], window: int, count: Count = tokens.estimate) -> None:
        self._messages, self._window, self._count = messages, window, count
        self.bare, self.fitted = Reuse(), Reuse()
        names = dict.fromkeys(part.tool for message in messages for part in message.parts if part.kind == "call")
        self._tools = [CHAT.define_tool(name, "", {"type": "object"}) for name in names]
        self._known: dict[bytes, _Sent] = {}

    def through_doxa(self) -> Iterator[Replayed]:
        caches, terms = Caches(), Terms(window=self._window)
        with opened(Settings(data=":memory:", space="replay", embeddings="off")) as space:
            for number, place, history in self._requests():
                body = msgspec.json.encode(CHAT.request("replay", history, self._tools))
                inquiry = read(space, caches, CHAT, body, {})
                assert inquiry is not None
                plan = plan_round(inquiry, terms)
                prompt = CHAT.parse(msgspec.json.encode(plan.prompt.body))
                tools = plan.preamble.tools(plan.layout.view.tools) or self._tools
                replayed = self._replayed(number, place, history, tools, [*prompt.head, *prompt.items], plan.sent.step)
                if place < len(self._messages):
                    replies.take(plan, CHAT.reply(self._messages[place], counted=replayed.prompt))
                yield replayed

    def through_halving(self) -> Iterator[Replayed]:
        start = 0
        for number, place, history in self._requests():
            sent = list(map(self._read, history))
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
        sent = list(map(self._read, prompt))
        return Replayed(
            number=number,
            place=place,
            history=self._size(self._tools, list(map(self._read, history))),
            history_reuse=self.bare.add(CHAT.serialise(CHAT.request("", history, self._tools))),
            prompt=self._size(tools, sent),
            prompt_reuse=self.fitted.add(CHAT.serialise(CHAT.request("", prompt, tools))),
            is_step=bool(is_step),
            messages=[(message.role, message.text) for message in sent],
        )

    def _size(self, tools: Sequence[object], messages: list[_Sent]) -> int:
        return self._count(msgspec.json.encode(tools).decode()) + sum(message.size for message in messages)

    def _read(self, raw: Raw) -> _Sent:
        data = bytes(raw)
        if data not in self._known:
            message = CHAT.read(data)
            size = MESSAGE_TOKENS + sum(self._count(part.call_id + part.tool + part.text) for part in message.parts)
            self._known[data] = _Sent(message.role, text_of(message), size)
        return self._known[data]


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
