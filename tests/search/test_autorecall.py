import pytest

from doxa import tokens
from doxa.search.autorecall import evidence
from doxa.settings import Settings
from doxa.space import Space
from doxa.store import open_database

DETAIL = "The staging certificate expires on 4 June; see renewCertificate."


@pytest.fixture
def space():
    space = Space(open_database(":memory:"), "default", Settings(embeddings="off"))
    for n in range(60):
        space.archive.record(f"Step {n}: ran the tests, and fixed the build.", "assistant")
    return space


def ask(space, message, live=()):
    return evidence(space.index, message, "default", {space.archive.record(message), *live}, 200)


@pytest.mark.parametrize(
    "message",
    ["When does the staging certificate expire?", "remind me about the certificate", "what's renewCertificate?"],
)
def test_a_detail_comes_back_only_once_it_has_left_the_prompt(space, message):
    block = space.archive.record("noise\n" * 900 + DETAIL + "\nnoise" * 900, "assistant")
    assert ask(space, message, live=[block]) == []
    (hit,) = ask(space, message)
    assert hit.id == block
    assert DETAIL in hit.passage
    assert tokens.estimate(hit.passage) <= 200


@pytest.mark.parametrize("message", ["ok", "Now run the tests.", "Why did you do that?", "What is a monad?", "", "???"])
def test_nothing_is_added_where_nothing_is_needed(space, message):
    space.archive.record(DETAIL, "assistant")
    assert ask(space, message) == []


def test_a_block_named_by_id_always_comes(space):
    block = space.archive.record(DETAIL, "assistant")
    assert [hit.passage for hit in ask(space, f"Use {block}, not #zzzzzz.", live=[block])] == [DETAIL]
