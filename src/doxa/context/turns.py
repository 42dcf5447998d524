"""Single turns at the moment of need: at a prompt, at a failure, at a file's first edit, and when a theory returns."""

import math
import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct, structs

from doxa.clients import outputs, shell
from doxa.clients.actions import ANY_FILE
from doxa.clients.calls import read_call
from doxa.clients.messages import is_pin, typed
from doxa.context import digest, wording
from doxa.context.items import Item, Occasion
from doxa.context.quotes import Quoter
from doxa.context.render import frame_tokens
from doxa.excerpts import findings
from doxa.excerpts.signatures import errors_in
from doxa.patterns import deferred
from doxa.records import Block, Excerpt, Part, Thread, Turn
from doxa.search.index import bounded
from doxa.search.terms import EVERYDAY, query_terms, terms
from doxa.search.turns import Found, Search, find_turns
from doxa.store import blocks, turns
from doxa.store.blocks import without_cd
from doxa.text import same_file, shorten
from doxa.times import day

_TURNS_LOOKED_AT, _TURNS_AT_A_PROMPT, _OF_THE_BEST = 60, 3, 0.75
# A turn is told if it matches this strongly, and has this share of the prompt's terms or else ample strength.
_LEAST_STRENGTH, _LEAST_SHARE, _AMPLE_STRENGTH, _LENIENCE = 1.8, 0.33, 2.5, 0.75
# A turn gains up to this share for the terms that it has in common with what the thread has just been about.
_OF_THE_CONTEXT, _CONTEXT_CHARS = 0.5, 600
# Words with which people point at the past, and at what the conversation has before it.
_POINTS_BACK = deferred(
    r"\b(?:again|earlier|previous(?:ly)?|last (?:time|week|month)|ago|yesterday|remember|remind|recall|used? to"
    r"|(?:i|we) thought|deci(?:ded?|sion)|(?:did|didn['’]t|have|had|were) we|why (?:do|don['’]t|did|was|were) we"
    r"|how come|any reason|what (?:was|happened|made|caused))\b",
    re.IGNORECASE,
)
_POINTS_HERE = deferred(
    r"\b(?:option \w|(?:point|step|item|finding) \d|your (?:plan|list|suggestion|proposal))\b", re.IGNORECASE
)
_EXPLAINS = deferred(
    r"\b(?:because|caused?|due to|block(?:s|ed|ing)|sandbox|instead|needs?|requires?|missing|isn['’]t|cannot|can['’]t"
    r"|the fix|fixed|workaround|means|so)\b",
    re.IGNORECASE,
)
_OF_A_RUN = deferred(
    r"\b(?:fail|tests?\b|build|command|sandbox|re-?run|retry|lint|compil|permission|shell|install)", re.IGNORECASE
)
_OF_ANY_ERROR = {*terms("error failed fatal panic"), *EVERYDAY}
_DECIDES = deferred(
    r"\b(?:because|instead of|rather than|on purpose|deliberate|intentional|by design|decided|chose|revert|reject"
    r"|so that|must (?:not|stay|never)|didn['’]t work|does not work|don['’]t|do not|never)",
    re.IGNORECASE,
)
_OCCURRENCES, _CHANGES, _RULED_OUT = 12, 60, 4
_SENTENCE_CHARS, _COMMAND_CHARS, _ERROR_CHARS = 300, 160, 120


class _Remedy(Struct, frozen=True):
    """What one occurrence of an error teaches."""

    worth: float
    failure: Excerpt
    lines: list[str]


def occasion_of_result(thread: Thread, call: Part, output: Part | None) -> Occasion:
    """`output` is None for a call that has not run yet, or was interrupted."""
    done = read_call(call.tool, call.text)
    if output and (done.purpose == "poll" or (done.purpose == "run" and shell.checks_of(done.subject))):
        # Some clients give no exit status, so the signatures of known errors decide.
        text = outputs.body(output.text)
        if outputs.ending_of(done.subject, output.text, output.failed) == "failed" or errors_in(text):
            return Occasion(kind="failure", thread=thread, text=text, subjects=(done.subject,))
    paths = tuple(change.path for change in done.changes if change.path != ANY_FILE)
    return Occasion(kind="edit" if paths else "result", thread=thread, subjects=paths)


