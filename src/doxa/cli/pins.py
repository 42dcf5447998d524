"""`doxa pins`."""

import click

from doxa.cli.config import report_nothing
from doxa.cli.options import MEMORY, json_option, print_json, with_settings
from doxa.memory import pins
from doxa.settings import Settings
from doxa.space import opened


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
