"""What a released doxa stored opens whole, and its conversations go on. `formats/make.py` wrote the stores."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from doxa.cli.commands import doxa
from doxa.memory.forget import remaining_blocks
from doxa.settings import Settings
from doxa.space import opened
from doxa.store.database import unpack
from tests.rig.agent import Agent
from tests.rig.provider import Provider
from tests.rig.proxies import in_process
from tests.rig.replies import call
from tests.rig.stories import finish, prose, use, work
from tests.store.formats import story

FORMATS = Path(__file__).parent / "formats"


class Upgraded:
    def __init__(self, version, location):
        self.version, self.location = version, str(location)

    def run(self, *arguments, space="shop", event=None):
        arguments = [*map(str, arguments), "--data", self.location, "--space", space]
        result = CliRunner().invoke(doxa, arguments, json.dumps(event), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def blocks(self, name="shop"):
        with opened(Settings(data=self.location, space=name)) as space, space.db.read() as tx:
            return list(remaining_blocks(tx, name))


@pytest.fixture(params=[(7, "export"), *((version, "file") for version in (3, 7, 8, 9, 10, 11))], ids=str)
def store(request, tmp_path, monkeypatch):
    """The store itself, or its exports in PostgreSQL."""
    monkeypatch.setenv("DOXA_EMBEDDINGS", "off")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    version, form = request.param
    folder = shutil.copytree(FORMATS / f"format-{version}", tmp_path / "old")
    if form == "file":
        yield Upgraded(version, folder)
        return
    server = request.getfixturevalue("postgres")
    store = Upgraded(version, server.new_database())
    store.run("import", folder / "export.jsonl", space="default")
    store.run("import", folder / "shop.jsonl")
    yield store
    server.drop_database(store.location)


def test_blocks_keep_their_ids_and_texts(store):
    sql = "SELECT id, data FROM blocks JOIN contents USING (space, digest) WHERE space = ?"
    address = (FORMATS / f"format-{store.version}/doxa.sqlite3").as_uri() + "?immutable=1"

    for space in ("default", "shop"):
        with closing(sqlite3.connect(address, uri=True)) as old:
            stored = {block: unpack(data).decode() for block, data in old.execute(sql, [space])}
        assert {block.id: block.text for block in store.blocks(space)} == stored != {}


def test_users_words_are_found_by_their_author(store):
    found = json.loads(store.run("recall", "wombat by:user", "--json", space="default"))

    assert [hit["text"] for hit in found] == ["The wombat is called Vráťa."]


def test_pins_stand_and_the_clients_words_are_not_the_users(store):
    pins = [pin["text"] for pin in json.loads(store.run("pins", "--json"))]

    # Format 3 has no pins.
    assert pins == [story.PIN] * (store.version > 3)
    assert [block.author for block in store.blocks() if block.text == story.COMMAND_BODY] == ["client"]
    assert ("export is short" in store.run("brief").partition("## Earlier work")[2]) == (store.version > 3)


def test_hooked_conversations_go_on_with_nothing_doubled_or_brought_back(store, tmp_path):
    before, said = Counter(block.text for block in store.blocks()), Counter()

    for client, one in story.transcripts(tmp_path):
        one.user(request := f"And then, {one.path.stem}?")
        one.reply("No more.")
        said.update([request, "No more."])
        told = store.run("hook", client, event=one.event("SessionStart", source="compact"))
        assert request in told and story.FORGOTTEN_TEXT not in told

    blocks = store.blocks()
    # Of two conversations that were merged, the one that comes back later is archived anew, as a thread of its own.
    said.update(["go on", "The cause is the second page."] * (store.version < 8))
    assert Counter(block.text for block in blocks) == before + said
    thread_of = {block.text: block.thread for block in blocks}
    for old, new in (
        (story.PIN, "monday"),
        ("They add up.", "rollout-tuesday"),
        ("The cause is the first page.", "first"),
    ):
        assert thread_of[old] == thread_of[f"And then, {new}?"]
    assert thread_of["And then, first?"] != thread_of["And then, second?"]
    pins = [pin["text"] for pin in json.loads(store.run("pins", "--json"))]
    assert pins == ([story.PIN] if store.version > 3 else [story.PIN, story.REMOVED_PIN])


def test_cursors_conversation_goes_on_in_its_thread(store):
    store.run("hook", "cursor", event=story.cursors_event("And the receipts."))

    (thread,) = (block.thread for block in store.blocks() if block.text == "And the receipts.")
    earlier = ["Look at the invoices."] * (store.version > 3)
    assert [block.text for block in store.blocks() if block.thread == thread] == [*earlier, "And the receipts."]


@pytest.mark.parametrize("headers", [{}, {"thread-id": "monday"}], ids=["nameless", "named"])
def test_proxys_thread_goes_on_with_a_working_memory(store, headers):
    # The client's side of the stored thread. With no proxy, it needs a larger window.
    with Provider(32_768) as provider:
        agent = Agent(provider.url, "responses", store=True).user("Study the limits.")
        use(agent, provider, "read", "LIMIT = 7350\n" + prose(300), path="limits.py")
        work(agent, provider, 6)
        finish(agent, provider)
        provider.window = 4096

        with in_process(provider.url, store.location, window=4096) as proxy:
            agent.url, agent.headers = proxy.url, headers
            work(agent.user("Now raise them, says swordfish."), provider, 6)
            provider.will(call("recall", query="limits.py"))
            finish(agent, provider)

    last, typed = provider.seen[-1].text, [block for block in store.blocks("default") if "the limits." in block.text]
    assert provider.refusals == [] and [block.author for block in typed].count("user") == 1
    assert all(text in last for text in ("Study the limits.", "Now raise them, says [forgotten].", "LIMIT = 7350"))
    assert "do not redo" not in last
