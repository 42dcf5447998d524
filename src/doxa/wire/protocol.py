"""What the three protocols have in common, and what each must say for itself."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any

from msgspec import Raw, Struct

from doxa.errors import DoxaError
from doxa.records import Json, Message, Part, Role, json_as
from doxa.text import SENTENCE_END
from doxa.wire.bodies import History, Splitter, split
from doxa.wire.parts import Handle, at, count, decode, encode, text_of
from doxa.wire.streams import Relay

OPENAI_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}


class Remedy(IntEnum):
    """What to do with an open turn's reasoning at a step, from the plainest way to the most particular."""

    DROP = 0
    KEEP = 1
    # Keep it, and ask the provider to drop what no longer matches its prefix.
    KEEP_UNBOUND = 2


class Usage(Struct, frozen=True):
    prompt: int | None = None
    cached: int | None = None


class Tool(Struct, frozen=True):
    name: str
    description: str
    definition: Json
    # The provider leaves a deferred tool out of the prompt until the model asks for it.
    deferred: bool = False

    def summary(self, chars: int) -> str:
        return SENTENCE_END.split(self.description.strip(), maxsplit=1)[0][:chars]


class Request(Struct, frozen=True):
    """A request whose messages are still the client's bytes."""

    fields: dict[str, Any]
    # Leading system messages, and the history after them.
    head: list[Raw] = []
    items: History = History.of()

    @property
    def model(self) -> str:
        return text_of(self.fields.get("model"))

    @property
    def stream(self) -> bool:
        return self.fields.get("stream") is True

    def get(self, name: str) -> Any:
        value = self.fields.get(name)
        return decode(encode(value)) if isinstance(value, list | dict) else value

    def section(self, name: str) -> Json:
        value = self.get(name)
        return value if isinstance(value, dict) else {}


class _Peek(Struct):
    role: Any = None
    type: Any = None


