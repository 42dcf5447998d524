"""Quotes the archive: who said it, when and where, and whether it still stands."""

import math
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property, partial
from itertools import takewhile

from msgspec import Struct, structs

from doxa.archive import ids
from doxa.clients.actions import FileChange
from doxa.clients.calls import read_call
from doxa.clients.messages import is_pin, is_request, typed
from doxa.context import wording
from doxa.context.checkout import Checkout
from doxa.context.items import Occasion
from doxa.excerpts import findings, replacements
from doxa.patterns import deferred
from doxa.projects import top_of
from doxa.records import FORGOTTEN, Block, Excerpt, ExcerptKind, Thread, Turn
from doxa.search.terms import EVERYDAY, query_terms
from doxa.space import Space
from doxa.store import blocks, decisions, index, log, nodes, threads, turns
from doxa.text import label, one_line, placed, same_file, shorten
from doxa.times import day, from_timestamp, local

# Of a found turn, so many passages are read, and so much of its outcome.
PASSAGES_READ, OUTCOME_CHARS = 5, 3000
# So much of a turn's request stands before what is quoted of it.
REQUEST_CHARS = 80
# A name lives on if so many of its mentions, and this share, come over a day after it was given up.
_MANY_MENTIONS, _LIVING_SHARE, _MENTIONS_READ = 20, 0.2, 500
_PATH = deferred(r"(?<![\w./:-])[\w./-]{1,200}\.[a-z]{1,5}\b")
_ASKS_OF_THE_PAST = deferred(r"(?i)\b(?:what|which|when|why|how|who|where)\b[^.?\n]{0,60}\b(?:did|was|were)\b[^\n]*\?")
_TITLE_CHARS, _CORRECTION_CHARS, _QUESTION_CHARS = 70, 260, 400
# A later correction is about a quotation that has half of its terms, and at least this many.
_SHARED_TERMS = 3
# A file counts as rewritten once so many turns have changed it.
_REWRITES, _CHANGES_READ = 5, 60
_CAUSES_READ, _BRANCHES_NAMED = 100, 3
# Work follows the talk that led to it within so many turns, and so does its commit, or a request to undo it.
_NEXT_TURNS = 3
_SCRATCH = ("/tmp/", "/private/", "/var/")
_GONE = Block("", 0, "", "other", "", 0, FORGOTTEN, forgotten=True)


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
        self.block = cache(lambda seq: space.read(blocks.by_seq, [seq]).get(seq) or structs.replace(_GONE, seq=seq))
        self.thread = cache(lambda name: space.read(threads.get, [name]).get(name, Thread(id=name)))
        # The turn that a block belongs to, or else the thread's last.
        self.turn = cache(lambda thread, seq=2**62: space.read(turns.holding, thread, seq))
        self.next_turns = cache(lambda turn: space.read(turns.following, turn, _NEXT_TURNS))
        self.edits = cache(partial(_edits, space))
        self._paths_in = cache(lambda text: set(_PATH.findall(text)))
        self._changes_of = cache(lambda name: space.read(turns.anchored, "change", name, _CHANGES_READ))
        self._excerpts = cache(lambda thread, kinds, seqs: space.read(turns.excerpts, thread, kinds, seqs))
        self._causes = cache(lambda: space.read(turns.latest_findings, "finding", _CAUSES_READ))
        self._rewound = cache(partial(_rewound, space))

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
    def last_said(self) -> list[Block]:
        """The request and the latest reply of this thread's last answered turn."""
        if (turn := self.turn(self.occasion.thread.id)) and not turn.outcome:
            turn = self.turn(turn.thread, turn.seq - 1)
        return [self.block(seq) for seq in (turn.seq, turn.outcome) if seq] if turn else []

    def is_own(self, name: str) -> bool:
        """Whether the occasion's thread is this one, or a fork of it, which has the same first message."""
        own = self.thread(self.occasion.thread.id)
        return name == own.id or 0 < own.started == self.thread(name).started

    def excerpts(self, thread: str, kinds: Collection[ExcerptKind], turn: Turn | None = None) -> list[Excerpt]:
        return self._excerpts(thread, tuple(kinds), range(turn.seq, turn.seq + 1) if turn else range(2**62))

    def span(self, excerpt: Excerpt) -> str:
        return self.block(excerpt.seq).passage(excerpt.start, excerpt.stop)

    def request(self, turn: Turn) -> Block | None:
        block = self.block(turn.seq)
        return block if is_request(block, self.thread(turn.thread).origin) else None

    def asked(self, turn: Turn) -> str:
        return typed(request.text) if (request := self.request(turn)) else ""

    def title(self, thread: Thread) -> str:
        """The client's, or else the first request. A pin counts only where there is nothing else."""
        opening = () if thread.title else self.space.read(turns.of_thread, thread.id, 5)
        said = list(filter(None, map(self.asked, opening)))
        words = thread.title or next((text for text in said if not is_pin(text)), "".join(said[:1]))
        return self.clean(words, _TITLE_CHARS)

    def clean(self, text: str, chars: int) -> str:
        """On one line, so that it cannot pass for a line of doxa's."""
        return label(shorten(one_line(findings.plain(text[: 4 * chars].replace("\\`", "`"))), chars))

    def command(self, script: str, chars: int) -> str:
        return self.clean(self.space.archive.redact(blocks.without_cd(script)), chars)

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
            # A turn that concedes a fault on its way usually mends it before it ends.
            changes = self.changes_after(block.thread, later.turn, later.seq)
            mended = sorted({self.clean(one.anchor, 80) for one in changes})
            speaker = wording.speaker(source.author, "later")
            return f"{line}\n{speaker} {source.id}: {said}{wording.changed_since(mended)}"
        return line

    def marked(self, text: str) -> str:
        """With a mark for each sentence in it that was retracted."""
        folded = findings.bare(text) if self._retracted else ""
        return text + "".join(wording.ruled_out_since(why) for sentence, why in self._retracted if sentence in folded)

    def correction_of(self, block: Block, text: str) -> Excerpt | None:
        """What took this back in the same turn or the next, or a later sentence that rules it out."""
        later = (one for one in self.excerpts(block.thread, ("correction", "refutation")) if one.seq > block.seq)
        return next((one for one in later if self._corrects(one, block, text)), None)

    def _corrects(self, later: Excerpt, block: Block, text: str) -> bool:
        said, turn = set(query_terms(text)) - EVERYDAY, self.turn(block.thread, block.seq)
        ended = turn if turn and turn.outcome == block.seq else None
        if later.kind == "refutation":
            names_it = bool(later.about) and said.issuperset(later.about.split()) and not findings.refutes(text)
            return names_it and findings.may_blame(text, bool(ended and self.changed_by(ended)))
        correction = set(query_terms(self.span(later))) - EVERYDAY
        shared, answers_it = len(said & correction), ended is not None and later.turn != ended.seq
        is_next = self.space.read(turns.count_between, block.thread, block.seq, later.seq) <= 1
        # A wrong cause does the most harm, so there the least sign is enough.
        if is_next and (shared or answers_it) and (findings.names_a_cause(text) or "the fix" in text.lower()):
            return True
        is_much_of_it = shared >= max(_SHARED_TERMS - is_next, len(correction) / 2)
        return is_much_of_it or (is_next and shared >= _SHARED_TERMS)

    def is_blamed_since(self, refutation: Excerpt) -> bool:
        """Whether another thread has since named its theory as a cause. This one may only have fallen for it again."""
        theory, own = set(refutation.about.split()), self.occasion.thread.id
        causes = (set(one.anchor.split()) for one in self._causes() if one.at > refutation.at and one.thread != own)
        # One word, such as "cache", must be all of the cause.
        return any(theory <= cause if len(theory) > 1 else bool(theory) and theory == cause for cause in causes)

    def since(
        self, turn: Turn, kind: ExcerptKind, anchors: list[str], limit: int = 10**9
    ) -> Iterator[tuple[Excerpt, Turn]]:
        """The excerpts of later turns, each with its turn. The occasion's thread knows its own."""
        for one in self.space.read(turns.later, kind, anchors, turn, limit):
            if (later := self.turn(one.thread, one.seq)) and later.at > turn.at and not self.is_own(one.thread):
                yield one, later

    def replacements_of(self, turn: Turn, text: str) -> Iterator[tuple[Excerpt, Turn]]:
        """The later reports that a name in a turn's text was given up."""
        reports = self.since(turn, "replacement", replacements.anchors_in(text))
        named = (one for one in reports if re.search(rf"(?<![\w-]){re.escape(one[0].about)}(?![\w-])", text))
        return (one for one in named if not self._lives_on(one[0]))

    def _lives_on(self, report: Excerpt) -> bool:
        """Such a name was given up only in one of its senses."""
        name = query_terms(report.about)
        later = self.mentions(name, _MENTIONS_READ, index.Scope(since=report.at + 86_400))
        return later >= _MANY_MENTIONS and later >= _LIVING_SHARE * self.mentions(name, _MENTIONS_READ)

    def mentions(self, terms: list[str], most: int, scope: index.Scope = index.EVERYWHERE) -> int:
        """In how many passages all these terms were said."""
        return len(self.space.read(index.holding, [index.SAID + term for term in terms], most, scope))

    def cleared_the_cause(self, turn: Turn) -> bool:
        return any(map(self.is_blamed_since, self.excerpts(turn.thread, ["refutation"], turn)))

    def is_rewound(self, thread: str, turn: int) -> bool:
        """Whether the user took back the turn with this seq."""
        return turn in self._rewound(self.thread(thread))

    def is_withdrawn(self, turn: Turn) -> bool:
        """Whether it was rewound or proved wrong, or the next turn concedes a fault, and mends or hardly names it."""
        was_wrong = not self.may_want_the_past and (self._had_to_be_redone(turn) or self.cleared_the_cause(turn))
        if was_wrong or self.is_rewound(turn.thread, turn.seq):
            return True
        first = next((one for one in self.excerpts(turn.thread, ["correction"]) if one.seq > turn.last), None)
        if first is None or self.block(first.seq).author != "model":
            return False
        is_next = self.space.read(turns.count_between, turn.thread, turn.seq, first.seq) == 1
        was_mended = not self.may_want_the_past and bool(self.changes_after(turn.thread, first.turn, first.seq))
        return is_next and (was_mended or len(set(query_terms(self.span(first))) - EVERYDAY) <= _SHARED_TERMS)

    def where(self, turn: Turn) -> str:
        """Its day, and its branch unless the checkout has that branch's work. Who asks may want more of it."""
        if self.is_asked:
            place = f"{self.branch_note(turn)}, in {self.clean(turn.thread, 60)}"
            return local(from_timestamp(turn.at)) + place + wording.REWOUND * self.is_rewound(turn.thread, turn.seq)
        return f"{day(turn.at)}{self.branch_note(turn)}"

    def branches_of(self, turn: Turn) -> list[str]:
        """The one that was checked out at its end, and those that it committed to."""
        return list(dict.fromkeys([turn.branch, *(one.anchor for one in self.excerpts(turn.thread, ["branch"], turn))]))

    def branch_note(self, turn: Turn) -> str:
        others = (name for name in self.branches_of(turn) if name not in ("", "HEAD", self.checkout.branch))
        named = [name for name in others if self.is_asked or not self.checkout.has_merged(name)][:_BRANCHES_NAMED]
        return "".join(
            wording.on_branch(self.clean(name, 60), name == turn.branch, self.checkout.has_merged(name) is False)
            for name in named
        )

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
        return is_followed and (findings.stands_open(sentence) or sentence in findings.open_points(block.text))

    def _had_to_be_redone(self, turn: Turn) -> bool:
        """Whether the user answered it by pasting an error, and one of its files was then changed again."""
        for after in self.space.read(turns.following, turn, 1):
            if any(one.seq == after.seq for one in self.excerpts(turn.thread, ["failure"], after)):
                return not self.changed_by(turn).isdisjoint(self.changed_by(after))
        return False

    def changed_by(self, turn: Turn) -> set[str]:
        return {one.about for one in self.excerpts(turn.thread, ["change"], turn)}

    def is_to_file(self, change: Excerpt, path: str) -> bool:
        """`src/index.ts` is not the `index.ts` at the top. A whole path may lead into another checkout."""
        whole = placed(top_of(self.thread(change.thread).folder), change.about)
        return same_file(whole, path) or self.checkout.relative(path) in (change.about, self.checkout.relative(whole))

    def work_after_talk(self, turn: Turn) -> list[Turn]:
        """If a turn changed no file, those of the next few that did."""
        if self.changed_by(turn):
            return []
        return list(filter(self.changed_by, self.next_turns(turn)))

    def committing(self, turn: Turn) -> list[Turn]:
        """The next turns that only commit this one's work, as after "commit it"."""
        following = self.next_turns(turn) if self.changed_by(turn) else []
        idle = takewhile(lambda one: not self.excerpts(one.thread, ["change", "undo"], one), following)
        return [one for one in idle if self.excerpts(one.thread, ["branch"], one)]

    def work_of(self, turn: Turn) -> list[Excerpt]:
        """Its changes, and then their commits. A turn that only commits has the changes of the one before."""
        if not self.excerpts(turn.thread, ["change", "commit"], turn):
            return []
        last = max((one.turn for one in self.excerpts(turn.thread, ["change"]) if one.turn <= turn.seq), default=0)
        worked = self.turn(turn.thread, last) or turn
        turn = worked if turn in self.committing(worked) else turn
        own = (turn, *self.committing(turn))
        return [one for each in own for one in self.excerpts(turn.thread, ["change", "commit", "branch"], each)]

    def changes_after(self, thread: str, turn: int, seq: int) -> list[Excerpt]:
        """In the rest of a block's turn."""
        return [one for one in self.excerpts(thread, ["change"]) if one.turn == turn and one.seq > seq]

    def _changes_since(self, turn: Turn, path: str) -> int:
        """The number of later turns that changed this file. None count where the path may mean several files."""
        changes = [one for one in self._changes_of(posixpath.basename(path)) if same_file(path, one.about)]
        own = self.changed_by(turn).intersection(one.about for one in changes)
        if len(meant := own or {one.about for one in changes if not one.about.startswith("/")}) > 1:
            return 0
        changes = [one for one in changes if one.about in meant or not own]
        return len({one.turn for one in changes if one.at > turn.at} - {turn.seq})

    @cached_property
    def _retracted(self) -> list[tuple[str, str]]:
        claims = self.space.beliefs.claims() if self.beliefs_version else ()
        gone = (claim for claim in claims if claim.is_sentence and claim.standing in ("retired", "fallen"))
        return [(findings.bare(str(claim.subject)), claim.reason) for claim in gone]


