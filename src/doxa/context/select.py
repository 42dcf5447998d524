"""Chooses what the model is told on each occasion, and keeps a record of it."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct, structs

from doxa.context import instructions, threads
from doxa.context.items import Item, Occasion
from doxa.context.quotes import Quoter
from doxa.context.render import frame_tokens, section_of, text_of
from doxa.errors import DoxaError, StoreError
from doxa.records import Thread
from doxa.space import Space
from doxa.store import spaces
from doxa.store import threads as stored

# Gives candidates in their order of right to the room, which is at most this many tokens.
Source = Callable[[threads.ThreadQuoter, int], Iterable[Item]]

BUDGETS = {
    "start": 1500,
    "resume": 600,
    "subagent": 480,
    "prompt": 585,
    "failure": 285,
    "edit": 285,
    "result": 200,
    "compaction": 2300,
}
# After these, the model has nothing of what it was told before.
_FRESH = ("start", "compaction")
_MISFITS_TRIED = 8


def _beliefs(quoter: Quoter, room: int) -> Iterator[Item]:
    if quoter.beliefs_version and (quoter.occasion.frame is None or quoter.occasion.frame.recall):
        text, key = quoter.space.beliefs.brief(room * 9 // 10 - 3), f"beliefs {quoter.beliefs_version}"
        yield Item.of("brief", text, key, reason="what holds, and what is ruled out")


def _working_memory(quoter: Quoter, room: int) -> Iterable[Item]:
    memory, frame = quoter.occasion.memory, quoter.occasion.frame
    return memory.items(structs.replace(frame, marked=quoter.marked)) if memory and frame and frame.start else ()


# For each occasion, its sources in their order of right, each with the most that it may take of the budget.
_SOURCES: dict[str, tuple[tuple[Source, float], ...]] = {
    "start": (
        (instructions.pinned, 0.4),
        (instructions.noticed, 0.25),
        (_beliefs, 0.4),
        (threads.ruled_out, 0.2),
        (threads.last_stop, 0.55),
        (threads.recent, 0.5),
        (threads.last_stop, 1),
    ),
    "resume": ((instructions.pinned, 1), (_beliefs, 0.6), (instructions.noticed, 0.5), (threads.recent, 0.4)),
    "subagent": ((instructions.pinned, 0.6), (_beliefs, 0.4), (instructions.noticed, 0.6), (threads.ruled_out, 0.5)),
    "compaction": (
        (instructions.pinned, 0.2),
        (threads.own_words, 0.65),
        (_beliefs, 0.2),
        (threads.own_state, 0.25),
        (threads.own_findings, 0.25),
        (instructions.noticed, 0.15),
        (threads.last_stop, 0.25),
    ),
    "step": ((instructions.pinned, 0.06), (instructions.noticed, 0.015), (_working_memory, 1), (_beliefs, 0.1)),
}


def _searching_sources() -> dict[str, tuple[tuple[Source, float], ...]]:
    """The same for the occasions within a turn. These need the word index, which a start does not load."""
    from doxa.context import cures, relevance, rows, turns

    return {
        "prompt": ((turns.comebacks, 0.5), (cures.cures, 0.5), (rows.exact_rows, 1), (relevance.related_turns, 1)),
        "failure": ((cures.cures, 1), (turns.comebacks, 1)),
        "edit": ((turns.comebacks, 1), (turns.decisions, 1)),
        "result": ((turns.comebacks, 1),),
    }


def select(space: Space, occasion: Occasion, budget: int) -> list[Item]:
    quoter, chosen = threads.ThreadQuoter(space, occasion), list[Item]()
    known, sections, left = set(occasion.known), set[tuple[str, str]](), budget
    for source, share in _SOURCES.get(occasion.kind) or _searching_sources()[occasion.kind]:
        room, misfits = min(left, int(budget * share)), 0
        for item in source(quoter, room):
            if item.key in known or not item.tokens:
                continue
            section = section_of(item)
            cost = item.tokens + (0 if section in sections else frame_tokens(*section))
            if cost <= room:
                room, left = room - cost, left - cost
                chosen.append(item)
                sections.add(section)
                quoter.told.add(item.source)
                known.update([item.key] if item.key else ())
            elif (misfits := misfits + 1) == _MISFITS_TRIED:
                break
    return chosen


class Record(Struct, frozen=True):
    """What a thread was told on one occasion."""

    at: float
    occasion: str
    items: list[Item]


def tell(space: Space, occasion: Occasion, budget: int | None = None, shown: str | None = None) -> list[Item]:
    """Select what the thread has not been told yet, and record it. A locked store costs only the record.

    The proxy knows what is still `shown` of all that doxa has added, and only that counts as told.
    """
    earlier, epoch = list[Item](), space.read(spaces.epoch)
    budget = BUDGETS[occasion.kind] if budget is None else budget
    # A call's result seldom brings anything, and finding that out is quicker than reading the records.
    if occasion.kind == "result" and not select(space, occasion, budget):
        return []
    for record in () if occasion.kind in _FRESH else records(space, occasion.thread.id):
        earlier = ([] if record.occasion in _FRESH else earlier) + record.items
    earlier = [item for item in earlier if shown is None or item.text in shown]
    known, text = occasion.known | {item.key for item in earlier if item.key}, "\n".join(one.text for one in earlier)
    items = select(space, structs.replace(occasion, known=known, known_text=text), budget)
    if items and occasion.thread.id:
        with suppress(StoreError), space.db.write(space.name, durable=False) as tx:
            told = stored.Told(time.time(), occasion.kind, msgspec.json.encode(items))
            # A forget that came meanwhile could not reach this record.
            if spaces.epoch(tx, space.name) == epoch:
                stored.note_told(tx, space.name, occasion.thread.id, told)
    return items


def records(space: Space, thread: str) -> list[Record]:
    """Oldest first."""
    told = space.read(stored.told, thread)
    return [Record(one.at, one.occasion, msgspec.json.decode(one.data, type=list[Item])) for one in told]


def brief(space: Space, budget: int = BUDGETS["start"], folder: str = "") -> str:
    """What a new thread in this folder would be told."""
    if not isinstance(budget, int) or budget < 0:
        raise DoxaError(f"The budget is {budget!r}. Give a whole number of tokens.")
    with suppress(StoreError):
        space.draw()
    return text_of(select(space, Occasion(kind="start", thread=Thread(folder=folder)), budget))
