"""The list of conversations, and its filters."""

from collections.abc import Callable, Iterator

from msgspec import Struct, structs

from doxa.context.quotes import Quoter
from doxa.memory import inventory
from doxa.records import Thread
from doxa.server.viewer.given import Given
from doxa.server.viewer.trees import Branch, Tree
from doxa.store import Transaction, blocks, decisions
from doxa.text import fold, one_line
from doxa.times import iso

_LISTED = 30
_OPENING_CHARS = 60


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
