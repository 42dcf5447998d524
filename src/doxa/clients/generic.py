"""Any other client: plain lists of messages, and the names and wordings that many agents share."""

from collections.abc import Iterator

from doxa.clients.client import Client, Saved, by_author, message_of
from doxa.records import Json


class Generic(Client):
    tools = {
        "read": "readfile open openfile view viewfile cat getfilecontents readtextfile",
        "write": "writefile create createfile writetofile savefile",
        "edit": "editfile strreplace replace replaceinfile insert applydiff",
        "run": "sh run runcommand runshellcommand executecommand executebash terminal",
        "to-do list": "writetodos updatetodolist todo todos",
        "question": "askuser askfollowupquestion clarify",
    }
    habits = {
        "output as message": r"<returncode>|Observation:|OBSERVATION:|<tool_res(?:ponse|ult)",
        "header": r"<returncode>-?\d+</returncode>\n<output>\n|Here's the result of running .*\n",
        "footer": r"\n?</output>\s*\Z",
        "cut": r"\d+ (?:tokens|chars|characters|lines|bytes) (?:truncated|omitted)|<elided_chars>|\[truncated\]"
        r"|output truncated|<response clipped>",
        "exit status": r"(?i:(?:exit(?:ed with)? (?:code|status):? |<returncode>|<exit_code>)(-?\d+))",
        "refusal": r"Error\b|error:|Could not find|File not found|ENOENT|Found (?:\d+ (?:occurrences|matches)|multiple)"
        r"|No (?:changes (?:made|to apply)|replacement was performed)|Validation failed|Failed to ",
    }

    def read(self, record: Json) -> Iterator[Saved]:
        if isinstance(inner := record.get("message"), dict):
            yield Saved(by_author(message_of(_protocol_of(inner), inner), "unknown"))
        else:
            is_known = record.get("type") in (None, "message") or "role" not in record
            yield Saved(by_author(message_of(_protocol_of(record), record), None if is_known else "unknown"))


def _protocol_of(item: Json) -> str:
    kind, content = item.get("type"), item.get("content")
    if kind in ("message", "reasoning") or "call_id" in item:
        return "responses"
    kinds = {block.get("type") for block in content} if isinstance(content, list) else set()
    return "messages" if kinds & {"tool_use", "tool_result", "thinking"} else "chat"
