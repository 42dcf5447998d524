"""Starts the proxy, then a client that is set up for it and shares the terminal. Neither outlives the other."""

import asyncio
import logging
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs
from msgspec.structs import replace

from doxa.clients import CLIENTS, GENERIC
from doxa.clients.client import Client
from doxa.clients.launch import KEY_VARIABLE, Target, take_option
from doxa.errors import DoxaError
from doxa.server import monitoring
from doxa.server.app import Server
from doxa.settings import BEHIND_PROXY, Settings, variable
from doxa.text import counted
from doxa.upstream.client import Upstream
from doxa.upstream.diagnosis import KEY_CURE, Survey, key_headers, key_variables, survey
from doxa.upstream.providers import ANTHROPIC, OPENAI

_GRACE_SECONDS = 3
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


async def run_child(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """The child's exit status, as a shell gives it.

    On a terminal the child gets Ctrl-C by itself, and decides what it means. Anywhere else it leads a process group,
    which gets every signal and ends with it.
    """
    loop, is_leader = asyncio.get_running_loop(), os.name == "posix" and not _is_in_foreground()
    received: asyncio.Queue[int] = asyncio.Queue()
    for number in _SIGNALS:
        with suppress(NotImplementedError):
            loop.add_signal_handler(number, received.put_nowait, number)
    try:
        child = await asyncio.create_subprocess_exec(*command, env=environment, process_group=0 if is_leader else None)
    except OSError as error:
        raise DoxaError(f"{command[0]} cannot be started: {error.strerror}. Install it again.") from None

    def send(number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, number) if is_leader else child.send_signal(number)

    async def forward() -> None:
        while (number := await received.get()) == signal.SIGINT and not is_leader:
            pass
        send(number)
        await asyncio.sleep(_GRACE_SECONDS)
        send(signal.SIGKILL)

    forwarding = asyncio.create_task(forward())
    try:
        status = await child.wait()
    finally:
        forwarding.cancel()
        if is_leader or child.returncode is None:
            send(getattr(signal, "SIGKILL", signal.SIGTERM))
    return status if status >= 0 else 128 - status


def _is_in_foreground() -> bool:
    with suppress(OSError), Path(os.ctermid()).open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


RUNNABLE = ", ".join(name for name, client in CLIENTS.items() if client.package)
_LOG_BYTES = 5_000_000


async def launch(
    settings: Settings, chosen: Collection[str], command: Sequence[str], say: Callable[[str], None]
) -> int:
    """The client's exit status. `chosen` names the settings that the user gave; the others suit the occasion."""
    program, client = _find(command)
    named, arguments = take_option(command[1:], client.model_flags)
    provider, found, key = await _look(settings, named)
    settings = replace(
        settings,
        host="127.0.0.1",
        token=(),
        port=settings.port if "port" in chosen else 0,
        # Local engines serve Messages and Responses only in part.
        translate=settings.translate if "translate" in chosen else found.window.provider.is_local,
    )
    _log_to_file()
    with TemporaryDirectory(prefix="doxa-") as folder:
        async with Server(settings) as server:
            target = Target(
                server.url,
                provider,
                found,
                key,
                settings.timeout,
                os.environ,
                Path(folder),
                lambda name: Path(name).read_text(),
                lambda: subprocess.run([program, "--help"], input="", capture_output=True, text=True).stdout,
            )
            setup = client.launch(target, arguments)
            for path, text in setup.files.items():
                path.write_text(text)
            window = f" Window: {found.window}." if found.model or settings.window else ""
            say(f"Space {settings.space}, viewer at {server.url}.{window}")
            status = await run_child([program, *setup.arguments], _environment(settings) | setup.environment)
    say(_summary(server.metrics.totals, settings.space))
    return status


def _find(command: Sequence[str]) -> tuple[str, Client]:
    if not command:
        raise DoxaError(f"No client is named. End the command with one, such as `-- claude` ({RUNNABLE}).")
    client = next((one for one in CLIENTS.values() if Path(command[0]).stem in (one.name, *one.aliases)), GENERIC)
    if program := shutil.which(command[0]):
        return program, client
    cure = f"Install it with `npm install -g {client.package}`" if client.package else f"Try {RUNNABLE}"
    raise DoxaError(f"There is no program {command[0]!r} on your PATH. {cure}.")


async def _look(settings: Settings, named: str) -> tuple[str, Survey, str]:
    async with Upstream(settings.upstream, settings.timeout) as upstream:
        provider = upstream.provider.name if upstream.provider in (ANTHROPIC, OPENAI) else ""
        source = next((name for name in (KEY_VARIABLE, *key_variables(upstream)) if os.environ.get(name)), "")
        key = os.environ[source] if source else ""
        # With its own provider, a client may have a login that doxa never sees.
        has_login = provider and source in ("", "ANTHROPIC_AUTH_TOKEN")
        cure = "" if has_login else KEY_CURE
        model = named.removeprefix(f"{provider or 'doxa'}/") or settings.model
        return provider, await survey(upstream, key_headers(upstream, key), model, settings.window, cure), key


def _environment(settings: Settings) -> dict[str, str]:
    """The client reaches the proxy directly, and a `doxa` command that it runs uses the same memory."""
    direct = ",".join(filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), settings.host)))
    memory = {variable("space"): settings.space, BEHIND_PROXY: "1"}
    if settings.data and "://" not in settings.data and settings.data != ":memory:":
        memory[variable("data")] = str(Path(settings.data).expanduser().resolve())
    return dict(os.environ) | {"NO_PROXY": direct, "no_proxy": direct} | memory


def _log_to_file() -> None:
    """The terminal is the client's."""
    try:
        path = platformdirs.user_log_path("doxa", appauthor=False, ensure_exists=True) / "run.log"
        handler: logging.Handler = RotatingFileHandler(path, maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8")
    except OSError:
        handler = logging.NullHandler()
    monitoring.log_to(handler)
    logging.captureWarnings(True)
    logging.raiseExceptions = False


def _summary(totals: Mapping[str, int], space: str) -> str:
    requests, history, prompt = totals["requests"], totals["history"], totals["prompt"] + totals["again"]
    if not requests:
        return "No request came through the proxy, so nothing was saved."
    saved = f"{1 - prompt / history:.0%} saved" if prompt < history else "nothing had to leave the window"
    return (
        f"{counted(requests, 'request')} sent about {prompt:,} tokens for {history:,} of history "
        f"({saved}). All of it is archived in space {space}."
    )
