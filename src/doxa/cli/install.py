"""`doxa install` and `doxa uninstall`."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from doxa.cli.config import use_space, user_file
from doxa.cli.options import source_of, with_settings
from doxa.clients import CLIENTS
from doxa.clients.installation import Scope
from doxa.errors import DoxaError
from doxa.hooks.installer import FileChange, apply, plan
from doxa.projects import project_of
from doxa.settings import Settings
from doxa.space import opened
from doxa.store import spaces

_client = click.argument(
    "client", type=click.Choice([name for name, client in CLIENTS.items() if client.has_hooks]), metavar="CLIENT"
)
_scope = click.option("--user/--project", "is_users", help="For all your projects, or for this one (the default).")
_yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


@click.command("install")
@_client
@_scope
@_yes
@with_settings("data", "space", is_for_a_project=True)
def install_command(settings: Settings, client: str, is_users: bool, yes: bool) -> None:
    """Give CLIENT a memory with no proxy: hooks, the MCP server and the skill. It is claude, codex, opencode or cursor.

    It shows what it will change, and asks. All else in the client's files is kept, and a second run changes nothing.
    """
    scope = Scope(None if is_users else project_of(Path.cwd()).checkout, _flags(settings), project_of(Path.cwd()).root)
    layout = CLIENTS[client].layout(scope)
    # A store or a space that hooks could not use is an error now, when the user is there to read it.
    with opened(settings):
        pass
    changes = plan(layout.components, adds=True)
    _show(changes, scope, "add")
    if not any(change.is_needed for change in changes):
        click.echo("There is nothing to change.")
        return
    click.echo(f"The hooks run: {shlex.join(scope.hook(client))}")
    _carry_out(changes, scope, yes)
    click.echo(f"Done. {_settle_space(settings, scope)}\n{layout.next_step}")


@click.command("uninstall")
@_client
@_scope
@_yes
def uninstall_command(client: str, is_users: bool, yes: bool) -> None:
    """Take out of CLIENT's files what `doxa install` put there. What doxa has stored stays."""
    scope = Scope(None if is_users else project_of(Path.cwd()).checkout)
    changes = plan(CLIENTS[client].layout(scope).components, adds=False)
    _show(changes, scope, "remove")
    if not any(change.is_needed for change in changes):
        other = "this project's, leave out" if is_users else "those of all your projects, add"
        click.echo(f"There is nothing to remove from these settings. For {other} --user.")
        return
    _carry_out(changes, scope, yes)
    click.echo("Done. What doxa has stored stays: `doxa status` says where.")


def _flags(settings: Settings) -> tuple[str, ...]:
    """Only flags are passed on. The hooks read variables and config files for themselves."""
    flags: tuple[str, ...] = ("--space", settings.space) if source_of("space") == "--space" else ()
    if source_of("data") != "--data":
        return flags
    if "://" in settings.data or settings.data == ":memory:":
        raise DoxaError(f"Here --data must be a folder. A database's URL may hold a password: put it in {user_file()}.")
    return (*flags, "--data", str(Path(settings.data).expanduser().resolve()))


def _settle_space(settings: Settings, scope: Scope) -> str:
    """Sees to it that commands in this project use the hooks' space from now on, and says which that is."""
    is_named = source_of("space") == "--space"
    if scope.project and is_named:
        use_space(scope.project, settings.space)
    if scope.project or (project_of(Path.cwd()).checkout / ".git").exists():
        with opened(settings) as space, space.db.write(space.name) as tx:
            spaces.create(tx, space.name)
    if scope.project or is_named:
        return f"Conversations are kept in space {settings.space}."
    return "Each project gets a space of its own."


def _show(changes: Sequence[FileChange], scope: Scope, verb: str) -> None:
    for change in changes:
        path, name = change.component.path, change.component.name
        shown = path.relative_to(scope.project) if scope.project == Path.cwd() else path
        if change.is_users_own:
            click.echo(f"{shown}: left as it is, since you have set this up already, or edited it")
        elif change.is_needed:
            note = " (a new file)" if change.before is None else " (the whole file)" if change.after is None else ""
            click.echo(f"{shown}{note}: {verb} {name}")


def _carry_out(changes: Sequence[FileChange], scope: Scope, yes: bool) -> None:
    try:
        is_agreed = yes or click.confirm("Go ahead?")
    except click.Abort:
        if sys.stdin.isatty():
            raise
        raise DoxaError("No answer came, so nothing was changed. To go ahead unasked, add --yes.") from None
    if not is_agreed:
        click.echo("Nothing was changed.")
        click.get_current_context().exit(1)
    apply([change for change in changes if change.is_needed], scope.project or Path.home())
