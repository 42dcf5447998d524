"""Every setting, once. Flags, variables, config files' keys and the docs' table all come from this class."""

import ipaddress
import os
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self

from msgspec import Struct, structs

from doxa.errors import DoxaError

# `doxa run` sets this variable for its client, so that hooks do not repeat the proxy's work.
BEHIND_PROXY = "DOXA_BEHIND_PROXY"
# The variables that the two official SDKs read a key from, and whose key that is.
KEY_OWNERS = {"ANTHROPIC_AUTH_TOKEN": "anthropic", "ANTHROPIC_API_KEY": "anthropic", "OPENAI_API_KEY": "openai"}
_SWITCH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_KINDS = {
    bool: "true or false",
    int: "a whole number, without quotation marks",
    float: "a number, without quotation marks",
    str: "a text in quotation marks",
    tuple: "a list of texts",
}
# The settings from this one on are those of a server.
_FIRST_OF_SERVER = "upstream"
_MOST = {"port": 65535}


class Settings(Struct, frozen=True):
    data: Annotated[str, "A folder, a postgresql:// URL or :memory:. The default is your data folder."] = ""
    space: Annotated[str, "The space to use, if not the project's. Spaces share nothing."] = "default"
    redact: Annotated[bool, "Replace well-known kinds of secret before they are stored."] = True
    redact_pattern: Annotated[tuple[str, ...], "A further regular expression to redact. May be repeated."] = ()
    embeddings: Annotated[str, "An embedding model's name or folder, or `off`. Needs the embeddings extra."] = ""
    model_url: Annotated[str, "A Chat Completions endpoint for `tell` and the evals."] = ""
    model: Annotated[str, "The model's name at that endpoint."] = ""
    model_key: Annotated[str, "The API key for that endpoint."] = ""

    upstream: Annotated[str, "The engine's or provider's URL, with or without /v1."] = ""
    host: Annotated[str, "The address to listen on. Any but loopback needs a token."] = "127.0.0.1"
    port: Annotated[int, "The port to listen on; 0 picks a free one."] = 8765
    window: Annotated[int, "The model's window in tokens; 0 asks the upstream."] = 0
    translate: Annotated[bool, "Send every request to the upstream as Chat Completions."] = False
    ask: Annotated[bool, "Before older messages leave the prompt, ask the model to write down what it found."] = True
    token: Annotated[tuple[str, ...], "A token that clients must send, as TOKEN or SPACE=TOKEN. May be repeated."] = ()
    timeout: Annotated[float, "Seconds that the upstream may stay silent."] = 900.0
    keep_alive: Annotated[float, "Seconds of silence after which a stream gets a keep-alive."] = 15.0
    max_body_mb: Annotated[float, "The largest request, in MB after decompression."] = 128.0
    max_requests: Annotated[int, "Requests under way at once; further ones get a 429."] = 512
    max_rate: Annotated[int, "Requests a minute in one space; further ones get a 429."] = 60_000
    kv_folder: Annotated[str, "llama-server's --slot-save-path. Turns on saving each thread's KV state."] = ""
    kv_cap_mb: Annotated[float, "The disk that saved KV state may take, in MB."] = 8192.0
    keep_days: Annotated[float, "Forget threads that are idle for longer than this; 0 keeps them."] = 0.0
    keep_mb: Annotated[float, "Forget a space's oldest threads past this size in MB; 0 keeps them."] = 0.0

    def __post_init__(self) -> None:
        for name, value in structs.asdict(self).items():
            most = _MOST.get(name)
            if isinstance(value, int | float) and not 0 <= value <= (most or float("inf")):
                bounds = f"from 0 to {most}" if most else "of 0 or more"
                raise DoxaError(f"{flag(name)} is {value}. Give a number {bounds}.")

    def tokens(self) -> list[tuple[str, str | None]]:
        """Each token, with its space if it is limited to one. There may be none only on loopback."""
        tokens = []
        for entry in self.token:
            # A trailing "=" is base64's padding, not the separator of SPACE=TOKEN.
            space, _, token = entry.partition("=") if "=" in entry.rstrip("=") else ("", "", entry)
            if not token.strip():
                raise DoxaError("--token is empty. Give a long random text, such as `openssl rand -hex 24` prints.")
            tokens.append((token, space or None))
        if not tokens and not is_loopback(self.host):
            raise DoxaError(f"Listening on {self.host} would open the memory to the network. Add --token.")
        return tokens

    @classmethod
    def load(cls, saved: Mapping[str, Any] | None = None, /, **given: Any) -> Self:
        """The defaults, under what config files have `saved`, under the environment, under what is `given`.

        None asks for the value from below. A bad variable of a server's setting is an error only where that setting is
        asked for.
        """
        settings, is_servers = cls(**saved or {}), False
        for name, default in DEFAULTS.items():
            is_servers = is_servers or name == _FIRST_OF_SERVER
            if given.get(name) is None and (text := from_environment(name)):
                try:
                    settings = structs.replace(settings, **{name: _parse(name, text, default)})
                except DoxaError:
                    if name in given or not is_servers:
                        raise
        return structs.replace(settings, **{name: value for name, value in given.items() if value is not None})


DEFAULTS = structs.asdict(Settings())
MEANINGS: dict[str, str] = {setting.name: setting.type.__metadata__[0] for setting in structs.fields(Settings)}


def checked(name: object, value: object, names: Collection[str]) -> Any:
    """The value of a config file's key or of a keyword, which must be one of `names`, as its setting's type."""
    if name not in names:
        from difflib import get_close_matches

        nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0)[0]
        raise DoxaError(f"{name!r:.60} is not a setting. The nearest one is {nearest!r}.")
    default = DEFAULTS[str(name)]
    if isinstance(default, tuple):
        texts = [value] if isinstance(value, str) else value
        if isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts):
            return tuple(texts)
    elif type(value) is type(default) or (type(value) is int and type(default) is float):
        return value
    # The value is not shown, as it may be a key.
    raise DoxaError(f"{name!r} must be {_KINDS[type(default)]}.")


def from_environment(name: str) -> str:
    """Kubernetes sets DOXA_PORT to the address of a service that is named doxa, which is no setting."""
    text = os.environ.get(variable(name), "")
    return "" if name == "port" and text.startswith("tcp://") else text


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable(name: str) -> str:
    return "DOXA_" + name.upper()


def _parse(name: str, text: str, default: object) -> Any:
    if isinstance(default, tuple):
        return tuple(text.splitlines())
    try:
        if isinstance(default, bool):
            return _SWITCH[text.lower()]
        return type(default)(text) if isinstance(default, int | float) else text
    except (KeyError, ValueError):
        wanted = "true or false" if isinstance(default, bool) else "a number"
        raise DoxaError(f"{variable(name)} is {text!r}. Set it to {wanted}, or unset it.") from None
