"""Answers hooks, for `doxa hook` and for the MCP server."""

import json
import os
import sys
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from msgspec import structs

from doxa.cli.config import settings_for
from doxa.clients import HOOKED
from doxa.errors import DoxaError
from doxa.hooks import past, runs
from doxa.hooks.answer import answer
from doxa.projects import project_of
from doxa.records import Json, Thread
from doxa.settings import BEHIND_PROXY, Settings, from_environment
from doxa.space import Space, opened

# The longest that a hook takes, whatever happens, and that it waits for another writer.
_MOST_SECONDS, _STORE_PATIENCE = 9, 2


def respond(client: str, data: str | None, space: str | None, is_users: bool, lines: bool) -> None:
    if sys.stdin.isatty():
        raise DoxaError("`doxa hook` is for a client to call. To set that up, run `doxa install`.")
    with closing(Responder(data, space)) as responder:
        for text in sys.stdin.buffer if lines else [_whole_input()]:
            event = None
            with suppress(ValueError, RecursionError):
                event = json.loads(text)
            if (reply := responder.reply(client, event, is_users)) or lines:
                print(json.dumps(reply), flush=True)


def _whole_input() -> bytes:
    """A client that never ends it leaves no process behind."""
    limit = threading.Timer(_MOST_SECONDS, os._exit, [0])
    limit.start()
    try:
        return sys.stdin.buffer.read()
    finally:
        limit.cancel()


class Responder:
    """Answers one event after another, and keeps its spaces open in between."""

    def __init__(self, data: str | None, space: str | None) -> None:
        self._flags, self._spaces, self._opened = {"data": data, "space": space}, dict[Settings, Space](), ExitStack()
        # A thread can be left behind when time is up. It is always the same one, as each has its own connection.
        self._jobs: SimpleQueue[tuple[str, Any, bool, SimpleQueue[Json]] | None] = SimpleQueue()
        self._is_late = False
        threading.Thread(target=self._work, name="doxa-hooks", daemon=True).start()

    def reply(self, client: str, event: Any, is_users: bool) -> Json:
        """Never raises: to a client, a failure may be a wish to block the user's work."""
        replies: SimpleQueue[Json] = SimpleQueue()
        self._jobs.put((client, event, is_users, replies))
        try:
            reply, self._is_late = replies.get(timeout=_MOST_SECONDS), False
        except Empty:
            self._is_late = True
            cause = f"It ran out of its {_MOST_SECONDS} seconds. A later hook goes on; see `doxa status`."
            return _failure(client, event, cause)
        return reply

    def close(self) -> None:
        self._jobs.put(None)
        if not self._is_late:
            self._opened.close()

    def _work(self) -> None:
        for client, event, is_users, replies in iter(self._jobs.get, None):
            try:
                replies.put(self._answer(client, event, is_users))
            except Exception as error:
                cause = str(error) if isinstance(error, DoxaError) else f"{type(error).__name__}: {error}"
                replies.put(_failure(client, event, cause))

    def _answer(self, name: str, fields: Any, is_users: bool) -> Json:
        if not isinstance(fields, dict):
            raise DoxaError("Standard input must hold one event, as a JSON object.")
        if (client := HOOKED.get(name)) is None:
            raise DoxaError(f"{name!r:.40} is not a client. Name one of {', '.join(HOOKED)}.")
        if any(other.own_field in fields for other in HOOKED.values() if other is not client):
            return {}
        event = client.event(fields)
        folder = Path(event.thread.folder or ".").absolute()
        here = Thread(folder=str(folder), branch="" if client.names_its_branch else project_of(folder).branch)
        event = structs.replace(event, thread=event.thread.updated(here))
        has_run = runs.last(name, folder)[0]
        runs.note(name, folder)
        if os.environ.get(BEHIND_PROXY):
            return {}
        is_sent = from_environment("space") or from_environment("data")
        runs.note_sent(event.thread, self._space_for(folder) if is_sent else None)
        if not has_run:
            past.note_since_the_install(self._space_for(folder), folder, name, event.transcript)
        if client.skips_untrusted_hooks:
            gives_way = not runs.is_first(event, "user" if is_users else "project")
        elif is_users:
            from doxa.hooks.installer import is_installed, scope_of

            gives_way = is_installed(client, scope_of(folder, is_users=False))
        else:
            gives_way = False
        return {} if gives_way else client.answer(event, answer(self._space_for(folder), event, is_users))

    def _space_for(self, folder: Path) -> Space:
        settings = settings_for(folder, **self._flags, embeddings="off")
        if settings not in self._spaces:
            self._spaces[settings] = self._opened.enter_context(opened(settings))
            self._spaces[settings].db.patience = _STORE_PATIENCE
        return self._spaces[settings]


def _failure(client: str, event: Any, cause: str) -> Json:
    """A start shows it to the user, and so does `doxa status`."""
    fields, message = event if isinstance(event, dict) else {}, f"doxa's hook gave no memory. {cause}"
    print(message, file=sys.stderr)
    with suppress(ValueError):
        runs.note(client, Path(str(fields.get("cwd") or ".")), cause)
    return {"systemMessage": message} if fields.get("hook_event_name") == "SessionStart" else {}