def related(quoter: Quoter, room: int) -> Iterator[Item]:
    """The turns of other threads that bear on a prompt, unless its own thread says as much of the subject."""
    prompt, own = bounded(typed(quoter.occasion.text)), quoter.occasion.thread.id
    if is_pin(prompt) or not (search := find_turns(quoter.space.index, prompt)).found:
        return
    context = set(query_terms(" ".join(block.text[:_CONTEXT_CHARS] for block in _last_said(quoter))))
    others = [
        one for one in search.found[:_TURNS_LOOKED_AT] if one.turn.thread != own and quoter.thread(one.turn.thread).tip
    ]
    others = sorted((_in_context(quoter, one, context) for one in others[:12]), key=lambda one: -one.score)
    if not others or not _is_needed(
        quoter, prompt, search, max(others[:_TURNS_AT_A_PROMPT], key=lambda one: one.passages[0].score)
    ):
        return
    search = structs.replace(search, found=[one for one in search.found if one.turn.thread != own])
    # A first prompt has nothing before it to narrow it down.
    near = [one for one in others[: _TURNS_AT_A_PROMPT + (not context)] if one.score >= _OF_THE_BEST * others[0].score]
    for chosen, text in digest.of_turns(quoter, search, near, room - frame_tokens(*wording.HEADINGS["turn"])):
        turn, shared = (
            chosen.found.turn,
            sorted(sorted(chosen.found.matched), key=lambda term: -search.weights.of([term])),
        )
        reason = f"it shares the terms {', '.join(shared[:5])}"
        yield Item.of("turn", text, source=chosen.quotes[0][0].id, reason=reason, order=-turn.at)


def cures(quoter: Quoter, room: int) -> Iterator[Item]:
    """What explained or cured an error of a failure, or of a pasted text, when other threads met it."""
    text, own, said = quoter.occasion.text, quoter.occasion.thread.id, set[str]()
    for signature, (start, stop) in errors_in(text).items():
        met = [
            one
            for one in quoter.space.read(turns.anchored, "failure", signature, 4 * _OCCURRENCES)
            if one.thread != own
        ]
        if not met or f"cure {signature}" in quoter.occasion.known:
            continue
        error = set(query_terms(text[start:stop]))
        remedies = sorted((_remedy(quoter, failure, error) for failure in _spread(met)), key=lambda one: -one.worth)
        for number, remedy in enumerate(one for one in remedies[:2] if one.worth > 0):
            turn = quoter.space.read(turns.holding, remedy.failure.thread, remedy.failure.seq)
            if turn and said.isdisjoint(remedy.lines) and (remedy.worth > 1 or not number):
                said.update(remedy.lines)
                # The model can then see for itself whether it is the same. `recall` shows the whole output anyway.
                earlier = quoter.clean(quoter.span(remedy.failure), _ERROR_CHARS)
                is_shown = bool(number) or quoter.occasion.kind == "recall"
                differs = not is_shown and earlier != quoter.clean(text[start:stop], _ERROR_CHARS)
                lines = "\n".join([f"{quoter.where(turn)}:" + f" {earlier}" * differs, *remedy.lines])
                source = quoter.block(remedy.failure.seq).id
                yield Item.of("cure", lines, f"cure {signature}" + " again" * number, source, "the same error")


def decisions(quoter: Quoter, room: int) -> Iterator[Item]:
    """The reasons that were given in the turns which changed a file, where they name it or it was all they changed."""
    own = quoter.occasion.thread.id
    for path in quoter.occasion.subjects[:3]:
        name = posixpath.basename(path)
        if f"file {path}" in quoter.occasion.known:
            continue
        changes = [
            one for one in quoter.space.read(turns.anchored, "change", name, _CHANGES) if same_file(one.about, path)
        ]
        earlier = list(dict.fromkeys((one.thread, one.turn) for one in changes if one.thread != own))
        held = list(filter(None, (quoter.space.read(turns.holding, *place) for place in earlier[:_OCCURRENCES])))
        if chosen := list(islice(((turn, why) for turn in held if (why := reason_for(quoter, path, turn))), 2)):
            # A later change that speaks of the same things may have undone a reason, without giving one.
            (turn, ((_, reason),)), note = chosen[0], ""
            for later in held[: held.index(turn)]:
                said = findings.gist(quoter.block(later.outcome).text, _SENTENCE_CHARS) if later.outcome else ""
                if len({*query_terms(said)} & {*query_terms(reason)} - EVERYDAY - {*terms(name)}) >= 2:
                    chosen, note = [(later, [(quoter.block(later.outcome), said)]), chosen[0]], wording.BEFORE_A_CHANGE
                    break
            if not all(quoter.was_told(said) for _, ((_, said),) in chosen):
                text = "\n".join(digest.written(quoter, *one, note * bool(place)) for place, one in enumerate(chosen))
                yield Item.of("decision", text, f"file {path}", chosen[0][1][0][0].id, f"it changed {name}")


