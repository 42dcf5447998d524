"""What is installed into a client: hooks, the MCP server and the skill, and what keeps those out of git.

A component's `edited` turns a file's text into the text with it, or without it. It knows its own entries by their
form, and leaves all others alone. A JSON or TOML file is written back in the style that it had.
"""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from doxa.clients import jsonc
from doxa.errors import DoxaError
from doxa.patterns import deferred
from doxa.text import hashed, to_bytes

Document = dict[str, Any]

# With -P, a file of the project's cannot stand in for one of Python's or doxa's.
RUN_DOXA = ("-P", "-m", "doxa")
# In seconds. `doxa hook` ends itself sooner.
HOOK_SECONDS = 15
# The MCP server's tool that answers hooks. No model is told of it.
HOOK_TOOL = "hook"
OWN_HOOK = f" {' '.join(RUN_DOXA)} hook "
_OWN_SERVER = f"{' '.join(RUN_DOXA)} mcp"
_COMMON_FIELDS = "hook_event_name session_id transcript_path cwd"
_RULE, _MARK = "mcp__doxa__*", f"mcp__doxa__{HOOK_TOOL}"
_ANY_HOOK = deferred(r"\bdoxa['\"]? hook\b")
_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'";&|<>])++"""
_OWN_COMMAND = deferred(rf"{OWN_HOOK}|(?:& )?{_WORD}{OWN_HOOK}{_WORD}(?: {_WORD})*")
_BOM = "\ufeff"
_SEAL = "Written by `doxa install`. An edited copy is neither updated nor removed."


class UsersOwn(Exception):
    """The user has written or changed this component, so it stays as it is."""


class _InSettings(Struct, frozen=True):
    """A component that is a part of a JSON or TOML file."""

    path: Path

    def edit(self, settings: Document, is_wanted: bool) -> None:
        raise NotImplementedError

    def edited(self, text: str | None, is_wanted: bool) -> str | None:
        """A new file starts as the component's `empty`, if it has one. A file that ends as that is removed."""
        with _named(self.path):
            settings, before, empty = _parsed(self.path, text), _parsed(self.path, text), getattr(self, "empty", {})
            self.edit(settings, is_wanted)
            _prune(settings, before)
            if settings == before:
                return text
            if self.path.suffix == ".toml":
                new = _toml_rewritten(_unstyled(text), settings)
                if _parsed(self.path, new) != settings:
                    raise ValueError("doxa could not change only its own entries")
            else:
                new = jsonc.rewritten(_unstyled(text) or "{}", settings if before else empty | settings).rstrip()
                if settings.items() <= empty.items() and new == jsonc.plain(new):
                    return None
        new = new.replace("\n", "\r\n") if "\r\n" in (old := text or "\n") else new
        return _BOM * old.startswith(_BOM) + new + old[len(old.rstrip()) :] if new else None


class Hooks(_InSettings, frozen=True):
    # The entry for each event: a handler, or a group with its handlers under "hooks".
    entries: dict[str, Document]
    empty: Document = {}
    # The client's other files whose hooks run beside these.
    beside: tuple[Path, ...] = ()
    allows_comments: bool = False
    name = "hooks"

    def edit(self, settings: Document, is_wanted: bool) -> None:
        events, wanted = _member(settings, "hooks", dict), self.entries if is_wanted else {}
        for event in [*(name for name in events if isinstance(events[name], list)), *wanted]:
            entries = _member(events, event, list)
            own = [_timed_as(entries, wanted[event])] if event in wanted else []
            if not own or own[0] not in entries:
                entries[:] = [rest for entry in entries for rest in _without_own(entry)] + own

    def commands(self, path: Path, text: str | None) -> list[str]:
        """In this file, or one beside it."""
        with _named(path):
            return _commands(_parsed(path, text, is_strict=not self.allows_comments))


