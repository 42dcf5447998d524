"""Follows a thread message by message, and tells each part of the working memory what concerns it."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field

from msgspec import structs

from doxa.clients import messages, plans
from doxa.clients.actions import Call
from doxa.clients.calls import fenced_command, is_clients_own, read_call
from doxa.clients.messages import Span
from doxa.clients.outputs import has_failed
from doxa.context import wording
from doxa.context.items import Item
from doxa.context.working.checks import Checks
from doxa.context.working.files import Files, Names
from doxa.context.working.plan import Plan
from doxa.context.working.records import Frame, Outcome, Quote, Source
from doxa.context.working.setup import Setup
from doxa.context.working.story import Story
from doxa.records import Node

# A message's place -> the texts of its parts, as the client sent them.
Reader = Callable[[int], Sequence[str]]
# An agent with no tools has no call ids, so its one open command goes by this.
_FENCED = "fenced"
# The most that each part may take, as a share of the room and in tokens. Most take far less.
_SETUP = 0.33, 30_000
_WORDS = 0.4, 20_000
_TASK = 0.15, 10_000
_PLAN = 0.08, 2000
_WRITTEN_PLAN = 0.1, 4000
_FINDINGS = 0.125, 8000
_LAST_REPLY = 0.03, 1500
_FAILURES = 0.03, 1500
_CHANGED_FILES = 0.04, 2000
# The most that they take together, and the least that a part gets in a small window.
_ALL = 0.7
_LEAST_SHARE, _LEAST_TOKENS = 0.08, 250


@dataclass
class WorkingMemory:
    """A pure function of the messages that it has followed. Once `after` has given one out, it never changes."""

    nodes: Sequence[Node] = ()
    # How many replies have begun.
    turn: int = 0
    setup: Setup = field(default_factory=Setup)
    story: Story = field(default_factory=Story)
    plan: Plan = field(default_factory=Plan)
    checks: Checks = field(default_factory=Checks)
    files: Files = field(default_factory=Files)
    names: Names = field(default_factory=Names)
    _open_calls: dict[str, tuple[Call, Source]] = field(default_factory=dict)

    def leads_to(self, nodes: Sequence[Node]) -> bool:
        count = len(self.nodes)
        # Paths that share a node's very record share all before it.
        is_shared = 0 < count <= len(nodes) and nodes[count - 1] is self.nodes[-1]
        return is_shared or list(self.nodes) == list(nodes[:count])

    def after(self, nodes: Sequence[Node], read: Reader) -> "WorkingMemory":
        """The working memory of a longer path, which this one `leads_to`."""
        if len(nodes) == len(self.nodes):
            return self
        later = self._copy()
        later.nodes = nodes
        for place in range(len(self.nodes), len(nodes)):
            later._follow(place, read(place))
        return later

    def items(self, frame: Frame) -> list[Item]:
        """What must outlive any step. The parts that seldom change come first, and so stay in the engine's cache."""
        room, left = frame.room, int(frame.room * _ALL)

        def share(limit: tuple[float, int]) -> int:
            return max(0, int(min(max(room * limit[0], min(room * _LEAST_SHARE, _LEAST_TOKENS)), limit[1], left)))

        def take(*items: Item) -> tuple[Item, ...]:
            nonlocal left
            left -= sum(item.tokens for item in items)
            return items

        opening = take(Item.for_window("opening", wording.opening(frame.recall)))
        setup = take(self.setup.item(frame, share(_SETUP)))
        plan = take(self.plan.item(frame, share(_PLAN)))
        changed = take(self.files.item(frame, share(_CHANGED_FILES)))
        failures = take(self.checks.item(frame, share(_FAILURES), self.turn))
        words = self.story.word_items(frame, share(_WORDS), share(_TASK))
        story = take(*words, *self.story.finding_items(frame, share(_FINDINGS), self.turn))
        written_plan = take(self.plan.written_item(frame, share(_WRITTEN_PLAN)))
        last_reply = take(self.story.last_reply_item(frame, share(_LAST_REPLY)))
        return [*opening, *setup, *story, *last_reply, *written_plan, *plan, *changed, *failures]

    def _copy(self) -> "WorkingMemory":
        """Each part keeps frozen values in lists and dicts of its own, so copying those is enough."""
        twin = copy(self)
        twin._open_calls = dict(self._open_calls)
        for name in ("setup", "story", "plan", "checks", "files", "names"):
            part = getattr(self, name)
            setattr(twin, name, type(part)(**{key: copy(value) for key, value in vars(part).items()}))
        return twin

    def _follow(self, place: int, texts: Sequence[str]) -> None:
        node = self.nodes[place]
        if node.role == "assistant" and (place == 0 or self.nodes[place - 1].role != "assistant"):
            self.turn += 1
            self._open_calls.clear()
        quotes = [
            Quote(source=Source(place=place, mark=node.mark, piece=piece, turn=self.turn), text=text)
            for piece, text in zip(node.pieces, texts, strict=True)
            if not piece.forgotten
        ]
        results: dict[str, Quote] = {}
        for quote in quotes:
            piece = quote.source.piece
            if piece.is_output:
                call_id = piece.call_id if piece.kind == "output" else _FENCED
                earlier = results.get(call_id)
                results[call_id] = structs.replace(quote, text=f"{earlier.text}\n{quote.text}") if earlier else quote
        for call_id, result in results.items():
            self._result(call_id, result)
        for quote in quotes:
            piece = quote.source.piece
            if node.role == "assistant":
                self._reply(quote)
            elif piece.kind == "text" and not is_carried(node):
                self._message(quote, is_system=node.role == "system")
            elif piece.kind == "image" and not piece.call_id:
                self.story.note_image(quote.source)

    def _reply(self, quote: Quote) -> None:
        source, piece = quote.source, quote.source.piece
        if piece.kind == "call" and piece.action != "memory":
            call = read_call(piece.tool, quote.text)
            self._open_calls[piece.call_id] = call, source
            self.names.note_call(call, source)
            self.story.note_call()
        elif piece.kind == "reasoning":
            self.story.note_reasoning(quote)
        elif piece.kind == "text":
            self.story.note_reply(quote)
            self.plan.note_reply(quote)
            self.names.note_prose(quote)
            if command := fenced_command(quote.text):
                self._open_calls[_FENCED] = command, source

    def _message(self, quote: Quote, is_system: bool) -> None:
        for span in messages.spans(quote.text, is_system):
            stretch = _stretch(quote, span)
            if span.nature == "typed" and (quote.source.piece.is_request or is_system):
                self.story.note_words(stretch, lead="while you were at work" if is_system else "")
                self.names.note_prose(stretch)
            elif span.nature in ("typed", "summary"):
                # A command's body or a summary sets the task, though the user did not type it.
                self.setup.note(stretch, messages.kind_by_opening(stretch.text), rank=0)
            elif span.nature == "setup":
                self.setup.note(stretch, span.kind, span.rank)
                self.files.note_setup(stretch.text)
            elif span.nature in ("passing", "report"):
                self.plan.note_notice(stretch.text)
                self.files.note_notice(stretch)

    def _result(self, call_id: str, result: Quote) -> None:
        if call_id not in self._open_calls:
            return
        call, called = self._open_calls.pop(call_id)
        failed = result.source.piece.failed or has_failed(call.action, result.text)
        outcome = Outcome(call=call, called=called, output=result.text, answered=result.source, failed=failed)
        if finished := self.plan.note(outcome):
            self.checks.note(finished)
        self.files.note(outcome)
        self.names.note_output(outcome)
        is_trusted = is_clients_own(called.piece.tool)
        if failed and is_trusted and (said := messages.words_in_refusal(result.text)):
            self.story.note_words(_stretch(result, said), lead="turning down a call")
            self.story.note_call()
        elif call.purpose == "question" and is_trusted and not failed:
            answers = Quote(source=result.source, text=plans.answered(call, result.text))
            self.story.note_words(answers, lead="answering you", is_verbatim=False)
        elif call.purpose == "submit plan" and not failed:
            self.setup.end("mode")
        spans = messages.spans(result.text, False) if call.purpose == "skill" else messages.spans_in_output(result.text)
        for span in spans:
            if span.nature == "setup" or (span.nature == "typed" and call.purpose != "skill"):
                self.setup.note(_stretch(result, span), span.kind or result.source.block, span.rank)


def is_carried(node: Node) -> bool:
    """Whether a message changes the provider's tools or settings, and so stays in the prompt as it is."""
    return any(piece.lasts for piece in node.pieces) or (node.role == "system" and not node.pieces)


def _stretch(quote: Quote, span: Span) -> Quote:
    return Quote(source=quote.source, text=quote.text[span.start : span.stop], start=span.start)
