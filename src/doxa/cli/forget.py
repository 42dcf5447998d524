"""`doxa forget`."""

import sys

import click

from doxa.cli.options import MEMORY, json_option, print_json, with_settings
from doxa.errors import DoxaError
from doxa.memory.forget import Target, forget
from doxa.settings import Settings
from doxa.space import opened


@click.command("forget")
@click.argument("text", required=False)
@click.option("--claim", help="Forget this one claim, and no text.")
@click.option("--thread", help="Forget this whole thread.")
@click.option("--all", "whole_space", is_flag=True, help="Forget the whole space.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@with_settings(*MEMORY)
@json_option
def forget_command(
    settings: Settings,
    text: str | None,
    claim: str | None,
    thread: str | None,
    whole_space: bool,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Remove an exact TEXT, or the block with that id, for good. A running proxy follows at once.

    `-` reads the text from standard input, which keeps it out of the shell's history.
    """
    if (text is not None) + (claim is not None) + (thread is not None) + whole_space != 1:
        raise DoxaError("Say what to forget: a text, a block id, --claim CLAIM, --thread NAME or --all.")
    if text is not None:
        target = Target.of(sys.stdin.read().rstrip("\r\n") if text == "-" else text)
    elif claim is not None:
        target = Target("claim", (claim,))
    else:
        target = Target("space") if thread is None else Target("threads", (thread,))
    with opened(settings) as space:
        if not (yes or dry_run):
            click.echo(forget(space, target, dry_run=True), err=True)
            click.echo("This cannot be undone. Go on? [y/N] ", err=True, nl=False)
            if not (answer := sys.stdin.readline()):
                raise DoxaError("Nothing was forgotten: there was no answer. Add --yes to go on without one.")
            if answer.strip().lower() not in ("y", "yes"):
                click.echo("Nothing was forgotten.", err=True)
                raise click.exceptions.Exit(1)
        result = forget(space, target, dry_run)
    print_json(result) if as_json else click.echo(result)
