"""`doxa brief` and `doxa pins`."""

import click

from doxa.cli.choosing import report_nothing
from doxa.cli.options import MEMORY, json_option, print_json, with_settings
from doxa.memory import pins
from doxa.memory.briefing import brief
from doxa.memory.space import opened
from doxa.settings import Settings


@click.command("brief")
@click.option("--budget", type=click.IntRange(min=1), default=1500, show_default=True, help="The most tokens.")
@with_settings(*MEMORY)
@json_option
def brief_command(settings: Settings, budget: int, as_json: bool) -> None:
    """Print what a new thread starts with: the pins, where the last thread stopped, and the beliefs."""
    with opened(settings) as space:
        if not (text := brief(space, budget)):
            report_nothing(space, f"Space {space.name!r} has no pins, beliefs or earlier threads that fit the budget.")
    if as_json:
        print_json({"brief": text})
    elif text:
        click.echo(text)


@click.command("pins")
@click.option("--remove", "removed", metavar="ID", help="Stop carrying this pin over. Its message stays archived.")
@with_settings(*MEMORY)
@json_option
def pins_command(settings: Settings, removed: str | None, as_json: bool) -> None:
    """List the messages that carry over to every later thread: those that start with `pin:`, 📌 or `!!`."""
    with opened(settings) as space:
        found = pins.listed(space) if removed is None else [pins.remove(space, removed)]
        if not found:
            report_nothing(space, f"Space {space.name!r} has no pins. To make one, start a message with `pin:`.")
    if as_json:
        print_json(found)
        return
    for pin in found:
        click.echo(f"{'' if removed is None else 'Removed '}{pin.id}  {' '.join(pin.text.split())}")