class Protocol(ABC):
    name: str
    route: str
    history_field = "messages"
    system_field = ""
    cap_fields: tuple[str, ...]
    # Where a request names the reply that it continues, where a reply has its parts, and where a call has its id.
    link_field, output_field, id_field = "", "content", "id"
    schema_field = "parameters"
    user_text_type = "text"
    # Whether reasoning is signed over all that stands before it.
    binds_reasoning = False
    # Whether all of a reply's results go into one message.
    joins_results = False

    # Reading a request.

    def parse(self, body: bytes, splitter: Splitter | None = None) -> Request:
        fields = splitter.split(body, self.history_field) if splitter else split(body)
        items = self._history(fields.get(self.history_field))
        items = History.of(items) if isinstance(items, list) else items
        if not isinstance(items, History) or not items:
            raise DoxaError(f"The request has no `{self.history_field}`. Send a list with at least one message.")
        if not isinstance(fields.get("tools") or [], list):
            raise DoxaError("The request's `tools` is not a list. Send a list of tool definitions.")
        start = next((place for place in range(len(items) - 1) if not self._leads(items[place])), len(items) - 1)
        return Request(fields, list(items[:start]), items[start:])

    def read(self, raw: bytes | Raw) -> Message:
        return self.message_of(decode(raw))

    def message_of(self, item: Json) -> Message:
        try:
            return Message(self.role(item), tuple(handle.part for handle in self.handles(item)))
        except (AttributeError, KeyError, TypeError, RecursionError):
            start = encode(item)[:80].decode("utf-8", "replace")
            raise DoxaError(f"The message that starts {start!r} is not in the form that {self.route} takes.") from None

    def parts_of(self, items: Iterable[Json]) -> list[Part]:
        return [part for item in items for part in self.message_of(item).parts]

    def preamble(self, request: Request) -> bytes:
        """The bytes of all that stands before the history: equal bytes mean an equal system text and tools."""
        return encode([request.fields.get("tools"), request.fields.get(self.system_field), request.head])

    def system_text(self, request: Request) -> str:
        holder = {"system": request.get(self.system_field)}
        try:
            parts = [handle.part for handle in Handle.of_content(holder, "system", "text")]
        except (AttributeError, TypeError):
            raise DoxaError(f"The request's `{self.system_field}` is neither text nor a list of blocks.") from None
        parts += [part for raw in request.head for part in self.read(raw).parts if not part.fixed]
        return "\n".join(part.text for part in parts)

    def tools(self, request: Request) -> list[Tool]:
        return [self._tool(definition) for definition in self._definitions(request)]

    def reply_cap(self, request: Request) -> int | None:
        return next((cap for name in self.cap_fields if isinstance(cap := request.fields.get(name), int)), None)

    def least_reply(self, request: Request) -> int:
        """The smallest cap that the provider accepts for this request."""
        return 16

    def is_single(self, request: Request) -> bool:
        """Whether the request asks for one reply."""
        return request.get("n") in (None, 1)

    def asks_for_trimming(self, request: Request) -> bool:
        """Whether the client has asked the provider to shorten the history."""
        return False

    def continues(self, request: Request) -> str:
        """The id of a stored reply whose history this request continues."""
        return ""

    def resume(self, request: Request, history: Sequence[Raw]) -> Request:
        """The request with the history that it continues written out."""
        fields = {name: value for name, value in request.fields.items() if name != self.link_field}
        return self.parse(encode(fields | {self.history_field: [*history, *request.head, *request.items]}))

    def is_stored(self, request: Request) -> bool:
        """Whether the client may continue the reply to this request by its id."""
        return False

    @abstractmethod
    def is_free(self, request: Request) -> bool:
        """Whether the model may choose any tool, for a single reply of any form."""

    @abstractmethod
    def role(self, item: Json) -> Role: ...

    @abstractmethod
    def handles(self, item: Json) -> Iterator[Handle]: ...

    # Writing a prompt.

    def prepend(self, item: Json | None, leaves: Sequence[str | Json]) -> Json:
        """Put content at the start of a user's message, or into a new one."""
        item = item or {"role": "user", "content": []}
        content = item.get("content") or []
        return item | {"content": self.content([*leaves, *([content] if isinstance(content, str) else content)])}

    def content(self, leaves: Sequence[str | Json]) -> str | list[Json]:
        """What a message holds, from its texts and other parts."""
        texts = [leaf for leaf in leaves if isinstance(leaf, str)]
        if len(texts) == len(leaves) and self.name == "chat":
            return "\n\n".join(texts)
        return [{"type": self.user_text_type, "text": leaf} if isinstance(leaf, str) else leaf for leaf in leaves]

    def join_results(self, first: Json, second: Json) -> Json:
        return second | {"content": first["content"] + second["content"]}

    def shrink_tool(self, tool: Tool, description: str, keep_schema: bool) -> Json:
        """The definition with a shorter description, and its schema either bare of prose or open."""
        inner = self._inner(tool.definition)
        if isinstance(inner.get("tools"), list):
            # A namespace. Its one manual covers all of its members.
            members = [self._tool(member) for member in inner["tools"]]
            small_members = [self.shrink_tool(member, member.summary(80), keep_schema) for member in members]
            return inner | {"description": description, "tools": small_members}
        if not isinstance(inner.get(self.schema_field), dict):
            return tool.definition
        schema = _without_prose(inner[self.schema_field]) if keep_schema else {"type": "object", "properties": {}}
        small = inner | {"description": description, self.schema_field: schema}
        small.pop("input_examples", None)
        if not keep_schema and small.get("strict", self.name == "responses"):
            small["strict"] = False
        return small if inner is tool.definition else tool.definition | {"function": small}

    def build(self, request: Request, items: Sequence[object], tools: Sequence[object] | None, room: int) -> Json:
        """The upstream's request: these items, these tools unless None, and a cap of at most `room`."""
        body = request.fields | {self.history_field: [*request.head, *items]}
        if tools is not None:
            body["tools"] = tools
        return self.capped(body, room)

    def capped(self, body: Json, room: int) -> Json:
        """With a reply's cap of at most `room`, where it has one."""
        return body | {name: min(body[name], room) for name in self.cap_fields if isinstance(body.get(name), int)}

    def choice_of_tools(self, body: Json) -> object:
        """An engine may show the model other tools, or none, when this changes."""
        return body.get("tool_choice")

    def forbid_calls(self, body: Json) -> None:
        body["tool_choice"] = "none"

    def cache_to_the_end(self, body: Json) -> None:
        """Where the client has asked for its history to be cached, ask the same for the hidden rounds after it."""
        return

    def ask_for_usage(self, request: Request, body: Json) -> bool:
        """Ask for token counts that the client has not asked for. True if the request changed."""
        return False

    def unbind_reasoning(self, body: Json, headers: dict[str, str]) -> None:
        """Ask the provider to drop reasoning whose prefix has changed, where it would refuse it."""
        return

    @abstractmethod
    def drop_reasoning(self, item: Json) -> Json | None:
        """An assistant's item without reasoning, or None if nothing else is in it."""

    @abstractmethod
    def define_tool(self, name: str, description: str, schema: Json) -> Json: ...

    @abstractmethod
    def results(self, answers: Mapping[str, str]) -> list[Json]:
        """The items that answer these call ids."""

    # Replies.

    @abstractmethod
    def reply_items(self, request: Request, reply: Json) -> list[Json]:
        """A reply as it stands in a later history."""

    def merge(self, replies: Sequence[Json], hidden: Sequence[Collection[str]]) -> Json:
        """The one reply that a client sees for these rounds, without each round's hidden call ids."""
        rounds = zip(replies, hidden, strict=True)
        parts = [part for one, ids in rounds for part in one[self.output_field] if part.get(self.id_field) not in ids]
        return replies[-1] | {"id": replies[0].get("id"), self.output_field: parts} | add_up(replies, "output_tokens")

    def is_reply(self, body: object) -> bool:
        parts = at(body, self.output_field)
        return isinstance(parts, list) and all(isinstance(part, dict) for part in parts)

    @abstractmethod
    def usage(self, reply: Json) -> Usage: ...

    @abstractmethod
    def relay(self, request: Request) -> Relay: ...

    def echoes(self, request: Request) -> Json:
        """The fields that a reply repeats from its request, as the client sent them."""
        return {}

    def error(self, status: int, message: str, code: str | None = None) -> Json:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def _history(self, value: object) -> Any:
        return value

    def _leads(self, raw: Raw) -> bool:
        peek = json_as(_Peek, raw) or _Peek()
        return peek.role in ("system", "developer") or peek.type == "additional_tools"

    def _definitions(self, request: Request) -> list[Any]:
        return request.get("tools") or []

    def _inner(self, definition: Json) -> Json:
        return definition

    def _tool(self, definition: object) -> Tool:
        if not isinstance(definition, dict):
            raise DoxaError("A tool definition is not an object. Send each tool as a JSON object.")
        inner = self._inner(definition)
        name = text_of(inner.get("name") or definition.get("type"))
        return Tool(name, text_of(inner.get("description")), definition, definition.get("defer_loading") is True)


def add_up(replies: Sequence[Json], output_field: str) -> Json:
    """The last round's usage, with the output of all rounds."""
    usage = replies[-1].get("usage")
    if not isinstance(usage, dict):
        return {}
    earlier = sum(count(reply, "usage", output_field) or 0 for reply in replies[:-1])
    totals = {name: usage[name] + earlier for name in (output_field, "total_tokens") if count(usage, name) is not None}
    return {"usage": usage | totals}


def _without_prose(schema: Any, is_names: bool = False) -> Any:
    if isinstance(schema, list):
        return [_without_prose(member) for member in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        name: _without_prose(value, not is_names and name in ("properties", "$defs", "definitions"))
        for name, value in schema.items()
        if is_names or name not in ("description", "title", "examples", "$schema")
    }
