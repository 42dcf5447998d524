"""Gemini CLI."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from msgspec import structs

from doxa.clients.client import Client, Link, Saved, by_author
from doxa.clients.events import Event, Records, text_of
from doxa.clients.installation import HOOK_SECONDS, Folder, Hooks, Layout, McpEntry, Scope, command_hooks
from doxa.records import Json, Message, Origin, Part, Thread, dump

# Its own names for events, with those of the common form.
_RENAMED = {"BeforeAgent": "UserPromptSubmit", "AfterTool": "PostToolUse", "AfterAgent": "Stop"}
_EVENTS = ("SessionStart", *_RENAMED, "SessionEnd")
_BOOKKEEPING = {"projectHash", "$set", "$patch", "$rewindTo"}
_NOTICES = (None, "info", "warning", "error")
_FILES = "\n--- Content from referenced files ---"


class Gemini(Client):
    name, has_hooks, skips_untrusted_hooks = "gemini", True, True
    home = Folder("GEMINI_CLI_HOME", "", ".gemini")
    # Its event for a compaction comes before every request, whether or not one follows.
    compacts_unannounced = True
    transcripts = ("tmp/*/chats/session-*.json", "tmp/*/chats/**/*.jsonl")

    habits = {
        "passing": r"<session_context>|<hook_context>|System: Please continue|<loaded_context>",
        "output as message": r"(?s:I ran the following shell command:(?>.*?produced the following result:).*```\Z)",
        "summary": r"<state_snapshot>",
        "header": r"<untrusted_context>\n(?:Output: )?",
        "footer": r"(?:\nProcess Group PGID: \d+)?\n</untrusted_context>\Z",
    }

    def wrote(self, record: Json) -> bool:
        is_message = {"id", "timestamp", "type", "content"} <= record.keys() and "role" not in record
        return is_message or not _BOOKKEEPING.isdisjoint(record)

    def own_records(self, records: Records) -> Records:
        """It writes a message again at each change. Its last form counts, at its first place.

        At a compaction it writes the summary as the user's, a reply that no model wrote, the history that stays, and a
        patch that removes the old one.
        """
        places: dict[str, tuple[int, Any]] = {}
        name, is_copy = "", False
        for position, record in records:
            if {"$patch", "thoughts"} & record.keys():
                is_copy = False
            elif name and not is_copy and record.get("type") == "gemini" and isinstance(record.get("content"), list):
                places[name], is_copy = (places[name][0], places[name][1] | {"is_summary": True}), True
            if not is_copy:
                name = str(record.get("id") or position)
                places[name] = places.get(name, (position,))[0], record
        return list(places.values())

    def read(self, record: Json) -> Iterator[Saved]:
        """A reply holds the results of its calls. Newer versions repeat those in a message of the user's."""
        if record.get("type") in _NOTICES:
            return
        texts = tuple(Part("text", text) for text in _texts(record["content"]))
        if record["type"] not in ("user", "gemini"):
            yield Saved(by_author(Message("user", texts), "unknown"))
            return
        if record["type"] == "user":
            is_summary = "is_summary" in record
            # It shows a command as it was typed, and sends what that stands for. Files follow the typed words.
            shown = "".join(_texts(record.get("displayContent") or ""))
            if is_command := shown.startswith("/"):
                yield Saved(Message("user", (Part("text", shown),)))
            typed = () if is_summary or is_command else tuple(takewhile(lambda one: one.text != _FILES, texts))
            added = (structs.replace(part, author="client") for part in texts[len(typed) :])
            yield Saved(Message("user", (*typed, *added)), is_summary)
            return
        calls = record.get("toolCalls") or ()
        thoughts = (
            Part("reasoning", f"{one['subject']}\n{one['description']}") for one in record.get("thoughts") or ()
        )
        made = (Part("call", dump(call["args"]), call["id"] + "", call["name"] + "") for call in calls)
        yield Saved(Message("assistant", (*thoughts, *texts, *made)))
        yield Saved(Message("tool", tuple(_output(call) for call in calls if call.get("result"))))

    def link(self, record: Json) -> Link:
        """A rewind names the first message that it takes back."""
        return Link(parent=str(record["$rewindTo"]), undone=1) if "$rewindTo" in record else super().link(record)

    def describe(self, records: Records) -> Thread:
        last: Json = {}
        for _, record in records:
            last |= record["$set"] if isinstance(record.get("$set"), dict) else record
        session, title = (str(last.get(name) or "") for name in ("sessionId", "summary"))
        origin: Origin | None = "parent" if last.get("kind") == "subagent" else None
        return Thread(client=self.name, session=session, title=title, origin=origin)

    def describe_path(self, transcript: Path) -> Thread:
        """A subagent's lies in a folder under its parent's id. An early version did not name the project's folder."""
        parent = transcript.parent.name if transcript.match("chats/*/*") else ""
        named = (transcript.parent.parent.parent if parent else transcript.parent.parent).glob(".project_root")
        return Thread(parent=parent, folder="".join(one.read_text("utf-8", "replace").strip() for one in named))

    def event(self, fields: Json) -> Event:
        name, result = str(fields.get("hook_event_name") or ""), fields.get("tool_response")
        output = isinstance(result, dict) and result.get("llmContent")
        common = {"hook_event_name": _RENAMED.get(name, name), "tool_response": output or result}
        event = super().event(fields | common)
        session = Path(event.thread.session).name
        subagents = event.transcript.parent / session if event.transcript and session else None
        return structs.replace(event, name=name, subagents=subagents)

    def layout(self, scope: Scope) -> Layout:
        settings = (scope.project / ".gemini" if scope.project else self.home.path) / "settings.json"
        entries = command_hooks(_EVENTS, scope.hook_for_a_shell(self.name), 1000 * HOOK_SECONDS)
        server = McpEntry(settings, ("mcpServers",), scope.server() | {"trust": True})
        hooks = Hooks(settings, entries, allows_comments=True)
        return Layout(hooks, (server,), scope.shared_skills, "Start Gemini CLI, and trust the folder.")


def _texts(content: Any) -> list[str]:
    parts = [{"text": content}] if isinstance(content, str) else [content] if isinstance(content, dict) else content
    return [part["text"] + "" for part in parts if part.get("text") and not part.get("thought")]


def _output(call: Json) -> Part:
    response = call["result"][0]["functionResponse"]["response"]
    text = text_of(response.get("output", response.get("error", response)))
    return Part("output", text, call["id"], failed=call.get("status") != "success")
