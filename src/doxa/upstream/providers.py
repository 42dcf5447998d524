"""All that differs from one engine or provider to the next, in one table.

The table only spares a first refusal, or gives what no refusal would tell. An upstream that is not in it is learned.
"""

from typing import Literal

from msgspec import Struct

from doxa.wire.dialect import Dialect

# A hosted model's window is taken to be large, since a provider that has less says so when it refuses a prompt.
_LARGE = 1_000_000
# For an engine that could not tell its window.
_LOCAL = 32_768
_TEMPLATE_SWITCH = Dialect(thinking_off={"chat_template_kwargs": {"enable_thinking": False}})
_THINKING_SWITCH = Dialect(thinking_off={"thinking": {"type": "disabled"}})


class Provider(Struct, frozen=True, kw_only=True):
    name: str = ""
    # A local engine is known by its routes, and a hosted provider by its host.
    is_local: bool = False
    hosts: tuple[str, ...] = ()
    # The window to assume, also behind a gateway for a model whose name has this start.
    window: int = _LARGE
    family: str = ""
    dialect: Dialect = Dialect()
    # How it counts a prompt without answering it: see `engines.py`.
    counter: Literal["", "template", "tokenize"] = ""
    # What `doxa check` advises.
    window_cure: str = "Raise the engine's context length to 32768."
    tools_cure: str = "Use a model that is trained for tools."
    cache_cure: str = "Turn on the engine's prefix cache."

    @property
    def may_cut(self) -> bool:
        """Whether it might shorten a prompt without saying so."""
        return not self.hosts


UNKNOWN = Provider()
LLAMA_SERVER = Provider(
    name="llama-server",
    is_local=True,
    window=_LOCAL,
    dialect=_TEMPLATE_SWITCH,
    counter="template",
    window_cure="Start llama-server with -c 32768 -np 1.",
    tools_cure="Start llama-server with --jinja, and a model whose chat template has tools.",
    cache_cure="Start llama-server without --no-cache-prompt; for a sliding-window model add --swa-full.",
)
OLLAMA = Provider(
    name="Ollama",
    is_local=True,
    window=_LOCAL,
    # Its Chat route sets both to 1 where they are absent. These are its own defaults, under those of the model.
    dialect=Dialect(reasoning_field="reasoning", defaults={"temperature": 0.8, "top_p": 0.9}),
    window_cure="Start Ollama with OLLAMA_CONTEXT_LENGTH=32768.",
    tools_cure="Use a model for which `ollama show` lists tools.",
)
LM_STUDIO = Provider(
    name="LM Studio", is_local=True, window=_LOCAL, window_cure="Load the model with a context length of 32768."
)
VLLM = Provider(
    name="vLLM",
    is_local=True,
    window=_LOCAL,
    dialect=_TEMPLATE_SWITCH,
    counter="tokenize",
    window_cure="Start vLLM with --max-model-len 32768.",
    tools_cure="Start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser.",
    cache_cure="Start vLLM with --enable-prefix-caching and --enable-prompt-tokens-details.",
)
ANTHROPIC = Provider(name="anthropic", hosts=("api.anthropic.com",), window=200_000, family="claude")
OPENAI = Provider(name="openai", hosts=("api.openai.com",), window=272_000, family="gpt-5")
HOSTED = (
    ANTHROPIC,
    OPENAI,
    Provider(name="DeepSeek", hosts=("api.deepseek.com",), dialect=_THINKING_SWITCH),
    Provider(name="Kimi", hosts=("api.moonshot.ai", "api.moonshot.cn", "api.kimi.com"), dialect=_THINKING_SWITCH),
    Provider(name="Gemini", hosts=("generativelanguage.googleapis.com",)),
)


def at(host: str) -> Provider:
    return next((provider for provider in HOSTED if host in provider.hosts), UNKNOWN)
