"""How the user wants work done: their pins, and the instructions that doxa has noticed in what they typed."""

import re
from collections.abc import Container, Iterator
from functools import partial
from itertools import takewhile

from msgspec import Struct

from doxa.clients.messages import typed
from doxa.context import wording
from doxa.context.items import Item, Occasion
from doxa.context.quotes import Quoter
from doxa.errors import DoxaError
from doxa.excerpts.findings import bare
from doxa.excerpts.instructions import choice_in, ending
from doxa.records import BY_TIME, PINS_THREAD, Block, Excerpt, ExcerptKind
from doxa.space import Space
from doxa.store import blocks, pins, turns
from doxa.text import counted, label
from doxa.times import day, iso, timestamp

# In how many conversations each kind must occur, and how many of it are looked at.
_LEAST_THREADS: dict[ExcerptKind, int] = {"habit": 2, "rule": 1}
_MOST_OF_A_KIND, _MOST_OCCURRENCES, _MOST_REPEALS = 40, 200, 2000
_INSTRUCTION_CHARS = 240
_SITTING_SECONDS = 12 * 3600
_POINTS_AT_SOMETHING = re.compile(r"\b(?:this|that|these|those|them|it|me)\b", re.IGNORECASE)
_HEADING_AND_NOTICE_TOKENS = 75


class Pin(Struct, frozen=True, kw_only=True):
    # Its block's id.
    id: str
    text: str
    at: str


class Instruction(Struct, frozen=True, kw_only=True):
    id: str
    # Its latest wording, and that block.
    text: str
    block: str
    at: str
    # The conversations in which the user has said it.
    threads: list[str]
    # Each with its sense, so that to dismiss "always" is not to dismiss "never".
    anchors: list[str]


def list_pins(space: Space, without: Container[int] = ()) -> list[Pin]:
    """Oldest first. A pin that was typed several times stands once."""
    distinct = {typed(block.text): block for block in pinned_blocks(space) if block.seq not in without}
    in_order = sorted(distinct.items(), key=lambda pair: BY_TIME(pair[1]))
    return [Pin(id=block.id, text=text, at=iso(block.at)) for text, block in in_order]


def list_instructions(space: Space, without: Container[int] = ()) -> list[Instruction]:
    """Those that were said most often come first. `without` has the seqs of blocks that do not count."""
    return list(_instructions(Quoter(space, Occasion(kind="start")), without))


def add_pin(space: Space, text: str) -> Pin:
    """A text, or the id of an instruction, which then stands only as a pin."""
    named = next((one for one in list_instructions(space) if one.id == text.strip()), None)
    if not text.strip():
        raise DoxaError("The pin is empty. Say how you want work done, as in: Never push to main.")
    with space.db.write(space.name) as tx:
        block = space.archive.record(named.text if named else text.strip(), thread=PINS_THREAD)
        pins.add(tx, space.name, [block])
        pins.dismiss(tx, space.name, named.anchors if named else ())
    return next(pin for pin in list_pins(space) if pin.id == block)


def remove(space: Space, name: str) -> Pin | Instruction:
    """Stop carrying a pin or an instruction over. Its message stays in the archive, and in its own thread."""
    name, standing = name.strip(), pinned_blocks(space)
    pin = next((block for block in standing if block.id == "#" + name.removeprefix("#")), None)
    instruction = None if pin else next((one for one in list_instructions(space) if one.id == name), None)
    with space.db.write(space.name) as tx:
        if instruction:
            pins.dismiss(tx, space.name, instruction.anchors)
            return instruction
        if pin:
            pins.remove(tx, space.name, [block.id for block in standing if typed(block.text) == typed(pin.text)])
            return Pin(id=pin.id, text=typed(pin.text), at=iso(pin.at))
    raise DoxaError(
        f"There is no pin or instruction {name!r:.40} in space {space.name!r}. `doxa pins` lists their ids."
    )


def pinned(quoter: Quoter, room: int) -> Iterator[Item]:
    """The newest get the room first. Those that do not fit are named."""
    frame, absent = quoter.occasion.frame, []
    room -= _HEADING_AND_NOTICE_TOKENS
    for number, pin in enumerate(reversed(list_pins(quoter.space)) if frame is None or frame.is_users_own else ()):
        text = label(f"User, on {day(timestamp(pin.at))}: {pin.text}").replace("\n", "\n  ")
        item = Item.of("pin", text, key=pin.id, source=pin.id, reason="pinned", order=-number)
        if item.tokens <= room or item.key in quoter.occasion.known:
            room -= item.tokens * (item.key not in quoter.occasion.known)
            yield item
        else:
            absent.append(pin.id)
    if absent:
        yield Item.of("pin", wording.pins_left_out(absent), key=f"absent pins {len(absent)}", order=1)


