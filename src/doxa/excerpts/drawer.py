"""Draws turns and excerpts from the blocks that have arrived. Each block is read once.

| Kind | Its block, and its span | `anchor` | `about` |
|---|---|---|---|
| words | An output that holds the user's answer or objection | | |
| rule, habit | The user's words | The same for all its wordings, in either sense | "denial", if it forbids |
| repeal | The user's words | What it ends, as `instructions._repealed` names that | Its stems |
| finding, correction | A reply's sentence | The terms of a cause that is no guess | "cause", if a finding names one |
| refutation | A sentence of a reply or of reasoning | A term of the theory | All of its terms |
| replacement | What was said, in a block's readable text | The first word of the name that it gives up | That name |
| failure | An output or a pasted text, at an error's line | The error's signature | |
| explanation, cure | A reply after a failure; the run that then passed | That signature | The failure's seq |
| refusal, plan | The output of a call that the user turned down; of one that changed the plan | | |
| change | The output of a call that changed a file | The file's name | Its path in its checkout |
| new number | The output of an edit that changed nothing but numbers | The old number | The new one |
| removal | The output of a call that removed text from a file | One of `Edit.anchors` | |
| commit | An output, at the commit's subject | Its hash | Its branch |
| branch | The output of a command that committed | The branch that it committed to | |
| undo | The output of a git command that took work back | One of `shell.undoings` | "commits", if it reaches those |
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import structs

from doxa.clients import outputs, shell
from doxa.clients.actions import ANY_FILE, Call
from doxa.clients.calls import is_clients_own, read_call
from doxa.clients.habits import pattern
from doxa.clients.messages import is_pin, is_request, spans, typed, unquoted, words_in_refusal
from doxa.excerpts import findings, instructions, replacements
from doxa.excerpts.signatures import errors_in
from doxa.patterns import deferred
from doxa.projects import from_the_top
from doxa.records import PINS_THREAD, Block, Excerpt, ExcerptKind, Thread, Turn
from doxa.search.terms import is_said, query_terms
from doxa.store import Transaction, blocks, turns
from doxa.text import placed

_NEW_BRANCH = deferred(r"^Switched to (?:a new )?branch '([^']+)'", re.MULTILINE)
_PLANNING = ("to-do list", "add task", "update task", "submit plan")
_OBJECTION_CHARS, _CAUSE_TERMS = 300, 12
# What the model says later than this many replies after a failure is seldom about it.
_EXPLAINING_REPLIES = 3


class Drawer:
    """Goes on from a thread's last turn."""

    def __init__(self, tx: Transaction, space: str, thread: Thread, drawn: int) -> None:
        self._tx, self._space, self._thread = tx, space, thread
        self.turns = list(filter(None, [turns.holding(tx, space, thread.id, drawn)]))
        self.excerpts: list[Excerpt] = []
        self._calls: dict[str, Block] = {}
        # The turn's failures that no run has cured, each with its run and the number of replies since.
        self._failures: dict[Excerpt, tuple[Call, int]] = {}
        if self.turns:
            self._load_failures(self.turns[0])

    def read(self, block: Block) -> None:
        if block.forgotten or block.kind == "handoff" or block.action == "memory":
            return
        begins = is_request(block, self._thread.origin)
        if begins or (not self.turns and block.author == "model"):
            branch = self.turns[-1].branch if self.turns else self._thread.branch
            self.turns.append(Turn(block.thread, block.seq, block.seq, 0, block.at, branch))
            self._failures.clear()
        if not self.turns:
            return
        is_reply = (block.author, block.kind) == ("model", "text") and bool(block.text.strip())
        turn = self.turns[-1]
        # Only the work moves a turn. What the client writes, as for `/exit`, may come long after, on another branch.
        moved_to = _branch_after(block) if begins or block.author in ("model", "tool") else ""
        outcome = block.seq if is_reply else turn.outcome
        self.turns[-1] = structs.replace(turn, last=block.seq, outcome=outcome, branch=moved_to or turn.branch)
        if block.kind != "output" and is_said(block):
            self.excerpts += self._replacements(block, begins)
        if begins:
            self.excerpts += self._from_request(block)
        elif is_reply:
            self.excerpts += self._from_reply(block)
        elif block.kind == "reasoning":
            self.excerpts += self._findings(block, findings.ruled_out(block.text))
        elif block.kind == "call":
            self._calls[block.id] = block
        elif block.kind == "output" and block.action != "read" and (call := self._call_of(block)):
            self.excerpts += self._from_output(block, call, turn.branch)

    def _from_request(self, block: Block) -> Iterator[Excerpt]:
        may_instruct = block.author == "user" and block.thread != PINS_THREAD and not is_pin(typed(block.text))
        for span in spans(block.text, is_system=False) if may_instruct else ():
            if span.nature == "typed":
                yield from self._instructions(block, *unquoted(self._thread.client, block.text, span))
        if block.author == "user" and findings.objects(block.text):
            yield self._excerpt(block, "correction", 0, min(len(block.text), _OBJECTION_CHARS))
        yield from self._new_failures(block, Call())

    def _instructions(self, block: Block, start: int, stop: int) -> Iterator[Excerpt]:
        """A script repeats itself, and a parent's orders are not the user's."""
        if self._thread.origin == "script" and len(self.turns) == 1:
            # What was piped into its first prompt follows the first line, with no mark.
            stop = start + len(block.text[start:stop].partition("\n")[0])
        for said in instructions.notice(block.text[start:stop]) if self._thread.origin != "parent" else ():
            if said.kind == "rule" or self._thread.origin != "script":
                yield self._excerpt(block, said.kind, start + said.start, start + said.stop, said.anchor, said.about)

    def _from_reply(self, block: Block) -> Iterator[Excerpt]:
        yield from self._findings(block, findings.ranked(block.text, only_verdicts=True))
        yield from (self._excerpt(block, "correction", *span) for span in findings.corrections(block.text))
        if pattern("proposed plan").search(block.text):
            yield self._excerpt(block, "plan")
        for failure, (run, replies) in self._failures.items():
            self._failures[failure] = run, replies + 1
            if replies < _EXPLAINING_REPLIES:
                yield self._excerpt(block, "explanation", anchor=failure.anchor, about=str(failure.seq))

    def _replacements(self, block: Block, is_a_request: bool) -> Iterator[Excerpt]:
        """One that is sure has a weight."""
        for span, name, is_sure in replacements.given_up(block.readable, is_a_request, block.kind == "call"):
            yield self._excerpt(block, "replacement", *span, replacements.anchors_in(name)[0], name, float(is_sure))

    def _findings(self, block: Block, sentences: Iterable[findings.Sentence]) -> Iterator[Excerpt]:
        """One sentence may rule out a theory, and name the cause."""
        for one in sentences:
            excerpt = partial(self._excerpt, block, start=one.start, stop=one.stop, weight=one.weight)
            if refutes := findings.refutes(one.text):
                theory = query_terms(findings.theory_in(one.text))
                yield excerpt("refutation", anchor=max(theory, key=len, default=""), about=" ".join(theory))
            if (cause := findings.cause_in(one.text)) or not refutes:
                blamed = query_terms(cause)[:_CAUSE_TERMS] if cause and not findings.is_unsettled(one.text) else []
                yield excerpt("finding", anchor=" ".join(blamed), about="cause" * bool(cause))

    def _from_output(self, block: Block, call: Call, former_branch: str) -> Iterator[Excerpt]:
        excerpt = partial(self._excerpt, block)
        if is_clients_own(block.tool) and block.failed and outputs.was_turned_down(block.text):
            yield excerpt("refusal")
            if said := words_in_refusal(block.text):
                yield excerpt("words", said.start, said.stop)
                yield from self._instructions(block, said.start, said.stop)
            return
        if is_clients_own(block.tool) and not block.failed and call.purpose in ("question", *_PLANNING):
            yield excerpt("words" if call.purpose == "question" else "plan")
        for change in call.changes if not block.failed else ():
            yield excerpt("change", anchor=posixpath.basename(change.path), about=change.path)
            for edit in replacements.edits_in(change.path, change):
                yield from (excerpt("removal", anchor=anchor) for anchor in edit.anchors)
            for one in change.replacements:
                yield from (excerpt("new number", 0, 0, *pair) for pair in replacements.new_numbers(one.old, one.new))
        # A slow hook leaves a commit's line to the output of a later poll.
        may_commit = call.purpose == "poll" or (call.purpose == "run" and "git" in call.subject)
        for made in (commits := list(outputs.COMMIT.finditer(block.text)) if may_commit else []):
            yield excerpt("commit", *made.span("subject"), made["hash"], made["branch"])
            yield excerpt("branch", anchor=made["branch"])
        if call.purpose == "poll" and outputs.ending_of("", block.text, block.failed) == "failed":
            yield from self._new_failures(block, Call())
        if call.purpose == "run" and (checks := shell.checks_of(call.subject)):
            ending = outputs.ending_of(call.subject, block.text, block.failed)
            if ending != "unknown" and not (commits or block.failed):
                yield from self._quiet_commit(block, shell.git_verbs(call.subject), former_branch)
            for target, goes_back in shell.undoings(call.subject) if ending != "failed" else ():
                yield excerpt("undo", anchor=target, about="commits" * goes_back)
            if ending == "failed":
                yield from self._new_failures(block, call)
            for failure, (failed, _) in list(self._failures.items()) if ending == "passed" else ():
                last = shell.checks_of(failed.subject)[-1:] if shell.may_reach(call.runs_in, failed.runs_in) else []
                if last and any(shell.stands_for(check, last[0]) for check in checks):
                    del self._failures[failure]
                    yield excerpt("cure", anchor=failure.anchor, about=str(failure.seq))

    def _quiet_commit(self, block: Block, verbs: list[str], former_branch: str) -> Iterator[Excerpt]:
        """Git names no branch for it. So it is on the one that its script began on, or had switched to."""
        if "commit" in verbs:
            has_switched = {"checkout", "switch"}.intersection(verbs[: verbs.index("commit")])
            switched_to = [*_NEW_BRANCH.findall(block.text), self.turns[-1].branch][0]
            yield self._excerpt(block, "branch", anchor=switched_to if has_switched else former_branch)

    def _new_failures(self, block: Block, run: Call) -> Iterator[Excerpt]:
        """A run's failure counts also where no line of it has a signature."""
        for signature, span in (errors_in(block.text) or ({"": (0, 0)} if run.subject else {})).items():
            yield (failure := self._excerpt(block, "failure", *span, signature))
            self._failures = {old: state for old, state in self._failures.items() if old.anchor != signature}
            self._failures[failure] = run, 0

    def _load_failures(self, turn: Turn) -> None:
        kinds: list[ExcerptKind] = ["failure", "explanation", "cure"]
        found = turns.excerpts(self._tx, self._space, turn.thread, kinds, range(turn.seq, turn.seq + 1))
        for failure in {one.anchor: one for one in found if one.kind == "failure"}.values():
            sequel = [one.kind for one in found if (one.anchor, one.about) == (failure.anchor, str(failure.seq))]
            if "cure" not in sequel:
                (block,) = blocks.of_thread(self._tx, self._space, turn.thread, failure.seq - 1, 1)
                self._failures[failure] = (block.action == "run" and self._call_of(block)) or Call(), len(sequel)

    def _call_of(self, output: Block) -> Call | None:
        """With the folder that it ran in, and its changes' paths as from the top of their checkout."""
        made = self._calls.get(output.call) or blocks.get(self._tx, self._space, [output.call]).get(output.call)
        if made is None:
            return None
        call, folder = read_call(made.tool, made.text), made.folder or self._thread.folder
        named = ((one, placed(folder, one.path)) for one in call.changes if one.path != ANY_FILE)
        changes = (structs.replace(one, path=from_the_top(self._thread.folder, path)) for one, path in named)
        return structs.replace(call, runs_in=call.folder_from(folder), changes=tuple(changes))

    def _excerpt(
        self,
        block: Block,
        kind: ExcerptKind,
        start: int = 0,
        stop: int = 0,
        anchor: str = "",
        about: str = "",
        weight: float = 0,
    ) -> Excerpt:
        return Excerpt(block.thread, self.turns[-1].seq, block.seq, kind, start, stop, anchor, about, weight, block.at)


def _branch_after(block: Block) -> str:
    """Some clients name the branch only at their start, but git names it when it commits or switches."""
    if (block.kind, block.action) == ("output", "run") and "git" in block.subject:
        named = [*_NEW_BRANCH.findall(block.text), *(made["branch"] for made in outputs.COMMIT.finditer(block.text))]
        return next(reversed(named), block.branch)
    return block.branch
