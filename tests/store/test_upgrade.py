"""Who wrote the texts of a format that kept only their roles."""

import pytest

from doxa.archive.growth import keep
from doxa.records import Message, Part, Thread
from doxa.settings import Settings
from doxa.space import opened
from doxa.store import blocks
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
            upgrade(tx, space.name)

        assert [block.author for block in space.read(blocks.latest, thread, 1)] == [author]
