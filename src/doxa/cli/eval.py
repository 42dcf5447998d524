"""`doxa eval` and `doxa probe`."""

import asyncio
import os
import sys
import time
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

import click

from doxa.cli.options import (
    EXISTING_FILE,
    MODEL,
    NEW_FILE,
    T,
    journal_option,
    json_option,
    print_json,
    print_table,
    share,
    with_progress,
    with_settings,
)
from doxa.errors import DoxaError, UpstreamError
from doxa.evals import integrity, locomo, longmemeval, probe, questions
from doxa.evals.questions import Benchmark, Conversation, Outcome
from doxa.settings import Settings
from doxa.upstream.client import complete
from doxa.upstream.refusals import diagnose

_MOST_PAIRS = 100_000


@click.group("eval")
def eval_command() -> None:
    """Run a benchmark."""


_file = click.argument("file", type=EXISTING_FILE)
_budget = click.option(
    "--budget", type=click.IntRange(min=1), default=2700, show_default=True, help="Tokens of context."
)
_conversations = click.option("--conversations", type=click.IntRange(min=1), help="Use only the first so many.")
_settings = with_settings("embeddings", *MODEL, "timeout")


@eval_command.command("locomo")
@_file
@_budget
@_conversations
@journal_option("locomo")
@json_option
@_settings
def locomo_command(
    settings: Settings, file: Path, budget: int, conversations: int | None, journal: Path, as_json: bool
) -> None:
    """Measure evidence recall on LoCoMo's FILE, and with --model-url also answer F1."""
    _run(locomo.BENCHMARK, locomo.load(file)[:conversations], settings, budget, journal, as_json)


@eval_command.command("longmemeval")
@_file
@_budget
@_conversations
@journal_option("longmemeval")
@json_option
@click.option(
    "--answers",
    type=NEW_FILE,
    default="longmemeval-answers.jsonl",
    show_default=True,
    help="With --model-url: where the answers go, for the benchmark's own judge.",
)
@_settings
def longmemeval_command(
    settings: Settings, file: Path, budget: int, conversations: int | None, journal: Path, answers: Path, as_json: bool
) -> None:
    """Measure evidence recall on LongMemEval's FILE, and with --model-url also write answers."""
    outcomes = _run(longmemeval.BENCHMARK, longmemeval.load(file)[:conversations], settings, budget, journal, as_json)
    if settings.model_url:
        answers.write_bytes(longmemeval.hypotheses(outcomes))
        click.echo(f"The answers are in {answers}. Give that file to the benchmark's evaluate_qa.py.", err=True)


def _run(
    benchmark: Benchmark,
    conversations: list[Conversation],
    settings: Settings,
    budget: int,
    journal: Path,
    as_json: bool,
) -> list[Outcome]:
    def model(prompt: str) -> str | None:
        try:
            return complete(settings, prompt, cap=benchmark.reply_tokens, timeout=settings.timeout or 900)
        except UpstreamError as error:
            if diagnose(400, str(error)):
                return None
            raise

    # A benchmark's times have no zone, so its days must not depend on this machine's.
    if hasattr(time, "tzset"):
        os.environ["TZ"] = "UTC"
        time.tzset()
    total = sum(len(conversation.questions) for conversation in conversations)
    run = questions.run(benchmark, conversations, settings, budget, model if settings.model_url else None, journal)
    outcomes = [outcome for some in _answered(run, total) for outcome in some]
    scores = questions.summarise(benchmark, outcomes)
    print_json(scores) if as_json else _show_scores(scores)
    return outcomes


def _answered(items: Iterable[T], total: int) -> Iterator[T]:
    """Shows how many questions are done. A log has no bar, and gets a line for each tenth."""
    for done, item in enumerate(with_progress(items, "Questions", total), 1):
        yield item
        if not sys.stderr.isatty() and done * 10 // total > (done - 1) * 10 // total:
            click.echo(f"{done} of {total} questions", err=True)


def _show_scores(scores: list[questions.Score]) -> None:
    rows: list[tuple[str, ...]] = [("System", "Category", "Questions", "Tokens", "Evidence recall", "Answered", "F1")]
    for one in scores:
        figures = (one.questions, one.tokens, share(one.evidence_recall), one.answered, share(one.f1))
        rows.append((one.system, one.category, *map(str, figures)))
    has_answers = any(score.f1 is not None for score in scores)
    print_table([row if has_answers else row[:-2] for row in rows], numbers=range(2, 7))


