"""Times the viewer: its list and its search on ten times a history, and a thread of 5,000 requests beside one of 50.

    python -m benchmarks.viewer TRANSCRIPTS STORES QUERY...

The larger history is ten copies of the folder TRANSCRIPTS, with other ids and in earlier years, so each word of a
query is ten times as common. The stores are built in the folder STORES, once. Calls go to the two in turn.
"""

import re
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from playwright.sync_api import sync_playwright

from benchmarks.proxy import Offline
from doxa.memory.imports import import_file, list_files
from doxa.proxy.prompts import plan_round, read
from doxa.proxy.records import Caches
from doxa.upstream.windows import Terms
from doxa.wire import CHAT
from tests.rig import replies, stories
from tests.rig.offline import new_space
from tests.rig.provider import Provider
from tests.rig.proxies import in_process
from tests.rig.viewing import ask

ROUNDS = 9


def build(transcripts, store, copies):
    space = new_space(str(store))
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(copies):
            for path in list_files([transcripts])[0]:
                (renamed := Path(folder, f"{copy}-{path.name}")).write_text(as_copy(path.read_text(), copy))
                import_file(space, renamed)
                renamed.unlink()
    space.catch_up()


def as_copy(text, copy):
    text = re.sub(r'"(toolu_|call_|(?=[0-9a-f]{8}-[0-9a-f]{4}-))', rf'"\g<1>{copy}', text)
    return re.sub(r'(?<="timestamp":)( ?")(\d{4})', lambda found: f"{found[1]}{int(found[2]) - copy}", text)


def seconds_of(server, route, fields):
    started = time.perf_counter()
    ask(server, route, **fields)
    return time.perf_counter() - started


def compare(small, large, queries):
    calls = [("threads", {}), ("overview", {}), ("pulse", {}), *(("search", {"query": query}) for query in queries)]
    for route, fields in calls:
        rounds = [[seconds_of(server, route, fields) for server in (small, large)] for _ in range(ROUNDS)]
        once, tenfold = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
        print(
            f"{route} {fields.get('query', '')}: {once:.0f} -> {tenfold:.0f} ms ({tenfold / once:.1f} times)",
            flush=True,
        )


def fill(space, requests):
    agent, caches = Offline("", "chat").user("Go."), Caches()
    for number in range(requests):
        inquiry = read(space, caches, CHAT, msgspec.json.encode(agent.body()), {})
        plan_round(inquiry, Terms(window=32_768), rounds=None, demand=None)
        agent.expect(replies.call("bash", f"call_{number}", command=f"job {number}"))
        agent.ask()
        agent.result(f"call_{number}", stories.prose(60, number))


def seconds_to_open(page, url, requests):
    started = time.perf_counter()
    page.goto(url)
    page.locator(".caption", has_text=f"Request {requests} ·").wait_for()
    return time.perf_counter() - started


def time_long_threads(upstream):
    with tempfile.TemporaryDirectory() as data, in_process(upstream, data) as proxy, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for requests in (50, 5000):
            fill(proxy.space(str(requests)), requests)
            proxy.space(str(requests)).catch_up()
            page.goto(proxy.url)
            seconds = seconds_to_open(page, f"{proxy.url}/s/{requests}/#threads", requests)
            print(f"a thread of {requests} requests first opens in {seconds:.2f} s", flush=True)


def main(transcripts, stores, queries):
    for copies in (1, 10):
        if not (stores / str(copies)).exists():
            build(transcripts, stores / str(copies), copies)
    with Provider() as provider:
        with in_process(provider.url, stores / "1") as small, in_process(provider.url, stores / "10") as large:
            compare(small, large, queries)
        time_long_threads(provider.url)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
