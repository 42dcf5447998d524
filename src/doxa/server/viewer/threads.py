"""One conversation: its messages, its requests, and what doxa added to it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from msgspec import structs

from doxa.context.select import records
from doxa.server.viewer.cards import block_card, is_worth_a_card
from doxa.server.viewer.given import Given
from doxa.server.viewer.listing import row_of
from doxa.server.viewer.places import Place, find_place
from doxa.server.viewer.prompts import Fates, stored_view
from doxa.server.viewer.told import told
from doxa.server.viewer.trees import Tree
from doxa.store import Transaction, blocks
from doxa.store.decisions import Sent
from doxa.times import iso

_BRANCHES = 50
# The messages that are shown at first, on each side of the one in focus.
_AROUND = 20
# A client that keeps retrying makes any number of requests with the same messages.
_RETRIES = 10


def thread(given: Given) -> object:
    """The messages `from` one place `to` another, or else those around the focus."""
    space, quoter = given.space.name, given.quoter()
    with given.space.db.read() as tx:
        place = find_place(tx, given)
        tree, total, conversation = place.tree, len(place.path), place.branch.conversation
        branches = [branch for branch in tree.branches if branch.conversation == conversation]
        start = given.number("from", max(0, min(place.focus - _AROUND, total - 2 * _AROUND)))
        stop = min(given.number("to", place.focus + _AROUND + 1), total)
        view = stored_view(tx, space, place.request) if place.request else None
        fates = Fates(tree.path(place.request.node), view).of(range(start, stop)) if place.request and view else {}
        return {
            "row": row_of(quoter, place.thread),
            "conversation": conversation if not place.thread.session else "",
            "stamp": str(given.stamp(tx, place.thread.id)),
            "branch": place.branch.start.hex(),
            "branches": [[one.start.hex(), iso(one.at)] for one in branches[:_BRANCHES]],
            "request": place.request and _request(place.request, tree),
            "from": start,
            "to": stop,
            "total": total,
            "messages": list(_messages(tx, given, place, range(start, stop))),
            "fates": fates,
            "added": list(_added(tx, given, place)),
            "is_unanswered": any(
                last == total - 1 and sent.number not in tree.failures for sent, last in place.requests[-1:]
            ),
        }


def requests(given: Given) -> object:
    """For the chart: each as its number, history, prompt, reused, step, window and whether it failed."""
    with given.space.db.read() as tx:
        place = find_place(tx, given)
    failures = place.tree.failures
    return [
        [sent.number, sent.history, sent.prompt, sent.reused, sent.step, sent.window, sent.number in failures]
        for sent in place.tree.conversations[place.branch.conversation]
    ]


def _added(tx: Transaction, given: Given, place: Place) -> Iterator[object]:
    """Each with the number of messages that came before it, and a block that is next to it."""
    tree, own = place.tree, set(place.tree.conversations[place.branch.conversation])
    times = list(accumulate(map(tree.time_of, place.path), max))
    for record in records(given.space, place.thread.id):
        # Where conversations share a thread, the next request tells whose it was.
        asked = next((sent for sent in tree.requests if sent.at >= record.at), None)
        if asked is None or asked in own:
            after = bisect_right(times, record.at)
            beside = place.path[max(after - 1, 0)].blocks[-1:]
            shown = told(tx, given.space.name, record.occasion, record.items)
            yield {"at": iso(record.at), "after": after, "block": "".join(beside), "told": shown}


def _messages(tx: Transaction, given: Given, place: Place, shown: range) -> Iterator[object]:
    """Each with its cards, and the last requests whose history ended with it."""
    space, marked = given.space.name, place.marked
    ids = {at: list(place.path[at].blocks) for at in shown}
    if 0 in shown and place.request and place.request.system_block:
        ids[0].insert(0, place.request.system_block)
    if marked and place.focus in shown and not any(marked.id in some for some in ids.values()):
        ids[place.focus].append(marked.id)
    found = blocks.get(tx, space, [block for some in ids.values() for block in some])
    asked = defaultdict(list)
    for sent, last in place.requests:
        asked[last].append(sent)
    marks = {marked.id: given.number("line") or 1} if marked else {}
    for at in shown:
        chosen = [sent for sent in asked[at][:-_RETRIES] if sent is place.request]
        own = [found[block] for block in ids[at] if block in found and is_worth_a_card(found[block])]
        yield {
            "key": place.path[at].key.hex(),
            "cards": [block_card(tx, space, block, marks.get(block.id, 0)) for block in own],
            "requests": [_request(sent, place.tree) for sent in (*chosen, *asked[at][-_RETRIES:])],
        }


def _request(sent: Sent, tree: Tree) -> object:
    return structs.asdict(sent) | {"at": iso(sent.at), "failure": tree.failures.get(sent.number)}
