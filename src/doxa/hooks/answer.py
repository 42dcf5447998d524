"""One hook, from a client's event to its answer."""

import time
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from doxa.archive import ids
from doxa.archive.growth import find_thread
from doxa.clients.events import Answer, Event
from doxa.clients.messages import FROM_A_HOOK, author_by_wording
from doxa.context import wording
from doxa.context.items import Occasion
from doxa.context.render import text_of
from doxa.context.select import tell
from doxa.errors import StoreError
from doxa.hooks import backlog, follower, past
from doxa.records import Thread
from doxa.space import Space
from doxa.store import nodes, threads

# How long a hook archives before it answers: where the client waits for the answer, and where it does not.
_SECONDS_IF_AWAITED, _SECONDS_OTHERWISE = 3, 5
# How long a start or a stop takes in the project's past. The MCP server does the rest.
_SECONDS_FOR_THE_PAST = 1
_INCOMPLETE = "doxa is still taking in earlier conversations, so its memory may lack a part of them."


def answer(space: Space, event: Event, wants_past: bool = False) -> Answer:
    if event.may_lack_start and event.moment == "prompt" and not space.read(find_thread, event.thread).tip:
        event = structs.replace(event, moment="start")
    deadline = time.monotonic() + (_SECONDS_IF_AWAITED if event.moment else _SECONDS_OTHERWISE)
    backlog.note(space, event)
    thread, position, notice = _archive(space, event, wants_past, deadline)
    occasion = _occasion_of(space, event, thread) if position is not None else None
    text = text_of(tell(space, occasion)) if occasion else ""
    is_opening = occasion is not None and occasion.kind in ("start", "compaction")
    opening = f"{FROM_A_HOOK} {wording.HOW_TO_RECALL}]" if is_opening else f"{FROM_A_HOOK}]"
    notice, space.archive.redact.warning = notice * is_opening or space.archive.redact.warning, ""
    return Answer(text=text and f"{opening}\n\n{text}", notice=notice, position=position)


def _archive(space: Space, event: Event, wants_past: bool, deadline: float) -> tuple[Thread, int | None, str]:
    """This conversation first, and then whatever earlier hooks have missed. With a notice if some is left."""
    try:
        thread, position = follower.follow(space, event, deadline)
        backlog.note_archived(space, event, position or 0)
        backlog.work_off(space, event.transcript, deadline)
        is_whole = _catch_up(space, event, wants_past, deadline)
    except StoreError as error:
        # A store that is locked or full can still be read.
        return space.read(find_thread, event.thread), 0, f"{_INCOMPLETE} {error}"
    if event.messages:
        thread = space.read(find_thread, event.thread)
    return thread, position, "" if is_whole and time.monotonic() < deadline else _INCOMPLETE


def _catch_up(space: Space, event: Event, wants_past: bool, deadline: float) -> bool:
    """Says whether the project's past is all there. No hook waits long for that."""
    if past.is_under_way() and event.moment in ("prompt", "result", ""):
        return False
    soon = min(deadline, time.monotonic() + _SECONDS_FOR_THE_PAST)
    is_whole = True
    if event.moment in ("start", ""):
        _expire(space, soon)
        is_whole = past.take_in(space, Path(event.thread.folder), wants_past, soon)
    space.catch_up(deadline if is_whole else soon)
    return is_whole


def _expire(space: Space, deadline: float) -> None:
    if space.settings.keep_days or space.settings.keep_mb:
        from doxa.memory.forget import expire

        while expire(space, most=1) and time.monotonic() < deadline:
            pass


def _occasion_of(space: Space, event: Event, thread: Thread) -> Occasion | None:
    """Some clients have no event after a compaction, so their next event brings what it has lost."""
    is_owed = event.moment in ("prompt", "result") and space.read(threads.is_owed, thread.id)
    if is_owed or event.moment in ("compacting", "end"):
        with suppress(StoreError), space.db.write(space.name, durable=False) as tx:
            threads.describe(tx, space.name, Thread(id=thread.id, closed=time.time() * (event.moment == "end")))
            threads.set_owed(tx, space.name, thread.id, event.moment == "compacting")
        return Occasion(kind="compaction", thread=thread) if is_owed else None
    if event.moment == "resume" and thread.tip:
        with suppress(StoreError), space.db.write(space.name, durable=False) as tx:
            nodes.put_anchors(tx, space.name, thread.id, [ids.resume_anchor(thread.tip)])
    match event.moment:
        case "prompt" if thread.origin != "parent" and author_by_wording(event.prompt) == "user":
            return Occasion(kind="prompt", thread=thread, text=event.prompt)
        case "result" if event.call:
            from doxa.context.turns import occasion_of_result

            return occasion_of_result(thread, event.call, event.output)
        case "start" | "resume" | "subagent" | "compaction":
            return Occasion(kind=event.moment, thread=thread)
    return None
