"""What recall and auto-recall give in a run."""

import pytest

from doxa import DoxaError, Memory
from doxa.search.recall import recall
from doxa.store import blocks
from tests.rig.offline import Offline, new_space
from tests.rig.replies import Reply, call
from tests.rig.stories import prose

PATCH = "*** Begin Patch\n*** Update File: b.py\n@@\n-x\n+y\n*** Update File: src/a.py\n@@\n-x\n+y\n*** End Patch"


def recalled(agent, query):
    agent.hear(call("recall", query=query), Reply("ok"))
    return agent.seen[-1].body["messages"][-1]["content"]


@pytest.mark.parametrize("read", [{"path": "/srv/src/a.py"}, {"command": "cat src/a.py"}])
@pytest.mark.parametrize(
    "change",
    [
        "sed -i 's/x/y/' src/a.py",
        "git checkout .",
        "cd src && echo y > a.py",
        "rm -r src",
        f"apply_patch <<'E'\n{PATCH}\nE",
    ],
)
def test_read_is_marked_for_a_recheck_after_any_change_of_its_file(read, change, location):
    agent = Offline(space=new_space(location)).user("Go.").use("bash" if "command" in read else "read", "x = 1", **read)
    agent.use("bash", "", command="sed -i 's/x/y/' other.py").say()
    assert recall(agent.space.index, "a.py")[0].notice == ""

    agent.user("Change it.").use("bash", "", command=change).say()

    first = recall(agent.space.index, "a.py")[0]
    assert (first.text, first.notice[:8]) == ("x = 1", "Recheck:")


def test_patch_that_was_refused_outdates_nothing():
    agent = Offline().user("Go.").use("read", "x = 1", path="src/a.py")
    agent.use("apply_patch", "apply_patch verification failed", input=PATCH).say()

    assert [hit.notice for hit in recall(agent.space.index, "a.py")] == [""]


def test_command_that_failed_outdates_a_read_though_a_patched_file_has_its_name():
    agent = Offline().user("Go.").use("apply_patch", "Success.", input=PATCH.replace("b.py", "tools/sed"))
    agent.use("read", "x = 1", path="src/a.py")
    agent.use("bash", "Exit code: 2\nOutput:\nsed: can't read c.py", command="sed -i 's/x/y/' src/a.py c.py").say()

    read = next(hit for hit in recall(agent.space.index, "a.py") if hit.text == "x = 1")
    assert read.notice.startswith("Recheck:")


def test_command_is_recalled_with_its_later_run_through_a_filter():
    agent = Offline().user("Go.").use("bash", "1 failed", command="pytest -q")
    agent.use("bash", "2 passed", command="pytest -q 2>&1 | tail -4").say()

    newer, older = recall(agent.space.index, "pytest -q")
    assert (newer.text, older.text) == ("2 passed", "1 failed") and newer.id in older.notice


@pytest.mark.parametrize("escape", ["\x1b[31m", "\x1b[38:5:196m", "\x1b[m\x1b(B", "\x1b]8;;file:///a\x1b\\"])
def test_coloured_word_is_found(escape):
    agent = Offline().user("Go.").use("bash", f"the {escape}frobnicator\x1b[0m broke", command="make")

    assert "broke" in recalled(agent, "frobnicator")


def test_answer_is_recalled_in_each_new_thread_and_not_the_question_before():
    space = new_space()
    for number in range(30):
        space.archive.record(f"Step {number}: ran the tests, and fixed the build.", "assistant")
    Offline(space=space).user("My passport number is X4471902.").say("Noted.")

    for question in (
        "What is my passport number?",
        "Hi! What was my passport number again?",
        "Tell me my passport number",
    ):
        # With no tools a thread is not told of earlier work, so all that it gets is recalled.
        agent = Offline(space=space, tools=()).user(question)
        agent.say("One moment.")
        assert "X4471902" in agent.prompt
        assert agent.prompt.count("passport number") == 2


def test_question_about_the_users_own_words_gets_them_and_no_code():
    agent = Offline().user("Find the stray character. Don't touch tests/.")
    agent.use("bash", "# tell the caller what not to do\ndef tell(): pass", command="grep tell -r .").work()

    agent.user("What did I tell you not to do?").say()

    assert "def tell" not in agent.prompt and "Don't touch tests/." in agent.prompt
    assert recall(agent.space.index, "What did I tell you not to do?")[0].text.endswith("Don't touch tests/.")


@pytest.mark.parametrize("question", ["What did I say in Q2 2025?", "What did I tell you not to do in May 2025?"])
def test_question_about_the_users_own_words_keeps_to_the_time_that_it_names(question):
    with Memory(":memory:", embeddings="off") as memory:
        for month in ("01", "05", "09"):
            memory.record(f"Never touch folder{month}.", at=f"2025-{month}-10")

        assert [hit.text for hit in memory.recall(question)] == ["Never touch folder05."]


def test_evidence_is_added_once():
    agent = (
        Offline(window=16_384).user("Go.").use("bash", "The staging certificate expires on 4 June.", command="certs")
    )
    agent.work(30)

    for _ in range(2):
        agent.user("When does the staging certificate expire?").say("Soon.")

    assert agent.prompt.count("expires on 4 June") == 1


def test_models_recall_gives_neither_the_question_nor_earlier_recalls():
    agent = Offline().user("Go.").use("bash", f"wombat quota: 7\n{prose(50)}", command="quotas")
    agent.say()
    agent.user("What is the wombat quota?")
    recalled(agent, "wombat quota")

    result = recalled(agent.user("Check the wombat quota once more."), "the wombat quota")

    assert result.count("wombat quota: 7") == 1
    assert "once more" not in result and "query" not in result


def test_number_that_looks_like_a_block_id_is_searched_for():
    agent = Offline().user("Go.").use("bash", "order 882310 was shipped", command="orders")

    assert "was shipped" in recalled(agent, "#882310")
    assert "There is no block #882311" in recalled(agent.user("And?"), "#882311")


def test_time_outside_the_calendar_is_refused_and_an_old_row_with_one_breaks_no_search():
    space = new_space()
    with pytest.raises(DoxaError, match="years 1 to 9999"):
        space.archive.record("x", at="9999-12-31T23:00-05:00")

    block = space.archive.keep(b"old", "text", "a late wombat", "user", "default", 253_402_315_200.0)

    assert [hit.id for hit in recall(space.index, "wombat last week")] == [block]
    with space.db.read() as tx:
        assert len(blocks.after(tx, "default", 0, 9)) == 1
