"""`doxa hook`."""

import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from doxa.cli.config import settings_for
from doxa.errors import DoxaError
from doxa.settings import BEHIND_PROXY

# The longest that a hook takes, whatever happens, and that it waits for another writer.
_MOST_SECONDS, _STORE_PATIENCE = 9, 2


@click.command("hook", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.argument("client", default="claude")
@click.option("--data", help="The store, if not the usual one.")
@click.option("--space", help="The space, if not the project's.")
@click.option("--user", "is_users", is_flag=True, help="Do nothing in a project that has doxa's hooks of its own.")
def hook_command(client: str, data: str | None, space: str | None, is_users: bool) -> None:
    """Answer one event of CLIENT's hooks, read from standard input. `doxa install` sets clients up to call it.

    It archives what is new, and prints the working memory at a start, a resume or a compaction. It always exits 0.
    """
    if sys.stdin.isatty():
        raise DoxaError("`doxa hook` is for a client to call. To set that up, run `doxa install claude`.")
    limit = threading.Timer(_MOST_SECONDS, os._exit, [0])
    limit.daemon = True
    limit.start()
    event: Any = None
    try:
        with suppress(ValueError):
            event = json.loads(sys.stdin.buffer.read())
        answer = _answer(client, event, data, space, is_users)
    except Exception as error:
        # To a client, any other exit status is a failure, or a wish to block the user's work.
        cause = str(error) if isinstance(error, DoxaError) else f"{type(error).__name__}: {error}"
        message = f"doxa's hook did nothing. {cause}"
        click.echo(message, err=True)
        is_start = isinstance(event, dict) and event.get("hook_event_name") == "SessionStart"
        answer = {"systemMessage": message} if is_start else {}
    finally:
        limit.cancel()
    if answer:
        click.echo(json.dumps(answer))


def _answer(client: str, event: Any, data: str | None, space: str | None, is_users: bool) -> dict[str, Any]:
    if not isinstance(event, dict):
        raise DoxaError("Standard input must hold one event, as a JSON object.")
    # Cursor also runs Claude Code's hooks.
    if os.environ.get(BEHIND_PROXY) or (client != "cursor" and "cursor_version" in event):
        return {}
    from doxa.clients import CLIENTS
    from doxa.hooks.answer import answer
    from doxa.hooks.installer import has_project_hooks
    from doxa.space import opened

    known = CLIENTS.get(client)
    if known is None or not known.has_hooks:
        names = ", ".join(name for name, one in CLIENTS.items() if one.has_hooks)
        raise DoxaError(f"{client!r:.40} is not a client. Name one of {names}.")
    given = known.event(event)
    folder = Path(given.thread.folder or ".").absolute()
    given = structs.replace(given, thread=structs.replace(given.thread, folder=str(folder)))
    if is_users and has_project_hooks(known, folder):
        return {}
    with opened(settings_for(folder, data=data, space=space, embeddings="off")) as found:
        found.db.patience = _STORE_PATIENCE
        return known.answer(given, answer(found, given))
