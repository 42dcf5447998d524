import json
import random

import pytest
from aiohttp import web

from doxa import DoxaError, Memory
from tests.language import phrasings
from tests.rig.provider import Provider
from tests.rig.proxies import doxa
from tests.rig.replies import Reply


@pytest.fixture(autouse=True)
def no_embeddings(monkeypatch):
    monkeypatch.setenv("DOXA_EMBEDDINGS", "off")


@pytest.fixture
def memory():
    with Memory(":memory:") as memory:
        yield memory


@pytest.fixture
def model(monkeypatch):
    with Provider() as provider:
        monkeypatch.setenv("DOXA_MODEL_URL", provider.url)
        yield provider


def scripted(*claims):
    return Reply(
        json.dumps({"claims": [dict(zip(("act", "subject", "relation", "value"), c, strict=True)) for c in claims]})
    )


def values(memory, subject="db", relation="host", **when):
    return sorted(row["V"] for row in memory.query(f"current({subject}, {relation}, V)", **when))


def tell(memory, *texts):
    return [memory.tell(text) for text in texts][-1]


def test_reverts_walk_back_through_corrections_across_a_restart(location):
    with Memory(location) as memory:
        tell(memory, "the db host is alpha", "the db host is beta")
    with Memory(location) as memory:
        tell(memory, "oh, make that gamma", "scrap that change")
        assert values(memory) == ["beta"]
        tell(memory, "vráť to späť")
        assert values(memory) == ["alpha"]
        for undo_a_correction in (memory.revert, lambda: memory.tell("the old one was right")):
            with pytest.raises(DoxaError, match="nothing to revert"):
                undo_a_correction()
        memory.tell("go back")
        assert values(memory) == []
        with pytest.raises(DoxaError, match="nothing to revert"):
            memory.tell("go back")


def test_going_back_undoes_any_message_that_changed_something(memory):
    rng = random.Random(0)
    messages = [
        "the db host is {}", "actually the db host is {}", "no wait, {}", "{} leads the team", "no, {} leads it",
        "ann likes {}", "ann does not like {}", "forget the db host", "the db host is {0} and the cache tag is {0}",
    ]  # fmt: skip
    states = [[]]
    for _ in range(120):
        is_undo = len(states) > 1 and rng.random() < 0.4
        memory.tell("go back" if is_undo else rng.choice(messages).format(rng.choice(["Ada", "Bo", "Cy", "Di"])))
        held = sorted(map(str, memory.query("current(S, R, O)")))
        if is_undo:
            states.pop()
            assert held == states[-1]
        elif held != states[-1]:
            states.append(held)


def test_message_is_applied_whole_or_not_at_all(memory):
    with pytest.raises(DoxaError, match="nothing to revert"):
        memory.tell("the db host is alpha. The previous value was right.")
    assert values(memory) == []


def test_claim_cites_its_message_and_outlives_it(memory):
    memory.tell("the db host is alpha. Greetings from Wombat")
    (block,) = memory.recall("Wombat")
    assert block.id in str(memory.why("db --host--> alpha"))
    memory.forget(block.id)
    assert values(memory) == ["alpha"]


def test_doubtful_value_changes_nothing_and_the_reply_says_how_to_give_it(memory):
    reply = str(tell(memory, "the db host is alpha", "no, use tabs"))
    assert values(memory) == ["alpha"]
    memory.tell(reply.partition("say: ")[2])
    assert values(memory) == ["tabs"]


def test_wish_for_the_original_goes_all_the_way_back(memory):
    tell(memory, "the db host is alpha", "no, beta", "no, gamma", "go back to the original")
    assert values(memory) == ["alpha"]


def test_echo_is_held_and_a_marked_return_is_not(memory):
    change = tell(memory, "the db host is alpha", "it's beta, not alpha", "the db host is alpha")
    assert (list(map(str, change.held)), values(memory)) == (["db --host--> alpha"], ["beta"])
    tell(memory, "the db host is back to alpha")
    assert values(memory) == ["alpha"]


