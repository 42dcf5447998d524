"""`doxa mcp`."""

import os
import threading
from contextlib import closing, suppress
from importlib import resources
from pathlib import Path

import click
from msgspec.structs import replace

from doxa.cli.options import MEMORY, MODEL, source_of, with_settings
from doxa.cli.responder import Responder
from doxa.errors import DoxaError
from doxa.hooks import past
from doxa.settings import BEHIND_PROXY, Settings, flag
from doxa.space import opened


def _print_skill(context: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        click.echo((resources.files("doxa") / "skill" / "SKILL.md").read_text("utf-8"), nl=False)
        context.exit()


def _enter(context: click.Context, _: click.Parameter, folder: str | None) -> bool:
    """Before the settings are read, since the project may have a config file."""
    if folder is not None:
        os.chdir(folder)
    return folder is not None


@click.command("mcp")
@with_settings(*MEMORY, *MODEL, "host", "token")
@click.option("--port", type=int, default=8766, show_default=True, help="The port for --http; 0 picks a free one.")
@click.option("--http", is_flag=True, help="Serve at http://HOST:PORT/mcp, and not on standard input and output.")
@click.option(
    "--tools",
    type=click.Choice(["all", "small"]),
    default="all",
    show_default=True,
    help="The small set takes less of each prompt: recall, remember, retract, correct, revert, why and brief.",
)
@click.option(
    "--project",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False),
    callback=_enter,
    help="Serve this folder's project: use its space, answer its hooks, and offer no tools under `doxa run`.",
)
@click.option("--user", "is_users", is_flag=True, help="With --project: take in its past, if it is new to doxa.")
@click.option("--skill", is_flag=True, expose_value=False, callback=_print_skill, help="Print SKILL.md, and exit.")
def mcp_command(settings: Settings, port: int, http: bool, tools: str, project: bool, is_users: bool) -> None:
    """Start the MCP server."""
    from doxa.server import mcp
    from doxa.tools.table import SMALL_SET, TOOLS

    # The proxy gives the model its own tools, and a second set would only take room.
    names = () if project and os.environ.get(BEHIND_PROXY) else SMALL_SET if tools == "small" else tuple(TOOLS)
    if http:
        mcp.serve_http(
            replace(settings, port=port), lambda url: click.echo(f"doxa's MCP server is at {url}", err=True), names
        )
    elif project:
        if names:
            threading.Thread(target=_take_in_the_past, args=(settings, is_users), daemon=True).start()
        # As `doxa hook` does, each hook reads variables and config files for itself.
        data, space = (getattr(settings, name) if source_of(name) == flag(name) else None for name in ("data", "space"))
        with closing(Responder(data, space)) as responder:
            mcp.serve_stdio(
                settings,
                names,
                lambda event: responder.reply(event.get("client", ""), event, event.get("scope") == "user"),
            )
    else:
        mcp.serve_stdio(settings, names)


def _take_in_the_past(settings: Settings, is_wanted: bool) -> None:
    """It ends with the server, and the next one goes on from there."""
    with suppress(DoxaError, OSError), opened(settings) as space:
        past.take_in(space, Path.cwd(), is_wanted)
