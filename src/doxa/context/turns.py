"""Single turns at the moment of need: at a file's first edit, and when a theory returns."""

import math
import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from doxa.clients import outputs, shell
from doxa.clients.actions import ANY_FILE
from doxa.clients.calls import read_call
from doxa.context import digest, wording
from doxa.context.items import Item, Occasion
from doxa.context.quotes import Quoter
from doxa.context.reversals import is_undone
from doxa.context.sentences import in_their_setting
from doxa.context.threads import still_stands
from doxa.excerpts import findings
from doxa.excerpts.signatures import errors_in
from doxa.patterns import deferred
from doxa.records import Block, Part, Thread, Turn
from doxa.search.terms import EVERYDAY, query_terms, terms
from doxa.store import turns
from doxa.text import placed, shorten

_DECIDES = deferred(
    r"\b(?:because|on purpose|deliberate|intentionally|by design|decided|chose\b|(?:I|we) (?:rejected|reverted)"
    r"|so that|must (?:not|stay|never)|didn['’]t work|does not work|(?:I|we) (?:tried .*but|went back to)\b)",
    re.IGNORECASE,
)
_FORBIDS = deferred(r"(?:^\W*|[;:] |\b(?:so|but|please) )(?:don['’]t|do not|never)", re.IGNORECASE)
_OF_A_CHORE = deferred(r"(?i)(?:n['’]t|\bnot)(?: yet)? (?:commit|push|deploy|(?:re)?run|test)|\bdo ?n\S*t .*\byet\b")
_CONTRASTS = deferred(r"\b(?:instead of|rather than|revert)", re.IGNORECASE)
_A_PATH = deferred(r"(?<![\w/:.@])(?:[\w.-]+/)+[\w-]+\.[a-z]{1,5}\b")
_LINE_WRAP = deferred(r"(?<=\S)\n(?= *[^\s*-])")
_OCCURRENCES, _CHANGES, _FEW_CHANGES = 12, 60, 5
# A sentence is of the part at hand if it has so many terms of the changed lines, and this cosine with all of theirs.
_SHARED_TERMS, _LEAST_LIKENESS = 3, 0.3
_SENTENCE_CHARS, _EDIT_CHARS, _PASTE_CHARS, _READ_CHARS = 300, 20_000, 1000, 6000


def occasion_of_result(thread: Thread, call: Part, output: Part | None) -> Occasion:
    """`output` is None for a call that has not run yet, or was interrupted."""
    done = read_call(call.tool, call.text)
    if output and (done.purpose == "poll" or (done.purpose == "run" and shell.checks_of(done.subject))):
        # Some clients give no exit status, so the signatures of known errors decide.
        text = outputs.body(output.text)
        if outputs.ending_of(done.subject, output.text, output.failed) == "failed" or errors_in(text):
            return Occasion(kind="failure", thread=thread, text=text, subjects=(done.subject,))
    paths = tuple(change.path for change in done.changes if change.path != ANY_FILE)
    lines = [change.text for change in done.changes]
    for one in (one for change in done.changes for one in change.replacements):
        lines += sorted(set(one.old.split("\n")) ^ set(one.new.split("\n")))
    return Occasion(kind="edit" if paths else "result", thread=thread, text="\n".join(lines), subjects=paths)


