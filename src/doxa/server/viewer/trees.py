"""A thread's tree of messages, as the conversations that a person would see in it.

Conversations that name no session share a thread if they open with the same words.
 Two paths are one conversation if they agree up to the
end of the first reply, and in the user's next message if that reply was the turn's last. The paths of one
conversation are its branches: a retry, a rewind, or a client's edit of its past.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct

from doxa.clients.habits import pattern
from doxa.clients.messages import without_reminders
from doxa.store import Transaction, blocks, browsing, decisions
from doxa.store.browsing import Entry, TreeNode
from doxa.store.decisions import Failure, Sent

ROOT = b""
_ALL_REQUESTS = 10**9
_BRANCHES_READ = 20


class _Opening(Struct, frozen=True, gc=False):
    """The marks that tell a conversation from the others, as far as a path has come."""

    reply: bytes = b""
    answer: bytes = b""
    is_complete: bool = False

    def after(self, node: TreeNode) -> "_Opening":
        if self.is_complete or node.role == "system":
            return self
        if node.role == "assistant":
            return _Opening(reply=node.mark)
        if not self.reply:
            return self
        return _Opening(reply=self.reply, answer=node.mark if node.role == "user" else b"", is_complete=True)


class Branch(Struct, frozen=True, kw_only=True):
    # The first message that no other branch has, and the last.
    start: bytes
    leaf: bytes
    at: float
    seq: int


class Conversation(Struct, kw_only=True, eq=False):
    # The latest first.
    branches: list[Branch]
    # The message that ends its opening. It names the conversation, whichever others come later.
    key: bytes = ROOT
    # The first message that no other conversation has.
    start: bytes = ROOT
    requests: list[Sent] = []


class Tree:
    def __init__(self, thread: str, nodes: Iterable[TreeNode], entries: Iterable[Entry]) -> None:
        self.thread = thread
        self.nodes = {node.key: node for node in nodes}
        self.entries = {entry.id: entry for entry in entries}
        self.failures: dict[int, Failure] = {}
        # The latest first.
        self.conversations: list[Conversation] = []
        self._children: defaultdict[bytes, list[bytes]] = defaultdict(list)
        for node in self.nodes.values():
            self._children[node.parent].append(node.key)

    def path(self, key: bytes) -> list[TreeNode]:
        return [*self._upwards(key)][::-1]

    def below(self, keys: Iterable[bytes]) -> list[bytes]:
        """These nodes and all under them, each after its parent."""
        found = list(keys)
        for key in found:
            found += self._children.get(key, ())
        return found

    def branches(self, requests: Iterable[Sent]) -> list[Branch]:
        """The latest first."""
        asked_at = {sent.node: sent.at for sent in requests}
        found = []
        for leaf in (key for key in self.nodes if key not in self._children):
            own = list(self._own_nodes(leaf))
            entries = [self.entries[block] for node in own for block in node.blocks if block in self.entries]
            times = [*(entry.at for entry in entries), *(asked_at.get(node.key, 0.0) for node in own)]
            seq = max((entry.seq for entry in entries), default=0)
            found.append(Branch(start=own[-1].key, leaf=leaf, at=max(times), seq=seq))
        return sorted(found, key=lambda branch: (branch.at, branch.seq, branch.leaf), reverse=True)

    def divide(self, branches: Sequence[Branch], requests: Sequence[Sent], chores: Collection[Branch]) -> None:
        """Group the branches into conversations, and give each its requests. A client's chores come last."""
        openings = {ROOT: _Opening()}
        for key in self.below([ROOT])[1:]:
            openings[key] = openings[self.nodes[key].parent].after(self.nodes[key])
        grouped: dict[tuple[bytes, bytes], Conversation] = {}
        for branch in sorted((b for b in branches if b.leaf in openings), key=lambda branch: branch in chores):
            marks = openings[branch.leaf].reply, openings[branch.leaf].answer
            if branch in chores and grouped:
                marks = marks if marks in grouped else next(iter(grouped))
            grouped.setdefault(marks, Conversation(branches=[])).branches.append(branch)
        self.conversations = list(grouped.values())

        holders = self._holders()
        for conversation in self.conversations:
            path = self.path(conversation.branches[0].leaf)
            conversation.key = next((node for node in path if openings[node.key].is_complete), path[-1]).key
            conversation.start = next(node.key for node in path if len(holders[node.key]) == 1)
        starts = {conversation: self._time_of(conversation.start) for conversation in self.conversations}
        for sent in requests:
            # A request on a shared opening belongs to the conversation that next went its own way.
            sharers = holders.get(sent.node) or self.conversations[:1]
            later = [conversation for conversation in sharers if starts[conversation] >= sent.at]
            for conversation in sorted(later, key=starts.__getitem__)[:1] or sharers[:1]:
                conversation.requests.append(sent)

    def _holders(self) -> dict[bytes, list[Conversation]]:
        """For each node, the conversations that pass through it."""
        holders: defaultdict[bytes, list[Conversation]] = defaultdict(list)
        for conversation in self.conversations:
            for branch in conversation.branches:
                for node in self._upwards(branch.leaf):
                    if holders[node.key][-1:] == [conversation]:
                        break
                    holders[node.key].append(conversation)
        return holders

    def _time_of(self, key: bytes) -> float:
        return max((self.entries[block].at for block in self.nodes[key].blocks if block in self.entries), default=0.0)

    def _upwards(self, key: bytes) -> Iterator[TreeNode]:
        while node := self.nodes.get(key):
            yield node
            key = node.parent

    def _own_nodes(self, leaf: bytes) -> Iterator[TreeNode]:
        for node in self._upwards(leaf):
            yield node
            if len(self._children[node.parent]) > 1:
                return


def load_tree(tx: Transaction, space: str, thread: str) -> Tree:
    """It has no conversation if there is no such thread. Sizes are in the upstream's tokens."""
    entries = browsing.entries(tx, space, thread)
    tree = Tree(thread, browsing.nodes(tx, space, thread) or _in_a_row(entries), entries)
    tree.failures = decisions.failures(tx, space, thread)
    requests = decisions.calibrated(tx, space, decisions.since(tx, space, thread, 0, _ALL_REQUESTS))
    branches = tree.branches(requests)
    latest = branches[:_BRANCHES_READ] if len(branches) > 1 else []
    tree.divide(branches, requests, {b for b in latest if _is_chore(tx, space, tree.nodes[b.start])})
    return tree


def _in_a_row(entries: Sequence[Entry]) -> list[TreeNode]:
    """Messages that were recorded one by one have no nodes."""
    keys = [entry.id.encode() for entry in entries]
    return [
        TreeNode(key, parent, key, "assistant" if entry.speaker == "assistant" else "user", (entry.id,))
        for key, parent, entry in zip(keys, [ROOT, *keys], entries, strict=False)
    ]


def _is_chore(tx: Transaction, space: str, first: TreeNode) -> bool:
    """Whether a branch is a request of the client's own, such as for a title."""
    said = blocks.get(tx, space, first.blocks).values() if first.role == "user" else ()
    return any(pattern("chore").match(without_reminders(block.text)) for block in said)
