"""Screenshots of each of the viewer's pages, light and dark, wide and at a phone's width.

    python -m benchmarks.viewer_pictures FOLDER

They show a made-up project, whose agent and model are scripted. docs/images/viewer.png is memory-light-1360.png.
"""

import random
import shutil
import sys
import tempfile
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

from playwright.sync_api import sync_playwright

from doxa.context.instructions import add_pin
from tests.rig import replies, stories
from tests.rig.agent import Agent
from tests.rig.projects import Project, edit
from tests.rig.provider import Provider
from tests.rig.proxies import in_process
from tests.rig.viewing import region, search

REFUSED = "Error: the test database refused the connection on port {}"
GATEWAY = "WORKERS = 32\nPOOL_SIZE = 4\nTIMEOUT = 30\n" + "".join(
    f"\n\ndef charge_{number}(order):\n    with pool.connection() as link:\n        return link.post(order)\n"
    for number in range(120)
)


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


def work_through_hooks(project):
    project.conversation("2026-05-04").turn(
        "Why are the invoices short in the monthly export? Never edit generated files.",
        "The cause is the exporter, which drops the last page when the count is a multiple of 50.",
        edit("src/export.py"),
    ).turn("Fix it, and make small commits.", "The export now has every invoice.")
    mail = project.conversation("2026-05-20", "feature/mail")
    mail.user("Add a retry to the mailer. Make small commits.")
    mail.call("Bash", REFUSED.format(5432), command="make test")
    mail.reply("The tests fail because the test database needs `make db-up` first.")
    mail.call("Bash", "Started.", command="make db-up")
    mail.call("Bash", "48 passed", command="make test")
    mail.turn("Is the DNS resolver why the mailer is slow?", "The DNS resolver is not the cause: lookups take 2 ms.")
    add_pin(project.space, "Ask before you change the database's schema.")
    today = project.conversation(branch="feature/coupons")
    today.at_start()
    today.start = datetime.now(UTC)
    today.user("Add a coupon field to the order form. Make small commits.")
    today.call("Bash", REFUSED.format(6543), command="make test")
    today.at_failure("make test", REFUSED.format(6543))
    today.start = datetime.now(UTC)
    today.reply("I will start the test database first.")
    today.turn("Go on.", "The order form takes a coupon, and all 49 tests pass.", edit("src/orders/form.py"))


def pages(page, url):
    """Opens each, and gives its name."""
    page.goto(url)
    page.get_by_role("textbox", name="Try a prompt").fill(REFUSED.format(7001))
    page.get_by_label("Try it as").select_option("failure")
    page.get_by_role("button", name="Try").click()
    page.wait_for_selector(".trial .said")
    yield "memory"
    page.get_by_role("button", name="Dismiss…").first.click()
    page.wait_for_selector("dialog")
    yield "dialog"
    page.goto(url + "/#threads")
    page.wait_for_selector(".added")
    yield "hooks"
    search(page, "test database")
    page.wait_for_selector(".hit")
    yield "search"
    page.goto(url + "/s/checkout/#threads")
    page.wait_for_selector(".part")
    yield "proxy"
    page.goto(url + "/s/checkout/#beliefs")
    region(page, "Proof").wait_for()
    yield "beliefs"
    page.goto(url + "/s/empty/")
    page.wait_for_selector(".welcome")
    yield "empty"


def main(pictures):
    with (
        tempfile.TemporaryDirectory() as home,
        Provider() as provider,
        in_process(provider.url, f"{home}/data", window=32_768) as proxy,
        sync_playwright() as playwright,
    ):
        work_through_hooks(Project(Path(home), f"{home}/data"))
        investigate(proxy.url + "/s/checkout", provider)
        proxy.space("checkout").beliefs.observe("gateway --pool_size--> 32")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for scheme, width in product(("light", "dark"), (1360, 390)):
            page = browser.new_page(viewport={"width": width, "height": 860}, color_scheme=scheme)
            for name in pages(page, proxy.url):
                page.screenshot(path=pictures / f"{name}-{scheme}-{width}.png", full_page=True)
            page.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
