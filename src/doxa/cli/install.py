"""`doxa install`, `doxa uninstall` and `doxa hook`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import click
import tomlkit
from msgspec.structs import replace

from doxa.cli.config import choose, read_config, settings_for, user_file
from doxa.cli.options import confirm, say, source_of, with_settings, yes_option
from doxa.cli.responder import respond
from doxa.cli.transfer import import_files, print_problems
from doxa.clients import HOOKED
from doxa.clients.client import Client
from doxa.clients.installation import OWN_HOOK, Scope
from doxa.context.checkout import run_git
from doxa.context.select import brief
from doxa.errors import DoxaError
from doxa.hooks import follower, installer, past
from doxa.hooks.installer import FileChange
from doxa.memory.forget import hand_on_forgets
from doxa.memory.imports import was_forgotten
from doxa.projects import project_of
from doxa.settings import Settings, flag, from_environment, variable
from doxa.space import Space, opened
from doxa.store import spaces
from doxa.text import counted

_clients = click.argument("names", nargs=-1, type=click.Choice(list(HOOKED)), metavar="[CLIENT]...")
_scope = click.option("--user/--project", "is_users", help="For all your projects, or for this one (the default).")


@click.command("install", epilog=f"CLIENT is one of {', '.join(HOOKED)}.")
@_clients
@_scope
@yes_option
@with_settings("data", "space", is_for_a_project=True, data="The store's folder, if not your data folder.")
def install_command(settings: Settings, names: tuple[str, ...], is_users: bool, yes: bool) -> None:
    """Give your agent clients a memory with no proxy, and fill it with this project's past conversations.

    With no CLIENT, it sets up those that it finds. It shows what it will change, and asks. All else in a client's files
    is kept, and a second run changes nothing.
    """
    folder = Path.cwd()
    if not (chosen := [HOOKED[name] for name in names] or installer.clients_at_hand(folder)):
        raise DoxaError(f"No agent client was found on this machine. Install one, or name it: {', '.join(HOOKED)}.")
    given = _given(settings)
    scope = installer.scope_of(folder, is_users)
    if problem := installer.stray_flags(chosen, [scope], dict.fromkeys({"data", "space"} - {*given}, ""), OWN_HOOK):
        raise DoxaError(problem)
    config = _plan_user_file(given) if is_users and given else []
    is_switching = not (is_users or given.items() <= read_config(folder).values.items())
    if is_users:
        settings = replace(settings, **{k: v for k, v in project_of(folder).entry().chosen.items() if k in given})
    is_in_a_project = not is_users or project_of(folder).git_folder.is_dir()
    # A store or a space that hooks could not use is an error now, when the user is there to read it.
    with _planned(chosen, scope, installer.plan_install) as (clients, changes), opened(settings) as space:
        click.echo(f"Setting up {', '.join(client.name for client in clients)}.")
        _show(changes := [*config, *changes], scope)
        if is_switching:
            click.echo(f"For this project's hooks and commands: {'; '.join(_steps(given))}")
        for name in filter(from_environment, given):
            say(f"{variable(name)} outranks that choice wherever it is set.")
        saved = past.find(space, folder, warn=say) if is_in_a_project else []
        if new := [path for path in saved if not (follower.has_all_of(space, path) or was_forgotten(space, path))]:
            click.echo(f"Take in {counted(len(new), 'saved conversation')} of this project.")
        elif not (is_switching or any(change.is_needed for change in changes)):
            click.echo("There is nothing to change.")
            return
        former = settings_for(folder)
        _carry_out(changes, scope, yes)
        if (former.data, former.space) != (settings.data, settings.space):
            # The former store may be gone, and that be why the project leaves it.
            with suppress(DoxaError):
                hand_on_forgets(former, space)
        if given and scope.project:
            choose(scope.project, **given)
        if is_in_a_project:
            _take_in(space, new)
        if is_users and not source_of("space"):
            click.echo("Each project gets a space of its own, and its past is taken in when you first open it.")
        click.echo("\n".join(client.layout(scope).next_step for client in clients))


@click.command("uninstall")
@_clients
@_scope
@yes_option
def uninstall_command(names: tuple[str, ...], is_users: bool, yes: bool) -> None:
    """Take out of CLIENT's files, or of all clients', what `doxa install` put there. What doxa has stored stays."""
    scope = installer.scope_of(Path.cwd(), is_users)
    with _planned([HOOKED[name] for name in names or HOOKED], scope, installer.plan_uninstall) as (clients, changes):
        _show(changes, scope)
        if any(change.is_needed for change in changes):
            if problem := installer.stray_flags(clients, [scope], {"data": "", "space": ""}, OWN_HOOK):
                click.echo(problem)
            _carry_out(changes, scope, yes)
            click.echo("Removed. What doxa has stored stays: `doxa status` says where.")
        else:
            click.echo("There is nothing to remove from these settings.")
        scopes = installer.scopes_around(Path.cwd())
        for client in clients:
            for left in (one for one in scopes if one != scope and installer.has_leftovers(client, one)):
                click.echo(f"A part is left. To remove it, run {installer.command_for('uninstall', client, left)}.")
            for left in installer.installations(client, scopes):
                cure = f"run {installer.command_for('uninstall', client, left)}"
                by_hand = "edit its settings, since they were set up or changed by hand"
                click.echo(f"{client.name} still runs doxa's hooks. To end that, {by_hand if left == scope else cure}.")


@click.command("hook", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.argument("client", default="claude")
@click.option("--data", help="The store, if not the usual one.")
@click.option("--space", help="The space, if not the project's.")
@click.option("--user", "is_users", is_flag=True, help="Take in a new project's past, and give way to its own hooks.")
@click.option("--lines", is_flag=True, help="Answer an event on each line, until the input ends.")
def hook_command(client: str, data: str | None, space: str | None, is_users: bool, lines: bool) -> None:
    """Answer an event of CLIENT's hooks, read from standard input. `doxa install` sets clients up to call it.

    It archives what is new, and prints what the model needs at that moment, which is often nothing. It always exits 0.
    """
    respond(client, data, space, is_users, lines)


@contextmanager
def _planned(
    clients: list[Client], scope: Scope, plan: Callable[[list[Client], Scope], list[FileChange]]
) -> Iterator[tuple[list[Client], list[FileChange]]]:
    """The clients whose files can be read and written, and their changes. Any other is then named, as an error."""
    usable, refusals = clients.copy(), []
    try:
        changes = installer.writable(plan(clients, scope))
    except (DoxaError, OSError):
        for client in clients:
            try:
                installer.writable(plan([client], scope))
            except (DoxaError, OSError) as error:
                usable.remove(client)
                refusals.append(f"Nothing was changed for {client.name}: {error}")
        changes = installer.writable(plan(usable, scope))
    if not usable:
        raise DoxaError(" ".join(refusals))
    yield usable, changes
    if refusals:
        raise DoxaError(" ".join(refusals))


def _given(settings: Settings) -> dict[str, str]:
    """Only flags are remembered. The hooks read variables and config files for themselves."""
    given = {name: getattr(settings, name) for name in ("space", "data") if source_of(name) == flag(name)}
    if "://" in (data := given.get("data", "")) or data == ":memory:":
        raise DoxaError(f"Here --data must be a folder. For a database, put its URL as `data` in {user_file()}.")
    return given | {"data": str(Path(data).expanduser().resolve())} if data else given


def _plan_user_file(given: dict[str, str]) -> list[FileChange]:
    before = installer.text_of(user_file())
    document = tomlkit.parse((before or "").removeprefix("\ufeff"))
    if "data" in given and "://" in document.get("data", ""):
        raise DoxaError(f"{user_file()} names a database as the store. Take that line out, or leave out --data.")
    document.update(given)
    after = tomlkit.dumps(document)
    return installer.writable([FileChange(user_file(), before, after, _steps(given))] if after != before else [])


def _steps(given: dict[str, str]) -> list[str]:
    return [*(f'set {name} to "{value}"' for name, value in given.items()), "what is stored elsewhere stays there"]


def _take_in(space: Space, transcripts: list[Path]) -> None:
    """If this is stopped, the project's hooks go on with it."""
    with space.db.write(space.name) as tx:
        spaces.create(tx, space.name)
    past.note(space, Path.cwd(), transcripts)
    for report in import_files(space, transcripts):
        print_problems(report)
    past.note(space, Path.cwd(), [])
    click.echo(f"Done. Conversations are kept in space {space.name}.")
    if text := brief(space, folder=str(Path.cwd())):
        click.echo(f"The next one will be told:\n\n{text}\n")


def _show(changes: Sequence[FileChange], scope: Scope) -> None:
    hidden = {change.path.parent for change in changes if change.path.name == ".gitignore" and change.is_needed}
    for path, before, after, steps, _ in changes:
        note = "" if before == after else " (a new file)" if before is None else " (the whole file)" * (after is None)
        if steps:
            shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
            click.echo(f"{shown}{note}: {'; '.join(dict.fromkeys(steps))}")
        loses_entries = after and "doxa" not in after
        if not scope.project or after == before or loses_entries or path.parent.resolve() in hidden:
            continue
        if before and run_git(".", "ls-files", "--", str(path.resolve()), seconds=60):
            warning = "doxa's entries are for this machine. With --user it is left alone"
            click.echo(f"  git tracks this file, and {warning if after else 'will list it as deleted'}.")
        elif after and installer.is_unignored(path):
            click.echo("  `git status` will list this file, for a `!` rule in a .gitignore. With --user it will not.")


def _carry_out(changes: Sequence[FileChange], scope: Scope, yes: bool) -> None:
    if not yes:
        confirm("Go ahead?", "Nothing was changed")
    installer.apply([change for change in changes if change.is_needed], scope.project or Path.home())
