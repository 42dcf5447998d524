"""Event streams, however they are cut up or damaged."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doxa import DoxaError
from doxa.wire import CHAT, PROTOCOLS, Event, EventReader
from tests.rig import replies, strictness
from tests.rig.fuzzing import EXAMPLES, mutations
from tests.rig.replies import Call, Reply

REPLY = Reply("Some tëxt.", [Call("recall", {"query": "x"}, "a"), Call("bash", {"command": "ls"}, "b")], "Thought.")
REQUEST = {"messages": [{"role": "user", "content": "Hi."}], "input": "Hi.", "stream_options": {"include_usage": True}}
fuzz = settings(derandomize=True, max_examples=EXAMPLES, deadline=None)


def scripted(name):
    whole = replies.WHOLE[name](REPLY, 1, 10, signer=strictness.Signer({}), request={})
    return whole, list(replies.EVENTS[name](whole, REQUEST))


def relayed(name, payloads, hold_all=False):
    protocol = PROTOCOLS[name]
    relay = protocol.relay(protocol.parse(json.dumps(REQUEST).encode()))
    relay.begin_round({"recall"}, hold_all)
    events = [Event("", (p if isinstance(p, str) else json.dumps(p)).encode()) for p in payloads]
    return relay, [shown for event in events for shown in relay.feed(event)]


@fuzz
@given(st.sampled_from([b"\n", b"\r\n", b"\r"]), st.lists(st.integers(0, 80), max_size=12))
def test_events_are_the_same_however_the_bytes_arrive(newline, cuts):
    data = newline.join(
        [b": note", b"", b"event: a", b"data: 1", b"data:2", b"", "data: é\u2028".encode(), b"", b"data: end"]
    )
    reader, places = EventReader(), [0, *sorted(cuts), len(data)]

    events = [event for start, end in zip(places, places[1:], strict=False) for event in reader.feed(data[start:end])]  # noqa: RUF007

    assert events + reader.close() == [Event("a", b"1\n2"), Event("", "é\u2028".encode()), Event("", b"end")]


@fuzz
@given(st.binary(max_size=200))
def test_any_bytes_give_events_that_survive_a_round_trip(data):
    reader = EventReader()
    events = [event for event in reader.feed(data) + reader.close() if event.data]

    assert EventReader().feed(b"".join(event.encode() for event in events)) == events


@pytest.mark.parametrize("name", PROTOCOLS)
def test_assembled_stream_equals_the_whole_reply(name):
    whole, payloads = scripted(name)
    protocol, request = PROTOCOLS[name], PROTOCOLS[name].parse(json.dumps(REQUEST).encode())

    reply = relayed(name, payloads)[0].reply()

    assert protocol.reply_items(request, reply) == protocol.reply_items(request, whole)
    assert protocol.usage(reply).prompt == 10


def test_call_whose_name_comes_in_pieces_and_without_an_index_is_still_hidden():
    pieces = [{"id": "a", "function": {"name": "rec"}}, {"function": {"name": "all", "arguments": "{}"}}]
    pieces.append({"id": "b", "function": {"name": "bash", "arguments": "{}"}})
    chunks = [{"id": "1", "choices": [{"delta": {"tool_calls": [piece]}}]} for piece in pieces]

    relay, shown = relayed("chat", [*chunks, "[DONE]"])

    assert shown == []
    assert [call["function"]["name"] for call in relay.reply()["choices"][0]["message"]["tool_calls"]] == [
        "recall",
        "bash",
    ]
    assert [event.payload()["choices"][0]["delta"] for event in relay.release({"a"})] == [
        {"tool_calls": [pieces[2] | {"index": 0}]}
    ]


@pytest.mark.parametrize("name", PROTOCOLS)
@fuzz
@given(data=st.data())
def test_damaged_stream_gives_a_reply_or_a_clear_error(name, data):
    with suppress(DoxaError):
        relay, _ = relayed(name, data.draw(mutations(scripted(name)[1])))
        reply = relay.reply()
        assert reply is None or PROTOCOLS[name].is_reply(reply)


@pytest.mark.parametrize("name", PROTOCOLS)
@fuzz
@given(data=st.data())
def test_damaged_request_is_read_or_refused_clearly(name, data):
    protocol = PROTOCOLS[name]
    history = [
        *protocol.reply_items(CHAT.parse(json.dumps(REQUEST).encode()), scripted(name)[0]),
        *protocol.results({"a": "1"}),
    ]
    body = {
        protocol.history_field: [{"role": "system", "content": "S"}, *history],
        "system": [{"type": "text", "text": "S"}],
    }
    body |= {"tools": [protocol.define_tool("t", "d", {"type": "object"})], "tool_choice": "auto", "max_tokens": 5}

    with suppress(DoxaError):
        request = protocol.parse(json.dumps(data.draw(mutations(body))).encode())
        texts = [part.text for item in request.items for part in protocol.read(item).parts]
        texts += [protocol.system_text(request), *(tool.name for tool in protocol.tools(request))]
        assert all(isinstance(text, str) for text in texts)
        assert protocol.is_free(request) in (True, False)
