"""Token counts: what doxa expects, what it learns, and what it takes for a silent cut."""

import logging
import random

import pytest
from aiohttp import web

from benchmarks.token_samples import chinese, digits, padded
from tests.rig import strictness
from tests.rig.agent import Agent, fetch
from tests.rig.replies import Reply
from tests.rig.stories import finish, prose, use, work


def windows_of(proxy):
    """The window of each prompt so far."""
    with proxy.space("default").db.read() as tx:
        return [window for (window,) in tx.all("SELECT window_tokens FROM requests ORDER BY at")]


def test_padded_tables_are_not_taken_for_a_cut(start, provider, caplog):
    provider.window, chance = 32_768, random.Random(1)
    proxy = start()
    agent = Agent(proxy.url, "chat").user("Go.")

    for _ in range(8):
        use(agent, provider, "bash", padded(chance), command="psql")

    assert set(windows_of(proxy)) == {32_768}
    assert provider.prompts_only_grew()
    assert "cut" not in caplog.text


@pytest.mark.parametrize("tokenizer", strictness.TOKENIZERS)
def test_no_prompt_overflows_as_the_kind_of_output_changes(start, provider, tokenizer):
    provider.tokenizer, chance = tokenizer, random.Random(2)
    proxy = start()
    agent = Agent(proxy.url, "chat").user("Go.")
    kinds = [digits, chinese, padded, lambda chance, rows: prose(rows * 30, rows)]

    for make in [*kinds, *chance.choices(kinds, k=20)]:
        use(agent, provider, "bash", make(chance, chance.choice([10, 30, 60])), command="show")

    assert provider.refusals == []
    assert set(windows_of(proxy)) == {8192}