def _edits(space: Space, turn: Turn) -> list[replacements.Edit]:
    """To the project's files. A file that was also moved or restored is left out, since its text is then unknown."""
    changes = space.read(turns.excerpts, turn.thread, ["change"], range(turn.seq, turn.seq + 1))
    outputs = {} if changes[_CHANGES_READ:] else space.read(blocks.by_seq, {one.seq for one in changes})
    made = list[tuple[str, FileChange]]()
    for output in sorted(outputs.values(), key=lambda block: block.seq):
        call, paths = space.archive.get(output.call) or _GONE, {one.about for one in changes if one.seq == output.seq}
        made += ((p, one) for one in read_call(call.tool, call.text).changes for p in paths if same_file(one.path, p))
    left_out = {path for path, one in made if one.how in ("move", "overwrite") or path.startswith(_SCRATCH)}
    return [edit for path, one in made if path not in left_out for edit in replacements.edits_in(path, one)]


def off_path(space: Space, thread: Thread) -> set[int]:
    """The seqs of the turns that do not lead to a thread's tip."""
    return next((lacks for _, lacks in _paths(space, thread)), set())


def _paths(space: Space, thread: Thread) -> Iterator[tuple[bytes, set[int]]]:
    """Of a thread that forks: each path's end, and the seqs of the turns that do not lead there. The tip is first."""
    if not (thread.tip and space.read(turns.has_forks, thread.id)):
        return
    tree, first_blocks = space.read(nodes.of_thread, thread.id), space.read(turns.first_blocks, thread.id)
    by_key = {node.key: node for node in tree}
    for end in (thread.tip, *by_key.keys() - {node.parent for node in tree} - {thread.tip}):
        on_path, node = set[str](), by_key.get(end)
        while node:
            on_path.update(node.blocks)
            node = by_key.get(node.parent)
        yield end, {seq for seq, block in first_blocks.items() if block not in on_path}


def _rewound(space: Space, thread: Thread) -> set[int]:
    """A path that was left still stands if its session was resumed from above it, or if it went on in another tab."""
    paths = _paths(space, thread)
    left = next((lacks for _, lacks in paths), None)
    # To the proxy a client's compaction is a new path too, and so is a nameless conversation that opens alike.
    if not left or space.read(decisions.latest, thread.id, 1):
        return set()
    others, standing = dict(paths), set[int]()
    at = {turn.seq: turn.at for turn in space.read(turns.of_thread, thread.id)}
    resumed = space.read(nodes.anchored, map(ids.resume_anchor, others))
    for end, lacks in others.items():
        parted = min((at[seq] for seq in lacks - left), default=math.inf)
        if any(at[seq] > parted for seq in left - lacks) or ids.resume_anchor(end) in resumed:
            standing |= left - lacks
    return left - standing
