"""Reads the user's config file and the project's. Their keys are the names of the settings."""

import os
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from doxa.errors import DoxaError
from doxa.projects import History, project_of, user_folder
from doxa.settings import DEFAULTS, Settings, checked
from doxa.text import one_line

PROJECT_FILE = ".doxa.toml"
# A project's file arrives with a clone. So it may not say where text goes, who may read it, or when it is erased.
_FOR_PROJECTS = ("space", "model", "window", "translate", "ask", "timeout", "keep_alive", "redact_pattern")
_SAFE_VALUES = {"redact": True, "embeddings": "off"}
_FOLDERS = ("data", "kv_folder")
_MOST_BYTES = 65_536


class Config(NamedTuple):
    values: dict[str, Any]
    # Where each value comes from.
    sources: dict[str, Path | str]
    warnings: list[str]
    # The project's own.
    space: str


def user_file() -> Path:
    return user_folder("config") / "config.toml"


def project_file(folder: Path) -> Path | None:
    """The nearest one from this folder up to its checkout. A worktree with none has that of the main checkout."""
    folder, project = folder.resolve(), project_of(folder)
    places = [place for place in (folder, *folder.parents) if place.is_relative_to(project.checkout)]
    return next((place / PROJECT_FILE for place in (*places, project.root) if (place / PROJECT_FILE).is_file()), None)


def settings_for(folder: Path, **given: Any) -> Settings:
    """What holds in a folder, in its project's space unless another is named. It opens no store, and is quick."""
    config = read_config(folder)
    return Settings.load({"space": config.space} | config.values, **given)


def choose(folder: Path, **values: str) -> None:
    """For this project, from now on. Where its file names the same space, that file is allowed to."""
    history, path = History(project_of(folder)), project_file(folder)
    entry, allowed = history.present, [] if "space" in values else history.present.allowed
    if "space" in values and path and _read(path).get("space") == values["space"]:
        allowed = sorted({*entry.allowed, values.pop("space")})
    # It may move back to where it was.
    for one in (entry, *(one for one in history.former if one.stamp == entry.stamp)):
        one._replace(allowed=allowed, chosen={**entry.chosen, **values}).save()


def read_config(folder: Path) -> Config:
    """The project's file outranks what was chosen for it, and that the user's file. Patterns to redact add up."""
    values = _read(user_file()) if os.path.isfile(user_file()) else {}  # noqa: PTH113 (a folder may be closed to us)
    entry, warnings = project_of(folder).entry(), []
    sources = dict.fromkeys(values, user_file()) | dict.fromkeys(entry.chosen, "your choice for this project")
    values |= entry.chosen
    if path := project_file(folder):
        for name, value in _read(path).items():
            if name == "space" and value not in entry.allowed:
                cure = f"doxa spaces --use {shlex.quote(one_line(value)[:100])}"
                warnings.append(f"{path}: 'space' is ignored until you allow it. If you trust this file, run: {cure}")
            elif name in _FOR_PROJECTS or _SAFE_VALUES.get(name) == value:
                values[name] = values.get(name, ()) + value if name == "redact_pattern" else value
                sources[name] = path
            else:
                warnings.append(f"{path}: {name!r} is ignored, as a project's file may not set it. Use {user_file()}.")
    return Config(values, sources, warnings, entry.space)


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    if path.stat().st_size > _MOST_BYTES:
        raise DoxaError(f"{path} is over {_MOST_BYTES:,} bytes, which no settings need. Shorten it.")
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
            values[name] = checked(name, value, DEFAULTS)
        Settings(**values)
    except DoxaError as error:
        raise DoxaError(f"{path}: {error}") from None
    for name in _FOLDERS:
        if (text := values.get(name)) and "://" not in text and text != ":memory:":
            values[name] = str(path.parent / os.path.expanduser(text))  # noqa: PTH111 (it never raises)
    return values
