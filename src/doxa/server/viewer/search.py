"""Searches as `recall` does. On request it reads every block for the exact text, which no index of words can find."""

from collections.abc import Iterator
from itertools import islice

from msgspec import structs

from doxa.context.pages import Entry, Recalled
from doxa.context.quotes import Quoter
from doxa.context.recall import recall
from doxa.errors import DoxaError, StoreError
from doxa.memory.forget import remaining_blocks
from doxa.server.viewer import beliefs
from doxa.server.viewer.cards import best_line, lines_of, text_card
from doxa.server.viewer.given import Given
from doxa.server.viewer.threads import row_of
from doxa.store import Transaction, blocks
from doxa.text import label

_LISTED, _EXACT_LISTED = 30, 200


def search(given: Given) -> object:
    space, quoter, query = given.space, given.quoter(), label(given.needed("query")).strip()
    if not query:
        raise DoxaError("The search is empty. Give words, a path, a command or a block id.")
    try:
        found = space.read(_exact, query) if given.text("exact") else recall(space, query, folder=given.folder)
    except StoreError:
        raise
    except DoxaError as error:
        # "#ff8800" is no block's id, but may be a text to find or to forget.
        found = Recalled(before=str(error))
    with space.db.read() as tx:
        hits = [_hit(tx, quoter, query, entry) for entry in found.entries]
        before, after = (text_card(tx, space.name, "", text) if text else None for text in (found.before, found.after))
    believed = beliefs.page(space, query, "", 0, _LISTED)
    return {"hits": hits, "before": before, "after": after, "following": found.following, "beliefs": believed}


def _exact(tx: Transaction, space: str, text: str) -> Recalled:
    def entries() -> Iterator[Entry]:
        # A ledger only repeats other blocks.
        for block in (block for block in remaining_blocks(tx, space) if block.kind not in ("image", "handoff")):
            holding = [line.text for line in lines_of(block) if text.casefold() in line.text.casefold()]
            yield from (Entry(line, block.id) for line in holding[:1])

    found = list(islice(entries(), _EXACT_LISTED))
    after = f"These are the first {_EXACT_LISTED}. Give a longer text." if len(found) == _EXACT_LISTED else ""
    return Recalled(before="" if found else "No block has this exact text.", entries=found, after=after)


def _hit(tx: Transaction, quoter: Quoter, query: str, entry: Entry) -> object:
    """`marked` is a line of the card, and `line` the one of its block."""
    card = text_card(tx, quoter.space.name, "", entry.text)
    block = blocks.get(tx, quoter.space.name, [entry.block]).get(entry.block)
    return {
        "card": structs.replace(card, id=entry.block),
        "marked": best_line(card.lines, query),
        "line": best_line(lines_of(block), query, entry.text) if block else 0,
        "row": row_of(quoter, quoter.thread(block.thread)) if block else None,
    }
