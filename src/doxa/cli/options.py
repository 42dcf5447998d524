"""What commands share: their flags, most of them made from `Settings`, and ways to print."""

import functools
import sys
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

import click

from doxa.cli.config import PROJECT_FILE, choose_space, read_config
from doxa.settings import Settings, flag, from_environment, variable

Command = Callable[..., Any]
T = TypeVar("T")
MEMORY = ("data", "space", "redact", "redact_pattern")
MODEL = ("model_url", "model")
_CONFIG = "doxa.config"

NEW_FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_settings(*names: str, finds_space: bool = True) -> Callable[[Command], Command]:
    """Give a command a flag for each named setting. It receives them all as one argument, `settings`.

    A flag outranks a variable, and that the config files. With `finds_space`, a command that is given no space by
    any of them gets the project's.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> Any:
            given = {name: arguments.pop(name) for name in names}
            config = click.get_current_context().meta[_CONFIG] = read_config(Path.cwd())
            for warning in config.warnings:
                say(warning)
            settings = Settings.load(config.values, **{k: None if v == () else v for k, v in given.items()})
            return command(
                settings=in_its_space(settings) if finds_space and "space" in names else settings, **arguments
            )

        result: Command = run
        for name in reversed(names):
            result = _option(name)(result)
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


def in_its_space(settings: Settings) -> Settings:
    """Says so where the folder decides the space."""
    if source := source_of("space"):
        if source.endswith(PROJECT_FILE):
            say(f"Using space {settings.space}, from {source}.")
        return settings
    space, reason = choose_space(settings, Path.cwd())
    # A script that has always used `default` gets no new output.
    if reason and (space != settings.space or sys.stderr.isatty()):
        say(f"Using space {space}, {reason}.")
    return replace(settings, space=space)


def say(line: str) -> None:
    """To the person, and not into a pipe."""
    click.echo(f"doxa: {line}", err=True)


def print_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.encode(value))


def with_progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Shows a bar while the items are taken, if there is a terminal for it."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, label, total, console=console, transient=True, disable=not console.is_terminal)


def _option(name: str) -> Callable[[Command], Command]:
    setting = next(setting for setting in fields(Settings) if setting.name == name)
    default = setting.default
    shown = f"; default {default:g}" if isinstance(default, int | float) and default and default is not True else ""
    meaning = f"{setting.metadata['help']} [{variable(name)}{shown}]"
    if isinstance(default, bool):
        return click.option(f"{flag(name)}/{flag('no_' + name)}", default=None, help=meaning)
    if isinstance(default, tuple):
        return click.option(flag(name), multiple=True, help=meaning)
    return click.option(flag(name), type=type(default), default=None, help=meaning)
