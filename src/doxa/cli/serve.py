"""`doxa serve`."""

import os
import signal
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from doxa.cli.options import MEMORY, with_settings
from doxa.settings import Settings

if TYPE_CHECKING:
    import asyncio

PROXY = ("upstream", "window", "translate", "ask", "timeout", "keep_alive", "embeddings", "kv_folder", "kv_cap_mb")
_SERVER = ("host", "port", "token", "max_body_mb", "max_requests", "max_rate", "keep_days", "keep_mb")


@click.command("serve")
@with_settings(*PROXY, *_SERVER, *MEMORY)
def serve_command(settings: Settings) -> None:
    """Start the proxy and the viewer. Point a client's base URL at it."""
    import asyncio
    import logging

    from doxa.cli import tuning
    from doxa.server import monitoring

    tuning.keep_freed_memory()
    monitoring.log_to(logging.StreamHandler())
    asyncio.run(_serve(settings))


def stop_signal() -> "asyncio.Event":
    """Is set at SIGINT or SIGTERM. A second signal does not wait for open streams."""
    import asyncio

    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):
            loop.add_signal_handler(number, lambda: os._exit(130) if stop.is_set() else stop.set())
    return stop


async def _serve(settings: Settings) -> None:
    import asyncio

    from doxa.server.app import Server

    stop = stop_signal()
    async with Server(settings) as server:
        click.echo(f"doxa is at {server.url} (OpenAI clients: {server.url}/v1). Ctrl-C stops it.")

        async def tell_window() -> None:
            click.echo(await server.describe_window())

        telling = asyncio.create_task(tell_window())
        await stop.wait()
        telling.cancel()
