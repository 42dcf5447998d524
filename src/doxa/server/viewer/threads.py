"""The list of conversations with its filters, and one of them: its messages, its requests, and what doxa added."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate

from msgspec import Struct, structs

from doxa.context.quotes import Quoter
from doxa.context.select import records
from doxa.memory import inventory
from doxa.records import Thread
from doxa.server.viewer.cards import block_card, is_worth_a_card, told
from doxa.server.viewer.given import Given, Place, find_place
from doxa.server.viewer.prompts import fates_of, stored_view
from doxa.server.viewer.trees import Branch, Tree
from doxa.store import Transaction, blocks, decisions
from doxa.store.decisions import Sent
from doxa.text import fold, one_line
from doxa.times import iso

_LISTED = 30
_OPENING_CHARS = 60

_BRANCHES = 50
# The messages that are shown at first, on each side of the one in focus.
_AROUND = 20
# A client that keeps retrying makes any number of requests with the same messages.
_RETRIES = 10


class Row(Struct, frozen=True, kw_only=True):
    thread: str
    title: str
    at: str
    client: str
    git_branch: str
    origin: str | None
    parent: str = ""
    # Where conversations share a thread: this one's name, and what tells it from the others.
    conversation: str = ""
    goes_on: str = ""
    # The status of its last request, if that failed.
    status: int = 0


def listing(given: Given) -> object:
    """The latest first, each followed by its subagents. It reaches at least as far as the thread that is `open`."""
    everything, quoter = inventory.nested_threads(given.space), given.quoter()
    is_wanted = _filter(given, quoter)
    found = [(thread, parent) for thread, parent in everything if is_wanted(thread)]
    reach = next((place + 1 for place, (thread, _) in enumerate(found) if thread.id == given.text("open")), 0)
    count = max(given.number("count", _LISTED), reach)
    with given.space.db.read() as tx:
        rows = [row for thread, parent in found[:count] for row in _rows(tx, given, quoter, thread, parent)]
    return {
        "entries": rows,
        "more": len(found[count:]),
        "clients": sorted(map(one_line, {thread.client for thread, _ in everything} - {""})),
        "git_branches": sorted(map(one_line, {thread.branch for thread, _ in everything} - {""})),
    }


def row_of(quoter: Quoter, thread: Thread) -> Row:
    return Row(
        thread=thread.id,
        title=quoter.title(thread) or one_line(thread.id),
        at=iso(thread.at),
        client=one_line(thread.client),
        git_branch=one_line(thread.branch),
        origin=thread.origin,
    )


def _filter(given: Given, quoter: Quoter) -> Callable[[Thread], bool]:
    client, branch, words = given.text("client"), given.text("git_branch"), fold(given.text("words")).split()
    since, until = given.number("since"), given.number("until")
    return lambda thread: (
        (not client or client == one_line(thread.client))
        and (not branch or branch == one_line(thread.branch))
        and (not until or (since <= thread.at and thread.started < until))
        and all(word in fold(quoter.title(thread)) for word in words)
    )


def _rows(tx: Transaction, given: Given, quoter: Quoter, thread: Thread, parent: str) -> Iterator[Row]:
    row = structs.replace(row_of(quoter, thread), parent=parent)
    if thread.session and not decisions.latest(tx, given.space.name, thread.id, 1):
        yield row
        return
    tree = given.tree(tx, thread)
    latest = {branch.conversation: branch for branch in reversed(tree.branches)}
    for name, requests in tree.conversations.items():
        failure = tree.failures.get(requests[-1].number) if requests else None
        own = structs.replace(row, at=iso(latest[name].at), status=failure.status if failure else 0)
        if len(latest) > 1:
            own = structs.replace(own, conversation=name, goes_on=_opening(tx, quoter, tree, latest[name]))
        yield own


def _opening(tx: Transaction, quoter: Quoter, tree: Tree, branch: Branch) -> str:
    """The first reply, and the user's answer."""
    naming = [node for node in tree.path(branch.leaf) if tree.names[node.key] != tree.names[node.parent]]
    ids = [block for node in naming for block in node.blocks[-1:]]
    found = blocks.get(tx, quoter.space.name, ids)
    return " → ".join(quoter.clean(found[block].readable, _OPENING_CHARS) for block in ids if block in found)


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
        fates = fates_of(tree.path(place.request.node), view, start, stop) if place.request and view else {}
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
