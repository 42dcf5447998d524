"""How each client is pointed at the proxy, with its own compaction off. No file of the user's is changed."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from doxa.errors import DoxaError

# The window that a client is told, so that it never finds its history too long.
_BOUNDLESS = 10_000_000
_REPLY_CAP = 32_000
# Clients do not start without a key, though a local engine wants none.
_NO_KEY = "none"
_KEY_VARIABLE = "DOXA_MODEL_KEY"
_CLAUDE_MODELS = ("MODEL", "DEFAULT_OPUS_MODEL", "DEFAULT_SONNET_MODEL", "DEFAULT_HAIKU_MODEL")
_PI_EXTENSION = """export default function (pi) {{
  pi.registerProvider({name}, {provider});
  pi.on("session_before_compact", (event) => (event.reason === "manual" ? undefined : {{ cancel: true }}));
}}
"""


class Models(Protocol):
    """What the upstream serves."""

    @property
    def model(self) -> str: ...

    @property
    def models(self) -> Sequence[str]: ...

    def need_model(self) -> str: ...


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

    def serves(self, provider: str, prefix: str) -> bool:
        """Whether the upstream is this provider, or a gateway to its models."""
        names = [self.found.model] if self.found.model else self.found.models
        return self.provider == provider or any(name.startswith(prefix) for name in names)


class Setup(Struct, frozen=True):
    arguments: list[str]
    environment: dict[str, str]


class Client(Struct, frozen=True):
    set_up: Callable[[Target, Sequence[str]], Setup]
    # The client's flags that name a model, and the variables that it reads its key from.
    model_flags: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ("OPENAI_API_KEY",)
    package: str = ""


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


def _claude(target: Target, arguments: Sequence[str]) -> Setup:
    forced = {"ANTHROPIC_BASE_URL": target.url, "DISABLE_AUTO_COMPACT": "1"}
    forced |= {f"CLAUDE_CODE_USE_{cloud}": "0" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")}
    # The proxy steps before Claude Code's own limit. Raising that as well covers one very large result.
    defaults = {"API_TIMEOUT_MS": str(_milliseconds(target)), "CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE": str(_BOUNDLESS)}
    if target.serves("anthropic", "claude") or target.found.model in ("opus", "sonnet", "haiku"):
        # Behind any other URL than Anthropic's, Claude Code would load every tool's schema.
        defaults["ENABLE_TOOL_SEARCH"] = "true"
        forced |= {"ANTHROPIC_MODEL": target.found.model} if target.found.model else {}
    else:
        forced |= {f"ANTHROPIC_{name}": target.found.need_model() for name in _CLAUDE_MODELS}
        forced |= {"CLAUDE_CODE_SUBAGENT_MODEL": target.found.need_model(), "CLAUDE_CODE_ATTRIBUTION_HEADER": "0"}
    if target.provider != "anthropic":
        # Without a token of its own, Claude Code would send the user's Anthropic login to this upstream.
        forced |= {"ANTHROPIC_AUTH_TOKEN": target.key or _NO_KEY, "ANTHROPIC_API_KEY": ""}
    elif target.key and target.key != target.environment.get("ANTHROPIC_AUTH_TOKEN"):
        forced["ANTHROPIC_API_KEY"] = target.key
    # The user's settings files outrank the environment, and only `--settings` outranks them.
    given, rest = take_option(arguments, ["--settings"])
    settings = _object(given if given.lstrip().startswith("{") or not given else Path(given).read_text(), "--settings")
    path = target.folder / "settings.json"
    path.write_text(json.dumps(_merged(settings, {"env": forced})))
    unset = {name: value for name, value in defaults.items() if name not in target.environment}
    return Setup(["--settings", str(path), *rest], unset | forced)


def _codex(target: Target, arguments: Sequence[str]) -> Setup:
    has_login = target.provider == "openai" and not target.key
    provider: dict[str, object] = {"name": "doxa", "base_url": f"{target.url}/v1", "wire_api": "responses"}
    provider |= {"requires_openai_auth": True} if has_login else {"env_key": _KEY_VARIABLE}
    provider["stream_idle_timeout_ms"] = _milliseconds(target)
    config = {f"model_providers.doxa.{name}": value for name, value in provider.items()}
    config |= {"model_provider": "doxa", "model_context_window": _BOUNDLESS}
    config["model_auto_compact_token_limit"] = _BOUNDLESS
    if target.found.model or not target.serves("openai", "gpt-"):
        config["model"] = target.found.need_model()
    ours = [part for name, value in config.items() for part in ("-c", f"{name}={json.dumps(value)}")]
    # Codex keeps only the `-c` options on one side of its subcommand, so doxa's join the user's last.
    place = max((n for n, a in enumerate(arguments) if a.partition("=")[0] in ("-c", "--config")), default=0)
    return Setup([*arguments[:place], *ours, *arguments[place:]], {_KEY_VARIABLE: target.key or _NO_KEY})


def _pi(target: Target, arguments: Sequence[str]) -> Setup:
    name, model = target.provider or "doxa", target.found.need_model()
    provider: dict[str, object] = {"baseUrl": target.url if name == "anthropic" else f"{target.url}/v1"}
    if target.key or not target.provider:
        provider["apiKey"] = f"${_KEY_VARIABLE}"
    if not target.provider:
        free = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
        entry = {"id": model, "name": model, "reasoning": False, "input": ["text", "image"], "cost": free}
        limits = {"contextWindow": _BOUNDLESS, "maxTokens": _REPLY_CAP}
        compat = {"supportsDeveloperRole": False, "supportsStore": False, "maxTokensField": "max_tokens"}
        provider |= {"api": "openai-completions", "models": [entry | limits | {"compat": compat}]}
    path = target.folder / "doxa.js"
    path.write_text(_PI_EXTENSION.format(name=json.dumps(name), provider=json.dumps(provider)))
    rest = take_option(arguments, ["--provider"])[1]
    return Setup(["-e", str(path), "--provider", name, "--model", model, *rest], {_KEY_VARIABLE: target.key or _NO_KEY})


def _opencode(target: Target, arguments: Sequence[str]) -> Setup:
    name, model = target.provider or "doxa", target.found.need_model()
    key = {"apiKey": f"{{env:{_KEY_VARIABLE}}}"} if target.key or not target.provider else {}
    provider: dict[str, object] = {"options": {"baseURL": f"{target.url}/v1"} | key}
    config: dict[str, object] = {"model": f"{name}/{model}", "compaction": {"auto": False, "prune": False}}
    if not target.provider:
        entry = {"name": model, "tool_call": True, "limit": {"context": _BOUNDLESS, "output": _REPLY_CAP}}
        provider |= {"npm": "@ai-sdk/openai-compatible", "name": "doxa", "models": {model: entry}}
        config["small_model"] = config["model"]
    given = _object(target.environment.get("OPENCODE_CONFIG_CONTENT", ""), "OPENCODE_CONFIG_CONTENT")
    environment = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(_merged(given, config | {"provider": {name: provider}})),
        "OPENCODE_DISABLE_AUTOCOMPACT": "1",
        "OPENCODE_DISABLE_PRUNE": "1",
        _KEY_VARIABLE: target.key or _NO_KEY,
    }
    return Setup(list(arguments), environment)


def _through_sdks(target: Target, arguments: Sequence[str]) -> Setup:
    urls = {"ANTHROPIC_BASE_URL": target.url, "OPENAI_BASE_URL": f"{target.url}/v1"}
    variable = "ANTHROPIC_API_KEY" if target.provider == "anthropic" else "OPENAI_API_KEY"
    return Setup(list(arguments), urls | {variable: target.key or _NO_KEY})


CLIENTS = {
    "claude": Client(_claude, ("--model",), ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"), "@anthropic-ai/claude-code"),
    "codex": Client(_codex, ("--model", "-m"), package="@openai/codex"),
    "pi": Client(_pi, ("--model",), package="@earendil-works/pi-coding-agent"),
    "opencode": Client(_opencode, ("--model", "-m"), package="opencode-ai"),
}
# Any other program gets the variables that the two official SDKs read.
OTHER = Client(_through_sdks)


def _milliseconds(target: Target) -> int:
    """Longer than doxa's own patience, so that the client hears why a request failed."""
    return round(((target.timeout or 86_400) + 30) * 1000)


def _object(text: str, source: str) -> dict[str, Any]:
    try:
        value = json.loads(text or "{}")
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise DoxaError(f"{source} is not a JSON object, so doxa cannot add to it. Mend it, or leave it out.")
    return value


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {name: _merged(under.get(name), value) for name, value in over.items()}
