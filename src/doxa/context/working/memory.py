"""Follows a thread message by message, and tells each part of the working memory what concerns it."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field

from msgspec import structs

from doxa.clients import messages, plans
from doxa.clients.actions import Call
from doxa.clients.calls import fenced_command, read_call
from doxa.clients.messages import Span
from doxa.clients.outputs import has_failed
from doxa.context.working.checks import Checks
from doxa.context.working.files import Files
from doxa.context.working.names import Names
from doxa.context.working.plan import Plan
from doxa.context.working.records import Outcome, Quote, Source
from doxa.context.working.setup import Setup
from doxa.context.working.story import Story
from doxa.records import Node

# A message's place -> the texts of its parts, as the client sent them.
Reader = Callable[[int], Sequence[str]]
# An agent with no tools has no call ids, so its one open command goes by this.
_FENCED = "fenced"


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
            if piece.kind == "output" or piece.voice == "output":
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
            if span.nature == "typed":
                self.story.note_words(stretch)
                self.names.note_prose(stretch)
            elif span.nature == "setup":
                self.setup.note(stretch, span.kind, span.rank)
                self.files.note_setup(stretch.text)
            elif span.nature == "passing":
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
        if failed and (said := messages.words_in_refusal(result.text)):
            self.story.note_words(_stretch(result, said), lead="turning down a call")
            self.story.note_call()
        elif call.purpose == "question" and not failed:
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
