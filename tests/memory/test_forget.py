"""After a forget, nothing is left, and nothing comes back."""

import json
import sqlite3
from contextlib import closing

import pytest

from doxa import DoxaError, Memory
from doxa.memory.derived import Traces
from doxa.memory.forget import Target, expire, forget
from doxa.settings import Settings
from doxa.space import opened
from tests.rig.agent import PROTOCOLS, Agent
from tests.rig.marks import each_protocol_and_database
from tests.rig.provider import Provider
from tests.rig.proxies import doxa, in_process
from tests.rig.replies import Call, Reply, call
from tests.rig.stories import finish, prose, use, work
from tests.rig.traces import everything_in

SECRET = 'zanzibar "quokka" 774135902861'
WORDS = [b"zanzibar", b"quokka", b"774135902861"]


@pytest.fixture(autouse=True)
def lexical(monkeypatch, no_settings_from_outside):
    monkeypatch.setenv("DOXA_EMBEDDINGS", "off")


def spread_the_secret(agent, provider):
    agent.user(f"The code is {SECRET}.")
    use(agent, provider, "bash", f"{prose(200)}\n{SECRET}", thinking=f"Try {SECRET}", command=f"unlock {SECRET}")
    provider.will(call("remember", claims=f"door --code--> {json.dumps(SECRET)}"))
    finish(agent, provider, f"I used {SECRET}.")
    work(agent.user("Go on."), provider, 20, thinking="Step")
    provider.will(call("recall", query="unlock"))
    finish(agent, provider)
    agent.user(f"Again: {SECRET}")
    use(agent, provider, "write", "Written.", thinking=f"Keep {SECRET}", path="a.txt", content=SECRET)


@each_protocol_and_database
def test_forgotten_text_leaves_no_trace_and_a_client_cannot_resend_it(protocol, location):
    with Provider(8192) as provider, in_process(provider.url, location, window=8192) as proxy:
        agent = Agent(proxy.url, protocol, store=True, system=f"Guard {SECRET}.")
        spread_the_secret(agent, provider)
        with Memory(location) as memory:
            block_id = memory.recall("The code is")[0].id
            memory.observe("door --state--> open", because=[block_id])
        assert all(word in everything_in(location) for word in WORDS)

        assert doxa("forget", SECRET, "--yes", "--data", location).returncode == 0
        assert not any(word in everything_in(location) for word in WORDS)
        finish(agent, provider)
        work(agent.user("More."), provider, 1, thinking="Step")
        proxy.space("default").index.catch_up()

        assert not any(word in provider.seen[-1].raw or word in everything_in(location) for word in WORDS)
        assert provider.refusals == []
    with Memory(location) as memory:
        assert memory.recall(block_id)[0].text == "The code is [forgotten]."
        assert memory.query("current(door, R, O)") == [{"R": "state", "O": "open"}]


@pytest.mark.parametrize("what", ["block", "thread", "space"])
def test_block_thread_or_space_is_forgotten_and_kept_out(what, location):
    with Provider(8192) as provider, in_process(provider.url, location, window=8192) as proxy:
        agent = Agent(proxy.url, "messages").user("Read it.")
        use(agent, provider, "read", SECRET, thinking="Reading.", path="a.txt")
        finish(agent, provider)
        with Memory(location) as memory, Memory(location, "other") as other:
            hit, kept = memory.recall("zanzibar")[0], other.record("Untouched.")
            target = {"block": [hit.id], "thread": ["--thread", hit.thread], "space": ["--all"]}[what]

            assert doxa("forget", *target, "--yes", "--data", location).returncode == 0
            agent.ask("Go on.")

            assert memory.recall("zanzibar") == []
            assert other.recall(kept)[0].text == "Untouched."
        assert not any(word in provider.seen[-1].raw or word in everything_in(location) for word in WORDS)
        assert "Go on." in provider.seen[-1].text


def forget_one(what, data):
    with Memory(data) as memory:
        hit = memory.recall("zanzibar")[0]
    target = {"block": Target.of(hit.id), "thread": Target("threads", (hit.thread,)), "space": Target("space")}[what]
    with opened(Settings(data=str(data), embeddings="off")) as space:
        forget(space, target)


