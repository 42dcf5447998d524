"""What pointing a client at the proxy takes. Its own compaction goes off, and no file of the user's is changed."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from doxa.errors import DoxaError
from doxa.records import json_as

# The window that a client is told, so that it never finds its history too long.
BOUNDLESS = 10_000_000
REPLY_CAP = 32_000
# Clients do not start without a key, though a local engine wants none.
NO_KEY = "none"
KEY_VARIABLE = "DOXA_MODEL_KEY"
_NAMED_MODELS = 5


class Models(Struct, frozen=True):
    """What the upstream serves."""

    models: list[str]
    # The model that the user named, or the only one; else empty.
    model: str

    def need_model(self) -> str:
        if self.model or not self.models:
            return self.model or "default"
        names = ", ".join(self.models[:_NAMED_MODELS]) + (", …" if self.models[_NAMED_MODELS:] else "")
        raise DoxaError(f"The upstream has {len(self.models)} models ({names}). Choose one with --model.")


class Target(Struct, frozen=True):
    """What a client is set up for."""

    url: str
    # "anthropic" or "openai", whose own settings a client has. Empty for any other upstream.
    provider: str
    found: Models
    key: str
    timeout: float
    environment: Mapping[str, str]
    # A private folder that lasts as long as the client.
    folder: Path
    # Gives the text of a file that the user's arguments name.
    read: Callable[[str], str] = str
    # Gives what the client's `--help` prints.
    help: Callable[[], str] = str

    def serves(self, provider: str, prefix: str) -> bool:
        """Whether the upstream is this provider, or a gateway to its models."""
        names = [self.found.model] if self.found.model else self.found.models
        return self.provider == provider or any(name.startswith(prefix) for name in names)


class Setup(Struct, frozen=True):
    arguments: list[str]
    environment: dict[str, str]
    # Files to write before the client starts.
    files: dict[Path, str] = {}


def take_option(arguments: Sequence[str], flags: Sequence[str]) -> tuple[str, list[str]]:
    """An option's last value, and the arguments without it."""
    value, rest, waiting = "", list[str](), iter(arguments)
    for argument in waiting:
        name, equals, joined = argument.partition("=")
        if argument == "--":
            rest += [argument, *waiting]
        elif name in flags:
            value = joined if equals else next(waiting, "")
        else:
            rest.append(argument)
    return value, rest


def patience_ms(target: Target) -> int:
    """Longer than doxa's own patience, so that the client hears why a request failed."""
    return round(((target.timeout or 86_400) + 30) * 1000)


def json_object(text: str, source: str) -> dict[str, Any]:
    if (value := json_as(dict[str, Any], text or "{}")) is None:
        raise DoxaError(f"{source} is not a JSON object, so doxa cannot add to it. Mend it, or leave it out.")
    return value


def merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {name: merged(under.get(name), value) for name, value in over.items()}