def comebacks(quoter: Quoter, room: int) -> Iterator[Item]:
    """What ruled out a theory that the prompt, or the model's last reply, puts forward again."""
    replies = [block for block in _last_said(quoter) if block.author == "model"]
    for text, before in (
        (quoter.occasion.text * (quoter.occasion.kind == "prompt"), math.inf),
        *((b.text, b.at) for b in replies),
    ):
        for claim in quoter.space.beliefs.proposed_again(text) if text and quoter.beliefs_version else ():
            yield Item.of("comeback", quoter.clean(claim.line, 500), claim.id, claim.id, "it is proposed again")
        for proposal in findings.proposals(text)[-5:]:
            said = set(query_terms(proposal))
            found = (
                one for term in sorted(said)[:30] for one in quoter.space.read(turns.anchored, "refutation", term, 5)
            )
            for refutation in (one for one in found if said.issuperset(one.about.split()) and one.at < before):
                turn, block = (
                    quoter.space.read(turns.holding, refutation.thread, refutation.seq),
                    quoter.block(refutation.seq),
                )
                if turn and not _was_confirmed_later(quoter, refutation):
                    # The sentence before it usually gives the evidence.
                    start = max(block.text.rfind("\n", 0, refutation.start) + 1, refutation.start - _SENTENCE_CHARS)
                    quotes = [(block, block.text[start : refutation.stop])]
                    yield Item.of(
                        "comeback",
                        digest.written(quoter, turn, quotes),
                        f"theory {refutation.about}",
                        block.id,
                        "it is proposed again",
                    )


def ruled_out(quoter: Quoter, room: int) -> Iterator[Item]:
    """The latest theories that the model has ruled out in so many words."""
    for one in quoter.space.read(turns.latest_findings, "refutation", _RULED_OUT):
        block, text = quoter.block(one.seq), quoter.span(one)
        if block.kind == "text" and not _was_confirmed_later(quoter, one):
            line = quoter.line(block, text, _SENTENCE_CHARS)
            yield Item.of("ruled out", f"{day(one.at)} {line}", f"{block.id} {line[:80]}", block.id, "it was ruled out")


def _last_said(quoter: Quoter) -> list[Block]:
    """The request and the latest reply of the thread's last answered turn."""
    thread = quoter.occasion.thread.id
    turn = quoter.space.read(turns.holding, thread, 2**62)
    if turn and not turn.outcome:
        turn = quoter.space.read(turns.holding, thread, turn.seq - 1)
    return [quoter.block(seq) for seq in (turn.seq, turn.outcome) if seq] if turn else []


def _in_context(quoter: Quoter, found: Found, context: set[str]) -> Found:
    if not context:
        return found
    best = found.passages[0]
    shared = context.intersection(terms(quoter.block(best.place.seq).readable[best.start : best.stop]))
    return structs.replace(found, score=found.score * (1 + _OF_THE_CONTEXT * len(shared) / len(context)))


def _is_needed(quoter: Quoter, prompt: str, search: Search, best: Found) -> bool:
    """Strength is in units of a term that occurs once. A first prompt needs less, as does one that points back."""
    weights, passage, last = search.weights, best.passages[0], _last_said(quoter)
    is_open = not last or bool(_POINTS_BACK.search(prompt))
    if not is_open and _POINTS_HERE.search(prompt[:_CONTEXT_CHARS]):
        return False
    own = [one.passages[0].score for one in search.found if one.turn.thread == quoter.occasion.thread.id]
    lenience = _LENIENCE if is_open else 1
    is_strong = passage.score >= lenience * max([_LEAST_STRENGTH * weights.rarest, *own])
    is_ample = weights.of(passage.matched) >= lenience * _AMPLE_STRENGTH * weights.rarest
    return is_strong and (is_ample or weights.share(best.matched) >= lenience * _LEAST_SHARE)


