"""Asks a model each of the probe's questions twice: bare, and through a proxy of the probe's own."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec
from aiohttp import web
from msgspec import Struct

from doxa import tokens
from doxa.errors import DoxaError, UpstreamError
from doxa.evals.endpoint import chat_endpoint
from doxa.evals.probe_cases import Case, Mark, Series, cases
from doxa.proxy.gauge import Profile
from doxa.server.app import Server
from doxa.settings import Settings
from doxa.upstream import Upstream, Windows, diagnose
from doxa.upstream.model import NoReply, bearer, reply_to
from doxa.wire import CHAT, Json

Arm = Literal["bare", "doxa"]
ARMS: tuple[Arm, ...] = ("bare", "doxa")


class Outcome(Struct, frozen=True):
    """One question in one arm. It has no `mark` if it was skipped, because it does not fit the window."""

    # What was measured, so that one journal can hold several runs.
    run: str
    arm: Arm
    series: Series
    size: int
    trial: int
    depth: int | None
    key: str
    mark: Mark | None = None
    distance: int | None = None
    reply: str = ""
    # Whether the prompt that reached the model held the answer.
    in_prompt: bool = False
    # As the upstream counted them. The cached ones are among the prompt's.
    prompt_tokens: int | None = None
    cached_tokens: int | None = None


class Plan(Struct, frozen=True):
    sizes: Sequence[int]
    trials: int
    seed: int
    cap: int


class _Tap:
    """Stands between the proxy and the upstream, to see the prompt that the model really gets."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self.prompt = ""

    async def forward(self, request: web.Request) -> web.Response:
        body = await request.read()
        self.prompt = "\n".join(_strings(msgspec.json.decode(body)))
        headers = {name: request.headers[name] for name in ("authorization", "content-type") if name in request.headers}
        try:
            async with self._upstream.send("POST", CHAT.route, "", headers, body) as answer:
                return web.Response(body=await answer.read(), status=answer.status, content_type="application/json")
        except UpstreamError as error:
            return web.Response(text=str(error), status=error.status)


async def run(settings: Settings, plan: Plan, journal: Path, progress: Callable[[int, int], None]) -> list[Outcome]:
    """Outcomes that the journal has are not asked again. `progress` gets how many are done, and of how many."""
    headers = bearer(settings.model_key)
    work = [
        (trial, arm, case)
        for trial in range(plan.trials)
        for size in plan.sizes
        for asked in [list(cases(plan.seed, size, trial))]
        # Questions about one text follow each other, so that the engine reads it once.
        for is_prose in (False, True)
        for arm in ARMS
        for case in asked
        if (case.series == "prose") == is_prose
    ]
    async with AsyncExitStack() as stack:
        bare = await stack.enter_async_context(Upstream(settings.upstream, settings.timeout))
        window = settings.window or (await Windows(bare, 0).of(settings.model, headers)).tokens
        name = (
            f"{settings.model or 'default'} at {bare.address.shown}, window {window}, seed {plan.seed}, cap {plan.cap}"
        )
        done = {(o.arm, o.size, o.trial, o.key, o.depth): o for o in _read(journal) if o.run == name}
        tap = _Tap(bare)
        own = Settings(data=":memory:", port=0, embeddings="off", window=window, timeout=settings.timeout)
        tap_url = await stack.enter_async_context(chat_endpoint(tap.forward))
        proxy = await stack.enter_async_context(Server(replace(own, upstream=tap_url)))
        file = stack.enter_context(journal.open("ab"))
        outcomes = []
        for number, (trial, arm, case) in enumerate(work):
            progress(number, len(work))
            outcome = done.get((arm, case.size, trial, case.key, case.depth))
            if outcome is None:
                outcome = Outcome(name, arm, case.series, case.size, trial, case.depth, case.key)
                body = CHAT.question(settings.model, case.prompt, "", None, plan.cap)
                if arm == "doxa":
                    # A space for each question, or an earlier one's text would be recalled.
                    async with Upstream(f"{proxy.url}/s/probe-{number}", settings.timeout) as through:
                        outcome = _marked(outcome, case, await _ask(through, body, headers), tap.prompt)
                elif tokens.estimate(case.prompt) + plan.cap <= window:
                    outcome = _marked(outcome, case, await _ask(bare, body, headers), case.prompt)
                file.write(b"\n" + msgspec.json.encode(outcome))
                file.flush()
            outcomes.append(outcome)
        progress(len(work), len(work))
    return outcomes


async def _ask(upstream: Upstream, body: Json, headers: dict[str, str]) -> Json | None:
    """The reply, or None if the prompt was refused for its length."""
    try:
        return await reply_to(upstream, body, headers)
    except NoReply as error:
        if error.status != 200 and (complaint := diagnose(error.status, error.text)) and complaint.cause == "length":
            return None
        cure = "Check --upstream, --model and DOXA_MODEL_KEY, then run the same command to resume."
        raise UpstreamError(f"The upstream {error.summary}. {cure}") from None


def _marked(outcome: Outcome, case: Case, reply: Json | None, prompt: str) -> Outcome:
    if reply is None:
        return outcome
    usage, text = CHAT.usage(reply), CHAT.reply_text(reply)
    if outcome.arm == "bare" and usage.prompt and usage.prompt < Profile.of_text(prompt).least:
        return outcome
    mark, distance = case.mark(text)
    return msgspec.structs.replace(
        outcome,
        mark=mark,
        distance=distance,
        reply=text[:300],
        in_prompt=case.is_answered_in(prompt),
        prompt_tokens=usage.prompt,
        cached_tokens=usage.cached,
    )


def _read(journal: Path) -> list[Outcome]:
    outcomes = []
    for line in journal.read_bytes().splitlines() if journal.exists() else ():
        try:
            outcomes.append(msgspec.json.decode(line, type=Outcome))
        except ValueError:
            # An interrupted run may leave half a line, which is asked again.
            if line[:7] != b'{"run":'[: len(line)]:
                raise DoxaError(f"{journal} is not a probe's journal. Name another file with --journal.") from None
    return outcomes


def _strings(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [text for member in (value.values() if isinstance(value, dict) else value) for text in _strings(member)]
    return [value] if isinstance(value, str) else []
