"""Where each client keeps its hooks, MCP servers and skills, and in what form."""

import json
import os
import shlex
import sys
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from doxa.errors import DoxaError
from doxa.hooks.install.components import RUN_DOXA, Hooks, McpEntry, WholeFile
from doxa.hooks.install.documents import Document
from doxa.projects import project_of
from doxa.settings import BEHIND_PROXY, variable

# In seconds. `doxa hook` ends itself sooner.
_TIMEOUT = 15
_CURSOR_EVENTS = (
    "sessionStart", "beforeSubmitPrompt", "afterAgentThought", "afterAgentResponse", "postToolUse",
    "postToolUseFailure", "preCompact",
)  # fmt: skip


class Scope(NamedTuple):
    # The project's checkout. None stands for all of the user's projects.
    project: Path | None
    # For `doxa hook` and `doxa mcp` alike.
    flags: tuple[str, ...] = ()

    def hook(self, client: str) -> list[str]:
        return [sys.executable, *RUN_DOXA, "hook", client, *([] if self.project else ["--user"]), *self.flags]

    def server(self, folder: str = ".") -> list[str]:
        return [sys.executable, *RUN_DOXA, "mcp", "--tools", "small", "--project", folder, *self.flags]


class Layout(NamedTuple):
    hooks: Hooks | WholeFile
    server: McpEntry
    skill_folder: Path
    # What is left for the user to do.
    next_step: str

    @property
    def components(self) -> tuple[Hooks | WholeFile, McpEntry, WholeFile]:
        skill = _packaged("skill/SKILL.md")
        return self.hooks, self.server, WholeFile(self.skill_folder / "doxa/SKILL.md", "the skill", skill)


def has_project_hooks(client: str, folder: Path) -> bool:
    try:
        return LAYOUTS[client](Scope(project_of(folder).checkout)).hooks.is_set_up()
    except (DoxaError, OSError):
        # The client cannot read that file either.
        return False


def _claude(scope: Scope) -> Layout:
    entries = _grouped(scope.hook("claude"), ("SessionStart", "SessionEnd"), ("PostToolUse", "Stop", "SubagentStop"))
    if scope.project:
        folder, servers = scope.project / ".claude", scope.project / ".mcp.json"
        # The command names a path on this machine, so it stays out of the settings that a team shares.
        own = folder / "settings.local.json"
        # In a worktree, Claude Code also reads the main checkout's.
        beside = {folder / "settings.json", project_of(scope.project).root / ".claude" / own.name} - {own}
        hooks = Hooks(own, entries, beside=tuple(beside))
    else:
        folder, servers = _folder("CLAUDE_CONFIG_DIR", ".claude"), _folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
        hooks = Hooks(folder / "settings.json", entries)
    server = McpEntry(servers, "mcpServers", {"type": "stdio"} | _command_and_args(scope.server()))
    asks = ' It asks once whether to use the MCP server "doxa".' if scope.project else ""
    return Layout(hooks, server, folder / "skills", f"Start Claude Code as usual.{asks}")


def _codex(scope: Scope) -> Layout:
    folder = scope.project / ".codex" if scope.project else _folder("CODEX_HOME", ".codex")
    entries = _grouped(scope.hook("codex"), ("SessionStart", "Stop"), ("PostToolUse", "SubagentStop"))
    # Codex gives a server only the variables that are listed.
    passed = [BEHIND_PROXY, variable("data"), variable("space"), "XDG_DATA_HOME", "XDG_CONFIG_HOME"]
    return Layout(
        Hooks(folder / "hooks.json", entries),
        McpEntry(folder / "config.toml", "mcp_servers", _command_and_args(scope.server()) | {"env_vars": passed}),
        (scope.project or Path.home()) / ".agents/skills",
        f"Start Codex, {'trust this folder, ' if scope.project else ''}and type /hooks to approve doxa's hooks. "
        "Until then it skips them.",
    )


def _opencode(scope: Scope) -> Layout:
    folder = scope.project / ".opencode" if scope.project else _folder("XDG_CONFIG_HOME", ".config") / "opencode"
    plugin = f"const HOOK = {json.dumps(scope.hook('opencode'))};\n\n{_packaged('hooks/install/opencode.js')}"
    entry, empty = {"type": "local", "command": scope.server()}, {"$schema": "https://opencode.ai/config.json"}
    return Layout(
        WholeFile(folder / "plugins/doxa.js", "hooks, as a plugin", plugin),
        McpEntry((scope.project or folder) / "opencode.json", "mcp", entry, empty),
        folder / "skills",
        "Start opencode as usual.",
    )


def _cursor(scope: Scope) -> Layout:
    folder = (scope.project or Path.home()) / ".cursor"
    handler = {"command": shlex.join(scope.hook("cursor")), "timeout": _TIMEOUT}
    entry = {"type": "stdio"} | _command_and_args(scope.server("${workspaceFolder}"))
    return Layout(
        Hooks(folder / "hooks.json", dict.fromkeys(_CURSOR_EVENTS, handler), {"version": 1}),
        McpEntry(folder / "mcp.json", "mcpServers", entry),
        folder / "skills",
        'Restart Cursor, and see in its settings that the MCP server "doxa" is on.',
    )


LAYOUTS: dict[str, Callable[[Scope], Layout]] = {
    "claude": _claude,
    "codex": _codex,
    "opencode": _opencode,
    "cursor": _cursor,
}


def _grouped(command: list[str], awaited: tuple[str, ...], in_background: tuple[str, ...]) -> dict[str, Document]:
    """Hooks in Claude Code's form, which Codex shares."""
    handler = {"type": "command", "command": shlex.join(command), "timeout": _TIMEOUT}
    return {
        event: {"hooks": [handler if event in awaited else handler | {"async": True}]}
        for event in (*awaited, *in_background)
    }


def _command_and_args(words: list[str]) -> Document:
    return {"command": words[0], "args": words[1:]}


def _folder(name: str, in_home: str) -> Path:
    """The folder that a variable names, or else its usual place."""
    return Path(os.environ.get(name) or Path.home() / in_home)


def _packaged(name: str) -> str:
    return (resources.files("doxa") / name).read_text("utf-8")
