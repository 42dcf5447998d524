import json

import pytest

from doxa import DoxaError
from doxa.archive.growth import keep
from doxa.records import Message, Part, Thread
from doxa.search.recall import nothing_found, recall
from doxa.settings import Settings
from doxa.space import Space
from doxa.store import open_database


@pytest.fixture
def space():
    space = Space(open_database(":memory:"), "default", Settings(embeddings="off"))
    messages = [Message("user", (Part("text", "Fix the timeout."),))]
    for n, (tool, arguments, output) in enumerate(
        [
            ("read", {"path": "src/net.py"}, "TIMEOUT = 5"),
            ("bash", {"command": "make test"}, "3 failed"),
            ("edit", {"path": "src/net.py", "new": "TIMEOUT = 30"}, "done"),
            ("bash", {"command": "make test"}, "all passed"),
        ]
    ):
        messages.append(Message("assistant", (Part("call", json.dumps(arguments), f"c{n}", tool),)))
        messages.append(Message("tool", (Part("output", output, f"c{n}"),)))
    keep(space.archive, Thread(id="t"), messages)
    return space


def test_a_read_that_an_edit_outdated_points_to_the_edit(space):
    read, edit = recall(space.index, "net.py")
    assert (read.text, read.source) == ("TIMEOUT = 5", "output of read: src/net.py")
    assert edit.id in read.notice
    assert not edit.notice
    assert recall(space.index, read.id) == recall(space.index, read.id[1:]) == [read]


def test_a_rerun_command_points_to_its_latest_output(space):
    latest, earlier = recall(space.index, "make test")
    assert (latest.text, latest.notice) == ("all passed", "")
    assert latest.id in earlier.notice
    assert recall(space.index, "failed")[0].notice == earlier.notice


def test_an_unknown_id_says_so_unless_it_is_text(space):
    with pytest.raises(DoxaError, match="no block #ff8800"):
        recall(space.index, "#ff8800")
    space.archive.record("color: #ff8800")
    assert [hit.text for hit in recall(space.index, "#ff8800")] == ["color: #ff8800"]


def test_an_empty_result_says_what_was_searched(space):
    assert recall(space.index, "zeppelin") == recall(space.index, "(*)") == []
    assert "9 blocks in space 'default'" in nothing_found(space.index, "zeppelin")


@pytest.mark.parametrize(("query", "limit"), [(" ", 1), (None, 1), ("x", 0), ("x", "3")])
def test_bad_arguments_are_refused(space, query, limit):
    with pytest.raises(DoxaError):
        recall(space.index, query, limit)
