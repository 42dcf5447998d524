"""Reads one record of a transcript, in the form of whichever client saved it."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct, structs

from doxa.clients.table import FROM_A_HOOK
from doxa.errors import DoxaError
from doxa.records import Message, Part, Role
from doxa.times import timestamp
from doxa.wire import CHAT, MESSAGES, RESPONSES, Json, Protocol
from doxa.wire.parts import IMAGE_TOKENS, dump

# Records that the clients write beside their messages.
_BOOKKEEPING = {
    "session", "model_change", "thinking_level_change", "compaction", "branch_summary", "custom", "label", "usage",
    "context_edit", "session_info", "summary", "system", "file-history-snapshot", "progress", "attachment",
    "session_meta", "turn_context", "event_msg", "compacted", "world_state", "token_usage_record",
    "custom-title", "ai-title", "last-prompt", "agent-name", "tag", "permission-mode", "mode", "pr-link",
}  # fmt: skip


class Saved(Struct, frozen=True):
    message: Message
    # A reply that was aborted, which a client never sends, or a summary of the client's own compaction.
    is_aside: bool = False
    # Where its first record stands in the transcript.
    position: int = 0


def read_record(record: Json, position: int = 0) -> list[Saved]:
    at = None
    with suppress(DoxaError):
        at = timestamp(record["timestamp"]) if isinstance(record.get("timestamp"), str) else None
    return [
        structs.replace(saved, message=structs.replace(saved.message, at=saved.message.at or at), position=position)
        for saved in _read(record)
        if saved.message.parts and not _is_from_a_hook(saved.message)
    ]


def _is_from_a_hook(message: Message) -> bool:
    """Codex saves what doxa's hook gave it, and that is no part of the conversation."""
    return message.role == "system" and message.parts[0].text.startswith(FROM_A_HOOK)


def _read(record: Json) -> Iterator[Saved]:
    kind, inner = record.get("type"), record.get("message")
    if kind == "response_item":
        yield Saved(_through(RESPONSES, record["payload"]))
    elif kind in ("user", "assistant") and isinstance(inner, dict):
        yield Saved(_through(MESSAGES, inner), bool(record.get("isApiErrorMessage") or record.get("isCompactSummary")))
    elif kind == "queue-operation":
        if record.get("operation") == "enqueue" and record.get("content"):
            yield Saved(_through(MESSAGES, {"role": "user", "content": record["content"]}))
    elif kind == "message" and isinstance(inner, dict):
        yield Saved(_from_pi(inner), inner.get("stopReason") in ("aborted", "error"))
    elif kind == "custom_message":
        yield Saved(_from_pi(record | {"role": "user"}))
    elif "info" in record and "parts" in record:
        yield from _from_opencode(record["info"], record["parts"])
    # Each version of Claude Code adds kinds of record. Those of the conversation all have a `uuid`.
    elif kind not in _BOOKKEEPING and not ("sessionId" in record and "uuid" not in record):
        yield Saved(_through(_protocol_of(record), record))


def _protocol_of(item: Json) -> Protocol:
    kind, content = item.get("type"), item.get("content")
    if kind in ("message", "reasoning") or "call_id" in item:
        return RESPONSES
    kinds = {block.get("type") for block in content} if isinstance(content, list) else set()
    return MESSAGES if kinds & {"tool_use", "tool_result", "thinking"} else CHAT


def _through(protocol: Protocol, item: Json) -> Message:
    return protocol.read(msgspec.json.encode(item))


def _from_pi(message: Json) -> Message:
    if message["role"] == "bashExecution":
        return Message("user", (Part("text", f"Ran `{message['command']}`\n{message['output']}"),))
    if message["role"] == "system":
        texts = [message["content"], *(message.get("sections") or {}).values()]
        text = "\n\n".join(text for text in texts if text and isinstance(text, str))
        return Message("system", (Part("text", text),) if text else ())
    roles: dict[str, Role] = {"user": "user", "custom": "user", "assistant": "assistant", "toolResult": "tool"}
    role, content = roles[message["role"]], message["content"]
    call_id, failed = str(message.get("toolCallId", "")), message.get("isError") is True
    readers: dict[str, Callable[[Json], Part]] = {
        "text": lambda b: Part("output" if role == "tool" else "text", b["text"] + "", call_id, failed=failed),
        "thinking": lambda b: Part("reasoning", b["thinking"] + ""),
        "toolCall": lambda b: Part("call", dump(b["arguments"]), b["id"] + "", b["name"] + ""),
        "image": lambda b: Part("image", dump(b), call_id, weight=IMAGE_TOKENS),
    }
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    parts = tuple(readers[block["type"]](block) for block in blocks)
    return Message(role, parts or ((Part("output", "", call_id),) if role == "tool" else ()))


def _from_opencode(info: Json, saved: list[Json]) -> Iterator[Saved]:
    """One part holds both a call and its result."""
    roles: dict[str, Role] = {"user": "user", "assistant": "assistant"}
    parts, results, at = [], [], info["time"]["created"] / 1000
    for part in saved:
        if part["type"] in ("text", "reasoning") and part["text"]:
            parts.append(Part(part["type"], part["text"] + ""))
        elif part["type"] == "tool":
            state, call_id = part["state"], part["callID"] + ""
            parts.append(Part("call", dump(state.get("input", {})), call_id, part["tool"] + ""))
            if state["status"] in ("completed", "error"):
                failed = state["status"] == "error"
                results.append(Part("output", state["error" if failed else "output"] + "", call_id, failed=failed))
    yield Saved(Message(roles[info["role"]], tuple(parts), at), info.get("summary") is True)
    yield Saved(Message("tool", tuple(results), at))
