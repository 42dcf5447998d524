"""Answers `recall`, in the same way for the model's tool, MCP, the command line and the viewer."""

import re
import time
from collections.abc import Collection
from contextlib import suppress
from difflib import get_close_matches

from msgspec import structs

from doxa import tokens
from doxa.context import pages
from doxa.context.instructions import list_instructions, list_pins
from doxa.context.items import Occasion
from doxa.context.matches import as_a_run, matches
from doxa.context.pages import Entry, Recalled
from doxa.context.quotes import REQUEST_CHARS, Quoter
from doxa.errors import DoxaError, StoreError
from doxa.projects import from_the_top
from doxa.records import BLOCK_ID, BY_TIME, Hit, Thread
from doxa.search import dates, queries
from doxa.search.hits import openings
from doxa.search.queries import Query
from doxa.search.recall import MOST_HITS, asked_for, check, no_such_block, own_words, path_in, versions_of
from doxa.search.recall import recall as find_blocks
from doxa.space import Space
from doxa.store import blocks, turns
from doxa.text import one_line, placed
from doxa.times import day

# In tokens: a page, a list, and what the fence and doxa's own words take.
PAGE_TOKENS, _LIST_TOKENS, _FRAME_TOKENS = 2400, 700, 140
# Where no limit is given. A list of conversations goes as far as its page.
HITS, _CHANGES, _LONGEST_LIST = 10, 8, 10**12
_ONE_PAGE = "A search has one page, so the offset does not count. For other turns, change the words or add a filter."
_NO_ROOM = "No room for this answer. Recall one thing at a time."
# Of the ways in which a reader is told to read on.
_LONGEST_CALL = 'doxa_recall("{}")'
_VERSIONS, _THREAD_ID_CHARS, _OWN_WORDS_CHARS, _LATEST = 40, range(8, 13), 300, 100
_LIKE_A_TICKET = re.compile(r"\b[A-Za-z]{2,12}-\d+\b")
_LIKE_A_FOLDER = re.compile(r"\S{0,500}[\w)\]]/[^\s./]{0,200}")


