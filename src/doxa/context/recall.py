"""Answers `recall`, in the same way for the model's tool, MCP, the command line and the viewer."""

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
from doxa.errors import StoreError
from doxa.records import BLOCK_ID, Hit, Thread
from doxa.search import dates, queries
from doxa.search.queries import Query
from doxa.search.recall import checked_limit, named, no_such_block, own_words
from doxa.search.recall import recall as find_blocks
from doxa.space import Space
from doxa.store import blocks, subjects
from doxa.text import one_line
from doxa.times import day

# In tokens: a page, a list, and what the fence and doxa's own words take.
PAGE_TOKENS, _LIST_TOKENS, _FRAME_TOKENS = 2400, 700, 140
# Where no limit is given. A list of conversations goes as far as its page.
HITS, _CHANGES = 10, 8
_ONE_PAGE = "A search has one page, so the offset does not count. For other turns, change the words or add a filter."
_VERSIONS, _THREAD_ID_CHARS, _OWN_WORDS_CHARS = 40, range(8, 13), 300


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
    limit = None if limit is None else checked_limit(limit)
    with suppress(StoreError):
        space.catch_up()
    query, room = space.read(queries.read, text), max(budget - _FRAME_TOKENS, 40)
    query = structs.replace(query, start=start or query.start)
    occasion = Occasion(kind="recall", thread=Thread(folder=folder), text=f"error: {query.words}")
    quoter = Quoter(space, occasion, _OWN_WORDS_CHARS if query.author == "user" else REQUEST_CHARS)
    if query.block and query.words:
        return pages.block_lines(quoter, query.block, query.words, room)
    if query.block:
        return structs.replace(pages.block_page(quoter, query.block, query.start, room), is_by_id=True)
    if not query.words:
        if query.author == "user":
            return pages.requests(quoter, query, room, limit)
        return pages.outline(quoter, query, room) if query.thread else pages.conversations(quoter, query, room, limit)
    if by_name := _by_subject(quoter, query, room, limit or _CHANGES):
        return by_name
    if query.author == "user" and not queries.has_a_subject(query.name):
        return _own_words(quoter, query, min(room, _LIST_TOKENS), limit, besides)
    found = matches(quoter, query, room, besides, limit or HITS)
    found = structs.replace(found, after=_ONE_PAGE) if start else found
    if not found.entries and query.words.isalpha() and dates.period(f"in {query.words}", time.time()):
        # A month alone may be somebody's name, but nobody has said it.
        return recall(space, text.replace(query.words, f"in {query.words}", 1), budget, besides, folder, limit)
    # "#882310" may be an order's number, but words that are merely like it are no answer.
    first = query.words.split()[0]
    is_shown = any(as_a_run(first.removeprefix("#")).search(entry.text) for entry in found.entries)
    if BLOCK_ID.fullmatch(query.words) and not is_shown:
        raise no_such_block(space.index, query.words)
    may_be_an_id = not is_shown and first.isalnum() and len(first) in _THREAD_ID_CHARS
    if may_be_an_id and (near := get_close_matches(first, space.read(queries.thread_ids), 3, 0.8)):
        return structs.replace(found, before=f"{found.before} The nearest thread: {one_line(', '.join(near))}.".strip())
    return found


def hits_for(space: Space, text: str, limit: int) -> list[Hit]:
    """Single blocks, as `Memory.recall` gives them, but narrowed."""
    space.catch_up()
    query = space.read(queries.read, text)
    if query.block or not query.words:
        # A time or a branch alone would list conversations, and here is text.
        query = structs.replace(space.read(queries.with_filters, text), thread=query.thread)
    return find_blocks(space.index, query.words, limit, query.thread, query)


def _by_subject(quoter: Quoter, query: Query, room: int, limit: int) -> Recalled | None:
    """A command's latest output, or a file's changes and then its latest text."""
    found = sorted(quoter.space.read(named, query.name, _VERSIONS, query), key=lambda block: (block.at, block.seq))
    path = query.name.strip("\"'`")
    if not found:
        return None
    if not quoter.space.read(subjects.of_path, path, 1):
        latest, *others = reversed(found)
        listed = ", ".join(f"{block.id} ({day(block.at)})" for block in others[: min(room // 100, 6)])
        page = pages.block_page(quoter, latest, query.start, room - tokens.estimate(listed))
        return structs.replace(page, before=f"{page.before} Others: {listed}.".strip()) if listed else page
    changes = pages.changes(quoter, query, room if query.start else min(room // 2, _LIST_TOKENS), limit)
    whole = (block for block in reversed(found) if block.kind == "output" or pages.how_changed(block, path) == "write")
    with_its_text = next(whole, None)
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


def _own_words(quoter: Quoter, query: Query, room: int, limit: int | None, besides: Collection[str]) -> Recalled:
    """With no subject to go by: how the user wants work done, and then their latest messages."""
    space = quoter.space
    standing = [(pin.id, pin.text) for pin in list_pins(space)] + [(i.block, i.text) for i in list_instructions(space)]
    typed = [(hit.id, hit.passage) for hit in own_words(space.index, query.name, query.start + 100, query)]
    said = dict(reversed([one for one in standing if queries.may_answer(query.name, one[1])] + typed))
    found = space.read(blocks.get, said.keys() - set(besides), query)
    chosen = ((found[name], said[name]) for name in reversed(said) if name in found)
    return pages.own_words(quoter, chosen, query, room, limit)