def noticed(quoter: Quoter, room: int) -> Iterator[Item]:
    """They stand in the order of time, which their days alone do not show. A thread has its own words already."""
    frame, own = quoter.occasion.frame, quoter.occasion.thread.id
    for one in _instructions(quoter) if frame is None or frame.is_users_own else ():
        if own not in one.threads:
            often = f"in {counted(len(one.threads), 'conversation')}, last " if one.threads[1:] else ""
            text = f'- "{one.text}" ({often}on {day(at := timestamp(one.at))}, {one.block})'
            yield Item.of("instruction", text, one.id, one.block, "repeated" if often else "stated as a rule", at)


def pinned_blocks(space: Space) -> list[Block]:
    """A transcript may show later that a text was not the user's, or that they took it back."""
    quoter, found = Quoter(space, Occasion(kind="start")), space.read(blocks.get, space.read(pins.standing)).values()
    own = (block for block in found if block.author == "user" and not block.forgotten)
    return sorted((block for block in own if not quoter.is_rewound(block.thread, block.seq)), key=BY_TIME)


def _instructions(quoter: Quoter, without: Container[int] = ()) -> Iterator[Instruction]:
    """One clause has several anchors. The most widespread speaks for it, and for the others."""
    space, dismissed = quoter.space, quoter.space.read(pins.dismissed)

    def counts(one: Excerpt) -> bool:
        """A habit does not rest on one turn, and has too many threads to look into."""
        return one.seq not in without and (one.kind == "habit" or not quoter.is_rewound(one.thread, one.turn))

    def agree(one: Excerpt, other: Excerpt) -> bool:
        is_alike = one.kind == "habit" or choice_in(quoter.span(one)) == choice_in(quoter.span(other))
        return one.about == other.about and is_alike

    groups: list[list[Excerpt]] = []
    for kind, least in _LEAST_THREADS.items():
        for anchor in space.read(turns.recurring, kind, least, _MOST_OF_A_KIND):
            said = [one for one in space.read(turns.anchored, kind, anchor, _MOST_OCCURRENCES) if counts(one)]
            # The later word wins: what was asked for before it was forbidden counts no longer.
            groups += [[said[0], *takewhile(partial(agree, said[0]), said[1:])]] if said else []
    in_pins = "".join(f". {bare(pin.text).removeprefix('pin: ')}." for pin in list_pins(space, without) if groups)
    repeals = space.read(turns.latest_findings, "repeal", _MOST_REPEALS) if groups else []
    taken: set[tuple[int, int]] = set()
    placed = [(said, {(one.seq, one.start) for one in said}) for said in groups]
    for said, places in sorted(placed, key=lambda pair: _weight(pair[0]), reverse=True):
        is_new, taken, latest = taken.isdisjoint(places), taken | places, said[0]
        alike = [other[0] for other, its_places in placed if not places.isdisjoint(its_places)]
        anchors = [f"{one.anchor} {one.about or 'demand'}" for one in alike]
        # Of the latest wordings, the shortest has least that belongs to its moment.
        shown, weight = min(said[:3], key=lambda one: one.stop - one.start), _weight(said)[0]
        # Users ask two agents the same thing in one sitting, so twice is a habit only if it stands on its own.
        is_apart = latest.at - said[-1].at > _SITTING_SECONDS
        is_clear = weight > 2 or (weight == 2 and is_apart and not _POINTS_AT_SOMETHING.search(quoter.span(shown)))
        # A dismissal that is stored with no sense holds for both.
        if not (is_new and is_clear and dismissed.isdisjoint([*anchors, *(one.anchor for one in alike)])):
            continue
        if f". {bare(quoter.span(shown))}." not in in_pins and not any(map(counts, _ending(quoter, latest, repeals))):
            yield Instruction(
                id="i" + latest.anchor[:6],
                text=quoter.clean(quoter.span(shown), _INSTRUCTION_CHARS),
                block=quoter.block(shown.seq).id,
                at=iso(latest.at),
                # A fork's copy has its original's time.
                threads=sorted({*{one.at: one.thread for one in said}.values()}),
                anchors=anchors,
            )


def _ending(quoter: Quoter, said: Excerpt, repeals: list[Excerpt]) -> Iterator[Excerpt]:
    """A bare "scratch that" ends a rule that closed the message before it."""
    later = [one for one in repeals if (one.at, one.seq, one.start) >= (said.at, said.seq, said.stop)]
    for one in later if said.kind == "rule" and not quoter.block(said.seq).text[said.stop :].strip() else ():
        is_bare = (one.anchor, one.thread) == ("last", said.thread)
        if is_bare and quoter.space.read(turns.count_between, one.thread, said.seq, one.seq) <= 1:
            yield one
    yield from ending(quoter.span(said), later) if later else ()


def _weight(said: list[Excerpt]) -> tuple[float, float]:
    """A fork repeats its parent's words, at the same times. A rule need not recur."""
    count = min(len({one.thread for one in said}), len({one.at for one in said}))
    return count + 1.5 * (said[0].kind == "rule"), said[0].at
