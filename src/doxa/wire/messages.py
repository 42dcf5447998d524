"""Anthropic Messages."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Raw

from doxa.records import Json, Part, Role, dump
from doxa.wire.parts import Handle, at, count, decode, encode, json_object, text_of
from doxa.wire.protocol import Protocol, Request, Usage
from doxa.wire.streams import Event, Relay

_ROLES: dict[str, Role] = {"system": "system", "user": "user", "assistant": "assistant"}
_REASONING = ("thinking", "redacted_thinking")
_REPLY_LOOPS = ("message", "fallback_message")
_LEAST_THINKING = 1024
_MARK, _MOST_MARKS = "cache_control", 4
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_LONG_CONTEXT_BETA = "context-1m"
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}

# A delta's type -> its field.
_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class Messages(Protocol):
    name = "messages"
    route = "/v1/messages"
    system_field = "system"
    cap_fields = ("max_tokens",)
    link_field = "thread"
    schema_field = "input_schema"
    binds_reasoning = True
    joins_results = True

    def is_free(self, request: Request) -> bool:
        structured = request.get("output_format") or request.section("output_config").get("format")
        return request.section("tool_choice").get("type", "auto") == "auto" and not structured

    def least_reply(self, request: Request) -> int:
        return _LEAST_THINKING + 128 if request.section("thinking").get("type") == "enabled" else 1

    def asks_for_trimming(self, request: Request) -> bool:
        edits = request.section("context_management").get("edits")
        return isinstance(edits, list) and any("clear_thinking" not in text_of(edit) for edit in edits)

    def asks_for_long_context(self, headers: Mapping[str, str]) -> bool:
        return _LONG_CONTEXT_BETA in headers.get("anthropic-beta", "")

    def continues(self, request: Request) -> str:
        return text_of(request.section("thread").get("previous_message_id"))

    def is_stored(self, request: Request) -> bool:
        return bool(request.section("thread"))

    def role(self, item: Json) -> Role:
        answers = any(block.get("type") == "tool_result" for block in _blocks(item))
        return "tool" if answers else _ROLES[item["role"]]

    def handles(self, item: Json) -> Iterator[Handle]:
        # A system message may hold only settings.
        if not isinstance(item.get("content") if item["role"] == "system" else item["content"], list):
            yield from Handle.of_content(item, "content", "text")
        for block in _blocks(item):
            match block.get("type"):
                case "thinking":
                    yield Handle.frozen(Part("reasoning", text_of(block.get("thinking"))))
                case "redacted_thinking":
                    yield Handle.frozen(Part("reasoning", "", weight=len(text_of(block.get("data"))) // 4))
                case "tool_use":
                    yield _call_handle(block)
                case "tool_result":
                    call_id, failed = text_of(block.get("tool_use_id")), block.get("is_error") is True
                    yield from Handle.of_content(block, "content", "text", "output", call_id, failed)
                case _:
                    yield Handle.of_leaf(block, "text")

    def drop_reasoning(self, item: Json) -> Json | None:
        if not isinstance(item["content"], list):
            return item
        content = [block for block in item["content"] if block.get("type") not in _REASONING]
        return item | {"content": content} if content else None

    def define_tool(self, name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "input_schema": schema}

    def results(self, answers: Mapping[str, str]) -> list[Json]:
        content = [{"type": "tool_result", "tool_use_id": key, "content": text} for key, text in answers.items()]
        return [{"role": "user", "content": content}]

    def capped(self, body: Json, room: int) -> Json:
        request, lowered = Request(body), super().capped(body, room)
        budget = count(request.section("thinking"), "budget_tokens")
        if budget and room < (self.reply_cap(request) or 0) and budget >= room:
            # A changed budget voids the provider's cache, so it falls in a few coarse stages.
            while budget >= room and budget > _LEAST_THINKING:
                budget = max(_LEAST_THINKING, budget // 3)
            lowered["thinking"] = request.section("thinking") | {"budget_tokens": budget}
        return lowered

    def forbid_calls(self, body: Json) -> None:
        body["tool_choice"] = {"type": "none"}

    def cache_to_the_end(self, body: Json) -> None:
        # A mark finds only what was cached within 20 blocks of it, so without one here the next request could miss.
        system, tools, messages = decode(encode([body.get("system"), body.get("tools"), body["messages"]]))
        marked = [block for message in messages for block in _with_results(_blocks(message)) if block.get(_MARK)]
        last = next(reversed(_blocks(messages[-1])), None)
        if not marked or last is None or last.get(_MARK) or body.get(_MARK):
            return
        # The last mark's lifetime is the shortest, and a longer one may not follow a shorter one.
        last[_MARK] = marked[-1][_MARK]
        preamble = [*(system if isinstance(system, list) else ()), *(tools or ())]
        if len(marked) + sum(bool(block.get(_MARK)) for block in preamble) >= _MOST_MARKS:
            del marked[0][_MARK]
        body["messages"] = messages

    def unbind_reasoning(self, body: Json, headers: dict[str, str]) -> None:
        binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        body["thinking"] = (body.get("thinking") or {"type": "adaptive"}) | binding
        headers["anthropic-beta"] = ",".join(filter(None, [headers.get("anthropic-beta"), _BINDING_BETA]))

    def reply_items(self, request: Request, reply: Json) -> list[Json]:
        # The provider may return a blank text block, and refuses to take one back.
        content = [b for b in reply["content"] if b.get("type") != "text" or text_of(b.get("text")).strip()]
        return [{"role": "assistant", "content": content}]

    def merge(self, replies: Sequence[Json], hidden: Sequence[Collection[str]]) -> Json:
        merged = super().merge(replies, hidden)
        has_calls = any(block.get("type") == "tool_use" for block in merged["content"])
        stop = merged.get("stop_reason")
        return merged | {"stop_reason": "end_turn" if stop == "tool_use" and not has_calls else stop}

    def usage(self, reply: Json) -> Usage:
        """The totals add up over the provider's own loops, so the prompt's size is that of the last one."""
        usage = reply.get("usage")
        match usage:
            case {"iterations": [*loops]} if replies := [loop for loop in loops if at(loop, "type") in _REPLY_LOOPS]:
                usage = replies[-1]
            case _ if any(block.get("type") == "server_tool_use" for block in reply.get("content") or ()):
                return Usage()
        fresh, written, read = (
            count(usage, name) for name in ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        )
        return Usage(None if fresh is None else fresh + (written or 0) + (read or 0), read)

    def relay(self, request: Request) -> Relay:
        return MessagesRelay()

    def error(self, status: int, message: str, code: str | None = None) -> Json:
        kind = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def key_headers(self, key: str) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def _leads(self, raw: Raw) -> bool:
        return False


def _blocks(item: Json) -> list[Json]:
    return item["content"] if isinstance(item.get("content"), list) else []


def _with_results(blocks: list[Json]) -> Iterator[Json]:
    for block in blocks:
        yield from _blocks(block) if block.get("type") == "tool_result" and "content" in block else ()
        yield block


def _call_handle(block: Json) -> Handle:
    part = Part("call", dump(block.get("input", {})), text_of(block.get("id")), text_of(block.get("name")))
    return Handle(part, lambda text: block.__setitem__("input", decode(text.encode())))


class MessagesRelay(Relay):
    _opened = False

    def begin_round(self, own: Collection[str], hold_all: bool, hide_usage: bool = False) -> None:
        super().begin_round(own, hold_all)
        self._message: Json = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._closing: Json = {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 0}}

    def reply(self) -> Json | None:
        if not self._done:
            return None
        blocks = {index: dict(block) for index, block in self._parts.items()}
        for (index, field), pieces in self._pieces.items():
            if field != "partial_json":
                blocks[index][field] = "".join(pieces)
            # Arguments that the reply's cap cut short stay empty.
            elif (arguments := json_object("".join(pieces))) is not None:
                blocks[index]["input"] = arguments
        return self._message | {"content": list(blocks.values())}

    def finish(self, merged: Json) -> list[Event]:
        delta = self._closing["delta"] | {"stop_reason": merged.get("stop_reason")}
        closing = self._closing | {"delta": delta, "usage": merged.get("usage") or self._closing.get("usage")}
        return [Event.of(closing), Event.of({"type": "message_stop"})]

    def fail(self, error: Json) -> list[Event]:
        return [Event.of(error | {"type": "error"})]

    def keep_alive(self) -> Event:
        return Event.of({"type": "ping"})

    def _feed(self, event: Event, payload: Json) -> list[Event]:
        match payload.get("type"):
            case "message_start":
                self._message = dict(payload["message"])
                was_open, self._opened = self._opened, True
                return [] if was_open else [event]
            case "content_block_start" | "content_block_delta" | "content_block_stop":
                return self._feed_block(payload)
            case "message_delta":
                counts = {name: value for name, value in (payload.get("usage") or {}).items() if value is not None}
                self._message |= payload["delta"] | {"usage": (self._message.get("usage") or {}) | counts}
                self._closing = payload
                return []
            case "message_stop":
                self._done = True
                return []
        return [event]

    def _feed_block(self, payload: Json) -> list[Event]:
        index = payload["index"]
        if payload["type"] == "content_block_start":
            self._parts[index] = dict(payload["content_block"])
        block, delta = self._parts[index], payload.get("delta") or {}
        if field := _DELTAS.get(delta.get("type", "")):
            self._pieces.setdefault((index, field), ["" + (block.get(field) or "")]).append("" + delta[field])
        elif "citation" in delta:
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        else:
            # Any other delta, such as a compaction's, gives whole fields of its block.
            block |= {name: value for name, value in delta.items() if name != "type"}
        return [*map(Event.of, self._passing(payload, block["name"] if block.get("type") == "tool_use" else None))]