def decisions(quoter: Quoter, room: int) -> Iterator[Item]:
    """The reasons that were given in the turns which changed a file."""
    for path in quoter.occasion.subjects[:3]:
        if f"file {path}" in quoter.occasion.known:
            continue
        held = _turns_that_changed(quoter, path)
        reasons = ((turn, why) for turn in held if (why := reason_for(quoter, path, turn, len(held))))
        standing = ((turn, why) for turn, why in reasons if not is_undone(quoter, turn, why[0][1]))
        if not (chosen := list(islice(standing, 2))):
            continue
        # A later change that speaks of the same things may have undone a reason, without giving one.
        (turn, ((_, reason),)), note = chosen[0], ""
        for later in held[: held.index(turn)]:
            said = findings.gist(quoter.block(later.outcome).text, _SENTENCE_CHARS) if later.outcome else ""
            is_of_it = len(_subject(said, path) & _subject(reason, path)) >= max(2, len(_subject(reason, path)) // 3)
            if is_of_it and not is_undone(quoter, later, said):
                chosen, note = [(later, [(quoter.block(later.outcome), said)]), chosen[0]], wording.BEFORE_A_CHANGE
                break
        if not all(quoter.was_told(said) for _, ((_, said),) in chosen):
            text = "\n".join(digest.written(quoter, *one, note * bool(place)) for place, one in enumerate(chosen))
            yield Item.of("decision", text, f"file {path}", chosen[0][1][0][0].id, f"it changed {path}")


def _turns_that_changed(quoter: Quoter, path: str) -> list[Turn]:
    """In other threads, newest first."""
    changes = quoter.space.read(turns.anchored, "change", posixpath.basename(path), _CHANGES)
    whole = placed(quoter.occasion.thread.folder, path)
    places = dict.fromkeys((one.thread, one.turn) for one in changes if quoter.is_to_file(one, whole))
    earlier = [place for place in places if not quoter.is_own(place[0])]
    return list(filter(None, (quoter.turn(*place) for place in earlier[:_OCCURRENCES])))


def reason_for(quoter: Quoter, path: str, turn: Turn, changes: int = 0) -> list[tuple[Block, str]]:
    """The last quotation, if there is one, in which a turn gave a reason for one of a file's so many `changes`."""
    name, at_hand = posixpath.basename(path), _subject(quoter.occasion.text[:_EDIT_CHARS], path)
    others = set(map(posixpath.basename, quoter.changed_by(turn))) - {name}

    def belongs(block: Block, text: str) -> bool:
        """A decision belongs to all of a file that has changed little. Any other reason must be of the part at hand."""
        subject = _subject(text, path)
        shared = len(subject & at_hand)
        if shared >= max(_SHARED_TERMS, _LEAST_LIKENESS * math.sqrt(len(subject) * len(at_hand))):
            return True
        names_another = _A_PATH.search(text) or any(other in text for other in others)
        may_be_of_another = len(others) > 1 or (others and not shared)
        is_of_the_file = name in text or not (may_be_of_another or names_another)
        # Most that the user forbids is of the moment.
        forbids = _FORBIDS.search(text) and (block.author == "model" or name in text or shared)
        contrasts = _CONTRASTS.search(text) and block.author == "user"
        return is_of_the_file and changes <= _FEW_CHANGES and bool(_DECIDES.search(text) or forbids or contrasts)

    for block in _said_in(quoter, turn):
        reasons = [(at, shorten(text, _SENTENCE_CHARS)) for at, text in _reasons(block) if belongs(block, text)][:2]
        if reasons := [one for one in reasons if not quoter.was_told(one[1])] or reasons:
            return [(block, in_their_setting(quoter, block, dict(reasons)))]
    return []


def _said_in(quoter: Quoter, turn: Turn) -> list[Block]:
    """Its typed request, its commits and the replies that settle something, newest first. A review only finds fault."""
    found = quoter.excerpts(turn.thread, ["finding", "refutation", "commit"], turn)
    said = [quoter.block(seq) for seq in sorted({turn.seq, turn.outcome, *(one.seq for one in found)}, reverse=True)]
    return [
        block
        for block in (quoter.space.archive.get(one.call) or one if one.call else one for one in said)
        if block.author == "model" or (block.author == "user" and len(block.text) <= _PASTE_CHARS)
        if not findings.is_a_review(block.text)
    ]


def _reasons(block: Block) -> Iterator[tuple[int, str]]:
    """The sentences that may give one, each with its start. Of a commit, those of its message's body."""
    text = block.readable[:_READ_CHARS]
    body = text.find("\n\n") % (len(text) + 1) if block.kind == "call" else 0
    # A reply describes nearly every change by a contrast.
    cues = (_DECIDES, _FORBIDS) if (block.author, block.kind) == ("model", "text") else (_DECIDES, _FORBIDS, _CONTRASTS)
    for start, stop, _ in findings.sentences(text := _LINE_WRAP.sub(" ", text) if body else text):
        sentence = text[start:stop]
        has_a_cue = start >= body and any(cue.search(sentence) for cue in cues) and not sentence.endswith(":")
        if has_a_cue and not (findings.is_unsettled(sentence) or _OF_A_CHORE.search(sentence)):
            yield start, sentence


def _subject(text: str, path: str) -> set[str]:
    """What a text speaks of, beside the file."""
    return set(query_terms(text)) - EVERYDAY - set(terms(path))


def comebacks(quoter: Quoter, room: int) -> Iterator[Item]:
    """What ruled out a theory that the prompt, or the model's last reply, puts forward again."""
    read = quoter.space.read
    prompt = [(quoter.occasion.text, math.inf)] if quoter.occasion.kind == "prompt" else []
    for text, before in prompt + [(block.text, block.at) for block in quoter.last_said if block.author == "model"]:
        for claim in quoter.space.beliefs.proposed_again(text) if text and quoter.beliefs_version else ():
            yield Item.of("comeback", quoter.clean(claim.line, 500), claim.id, claim.id, "it is proposed again")
        for proposal in findings.proposals(text)[-5:]:
            said = set(query_terms(proposal))
            found = (one for term in sorted(said)[:30] for one in read(turns.anchored, "refutation", term, 5))
            for one in (one for one in found if said.issuperset(one.about.split()) and one.at < before):
                if (turn := quoter.turn(one.thread, one.seq)) and still_stands(quoter, one):
                    # The sentence before it usually gives the evidence.
                    block = quoter.block(one.seq)
                    start = max(block.text.rfind("\n", 0, one.start) + 1, one.start - _SENTENCE_CHARS)
                    written = digest.written(quoter, turn, [(block, block.passage(start, one.stop))])
                    yield Item.of("comeback", written, f"theory {one.about}", block.id, "it is proposed again")
