"""A made-up project with a past, whose conversations reach doxa through Claude Code's hooks, in process."""

import subprocess
from datetime import UTC, datetime, timedelta

from doxa.clients import CLIENTS
from doxa.context.recall import recall
from doxa.hooks.answer import answer
from tests.rig.offline import new_space
from tests.rig.sessions import Session


class Conversation(Session):
    def __init__(self, project, name, day, branch, **fields):
        super().__init__(project.home / f"{name}.jsonl")
        self.project, self.fields = project, {"cwd": str(project.folder), "gitBranch": branch} | fields
        self.start = datetime.fromisoformat(f"{day}T10:00+00:00") if day else datetime.now(UTC) - timedelta(seconds=9)

    def add(self, **record):
        time = self.start + timedelta(milliseconds=self.count)
        return super().add(**self.fields | {"timestamp": time.isoformat()} | record)

    def turn(self, request, outcome, *calls):
        """Each call is a tool, its output and its arguments."""
        self.user(request)
        for tool, output, arguments in calls:
            self.call(tool, output, **arguments)
        self.reply(outcome)
        self.told("Stop")
        return self

    def told(self, name, **fields):
        event = CLIENTS["claude"].event(self.event(name, cwd=str(self.project.folder), **fields))
        return answer(self.project.space, event).text

    def at_prompt(self, prompt):
        return self.told("UserPromptSubmit", prompt=prompt)

    def at_failure(self, command, output):
        return self.told("PostToolUseFailure", tool_name="Bash", tool_input={"command": command}, error=output)

    def at_start(self):
        return self.told("SessionStart", source="startup")

    @property
    def thread(self):
        return next(line for line in self.project.recall(self.path.stem).split("\n") if ", claude" in line).split(", ")[
            1
        ]


class Project:
    def __init__(self, home, location):
        self.home, self.folder, self.space, self._count = home, home / "shop", new_space(location), 0
        self.folder.mkdir()

    def conversation(self, day="", branch="main", **fields):
        self._count += 1
        return Conversation(self, f"session-{self._count}", day, branch, **fields)

    def recall(self, query, **options):
        return recall(self.space, query, folder=str(self.folder), **options).text('recall("{}")')

    def git(self, *arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.folder, text=True)


def run(command, output):
    return "Bash", output, {"command": command}


def edit(path):
    return (
        "Edit",
        "The file has been updated.",
        {"file_path": path, "old_string": "a = 1\nb = 2", "new_string": "a = 3"},
    )
