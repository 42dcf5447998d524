"""`doxa replay` and `doxa demo`, which show doxa at work with no model."""

from collections.abc import Sequence
from pathlib import Path

import click

from doxa.cli.options import EXISTING_FILE, json_option, print_json, print_table, share, with_progress
from doxa.errors import DoxaError
from doxa.evals.replay import MEASURES, Replay, Score, as_sent, needs_of, read_findings
from doxa.memory.imports import read_file
from doxa.records import Message


@click.command("replay")
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option(
    "--window", type=click.IntRange(min=1024), default=32_768, show_default=True, help="The window in tokens."
)
@click.option("--score", is_flag=True, help="Measure whether the prompts hold what the work needs, beside halving.")
@click.option(
    "--findings", type=EXISTING_FILE, help="Phrases for --score. The default is a findings.json near the transcript."
)
@click.option("--show", type=click.IntRange(min=1), metavar="N", help="Print the prompt of request N.")
@json_option
def replay_command(
    files: tuple[Path, ...], window: int, score: bool, findings: Path | None, show: int | None, as_json: bool
) -> None:
    """Show each request of a transcript: its size and cache reuse, without doxa and with it. No model is called."""
    if score and not show:
        _score(files, window, findings, as_json)
    elif score or len(files) > 1:
        raise DoxaError("Give several files with --score, or one file with --show or with neither.")
    elif show:
        _show(files[0], window, show, as_json)
    else:
        _list(files[0], window, as_json)


def _load(file: Path) -> list[Message]:
    transcript, problems = read_file(file)
    for problem in problems:
        click.echo(f"{file}: {problem}", err=True)
    messages = as_sent(transcript.branches[-1])
    if not any(message.role == "user" for message in messages):
        raise DoxaError(f"{file} holds no request. A transcript needs at least one user's message.")
    return messages


def _list(file: Path, window: int, as_json: bool) -> None:
    replay, rows = Replay(_load(file), window), []
    if not as_json:
        click.echo(f"{'':7} {'without doxa':>21} {'with doxa':>16}")
        click.echo(f"request {'tokens':>14} {'reuse':>6} {'tokens':>9} {'reuse':>6}")
    for row in replay.through_doxa():
        sizes = {name: getattr(row, name) for name in ("history", "history_reuse", "prompt", "prompt_reuse")}
        rows.append({"request": row.number, **sizes, "step": row.is_step})
        if not as_json:
            bare = f"{'over ' * (row.history > window)}{row.history:,}"
            fitted = f"{row.prompt:9,} {row.prompt_reuse:6.0%}{'  step' * row.is_step}"
            click.echo(f"{row.number:7} {bare:>14} {row.history_reuse:6.0%} {fitted}")
    if as_json:
        reuse = {"history_reuse": replay.bare.overall, "prompt_reuse": replay.fitted.overall}
        print_json({"window": window, **reuse, "requests": rows})
        return
    histories, prompts, steps = ([row[name] for row in rows] for name in ("history", "prompt", "step"))
    click.echo(
        f"\nWithout doxa: up to {max(histories):,} tokens, with {sum(size > window for size in histories)} of "
        f"{len(rows)} requests over the window of {window:,}; reuse {replay.bare.overall:.1%}.\n"
        f"With doxa: up to {max(prompts):,} tokens, in {sum(steps)} steps; "
        f"reuse {replay.fitted.overall:.1%}. Tokens are estimates."
    )


def _show(file: Path, window: int, number: int, as_json: bool) -> None:
    last = 0
    for request in Replay(_load(file), window).through_doxa():
        if (last := request.number) != number:
            continue
        if as_json:
            print_json([{"role": role, "text": text} for role, text in request.messages])
        else:
            click.echo("\n\n".join(f"──── {role} ────\n{text}" for role, text in request.messages))
        return
    raise DoxaError(f"{file} has {last} requests. Give --show a number from 1 to {last}.")


def _score(files: Sequence[Path], window: int, findings: Path | None, as_json: bool) -> None:
    scores = {"doxa": Score(window), "halving": Score(window)}
    for file in with_progress(files, "Replaying"):
        messages = _load(file)
        needs = needs_of(messages, read_findings(file, findings))
        ours, halving = Replay(messages, window), Replay(messages, window)
        scores["doxa"].add(ours.through_doxa(), needs, ours.fitted)
        scores["halving"].add(halving.through_halving(), needs, halving.fitted)
    counted = {name: scores["doxa"].counts[name] for name in MEASURES}
    shares = {policy: score.shares() for policy, score in scores.items()}
    if as_json:
        print_json({"window": window, "counted": counted, **shares})
        return
    rows = [["", *shares["doxa"]]]
    rows += ([policy, *map(share, found.values())] for policy, found in shares.items())
    print_table([*rows, ["counted", *(f"{count:,}" for count in counted.values()), "", ""]], numbers=range(1, 8))
    click.echo(f"Only requests whose history is past the window of {window:,} count. Tokens are estimates.")


@click.command("demo")
@click.option(
    "--window", type=click.IntRange(min=4096), default=8192, show_default=True, help="The second part's window."
)
@click.option("--data", default=":memory:", help="Keep the demo's memory here, to look at it later.")
def demo_command(window: int, data: str) -> None:
    """Play two days of work through the real hooks, and then a long task through the real proxy.

    The model is scripted, and nothing leaves this machine.
    """
    from doxa.evals.demo import play

    play(window, data, click.echo)
