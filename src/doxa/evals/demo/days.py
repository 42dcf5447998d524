"""The demo's first part: two days of a scripted agent, which reach doxa as those of Claude Code do.

It writes a transcript, and sends its events to a real `doxa hook` process. The model calls no memory tool. Whatever is
shown as doxa's is read from that process's answers.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from doxa.errors import DoxaError
from doxa.settings import Settings
from doxa.wire import Json

# Takes an event, and gives what doxa adds to the model's context.
Hook = Callable[[Json], str]

_RULE = "Never edit generated files."
_ERROR = "Error: the test database refused the connection on port {port}"
_CURE = "The tests fail because the test database needs `make db-up` first."
_REFUTATION = "The cache is not the cause: its hit rate is 99%."


class _Conversation:
    def __init__(self, hook: Hook, folder: Path, days_ago: int, show: Callable[[str], None]) -> None:
        self._hook, self._folder, self._show = hook, folder, show
        self._session, self._ago, self._records = f"demo-{days_ago}", timedelta(days_ago), 0
        self._transcript = folder / f"{self._session}.jsonl"

    def start(self, expected: str = "") -> None:
        self._event("SessionStart", expected, source="startup")

    def user(self, text: str, expected: str = "") -> None:
        self._show(f"  user   {text}")
        self._write("user", {"type": "text", "text": text})
        self._event("UserPromptSubmit", expected, prompt=text)

    def model(self, text: str) -> None:
        self._show(f"  model  {text}")
        self._write("assistant", {"type": "text", "text": text})

    def run(self, command: str, output: str, fails: bool = False, expected: str = "") -> None:
        """Only a failure is shown."""
        call, arguments = f"{self._session}-call-{self._records}", {"command": command}
        self._write("assistant", {"type": "tool_use", "id": call, "name": "Bash", "input": arguments})
        if fails:
            self._show(f"  shell  {command} → {output}")
            self._event("PostToolUseFailure", expected, tool_name="Bash", tool_input=arguments, error=output)
        self._write("user", {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": fails})

    def stop(self) -> None:
        self._event("Stop", "")

    def _write(self, role: str, part: Json) -> None:
        parent, self._records = f"{self._session}-{self._records}" if self._records else None, self._records + 1
        record = {
            "type": role,
            "sessionId": self._session,
            "uuid": f"{self._session}-{self._records}",
            "parentUuid": parent,
            "timestamp": (datetime.now(UTC) - self._ago).isoformat(),
            "gitBranch": "main",
            "message": {"role": role, "content": [part]},
        }
        with self._transcript.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def _event(self, name: str, expected: str, **fields: object) -> None:
        """Of doxa's answer, it shows the line with the `expected` words, and the heading above that."""
        place = {"session_id": self._session, "transcript_path": str(self._transcript), "cwd": str(self._folder)}
        added = self._hook({"hook_event_name": name, **place, **fields})
        if expected not in added:
            raise DoxaError(f"The demo's {name} hook did not bring back {expected!r}. Please report this.")
        if expected:
            before = added[: added.index(expected)]
            heading = before[before.rindex("## ") + 3 :].partition("\n")[0]
            line = added[before.rindex("\n") + 1 :].partition("\n")[0]
            self._show(f"  doxa   {heading}:\n           {line}")


def play(settings: Settings, show: Callable[[str], None]) -> None:
    show("The model is scripted, and calls no memory tool. doxa's lines are taken from its real hooks' answers.")
    with TemporaryDirectory() as folder, _hook_process(Path(folder), settings) as hook:
        show("\nLast week")
        _first_day(_Conversation(hook, Path(folder), 7, show))
        show("\nToday, in a new conversation")
        _later_day(_Conversation(hook, Path(folder), 0, show))


def _first_day(day: _Conversation) -> None:
    day.start()
    day.user(f"Checkout is slow. Find out why. {_RULE}")
    day.run("make test", _ERROR.format(port=5432), fails=True)
    day.model(_CURE)
    day.run("make db-up", "Started.")
    day.run("make test", "48 passed")
    day.run("./cache-stats", "hits 99012, misses 988")
    day.model(f"{_REFUTATION} The culprit is the pool.")
    day.stop()


def _later_day(day: _Conversation) -> None:
    day.start(expected=_RULE)
    day.user("Add a coupon field to the order form.")
    day.run("make test", _ERROR.format(port=6543), fails=True, expected="db-up")
    day.run("make db-up", "Started.")
    day.run("make test", "49 passed")
    day.user("Checkout is slow again. Maybe it's the cache?", expected=_REFUTATION)
    day.stop()


@contextmanager
def _hook_process(folder: Path, settings: Settings) -> Iterator[Hook]:
    """It has folders of its own, so the user's settings have no say, and nothing is left behind."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("DOXA_", "XDG_", "CLAUDE_"))}
    command = [sys.executable, "-P", "-m", "doxa", "hook", "claude", "--lines"]
    command += ["--data", settings.data, "--space", settings.space]
    environment = inherited | {f"XDG_{kind}_HOME": str(folder / kind) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True
    ) as process:

        def hook(event: Json) -> str:
            assert process.stdin and process.stdout
            print(json.dumps(event), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline() or "{}")
            return str(answer.get("hookSpecificOutput", {}).get("additionalContext", ""))

        yield hook
