from importlib.metadata import version

import pytest

import doxa
from doxa import DoxaError, Memory


def test_keywords_outrank_the_environment(monkeypatch):
    monkeypatch.setenv("DOXA_REDACT_PATTERN", "order-[0-9]+")

    with Memory(":memory:", redact_pattern=[r"badge-\d+"], embeddings="off") as memory:
        (hit,) = memory.recall(memory.record("order-17 was packed by badge-99."))

    assert "order-17" in hit.text and "badge-99" not in hit.text


def test_rule_with_a_secret_that_is_known_only_later_leaves_the_rest_working(tmp_path):
    with Memory(tmp_path, embeddings="off") as memory:
        memory.add_rules("is_admin(X) :- current(X, badge, badge99).")
        memory.add_rules("hosted(X) :- current(X, host, _).")

    with Memory(tmp_path, redact_pattern=[r"badge\d+"], embeddings="off") as memory:
        memory.observe("db --host--> alpha")

        assert memory.query("hosted(X)") == [{"X": "db"}]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"embedings": "off"}, "'embedings' is not a setting.*'embeddings'"), ({"redact": "no"}, "true or false")],
)
def test_wrong_keyword_is_named_before_anything_is_created(keywords, message, tmp_path):
    with pytest.raises(DoxaError, match=message):
        Memory(tmp_path / "data", **keywords)

    assert not (tmp_path / "data").exists()


def test_recall_in_a_thread_finds_its_block_behind_many_better_ones(location):
    with Memory(location, embeddings="off") as memory:
        own = memory.record("Last spring, after a long wait at the depot, my parcel came.", thread="chat-1")
        with memory._space.db.write("default"):
            others = [memory.record(f"Parcel {number}: parcel", thread="chat-2") for number in range(150)]

        assert own not in [hit.id for hit in memory.recall("parcel")]
        assert [hit.id for hit in memory.recall("parcel", thread="chat-1")] == [own]
        assert [hit.id for hit in memory.recall(own, thread="chat-1")] == [own]
        assert memory.recall(others[0], thread="chat-1") == memory.recall("parcel", thread="chat-3") == []


def test_results_have_the_types_that_the_package_exports():
    with Memory(":memory:", embeddings="off") as memory:
        change, block = memory.observe("db --host--> alpha"), memory.record("The db is on alpha.")

        assert isinstance(change, doxa.Change) and isinstance(change.added[0], doxa.Claim)
        assert isinstance(memory.history("db", "host")[0], doxa.Belief)
        assert isinstance(memory.why("db --host--> alpha"), doxa.Proof)
        assert isinstance(memory.recall(block)[0], doxa.Hit)
        assert isinstance(memory.forget(block), doxa.Forgotten)
    assert isinstance(doxa.verify('{"a": 1}', "a", "1"), doxa.Verdict)
    assert doxa.__version__ == version("doxa")
