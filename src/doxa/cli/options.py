"""What commands share: their flags, most of them made from `Settings`, and ways to print."""

import functools
import os
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec
from msgspec.structs import replace

from doxa.cli.config import read_config
from doxa.errors import DoxaError
from doxa.settings import DEFAULTS, MEANINGS, Settings, flag, from_environment, variable

if TYPE_CHECKING:
    from doxa.space import Space

Command = Callable[..., Any]
T = TypeVar("T")
MEMORY = ("data", "space", "redact", "redact_pattern")
MODEL = ("model_url", "model")
_CONFIG = "doxa.config"

NEW_FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def with_settings(*names: str, is_for_a_project: bool = False, **meanings: str) -> Callable[[Command], Command]:
    """Give a command a flag for each named setting. It receives them all as one argument, `settings`.

    A flag outranks a variable, and that the config files. A command that is given no space by any of them gets the
    one that hooks use in this folder. `_usual_space` has the exception, unless the command `is_for_a_project`.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> Any:
            given = {name: arguments.pop(name) for name in names}
            config = click.get_current_context().meta[_CONFIG] = read_config(Path.cwd())
            for warning in config.warnings:
                say(warning)
            settings = Settings.load(config.values, **{k: None if v == () else v for k, v in given.items()})
            if "space" in names and not source_of("space"):
                # `doxa mcp --project` is for one too.
                is_own = is_for_a_project or arguments.get("project")
                settings = replace(settings, space=config.space if is_own else _usual_space(settings, config.space))
            return command(settings=settings, **arguments)

        result: Command = run
        for name in reversed(names):
            result = _option(name, meanings.get(name, MEANINGS[name]))(result)
        return result

    return decorate


def journal_option(name: str) -> Callable[[Command], Command]:
    meaning = "Where each outcome is kept. A run resumes from it; delete it to start afresh."
    return click.option("--journal", type=NEW_FILE, default=f"{name}-run.jsonl", show_default=True, help=meaning)


def source_of(name: str) -> str:
    """The flag, variable or file that has set one of the running command's settings, or nothing."""
    context = click.get_current_context()
    if context.params.get(name) not in (None, ()):
        return flag(name)
    return variable(name) if from_environment(name) else str(context.meta[_CONFIG].sources.get(name, ""))


def _usual_space(settings: Settings, own: str) -> str:
    """The home folder is no project, and a store that is named for the occasion is usually a program's.

    There a command uses `default`, as `Memory` does, until a conversation or `doxa install` has made the folder's own.
    """
    is_named = source_of("data") in (flag("data"), variable("data"))
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 (it never raises)
    if not (is_named or home.is_relative_to(Path.cwd())):
        return own
    from doxa.store import inventory, open_database

    with closing(open_database(settings.data)) as db, db.read() as tx:
        return own if inventory.exists(tx, own) else settings.space


def say(line: str) -> None:
    """To the person, and not into a pipe."""
    click.echo(f"doxa: {line}", err=True)


def is_agreed(question: str) -> bool | None:
    """None where the input has ended."""
    click.echo(f"{question} [y/N] ", err=True, nl=False)
    return answer.strip().lower() in ("y", "yes") if (answer := sys.stdin.readline()) else None


def confirm(question: str, otherwise: str) -> None:
    """Ends the command unless the person agrees."""
    if (answer := is_agreed(question)) is None:
        raise DoxaError(f"{otherwise}: there was no answer. Add --yes to go on without one.")
    if not answer:
        click.echo(f"{otherwise}.", err=True)
        raise click.exceptions.Exit(1)


def report_nothing(space: "Space", message: str = "") -> None:
    """For an empty result: the space that was searched, and the others."""
    from doxa.memory.inventory import other_spaces

    message = message or f"Nothing was found in space {space.name!r}."
    others = other_spaces(space, first=DEFAULTS["space"])
    click.echo(f"{message} {others} Choose one with --space." if others else message, err=True)


def print_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def print_table(rows: Sequence[Sequence[str]], numbers: Container[int] = ()) -> None:
    """The columns in `numbers` are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.rjust(widths[n]) if n in numbers else cell.ljust(widths[n]) for n, cell in enumerate(row)]
        click.echo("  ".join(cells).rstrip())


def with_progress(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Shows a bar while the items are taken, if there is a terminal for it."""
    with click.progressbar(items, total, label, hidden=not sys.stderr.isatty(), file=sys.stderr) as taken:
        yield from taken


def _option(name: str, meaning: str) -> Callable[[Command], Command]:
    default = DEFAULTS[name]
    shown = f"; default {default:g}" if isinstance(default, int | float) and default and default is not True else ""
    meaning = f"{meaning} [{variable(name)}{shown}]"
    if isinstance(default, bool):
        return click.option(f"{flag(name)}/{flag('no_' + name)}", default=None, help=meaning)
    if isinstance(default, tuple):
        return click.option(flag(name), multiple=True, help=meaning)
    return click.option(flag(name), type=type(default), default=None, help=meaning)
