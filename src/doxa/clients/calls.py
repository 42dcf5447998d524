"""Reads what a tool call does, also where it is a patch in the form of `apply_patch`."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import structs

from doxa.clients import habits, shell
from doxa.clients.actions import Call, FileChange, FileRead, Purpose, Replacement, first_of
from doxa.patterns import deferred
from doxa.records import json_as

PATCH_START = "*** Begin Patch"
_FILE = deferred(r"^\*\*\* (Update|Add|Delete) File: (.+)\n?", re.MULTILINE)
_MOVE = deferred(r"\*\*\* Move to: (.+)\n")
_HUNK = deferred(r"^@@ ?(.*)\n", re.MULTILINE)
_END = deferred(r"^\*\*\* End ", re.MULTILINE)
MAX_SUBJECT_CHARS = 500
# In Codex's code mode the model's one tool runs JavaScript, which calls the other tools.
_NESTED_COMMAND = deferred(r'\bcmd"?: ?("(?:[^"\\\n]|\\.)*+")')
_NESTED_PATCH = deferred(r'"\*\*\* Begin Patch\\n(?:[^"\\\n]|\\.)*+"')
# An agent with no tools, such as mini-swe-agent, writes its command as a fenced block.
_FENCED_COMMAND = deferred(r"```(?:bash|sh|mswea_bash_command)\n(.*?)\n```\s*\Z", re.DOTALL)


def _patch_changes(patch: str, folder: str) -> tuple[FileChange, ...]:
    _, *fields = _FILE.split(patch)
    files = zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    return tuple(change for verb, path, body in files for change in _file_changes(verb, path.strip(), body, folder))


def _file_changes(verb: str, name: str, body: str, folder: str) -> Iterator[FileChange]:
    path, body = posixpath.join(folder, name), _END.split(body, maxsplit=1)[0]
    if verb == "Delete":
        yield FileChange(path=path, how="delete")
    elif verb == "Add":
        yield FileChange(path=path, how="write", text="".join(line[1:] + "\n" for line in _lines(body)))
    else:
        move = _MOVE.match(body)
        first, *rest = _HUNK.split(body[move.end() :] if move else body)
        hunks = zip(["", *rest[::2]], [first, *rest[1::2]], strict=True)
        replacements = tuple(_hunk(after, _lines(hunk)) for after, hunk in hunks if hunk.strip())
        # A hunk with no old lines does not say where it goes.
        is_placed = all(replacement.old for replacement in replacements)
        yield FileChange(path=path, how="edit" if is_placed else "touch", replacements=replacements)
        if move:
            yield FileChange(path=path, how="move", text=posixpath.join(folder, move[1].strip()))


def _hunk(after: str, lines: list[str]) -> Replacement:
    return Replacement(
        old="".join(line[1:] + "\n" for line in lines if not line.startswith("+")),
        new="".join(line[1:] + "\n" for line in lines if not line.startswith("-")),
        match="lines",
        after=after.strip(),
    )


def _lines(text: str) -> list[str]:
    return text.rstrip("\n").split("\n") if text.strip("\n") else []


# A call is read when its reply is archived, when the client sends it back, for the working memory and for excerpts.
@lru_cache(maxsize=64)
def read_call(tool: str, arguments: str) -> Call:
    """A tool that doxa does not know is judged by its arguments."""
    fields = json_as(dict[str, Any], arguments) or {}
    path, command = _text(first_of(fields, habits.PATH)), _command(first_of(fields, habits.COMMAND))
    folder = _text(first_of(fields, habits.FOLDER))
    # One editor tool may do several things, by its `command`.
    purpose = purpose_of(tool.rpartition("__")[2]) or (purpose_of(command) if path else "")
    purpose = purpose or ("edit" if path and _replacement(fields) else "run" if command else "")
    if purpose in ("edit", "run") and not path and (patch := _patch(purpose, arguments, fields, command)):
        changes = _patch_changes(patch, folder)
        return Call(purpose="edit", subject=changes[0].path if changes else "", changes=changes)
    if purpose == "run":
        nested = "; ".join(map(_unescaped, _NESTED_COMMAND.findall(arguments))) if not command else ""
        return shell.read((command or nested or arguments).strip(), folder)
    if purpose == "schedule":
        return Call(purpose=purpose, subject=_text(fields.get("prompt")).strip())
    call = Call(purpose=purpose, subject=path if purpose in ("read", "write", "edit") else "", arguments=fields)
    if path and purpose == "read":
        return structs.replace(call, reads=(_read(path, fields),))
    return structs.replace(call, changes=(_change(call),)) if path and purpose in ("write", "edit") else call


def fenced_command(reply: str) -> Call | None:
    """The command with which a reply ends, for an agent that has no tools."""
    found = _FENCED_COMMAND.search(reply)
    return shell.read(found[1].strip(), "") if found else None


def is_clients_own(tool: str) -> bool:
    """Whether it is a known tool of a client's. Any other, such as an MCP server's, may answer in any words."""
    return "__" not in tool and bool(purpose_of(tool))


def is_doxas_own(tool: str) -> bool:
    """Whether it is one of doxa's MCP tools whose results only repeat the memory."""
    return bool(re.fullmatch(r"(?:mcp__(?:plugin_\w+_)?doxa__|(?:mcp_)?doxa_|MCP:)(?:recall|brief|context|why)", tool))


