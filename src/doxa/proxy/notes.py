"""Notes for the newest message: what the model should know now, and would not ask for."""

import re
import time
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import structs

from doxa import tokens
from doxa.archive.trails import Trail
from doxa.clients import habits
from doxa.clients.messages import typed
from doxa.clients.outputs import is_unchanged_stub
from doxa.context.items import Item, Occasion
from doxa.context.render import text_of
from doxa.context.select import BUDGETS, tell
from doxa.context.turns import occasion_of_result
from doxa.context.working import files_in_use
from doxa.context.working.memory import Reader
from doxa.context.working.pastes import bearing_on_its_question
from doxa.context.working.records import Frame
from doxa.excerpts.findings import proposals
from doxa.proxy import wording
from doxa.proxy.records import Inquiry
from doxa.proxy.table_notes import ThreadTables
from doxa.proxy.window.view import Asked, Budget, Layout, View
from doxa.records import Block, Part, Piece
from doxa.search import autorecall
from doxa.store import blocks, subjects, threads
from doxa.store.nodes import blocks_of
from doxa.text import quote

# The note comes once the prompt has passed this share of its room, and needs this many tokens with its answer.
ASKING_SHARE = 0.8
_NOTE_TOKENS = 160
CATCHING_UP_SECONDS = 1
# After so many notes in a row that brought no write, the next waits for so many steps.
_PATIENCE, _PAUSE_STEPS = 2, 20

# Shares of the room.
_NOTE = 0.08
_UNCHANGED_FILE = 0.45
_LEAST_NOTE, _MOST_NOTE = 220, 900
_PAGED, _LEAST_PAGED, _MOST_PAGED = 0.12, 150, 4000
_LINE_NUMBER = re.compile(f"^{habits.LINE_NUMBER}", re.MULTILINE)


def _is_time_to_ask(layout: Layout, budget: Budget, version: int) -> bool:
    """Models seldom write to memory by themselves, so shortly before a step a note asks them to, once."""
    view, size = layout.view, layout.weighted_size(budget.fresh_weight)
    if not view.tools or not budget.room * ASKING_SHARE <= size <= budget.room - _NOTE_TOKENS:
        return False
    if view.asked is None:
        return True
    wait = _PAUSE_STEPS if _unanswered(view.asked, version) >= _PATIENCE else 1
    return view.steps >= view.asked.step + wait


def _unanswered(asked: Asked | None, version: int) -> int:
    return asked.unanswered + 1 if asked and version <= asked.version else 0


