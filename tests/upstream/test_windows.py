import pytest

from doxa.upstream import Upstream, Windows
from tests.rig.proxies import as_command

LM_STUDIO_404 = {"*": {"error": "Unexpected endpoint or method"}}


def loaded(key, tokens):
    return {"key": key, "loaded_instances": [{"id": key, "config": {"context_length": tokens}}]}


ENGINES = {
    "llama-server": {"/props": {"default_generation_settings": {"n_ctx": 6000}}},
    "Ollama": {
        "/api/ps": {"models": [{"name": "a:7b", "context_length": 9000}, {"name": "b:latest", "context_length": 6000}]}
    },
    "LM Studio": LM_STUDIO_404 | {"/api/v1/models": {"models": [loaded("a", 9000), loaded("b", 6000)]}},
    "LM Studio (old)": LM_STUDIO_404
    | {"/api/v0/models": {"data": [{"id": "b", "state": "loaded", "loaded_context_length": 6000}]}},
    "vLLM": {"/v1/models": {"data": [{"id": "a", "max_model_len": 9000}, {"id": "b", "max_model_len": 6000}]}},
}


@pytest.fixture
async def windows(provider):
    async with Upstream(provider.url, 5) as upstream:
        yield Windows(upstream, 0)


@pytest.mark.parametrize("engine", ENGINES)
async def test_window_is_read_from_each_engine_for_the_asked_model(provider, windows, engine):
    provider.routes |= ENGINES[engine]

    window = await windows.discover("b", {})

    assert (window.tokens, window.engine) == (6000, engine.removesuffix(" (old)"))


async def test_ollamas_window_is_small_until_the_model_is_loaded_and_stays_once_known(provider, windows):
    provider.routes["/api/ps"] = {"models": []}
    assert await windows.of("b", {}) == 4096

    provider.routes |= ENGINES["Ollama"]
    assert await windows.of("b", {}) == 6000


async def test_hosted_window_follows_the_name_and_the_long_context_beta(windows):
    assert await windows.of("claude-x", {}) == 200_000
    assert await windows.of("claude-x", {"anthropic-beta": "context-1m-2025-08-07"}) == 1_000_000


@pytest.mark.parametrize(
    "body", [[], "x", {"data": [3], "models": [None]}, {"default_generation_settings": {"n_ctx": 0}}]
)
async def test_nonsense_on_every_route_gives_a_guess(provider, windows, body):
    provider.routes["*"] = body

    assert (await windows.discover("b", {})).is_guess


def test_serve_says_which_window_it_found(provider):
    provider.routes |= ENGINES["llama-server"]

    with as_command(provider.url, ":memory:") as process:
        assert process.stdout.readline() == "The window is 6000 tokens, from llama-server.\n"
