"""Reads the user's config file and the project's. Their keys are the names of the settings."""

import os
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import platformdirs

from doxa.errors import DoxaError
from doxa.projects import project_of
from doxa.settings import Settings, checked

PROJECT_FILE = ".doxa.toml"
_NAMES = [setting.name for setting in fields(Settings)]
# A project's file arrives with a clone. So it may not say where text goes, who may read it, or when it is erased.
_FOR_PROJECTS = ("space", "model", "window", "translate", "ask", "timeout", "keep_alive", "redact_pattern")
_SAFE_VALUES = {"redact": True, "embeddings": "off"}
_FOLDERS = ("data", "kv_folder")


class Config(NamedTuple):
    values: dict[str, Any]
    # The file that each value comes from.
    sources: dict[str, Path]
    warnings: list[str]


def user_file() -> Path:
    return platformdirs.user_config_path("doxa", appauthor=False) / "config.toml"


def project_file(folder: Path) -> Path | None:
    """The nearest one from this folder up to its checkout. A worktree with none has that of the main checkout."""
    folder, project = folder.resolve(), project_of(folder)
    places = [place for place in (folder, *folder.parents) if place.is_relative_to(project.checkout)]
    return next((place / PROJECT_FILE for place in (*places, project.root) if (place / PROJECT_FILE).is_file()), None)


def read_config(folder: Path) -> Config:
    """The project's values outrank the user's, but its patterns to redact only add to them."""
    values = _read(user_file()) if os.path.isfile(user_file()) else {}  # noqa: PTH113 (a folder may be closed to us)
    sources, warnings = dict.fromkeys(values, user_file()), []
    if path := project_file(folder):
        for name, value in _read(path).items():
            if name in _FOR_PROJECTS or _SAFE_VALUES.get(name) == value:
                values[name] = values.get(name, ()) + value if name == "redact_pattern" else value
                sources[name] = path
            else:
                warnings.append(f"{path}: {name!r} is ignored, as a project's file may not set it. Use {user_file()}.")
    return Config(values, sources, warnings)


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise DoxaError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise DoxaError(f'{path} is not valid TOML: {error}. Write each line as key = "text" or key = 123.') from None
    values = {}
    try:
        for key, value in written.items():
            if isinstance(value, dict):
                raise DoxaError(f"[{key}] is a section, and doxa's settings have none. Remove that line.")
            name = key.replace("-", "_")
            values[name] = checked(name, value, _NAMES)
        Settings(**values)
    except DoxaError as error:
        raise DoxaError(f"{path}: {error}") from None
    for name in _FOLDERS:
        if (text := values.get(name)) and "://" not in text and text != ":memory:":
            values[name] = str(path.parent / os.path.expanduser(text))  # noqa: PTH111 (it never raises)
    return values


if TYPE_CHECKING:
    from doxa.memory import Space


class Choice(NamedTuple):
    space: str
    # Why it is this one, where that is not plain.
    reason: str = ""


def choose_space(settings: Settings, folder: Path) -> Choice:
    """The project's, where it has one. Whoever keeps something in `default` goes on finding it there."""
    from doxa.store import inventory, open_database, tables

    project = project_of(folder)
    with closing(open_database(settings.data)) as db, db.read() as tx:
        own = next((name for name in (project.space, project.checkout_space) if inventory.exists(tx, name)), None)
        if own is None:
            return Choice(settings.space)
        if tables.is_in_use(tx, settings.space):
            return Choice(settings.space, f"as it holds something. For this project's own, add --space {own}")
    return Choice(own, "this project's own")


def report_nothing(space: "Space", message: str = "") -> None:
    """For an empty result: the space that was searched, and the others."""
    from doxa.memory.inventory import other_spaces

    message = message or f"Nothing was found in space {space.name!r}."
    others = other_spaces(space, first=project_of(Path.cwd()).space)
    click.echo(f"{message} {others} Choose one with --space." if others else message, err=True)
