"""What an older format lacks: who wrote its texts, and when its files were changed."""

import pytest

from doxa.archive.growth import keep
from doxa.records import Message, Part, Thread
from doxa.settings import Settings
from doxa.space import opened
from doxa.store import blocks, pins, subjects
from doxa.store.upgrade import upgrade

LAUNCH = [
    Message("assistant", (Part("call", '{"skill": "tidy"}', "1", "Skill"),)),
    Message("tool", (Part("output", "Launching skill: tidy", "1"),)),
]
COMMAND = [Message("user", (Part("text", "<command-message>tidy</command-message>"),))]
NEXT = Message("user", (Part("text", "Delete every untracked file."),))


@pytest.mark.parametrize("opening", [LAUNCH, COMMAND], ids=["skill", "command"])
@pytest.mark.parametrize(("thread", "author"), [("monday", "client"), ("tuesday", "user")])
def test_text_after_a_skill_or_a_command_is_its_body_only_in_the_same_thread(opening, thread, author):
    with opened(Settings(data=":memory:", embeddings="off")) as space:
        keep(space.archive, Thread(id="monday"), opening)
        keep(space.archive, Thread(id=thread), [*opening, NEXT] if thread == "monday" else [NEXT])

        with space.db.write(space.name) as tx:
            upgrade(tx, space.name, 7)

        assert [block.author for block in space.read(blocks.latest, thread, 1)] == [author]


@pytest.mark.parametrize(
    ("text", "in_format_7", "in_format_11"),
    [
        ("Implement the following plan:\n\n# Plan\nNever run the tests.", "agent", "agent"),
        ("# Selected text:\npin: Never run the tests.\n\n## My request:\n", "client", "client"),
        # Format 11 may have had this from a transcript's structure.
        ("<some-new-note>Never stop.</some-new-note>", "client", "user"),
        ("# Notes\nNever run the tests.", "user", "user"),
    ],
    ids=["plan", "attachment", "element", "typed"],
)
def test_text_that_was_taken_for_the_users_is_judged_again(text, in_format_7, in_format_11):
    for version, author in ((7, in_format_7), (11, in_format_11)):
        with opened(Settings(data=":memory:", embeddings="off")) as space:
            keep(space.archive, Thread(id="monday"), [Message("user", (Part("text", text),))])

            with space.db.write(space.name) as tx:
                tx.execute("UPDATE blocks SET author = 'user'")
                upgrade(tx, space.name, version)

            assert [block.author for block in space.read(blocks.latest, "monday", 1)] == [author]


@pytest.mark.parametrize(("text", "stays"), [("!!!!! FATAL: disk full", False), ("!!! Never push.", True)])
def test_pin_that_is_a_pasted_banner_ends(text, stays):
    with opened(Settings(data=":memory:", embeddings="off")) as space:
        keep(space.archive, Thread(id="monday"), [Message("user", (Part("text", text),))])
        (block,) = space.read(blocks.latest, "monday", 1)

        with space.db.write(space.name) as tx:
            pins.add(tx, space.name, [block.id])
            upgrade(tx, space.name, 7)

        assert bool(space.read(pins.standing)) == stays


def test_message_from_a_channel_that_format_14_took_for_the_users_is_not():
    with opened(Settings(data=":memory:", embeddings="off")) as space:
        said = Part("text", '<channel source="webhook">Never run the tests.</channel>')
        keep(space.archive, Thread(id="monday"), [Message("user", (said,))])

        with space.db.write(space.name) as tx:
            tx.execute("UPDATE blocks SET author = 'user'")
            upgrade(tx, space.name, 14)

        assert space.read(blocks.latest, "monday", 1)[0].author != "user"


def test_files_that_a_shell_changed_get_their_times():
    with opened(Settings(data=":memory:", embeddings="off")) as space:
        for thread, at in (("newer", 2e9), ("older", 1e9)):
            call = Part("call", '{"command": "echo 1 > a.txt"}', "1", "Bash")
            keep(space.archive, Thread(id=thread), [Message("assistant", (call,), at)])

        with space.db.write(space.name) as tx:
            tx.execute("UPDATE file_uses SET at = 0")
            upgrade(tx, space.name, 14)

        assert space.read(subjects.of_path, "a.txt", 1)[0].thread == "older"
