"""Claude Code."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import structs

from doxa.clients.client import Client, Link, QueueStep, Saved, by_author, message_of
from doxa.clients.events import Event, HookFields, Records, fields_as
from doxa.clients.installation import Folder, Hooks, Layout, McpEntry, Permission, Scope, command_hooks
from doxa.clients.launch import BOUNDLESS, NO_KEY, Setup, Target, json_object, merged, patience_ms, take_option
from doxa.projects import real_branch
from doxa.records import Author, Json, Origin, Thread

_CLAUDE_MODELS = ("MODEL", "DEFAULT_OPUS_MODEL", "DEFAULT_SONNET_MODEL", "DEFAULT_HAIKU_MODEL")
# Records beside the messages. Each version adds more, but those of the conversation all have a `uuid`.
_BOOKKEEPING = ("summary", "system", "file-history-snapshot", "progress", "attachment")
_AUTHORS: dict[str, Author] = {
    "human": "user", "task-notification": "agent", "coordinator": "agent", "peer": "agent", "teammate": "agent",
}  # fmt: skip
# The events that its MCP server can answer, with their fields. At a start and at the end that server is not running.
_SERVED = {
    "UserPromptSubmit": "agent_id prompt",
    "PostToolUse": "agent_id tool_name tool_input tool_response",
    "PostToolUseFailure": "agent_id tool_name tool_input error is_interrupt",
    "SubagentStart": "agent_id",
    "SubagentStop": "agent_id agent_transcript_path last_assistant_message",
    "Stop": "last_assistant_message",
}
_OF_A_SUBAGENT = "cc_is_subagent=true|You are an agent for Claude Code|You are verifying a stop condition"
_QUEUE_STEPS: dict[str, QueueStep] = {"remove": "take", "dequeue": "send", "popAll": "withdraw"}


class Claude(Client):
    name, package, has_hooks = "claude", "@anthropic-ai/claude-code", True
    home = Folder("CLAUDE_CONFIG_DIR", ".claude")
    model_flags = ("--model",)
    transcripts = ("projects/*/*.jsonl", "projects/*/*/subagents/**/agent-*.jsonl")
    joins_messages = names_its_branch = True
    off_switch = "disableAllHooks"

    tools = {
        "read": "read notebookread",
        "write": "write",
        "edit": "edit multiedit notebookedit",
        "run": "bash powershell",
        "to-do list": "todowrite",
        "add task": "taskcreate",
        "update task": "taskupdate",
        "submit plan": "exitplanmode",
        "question": "askuserquestion",
        "skill": "skill",
        "schedule": "croncreate schedulewakeup",
        "poll": "taskoutput bashoutput",
        "stop": "taskstop killshell killbash",
    }
    setup = {
        "mode": r"Plan mode is active|#+ (?:Plan Mode|Exited Plan Mode|Re-entering Plan Mode)",
        "mode, said again": r"Plan mode still active",
        "auto mode": r"#+ (?:Auto Mode Active|Exited Auto Mode)",
        "environment": r"# Environment\b",
        "instructions": r"Codebase and user instructions are shown|As you answer the user's questions",
        "instructions of {}": r"Contents of( ?.*)",
        "date": r"Today's date is|The date has changed",
        "skill {}": r"Base directory for this skill: (.*)",
        "deferred tools {}": r"The following deferred tools(?s:(.{0,2000}))",
        "agents": r"Available agent types",
        "skills": r"The following skills are available",
        "{} instructions": r"# (MCP) Server Instructions",
    }
    habits = {
        "passing": r"<local-command-|<command-name>(?!(?s:.*)<command-args>\s*[^<\s])|<bash-input>"
        r"|<ide_(?:opened|selection)|\[SYSTEM NOTIFICATION|\[Request interrupted by user|Caveat: The messages below"
        r"|(?:Stop|SubagentStop|TeammateIdle|TaskCompleted) hook feedback:|Tool loaded\.\s*\Z"
        r"|Continue from where you left off\.\s*\Z|A session-scoped Stop hook is now active"
        r"|\[Image: source: |## Context Usage\n\n\*\*Model|The fork runs as its own separate session",
        "passing reminder": r"Whenever you read a file|The (?:TodoWrite|task) tools? ha(?:s|ve)n't been used"
        r"|Note: \S.*? (?:was mod|changed on)|This is a reminder that your todo|Your todo list has changed|Token usage"
        r"|The user (?:opened|selected) the|Warning: the file exists|<new-diagnostics>|Result of calling the"
        r"|<total_tokens>",
        "report": r"<task-notification>|<teammate-message\b|<channel source=|Another Claude session sent a message",
        "output as message": r"<bash-std(?:out|err)>",
        "summary": r"This session is being continued from a previous",
        "chore": r"\[SUGGESTION MODE:|Your task is to create a detailed summary of [\w ]{0,30}conversation"
        r"|CRITICAL: Respond with TEXT ONLY|Warmup\Z|The user stepped away"
        r"|Based on the conversation transcript above, has the following stopping|<tools-used-before-summary>",
        "order": r"Implement the following plan:\n\n(?:#|(?s:.*)from before exiting plan mode)",
        "nonce": r"x-anthropic-billing-header.*\n?",
        "wrapped": r"(?s:The user sent (?:a new message while you were working|the following message):\s*(.+?)"
        r"(?:\s*(?:IMPORTANT: After completing|Please address this message|This is how Claude Code surfaces).*)?\Z)",
        "turned down": r"(?s:The user doesn't want to proceed.{0,300}?the user said:\s*(.+?)"
        r"(?:\n\nNote: The user's next message.*)?\Z)",
        "header": r"Exit code \d+\n",
        "footer": r"\nShell cwd was reset to .*\Z",
        "snippet": r" Here's the result of running `cat -n` on a snippet.*\n",
        "cut": r"<persisted-output>",
        "refusal": r"<tool_use_error>|String to replace not found|File has (?:not been read|been modified)"
        r"|The user doesn't want",
        "rejection": r"The user doesn't want to proceed",
        "skill launched": r"Launching skill: ",
        "job started": r"(?:running in (?:the )?background with ID:|Async agent launched(?s:.{0,300}?)agentId:"
        r"|moved to the background \(ID:) (\w+)",
        "job over": r"<status>(?:completed|failed|killed|stopped)</status>",
        "job notice": r"<task-id>(\w+)</task-id>",
        "task created": r"Task #?(\w+) created",
        "plan approved": r"User has approved",
        "working folder": r"[Ww]orking directory: (/[^\n<]*)",
        "changed on disk": r"Note: (\S.*?) (?:was modified|changed on disk)",
    }

    def wrote(self, record: Json) -> bool:
        is_message = record.get("type") in ("user", "assistant") and "message" in record
        is_named = "uuid" in record or {"sessionId", "type"} <= record.keys()
        return is_message or is_named or record.get("type") in _BOOKKEEPING

    def read(self, record: Json) -> Iterator[Saved]:
        kind = record.get("type")
        is_queued = kind == "queue-operation" and record.get("operation") == "enqueue"
        is_local = record.get("subtype") == "local_command"
        if (is_queued or is_local) and record.get("content"):
            item = {"role": "user", "content": record["content"]}
        elif kind in _BOOKKEEPING or (kind not in ("user", "assistant") and "uuid" not in record):
            return
        else:
            item = record["message"]
        message = by_author(message_of("messages", item), _author(record, item))
        is_aside = bool(record.get("isApiErrorMessage") or record.get("isCompactSummary"))
        branch, folder = real_branch(record.get("gitBranch")), str(record.get("cwd") or "")
        yield Saved(structs.replace(message, branch=branch, folder=folder), is_aside, is_local=is_local)

    def link(self, record: Json) -> Link:
        """A compaction has a logical parent, which may never be saved."""
        parent = record.get("parentUuid")
        named = str(parent or record.get("logicalParentUuid") or "") if "parentUuid" in record else None
        is_of_the_queue = record.get("type") == "queue-operation"
        step = _QUEUE_STEPS.get(str(record.get("operation")), "other") if is_of_the_queue else None
        return Link(str(record.get("uuid") or ""), named, may_be_early=bool(parent), queue_step=step)

    def own_records(self, records: Records) -> Records:
        """Only a later record says who put a message into the queue."""
        notes = (record.get("attachment") for _, record in records)
        queued = [note for note in notes if isinstance(note, dict) and note.get("type") == "queued_command"]
        for _, record in records if queued else ():
            if record.get("type") == "queue-operation":
                note = next((note for note in queued if note.get("prompt") == record.get("content")), {})
                record |= {name: note[name] for name in ("origin", "isMeta") if name in note}
        return records

    def describe(self, records: Records) -> Thread:
        last: Json = {}
        for _, record in records:
            last |= record
        session, agent = str(last.get("sessionId") or ""), last.get("isSidechain") and last.get("agentId")
        entry = str(last.get("entrypoint") or "")
        said = Thread(
            origin="script" if entry.startswith("sdk") else "user" if entry else None,
            folder=next((str(record["cwd"]) for _, record in records if record.get("cwd")), ""),
            branch=real_branch(last.get("gitBranch")),
            title=str(last.get("customTitle") or last.get("aiTitle") or ""),
        )
        return said.updated(self._thread(session, str(agent or "")))

    def event(self, fields: Json) -> Event:
        given = fields_as(HookFields, fields)
        transcript: str | Path | None = given.agent_transcript_path or given.transcript_path
        if given.agent_id and transcript and not given.agent_transcript_path:
            # A subagent's events name its parent's transcript.
            transcript = Path(transcript).with_suffix("") / "subagents" / f"agent-{Path(given.agent_id).name}.jsonl"
        agent = given.agent_id or Path(given.agent_transcript_path or "").stem.removeprefix("agent-")
        # `cwd` follows each `cd`.
        folder = os.environ.get("CLAUDE_PROJECT_DIR") or given.cwd or ""
        return given.event(self._thread(given.session_id or "", agent).updated(Thread(folder=folder)), transcript)

    def layout(self, scope: Scope) -> Layout:
        # On Windows there is no telling which shell it would use. With `args` it uses none.
        command = scope.hook(self.name) if sys.platform == "win32" else scope.hook_for_a_shell(self.name)
        entries = command_hooks(("SessionStart", *_SERVED, "SessionEnd"), command)
        entries |= scope.server_hooks(self.name, _SERVED)
        # With `alwaysLoad`, the first request waits for the tools, and has them with no search.
        entry = {"type": "stdio", **scope.server(), "alwaysLoad": True}
        state = self.home._replace(usual="").path / ".claude.json"
        if scope.project:
            folder, root = scope.project / ".claude", scope.main_checkout or scope.project
            # These name a path on this machine, so they stay out of the files that a team shares.
            own = folder / "settings.local.json"
            server = McpEntry(state, ("projects", root.as_posix(), "mcpServers"), entry)
            # In a worktree, Claude Code also reads the main checkout's.
            hooks = Hooks(own, entries, beside=tuple({folder / "settings.json", root / ".claude" / own.name} - {own}))
        else:
            folder, server = self.home.path, McpEntry(state, ("mcpServers",), entry)
            hooks = Hooks(folder / "settings.json", entries)
        outdated = [McpEntry(scope.project / ".mcp.json", ("mcpServers",))] if scope.project else []
        tools = (server, Permission(hooks.path))
        # doxa's server would hide one that the user has set up, and its rule would allow that one's tools.
        wanted, unwanted = (tools, ()) if scope.has_server else ((), tools)
        return Layout(hooks, wanted, folder / "skills", "Start Claude Code as usual.", [*outdated, *unwanted])

    def thread_of(self, headers: Mapping[str, str], system: str) -> Thread | None:
        session = headers.get("x-claude-code-session-id", "")
        agent = headers.get("x-claude-code-agent-id") or headers.get("x-claude-code-parent-agent-id", "")
        if not agent and re.search(_OF_A_SUBAGENT, system[:2000]):
            # Its opening messages must tell it from the session's other subagents.
            return Thread(client=self.name, parent=session, origin="parent")
        origin: Origin = "script" if ", sdk" in headers.get("user-agent", "") else "user"
        return Thread(origin=origin).updated(self._thread(session, agent)) if session or agent else None

    def ceiling(self, headers: Mapping[str, str]) -> int | None:
        """It refuses a prompt from about 170K tokens of a model that it takes for 200K."""
        from doxa.wire import MESSAGES

        if not headers.get("user-agent", "").lower().startswith("claude-cli"):
            return None
        return 900_000 if MESSAGES.asks_for_long_context(headers) else 160_000

    def launch(self, target: Target, arguments: Sequence[str]) -> Setup:
        forced = {"ANTHROPIC_BASE_URL": target.url, "DISABLE_AUTO_COMPACT": "1"}
        forced |= {f"CLAUDE_CODE_USE_{cloud}": "0" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")}
        # The proxy steps before Claude Code's own limit. Raising that as well covers one very large result.
        defaults = {"API_TIMEOUT_MS": str(patience_ms(target)), "CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE": str(BOUNDLESS)}
        if target.serves("anthropic", "claude") or target.found.model in ("opus", "sonnet", "haiku"):
            # Behind any other URL than Anthropic's, Claude Code would load every tool's schema.
            defaults["ENABLE_TOOL_SEARCH"] = "true"
            forced |= {"ANTHROPIC_MODEL": target.found.model} if target.found.model else {}
        else:
            forced |= {f"ANTHROPIC_{name}": target.found.need_model() for name in _CLAUDE_MODELS}
            forced |= {"CLAUDE_CODE_SUBAGENT_MODEL": target.found.need_model(), "CLAUDE_CODE_ATTRIBUTION_HEADER": "0"}
        if target.provider != "anthropic":
            # Without a token of its own, Claude Code would send the user's Anthropic login to this upstream.
            forced |= {"ANTHROPIC_AUTH_TOKEN": target.key or NO_KEY, "ANTHROPIC_API_KEY": ""}
        elif target.key and target.key != target.environment.get("ANTHROPIC_AUTH_TOKEN"):
            forced["ANTHROPIC_API_KEY"] = target.key
        # The user's settings files outrank the environment, and only `--settings` outranks them.
        given, rest = take_option(arguments, ["--settings"])
        settings = json_object(
            given if given.lstrip().startswith("{") or not given else target.read(given), "--settings"
        )
        path = target.folder / "settings.json"
        unset = {name: value for name, value in defaults.items() if name not in target.environment}
        return Setup(
            ["--settings", str(path), *rest], unset | forced, {path: json.dumps(merged(settings, {"env": forced}))}
        )

    def _thread(self, session: str, agent: str) -> Thread:
        """Subagents share their parent's session id."""
        if agent:
            return Thread(client=self.name, session=f"{session}/{agent}", parent=session, origin="parent")
        return Thread(client=self.name, session=session)


def _author(record: Json, item: Json) -> Author | None:
    if record.get("type") not in ("user", "assistant", "queue-operation", "system"):
        return "unknown"
    if item["role"] == "assistant":
        return "client" if item.get("model") == "<synthetic>" or record.get("isApiErrorMessage") else None
    is_notice = record.get("type") == "system" and not str(item.get("content")).startswith("<command-")
    if is_notice or record.get("isMeta") or record.get("isCompactSummary"):
        return "client"
    if record.get("isSidechain"):
        return "agent"
    if origin := record.get("origin"):
        return _AUTHORS.get(origin["kind"], "unknown")
    return "client" if record.get("promptSource") == "system" else None
