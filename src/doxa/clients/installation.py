"""What is installed into a client: hooks, the MCP server and the skill.

Each component turns a file's text into the text with it, or without it. No record of an installation is kept: a
component knows its own entries by their form, and leaves all others alone.
"""

import os
import re
import shlex
import sys
from dataclasses import dataclass, field
from hashlib import blake2b
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from doxa.clients.documents import Document, Unreadable, edited, parsed

# With -P, a file of the project's cannot stand in for one of Python's or doxa's.
RUN_DOXA = ("-P", "-m", "doxa")
# In seconds. `doxa hook` ends itself sooner.
HOOK_SECONDS = 15
_OWN_HOOK = f" {' '.join(RUN_DOXA)} hook "
_ANY_HOOK = re.compile(r"\bdoxa['\"]? hook\b")
_SEAL = "Written by `doxa install`. An edited copy is neither updated nor removed."


class UsersOwn(Exception):
    """The user has written or changed this component, so it stays as it is."""


@dataclass(frozen=True)
class Hooks:
    path: Path
    # The entry for each event: a handler, or a group with its handlers under "hooks".
    entries: dict[str, Document]
    empty: Document = field(default_factory=dict)
    # The client's other files whose hooks run beside these.
    beside: tuple[Path, ...] = ()

    @property
    def name(self) -> str:
        return f"hooks for {', '.join(self.entries)}"

    def added(self, text: str | None) -> str | None:
        if any(_OWN_HOOK not in command for command in hook_commands(self.path, text)):
            raise UsersOwn
        return edited(self.path, text, lambda settings: self._set(settings, self.entries), self.empty)

    def removed(self, text: str | None) -> str | None:
        return edited(self.path, text, lambda settings: self._set(settings, {}), self.empty)

    def _set(self, settings: Document, wanted: dict[str, Document]) -> None:
        events = _member(self.path, settings, "hooks", dict)
        for event in [*events, *wanted]:
            if event not in wanted and not isinstance(events[event], list):
                continue
            entries = _member(self.path, events, event, list)
            if wanted.get(event, ()) in entries:
                continue
            kept = [rest for entry in entries for rest in _without_own(entry)]
            if (new := kept + ([wanted[event]] if event in wanted else [])) != entries:
                _put(events, event, new)
                _put(settings, "hooks", events)


@dataclass(frozen=True)
class McpEntry:
    path: Path
    # The key under which the client lists its MCP servers.
    key: str
    entry: Document
    empty: Document = field(default_factory=dict)
    name = "the MCP server"

    def added(self, text: str | None) -> str | None:
        def add(settings: Document) -> None:
            servers = self._servers(settings)
            if "doxa" in servers:
                servers["doxa"].update(self.entry)
            elif servers:
                servers["doxa"] = self.entry
            else:
                settings[self.key] = {"doxa": self.entry}

        return edited(self.path, text, add, self.empty)

    def removed(self, text: str | None) -> str | None:
        def remove(settings: Document) -> None:
            servers = self._servers(settings)
            if servers.pop("doxa", None) and not servers:
                del settings[self.key]

        return edited(self.path, text, remove, self.empty)

    def _servers(self, settings: Document) -> Document:
        servers: Document = _member(self.path, settings, self.key, dict)
        if "doxa" in servers:
            entry = _member(self.path, servers, "doxa", dict)
            words = entry.get("args") or entry.get("command")
            if not (isinstance(words, list) and f"{' '.join(RUN_DOXA)} mcp" in " ".join(map(str, words))):
                raise UsersOwn
        return servers


@dataclass(frozen=True)
class WholeFile:
    """Its last line is a comment with a digest of the rest, which shows whether the user has edited it."""

    path: Path
    name: str
    # Its text is this line, and then one of doxa's own files.
    resource: str
    first_line: str = ""

    def added(self, text: str | None) -> str | None:
        self._check(text)
        return self._sealed(self.first_line + (resources.files("doxa") / self.resource).read_text("utf-8"))

    def removed(self, text: str | None) -> str | None:
        self._check(text)
        return None

    def _check(self, text: str | None) -> None:
        if text is not None:
            lines = text.replace("\r\n", "\n").splitlines(keepends=True)
            if "".join(lines) != self._sealed("".join(lines[:-1])):
                raise UsersOwn

    def _sealed(self, text: str) -> str:
        seal = f"{_SEAL} {blake2b(text.encode(), digest_size=4).hexdigest()}"
        return f"{text}<!-- {seal} -->\n" if self.path.suffix == ".md" else f"{text}// {seal}\n"


Component = Hooks | McpEntry | WholeFile


class Scope(NamedTuple):
    # The project's checkout. None stands for all of the user's projects.
    project: Path | None
    # For `doxa hook` and `doxa mcp` alike.
    flags: tuple[str, ...] = ()
    # Where the project is a git worktree, its repository's main checkout.
    main_checkout: Path | None = None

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
        return self.hooks, self.server, WholeFile(self.skill_folder / "doxa/SKILL.md", "the skill", "skill/SKILL.md")


def grouped_hooks(command: list[str], awaited: tuple[str, ...], in_background: tuple[str, ...]) -> dict[str, Document]:
    """Hooks in Claude Code's form, which Codex shares."""
    handler = {"type": "command", "command": shlex.join(command), "timeout": HOOK_SECONDS}
    return {
        event: {"hooks": [handler if event in awaited else handler | {"async": True}]}
        for event in (*awaited, *in_background)
    }


def command_and_args(words: list[str]) -> Document:
    return {"command": words[0], "args": words[1:]}


def folder_in(name: str, in_home: str) -> Path:
    """The folder that a variable names, or else its usual place."""
    return Path(os.environ.get(name) or Path.home() / in_home)


def _member(path: Path, settings: Document, key: str, kind: type) -> Any:
    value = kind() if settings.get(key) is None else settings[key]
    if not isinstance(value, kind):
        raise Unreadable(path, f"has a {key!r} that is not {'a list' if kind is list else 'an object'}")
    return value


def _put(settings: Document, key: str, value: Document | list[Any]) -> None:
    """What doxa has emptied goes."""
    if value:
        settings[key] = value
    else:
        settings.pop(key, None)


def _handlers(entry: object) -> list[Any]:
    return entry["hooks"] if isinstance(entry, dict) and isinstance(entry.get("hooks"), list) else [entry]


def _command(handler: object) -> str:
    return str(handler.get("command", "")) if isinstance(handler, dict) else ""


def hook_commands(path: Path, text: str | None) -> list[str]:
    """Of a file's hooks that call `doxa hook`, whoever wrote them."""
    events = _member(path, parsed(path, text), "hooks", dict).values()
    handlers = (one for entries in events if isinstance(entries, list) for e in entries for one in _handlers(e))
    return [command for command in map(_command, handlers) if _ANY_HOOK.search(command)]


def _without_own(entry: Any) -> list[Any]:
    """The entry without doxa's handlers, unless nothing is left of it."""
    others = [handler for handler in _handlers(entry) if _OWN_HOOK not in _command(handler)]
    if others == _handlers(entry):
        return [entry]
    return [entry | {"hooks": others}] if others else []