@pytest.mark.parametrize("words", [40, 150, 900])
def test_reply_to_a_cut_prompt_is_asked_for_again_and_the_window_is_soon_known(start, provider, words, caplog):
    provider.window, provider.cuts_silently = 4096, True
    provider.otherwise = lambda seen: Reply(f"After {provider.cuts} cuts.")
    proxy = start(window=8192)
    agent = Agent(proxy.url, "chat")
    agent.ask(prose(2500))

    for turn in range(2000 // words + 2):
        cuts, asked = provider.cuts, len(provider.seen)
        assert agent.ask(prose(words, turn)).text == f"After {provider.cuts} cuts."
        assert len(provider.seen) - asked == 1 + provider.cuts - cuts

    assert 1 <= provider.cuts <= 2
    assert 4096 - words * 1.1 - 50 <= windows_of(proxy)[-1] <= 4096
    assert "has cut the prompt" in caplog.text


def test_stream_to_a_cut_prompt_ends_in_an_error_and_the_next_try_fits(start, provider, protocol):
    provider.window = 32_768
    proxy = start()
    agent = Agent(proxy.url, protocol, stream=True).user(prose(12_000))
    provider.will(Reply("Cut.", counted=4098), Reply("Whole."))

    assert b"has cut the prompt" in agent.post(stream=True).data
    assert agent.ask().text == "Whole." and provider.seen[-1].tokens < 4098

    # No prompt with this system prompt fits.
    provider.otherwise = lambda seen: Reply("Cut.", counted=4098)
    answer = Agent(proxy.url, protocol, stream=True, system=prose(9000)).user("Go.").post(stream=True)
    assert b"Cut." not in answer.data and b"context length" in answer.data


def test_stream_of_an_engine_that_is_known_to_cut_is_asked_for_again_unseen(start, provider, protocol):
    provider.window = 32_768
    proxy = start()
    provider.will(Reply("Cut.", counted=9000), Reply("Whole."))
    Agent(proxy.url, protocol).ask(prose(14_000))

    provider.will(Reply("Cut.", counted=2048), Reply("Whole."))
    proxy._windows.doubt("scripted", forgets_limit=True)

    assert Agent(proxy.url, protocol, stream=True).ask(prose(15_000, 1)).text == "Whole."


def test_count_that_falls_because_a_template_drops_old_reasoning_is_no_cut(proxy, provider):
    def without_old_reasoning(seen):
        thoughts = [message.get("reasoning_content", "") for message in seen.body["messages"]]
        return Reply("Done.", counted=seen.tokens - sum(map(strictness.count_text, thoughts)))

    agent = Agent(proxy.url, "chat").user("Go.")
    work(agent, provider, 4, thinking=prose(400))
    finish(agent, provider)
    provider.otherwise = without_old_reasoning
    agent.ask("And now?")
    agent.ask("And then?")

    assert set(windows_of(proxy)) == {8192}


@pytest.mark.parametrize("is_made_up", [True, False], ids=["made up", "without the cached part"])
def test_counts_that_are_not_of_the_whole_prompt_teach_nothing(start, provider, is_made_up):
    def answer(seen):
        has_grown = len(provider.seen) > 1 and not provider.rewrites(provider.seen[-2:])
        cached = provider.seen[-2].tokens if has_grown else 0
        return Reply("ok", counted=7 if is_made_up else seen.tokens - cached)

    provider.window, provider.otherwise = 16_384, answer
    proxy = start()
    agent = Agent(proxy.url, "chat")

    for turn in range(12):
        agent.ask(prose(1750, turn))

    assert set(windows_of(proxy)) == {16_384}
    assert provider.refusals == []


@pytest.mark.parametrize("engine", ["llama-server", "vLLM"])
def test_engines_own_tokenizer_is_asked_where_a_prompt_might_not_fit(start, provider, protocol, engine):
    asked = []

    async def template(http):
        asked.append(await http.json())
        return web.json_response({"prompt": "the prompt"})

    async def tokenize(http):
        if engine == "vLLM":
            asked.append(await http.json())
        count = strictness.count(asked[-1], provider.tokenizer)
        return web.json_response({"count": count} if engine == "vLLM" else {"tokens": [0] * count})

    known_by = {"/props": {"default_generation_settings": {"n_ctx": 8192}}}
    known_by = {"/v1/models": {"data": [{"id": "scripted", "max_model_len": 8192}]}} if engine == "vLLM" else known_by
    provider.routes |= known_by | {"/apply-template": template, "/tokenize": tokenize}
    provider.tokenizer = "GPT-2"
    agent = Agent(start().url, protocol).user("Go.")
    # This tokenizer needs ten times the estimate for it, and nothing so far has shown that.
    use(agent, provider, "bash", f"row{' ' * 200}|\n" * 60, command="psql")
    assert asked == []

    finish(agent, provider)

    assert asked and provider.refusals == []


def test_estimate_that_may_be_too_high_causes_no_refusal(proxy, provider):
    provider.tokenizer = "Granite"
    agent = Agent(proxy.url, "chat", system=chinese(random.Random(3), 270))

    assert [agent.ask(text).text for text in ("Hi.", "Again.")] == ["ok", "ok"]
    assert strictness.count_text(agent.system, "SmolLM2") > 8192 * 1.2


def test_log_and_viewer_show_the_upstreams_tokens(proxy, provider, caplog):
    caplog.set_level(logging.INFO, "doxa")
    provider.tokenizer, chance = "Granite", random.Random(4)
    agent = Agent(proxy.url, "chat").user(chinese(chance))
    agent.ask()
    provider.will(web.json_response({"error": "Busy."}, status=503))
    agent.user(chinese(chance)).post()

    counts = pytest.approx([seen.tokens for seen in provider.seen], rel=0.3)
    assert [record.fields["prompt"] for record in caplog.records if record.message == "request"] == counts
    (entry,) = fetch(proxy.url + "/_doxa/threads", {}).json["entries"]
    assert [row[2] for row in fetch(proxy.url + "/_doxa/requests", {"thread": entry["thread"]}).json] == counts
