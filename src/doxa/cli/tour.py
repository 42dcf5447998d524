"""`doxa demo` and `doxa replay`."""

from pathlib import Path

import click

from doxa.cli.options import json_option, print_json
from doxa.errors import DoxaError

_WINDOW = click.IntRange(min=1024)


@click.command("demo")
@click.option("--window", type=click.IntRange(min=4096), default=8192, show_default=True, help="The window in tokens.")
@click.option("--data", default=":memory:", help="Keep the demo's memory here, to look at it later.")
def demo_command(window: int, data: str) -> None:
    """Play a long investigation through the real proxy. The model is scripted, and nothing leaves this machine."""
    import asyncio

    from doxa.evals.demo import play

    asyncio.run(play(window, data, click.echo))


@click.command("replay")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--window", type=_WINDOW, default=32_768, show_default=True, help="The window in tokens.")
@json_option
def replay_command(file: Path, window: int, as_json: bool) -> None:
    """Show each request of a transcript: its size and cache reuse, without doxa and with it. No model is called."""
    from doxa.clients import transcripts
    from doxa.evals.replay import Replay, Row

    transcript = transcripts.read_file(file)
    for problem in transcript.problems:
        click.echo(f"{file}: {problem}", err=True)
    replay, rows = Replay(transcripts.as_sent(transcript.branches[-1]), window), list[Row]()
    for row in replay.rows():
        if not (as_json or rows):
            click.echo(f"{'':7} {'without doxa':>21} {'with doxa':>16}")
            click.echo(f"request {'tokens':>14} {'reuse':>6} {'tokens':>9} {'reuse':>6}")
        if not as_json:
            bare = f"{'over ' * (row.history > window)}{row.history:,}"
            fitted = f"{row.prompt:9,} {row.prompt_reuse:6.0%}{'  step' * row.step}"
            click.echo(f"{row.request:7} {bare:>14} {row.history_reuse:6.0%} {fitted}")
        rows.append(row)
    if not rows:
        raise DoxaError(f"{file} holds no request. A transcript needs at least one user's message.")
    reuse = {"history_reuse": replay.bare.overall, "prompt_reuse": replay.fitted.overall}
    if as_json:
        print_json({"window": window, **reuse, "requests": rows})
        return
    over = sum(row.history > window for row in rows)
    click.echo(
        f"\nWithout doxa: up to {max(row.history for row in rows):,} tokens, with {over} of {len(rows)} requests "
        f"over the window of {window:,}; reuse {replay.bare.overall:.1%}.\n"
        f"With doxa: up to {max(row.prompt for row in rows):,} tokens, in {sum(row.step for row in rows)} steps; "
        f"reuse {replay.fitted.overall:.1%}. Tokens are estimates."
    )
