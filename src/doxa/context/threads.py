"""Whole threads: where the last stopped, a line for each recent one, what they ruled out, what a compaction loses."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property

from doxa.clients import plans, shell
from doxa.clients.actions import Call
from doxa.clients.calls import read_call
from doxa.clients.messages import is_pin, typed
from doxa.context import wording
from doxa.context.items import Item
from doxa.context.quotes import Quoter, off_path
from doxa.excerpts import findings
from doxa.patterns import deferred
from doxa.records import Block, Excerpt, ExcerptKind, Thread, Turn
from doxa.search.terms import query_terms
from doxa.store import blocks, threads, turns
from doxa.text import label
from doxa.times import day, from_timestamp, local

_THREADS_LOOKED_AT, _THREADS_LISTED, _WITH_OUTCOME, _GIST_CHARS = 30, 12, 6, 200
_HEADING_AND_NOTICE_TOKENS = 90
# Work on this branch is no longer where the user stopped, once other work is newer by this much.
_STALE_SECONDS = 14 * 86_400
# A conversation that was closed this shortly before another began was cleared, in the same tab.
_CLEARED_SECONDS = 20
_FINAL_TURNS, _COMMITS, _FILES, _COMMANDS, _RULED_OUT = 4, 4, 8, 8, 4
# Where a start has room left, it tells of up to this many turns.
_MORE_TURNS = 12
_REQUEST_CHARS, _OUTCOME_CHARS, _QUESTION_CHARS, _FINDING_CHARS = 240, 450, 500, 300
# After a compaction, a message up to the first length comes whole, and a longer one by its ends.
_WHOLE_CHARS, _END_CHARS = 2000, 200
_UNDOES_COMMITS = deferred(r"\bgit (?:-C \S+ )?(?:reset|revert|commit .*--amend)\b")


class ThreadQuoter(Quoter):
    """It also reads once what several sources ask about whole threads."""

    @cached_property
    def others(self) -> dict[Thread, int]:
        """Newest first, each with its substance. A subagent is told of none, as its parent's orders are among them."""
        own = self.occasion.thread
        found = self.space.read(threads.latest, _THREADS_LOOKED_AT * (own.origin != "parent"), only_own=True)
        # After a compaction, only what came before the thread can be what it goes on with.
        until = own.started if self.occasion.kind == "compaction" else time.time() + 86_400
        others = (thread for thread in found if thread.id != own.id and thread.at <= until)
        return {thread: substance for thread in others if (substance := _substance(self, thread)) >= 0}


def last_stop(quoter: ThreadQuoter, room: int) -> Iterator[Item]:
    """Where the work of this tab, or else of this branch, stopped."""
    if (thread := _last_thread(quoter)) is None:
        return
    own = _Conversation(quoter, thread)
    if not (said := [turn for turn in own.turns if not _is_only_a_pin(quoter, turn)]):
        return
    heading = f"{thread.id}, which stopped at {local(from_timestamp(thread.at))}{quoter.branch_note(said[-1])}"
    lines = [(-1.0, "", f"Conversation {heading}" + (f": {quoter.title(thread)}" if thread.title else ""))]
    lines += [*own.exchange(said[-1], is_last=True), *own.request(said[0])]
    lines += [*own.state(), *own.findings(3, only_of_causes=True)]
    lines += [line for turn in reversed(said[-_FINAL_TURNS:-1]) for line in own.exchange(turn)]
    lines += own.findings(10, only_of_causes=True)
    lines += [line for turn in reversed(said[-_MORE_TURNS:-_FINAL_TURNS]) for line in own.exchange(turn)]
    shown: list[str] = []
    for order, source, text in lines:
        # An outcome may hold a finding, or its correction.
        if not any(text.split(": ", 1)[-1][:80] in other for other in shown if source):
            shown.append(text)
            key = thread.id if order < 0 else f"{source} {text[:80]}"
            yield Item.of("last stop", text, key, source or thread.id, "where the work stopped", order)


