"""Observe, correct, retract and revert: what each does to the spans of claims and to the stack of swaps."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from doxa.beliefs.inference import Inference
from doxa.beliefs.notation import DEFAULT_CONFIDENCE, Stated, is_alias
from doxa.beliefs.proofs import Grounds
from doxa.beliefs.results import HOW_TO_REAFFIRM, ON_YOUR_WORD, Change
from doxa.beliefs.search import near_matches
from doxa.beliefs.state import GONE, Before, End, How, Premise, Span, StoredClaim, Support, Swap
from doxa.beliefs.supports import Settlement, claim_of, premise_holds
from doxa.datalog.syntax import Constant, spell_facts
from doxa.errors import DoxaError
from doxa.text import clip

Supports = tuple[Support, ...]

_CARDINALITY = (Constant("cardinality"), Constant("one"))
_NOTED_SLOTS = 5
_NOTED_VALUES = 5
_SEARCHED_VALUES = 200


class Operation:
    """One change to the state, at the moment `now`. `last_block` is how far the archive has come."""

    def __init__(self, inference: Inference, before: Before, now: int, last_block: int) -> None:
        self.inference = inference
        self.state = inference.state
        self.notes: list[str] = []
        self.rules = ""
        # The block of the message that is being applied, if any.
        self.source = ""
        # When that message was said, if not now.
        self.said_at: int | None = None
        # A block that holds the claims word for word, which they cite without resting on it.
        self.cited = ""
        self.settlement = Settlement(inference)
        self._before = before
        self._now = now
        self._last_block = last_block
        self._held: list[int] = []
        self._landed: dict[int, None] = {}
        self.settlement.advance(now)

    def observe(
        self, claims: Iterable[Stated], grounds: Grounds, since: int | None = None, reaffirm: bool = False
    ) -> None:
        start = self._moment() if since is None else since
        for stated in claims:
            entry = self._entry(stated)
            support = self._support(stated, grounds.premises)
            if not entry.spans:
                is_worth_a_hint = stated.is_sentence and len(self._landed) < _NOTED_SLOTS
                if is_worth_a_hint and (near := near_matches(self.state, entry.triple)):
                    self.notes.append(f"c{entry.id} is new.{near}")
                self._land(entry, start, support)
            elif entry.standing == "retired":
                supports = self._restored(entry, stated, support) if reaffirm else (support,)
                self._observe_retired(entry, supports, grounds, start, dated=since is not None, reaffirm=reaffirm)
            elif entry.standing == "fallen" and not (grounds.premises or reaffirm):
                self._observe_fallen(entry, support, since)
            elif entry.span_at(start) is None and (since is not None or entry.standing == "pending"):
                self._land(entry, start, support)
                if grounds.premises or reaffirm:
                    self._restate(self.state.entries[entry.id], stated, support, adding=True)
            else:
                self._restate(entry, stated, support, adding=bool(grounds.premises or reaffirm))
                if entry.standing == "fallen" and not grounds.premises:
                    self.notes.append(ON_YOUR_WORD)
            # The lines that follow must see a new alias or cardinality.
            if is_alias(entry.triple[1]) or str(entry.triple[1]).lower() == _CARDINALITY[0].value:
                self.settlement.settle()

    def add(self, claim: Stated, because: Stated | None, since: int | None) -> None:
        """As `observe`, for a message: a reason that does not hold is noted, and is no error."""
        reason = self.state.find(self.state.triple(because)) if because else None
        if because and not (reason and reason.standing == "holds"):
            text = clip(self.state.spell(self.state.triple(claim)))
            self.notes.append(f"{text} was not added, since its reason does not hold.")
        else:
            self.observe([claim], Grounds((reason.id,) if reason else ()), since)

    def observe_new_reasons(self, premises: Sequence[Stated]) -> None:
        """Only sentences that are like no claim. Any other may be a claim reworded, and must be named exactly."""
        triples = [self.state.triple(stated) for stated in premises]
        is_new = [not self.state.find(triple) and not near_matches(self.state, triple) for triple in triples]
        new = [stated for stated, wanted in zip(premises, is_new, strict=True) if wanted and stated.is_sentence]
        self.observe(new, Grounds())
        self.settlement.settle()

    def correct(self, claims: Iterable[Stated]) -> None:
        slots = defaultdict(list)
        for stated in claims:
            if stated.is_sentence:
                raise DoxaError("a sentence has no value to replace. Retract the old sentence, and state the new one.")
            # New names are learned for a moment, so that two spellings of one new slot fall together.
            self.state.names.learn(p.value for p in stated.parts if isinstance(p.value, str) and not p.quoted)
            slots[self.state.slot_key(self.state.triple(stated))].append(stated)
        self.state.names.rewind(self._before.names)
        for values in slots.values():
            self._correct_slot(values)

    def supplant(self, claim: Stated, old: Iterable[Stated], since: int | None) -> None:
        """As `correct`, but only the `old` claims end, in whichever slot they are."""
        entry = self._entry(claim)
        rivals = [same for stated in old for same in self.state.equivalents(self.state.triple(stated))]
        self._displace([claim], self._rivals([entry]) if self._is_single(entry) else rivals, self._moment(since))

    def add_past(self, claim: Stated, since: int, until: int) -> None:
        entry = self._entry(claim)
        span = Span(since, self._now, (self._support(claim, ()),), until, self._end("superseded"))
        self._put(entry, (*entry.spans, span))
        self._push_if_told([entry.id], [])
        self.notes.append(f"Recorded as an earlier value: {clip(self.state.spell(entry.triple))}")

    def retract(self, claims: Iterable[Stated], reason: str) -> None:
        moment, end = self._moment(), self._end("retracted", reason=reason)
        for stated in claims:
            entry = self._entry(stated)
            if not entry.spans:
                near = near_matches(self.state, entry.triple) if len(self.notes) < _NOTED_SLOTS else ""
                self._put(entry, (Span(moment, self._now, (), moment, end),))
                text = clip(self.state.spell(entry.triple))
                hint = " If you meant one of these, retract that too." if near else ""
                self.notes.append(f"{text} was never observed. It is now recorded as ruled out.{near}{hint}")
                continue
            for same in self.state.equivalents(entry.triple):
                if closed := self._close(same, moment, end, future=True):
                    self._push_if_told([], closed)
                else:
                    self.notes.append(f"Already retired: {claim_of(self.inference, same).line}")
                    if reason:
                        last = same.latest(self._now)
                        self._put(same, [replace(s, end=end) if s is last else s for s in same.spans])

    def revert(self, swap: Swap) -> None:
        state, end = self.state, self._end("reverted")
        restored = [(state.entries[number], place) for number, place in swap.displaced if number in state.entries]
        undone = [same for entry in state.get(swap.installed) for same in state.equivalents(entry.triple)]
        moment = max([self._moment(), *(min(e.latest(self._now).since, self._now) for e in undone)])
        for entry in undone:
            if not self._close(entry, moment, end, future=True) and not swap.is_correction:
                # It was told as an earlier value, so it never held.
                self._put(
                    entry, [replace(s, until=s.since, end=end) if s.known == swap.told else s for s in entry.spans]
                )
                self.notes.append(f"No longer an earlier value: {clip(state.spell(entry.triple))}")
        if restored and self._is_single(restored[0][0]):
            for rival in state.slot(restored[0][0].triple):
                if all(rival.id != entry.id for entry, _ in restored):
                    self._close(rival, moment, end)
        for old, place in restored:
            entry = state.entries[old.id]
            span = entry.spans[place]
            if span.contains(self._now):
                self._put(entry, _with(entry.spans, place, replace(span, until=None, end=None)))
            elif entry.span_at(self._now) is None:
                self._open(entry, moment, span.supports)
        state.put_swap(replace(swap, reverted=True))

    def undo(self, latest: Swap, *, whole_message: bool, whole_slot: bool, only_corrections: bool) -> None:
        """Revert a swap, and with it the others of its message, or all corrections of its slot."""

        def slot_of(swap: Swap) -> object:
            return next((self.state.slot_key(entry.triple) for entry in self.state.entries_of(swap)), None)

        for swap in reversed(list(self.state.swaps.values())):
            is_in_slot = whole_slot and swap.is_correction and slot_of(swap) == slot_of(latest)
            is_in_message = whole_message and 0 != swap.told == latest.told
            may_go = not swap.reverted and (swap.is_correction or not only_corrections)
            if swap is latest or (may_go and (is_in_slot or is_in_message)):
                self.revert(swap)

    def finish(self) -> Change:
        """Settle, and say what changed."""
        self.settlement.settle()
        added, removed = [], []
        for number, before in self._before.entries.items():
            entry = self.state.entries[number]
            if entry.standing == "holds" and not (before and before.standing == "holds"):
                added.append(claim_of(self.inference, entry))
            elif before and before.standing not in (entry.standing, "retired") and entry.standing != "pending":
                removed.append(claim_of(self.inference, entry))
            elif entry.standing != "holds" and number in self._landed and len(self.notes) < _NOTED_SLOTS:
                self.notes.append(f"Recorded, but it does not hold now: {claim_of(self.inference, entry).line}")
        held = [claim_of(self.inference, e) for e in self.state.get(dict.fromkeys(self._held)) if e.standing != "holds"]
        if held:
            self.notes.append(HOW_TO_REAFFIRM)
        return Change(
            added=added,
            removed=removed,
            held=held,
            derived=spell_facts(self.settlement.gained),
            dropped=spell_facts(self.settlement.lost),
            notes=self.notes + self._conflicts(),
            rules=self.rules,
        )

    def _observe_retired(
        self, entry: StoredClaim, supports: Supports, grounds: Grounds, start: int, *, dated: bool, reaffirm: bool
    ) -> None:
        last = entry.latest(self._now)
        assert last.end and last.until is not None
        ended = min(last.until, self._now)
        newer = grounds.newest > last.end.known or grounds.newest_block > last.end.last_block
        if dated and start > ended:
            if entry.span_at(start) is None:
                self._land(entry, start, *supports)
        elif reaffirm or newer:
            # It is to hold now, so it starts after whatever has filled the slot since.
            rivals = self.state.slot(entry.triple) if self._is_single(entry) else ()
            begun = (span.since for rival in rivals for span in rival.spans if span.since <= self._now)
            self._land(entry, max(start, ended, *begun), *supports)
        else:
            self._held.append(entry.id)

    def _restored(self, entry: StoredClaim, stated: Stated, support: Support) -> Supports:
        """A reaffirmed claim returns as it was, unless it is given new premises. It gains a support if none stands."""
        self.settlement.settle()
        old = entry.latest(self._now).supports
        others = tuple(one for one in old if set(one.premises) != set(support.premises))
        if support.premises and others == old:
            return (support,)
        if stated.confidence is not None or not old:
            return (*others, support)
        if any(all(premise_holds(self.inference, premise) for premise in one.premises) for one in old):
            return old
        self.notes.append(ON_YOUR_WORD)
        return (*old, support)

    def _observe_fallen(self, entry: StoredClaim, support: Support, since: int | None) -> None:
        if since is None or since <= entry.moved:
            self._held.append(entry.id)
        else:
            self._close(entry, entry.moved, self._end("fallen"))
            self._land(self.state.entries[entry.id], since, support)

    def _restate(self, entry: StoredClaim, stated: Stated, support: Support, *, adding: bool) -> None:
        """Add the support if `adding`. Where the claim has it already, a stated confidence replaces the old one."""
        span = entry.latest(self._now)
        others = tuple(old for old in span.supports if set(old.premises) != set(support.premises))
        is_new = len(others) == len(span.supports)
        if adding if is_new else stated.confidence is not None:
            spans = [replace(span, supports=(*others, support)) if s is span else s for s in entry.spans]
            self.state.put(replace(entry, spans=tuple(spans)))
            self.settlement.strengthen([entry.id])
        if entry.standing == "holds" and len(self.notes) < _NOTED_SLOTS:
            more = " It now has one more support." if adding and is_new else ""
            self.notes.append(f"Already holds: {clip(self.state.spell(entry.triple))}.{more}")

    def _land(self, entry: StoredClaim, start: int, *supports: Support) -> None:
        """Give the claim a span from `start`. In a single-valued slot it ends the value of that time."""
        displaced = []
        for rival in self._rivals([entry]) if self._is_single(entry) else ():
            if span := rival.span_at(start):
                place = rival.spans.index(span)
                end = span.end if span.end and span.end.how == "retracted" else self._end("superseded", entry.id)
                self._put(rival, _with(rival.spans, place, replace(span, until=start, end=end)))
                displaced.append((rival.id, place, span.outlasts(self._now)))
        place = self._open(entry, start, supports)
        self._landed[entry.id] = None
        if self.state.entries[entry.id].spans[place].outlasts(self._now):
            if live := [(number, old_place) for number, old_place, was_live in displaced if was_live]:
                self._push([entry.id], live)
            else:
                self._push_if_told([entry.id], [])
        elif displaced:
            # A late value goes between two others, so undoing the later of them now leads back to this one.
            cut = {(number, old_place) for number, old_place, _ in displaced}
            for swap in list(self.state.swaps.values()):
                if not cut.isdisjoint(swap.displaced) and entry.id not in swap.installed:
                    self.state.put_swap(replace(swap, displaced=((entry.id, place),)))

    def _open(self, entry: StoredClaim, start: int, supports: Supports) -> int:
        """Add a span that lasts until the next value starts, and return its place."""
        start = max([start, *(s.until for s in entry.spans if s.until is not None and s.contains(start))])
        others = [entry, *self._rivals([entry])] if self._is_single(entry) else [entry]
        later = [
            (span.since, other.id, place)
            for other in others
            for place, span in enumerate(other.spans)
            if span.since > start and span.outlasts(span.since)
        ]
        span = Span(start, self._now, supports)
        if later:
            until, successor, place = min(later)
            if successor == entry.id:
                self._put(entry, _with(entry.spans, place, replace(entry.spans[place], since=start)))
                return place
            span = replace(span, until=until, end=self._end("superseded", successor))
        self._put(entry, (*entry.spans, span))
        return len(entry.spans)

    def _close(self, entry: StoredClaim, moment: int, end: End, *, future: bool = False) -> list[tuple[int, int]]:
        """End the span in force, and with `future` those to come. Returns the ended spans."""
        entry = self.state.entries[entry.id]
        spans, closed = list(entry.spans), []
        for place, span in enumerate(spans):
            if span.outlasts(self._now) and (future or span.since <= self._now):
                since = min(span.since, self._now)
                spans[place] = replace(span, since=since, until=max(moment, since), end=end)
                closed.append((entry.id, place))
        if closed:
            self._put(entry, spans)
        return closed

    def _correct_slot(self, values: Sequence[Stated]) -> None:
        first = self._entry(values[0])
        if self._is_single(first) and len({self.state.triple(stated)[2] for stated in values}) > 1:
            raise DoxaError(f"{first.triple[1]} takes one value, so correct {first.triple[0]} to just one.")
        triples = [self.state.triple(stated) for stated in values]
        kept = [entry for triple in triples for entry in self.state.equivalents(triple)]
        self._displace(values, self._rivals([first, *kept]), self._moment())

    def _displace(self, values: Sequence[Stated], rivals: Sequence[StoredClaim], moment: int) -> None:
        first = self._entry(values[0])
        # The new value starts after every other, even if the correction carries an earlier time.
        spans = (span for entry in (*self.state.slot(first.triple), *rivals) for span in entry.spans)
        moment = max([moment, *(span.since for span in spans if span.since <= self._now)])
        end = self._end("corrected", first.id)
        displaced = [span for rival in rivals for span in self._close(rival, moment, end)]
        installed = []
        for stated in values:
            entry, support = self._entry(stated), self._support(stated, ())
            if entry.span_at(self._now) is None:
                self._open(entry, moment, (support,))
                installed.append(entry.id)
            else:
                self._restate(entry, stated, support, adding=entry.standing == "fallen")
        if installed or displaced:
            self._push(installed, displaced)

    def _conflicts(self) -> list[str]:
        notes: list[str] = []
        for slot in dict.fromkeys(self.state.slot_key(entry.triple) for entry in self.state.get(self._landed)):
            ids = self.state.slot_ids(slot)
            if len(ids) < 2 or is_alias(slot[1]):
                continue
            holding = [entry for entry in self.state.get(ids[-_SEARCHED_VALUES:]) if entry.standing == "holds"]
            holding.sort(key=lambda entry: (entry.latest(self._now).since, entry.id), reverse=True)
            values = list(dict.fromkeys(self.state.aliases.merge(entry.triple[2:])[0] for entry in holding))
            if len(values) > 1:
                spell = self.state.names.spell
                shown = ", ".join(clip(spell(value), 60) for value in values[:_NOTED_VALUES])
                notes.append(
                    f"{clip(spell(slot[0]), 60)} {clip(spell(slot[1]), 60)} has several values, newest first: {shown}"
                    f"{', …' if len(values) > _NOTED_VALUES else ''}. "
                    "To replace the others, correct to the right one, or retract each wrong one."
                )
                if len(notes) == _NOTED_SLOTS:
                    break
        return notes

    def _entry(self, stated: Stated) -> StoredClaim:
        """The claim's record. One that has no spans is new, and is not in the state yet."""
        subject, relation, value = triple = self.state.triple(stated)
        if found := self.state.find(triple):
            return found
        quoted = sum(part.quoted << n for n, part in enumerate(stated.parts))
        number = max(next(reversed(self.state.entries), GONE), self.state.last_erased) + 1
        return StoredClaim(number, (subject, relation, value), quoted, "pending", self._now, ())

    def _put(self, entry: StoredClaim, spans: Iterable[Span]) -> None:
        self.state.put(replace(entry, spans=tuple(spans)))
        self.settlement.weaken([entry.id])

    def _push(self, installed: list[int], displaced: list[tuple[int, int]], *, is_correction: bool = True) -> None:
        swap = Swap(
            id=next(reversed(self.state.swaps), 0) + 1,
            installed=tuple(installed),
            displaced=tuple(displaced),
            told=self._now if self.source else 0,
            is_correction=is_correction,
        )
        self.state.put_swap(swap)

    def _push_if_told(self, installed: list[int], displaced: list[tuple[int, int]]) -> None:
        """A message may have been misread, so every change that it makes can be undone."""
        if self.source:
            self._push(installed, displaced, is_correction=False)

    def _rivals(self, entries: list[StoredClaim]) -> list[StoredClaim]:
        """The slot's claims that say something else."""
        same = {other.id for entry in entries for other in self.state.equivalents(entry.triple)}
        return [other for other in self.state.slot(entries[0].triple) if other.id not in same]

    def _is_single(self, entry: StoredClaim) -> bool:
        declared = self.state.find((entry.triple[1], *self.state.names.resolve(*_CARDINALITY)))
        return declared is not None and declared.standing == "holds"

    def _moment(self, since: int | None = None) -> int:
        """When a change takes effect: `since`, or else when it was said, and never in the future."""
        at = self.said_at if since is None else since
        return self._now if at is None else min(at, self._now)

    def _end(self, how: How, by: int = GONE, reason: str = "") -> End:
        return End(how, self._now, self._last_block, by, reason)

    def _support(self, stated: Stated, premises: tuple[Premise, ...]) -> Support:
        confidence = DEFAULT_CONFIDENCE if stated.confidence is None else stated.confidence
        return Support(confidence=confidence, premises=premises, source=self.source or self.cited)


def _with(spans: tuple[Span, ...], place: int, span: Span) -> tuple[Span, ...]:
    return (*spans[:place], span, *spans[place + 1 :])
