"""Answers `recall`, in the same way for the model's tool, MCP, the command line and the viewer."""

import string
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
from doxa.records import BLOCK_ID, Hit, Thread
from doxa.search import dates, queries
from doxa.search.queries import Query
from doxa.search.recall import admitted, check_limit, named, own_words, recall_in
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
    if limit is not None:
        check_limit(limit)
    with suppress(StoreError):
        space.catch_up()
    query, room = space.read(queries.read, text), max(budget - _FRAME_TOKENS, 40)
    query = structs.replace(query, start=start or query.start)
    occasion = Occasion(kind="recall", thread=Thread(folder=folder), text=f"error: {query.words}")
    quoter = Quoter(space, occasion, _OWN_WORDS_CHARS if query.author == "user" else REQUEST_CHARS)
    if not query.words:
        if query.author == "user":
            return pages.requests(quoter, query, room, limit)
        return pages.outline(quoter, query, room) if query.thread else pages.conversations(quoter, query, room, limit)
    if by_name := _by_id(quoter, query, room) or _by_subject(quoter, query, room, limit or _CHANGES):
        return by_name
    if query.author == "user" and not queries.has_a_subject(query.words):
        return _own_words(quoter, query, min(room, _LIST_TOKENS), besides)
    found = matches(quoter, query, room, besides, limit or HITS)
    found = structs.replace(found, after=_ONE_PAGE) if start else found
    if not found.entries and query.words.isalpha() and dates.period(f"in {query.words}", time.time()):
        # A month alone may be somebody's name, but nobody has said it.
        return recall(space, text.replace(query.words, f"in {query.words}", 1), budget, besides, folder, limit)
    # "#882310" may be an order's number, but words that are merely like it are no answer.
    first = query.words.split()[0]
    is_shown = any(as_a_run(first.removeprefix("#")).search(entry.text) for entry in found.entries)
    if BLOCK_ID.fullmatch(query.words) and not is_shown:
        raise DoxaError(
            f"There is no block {query.words} in space {space.name!r}. {_nearest_blocks(space, query.words)}"
        )
    may_be_an_id = not is_shown and first.isalnum() and len(first) in _THREAD_ID_CHARS
    if may_be_an_id and (near := get_close_matches(first, space.read(queries.thread_ids), 3, 0.8)):
        return structs.replace(found, before=f"{found.before} The nearest thread: {one_line(', '.join(near))}.".strip())
    return found


def hits_for(space: Space, text: str, limit: int) -> list[Hit]:
    """Single blocks, as `Memory.recall` gives them, but narrowed."""
    query = space.read(queries.read, text)
    # A time or a branch alone would list conversations, and here is text.
    query = query if query.words else structs.replace(space.read(queries.with_filters, text), thread=query.thread)
    space.catch_up()
    return recall_in(space.index, query.words, limit, query)


def _by_id(quoter: Quoter, query: Query, room: int) -> Recalled | None:
    """A block's id, alone or before words."""
    name, words, *_ = *(query.name.strip("\"'`").strip() or query.words).split(maxsplit=1), ""
    block_id = "#" + name.removeprefix("#")
    block = quoter.space.archive.get(block_id) if BLOCK_ID.fullmatch(block_id) else None
    if block and words:
        return pages.block_lines(quoter, block, words, room)
    return pages.block_page(quoter, block, query.start, room) if block else None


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
    latest, there = with_its_text or found[-1], " there" * query.is_narrowed
    left = room - pages.size(changes.entries) - 50
    if changes.entries[2:] or changes.following or (changes.entries and left < 20):
        seen = f"Its text was first seen{there} in {found[0].id}, and last in {latest.id}."
        return structs.replace(changes, after=f"{seen} {changes.after}".strip())
    page = pages.block_page(quoter, latest, 0, max(left, 20))
    if not changes.entries:
        return page
    text = [Entry(f"Its text, as last seen{there} in {page.source}:\n{one.text}", one.block) for one in page.entries]
    after = f"The first version{there}: {found[0].id}."
    return structs.replace(page, entries=changes.entries + text, source="", after=after)


def _own_words(quoter: Quoter, query: Query, room: int, besides: Collection[str]) -> Recalled:
    """With no subject to go by: how the user wants work done, and then their latest messages."""
    space = quoter.space
    standing = [(pin.id, pin.text) for pin in list_pins(space)] + [(i.block, i.text) for i in list_instructions(space)]
    typed = [(hit.id, hit.passage) for hit in own_words(space.index, query.words, 100, query)]
    said = dict(reversed([one for one in standing if queries.may_answer(query.words, one[1])] + typed))
    found = space.read(blocks.get, said.keys() - set(besides))
    chosen = space.read(admitted, query, (found[name] for name in reversed(said) if name in found))
    entries = pages.within(
        (Entry(f"{day(b.at)} {quoter.line(b, said[b.id], _OWN_WORDS_CHARS)}", b.id) for b in chosen), room
    )
    return Recalled(entries=entries, before="" if entries else "The user has typed nothing of the kind.")


def _nearest_blocks(space: Space, name: str) -> str:
    """Those whose id has one character more, fewer or other."""
    cuts = ((name[:at], name[at + gone :]) for at in range(1, len(name) + 1) for gone in (0, 1))
    near = space.read(blocks.get, {a + b + c for a, c in cuts for b in ("", *string.digits, *string.ascii_lowercase)})
    return f"The nearest: {', '.join(sorted(near)[:3])}." if near else "Check the id, or search by words."
