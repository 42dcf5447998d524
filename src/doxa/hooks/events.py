"""Answers each client's hook events, in that client's own form."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from doxa.archive import Threads, ids
from doxa.errors import DoxaError, StoreError
from doxa.hooks import bookmarks, following
from doxa.hooks.bookmarks import Bookmark
from doxa.hooks.reminding import reminder
from doxa.memory import Space
from doxa.records import Message, Part
from doxa.store import sittings
from doxa.wire import Json
from doxa.wire.parts import dump

# After these events the client has written all of its last reply.
_AT_REST = ("SessionStart", "Stop", "SubagentStop", "PreCompact", "SessionEnd")
_END_BYTES, _END_CHARS = 200_000, 30


class _Event(Struct, frozen=True, kw_only=True):
    """The fields that doxa reads, under the clients' names. Any other is passed over."""

    hook_event_name: str | None = None
    cwd: str | None = None
    workspace_roots: list[str] | None = None


class _TranscriptEvent(_Event, frozen=True):
    transcript_path: str | None = None
    agent_transcript_path: str | None = None
    agent_id: Any = None
    last_assistant_message: str | None = None


class _OpencodeEvent(_Event, frozen=True):
    messages: list[Any]
    is_subagent: bool
    bookmark: Bookmark | None = None
    is_at_rest: bool = False
    wants_memory: bool = False


_Form = TypeVar("_Form", bound=_Event)


def _read(fields: Json, form: type[_Form]) -> _Form:
    try:
        return msgspec.convert(fields, form)
    except ValueError as error:
        raise _misfit(str(error)) from None


def _misfit(cause: str) -> DoxaError:
    return DoxaError(f"The event is not in this client's form: {cause}. Upgrade doxa, and run `doxa install` again.")


def folder_of(client: str, fields: Json) -> Path:
    """Where the client was started. Claude Code's `cwd` follows each `cd`, and Cursor's hooks may run elsewhere."""
    started = os.environ.get("CLAUDE_PROJECT_DIR") if client == "claude" else None
    event = _read(fields, _Event)
    return Path(started or next(iter(event.workspace_roots or ()), None) or event.cwd or ".")


def _by_transcript(space: Space, fields: Json) -> Json:
    """Claude Code and Codex name their transcript in every event."""
    event = _read(fields, _TranscriptEvent)
    name, last = event.hook_event_name, None
    is_subagent = name == "SubagentStop"
    path = Path((event.agent_transcript_path if is_subagent else event.transcript_path) or "").expanduser()
    try:
        if path.is_file():
            is_at_rest = name in _AT_REST and _ends_with(path, event.last_assistant_message or "")
            last = following.follow_file(space, path, is_at_rest, not (is_subagent or event.agent_id))
    except StoreError:
        # A store that is locked or full can still be read.
        if name != "SessionStart":
            raise
        last = next((saved.node for saved in reversed(bookmarks.load(space, str(path)))), None)
    if name != "SessionStart":
        space.index.catch_up()
        return {}
    text = reminder(space, last)
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}} if text else {}


def _ends_with(path: Path, reply: str) -> bool:
    """A client may call its hook before the reply has reached the file."""
    ending = json.dumps(reply.rstrip()[-_END_CHARS:], ensure_ascii=False)[1:-1].encode("utf-8", "replace")
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        return ending in file.read()


def _opencode(space: Space, fields: Json) -> Json:
    """doxa's plugin sends the messages from its bookmark on, and keeps the next bookmark itself."""
    event = _read(fields, _OpencodeEvent)
    if (after := event.bookmark) and not following.holds(space, after):
        return {"needs_all": True}
    records = list(enumerate(event.messages, after.position if after else 0))
    progress = following.follow(space, records, after, event.is_at_rest, not event.is_subagent)
    answer: Json = {"bookmark": msgspec.to_builtins(progress.bookmark or after)}
    if event.wants_memory and not event.is_subagent:
        return answer | {"memory": reminder(space, progress.last)}
    space.index.catch_up()
    return answer


def _cursor(space: Space, event: Json) -> Json:
    """Cursor documents no form for its transcripts, so each event adds its own messages to the thread."""
    if not (conversation := event.get("conversation_id") or event.get("session_id")):
        raise _misfit("it has no `conversation_id`")
    name, thread = event.get("hook_event_name"), ids.short(ids.digest("cursor", str(conversation)), 10)
    # No event follows a compaction, so the next tool's result brings the memory.
    compacted = bookmarks.file_for(space, f"compacted {thread}")
    if name == "preCompact":
        compacted.parent.mkdir(parents=True, exist_ok=True)
        compacted.touch()
    messages = _cursor_messages(event)
    with space.db.write(space.name) if messages else space.db.read() as tx:
        sitting = sittings.of_thread(tx, space.name, thread)
        last = sitting.node if sitting else None
        if messages:
            last = Threads(space.archive).keep(messages, after=(thread, last or b"")).nodes[-1].key
            sittings.note(tx, space.name, thread, last, max(time.time(), sitting.at if sitting else 0))
    if name == "sessionStart" or (name == "postToolUse" and compacted.exists()):
        compacted.unlink(missing_ok=True)
        return {"additional_context": reminder(space, last)}
    return {"continue": True} if name == "beforeSubmitPrompt" else {}


def _cursor_messages(event: Json) -> list[Message]:
    name = event.get("hook_event_name")
    if name == "beforeSubmitPrompt" and event.get("prompt"):
        return [Message("user", (Part("text", str(event["prompt"])),))]
    if name in ("afterAgentResponse", "afterAgentThought") and event.get("text"):
        part = Part("text" if name == "afterAgentResponse" else "reasoning", str(event["text"]))
        return [Message("assistant", (part,))]
    if name not in ("postToolUse", "postToolUseFailure"):
        return []
    if "tool_name" not in event:
        raise _misfit("it has no `tool_name`")
    call_id, arguments = str(event.get("tool_use_id", "")), event.get("tool_input", {})
    output, failed = _cursor_output(event.get("tool_output") or event.get("error_message") or "")
    call = Part("call", arguments if isinstance(arguments, str) else dump(arguments), call_id, str(event["tool_name"]))
    result = Part("output", output, call_id, failed=failed or name == "postToolUseFailure")
    return [Message("assistant", (call,)), Message("tool", (result,))]


def _cursor_output(output: object) -> tuple[str, bool]:
    """Its text, and whether the tool failed. A shell's output comes inside JSON."""
    text = output if isinstance(output, str) else dump(output)
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        result = json.loads(text)
        status = result["exitCode"]
        if printed := [result[name] for name in ("output", "stdout", "stderr") if result.get(name)]:
            return "\n".join(printed), status != 0
    return text, False


ANSWERS: dict[str, Callable[[Space, Json], Json]] = {
    "claude": _by_transcript,
    "codex": _by_transcript,
    "opencode": _opencode,
    "cursor": _cursor,
}
