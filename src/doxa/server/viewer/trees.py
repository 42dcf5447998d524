"""A thread's tree of messages, as the conversations that a person would see in it.

A thread with a session is one conversation. Requests that name no session share a thread if they open with the same
words. Two of its paths are then one conversation if they agree in the first reply, and in the user's answer to it.
The paths of one conversation are its branches: a retry, a rewind, or a client's edit of its past.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from doxa.records import Thread
from doxa.store import Transaction, decisions, inventory, nodes
from doxa.store.decisions import Sent
from doxa.store.inventory import Entry
from doxa.store.nodes import StoredNode

_ROOT = b""
# Ends the name of a conversation whose opening is over.
_COMPLETE = "."


class Branch(Struct, frozen=True, kw_only=True):
    # When it last grew, and its newest block. Branches sort by these.
    at: float
    seq: int
    conversation: str
    # The first message that no other branch has, and the last.
    start: bytes
    leaf: bytes


class Tree:
    """It has no branch if there is no such thread. Sizes are in the upstream's tokens."""

    def __init__(self, tx: Transaction, space: str, thread: Thread) -> None:
        entries = inventory.entries(tx, space, thread.id)
        self.nodes = {node.key: node for node in nodes.of_thread(tx, space, thread.id) or _in_a_row(entries)}
        self.failures = decisions.failures(tx, space, thread.id)
        self.estimated = decisions.latest(tx, space, thread.id)
        self.requests = decisions.calibrated(reversed(self.estimated))
        self._entries = {entry.id: entry for entry in entries}
        self._children: defaultdict[bytes, list[bytes]] = defaultdict(list)
        for node in self.nodes.values():
            self._children[node.parent].append(node.key)
        # A conversation's name as far as each node. It only grows along a path, so an older address still finds it.
        self.names = {_ROOT: _COMPLETE if thread.session else ""}
        for node in map(self.nodes.__getitem__, self.below([_ROOT])[1:]):
            self.names[node.key] = _name_after(self.names[node.parent], node)
        # The latest first.
        self.branches = sorted(self._branches(), key=lambda branch: (branch.at, branch.seq), reverse=True)
        # By its name, each conversation's requests.
        self.conversations: dict[str, list[Sent]] = {branch.conversation: [] for branch in self.branches}
        self._share_out_requests()

    def path(self, key: bytes) -> list[StoredNode]:
        return [*self._upwards(key)][::-1]

    def below(self, keys: Iterable[bytes]) -> list[bytes]:
        """These nodes and all under them, each after its parent."""
        found = list(keys)
        for key in found:
            found += self._children.get(key, ())
        return found

    def time_of(self, node: StoredNode) -> float:
        return max((entry.at for entry in self._entries_of([node])), default=0.0)

    def _branches(self) -> Iterator[Branch]:
        asked_at = {sent.node: sent.at for sent in self.requests}
        for leaf in (key for key in self.names if key in self.nodes and key not in self._children):
            own = list(self._own_nodes(leaf))
            at = max(max(self.time_of(node), asked_at.get(node.key, 0.0)) for node in own)
            seq = max((entry.seq for entry in self._entries_of(own)), default=0)
            yield Branch(at=at, seq=seq, conversation=self.names[leaf], start=own[-1].key, leaf=leaf)

    def _share_out_requests(self) -> None:
        """A request on a shared opening belongs to the conversation that went on next."""
        owner = next(iter(self.conversations), "")
        for sent in reversed(self.requests) if self.conversations else ():
            if not owner.startswith(name := self.names.get(sent.node, "")):
                owner = next(other for other in self.conversations if other.startswith(name))
            self.conversations[owner].insert(0, sent)

    def _entries_of(self, nodes: Iterable[StoredNode]) -> Iterator[Entry]:
        return (self._entries[block] for node in nodes for block in node.blocks if block in self._entries)

    def _upwards(self, key: bytes) -> Iterator[StoredNode]:
        while node := self.nodes.get(key):
            yield node
            key = node.parent

    def _own_nodes(self, leaf: bytes) -> Iterator[StoredNode]:
        for node in self._upwards(leaf):
            yield node
            if len(self._children[node.parent]) > 1:
                return


def _name_after(name: str, node: StoredNode) -> str:
    if name.endswith(_COMPLETE) or node.role == "system" or (not name and node.role != "assistant"):
        return name
    mark = "" if node.role == "tool" else node.mark.hex()[:8]
    return name + mark + ("" if node.role == "assistant" else _COMPLETE)


def _in_a_row(entries: Sequence[Entry]) -> list[StoredNode]:
    """Messages that were recorded one by one have no nodes."""
    keys = [entry.id.encode() for entry in entries]
    return [
        StoredNode(key, parent, key, "user", (entry.id,))
        for key, parent, entry in zip(keys, [_ROOT, *keys], entries, strict=False)
    ]
