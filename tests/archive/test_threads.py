"""Which thread a conversation gets, where its messages were archived before without a session id."""

import pytest

from doxa.archive.growth import find_thread, keep
from doxa.records import Message, Part, Thread
from doxa.settings import Settings
from doxa.space import opened

SUBAGENT = Thread(client="codex", session="s1", parent="p1", origin="parent")
PARENT = Thread(client="codex", session="p1", origin="user")


def turn(request, call_id):
    return [
        Message("user", (Part("text", request),)),
        Message("assistant", (Part("call", '{"command": "ls"}', call_id, "shell"),)),
        Message("tool", (Part("output", "export.py", call_id),)),
    ]


TASK, ORDER = turn("Why is the export short?", "call_of_the_parent"), turn("Review it.", "call_of_the_subagent")


@pytest.fixture
def arrive():
    with opened(Settings(data=":memory:", embeddings="off")) as space:

        def arrive(said, messages):
            thread = space.read(find_thread, said, messages)
            keep(space.archive, thread, messages)
            return thread.id

        yield arrive


@pytest.mark.parametrize("is_parent_first", [True, False])
def test_thread_that_a_subagent_was_merged_into_goes_to_its_parent(arrive, is_parent_first):
    merged, order = arrive(Thread(), TASK + ORDER), [(PARENT, TASK), (SUBAGENT, ORDER)]

    found = {said: arrive(said, messages) for said, messages in (order if is_parent_first else reversed(order))}

    assert found[PARENT] == merged != found[SUBAGENT]


def test_subagent_that_was_taken_for_the_user_keeps_its_thread(arrive):
    assert arrive(Thread(), ORDER) == arrive(SUBAGENT, ORDER)


@pytest.mark.parametrize("said", [PARENT, SUBAGENT], ids=["user", "subagent"])
def test_conversation_with_another_opening_is_known_by_its_calls(arrive, said):
    earlier = arrive(Thread(origin=said.origin), ORDER)

    assert arrive(said, turn("Review it, please.", "call_of_the_subagent")) == earlier
