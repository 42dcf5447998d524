"""Where does a model get lost in a table? Each question is asked twice: bare, and through a proxy of the probe's own.

A seed fixes every byte of the questions.
"""

import json
import random
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Literal

from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace

from doxa import tokens
from doxa.errors import UpstreamError
from doxa.evals.harness import Journal, chat_endpoint, prompt_of, wilson
from doxa.proxy.gauge import Profile
from doxa.server.app import Server
from doxa.settings import Settings
from doxa.upstream.client import NoReply, Upstream, bearer, reply_to
from doxa.upstream.refusals import diagnose
from doxa.upstream.windows import Windows
from doxa.wire import CHAT, Json

Series = Literal["present", "absent", "prose"]
Mark = Literal["right", "other_key", "invented", "not_found", "refused"]

DEPTHS = tuple(range(0, 101, 10))
_ABSENT_KEYS = 5
_HEX = re.compile(r"(?<![0-9a-z])[0-9a-f]{6,12}(?![0-9a-z])")
_NOT_FOUND = re.compile(r"not[ _]found|no such key|nowhere|(?:not|n't) (?:exist|present|appear|occur|in the)")
_STATES_A_VALUE = re.compile(r"""(?:\bis:? |^\s*)(?:["'`]\w|\w*\d)""")
_PLACES = "harbour library orchard bakery lighthouse museum stable theatre vineyard observatory foundry".split()  # noqa: SIM905
_FILLER = (
    ("The miller", "An old sailor", "Her neighbour", "The new teacher", "A tired courier", "Their cousin"),
    ("walked along", "wrote about", "painted", "often thought of", "looked across", "came back to"),
    ("the river", "the quiet square", "a field of barley", "the northern road", "the hills", "an empty beach"),
    ("before dawn", "in late autumn", "after the rain", "for many years", "without hurry", "on market days"),
)

Arm = Literal["bare", "doxa"]
ARMS: tuple[Arm, ...] = ("bare", "doxa")

_TITLES: dict[Series, str] = {"present": "Keys in the table", "absent": "Absent keys", "prose": "Prose control"}
_LOOKS = {"bare": ("bare", "#c2571a"), "doxa": ("through doxa", "#1f6fb2")}


class Case(Struct, frozen=True):
    """`pairs` is all that the text holds, in order. `depth` is a percentage, and an absent key has none."""

    series: Series
    size: int
    depth: int | None
    key: str
    prompt: str
    pairs: dict[str, str]

    def mark(self, reply: str) -> tuple[Mark, int | None]:
        """The first value in the reply is its answer. For another key's value, also how many rows away that is."""
        said = [token for token in _HEX.findall(reply.lower()) if token != self.key and not token.isalpha()]
        expected = self.pairs.get(self.key)
        if not said:
            if _NOT_FOUND.search(reply.lower()):
                return ("not_found" if expected else "right"), None
            return ("invented" if _STATES_A_VALUE.search(reply) else "refused"), None
        if said[0] == expected:
            return "right", None
        values = list(self.pairs.values())
        if said[0] not in values:
            return "invented", None
        return "other_key", (values.index(said[0]) - values.index(expected) if expected else None)

    def is_answered_in(self, prompt: str) -> bool:
        """Whether one line of a prompt puts the key beside its value, or says that an absent key occurs nowhere."""
        wanted = self.pairs.get(self.key, "occurs nowhere")
        return any(self.key in line and wanted in line for line in prompt.split("\n"))


def cases(seed: int, size: int, trial: int) -> Iterator[Case]:
    """One object asked at every depth and for absent keys, then prose of the same length that holds 11 codes."""
    rng = random.Random(f"{seed} {size} {trial}")
    codes = _codes(rng, 2 * size + _ABSENT_KEYS + len(_PLACES))
    pairs = dict(zip(codes[:size], codes[size : 2 * size], strict=True))
    table, keys = json.dumps(pairs, indent=0), list(pairs)

    def about(key: str) -> str:
        return (
            f'Here is a JSON object.\n\n{table}\n\nWhat is the value of the key "{key}"? '
            "Reply with the value only, or with NOT FOUND if there is no such key."
        )

    for depth in DEPTHS:
        key = keys[round(depth / 100 * (size - 1))]
        yield Case("present", size, depth, key, about(key), pairs)
    for key in codes[2 * size :][:_ABSENT_KEYS]:
        yield Case("absent", size, None, key, about(key), pairs)
    needles = dict(zip(rng.sample(_PLACES, len(_PLACES)), codes[-len(_PLACES) :], strict=True))
    story = _prose(rng, [f"The code of the {p} is {code}." for p, code in needles.items()], tokens.estimate(table))
    for depth, place in zip(DEPTHS, needles, strict=True):
        prompt = f"Here is a story.\n\n{story}\n\nWhat is the code of the {place}? Reply with the code only."
        yield Case("prose", size, depth, place, prompt, needles)


