from concurrent.futures import ThreadPoolExecutor

import pytest

from doxa import DoxaError, Memory
from doxa.beliefs import Beliefs
from doxa.datalog.engine import Engine
from doxa.store import log, open_database


@pytest.fixture
def memory(location):
    with Memory(location) as memory:
        yield memory


def test_retried_write_is_applied_once_and_gets_the_same_reply(memory, beliefs):
    for host in ("alpha", "beta", "gamma"):
        memory.correct(f"db --host--> {host}")
    assert beliefs.revert(key="call-1") == beliefs.revert(key="call-1")
    assert memory.query("current(db, host, H)") == [{"H": "beta"}]


def test_write_whose_commit_fails_leaves_nothing_in_memory():
    db = open_database(":memory:")
    beliefs = Beliefs(db, "s")
    beliefs.observe("a --is--> 1")
    with pytest.raises(OSError, match="disk"), db.write("s"):
        beliefs.retract("a --is--> 1")
        raise OSError("disk full")
    # Another writer takes the same place in the log.
    Beliefs(db, "s").observe("b --is--> 2")
    assert [claim.standing for claim in beliefs.claims()] == ["holds", "holds"]


def test_writers_in_many_threads_and_connections_lose_nothing(tmp_path):
    with Memory(tmp_path) as one, Memory(tmp_path) as two, Memory(tmp_path, space="other") as other:
        one.add_rules("total(count(X)) :- current(X, is, _).")

        def write(number):
            memory = (one, two)[number % 2]
            memory.observe(f"n{number} --is--> here")
            return memory.query(f"current(n{number}, is, here)")

        with ThreadPoolExecutor(6) as pool:
            assert all(pool.map(write, range(60)))
        assert one.query("total(N)") == two.query("total(N)") == [{"N": 60}]
        assert other.query("current(S, R, O)") == []


def test_opening_reads_a_checkpoint_and_runs_no_rule(tmp_path, monkeypatch):
    with Memory(tmp_path) as memory:
        memory.add_rules("total(count(X)) :- current(X, is, _).")
        for batch in range(3):
            memory.observe("\n".join(f"n{batch}-{n} --is--> here" for n in range(600)))
    monkeypatch.setattr(Engine, "update", None)
    with Memory(tmp_path) as memory:
        assert len(memory._space.beliefs.claims()) == 1800
        with memory._space.db.read() as tx:
            assert log.checkpoint(tx, "default").seq == 3


def test_forgetting_leaves_no_trace_and_what_rested_on_it_falls(tmp_path):
    with Memory(tmp_path) as memory, Memory(tmp_path) as follower:
        db, beliefs, block = memory._space.db, memory._space.beliefs, memory.record("hunter2")
        memory.add_rules("special(X) :- current(X, password, hunter2).")
        memory.observe("db --password--> old")
        beliefs.correct("db --password--> Hunter2", key="k")
        memory.observe("login --is--> ok", because=["db --password--> hunter2"])
        memory.observe("disk --is--> full", because=[block])
        memory.retract("db --is--> open", "it needs hunter2 to enter")
        assert follower.query("special(X)")
        with db.write("default") as tx:
            assert (
                beliefs.forget(tx, {"hunter2"}, {block}, dry_run=True) == beliefs.forget(tx, {"hunter2"}, {block}) != []
            )
            stored = [line.data for line in (*log.after(tx, "default", 0), log.checkpoint(tx, "default"))]
        assert b"hunter2" not in b"".join(stored).lower()
        assert follower.query("current(S, R, O)") == memory.query("current(S, R, O)") == []
        assert "it needs [forgotten] to enter" in beliefs.brief(300)
        assert [str(claim) for claim in follower.revert().added] == ["db --password--> old"]


def test_secrets_are_scrubbed_from_claims_reasons_and_rules():
    db = open_database(":memory:")
    beliefs = Beliefs(db, "s", scrub=lambda text: text.replace("hunter2", "[redacted]"))
    beliefs.observe('db --password--> "hunter\\u0032"')
    beliefs.retract("db --password--> hunter2", "hunter2 leaked")
    beliefs.add_rules('p(X) :- current(X, password, "hunter2").')
    with pytest.raises(DoxaError) as refusal:
        beliefs.observe("hunter2")
    with db.read() as tx:
        assert "hunter2" not in str([*log.after(tx, "s", 0), refusal.value])


def test_another_process_reads_the_same_beliefs_now_and_as_known_before(memory, location):
    block = memory.record("The host is alpha.")
    memory.observe('db --host--> alpha\ndb --note--> "\\u0000 Zoë"', because=[block])
    known = memory.history("db", "host")[0].known
    memory.correct("db --host--> beta")
    with Memory(location) as other:
        assert other.query("current(db, R, O)") == [{"R": "host", "O": "beta"}, {"R": "note", "O": "\0 Zoë"}]
        assert other.query("current(db, host, H)", known_at=known) == [{"H": "alpha"}]
        assert block in str(other.why('db --note--> "\\u0000 Zoë"'))
