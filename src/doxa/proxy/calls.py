"""Answers the calls that a client must not get: those to doxa's tools, and those that copy a receipt."""

import time
from collections.abc import Sequence

from msgspec import Struct

from doxa import tools
from doxa.archive import Tombstones, ids
from doxa.context.wording import COPIED_RECEIPT
from doxa.context.working.story import WHOLE_CHARS
from doxa.proxy import wording
from doxa.proxy.planner import RETRY_SECONDS
from doxa.proxy.records import MAX_HIDDEN_ROUNDS, Plan
from doxa.records import Part
from doxa.store import blocks, decisions, erasure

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
    result = tools.write(tools.Actions(space, key, thread=plan.rounds.trail.thread.id), name, arguments, room)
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
