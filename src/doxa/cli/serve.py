"""`doxa serve`."""

import click

from doxa.cli.options import MEMORY, with_settings
from doxa.settings import Settings

PROXY = ("upstream", "window", "translate", "timeout", "keep_alive", "embeddings", "kv_folder", "kv_cap_mb")
_SERVER = ("host", "port", "token", "max_body_mb", "max_requests", "max_rate", "keep_days", "keep_mb")


@click.command("serve")
@with_settings(*PROXY, *_SERVER, *MEMORY)
def serve_command(settings: Settings) -> None:
    """Start the proxy and the viewer. Point a client's base URL at it."""
    import asyncio
    import logging

    from doxa.proxy import monitoring, serve

    monitoring.log_to(logging.StreamHandler())
    asyncio.run(serve(settings, click.echo))
