"""Writes a small store and its exports: python -m tests.store.formats.make [SRC]

SRC is the `src` folder of the commit whose format is wanted, and today's by default. Formats 3 and 7 were made with
a090c81 and 407ed69. Run it once for each new format.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.rig.agent import Agent
from tests.rig.provider import Provider
from tests.rig.proxies import as_command, doxa
from tests.rig.replies import call
from tests.rig.stories import finish, prose, use, work
from tests.store.formats import story

LIBRARY = """
import sys
from doxa import Memory

with Memory(sys.argv[1]) as memory:
    memory.record("The password is swordfish.", at="2026-01-02")
    memory.forget("swordfish")
    memory.record("The wombat is called Vráťa.", at="2026-01-03")
    memory.add_rules("reach(X, Y) :- current(X, calls, Y).")
    memory.observe("web --calls--> db\\ndb --host--> alpha")
    memory.observe("backup --from--> alpha", because=["db --host--> alpha"])
    memory.correct("db --host--> beta")
"""


def run(*arguments, **options):
    done = doxa(*arguments, cwd="/", **options)
    done.check_returncode()
    return done.stdout


def fill_default(data):
    subprocess.run([sys.executable, "-c", LIBRARY, data], check=True)
    with Provider(4096) as provider, as_command(provider.url, data, "--window", 4096, "--space", "default") as proxy:
        agent = Agent(proxy.url, "responses", store=True).user("Study the limits.")
        use(agent, provider, "read", "LIMIT = 7350\n" + prose(300), path="limits.py")
        work(agent, provider, 6)
        provider.will(call("recall", query="limits.py"))
        finish(agent, provider)


def fill_shop(data, folder):
    """Through hooks, where the commit has them."""
    shop, has_hooks = ["--data", data, "--space", "shop"], doxa("hook", "--help").returncode == 0
    for client, one in story.transcripts(folder):
        run("hook", client, *shop, input=json.dumps(one.event("Stop"))) if has_hooks else run("import", one.path, *shop)
    if has_hooks:
        run("hook", "cursor", *shop, input=json.dumps(story.cursors_event("Look at the invoices.")))
        (pin,) = (pin for pin in json.loads(run("pins", "--json", *shop)) if pin["text"] == story.REMOVED_PIN)
        run("pins", "--remove", pin["id"], *shop)
    run("forget", story.FORGOTTEN_TEXT, "--yes", *shop)


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {
            "HOME": home,
            "DOXA_EMBEDDINGS": "off",
            "PYTHONPATH": "".join(map(os.path.abspath, sys.argv[1:])),
        }
        fill_default(data := Path(home, "data"))
        fill_shop(data, Path(home))
        with closing(sqlite3.connect(data / "doxa.sqlite3")) as store:
            folder = Path(__file__).parent / f"format-{store.execute('SELECT version FROM format').fetchone()[0]}"
        folder.mkdir()
        for space, name in (("default", "export.jsonl"), ("shop", "shop.jsonl")):
            run("export", folder / name, "--data", data, "--space", space)
        shutil.copy(data / "doxa.sqlite3", folder)


if __name__ == "__main__":
    main()
