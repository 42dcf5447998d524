"""`doxa run`."""

import click

from doxa.cli.options import MEMORY, say, source_of, with_settings
from doxa.cli.serve import PROXY
from doxa.settings import Settings

_SETTINGS = (*PROXY, "model", "port", *MEMORY)


@click.command("run", context_settings={"allow_interspersed_args": False})
@with_settings(*_SETTINGS, is_for_a_project=True)
@click.argument("client", nargs=-1, type=click.UNPROCESSED)
def run_command(settings: Settings, client: tuple[str, ...]) -> int:
    """Start the proxy, and CLIENT set up for it: claude, codex, pi or opencode, with its own arguments.

    Unless you say otherwise, the port is a free one, the space is named after the project folder, and requests to a
    local engine are translated.

    Example: doxa run --upstream http://127.0.0.1:8080 -- claude
    """
    import asyncio

    from doxa.server.launch import launch

    chosen = {name for name in _SETTINGS if source_of(name)}
    return asyncio.run(launch(settings, chosen, client, say))
