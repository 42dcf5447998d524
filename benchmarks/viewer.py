"""Times the viewer on a thread of 5,000 requests beside one of 50, and takes its screenshots.

    python -m benchmarks.viewer FOLDER

The pictures show a run whose agent and model are scripted.
"""

import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from playwright.sync_api import sync_playwright

from benchmarks.proxy import Offline
from doxa.proxy import Caches
from doxa.proxy.prompts import plan, read
from doxa.proxy.records import Terms
from doxa.wire import CHAT
from tests.rig import replies, stories
from tests.rig.agent import Agent
from tests.rig.provider import Provider
from tests.rig.proxies import in_process

GATEWAY = "WORKERS = 32\nPOOL_SIZE = 4\nTIMEOUT = 30\n" + "".join(
    f"\n\ndef charge_{number}(order):\n    with pool.connection() as link:\n        return link.post(order)\n"
    for number in range(120)
)


def fill(space, requests):
    agent, caches = Offline("", "chat").user("Go."), Caches()
    for number in range(requests):
        inquiry = read(space, caches, CHAT, msgspec.json.encode(agent.body()), {})
        plan(inquiry, Terms(window=32_768), rounds=None, demand=None)
        agent.expect(replies.call("bash", f"call_{number}", command=f"job {number}"))
        agent.ask()
        agent.result(f"call_{number}", stories.prose(60, number))


def investigate(url, provider):
    agent, chance = Agent(url, "chat", tools=("read", "edit", "bash", "todowrite")), random.Random(0)

    def act(text, tool, output, **arguments):
        provider.will(replies.Reply(text, [replies.Call(tool, arguments)]))
        agent.result(agent.ask().calls[0].id, output)

    def read_logs(count):
        for _ in range(count):
            waits = (f"/checkout waited {chance.randrange(900, 7000)} ms" for _ in range(chance.randrange(10, 150)))
            act("", "bash", "\n".join(waits), command=f"grep waited logs/web-{len(provider.seen)}.log")

    agent.user("Checkout is slow. Find out why, and fix it. Never restart production.")
    todos = [{"content": text, "status": "pending"} for text in ("Fix the cause", "Run the load test")]
    act("", "todowrite", "ok", todos=todos)
    act("", "bash", "hits 99012, misses 988", command="cache-stats")
    act("The hit rate is 99%, which rules out the cache.", "read", GATEWAY, path="shop/gateway.py")
    read_logs(45)
    stories.finish(agent, provider, "The cause is the gateway's pool: 32 workers share 4 connections.")
    agent.user("Check the other hosts first.")
    read_logs(52)
    old, new = "POOL_SIZE = 4\nTIMEOUT = 30", "POOL_SIZE = WORKERS\nTIMEOUT = 30"
    act("", "edit", "Edited.", path="shop/gateway.py", old_string=old, new_string=new)
    act("", "bash", "2000 requests, 0 failed, p95 180 ms", command="make load-test")
    stories.finish(agent, provider, "Each worker now has a connection, and p95 is down from 6.8 s to 180 ms.")


def seconds_to_open(page, url, requests):
    started = time.perf_counter()
    page.goto(url)
    page.locator(".caption", has_text=f"Request {requests} ·").wait_for()
    return time.perf_counter() - started


def main(pictures, sizes):
    with (
        tempfile.TemporaryDirectory() as data,
        Provider() as provider,
        in_process(provider.url, data, window=32_768) as proxy,
        sync_playwright() as playwright,
    ):
        investigate(proxy.url + "/s/shop", provider)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for scheme in ("light", "dark"):
            page = browser.new_page(viewport={"width": 1360, "height": 860}, color_scheme=scheme)
            page.goto(proxy.url + "/s/shop/")
            page.wait_for_selector(".part")
            page.screenshot(path=pictures / f"viewer-{scheme}.png")
        for requests in sizes:
            fill(proxy.space(str(requests)), requests)
            proxy.space(str(requests)).index.catch_up()
            first, *later = (seconds_to_open(page, f"{proxy.url}/s/{requests}/", requests) for _ in range(5))
            print(f"a thread of {requests} requests opens in {first:.2f} s, and again in {min(later):.2f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(size) for size in sys.argv[2:]] or [50, 5000])
