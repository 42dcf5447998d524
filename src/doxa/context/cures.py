"""What explained or cured an error when other conversations met it."""

import math
import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct, structs

from doxa.clients import shell
from doxa.context import digest, wording
from doxa.context.items import Item, cost_of
from doxa.context.quotes import Quoter
from doxa.context.render import frame_tokens
from doxa.context.reversals import is_undone
from doxa.context.sentences import in_their_setting
from doxa.excerpts import findings
from doxa.excerpts.signatures import errors_in
from doxa.patterns import deferred
from doxa.records import Block, Excerpt, Turn
from doxa.search.terms import EVERYDAY, query_terms, terms
from doxa.search.turns import find_turns
from doxa.store import blocks, turns

_EXPLAINS = deferred(
    r"\b(?:because|caused?|due to|block(?:s|ed|ing)|sandbox|instead|needs?|requires?|missing|isn['’]t|cannot|can['’]t"
    r"|the fix|fixed|workaround|means|so)\b",
    re.IGNORECASE,
)
_OF_A_RUN = deferred(
    r"\b(?:fail|tests?\b|build|command|sandbox|re-?run|retry|lint|compil|permission|shell|install)", re.IGNORECASE
)
_ONLY_LOOKS = deferred(
    r"(?i)(?:I['’](?:m|ll)|let me) (?:now )?(?:check|inspect|look|read|search|investigat|trac)(?!.*\bbecause\b)"
)
_OF_ANY_ERROR = {*terms("error failed fatal panic"), *EVERYDAY}
_ASKS_WHY = deferred(r"\b(?:why|how come|what caus)", re.IGNORECASE)
_PLACES, _OF_A_COMPILER = deferred(r"(?<!\S)(?:\S+\.\w+:\d+:|\S*/)"), deferred(r"\s*\S+\.\w+:\d+:\d+: ")
# An explanation's worth grows with its share of the error's terms. A doubtful one must be among the next few blocks.
_LEAST_WORTH, _CLEAR_WORTH, _NEAR, _MOST_STEPS = 1.5, 3, 6, 3
_OCCURRENCES, _TURNS_LOOKED_AT, _TURNS_QUOTED, _SHARED_TERMS = 12, 30, 2, 2
_SENTENCE_CHARS, _COMMAND_CHARS, _ERROR_CHARS = 300, 160, 120


class _Remedy(Struct, frozen=True):
    """What one occurrence of an error teaches."""

    worth: float
    failure: Excerpt
    turn: Turn
    lines: list[str]
    # Whether the command then passed.
    has_passed: bool


def cures(quoter: Quoter, room: int) -> Iterator[Item]:
    """For the errors of a failure, or of a pasted text."""
    text, said, answered = quoter.occasion.text, set[str](), set[int]()
    for signature, (start, stop) in errors_in(text).items():
        failures = quoter.space.read(turns.anchored, "failure", signature, 4 * _OCCURRENCES)
        met = [one for one in failures if not quoter.is_own(one.thread)]
        if ":" not in text[start:stop]:
            # "Fix the linting error" is worded alike each time, whatever the error.
            met = [one for one in met if quoter.block(one.seq).author != "user"]
        if f"cure {signature}" in quoter.occasion.known:
            answered.update(one.seq for one in met)
        # Lines that have always come together are one error.
        if answered.issuperset(one.seq for one in met):
            continue
        error = _terms_of(text[start:stop])
        remedies = list(islice(_standing_remedies(quoter, met, error), 2))
        pasted = set() if any(one.has_passed for one in remedies) else _answered_pastes(quoter, met, error)
        left = room - frame_tokens(*wording.HEADINGS["cure"])
        if diagnoses := _diagnoses(quoter, text[start:stop], met, pasted, left):
            lines = "\n".join(one.text for one in diagnoses)
            yield Item.of("cure", lines, f"cure {signature}", diagnoses[0].source, "a turn was about the same error")
            return
        for number, remedy in enumerate(remedies):
            if said.isdisjoint(remedy.lines) and (remedy.worth > 1 or not number):
                said.update(remedy.lines)
                answered.update(one.seq for one in met)
                # The model can then see for itself whether it is the same. `recall` shows the whole output anyway.
                earlier = quoter.clean(quoter.span(remedy.failure), _ERROR_CHARS)
                is_shown = bool(number) or quoter.is_asked
                differs = not is_shown and earlier != quoter.clean(text[start:stop], _ERROR_CHARS)
                lines = "\n".join([f"{quoter.where(remedy.turn)}:" + f" {earlier}" * differs, *remedy.lines])
                source = quoter.block(remedy.failure.seq).id
                yield Item.of("cure", lines, f"cure {signature}" + " again" * number, source, "the same error")