class McpEntry(_InSettings, frozen=True):
    # The keys under which the client lists its MCP servers.
    keys: tuple[str, ...]
    entry: Document = {}
    empty: Document = {}
    name = "the MCP server"

    def edit(self, settings: Document, is_wanted: bool) -> None:
        servers = reduce(lambda outer, key: _member(outer, key, dict), self.keys, settings)
        entry = _member(servers, "doxa", dict)
        words = entry.get("args") or entry.get("command")
        if entry and not (isinstance(words, list) and _OWN_SERVER in " ".join(map(str, words))):
            raise UsersOwn
        if not is_wanted:
            del servers["doxa"]
        # What the user has set in it stays, but for what it runs.
        for key, value in self.entry.items() if is_wanted else ():
            if key in ("command", "args") or key not in entry:
                entry[key] = value
            elif isinstance(value, list):
                entry[key] += [one for one in value if one not in _member(entry, key, list)]

    def is_enabled(self, text: str | None) -> bool | None:
        """By its entry, or by a list beside the servers, as Claude Code's `/mcp` has. None if neither says."""
        with _named(self.path):
            around = reduce(lambda outer, key: _member(outer, key, dict), self.keys[:-1], _parsed(self.path, text))
            entry = _member(_member(around, self.keys[-1], dict), "doxa", dict)
            return False if "doxa" in _member(around, "disabledMcpServers", list) else entry.get("enabled")


class Permission(_InSettings, frozen=True):
    """A rule in Claude Code's settings. A second one, which allows nothing more, marks it as doxa's."""

    name = "permission to use doxa's tools"

    def edit(self, settings: Document, is_wanted: bool) -> None:
        rules = _member(_member(settings, "permissions", dict), "allow", list)
        # An earlier doxa wrote no mark, but it wrote hooks that the server answers.
        is_there = _RULE in rules and (_MARK in rules or OWN_HOOK in _commands(settings))
        if is_wanted:
            rules += [_RULE] * (not is_there) + [_MARK] * (_MARK not in rules)
        else:
            # The user may have the same rule, before doxa's.
            own = max(place for place, rule in enumerate(rules) if rule == _RULE) if is_there else None
            rules[:] = [rule for place, rule in enumerate(rules) if place != own and rule != _MARK]


class Setting(_InSettings, frozen=True):
    """A key that the user has not set. An odd value marks it as doxa's."""

    name: str
    key: str
    value: int

    def edit(self, settings: Document, is_wanted: bool) -> None:
        if is_wanted:
            settings.setdefault(self.key, self.value)
        elif settings.get(self.key) == self.value:
            del settings[self.key]


class Exclusion(Struct, frozen=True):
    """Lines in one of git's files of ignored paths."""

    path: Path
    lines: str
    name = "lines that keep doxa's files out of `git status`"

    def edited(self, text: str | None, is_wanted: bool) -> str | None:
        # An earlier doxa wrote them once more for each worktree, under its name.
        text = re.sub(r"(?m)^(# doxa, for \w+) in [^\r\n]*", r"\1", text or "")
        rest, count = re.subn(r"\r?\n".join(map(re.escape, self.lines.split("\n"))), "", text)
        if is_wanted and count == 1:
            return text
        return rest + "\n" * (rest[-1:] not in ("", "\n")) + self.lines if is_wanted else rest or None


class WholeFile(Struct, frozen=True):
    """Its last line is a comment with a digest of the rest, which shows whether the user has edited it."""

    path: Path
    name: str
    # Its text is this opening, and then some of doxa's own files.
    parts: tuple[str, ...]
    opening: str = ""

    def edited(self, text: str | None, is_wanted: bool) -> str | None:
        if text is not None:
            lines = text.replace("\r\n", "\n").splitlines(keepends=True)
            if "".join(lines) != self._sealed("".join(lines[:-1])):
                raise UsersOwn
        texts = ((Path(__file__).parents[1] / part).read_text("utf-8") for part in self.parts)
        return self._sealed(self.opening + "\n".join(texts)) if is_wanted else None

    def commands(self, path: Path, text: str | None) -> list[str]:
        """A plugin's first line names its hook's."""
        found = re.match(r"const HOOK = (.*);", text or "")
        return [] if text is None else [shlex.join(json.loads(found[1])) if found else ""]

    def _sealed(self, text: str) -> str:
        seal = f"{_SEAL} {hashed(to_bytes(text), 4).hex()}"
        return f"{text}<!-- {seal} -->\n" if self.path.suffix == ".md" else f"{text}// {seal}\n"


Component = Hooks | McpEntry | Permission | Setting | Exclusion | WholeFile


class Folder(NamedTuple):
    """One of a client's own. It is `inside` the folder that a variable names, or else the `usual` one in the home."""

    variable: str
    usual: str
    inside: str = ""

    @property
    def path(self) -> Path:
        return Path(os.environ.get(self.variable) or Path.home() / self.usual) / self.inside


