"""A view is all that doxa has decided about one prompt. Laid over a path it has a cost, which must fit the budget.

The prompt is a pure function of the client's history and the view. Between steps a view gains only notes on the
newest message, so the prompt only grows at its end. Views are stored: a new field needs a default.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

import msgspec
from msgspec import Struct, field

from doxa import tokens
from doxa.context.items import Kept, Section
from doxa.context.wording import GAP
from doxa.errors import WindowError
from doxa.records import Node, Piece
from doxa.wire import Remedy

# Until the upstream has counted a prompt, and for text that it has not counted yet, estimates get this margin.
_BLIND_MARGIN = 1.15
_CALIBRATED_MARGIN = 1.03
_CAP_MARGIN = 1.25
_MOST_FOR_FIXED = 1.5
# The share of the room that stays free, against an estimate that is too low.
_SLACK = 0.01
# The least that the history and the reply need together.
_LEAST_ROOM = 400

# What a chat template spends around a message.
MESSAGE_TOKENS = 6
# The handoff's message, and its closing line.
_CLOSING_TOKENS = 40
_estimate = lru_cache(maxsize=256)(tokens.estimate)


class Mask(Struct, frozen=True, array_like=True):
    """A receipt, how many characters of the block stay before and after it, and the spans that stay in between."""

    receipt: str
    tokens: int
    head: int = 0
    tail: int = 0
    middle: tuple[tuple[int, int], ...] = ()

    def apply(self, text: str) -> str:
        middle = [line for start, stop in self.middle for line in (text[start:stop], GAP)]
        return "\n".join(filter(None, (text[: self.head], self.receipt, *middle, text[len(text) - self.tail :])))


class Asked(Struct, frozen=True, kw_only=True):
    """When a note last asked the model to write down what it found."""

    step: int
    # How far the log of beliefs reached then, and how many notes before that one had brought no write.
    version: int
    unanswered: int


class View(Struct, frozen=True, kw_only=True):
    # Messages are named by their marks. All up to `gone` have left the prompt.
    gone: bytes = b""
    # A digest of what the user said in those. If a client changes that, the handoff no longer stands for them.
    basis: bytes = b""
    # What opens the prompt. Before the first step it holds only what the thread has from its space.
    handoff: tuple[Section, ...] = ()
    # Gone messages that stay as they are, since they change the provider's tools or settings.
    carried: tuple[bytes, ...] = ()
    masks: dict[str, Mask] = {}
    # Reasoning is dropped up to this message.
    reasoning_gone: bytes = field(default=b"", name="bare")
    remedy: Remedy = Remedy.DROP
    # Text added at the end of a message.
    notes: dict[bytes, str] = {}
    # Whether doxa's tools are offered.
    tools: bool = False
    # The archived ledgers of the segments so far, oldest first.
    ledgers: tuple[str, ...] = ()
    # How far into the log of beliefs the prompt's brief and news reach.
    beliefs: int = 0
    steps: int = 0
    asked: Asked | None = None

    @property
    def has_receipts(self) -> bool:
        return bool(self.masks or self.gone)

    @property
    def kept(self) -> list[Kept]:
        return [part for section in self.handoff for part in section.kept]

    @property
    def keys(self) -> set[str]:
        return {key for section in self.handoff for key in section.keys}

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def decode(data: bytes) -> "View":
        return msgspec.msgpack.decode(data, type=View)


class Budget(Struct, frozen=True):
    """`window`, `fixed` and `reserve` are the upstream's tokens. `room` is estimated tokens, as pieces have them."""

    window: int
    # The system prompt and tools.
    fixed: int
    # Kept free for the reply.
    reserve: int
    # The upstream's tokens for one estimated token.
    scale: float
    # What the newest messages weigh, against older ones.
    fresh_weight: float

    @classmethod
    def of(cls, window: int, fixed: int, ratio: float | None, cap: int | None, least_reply: int) -> "Budget":
        """`fixed` is an estimate. `ratio` is the upstream's count over the estimate, where that is known."""
        scale = ratio * _CALIBRATED_MARGIN if ratio else _BLIND_MARGIN
        # A ratio far above 1 comes from some odd output, and says little of the system prompt.
        sure = min(ratio, _MOST_FOR_FIXED) if ratio else None
        # A close call goes to the upstream, which has the real tokenizer.
        if fixed * (sure or 1 / _BLIND_MARGIN) > window - _LEAST_ROOM * 0.75:
            needed = round(fixed * (sure or 1))
            raise WindowError(
                f"The system prompt and tools take about {needed} tokens, and the window is {window}. Give the engine "
                f"and --window at least {needed + max(2048, needed // 2)}, or use fewer tools."
            )
        taken = round(min(fixed * scale, max(fixed * _MOST_FOR_FIXED, window / 4), window - _LEAST_ROOM))
        free = window - taken
        reserve = max(min(window // 11, free // 5, 16_384, cap or window), min(least_reply, free // 2))
        return cls(window, taken, reserve, scale, max(ratio or 1, 1) * _BLIND_MARGIN / scale)

    @property
    def room(self) -> int:
        """The high-water mark for the history."""
        return int((self.window - self.fixed - self.reserve) * (1 - _SLACK) / self.scale)

    def reply_room(self, size: float) -> int:
        """Some engines refuse a prompt whose size and cap pass the window together, so a large cap keeps well clear."""
        return max(self.reserve, self.window - round((self.fixed + size * self.scale) * _CAP_MARGIN) - 64)


class Layout:
    """A view laid over a path: which messages are live, and what they cost."""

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
        cost = MESSAGE_TOKENS + (_estimate(note) if (note := self.view.notes.get(node.mark)) else 0)
        for piece in node.pieces:
            cost += self.piece_cost(piece) if piece.kind != "reasoning" or place >= self.reasoned else 0
        return cost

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
