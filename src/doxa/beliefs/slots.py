"""Slots with their values, for a reader of plain language to match words against."""

from collections.abc import Sequence
from heapq import nlargest

from msgspec import Struct

from doxa.beliefs.names import is_alias
from doxa.beliefs.sentences import is_sentence
from doxa.beliefs.state import State
from doxa.beliefs.stored import StoredClaim
from doxa.datalog.values import Value

MATCHED = 40
_RECENT = 12
_VALUES = 200


class SlotValues(Struct, frozen=True):
    """Values are oldest first. `since` is when the newest current one began, in microseconds."""

    subject: Value
    relation: Value
    current: tuple[Value, ...]
    retired: tuple[Value, ...]
    since: int
    was_retracted: bool


def about(state: State, matched: Sequence[StoredClaim]) -> list[SlotValues]:
    """The matched claims' slots and the latest ones, under each alias of their subject."""

    def recency(entry: StoredClaim) -> tuple[int, int]:
        # A conclusion moves when its premise does, without anyone having spoken of it.
        return entry.moved if any(span.outright or not span.supports for span in entry.spans) else 0, entry.id

    latest = nlargest(_RECENT, state.entries.values(), key=recency)
    keys = dict.fromkeys(state.slot_key(entry.triple) for entry in (*latest, *matched))
    groups = [(key, state.get(state.slot_ids(key)[-_VALUES:])) for key in keys]
    found = []
    for (subject, relation), entries in sorted(groups, key=lambda group: max(map(recency, group[1])), reverse=True):
        if is_alias(relation) or is_sentence(entries[0].triple) or relation == "cardinality":
            continue
        entries.sort(key=lambda entry: (entry.moved, entry.id))
        holding = [entry for entry in entries if entry.standing == "holds"]
        last = entries[-1].latest(state.now)
        found += [
            SlotValues(
                subject=name,
                relation=relation,
                current=tuple(entry.triple[2] for entry in holding),
                retired=tuple(entry.triple[2] for entry in entries if entry.is_ruled_out),
                since=max((entry.latest(state.now).since for entry in holding), default=0),
                was_retracted=bool(last.supports and last.end and last.end.how == "retracted"),
            )
            for name in state.aliases.members(subject)
        ]
    return found
