"""Finds the moment that an address names: a conversation, one of its branches, a request and a message."""

from collections.abc import Sequence

from msgspec import Struct

from doxa.errors import DoxaError
from doxa.records import Block
from doxa.server.viewer.given import Given
from doxa.server.viewer.trees import Branch, Conversation, Tree
from doxa.store import Transaction, blocks
from doxa.store.browsing import TreeNode
from doxa.store.decisions import Sent


class Place(Struct, frozen=True, kw_only=True):
    tree: Tree
    conversation: Conversation
    branch: Branch
    path: list[TreeNode]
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
    tree = given.tree(tx, marked.thread if marked else given.needed("thread"))
    if not tree.conversations:
        raise DoxaError(f"There is no thread {tree.thread[:60]!r} in this space. It may have been forgotten.")
    named = _named_request(tree, given.number("request"))
    holders = [key for key, node in tree.nodes.items() if marked.id in node.blocks] if marked else []
    keys = {key.hex(): key for key in tree.nodes} if given.text("conversation") or given.text("branch") else {}

    choices = [(conversation, branch) for conversation in tree.conversations for branch in conversation.branches]
    if named:
        choices = [choice for choice in choices if named in choice[0].requests]
    choices = _through(tree, _through(tree, choices, [named.node] if named else []), holders)
    if (start := keys.get(given.text("conversation"))) is not None:
        conversation = _through(tree, choices, [start])[0][0]
        choices = [choice for choice in choices if choice[0] is conversation]
    conversation, branch = _through(tree, choices, [keys[name] for name in [given.text("branch")] if name in keys])[0]

    path = tree.path(branch.leaf)
    places = {node.key: place for place, node in enumerate(path)}
    requests = [(sent, places[sent.node]) for sent in conversation.requests if sent.node in places]
    if marked:
        focus = _place_of(marked, tree, path)
        request = named or _request_for(marked, focus, requests)
    else:
        focus = places.get(named.node, 0) if named else len(path) - 1
        request = named or (requests[-1][0] if requests else None)
    return Place(
        tree=tree,
        conversation=conversation,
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


def _named_request(tree: Tree, number: int) -> Sent | None:
    found = next((sent for one in tree.conversations for sent in one.requests if sent.number == number), None)
    if number and found is None:
        raise DoxaError(f"This thread has no request {number}. Choose the thread again.")
    return found


def _through(
    tree: Tree, choices: list[tuple[Conversation, Branch]], keys: Sequence[bytes]
) -> list[tuple[Conversation, Branch]]:
    """Those that pass through one of these nodes, or all if none does."""
    below = set(tree.below(keys)) if len(choices) > 1 else ()
    return [choice for choice in choices if choice[1].leaf in below] or choices


def _place_of(block: Block, tree: Tree, path: Sequence[TreeNode]) -> int:
    """A block that is in no message, such as a ledger, goes with the last message that was archived before it."""
    earlier = 0
    for place, node in enumerate(path):
        if block.id in node.blocks:
            return place
        if any(tree.entries[other].seq < block.seq for other in node.blocks if other in tree.entries):
            earlier = place
    return earlier


def _request_for(block: Block, place: int, requests: Sequence[tuple[Sent, int]]) -> Sent | None:
    """The request that the block answered, or else the first that held it."""
    before = [sent for sent, last in requests if last < place]
    after = [sent for sent, last in requests if last >= place]
    wanted = [*before[-1:], *after] if block.speaker == "assistant" else [*after, *before[-1:]]
    return wanted[0] if wanted else None
