"""Codex."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from doxa.clients.client import Client, Link, Saved, by_author, message_of, time_of
from doxa.clients.events import Event, HookFields, Records, fields_as
from doxa.clients.installation import Folder, Hooks, Layout, McpEntry, Scope, Setting, command_hooks
from doxa.clients.launch import BOUNDLESS, KEY_VARIABLE, NO_KEY, Setup, Target, patience_ms
from doxa.records import Author, Json, Origin, Thread
from doxa.settings import BEHIND_PROXY, DEFAULTS, variable

_KINDS = (
    "response_item", "session_meta", "turn_context", "event_msg", "compacted", "world_state", "token_usage_record",
)  # fmt: skip
# The events that its MCP server answers. A field that an event may lack would fail the hook.
_SERVED = {
    "SessionStart": "source",
    "UserPromptSubmit": "prompt",
    "PostToolUse": "tool_name tool_input tool_response",
    "SubagentStart": "agent_id",
    "SubagentStop": "agent_id agent_transcript_path last_assistant_message",
    "Stop": "last_assistant_message",
}
# The longest that it waits for a hook at its end.
_END_SECONDS = 3
# It gives a server only the variables that are listed. These say where files lie, and how a model is downloaded.
_VARIABLES = (
    "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME",
    "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_ENDPOINT", "SSL_CERT_FILE",
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
)  # fmt: skip
# A fork copies its parent's records within this many seconds of its start.
_COPYING_SECONDS = 1


class Codex(Client):
    name, package, has_hooks, model_flags = "codex", "@openai/codex", True, ("--model", "-m")
    home = Folder("CODEX_HOME", ".codex")
    transcripts = ("sessions/**/rollout-*.jsonl", "archived_sessions/**/rollout-*.jsonl")
    skips_untrusted_hooks = names_its_branch = True

    tools = {
        "edit": "applypatch applypatchcall",
        "run": "shell exec execcommand shellcommand localshellcall shellcall",
        "to-do list": "updateplan",
        "question": "requestuserinput",
        "poll": "writestdin",
    }
    setup = {
        "mode": r"<collaboration_mode>",
        "environment": r"<environment_context>\s*<cwd>",
        "change of environment": r"<environment_context>",
        "instructions": r"<user_instructions>",
        "instructions of {}": r"# AGENTS\.md instructions( ?.*)",
        "permissions": r"<permissions instructions>",
        "skill {}": r"<skill>\s*<name>(.*?)<",
        "skills": r"<skills_instructions>",
        "{} instructions": r"<(apps|plugins|personality|model_switch)(?:_instructions|_spec)?>",
    }
    habits = {
        "passing": r"<turn_aborted>|<command_sessions>|<hook_prompt\b|<user_action>|</?image\b[^>]*>\s*\Z"
        r"|<recommended_plugins>|Warning: apply_patch was requested via|The next image .{0,80} Comment \d+\."
        r"|Side conversation boundary\.\n",
        "attached": r"\s*(?:# [^\n]*:\n|<in-app-browser-context)(?s:.*)\n## My request(?: for Codex)?:",
        "comment": r"(?<=\n)## (?:User )?Comment \d+\n(?:(?!## |Comment:\n).*\n)*+Comment:\n"
        r"((?:(?!##? .*[:\d](?:\n|\Z)|<in-app-browser-context).*\n)*+)",
        "appended": r"(?s:(?>(.+?)\n\n<stdin>\n).*</stdin>\Z)",
        "wrapped": r'<codex_internal_context source="user_goal">\nUser set the goal: "((?s:.+))"\n',
        "order": r"PLEASE IMPLEMENT THIS PLAN:|A previous agent produced the plan below|Automation: .*\nAutomation ID:"
        r"|Generate a file named AGENTS\.md that serves as",
        "report": r"<subagent_notification>",
        "output as message": r"<user_shell_command>",
        "summary": r"Another language model started to solve this problem",
        "chore": r"You are performing a CONTEXT CHECKPOINT|Generate a concise, single-line task title of at most",
        "header": r"(?:Command: (?s:.*?)\n)?(?:(?:Chunk ID|Wall time|Exit code|Original token count|Total output lines)"
        r":.*\n|Process (?:exited|running) .*\n)+Output:\n",
        "cut": r"Warning: truncated output",
        "exit status": r'"exit_code": ?(-?\d+)',
        "refusal": r"apply_patch verification failed|patch rejected|unsupported call|Invalid (?:patch|context)"
        r"|aborted by user",
        "rejection": r"(?:exec command|patch) rejected by user",
        "job started": r"Process running with session ID (\w+)",
        "job over": r"Process exited with|Unknown process id",
        "proposed plan": r"(?s:<proposed_plan>\s*(.*?)\s*</proposed_plan>)",
        "working folder": r"<cwd>(/[^\n<]*)",
    }

    def wrote(self, record: Json) -> bool:
        return record.get("type") in _KINDS or ("payload" in record and "timestamp" in record)

    def read(self, record: Json) -> Iterator[Saved]:
        if record["type"] not in _KINDS:
            yield Saved(by_author(message_of("chat", record["payload"]), "unknown"))
        elif record["type"] == "response_item":
            item = record["payload"]
            # A model knows an MCP tool by its namespace and its name.
            if str(item.get("namespace")).startswith("mcp__") and item.get("name"):
                item = item | {"name": f"{item['namespace'].rstrip('_')}__{item['name']}"}
            message = message_of("responses", item)
            yield Saved(by_author(message, _author(item)) if message.role == "user" else message)

    def link(self, record: Json) -> Link:
        count = _payload(record).get("num_turns") if _payload(record).get("type") == "thread_rolled_back" else 0
        return Link(undone=max(count, 0) if isinstance(count, int) else 0)

    def own_records(self, records: Records) -> Records:
        """An older fork starts with a copy of its parent's records, all stamped with the time of the fork."""
        meta = _meta(records)
        if not meta.get("forked_from_id") or meta.get("history_base"):
            return records
        # Ids are in the order of time, so the fork's own turns have later ids than the fork.
        turns = {
            place: str(turn) for place, (_, record) in enumerate(records) if (turn := _payload(record).get("turn_id"))
        }
        copied_by = (time_of(records[0][1]) or 0) + _COPYING_SECONDS
        own = (
            (place for place, turn in turns.items() if turn > str(meta.get("id")))
            if turns
            else (place for place, (_, record) in enumerate(records) if (time_of(record) or 0) > copied_by)
        )
        has_copy = any(record.get("type") == "session_meta" for _, record in records[1:2]) or bool(turns)
        return [records[0], *records[next(own, len(records)) :]] if has_copy else records

    def base_of(self, first_record: Json) -> tuple[str, int] | None:
        """A side chat is a question in passing, and does not go on with the work that it was shown."""
        meta = _payload(first_record)
        base = meta.get("history_base") if meta.get("thread_source") != "tui_side_chat" else None
        if isinstance(base, dict) and re.fullmatch(r"[\w-]+", str(base.get("thread_id"))):
            size = base.get("end_byte_offset")
            return (f"rollout-*{base['thread_id']}.jsonl", size) if isinstance(size, int) else None
        return None

    def describe(self, records: Records) -> Thread:
        meta = _meta(records)
        titles = [title for _, record in records if (title := _payload(record).get("thread_name"))]
        source, started_by, git = meta.get("source"), meta.get("thread_source"), meta.get("git")
        is_subagent = started_by == "subagent" or (isinstance(source, dict) and "subagent" in source)
        parent = meta.get("parent_thread_id") or meta.get("forked_from_id")
        with suppress(KeyError, TypeError):
            parent = meta["source"]["subagent"]["thread_spawn"]["parent_thread_id"]
        is_script = source == "exec" or meta.get("originator") == "codex_exec" or started_by == "automation"
        return Thread(
            client=self.name,
            session=str(meta.get("id") or ""),
            parent=str(parent or "") if is_subagent else "",
            origin="parent" if is_subagent else "script" if is_script else "user" if meta else None,
            folder=str(meta.get("cwd") or ""),
            branch=str(git.get("branch") or "") if isinstance(git, dict) else "",
            title=str(titles[-1]) if titles else "",
        )

    def event(self, fields: Json) -> Event:
        given = fields_as(HookFields, fields)
        thread = Thread(client=self.name, session=given.session_id or "", folder=given.cwd or "")
        transcript = given.agent_transcript_path or given.transcript_path
        # A call of an MCP tool says which thread it comes from.
        caller = str((fields.get("_meta") or {}).get("threadId") or "")
        if agent := given.agent_id or (caller if caller != thread.session else ""):
            thread = thread.updated(Thread(session=agent, parent=thread.session, origin="parent"))
            # Some of a subagent's events name its parent's rollout.
            if not (given.agent_transcript_path or agent in (transcript or "")):
                transcript = None
        return given.event(thread, transcript)

    def repository_of(self, first_record: Json) -> tuple[str, str]:
        git = found if isinstance(found := _payload(first_record).get("git"), dict) else {}
        return str(git.get("repository_url") or ""), str(git.get("commit_hash") or "")

    def layout(self, scope: Scope) -> Layout:
        folder = scope.project / ".codex" if scope.project else self.home.path
        command = scope.hook_for_a_shell(self.name)
        entries = command_hooks(_SERVED, command) | command_hooks(["SessionEnd"], command, _END_SECONDS)
        passed = list(dict.fromkeys((BEHIND_PROXY, *map(variable, DEFAULTS), *scope.home_variables, *_VARIABLES)))
        entry = scope.server() | {"env_vars": passed, "default_tools_approval_mode": "approve"}
        # It waits one second for a server. `required` would wait too, but then a broken doxa would stop Codex.
        patience = Setting(folder / "config.toml", "a longer startup timeout", "mcp_optional_startup_grace_ms", 5001)
        return Layout(
            Hooks(folder / "hooks.json", entries | scope.server_hooks(self.name, _SERVED)),
            (McpEntry(folder / "config.toml", ("mcp_servers",), entry), patience),
            scope.shared_skills,
            f"Start Codex, {'trust this folder, ' if scope.project else ''}and type /hooks to approve doxa's hooks. "
            "Until then it skips them.",
        )

    def thread_of(self, headers: Mapping[str, str], system: str) -> Thread | None:
        is_subagent, started_by = "x-openai-subagent" in headers, headers.get("originator", "")
        if not (is_subagent or "thread-id" in headers or started_by.startswith("codex")):
            return None
        first = headers.get("session-id") or headers.get("session_id", "")
        session = headers.get("thread-id") or headers.get("thread_id") or first
        parent = headers.get("x-codex-parent-thread-id") or (first if first != session else "")
        origin: Origin = "parent" if is_subagent else "script" if started_by == "codex_exec" else "user"
        return Thread(client=self.name, session=session, parent=parent if is_subagent else "", origin=origin)

    def ceiling(self, headers: Mapping[str, str]) -> int | None:
        """It takes no window for more than 272K, and compacts at 90% of that."""
        return 240_000 if headers.get("user-agent", "").lower().startswith("codex") else None

    def launch(self, target: Target, arguments: Sequence[str]) -> Setup:
        has_login = target.provider == "openai" and not target.key
        provider: dict[str, object] = {"name": "doxa", "base_url": f"{target.url}/v1", "wire_api": "responses"}
        provider |= {"requires_openai_auth": True} if has_login else {"env_key": KEY_VARIABLE}
        provider["stream_idle_timeout_ms"] = patience_ms(target)
        config = {f"model_providers.doxa.{name}": value for name, value in provider.items()}
        config |= {"model_provider": "doxa", "model_context_window": BOUNDLESS}
        config["model_auto_compact_token_limit"] = BOUNDLESS
        if target.found.model or not target.serves("openai", "gpt-"):
            config["model"] = target.found.need_model()
        ours = [part for name, value in config.items() for part in ("-c", f"{name}={json.dumps(value)}")]
        # Codex keeps only the `-c` options on one side of its subcommand, so doxa's join the user's last.
        place = max((n for n, a in enumerate(arguments) if a.partition("=")[0] in ("-c", "--config")), default=0)
        return Setup([*arguments[:place], *ours, *arguments[place:]], {KEY_VARIABLE: target.key or NO_KEY})


def _payload(record: Json) -> Json:
    payload = record.get("payload")
    return payload if isinstance(payload, dict) else {}


def _meta(records: Records) -> Json:
    return next((_payload(record) for _, record in records[:1] if record.get("type") == "session_meta"), {})


def _author(item: Json) -> Author | None:
    """Newer versions say where each part of a message came from. What was only slipped in is of the kind "unknown"."""
    said = item.get("internal_chat_message_metadata_passthrough") or {}
    sources = {(part.get("provenance") or {}).get("type") for part in said.get("content_item_metadata") or ()}
    kinds = set(said.get("content_item_kinds") or ())
    if "user.goal" in kinds or not sources:
        # A goal is the user's, in the client's wrapper.
        return "client" if kinds == {"unknown"} else None
    return "user" if sources == {"user"} else "client" if not sources & {"user", None} else None