def _spread(failures: list[Excerpt]) -> list[Excerpt]:
    """Of each thread the first, which was worked out, and the last, which had all that was learned."""
    ends = ({one.thread: one for one in order}.values() for order in (failures, reversed(failures)))
    return sorted({one for some in ends for one in some}, key=lambda one: (-one.at, one.seq))[:_OCCURRENCES]


def _remedy(quoter: Quoter, failure: Excerpt, error: set[str]) -> _Remedy:
    of_its_turn = range(failure.turn, failure.turn + 1)
    found = quoter.space.read(turns.excerpts, failure.thread, ["explanation", "cure", "change"], of_its_turn)
    sequel = [one for one in found if (one.anchor, one.about) == (failure.anchor, str(failure.seq))]
    replies = [quoter.block(one.seq) for one in sequel if one.kind == "explanation"]
    sentences = [
        (_how_well_it_explains(text, error) - number, block, start, text)
        for number, block in enumerate(replies)
        for start, stop, _ in findings.sentences(block.text[:3000])
        if not (text := block.text[start:stop]).endswith(":")
    ]
    worth, lines = 0.0, []
    if sentences and (best := max(sentences, key=lambda one: one[0]))[0] >= 1.5:
        worth, block, start, _ = best
        following = [text for _, other, at, text in sentences if other is block and at >= start][:2]
        lines.append(quoter.line(block, " ".join(following), _SENTENCE_CHARS))
    for cure in (one for one in sequel if one.kind == "cure"):
        failed, passed = quoter.block(failure.seq), quoter.block(cure.seq)
        runs = quoter.space.read(blocks.runs, failure.thread, range(failure.seq + 1, cure.seq), 4)
        steps = [f"ran {_command(quoter, run)}" for _, run in reversed(runs) if shell.checks_of(run)]
        changed = {one.about for one in found if one.kind == "change" and failure.seq < one.seq < cure.seq}
        steps += [f"changed {quoter.clean(', '.join(sorted(changed)), _COMMAND_CHARS)}"] if changed else []
        # Where much happened in between, or nothing, there is no telling what helped.
        if len(steps) + len(changed) <= 3 and (steps or passed.subject != failed.subject):
            before = f"you {' and '.join(steps)}, and " if steps else ""
            lines.append(f"Then {before}{_command(quoter, passed.subject)} passed ({passed.id}).")
            worth += 1
    return _Remedy(worth, failure, lines)


def _how_well_it_explains(sentence: str, error: set[str]) -> float:
    """The reply after a failure may be about something else."""
    shared = len(error.intersection(terms(sentence)) - _OF_ANY_ERROR)
    return min(shared, 3) + 1.5 * bool(_EXPLAINS.search(sentence) and (shared or _OF_A_RUN.search(sentence)))


def _command(quoter: Quoter, command: str) -> str:
    return f"`{quoter.clean(quoter.space.archive.redact(without_cd(command)), _COMMAND_CHARS)}`"


def reason_for(quoter: Quoter, path: str, turn: Turn) -> list[tuple[Block, str]]:
    """The last quotation, if there is one, in which a turn gave a reason for its change of a file."""
    thread = turn.thread
    name, changes = posixpath.basename(path), quoter.excerpts(thread, ["change"], turn)
    is_alone = len({one.about for one in changes}) <= 2
    replies = {turn.outcome, *(one.seq for one in quoter.excerpts(thread, ["finding", "refutation"], turn))} - {0}
    quotes = []
    for block in map(quoter.block, sorted({turn.seq, *replies})):
        said = (block.text[start:stop] for start, stop, _ in findings.sentences(block.text[:6000]))
        if reasons := [text for text in said if _DECIDES.search(text) and (is_alone or name in text)]:
            quotes.append((block, shorten(" ".join(reasons[:2]), _SENTENCE_CHARS)))
    return quotes[-1:]


def _was_confirmed_later(quoter: Quoter, refutation: Excerpt) -> bool:
    """The later word wins, also over a refutation."""
    later = (one for one in quoter.excerpts(refutation.thread, ["finding", "correction"]) if one.seq > refutation.seq)
    return any(set(query_terms(quoter.span(one))).issuperset(refutation.about.split()) for one in later)
