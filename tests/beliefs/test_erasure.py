"""A forget takes from the beliefs what was asked for and what rested on it, and nothing else."""

import pytest

from doxa import Memory

INI = "[db]\nhost = alpha\nport = 5432\ntimeout = 5432\ndb_door = zanzibar77\n"
CLAIMS = ["db --host--> alpha", "db --port--> 5432", "the db runs on alpha"]


@pytest.fixture
def memory():
    with Memory(":memory:", embeddings="off") as memory:
        yield memory


def holding(memory):
    return [claim.text for claim in memory._space.beliefs.claims() if claim.standing == "holds"]


@pytest.mark.parametrize(
    ("text", "standing"),
    [
        ("zanzibar77", [*CLAIMS, "backups go there"]),
        ("db_door = zanzibar77", [*CLAIMS, "backups go there"]),
        ("port = 5432", [CLAIMS[0], CLAIMS[2], "backups go there"]),
        ("[db]\nhost = alpha", [CLAIMS[1], CLAIMS[2]]),
        (INI, []),
        ("its id", []),
    ],
)
def test_claim_loses_a_block_only_with_the_text_that_it_states(memory, text, standing):
    block = memory.record(INI)
    memory.observe("\n".join(CLAIMS), because=[block])
    memory.observe("backups go there", because=[CLAIMS[0]])

    memory.forget(block if text == "its id" else text)

    assert holding(memory) == standing


def test_preview_lists_all_that_goes_or_falls_and_the_gravest_first(memory):
    memory.add_rules("step(X) :- current(X, is, _).")
    memory.observe("spare --was--> kept\na --is--> quokka")
    memory.observe("spare --was--> kept", because=["a --is--> quokka"])
    for claim, premise in [("b --is--> 2", "a --is--> quokka"), ("c --is--> 3", "step(b)"), ("d --is--> 4", "c4")]:
        memory.observe(claim, because=[premise])

    preview = memory.forget("quokka", dry_run=True)

    assert [(loss.text, loss.is_erased, loss.falls) for loss in preview.losses] == [
        ("a --is--> quokka", True, False),
        *((text, False, True) for text in ["b --is--> 2", "c --is--> 3", "d --is--> 4"]),
        *((f"step({name})", False, True) for name in "abcd"),
        ("spare --was--> kept", False, False),
    ]
    assert len(holding(memory)) == preview.claims == memory.forget("quokka").claims == 5
    assert holding(memory) == ["spare --was--> kept"]


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ("The wifi name is Summer2024!", "Summer2024!"),
        ("The wifi name is Summer2024!", "name is Summer2024!"),
        ("The wifi name is Summer2024! Yes, Summer2024", "Summer2024!"),
        ('The wifi name is "Summer2024".', '"Summer2024"'),
        ("The wifi name is **Summer2024**", "**Summer2024**"),
        ("Summer2024's port is 80", "Summer2024's"),
    ],
)
def test_told_claim_goes_with_the_text_that_it_was_read_from(memory, message, text):
    assert memory.tell(f"The db host is alpha. {message}").added[1:]

    memory.forget(text)

    assert [claim.text for claim in memory._space.beliefs.claims()] == ["db --host--> alpha"]


def test_told_claim_goes_although_its_message_went_before(memory):
    memory.tell("The wifi name is Summer2024!")
    memory.forget(memory.recall("wifi")[0].id)
    assert memory.forget("Summer2024!").claims == 1


@pytest.mark.parametrize("text", ["old", "holds", "sentence", "subject"])
def test_only_what_a_user_can_see_is_matched(memory, text):
    reply = memory._space.beliefs.observe("the cache is stale", key="call")

    assert memory.forget(text).claims == 0
    assert memory._space.beliefs.observe("the cache is stale", key="call") == reply


def test_id_of_a_forgotten_claim_is_never_given_again(tmp_path):
    with Memory(tmp_path, embeddings="off") as memory:
        memory.observe("a --is--> 1\nb --is--> quokka")
        memory.forget("quokka")
    with Memory(tmp_path, embeddings="off") as memory:
        assert memory.observe("c --is--> wombat").added[0].id == "c3"
        memory.forget("wombat")
        assert memory.observe("d --is--> 4").added[0].id == "c4"
