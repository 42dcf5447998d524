"""Scripted stand-ins for providers and engines, each with one habit that its own source or its users' reports show."""

import json

import anthropic
import pytest
from aiohttp import web

from doxa import Memory
from doxa.upstream.client import Address
from doxa.upstream.refusals import Complaint, diagnose
from doxa.wire import CHAT, MESSAGES, RESPONSES, Event
from tests.rig.agent import Agent
from tests.rig.provider import Provider
from tests.rig.proxies import in_process
from tests.rig.replies import Call, Reply, call
from tests.rig.stories import finish, prose, use, work

OLLAMA = {"/api/ps": {"models": [{"name": "scripted:latest", "context_length": 8192}]}}
PDF = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0="}}


def refusal(message, status=400):
    return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)


def replies_in(seen):
    return [message for message in seen.body["messages"] if message["role"] == "assistant"]


def chat_reply(**message):
    return {"id": "r", "choices": [{"index": 0, "message": {"role": "assistant"} | message, "finish_reason": "stop"}]}


def chat_stream(*deltas):
    chunks = [{"id": "r", "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    text = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return web.Response(text=text, content_type="text/event-stream")


def made_call(name, call_id, **fields):
    return {"index": 0, "id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}} | fields


@pytest.fixture
def chat_only():
    with Provider(8192, ["chat"]) as provider:
        yield provider


def test_guessed_window_never_causes_a_refusal(start, provider):
    provider.window, provider.routes["/api/ps"] = 65_536, {"models": []}

    assert Agent(start(window=0).url, "responses", system=prose(40_000)).ask("Hi.").text == "ok"


@pytest.mark.parametrize("names_its_limit", [True, False])
def test_hosted_window_is_learned_from_refusals(start, provider, names_its_limit):
    refused = []

    def limited(seen):
        if seen.tokens <= 6000:
            return call("bash", command=f"job {len(provider.seen)}")
        refused.append(seen)
        return refusal("Your request exceeded model token limit" + ": 6000" * names_its_limit)

    provider.window, provider.otherwise = 10**6, limited
    agent = Agent(start(window=0).url, "chat").user("Go.")
    for turn in range(20):
        agent.result(agent.ask().calls[0].id, prose(700, turn))

    assert len(refused) == 1
    assert max(seen.tokens for seen in provider.seen[-10:]) > 3500


@pytest.mark.parametrize(
    ("agent", "beta", "window"),
    [
        ("claude-cli/2.1.358 (external, cli)", "", 160_000),
        ("claude-cli/2.1.358 (external, cli)", "context-1m-2025-08-07", 900_000),
        ("codex_exec/0.177.3", "", 240_000),
        ("OpenAI/Python 2", "", 1_000_000),
    ],
)
def test_window_stays_below_the_size_at_which_a_client_stops_by_itself(start, provider, agent, beta, window):
    provider.window, proxy = 10**6, start(window=10**6)
    client = Agent(proxy.url, "messages")
    client.headers = {"user-agent": agent, "anthropic-beta": beta}

    client.ask("Hi.")

    with proxy.space("default").db.read() as tx:
        assert tx.all("SELECT window_tokens FROM requests") == [(window,)]


def test_provider_that_wants_reasoning_on_every_message_gets_it_after_a_step(chat_only, protocol):
    refused = []

    def deepseek(seen):
        if not all(message.get("reasoning_content") for message in replies_in(seen)):
            refused.append(seen)
            return refusal("The `reasoning_content` in the thinking mode must be passed back to the API.")
        return Reply(calls=[Call("bash", {"command": f"job {len(chat_only.seen)}"})], thinking="Next.")

    chat_only.otherwise = deepseek
    with in_process(chat_only.url, window=8192) as proxy:
        agent = Agent(proxy.url, protocol).user("Go.")
        for turn in range(11):
            agent.result(agent.ask().calls[0].id, prose(1000, turn))

    assert len(refused) == 1
    assert replies_in(chat_only.seen[-1])[-1]["reasoning_content"] in ("Next.", "(not kept)")


def test_provider_that_wants_thinking_on_messages_gets_a_block(proxy, provider, monkeypatch):
    def deepseek(seen):
        if any(message["content"][0]["type"] != "thinking" for message in replies_in(seen)):
            return refusal("The `content[].thinking` in the thinking mode must be passed back to the API.")
        return call("bash", command="ls")

    # It checks no signatures.
    monkeypatch.setattr("tests.rig.strictness.check_messages", lambda body, headers: None)
    provider.otherwise = deepseek
    agent = Agent(proxy.url, "messages").user("Go.")

    for _ in range(3):
        agent.result(agent.ask().calls[0].id, "a.py")

    assert len(provider.seen) == 4


def test_hidden_round_gives_back_every_field_of_the_reply(proxy, provider, stream):
    fields = {"reasoning_content": "", "extra_content": {"google": {"thought_signature": "S"}}}
    message = fields | {"tool_calls": [made_call("recall", "c1", novel={"a": 1})]}
    provider.will(chat_stream(message) if stream else web.json_response(chat_reply(**message)))

    assert Agent(proxy.url, "chat").user("Go.").post(stream=stream).status == 200

    (replayed,) = replies_in(provider.seen[-1])
    assert {name: replayed[name] for name in fields} == fields
    assert replayed["tool_calls"][0]["novel"] == {"a": 1}


def test_pieces_of_a_signed_reasoning_detail_are_replayed_as_one_block(proxy, provider):
    text = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "E"}
    details = [text | {"text": "Let me "}, text | {"text": "look."}, text | {"text": "", "signature": "S"}, sealed]
    deltas = [{"reasoning_details": [detail]} for detail in details]
    provider.will(chat_stream(*deltas, {"tool_calls": [made_call("recall", "c1")]}))

    Agent(proxy.url, "chat").user("Go.").post(stream=True)

    whole = text | {"text": "Let me look.", "signature": "S"}
    assert replies_in(provider.seen[-1])[0]["reasoning_details"] == [whole, sealed]


@pytest.mark.parametrize("protocol", ["messages", "responses"])
def test_calls_signature_comes_back_through_a_translation_and_a_restart(chat_only, protocol, stream, tmp_path):
    signed = {"extra_content": {"google": {"thought_signature": "S1"}}}
    message = {"tool_calls": [made_call("bash", "c1", **signed)]}
    chat_only.will(chat_stream(message) if stream else web.json_response(chat_reply(**message)))
    agent = Agent("", protocol, stream=stream).user("Go.")

    for _ in range(2):
        with in_process(chat_only.url, tmp_path, window=8192) as proxy:
            agent.url = proxy.url
            for made in agent.ask().calls:
                agent.result(made.id, "a.py")

    assert replies_in(chat_only.seen[-1])[0]["tool_calls"][0]["extra_content"] == signed["extra_content"]


def test_call_whose_signature_the_client_lost_gets_geminis_stand_in(proxy, provider):
    def gemini(seen):
        if "skip_thought_signature_validator" in seen.text:
            return Reply("ok")
        error = {"error": {"code": 400, "message": "Function call is missing a thought_signature in functionCall."}}
        return web.json_response([error], status=400)

    agent = Agent(proxy.url, "chat").user("Go.")
    use(agent, provider, "bash", "a.py", command="ls")
    provider.otherwise = gemini

    assert agent.ask().text == "ok"


@pytest.mark.parametrize(
    ("kind", "said", "status"),
    [
        ("file", "invalid message format", 400),
        ("file", "unsupported content[].type", 400),
        ("image_url", "image input is not supported - hint: you may need to provide the mmproj", 500),
        ("image_url", "No endpoints found that support image input", 404),
        ("image_url", "unknown variant `image_url`, expected `text`", 400),
    ],
)
def test_refused_part_becomes_a_note_from_then_on_and_other_parts_stay(chat_only, kind, said, status):
    def kinds(seen):
        lists = [message["content"] for message in seen.body["messages"] if isinstance(message["content"], list)]
        return {leaf["type"] for leaves in lists for leaf in leaves}

    chat_only.otherwise = lambda seen: refusal(said, status) if kind in kinds(seen) else Reply("ok")
    with in_process(chat_only.url, window=8192, translate=True) as proxy:
        agent = Agent(proxy.url, "messages").image("aGk=")
        agent.history[0]["content"].append(PDF)

        assert [agent.ask().text, agent.ask("Go on.").text] == ["ok", "ok"]

    assert len(chat_only.seen) == 3
    assert kinds(chat_only.seen[-1]) == {"text", "file", "image_url"} - {kind}
    assert "is left out" in chat_only.seen[-1].text


@pytest.mark.parametrize("translate", [False, True])
def test_model_that_cannot_think_is_no_longer_asked_to_and_other_models_are(start, provider, translate):
    def ollama(seen):
        is_refused = seen.body["model"] == "scripted" and {"reasoning", "reasoning_effort"} & set(seen.body)
        return refusal('"scripted" does not support thinking') if is_refused else Reply("ok")

    provider.otherwise = ollama
    agent = Agent(start(translate=translate).url, "responses", reasoning={"effort": "medium"})

    assert [agent.ask("Hi.").text for _ in range(2)] == ["ok", "ok"]
    assert len(provider.seen) == 3
    assert agent.user("Hi.").post(model="thinker").status == 200
    assert "medium" in provider.seen[-1].raw.decode()


def test_refused_value_is_left_out_and_another_of_that_field_is_not(proxy, provider):
    said = "Unsupported value: 'reasoning_effort' does not support 'xhigh' with this model."
    provider.otherwise = lambda seen: refusal(said) if b"xhigh" in seen.raw else Reply("ok")
    agent = Agent(proxy.url, "chat").user("Hi.")

    assert [agent.post(reasoning_effort=effort).status for effort in ("xhigh", "xhigh", "high")] == [200] * 3

    assert [seen.body.get("reasoning_effort") for seen in provider.seen] == ["xhigh", None, None, "high"]


def test_one_faulty_image_ends_no_conversation_and_costs_no_other_its_images(proxy, provider, protocol):
    provider.otherwise = lambda seen: refusal("Could not process image") if "YmFk" in seen.text else Reply("ok")

    assert [Agent(proxy.url, protocol).image(data).ask().text for data in ("YmFk", "Z29vZA==")] == ["ok", "ok"]

    assert "Z29vZA==" in provider.seen[-1].text


@pytest.mark.parametrize("is_listed", [True, False], ids=["reported", "learned"])
def test_conversation_goes_on_as_soon_as_the_engine_has_a_larger_window(start, provider, is_listed):
    def restart(window):
        provider.window = window
        provider.routes |= {"/props": {"default_generation_settings": {"n_ctx": window}}} if is_listed else {}

    restart(2048)
    agent = Agent(start(window=0).url, "chat", system=prose(3000)).user("Hi.")
    assert "the window is 2048" in agent.post().json["error"]["message"]

    restart(8192)

    assert agent.ask().text == "ok"


def test_cap_that_the_model_cannot_reach_is_lowered(start, provider):
    said = "Invalid max_tokens value, the valid range of max_tokens is [1, 2048]"
    provider.otherwise = lambda seen: refusal(said) if seen.body["max_tokens"] > 2048 else Reply("ok")

    assert Agent(start().url, "chat").ask("Hi.").text == "ok"


@pytest.mark.parametrize(
    ("field", "said"),
    [
        ({"response_format": {"type": "json_object"}}, "response_format is not supported"),
        ({"temperature": 9}, "temperature must be at most 2"),
        ({"user": "ann"}, "This is not supported for a free user"),
    ],
)
def test_refusal_that_leaving_out_cannot_mend_reaches_the_client_and_teaches_nothing(proxy, provider, field, said):
    provider.otherwise = lambda seen: refusal(said)
    agent = Agent(proxy.url, "chat", **field).user("Hi.")

    response = agent.post()
    provider.otherwise = Reply("Mended.")

    assert (response.status, response.json["error"]["message"]) == (400, said)
    assert agent.ask().text == "Mended."
    assert field.items() <= provider.seen[-1].body.items()


def test_ollama_gets_its_own_reasoning_field_the_models_sampling_and_the_order_not_to_think(start, provider):
    provider.routes |= OLLAMA | {"/api/show": {"parameters": 'stop     "x"\ntemperature      0.6'}}
    agent = Agent(start(translate=True).url, "messages").user("Go.")
    use(agent, provider, "bash", "a.py", thinking="List it.", command="ls")

    agent.post(thinking={"type": "disabled"})

    body, (reply,) = provider.seen[-1].body, replies_in(provider.seen[-1])
    assert (reply["reasoning"], "reasoning_content" in reply) == ("List it.", False)
    assert (body["temperature"], body["top_p"], body["reasoning_effort"]) == (0.6, 0.9, "none")
    assert "reasoning_effort" not in provider.seen[0].body


def test_reasoning_goes_back_in_the_field_that_it_came_in(start, provider):
    provider.will(web.json_response(chat_reply(reasoning="List it.", tool_calls=[made_call("bash", "c1")])))
    agent = Agent(start(translate=True).url, "responses").user("Go.")

    finish(agent.result(agent.ask().calls[0].id, "a.py"), provider)

    assert replies_in(provider.seen[-1])[0]["reasoning"] == "List it."


@pytest.mark.parametrize("translate", [False, True])
def test_error_inside_a_responses_stream_ends_in_response_failed(start, provider, translate):
    error = {"type": "error", "error": {"code": 503, "message": "The GPU fell off."}}
    provider.will(Reply("A long answer that breaks off.", cut_after=3, error=error))

    last = Agent(start(translate=translate).url, "responses").user("Hi.").post(stream=True).events[-1]

    assert (last["type"], last["response"]["error"]["message"]) == ("response.failed", "The GPU fell off.")
    assert isinstance(last["response"]["error"]["code"], str)


@pytest.mark.parametrize(
    ("said", "counted", "limit"),
    [
        ("prompt is too long: 9000 tokens > 8192 maximum", 9000, 8192),
        ("The input token count (9000) exceeds the maximum number of tokens allowed (8192).", 9000, 8192),
        ("The input token count exceeds the maximum number of tokens allowed 8192.", None, 8192),
        ("Your request exceeded model token limit: 8192 (requested: 9000)", 9000, 8192),
        ("prompt token count of 9000 exceeds the limit of 8192", 9000, 8192),
        ("This model's maximum prompt length is 8192 but the request contains 9000 tokens.", 9000, 8192),
        ("The input (9000 tokens) is longer than the model's context length (8192 tokens).", 9000, 8192),
        ("Prompt contains 9000 tokens, too large for model with 8192 maximum context length", 9000, 8192),
        ("Requested token count exceeds the model's maximum context length of 8,192 tokens", None, 8192),
        ("Input length (9000) exceeds model's maximum context length (8192).", 9000, 8192),
        ("Input length 9000 exceeds the maximum length 8192", 9000, 8192),
        ("Range of input length should be [1, 8192]", None, 8192),
        ("max_tokens=32000 cannot be greater than max_model_len=max_total_tokens=8192.", None, 8192),
        ("The decoder prompt (length 9000) is longer than the maximum model length of 8192.", 9000, 8192),
        ("Input tokens exceed the configured limit of 8192 tokens. Your messages resulted in 9000.", 9000, 8192),
        ("input length and `max_tokens` exceed context limit: 7000 + 4000 > 8192", 7000, 8192),
        ("Prompt has 9000 tokens, but the configured context size is 8192 tokens", 9000, 8192),
        ("decoded body exceeds 4718592 bytes", None, None),
        ("Prompt exceeds max length", None, None),
        ("model_context_window_exceeded", None, None),
        ("prompt too long; exceeded max context length by 808 tokens", None, None),
        ("invalid params, context window exceeds limit", None, None),
        ("Input is too long for requested model.", None, None),
    ],
)
def test_refusal_for_length_is_recognised_with_its_numbers(said, counted, limit):
    assert diagnose(400, json.dumps({"error": {"message": said}})) == Complaint("length", counted, limit)


@pytest.mark.parametrize(
    "said",
    [
        "ThrottlingException: Too many tokens, please wait before trying again.",
        "Request too large on tokens per minute (TPM): Limit 6000, please reduce the length",
        "Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64",
    ],
)
def test_other_limits_are_not_taken_for_the_window(said):
    assert diagnose(400, said) is None


@pytest.mark.parametrize(("status", "said"), [(413, "failed to parse request"), (413, ""), (400, "")])
def test_refusal_that_gives_no_reason_gets_a_shorter_prompt(proxy, provider, status, said):
    agent = Agent(proxy.url, "chat").user("Go.")
    work(agent, provider, 6, words=500)
    provider.will(web.Response(status=status, text=said), Reply("Shorter now."))

    assert agent.ask().text == "Shorter now."
    assert provider.seen[-1].tokens < provider.seen[-2].tokens


def test_empty_refusal_of_a_prompt_that_is_known_to_fit_shortens_nothing(proxy, provider):
    work(Agent(proxy.url, "chat").user("Go."), provider, 6, words=500)
    agent = Agent(proxy.url, "chat").user("Go elsewhere.")
    work(agent, provider, 4, words=500)
    provider.will(web.Response(status=400), Reply("Whole."))

    assert agent.post().status == 400
    assert agent.ask().text == "Whole."
    assert provider.seen[-1].tokens == provider.seen[-2].tokens


def test_size_of_a_prompt_is_that_of_the_providers_last_loop():
    loops = [{"type": "message", "input_tokens": 10, "cache_read_input_tokens": size} for size in (3000, 3500)]
    usage = {"input_tokens": 6520, "iterations": [*loops, {"type": "compaction", "input_tokens": 900}]}

    assert MESSAGES.usage({"content": [], "usage": usage}).prompt == 3510
    assert RESPONSES.usage({"output": [{"type": "web_search_call"}], "usage": usage}).prompt is None


@pytest.mark.parametrize(
    ("given", "asked"),
    [
        (
            "/openai/deployments/d/chat/completions?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
        ),
        ("/openai/deployments/d", "/openai/deployments/d/chat/completions"),
        ("/api/responses", "/api/chat/completions"),
        ("/v1/messages", "/v1/chat/completions"),
        ("/gateway", "/gateway/v1/chat/completions"),
    ],
)
def test_url_that_ends_in_a_route_keeps_its_prefix(given, asked):
    assert Address("https://example.test" + given).url(CHAT.route) == "https://example.test" + asked


def test_compaction_block_is_assembled_from_its_delta():
    fields = {"content": "So far: a.", "encrypted_content": "E"}
    relay = MESSAGES.relay(None)
    for payload in (
        {"type": "message_start", "message": {"id": "m"}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "compaction", "content": None}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "compaction_delta"} | fields},
        {"type": "message_stop"},
    ):
        relay.feed(Event.of(payload))

    assert relay.reply()["content"] == [{"type": "compaction"} | fields]


