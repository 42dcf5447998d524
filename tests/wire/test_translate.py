import json
import random
from contextlib import suppress

import pytest

from doxa.clients.habits import without_nonce
from doxa.errors import DoxaError
from doxa.upstream.refusals import Complaint, diagnose
from doxa.wire import PROTOCOLS, Event
from doxa.wire.translate import TRANSLATIONS
from tests.rig import strictness

PNG = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}}
CODEX_TOOLS = [
    {"type": "custom", "name": "apply_patch", "format": {"type": "grammar", "definition": "start: patch"}},
    {"type": "namespace", "name": "mcp__db__", "tools": [{"type": "function", "name": "query", "parameters": {}}]},
    {"type": "web_search"},
]


def translation(protocol, history=({"role": "user", "content": "Hi."},), **fields):
    return TRANSLATIONS[protocol](
        {"model": "m", PROTOCOLS[protocol].history_field: list(history)} | fields, without_nonce
    )


def made(name, arguments, call_id="c1", **more):
    return {"id": call_id, "function": {"name": name, "arguments": arguments}} | more


def whole(translated, finish="tool_calls", usage=None, **message):
    reply = {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}
    return json.loads(translated.reply(json.dumps(reply).encode()))


def streamed(translated, deltas):
    """The reply that the translated events add up to."""
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas] + [{"choices": [{"finish_reason": "stop"}]}]
    protocol = translated.protocol
    relay = protocol.relay(protocol.parse(json.dumps({protocol.history_field: [{}]}).encode()))
    for event in [*(event for chunk in chunks for event in translated.feed(Event.of(chunk))), *translated.close()]:
        relay.feed(event)
    return relay.reply()


def use(call_id):
    return {"type": "tool_use", "id": call_id, "name": "read", "input": {}}


def result(call_id, content):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def test_nonce_is_left_out_and_a_late_system_message_stays_where_it_stands():
    system = [{"type": "text", "text": text} for text in ("x-anthropic-billing-header: cch=aaaaa;", "Be exact.")]
    history = [{"role": "user", "content": "Hi."}, {"role": "system", "content": "Mind the date."}]

    assert translation("messages", history, system=system).request()["messages"] == [
        {"role": "system", "content": "Be exact."},
        {"role": "user", "content": "Hi.\n\nMind the date."},
    ]


def test_results_image_and_the_users_words_follow_all_results_in_the_users_voice():
    texts = [{"type": "text", "text": text} for text in ("<system-reminder>r</system-reminder>", "Stop.")]
    history = [
        {"role": "user", "content": "Look."},
        {"role": "assistant", "content": [use("a"), use("b")]},
        {"role": "user", "content": [result("a", [PNG]), result("b", "two"), *texts]},
    ]

    body = translation("messages", history).request()

    strictness.check_chat(body)
    strictness.check_alternation(body)
    assert body["messages"][3]["content"] == "two\n\n<system-reminder>r</system-reminder>"
    assert body["messages"][-1] == {
        "role": "user",
        "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}, texts[1]],
    }


def test_any_history_suits_a_strict_template_and_loses_no_text():
    for seed in range(200):
        chance, items = random.Random(seed), []
        for number in range(chance.randint(1, 10)):
            kind, text = chance.choice(["user", "developer", "assistant", "reasoning", "call"]), f"<{number}>"
            if kind == "call":
                image = [{"type": "input_image", "image_url": "data:,x"}] * chance.randint(0, 1)
                output = [{"type": "input_text", "text": text}, *image]
                items.append({"type": "function_call", "call_id": text, "name": "f", "arguments": "not JSON"})
                items.append({"type": "function_call_output", "call_id": text, "output": output})
            elif kind == "reasoning":
                items.append({"type": kind, "summary": [{"type": "summary_text", "text": text}]})
            else:
                items.append({"role": kind, "content": text})

        body = translation("responses", items).request()

        strictness.check_chat(body)
        strictness.check_alternation(body)
        assert all(f"<{n}>" in json.dumps(body) for n in range(number + 1))


@pytest.mark.parametrize("as_item", [False, True])
def test_custom_and_namespaced_tools_are_mapped_both_ways(as_item):
    history = [{"type": "additional_tools", "role": "developer", "tools": CODEX_TOOLS}] * as_item
    history += [{"role": "user", "content": "Hi."}]
    fields = {} if as_item else {"tools": CODEX_TOOLS}
    first = translation("responses", history, **fields)
    calls = [made("apply_patch", '{"input": "*** Begin"}'), made("mcp__db__query", '{"q": 1}', "c2")]

    patch, query = whole(first, tool_calls=calls)["output"]
    again = translation("responses", [*history, patch, query], **fields).request()["messages"][-1]["tool_calls"]

    assert [tool["function"]["name"] for tool in first.request()["tools"]] == ["apply_patch", "mcp__db__query"]
    assert "start: patch" in first.request()["tools"][0]["function"]["description"]
    assert (patch["type"], patch["name"], patch["input"]) == ("custom_tool_call", "apply_patch", "*** Begin")
    assert (query["type"], query["namespace"], query["name"]) == ("function_call", "mcp__db__", "query")
    assert [(c["function"]["name"], json.loads(c["function"]["arguments"])) for c in again] == [
        ("apply_patch", {"input": "*** Begin"}),
        ("mcp__db__query", {"q": 1}),
    ]


