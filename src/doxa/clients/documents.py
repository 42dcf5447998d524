"""Parses a client's JSON or TOML settings, and writes them back in the style that they had."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from doxa.errors import DoxaError

Document = dict[str, Any]
_BOM = "\ufeff"


class Unreadable(DoxaError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} {cause}, so doxa has changed nothing. Mend that file, and try again.")


def parsed(path: Path, text: str | None) -> Document:
    text = (text or "").removeprefix(_BOM)
    try:
        if path.suffix == ".toml":
            import tomlkit

            return tomlkit.parse(text.replace("\r\n", "\n"))
        settings = json.loads(text, object_pairs_hook=_each_key_once) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        form = "TOML" if path.suffix == ".toml" else "JSON without comments"
        raise Unreadable(path, f"is not valid {form} ({error})") from None
    if not isinstance(settings, dict):
        raise Unreadable(path, "is not a JSON object")
    return settings


def edited(path: Path, text: str | None, edit: Callable[[Document], object], empty: Document) -> str | None:
    """The file's text after an edit. A new file starts as `empty`, and one that ends as that is removed."""
    settings, before = parsed(path, text), parsed(path, text)
    edit(settings)
    if settings == before:
        return text
    if path.suffix == ".toml":
        import tomlkit

        new = tomlkit.dumps(settings).strip()
    elif settings.items() <= empty.items():
        new = ""
    else:
        indent = re.search(r"\n([ \t]+)\S", text or "")
        new = json.dumps(
            settings if before else empty | settings, indent=indent[1] if indent else 2, ensure_ascii=False
        )
    return _in_the_style_of(text or "\n", new) if new else None


def _in_the_style_of(old: str, new: str) -> str:
    new = new.replace("\n", "\r\n") if "\r\n" in old else new
    return _BOM * old.startswith(_BOM) + new + old[len(old.rstrip()) :]


def _each_key_once(pairs: list[tuple[str, Any]]) -> Document:
    """Writing a file back would lose the first of two equal keys."""
    settings: Document = {}
    for key, value in pairs:
        if key in settings:
            raise ValueError(f"the key {key!r} comes twice")
        settings[key] = value
    return settings