def test_conclusion_falls_with_a_correction_and_stands_after_its_revert(memory):
    tell(memory, "the db host is alpha", "the backup target is s3 because the db host is alpha")
    tell(memory, "sorry, the db host is beta", "the backup target is s3 because the db host is beta")
    assert values(memory, "backup", "target") == []
    tell(memory, "the first one was right")
    assert values(memory, "backup", "target") == ["s3"]


def test_short_correction_is_not_aimed_at_a_conclusion(memory):
    memory.observe("db --host--> alpha")
    memory.observe("backup --target--> tape", because=["db --host--> alpha"])
    memory.tell("no wait, beta")
    assert values(memory) == ["beta"]


def test_relation_with_many_values_keeps_them_and_a_correction_replaces_one(memory):
    tell(memory, "bob owns a bike", "bob owns a boat", "sorry, I meant a kayak")
    assert values(memory, "bob", "owns") == ["bike", "kayak"]


def test_statement_about_a_value_or_with_another_preposition_leaves_the_slot_alone(memory):
    tell(memory, "ann's manager is Bob", "actually Bob is vegetarian", "ann works at Acme", "ann works on billing")
    assert (values(memory, "ann", "manager"), values(memory, "ann", "works_at")) == (["Bob"], ["Acme"])


def test_alias_leads_to_the_same_slot(memory):
    memory.observe("db --host--> alpha\ndatabase --alias_of--> db")
    memory.tell("the database host is beta")
    assert values(memory) == ["beta"]


def test_retraction_can_be_taken_back(memory):
    tell(memory, "ann works at Acme", "ann no longer works at Acme")
    assert values(memory, "ann", "works_at") == []
    tell(memory, "undo that")
    assert values(memory, "ann", "works_at") == ["Acme"]


def test_ambiguous_revert_names_the_candidates_and_changes_nothing(memory):
    tell(memory, "db host is alpha", "db host is beta", "cache host is one", "cache host is two")
    with pytest.raises(DoxaError, match="cache host; db host"):
        memory.tell("undo the host change")
    assert (values(memory), values(memory, "cache")) == (["beta"], ["two"])


def test_old_message_does_not_displace_a_newer_value(memory):
    memory.tell("the db host is beta", at="2026-03-01")
    memory.tell("the db host is alpha", at="2026-01-01")
    assert (values(memory), values(memory, at="2026-02-01")) == (["beta"], ["alpha"])
    memory.tell("go back")
    assert (values(memory), values(memory, at="2026-02-01")) == (["beta"], [])


def test_relative_date_counts_from_the_speakers_own_day(memory):
    memory.tell("the launch is tomorrow", at="2026-03-04T23:30-08:00")
    assert values(memory, "launch", "date") == ["2026-03-05"]


def test_unread_and_refused_messages_stay_recallable(memory):
    assert "No claim was made" in str(memory.tell("What a lovely wombat"))
    with pytest.raises(DoxaError, match="2026-03-04 or 2026-04-03"):
        memory.tell("the db host is alpha. the picnic is on 03/04/2026")
    assert memory.recall("wombat") and memory.recall("picnic")
    assert values(memory) == []


def test_context_gives_the_current_value_first_and_marks_the_old_in_quotes(memory):
    tell(memory, "the db host is alpha, says the wombat's keeper", "the db host is alpha", "make that beta")
    assert memory.context("What is the db host?").startswith("Current: db --host--> beta")
    assert "keeper [retired: db --host--> alpha]" in memory.context("wombat keeper")
    assert "Nothing in memory clearly" in memory.context("What is the queue host?")


def test_context_dates_a_claim_and_puts_a_later_message_on_its_subject_beside_it(memory):
    memory.tell("Rumour has it that the db is cursed.", at="2026-01-01")
    memory.tell("the db host is alpha", at="2026-02-01")
    alone = "Current: db --host--> alpha [since 2026-02-01]\n<evidence"
    assert memory.context("What is the db host?").startswith(alone)

    memory.tell("Lunch was good. Ops have quietly shunted the db across to kestrel.", at="2026-03-01")
    claim, later = memory.context("What is the db host?", budget=200).split("\n")[:2]
    assert "alpha" in claim and "2026-03-01" in later and "kestrel" in later and "Lunch" not in later
    assert memory.context("What is the db host?", at="2026-02-15").startswith(alone)


