"""A store that is locked, full or damaged, and a process that ends at a bad moment."""

import http.client
import os
import resource
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace
from urllib.request import urlopen

import pytest
from aiohttp import web

from doxa import Memory
from doxa.errors import DoxaError
from doxa.proxy.prompts import read
from doxa.search.models import has_extra
from doxa.settings import Settings
from doxa.store import open_database
from doxa.store.sqlite import FILE_NAME, SQLite
from tests.rig.agent import Agent, fetch
from tests.rig.proxies import as_command, in_process
from tests.rig.stories import prose

# The process ends while a daemon is embedding, as a server's does.
ENDS_WHILE_EMBEDDING = """
import os, sys, threading, time
from doxa.search.index import DEFAULT_MODEL
from doxa.search.semantic import Encoder

before, encoder, has_begun = dict(os.environ), Encoder(DEFAULT_MODEL), threading.Event()
def embed():
    while True:
        encoder.encode("a word " * 200)
        has_begun.set()
threading.Thread(target=embed, daemon=True).start()
has_begun.wait()
time.sleep(0.02)
sys.exit(7 if os.environ == before else 1)
"""


def health(proxy):
    response = fetch(proxy.url + "/health")
    return response.status, response.data.decode()


def test_process_that_ends_while_embedding_keeps_its_status_and_leaves_no_telemetry(tmp_path):
    if not has_extra():
        pytest.skip("needs the embeddings extra")
    from huggingface_hub.constants import HF_HUB_CACHE

    inherited = {name: value for name, value in os.environ.items() if name.startswith("HF_") and "TELEM" not in name}
    environment = inherited | {"HOME": str(tmp_path), "HF_HUB_CACHE": HF_HUB_CACHE}
    environment |= {name: value for name, value in os.environ.items() if "SSL" in name or "proxy" in name.lower()}

    done = subprocess.run([sys.executable, "-c", ENDS_WHILE_EMBEDDING], env=environment, timeout=120)

    assert done.returncode == 7
    assert [path for path in tmp_path.rglob("*") if "onnxruntime" in str(path)] == []


def test_requests_to_a_locked_store_wait_once_between_them(provider, location, monkeypatch):
    monkeypatch.setattr("doxa.server.app._STORE_PATIENCE", 0.3)
    monkeypatch.setattr("doxa.store.sqlite.HEALTH_PATIENCE", 0.1)
    with in_process(provider.url, location, window=8192) as proxy, closing(open_database(location)) as other:
        with other.write("default"), ThreadPoolExecutor(21) as pool:
            checked = pool.submit(health, proxy)
            responses = list(pool.map(lambda n: Agent(proxy.url, "chat").user(f"Hi {n}.").post(), range(20)))
            # Only SQLite's lock keeps out every space.
            assert checked.result()[0] == (200 if "://" in location else 503)

        assert {response.status for response in responses} == {503}
        assert "locked" in responses[0].json["error"]["message"]
        assert Agent(proxy.url, "chat").ask("Hi.").text == "ok"
        assert health(proxy)[0] == 200


def test_writer_behind_one_that_gave_up_hardly_waits(tmp_path):
    with closing(open_database(tmp_path)) as db, closing(open_database(tmp_path)) as other:
        db.patience, waits = 0.1, []
        with other.write("a"):
            for space in "bc":
                with pytest.raises(DoxaError, match="locked"), db.write(space):
                    pass
                waits += db._idle[-1].all("PRAGMA busy_timeout")

    assert waits == [(100,), (20,)]


def test_health_says_that_the_disk_is_full_and_then_that_it_is_not(provider, tmp_path):
    with as_command(provider.url, tmp_path, "--window", 8192) as process:
        assert health(process)[0] == 200
        size = max(path.stat().st_size for path in tmp_path.iterdir())
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size + 50_000, resource.RLIM_INFINITY))
        assert Agent(process.url, "chat").user(os.urandom(400_000).hex()).post().status == 503

        assert health(process)[0] == 503
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert health(process)[0] == 200


@pytest.mark.parametrize("offset", [0, 40_960], ids=["header", "pages"])
def test_health_says_that_the_store_is_damaged(provider, tmp_path, offset):
    with Memory(tmp_path) as memory:
        memory.record(prose(3000))
    with in_process(provider.url, tmp_path, window=8192) as proxy:
        damage = ["dd", "if=/dev/urandom", f"of={tmp_path / FILE_NAME}", "bs=4096", f"seek={offset // 4096}", "count=8"]
        subprocess.run([*damage, "conv=notrunc", "status=none"], check=True)

        assert health(proxy)[0] == 503


