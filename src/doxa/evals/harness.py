"""What measurements share: an upstream of their own, a journal to resume from, and intervals for shares."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from doxa.errors import DoxaError
from doxa.wire import CHAT

_Outcome = TypeVar("_Outcome")
_Z95 = 1.959964


@asynccontextmanager
async def chat_endpoint(handler: Handler) -> AsyncIterator[str]:
    """Serves the Chat Completions route on a free port of this machine, and gives its URL."""
    app = web.Application(client_max_size=2**28)
    app.router.add_post(CHAT.route, handler)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def prompt_of(http: web.Request) -> str:
    """The text of a request to such an endpoint."""
    request = CHAT.parse(await http.read())
    return "\n".join(part.text for item in (*request.head, *request.items) for part in CHAT.read(item).parts)


class Journal(Generic[_Outcome]):
    """A file with a line for each outcome, so that an interrupted run goes on where it stopped."""

    def __init__(self, path: Path, kind: type[_Outcome]) -> None:
        self._path = path
        self.outcomes: list[_Outcome] = []
        for line in path.read_bytes().splitlines() if path.exists() else ():
            try:
                self.outcomes.append(msgspec.json.decode(line, type=kind))
            except ValueError as error:
                # An interrupted run may leave half a line, which is asked again.
                if isinstance(error, msgspec.ValidationError) or not b'{"'.startswith(line[:2]):
                    raise DoxaError(f"{path} is not this run's journal. Name another file with --journal.") from None

    def add(self, outcome: _Outcome) -> _Outcome:
        with self._path.open("ab") as file:
            file.write(b"\n" + msgspec.json.encode(outcome))
        return outcome


def wilson(successes: float, trials: int) -> tuple[float, float]:
    """The 95% Wilson interval of a share. With no trials, any share is possible."""
    if not trials:
        return 0.0, 1.0
    share, weight = successes / trials, _Z95**2 / trials
    centre = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(0.0, centre - reach) if successes else 0.0, min(1.0, centre + reach) if successes < trials else 1.0
