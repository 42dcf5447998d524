"""`doxa probe`."""

import asyncio
from importlib.util import find_spec
from pathlib import Path

import click

from doxa.cli.eval import answered
from doxa.cli.options import NEW_FILE, journal_option, json_option, print_json, with_settings
from doxa.errors import DoxaError
from doxa.evals import probe
from doxa.settings import Settings

_MOST_PAIRS = 100_000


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
    run = probe.run(settings, plan, journal, lambda total: answered(range(total), total))
    report = probe.summarise(asyncio.run(run))
    print_json(report) if as_json else _show(report)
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


def _show(report: probe.Report) -> None:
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