def _codes(rng: random.Random, count: int) -> list[str]:
    found: dict[str, None] = {}
    while len(found) < count:
        # Letters alone could be a word of the reply.
        if not (code := f"{rng.getrandbits(32):08x}").isalpha():
            found[code] = None
    return list(found)


def _prose(rng: random.Random, needles: Sequence[str], length: int) -> str:
    gap = (length - tokens.estimate(" ".join(needles))) / (len(needles) - 1)
    paragraphs, owed = [], 0.0
    for needle in needles[:-1]:
        sentences, owed = [needle], owed + gap
        while owed > 0:
            sentences.append(" ".join(map(rng.choice, _FILLER)) + ".")
            owed -= tokens.estimate(sentences[-1])
        paragraphs += [" ".join(sentences[start : start + 6]) for start in range(0, len(sentences), 6)]
    return "\n\n".join([*paragraphs, needles[-1]])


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


async def _tap(upstream: Upstream, prompts: deque[str], request: web.Request) -> web.Response:
    """Stands between the proxy and the upstream, to note the prompt that the model really gets."""
    body = await request.read()
    prompts.append(await prompt_of(request))
    headers = {name: request.headers[name] for name in ("authorization", "content-type") if name in request.headers}
    try:
        async with upstream.send("POST", CHAT.route, "", headers, body) as answer:
            return web.Response(body=await answer.read(), status=answer.status, content_type="application/json")
    except UpstreamError as error:
        return web.Response(text=str(error), status=error.status)


async def run(settings: Settings, plan: Plan, path: Path, progress: Callable[[int], Iterable[int]]) -> list[Outcome]:
    """Outcomes that the journal at `path` has are not asked again. `progress` counts like `range`, and shows it."""
    headers, journal = bearer(settings.model_key), Journal(path, Outcome)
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
        window = settings.window or (await Windows(bare, 0).of(settings.model, headers)).window
        name = (
            f"{settings.model or 'default'} at {bare.address.shown}, window {window}, seed {plan.seed}, cap {plan.cap}"
        )
        done = {(o.arm, o.size, o.trial, o.key, o.depth): o for o in journal.outcomes if o.run == name}
        last_prompt = deque([""], maxlen=1)
        own = Settings(data=":memory:", port=0, embeddings="off", window=window, timeout=settings.timeout)
        tap_url = await stack.enter_async_context(chat_endpoint(partial(_tap, bare, last_prompt)))
        proxy = await stack.enter_async_context(Server(replace(own, upstream=tap_url)))
        outcomes = []
        for number in progress(len(work)):
            trial, arm, case = work[number]
            outcome = done.get((arm, case.size, trial, case.key, case.depth))
            if outcome is None:
                outcome = Outcome(name, arm, case.series, case.size, trial, case.depth, case.key)
                body = CHAT.question(settings.model, case.prompt, "", None, plan.cap)
                if arm == "doxa":
                    # A space for each question, or an earlier one's text would be recalled.
                    async with Upstream(f"{proxy.url}/s/probe-{number}", settings.timeout) as through:
                        outcome = _marked(outcome, case, await _ask(through, body, headers), last_prompt[0])
                elif tokens.estimate(case.prompt) + plan.cap <= window:
                    outcome = _marked(outcome, case, await _ask(bare, body, headers), case.prompt)
                journal.add(outcome)
            outcomes.append(outcome)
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
    return replace(
        outcome,
        mark=mark,
        distance=distance,
        reply=text[:300],
        in_prompt=case.is_answered_in(prompt),
        prompt_tokens=usage.prompt,
        cached_tokens=usage.cached,
    )


class Cell(Struct, frozen=True):
    """`depth` is None where the cell spans all depths. `distance` is the median of rows to the value that was given."""

    arm: Arm
    series: Series
    size: int
    depth: int | None
    asked: int
    skipped: int
    right: int
    accuracy: float | None
    interval: tuple[float, float]
    in_prompt: int
    misses: dict[str, int]
    distance: float | None
    prompt_tokens: int | None
    cached_tokens: int | None