def _answered_pastes(quoter: Quoter, met: list[Excerpt], error: set[str]) -> set[int]:
    """The seqs of the turns in which the user pasted the error, and the model spoke of it or changed a file."""
    # A thread that met the error again had not cured it the time before.
    last_met = {one.thread: one for one in sorted(met, key=lambda one: one.seq)}
    pastes = (one for one in last_met.values() if quoter.block(one.seq).author == "user")

    def is_answered(turn: Turn) -> bool:
        said = " ".join(one.text for one in findings.ranked(quoter.block(turn.outcome).text))
        return bool(error.intersection(terms(said)) or quoter.excerpts(turn.thread, ["change"], turn))

    held = filter(None, (quoter.turn(one.thread, one.seq) for one in pastes))
    return {turn.seq for turn in held if turn.outcome and is_answered(turn)}


def _diagnoses(quoter: Quoter, error: str, met: list[Excerpt], pasted: set[int], room: int) -> list[digest.Digest]:
    """Where the user pasted the error, or asked why it comes, the answer is worth more than a remark in passing."""
    first_met = {one.thread: one.seq for one in sorted(met, key=lambda one: -one.seq)}
    of_the_error = _terms_of(error)

    def asks_why(turn: Turn) -> bool:
        asked = quoter.asked(turn)[:_SENTENCE_CHARS] if turn.seq > first_met.get(turn.thread, math.inf) else ""
        return bool(_ASKS_WHY.search(asked)) and len(of_the_error.intersection(query_terms(asked))) >= _SHARED_TERMS

    search = find_turns(quoter.space.index, error, quoter.is_rewound)
    answered = [one for one in search.found[:_TURNS_LOOKED_AT] if one.turn.outcome]
    about_it = [one for one in answered if one.turn.seq in pasted or asks_why(one.turn)]
    about_it = [one for one in about_it if not quoter.is_withdrawn(one.turn)][:_TURNS_QUOTED]
    sequels = {one.turn: _sequel(quoter, one.turn) for one in about_it}
    told = digest.of_turns(quoter, search, about_it, room - sum(map(cost_of, sequels.values())))
    return [structs.replace(one, text=one.text + sequels.get(one.turn, "")) for one in told]


def _sequel(quoter: Quoter, turn: Turn) -> str:
    """A reply that only talks may be the first step of a hunt. The work that came next shows where that ended."""
    work = (one for one in quoter.work_after_talk(turn) if one.outcome and not quoter.is_withdrawn(one))
    if (later := next(work, None)) is None:
        return ""
    if (report := quoter.block(later.outcome)).id in quoter.occasion.known_text or report.id in quoter.told:
        return ""
    quoter.told.add(report.id)
    return "\n" + digest.written(quoter, later, [(report, quoter.clean(report.text, _SENTENCE_CHARS))], wording.NEXT)


def _standing_remedies(quoter: Quoter, met: list[Excerpt], error: set[str]) -> Iterator[_Remedy]:
    """The best first. What the user had undone is no cure."""
    # Of each thread the first, which was worked out, and the last, which had all that was learned.
    ends = {end for order in (met, met[::-1]) for end in {one.thread: one for one in order}.values()}
    latest = sorted(ends, key=lambda one: (-one.at, one.seq))[:_OCCURRENCES]
    found = (_remedy(quoter, one, turn, error) for one in latest if (turn := quoter.turn(one.thread, one.seq)))
    for one in sorted(found, key=lambda one: -one.worth):
        if one.worth > 0 and not is_undone(quoter, one.turn, " ".join(one.lines)):
            yield one


