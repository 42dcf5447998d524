"""The three things that are installed. Each turns a file's text into the text with it, or without it.

No record of an installation is kept. Each component knows its own entries by their form, and leaves all others alone.
"""

import re
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import Any

from doxa.hooks.install.documents import Document, Unreadable, edited, parsed, text_of

# With -P, a file of the project's cannot stand in for one of Python's or doxa's.
RUN_DOXA = ("-P", "-m", "doxa")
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

    def is_set_up(self) -> bool:
        return any(_commands(path, text_of(path)) for path in (self.path, *self.beside))

    def added(self, text: str | None) -> str | None:
        by_hand = [command for command in _commands(self.path, text) if _OWN_HOOK not in command]
        if by_hand or any(_commands(path, text_of(path)) for path in self.beside):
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
    text: str

    def is_set_up(self) -> bool:
        return self.path.is_file()

    def added(self, text: str | None) -> str | None:
        self._check(text)
        return self._sealed(self.text)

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


def _commands(path: Path, text: str | None) -> list[str]:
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
