"""`doxa serve`, `doxa run` and `doxa view`, which start a server, and `doxa check` for its upstream."""

import asyncio
import ctypes
import logging
import os
import platform
import signal
import sys
from contextlib import suppress
from urllib.parse import urlencode

import click
from msgspec.structs import replace

from doxa.cli.options import MEMORY, json_option, print_json, say, source_of, with_settings
from doxa.server import monitoring
from doxa.server.app import Server
from doxa.server.launch import RUNNABLE, launch
from doxa.server.site import Site
from doxa.settings import Settings
from doxa.upstream.diagnosis import Result, examine

_PROXY = ("upstream", "window", "translate", "ask", "timeout", "keep_alive", "embeddings", "kv_folder", "kv_cap_mb")
_SERVER = ("host", "port", "token", "max_body_mb", "max_requests", "max_rate", "keep_days", "keep_mb")
_RUN = (*_PROXY, "model", "port", *MEMORY)
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red", "skipped": None}


@click.command("serve")
@with_settings(*_PROXY, *_SERVER, *MEMORY)
def serve_command(settings: Settings) -> None:
    """Start the proxy and the viewer. Point a client's base URL at it."""
    keep_freed_memory()
    monitoring.log_to(logging.StreamHandler())
    asyncio.run(_serve(settings))


def keep_freed_memory() -> None:
    """By default glibc gives each large body's memory back to the system.

    The next request then faults it in again page by page, which takes longer than reading the request.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_TRIM_THRESHOLD, 64 * 2**20)


def _stop_signal() -> asyncio.Event:
    """Is set at SIGINT or SIGTERM. A second signal does not wait for open streams."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):
            loop.add_signal_handler(number, lambda: os._exit(130) if stop.is_set() else stop.set())
    return stop


async def _serve(settings: Settings) -> None:
    stop = _stop_signal()
    async with Server(settings) as server:
        click.echo(f"doxa is at {server.url} (OpenAI clients: {server.url}/v1). Ctrl-C stops it.")

        async def tell_window() -> None:
            click.echo(await server.describe_window())

        telling = asyncio.create_task(tell_window())
        await stop.wait()
        telling.cancel()


@click.command("run", context_settings={"allow_interspersed_args": False}, epilog=f"It knows {RUNNABLE}.")
@with_settings(*_RUN, is_for_a_project=True)
@click.argument("client", nargs=-1, type=click.UNPROCESSED)
def run_command(settings: Settings, client: tuple[str, ...]) -> int:
    """Start the proxy, and CLIENT set up for it, with its own arguments.

    Unless you say otherwise, the port is a free one, the space is named after the project folder, and requests to a
    local engine are translated.

    Example: doxa run --upstream http://127.0.0.1:8080 -- claude
    """
    chosen = {name for name in _RUN if source_of(name)}
    return asyncio.run(launch(settings, chosen, client, say))


@click.command("view")
@with_settings(*MEMORY, "embeddings", "host", "token")
@click.option("--port", type=int, default=0, help="The port to listen on. The default is a free one.")
@click.option("--open/--no-open", "opens", default=None, help="Open a browser. The default is yes, on a terminal.")
def view_command(settings: Settings, port: int, opens: bool | None) -> None:
    """See what the agent is told, and browse threads and beliefs. It needs no upstream."""
    asyncio.run(_view(replace(settings, port=port), sys.stdout.isatty() if opens is None else opens))


async def _view(settings: Settings, opens: bool) -> None:
    stop = _stop_signal()
    async with Site(settings) as site:
        click.echo(f"The viewer is at {site.url} with space {settings.space}. Ctrl-C stops it.")
        if opens:
            token = next((token for token, space in settings.tokens() if space in (None, settings.space)), None)
            click.launch(f"{site.url}/?{urlencode({'token': token})}" if token else site.url)
        await stop.wait()


@click.command("check")
@with_settings("upstream", "model", "window", "timeout")
@json_option
def check_command(settings: Settings, as_json: bool) -> int:
    """Diagnose an upstream, and give the cure for each fault. Exits 1 if there is one.

    The key comes from DOXA_MODEL_KEY. OPENAI_API_KEY and ANTHROPIC_API_KEY go only to their own provider, or to the
    server that OPENAI_BASE_URL or ANTHROPIC_BASE_URL names.
    """

    async def collect() -> list[Result]:
        results = []
        async for result in examine(settings):
            results.append(result)
            if not as_json:
                verdict = click.style(result.verdict.ljust(8), fg=_COLOURS[result.verdict])
                click.echo(f"{verdict} {result.check:12} {result.detail}")
                click.echo(f"{'':22}Cure: {result.cure}\n" if result.cure else "", nl=False)
        return results

    results = asyncio.run(collect())
    if as_json:
        print_json(results)
    return int(any(result.verdict == "fault" for result in results))
