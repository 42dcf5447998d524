"""OpenAI Responses as Chat Completions.

Chat has only functions. A custom tool becomes one with a single string, `input`, and a namespace's member becomes one
named `namespace__member`. A call to either is turned back.
"""

import re
import time
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from doxa.records import Json, dump
from doxa.text import hashed
from doxa.wire.parts import json_object, left_out, text_of
from doxa.wire.responses import Responses, kind_of
from doxa.wire.translate.chat import Counts, Leaf, TextKind, Translation, function, image, new_id

_MAX_NAME_CHARS = 64
_NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_-]")
_SEARCH = "tool_search"
_FREE_TEXT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The tool's whole input, as plain text."}},
    "required": ["input"],
}
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
_ECHOED = ("model", "instructions", "max_output_tokens", "previous_response_id", "temperature", "top_p", "metadata")


class _Origin(Struct, frozen=True):
    """The client's tool behind a function."""

    kind: str
    name: str
    namespace: str = ""


class ResponsesTranslation(Translation):
    protocol = Responses()
    _item_id = ""

    def _read(self, asked: Json) -> Json:
        self._origins: dict[str, _Origin] = {}
        self._define(asked.get("tools"))
        self._history.system([self._without_nonce(text_of(asked.get("instructions")))])
        given = asked["input"]
        for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
            self._read_item(kind_of(item), item)
        form = dict((asked.get("text") or {}).get("format") or {})
        kind = form.pop("type", "text")
        return {
            "max_tokens": asked.get("max_output_tokens"),
            "tool_choice": self._choice(asked.get("tool_choice")),
            "parallel_tool_calls": asked.get("parallel_tool_calls"),
            "prompt_cache_key": asked.get("prompt_cache_key"),
            "reasoning_effort": (asked.get("reasoning") or {}).get("effort"),
            "response_format": None if kind == "text" else {"type": kind} | ({kind: form} if form else {}),
        }

    def _define(self, tools: Any, namespace: str = "", is_loaded: bool = False) -> None:
        """Tools that the provider runs itself, such as its web search, are left out."""
        for tool in tools or ():
            kind, description = tool.get("type"), text_of(tool.get("description"))
            if kind == "namespace":
                self._define(tool.get("tools"), tool["name"], is_loaded)
                continue
            is_clients = kind in ("function", "custom") or (kind == _SEARCH and tool.get("execution") == "client")
            if not is_clients or (tool.get("defer_loading") and not is_loaded):
                continue
            if grammar := (tool.get("format") or {}).get("definition"):
                description += f"\n\n`input` follows this grammar:\n{grammar}"
            origin = _Origin(kind, tool.get("name") or kind, namespace)
            name = _flat(origin.name, namespace)
            self._origins[name] = origin
            self._tools[name] = function(name, description, _FREE_TEXT if kind == "custom" else tool.get("parameters"))

    def _choice(self, choice: Any) -> object:
        if not isinstance(choice, dict):
            return choice
        if choice.get("type") == "allowed_tools":
            allowed = {tool.get("name") for tool in choice["tools"]}
            self._tools = {name: tool for name, tool in self._tools.items() if self._origins[name].name in allowed}
            return choice.get("mode")
        name = _flat(text_of(choice.get("name")), choice.get("namespace"))
        return {"type": "function", "function": {"name": name}} if name in self._tools else None

    def _read_item(self, kind: str, item: Json) -> None:
        history, call_id = self._history, item.get("call_id")
        if kind == "message" and item["role"] == "assistant":
            history.assistant("".join(map(text_of, _leaves(item["content"]))))
        elif kind == "message":
            (history.user if item["role"] == "user" else history.system)(_leaves(item["content"]))
        elif kind == "reasoning":
            history.assistant(reasoning="\n\n".join(leaf["text"] for leaf in item.get("content") or item["summary"]))
        elif kind == "additional_tools":
            self._define(item.get("tools"))
        elif kind == "tool_search_output":
            self._define(item.get("tools"), is_loaded=True)
            if call_id:
                history.result(call_id, ["Now callable: " + ", ".join(tool["name"] for tool in item["tools"])])
        elif kind.endswith("_call") and call_id:
            name = _flat(item.get("name") or kind.removesuffix("_call"), item.get("namespace"))
            text = text_of(item.get("arguments") or item.get("action") or item.get("operation") or {})
            # An engine refuses a history with a call whose arguments are not an object.
            is_object = kind != "custom_tool_call" and json_object(text) is not None
            history.call(call_id, name, text if is_object else dump({"input": item.get("input", text)}))
        elif kind.endswith("_output") and call_id:
            history.result(call_id, _leaves(item.get("output")))

    def _begin(self) -> Iterator[Json]:
        asked = self._asked
        self._whole = {name: asked.get(name) for name in _ECHOED} | {
            "id": new_id("resp"), "object": "response", "created_at": int(time.time()), "status": "in_progress",
            "output": [], "error": None, "incomplete_details": None, "usage": None, "tools": asked.get("tools") or [],
            "tool_choice": asked.get("tool_choice") or "auto",
            "parallel_tool_calls": asked.get("parallel_tool_calls") is not False,
        }  # fmt: skip
        yield {"type": "response.created", "response": self._whole}
        yield {"type": "response.in_progress", "response": self._whole}

    def _open(self, text_kind: TextKind) -> Iterator[Json]:
        if text_kind == "text":
            yield self._added("msg", {"type": "message", "role": "assistant", "status": "in_progress", "content": []})
            yield self._event("content_part.added", content_index=0, part=_output_text(""))
        else:
            yield self._added("rs", {"type": "reasoning", "summary": []})
            yield self._event("reasoning_summary_part.added", summary_index=0, part=_summary(""))

    def _more(self, text_kind: TextKind, piece: str) -> Json:
        if text_kind == "text":
            return self._event("output_text.delta", content_index=0, delta=piece, logprobs=[])
        return self._event("reasoning_summary_text.delta", summary_index=0, delta=piece)

    def _shut(self, text_kind: TextKind, text: str) -> Iterator[Json]:
        if text_kind == "text":
            part = _output_text(text)
            yield self._event("output_text.done", content_index=0, text=text, logprobs=[])
            yield self._event("content_part.done", content_index=0, part=part)
            yield self._done({"type": "message", "role": "assistant", "status": "completed", "content": [part]})
        else:
            yield self._event("reasoning_summary_text.done", summary_index=0, text=text)
            yield self._event("reasoning_summary_part.done", summary_index=0, part=_summary(text))
            # Clients show the summary. The content marks the item as one that can be replayed without a store.
            content = [{"type": "reasoning_text", "text": text}]
            yield self._done({"type": "reasoning", "summary": [_summary(text)], "content": content})

    def _call(self, call_id: str, name: str, arguments: str) -> Iterator[Json]:
        origin = self._origins.get(name) or _Origin("function", name)
        item: Json = {"call_id": call_id, "status": "completed"}
        if origin.kind == _SEARCH:
            item |= {"type": "tool_search_call", "execution": "client", "arguments": json_object(arguments) or {}}
            yield self._added("ts", item | {"status": "in_progress"})
            yield self._done(item)
            return
        item |= {"name": origin.name} | ({"namespace": origin.namespace} if origin.namespace else {})
        if origin.kind == "custom":
            kind, prefix, field, text = "custom_tool_call", "ctc", "input", _free_text(arguments)
        else:
            kind, prefix, field, text = "function_call", "fc", "arguments", arguments
        yield self._added(prefix, item | {"type": kind, field: "", "status": "in_progress"})
        yield self._event(f"{kind}_{field}.delta", delta=text)
        yield self._event(f"{kind}_{field}.done", name=origin.name, **{field: text})
        yield self._done(item | {"type": kind, field: text})

    def _end(self, finish: str, counts: Counts) -> Iterator[Json]:
        reason = _INCOMPLETE.get(finish)
        status = "incomplete" if reason else "completed"
        self._whole = self._whole | {
            "status": status,
            "incomplete_details": {"reason": reason} if reason else None,
            "output": self._parts,
            "usage": {
                "input_tokens": counts.prompt,
                "input_tokens_details": {"cached_tokens": counts.cached},
                "output_tokens": counts.output,
                "output_tokens_details": {"reasoning_tokens": counts.reasoning},
                "total_tokens": counts.prompt + counts.output,
            },
        }
        yield {"type": f"response.{status}", "response": self._whole}

    def _event(self, kind: str, /, **fields: object) -> Json:
        return {"type": f"response.{kind}", "output_index": len(self._parts), "item_id": self._item_id, **fields}

    def _added(self, prefix: str, item: Json) -> Json:
        self._item_id = new_id(prefix)
        item = {"id": self._item_id} | item
        return {"type": "response.output_item.added", "output_index": len(self._parts), "item": item}

    def _done(self, item: Json) -> Json:
        self._parts.append({"id": self._item_id} | item)
        return {"type": "response.output_item.done", "output_index": len(self._parts) - 1, "item": self._parts[-1]}


