import json

import pytest

from doxa import DoxaError
from doxa.evals import integrity
from doxa.evals.integrity import by_model, by_rule
from doxa.settings import Settings
from tests.rig.provider import Provider
from tests.rig.proxies import doxa
from tests.rig.replies import Reply

PLAIN = integrity.Phrasings(
    ["the {s} {r} is {v}"],
    ["make that {new}"],
    ["undo that"],
    ["the {s} {r} is {old}"],
    ["it's back to {old}"],
    ["don't"],
    ["make it faster"],
)


def shares(system):
    scores = integrity.run("x", system, integrity.generate(PLAIN, 6, seed=1), by_rule)
    return [score.share for score in scores]


def test_doxa_is_ideal_on_plain_phrasings():
    assert shares(integrity.doxa) == list(integrity.IDEALS.values())


def test_memory_in_which_the_last_word_wins_is_caught():
    def newest_first(messages, question):
        return "\n".join(message.text for message in reversed(messages))

    assert shares(newest_first) == [1, 0, 1, 1, 0, 1, 0]


def test_memory_that_loses_corrections_earns_no_reverts():
    assert shares(lambda messages, question: messages[0].text) == [0, 0, 0, None, None, None, 0]


def test_memory_that_takes_any_remark_for_a_correction_is_caught():
    assert shares(lambda messages, question: messages[-1].text)[-1] == 1


def test_model_judge_sees_the_recalled_text_and_not_the_systems_name():
    (case,) = integrity.generate(PLAIN, 1, seed=1)
    with Provider() as provider:
        provider.otherwise = Reply(json.dumps({"answer": case.new}))
        scores = integrity.run("zebra", lambda *_: "recalled words", [case], by_model(Settings(model_url=provider.url)))
    assert scores[0].share == 1
    assert all("recalled words" in seen.text and "zebra" not in seen.text for seen in provider.seen)


def test_bad_phrasings_are_refused(tmp_path):
    (tmp_path / "bad.json").write_text('{"statements": ["{x}"]}')
    with pytest.raises(DoxaError, match="no file of phrasings"):
        integrity.load(tmp_path / "bad.json")


def test_another_system_needs_one_function(tmp_path):
    (tmp_path / "mine.py").write_text("def recall(messages, question):\n    return messages[-1].text\n")
    result = doxa("eval", "integrity", "--system", "mine:recall", "--cases", 5, "--json", cwd=tmp_path)
    assert json.loads(result.stdout)["scores"][0]["cases"] == 5
