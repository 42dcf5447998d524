"""Writes a small store of today's format, and its export: python -m tests.store.formats.make

Run it once for each new format version, and never again for that version.
"""

from pathlib import Path

from doxa import Memory
from doxa.store.formats import migrations
from tests.rig.agent import Agent
from tests.rig.provider import Provider
from tests.rig.proxies import doxa, in_process
from tests.rig.replies import call
from tests.rig.stories import finish, prose, use, work

folder = Path(__file__).parent / f"format-{migrations('sqlite')[-1][0]}"
folder.mkdir()
with Memory(folder) as memory:
    memory.record("The password is swordfish.", at="2026-01-02")
    memory.forget("swordfish")
    memory.record("The wombat is called Vráťa.", at="2026-01-03")
    memory.add_rules("reach(X, Y) :- current(X, calls, Y).")
    memory.observe("web --calls--> db\ndb --host--> alpha")
    memory.observe("backup --from--> alpha", because=["db --host--> alpha"])
    memory.correct("db --host--> beta")
with Provider(4096) as provider, in_process(provider.url, folder, window=4096) as proxy:
    agent = Agent(proxy.url, "responses", store=True).user("Study the limits.")
    use(agent, provider, "read", "LIMIT = 7350\n" + prose(300), path="limits.py")
    work(agent, provider, 6)
    provider.will(call("recall", query="limits.py"))
    finish(agent, provider)
doxa("export", folder / "export.jsonl", "--data", folder).check_returncode()
