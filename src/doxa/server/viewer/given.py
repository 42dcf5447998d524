"""What one call of the page brings, and the place that it names: a thread, its branch, a request and a message."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from doxa.caches import Cache
from doxa.context.items import Occasion
from doxa.context.quotes import Quoter
from doxa.errors import DoxaError, StoreError
from doxa.records import Block, Thread
from doxa.server.viewer.trees import Branch, Tree
from doxa.space import Space
from doxa.store import Transaction, blocks, inventory, spaces, threads
from doxa.store.decisions import Sent
from doxa.store.nodes import StoredNode

_MOST_DIGITS = 11
_CATCHING_UP_SECONDS = 2


class Given(Struct, frozen=True, kw_only=True):
    space: Space
    # The caller's token is for this space alone.
    is_limited: bool
    # Where the next conversation would start, if that is known.
    folder: str
    fields: Mapping[str, str]
    # By space and thread, each with the stamp under which it was read.
    trees: Cache[tuple[inventory.Stamp, Tree]]

    def text(self, name: str) -> str:
        return self.fields.get(name, "")

    def needed(self, name: str) -> str:
        if name not in self.fields:
            raise DoxaError(f"The request lacks `{name}`. Reload the page.")
        return self.fields[name]

    def number(self, name: str, default: int = 0) -> int:
        text = self.text(name) or str(default)
        if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
            raise DoxaError(f"`{name}` must be a whole number, and is {text[:40]!r}. Check the address.")
        return int(text)

    def quoter(self) -> Quoter:
        """Titles and findings are drawn as messages arrive, and the server's background does the rest."""
        with suppress(StoreError):
            self.space.catch_up(time.monotonic() + _CATCHING_UP_SECONDS)
        return Quoter(self.space, Occasion(kind="start", thread=Thread(folder=self.folder)))

    def stamp(self, tx: Transaction, thread: str | None = None) -> inventory.Stamp:
        return spaces.epoch(tx, self.space.name), *inventory.stamp(tx, self.space.name, thread)

    def tree(self, tx: Transaction, thread: Thread) -> Tree:
        key, stamp = (self.space.name, thread.id), self.stamp(tx, thread.id)
        cached = self.trees.get(key)
        if cached is None or cached[0] != stamp:
            self.trees.put(key, cached := (stamp, Tree(tx, self.space.name, thread)))
        return cached[1]


class Place(Struct, frozen=True, kw_only=True):
    thread: Thread
    tree: Tree
    branch: Branch
    path: list[StoredNode]
    # The requests that were made on this path, each with the place in it of its last message.
    requests: list[tuple[Sent, int]]
    # None where the messages did not come through the proxy.
    request: Sent | None
    # The place in the path to look at, and the block that the address marks.
    focus: int
    marked: Block | None


def find_place(tx: Transaction, given: Given) -> Place:
    """What the address leaves open is the latest."""
    marked = readable_block(tx, given.space.name, given.text("block")) if given.text("block") else None
    name = marked.thread if marked else given.needed("thread")
    thread = threads.get(tx, given.space.name, [name]).get(name, Thread(id=name))
    if not (tree := given.tree(tx, thread)).branches:
        raise DoxaError(f"There is no thread {name[:60]!r} in this space. It may have been forgotten.")
    # A link to another thread's block leaves the chosen request behind.
    number = given.number("request") if given.text("thread") in (name, "") else 0
    named = next((sent for sent in tree.requests if sent.number == number), None)
    if number and named is None:
        raise DoxaError(f"This thread has no request {number}. Choose the thread again.")

    branch = _branch(given, tree, named, marked, thread.tip)
    path = tree.path(branch.leaf)
    places = {node.key: place for place, node in enumerate(path)}
    requests = [(sent, places[sent.node]) for sent in tree.conversations[branch.conversation] if sent.node in places]
    if marked:
        # A block that is in no message, such as a ledger, goes with the last message before it.
        holding = (place for place, node in enumerate(path) if marked.id in node.blocks)
        focus = next(holding, max((p for p, node in enumerate(path) if tree.time_of(node) <= marked.at), default=0))
        request = named or _request_for(marked, focus, requests)
    else:
        focus = places.get(named.node, 0) if named else len(path) - 1
        request = named or (requests[-1][0] if requests else None)
    return Place(
        thread=thread,
        tree=tree,
        branch=branch,
        path=path,
        requests=requests,
        request=request,
        focus=focus,
        marked=marked,
    )


def readable_block(tx: Transaction, space: str, block_id: str) -> Block:
    block = blocks.get(tx, space, [block_id[:40]] if block_id.isprintable() else []).get(block_id)
    if block is None or block.forgotten:
        state = "was forgotten" if block else "is not in this space"
        raise DoxaError(f"The block {block_id[:40]} {state}. Search for its words, or choose a thread.")
    return block


def _branch(given: Given, tree: Tree, named: Sent | None, marked: Block | None, tip: bytes) -> Branch:
    """Each wish narrows the choice, unless none would be left. The tip passes over a client's chores."""
    owner = next((name for name, requests in tree.conversations.items() if named and named in requests), "")
    conversation = owner or given.text("conversation")
    choices = [branch for branch in tree.branches if branch.conversation.startswith(conversation)] or tree.branches
    holders = [key for key, node in tree.nodes.items() if marked and marked.id in node.blocks]
    starts = [key for key in tree.nodes if key.hex() == given.text("branch")]
    for keys in ([named.node] if named else [], holders, starts, [tip] if tip else []):
        below = set(tree.below(keys)) if choices[1:] else ()
        choices = [branch for branch in choices if branch.leaf in below] or choices
    return choices[0]


def _request_for(block: Block, place: int, requests: Sequence[tuple[Sent, int]]) -> Sent | None:
    """The request that the block answered, or else the first that held it."""
    before = [sent for sent, last in requests if last < place]
    after = [sent for sent, last in requests if last >= place]
    wanted = [*before[-1:], *after] if block.speaker == "assistant" else [*after, *before[-1:]]
    return wanted[0] if wanted else None
