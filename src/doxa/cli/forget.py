"""`doxa forget`."""

import sys
from pathlib import Path

import click
from msgspec import structs

from doxa.cli.options import MEMORY, confirm, is_agreed, json_option, print_json, source_of, with_settings, yes_option
from doxa.clients import HOOKED
from doxa.errors import DoxaError
from doxa.hooks import installer
from doxa.memory.forget import Target, forget, held_elsewhere
from doxa.settings import Settings, flag
from doxa.space import Space, opened


@click.command("forget")
@click.argument("text", required=False)
@click.option("--claim", help="Forget this one claim, and no text.")
@click.option("--thread", help="Forget this whole thread.")
@click.option("--all", "whole_space", is_flag=True, help="Forget the whole space.")
@yes_option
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
        target = Target.of(text := sys.stdin.read().rstrip("\r\n") if text == "-" else text)
    elif claim is not None:
        target = Target("claim", (claim,))
    else:
        target = Target("space") if thread is None else Target("threads", (thread,))
    used = {name: getattr(settings, name) for name in ("data", "space") if source_of(name) != flag(name)}
    if problem := installer.stray_flags(HOOKED.values(), installer.scopes_around(Path.cwd()), used):
        raise DoxaError(f"Nothing was forgotten. {problem} Or add that to this command.")
    with opened(settings) as space:
        if not (yes or dry_run):
            _ask(space, target)
        result = forget(space, target, dry_run)
        if text is not None:
            result = structs.replace(result, warning=f"{result.warning} {held_elsewhere(space, text)}".strip())
    print_json(result) if as_json else click.echo(result)


def _ask(space: Space, target: Target) -> None:
    """Each copy in another letter case gets its own preview, and goes if the user says so."""
    click.echo(preview := forget(space, target, dry_run=True), err=True)
    confirm("This cannot be undone. Go on?", "Nothing was forgotten")
    for copy in preview.other_cases:
        click.echo(structs.replace(forget(space, Target.of(copy), dry_run=True), warning="", other_cases=[]), err=True)
        if is_agreed(f"Forget {copy!r} too?"):
            forget(space, Target.of(copy))
