"""A view laid over a path: which messages are live, and what they cost."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

from doxa import tokens
from doxa.context.items import Kept
from doxa.proxy.window.view import View
from doxa.records import Node, Piece

# What a chat template spends around a message.
MESSAGE_TOKENS = 6
# The handoff's message, and its closing line.
_CLOSING_TOKENS = 40
_estimate = lru_cache(maxsize=256)(tokens.estimate)


class Layout:
    def __init__(self, nodes: Sequence[Node], places: Mapping[bytes, int], view: View) -> None:
        self.nodes = nodes
        self.places = places
        self.view = view
        # The first live message, and the first that keeps its reasoning.
        self.start = places.get(view.gone, -1) + 1
        self.reasoned = places.get(view.reasoning_gone, -1) + 1

    def with_view(self, view: View) -> "Layout":
        """A layout keeps its sums, so an equal view gets this one."""
        return self if view == self.view else Layout(self.nodes, self.places, view)

    def stands(self) -> bool:
        """Whether the view still describes this path, after a client has edited its past."""
        view = self.view
        if not all(mark in self.places for mark in (view.gone, view.reasoning_gone) if mark):
            return False
        if None in map(self.find, view.kept) or not all(mark in self.places for mark in view.carried):
            return False
        opens_well = self.start == len(self.nodes) or self.nodes[self.start].role != "tool"
        return not view.gone or (opens_well and view.basis == self.nodes[self.start - 1].said)

    def find(self, kept: Kept) -> tuple[int, int] | None:
        """A kept block's message, and its number there."""
        place = self.places.get(kept.mark)
        if place is None:
            return None
        return next(((place, n) for n, piece in enumerate(self.nodes[place].pieces) if piece.block == kept.block), None)

    @property
    def carried(self) -> list[int]:
        return [self.places[mark] for mark in self.view.carried if mark in self.places]

    def piece_cost(self, piece: Piece) -> int:
        mask = self.view.masks.get(piece.block)
        return mask.tokens if mask else piece.tokens

    def _node_cost(self, place: int) -> int:
        node = self.nodes[place]
        cost = sum(self.piece_cost(p) for p in node.pieces if p.kind != "reasoning" or place >= self.reasoned)
        note = self.view.notes.get(node.mark)
        return cost + MESSAGE_TOKENS + (_estimate(note) if note else 0)

    @cached_property
    def _costs(self) -> list[int]:
        return list(map(self._node_cost, range(self.start, len(self.nodes))))

    @cached_property
    def _handoff_cost(self) -> int:
        view = self.view
        handoff = sum(section.tokens for section in view.handoff) + sum(map(self._node_cost, self.carried))
        return handoff + _estimate(view.notes.get(view.gone, "")) + (_CLOSING_TOKENS if view.gone else 0)

    def cost(self, start: int = 0, end: int | None = None) -> int:
        """Of the live messages in a range."""
        return sum(self._costs[max(start - self.start, 0) : None if end is None else max(end - self.start, 0)])

    def size(self) -> int:
        return self._handoff_cost + self.cost()

    def weighted_size(self, fresh_weight: float) -> float:
        return self.size() + (fresh_weight - 1) * self._fresh_cost

    @cached_property
    def _fresh_cost(self) -> int:
        return self.cost(next(self.boundaries(), self.start))

    def boundaries(self) -> Iterator[int]:
        """Where the live messages may be cut, newest first: before a reply or a user's turn, with no call open."""
        waiting: set[str] = set()
        for place in range(len(self.nodes) - 1, self.start - 1, -1):
            node = self.nodes[place]
            for piece in node.pieces:
                if piece.kind == "call":
                    waiting.discard(piece.call_id)
                elif piece.tool:
                    waiting.add(piece.call_id)
            opens = node.role in ("user", "assistant") and self.nodes[place - 1].role != node.role
            if place == self.start or (opens and not waiting):
                yield place

    def whole_blocks(self) -> set[str]:
        """The blocks that the model can read in full."""
        live = [
            piece
            for place in range(self.start, len(self.nodes))
            for piece in self.nodes[place].pieces
            if piece.kind != "reasoning" or place >= self.reasoned
        ]
        return {piece.block for piece in live} - self.view.masks.keys()
