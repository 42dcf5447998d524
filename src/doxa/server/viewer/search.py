"""Searches the archive and the beliefs: for a text letter by letter, as `forget` does, and by its words."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct, structs

from doxa.archive.tombstones import spellings
from doxa.errors import DoxaError
from doxa.memory.forget import LEAST_CHARS, remaining_blocks
from doxa.records import FORGOTTEN, Block
from doxa.search.hits import notices
from doxa.search.recall import nothing_found, recall
from doxa.server.viewer import beliefs
from doxa.server.viewer.cards import Card, block_card, links_in
from doxa.server.viewer.given import Given
from doxa.server.viewer.lines import best_line, lines_of
from doxa.server.viewer.places import find_place
from doxa.server.viewer.threads import title_of
from doxa.store import Transaction, blocks
from doxa.store.blobs import label

_LISTED = 30
_SPELLINGS = 5
_LINES_AROUND = 1


class Found(Struct, frozen=True, kw_only=True):
    card: Card
    line: int
    # Its conversation's title, and its request's number if it came through the proxy.
    title: str
    request: int | None
    # Whether the block holds the text itself, and not only its words or its meaning.
    is_exact: bool
    notice: str
    notice_links: dict[str, int]


def search(given: Given) -> object:
    """`spellings` are the letter cases in which the text is stored. A forget takes one of them."""
    space, query, count = given.space, label(given.needed("query")).strip(), given.number("count", _LISTED)
    if not query:
        raise DoxaError("The search is empty. Give words, a path, a command or a block id.")
    try:
        passages = {hit.id: hit.passage for hit in recall(space.index, query, _LISTED)}
    except DoxaError as error:
        # `recall` takes "#ff8800" for an id, and refuses it. The text may still be there.
        if type(error) is not DoxaError:
            raise
        passages = {}
    pattern, cases = re.compile(re.escape(query), re.IGNORECASE), Counter[str]()
    believed = beliefs.page(space, query, "", 0, count)
    cases.update(found for item in believed.items for found in pattern.findall(f"{item.text}\n{item.reason}"))
    with space.db.read() as tx:
        exact = []
        for block in _holding(tx, space.name, query):
            exact.append(block.id)
            cases.update(set(pattern.findall(f"{block.readable}\n{block.subject}")) or [query])
        holders = set(exact)
        named = [block for block in passages if block in holders or block.removeprefix("#") == query.removeprefix("#")]
        order = list(dict.fromkeys([*named, *reversed(exact), *passages]))
        found = blocks.get(tx, space.name, order[:count])
        shown = [found[block] for block in order[:count] if block in found and not found[block].forgotten]
        warnings = notices(tx, space.name, shown)
        hits = [
            _found(tx, given, b, query, passages.get(b.id, ""), b.id in holders, warnings.get(b.id, "")) for b in shown
        ]
    can_be_forgotten = len(query) >= LEAST_CHARS and query not in FORGOTTEN
    return {
        "query": query,
        "hits": hits,
        "exact": len(exact),
        "beliefs": believed,
        "more": max(len(order), sum(believed.counts.values())) > count,
        "spellings": [text for text, _ in cases.most_common(_SPELLINGS)] if can_be_forgotten else [],
        "nothing": "" if hits or believed.items else f"{nothing_found(space.index, query)} No claim has it either.",
    }


def _holding(tx: Transaction, space: str, text: str) -> Iterator[Block]:
    """In any letter case, also inside a word, which no index of words can find. A ledger only repeats other blocks."""
    forms = {form.lower() for form in spellings(text)}
    for block in remaining_blocks(tx, space):
        searched = "" if block.kind in ("image", "handoff") else f"{block.text}\n{block.subject}".lower()
        if any(form in searched for form in forms):
            yield block


def _found(tx: Transaction, given: Given, block: Block, query: str, passage: str, is_exact: bool, notice: str) -> Found:
    space, line = given.space.name, best_line(lines_of(block), query, passage)
    place = find_place(tx, structs.replace(given, fields={"block": block.id}))
    return Found(
        card=block_card(tx, space, block, line, around=_LINES_AROUND),
        line=line,
        title=title_of(tx, space, place.tree, place.conversation),
        request=place.request.number if place.request else None,
        is_exact=is_exact,
        notice=notice,
        notice_links=links_in(tx, space, [notice]),
    )