def test_retention_rewrites_the_store_once_for_all_spaces(provider, tmp_path, monkeypatch):
    for space in "abc":
        with Memory(tmp_path, space) as memory:
            memory.record("Long ago.", thread="old", at="2001-01-01")
    rewrites, is_done = [], threading.Event()

    def rewrite(db, tx):
        rewrites.extend(tx.all("SELECT COUNT(*) FROM blocks"))
        is_done.set()

    monkeypatch.setattr(SQLite, "_rewrite", rewrite)
    with in_process(provider.url, tmp_path, keep_days=1):
        assert is_done.wait(30)

    assert rewrites == [(0,)]


def test_forget_waits_for_another_checkpoint(tmp_path):
    def checkpoint():
        with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
            connection.execute("PRAGMA wal_checkpoint(FULL)")

    with Memory(tmp_path) as memory, closing(sqlite3.connect(tmp_path / FILE_NAME, check_same_thread=False)) as writer:
        memory.record("The password is hunter2.")
        # This checkpoint holds its lock while it waits for the writer, and sleeps on when the writer is done.
        writer.execute("BEGIN IMMEDIATE")
        other = threading.Thread(target=checkpoint)
        other.start()
        time.sleep(0.35)
        writer.rollback()

        forgotten = memory.forget("hunter2")
        other.join()

        assert (len(forgotten.blocks), forgotten.warning) == (1, "")
        assert b"hunter2" not in (tmp_path / f"{FILE_NAME}-wal").read_bytes()


def test_forget_on_a_nearly_full_disk_says_what_was_done(tmp_path, monkeypatch):
    with Memory(tmp_path) as memory:
        block = memory.record("The password is hunter2.")
        monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=1000))

        said = str(memory.forget("hunter2"))

        assert said.startswith(f"Forgot it in blocks: 1 ({block})")
        assert "the store's files hold it" in said and "free disk" in said
        assert memory.recall(block)[0].text == "The password is [forgotten]."


@pytest.mark.parametrize(("name", "value"), [("PORT", "tcp://10.0.0.1:8765"), ("PORT", "99999"), ("WINDOW", "32k")])
def test_memory_is_unaffected_by_a_servers_settings(monkeypatch, name, value):
    monkeypatch.setenv(f"DOXA_{name}", value)

    with Memory(":memory:") as memory:
        assert memory.recall(memory.record("Hello."))[0].text == "Hello."


def test_server_ignores_a_service_link_and_names_any_other_bad_setting(monkeypatch):
    monkeypatch.setenv("DOXA_PORT", "tcp://10.0.0.1:8765")
    monkeypatch.setenv("DOXA_WINDOW", "32k")

    assert Settings.load(port=None, window=4096).port == Settings().port
    with pytest.raises(DoxaError, match="DOXA_WINDOW is '32k'"):
        Settings.load(window=None)


@pytest.mark.parametrize("route", ["/v1/chat/completions", "/other"])
@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
def test_two_cookies_of_the_upstream_stay_two(proxy, provider, route, kind):
    async def answer(_=None):
        return response

    reply = '{"choices": [{"message": {"content": "ok"}, "delta": {"content": "ok"}, "finish_reason": "stop"}]}'
    cookies = ["a=1; Expires=Wed, 21 Oct 2043 07:28:00 GMT", "b=2"]
    text = reply if "json" in kind else f"data: {reply}\n\n"
    response = web.Response(text=text, content_type=kind, headers=[("set-cookie", cookie) for cookie in cookies])
    provider.otherwise, provider.routes["/other"] = response, answer

    with closing(http.client.HTTPConnection(proxy.url.removeprefix("http://"))) as connection:
        connection.request("POST", route, '{"model": "m", "messages": [{"role": "user", "content": "Hi."}]}')
        assert connection.getresponse().headers.get_all("set-cookie") == cookies


def test_proxy_answers_others_while_it_reads_a_large_body(provider, monkeypatch):
    meanwhile = []

    def slow_read(*arguments):
        with urlopen(proxy.url + "/health", timeout=5) as response:
            meanwhile.append(response.status)
        return read(*arguments)

    monkeypatch.setattr("doxa.server.app.read", slow_read)
    with in_process(provider.url, window=8192) as proxy:
        Agent(proxy.url, "chat").user("word " * 220_000).post()

    assert meanwhile == [200]
