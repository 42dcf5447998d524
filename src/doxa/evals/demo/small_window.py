"""The demo's second part: a long task through the real proxy.

The scripted model takes its last answer from the prompt that it is sent, so that shows what doxa has really kept.
"""

import json
import re
from collections.abc import Callable
from dataclasses import replace

import aiohttp
from aiohttp import web

from doxa.errors import DoxaError
from doxa.evals.harness import chat_endpoint
from doxa.records import Message, Part
from doxa.server.app import Server
from doxa.settings import Settings
from doxa.wire import CHAT, Json

_TASK = "The nightly export is slow. Read the logs of all 60 workers. Do not restart production."
_FINDING = "The bottleneck is a missing index on the orders table."
_QUESTION = "What did you find, and what must you not do?"
_ANSWERS = re.compile(r"The bottleneck is [\w ]+\.|Do not restart \w+\.")
_WORKERS = 60
_TOOLS = [CHAT.define_tool("bash", "Run a command.", {"type": "object"})]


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


async def play(settings: Settings, show: Callable[[str], None]) -> None:
    moves = map(_move, range(_WORKERS + 1))

    async def model(http: web.Request) -> web.Response:
        prompt = "\n".join(part.text for item in CHAT.parse(await http.read()).items for part in CHAT.read(item).parts)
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
