"""opencode. Its hooks are a plugin, `opencode.js`, which sends a session's messages to `doxa hook`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import structs

from doxa.clients.client import Client, Queries, Saved
from doxa.clients.events import Answer, Event, HookFields, Moment, Records, fields_as
from doxa.clients.installation import Folder, Layout, McpEntry, Scope
from doxa.clients.launch import BOUNDLESS, KEY_VARIABLE, NO_KEY, REPLY_CAP, Setup, Target, json_object, merged
from doxa.records import Json, Message, Origin, Part, Role, Thread, dump

_RESUMES = {"--continue", "-c", "--session", "-s"}
# A session's first record is that of an export. One that has no time counts as the oldest.
_SESSIONS = """SELECT id, IFNULL(time_updated, 1) / 1000.0, json_object(
    'info', json_object('id', id, 'parentID', parent_id, 'directory', directory, 'title', title), 'messages', json('[]')
) FROM {} s WHERE id GLOB ? AND EXISTS (SELECT 1 FROM {} WHERE session_id = s.id)"""
# Messages get the form that the plugin sends.
_VERSION_1 = Queries(
    "session",
    _SESSIONS.format("session", "message"),
    """SELECT CASE WHEN json_valid(data) THEN json_object('info', json(data), 'parts', json((
        SELECT json_group_array(json(data))
        FROM (SELECT data FROM part WHERE message_id = message.id AND json_valid(data) ORDER BY id)
    ))) END, EXISTS (SELECT 1 FROM part WHERE message_id = message.id AND NOT json_valid(data))
    FROM message WHERE session_id = ? ORDER BY time_created, id""",
    """SELECT TOTAL(length(data))
    FROM (SELECT session_id, data FROM message UNION ALL SELECT session_id, data FROM part) WHERE session_id = ?""",
)
# It copies the rows of version 1, and keeps them.
_VERSION_2 = Queries(
    "session_v2",
    _SESSIONS.format("session_v2", "session_message"),
    """SELECT CASE WHEN json_valid(data) THEN json_object(
        'info', json_set(data, '$.role', type, '$.content', NULL),
        'parts', json(COALESCE(json_extract(data, '$.content'), json_array(json_set(data, '$.type', 'text'))))
    ) END, 0 FROM session_message WHERE session_id = ? AND type IN ('user', 'assistant') ORDER BY seq""",
    "SELECT TOTAL(length(data)) FROM session_message WHERE session_id = ?",
)


class _Fields(HookFields, frozen=True, kw_only=True):
    # From the bookmark on.
    messages: list[Any]
    bookmark: dict[str, int] | None = None
    since: str = ""
    is_subagent: bool
    parent: str = ""
    title: str = ""
    is_at_rest: bool = False
    wants_memory: bool = False


class Opencode(Client):
    name, package, has_hooks, model_flags = "opencode", "opencode-ai", True, ("--model", "-m")
    aliases = ("opencode2",)
    home = Folder("XDG_CONFIG_HOME", ".config", "opencode")
    data = Folder("XDG_DATA_HOME", ".local/share", "opencode")
    transcripts = ("opencode*.db",)
    queries = (_VERSION_2, _VERSION_1)
    quotation_mark = '"'

    tools = {"edit": "patch", "submit plan": "planexit", "question": "question"}
    setup = {
        "mode": r"Your operational mode has changed",
        "instructions of {}": r"Instructions from:( ?.*)",
        "skill {}": r'<skill(?:_content)? name="(.*?)"',
    }
    habits = {
        "passing": r"Called the \w+ tool with|Continue if you have next steps"
        r"|The following tool was executed by the user\Z|Summarize the task tool output above and continue"
        r"|Use the above message and context to generate a prompt and call the task tool",
        "report": r'<subagent sessionID="',
        "appended": r"(?s:(?>([^@]*+@.*?)\n\nAttached file: [^\n]+\n\n))"
        r'|(?s:(?>(.+?)\n\n<file name="[^\n]*">\n).*</file>\Z)',
        "attached": r"The user made the following comment regarding .*?: ",
        "order": r"Create or update `AGENTS\.md` for this repository\.\n\nThe goal is"
        r"|You are a code reviewer\. Your job is to review code changes and provide actionable feedback\.\n\n---",
        "output as message": r"<path>.*\n<type>|The following shell command was executed by the user:\n",
        "chore": r"Generate a title for this conversation|Here is the first message of the conversation:"
        r"|You MUST summarize the conversation above|Here is the conversation so far:\n\n<conversation>",
        "turned down": r"(?s:The user rejected permission.{0,300}?following feedback:\s*(.+)\Z)",
        "header": r"<path>.*</path>\n<type>file</type>\n<content>\n|<file>\n",
        "footer": r"\n?</(?:content|file)>\s*\Z",
        "exit status": r"\nExited with code (-?\d+)\Z",
        "file continues": r"\n\n\((?:File has more lines|Output capped).*\Z",
        "file ends": r"\n\n\(End of file - total \d+ lines\)\Z",
        "rejection": r"The user rejected permission",
        "cut": r"\(line truncated",
        "refusal": r"oldString not found|The user rejected|Tool execution aborted|You must read ",
    }

    def wrote(self, record: Json) -> bool:
        return "info" in record and ("parts" in record or "messages" in record)

    def read(self, record: Json) -> Iterator[Saved]:
        """One part holds both a call and its result. Versions 1 and 2 name its fields differently."""
        if "parts" not in record:
            return
        roles: dict[str, Role] = {"user": "user", "assistant": "assistant"}
        info, parts, results = record["info"], [], []
        for part in record["parts"]:
            if part["type"] in ("text", "reasoning") and part["text"]:
                is_comment = re.match(self.habits["attached"], part["text"])
                # doxa's plugin notes the command that a text stands for.
                typed = (part.get("metadata") or {}).get("doxa_typed")
                parts += [Part("text", typed + "")] if typed else []
                is_clients = typed or (part.get("synthetic") and not is_comment) or info.get("summary") is True
                parts.append(Part(part["type"], part["text"] + "", author="client" if is_clients else None))
            elif part["type"] == "tool":
                state, call_id = part["state"], (part.get("callID") or part["id"]) + ""
                parts.append(
                    Part("call", dump(state.get("input", {})), call_id, (part.get("tool") or part["name"]) + "")
                )
                if state["status"] in ("completed", "error"):
                    results.append(Part("output", _output(state) + "", call_id, failed=state["status"] == "error"))
        at = info["time"]["created"] / 1000
        yield Saved(Message(roles[info["role"]], tuple(parts), at), info.get("summary") is True)
        yield Saved(Message("tool", tuple(results), at))

    def describe(self, records: Records) -> Thread:
        """An export starts with the session's own record."""
        first = records[0][1] if records else {}
        info: Json = first["info"] if isinstance(first.get("info"), dict) else {}
        if "parts" in first:
            return Thread(client=self.name, session=str(info.get("sessionID") or ""))
        session, parent, folder, title = (str(info.get(key) or "") for key in ("id", "parentID", "directory", "title"))
        return self._thread(session, parent).updated(Thread(folder=folder, title=title))

    def finished(self, messages: Records) -> Records:
        """Only the last reply can still change. What the user has queued behind it waits with it."""
        for place in reversed(range(len(messages))):
            match messages[place][1]["info"]:
                case {"role": "assistant", "time": {"completed": int()}}:
                    break
                case {"role": "assistant"}:
                    return messages[:place]
        return messages

    def event(self, fields: Json) -> Event:
        given = fields_as(_Fields, fields)
        records = list(enumerate(given.messages, (given.bookmark or {}).get("position", 0)))
        origin: Origin | None = "parent" if given.is_subagent else None
        said = Thread(origin=origin, folder=given.cwd or "", title=given.title)
        event = given.event(self._thread(given.session_id or "", given.parent).updated(said), None)
        # The memory goes into the system prompt, which no history keeps. So a resumed session needs all of it again.
        is_under_way = given.source == "compact" or given.bookmark or records[2:]
        start: Moment = "subagent" if given.is_subagent else "compaction" if is_under_way else "start"
        moment = start if given.wants_memory else event.moment
        return structs.replace(event, moment=moment, records=records, since=given.since, is_at_rest=given.is_at_rest)

    def answer(self, event: Event, answer: Answer) -> Json:
        if answer.position is None:
            return {"needs_all": True}
        bookmark = {"bookmark": {"position": answer.position}} if answer.position else {}
        return bookmark | ({"memory": answer.text} if answer.text else {})

    def layout(self, scope: Scope) -> Layout:
        folder = scope.project / ".opencode" if scope.project else self.home.path
        empty = {"$schema": "https://opencode.ai/config.json"}
        outdated = McpEntry((scope.project or folder) / "opencode.json", ("mcp",), empty=empty)
        hooks = scope.plugin(folder / "plugins/doxa.js", self.name)
        return Layout(hooks, (), folder / "skills", "Start opencode as usual.", (outdated,))

    def thread_of(self, headers: Mapping[str, str], system: str) -> Thread | None:
        # In version 2, a subagent sends its parent's id under every other name.
        session = headers.get("x-opencode-session-id") or headers.get("x-session-id", "")
        parent = headers.get("x-parent-session-id", "")
        if headers.get("user-agent", "").startswith("opencode"):
            session = session or headers.get("x-session-affinity", "")
        return self._thread(session, parent) if session or parent else None

    def launch(self, target: Target, arguments: Sequence[str]) -> Setup:
        name, model = target.provider or "doxa", target.found.need_model()
        key = {"apiKey": f"{{env:{KEY_VARIABLE}}}"} if target.key or not target.provider else {}
        provider: dict[str, object] = {"options": {"baseURL": f"{target.url}/v1"} | key}
        config: dict[str, object] = {"model": f"{name}/{model}", "compaction": {"auto": False, "prune": False}}
        if not target.provider:
            entry = {"name": model, "tool_call": True, "limit": {"context": BOUNDLESS, "output": REPLY_CAP}}
            provider |= {"npm": "@ai-sdk/openai-compatible", "name": "doxa", "models": {model: entry}}
            config["small_model"] = config["model"]
        # A session keeps its model, and with that its provider, unless one is named.
        if is_resumed := _RESUMES.intersection(word.partition("=")[0] for word in arguments):
            config["enabled_providers"] = [name]
        given = json_object(target.environment.get("OPENCODE_CONFIG_CONTENT", ""), "OPENCODE_CONFIG_CONTENT")
        environment = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(merged(given, config | {"provider": {name: provider}})),
            "OPENCODE_DISABLE_AUTOCOMPACT": "1",
            "OPENCODE_DISABLE_PRUNE": "1",
            KEY_VARIABLE: target.key or NO_KEY,
        }
        flags, usage = list[str](), target.help()
        place = 1 if arguments and arguments[0] in ("run", "mini") else 0
        if is_resumed and (place or "--model" in usage):
            flags += ["--model", f"{name}/{model}"]
        if not {"--standalone", "--server"} & {*arguments} and "--standalone" in usage:
            # opencode 2 would otherwise use its background service, which keeps the settings of its first start.
            flags.append("--standalone")
        return Setup([*arguments[:place], *flags, *arguments[place:]], environment)

    def _thread(self, session: str, parent: str) -> Thread:
        return Thread(client=self.name, session=session, parent=parent, origin="parent" if parent else None)


def _output(state: Json) -> Any:
    if state["status"] == "error":
        return state["error"]["message"] if isinstance(state["error"], dict) else state["error"]
    return state.get("output", "\n".join(part["text"] for part in state.get("content", ()) if part["type"] == "text"))