def recall(
    space: Space,
    text: str,
    budget: int = PAGE_TOKENS,
    besides: Collection[str] = (),
    folder: str = "",
    limit: int | None = None,
    start: int = 0,
) -> Recalled:
    """In at most `budget` tokens and `limit` turns or conversations. A search leaves out the blocks `besides`."""
    check(text, HITS if limit is None else limit)
    start, limit = min(start, _LONGEST_LIST), limit and min(limit, _LONGEST_LIST)
    with suppress(StoreError):
        space.catch_up()
    # The fence and doxa's own words may take more than is left for them.
    for room in (budget - _FRAME_TOKENS, budget // 2 - _FRAME_TOKENS):
        found = _answer(space, text, max(room, 40), besides, folder, limit, start)
        if tokens.estimate(found.text(_LONGEST_CALL)) <= budget:
            return found
    return Recalled(before=tokens.cut(_NO_ROOM, budget))


def _answer(
    space: Space, text: str, room: int, besides: Collection[str], folder: str, limit: int | None, start: int
) -> Recalled:
    query = space.read(queries.read, text)
    query = structs.replace(query, start=start or query.start)
    occasion = Occasion(kind="recall", thread=Thread(folder=folder), text=f"error: {query.words}")
    quoter = Quoter(space, occasion, _OWN_WORDS_CHARS if query.author == "user" else REQUEST_CHARS)
    if query.block and query.words:
        return pages.block_lines(quoter, query.block, query.words, room)
    if query.block:
        return structs.replace(pages.block_page(quoter, query.block, query.start, room), is_by_id=True)
    if query.author == "user" and not queries.subject_of(query.name):
        said = _told(space, query, besides) if query.words else pages.requests(quoter, query)
        return pages.own_words(quoter, said, query, min(room, _LIST_TOKENS) if query.words else room, limit)
    if not query.words and query.author in ("agent", "tool"):
        latest = space.read(blocks.last_texts, query.start + _LATEST, query)
        return pages.own_words(quoter, ((block, block.text) for block in latest), query, room, limit)
    if not query.words:
        return pages.outline(quoter, query, room) if query.thread else pages.conversations(quoter, query, room, limit)
    # "./run.sh" is a file before it is a command, but "cat run.sh" is a command.
    command = _by_command(quoter, query, room)
    if command and " " in query.name:
        return command
    if by_name := _by_path(quoter, query, room, limit or _CHANGES) or command:
        return by_name
    found = matches(quoter, query, room, besides, limit or HITS)
    found = structs.replace(found, after=_ONE_PAGE) if start else found
    # "#882310" may be an order's number, but words that are merely like it are no answer.
    first = query.words.split()[0]
    is_shown = any(as_a_run(first.removeprefix("#")).search(entry.text) for entry in found.entries)
    if BLOCK_ID.fullmatch(query.words) and not is_shown:
        raise no_such_block(space.index, query.words)
    is_known = bool(found.entries) if first.isalpha() else is_shown or first.isdecimal()
    if not is_known and dates.is_a_time(query.words):
        # "June" may be somebody's name, and "17.6.2026" a version, but nobody has said it.
        try:
            dates.span(f"in {query.words}", time.time())
        except DoxaError as error:
            return structs.replace(found, after=f"It was searched as text. As a date: {error}")
        as_a_time = f"in {query.words}".join(text.rsplit(query.words, 1))
        return _answer(space, as_a_time, room, besides, folder, limit, start)
    # A ticket's number may stand nowhere but in a branch's name.
    ticket = None if query.branch else _LIKE_A_TICKET.search(query.words)
    if ticket and not any(as_a_run(ticket[0]).search(entry.text) for entry in found.entries):
        for branch in filter(as_a_run(ticket[0]).search, space.read(turns.branches)):
            return structs.replace(found, after="A branch is named after it.", following=f"branch:{branch}")
    may_be_an_id = not is_shown and first.isalnum() and len(first) in _THREAD_ID_CHARS
    if may_be_an_id and (near := get_close_matches(first, space.read(queries.thread_ids), 3, 0.8)):
        return structs.replace(found, before=f"{found.before} The nearest thread: {one_line(', '.join(near))}.".strip())
    return found


def hits_for(space: Space, text: str, limit: int) -> list[Hit]:
    """Single blocks, as `Memory.recall` gives them, but narrowed. A filter alone gives its newest messages."""
    check(text, limit)
    space.catch_up()
    query = space.read(queries.read, text)
    if not (query.block or query.words or query.thread):
        # A time or a branch in plain words would list conversations, and here is text.
        query = space.read(queries.with_filters, text)
    if words := f"{query.block.id} {query.words}" if query.block else query.words:
        return find_blocks(space.index, words, limit, query.thread, query)
    return space.read(openings, space.read(blocks.last_texts, min(limit, MOST_HITS), query))


def _by_command(quoter: Quoter, query: Query, room: int) -> Recalled | None:
    """A command's latest output, or the block that words such as "first version of a.py" ask for."""
    if not (found := quoter.space.read(asked_for, query.name, _VERSIONS, query)):
        return None
    latest, *others = sorted(found, key=BY_TIME, reverse=True)
    listed = ", ".join(f"{block.id} ({day(block.at)})" for block in others[: min(room // 100, 6)])
    page = pages.block_page(quoter, latest, query.start, room - tokens.estimate(listed))
    return structs.replace(page, before=f"{page.before} Others: {listed}.".strip()) if listed else page


def _by_path(quoter: Quoter, query: Query, room: int, limit: int) -> Recalled | None:
    """The changes in a folder, or those of a file and then its latest text."""
    path = path_in(query.name)
    if path.startswith(("./", "../")):
        whole_path = placed(quoter.occasion.thread.folder, path)
        path = whole_path if quoter.space.read(versions_of, whole_path, 1, query) else path
    found = quoter.space.read(versions_of, path, _VERSIONS, query)
    whole = (one for one in reversed(found) if one.kind == "output" or pages.change_to(path, one).how == "write")
    with_its_text = next(whole, None)
    if _LIKE_A_FOLDER.fullmatch(path) and query.author != "user" and not with_its_text:
        folder = from_the_top(quoter.occasion.thread.folder, path) if path.startswith("/") else path.removeprefix("./")
        changes = pages.changes(quoter, query, folder.strip("/") + "/", min(room, _LIST_TOKENS), limit)
        if changes != Recalled():
            return changes
    if not (found or path.startswith("/")):
        return None
    changes = pages.changes(quoter, query, path, room if query.start else min(room // 2, _LIST_TOKENS), limit)
    if not found:
        # It may have been changed in another checkout.
        return changes if changes.entries else None
    if query.start or (changes.entries and not with_its_text):
        return changes
    latest, left = with_its_text or found[-1], room - pages.size(changes.entries) - 50
    if not changes.entries:
        return pages.block_page(quoter, latest, 0, room)
    seen = f"Its text was first seen{' there' * query.is_narrowed} in {found[0].id}, and last in {latest.id}."
    if changes.entries[2:] or changes.following or left < 20:
        return structs.replace(changes, after=f"{seen} {changes.after}".strip())
    page = pages.block_page(quoter, latest, 0, left)
    text = [Entry(f"Its text, from {page.source}:\n{one.text}", one.block) for one in page.entries]
    return structs.replace(page, entries=changes.entries + text, source="", after=seen)


def _told(space: Space, query: Query, besides: Collection[str]) -> list[pages.Said]:
    """With no subject to go by: how the user wants work done, and then their latest messages."""
    rules = {pin.id: pin.text for pin in list_pins(space)} | {one.block: one.text for one in list_instructions(space)}
    found = space.read(blocks.get, (name for name in rules if queries.may_answer(query.name, rules[name])), query)
    said = {found[name]: text for name, text in rules.items() if name in found}
    latest = own_words(space.index, query.name, query.start + _LATEST, query)
    said |= {block: text for block, text in latest.items() if block not in said}
    return [(block, text) for block, text in said.items() if block.id not in besides]
