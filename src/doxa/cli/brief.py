"""`doxa brief`."""

from pathlib import Path

import click

from doxa.cli.config import report_nothing
from doxa.cli.options import MEMORY, json_option, print_json, with_settings
from doxa.context.select import brief
from doxa.settings import Settings
from doxa.space import opened


@click.command("brief")
@click.option("--budget", type=click.IntRange(min=1), default=1500, show_default=True, help="The most tokens.")
@with_settings(*MEMORY)
@json_option
def brief_command(settings: Settings, budget: int, as_json: bool) -> None:
    """Print what a new thread starts with: your instructions, the beliefs, and where the work stopped."""
    with opened(settings) as space:
        if not (text := brief(space, budget, str(Path.cwd()))):
            report_nothing(space, f"Space {space.name!r} has no pins, beliefs or earlier threads that fit the budget.")
    if as_json:
        print_json({"brief": text})
    elif text:
        click.echo(text)
