"""Answers the calls that a client must not get: those to doxa's tools, and those that copy a receipt."""

import time
from collections import Counter
from collections.abc import Sequence

from doxa import tools
from doxa.archive import Trail, ids
from doxa.archive.graveyard import Graveyard
from doxa.memory import Space
from doxa.proxy import wording
from doxa.proxy.planner import RETRY_SECONDS, Plan
from doxa.proxy.preamble import Preamble
from doxa.records import Part
from doxa.store import blocks, decisions, tombstones
from doxa.window.wording import COPIED_RECEIPT

MAX_HIDDEN_ROUNDS = 6
# The share of the room that one round's results may take. A step can free that much, and more is not worth reading.
_RESULTS = 0.55
_PROMPTS_SEARCHED = 200


class HiddenCalls:
    """Lasts for one client request, whose path is `asked`."""

    def __init__(self, space: Space, asked: Trail) -> None:
        # How far into the log of beliefs the results so far have told the model.
        self.told = 0
        self._space, self._asked = space, asked
        self._writes = Counter[bytes]()

    def answer(self, calls: Sequence[Part], preamble: Preamble, plan: Plan, round_number: int) -> dict[str, str]:
        """The results, by call id. Rounds count from 0."""
        ours = [call for call in calls if call.tool in preamble.own_names]
        theirs = [call for call in calls if call.tool not in preamble.own_names]
        copied = self._copied_receipt(theirs) if plan.layout.view.has_receipts else None
        answers = {call.call_id: wording.not_run(copied, preamble.recall) for call in theirs} if copied else {}
        left = max((plan.budget.room - plan.layout.size()) * 0.9, plan.budget.room * _RESULTS)
        for call in ours:
            room = int(left / plan.budget.fresh_weight / len(ours))
            answers[call.call_id] = self._run(call, preamble, plan, room) if round_number < MAX_HIDDEN_ROUNDS else ""
        if ours and round_number >= MAX_HIDDEN_ROUNDS - 1:
            answers[ours[-1].call_id] += "\n" + wording.NO_MORE_CALLS
        return answers

    def _copied_receipt(self, calls: Sequence[Part]) -> str | None:
        """Only a receipt for a real block counts, so a model may still write about receipts."""
        named = [block for call in calls for block in COPIED_RECEIPT.findall(call.text)]
        if not named:
            return None
        with self._space.db.read() as tx:
            return min(blocks.owners(tx, self._space.name, named), default=None)

    def _run(self, call: Part, preamble: Preamble, plan: Plan, room: int) -> str:
        space, name = self._space, preamble.own_names[call.tool]
        if name == "recall":
            return tools.recall(space, call.text, room, call.tool, preamble.manuals)
        is_current = space.beliefs.version() <= max(self.told, plan.layout.view.beliefs)
        # A reply that was under way during a forget may still hold the text.
        with space.db.read() as tx:
            arguments = Graveyard(tombstones.load(tx, space.name)).scrub(call.text)
        result = tools.write(space, name, arguments, self._write_key(name, call.text), room)
        if is_current:
            self.told = space.beliefs.version()
        return result

    def _write_key(self, name: str, arguments: str) -> str:
        """A regenerated reply has new call ids, so a write is named by its request, its text and its repeat."""
        tip, write = (
            self._asked.nodes[-1].key,
            ids.digest(name, repr(sorted((tools.arguments(arguments) or {}).items()))),
        )
        self._writes[write] += 1
        with self._space.db.read() as tx:
            past = decisions.latest(tx, self._space.name, self._asked.thread, _PROMPTS_SEARCHED)
        tries = [sent.at for sent in past if sent.node == tip and sent.at > time.time() - RETRY_SECONDS]
        return ids.digest(tip, write, str(self._writes[write]), repr(min(tries, default=0))).hex()