class Report(Struct, frozen=True):
    run: str
    by_size: list[Cell]
    by_depth: list[Cell]


def summarise(outcomes: Sequence[Outcome]) -> Report:
    with_depth = [outcome for outcome in outcomes if outcome.depth is not None]
    return Report(outcomes[0].run, _cells(outcomes, lambda _: None), _cells(with_depth, lambda outcome: outcome.depth))


def _cells(outcomes: Sequence[Outcome], depth_of: Callable[[Outcome], int | None]) -> list[Cell]:
    groups: dict[tuple[Arm, Series, int, int | None], list[Outcome]] = defaultdict(list)
    for outcome in sorted(outcomes, key=lambda o: (list(_TITLES).index(o.series), o.size, o.arm)):
        groups[outcome.arm, outcome.series, outcome.size, depth_of(outcome)].append(outcome)
    cells = []
    for place, group in groups.items():
        asked = [outcome for outcome in group if outcome.mark]
        misses = Counter(str(outcome.mark) for outcome in asked)
        right = misses.pop("right", 0)
        distances = [abs(outcome.distance) for outcome in asked if outcome.distance is not None]
        cells.append(
            Cell(
                *place,
                asked=len(asked),
                skipped=len(group) - len(asked),
                right=right,
                accuracy=right / len(asked) if asked else None,
                interval=wilson(right, len(asked)),
                in_prompt=sum(outcome.in_prompt for outcome in asked),
                misses=dict(misses.most_common()),
                distance=median(distances) if distances else None,
                prompt_tokens=_mean([outcome.prompt_tokens for outcome in asked]),
                cached_tokens=_mean([outcome.cached_tokens for outcome in asked]),
            )
        )
    return cells


def _mean(counts: Sequence[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return round(mean(known)) if known else None


def plot(report: Report, path: Path) -> None:
    """Accuracy by size for each series, and by depth over the sizes that both arms could be asked."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 6.4), layout="constrained")
    axes = list(figure.subplots(2, 2, sharey=True).flat)
    by_size = dict(zip(_TITLES, (axes[0], axes[2], axes[3]), strict=True))
    sizes = sorted({cell.size for cell in report.by_size})
    fitting = {c.size for c in report.by_size if c.arm == "bare" and c.series == "present" and c.asked} or set(sizes)

    def draw(number: int, arm: Arm, points: dict[float, tuple[int, int]]) -> None:
        label, colour = _LOOKS[arm]
        shares = {x: (right / asked, *wilson(right, asked)) for x, (right, asked) in points.items() if asked}
        middle, low, high = ([100 * share[n] for share in shares.values()] for n in range(3))
        axes[number].plot(list(shares), middle, "o-" if arm == "doxa" else "s--", color=colour, label=label)
        axes[number].fill_between(list(shares), low, high, color=colour, alpha=0.13, linewidth=0)

    for arm in ARMS:
        for series, panel in by_size.items():
            cells = [cell for cell in report.by_size if (cell.arm, cell.series) == (arm, series)]
            draw(axes.index(panel), arm, {sizes.index(cell.size): (cell.right, cell.asked) for cell in cells})
            for cell in cells:
                if not cell.asked:
                    panel.text(sizes.index(cell.size), 2, "does\nnot fit", ha="center", size=8, color=_LOOKS[arm][1])
            panel.set_xticks(range(len(sizes)), [f"{size:,}" for size in sizes])
            panel.set(title=_TITLES[series], xlabel="Length, in pairs" if series == "prose" else "Pairs")
            panel.set_xlim(-0.4, len(sizes) - 0.6)
        depths: dict[float, tuple[int, int]] = {}
        for cell in report.by_depth:
            if (cell.arm, cell.series) == (arm, "present") and cell.size in fitting:
                right, asked = depths.get(cell.depth or 0, (0, 0))
                depths[cell.depth or 0] = right + cell.right, asked + cell.asked
        draw(1, arm, depths)
    axes[1].set(title=f"By depth, at {', '.join(map(str, sorted(fitting)))} pairs", xlabel="Depth of the key, %")
    for panel in axes:
        panel.set_ylim(-4, 104)
        panel.spines[["top", "right"]].set_visible(False)
    figure.supylabel("Right answers, % (with 95% Wilson intervals)", size=10)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
