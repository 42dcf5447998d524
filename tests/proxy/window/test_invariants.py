"""What holds for any history. Each prompt is also checked as its provider would check it."""

import random
import re
from itertools import pairwise

import pytest

from doxa import tokens
from doxa.proxy.records import Caches
from tests.rig import strictness
from tests.rig.offline import Offline
from tests.rig.replies import Call, Reply
from tests.rig.stories import prose


def random_run(agent, seed, turns=45, between=lambda: None):
    """Gives what the user typed."""
    chance, typed = random.Random(seed), ["Begin with the invoices."]
    agent.user(typed[0])

    def text():
        return prose(chance.choice([12, 24, 100, 400, 400, 1500, 7000]), chance.random())

    for turn in range(turns):
        path = f"f{chance.randrange(5)}.py"
        choices = [
            Call("read", {"path": path}),
            Call("write", {"path": path, "content": text()}),
            Call("edit", {"path": path, "old": "queue worker", "new": "pool"}),
            Call("bash", {"command": chance.choice([f"cat {path}", f"black {path}", "make test"])}),
        ]
        calls = chance.sample(choices, chance.choice([0, 1, 1, 3]))
        between()
        for made in agent.hear(Reply(f"Note {turn} says that.", calls, chance.choice(["", prose(48, turn)]))).calls:
            agent.result(made.id, text())
        if not calls or chance.random() < 0.1:
            typed.append(f"Request number {turn}.")
            agent.user(typed[-1] + ("\n" + text()) * (chance.random() < 0.2))
    agent.say()
    return typed


@pytest.mark.parametrize(("seed", "window"), list(enumerate([2048, 4096, 8192, 16_384])))
def test_prompt_fits_only_grows_between_steps_and_keeps_the_users_words(seed, window, protocol):
    agent = Offline(protocol, window)

    typed = random_run(agent, f"{seed} {protocol}")

    assert agent.steps > 1
    for seen in agent.seen:
        assert tokens.estimate(seen.text) < window
    for (earlier, later), plan in zip(pairwise(agent.seen), agent.plans[1:], strict=True):
        assert plan.sent.step or strictness.serialise(later.body).startswith(strictness.serialise(earlier.body))
    assert all(words in agent.prompt for words in (typed if window > 4096 else typed[-1:]))


def test_prompts_are_the_same_bytes_whatever_was_cached(protocol):
    steady, restarted = Offline(protocol), Offline(protocol)

    random_run(steady, seed=protocol, turns=24)
    random_run(restarted, seed=protocol, turns=24, between=lambda: setattr(restarted, "caches", Caches()))

    assert steady.steps > 1
    assert [seen.raw for seen in restarted.seen] == [seen.raw for seen in steady.seen]


def test_sections_are_counted_about_as_large_as_they_are():
    agent = Offline(window=16_384)
    random_run(agent, 7)

    sections = [section for plan in agent.plans if plan.sent.step for section in plan.layout.view.handoff]
    assert sections
    assert all(tokens.estimate(section.text) <= section.tokens * 1.1 + 5 for section in sections)


@pytest.mark.parametrize(
    "failure",
    [
        "FAILED tests/test_tax.py::test_rounding - assert 3 == 4",
        "--- FAIL: TestRounding (0.00s)",
        "\x1b[31merror\x1b[0m[E0308]: mismatched types",
        "src/tax.ts(12,5): error TS2322: wrong type",
    ],
)
def test_output_that_must_be_cut_keeps_its_failure_wherever_it_stands(failure):
    lines = [f"tests/test_error_{n}.py::test_case PASSED, with warning {n}" for n in range(2600)]
    lines[1300:1300] = [failure, "    expected four"]
    agent = Offline(window=16_384).user("Run it.").use("bash", "\n".join(lines), command="make test")

    agent.say()

    assert re.search(r"test_error_0\.py.*is absent.*test_error_2599\.py", agent.prompt, re.S)
    assert f"{failure}\n    expected four" in agent.prompt