@pytest.mark.parametrize("what", ["block", "thread"])
def test_forgotten_block_is_not_stored_again_with_a_response(what, tmp_path):
    with Provider(8192) as provider, in_process(provider.url, tmp_path, window=8192) as proxy:
        agent = Agent(proxy.url, "responses", store=True).user("Read it.")
        use(agent, provider, "read", SECRET, path="a.txt")
        finish(agent, provider)

        forget_one(what, tmp_path)
        agent.ask("Go on.")

        assert not any(word in everything_in(str(tmp_path)) for word in WORDS)


@pytest.mark.parametrize("what", ["block", "thread", "space"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_forgotten_reply_with_hidden_rounds_does_not_come_back_as_the_client_has_it(protocol, what, tmp_path):
    with Provider(8192) as provider, in_process(provider.url, tmp_path, window=8192) as proxy:
        agent = Agent(proxy.url, protocol, store=True)
        provider.will(
            Reply(f"It is {SECRET}. ", [Call("recall", {"query": "x"})], "Check."), Reply("Yes.", thinking="Sure.")
        )
        agent.ask("What is the code?")

        forget_one(what, tmp_path)
        with Memory(tmp_path) as memory:
            memory.forget("something else")
        agent.ask("Go on.")

        assert not any(word in provider.seen[-1].raw or word in everything_in(str(tmp_path)) for word in WORDS)
        assert provider.refusals == []


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_forgotten_reply_whose_rounds_were_not_stored_does_not_come_back(protocol, tmp_path):
    with Provider(8192) as provider, in_process(provider.url, tmp_path, window=8192) as proxy:
        agent = Agent(proxy.url, protocol)
        provider.will(Reply(f"It is {SECRET}. ", [Call("recall", {"query": "x"})]), Reply("Or ghp_" + "a1B2" * 9))
        agent.ask("What is the code?")

        forget_one("thread", tmp_path)
        agent.ask("Go on.")

        assert not any(word in provider.seen[-1].raw or word in everything_in(str(tmp_path)) for word in WORDS)


def test_reply_that_was_under_way_cannot_remember_a_forgotten_text(tmp_path):
    def forget_then_remember(seen):
        with Memory(tmp_path) as memory:
            memory.forget("zanzibar")
        return call("remember", claims="door --code--> zanzibar")

    with Provider(8192) as provider, in_process(provider.url, tmp_path, window=8192) as proxy:
        provider.will(forget_then_remember)
        Agent(proxy.url, "chat").ask("The code is zanzibar.")

        assert b"zanzibar" not in provider.seen[-1].raw + everything_in(str(tmp_path))


def test_forgotten_text_leaves_the_prompt_also_where_a_part_cannot_be_masked(tmp_path):
    with Provider(8192) as provider, in_process(provider.url, tmp_path, window=8192) as proxy:
        agent = Agent(proxy.url, "responses").user("Unlock it.")
        agent.history += [
            {"type": "local_shell_call", "call_id": "c1", "action": {"type": "exec", "command": ["unlock", SECRET]}},
            {"type": "function_call_output", "call_id": "c1", "output": "Open."},
        ]
        with Memory(tmp_path) as memory:
            memory.forget(SECRET)
        agent.ask()

        assert not any(word in provider.seen[-1].raw for word in WORDS)


def test_forget_previews_and_asks(tmp_path):
    with Memory(tmp_path) as memory:
        block_id = memory.record(SECRET)

        assert memory.forget(SECRET, dry_run=True).blocks == [block_id]
        for answer, status in (("n\n", 1), ("", 2)):
            result = doxa("forget", SECRET, "--data", tmp_path, input=answer)
            assert (result.returncode, block_id in result.stderr) == (status, True)
        assert memory.recall(block_id)[0].text == SECRET

        assert doxa("forget", SECRET, "--data", tmp_path, input="y\n").returncode == 0
        assert memory.recall("zanzibar") == []


def test_text_is_matched_with_its_case_and_the_preview_lists_what_goes():
    with Memory(":memory:") as memory:
        block_id = memory.record("Ask Ann about the channel.")
        memory.observe("team --channel--> ops\nteam --lead--> Ann")

        preview = str(memory.forget("Ann", dry_run=True))
        assert f"{block_id}  Ask Ann about" in preview and "team --lead--> Ann" in preview and "ops" not in preview
        assert "Ann" not in str(memory.forget("Ann"))
        assert memory.query("current(team, R, O)") == [{"R": "channel", "O": "ops"}]


def test_forgetting_a_claim_takes_no_text_and_no_other_claim(tmp_path):
    with Memory(tmp_path) as memory:
        block_id = memory.record("It is true.")
        memory.observe("tests --passing--> true\nlint --passing--> true")

        doxa("forget", "--claim", "tests --passing--> true", "--yes", "--data", tmp_path).check_returncode()

        assert (memory.history("tests", "passing"), memory.query("current(S, passing, true)")) == ([], [{"S": "lint"}])
        assert memory.recall(block_id)[0].text == "It is true."


def test_thread_that_never_held_a_text_keeps_its_stored_prompts(tmp_path):
    def stored():
        with closing(sqlite3.connect(tmp_path / "doxa.sqlite3")) as connection:
            sql = "SELECT thread, data FROM decisions JOIN views ON view_digest = digest"
            return {*connection.execute(f"{sql} UNION SELECT thread, data FROM exchanges")}

    with Provider(8192) as provider, in_process(provider.url, tmp_path, window=8192) as proxy:
        bystander = Agent(proxy.url, "chat").user("Tidy up.")
        provider.will(call("recall", query="tidy"))
        work(bystander, provider, 12)
        finish(bystander, provider)
        before = stored()
        Agent(proxy.url, "chat").ask(f"The code is {SECRET}.")
        both = stored()

        with Memory(tmp_path) as memory:
            assert memory.forget("Tidy up the garage, which nobody said").threads == []
            assert stored() == both > before
            assert len(memory.forget(SECRET).threads) == 1
        assert stored() == before


@pytest.mark.parametrize(
    ("stored", "is_trace"),
    [
        ("said 'zanzibar 'quokka' 7", True),
        ('"The code is zanz…"', True),
        ("see #abc123", True),
        ("zanzibar, #abc124 and a quokka…", False),
    ],
)
def test_quotation_is_known_also_where_it_is_reworded_cut_off_or_only_cited(stored, is_trace):
    traces = Traces()
    traces.add_start(SECRET)
    traces.block_ids.add("#abc123")

    assert traces.are_in(stored) == is_trace


def test_explicit_record_adds_a_forgotten_text_again():
    with Memory(":memory:") as memory:
        memory.forget(SECRET)

        assert memory.recall(memory.record(SECRET))[0].text == SECRET


@pytest.mark.parametrize("text", ["", "  ", "a", None])
def test_too_short_a_text_is_refused(text):
    with Memory(":memory:") as memory, pytest.raises(DoxaError, match="exact text"):
        memory.forget(text)


@pytest.mark.parametrize("limit", [{"keep_days": 30}, {"keep_mb": 0.01}])
def test_retention_forgets_the_oldest_threads(limit, location):
    with opened(Settings(data=location, embeddings="off", **limit)) as space:
        old = space.archive.record(SECRET + prose(2000), at="2020-01-01", thread="old")
        new = space.archive.record("Fresh.", thread="new")

        assert expire(space).blocks == [old]
        assert expire(space) is None
        assert space.archive.get(new).text == "Fresh."
    assert WORDS[0] not in everything_in(location)


def test_store_is_sound_after_a_forget(tmp_path):
    with Memory(tmp_path) as memory:
        for number in range(300):
            memory.record(prose(60, number) + SECRET * (number % 7 == 0))
        memory.recall("queue")
        memory.forget(SECRET)

        assert len(memory.recall("queue", limit=300)) > 200
        assert WORDS[0] not in everything_in(str(tmp_path))
    with closing(sqlite3.connect(tmp_path / "doxa.sqlite3")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_forgotten_thread_stays_out_when_replies_in_a_row_had_hidden_rounds(protocol, tmp_path):
    with Provider(8192) as provider, in_process(provider.url, tmp_path, window=8192) as proxy:
        agent = Agent(proxy.url, protocol).user("Look twice.")
        for number in range(2):
            provider.will(Reply(f"Try {SECRET} {number}.", [Call("recall", {"query": "x"})]))
            use(agent, provider, "bash", f"ok {number}", command=f"job {number}")
        finish(agent, provider)

        doxa("forget", "--all", "--yes", "--data", tmp_path).check_returncode()
        agent.ask("Go on.")

        assert WORDS[0] not in provider.seen[-1].raw + everything_in(str(tmp_path))
        assert provider.refusals == []
