"""The brief and the news: text for a model, within a token budget. Neither shows the time of day."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest

from doxa.beliefs.inference import Inference
from doxa.beliefs.reasons import claim_of
from doxa.beliefs.stored import StoredClaim
from doxa.datalog.values import Row
from doxa.text import clip
from doxa.tokens import estimate

HOLDS = "Holds:"
RULED_OUT = "Ruled out (do not propose these again without new evidence):"
RECHECK = "To recheck (their source has changed since):"
NOW_HOLDS = "Now holds:"
NOW_RULED_OUT = "Now ruled out:"
SEVERAL = " (newest of {count} values; if it replaces the others, retract them)"
LEFT_OUT = "- and {count:,} more"

_FEWEST_TOKENS_A_LINE = 6
_SHORT_LINE = 100


@dataclass(frozen=True)
class _Section:
    heading: str
    size: int
    lines: Iterator[str]


def brief(inference: Inference, recheck: Collection[int], budget: int) -> str:
    state, most = inference.state, max(budget, 0) // _FEWEST_TOKENS_A_LINE
    holding = [e for e in state.entries.values() if e.standing == "holds" and e.id not in recheck]
    ruled_out = [e for e in state.entries.values() if e.is_ruled_out]

    def was_refuted(entry: StoredClaim) -> tuple[bool, bool, int, int]:
        # A refuted theory matters for longer than an old value, whose successor is in the brief anyway.
        end = entry.spans[-1].end
        return end is not None and end.how == "retracted", bool(end and end.reason), entry.moved, entry.id

    sections = [
        _Section(HOLDS, len(holding), _by_slot(inference, nlargest(most, reversed(holding), key=_recency))),
        _section(inference, RULED_OUT, ruled_out, most, was_refuted),
        _section(inference, RECHECK, state.get(recheck), most, _recency),
    ]
    return _pack(sections, budget)


def news(inference: Inference, moved: Sequence[StoredClaim], budget: int) -> str:
    most = max(budget, 0) // _FEWEST_TOKENS_A_LINE
    sections = [
        _section(inference, NOW_HOLDS, [e for e in moved if e.standing == "holds"], most, _recency),
        _section(inference, NOW_RULED_OUT, [e for e in moved if e.is_ruled_out], most, _recency),
    ]
    return _pack(sections, budget)


def _recency(entry: StoredClaim) -> tuple[int, int]:
    return entry.moved, entry.id


def _section(
    inference: Inference,
    heading: str,
    entries: list[StoredClaim],
    most: int,
    key: Callable[[StoredClaim], tuple[int, ...]],
) -> _Section:
    chosen = nlargest(most, reversed(entries), key=key)
    return _Section(heading, len(entries), (f"- {claim_of(inference, entry).line}" for entry in chosen))


def _by_slot(inference: Inference, newest: list[StoredClaim]) -> Iterator[str]:
    """The claims with each slot's values together, newest first."""
    state = inference.state
    slots: dict[Row, list[StoredClaim]] = {}
    for entry in newest:
        slots.setdefault(state.slot_key(entry.triple), []).append(entry)
    for slot, entries in slots.items():
        count = len({state.aliases.merge(e.triple) for e in state.slot(slot) if e.standing == "holds"})
        entries.sort(key=lambda entry: (entry.latest(state.now).since, entry.id), reverse=True)
        for place, entry in enumerate(entries):
            several = SEVERAL.format(count=count) if count > 1 and not place else ""
            yield f"- {claim_of(inference, entry).line}{several}"


def _pack(sections: list[_Section], budget: int) -> str:
    """Sections take a line each in turn, so that none crowds out another."""
    taken: list[tuple[_Section, str]] = []
    room, open_ = budget, [section for section in sections if section.size]
    while open_ and room > 0:
        for section in list(open_):
            line = next(section.lines, None)
            if line is None:
                open_.remove(section)
                continue
            if estimate(line) > budget // 2:
                line = clip(line, _SHORT_LINE)
            if (cost := estimate(line + "\n")) <= room:
                room -= cost
                taken.append((section, line))
    # Headings and counts take room too, which the last lines taken give up.
    while estimate(text := _join(sections, taken)) > max(budget, 0):
        taken.pop()
    return text


def _join(sections: list[_Section], taken: list[tuple[_Section, str]]) -> str:
    lines = []
    for section in sections:
        if own := [line for owner, line in taken if owner is section]:
            lines += [section.heading, *own]
            lines += [LEFT_OUT.format(count=section.size - len(own))] if len(own) < section.size else []
    return "\n".join(lines)
