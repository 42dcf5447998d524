"""Says of each client whether doxa is installed in it for the working folder, and why its hooks do not run."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from doxa.clients.client import Client
from doxa.clients.installation import McpEntry, Scope
from doxa.errors import DoxaError
from doxa.hooks import installer, past, runs
from doxa.space import Space
from doxa.times import iso, local

# A client goes on writing to its transcript for a while after its last hook.
_LAG_SECONDS = 600


class Health(Struct, frozen=True, kw_only=True):
    client: str
    # "project", "user", both or neither.
    installed: list[str]
    # The main checkout, where this is a worktree that runs its hooks.
    installed_in: str | None
    last_run: str | None
    problem: str

    @property
    def summary(self) -> str:
        if not self.installed:
            return self.problem or f"not installed: run `doxa install {self.client}`"
        project = f"this project, in {self.installed_in}" if self.installed_in else "this project"
        where = " and ".join(project if scope == "project" else "all your projects" for scope in self.installed)
        ran = f"hooks last ran here on {local(self.last_run)}" if self.last_run else "hooks have not run here yet"
        return f"installed for {where}; {ran}. {self.problem}"


def of_client(client: Client, space: Space) -> Health:
    scopes = [installer.scope_of(Path.cwd(), is_users) for is_users in (False, True)]
    installed, ran_at = installer.installations(client, scopes), runs.last(client.name, Path.cwd())[0]
    try:
        stray = installer.stray_flags([client], scopes, {"data": space.settings.data, "space": space.name})
        problem = stray or next(_problems(client, space, scopes, installed), "")
    except (DoxaError, OSError) as error:
        problem = str(error)
    return Health(
        client=client.name,
        installed=["project" if scope.project else "user" for scope in installed],
        installed_in=next((str(scope.project) for scope in installed if scope not in scopes), None),
        last_run=iso(ran_at) if ran_at else None,
        problem=problem,
    )


def _problems(client: Client, space: Space, scopes: list[Scope], installed: list[Scope]) -> Iterator[str]:
    """The gravest first. Raises the error of a file that cannot be read, which may also hide an installation."""
    plans = {scope: installer.plan_install([client], scope) for scope in installed or scopes}
    if not installed:
        return
    for scope, changes in plans.items():
        cure = f"Run {installer.command_for('install', client, scope)}."
        python = json.dumps(scope.python, ensure_ascii=False)[1:-1]
        if not any(python in (change.before or "") for change in changes):
            yield f"They are set to run another installation of doxa, which may be gone. {cure}"
        if any(change.is_needed and change.path.name != "exclude" for change in changes):
            yield f"A part is missing or out of date. {cure}"
    for path in (path for scope in scopes for path in installer.hook_files(client, scope)):
        if client.off_switch and re.search(f'"{client.off_switch}": *true', installer.text_of(path) or ""):
            yield f"{path} turns all hooks off. Remove `{client.off_switch}`."
    for server in (one for scope in scopes for one in client.layout(scope).tools if isinstance(one, McpEntry)):
        if is_enabled := server.is_enabled(installer.text_of(server.path)):
            # The project's word outranks the user's.
            break
        if is_enabled is False:
            yield f"{server.path} switches doxa's MCP server off, which hooks and `recall` need. Switch it on again."
    next_step = client.layout(installed[0]).next_step
    ran_at, fault = runs.last(client.name, Path.cwd())
    if not ran_at:
        yield next_step
    elif fault:
        yield f"The last one failed: {fault}"
    else:
        with suppress(DoxaError):
            if past.find(space, Path.cwd(), since=ran_at + _LAG_SECONDS, only=client.name):
                yield f"A later conversation ran without them: `doxa install` takes it in. {next_step}"
