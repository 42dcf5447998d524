"""What passes through, and what happens when something is wrong."""

import gzip
import http.client
import json
import socket
import time
import zlib

import brotli
import pytest
from aiohttp import web

from doxa import Memory
from doxa.store.database import zstd
from tests.rig.agent import Agent, fetch
from tests.rig.provider import ROUTES
from tests.rig.proxies import doxa, in_process
from tests.rig.replies import Reply


def assert_is_error(protocol, body, words):
    assert words in body["error"]["message"]
    assert (body.get("type") == "error") == (protocol == "messages")


def test_unknown_fields_headers_and_queries_pass_through(proxy, provider, protocol):
    agent = Agent(proxy.url, protocol, tools=(), novel={"a": [1, 2.5, None]}, max_tokens=100).user("Hi ☃")
    agent.history[0]["cache_control"] = {"type": "ephemeral"}

    response = fetch(f"{proxy.url}{ROUTES[protocol]}?beta=true", agent.body(), {"x-novel": "1", "x-api-key": "dummy"})

    seen = provider.seen[0]
    assert (seen.body, seen.query) == (agent.body(), "beta=true")
    assert (seen.headers["x-novel"], seen.headers["x-api-key"]) == ("1", "dummy")
    assert response.headers["x-request-id"] == "req_1"


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/"])
def test_upstream_is_named_with_or_without_v1(suffix, provider):
    provider.routes["/v1/embeddings"] = {"data": [1]}
    with in_process(provider.url + suffix, window=8192) as proxy:
        assert Agent(proxy.url, "chat").ask("Hi.").text == "ok"
        assert fetch(f"{proxy.url}/s/other/v1/embeddings", {}).json == {"data": [1]}


def test_upstream_error_keeps_its_status_body_and_retry_after(proxy, provider, protocol, stream):
    provider.will(web.Response(status=429, body=b'{"error": "slow down"}', headers={"retry-after": "7"}))

    response = Agent(proxy.url, protocol).user("Hi.").post(stream=stream)

    assert (response.status, response.data, response.headers["retry-after"]) == (429, b'{"error": "slow down"}', "7")


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd.compress), ("br", brotli.compress)],
)
def test_compressed_body_is_read_and_a_broken_one_is_explained(encoding, compress, proxy, provider):
    body = json.dumps(Agent("", "responses").user("Hi.").body()).encode()
    url, headers = proxy.url + ROUTES["responses"], {"content-encoding": encoding}

    assert fetch(url, compress(body), headers).status == 200
    assert_is_error("responses", fetch(url, b"x" * 50, headers).json, "Content-Encoding")


@pytest.mark.parametrize(
    "body",
    [b"", b'{"messages": [', b"[1]", b"{}", b"\xff\xfe", b'{"a":' + b"[" * 100_000, b'{"messages": [3], "input": [3]}',
     b'{"messages": [{"role": "user", "content": [4]}], "input": [{"role": "king"}]}'],
    ids=lambda body: repr(body[:20]),
)  # fmt: skip
def test_malformed_request_gets_a_400_in_its_own_protocol(body, proxy, protocol):
    response = fetch(proxy.url + ROUTES[protocol], body)

    assert response.status == 400
    assert_is_error(protocol, response.json, "doxa: ")


def test_half_a_surrogate_pair_is_mended(proxy, provider):
    body = b'{"model": "m", "messages": [{"role": "user", "content": "cut \\ud83d here\\u0000"}]}'

    assert fetch(proxy.url + ROUTES["chat"], body).status == 200
    assert "cut \ufffd here\0" in provider.seen[0].text


@pytest.mark.parametrize("headers", [{}, {"content-encoding": "gzip"}], ids=["plain", "bomb"])
def test_body_over_the_limit_is_refused(headers, start, protocol):
    body = b" " * (200_000_000 if headers else 2_000_000)

    response = fetch(start(max_body_mb=1).url + ROUTES[protocol], gzip.compress(body, 1) if headers else body, headers)

    assert response.status == 413
    assert_is_error(protocol, response.json, "--max-body-mb")


def test_upstream_that_is_down_loses_no_message(protocol, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with in_process(f"http://127.0.0.1:{reserved.getsockname()[1]}", tmp_path, window=8192) as proxy:
            response = Agent(proxy.url, protocol).user("Keep the wombat.").post()

    assert response.status == 502
    assert_is_error(protocol, response.json, "cannot be reached")
    with Memory(tmp_path) as memory:
        assert memory.recall("wombat")[0].text == "Keep the wombat."


def test_silent_upstream_times_out(start, provider, protocol):
    provider.will(Reply("late", delay=30))

    response = Agent(start(timeout=0.2).url, protocol).user("Hi.").post()

    assert response.status == 504
    assert_is_error(protocol, response.json, "--timeout")


def test_stream_that_is_cut_off_ends_in_an_error_that_the_sdk_raises(proxy, provider, protocol):
    provider.will(*[Reply("Half of a long answer.", cut_after=5)] * 2)

    assert "broke off" in json.dumps(Agent(proxy.url, protocol).user("Hi.").post(stream=True).events[-1])
    with pytest.raises(Exception, match="broke off"):
        Agent(proxy.url, protocol, stream=True).ask("Hi.")


def test_text_arrives_before_the_reply_ends_and_hanging_up_cancels_it(proxy, provider, protocol):
    provider.will(Reply("word " * 400, pace=0.2))
    connection = http.client.HTTPConnection(proxy.url.removeprefix("http://"))
    connection.request("POST", ROUTES[protocol], json.dumps(Agent("", protocol).user("Hi.").body() | {"stream": True}))
    response = connection.getresponse()

    assert any(b"word" in line for line in response)
    response.close()
    connection.close()

    assert provider.cancelled.wait(10)


def test_hanging_up_during_the_prefill_cancels_it(proxy, provider):
    provider.will(Reply("late", delay=60))
    connection = http.client.HTTPConnection(proxy.url.removeprefix("http://"))
    connection.request("POST", ROUTES["chat"], json.dumps(Agent("", "chat").user("Hi.").body()))
    while not provider.seen:
        time.sleep(0.01)

    connection.close()

    assert provider.cancelled.wait(10)


def test_long_prefill_is_kept_alive(start, provider, protocol):
    provider.otherwise, url = Reply("Here.", delay=0.4), start(keep_alive=0.05).url

    data = Agent(url, protocol).user("Hi.").post(stream=True).data

    assert data.startswith((b": keep-alive", b"event: ping"))
    assert Agent(url, protocol, stream=True).ask("Hi.").text == "Here."


def test_busy_port_and_wrong_url_each_give_one_line(proxy, provider, tmp_path):
    busy = doxa("serve", "--upstream", provider.url, "--port", proxy.url.rpartition(":")[2], "--data", tmp_path)
    wrong = doxa("serve", "--upstream", "localhost:8080", "--data", tmp_path)

    assert (busy.returncode, busy.stderr.count("\n"), "--port" in busy.stderr) == (2, 1, True)
    assert (wrong.returncode, wrong.stderr.count("\n"), "http://" in wrong.stderr) == (2, 1, True)
