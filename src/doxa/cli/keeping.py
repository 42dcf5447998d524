"""`doxa forget` and `doxa export`."""

import os
import sys
import tempfile
from pathlib import Path

import click

from doxa.cli.options import MEMORY, json_option, print_json, with_settings
from doxa.errors import DoxaError
from doxa.memory.forget import Target, forget
from doxa.memory.space import opened
from doxa.memory.transfer import export
from doxa.settings import Settings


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


@click.command("export")
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@with_settings("data", "space")
def export_command(settings: Settings, file: Path | None) -> None:
    """Write a whole space to FILE, or to standard output. `doxa import` reads it into either database."""
    with opened(settings) as space:
        if file is None or str(file) == "-":
            export(space, sys.stdout.buffer)
            return
        if not file.parent.is_dir():
            raise DoxaError(f"There is no folder {file.parent}. Make it, or choose another file.")
        # An older export stays whole until the new one is complete.
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder) / "export"
            draft.touch(0o600)
            with draft.open("wb") as out:
                export(space, out)
                out.flush()
                os.fsync(out.fileno())
            draft.replace(file)
