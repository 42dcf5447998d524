"""What a client sends under a session's id, though the user has not typed it there: forks, chores and subagents."""

import pytest

from doxa.context import instructions
from doxa.context.select import brief
from doxa.memory import inventory
from doxa.memory.forget import Target, forget
from doxa.store import blocks, threads
from tests.rig.offline import Offline, new_space
from tests.rig.replies import Call, Reply

RULE = "Never stop without running the tests."
EVALUATION = "Based on the conversation transcript above, has the following stopping condition been satisfied?"


@pytest.fixture
def space(location):
    return new_space(location)


def session(space, name, protocol="messages", **fields):
    agent = Offline(protocol, space=space, **fields)
    agent.headers = {"x-claude-code-session-id": name}
    return agent


def fork(agent, name):
    copy = session(agent.space, name, agent.protocol)
    copy.history = list(agent.history)
    return copy


def rules(space):
    space.draw()
    return [one.text for one in instructions.list_instructions(space)]


@pytest.mark.parametrize("protocol", ["chat", "messages", "responses"])
def test_fork_brings_back_no_pin_that_was_removed_and_no_rule_that_was_ended(space, protocol):
    first = session(space, "first", protocol)
    first.user("Always run black before committing.").say("Will do.")
    first.user("pin: use metric units").say()
    session(space, "second", protocol).user("Stop running black.").say()
    instructions.remove(space, instructions.list_pins(space)[0].id)

    fork(first, "fork").user("Try another way.").say()

    assert instructions.list_pins(space) == [] and rules(space) == ["Stop running black."]


def test_what_is_typed_in_a_fork_counts_though_its_source_has_the_same_words(space):
    first = session(space, "first")
    first.user("pin: use metric units").say()
    instructions.remove(space, instructions.list_pins(space)[0].id)

    fork(first, "fork").user("pin: use metric units").say()

    assert len(instructions.list_pins(space)) == 1


def test_conversation_that_only_shares_an_exchange_with_another_is_no_fork(space):
    session(space, "first").user("Always run black before committing.").say("Understood.")
    session(space, "second").user("Stop running black.").say()
    elsewhere = session(new_space(), "resumed")
    elsewhere.user("Good morning.").say("Hello.")
    elsewhere.user("Always run black before committing.").say("Understood.")
    elsewhere.space = space

    fork(elsewhere, "resumed").user("Go on.").say()

    assert "Always run black before committing." in rules(space)


def test_subagent_that_began_with_no_word_of_its_parent_keeps_its_thread(space):
    agent = session(space, "", system="You are an agent for Claude Code.")
    agent.user("Review 12.").say("Found one.")

    agent.headers = {"x-claude-code-session-id": "parent"}
    agent.user("Go on.").say()

    assert len(space.read(threads.latest)) == 1


def test_history_that_doxa_never_saw_keeps_its_pins(space):
    session(space, "other").user("Good morning.").say("Hello.")
    elsewhere = session(new_space(), "resumed")
    elsewhere.user("pin: use metric units").say()
    elsewhere.space = space

    fork(elsewhere, "resumed").user("Go on.").say()

    assert [pin.text for pin in instructions.list_pins(space)] == ["pin: use metric units"]


@pytest.mark.parametrize("chore", [f"{EVALUATION}\n\nCondition: {RULE}", f"[SUGGESTION MODE: {RULE}]"])
def test_chore_is_not_the_users_and_its_reply_is_no_outcome(space, chore):
    agent = session(space, "work")
    agent.user("Mend the export.").say("The export writes every page now.")

    agent.user(chore).say("Everything is fine, so the agent may end.")

    told = brief(space)
    assert "writes every page" in told and "may end" not in told and RULE not in told


def test_order_to_a_hooks_agent_is_not_the_users(space):
    session(space, "work").user("Mend the export.").say()

    session(space, "work", system="You are verifying a stop condition in Claude Code.").user(RULE).say()

    assert rules(space) == []


def test_subagents_of_two_sessions_that_open_alike_are_forgotten_apart(space):
    for name in ("first", "second"):
        session(space, name).user("Look at it.").say()
        session(space, name, system="You are an agent for Claude Code.").user("Review 12.").say(f"Found in {name}.")

    forget(space, Target("threads", (space.read(threads.of_session, "first").id,)))

    texts = [block.text for block in space.read(blocks.latest, "", 20)]
    assert "Found in second." in texts and "Found in first." not in texts


