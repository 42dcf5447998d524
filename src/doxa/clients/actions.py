"""What a call does, in no client's terms."""

from typing import Any, Literal

from msgspec import Struct

from doxa.records import Action
from doxa.text import placed

Purpose = Literal[
    "", "read", "write", "edit", "run", "to-do list", "add task", "update task", "submit plan", "question", "skill",
    "poll", "stop", "schedule",
]  # fmt: skip

# Stands for a path where a command may change files that it does not name.
ANY_FILE = "*"


class FileRead(Struct, frozen=True, kw_only=True):
    path: str
    # The number of the first line, where that is known, and how many lines were asked for.
    first: int | None = 1
    count: int | None = None
    is_numbered: bool = False


class Replacement(Struct, frozen=True, kw_only=True):
    """`text` must occur once, unless `everywhere`. `lines` is a patch's hunk, and `pattern` a substitution of sed."""

    old: str
    new: str
    match: Literal["text", "lines", "pattern"] = "text"
    everywhere: bool = False
    # For a hunk: a line that stands before it.
    after: str = ""


class FileChange(Struct, frozen=True, kw_only=True):
    """`touch` changes a part in a way that doxa cannot follow, and `overwrite` all of it. A path may be a glob."""

    path: str
    how: Literal["write", "append", "edit", "touch", "overwrite", "delete", "move"]
    # What is written or appended, or where the file moves to.
    text: str = ""
    replacements: tuple[Replacement, ...] = ()


class Call(Struct, frozen=True, kw_only=True):
    purpose: Purpose = ""
    # A path, a command, or a prompt that is scheduled.
    subject: str = ""
    # Where the output is nothing but the text of files: which ones, in order.
    reads: tuple[FileRead, ...] = ()
    changes: tuple[FileChange, ...] = ()
    # Files that a script may have changed without showing how, and the folder that it ends in if it changes that.
    suspects: tuple[str, ...] = ()
    ends_in: str = ""
    # The folder of the last command that does more than look, where the call names it.
    runs_in: str = ""
    arguments: dict[str, Any] = {}

    @property
    def action(self) -> Action:
        return self.purpose if self.purpose in ("read", "write", "edit", "run") else ""

    def folder_from(self, folder: str) -> str:
        """Where it ran, having begun in this folder. Empty if that is not known."""
        return "" if "$" in self.runs_in or not (folder or self.runs_in) else placed(folder, self.runs_in)

    def argument(self, names: tuple[str, ...]) -> Any:
        return first_of(self.arguments, names)


def first_of(fields: dict[str, Any], names: tuple[str, ...]) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)