def _flat(name: str, namespace: str | None) -> str:
    """`functions` is the namespace that a tool is in when it names none."""
    if not namespace or namespace == "functions":
        return name
    flat = _NOT_IN_NAMES.sub("_", f"{namespace.removesuffix('__')}__{name}")
    if len(flat) <= _MAX_NAME_CHARS:
        return flat
    return f"{hashed(flat.encode(), 4).hex()}_{flat[9 - _MAX_NAME_CHARS :]}"


def _free_text(arguments: str) -> str:
    """Small models give the one argument another name, or write the text bare."""
    values = list((json_object(arguments) or {}).values())
    return values[0] if len(values) == 1 and isinstance(values[0], str) else arguments


def _leaves(content: Any) -> list[Leaf]:
    if not isinstance(content, list):
        return [text_of(content)]
    leaves: list[Leaf] = []
    for leaf in content:
        match leaf:
            case {"text": text} | {"refusal": text}:
                leaves.append(text_of(text))
            case {"image_url": str(url)}:
                leaves.append(image(url, leaf.get("detail")))
            case {"type": "input_file", "file_data": data}:
                leaves.append({"type": "file", "file": {"filename": leaf.get("filename"), "file_data": data}})
            case _:
                leaves.append(left_out(leaf.get("type")))
    return leaves


def _output_text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def _summary(text: str) -> Json:
    return {"type": "summary_text", "text": text}
