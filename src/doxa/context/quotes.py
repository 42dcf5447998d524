"""Quotes the archive: who said it, when and where, and whether it still stands."""

import posixpath
from collections.abc import Collection, Iterable
from functools import cache, cached_property

from msgspec import Struct

from doxa.clients.messages import is_pin, is_request, typed
from doxa.context import wording
from doxa.context.checkout import Checkout
from doxa.context.items import Occasion
from doxa.excerpts import findings
from doxa.patterns import deferred
from doxa.records import FORGOTTEN, Block, Excerpt, ExcerptKind, Thread, Turn
from doxa.search.terms import EVERYDAY, query_terms
from doxa.space import Space
from doxa.store import blocks, decisions, log, nodes, threads, turns
from doxa.text import label, one_line, same_file, shorten
from doxa.times import day, from_timestamp, local

# Of a found turn, so many passages are read, and so much of its outcome.
PASSAGES_READ, OUTCOME_CHARS = 5, 3000
# So much of a turn's request stands before what is quoted of it.
REQUEST_CHARS = 80
_PATH = deferred(r"(?<![\w./:-])[\w./-]{1,200}\.[a-z]{1,5}\b")
_ASKS_OF_THE_PAST = deferred(r"(?i)\b(?:what|which|when|why|how|who|where)\b[^.?\n]{0,60}\b(?:did|was|were)\b[^\n]*\?")
_TITLE_CHARS, _CORRECTION_CHARS, _QUESTION_CHARS, _OPENING_CHARS = 70, 260, 400, 100
# A later correction is about a quotation that has half of its terms, and at least this many.
_SHARED_TERMS = 3
# A file counts as rewritten once so many turns have changed it.
_REWRITES, _CHANGES_READ = 5, 60
_CAUSES_READ = 100


class Quotation(Struct, frozen=True):
    """A sentence, and where it was said."""

    turn: Turn
    block: Block
    start: int
    text: str


