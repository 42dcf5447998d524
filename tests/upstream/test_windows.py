import asyncio

import pytest
from aiohttp import web

from doxa.upstream.client import Upstream
from doxa.upstream.windows import Windows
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


async def tokens(windows, model="b", headers=None):
    return (await windows.of(model, headers or {})).window


@pytest.mark.parametrize("engine", ENGINES)
async def test_window_is_read_from_each_engine_for_the_asked_model(provider, windows, engine):
    provider.routes |= ENGINES[engine]

    room = await windows.of("b", {})

    assert (room.window, room.most, room.provider.name) == (6000, 6000, engine.removesuffix(" (old)"))


@pytest.mark.parametrize(
    ("engine", "idle", "load"),
    [
        ("Ollama", {"/api/ps": {"models": []}}, "/api/generate"),
        ("LM Studio", {"/api/v1/models": {"models": [{"key": "b", "loaded_instances": []}]}}, "/api/v1/models/load"),
    ],
)
async def test_model_is_loaded_once_so_that_its_window_can_be_read(provider, windows, engine, idle, load):
    asked = []

    async def loading(http):
        asked.append((await http.json())["model"].lower())
        provider.routes |= ENGINES[engine]
        return web.json_response({})

    provider.routes |= idle | {load: loading}

    assert await asyncio.gather(tokens(windows, "B"), tokens(windows, "B")) == [6000, 6000]
    assert asked == ["b"]


async def test_model_that_would_not_load_is_asked_about_again_at_the_next_request(provider, windows):
    provider.routes["/api/ps"] = {"models": []}
    room = await windows.of("b", {})
    assert room.window < room.most

    provider.routes |= ENGINES["Ollama"]
    assert await tokens(windows) == 6000


async def test_ollamas_cloud_model_has_the_window_that_it_shows(provider, windows):
    provider.routes |= ENGINES["Ollama"] | {"/api/show": {"model_info": {"glm.context_length": 202_752}}}

    assert await tokens(windows, "GLM-5:Cloud") == 202_752


async def test_llama_servers_router_is_asked_about_the_model(provider, windows):
    async def props(http):
        size = 6000 * (http.query.get("model") == "org/b:Q4")
        return web.json_response({"default_generation_settings": {"n_ctx": size}})

    provider.routes["/props"] = props

    assert await tokens(windows, "org/b:Q4") == 6000


async def test_model_list_is_read_to_its_last_page(provider, windows):
    async def paged(http):
        first = int(http.query.get("after_id", "m-1")[1:]) + 1
        page = [{"id": f"m{n}", "max_input_tokens": 10_000 + n} for n in range(first, min(first + 20, 45))]
        return web.json_response({"data": page, "has_more": first + 20 < 45, "last_id": page[-1]["id"]})

    provider.routes["/v1/models"] = paged

    assert await tokens(windows, "m44") == 10_044


@pytest.mark.parametrize("model", ["gpt-6", "deepseek-v4-pro", "kimi-k3", "gemini-3-pro", "next-years-model"])
async def test_window_of_a_hosted_model_is_taken_to_be_large(windows, model):
    assert await tokens(windows, model) >= 272_000


async def test_claudes_window_follows_the_long_context_beta(windows):
    assert await tokens(windows, "claude-x") == 200_000
    assert await tokens(windows, "claude-x", {"anthropic-beta": "context-1m-2025-08-07"}) == 1_000_000


@pytest.mark.parametrize(
    "body", [[], "x", {"data": [3], "models": [None]}, {"default_generation_settings": {"n_ctx": 0}}]
)
async def test_nonsense_on_every_route_gives_a_guess(provider, windows, body):
    provider.routes["*"] = body

    room = await windows.of("b", {})

    assert room.window < room.most


async def test_lowered_window_rises_again_and_waits_longer_each_time_that_it_was_right(provider, windows):
    provider.routes |= ENGINES["vLLM"]
    await tokens(windows)

    def lower():
        windows.lower("b", 2000, patience=3)

    lower()
    assert [await tokens(windows) for _ in range(4)] == [2000, 2000, 2000, 4000]
    lower()
    assert [await tokens(windows) for _ in range(26)] == [2000] * 12 + [4000] * 13 + [6000]


async def test_engine_that_is_restarted_with_another_window_voids_what_was_learned(provider, windows, monkeypatch):
    monkeypatch.setattr("doxa.upstream.windows._LOCAL_SECONDS", 0)
    provider.routes |= ENGINES["llama-server"]
    await tokens(windows)
    windows.lower("b", 2000, patience=100)
    assert await tokens(windows) == 2000

    provider.routes["/props"] = {"default_generation_settings": {"n_ctx": 9000}}

    assert await tokens(windows) == 9000


def test_serve_says_which_window_it_found(provider):
    provider.routes |= ENGINES["llama-server"]

    with as_command(provider.url, ":memory:") as process:
        assert process.stdout.readline() == "The window is 6000 tokens, from llama-server.\n"