def test_deferred_tool_is_defined_once_it_has_been_found():
    tools = [{"name": name, "input_schema": {}, "defer_loading": True} for name in ("found", "unseen")]
    reference = [{"type": "tool_reference", "tool_name": "found"}]
    history = [{"role": "assistant", "content": [use("a")]}, {"role": "user", "content": [result("a", reference)]}]

    assert [t["function"]["name"] for t in translation("messages", history, tools=tools).request()["tools"]] == [
        "found"
    ]


@pytest.mark.parametrize("protocol", TRANSLATIONS)
@pytest.mark.parametrize("size", [1, 5, 1000])
def test_calls_arrive_whole_however_they_are_chunked_and_interleaved(protocol, size):
    texts = [json.dumps({"path": f"file {number}"}) for number in range(2)]
    deltas = [{"content": "On it."}]
    deltas += [{"tool_calls": [made("read", text[:size], f"c{n}", index=n)]} for n, text in enumerate(texts)]
    for start in range(size, len(texts[0]), size):
        pieces = [{"index": n, "function": {"arguments": text[start : start + size]}} for n, text in enumerate(texts)]
        deltas += [{"tool_calls": [piece]} for piece in pieces]

    reply = streamed(translation(protocol), deltas)

    calls = (reply.get("content") or reply["output"])[1:]
    assert [call.get("input") or json.loads(call["arguments"]) for call in calls] == list(map(json.loads, texts))
    assert reply.get("stop_reason", "tool_use") == "tool_use"


def test_call_ids_are_made_valid_and_distinct():
    history = [{"role": "assistant", "content": [use("call_0")]}, {"role": "user", "content": [result("call_0", "")]}]
    calls = [made("read", "{}", call_id) for call_id in ("call_0", "", "functions.read:1", "fine", "fine")]

    ids = [block["id"] for block in whole(translation("messages", history), tool_calls=calls)["content"]]

    assert len({*ids, "call_0"}) == 6
    assert ids[3] == "fine"
    assert all(call_id.replace("_", "").isalnum() for call_id in ids)


def test_reply_cut_by_its_cap_says_so_and_drops_the_half_call():
    usage = {"prompt_tokens": 100, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 60}}
    message = {"content": "So", "tool_calls": [made("write", '{"text": "hal')]}

    said, response = (whole(translation(name), "length", usage, **message) for name in ("messages", "responses"))

    assert (said["stop_reason"], len(said["content"])) == ("max_tokens", 1)
    assert (said["usage"]["input_tokens"], said["usage"]["cache_read_input_tokens"]) == (40, 60)
    assert (response["incomplete_details"], len(response["output"])) == ({"reason": "max_output_tokens"}, 1)
    assert response["usage"]["total_tokens"] == 109


def test_forced_choice_and_structured_output_carry_over():
    schema, forced = {"type": "object"}, {"type": "function", "function": {"name": "f"}}
    form = {"type": "json_schema", "schema": schema}
    bodies = [
        translation(
            "messages",
            tools=[{"name": "f", "input_schema": schema}],
            tool_choice={"type": "tool", "name": "f"},
            output_config={"format": form},
        ),
        translation(
            "responses",
            tools=[{"type": "function", "name": "f"}],
            tool_choice={"type": "function", "name": "f"},
            text={"format": form | {"name": "x"}},
        ),
    ]
    for body in (translated.request() for translated in bodies):
        assert (body["tool_choice"], body["response_format"]["json_schema"]["schema"]) == (forced, schema)


@pytest.mark.parametrize("protocol", TRANSLATIONS)
def test_engines_overflow_keeps_its_counts(protocol):
    detail = {
        "code": 400,
        "type": "exceed_context_size_error",
        "message": "No.",
        "n_prompt_tokens": 9000,
        "n_ctx": 4096,
    }
    data = json.dumps({"error": detail}).encode()

    for error in (translation(protocol).error(400, data), translation(protocol).feed(Event("", data))[0].data):
        assert diagnose(400, error.decode()) == Complaint("length", 9000, 4096)


@pytest.mark.parametrize("protocol", TRANSLATIONS)
def test_damage_on_either_side_is_translated_or_refused_clearly(protocol):
    chance = random.Random(0)

    def damaged(value):
        if chance.random() < 0.06:
            return chance.choice([None, 3, "x", [], {}, [3], True])
        if isinstance(value, dict):
            return {name: damaged(member) for name, member in value.items()}
        return [damaged(member) for member in value] if isinstance(value, list) else value

    history = [{"role": "assistant", "content": [use("a")]}, {"role": "user", "content": [result("a", [PNG])]}]
    delta = {"content": "a", "reasoning": "b", "tool_calls": [made("apply_patch", "{}")]}
    reply = {"choices": [{"delta": delta, "message": delta, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1}}
    sound_history = history if protocol == "messages" else [{"role": "user", "content": "Hi."}] * 2

    def request():
        return translation(protocol, map(damaged, sound_history), tools=damaged(CODEX_TOOLS[:1])).request()

    def whole_reply():
        return translation(protocol).reply(json.dumps(damaged(reply)).encode())

    def streamed_reply():
        translated = translation(protocol)
        return translated.feed(Event("", json.dumps(damaged(reply)).encode())) + translated.close()

    for translate in (request, whole_reply, streamed_reply):
        translated = 0
        for _ in range(1500):
            with suppress(DoxaError):
                translated += bool(translate())
        assert 150 < translated < 1500, "damage to a few fields is survived, and other damage is refused"