class Scope(NamedTuple):
    # The project's checkout. None stands for all of the user's projects.
    project: Path | None
    # Where the project is a git worktree, its repository's main checkout.
    main_checkout: Path | None = None
    # False where the user has set up a server named doxa by hand. It may answer no hooks, and have tools that erase.
    has_server: bool = True
    # The interpreter that runs doxa, if not by the name that this process has for it.
    python: str = ""
    # The variables that move the clients' homes, where the server looks for past conversations.
    home_variables: tuple[str, ...] = ()

    @property
    def shared_skills(self) -> Path:
        """Several clients read this folder, and warn of a skill that is in their own as well."""
        return (self.project or Path.home()) / ".agents/skills"

    def hook(self, client: str) -> Document:
        return self._doxa("hook", client)

    def server(self, folder: str = ".") -> Document:
        return self._doxa("mcp", "--tools", "small", "--project", folder)

    def hook_for_a_shell(self, client: str, by_powershell: bool = True) -> Document:
        """On Windows it goes to PowerShell, which takes a quoted program for a mere text, or else to cmd.exe."""
        words = _words(self.hook(client))
        if sys.platform != "win32":
            return {"command": shlex.join(words)}
        line = " ".join(word if re.fullmatch(r"[\w:\\.-]+", word) else f'"{word}"' for word in words)
        return {"command": f"& {line}" if by_powershell and line.startswith('"') else line}

    def server_hooks(self, client: str, events: Mapping[str, str]) -> dict[str, Document]:
        """Hooks that the running MCP server answers. Each is sent the common fields, and those that its event names."""

        def handler(names: str) -> Document:
            fields = {name: f"${{{name}}}" for name in f"{_COMMON_FIELDS} {names}".split()}
            sent = {"client": client, "scope": "project" if self.project else "user"} | fields
            return {"type": "mcp_tool", "server": "doxa", "tool": HOOK_TOOL, "input": sent, "timeout": HOOK_SECONDS}

        return {event: {"hooks": [handler(names)]} for event, names in events.items() if self.has_server}

    def plugin(self, path: Path, client: str) -> WholeFile:
        """For a client that runs JavaScript in its own process."""
        hook, server = (json.dumps(_words(command)) for command in (self.hook(client), self.server()))
        commands = f"const HOOK = {hook};\nconst SERVER = {server};\n\n"
        return WholeFile(path, "hooks and the MCP server", ("clients/plugin.js", f"clients/{client}.js"), commands)

    def _doxa(self, *words: str) -> Document:
        arguments = [*RUN_DOXA, *words, *([] if self.project else ["--user"])]
        return {"command": self.python or sys.executable, "args": arguments}


class Layout(NamedTuple):
    hooks: Hooks | WholeFile
    # What gives the model its tools, unless the hooks are a plugin that does.
    tools: tuple[McpEntry | Permission | Setting, ...]
    skill_folder: Path
    # What is left for the user to do.
    next_step: str
    # What an earlier installation may have added that is not to stay.
    outdated: Sequence[Component] = ()

    @property
    def components(self) -> tuple[Component, ...]:
        """The tools come first, since `Permission` looks at the hooks as they were."""
        return *self.tools, self.hooks, WholeFile(self.skill_folder / "doxa/SKILL.md", "the skill", ("skill/SKILL.md",))


def command_hooks(events: Iterable[str], command: Document, timeout: int = HOOK_SECONDS) -> dict[str, Document]:
    """Hooks that each start `doxa hook`."""
    return {event: {"hooks": [{"type": "command", **command, "timeout": timeout}]} for event in events}


def is_own(command: str) -> bool:
    """Whether a hook's command is as doxa wrote it. One that the user has put anything around is theirs."""
    return bool(_OWN_COMMAND.fullmatch(command))


def _member(settings: Document, key: str, kind: type) -> Any:
    """One that is missing is added."""
    if settings.get(key) is None:
        settings[key] = kind()
    if not isinstance(settings[key], kind):
        raise ValueError(f"it has a {key!r} that is not {'a list' if kind is list else 'an object'}")
    return settings[key]


def _prune(settings: Document, before: Document) -> None:
    """What doxa has emptied goes, and so does what it has added and left empty."""
    for key in settings.keys() & _changed(before, settings):
        if isinstance(settings[key], dict):
            _prune(settings[key], before.get(key) or {})
        if settings[key] in ({}, []) and settings[key] != before.get(key):
            del settings[key]


