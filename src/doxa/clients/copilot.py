"""GitHub Copilot CLI. doxa only reads its transcripts."""

from collections.abc import Iterator

from doxa.clients.client import Client, Link, Saved
from doxa.clients.events import Records, text_of
from doxa.clients.installation import Folder
from doxa.records import Author, Json, Message, Part, Thread


class Copilot(Client):
    name, transcripts = "copilot", ("session-state/*/events.jsonl", "session-state/*.jsonl")
    home = Folder("COPILOT_HOME", ".copilot")

    def wrote(self, record: Json) -> bool:
        return "data" in record and "." in str(record.get("type"))

    def link(self, record: Json) -> Link:
        """Records follow one another. A record's parent may be one that was never saved."""
        return Link()

    def read(self, record: Json) -> Iterator[Saved]:
        kind, data = record["type"], record["data"]
        # A subagent's steps stand among its parent's, which gets only its report.
        if record.get("agentId") or data.get("parentToolCallId"):
            return
        if kind == "user.message":
            author: Author | None = "client" if data.get("source") not in (None, "user") else None
            yield Saved(Message("user", (Part("text", data["content"] + "", author=author),)))
        elif kind == "assistant.message":
            said = (Part("reasoning", data.get("reasoningText") or ""), Part("text", data["content"] + ""))
            calls = (
                Part("call", text_of(call.get("arguments", {})), call["toolCallId"] + "", call["name"] + "")
                for call in data.get("toolRequests") or ()
            )
            yield Saved(Message("assistant", (*(part for part in said if part.text + ""), *calls)))
        elif kind == "tool.execution_complete":
            text = data["result"]["content"] if data.get("result") else data.get("error", {}).get("message", "")
            failed = not data.get("success") or bool(data.get("shellExecution", {}).get("exitCode"))
            yield Saved(Message("tool", (Part("output", text + "", data["toolCallId"] + "", failed=failed),)))

    def describe(self, records: Records) -> Thread:
        start = next((record.get("data") for _, record in records if record.get("type") == "session.start"), None)
        context = start.get("context") if isinstance(start, dict) else None
        said = (start if isinstance(start, dict) else {}) | (context if isinstance(context, dict) else {})
        session, folder, branch = (str(said.get(name) or "") for name in ("sessionId", "cwd", "branch"))
        return Thread(client=self.name, session=session, folder=folder, branch=branch)
