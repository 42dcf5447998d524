"""`doxa eval`."""

from pathlib import Path

import click

from doxa.cli.options import MODEL, json_option, print_json, with_settings
from doxa.errors import UpstreamError
from doxa.settings import Settings


@click.group("eval")
def eval_command() -> None:
    """Run a benchmark."""


@eval_command.command("locomo")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--budget", type=click.IntRange(min=1), default=2700, show_default=True, help="Tokens of context.")
@click.option("--conversations", type=click.IntRange(min=1), help="Use only the first so many.")
@click.option(
    "--journal",
    type=click.Path(dir_okay=False, path_type=Path),
    default="locomo-run.jsonl",
    show_default=True,
    help="Where each outcome is kept. A run resumes from it; delete it to start afresh.",
)
@json_option
@with_settings("embeddings", *MODEL, "timeout")
def locomo_command(
    settings: Settings, file: Path, budget: int, conversations: int | None, journal: Path, as_json: bool
) -> None:
    """Measure evidence recall on LoCoMo's FILE, and with --model-url also answer F1."""
    from rich.console import Console
    from rich.progress import track
    from rich.table import Table

    from doxa.evals import locomo

    def model(prompt: str) -> str | None:
        from doxa.upstream import complete, diagnose

        try:
            return complete(settings, prompt, cap=64, timeout=settings.timeout or 900)
        except UpstreamError as error:
            if diagnose(400, str(error)):
                return None
            raise

    loaded = locomo.load(file)[:conversations]
    progress = Console(stderr=True)
    questions = track(
        locomo.run(loaded, settings, budget, model if settings.model_url else None, journal),
        "Questions",
        total=sum(len(conversation.questions) for conversation in loaded),
        console=progress,
        disable=not progress.is_terminal,
    )
    scores = locomo.summarise([outcome for outcomes in questions for outcome in outcomes])
    if as_json:
        print_json(scores)
        return
    answers = ["Answered", "F1"] if settings.model_url else []
    table = Table("System", "Category", "Questions", "Tokens", "Evidence recall", *answers, box=None)
    for score in scores:
        row = [score.system, score.category, str(score.questions), str(score.tokens), _share(score.evidence_recall)]
        table.add_row(*row, *([str(score.answered), _share(score.f1)] if answers else []))
    Console().print(table)


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