class Notes:
    """`since` is the place of the first message that no earlier prompt held. Only these may get notes."""

    def __init__(self, inquiry: Inquiry, trail: Trail, layout: Layout, since: int, budget: Budget) -> None:
        self._inquiry, self._space, self._trail = inquiry, inquiry.space, trail
        self._layout, self._budget = layout, budget
        self._tables = ThreadTables(inquiry.space, trail, inquiry.caches.tables)
        nodes = layout.nodes
        # Only the last reply and what follows it are news, also in a history that doxa sees for the first time.
        end = max((p + 1 for p in range(since, len(nodes)) if nodes[p].role == "assistant"), default=since)
        start = end
        while start > since and nodes[start - 1].role == "assistant":
            start -= 1
        self._fresh = range(end, len(nodes))
        self._reply = [p for node in nodes[start:end] for p in node.pieces if p.kind == "text"]
        self._reply_keys = [node.key for node in nodes[start:end]]
        self._asked = [p for node in nodes[end:] for p in node.pieces if p.is_request]
        self._share = max(_LEAST_NOTE, min(int(budget.room * _NOTE), _MOST_NOTE))

    def add(self, told: int, question_for_model: str) -> View:
        """`question_for_model` asks it to write to memory, if it may be asked."""
        view, nodes = self._layout.view, self._layout.nodes
        with_text = (p for p in self._fresh if any(piece.kind in ("text", "output") for piece in nodes[p].pieces))
        open_places = [p for p in with_text if nodes[p].role != "system"]
        if not open_places:
            return view
        notes: dict[int, list[str]] = {place: list(self._unchanged_files(place)) for place in open_places}
        with self._space.db.read() as tx:
            version = self._space.beliefs.version() if view.tools else view.beliefs
            may_be_ruled_out = bool(version) or not view.tools
            reply = self._text(self._reply) if may_be_ruled_out or self._trail.tables else ""
            question = typed(self._text(self._asked))
            # A space's only thread has all else in its working memory.
            has_earlier = view.tools and (len(threads.latest(tx, self._space.name, 2)) > 1 or proposals(question))
        rows, ruled_out = self._exact_rows(question), self._ruled_out(reply) if may_be_ruled_out else ""
        earlier = self._earlier(question, ruled_out) if has_earlier and not rows else ""
        notes[open_places[-1]] += [
            self._news(max(view.beliefs, told), version),
            ruled_out,
            self._misquotes(reply),
            "" if rows else self._from_the_cut() or self._evidence(question, earlier),
            earlier,
            rows,
        ]
        if question_for_model and _is_time_to_ask(self._layout, self._budget, version):
            notes[open_places[-1]].append(question_for_model)
            asked = Asked(step=view.steps, version=version, unanswered=_unanswered(view.asked, version))
            view = structs.replace(view, asked=asked)
        view = structs.replace(view, beliefs=version)
        # The other notes have the first right to the room, and may hold the same lines.
        notes[open_places[-1]].append(self._files(self._with_notes(view, notes)))
        return self._with_notes(view, notes)

    def _with_notes(self, view: View, notes: dict[int, list[str]]) -> View:
        """A message that has left the prompt whole has its notes in the handoff."""
        added: dict[bytes, str] = {}
        for place, texts in notes.items():
            mark = self._layout.nodes[place].mark if place >= self._layout.start else view.gone
            added[mark] = "\n".join(filter(None, [added.get(mark), *texts]))
        return structs.replace(view, notes=view.notes | {mark: text for mark, text in added.items() if text})

    def _text(self, pieces: list[Piece]) -> str:
        """From the store, so a note never repeats a secret."""
        found = self._space.read(blocks.get, [piece.block for piece in pieces]) if pieces else {}
        return "\n".join(found[piece.block].text for piece in pieces if piece.block in found)

    def _files(self, view: View) -> str:
        """Pages in the parts of files that the newest messages name. Only into free room: it is never worth a step."""
        if not view.gone:
            return ""
        layout, budget = self._layout.with_view(view), self._budget
        free = (budget.room - layout.weighted_size(budget.fresh_weight)) / budget.fresh_weight
        size = int(min(budget.room * _PAGED, _MOST_PAGED, free - _LEAST_PAGED))
        if size < _LEAST_PAGED or not (wanted := files_in_use.wanted_now(self._inquiry.working_memory(self._trail))):
            return ""
        frame = Frame(start=layout.start, masked=view.masks, recall="", redact=self._space.archive.redact)
        shown = _shown_lines(layout, partial(self._inquiry.texts, self._trail))
        return files_in_use.paged_in(wanted, frame, shown, size)

    def _news(self, seen: int, version: int) -> str:
        text = self._space.beliefs.news(seen, self._share) if version > seen else ""
        return wording.news(text) if text else ""

    def _ruled_out(self, reply: str) -> str:
        """A client may drop a reply's reasoning, so that is taken from the reply as it was archived."""
        with self._space.db.read() as tx:
            archived = blocks.get(tx, self._space.name, blocks_of(tx, self._space.name, self._reply_keys))
        said = "\n".join([reply, *(block.text for block in archived.values() if block.kind == "reasoning")]).strip()
        claims = self._space.beliefs.proposed_again(said) if said else []
        return wording.ruled_out(self._within_share(claim.line for claim in claims)) if claims else ""

    def _exact_rows(self, question: str) -> str:
        lines = self._tables.exact_rows(question) if question else []
        return wording.exact_rows(self._within_share(lines)) if lines else ""

    def _misquotes(self, reply: str) -> str:
        lines = self._tables.misquoted_rows(reply, self._previous_question) if reply else []
        return wording.misquoted(self._within_share(lines)) if lines else ""

    def _previous_question(self) -> str:
        earlier = reversed(self._layout.nodes[: self._fresh.start])
        last = next((asked for node in earlier if (asked := [p for p in node.pieces if p.is_request])), [])
        return typed(self._text(last))

    def _from_the_cut(self) -> str:
        """Where a long paste had to be cut, the sentences of its middle that its own question asks about."""
        quotes = []
        for piece in self._asked:
            if (mask := self._layout.view.masks.get(piece.block)) and not piece.shape:
                found = bearing_on_its_question(self._text([piece]), mask.head, mask.tail)
                quotes += [f"{piece.block} {sentence}" for sentence in found]
        return wording.evidence(self._within_share(quotes)) if quotes else ""

    def _earlier(self, question: str, warning: str) -> str:
        """What a hook would say to the new messages. `warning` may have said some of it."""
        thread, view = self._trail.thread, self._layout.view
        if question:
            self._space.catch_up(time.monotonic() + CATCHING_UP_SECONDS)
        occasions = [Occasion(kind="prompt", thread=thread, text=question)] if question else self._results()
        notes = "\n".join([*view.notes.values(), warning])
        shown, items = "\n".join([*(section.text for section in view.handoff), notes]), list[Item]()
        for occasion in occasions:
            items = items or tell(self._space, occasion, min(BUDGETS[occasion.kind], self._share), shown)
        return wording.earlier(text) if (text := text_of(item for item in items if item.text not in notes)) else ""

    def _results(self) -> list[Occasion]:
        """Those of the calls that may have failed, or have changed a file."""
        nodes = self._layout.nodes
        outputs = [p for node in nodes[self._fresh.start :] for p in node.pieces if p.kind == "output"]
        wanted = [piece.block for piece in outputs if piece.action not in ("read", "memory")]
        found = self._space.read(blocks.get, wanted).values()
        calls = self._space.read(blocks.get, [output.call for output in found])
        return [
            occasion_of_result(
                self._trail.thread,
                Part("call", call.text, tool=call.tool),
                Part("output", output.text, failed=output.failed),
            )
            for output in found
            if (call := calls.get(output.call))
        ]

    def _evidence(self, question: str, earlier: str) -> str:
        """Where `earlier` tells of other threads, only this thread's."""
        if not question:
            return ""
        view, shown = self._layout.view, self._layout.whole_blocks()
        added = "\n".join([*(section.text for section in view.handoff), *view.notes.values()])
        if view.gone:
            said = (words.quote for words in self._inquiry.working_memory(self._trail).story.words)
            shown |= {words.source.block for words in said if words.text in added} | {kept.block for kept in view.kept}
        found = autorecall.evidence(self._space.index, question, self._trail.thread.id, shown, self._share)
        found = [hit for hit in found if not earlier or hit.thread == self._trail.thread.id]
        hits = [hit for hit in found if not all(line in added for line in hit.passage.split("\n"))]
        quotes = [
            " ".join(filter(None, (h.id, quote(h.source or h.speaker, 120), h.notice))) + f"\n{h.passage}" for h in hits
        ]
        return wording.evidence(quotes) if quotes else ""

    def _unchanged_files(self, place: int) -> Iterator[str]:
        for piece in self._layout.nodes[place].pieces:
            if piece.kind == "output" and piece.subject and is_unchanged_stub(piece.gist):
                read = self._last_version(piece.subject)
                if read and read.id not in self._layout.whole_blocks() and not self._is_in_handoff(piece.subject):
                    end = tokens.head(read.readable, int(self._budget.room * _UNCHANGED_FILE))
                    yield wording.unchanged(read.id, read.readable[:end], end < len(read.readable))

    def _is_in_handoff(self, path: str) -> bool:
        file = self._inquiry.working_memory(self._trail).files.find(path)
        return bool(file and file.text.runs and any(file.text.joined in s.text for s in self._layout.view.handoff))

    def _last_version(self, path: str) -> Block | None:
        versions = [block for block in self._space.read(subjects.of_path, path) if block.action in ("read", "write")]
        own = [block for block in versions if block.thread == self._trail.thread.id]
        return (own or versions)[-1] if versions else None

    def _within_share(self, lines: Iterable[str]) -> list[str]:
        kept, left = [], self._share
        for line in lines:
            if left < 20:
                break
            end = tokens.head(line, left)
            kept.append(line if end == len(line) else line[:end] + "… (cut)")
            left -= tokens.estimate(line[:end])
        return kept


def _shown_lines(layout: Layout, read: Reader) -> set[str]:
    """What the prompt shows beside its whole messages: the handoff, the notes, and what is left of cuts."""
    view = layout.view
    texts = list(view.notes.values())
    for place in range(layout.start, len(layout.nodes)):
        for number, piece in enumerate(layout.nodes[place].pieces):
            if (mask := view.masks.get(piece.block)) and mask.head:
                texts.append(_LINE_NUMBER.sub("", mask.apply(read(place)[number])))
    return set("\n".join(texts).split("\n")).union(*(section.lines for section in view.handoff))