def _remedy(quoter: Quoter, failure: Excerpt, turn: Turn, error: set[str]) -> _Remedy:
    found = quoter.excerpts(turn.thread, ["explanation", "cure"], turn)
    sequel = [one for one in found if (one.anchor, one.about) == (failure.anchor, str(failure.seq))]
    replies = [quoter.block(one.seq) for one in sequel if one.kind == "explanation"]
    passed = next((quoter.block(one.seq) for one in sequel if one.kind == "cure"), None)
    # A model often mends a fault in silence, and says what it was in its last reply.
    if passed and not _OF_A_COMPILER.match(quoter.span(failure)):
        replies += [one for one in _next_blocks(quoter, passed) if one.seq == turn.outcome]
    sentences = [
        (_how_well_it_explains(text, start, error) - number, block, start, text)
        for number, block in enumerate(replies)
        for start, stop, _ in findings.sentences(block.text[:3000])
        if not (text := block.text[start:stop]).endswith(":")
        # A review's finding says what is wrong for now.
        if not (findings.is_a_review(block.text[:stop].rpartition("\n")[2]) or _ONLY_LOOKS.match(text))
    ]
    worth, lines, steps = 0.0, [], list(_steps_to(quoter, passed, failure, turn)) if passed else []
    # Where the command never passed, the model may have turned to other work.
    near = replies if passed or not sentences else _next_blocks(quoter, quoter.block(failure.seq))
    if fit := [one for one in sentences if one[0] >= (_LEAST_WORTH if one[1] in near else _CLEAR_WORTH)]:
        worth, block, start, _ = max(fit, key=lambda one: one[0])
        following = [(at, text) for _, other, at, text in sentences if other is block and at >= start][:2]
        said = in_their_setting(quoter, block, {at: quoter.clean(text, _SENTENCE_CHARS) for at, text in following})
        lines.append(quoter.line(block, said, len(said)))
        # An explanation with the way round the error beats one that only reports it.
        worth += _LEAST_WORTH * any(findings.intends(text) for _, text in following)
    return _Remedy(worth + len(steps), failure, turn, lines + steps, bool(steps))


def _next_blocks(quoter: Quoter, block: Block) -> list[Block]:
    return quoter.space.read(blocks.of_thread, block.thread, block.seq, _NEAR)


def _steps_to(quoter: Quoter, passed: Block, failure: Excerpt, turn: Turn) -> Iterator[str]:
    """What was done until the command passed. Where that was much, or nothing, there is no telling what helped."""
    between = range(failure.seq + 1, passed.seq)
    runs = quoter.space.read(blocks.runs, turn.thread, between, _MOST_STEPS + 1)
    ran = [f"ran `{quoter.command(run, _COMMAND_CHARS)}`" for _, run in reversed(runs) if shell.checks_of(run)]
    changed = {one.about for one in quoter.excerpts(turn.thread, ["change"], turn) if one.seq in between}
    steps = [*ran, f"changed {quoter.clean(', '.join(sorted(changed)), _COMMAND_CHARS)}"] if changed else ran
    # Another filter only hides an error, and a compiler's complaint is mended where it points.
    is_another_run = len({one.subject.partition("|")[0].strip() for one in (passed, quoter.block(failure.seq))}) > 1
    is_plain = not ran and _OF_A_COMPILER.match(quoter.span(failure))
    if len(steps) + len(changed) <= _MOST_STEPS and (steps or is_another_run) and not is_plain:
        before = f"you {' and '.join(steps)}, and " if steps else ""
        yield f"Then {before}`{quoter.command(passed.subject, _COMMAND_CHARS)}` passed ({passed.id})."


def _how_well_it_explains(sentence: str, start: int, error: set[str]) -> float:
    """The reply after a failure may be about something else. With no word of the error, only its opening counts."""
    shared = len(error.intersection(terms(sentence)))
    is_of_it = shared or (start < _SENTENCE_CHARS and _OF_A_RUN.search(sentence))
    return min(shared, 3) + _LEAST_WORTH * bool(is_of_it and _EXPLAINS.search(sentence))


def _terms_of(error: str) -> set[str]:
    """Without the place that reports it, and the folders of its paths. Those are the words of the whole project."""
    return set(query_terms(_PLACES.sub(" ", error))) - _OF_ANY_ERROR