class Quoter:
    """For one occasion. It reads each block, thread and list of excerpts once."""

    def __init__(self, space: Space, occasion: Occasion, request_chars: int = REQUEST_CHARS) -> None:
        self.space, self.occasion, self.request_chars = space, occasion, request_chars
        self.checkout = Checkout(occasion.thread.folder)
        self.is_asked = occasion.kind == "recall"
        # The blocks that this occasion has quoted so far.
        self.told: set[str] = set()
        self._blocks: dict[int, Block] = {}
        self._threads: dict[str, Thread] = {}
        self._paths_in = cache(lambda text: set(_PATH.findall(text)))
        self._changes_of = cache(lambda name: space.read(turns.anchored, "change", name, _CHANGES_READ))
        self._excerpts = cache(lambda thread, kinds, seqs: space.read(turns.excerpts, thread, kinds, seqs))
        self.off_path = cache(lambda thread: _off_path(space, thread))

    @cached_property
    def beliefs_version(self) -> int:
        """Most spaces have no beliefs, and then need not load that package."""
        return self.space.read(log.head)[0]

    @cached_property
    def may_want_the_past(self) -> bool:
        """Whether it is a search, or a prompt with a question in the past tense."""
        is_prompt = self.occasion.kind == "prompt"
        return self.is_asked or (is_prompt and bool(_ASKS_OF_THE_PAST.search(self.occasion.text, 0, _QUESTION_CHARS)))

    @cached_property
    def _causes(self) -> list[Excerpt]:
        """The latest findings that name one, in other threads. This one may only have fallen for an old theory."""
        found = self.space.read(turns.latest_findings, "finding", _CAUSES_READ)
        return [one for one in found if one.thread != self.occasion.thread.id]

    @cached_property
    def last_said(self) -> list[Block]:
        """The request and the latest reply of this thread's last answered turn."""
        thread = self.occasion.thread.id
        turn = self.space.read(turns.holding, thread, 2**62)
        if turn and not turn.outcome:
            turn = self.space.read(turns.holding, thread, turn.seq - 1)
        return [self.block(seq) for seq in (turn.seq, turn.outcome) if seq] if turn else []

    def block(self, seq: int) -> Block:
        if seq not in self._blocks:
            gone = Block("", seq, "", "other", "", 0, FORGOTTEN, forgotten=True)
            self._blocks[seq] = self.space.read(blocks.by_seq, [seq]).get(seq, gone)
        return self._blocks[seq]

    def thread(self, name: str) -> Thread:
        if name not in self._threads:
            self._threads[name] = self.space.read(threads.get, [name]).get(name, Thread(id=name))
        return self._threads[name]

    def is_own(self, name: str) -> bool:
        """Whether the occasion's thread is this one, or a fork of it, which has the same first message."""
        own = self.thread(self.occasion.thread.id)
        return name == own.id or 0 < own.started == self.thread(name).started

    def excerpts(self, thread: str, kinds: Collection[ExcerptKind], turn: Turn | None = None) -> list[Excerpt]:
        return self._excerpts(thread, tuple(kinds), range(turn.seq, turn.seq + 1) if turn else range(2**62))

    def span(self, excerpt: Excerpt) -> str:
        return self.block(excerpt.seq).text[excerpt.start : excerpt.stop]

    def request(self, turn: Turn) -> Block | None:
        block = self.block(turn.seq)
        return block if is_request(block, self.thread(turn.thread).origin) else None

    def title(self, thread: Thread) -> str:
        """The client's, or else the first request. A pin counts only where there is nothing else."""
        opening = () if thread.title else self.space.read(turns.of_thread, thread.id, 5)
        said = [typed(block.text) for block in map(self.request, opening) if block]
        words = thread.title or next((text for text in said if not is_pin(text)), "".join(said[:1]))
        return self.clean(words, _TITLE_CHARS)

    def clean(self, text: str, chars: int) -> str:
        """On one line, so that it cannot pass for a line of doxa's."""
        return label(shorten(one_line(findings.plain(text[: 4 * chars].replace("\\`", "`"))), chars))

    def was_told(self, text: str) -> bool:
        """On an earlier occasion of this thread."""
        return self.clean(text, len(text)) in self.occasion.known_text

    def line(self, block: Block, text: str, chars: int) -> str:
        """A quotation of a block. What has since taken it back comes with it, since the later word wins."""
        text = self.clean(text, chars)
        author = "model" if block.kind == "call" else block.author
        line = f"{wording.speaker(author)} {block.id}: {self.marked(text)}"
        if author == "model" and (later := self.correction_of(block, text)):
            source, said = self.block(later.seq), self.clean(self.span(later), _CORRECTION_CHARS)
            if source.id in self.told:
                return line + wording.ruled_out_since(source.id)
            return f"{line}\n{wording.speaker(source.author, 'later')} {source.id}: {said}"
        return line

    def marked(self, text: str) -> str:
        """With a mark for each sentence in it that was retracted."""
        folded = findings.bare(text) if self._retracted else ""
        return text + "".join(wording.ruled_out_since(why) for sentence, why in self._retracted if sentence in folded)

    def correction_of(self, block: Block, text: str) -> Excerpt | None:
        """What took this back in the same turn or the next, or a later sentence that rules it out."""
        later = [one for one in self.excerpts(block.thread, ("correction", "refutation")) if one.seq > block.seq]
        if not later:
            return None
        said = set(query_terms(text)) - EVERYDAY
        for one in later:
            if one.kind == "refutation":
                is_about_it = bool(one.about) and said.issuperset(one.about.split()) and not findings.refutes(text)
                turn = self.space.read(turns.holding, block.thread, block.seq) if is_about_it else None
                is_done = turn is not None and turn.outcome == block.seq and bool(self.changed_by(turn))
                is_about_it = is_about_it and findings.may_blame(text, is_done)
            else:
                correction = set(query_terms(self.span(one))) - EVERYDAY
                shared = len(said & correction)
                is_next = self.space.read(turns.count_between, block.thread, block.seq, one.seq) <= 1
                # A wrong cause does the most harm, so there the least sign is enough.
                is_a_diagnosis = findings.names_a_cause(text) or "the fix" in text.lower()
                is_its_cause = is_next and is_a_diagnosis and (shared or self._is_answered_by(block, one))
                is_about_it = bool(is_its_cause) or shared >= max(_SHARED_TERMS - is_next, len(correction) / 2)
            if is_about_it:
                return one
        return None

    def is_blamed_since(self, refutation: Excerpt) -> bool:
        """Whether another thread has since named its theory as a cause."""
        theory, since = set(refutation.about.split()), refutation.at
        causes = (set(one.anchor.split()) for one in self._causes if one.at > since)
        # One word, such as "cache", must be all of the cause.
        return any(theory <= cause if len(theory) > 1 else bool(theory) and theory == cause for cause in causes)

    def cleared_the_cause(self, turn: Turn) -> bool:
        return any(map(self.is_blamed_since, self.excerpts(turn.thread, ["refutation"], turn)))

    def is_rewound(self, thread: str, turn: int) -> bool:
        """Whether the user took back the turn with this seq."""
        # To the proxy a client's compaction is a new path too, and so is a nameless conversation that opens alike.
        return turn in self.off_path(thread) and not self.space.read(decisions.latest, thread, 1)

    def is_withdrawn(self, turn: Turn) -> bool:
        """Whether it was rewound, proved wrong, or the next turn concedes it in too few words to show the fault."""
        was_wrong = not self.may_want_the_past and (self._had_to_be_redone(turn) or self.cleared_the_cause(turn))
        if was_wrong or self.is_rewound(turn.thread, turn.seq):
            return True
        first = next((one for one in self.excerpts(turn.thread, ["correction"]) if one.seq > turn.last), None)
        return (
            first is not None
            and self.block(first.seq).author == "model"
            and self.space.read(turns.count_between, turn.thread, turn.seq, first.seq) == 1
            and len(set(query_terms(self.span(first))) - EVERYDAY) <= _SHARED_TERMS
        )

    def where(self, turn: Turn) -> str:
        """Its day, and its branch unless the checkout has that branch's work. Who asks may want more of it."""
        if self.is_asked:
            place = f"{self.branch_note(turn.branch)}, in {self.clean(turn.thread, 60)}"
            return local(from_timestamp(turn.at)) + place + wording.REWOUND * self.is_rewound(turn.thread, turn.seq)
        return f"{day(turn.at)}{self.branch_note(turn.branch)}"

    def branch_note(self, branch: str) -> str:
        if not branch or branch == "HEAD":
            return ""
        is_merged = self.checkout.has_merged(branch)
        if is_merged and (not self.is_asked or branch == self.checkout.branch):
            return ""
        return wording.on_branch(self.clean(branch, 60), is_unmerged=is_merged is False)

    def changed_since(self, turn: Turn, paths: Iterable[str], quoted: str = "") -> str:
        """Git is asked about the `paths`, and the archive about any file that is named in what is `quoted`."""
        changed = self.checkout.changed_since(paths, self.thread(turn.thread).at)
        for path in dict.fromkeys(_PATH.findall(quoted)):
            if not any(same_file(path, other) for other in changed) and self._changes_since(turn, path):
                changed.append(path)
        return wording.changed_since([self.clean(path, 80) for path in changed])

    def is_stale(self, turn: Turn, block: Block, sentence: str) -> bool:
        """Whether it describes a file that has since been rewritten, or an open point that work has followed."""
        own, named = self.changed_by(turn), _PATH.findall(sentence)
        # A turn that changed files reports what was done, and that stays true. What the code does "now" does not.
        is_a_description = not own or " now " in sentence
        if is_a_description and any(self._changes_since(turn, path) >= _REWRITES for path in named or own):
            return True
        is_followed = any(one.seq > turn.last for one in self.excerpts(turn.thread, ["change"]))
        if block.author == "agent" or findings.is_a_review(block.text):
            # What a review or a subagent finds is often mended in another thread.
            return is_followed or any(self._changes_since(turn, path) for path in self._paths_in(block.text))
        # A reply that leads in with what is left is a list of such points.
        lead_in, colon, _ = block.text[:_OPENING_CHARS].partition(":\n")
        return is_followed and (findings.stands_open(sentence) or bool(colon and findings.stands_open(lead_in)))

    def _had_to_be_redone(self, turn: Turn) -> bool:
        """Whether the user answered it by pasting an error, and one of its files was then changed again."""
        for after in self.space.read(turns.following, turn, 1):
            if any(one.seq == after.seq for one in self.excerpts(turn.thread, ["failure"], after)):
                return not self.changed_by(turn).isdisjoint(self.changed_by(after))
        return False

    def changed_by(self, turn: Turn) -> set[str]:
        return {one.about for one in self.excerpts(turn.thread, ["change"], turn)}

    def _changes_since(self, turn: Turn, path: str) -> int:
        """The number of later turns that changed this file. None count where the path may mean several files."""
        changes = [one for one in self._changes_of(posixpath.basename(path)) if same_file(path, one.about)]
        if "/" not in path and not all(same_file(one.about, changes[0].about) for one in changes):
            return 0
        return len({one.turn for one in changes if one.at > turn.at} - {turn.seq})

    def _is_answered_by(self, block: Block, correction: Excerpt) -> bool:
        """Whether the block is the reply that the user then objected to."""
        turn = self.space.read(turns.holding, block.thread, block.seq)
        return turn is not None and turn.outcome == block.seq and correction.turn != turn.seq

    @cached_property
    def _retracted(self) -> list[tuple[str, str]]:
        claims = self.space.beliefs.claims() if self.beliefs_version else ()
        gone = (claim for claim in claims if claim.is_sentence and claim.standing in ("retired", "fallen"))
        return [(findings.bare(str(claim.subject)), claim.reason) for claim in gone]


def _off_path(space: Space, thread: str) -> set[int]:
    """The seqs of the turns that do not lead to a thread's last message."""
    forked = space.read(threads.get, [thread]).get(thread) if space.read(turns.has_forks, thread) else None
    if not (forked and forked.tip):
        return set()
    on_path = {block for node in space.read(nodes.path, forked.tip) for block in node.blocks}
    return {seq for seq, block in space.read(turns.first_blocks, thread).items() if block not in on_path}
