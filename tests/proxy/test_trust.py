"""Access, crashes, full disks, crowds and several proxies."""

import asyncio
import json
import resource
import signal
import subprocess
import threading
import time

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from doxa import DoxaError, Memory
from doxa.store import blocks
from tests.rig.agent import Agent, fetch
from tests.rig.crashes import crash
from tests.rig.marks import each_protocol_and_database
from tests.rig.provider import ROUTES
from tests.rig.proxies import as_command, in_process
from tests.rig.replies import Call, Reply, call
from tests.rig.stories import finish, prose, work
from tests.rig.traces import everything_in

KEY = "sk-ant-api03-" + "Ab1" * 12


@pytest.mark.parametrize(
    "headers", [{"host": "other.example"}, {"origin": "http://other.example"}, {"origin": "null"}, {"host": "[x"}]
)
def test_foreign_host_or_origin_is_refused(headers, proxy, provider):
    agent = Agent(proxy.url, "chat").user("Hi.")
    agent.headers = headers

    assert agent.post().status == 403
    assert provider.seen == []


def test_any_address_but_loopback_needs_a_token(start):
    with pytest.raises(DoxaError, match="--token"):
        start(host="0.0.0.0")


def test_token_is_checked_limited_to_its_space_and_never_forwarded(start, provider):
    url = start(token=("master-token", "blue=blue-token")).url

    def status(path, **headers):
        agent = Agent(url + path, "chat").user("Hi.")
        agent.headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return agent.post().status

    assert [status(""), status("", authorization="Bearer wrong")] == [401, 401]
    assert status("/s/red", x_doxa_token="master-token", authorization="Bearer upstream-key") == 200
    assert [status(path, x_api_key="blue-token") for path in ("", "/s/blue", "/s/red")] == [200, 200, 403]
    assert fetch(url + "/metrics", headers={"x-doxa-token": "blue-token"}).status == 403
    assert provider.seen[0].headers["authorization"] == "Bearer upstream-key"
    assert not any("-token" in json.dumps(seen.headers) for seen in provider.seen)


def test_no_tool_reaches_into_another_space(proxy, provider, tmp_path):
    with Memory(tmp_path / "data", "red") as memory:
        block_id = memory.record("The wombat is called Ada.")
    provider.will(call("recall", query=block_id), call("recall", query="wombat"), Reply("No."))

    Agent(proxy.url + "/s/blue", "chat").ask(f"What was the wombat called in {block_id}?")

    assert "Ada" not in provider.seen[-1].text


def test_past_the_rate_a_request_is_refused_with_retry_after(start):
    agent = Agent(start(max_rate=2).url, "messages").user("Hi.")

    last = [agent.post() for _ in range(5)][-1]

    assert (last.status, last.headers["retry-after"], last.json["error"]["type"]) == (429, "1", "rate_limit_error")


def test_secrets_reach_the_upstream_but_neither_store_nor_logs_nor_metrics(provider, tmp_path):
    flags = ("--window", 8192, "--redact-pattern", r"EMP-\d+")
    with as_command(provider.url, tmp_path, *flags, stderr=subprocess.PIPE) as proxy:
        agent = Agent(proxy.url, "responses", store=True)
        agent.headers = {"authorization": "Bearer client-key-123"}
        provider.will(call("remember", claims=f"api --key--> {KEY}"))
        agent.ask(f"The wombat EMP-4711 has the key {KEY}.")
        metrics = fetch(proxy.url + "/metrics").data.decode()
        proxy.terminate()
        logs = proxy.communicate()[1]

    assert KEY in provider.seen[0].text
    assert json.loads(logs.splitlines()[-1]).items() >= {"message": "request", "status": 200}.items()
    samples = {s.name: s.value for family in text_string_to_metric_families(metrics) for s in family.samples}
    assert samples["doxa_requests_total"] == 1
    assert not any(text in logs + metrics for text in (KEY, "wombat", "client-key"))
    assert not any(text.lower().encode() in everything_in(str(tmp_path)) for text in (KEY, "EMP-4711", "client-key"))


