"""A hook's event and its answer: in no client's terms, and in Claude Code's form, which most others have taken up."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from doxa.errors import DoxaError
from doxa.patterns import deferred
from doxa.records import Form, Json, Message, Origin, Part, Thread, dump

# A transcript's records, each with its position.
Records = Sequence[tuple[int, Any]]
# "compacting" comes before a compaction, in a client that has no event after it.
Moment = Literal["", "start", "resume", "subagent", "prompt", "result", "compacting", "compaction", "end"]

_STARTS: dict[str, Moment] = {"compact": "compaction", "resume": "resume", "fork": "resume"}
_MOMENTS: dict[str, Moment] = {
    "UserPromptSubmit": "prompt",
    "SubagentStart": "subagent",
    "PreToolUse": "result",
    "PostToolUse": "result",
    "PostToolUseFailure": "result",
    "SessionEnd": "end",
}
# After these events the client has written all of its last reply.
_AT_REST = ("SessionStart", "UserPromptSubmit", "Stop", "SubagentStop", "PreCompact", "SessionEnd")
# Where a client adds a hook's text to a prompt or an output, it stands in these tags, as doxa's plugins put it too.
_ADDED = r"<hook_context>\[doxa: (?:(?!</hook_context>).)*+</hook_context>"
_ADDED_AT_AN_END = deferred(rf"\A{_ADDED}\s*|\n?\n?{_ADDED}\Z", re.DOTALL)


class Event(Struct, frozen=True, kw_only=True):
    """One call of a hook."""

    name: str = ""
    moment: Moment = ""
    thread: Thread
    # Where the conversation is: in a file, in records from a position on, or in messages that come only this once.
    transcript: Path | None = None
    records: Records | None = None
    messages: Sequence[Message] = ()
    # The folder with its subagents' transcripts, where those have no events of their own.
    subagents: Path | None = None
    # The compaction after which the records start anew, in a client that no longer gives those before it.
    since: str = ""
    # The client has finished its reply. This is that reply's text, which may not have reached the file yet.
    is_at_rest: bool = False
    last_reply: str = ""
    # What the user has just typed, or the call that has just run.
    prompt: str = ""
    call: Part | None = None
    output: Part | None = None
    # The client may have dropped the answer to its start, so a thread's first prompt is a start too.
    may_lack_start: bool = False


class Answer(Struct, frozen=True, kw_only=True):
    # For the model, and for the user.
    text: str = ""
    notice: str = ""
    # For an event that brings records: the position from which the next must bring them, or None for all of them now.
    position: int | None = 0


class HookFields(Struct, frozen=True, kw_only=True):
    hook_event_name: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    cwd: str | None = None
    transcript_path: str | None = None
    agent_transcript_path: str | None = None
    source: str | None = None
    prompt: str | None = None
    last_assistant_message: str | None = None
    tool_name: str | None = None
    tool_input: Any = None
    tool_response: Any = None
    error: Any = None
    # To an MCP tool, Claude Code sends each field as a text.
    is_interrupt: bool | str | None = None
    # Only doxa's own plugins send this.
    doxa_origin: Origin | None = None

    def event(self, thread: Thread, transcript: str | Path | None) -> Event:
        name, result = self.hook_event_name or "", self.error or self.tool_response
        has_result = result not in (None, "") and self.is_interrupt not in (True, "true")
        return Event(
            name=name,
            moment=_STARTS.get(self.source or "", "start") if name == "SessionStart" else _MOMENTS.get(name, ""),
            thread=thread,
            transcript=Path(transcript).expanduser() if transcript else None,
            is_at_rest=name in _AT_REST,
            last_reply=self.last_assistant_message or "",
            prompt=without_hook_text(self.prompt or ""),
            call=Part("call", text_of(self.tool_input), tool=self.tool_name) if self.tool_name else None,
            output=output_of(result, failed=name == "PostToolUseFailure") if has_result else None,
        )


def output_of(result: object, call_id: str = "", failed: bool = False) -> Part:
    """What a shell has printed comes inside JSON."""
    text = text_of(result)
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        fields = json.loads(text)
        if printed := [fields[name] for name in ("output", "stdout", "stderr") if fields.get(name)]:
            text, failed = "\n".join(printed), failed or bool(fields.get("exitCode"))
    return Part("output", text, call_id, failed=failed)


def text_of(value: object) -> str:
    return value if isinstance(value, str) else dump(value)


def without_hook_text(text: str) -> str:
    return _ADDED_AT_AN_END.sub("", text) if "<hook_context>" in text else text


def fields_as(form: type[Form], fields: Json) -> Form:
    """The fields that doxa reads. Any other is passed over."""
    try:
        return msgspec.convert(fields, form)
    except ValueError as error:
        raise misfit(str(error)) from None


def misfit(cause: str) -> DoxaError:
    return DoxaError(f"The event is not in this client's form: {cause}. Upgrade doxa, and run `doxa install` again.")
