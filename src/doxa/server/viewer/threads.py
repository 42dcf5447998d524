"""The list of conversations, and one of them as its messages and requests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from doxa.clients.messages import is_pin, is_request, typed
from doxa.records import Block
from doxa.server.viewer.cards import Card, block_card, is_worth_a_card, look_of
from doxa.server.viewer.given import Given
from doxa.server.viewer.places import Place, find_place
from doxa.server.viewer.prompts import Fates, stored_view
from doxa.server.viewer.trees import Conversation, Tree
from doxa.store import Transaction, blocks, browsing, threads
from doxa.store.blobs import label
from doxa.store.browsing import TreeNode
from doxa.store.decisions import Failure, Sent
from doxa.times import iso

_LISTED = 50
_BRANCHES = 50
# The messages that are shown at first, on each side of the one in focus.
_AROUND = 20
# A client that keeps retrying makes any number of requests with the same messages.
_RETRIES = 10
_TITLE_CHARS = 160
_MESSAGES_FOR_A_TITLE = 8


class Request(Struct, frozen=True, kw_only=True):
    number: int
    at: str
    tokens: int
    # Whether `tokens` is the upstream's count, and not an estimate.
    is_counted: bool
    cached: int | None
    is_step: bool
    failure: Failure | None


class Message(Struct, frozen=True, kw_only=True):
    key: str
    cards: list[Card]
    # The last requests whose history ended with this message.
    requests: list[Request]


def listing(given: Given) -> object:
    count = given.number("count", _LISTED)
    with given.space.db.read() as tx:
        names = browsing.threads(tx, given.space.name)
        trees = (given.tree(tx, name) for name in names[:count])
        entries = [_entry(tx, given.space.name, tree, one) for tree in trees for one in tree.conversations]
    return {"entries": sorted(entries, key=lambda entry: str(entry["at"]), reverse=True), "more": len(names[count:])}


def thread(given: Given) -> object:
    """The messages `from` one place `to` another, or else those around the focus."""
    space = given.space.name
    with given.space.db.read() as tx:
        place = find_place(tx, given)
        tree, total = place.tree, len(place.path)
        start = given.number("from", max(0, min(place.focus - _AROUND, total - 2 * _AROUND)))
        stop = min(given.number("to", place.focus + _AROUND + 1), total)
        view = stored_view(tx, space, place.request) if place.request else None
        fates = Fates(tree.path(place.request.node), view).of(range(start, stop)) if place.request and view else {}
        return {
            **_entry(tx, space, tree, place.conversation),
            "stamp": str(given.stamp(tx, tree.thread)),
            "branch": place.branch.start.hex(),
            "branches": [[one.start.hex(), iso(one.at)] for one in place.conversation.branches[:_BRANCHES]],
            "request": place.request and _request(place.request, tree),
            "from": start,
            "to": stop,
            "total": total,
            "messages": list(_messages(tx, given, place, range(start, stop))),
            "fates": fates,
            "is_unanswered": place.path[-1].role != "assistant" and _is_awaited(place),
        }


def requests(given: Given) -> object:
    """For the chart: each as its number, history, prompt, reused, step, window and whether it failed."""
    with given.space.db.read() as tx:
        place = find_place(tx, given)
    failures = place.tree.failures
    return [
        [sent.number, sent.history, sent.prompt, sent.reused, sent.step, sent.window, sent.number in failures]
        for sent in place.conversation.requests
    ]


def title_of(tx: Transaction, space: str, tree: Tree, conversation: Conversation) -> str:
    named = [thread.title for thread in threads.get(tx, space, [tree.thread]).values()]
    return "".join(named) or _first_words(tx, space, tree.path(conversation.branches[0].leaf), ("user",)) or tree.thread


def _entry(tx: Transaction, space: str, tree: Tree, conversation: Conversation) -> dict[str, object]:
    path, last = tree.path(conversation.branches[0].leaf), conversation.requests[-1:]
    own = next(place for place, node in enumerate(path) if node.key == conversation.start)
    return {
        "thread": tree.thread,
        "conversation": conversation.key.hex(),
        "title": title_of(tx, space, tree, conversation),
        # What tells it from the others that open with the same words.
        "goes_on": _first_words(tx, space, path[own:], ("user", "assistant")) if own else "",
        "at": iso(max([conversation.branches[0].at, *(sent.at for sent in last)])),
        "length": len(path),
        "requests": len(conversation.requests),
        "model": last[0].model if last else "",
        "failure": tree.failures.get(last[0].number) if last else None,
    }


def _first_words(tx: Transaction, space: str, path: Sequence[TreeNode], speakers: Sequence[str]) -> str:
    """A pin counts only where there is nothing else."""
    ids = [block for node in path[:_MESSAGES_FOR_A_TITLE] if node.role in speakers for block in node.blocks]
    found = blocks.get(tx, space, ids)
    said = [found[block].text for block in ids if block in found and _is_said_by(found[block], speakers)]
    words = next((text for text in said if not is_pin(typed(text))), said[0] if said else "")
    return label(" ".join(typed(words)[: 4 * _TITLE_CHARS].split())[:_TITLE_CHARS])


def _messages(tx: Transaction, given: Given, place: Place, shown: range) -> Iterator[Message]:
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
        yield Message(
            key=place.path[at].key.hex(),
            cards=[block_card(tx, space, block, marks.get(block.id, 0)) for block in own],
            requests=[_request(sent, place.tree) for sent in (*chosen, *asked[at][-_RETRIES:])],
        )


def _request(sent: Sent, tree: Tree) -> Request:
    return Request(
        number=sent.number,
        at=iso(sent.at),
        tokens=sent.prompt,
        is_counted=bool(sent.counted),
        cached=sent.cached,
        is_step=bool(sent.step),
        failure=tree.failures.get(sent.number),
    )


def _is_awaited(place: Place) -> bool:
    """Whether the path came through the proxy, and no error explains why it ends without a reply."""
    return bool(place.requests) and place.requests[-1][0].number not in place.tree.failures


def _is_said_by(block: Block, speakers: Sequence[str]) -> bool:
    return look_of(block) in speakers or is_request(block, "parent")
