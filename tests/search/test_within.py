"""`recall("#id words")` counts, so that a model need not."""

import pytest

from doxa import Memory
from doxa.search.recall import recall
from tests.rig.offline import Offline
from tests.search.test_in_a_run import recalled

LOG = "".join(
    f"job {n} \x1b[31mERROR\x1b[0m, then  error again\n" if n % 4 == 0 else f"job {n} ran well\n" for n in range(1200)
)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("error", "occurs 600 times, in 300 of the 1,200 lines"),
        ('"then error"', "occurs 300 times, in 300 of the 1,200 lines"),
        ("job 110", "occurs 11 times, in 11 of the 1,200 lines of {id}, in any letter case. Of these, 10 are part of"),
        ("again error", "does not occur as written. All of its words are in 300 of the 1,200 lines"),
        ("j.b (", "occurs nowhere in {id}"),
    ],
)
def test_words_are_counted_within_a_block(words, said):
    with Memory(":memory:", embeddings="off") as memory:
        block_id = memory.record(LOG)
        memory.record("Another error, in another block.")

        (hit,) = memory.recall(f"{block_id} {words}")

    assert (hit.id, hit.text) == (block_id, LOG)
    assert said.format(id=block_id) in hit.notice


def test_model_gets_the_whole_count_where_only_some_lines_fit():
    agent = Offline().user("Run it.").use("bash", LOG * 8, command="make jobs")
    agent.say()
    agent.user("How many errors were there?")
    block_id = recall(agent.space.index, "make jobs")[0].id

    result = recalled(agent, f"{block_id} ERROR")

    assert "occurs 4,800 times, in 2,400 of the 9,600 lines" in result
    assert f"Only the first {result.count('line ')} fit here" in result
    assert "line 5: job 4 ERROR" in result
