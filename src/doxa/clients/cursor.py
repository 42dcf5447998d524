"""Cursor. It documents no form for its transcripts, so each event brings its own messages."""

import json
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from doxa.clients.client import (
    Answer,
    Client,
    Event,
    fields_as,
    misfit,
)
from doxa.clients.installation import (
    HOOK_SECONDS,
    Hooks,
    Layout,
    McpEntry,
    Scope,
    command_and_args,
)
from doxa.records import Message, Part, Thread
from doxa.wire import Json
from doxa.wire.parts import dump

_EVENTS = (
    "sessionStart", "beforeSubmitPrompt", "afterAgentThought", "afterAgentResponse", "postToolUse",
    "postToolUseFailure", "preCompact",
)  # fmt: skip
_MOMENTS: dict[str, Any] = {"sessionStart": "start", "postToolUse": "result", "preCompact": "compacting"}


class _Fields(Struct, frozen=True, kw_only=True):
    hook_event_name: str = ""
    conversation_id: str | None = None
    session_id: str | None = None
    # Its hooks may run in another folder than these.
    workspace_roots: list[str] | None = None
    cwd: str | None = None


class Cursor(Client):
    name, has_hooks = "cursor", True

    tools = {"edit": "searchreplace", "run": "runterminalcmd"}

    def event(self, fields: Json) -> Event:
        given = fields_as(_Fields, fields)
        if not (session := given.conversation_id or given.session_id):
            raise misfit("it has no `conversation_id`")
        folder = next(iter(given.workspace_roots or ()), given.cwd or "")
        messages = _messages(fields)
        call, output = (message.parts[0] for message in messages) if messages[1:] else (None, None)
        return Event(
            name=given.hook_event_name,
            moment=_MOMENTS.get(given.hook_event_name, ""),
            thread=Thread(client=self.name, session=session, folder=folder),
            messages=messages,
            call=call,
            output=output,
        )

    def answer(self, event: Event, answer: Answer) -> Json:
        context = {"additional_context": answer.text} if answer.text else {}
        return context | ({"continue": True} if event.name == "beforeSubmitPrompt" else {})

    def layout(self, scope: Scope) -> Layout:
        folder = (scope.project or Path.home()) / ".cursor"
        handler = {"command": shlex.join(scope.hook("cursor")), "timeout": HOOK_SECONDS}
        entry = {"type": "stdio"} | command_and_args(scope.server("${workspaceFolder}"))
        return Layout(
            Hooks(folder / "hooks.json", dict.fromkeys(_EVENTS, handler), {"version": 1}),
            McpEntry(folder / "mcp.json", "mcpServers", entry),
            folder / "skills",
            'Restart Cursor, and see in its settings that the MCP server "doxa" is on.',
        )


def _messages(event: Json) -> list[Message]:
    name = event.get("hook_event_name")
    if name == "beforeSubmitPrompt" and event.get("prompt"):
        return [Message("user", (Part("text", str(event["prompt"])),))]
    if name in ("afterAgentResponse", "afterAgentThought") and event.get("text"):
        part = Part("text" if name == "afterAgentResponse" else "reasoning", str(event["text"]))
        return [Message("assistant", (part,))]
    if name not in ("postToolUse", "postToolUseFailure"):
        return []
    if "tool_name" not in event:
        raise misfit("it has no `tool_name`")
    call_id, arguments = str(event.get("tool_use_id", "")), event.get("tool_input", {})
    output, failed = _output(event.get("tool_output") or event.get("error_message") or "")
    call = Part("call", arguments if isinstance(arguments, str) else dump(arguments), call_id, str(event["tool_name"]))
    result = Part("output", output, call_id, failed=failed or name == "postToolUseFailure")
    return [Message("assistant", (call,)), Message("tool", (result,))]


def _output(output: object) -> tuple[str, bool]:
    """Its text, and whether the tool failed. A shell's output comes inside JSON."""
    text = output if isinstance(output, str) else dump(output)
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        result = json.loads(text)
        status = result["exitCode"]
        if printed := [result[name] for name in ("output", "stdout", "stderr") if result.get(name)]:
            return "\n".join(printed), status != 0
    return text, False
