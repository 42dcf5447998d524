import json

from aiohttp import web

from doxa.settings import Settings
from doxa.upstream.diagnosis import examine
from tests.rig.proxies import doxa
from tests.rig.replies import Reply, call


async def findings(provider, **settings):
    return {finding.check: finding async for finding in examine(Settings(upstream=provider.url, **settings))}


def engine(calls=True, cached=1.0, keeps=10**6):
    def answer(seen):
        if seen.tool_names:
            return call("read_file", path="notes.txt") if calls else Reply("I would read it.")
        counted = min(seen.tokens, keeps)
        return Reply("ok", counted=counted, cached=int(counted * cached))

    return answer


async def test_sound_upstream_passes_every_check(provider):
    provider.window, provider.otherwise = 16_384, engine()

    found = await findings(provider, window=16_384)

    assert {name: finding.verdict for name, finding in found.items()} == dict.fromkeys(
        ["reachable", "window", "routes", "streaming", "tool calls", "cache reuse", "truncation"], "ok"
    )


async def test_each_fault_gets_its_engines_cure(provider):
    provider.routes["/v1/models"] = {"data": [{"id": "m", "max_model_len": 4096}]}
    provider.otherwise = engine(calls=False, cached=0)
    provider.will(Reply("ok"), Reply("One, two, three, four.", cut_after=2))

    found = await findings(provider)

    assert "--max-model-len" in found["window"].cure
    assert found["streaming"].verdict == "fault"
    assert "--enable-auto-tool-choice" in found["tool calls"].cure
    assert "--enable-prefix-caching" in found["cache reuse"].cure


async def test_silent_cut_is_a_fault_only_inside_the_window(provider):
    provider.window, provider.otherwise = 10**6, engine(keeps=2048)

    inside, outside = [(await findings(provider, window=window))["truncation"] for window in (8192, 2048)]

    assert (inside.verdict, outside.verdict) == ("fault", "ok")
    assert "cut to 2048" in inside.detail


async def test_window_that_is_larger_than_the_engines_is_a_fault(provider):
    assert "past 4096" in (await findings(provider, window=8192))["truncation"].detail


def test_command_exits_1_on_a_fault_and_2_on_a_wrong_url(provider):
    provider.otherwise = lambda seen: web.json_response({"error": "model 'x' not found"}, status=404)

    faulty = doxa("check", "--upstream", provider.url, "--model", "x", "--json")
    wrong = doxa("check", "--upstream", provider.url + "/nowhere")

    assert (faulty.returncode, [f["verdict"] for f in json.loads(faulty.stdout)]) == (1, ["fault"])
    assert (wrong.returncode, wrong.stderr.count("\n")) == (2, 1)
    assert "--upstream" in wrong.stderr


async def test_providers_key_is_not_sent_to_another_upstream(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    for base_url in ("", provider.url):
        monkeypatch.setenv("OPENAI_BASE_URL", base_url)
        provider.will(web.json_response({"error": "No such model."}, status=404))
        await findings(provider)

    assert ["sk-mine" in str(seen.headers) for seen in provider.seen] == [False, True]