def recent(quoter: ThreadQuoter, room: int) -> Iterator[Item]:
    """A resumed thread is told only of those that have gone on since. One-line and scripted runs come last."""
    own, is_resumed = quoter.occasion.thread, quoter.occasion.kind == "resume"
    others = [one for one in quoter.others if not is_resumed or 0 < own.at < one.at]
    for number, thread in enumerate(sorted(others, key=quoter.others.__getitem__, reverse=True)[:_THREADS_LISTED]):
        if last := quoter.turn(thread.id):
            text = f"- {day(thread.at)} {thread.id}{quoter.branch_note(last)}: {quoter.title(thread)}"
            reply = quoter.block(last.outcome) if last.outcome and number < _WITH_OUTCOME else None
            # An outcome that was taken back or replaced would need its correction, which a line has no room for.
            gist = findings.gist(reply.text, _GIST_CHARS) if reply and not quoter.cleared_the_cause(last) else ""
            if reply and gist and not (quoter.correction_of(reply, gist) or any(quoter.replacements_of(last, gist))):
                text += f" → {quoter.marked(quoter.clean(gist, _GIST_CHARS))}"
            yield Item.of("thread", text, thread.id, thread.id, "a recent conversation", -thread.at)


def ruled_out(quoter: ThreadQuoter, room: int) -> Iterator[Item]:
    """The latest theories that the model has ruled out in so many words."""
    for one in quoter.space.read(turns.latest_findings, "refutation", _RULED_OUT):
        block, turn = quoter.block(one.seq), quoter.turn(one.thread, one.seq)
        if turn and block.kind == "text" and still_stands(quoter, one):
            line = quoter.line(block, quoter.span(one), _FINDING_CHARS)
            # The title says what it was a theory of. The last stop has its own, and a subagent must get no orders.
            thread, is_subagent = quoter.thread(one.thread), quoter.occasion.thread.origin == "parent"
            title = "" if is_subagent or thread == _last_thread(quoter) else quoter.title(thread)
            where = quoter.where(turn) + f', in "{title}"' * bool(title)
            yield Item.of("ruled out", f"{where}: {line}", f"{block.id} {line[:80]}", block.id, "it was ruled out")


def still_stands(quoter: Quoter, refutation: Excerpt) -> bool:
    """The later word wins, also over a refutation."""
    later = (one for one in quoter.excerpts(refutation.thread, ["finding", "correction"]) if one.seq > refutation.seq)
    is_confirmed = any(set(query_terms(quoter.span(one))).issuperset(refutation.about.split()) for one in later)
    is_rewound = quoter.is_rewound(refutation.thread, refutation.turn)
    return not (is_confirmed or is_rewound or quoter.is_blamed_since(refutation))


def own_words(quoter: ThreadQuoter, room: int) -> Iterator[Item]:
    """The last request and the first, and then the others from the newest back. Long pastes wait for the short."""
    own = _Conversation(quoter, quoter.occasion.thread)
    said = [(block, "", typed(block.text)) for block in map(quoter.request, own.turns) if block]
    said += [own.answer(excerpt) for excerpt in own.excerpts("words")]
    said = sorted((one for one in said if not (one[0].author == "user" and is_pin(one[2]))), key=lambda one: one[0].seq)
    by_right = [*said[-1:], *said[:1], *sorted(said[-2:0:-1], key=lambda one: len(one[2]) > _WHOLE_CHARS)]
    room -= _HEADING_AND_NOTICE_TOKENS
    absent = []
    for block, lead, text in {one[0].seq: one for one in by_right}.values():
        author, text = "user" if lead else block.author, label(text)
        if len(text) > min(_WHOLE_CHARS, max(room, 0) * 2 + 2 * _END_CHARS):
            text = f"{text[:_END_CHARS]} {wording.rest_is_absent(block.id, 'recall')} {text[-_END_CHARS:]}"
        line = f"{wording.speaker(author, lead)}: {text}".replace("\n", "\n  ")
        if (item := Item.of("words", line, block.id, block.id, "typed in this conversation", block.seq)).tokens <= room:
            room -= item.tokens
            yield item
        else:
            absent.append(block)
    if absent:
        last = max(absent, key=lambda block: block.seq)
        yield Item.of("words", wording.words_left_out(len(absent), last.id, "recall").strip(), order=last.seq)


def own_findings(quoter: ThreadQuoter, room: int) -> Iterator[Item]:
    for order, source, text in _Conversation(quoter, quoter.occasion.thread).findings(30):
        yield Item.of("finding", text, f"{source} {text[:80]}", source, "found in this conversation", order)


