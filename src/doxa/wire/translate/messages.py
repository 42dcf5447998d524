"""Anthropic Messages as Chat Completions."""

from collections.abc import Iterator
from typing import Any

from doxa.records import Json, dump
from doxa.wire.messages import Messages
from doxa.wire.parts import json_object, left_out, text_of
from doxa.wire.translate.chat import Counts, Leaf, TextKind, Translation, function, image, new_id

_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_STOPS = {"length": "max_tokens", "content_filter": "refusal"}
# Clients replay only thinking that is signed.
_SIGNATURE = "doxa"


class MessagesTranslation(Translation):
    protocol = Messages()

    def _read(self, asked: Json) -> Json:
        self._referenced: set[str] = set()
        self._history.system([self._without_nonce(text_of(leaf)) for leaf in self._leaves(asked.get("system"))])
        for message in asked["messages"]:
            self._read_message(message["role"], message.get("content"))
        for tool in asked.get("tools") or ():
            # A tool with no schema is one that the provider runs itself.
            if "input_schema" in tool and (not tool.get("defer_loading") or tool["name"] in self._referenced):
                self._tools[tool["name"]] = function(tool["name"], tool.get("description"), tool["input_schema"])
        self._is_thinking_off = (asked.get("thinking") or {}).get("type") == "disabled"
        choice = asked.get("tool_choice") or {}
        named = {"type": "function", "function": {"name": choice["name"]}} if choice.get("type") == "tool" else None
        form = asked.get("output_format") or (asked.get("output_config") or {}).get("format")
        return {
            "max_tokens": asked.get("max_tokens"),
            "stop": asked.get("stop_sequences") or None,
            "top_k": asked.get("top_k"),
            "tool_choice": named or _CHOICES.get(choice.get("type", "")),
            "parallel_tool_calls": False if choice.get("disable_parallel_tool_use") else None,
            "response_format": (
                {"type": "json_schema", "json_schema": {"name": "answer", "schema": form["schema"]}} if form else None
            ),
        }

    def _read_message(self, role: str, content: Any) -> None:
        history = self._history
        for block in _blocks(content):
            kind = block.get("type", "text")
            if kind == "tool_result":
                leaves = self._leaves(block.get("content"))
                history.result(block["tool_use_id"], ["The call failed.", *leaves] if block.get("is_error") else leaves)
            elif kind == "tool_use":
                history.call(block["id"], block["name"], dump(block.get("input") or {}))
            elif kind in ("thinking", "redacted_thinking"):
                history.assistant(reasoning=text_of(block.get("thinking")))
            elif role == "assistant":
                history.assistant(text_of(block["text"] if kind == "text" else block))
            else:
                (history.system if role == "system" else history.user)(self._leaves([block]))

    def _leaves(self, content: Any) -> list[Leaf]:
        leaves: list[Leaf] = []
        for block in _blocks(content):
            match block.get("type", "text"), block.get("source"):
                case "text", _:
                    leaves.append(text_of(block["text"]))
                case "image", {"type": "base64", "media_type": media, "data": data}:
                    leaves.append(image(f"data:{media};base64,{data}"))
                case "image", {"type": "url", "url": url}:
                    leaves.append(image(url))
                case "document", {"type": "text", "data": inner} | {"type": "content", "content": inner}:
                    leaves += self._leaves(inner)
                case "document", {"type": "base64", "media_type": media, "data": data}:
                    name, url = block.get("title") or "document.pdf", f"data:{media};base64,{data}"
                    leaves.append({"type": "file", "file": {"filename": name, "file_data": url}})
                case "search_result", source:
                    leaves += [f"{block.get('title')} ({source})", *self._leaves(block["content"])]
                case "tool_reference", _:
                    self._referenced.add(block["tool_name"])
                    leaves.append(f"The tool {block['tool_name']} can now be called.")
                case kind, _:
                    leaves.append(left_out(kind))
        return leaves

    def _begin(self) -> Iterator[Json]:
        self._whole = {
            "id": new_id("msg"), "type": "message", "role": "assistant", "model": self._asked.get("model"),
            "content": [], "stop_reason": None, "stop_sequence": None, "usage": {"input_tokens": 0, "output_tokens": 0},
        }  # fmt: skip
        yield {"type": "message_start", "message": self._whole}

    def _open(self, kind: TextKind) -> Iterator[Json]:
        unsigned = {"signature": ""} if kind == "thinking" else {}
        yield self._event("start", content_block={"type": kind, kind: ""} | unsigned)

    def _more(self, kind: TextKind, piece: str) -> Json:
        return self._event("delta", delta={"type": f"{kind}_delta", kind: piece})

    def _shut(self, kind: TextKind, text: str) -> Iterator[Json]:
        block: Json = {"type": kind, kind: text}
        if kind == "thinking":
            block["signature"] = _SIGNATURE
            yield self._event("delta", delta={"type": "signature_delta", "signature": _SIGNATURE})
        yield self._event("stop")
        self._parts.append(block)

    def _call(self, call_id: str, name: str, arguments: str) -> Iterator[Json]:
        # An input must be an object. With an empty one, the client tells the model what the tool needs.
        block = {"type": "tool_use", "id": call_id, "name": name, "input": json_object(arguments) or {}}
        yield self._event("start", content_block=block | {"input": {}})
        yield self._event("delta", delta={"type": "input_json_delta", "partial_json": dump(block["input"])})
        yield self._event("stop")
        self._parts.append(block)

    def _end(self, finish: str, counts: Counts) -> Iterator[Json]:
        has_calls = any(block["type"] == "tool_use" for block in self._parts)
        stop = {"stop_reason": _STOPS.get(finish, "tool_use" if has_calls else "end_turn"), "stop_sequence": None}
        usage = {
            "input_tokens": counts.prompt - counts.cached,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": counts.cached,
            "output_tokens": counts.output,
        }
        self._whole = self._whole | stop | {"content": self._parts, "usage": usage}
        yield {"type": "message_delta", "delta": stop, "usage": usage}
        yield {"type": "message_stop"}

    def _event(self, stage: str, **fields: object) -> Json:
        return {"type": f"content_block_{stage}", "index": len(self._parts), **fields}


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []
