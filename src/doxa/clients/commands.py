"""Splits a shell script into simple commands. It runs nothing, and expands nothing."""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct, field
from msgspec.structs import replace

from doxa.patterns import deferred

_WORD = r"""(?:[^\s'"\\;&|<>()$`]|\\.|'[^']*'|"(?:[^"\\]|\\.)*+"|\$\([^()]*\)|`[^`]*`|\$)++"""
_TOKEN = deferred(
    rf"(?P<skip>[ \t]+|\\\n|#[^\n]*)|(?P<redirection>[0-9&]?(?:<<<|<<-?|>>|>&|>\|?|<))[ \t]*(?P<target>{_WORD})?"
    rf"|(?P<operator>&&|\|\||[;&|()\n])|(?P<word>{_WORD})|.",
    re.DOTALL,
)
_QUOTED = deferred(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)""", re.DOTALL)
_ESCAPE_IN_QUOTES = deferred(r'\\(["\\$`])')
# Words that only lead up to the program that does the work.
_LEADING = deferred(
    r"\w+=.*|sudo|time|env|nice|command|exec|npx|bunx|uvx|if|elif|while|until|do|then|else|!", re.DOTALL
)
_RUNNERS = (["uv", "run"], ["poetry", "run"], ["pnpm", "exec"], ["bundle", "exec"], ["python", "-m"], ["python3", "-m"])
_MOST_COMMANDS, _DEEPEST = 200, 3
SHELLS = frozenset(("sh", "bash", "zsh", "dash", "ksh"))
_BRANCHES, _ENDS = ("if", "for", "while", "until", "case", "function"), ("fi", "done", "esac", "}", ")")
# These say so in their output when they fail. Any other program may fail in silence, and stop a chain of `&&`.
_DEPENDABLE = ("cd", "mkdir", "cat", "tee", "sed", "echo", "printf", "cp", "mv", "rm", "touch", "chmod", "export", "nl")


class Command(Struct):
    words: list[str] = field(default_factory=list)
    # The files that its output goes to, each with whether it is appended.
    outputs: list[tuple[str, bool]] = field(default_factory=list)
    # A here-document, and whether the shell leaves it as it is written.
    document: str | None = None
    is_literal: bool = False
    # The operator before it, such as `|` or `&&`.
    after: str = ""
    # Whether it has run, if the script as a whole has succeeded.
    is_certain: bool = True

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def flags(self) -> list[str]:
        return [word for word in self.words[1:] if word.startswith("-")]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if word and not word.startswith("-")]


# A script is read when it is archived, and again when its turn is drawn. Many recur.
@lru_cache(maxsize=1024)
def split(script: str, depth: int = 0) -> list[Command]:
    """A subshell's `(` and `)` count as commands, and so enclose those of a script that is handed to a shell."""
    commands: list[Command] = []
    for command in _with_certainty([one for one in list(_commands(script)) if one.words or one.outputs]):
        while command.words and (_LEADING.fullmatch(command.words[0]) or command.words[:2] in _RUNNERS):
            del command.words[: 2 if command.words[:2] in _RUNNERS else 1]
        if command.program == "timeout":
            del command.words[:2]
        if depth < _DEEPEST and not command.outputs and (inner := _inner_script(command)):
            inside = [Command(["("]), *split(inner, depth + 1), Command([")"])]
            commands += (replace(one, is_certain=one.is_certain and command.is_certain) for one in inside)
        elif command.words or command.outputs:
            commands.append(command)
    return commands


def _inner_script(command: Command) -> str | None:
    if command.program in SHELLS and any(re.fullmatch(r"-[a-z]*c", flag) for flag in command.flags):
        return next(iter(command.operands), None)
    return command.document if command.program in SHELLS and not command.operands and command.is_literal else None


def _with_certainty(commands: list[Command]) -> Iterator[Command]:
    """A command may not have run if it is in a branch or a loop, follows a test, or follows a way out."""
    blocks, is_guarded, may_have_left = list[bool](), False, False
    for command, following in zip(commands, [*commands[1:], Command()], strict=False):
        is_guarded = command.after == "||" or (is_guarded and command.after in ("&&", "|"))
        command.is_certain = all(blocks) and not (is_guarded or may_have_left or following.after == "&")
        first = next((word for word in command.words if word not in ("then", "do", "else")), "")
        if first in (*_BRANCHES, "{", "("):
            blocks.append(command.is_certain and first not in _BRANCHES)
        elif first in _ENDS and blocks:
            blocks.pop()
        # After `name()`, nothing tells when a function's body runs.
        may_have_left = may_have_left or first in ("exit", "return") or [first, *following.words] == ["(", ")"]
        is_guarded = is_guarded or first not in _DEPENDABLE
        if first not in ("{", "}", "fi", "done", "esac", "for", "case"):
            yield command


def _commands(script: str) -> Iterator[Command]:
    command, position, count = Command(), 0, 0
    awaiting_document: list[tuple[Command, str, bool]] = []
    while token := _TOKEN.match(script, position):
        position, redirection, target = token.end(), token["redirection"] or "", token["target"] or ""
        operator = token["operator"] or ("{" if token["word"] == "{" and not command.words else "")
        if count >= _MOST_COMMANDS:
            # The rest may do anything, as a script that is not shown may.
            command = Command(["sh", "-"])
            break
        if operator:
            while operator == "\n" and awaiting_document:
                position = _read_document(*awaiting_document.pop(0), script, position)
            is_empty = not (command.words or command.outputs)
            yield command
            if operator in "(){":
                yield Command([operator], after=command.after if is_empty else "")
            # A line may end in `&&` or `|`.
            after = command.after if is_empty and operator == "\n" else operator
            command, count = Command(after=after), count + (not is_empty or operator in "({")
        elif token["word"]:
            command.words.append(_unquoted(token["word"]))
        elif redirection in ("<<", "<<-"):
            awaiting_document.append((command, target, redirection == "<<-"))
        elif ">" in redirection and not redirection.endswith("&") and target:
            command.outputs.append((_unquoted(target), ">>" in redirection))
    yield command


def _read_document(command: Command, delimiter: str, strips_tabs: bool, script: str, start: int) -> int:
    """Gives the position after it."""
    end = re.compile(rf"^\t*{re.escape(_unquoted(delimiter))}$", re.MULTILINE).search(script, start)
    command.document = script[start : end.start() if end else None]
    command.document = re.sub(r"(?m)^\t+", "", command.document) if strips_tabs else command.document
    command.is_literal = _unquoted(delimiter) != delimiter or not re.search(r"[$`\\]", command.document)
    return end.end() if end else len(script)


def _unquoted(word: str) -> str:
    return _QUOTED.sub(lambda part: part[1] or part[3] or _ESCAPE_IN_QUOTES.sub(r"\1", part[2] or ""), word)