def own_state(quoter: ThreadQuoter, room: int) -> Iterator[Item]:
    own = _Conversation(quoter, quoter.occasion.thread)
    for order, source, text in (*own.state(), *own.commands()):
        yield Item.of("state", text, source=source, reason="a summary may lose it", order=order)


# A line's place in its section, its block, and its text.
_Line = tuple[float, str, str]
_AT_THE_END = 2.0**60


class _Conversation:
    """A thread as the user left it."""

    def __init__(self, quoter: ThreadQuoter, thread: Thread) -> None:
        self._quoter, self._thread = quoter, thread
        left = off_path(quoter.space, quoter.thread(thread.id))
        self.turns = [turn for turn in quoter.space.read(turns.of_thread, thread.id) if turn.seq not in left]

    def excerpts(self, *kinds: ExcerptKind) -> list[Excerpt]:
        kept = {turn.seq for turn in self.turns}
        return [excerpt for excerpt in self._quoter.excerpts(self._thread.id, kinds) if excerpt.turn in kept]

    def request(self, turn: Turn) -> list[_Line]:
        block = self._quoter.request(turn)
        return [(block.seq, block.id, self._quoter.line(block, typed(block.text), _REQUEST_CHARS))] if block else []

    def exchange(self, turn: Turn, is_last: bool = False) -> list[_Line]:
        """A closing question comes with the options before it, since the user's next words may answer it."""
        reply = self._quoter.block(turn.outcome)
        text = findings.gist(reply.text, _OUTCOME_CHARS) if turn.outcome else ""
        if is_last and "?" in reply.text[-200:]:
            start = reply.text.find("\n", -_QUESTION_CHARS) if reply.text[_QUESTION_CHARS:] else 0
            ending = findings.plain(reply.text[start:] if start >= 0 else reply.text[-_QUESTION_CHARS:])
            text = ending if text in ending else f"{findings.gist(reply.text[:start], _OUTCOME_CHARS // 2)} … {ending}"
        line = self._quoter.line(reply, text, _OUTCOME_CHARS + _QUESTION_CHARS) if text else ""
        return self.request(turn) + ([(reply.seq, reply.id, line)] if line else [])

    def answer(self, words: Excerpt) -> tuple[Block, str, str]:
        """The user's words in an output, and how they were said."""
        block = self._quoter.block(words.seq)
        if words.stop:
            return block, "turning down a call", self._quoter.span(words)
        return block, "answering you", plans.answered(self._call(block), block.text)

    def findings(self, most: int, only_of_causes: bool = False) -> Iterator[_Line]:
        """What was ruled out or taken back first, and of the rest what settles most, the newest first."""
        found = self.excerpts("finding", "refutation", "correction")
        # Any other finding means little without the work around it.
        found = [one for one in found if (one.about or not only_of_causes) and one.seq != one.turn]
        best = sorted(found, key=lambda one: (one.kind != "finding", round(one.weight), one.seq), reverse=True)[:most]
        for one in best:
            block = self._quoter.block(one.seq)
            yield one.seq + one.start / 1e6, block.id, self._quoter.line(block, self._quoter.span(one), _FINDING_CHARS)

    def state(self) -> list[_Line]:
        quoter = self._quoter
        commits = [f"{one.anchor[:7]} {quoter.clean(quoter.span(one), 80)}" for one in self._commits()]
        changed = list(dict.fromkeys(one.about for one in reversed(self.excerpts("change"))))
        files = _listed([quoter.clean(path, 100) for path in changed], _FILES)
        stale = quoter.changed_since(self.turns[-1], changed[:_FILES]) if changed else ""
        refusals = [one for one in self.excerpts("refusal") if one.turn >= self.turns[-_FINAL_TURNS:][0].seq]
        lines = [
            *self._plan(),
            *self._open_failures(),
            ("", f"Commits, newest first: {_listed(commits, _COMMITS)}" if commits else ""),
            ("", f"Files changed, newest first: {files}{stale}" if changed else ""),
            *(self._call_line("The user turned down", one) for one in refusals[-2:]),
        ]
        return [(_AT_THE_END + 1024 * number, source, text) for number, (source, text) in enumerate(lines) if text]

    def commands(self) -> Iterator[_Line]:
        """A summary seldom keeps a command exactly."""
        runs = self._quoter.space.read(blocks.runs, self._thread.id, range(2**62), 200)
        checks = {check: run for run in reversed(runs) for check in shell.checks_of(run[1])[-1:] if check[0] != "git"}
        for block, run in sorted(checks.values(), key=runs.index)[:_COMMANDS]:
            yield 2 * _AT_THE_END, block, f"Ran {block}: {self._quoter.command(run, 200)}"

    def _commits(self) -> list[Excerpt]:
        """Newest first. One that git does not know ends at any later command that undoes commits."""
        if not (made := self.excerpts("commit")[::-1]):
            return []
        stands = self._quoter.checkout.commits_stand([one.anchor for one in made], self.turns[0].at)
        runs = self._quoter.space.read(blocks.runs, self._thread.id, range(2**62), 10**6)
        last = next((self._quoter.space.archive.get(name) for name, run in runs if _UNDOES_COMMITS.search(run)), None)
        return [one for one in made if stands.get(one.anchor[:7], last is None or one.seq >= last.seq)]

    def _plan(self) -> Iterator[tuple[str, str]]:
        items, written = dict[str, plans.ToDo](), None
        for block in (self._quoter.block(one.seq) for one in self.excerpts("plan")):
            changed = plans.after(items, self._call(block), block.text) if block.call else None
            items = items if changed is None else changed
            is_done = changed and not any(item.is_open for item in items.values())
            written = block.call or block.id if changed is None else None if is_done else written
        if left := [f"[{one.status}] {self._quoter.clean(one.text, 160)}" for one in items.values() if one.is_open]:
            yield "", f"Open items of the to-do list: {_listed(left, _FILES)}"
        if written:
            yield written, f"The latest written plan is {written}."

    def _open_failures(self) -> Iterator[tuple[str, str]]:
        """Only of the last turn: between turns the user may have mended anything."""
        found = [one for one in self.excerpts("failure", "cure") if one.turn == self.turns[-1].seq]
        cured = {(one.anchor, one.about) for one in found if one.kind == "cure"}
        latest = {one.anchor: one for one in found if one.kind == "failure" and one.seq != one.turn}.values()
        failed = {one.seq: one for one in reversed(latest) if (one.anchor, str(one.seq)) not in cured}
        for one in list(failed.values())[:2]:
            source, text = self._call_line("Failed when last run:", one)
            yield source, f"{text} → {self._quoter.clean(self._quoter.span(one), 160)}".removesuffix(" → ")

    def _call_line(self, lead: str, excerpt: Excerpt) -> tuple[str, str]:
        block = self._quoter.block(excerpt.seq)
        return block.id, f"{lead} {block.tool} {self._quoter.command(block.subject, 140)} {block.id}"

    def _call(self, output: Block) -> Call:
        call = self._quoter.space.archive.get(output.call)
        return read_call(call.tool, call.text) if call else Call()


