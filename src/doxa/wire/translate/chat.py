"""The Chat Completions side of a translation: the history that it sends, and the reply that it reads.

Text and reasoning pass as they arrive. Calls are written whole, once the reply has ended: engines interleave parallel
calls and split names, and neither protocol can take back a call that it has begun.
"""

import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal

from msgspec import Struct

from doxa.errors import DoxaError, UpstreamError
from doxa.records import Json, dump
from doxa.wire.chat import REASONING_FIELDS, Chat, ChatRelay
from doxa.wire.dialect import Dialect
from doxa.wire.parts import count, decode, encode, json_object, text_of
from doxa.wire.protocol import Protocol
from doxa.wire.streams import Event, StreamError

# Text, or a piece of Chat content such as an image.
Leaf = str | Json

_OPENING = "Go on."
_AFTER_RESULTS = "I have the results."
_ATTACHED = "[Its attachment is in the next user message.]"
_REMINDER = "<system-reminder>"

TextKind = Literal["text", "thinking"]

_CHAT = Chat()
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
_CALL_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_CALL_FIELDS = ("id", "type", "index", "function")
_THINKING_OFF = {"reasoning_effort": "none"}


def image(url: str, detail: object = None) -> Json:
    return {"type": "image_url", "image_url": {"url": url} | ({"detail": detail} if detail in ("low", "high") else {})}


class ChatHistory:
    """A history that the strictest templates take.

    It has one system message, at the start. User and assistant alternate, the user is first, and no user's message
    follows a result. Each rule looks only backwards, so a history that grows at its end gives a prompt that does too.
    """

    def __init__(self) -> None:
        self.call_ids: set[str] = set()
        self._messages: list[Json] = []
        # A tool message holds only text, so a result's images wait for the end of the results.
        self._attachments: list[Leaf] = []

    def system(self, leaves: Sequence[Leaf]) -> None:
        """A late system message stays where it stands: moving it to the front would rewrite the prefix."""
        if self._role in (None, "system"):
            self._add("system", leaves)
        else:
            self._add("tool" if self._role == "tool" else "user", leaves)

    def user(self, leaves: Sequence[Leaf]) -> None:
        """A client's reminder joins the result before it. What a person says keeps the user's voice."""
        for leaf in filter(None, leaves):
            if self._role == "tool" and isinstance(leaf, str) and leaf.lstrip().startswith(_REMINDER):
                self._add("tool", [leaf])
            else:
                self._open_user_turn()
                self._add("user", [leaf])

    def assistant(self, text: str = "", reasoning: str = "") -> Json:
        self._close_user_turn()
        if self._role != "assistant":
            self._messages.append({"role": "assistant", "content": []})
        message = self._messages[-1]
        message["content"] += [text] if text else []
        if reasoning:
            message["reasoning_content"] = "\n\n".join(filter(None, (message.get("reasoning_content"), reasoning)))
        return message

    def call(self, call_id: str, name: str, arguments: str) -> None:
        self.call_ids.add(call_id)
        made = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        self.assistant().setdefault("tool_calls", []).append(made)

    def result(self, call_id: str, leaves: Sequence[Leaf]) -> None:
        self._attachments += [leaf for leaf in leaves if not isinstance(leaf, str)]
        texts = [leaf if isinstance(leaf, str) else _ATTACHED for leaf in leaves]
        self._messages.append({"role": "tool", "tool_call_id": call_id, "content": texts})

    def finish(self) -> list[Json]:
        self._close_user_turn()
        return [message | {"content": _CHAT.content(message["content"])} for message in self._messages]

    @property
    def _role(self) -> str | None:
        return self._messages[-1]["role"] if self._messages else None

    def _open_user_turn(self) -> None:
        if self._role == "tool":
            self._add("assistant", [_AFTER_RESULTS])
        attachments, self._attachments = self._attachments, []
        self._add("user", attachments)

    def _close_user_turn(self) -> None:
        """Before a reply, no attachment is left waiting and the user has spoken."""
        if self._attachments:
            self._open_user_turn()
        if self._role in (None, "system"):
            self._add("user", [_OPENING])

    def _add(self, role: str, leaves: Sequence[Leaf]) -> None:
        if kept := [leaf for leaf in leaves if leaf]:
            if self._role != role:
                self._messages.append({"role": role, "content": []})
            self._messages[-1]["content"] += kept


