"""Shares out the room among the parts of the working memory that must outlive any step."""

from collections.abc import Sequence

from doxa import tokens
from doxa.context import wording
from doxa.context.items import Section
from doxa.context.working.memory import WorkingMemory
from doxa.context.working.records import Frame
from doxa.context.working.story import STORY, Earlier, Shares
from doxa.text import fence

# The most that each part may take, as a share of the room and in tokens. Most take far less.
_SETUP = 0.33, 30_000
_WORDS = 0.4, 20_000
_TASK = 0.15, 10_000
_PLAN = 0.08, 2000
_WRITTEN_PLAN = 0.1, 4000
_FINDINGS = 0.125, 8000
_LAST_REPLY = 0.03, 1500
_FAILURES = 0.03, 1500
_CHANGED_FILES = 0.04, 2000
# The most that they take together, and the least that a part gets in a small window.
_ALL = 0.7
_LEAST_SHARE, _LEAST_TOKENS = 0.08, 250


def essentials(
    memory: WorkingMemory, frame: Frame, room: int, earlier: Sequence[Section], earlier_start: int
) -> list[Section]:
    """The sections in the prompt's order: those that seldom change come first, and so stay in the engine's cache."""
    left = int(room * _ALL)

    def share(limit: tuple[float, int]) -> int:
        return max(0, int(min(max(room * limit[0], min(room * _LEAST_SHARE, _LEAST_TOKENS)), limit[1], left)))

    def take(section: Section) -> Section:
        nonlocal left
        left -= section.tokens
        return section

    opening = take(Section.of("opening", wording.opening(frame.recall)))
    setup = take(memory.setup.section(frame, share(_SETUP)))
    plan = take(memory.plan.section(frame, share(_PLAN)))
    changed = take(memory.files.section(frame, share(_CHANGED_FILES)))
    failures = take(memory.checks.section(frame, share(_FAILURES), memory.turn))
    before = Earlier(next((section.text for section in earlier if section.name == STORY), ""), earlier_start)
    shares = Shares(words=share(_WORDS), task=share(_TASK), findings=share(_FINDINGS))
    story = take(memory.story.section(frame, shares, memory.turn, before))
    written_plan = take(memory.plan.written_section(frame, share(_WRITTEN_PLAN)))
    last_reply = take(memory.story.last_reply_section(frame, share(_LAST_REPLY)))
    sections = [opening, setup, story, last_reply, written_plan, plan, changed, failures]
    return [section for section in sections if section.content]


def earlier_work(memory: WorkingMemory, frame: Frame, budget: int, when: str) -> str:
    """Where a thread stopped, for a later one: its final requests, findings, open plan and changed files."""
    room = budget - 30
    while room > 0:
        state = [
            memory.plan.section(frame, room // 4),
            memory.plan.written_section(frame, room // 5),
            memory.files.section(frame, room // 6, only_changed=True),
            memory.checks.section(frame, room // 8, memory.turn),
        ]
        left = room - sum(section.tokens for section in state)
        story = memory.story.ending(frame, Shares(words=left * 2 // 5, task=left // 5, findings=left), memory.turn)
        text = "\n".join(filter(None, (story, *(section.text for section in state))))
        if tokens.estimate(fenced := fence("earlier", text, f"(a conversation that stopped at {when})")) <= budget:
            return fenced if text else ""
        room = room * 3 // 4
    return ""
