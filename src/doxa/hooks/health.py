"""Says of each client whether doxa is installed in it, and why its hooks do not run."""

import json
import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from doxa.clients import HOOKED
from doxa.clients.client import Client
from doxa.clients.installation import Scope
from doxa.errors import DoxaError
from doxa.hooks import installer, past, runs
from doxa.times import iso, local

# A client goes on writing to its transcript for a while after its last hook.
_LAG_SECONDS = 600


class Health(Struct, frozen=True, kw_only=True):
    client: str
    # "project", "user", both or neither.
    installed: list[str]
    last_run: str | None
    problem: str

    @property
    def summary(self) -> str:
        if not self.installed:
            return self.problem or f"not installed: run `doxa install {self.client}`"
        where = " and ".join("this project" if scope == "project" else "all your projects" for scope in self.installed)
        ran = f"hooks last ran here on {local(self.last_run)}" if self.last_run else "hooks have not run here yet"
        return f"installed for {where}; {ran}. {self.problem}"


def of_clients(folder: Path) -> list[Health]:
    """Of those that are on this machine, or that doxa is installed in."""
    found = ((client, _health(client, folder)) for client in HOOKED.values())
    return [health for client, health in found if health.installed or installer.is_on_this_machine(client)]


def _health(client: Client, folder: Path) -> Health:
    scopes = {name: installer.scope_of(folder, name == "user") for name in ("project", "user")}
    installed = [name for name, scope in scopes.items() if installer.is_installed(client, scope)]
    run = runs.last(client.name, folder)
    try:
        problem = next(
            filter(None, (_fault_in_settings(client, scopes[name], name in installed) for name in scopes)), ""
        )
    except (DoxaError, OSError) as error:
        problem = str(error)
    if installed and not problem:
        next_step = client.layout(scopes[installed[0]]).next_step
        if run is None:
            problem = next_step
        elif run.fault:
            problem = f"The last one failed: {run.fault}"
        else:
            with suppress(DoxaError):
                if any(past.saved_by(client, folder, since=run.at + _LAG_SECONDS)):
                    problem = f"A later conversation ran without them. {next_step}"
    return Health(client=client.name, installed=installed, last_run=iso(run.at) if run else None, problem=problem)


def _fault_in_settings(client: Client, scope: Scope, is_installed: bool) -> str:
    """Raises the error of a file that cannot be read."""
    changes = installer.plan_install([client], scope)
    texts = "".join(change.before or "" for change in changes if "doxa" in (change.before or ""))
    cure = f"Run `doxa install {client.name}{'' if scope.project else ' --user'}`."
    if not is_installed:
        return ""
    if json.dumps(scope.python, ensure_ascii=False)[1:-1] not in texts:
        return f"They are set to run another installation of doxa, which may be gone. {cure}"
    if re.search(r'"disableAllHooks": *true', texts):
        return "The client's settings turn all hooks off. Remove `disableAllHooks`."
    # The plan does not know the flags that an installation was given.
    if any(change.is_needed for change in changes) and not re.search("--data|--space", texts):
        return f"A part is missing or out of date. {cure}"
    return ""