def _changed(old: Document, new: Document) -> list[str]:
    return [key for key in old | new if old.get(key) != new.get(key)]


def _commands(settings: Document) -> list[str]:
    """Of the hooks that call `doxa hook`, whoever wrote them."""
    events = (entries for entries in _member(settings, "hooks", dict).values() if isinstance(entries, list))
    commands = (_command(handler) for entries in events for entry in entries for handler in _handlers(entry))
    return list(filter(_ANY_HOOK.search, commands))


def _handlers(entry: object) -> list[Any]:
    return entry["hooks"] if isinstance(entry, dict) and isinstance(entry.get("hooks"), list) else [entry]


def _command(handler: object) -> str:
    """A call of the server's tool stands for doxa's own command."""
    if not isinstance(handler, dict):
        return ""
    if (handler.get("server"), handler.get("tool")) == ("doxa", HOOK_TOOL):
        return OWN_HOOK
    return shlex.join(map(str, _words(handler))) if handler.get("args") else str(handler.get("command", ""))


def _words(command: Document) -> list[Any]:
    return [command.get("command", ""), *(command["args"] if isinstance(command.get("args"), list) else ())]


def _timed_as(entries: list[Any], new: Document) -> Document:
    """With the timeout of doxa's handler among these entries, if the user has changed that."""
    own = (handler for entry in entries for handler in _handlers(entry) if is_own(_command(handler)))
    edited = [{"timeout": one["timeout"]} for one in own if one.get("timeout", HOOK_SECONDS) != HOOK_SECONDS]
    handlers = [handler | (edited[0] if edited else {}) for handler in _handlers(new)]
    return new | {"hooks": handlers} if "hooks" in new else handlers[0]


def _without_own(entry: Any) -> list[Any]:
    """The entry without doxa's handlers, unless nothing is left of it."""
    others = [handler for handler in _handlers(entry) if not is_own(_command(handler))]
    if others == _handlers(entry):
        return [entry]
    return [entry | {"hooks": others}] if others else []


def _parsed(path: Path, text: str | None, is_strict: bool = False) -> Document:
    if path.suffix == ".toml":
        import tomlkit

        return tomlkit.parse(_unstyled(text)).unwrap()
    if not isinstance(settings := jsonc.loads(_unstyled(text), is_strict), dict):
        raise ValueError("it is not a JSON object")
    return settings


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        form, cause = path.suffix[1:].upper(), "it is not UTF-8" if isinstance(error, UnicodeError) else error
        raise DoxaError(f"{path} cannot be used as {form} settings ({cause}). Mend that file, and try again.") from None


def _toml_rewritten(text: str, settings: Document) -> str:
    """A new value opens the file, and a new or changed table ends it. So no comment is parted from what it is about."""
    import tomlkit

    document, values, tables = tomlkit.parse(text), Document(), Document()
    for key in _changed(before := document.unwrap(), settings):
        if key not in settings:
            del document[key]
        elif not isinstance(settings[key], dict):
            values[key] = settings[key]
        else:
            table, names = document.get(key, {}), _changed(before.get(key, {}), settings[key])
            for name in table.keys() & names:
                del table[name]
            place = table if isinstance(table, tomlkit.items.InlineTable) else tables.setdefault(key, {})
            place.update({name: settings[key][name] for name in names if name in settings[key]})
    rest = _with_comments_of(text, tomlkit.dumps(document)).strip()
    # An editor looks for this directive in the first line.
    schema = rest.partition("\n")[0] * rest.startswith("#:schema")
    added = tomlkit.dumps({key: table for key, table in tables.items() if table})
    opening = "\n".join(filter(None, (schema, tomlkit.dumps(values).strip(), rest.removeprefix(schema).strip())))
    return f"{opening}\n\n{added}".strip()


def _with_comments_of(old: str, new: str) -> str:
    """tomlkit counts the comments above a table, or at the file's end, to the table before, and drops them with it."""
    for comments, below in re.findall(r"(?m)((?:^[ \t]*#.*\n+)+)(.*)", old + "\n"):
        if comments.strip() not in new:
            above, header, rest = new.partition(below) if below.startswith("[") else (new, "", "")
            new = above + comments + header + rest
    return new


def _unstyled(text: str | None) -> str:
    return (text or "").encode().decode("utf-8-sig").replace("\r\n", "\n")
