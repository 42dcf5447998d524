"""The rows that a prompt asks for, of the long tables in its own thread. A model misreads those even in its window."""

from collections.abc import Iterator
from itertools import islice

from doxa.clients.messages import typed
from doxa.context import wording
from doxa.context.items import Item
from doxa.context.quotes import Quoter
from doxa.patterns import deferred
from doxa.records import Block
from doxa.search.hits import notices
from doxa.search.terms import query_terms
from doxa.store import index, subjects
from doxa.text import fold

# A word in quotation marks, or one with a digit or an underscore.
_MAY_BE_A_KEY = deferred(r"(?<=[\"`])[^\"`\n]{2,60}(?=[\"`])|\b(?=[\w.-]*[\d_])\w[\w.-]{2,}\b")
# A model reads a shorter table well, and a longer one takes too long to parse while a prompt waits.
_TABLE_CHARS, _QUESTION_CHARS = range(2000, 1_000_000), 500
_KEYS, _PASSAGES_A_KEY, _TABLES = 6, 50, 3


def exact_rows(quoter: Quoter, room: int) -> Iterator[Item]:
    prompt = typed(quoter.occasion.text)
    named = _MAY_BE_A_KEY.findall(prompt[-_QUESTION_CHARS:])[-_KEYS:]
    for block in _holding_a_key(quoter, named):
        from doxa import tables

        if (table := tables.parse(block.text)) is None:
            continue
        for key in table.asked(prompt)[:_KEYS]:
            # A pasted log has many a word that is also a key.
            if any(fold(name) in fold(key) for name in named) and (rows := table.rows(key)):
                lines = wording.rows_under(key, [(block.id, row) for row in rows])
                yield Item.of("row", "\n".join(lines), f"row {block.id} {key}", block.id, f"it asks for the key {key}")


def _holding_a_key(quoter: Quoter, named: list[str]) -> list[Block]:
    """The thread's long outputs and pastes, newest first."""
    if not (keys := list(filter(None, map(query_terms, named)))):
        return []
    space = quoter.space
    numbers = [number for key in keys for number in space.read(index.holding, key, _PASSAGES_A_KEY)]
    places = space.read(index.places, {passage.seq for passage in space.read(index.passages, numbers).values()})
    own = sorted(
        seq
        for seq, place in places.items()
        if place.thread == quoter.occasion.thread.id
        and (place.author == "user" or (place.kind == "output" and place.action not in ("edit", "write")))
    )
    long = [block for block in map(quoter.block, reversed(own)) if len(block.text) in _TABLE_CHARS]
    return list(islice((block for block in long if _is_current(quoter, block)), _TABLES))


def _is_current(quoter: Quoter, block: Block) -> bool:
    """Whether its file has been neither changed nor read since, and its command has not run again."""
    versions = quoter.space.read(subjects.of_path, block.subject, 2) if block.action == "read" else []
    return not quoter.space.read(notices, [block]) and all(one.seq <= block.seq for one in versions)
