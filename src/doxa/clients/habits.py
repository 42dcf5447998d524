"""The habits of all clients together: their tools, the names of those tools' arguments, and their patterns."""

import re
from functools import cache

from doxa.clients import CLIENTS, GENERIC
from doxa.clients.client import Habit

_ALL = (*CLIENTS.values(), GENERIC)
PURPOSES = {name: purpose for client in _ALL for purpose, names in client.tools.items() for name in names.split()}

# The names under which tools take an argument.
PATH = ("path", "file_path", "filePath", "filename", "file_name", "file", "notebook_path", "target_file")
COMMAND = ("command", "cmd", "commands")
FOLDER = ("workdir", "cwd", "working_directory")
CONTENT = ("content", "file_text", "contents", "text")
OLD_TEXT = ("old_string", "oldString", "oldText", "old_text", "old_str", "old", "search")
NEW_TEXT = ("new_string", "newString", "newText", "new_text", "new_str", "new", "replace")
EVERYWHERE = ("replace_all", "replaceAll", "replace-all")
FIRST_LINE = ("offset", "start_line", "startLine", "line_number")
ITEMS = ("todos", "plan", "items", "tasks")
ITEM_TEXT = ("content", "step", "subject", "title", "text", "description")
JOB = ("session_id", "task_id", "taskId", "bash_id", "shell_id")
CLOSED_STATUSES = ("completed", "complete", "done", "cancelled", "canceled", "deleted")
LINE_NUMBER = r" *(\d+)(?:\t|→|: |\| |:$|$)"

# A setup text holds until the next of its kind. The kinds come in their order of right to the room.
SETUP_KINDS = (
    "mode", "mode, said again", "auto mode", "environment", "change of environment", "instructions",
    "instructions of {}", "permissions", "date", "skill {}", "deferred tools {}", "agents", "skills", "{} instructions",
)  # fmt: skip
# Kinds that a newer text of this kind ends as well.
ENDS_TOO = {"mode": ("mode, said again",), "environment": ("change of environment",)}


@cache
def pattern(habit: Habit) -> re.Pattern[str]:
    return re.compile("|".join(client.habits[habit] for client in _ALL if habit in client.habits))


@cache
def setup_pattern(kind: str) -> re.Pattern[str]:
    return re.compile("|".join(client.setup[kind] for client in _ALL if kind in client.setup))


def without_nonce(system: str) -> str:
    return system[found.end() :] if (found := pattern("nonce").match(system)) else system


def group(found: re.Match[str] | None) -> str:
    """Each client's part of a pattern has its own group. This is the text of the one that matched."""
    return found[found.lastindex] if found and found.lastindex else ""
