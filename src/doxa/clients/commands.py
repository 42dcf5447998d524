"""Splits a shell script into simple commands. It runs nothing, and expands nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_WORD = r"""(?:[^\s'"\\;&|<>()$`]|\\.|'[^']*'|"(?:[^"\\]|\\.)*+"|\$\([^()]*\)|`[^`]*`|\$)++"""
_TOKEN = re.compile(
    rf"(?P<skip>[ \t]+|\\\n|#[^\n]*)|(?P<redirection>[0-9&]?(?:<<<|<<-?|>>|>&|>\|?|<))[ \t]*(?P<target>{_WORD})?"
    rf"|(?P<operator>&&|\|\||[;&|()\n])|(?P<word>{_WORD})|.",
    re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)""", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\(["\\$`])')
# Words that only lead up to the program that does the work.
_LEADING = re.compile(r"\w+=.*|sudo|time|env|nice|command|exec|npx|bunx|uvx|do|then|else|\{|!", re.DOTALL)
_RUNNERS = (["uv", "run"], ["poetry", "run"], ["pnpm", "exec"], ["bundle", "exec"], ["python", "-m"], ["python3", "-m"])
_MOST_COMMANDS = 200


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    # The files that its output goes to, each with whether it is appended.
    outputs: list[tuple[str, bool]] = field(default_factory=list)
    # A here-document, and whether the shell leaves it as it is written.
    document: str | None = None
    is_literal: bool = False
    # Whether it reads the output of the command before it.
    is_piped: bool = False

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def flags(self) -> list[str]:
        return [word for word in self.words[1:] if word.startswith("-")]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if word and not word.startswith("-")]


def split(script: str) -> list[Command]:
    commands = [command for command in _commands(script) if command.words or command.outputs]
    for command in commands:
        while command.words and (_LEADING.fullmatch(command.words[0]) or command.words[:2] in _RUNNERS):
            del command.words[: 2 if command.words[:2] in _RUNNERS else 1]
        if command.program == "timeout":
            del command.words[:2]
    return commands


def _commands(script: str) -> Iterator[Command]:
    command, position, count = Command(), 0, 0
    awaiting_document: list[tuple[Command, str]] = []
    while count < _MOST_COMMANDS and (token := _TOKEN.match(script, position)):
        position, redirection, target = token.end(), token["redirection"] or "", token["target"] or ""
        if token["word"]:
            command.words.append(_unquoted(token["word"]))
        elif redirection in ("<<", "<<-"):
            awaiting_document.append((command, target))
        elif ">" in redirection and not redirection.endswith("&") and target:
            command.outputs.append((_unquoted(target), ">>" in redirection))
        elif token["operator"]:
            while token["operator"] == "\n" and awaiting_document:
                position = _read_document(*awaiting_document.pop(0), script, position)
            yield command
            command, count = Command(is_piped=token["operator"] == "|"), count + bool(command.words)
    yield command


def _read_document(command: Command, delimiter: str, script: str, start: int) -> int:
    """Gives the position after it."""
    end = re.compile(rf"^\t*{re.escape(_unquoted(delimiter))}$", re.MULTILINE).search(script, start)
    command.document = script[start : end.start() if end else None]
    command.is_literal = _unquoted(delimiter) != delimiter or not re.search(r"[$`\\]", command.document)
    return end.end() if end else len(script)


def _unquoted(word: str) -> str:
    return _QUOTED.sub(lambda part: part[1] or part[3] or _ESCAPE_IN_QUOTES.sub(r"\1", part[2] or ""), word)
