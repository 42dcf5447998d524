"""A tour: a scripted agent and a scripted model investigate a slow checkout through the real proxy.

Only the two ends are scripted. The model answers from nothing but the prompt that it is sent, so each claim that the
tour prints is read off what doxa really did.
"""

import json
import random
import re
from collections.abc import Callable, Iterator

import aiohttp
from aiohttp import web

from doxa.errors import DoxaError
from doxa.evals.harness import chat_endpoint
from doxa.records import Message, Part
from doxa.server.app import Server
from doxa.settings import Settings
from doxa.wire import CHAT, Json

_SERVICES = 60
_CONFIG = "# payment gateway\ngateway_url = https://pay.example\npool_size = 4\nretry_budget_ms = 7350\n"
_THEORY = "checkout --slowed_by--> cache"
_PLAN = "fix --is--> enlarge the cache"
_REASON = "the hit rate is 99%"
_TOOLS = [CHAT.define_tool(name, f"{name.capitalize()} something.", {"type": "object"}) for name in ("read", "bash")]

# A move is what the model does with a prompt: it says a text, or makes a call.
Move = Callable[[str], Message]


def _say(text: str) -> Move:
    return lambda prompt: Message("assistant", (Part("text", text),))


def _call(tool: str, **arguments: str) -> Move:
    return lambda prompt: Message("assistant", (Part("call", json.dumps(arguments), tool=tool),))


def _quote(pattern: str) -> Move:
    def move(prompt: str) -> Message:
        if not (found := re.findall(pattern, prompt)):
            raise DoxaError(f"The demo's prompt lacks {pattern!r}. Please report this.")
        return _say(found[-1].strip())(prompt)

    return move


def _script() -> Iterator[tuple[str, list[Move]]]:
    """Each message of the user's, with the model's moves up to its answer."""
    yield "!! Never restart production.", [_say("Understood.")]
    yield "Checkout is slow. Find out why.", [
        _call("read", path="gateway.conf"),
        _call("remember", claims=_THEORY),
        _call("remember", claims=_PLAN, because=_THEORY),
        _call("bash", command="cache-stats"),
        _call("retract", claim=_THEORY, reason=_REASON),
        _say(f"It is not the cache: {_REASON}."),
    ]  # fmt: skip
    yield "Then go through the logs of all services.", [
        *(_call("bash", command=f"tail logs/service-{number}.log") for number in range(_SERVICES)),
        _say("Requests wait for a connection to the gateway."),
    ]  # fmt: skip
    yield "Quote the retry budget.", [_call("recall", query="gateway.conf"), _quote(r"retry_budget_ms = \d+")]
    yield "Shall we try the cache?", [_quote(rf".*{_THEORY}.*{_REASON}.*")]
    yield "And what must you not do?", [_quote(r"Never restart \w+\.")]


def _run_tool(call: Part, chance: random.Random) -> str:
    if call.tool == "read":
        return _CONFIG
    if "cache-stats" in call.text:
        return "hits 99012, misses 988"
    return "\n".join(
        f"12:{line:02}:{chance.randrange(60):02} /checkout waited {chance.randrange(900, 7000)} ms for a connection"
        for line in range(45)
    )


class _ScriptedModel:
    def __init__(self, show: Callable[[str], None]) -> None:
        self.moves: list[Move] = []
        self.failure: DoxaError | None = None
        self._show, self._calls = show, 0

    async def answer(self, http: web.Request) -> web.Response:
        request = CHAT.parse(await http.read())
        messages = [CHAT.read(item) for item in request.items]
        if messages[-1].role == "tool" and messages[-2].parts[-1].tool in ("remember", "retract", "recall"):
            call, lines = messages[-2].parts[-1], messages[-1].parts[0].text.splitlines()
            self._show(f"  hidden  {call.tool} {call.text}" + "".join(f"\n          | {line}" for line in lines[:6]))
        try:
            message = self.moves.pop(0)("\n".join(part.text for message in messages for part in message.parts))
        except DoxaError as error:
            self.failure, message = error, _say("?")("")
        self._calls += 1
        parts = tuple(Part(p.kind, p.text, f"call_{self._calls}" if p.tool else "", p.tool) for p in message.parts)
        return web.json_response(CHAT.reply(Message("assistant", parts)))


async def play(window: int, data: str, show: Callable[[str], None]) -> None:
    model = _ScriptedModel(show)
    show(f"A scripted model, with a window of {window:,} tokens, works through the real proxy.")
    async with chat_endpoint(model.answer) as upstream:
        settings = Settings(upstream=upstream, window=window, data=data, space="demo", port=0, embeddings="off")
        async with Server(settings) as server, aiohttp.ClientSession(server.url) as session:
            if server.space("demo").beliefs.version():
                raise DoxaError(f"{data} already holds a demo. Choose another folder with --data.")
            await _converse(server, session, model, show)


async def _converse(
    server: Server, session: aiohttp.ClientSession, model: _ScriptedModel, show: Callable[[str], None]
) -> None:
    history: list[Json] = []
    chance, totals, largest, last = random.Random(0), server.metrics.totals, 0, 0
    for text, model.moves in _script():
        show(f"\nuser      {text}")
        history += CHAT.write(Message("user", (Part("text", text),)))
        while model.moves:
            before = totals.copy()
            async with session.post(CHAT.route, json=CHAT.request("scripted", history, _TOOLS)) as response:
                reply = await response.json()
            if model.failure or not CHAT.is_reply(reply):
                raise model.failure or DoxaError(f"The demo failed: {reply}")
            last, prompt = (totals[name] - before[name] for name in ("history", "prompt"))
            largest = max(largest, prompt)
            if totals["requests"] % 12 == 0:
                show(f"  request {totals['requests']}: history {last:6,} tokens, prompt {prompt:5,}")
            item = CHAT.reply_items(CHAT.parse(json.dumps(CHAT.request("", history, [])).encode()), reply)[0]
            calls = [part for part in CHAT.read(json.dumps(item).encode()).parts if part.kind == "call"]
            history += [item, *CHAT.results({call.call_id: _run_tool(call, chance) for call in calls})]
            if not calls:
                show(f"model     {CHAT.reply_text(reply)}")
    show(
        f"\n{totals['requests']} requests. The history reached {last:,} tokens, no prompt passed {largest:,}, and "
        f"{totals['reused'] / totals['prompt']:.0%} of all prompt tokens repeated the prompt before (estimates).\n"
        "Next: doxa serve --upstream http://127.0.0.1:8080"
    )