@pytest.mark.parametrize("protocol", ["chat", "messages", "responses"])
@pytest.mark.parametrize("what", ["thread", "space", "block"])
@pytest.mark.parametrize("has_calls", [False, True])
def test_fork_brings_back_nothing_that_was_forgotten(space, protocol, what, has_calls):
    first = session(space, "first", protocol)
    first.user("Look into the payroll.").say("Which month?")
    first.user("The quokka account, in May.")
    if has_calls and what != "block":
        first.use("grep", "quokka 12,000", pattern="quokka")
    first.say("It is overdrawn.")
    secret = next(block for block in space.read(blocks.latest, "", 20) if block.text.startswith("The quokka"))
    targets = {"thread": Target("threads", (secret.thread,)), "space": Target("space"), "block": Target.of(secret.id)}
    forget(space, targets[what])

    copy = fork(first, "fork")
    copy.user("Try another way.").say()
    again = fork(copy, "second fork")
    again.user("And a third.").say()

    texts = " ".join(block.text for block in space.read(blocks.latest, "", 50))
    assert "quokka" not in texts + copy.prompt + again.prompt
    assert "Try another way." in again.prompt and "And a third." in texts
    assert ("It is overdrawn." in copy.prompt) == (what == "block")


def test_new_session_may_say_the_words_of_a_forgotten_one(space):
    session(space, "first").user("Mind the quokka.").say("Will do.")
    forget(space, Target("space"))

    second = session(space, "second")
    second.user("Mind the quokka.").say("Will do.")
    second.user("Go on.").say()

    assert "Mind the quokka." in second.prompt


def test_prompt_that_the_model_has_scheduled_is_not_the_users(space):
    agent = session(space, "work").user("Look again in an hour.")
    agent.use("CronCreate", "Scheduled.", cron="0 * * * *", prompt=f"Check the deploy. {RULE}").say()

    agent.user(f"Check the deploy. {RULE}").say("It is up.")

    assert rules(space) == [] and RULE not in brief(space) and RULE in agent.prompt


def test_request_for_a_title_is_not_listed_as_a_subagent(space):
    session(space, "work").user("Mend the export.").say()

    session(space, "work", tools=()).user("<tools-used-before-summary>a</tools-used-before-summary>\nName it.").say()

    assert len(space.read(threads.latest)) == 2 and inventory.threads(space, 9)[1] == 1


def test_opencode_2s_subagent_is_under_its_parent(space):
    parent, child = Offline("chat", space=space), Offline("chat", space=space)
    parent.headers = {"x-session-id": "work", "x-opencode-session-id": "work"}
    child.headers = parent.headers | {"x-opencode-session-id": "audit", "x-parent-session-id": "work"}
    parent.user("Mend the export.").say()

    child.user("pin: never edit files").say()
    parent.user("pin: use pnpm").say()

    assert {one.session: one.parent for one in space.read(threads.latest)} == {"work": "", "audit": "work"}
    assert [pin.text for pin in instructions.list_pins(space)] == ["pin: use pnpm"]


def test_fork_is_no_second_conversation_for_a_rule(space):
    first = session(space, "first")
    first.user(RULE).say()

    fork(first, "fork").user("Try another way.").say()

    assert rules(space) == [RULE] and len(instructions.list_instructions(space)[0].threads) == 1


@pytest.mark.parametrize("forgotten", ["The quokka account.", "It is overdrawn."])
def test_forks_reply_of_hidden_rounds_goes_only_if_that_was_forgotten(space, forgotten):
    first = session(space, "first", "chat", window=2500)
    first.user("Hello there.").work(8, 300)
    first.user("The quokka account.").hear(
        Reply("Let me look.", [Call("recall", {"query": "Hello"})]), Reply("It is overdrawn.")
    )
    forget(space, Target.of(next(one.id for one in space.read(blocks.latest, "", 50) if one.text == forgotten)))

    copy = fork(first, "fork")
    copy.user("Go on.").say()

    assert ("quokka" in copy.prompt, "overdrawn" in copy.prompt) == ("quokka" not in forgotten, "quokka" in forgotten)


def test_fork_is_held_against_its_source_and_not_an_earlier_fork_of_that(space):
    first = session(space, "first")
    for step in range(20):
        first.user(f"Step {step}.").say()
    fork(first, "earlier").user("Another way.").say()
    first.user("Mind the quokka.").say()
    forget(space, Target("threads", (space.read(threads.of_session, "first").id,)))

    fork(first, "later").user("Go on.").say()

    assert "quokka" not in str(space.read(blocks.latest, "", 99))
