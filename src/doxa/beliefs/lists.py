"""Claims in lists: a page at a time for a person, and the brief and the news for a model, within a token budget."""

from collections.abc import Callable, Collection, Iterator, Sequence
from heapq import nlargest

from msgspec import Struct
from msgspec.structs import asdict, replace

from doxa.beliefs.inference import Inference, facts
from doxa.beliefs.notation import read_claims
from doxa.beliefs.proofs import best_proofs
from doxa.beliefs.results import Rules
from doxa.beliefs.state import Span, State, StoredClaim
from doxa.beliefs.supports import claim_of, ending_of, premise_text, reason_of
from doxa.datalog.values import Row, spell_time
from doxa.errors import DoxaError
from doxa.records import Belief, Standing
from doxa.text import clip, fold
from doxa.tokens import estimate

GROUPS = ("recheck", "holds", "pending", "out", "facts", "rules")

HOLDS = "Holds:"
RULED_OUT = "Ruled out (do not propose these again without new evidence):"
RECHECK = "To recheck (their source has changed since):"
NOW_HOLDS = "Now holds:"
NOW_RULED_OUT = "Now ruled out:"
SEVERAL = " (newest of {count} values; if it replaces the others, retract them)"
LEFT_OUT = "- and {count:,} more"

_FEWEST_TOKENS_A_LINE = 6
_SHORT_LINE = 100


class Page(Struct, frozen=True):
    # How many each group has, on all pages.
    counts: dict[str, int]
    # Each with its group. A fact is its text.
    items: list[tuple[str, Belief | str | Rules]]


def page(inference: Inference, recheck: Collection[int], words: str, group: str, stretch: slice) -> Page:
    """The newest claims come first. A claim's words include the reason for which it was retired."""
    state, wanted = inference.state, fold(words).split()

    def has_words(text: str) -> bool:
        folded = fold(text)
        return all(word in folded for word in wanted)

    groups: dict[str, list[StoredClaim | str | Rules]] = {name: [] for name in GROUPS}
    for entry in reversed(state.entries.values()):
        if not wanted or has_words(_searched_text(state, entry)):
            groups[_group_of(entry, recheck)].append(entry)
    groups["facts"] += (fact for fact in facts(inference) if has_words(fact))
    groups["rules"] += (Rules(some.id, some.text) for some in state.live_rules() if has_words(some.text))

    listed = [(name, item) for name in GROUPS if group in ("", name) for item in groups[name]][stretch]
    spans = [(item, item.latest(state.now)) for _, item in listed if isinstance(item, StoredClaim)]
    beliefs = iter(beliefs_of(inference, spans, recheck))
    return Page(
        counts={name: len(items) for name, items in groups.items()},
        items=[(name, next(beliefs) if isinstance(item, StoredClaim) else item) for name, item in listed],
    )


def named(state: State, name: str) -> StoredClaim | None:
    """The claim with this id or text."""
    try:
        return state.find(state.triple(state.identify(read_claims(name, str)[0])))
    except DoxaError:
        return None


def _group_of(entry: StoredClaim, recheck: Collection[int]) -> str:
    if entry.is_ruled_out:
        return "out"
    return "recheck" if entry.id in recheck else entry.standing


def _searched_text(state: State, entry: StoredClaim) -> str:
    reasons = (span.end.reason for span in entry.spans if span.end)
    return " ".join([state.spell(entry.triple), *map(str, entry.triple), *reasons])


def beliefs_of(inference: Inference, spans: list[tuple[StoredClaim, Span]], recheck: Collection[int]) -> list[Belief]:
    state = inference.state
    concluded = [e.id for e, span in spans if e.standing == "holds" and any(s.premises for s in span.supports)]
    best = best_proofs(inference, concluded)
    beliefs = []
    for entry, span in spans:
        confidence = max((support.confidence for support in span.supports), default=0.0)
        standing: Standing = "pending" if span.outlasts(state.now) else "retired"
        if in_force := span.contains(state.now):
            standing, confidence = entry.standing, best[entry.id][0] if entry.id in best else confidence
        reason = reason_of(inference, entry) if in_force else ending_of(state, entry, span)
        beliefs.append(
            Belief(
                **asdict(replace(claim_of(inference, entry), standing=standing, reason=reason)),
                confidence=confidence,
                since=spell_time(span.since),
                until=None if span.until is None else spell_time(span.until),
                known=spell_time(span.known),
                supports=[[premise_text(state, premise) for premise in support.premises] for support in span.supports],
                recheck=in_force and entry.id in recheck,
                source=next((support.source for support in span.supports if support.source), ""),
            )
        )
    return beliefs


class _Section(Struct, frozen=True):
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
