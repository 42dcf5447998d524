"""OpenAI Responses. Each item is a message of its own here, so one reply is a run of assistant messages."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Raw

from doxa.records import Json, Part, Role, dump
from doxa.wire.parts import Handle, at, count, decode, encode, text_of
from doxa.wire.protocol import OPENAI_ROLES, Protocol, Request, Usage
from doxa.wire.streams import Event, Relay

_DIRECTIVES = ("additional_tools", "configuration_update")
_HOSTED_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "mcp_call")

# A call item's type -> the field with its arguments.
_CALL_FIELDS = {"function_call": "arguments", "custom_tool_call": "input"}


class Responses(Protocol):
    name = "responses"
    route = "/v1/responses"
    history_field = "input"
    system_field = "instructions"
    cap_fields = ("max_output_tokens",)
    link_field, output_field, id_field = "previous_response_id", "output", "call_id"
    user_text_type = "input_text"

    def is_free(self, request: Request) -> bool:
        plain = at(request.get("text"), "format", "type") in (None, "text")
        return request.get("tool_choice") in (None, "auto") and plain and not request.get("background")

    def asks_for_trimming(self, request: Request) -> bool:
        return request.get("truncation") == "auto" or bool(request.get("context_management"))

    def continues(self, request: Request) -> str:
        return text_of(request.get("previous_response_id") or request.get("conversation"))

    def is_stored(self, request: Request) -> bool:
        return request.get("store") is not False

    def role(self, item: Json) -> Role:
        kind = kind_of(item)
        if kind == "message":
            return OPENAI_ROLES[item["role"]]
        if kind in _DIRECTIVES:
            return "system"
        return "tool" if kind.endswith(("_output", "_response")) else "assistant"

    def handles(self, item: Json) -> Iterator[Handle]:
        kind, call_id = kind_of(item), text_of(item.get("call_id"))
        if kind == "message":
            yield from Handle.of_content(
                item, "content", "output_text" if item["role"] == "assistant" else "input_text"
            )
        elif kind == "reasoning":
            texts = [text_of(leaf.get("text")) for leaf in item.get("content") or item.get("summary") or ()]
            hidden = len(text_of(item.get("encrypted_content"))) // 5
            yield Handle.frozen(Part("reasoning", "\n\n".join(texts), weight=hidden))
        elif field := _CALL_FIELDS.get(kind):
            yield Handle.of_field(
                item, field, Part("call", text_of(item.get(field)), call_id, text_of(item.get("name")))
            )
        elif kind.endswith("_output") and isinstance(item.get("output"), str | list | dict):
            yield from Handle.of_content(item, "output", "input_text", "output", call_id)
        elif kind.endswith("_call") and call_id:
            action = item.get("action") or item.get("operation") or item
            part = Part("call", dump(action), call_id, kind)
            yield Handle.of_object(action, part) if isinstance(action, dict) else Handle.frozen(part)
        else:
            lasts = kind in (*_DIRECTIVES, "tool_search_output", "mcp_list_tools")
            yield Handle.of_object(item, Part("other", dump(item), call_id, fixed=True, lasts=lasts))

    def drop_reasoning(self, item: Json) -> Json | None:
        kind = kind_of(item)
        if kind == "reasoning":
            return None
        # An item that keeps its id needs the reasoning that came with it.
        has_optional_id = kind == "message" or kind in _CALL_FIELDS
        return {name: value for name, value in item.items() if name != "id"} if has_optional_id else item

    def define_tool(self, name: str, description: str, schema: Json) -> Json:
        return {"type": "function", "name": name, "description": description, "parameters": schema, "strict": False}

    def results(self, answers: Mapping[str, str]) -> list[Json]:
        return [{"type": "function_call_output", "call_id": key, "output": text} for key, text in answers.items()]

    def build(self, request: Request, items: Sequence[object], tools: Sequence[object] | None, room: int) -> Json:
        if tools is None or (place := self._tool_item(request)) is None:
            return super().build(request, items, tools, room)
        body = super().build(request, items, None, room)
        body["input"][place] = decode(request.head[place]) | {"tools": tools}
        return body

    def reply_items(self, request: Request, reply: Json) -> list[Json]:
        items: list[Json] = reply["output"]
        # With `store: false` the provider cannot find reasoning by its id alone.
        lost = any(item.get("type") == "reasoning" and not _is_whole(item) for item in items)
        if lost and not self.is_stored(request):
            return [bare for item in items if (bare := self.drop_reasoning(item))]
        return items

    def usage(self, reply: Json) -> Usage:
        if any(item.get("type") in _HOSTED_CALLS for item in reply.get("output") or ()):
            # The count adds up over the provider's own loops.
            return Usage()
        cached = count(reply, "usage", "input_tokens_details", "cached_tokens")
        return Usage(count(reply, "usage", "input_tokens"), cached)

    def echoes(self, request: Request) -> Json:
        return {"tools": request.fields.get("tools") or []} | {
            name: request.fields[name] for name in ("tool_choice", "previous_response_id") if name in request.fields
        }

    def relay(self, request: Request) -> Relay:
        return ResponsesRelay(self.echoes(request))

    def _history(self, value: object) -> Any:
        return [Raw(encode({"role": "user", "content": value}))] if isinstance(value, str) else value

    def _definitions(self, request: Request) -> list[Any]:
        place = self._tool_item(request)
        return super()._definitions(request) if place is None else list(decode(request.head[place]).get("tools") or ())

    def _tool_item(self, request: Request) -> int | None:
        """Where the tools are, for a client that sends them as an item."""
        if request.fields.get("tools"):
            return None
        return next((n for n, raw in enumerate(request.head) if decode(raw).get("type") == "additional_tools"), None)


def kind_of(item: Json) -> str:
    """A message may leave out its type, and so may a reference, which has only an id."""
    return item.get("type") or ("item_reference" if "id" in item and "role" not in item else "message")


def _is_whole(reasoning: Json) -> bool:
    return bool(reasoning.get("encrypted_content") or reasoning.get("content"))


class ResponsesRelay(Relay):
    index_field, id_field = "output_index", "call_id"

    def __init__(self, echoes: Json) -> None:
        super().__init__()
        self._echoes = echoes
        self._opening: Json = {}
        self._closing: Json = {}
        self._announced: set[str] = set()
        self._events_sent = 0

    def reply(self) -> Json | None:
        if not self._done:
            return None
        response: Json = self._closing["response"]
        return response | {"id": self._opening.get("id") or response.get("id")}

    def finish(self, merged: Json) -> list[Event]:
        return [self._event(self._closing | {"response": merged})]

    def fail(self, error: Json) -> list[Event]:
        detail = error["error"]
        cause = {"code": text_of(detail.get("code")) or "server_error", "message": detail.get("message")}
        # One SDK raises on the first event, and some clients listen only for the second.
        failed = self._opening | {"object": "response", "status": "failed", "error": cause, "output": []}
        return [
            self._event({"type": "error", **cause, "param": None, "error": detail}),
            self._event({"type": "response.failed", "response": failed}),
        ]

    def pass_on(self, error: Event) -> list[Event]:
        payload = error.payload() or {}
        if payload.get("type") == "response.failed":
            return [self._event(payload)]
        detail = payload.get("error") or {name: payload.get(name) for name in ("code", "message", "param")}
        return self.fail({"error": detail if isinstance(detail, dict) else {"message": text_of(detail)}})

    def keep_alive(self) -> Event:
        # Codex's idle timer counts events, not comments.
        return self._event({"type": "response.in_progress", "response": self._opening}) if self._opening else Event()

    def _feed_other(self, event: Event) -> list[Event]:
        return [] if event.data.strip() == b"[DONE]" else [event]

    def _feed(self, event: Event, payload: Json) -> list[Event]:
        kind = payload.get("type", "")
        if kind in ("response.completed", "response.incomplete"):
            # Some servers close with an empty output, after streaming the items.
            output = [dict(item) for item in payload["response"].get("output") or self._parts.values()]
            self._closing = payload | {"response": payload["response"] | {"output": output}}
            self._done = True
            return []
        if kind in ("response.created", "response.queued", "response.in_progress"):
            if kind in self._announced:
                return []
            self._announced.add(kind)
            response = {name: self._echoes.get(name, value) for name, value in payload["response"].items()}
            self._opening = self._opening or response
            return [self._event(payload | {"response": response | {"id": self._opening.get("id")}})]
        if "output_index" not in payload and "item" not in payload and "item_id" not in payload:
            return [self._event(payload)]
        index = payload.setdefault("output_index", self._place(payload))
        if "item" in payload:
            self._parts[index] = dict(payload["item"])
        item = self._parts.get(index, {})
        tool = item.get("name") or "" if item.get("type") in _CALL_FIELDS else None
        return [*map(self._event, self._passing(payload, tool))]

    def _place(self, payload: Json) -> int:
        """The index of an event's item, for an engine that sends none."""
        item_id = payload.get("item_id") or payload.get("item", {}).get("id")
        is_new = payload["type"] == "response.output_item.added"
        latest = len(self._parts) if is_new else max(len(self._parts) - 1, 0)
        return next((index for index, item in self._parts.items() if item_id and item.get("id") == item_id), latest)

    def _event(self, piece: Json) -> Event:
        self._events_sent += 1
        return Event.of(piece | {"sequence_number": self._events_sent - 1})
