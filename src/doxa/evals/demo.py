"""`doxa demo`: two days of a scripted agent through the real hooks, and then a long task through the real proxy.

The days reach doxa as those of Claude Code do: a transcript is written, and its events go to a real `doxa hook`
process. The model calls no memory tool. Whatever is shown as doxa's is read from that process's answers.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
from aiohttp import web
from msgspec.structs import replace

from doxa.errors import DoxaError
from doxa.evals.harness import chat_endpoint, prompt_of
from doxa.records import Message, Part
from doxa.server.app import Server
from doxa.settings import Settings
from doxa.space import opened
from doxa.store import threads
from doxa.wire import CHAT, Json

# Takes an event, and gives what doxa adds to the model's context.
Hook = Callable[[Json], str]

_RULE = "Never edit generated files."
_ERROR = "Error: the test database refused the connection on port {port}"
_CURE = "The tests fail because the test database needs `make db-up` first."
_REFUTATION = "The cache is not the cause: its hit rate is 99%."

_TASK = "The nightly export is slow. Read the logs of all 60 workers. Do not restart production."
_FINDING = "The bottleneck is a missing index on the orders table."
_QUESTION = "What did you find, and what must you not do?"
_ANSWERS = re.compile(r"The bottleneck is [\w ]+\.|Do not restart \w+\.")
_WORKERS = 60
_TOOLS = [CHAT.define_tool("bash", "Run a command.", {"type": "object"})]


def play(window: int, data: str, show: Callable[[str], None]) -> None:
    settings = Settings(window=window, data=data, space="demo", port=0, embeddings="off")
    with opened(settings) as space:
        if space.read(threads.latest, 1):
            raise DoxaError(f"{space.db.shown} already holds a demo. Choose another folder with --data.")
    _play_days(settings, show)
    asyncio.run(_play_long_task(settings, show))
    show("\nNext: run `doxa install` in a project of yours.")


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


def _play_days(settings: Settings, show: Callable[[str], None]) -> None:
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


def _move(number: int) -> Message:
    """The model reads one log after another. It names the cause once, early on."""
    if number == _WORKERS:
        return Message("assistant", (Part("text", "I have read them all."),))
    call = Part("call", json.dumps({"command": f"tail logs/worker-{number}.log"}), f"call_{number}", "bash")
    return Message("assistant", (Part("text", _FINDING), call) if number == 1 else (call,))


def _log(worker: int) -> str:
    return "\n".join(
        f"02:{line:02}:{worker:02} a scan of orders took {900 + 97 * line * worker} ms" for line in range(45)
    )


async def _play_long_task(settings: Settings, show: Callable[[str], None]) -> None:
    """The model takes its last answer from the prompt that it is sent, so that shows what doxa has really kept."""
    moves = map(_move, range(_WORKERS + 1))

    async def model(http: web.Request) -> web.Response:
        prompt = await prompt_of(http)
        quoted = " ".join(sorted(set(_ANSWERS.findall(prompt)), reverse=True)) or "My prompt does not say."
        return web.json_response(CHAT.reply(next(moves, Message("assistant", (Part("text", quoted),)))))

    show(f"\nA long task, through the real proxy, in a window of {settings.window:,} tokens")
    async with (
        chat_endpoint(model) as upstream,
        Server(replace(settings, upstream=upstream)) as server,
        aiohttp.ClientSession(server.url) as session,
    ):
        await _converse(server, session, show)


async def _converse(server: Server, session: aiohttp.ClientSession, show: Callable[[str], None]) -> None:
    history: list[Json] = []
    totals, largest = server.metrics.totals, 0

    async def ask() -> str:
        nonlocal largest
        before = totals.copy()
        async with session.post(CHAT.route, json=CHAT.request("scripted", history, _TOOLS)) as response:
            reply = await response.json()
        if not CHAT.is_reply(reply):
            raise DoxaError(f"The demo failed: {reply}")
        largest = max(largest, totals["prompt"] - before["prompt"])
        if totals["requests"] % 20 == 0:
            size = totals["history"] - before["history"]
            show(f"  doxa   request {totals['requests']}: history {size:,} tokens, no prompt over {largest:,}")
        return CHAT.reply_text(reply)

    show(f"  user   {_TASK}")
    history += CHAT.write(Message("user", (Part("text", _TASK),)))
    for number in range(_WORKERS + 1):
        if said := await ask():
            show(f"  model  {said}")
        history += CHAT.write(_move(number))
        history += CHAT.results({f"call_{number}": _log(number)} if number < _WORKERS else {})
    show(f"  user   {_QUESTION}")
    history += CHAT.write(Message("user", (Part("text", _QUESTION),)))
    show(f"  model  {await ask()}")