def test_anthropics_thread_is_continued_with_its_hidden_rounds(proxy, provider):
    provider.will(call("recall", query="Ada"), Reply("Hello, Ada."))
    request = {"model": "m", "max_tokens": 99, "tools": Agent("", "messages").tools}
    with anthropic.Anthropic(base_url=proxy.url, api_key="k") as sdk:

        def say(text, **thread):
            return sdk.beta.messages.create(**request, messages=[{"role": "user", "content": text}], thread=thread)

        first = say("I am Ada.", type="create")
        second = say("Who am I?", type="continue", previous_message_id=first.id)
        say("Sure?", type="continue", previous_message_id=second.id)

    assert provider.prompts_only_grew()
    assert all(text in provider.seen[-1].text for text in ("I am Ada.", "Hello, Ada.", "Who am I?", "Sure?"))
    assert "thread" not in provider.seen[-1].body


@pytest.mark.parametrize("translate", [False, True])
@pytest.mark.parametrize(
    ("protocol", "item"),
    [("messages", {"role": "system", "output_config": {"effort": "low"}}), ("responses", {"id": "msg_1"})],
)
def test_item_with_no_content_is_accepted(start, provider, protocol, item, translate, monkeypatch):
    monkeypatch.setattr("tests.rig.strictness.check_messages", lambda body, headers: None)
    agent = Agent(start(translate=translate).url, protocol).user("Hi.")
    agent.history.append(item)

    work(agent.user("Go."), provider, 2)

    assert (item in provider.seen[-1].body.get("input", provider.seen[-1].body.get("messages"))) != translate


def test_upstream_that_is_down_while_its_window_is_unknown_loses_no_message(tmp_path):
    with Provider() as gone:
        pass
    with in_process(gone.url, tmp_path) as proxy:
        assert Agent(proxy.url, "chat").user("Keep the wombat.").post().status == 502
    with Memory(tmp_path) as memory:
        assert memory.recall("wombat")[0].text == "Keep the wombat."


@pytest.mark.parametrize(("status", "answer"), [(413, 200), (400, 400)])
def test_only_a_sure_refusal_without_a_size_gets_a_second_shorter_try(proxy, provider, status, answer):
    agent = Agent(proxy.url, "chat").user("Go.")
    work(agent, provider, 20, words=500)
    provider.will(web.Response(status=status), web.Response(status=status), Reply("Shorter now."))

    assert agent.post().status == answer