@eval_command.command("integrity")
@click.option(
    "--system",
    "names",
    multiple=True,
    default=["doxa"],
    show_default=True,
    help="doxa, inspeximus, inspeximus-keyed, or your own adapter as MODULE:FUNCTION. May be repeated.",
)
@click.option("--cases", type=click.IntRange(1, 100_000), default=250, show_default=True, help="Cases in each cell.")
@click.option("--seed", type=int, default=0, show_default=True, help="Fixes the cases.")
@click.option("--phrasings", type=EXISTING_FILE, help="A JSON file of your own.")
@json_option
@_settings
def integrity_command(
    settings: Settings, names: tuple[str, ...], cases: int, seed: int, phrasings: Path | None, as_json: bool
) -> None:
    """Measure whether corrections stick, reverts work and echoes revive nothing. --model-url names a judge."""
    systems = {name: integrity.load_adapter(name, settings) for name in names}
    made = integrity.generate(integrity.load(phrasings), cases, seed)
    judge = integrity.by_model(settings) if settings.model_url else integrity.by_rule
    scores = []
    for name, system in systems.items():
        scores += integrity.run(name, system, with_progress(made, name), judge)
    judged = f"the model {settings.model or 'at --model-url'}" if settings.model_url else integrity.RULE
    if as_json:
        print_json({"cases": "model-labelled", "judge": judged, "scores": scores})
        return
    click.echo(f"Cases are model-labelled. The judge is {judged}.\n")
    rows = [("System", "Cell", "Ideal", "Count", "Share", "95% interval")]
    for one in scores:
        interval = "{:.3f} to {:.3f}".format(*one.interval)
        rows.append((one.system, one.cell, str(one.ideal), f"{one.count}/{one.cases}", share(one.share), interval))
    print_table(rows, numbers=range(2, 5))


@click.command("probe")
@click.option("--sizes", default="25,100,500,2000,6000", show_default=True, help="Pairs in each table.")
@click.option("--trials", type=click.IntRange(1, 1000), default=3, show_default=True, help="Tables of each size.")
@click.option("--seed", type=int, default=0, show_default=True, help="Fixes every table and question.")
@click.option("--cap", type=click.IntRange(min=8), default=48, show_default=True, help="Tokens that a reply may take.")
@journal_option("probe")
@click.option("--plot", "picture", type=NEW_FILE, help="Draw the result in a .png, .svg or .pdf. Needs the plot extra.")
@json_option
@with_settings("upstream", "model", "window", "timeout")
def probe_command(
    settings: Settings, sizes: str, trials: int, seed: int, cap: int, journal: Path, picture: Path | None, as_json: bool
) -> None:
    """Measure where a model gets lost in a table, bare and through doxa. An API key goes in DOXA_MODEL_KEY."""
    plan = probe.Plan(_sizes(sizes), trials, seed, cap)
    if picture:
        _check_picture(picture)
    run = probe.run(settings, plan, journal, lambda total: _answered(range(total), total))
    report = probe.summarise(asyncio.run(run))
    print_json(report) if as_json else _show_probe(report)
    if picture:
        probe.plot(report, picture)


def _sizes(text: str) -> list[int]:
    parts = text.replace(",", " ").split()
    if not parts or not all(part.isdecimal() and len(part) < 9 and 11 <= int(part) <= _MOST_PAIRS for part in parts):
        raise DoxaError(f"--sizes is {text!r:.60}. Give numbers from 11 to {_MOST_PAIRS}, as in 25,100,6000.")
    return sorted(set(map(int, parts)))


def _check_picture(path: Path) -> None:
    """Before the run, which may take hours."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise DoxaError(f"Cannot draw to {path}. Name a .png, .svg or .pdf in a folder that exists.")
    if not find_spec("matplotlib"):
        raise DoxaError("--plot needs matplotlib. Install it with: pip install 'doxa[plot]'")


def _show_probe(report: probe.Report) -> None:
    click.echo(f"{report.run}\n\nSeries    Pairs  Arm     Right  95% interval  In prompt  Tokens (cached)  Misses")
    for cell in report.by_size:
        start = f"{cell.series:<8}{cell.size:>7}  {cell.arm:<4}"
        if not cell.asked:
            click.echo(f"{start}  skipped: it does not fit the window")
            continue
        misses = ", ".join(
            f"{kind} {count}" + (f" (distance {cell.distance:g})" if kind == "other_key" and cell.distance else "")
            for kind, count in cell.misses.items()
        )
        size = "-" if cell.prompt_tokens is None else f"{cell.prompt_tokens} ({cell.cached_tokens or 0})"
        low, high = cell.interval
        right = f"{cell.right}/{cell.asked}"
        click.echo(f"{start}{right:>9}  {low:.2f} to {high:.2f}  {cell.in_prompt:>9}  {size:>15}  {misses}".rstrip())
    rows: dict[str, list[str]] = {}
    for cell in report.by_depth:
        if cell.series == "present" and cell.accuracy is not None:
            rows.setdefault(f"{cell.size:>7}  {cell.arm:<4}", []).append(f"{cell.accuracy:>5.0%}")
    click.echo("\nKeys by depth" + "".join(f"{depth:>4}%" for depth in probe.DEPTHS))
    for start, shares in rows.items():
        click.echo(start + "".join(shares))
