"""Cursor. It documents no form for its transcripts, so each event brings its own messages."""

import re

from doxa.clients.client import Client
from doxa.clients.events import Answer, Event, HookFields, Moment, fields_as, misfit, output_of, text_of
from doxa.clients.installation import HOOK_SECONDS, Folder, Hooks, Layout, McpEntry, Scope
from doxa.records import Json, Message, Part, Thread

_EVENTS = (
    "sessionStart", "beforeSubmitPrompt", "afterAgentThought", "afterAgentResponse", "postToolUse",
    "postToolUseFailure", "beforeReadFile", "preCompact",
)  # fmt: skip
_MOMENTS: dict[str, Moment] = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "postToolUse": "result",
    "preCompact": "compacting",
}
# Cursor waits for leave to go on.
_LEAVE: dict[str, Json] = {"beforeSubmitPrompt": {"continue": True}, "beforeReadFile": {"permission": "allow"}}


class _Fields(HookFields, frozen=True, kw_only=True):
    conversation_id: str | None = None
    # Its hooks may run in another folder than these.
    workspace_roots: list[str] | None = None


class Cursor(Client):
    name, has_hooks, own_field = "cursor", True, "cursor_version"
    home = Folder("", ".cursor")

    tools = {"edit": "searchreplace", "run": "runterminalcmd"}
    habits = {"order": r"(?:.*\n\n)?Implement the plan as specified, it is attached for your reference"}

    def event(self, fields: Json) -> Event:
        given = fields_as(_Fields, fields)
        if not (session := given.conversation_id or given.session_id):
            raise misfit("it has no `conversation_id`")
        # On Windows a root comes as `/c:/shop`.
        folder = re.sub(r"^/(?=[A-Za-z]:)", "", next(iter(given.workspace_roots or ()), given.cwd or ""))
        messages = _messages(fields)
        call, output = (message.parts[0] for message in messages) if messages[1:] else (None, None)
        return Event(
            name=given.hook_event_name or "",
            moment=_MOMENTS.get(given.hook_event_name or "", ""),
            thread=Thread(client=self.name, session=session, folder=folder),
            messages=messages,
            call=call,
            output=output,
            prompt=given.prompt or "",
            may_lack_start=True,
        )

    def answer(self, event: Event, answer: Answer) -> Json:
        context = {"additional_context": answer.text} if answer.text else {}
        return context | _LEAVE.get(event.name, {})

    def layout(self, scope: Scope) -> Layout:
        folder = scope.project / ".cursor" if scope.project else self.home.path
        handler = scope.hook_for_a_shell(self.name, by_powershell=False) | {"timeout": HOOK_SECONDS}
        entry = {"type": "stdio"} | scope.server("${workspaceFolder}")
        return Layout(
            Hooks(folder / "hooks.json", dict.fromkeys(_EVENTS, handler), {"version": 1}),
            (McpEntry(folder / "mcp.json", ("mcpServers",), entry),),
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
    if name == "beforeReadFile" and event.get("content"):
        # The event after a read has only the length of its text.
        return _exchange("Read", {"file_path": event.get("file_path")}, Part("output", str(event["content"]), "read"))
    if name not in ("postToolUse", "postToolUseFailure"):
        return []
    if "tool_name" not in event:
        raise misfit("it has no `tool_name`")
    call_id, result = str(event.get("tool_use_id", "")), event.get("tool_output") or event.get("error_message") or ""
    output = output_of(result, call_id, failed=name == "postToolUseFailure")
    return _exchange(str(event["tool_name"]), event.get("tool_input", {}), output)


def _exchange(tool: str, arguments: object, output: Part) -> list[Message]:
    call = Part("call", text_of(arguments), output.call_id, tool)
    return [Message("assistant", (call,)), Message("tool", (output,))]
