"""A scripted reply in each protocol's form, whole and as a stream."""

import json
from dataclasses import dataclass, field
from threading import Event


@dataclass
class Call:
    name: str
    arguments: dict
    id: str = ""
    # Responses only: the group of tools that it is in.
    namespace: str = ""


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    thinking: str = ""
    # Seconds before the status, and between events.
    delay: float = 0
    pace: float = 0
    # A stream stops after its first event until this is set.
    held_until: Event | None = None
    # The stream breaks off after this many events; with `error`, that is sent first.
    cut_after: int | None = None
    error: dict | None = None
    # The prompt size to report in place of the true one.
    counted: int | None = None
    # Chat only: the cached tokens to report.
    cached: int | None = None


def call(name, call_id="", /, **arguments):
    return Reply(calls=[Call(name, arguments, call_id)])


def pieces(text, size=7):
    size = max(size, len(text) // 20)
    return [text[start : start + size] for start in range(0, len(text), size)]


def chat(reply, number, counted, **_):
    message = {"role": "assistant", "content": reply.text or (None if reply.calls else "")}
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
    if reply.calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
            for c in reply.calls
        ]
    details = {} if reply.cached is None else {"prompt_tokens_details": {"cached_tokens": reply.cached}}
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if reply.calls else "stop"}],
        "usage": {"prompt_tokens": counted, "completion_tokens": 5, "total_tokens": counted + 5} | details,
    }


def chat_events(whole, request):
    choice = whole["choices"][0]
    message, envelope = choice["message"], {k: whole[k] for k in ("id", "created", "model")}
    envelope["object"] = "chat.completion.chunk"
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{name: piece} for name in ("reasoning_content", "content") for piece in pieces(message.get(name) or "")]
    for index, made in enumerate(message.get("tool_calls") or ()):
        deltas.append({"tool_calls": [made | {"index": index, "function": made["function"] | {"arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
            for piece in pieces(made["function"]["arguments"])
        ]
    for delta in deltas:
        yield envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield envelope | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if request.get("stream_options", {}).get("include_usage"):
        yield envelope | {"choices": [], "usage": whole["usage"]}
    yield "[DONE]"


def messages(reply, number, counted, signer, **_):
    content = []
    if reply.thinking:
        content.append({"type": "thinking", "thinking": reply.thinking, "signature": signer.sign(reply.thinking)})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    content += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in reply.calls]
    cached = counted // 2
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": content,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": counted - cached, "cache_read_input_tokens": cached, "output_tokens": 5},
    }


def messages_events(whole, request):
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    yield {"type": "ping"}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "tool_use":
            start = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(json.dumps(block["input"]))]
        else:
            kind = block["type"]
            start = {"type": kind, kind: ""} | ({"signature": ""} if kind == "thinking" else {})
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
            deltas += [{"type": "signature_delta", "signature": block["signature"]}] if kind == "thinking" else []
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}}
    yield {"type": "message_stop"}


def responses(reply, number, counted, request, **_):
    output = []
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        output.append({"type": "reasoning", "id": f"rs_{number}", "summary": summary, "encrypted_content": "e" * 40})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append(
            {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "content": content}
        )
    for place, made in enumerate(reply.calls):
        fields = {"call_id": made.id, "name": made.name, "arguments": json.dumps(made.arguments), "status": "completed"}
        fields |= {"namespace": made.namespace} if made.namespace else {}
        output.append({"type": "function_call", "id": f"fc_{number}_{place}"} | fields)
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "status": "completed",
        "output": output,
        "tools": request.get("tools", []),
        "usage": {"input_tokens": counted, "output_tokens": 5, "total_tokens": counted + 5} | details,
    }


def responses_events(whole, request):
    opening = whole | {"output": [], "status": "in_progress", "usage": None}
    events = [{"type": f"response.{name}", "response": opening} for name in ("created", "in_progress")]
    for index, item in enumerate(whole["output"]):
        start, inner = item, []
        if item["type"] == "message":
            part, at = item["content"][0], {"content_index": 0}
            start = item | {"content": [], "status": "in_progress"}
            inner = [("content_part.added", at | {"part": part | {"text": ""}})]
            inner += [("output_text.delta", at | {"delta": piece, "logprobs": []}) for piece in pieces(part["text"])]
            inner += [("output_text.done", at | {"text": part["text"], "logprobs": []})]
            inner += [("content_part.done", at | {"part": part})]
        elif item["type"] == "function_call":
            start = item | {"arguments": "", "status": "in_progress"}
            inner = [("function_call_arguments.delta", {"delta": piece}) for piece in pieces(item["arguments"])]
            inner += [("function_call_arguments.done", {"arguments": item["arguments"], "name": item["name"]})]
        at = {"output_index": index}
        events.append({"type": "response.output_item.added", "item": start} | at)
        events += [{"type": f"response.{name}", "item_id": item["id"]} | at | fields for name, fields in inner]
        events.append({"type": "response.output_item.done", "item": item} | at)
    events.append({"type": "response.completed", "response": whole})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


WHOLE = {"chat": chat, "messages": messages, "responses": responses}
EVENTS = {"chat": chat_events, "messages": messages_events, "responses": responses_events}
