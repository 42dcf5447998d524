"""Answers the calls that a client must not get: those to doxa's tools, and those that copy a receipt."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct

from doxa import tools
from doxa.archive import Tombstones, ids
from doxa.context.wording import COPIED_RECEIPT
from doxa.context.working.story import WHOLE_CHARS
from doxa.proxy import wording
from doxa.proxy.planner import RETRY_SECONDS
from doxa.proxy.records import MAX_HIDDEN_ROUNDS, Plan
from doxa.records import Part, Piece
from doxa.store import blocks, decisions, erasure
from doxa.store.blocks import without_cd
from doxa.text import same_file

_LEAST_QUOTE = 20
_MESSAGES_SEARCHED = 60


def evidence_for(plan: Plan, premise: str) -> str | None:
    """The latest output of the file or the command that a premise is, or the one output that it quotes."""
    name = premise.strip().strip("`\"'")
    for _, _, piece in _pieces(plan):
        paths = (piece.subject,) if piece.action == "read" else piece.reads
        is_named = any(same_file(name, path) for path in paths) or name in (piece.subject, without_cd(piece.subject))
        if piece.kind == "output" and piece.action in ("read", "run") and is_named:
            return piece.block
    return _only_holder(plan, name, "output")


def source_of(plan: Plan, claim: str) -> str:
    """The one output, or else the one text, that holds a claim word for word."""
    sentence = claim.strip().rstrip(".")
    return _only_holder(plan, sentence, "output") or _only_holder(plan, sentence, "text") or ""


def _only_holder(plan: Plan, quote: str, kind: str) -> str | None:
    if len(quote) < _LEAST_QUOTE:
        return None
    trail, first = plan.rounds.trail, len(plan.rounds.trail.nodes) - _MESSAGES_SEARCHED
    holders = [
        piece.block
        for place, number, piece in _pieces(plan)
        if place >= first and piece.kind == kind and quote in plan.inquiry.texts(trail, place)[number]
    ]
    return holders[0] if len(holders) == 1 else None


def _pieces(plan: Plan) -> Iterator[tuple[int, int, Piece]]:
    """Newest first, without doxa's own rounds."""
    nodes = plan.rounds.trail.nodes
    for place in range(len(nodes) - 1, -1, -1):
        for number, piece in enumerate(nodes[place].pieces):
            if piece.action != "memory" and not piece.forgotten:
                yield place, number, piece


# The share of the room that one round's results may take. A step can free that much, and more is not worth reading.
_RESULTS = 0.55
_PROMPTS_SEARCHED = 200


class Answers(Struct, kw_only=True):
    # By call id.
    results: dict[str, str]
    # As in `Rounds`, with this round's calls counted.
    writes: tuple[bytes, ...]
    told: int
    refused: tuple[bytes, ...]


def answer(calls: Sequence[Part], plan: Plan) -> Answers:
    rounds, own = plan.rounds, plan.prompt.own
    answers = Answers(results={}, writes=rounds.writes, told=rounds.told, refused=rounds.refused)
    ours, theirs = [call for call in calls if call.tool in own], [call for call in calls if call.tool not in own]
    if plan.prompt.is_guarded and (copied := _copied_receipt(theirs, plan)):
        answers.results = {call.call_id: wording.not_run(copied, plan.preamble.recall) for call in theirs}
    left = max((plan.budget.room - plan.layout.size()) * 0.9, plan.budget.room * _RESULTS)
    for call in ours:
        room = int(left / plan.budget.fresh_weight / len(ours))
        result = answers.results[call.call_id] = "" if rounds.are_spent else _run(call, plan, room, answers)
        if tools.is_refusal(result) and (name := _name_of(call, plan)) not in answers.refused[len(rounds.refused) :]:
            answers.refused += (name,)
    has_repeated = len(set(answers.refused)) < len(answers.refused)
    if ours and (has_repeated or len(rounds.replies) >= MAX_HIDDEN_ROUNDS - 1):
        answers.results[ours[-1].call_id] += "\n" + wording.NO_MORE_CALLS
    elif answers.writes != rounds.writes and answers.refused == rounds.refused and not theirs:
        answers.results[ours[-1].call_id] += "\n" + wording.GO_ON
    return answers


def _copied_receipt(calls: Sequence[Part], plan: Plan) -> str | None:
    """Only a receipt for a real block counts, so a model may still write about receipts."""
    named = [block for call in calls for block in COPIED_RECEIPT.findall(call.text)]
    if not named:
        return None
    with plan.inquiry.space.db.read() as tx:
        return min(blocks.owners(tx, plan.inquiry.space.name, named), default=None)


def _run(call: Part, plan: Plan, room: int, answers: Answers) -> str:
    space, name = plan.inquiry.space, plan.preamble.own_names[call.tool]
    if name == "recall":
        newest_first = (node.pieces for node in reversed(plan.rounds.asked.nodes))
        asked = next((pieces for pieces in newest_first if any(piece.is_request for piece in pieces)), ())
        # A message that is cut, or has left the prompt, may well hold what the model looks for.
        shown = plan.layout.whole_blocks() | {piece.block for piece in asked if piece.chars <= WHOLE_CHARS}
        return tools.recall(space, call.text, room, call.tool, plan.preamble.manuals, shown & {p.block for p in asked})
    is_current = space.beliefs.version() <= max(answers.told, plan.layout.view.beliefs)
    # A reply that was under way during a forget may still hold the text.
    with space.db.read() as tx:
        arguments = Tombstones(erasure.tombstones_of(tx, space.name)).scrub(call.text)
    write = _name_of(call, plan)
    answers.writes += (write,)
    key = _write_key(plan, write, answers.writes.count(write))
    cite = tools.Citer(evidence_for=partial(evidence_for, plan), source_of=partial(source_of, plan))
    result = tools.write(space, name, arguments, key, room, cite)
    if is_current:
        answers.told = space.beliefs.version()
    return result


def _name_of(call: Part, plan: Plan) -> bytes:
    return ids.digest(plan.preamble.own_names[call.tool], repr(sorted((tools.arguments(call.text) or {}).items())))


def _write_key(plan: Plan, write: bytes, repeat: int) -> str:
    """A regenerated reply has new call ids, so a write is named by its request, its text and its repeat."""
    space, asked = plan.inquiry.space, plan.rounds.asked
    tip = asked.nodes[-1].key
    with space.db.read() as tx:
        past = decisions.latest(tx, space.name, asked.thread.id, _PROMPTS_SEARCHED)
    tries = [sent.at for sent in past if sent.node == tip and sent.at > time.time() - RETRY_SECONDS]
    return ids.digest(tip, write, str(repeat), repr(min(tries, default=0))).hex()