def test_shutdown_lets_an_open_stream_finish(provider, tmp_path):
    provider.will(Reply("word " * 40, pace=0.05))
    with as_command(provider.url, tmp_path, "--window", 8192) as proxy:

        def stop():
            while not provider.seen:
                time.sleep(0.01)
            proxy.send_signal(signal.SIGTERM)

        threading.Thread(target=stop).start()

        assert Agent(proxy.url, "chat", stream=True).ask("Hi.").text == "word " * 40
        assert proxy.wait(30) == 0


def test_kill_9_under_load_loses_no_acknowledged_write(tmp_path):
    assert crash(tmp_path, kills=3) >= 3


def test_full_disk_masks_nothing_unstored_and_recovers_by_itself(provider, tmp_path):
    with as_command(provider.url, tmp_path, "--window", 8192) as proxy:
        agent = Agent(proxy.url, "chat").user("Go.")
        work(agent, provider, 12)
        sent = len(provider.seen)
        # No file may grow past its first page, which fails writes as a full disk does.
        resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
        refused = agent.post()
        resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

        assert (refused.status, len(provider.seen)) == (503, sent)
        assert "disk" in refused.json["error"]["message"]
        work(agent, provider, 12)
    with Memory(tmp_path) as memory:
        assert [memory.recall(f"job {n}")[0].text for n in range(23)] == [prose(500, n) for n in range(23)]


def test_database_that_is_away_gives_a_clear_error_and_is_found_again(provider, postgres):
    with in_process(provider.url, postgres.new_database(), window=8192) as proxy:
        agent = Agent(proxy.url, "messages").user("Go.")
        work(agent, provider, 3)
        postgres.stop()
        try:
            refused, health = agent.post(), fetch(proxy.url + "/health")
        finally:
            postgres.start()

        assert (refused.status, health.status, len(provider.seen)) == (503, 503, 3)
        assert "PostgreSQL" in refused.json["error"]["message"]
        assert finish(agent, provider).text == "Done."


@each_protocol_and_database
@pytest.mark.costly
def test_two_proxies_on_one_store_send_the_same_prompts_as_one(provider, protocol, location, tmp_path):
    def run(urls):
        provider.seen.clear()
        agent = Agent("", protocol).user("Go.")
        for turn in range(30):
            agent.url = urls[turn % len(urls)]
            if turn % 7 == 3:
                provider.will(Reply(calls=[Call("remember", {"claims": f"turn --is--> {turn}"})], thinking="Note."))
            work(agent, provider, 1, thinking="Step")
        return [seen.raw for seen in provider.seen]

    with (
        in_process(provider.url, location, window=8192) as first,
        in_process(provider.url, location, window=8192) as second,
        in_process(provider.url, tmp_path / "alone", window=8192) as alone,
    ):
        assert run([first.url, second.url]) == run([alone.url])


@pytest.mark.parametrize("crowd", [10, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.costly
async def test_crowd_of_streaming_threads_loses_and_crosses_nothing(crowd, provider, location):
    # A message's last line is the client's own. Before it, doxa may tell of earlier work.
    provider.otherwise = lambda seen: Reply(
        "Echo " + " ".join(m["content"].splitlines()[-1] for m in seen.body["messages"][1::2]), pace=0.01
    )

    async def converse(session, number):
        agent = Agent("", "chat")
        for turn in range(3):
            async with session.post(
                ROUTES["chat"], json=agent.user(f"m{number}.{turn}").body() | {"stream": True}
            ) as response:
                chunks = [json.loads(line[6:]) async for line in response.content if line.startswith(b"data: {")]
            agent.history.append(
                {"role": "assistant", "content": "".join(c["choices"][0]["delta"].get("content", "") for c in chunks)}
            )
        return [message["content"] for message in agent.history]

    with in_process(provider.url, location, window=8192) as proxy:
        async with aiohttp.ClientSession(proxy.url, connector=aiohttp.TCPConnector(limit=0)) as session:
            histories = await asyncio.gather(*(converse(session, number) for number in range(crowd)))
        threads = {}
        with proxy.space("default").db.read() as tx:
            for block in blocks.after(tx, "default", 0, 10**6):
                threads.setdefault(block.thread, []).extend([block.text] * (block.speaker != "system"))

    assert [history[-1] for history in histories] == [f"Echo m{n}.0 m{n}.1 m{n}.2" for n in range(crowd)]
    assert sorted(threads.values()) == sorted(histories)
