"""Runs a client as a child that shares the terminal, and that does not outlive the proxy."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress

from doxa.errors import DoxaError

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
    try:
        terminal = os.open(os.ctermid(), os.O_RDONLY | os.O_NOCTTY)
    except OSError:
        return False
    try:
        return os.tcgetpgrp(terminal) == os.getpgrp()
    finally:
        os.close(terminal)
