"""What a thread has from its space: the pins, where the last thread stopped, and the beliefs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from doxa import tokens
from doxa.clients.messages import voice, words_in_refusal
from doxa.clients.table import SUMMARY
from doxa.context import wording
from doxa.context.items import Section
from doxa.context.working import Frame, WorkingMemory, essentials
from doxa.context.working.handoff import earlier_work
from doxa.context.working.setup import Setup
from doxa.errors import DoxaError
from doxa.memory import pins
from doxa.records import Block, Node, Piece
from doxa.space import Space
from doxa.store import blocks, sittings, threads
from doxa.store.sittings import Sitting
from doxa.times import from_timestamp

DEFAULT_BUDGET = 1500
EARLIER = "earlier work"
# The most that the pins take of the budget, and the beliefs of what is then left.
_PINS, _BELIEFS = 0.4, 0.45
# A thread that says little, such as a quick question, leaves room for the one before it.
_THREADS, _LEAST_FOR_A_THREAD = 3, 300
# Reading outputs is most of the work on a long thread, so those of reads and commands count for this many messages.
_OUTPUTS_REACH = 1000


def brief(space: Space, budget: int = DEFAULT_BUDGET, besides_thread: str = "") -> str:
    """The text with which a new thread starts."""
    if not isinstance(budget, int) or budget < 0:
        raise DoxaError(f"The budget is {budget!r}. Give a whole number of tokens.")
    return "\n\n".join(section.text for section in opening(space, budget, besides_thread=besides_thread))


def opening(space: Space, budget: int, own_blocks: Collection[str] = (), besides_thread: str = "") -> list[Section]:
    """`own_blocks` are those of the thread that gets these sections."""
    pinned = pins_section(space, budget, own_blocks)
    with space.db.read() as tx:
        last = [found for found in sittings.latest(tx, space.name, _THREADS) if found.thread != besides_thread]
    left = budget - pinned.tokens
    beliefs = Section.of("brief", space.beliefs.brief(max(int(left * _BELIEFS) if last else left - 2, 0)))
    earlier = _earlier_section(space, last, budget, left - beliefs.tokens)
    return [section for section in (pinned, earlier, beliefs) if section.content]


def _earlier_section(space: Space, last: Sequence[Sitting], budget: int, left: int) -> Section:
    """Where these threads stopped, in what is `left` of a budget. The newest comes first in `last`."""
    left -= tokens.estimate(wording.EARLIER_WORK) + 4
    texts: list[str] = []
    for sitting in last:
        if left >= (budget // 2 if texts else 0) and left >= min(_LEAST_FOR_A_THREAD, budget // 3):
            memory, when = _remembered(space, sitting.node), from_timestamp(sitting.at).strftime("%Y-%m-%d %H:%M UTC")
            texts.insert(0, earlier_work(memory, _frame(space, memory), left, when))
            left -= tokens.estimate(texts[0]) + 1
    return Section.of(EARLIER, "\n".join([wording.EARLIER_WORK, *filter(None, texts)]) if any(texts) else "")


def pins_section(space: Space, budget: int, own_blocks: Collection[str] = ()) -> Section:
    """The newest pins get the room first. A thread's own are among its messages."""
    pinned = [pin for pin in pins.listed(space) if pin.id not in own_blocks]
    left = int(budget * _PINS) - tokens.estimate(wording.PINS + wording.pins_left_out(["#00000000"] * 4))
    shown, absent = [], []
    for pin in reversed(pinned):
        line = f"User, on {pin.at[:10]} UTC: {pin.text}"
        if (cost := tokens.estimate(line) + 1) <= left:
            left -= cost
            shown.append(line)
        else:
            absent.append(pin.id)
    lines = [wording.PINS, *reversed(shown), *([wording.pins_left_out(absent)] if absent else [])]
    return Section.of("pins", "\n".join(lines) if pinned and left >= 0 else "")


def resumption(space: Space, last: bytes) -> Callable[[int], str]:
    """Gives what writes, within a budget, the pins, the beliefs and the working memory of the messages up to `last`.

    The client says its own setup again, and reads files again as it needs them, so both are left out.
    """
    memory = replace(_remembered(space, last), setup=Setup())
    own_blocks = [piece.block for node in memory.nodes for piece in node.pieces]
    with space.db.read() as tx:
        first = next(iter(blocks.get(tx, space.name, own_blocks[:1]).values()), None)
        # The thread may go on with the work of those that it began after.
        before = [one for one in sittings.latest(tx, space.name, _THREADS) if first and one.at < first.at]

    def write(budget: int) -> str:
        pinned = pins_section(space, budget // 2, set(own_blocks))
        beliefs = Section.of("brief", space.beliefs.brief(budget // 4))
        left = budget - pinned.tokens - beliefs.tokens
        # Each part has a share of the room, and most take far less. So the room starts large, and shrinks to fit.
        room = 6 * left
        while room > 0:
            _opening, *found = essentials(memory, _frame(space, memory), room, (), 0)
            if sum(section.tokens for section in found) <= left:
                break
            room = room * 4 // 5
        else:
            found = []
        left -= sum(section.tokens for section in found)
        earlier = _earlier_section(space, before[:1], budget, min(left, budget // 3))
        return "\n\n".join(section.text for section in (pinned, earlier, *found, beliefs) if section.content)

    return write


def essentials_at(space: Space, node: bytes, room: int) -> list[Section]:
    """The working memory of the archived messages up to this one, had they all left the prompt."""
    memory = _remembered(space, node)
    return essentials(memory, _frame(space, memory), room, (), 0) if memory.nodes else []


def _frame(space: Space, memory: WorkingMemory) -> Frame:
    return Frame(start=len(memory.nodes), recall="recall", redact=space.archive.redact)


def _remembered(space: Space, last: bytes) -> WorkingMemory:
    with space.db.read() as tx:
        path = threads.path(tx, space.name, last)
        found = blocks.get(tx, space.name, [block for node in path for block in node.blocks])
    archived = [
        [found[block] for block in node.blocks if block in found and _matters(found[block], len(path) - place)]
        for place, node in enumerate(path)
    ]
    nodes = [
        Node(key=node.key, mark=node.mark, role=node.role, pieces=tuple(map(_piece, own)), said=b"")
        for node, own in zip(path, archived, strict=True)
    ]
    return WorkingMemory().after(nodes, lambda place: [block.text for block in archived[place]])


def _matters(block: Block, age: int) -> bool:
    """`age` counts messages. A client's summary comes as a user's message, but the user did not say it."""
    if age > _OUTPUTS_REACH and block.kind == "output" and block.action in ("read", "run"):
        return block.failed and words_in_refusal(block.text) is not None
    return block.kind != "image" and not (block.speaker == "user" and block.text.startswith(SUMMARY))


def _piece(block: Block) -> Piece:
    """The archive has no call ids, so a call goes by its block."""
    is_message = block.kind == "text" and block.speaker in ("user", "tool")
    return Piece(
        block=block.id,
        kind=block.kind,
        tokens=0,
        chars=len(block.text),
        gist="",
        call_id=block.id if block.kind == "call" else block.call,
        tool=block.tool,
        action=block.action,
        failed=block.failed,
        voice=voice(block.text) if is_message else "",
        forgotten=block.forgotten,
    )
