"""`doxa pins` and `doxa brief`: what carries over to a new thread."""

from pathlib import Path

import click

from doxa.cli.options import MEMORY, json_option, print_json, report_nothing, with_settings
from doxa.context import instructions
from doxa.context.select import brief
from doxa.settings import Settings
from doxa.space import opened
from doxa.text import counted, one_line
from doxa.times import local


@click.command("pins")
@click.option("--add", "added", metavar="TEXT", help="Pin this text, or the instruction with this id.")
@click.option("--remove", "removed", metavar="ID", help="Stop carrying this pin or instruction over.")
@with_settings(*MEMORY)
@json_option
def pins_command(settings: Settings, added: str | None, removed: str | None, as_json: bool) -> None:
    """List what carries over to every later thread: your pins, and the instructions that doxa has noticed.

    A message that starts with `pin:`, 📌 or `!!` is a pin too. With --json, only the pins are listed.
    """
    with opened(settings) as space:
        space.catch_up()
        changed = [("Removed ", instructions.remove(space, removed))] if removed is not None else []
        changed += [("Pinned ", instructions.add_pin(space, added))] if added is not None else []
        found = changed or [("", pin) for pin in instructions.list_pins(space)]
        noticed = [] if changed or as_json else instructions.list_instructions(space)
        if not (found or noticed):
            report_nothing(
                space, f"Space {space.name!r} has no pins. To make one, use --add, or start a message with `pin:`."
            )
    if as_json:
        print_json([one for _, one in found])
        return
    for done, one in found:
        click.echo(f"{done}{one.id}  {one_line(one.text)}")
    if noticed:
        click.echo("Noticed in what you typed. --add ID pins one, and --remove ID dismisses it:")
    for one in noticed:
        click.echo(f"{one.id}  {one.text}  ({counted(len(one.threads), 'conversation')}, last on {local(one.at)[:10]})")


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