def purpose_of(name: str) -> Purpose:
    return habits.PURPOSES.get(name[:40].lower().replace("_", "").replace("-", ""), "")


def _patch(purpose: str, arguments: str, fields: dict[str, Any], command: str) -> str:
    """The patch that a call applies, as free text, an argument, a command's input, or a string in code."""
    if PATCH_START not in arguments:
        return ""
    if purpose == "run" and "apply_patch" not in (command.partition(PATCH_START)[0] if command else arguments):
        return ""
    if not fields:
        return "\n".join(map(_unescaped, _NESTED_PATCH.findall(arguments))) if purpose == "run" else arguments
    return next((text for text in (command, *map(_text, fields.values())) if PATCH_START in text), "")


def _read(path: str, fields: dict[str, Any]) -> FileRead:
    first, count = first_of(fields, habits.FIRST_LINE), fields.get("limit")
    # Any other argument may ask for a part of the file.
    is_plain = fields.keys() <= {*habits.PATH, *habits.COMMAND, "limit"}
    return FileRead(
        path=path,
        first=max(first, 1) if isinstance(first, int) else 1 if is_plain else None,
        count=count if isinstance(count, int) else None,
    )


def _change(call: Call) -> FileChange:
    if call.purpose == "write":
        content = call.argument(habits.CONTENT)
        if isinstance(content, str):
            return FileChange(path=call.subject, how="write", text=content)
        return FileChange(path=call.subject, how="overwrite")
    listed = call.arguments.get("edits")
    edits = [_replacement(edit) for edit in (listed if isinstance(listed, list) else [call.arguments])]
    if not edits or None in edits:
        return FileChange(path=call.subject, how="touch")
    return FileChange(path=call.subject, how="edit", replacements=tuple(filter(None, edits)))


def _replacement(fields: object) -> Replacement | None:
    if not isinstance(fields, dict):
        return None
    old, new = first_of(fields, habits.OLD_TEXT), first_of(fields, habits.NEW_TEXT)
    if not (old and isinstance(old, str) and isinstance(new, str)):
        return None
    return Replacement(old=old, new=new, everywhere=first_of(fields, habits.EVERYWHERE) in (True, "true"))


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _unescaped(literal: str) -> str:
    return json_as(str, literal) or literal[1:-1]


def _command(value: object) -> str:
    match value:
        case str():
            return value
        case [str(), "-c" | "-lc", str(script)]:
            return script
        case list():
            return " ".join(map(str, value))
    return ""
