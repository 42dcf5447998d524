"""Writes a made-up conversation as Claude Code or Codex saves one."""

import json
from datetime import UTC, datetime


class Session:
    def __init__(self, path):
        self.path, self.count, self.last = path, 0, None

    def add(self, **record):
        """Returns the record's name, from which a rewind can go on by setting `last`."""
        self.count += 1
        name = f"{self.path.stem}-{self.count}"
        record = {"parentUuid": self.last, "uuid": name, "timestamp": datetime.now(UTC).isoformat()} | record
        record = {"sessionId": self.path.stem} | record
        with self.path.open("a") as file:
            file.write(json.dumps(record) + "\n")
        self.last = name
        return name

    def user(self, content, **more):
        return self.add(type="user", message={"role": "user", "content": content}, **more)

    def reply(self, part):
        part = {"type": "text", "text": part} if isinstance(part, str) else part
        return self.add(type="assistant", message={"role": "assistant", "content": [part]})

    def call(self, tool, output, **arguments):
        call_id = f"call-{self.path.stem}-{self.count}"
        self.reply({"type": "tool_use", "id": call_id, "name": tool, "input": arguments})
        return self.user([{"type": "tool_result", "tool_use_id": call_id, "content": output}])

    def fork(self, name):
        """Another session with a copy of this one's records."""
        fork = Session(self.path.with_stem(name))
        copy = self.path.read_text().replace(f'"sessionId": "{self.path.stem}"', f'"sessionId": "{name}"')
        fork.path.write_text(copy)
        fork.last = self.last
        return fork

    def compact(self, summary):
        self.add(type="system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=self.last)
        self.user(f"This session is being continued from a previous conversation. {summary}", isCompactSummary=True)

    def event(self, name, **more):
        return {"hook_event_name": name, "session_id": self.path.stem, "transcript_path": str(self.path)} | more


class Rollout:
    """The same for Codex. `meta` goes into its first record."""

    def __init__(self, folder, session, name="", at="2026-03-02T09:00:00Z", **meta):
        self.path, self.session, self.at = folder / f"rollout-{name or session}.jsonl", session, at
        self.add("session_meta", id=session, **meta)

    def add(self, kind, **payload):
        with self.path.open("a") as file:
            file.write(json.dumps({"timestamp": self.at, "type": kind, "payload": payload}) + "\n")

    def user(self, text):
        self.add("response_item", type="message", role="user", content=[{"type": "input_text", "text": text}])

    def reply(self, text):
        self.add("response_item", type="message", role="assistant", content=[{"type": "output_text", "text": text}])

    def event(self, name, **more):
        return {"hook_event_name": name, "session_id": self.session, "transcript_path": str(self.path)} | more
