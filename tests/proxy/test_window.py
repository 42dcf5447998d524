"""What stays in the prompt, and how the prompt changes."""

import base64
import json
import random
import re

import pytest
from aiohttp import web

from doxa import Memory
from tests.rig import strictness
from tests.rig.agent import Agent
from tests.rig.proxies import as_command
from tests.rig.replies import Call, Reply
from tests.rig.stories import finish, prose, use, work


@pytest.mark.costly
def test_below_the_mark_each_prompt_is_a_prefix_of_the_next(start, provider, protocol):
    provider.window = 32_768
    agent = Agent(start().url, protocol).user("Go.")

    work(agent, provider, 50, words=100, thinking="Step")

    assert provider.prompts_only_grew()


@pytest.mark.parametrize(("window", "turns"), [(4096, 30), pytest.param(8192, 120, marks=pytest.mark.slow)])
@pytest.mark.costly
def test_random_work_always_fits_and_is_valid(window, turns, start, provider, protocol):
    provider.window, chance = window, random.Random(window)
    agent = Agent(start().url, protocol).user("Begin.")
    for turn in range(turns):
        size = lambda: chance.choice([12, 24, 100, 400, 400, 1500, 7000])  # noqa: E731
        calls = [
            Call("write", {"path": f"f{turn}", "content": prose(size() // 3, n)})
            for n in range(chance.choice([0, 1, 1, 4]))
        ]
        provider.will(Reply(f"Note {turn}.", calls, chance.choice(["", prose(48, turn)])))
        for made in agent.ask().calls:
            agent.result(made.id, prose(size(), turn))
        if not calls or chance.random() < 0.1:
            agent.user(chance.choice(["", "", "!! "]) + f"Request {turn}. " + prose(size() // 2, turn))

    assert provider.refusals == []


def test_step_drops_all_earlier_reasoning_for_good_and_keeps_it_recallable(proxy, provider, protocol, tmp_path):
    agent = Agent(proxy.url, protocol).user("Go.")
    use(agent, provider, "bash", "ok", thinking="The quokka theory looks weak.", command="true")
    work(agent, provider, 30, thinking="Step")

    holds = ["The quokka theory looks weak." in seen.text for seen in provider.seen[1:]]
    assert holds == sorted(holds, reverse=True)
    assert holds[0] and not holds[-1]
    assert provider.refusals == []
    with Memory(tmp_path / "data") as memory:
        assert memory.recall("quokka theory")[0].text == "The quokka theory looks weak."


def test_provider_that_needs_the_open_turns_reasoning_gets_it_unbound(proxy, provider):
    def insist(seen):
        last = [message for message in seen.body["messages"] if message["role"] == "assistant"][-1:]
        if last and last[0]["content"][0]["type"] != "thinking":
            return web.json_response({"error": {"message": "Expected `thinking`, but found `tool_use`"}}, status=400)
        return Reply(calls=[Call("bash", {"command": "job"})], thinking=f"Step {len(provider.seen)}")

    provider.otherwise = insist
    agent = Agent(proxy.url, "messages", thinking={"type": "enabled", "budget_tokens": 8000}).user("Go.")
    for turn in range(25):
        agent.result(agent.ask().calls[0].id, prose(500, turn))

    assert provider.seen[-1].body["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert len(provider.refusals) == 1


def test_thread_that_began_without_doxa_keeps_its_signed_reasoning(proxy, provider):
    agent = Agent(provider.url, "messages").user("Go.")
    work(agent, provider, 2, thinking="Step")

    agent.url = proxy.url
    work(agent, provider, 1, thinking="Step")
    assert provider.prompts_only_grew()
    work(agent, provider, 20, thinking="Step")

    assert "recall" in provider.seen[-1].tool_names
    assert provider.refusals == []


def test_handoff_shows_old_requests_with_their_answers_ahead_of_the_current_one(proxy, provider, protocol):
    agent = Agent(proxy.url, protocol).user("📌 Always use tabs.")
    finish(agent, provider, "Noted.")
    agent.user("Run the migration.")
    use(agent, provider, "read", prose(300), path="schema.sql")
    finish(agent, provider, "The migration is through.")
    agent.user("Fix the docs.")
    work(agent, provider, 40)

    text = provider.seen[-1].text
    assert re.search(r"User: Run the migration.\nYou #\w+: The migration is through.\n", text)
    assert "only read\n- schema.sql" in text
    assert text.index("📌 Always use tabs.") < text.index("Run the migration.") < text.index("Fix the docs.")


def test_ledgers_lead_to_every_block_that_left(proxy, provider, tmp_path):
    agent = Agent(proxy.url, "chat").user("Go.")
    work(agent, provider, 60)

    with Memory(tmp_path / "data") as memory:
        waiting, texts = set(re.findall(r"#[0-9a-z]{6}\b", provider.seen[-1].text)), {}
        while waiting - texts.keys():
            block_id = (waiting - texts.keys()).pop()
            texts[block_id] = memory.recall(block_id)[0].text
            waiting |= set(re.findall(r"#[0-9a-z]{6}\b", texts[block_id]))
    reached = provider.seen[-1].text + "".join(texts.values())
    assert all(prose(500, number) in reached for number in range(59))


@pytest.mark.parametrize(("window", "turns"), [(4096, 50), pytest.param(8192, 200, marks=pytest.mark.slow)])
@pytest.mark.costly
def test_hundreds_of_pins_and_requests_stay_bounded(window, turns, start, provider, protocol, caplog):
    provider.window = window
    agent = Agent(start().url, protocol)
    for turn in range(turns):
        agent.ask(f"{'!! ' * (turn % 2)}Rule {turn}. {prose(240, turn)}")

    assert provider.refusals == []
    assert f"Rule {turn}. {prose(240, turn)}" in provider.seen[-1].text
    assert "Pins take more than their share" in caplog.text


def test_oversize_output_keeps_its_head_and_tail_around_a_receipt(proxy, provider, protocol):
    agent = Agent(proxy.url, protocol).user("Read it.")
    use(agent, provider, "read", f"FIRST LINE\n{prose(30_000)}\nLAST LINE", path="big.txt")
    finish(agent, provider)

    receipt = r"\[doxa: the middle of output (#\w+) .* is absent.*recall\(\"\1 from \d+\"\).\]"
    assert re.search(f"FIRST LINE.*{receipt}.*LAST LINE", provider.seen[-1].text, re.S)


def test_bulky_call_leaves_whole_and_is_named(proxy, provider, protocol):
    agent = Agent(proxy.url, protocol).user("Write it.")
    use(agent, provider, "write", "Wrote 99 bytes.", path="big.txt", content="START " + prose(12_000))
    finish(agent, provider)

    text = provider.seen[-1].text
    assert len(provider.seen[-1].body.get("messages") or provider.seen[-1].body["input"]) <= 2
    assert re.search(r'you changed.*\n- big.txt\n.*write "big.txt" → #\w+', text, re.S)
    assert "Wrote 99 bytes." in text and "Write it." in text


def test_large_system_prompt_in_a_small_window_keeps_a_real_user_message(start, provider):
    provider.window = 4096
    agent = Agent(start().url, "chat", tools=["read"], system=prose(3500)).user("Find the port.")
    use(agent, provider, "read", prose(1000), path="a.txt")
    finish(agent, provider)

    assert strictness.count_text(agent.system) >= 3400
    assert "Find the port." in provider.seen[-1].text
    assert provider.refusals == []


def test_window_too_small_for_the_system_prompt_says_so_with_numbers(proxy, provider, protocol):
    response = Agent(proxy.url, protocol, system=prose(20_000)).user("Hi.").post()

    assert response.status == 400
    assert re.search(r"take about 2\d{4} tokens, and the window is 8192", response.json["error"]["message"])
    assert provider.seen == []


@pytest.mark.costly
def test_history_full_of_screenshots_fits_and_the_newest_is_shown(proxy, provider, protocol):
    agent = Agent(proxy.url, protocol)
    for turn in range(15):
        picture = base64.b64encode(random.Random(turn).randbytes(300_000)).decode()
        agent.image(picture).ask()
        assert picture in provider.seen[-1].text

    assert provider.refusals == []


def test_client_that_prunes_its_past_keeps_its_decisions_and_its_blocks(proxy, provider, tmp_path):
    agent = Agent(proxy.url, "chat").user("<system-reminder>It is Monday.</system-reminder>Go.")
    use(agent, provider, "bash", "a.py", command="ls")
    finish(agent, provider)
    agent.user("Go on.")
    work(agent, provider, 14)
    assert "# Working memory" in provider.seen[-1].text
    calls, before = len(provider.seen) - 1, provider.seen[-1].body["messages"]

    agent.history[0]["content"], agent.history[2]["content"] = "Go.", "[Old tool result content cleared]"
    finish(agent, provider)

    assert provider.seen[-1].body["messages"][: len(before)] == before
    with proxy.space("default").db.read() as tx:
        assert tx.all("SELECT COUNT(DISTINCT thread), SUM(kind = 'call') FROM blocks") == [(1, calls)]


def test_current_request_survives_the_loss_of_its_reminder(proxy, provider):
    agent = Agent(proxy.url, "chat").user("<system-reminder>It is Monday.</system-reminder>Fix the wombat.")
    work(agent, provider, 30)

    agent.history[0]["content"] = "Fix the wombat."
    finish(agent, provider)

    assert "User: Fix the wombat." in provider.seen[-1].text


def test_fork_does_not_disturb_the_thread_that_it_left(proxy, provider, protocol):
    agent = Agent(proxy.url, protocol).user("Go.")
    work(agent, provider, 4, thinking="Main")
    fork = Agent(proxy.url, protocol)
    fork.history, main = json.loads(json.dumps(agent.history)), strictness.serialise(provider.seen[-1].body)

    work(fork, provider, 20, thinking="Fork")
    finish(agent, provider)

    assert strictness.serialise(provider.seen[-1].body).startswith(main)
    assert provider.refusals == []


def test_nonce_in_the_system_prompt_changes_no_thread_and_is_left_alone(proxy, provider):
    agent = Agent(proxy.url, "messages")
    for nonce in ("aaaaa", "bbbbb"):
        agent.system = [
            {"type": "text", "text": f"x-anthropic-billing-header: cch={nonce};"},
            {"type": "text", "text": "Hi."},
        ]
        agent.ask("Go on.")
        assert provider.seen[-1].body["system"] == agent.system

    with proxy.space("default").db.read() as tx:
        assert tx.all("SELECT COUNT(DISTINCT thread), SUM(speaker = 'system') FROM blocks") == [(1, 1)]


def test_refusal_for_length_brings_a_step_and_one_more_try(start, provider, protocol):
    agent = Agent(start(window=32_768).url, protocol).user("Go.")

    work(agent, provider, 40)

    assert len(provider.refusals) == 1


def test_refusal_for_length_inside_a_stream_is_mended_too(proxy, provider, protocol):
    agent = Agent(proxy.url, protocol, stream=True).user("Go.")
    work(agent, provider, 8)
    error = {"type": "error", "error": {"code": "context_length_exceeded", "message": "Too long."}}
    provider.will(Reply(cut_after=1, error=error), Reply("Shorter now."))

    assert agent.ask().text == "Shorter now."
    assert provider.seen[-1].tokens < provider.seen[-2].tokens * 0.8


def test_many_large_tools_are_paged_and_stay_callable(start, provider, protocol):
    provider.window = 32_768
    agent = Agent(start().url, protocol, tools=())
    schema = {"type": "object", "properties": {"description": {"type": "string", "description": prose(60)}}}
    agent.tools = [agent.define(f"tool_{n}", f"Does job {n}. {prose(400, n)} Rule {n}.", schema) for n in range(100)]
    provider.will(Reply(calls=[Call("recall", {"query": "tool tool_7"})]), Reply(calls=[Call("tool_7", {})]))

    assert agent.ask("Do job 7.").calls[0].name == "tool_7"
    assert provider.seen[0].tokens < 32_768 * 0.45
    assert provider.seen[0].tool_names[:100] == [f"tool_{n}" for n in range(100)]
    assert "Rule 7." in provider.seen[1].text


def test_deferred_tools_cost_nothing_and_references_to_them_are_never_masked(proxy, provider):
    agent = Agent(proxy.url, "messages").user("Go.")
    agent.tools += [agent.define(f"late_{n}", prose(600, n)) | {"defer_loading": True} for n in range(50)]
    reference = [{"type": "tool_reference", "tool_name": "late_1"}]
    use(agent, provider, "read", reference, path="x")
    finish(agent, provider)

    assert provider.seen[-1].body["tools"][:54] == agent.tools
    assert provider.seen[-1].body["messages"][-1]["content"][0]["content"] == reference


def test_tools_sent_as_an_item_count_as_tools_and_stay_first(proxy, provider):
    agent = Agent(proxy.url, "responses", tools=())
    agent.history.append({"type": "additional_tools", "role": "developer", "tools": [agent.define("bash")]})
    work(agent.user("Go."), provider, 25)

    body = provider.seen[-1].body
    assert "tools" not in body
    assert [tool["name"] for tool in body["input"][0]["tools"]][:2] == ["bash", "recall"]


@pytest.mark.costly
def test_after_kill_9_the_prompts_have_the_same_bytes(provider, protocol, tmp_path):
    def run(folder, stretches):
        provider.seen.clear()
        agent = Agent("", protocol).user("Go.")
        for stretch in stretches:
            with as_command(provider.url, tmp_path / folder, "--window", 8192) as process:
                agent.url = process.url
                for turn in stretch:
                    if turn % 9 == 4:
                        provider.will(Reply(calls=[Call("recall", {"query": "job 1"})], thinking="Look."))
                    work(agent, provider, 1, thinking="Step")
        return [seen.raw for seen in provider.seen]

    assert run("killed", [range(14), range(14, 30)]) == run("unbroken", [range(30)])
    assert provider.refusals == []
