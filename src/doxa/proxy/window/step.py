"""A step: one batch of changes that takes a prompt from its room's limit down to a share of it.

The newest exchange of calls and results is fresh, and stays whole if it can. The essentials of the working memory come
next, then a few recent messages, and the files in use fill what is left. The live messages are always a suffix of the
path, so a bulky call leaves whole, with its result and all before it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from msgspec import structs

from doxa.context import wording
from doxa.context.items import Section
from doxa.context.render import render
from doxa.context.working import files_in_use
from doxa.context.working.memory import Reader, WorkingMemory, is_carried
from doxa.context.working.records import Frame
from doxa.errors import WindowError
from doxa.proxy.window import cuts
from doxa.proxy.window.view import Budget, Layout, Mask, View
from doxa.records import Node
from doxa.text import quote
from doxa.tokens import within
from doxa.wire import Remedy

_EARLIER_LEDGERS = 30


def ledger(nodes: Sequence[Node], earlier: Sequence[str]) -> str:
    """One line for every block of a segment. It is archived, and leads on to the ledgers before it."""
    lines = [f"Earlier ledgers, oldest first: {' '.join(earlier[-_EARLIER_LEDGERS:])}"] if earlier else []
    for node in nodes:
        for piece in node.pieces:
            kind = node.role if piece.kind == "text" else f"{piece.kind} {piece.tool}".strip()
            who = "user" if piece.is_request else kind
            about = piece.subject if piece.kind == "call" and piece.subject else piece.gist
            lines.append(f"{piece.block} {who}{' (failed)' if piece.failed else ''}: {quote(about, 80)}")
    return "\n".join(lines)


def _last_results(nodes: Sequence[Node], budget: int) -> str:
    """The results of the newest reply, where that is too large to stay."""
    last = takewhile(lambda node: node.role != "assistant", reversed(nodes))
    results = [piece for node in reversed(list(last)) for piece in node.pieces if piece.kind == "output"]
    lines = [f"- {piece.tool} {quote(piece.subject, 70)} → {piece.block} {quote(piece.gist, 200)}" for piece in results]
    return "\n".join(within(lines, budget))


_RECEIPT_TOKENS = 80


def _carried_places(nodes: Sequence[Node], lasting: list[int], start: int, budget: int) -> list[int]:
    """The messages before `start` that stay, since those at `lasting` change the provider's tools or settings.

    Past the budget the oldest go, and of equal ones the last stays.
    """
    places: set[int] = set()
    seen = set()
    for place in reversed(lasting):
        if place in places or place >= start:
            continue
        change = tuple((piece.gist, piece.chars) for piece in nodes[place].pieces if piece.lasts)
        group = [place] if nodes[place].role == "system" else _reply_with_results(nodes, place, start)
        pieces = [piece for member in group for piece in nodes[member].pieces if piece.kind != "reasoning"]
        cost = sum(min(p.tokens, _RECEIPT_TOKENS) if p.kind == "output" else p.tokens for p in pieces)
        if cost <= budget and (not change or change not in seen):
            budget -= cost
            places.update(group)
            seen.add(change)
    return sorted(places)


def _reply_with_results(nodes: Sequence[Node], place: int, start: int) -> range:
    """A provider takes a call only with its result, and a result only with its call."""
    first, stop = place, place + 1
    for role in ("tool", "assistant"):
        while first > 0 and nodes[first].role in ("tool", role) and nodes[first - 1].role == role:
            first -= 1
    for role in ("assistant", "tool"):
        while stop < start and nodes[stop - 1].role in ("assistant", role) and nodes[stop].role == role:
            stop += 1
    return range(first, stop)


# Shares of the room. Between user turns a step comes a little early, so that it seldom falls inside one.
_EARLY = 0.98
_AFTER_A_STEP = 0.58
_AT_MOST = 0.8
_LEAST_RECENT, _MOST_RECENT = 0.06, 0.25
_USUAL_ESSENTIALS = 0.2
# The likeliest parts of files get this much even where the rest has used up the step's target.
_LEAST_FILES = 0.12
_RECALLED = 0.3
_CARRIED = 0.25
_TABLE_SAMPLE = 0.1
# Where the newest messages leave too little, the essentials are written for these shares of the room.
_SHRINKING = (1, 0.5, 0.2)
# The share of the fresh messages that comes on top of `_AFTER_A_STEP`, and does not push files out.
_FRESH_ON_TOP = 0.3
# A step that the upstream asks for leaves at most this share of the prompt that it refused.
_OF_THE_LAST = 0.75
# The share of the recent messages' room that outputs may take. The others become receipts.
_RECENT_OUTPUTS = 0.7
# A row of receipts helps no next action, so the recent messages hold no more than this many.
_MOST_RECEIPTS = 4

_MOST_FILE_TOKENS = 40_000
_CHARS_A_TOKEN = 3
_LEAST_CUT = 130
_LEAST_TABLE_SAMPLE = 250


def needs_step(layout: Layout, budget: Budget) -> bool:
    size = layout.weighted_size(budget.fresh_weight)
    if size > budget.room:
        return True
    if layout.nodes[-1].role != "user" or size <= budget.room * _EARLY:
        return False
    return layout.cost(0, next(layout.boundaries(), 0)) > budget.room * (1 - _AFTER_A_STEP) / 2


@dataclass(kw_only=True)
class Step:
    before: Layout
    budget: Budget
    # The name of the recall tool, or nothing where the model has none.
    recall: str
    memory: WorkingMemory
    # Gives the handoff for a prompt, but for the files in use.
    handoff: Callable[[Frame], list[Section]]
    read: Reader
    # A text -> that text as the archive has it.
    redact: Callable[[str], str]

    def __post_init__(self) -> None:
        self.nodes, self.room = self.before.nodes, self.budget.room
        self.boundaries = list(self.before.boundaries()) or [self.before.start]
        self.fresh = self.boundaries[0]
        self.masks = dict(self.before.view.masks)
        self.lasting = [place for place, node in enumerate(self.nodes) if is_carried(node)]

    def run(self, must_shrink: bool) -> View:
        """Without `must_shrink`, a prompt that is small enough keeps its messages, and only loses their reasoning."""
        if not must_shrink and not self.before.start and (whole := self._draft(0, 1)).size() <= self._target():
            return whole.view
        for start, share, may_cut in self._attempts():
            layout = self._draft(start, share)
            if not self._fits(layout) and may_cut:
                layout = self._cut_to_fit(layout)
            if self._fits(layout):
                return self._with_files(layout, must_shrink)
        limits = self.budget
        raise WindowError(
            f"The system prompt and tools take about {limits.fixed} of the window's {limits.window} tokens, which "
            "leaves too little for the request and a reply. Give the engine and --window more, or use fewer tools."
        )

    def _attempts(self) -> Iterator[tuple[int, float, bool]]:
        """The first live message, the essentials' share, and whether outputs may be cut. The mildest come first."""
        recent = self._room_for_recent()
        self._mask_old_outputs(recent * _RECENT_OUTPUTS)
        if (start := self._first_recent(recent)) < self.fresh:
            yield start, 1, False
        # The model's own words are never cut: where they are too bulky, they leave with their results.
        is_reply = 0 < self.fresh < len(self.nodes) and self.nodes[self.fresh].role == "assistant"
        for share in _SHRINKING:
            yield self.fresh, share, True
            if is_reply:
                yield len(self.nodes), share, False

    def _target(self) -> float:
        """The prompt's size after the step. Large results come in a row, so there stays room for another."""
        results = [piece for node in self.nodes[self.fresh :] for piece in node.pieces if piece.kind == "output"]
        another = max((piece.tokens for piece in results), default=0) * self.budget.fresh_weight * 1.1
        usual = self.room * _AFTER_A_STEP + self.before.cost(self.fresh) * _FRESH_ON_TOP
        return min(usual, self.room * _AT_MOST, max(self.room - another, self.room / 2))

    def _room_for_recent(self) -> float:
        """Recent messages get a small share, and more where there is little text of files to fill the room."""
        free = self._target() - self.before.cost(self.fresh) - self.room * _USUAL_ESSENTIALS
        chars = sum(len(file.text.joined) for file in self.memory.files.with_text)
        files = min(chars // _CHARS_A_TOKEN, _MOST_FILE_TOKENS)
        return min(max(free - files, self.room * _LEAST_RECENT), self.room * _MOST_RECENT, free)

    def _mask_old_outputs(self, left: float) -> None:
        just_recalled = self.boundaries[min(2, len(self.boundaries) - 1)]
        for place in range(self.fresh - 1, self.before.start - 1, -1):
            node = self.nodes[place]
            for piece in reversed(node.pieces):
                if node.role == "assistant" or not (piece.call_id or piece.is_output):
                    continue
                cost = self.before.piece_cost(piece)
                is_wanted = piece.action == "memory" and place >= just_recalled and cost <= self.room * _RECALLED
                if cost <= left:
                    left -= cost
                elif not is_wanted and (mask := cuts.receipt_for(piece, self.recall)):
                    self.masks[piece.block] = mask

    def _first_recent(self, left: float) -> int:
        """What the model has just recalled is not taken from it at once."""
        layout, start, receipts = self._laid_out(self.before.start, ()), self.fresh, 0
        latest = (piece for node in self.nodes[-6 : self.fresh] for piece in node.pieces)
        left += min(sum(layout.piece_cost(p) for p in latest if p.action == "memory"), self.room * _RECALLED)
        for boundary in filter(None, self.boundaries[1:]):
            left -= layout.cost(boundary, start)
            receipts += sum(piece.block in self.masks for node in self.nodes[boundary:start] for piece in node.pieces)
            if left < 0 or receipts > _MOST_RECEIPTS:
                break
            start = boundary
        return start

    def _frame(self, start: int) -> Frame:
        return Frame(start=start, masked=self.masks, recall=self.recall, redact=self.redact)

    def _draft(self, start: int, share: float) -> Layout:
        room, earlier = int(self.room * share), self.before.view.keys
        frame = structs.replace(self._frame(start), room=room, earlier=earlier, earlier_start=self.before.start)
        sections = self.handoff(frame)
        if start == len(self.nodes):
            results = _last_results(self.nodes, room // 4)
            sections.append(Section.of("last call", f"{wording.LAST_CALL}\n{results}"))
        return self._laid_out(start, tuple(sections))

    def _laid_out(self, start: int, handoff: tuple[Section, ...]) -> Layout:
        old, nodes = self.before.view, self.nodes
        carried = _carried_places(nodes, self.lasting, start, int(self.room * _CARRIED))
        masks = dict(self.masks)
        for piece in (piece for place in carried for piece in nodes[place].pieces if piece.kind == "output"):
            masks |= {piece.block: mask} if (mask := cuts.receipt_for(piece, self.recall)) else {}
        shown = {piece.block for place in (*carried, *range(start, len(nodes))) for piece in nodes[place].pieces}
        turn = max((place for place in range(start, len(nodes)) if nodes[place].role == "user"), default=start - 1)
        last_without_reasoning = len(nodes) - 1 if old.remedy == Remedy.DROP else turn
        view = structs.replace(
            old,
            gone=nodes[start - 1].mark if start else b"",
            basis=nodes[start - 1].said if start else b"",
            handoff=handoff,
            carried=tuple(nodes[place].mark for place in carried),
            masks={block: mask for block, mask in masks.items() if block in shown},
            reasoning_gone=nodes[last_without_reasoning].mark if last_without_reasoning >= 0 else b"",
            notes={node.mark: old.notes[node.mark] for node in nodes[self.fresh :] if node.mark in old.notes},
            ledgers=old.ledgers if start else (),
            tools=bool(self.recall),
            steps=old.steps + 1,
        )
        return Layout(nodes, self.before.places, view)

    def _fits(self, layout: Layout) -> bool:
        return layout.weighted_size(self.budget.fresh_weight) <= self.room

    def _cut_to_fit(self, layout: Layout) -> Layout:
        """Cut the largest outputs and user texts to one size, which leaves room for the turns that follow."""
        pieces = {
            (place, number): piece
            for place in range(layout.start, len(self.nodes))
            for number, piece in enumerate(self.nodes[place].pieces)
            if self.nodes[place].role != "assistant" and not piece.fixed
        }
        costs = [layout.piece_cost(piece) for piece in pieces.values()]
        rest, weight = layout.size() - sum(costs), self.budget.fresh_weight
        free = (self.room - rest - (weight - 1) * (layout.cost() - sum(costs))) / weight
        level = cuts.water_level(costs, max(min(self.room * _AT_MOST - rest, free), free * 0.6))
        if level < _LEAST_CUT:
            level = cuts.water_level(costs, free)
        masks: dict[str, Mask] = {}
        for ((place, number), piece), cost in zip(pieces.items(), costs, strict=True):
            if cost > level and piece.kind in ("text", "output"):
                # A table's rows come by lookup. More of them than show its form are only neighbours to misread.
                size = min(level, max(_LEAST_TABLE_SAMPLE, int(self.room * _TABLE_SAMPLE))) if piece.shape else level
                text = self.read(place)[number]
                masks[piece.block] = cuts.cut(piece, text, size, self.recall, self.redact)
            elif cost > level and (mask := cuts.receipt_for(piece, self.recall)):
                masks[piece.block] = mask
        return layout.with_view(structs.replace(layout.view, masks=layout.view.masks | masks))

    def _with_files(self, layout: Layout, must_shrink: bool) -> View:
        """Files fill the prompt up to its target. The likeliest parts may pass it, while two exchanges still fit."""
        view, size = layout.view, layout.size()
        ceiling = self.before.size() * _OF_THE_LAST if must_shrink else self.room * _AT_MOST
        free = self.room - layout.weighted_size(self.budget.fresh_weight)
        most = min(ceiling - size, free, _MOST_FILE_TOKENS)
        usual = min(self._target() - size, most)
        mean_exchange = self.before.cost() / len(self.boundaries)
        for_likeliest = max(usual, min(self.room * _LEAST_FILES, self.room - size - 2 * mean_exchange, most))
        frame = structs.replace(self._frame(layout.start), masked=view.masks)
        files = files_in_use.item(self.memory, frame, int(usual), overdraft=int(for_likeliest - usual))
        is_added = bool(files.tokens) and layout.start > 0 and files.tokens <= for_likeliest
        return structs.replace(view, handoff=(*view.handoff, *render([files]))) if is_added else view
