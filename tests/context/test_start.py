"""The next thread starts where the last one stopped."""

import json
import re
import weakref

import pytest

from doxa import DoxaError, Memory, tokens
from doxa.context import instructions, select
from doxa.memory.forget import Target, forget
from tests.rig.offline import Offline, new_space
from tests.rig.proxies import doxa
from tests.rig.stories import prose

TASK, FINDING = "Find the stray character in the invoices.", "That rules out the generator."
EXPECTED = (TASK, FINDING, "[pending] Patch the template", "src/mail.py", "pin: Never push.", "db --host--> alpha")


def yesterday(space, protocol="chat"):
    agent = Offline(protocol, space=space).user("pin: Never push.")
    agent.say("Noted.")
    agent.user(TASK).use("write", "ok", FINDING, path="src/mail.py", content="x")
    agent.use("todowrite", "ok", todos=[{"content": "Patch the template", "status": "pending"}]).say("So far.")
    space.beliefs.observe("db --host--> alpha")
    return agent


def test_blocks_that_a_start_has_read_are_not_kept_after_it(monkeypatch):
    space, alive, make = new_space(":memory:"), weakref.WeakSet(), select.threads.ThreadQuoter
    yesterday(space)
    monkeypatch.setattr(select.threads, "ThreadQuoter", lambda *given: alive.add(quoter := make(*given)) or quoter)

    assert TASK in select.brief(space) and not alive


def test_new_thread_opens_with_the_brief_and_keeps_it_through_steps(protocol, location):
    space = new_space(location)
    yesterday(space, protocol)
    brief = select.brief(space)

    agent = Offline(protocol, 16_384, space).user("continue where we left off")
    agent.say()

    assert all(text in brief for text in EXPECTED)
    assert re.search(r"## Earlier work.*stopped at \d{4}-\d\d-\d\d \d\d:\d\d UTC", brief, re.S)
    assert all(section in agent.prompt for section in brief.split("\n\n"))
    prompt = agent.user("Go on.").work()
    assert agent.steps and all(prompt.count(text) == 1 for text in EXPECTED)


@pytest.mark.parametrize(
    ("words", "options", "headers"),
    [
        ("Search the repository.", {}, {"x-claude-code-agent-id": "a1"}),
        ("Search the repository.", {}, {"x-parent-session-id": "s1"}),
        ("Write a title for this.", {"tools": ()}, {}),
        ("[SUGGESTION MODE: Suggest what comes next.]", {}, {}),
    ],
)
def test_subagent_gets_only_pins_and_what_is_known_and_a_side_request_nothing(words, options, headers):
    space = new_space()
    yesterday(space)
    before, other = select.brief(space), Offline(space=space, **options).user(words)
    other.headers = headers

    other.say("The wombat was found in the burrow.")

    assert [text for text in EXPECTED if text in other.prompt] == ([FINDING, *EXPECTED[-2:]] if headers else [])
    assert select.brief(space) == before


def test_brief_keeps_to_its_budget():
    space = new_space()
    agent = yesterday(space)
    for number in range(30):
        agent.user(f"📌 Rule {number}: {prose(60, number)}").say(f"So the cause is number {number}, and no other.")
        agent.user(prose(900, number)).say()

    briefs = {budget: select.brief(space, budget) for budget in (0, 40, 150, 400, 1500)}

    for budget, brief in briefs.items():
        assert tokens.estimate(brief) <= budget
    assert all(words in briefs[1500] for words in ("Rule 29", "more are absent", "number 29"))


def test_thread_that_only_set_a_pin_is_no_earlier_work():
    space = new_space()
    agent = Offline(space=space).user("pin: Never push.")
    agent.say("Understood. The cause is noted, and I will never push.")

    assert "Never push." in select.brief(space)
    assert "Understood" not in select.brief(space)


def test_pin_is_listed_and_stays_removed_when_its_thread_goes_on():
    space = new_space()
    agent = yesterday(space)
    (pin,) = instructions.list_pins(space)

    instructions.remove(space, pin.id)
    agent.user("Go on.").say()

    assert (pin.text, instructions.list_pins(space)) == ("pin: Never push.", [])
    assert "Never push" not in select.brief(space)
    with pytest.raises(DoxaError, match="`doxa pins` lists"):
        instructions.remove(space, pin.id)


def test_forgotten_text_leaves_the_brief_and_the_thread_that_began_with_it():
    space = new_space()
    yesterday(space)
    agent = Offline(space=space).user("Go on.")
    agent.say()

    forget(space, Target.of("stray character"))
    agent.user("And now?").say()

    assert "stray character" not in select.brief(space) + agent.prompt


def test_commands_print_the_brief_and_the_pins_of_an_imported_run(tmp_path):
    run = [{"role": "user", "content": text} for text in ("📌 Never push.", TASK)]
    (tmp_path / "run.json").write_text(json.dumps([*run, {"role": "assistant", "content": FINDING}]))
    data = ("--data", tmp_path / "data")
    doxa("import", tmp_path / "run.json", *data)

    printed = doxa("brief", *data).stdout

    with Memory(tmp_path / "data") as memory:
        assert printed == memory.brief() + "\n" and FINDING in printed
    assert re.fullmatch(r"#\w+  📌 Never push.\n", doxa("pins", *data).stdout)
