"""`doxa view`."""

import asyncio
import sys
from dataclasses import replace
from urllib.parse import urlencode

import click

from doxa.cli.options import MEMORY, with_settings
from doxa.cli.serve import stop_signal
from doxa.server.site import Site
from doxa.settings import Settings


@click.command("view")
@with_settings(*MEMORY, "embeddings", "host", "token")
@click.option("--port", type=int, default=0, help="The port to listen on. The default is a free one.")
@click.option("--open/--no-open", "opens", default=None, help="Open a browser. The default is yes, on a terminal.")
def view_command(settings: Settings, port: int, opens: bool | None) -> None:
    """See what the agent is told, and browse threads and beliefs. It needs no upstream."""
    asyncio.run(_view(replace(settings, port=port), sys.stdout.isatty() if opens is None else opens))


async def _view(settings: Settings, opens: bool) -> None:
    stop = stop_signal()
    async with Site(settings) as site:
        click.echo(f"The viewer is at {site.url} with space {settings.space}. Ctrl-C stops it.")
        if opens:
            token = next((token for token, space in settings.tokens() if space in (None, settings.space)), None)
            click.launch(f"{site.url}/?{urlencode({'token': token})}" if token else site.url)
        await stop.wait()