class Counts(Struct, frozen=True):
    prompt: int
    cached: int
    output: int
    reasoning: int


def chat_headers(headers: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in headers.items() if name != "x-api-key" and not name.startswith("anthropic-")}
    return ({"authorization": f"Bearer {headers['x-api-key']}"} if headers.get("x-api-key") else {}) | kept


def function(name: str, description: object, parameters: Any) -> Json:
    return _CHAT.define_tool(name, text_of(description), parameters or {"type": "object", "properties": {}})


def _extras(call: Json) -> Json:
    inner = {name: value for name, value in call["function"].items() if value and name not in ("name", "arguments")}
    outer = {name: value for name, value in call.items() if value and name not in _CALL_FIELDS}
    return outer | ({"function": inner} if inner else {})


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


class Translation(ABC):
    """One request. Send `request()`; then give the answer to `reply`, to `error`, or to `feed` and `close`."""

    protocol: ClassVar[Protocol]

    def __init__(self, body: Json, without_nonce: Callable[[str], str]) -> None:
        # A client's nonce in a system text means nothing to another provider, and would void that one's cache.
        self._without_nonce = without_nonce
        self._asked: Json = decode(encode(body))
        # By call id, what the reply's calls have beyond a name and arguments. And where the reply has its reasoning.
        self.extras: dict[str, Json] = {}
        self.reasoning_field = ""
        self._is_thinking_off = False
        self._history = ChatHistory()
        self.call_ids = self._history.call_ids
        self._tools: dict[str, Json] = {}
        self._assembly = ChatRelay()
        self._assembly.begin_round((), hold_all=True)
        # The unstreamed reply that the events so far add up to. It is empty until the first.
        self._whole: Json = {}
        # Its blocks or items that are complete.
        self._parts: list[Json] = []
        self._text_kind: TextKind | None = None
        self._pieces: list[str] = []
        try:
            fields = self._read(self._asked) | {"messages": self._history.finish()}
        except _MALFORMED:
            raise DoxaError(f"The request is not in the form that {self.protocol.route} takes. Check it.") from None
        fields |= {name: self._asked.get(name) for name in ("model", "temperature", "top_p", "stream")}
        fields["tools"] = list(self._tools.values()) or None
        if not self._tools:
            fields |= {"tool_choice": None, "parallel_tool_calls": None}
        if fields["stream"]:
            fields["stream_options"] = {"include_usage": True}
        self._request = {name: value for name, value in fields.items() if value is not None}

    def restore(self, extras: Mapping[str, Json]) -> None:
        """Give the history's calls back the `extras` that they came with."""
        for message in self._request["messages"]:
            for call in message.get("tool_calls", ()):
                fields = extras.get(call["id"], {})
                call |= fields | {"function": call["function"] | fields.get("function", {})}

    def request(self, dialect: Dialect | None = None) -> Json:
        """The Chat Completions request."""
        dialect = dialect or Dialect()
        switch = (dialect.thinking_off or _THINKING_OFF) if self._is_thinking_off else {}
        return (dialect.defaults or {}) | self._request | switch

    def reply(self, data: bytes) -> bytes:
        """An unstreamed answer. One that is no reply stays as it is, for the caller to judge."""
        reply = json_object(data)
        if reply is None or not _CHAT.is_reply(reply):
            return self.error(502, data) if reply and reply.get("error") else data
        try:
            list(self._say(reply["choices"][0]["message"]))
            list(self._close(reply))
        except _MALFORMED:
            raise UpstreamError(f"The upstream sent a malformed reply: {data[:120]!r}. Check the upstream.") from None
        return encode(self._whole)

    def feed(self, event: Event) -> list[Event]:
        try:
            self._assembly.feed(event)
        except StreamError:
            return [Event.of(self._error(500, event.data))]
        match event.payload():
            case {"choices": [{"delta": dict(delta)}, *_]}:
                return [Event.of(payload) for payload in self._say(delta)]
        return []

    def close(self) -> list[Event]:
        """The closing events; none if the stream was cut short."""
        reply = self._assembly.reply()
        return [Event.of(payload) for payload in (*self._say({}), *self._close(reply))] if reply else []

    def error(self, status: int, data: bytes) -> bytes:
        return encode(self._error(status, data))

    def _error(self, status: int, data: bytes) -> Json:
        """The engine's wording, code and counts all stay: they tell an overflow from other errors."""
        body = json_object(data) or {}
        detail = body.get("error") or body or data[:2000].decode("utf-8", "replace")
        detail = detail if isinstance(detail, dict) else {"message": detail}
        code = next((detail[name] for name in ("code", "type") if isinstance(detail.get(name), str)), None)
        message = text_of(detail.get("message") or detail.get("detail")) or f"The upstream answered {status}."
        error = self.protocol.error(status, message, code)
        return error | {"error": detail | {"code": code} | error["error"]}

    def _say(self, delta: Json) -> Iterator[Json]:
        if not self._whole:
            yield from self._begin()
        field = next((name for name in REASONING_FIELDS if delta.get(name)), "")
        self.reasoning_field, thought = self.reasoning_field or field, delta.get(field)
        said: dict[TextKind, Any] = {"thinking": thought, "text": delta.get("content") or delta.get("refusal")}
        for text_kind, piece in said.items():
            if isinstance(piece, list):
                piece = "".join(text_of(leaf.get("text")) for leaf in piece if isinstance(leaf, dict))
            if not (piece and isinstance(piece, str)):
                continue
            if text_kind != self._text_kind:
                yield from self._fall_silent()
                self._text_kind = text_kind
                yield from self._open(text_kind)
            self._pieces.append(piece)
            yield self._more(text_kind, piece)

    def _fall_silent(self) -> Iterator[Json]:
        if self._text_kind:
            yield from self._shut(self._text_kind, "".join(self._pieces))
        self._text_kind, self._pieces = None, []

    def _close(self, reply: Json) -> Iterator[Json]:
        yield from self._fall_silent()
        choice, taken = reply["choices"][0], self.call_ids
        finish = text_of(choice.get("finish_reason"))
        for call in choice["message"].get("tool_calls") or ():
            arguments, call_id = text_of(call["function"].get("arguments")), text_of(call.get("id"))
            # A call that the cap has cut short must not be run.
            if finish == "length" and json_object(arguments) is None:
                continue
            # Some engines give no id, or number the calls of every reply from zero.
            call_id = call_id if _CALL_ID.fullmatch(call_id) and call_id not in taken else new_id("call")
            taken.add(call_id)
            if extras := _extras(call):
                self.extras[call_id] = extras
            yield from self._call(call_id, text_of(call["function"].get("name")), arguments or dump({}))
        usage = _CHAT.usage(reply)
        output = count(reply, "usage", "completion_tokens") or count(reply, "timings", "predicted_n") or 0
        thought = count(reply, "usage", "completion_tokens_details", "reasoning_tokens") or 0
        prompt = usage.prompt or 0
        yield from self._end(finish, Counts(prompt, min(usage.cached or 0, prompt), output, thought))

    @abstractmethod
    def _read(self, asked: Json) -> Json:
        """Fill the history and the tools, and give the request's other Chat fields. None leaves one out."""

    @abstractmethod
    def _begin(self) -> Iterator[Json]: ...

    @abstractmethod
    def _open(self, text_kind: TextKind) -> Iterator[Json]: ...

    @abstractmethod
    def _more(self, text_kind: TextKind, piece: str) -> Json: ...

    @abstractmethod
    def _shut(self, text_kind: TextKind, text: str) -> Iterator[Json]: ...

    @abstractmethod
    def _call(self, call_id: str, name: str, arguments: str) -> Iterator[Json]: ...

    @abstractmethod
    def _end(self, finish: str, counts: Counts) -> Iterator[Json]: ...