def test_any_jumble_of_words_is_read_or_refused_cleanly(memory):
    rng = random.Random(0)
    words = (
        " ".join(phrasings.STATEMENTS + phrasings.CORRECTIONS + phrasings.RETURNS)
        .format(s="db", r="host", v="7", old="a-->b", new='"')
        .split()
    )
    words += ["''", '""', "--", "\ue000", "\0", "is", "is", ",", ":", "because", "31/02/2026", "in 9999 years", "*"]
    for _ in range(200):
        try:
            memory.tell(" ".join(rng.choices(words, k=rng.randint(1, 7))))
        except DoxaError as error:
            assert "revert" in str(error) or "several changes" in str(error)


def test_model_is_asked_once_under_a_schema_and_invented_values_are_left_out(model):
    model.will(scripted(("state", "db", "host", "alpha"), ("state", "db", "port", "80")))
    with Memory(":memory:") as memory:
        tell(memory, *["db beží na alpha, port 8080"] * 2)
        assert (values(memory), values(memory, "db", "port")) == (["alpha"], [])
    assert [seen.body["response_format"]["type"] for seen in model.seen] == ["json_schema"]


def test_model_cannot_revert_on_a_question(model):
    model.otherwise = scripted(("revert", "", "", ""))
    with Memory(":memory:") as memory:
        memory.observe("db --host--> alpha")
        memory.correct("db --host--> beta")
        tell(memory, "should we go back?", "don't go back")
        assert values(memory) == ["beta"]
        tell(memory, "countermand it")
        assert values(memory) == ["alpha"]


@pytest.mark.parametrize("failure", [Reply("Sure!"), Reply("{}", delay=5), lambda _: web.Response(status=500)])
def test_failing_model_loses_no_message(model, failure, monkeypatch):
    monkeypatch.setenv("DOXA_TIMEOUT", "0.5")
    model.will(failure)
    with Memory(":memory:") as memory:
        assert "built-in reader" in str(memory.tell("the db host is alpha"))
        assert values(memory) == ["alpha"]
        assert memory.recall("alpha")


def test_key_with_a_line_break_is_named_and_loses_no_message(model):
    with Memory(":memory:", model_key="sk-1\n") as memory:
        assert "line break" in str(memory.tell("the db host is alpha"))
        assert values(memory) == ["alpha"]


def test_forget_reaches_the_cached_answers(model, tmp_path):
    model.will(scripted(("state", "vault", "word", "swordfish99")))
    with Memory(tmp_path) as memory:
        memory.tell("the vault word is swordfish99")
        memory.forget("swordfish99")
    assert not any(b"swordfish99" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_command_and_repl_share_the_memory(tmp_path):
    doxa("tell", "the", "port", "is", "8080", "--data", tmp_path)
    assert "Holds: port --is--> 8081" in doxa("repl", "--data", tmp_path, input="tell oh, make that 8081\n").stdout
    refused = doxa("tell", "it is 8082", "--at", "03/04/2026", "--data", tmp_path)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize("fact", ["the db host is alpha", "the db host is db-07", "the db host is 8080"])
def test_remark_in_the_form_of_a_correction_changes_nothing(memory, fact):
    remarks = [
        "no, it's lunchtime", "make that a priority", "actually it's bedtime", "it's teatime now", "no, it's a trap",
        "actually, make that a habit", "sorry, it's nonsense", "no wait, it's winter", "no, that's rubbish",
        "make that top priority", "no, pizza", "no, it's 5", "the db host is being difficult today",
    ]  # fmt: skip
    memory.tell(fact)
    assert [remark for remark in remarks if memory.tell(remark).added] == []


@pytest.mark.parametrize(
    "text", ["I meant kestrel", "make that kestrel", "no wait, kestrel", "I was wrong, it's kestrel"]
)
def test_plain_word_corrects_where_the_speaker_says_that_it_does(memory, text):
    tell(memory, "the db host is alpha", text)
    assert values(memory) == ["kestrel"]