def _last_thread(quoter: ThreadQuoter) -> Thread | None:
    substance, own, branch = quoter.others, quoter.occasion.thread, quoter.checkout.branch
    newest = next((thread.at for thread in substance), 0)

    def right(thread: Thread) -> tuple[object, ...]:
        is_here = own.folder in (thread.folder, "") or not thread.folder
        last = quoter.turn(thread.id)
        is_on_branch = bool(
            newest - thread.at < _STALE_SECONDS and branch and last and branch in quoter.branches_of(last)
        )
        was_cleared = is_here and time.time() - thread.closed < _CLEARED_SECONDS
        return was_cleared, substance[thread], is_on_branch, is_here, thread.at

    return max(substance, key=right, default=None)


def _substance(quoter: Quoter, thread: Thread) -> int:
    """3 for the user's real work, 2 for a script's, 1 and 0 for their one-line runs, and -1 for pins alone."""
    first = quoter.space.read(turns.of_thread, thread.id, 3)
    if len(first) < 3 and all(_is_only_a_pin(quoter, turn) for turn in first):
        return -1
    is_work = len(first) == 3 or quoter.space.read(turns.has_work, thread.id)
    return 2 * is_work + (thread.origin != "script")


def _is_only_a_pin(quoter: Quoter, turn: Turn) -> bool:
    """The model has only acknowledged it."""
    return turn.last - turn.seq <= 2 and is_pin(typed(quoter.block(turn.seq).text))


def _listed(texts: Sequence[str], most: int) -> str:
    return "; ".join(texts[:most]) + (f"; and {len(texts) - most:,} more" if texts[most:] else "")
