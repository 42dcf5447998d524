"""`doxa tell`."""

from collections.abc import Sequence

import click

from doxa.cli.beliefs import lines_of
from doxa.cli.options import MEMORY, MODEL, json_option, print_json, with_settings
from doxa.memory.tell import tell
from doxa.settings import Settings
from doxa.space import opened


@click.command("tell")
@click.argument("text", nargs=-1, required=True)
@click.option("--at", metavar="TIME", help="When it was said, in ISO form. Relative dates count from it.")
@json_option
@with_settings(*MEMORY, "embeddings", *MODEL, "timeout")
def tell_command(settings: Settings, text: Sequence[str], at: str | None, as_json: bool) -> None:
    """State, correct or take back something in plain language. With -, read TEXT from standard input."""
    with opened(settings) as space:
        change = tell(space, lines_of([" ".join(text)]), at)
    print_json(change) if as_json else click.echo(change)
