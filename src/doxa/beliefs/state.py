"""A space's claims, swaps and rules as of one line of the log, and the records that the log holds them in.

A line holds the records that one operation wrote, as they were afterwards. Reading the log therefore runs no rule, and
a checkpoint is just a line that holds every record. Records are written as JSON arrays, so a field is only ever added,
at the end, with a default. Times are microseconds since 1970.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import product
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from doxa.beliefs import notation
from doxa.beliefs.notation import Aliases, Names, Stated, is_alias, read_claims
from doxa.beliefs.results import Change
from doxa.datalog.syntax import Atom, Constant
from doxa.datalog.values import Row, Value
from doxa.errors import DoxaError
from doxa.records import Standing

# A claim's id, a block's id, or a fact of the rules.
Premise = int | str | tuple[str, Row]
Triple = tuple[Value, Value, Value]
How = Literal["superseded", "corrected", "retracted", "reverted", "fallen"]

# Stands for a forgotten claim, block or fact. No claim has this id, so it never holds.
GONE = 0

_PREFERENCE: dict[Standing, int] = {"holds": 3, "fallen": 2, "retired": 1, "pending": 0}


class _Stored(Struct, frozen=True, array_like=True, gc=False):
    pass


class Support(_Stored, frozen=True):
    """With no premises, the claim was observed outright.

    `source` is the block of the message that said so. It is no premise: the claim outlives that block.
    """

    confidence: float
    premises: tuple[Premise, ...] = ()
    source: str = ""


class End(_Stored, frozen=True):
    """Why a span ended. `last_block` is how far the archive had come, and `by` the claim that took its place."""

    how: How
    known: int
    last_block: int
    by: int = GONE
    reason: str = ""


class Span(_Stored, frozen=True):
    """A half-open interval in which a claim is in force. It is empty for a claim that never was."""

    since: int
    known: int
    supports: tuple[Support, ...]
    until: int | None = None
    end: End | None = None

    def contains(self, moment: int) -> bool:
        return self.since <= moment and self.outlasts(moment)

    def outlasts(self, moment: int) -> bool:
        return self.until is None or max(moment, self.since) < self.until

    @property
    def outright(self) -> bool:
        return any(not support.premises for support in self.supports)


class StoredClaim(_Stored, frozen=True):
    """A claim with its whole past. Its spans do not overlap, and each keeps its place in `spans` for good.

    `moved` is when its standing last changed. Bit n of `quoted` is set if part n was written as an exact string.
    """

    id: int
    triple: Triple
    quoted: int
    standing: Standing
    moved: int
    spans: tuple[Span, ...]

    @property
    def is_ruled_out(self) -> bool:
        return self.standing in ("retired", "fallen")

    def span_at(self, moment: int) -> Span | None:
        for span in reversed(self.spans):
            if span.contains(moment):
                return span
        return None

    def latest(self, moment: int) -> Span:
        """The span in force, or else the one that ended last, or else the one to come."""
        return self.span_at(moment) or max(
            self.spans, key=lambda span: (not span.outlasts(moment), span.until or 0, span.known)
        )


class Swap(_Stored, frozen=True):
    """A change that can be undone. `displaced` names spans, by claim id and place.

    `told` is the moment of the message that made it, and 0 for a change that no message made. A message's first
    statements and retractions are swaps too, but no corrections: `revert` passes over them.
    """

    id: int
    installed: tuple[int, ...]
    displaced: tuple[tuple[int, int], ...]
    reverted: bool = False
    told: int = 0
    is_correction: bool = True


class RuleSet(_Stored, frozen=True):
    """`spellings` maps each bare name in the text to that name as it was first written."""

    id: str
    text: str
    spellings: dict[str, str]
    defines: tuple[str, ...]
    removed: bool = False


class Record(_Stored, frozen=True):
    """One line of the log. `reply` is kept for an operation with a key, to answer its retries.

    `last_erased` is the highest id among the claims that were forgotten from it, so that no new claim takes that id.
    """

    operation: str
    entries: list[StoredClaim]
    swaps: list[Swap]
    rules: list[RuleSet]
    reply: Change | None = None
    last_erased: int = GONE


class Catalog:
    """Ways to find claims. Only `ids` and `slots` are exact: the rest may name claims that no longer qualify."""

    def __init__(self, rule_sets: Iterable[RuleSet], entries: Iterable[StoredClaim], now: int) -> None:
        self.names = Names()
        self.ids: dict[Row, int] = {}
        self.slots: defaultdict[Row, list[int]] = defaultdict(list)
        self.aliases: set[int] = set()
        # What rests on each claim, on each block, and on facts of each predicate.
        self.on_claim: defaultdict[int, set[int]] = defaultdict(set)
        self.on_block: defaultdict[str, set[int]] = defaultdict(set)
        self.on_predicate: defaultdict[str, set[int]] = defaultdict(set)
        # Claims that start or end later than the log's last line.
        self.timed: set[int] = set()
        self.names.learn(name for rules in rule_sets for name in rules.spellings.values())
        self.note(entries, now)

    def note(self, entries: Iterable[StoredClaim], now: int) -> None:
        bare: dict[Value, None] = {}
        for entry in entries:
            triple = entry.triple
            if triple not in self.ids:
                self.ids[triple] = entry.id
                self.slots[triple[:2]].append(entry.id)
                if entry.quoted:
                    bare.update({value: None for n, value in enumerate(triple) if not entry.quoted >> n & 1})
                else:
                    bare[triple[0]] = bare[triple[1]] = bare[triple[2]] = None
                if is_alias(triple[1]):
                    self.aliases.add(entry.id)
            for span in entry.spans:
                if (span.until or span.since) > now:
                    self.timed.add(entry.id)
                for support in span.supports:
                    for premise in support.premises:
                        if isinstance(premise, int):
                            self.on_claim[premise].add(entry.id)
                        elif isinstance(premise, str):
                            self.on_block[premise].add(entry.id)
                        else:
                            self.on_predicate[premise[0]].add(entry.id)
        self.names.learn(value for value in bare if isinstance(value, str))


class Before(Struct):
    """Each record that a change has touched, as it was. None means that it is new."""

    names: int
    entries: dict[int, StoredClaim | None] = {}
    swaps: dict[int, Swap | None] = {}
    rules: dict[str, RuleSet | None] = {}


class State:
    """`known` is the time of the log's line `version`. `now` is the moment for which standings are worked out."""

    def __init__(self) -> None:
        self.entries: dict[int, StoredClaim] = {}
        self.swaps: dict[int, Swap] = {}
        self.rules: dict[str, RuleSet] = {}
        self.version = self.known = self.now = self.last_erased = 0
        # Claims changed since the rules last looked.
        self.dirty: set[int] = set()
        self._aliases: Aliases | None = None
        self._changes: list[Before] = []

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.live_rules(), self.entries.values(), self.known)

    @property
    def names(self) -> Names:
        return self.catalog.names

    @property
    def aliases(self) -> Aliases:
        if self._aliases is None:
            entries = self.get(sorted(self.catalog.aliases))
            holding = (e.triple for e in entries if e.standing == "holds" and is_alias(e.triple[1]))
            self._aliases = Aliases((name, other) for name, _, other in holding)
        return self._aliases

    def live_rules(self) -> list[RuleSet]:
        return [rules for rules in self.rules.values() if not rules.removed]

    def get(self, ids: Iterable[int]) -> list[StoredClaim]:
        return [self.entries[number] for number in ids if number in self.entries]

    def entries_of(self, swap: Swap) -> list[StoredClaim]:
        return self.get([*swap.installed, *(number for number, _ in swap.displaced)])

    def equivalents(self, triple: Row) -> list[StoredClaim]:
        """The claims that say this, under any alias."""
        aliases, ids = self.aliases, self.catalog.ids
        spellings = (
            product(*map(aliases.members, triple)) if aliases.canonical and not is_alias(triple[1]) else [triple]
        )
        return [self.entries[ids[spelling]] for spelling in spellings if spelling in ids]

    def find(self, triple: Row) -> StoredClaim | None:
        """The equivalent claim that stands best, and of those the one that moved last."""
        found = self.equivalents(triple)
        return max(found, key=lambda entry: (_PREFERENCE[entry.standing], entry.moved)) if found else None

    def triple(self, stated: Stated) -> Row:
        return self.names.resolve(*stated.parts)

    def identify(self, stated: Stated) -> Stated:
        """The claim that a short id or a sentence refers to, under the names by which it is stored."""
        if stated.number is not None:
            if (entry := self.entries.get(stated.number)) is None:
                cure = "Give an id from a reply or the brief, or the claim's text."
                raise DoxaError(f"there is no claim c{stated.number}. {cure}")
            return Stated(tuple(Constant(value, quoted=True) for value in entry.triple))
        for spelling in notation.spellings(str(stated.parts[0].value)) if stated.is_sentence else ():
            same = Stated((Constant(spelling, stated.parts[0].quoted), *stated.parts[1:]), stated.confidence)
            if self.find(self.triple(same)):
                return same
        return stated

    def identify_statement(self, stated: Stated | Atom) -> Stated | Atom:
        """One bare word is a fact if a rule defines it. Otherwise it may be an id, or a sentence without spaces."""
        if isinstance(stated, Stated):
            return self.identify(stated)
        word = stated.predicate
        is_fact = stated.terms or any(word in rules.defines for rules in self.live_rules())
        is_claim = not is_fact and (notation.SHORT_ID.fullmatch(word) or notation.reads_as_one(word))
        return self.identify(read_claims(word, str)[0]) if is_claim else stated

    def slot_ids(self, slot: Row) -> list[int]:
        """The slot's claims under any alias, oldest first. The caller leaves the list as it is."""
        slots = self.catalog.slots
        found = [slots[key] for key in product(*map(self.aliases.members, slot[:2])) if key in slots]
        return found[0] if len(found) == 1 else sorted(number for ids in found for number in ids)

    def slot(self, slot: Row) -> list[StoredClaim]:
        return self.get(self.slot_ids(slot))

    def slot_key(self, triple: Row) -> Row:
        return self.aliases.merge(triple[:2])

    def spell(self, triple: Row) -> str:
        return self.names.spell_claim(triple)

    def whole(self) -> Record:
        """All of it, as one line of the log."""
        lists = [*self.entries.values()], [*self.swaps.values()], [*self.rules.values()]
        return Record("checkpoint", *lists, last_erased=self.last_erased)

    def apply(self, record: Record, version: int, known: int) -> None:
        """Follow one line of the log."""
        self.version, self.known, self.now = version, known, known
        self.last_erased = max(self.last_erased, record.last_erased)
        self.entries.update({entry.id: entry for entry in record.entries})
        self.swaps.update({swap.id: swap for swap in record.swaps})
        self.rules.update({rules.id: rules for rules in record.rules})
        if "catalog" in vars(self):
            self.catalog.note(record.entries, known)
            self.dirty.update(entry.id for entry in record.entries)
            if any(entry.id in self.catalog.aliases for entry in record.entries):
                self._aliases = None
            if record.rules:
                self.rebuild_catalog()

    def rebuild_catalog(self) -> None:
        """A name that only removed rules spelled must be as free here as in a process that loads afresh."""
        self.catalog = Catalog(self.live_rules(), self.entries.values(), self.known)

    def put(self, entry: StoredClaim) -> None:
        self._changes[-1].entries.setdefault(entry.id, self.entries.get(entry.id))
        self.catalog.note((entry,), self.now)
        self._place(entry.id, entry)

    def move(self, entry: StoredClaim) -> None:
        """Put a claim of which only the standing differs. One that is back where it began has not moved."""
        before = self._changes[-1].entries.setdefault(entry.id, self.entries[entry.id])
        if before and before.standing == entry.standing:
            entry = replace(entry, moved=before.moved)
        self._place(entry.id, entry)

    def put_swap(self, swap: Swap) -> None:
        self._changes[-1].swaps.setdefault(swap.id, self.swaps.get(swap.id))
        self.swaps[swap.id] = swap

    def put_rules(self, rules: RuleSet) -> None:
        self._changes[-1].rules.setdefault(rules.id, self.rules.get(rules.id))
        self.rules[rules.id] = rules
        self.names.learn(rules.spellings.values())

    @contextmanager
    def change(self, *, keep: bool) -> Iterator[Before]:
        """All puts happen inside one of these. It is taken back unless `keep` is set and nothing raises."""
        before = Before(len(self.names))
        self._changes.append(before)
        kept = False
        try:
            yield before
            kept = keep
        finally:
            self._changes.pop()
            if not kept:
                self._take_back(before)

    def _take_back(self, before: Before) -> None:
        for number, entry in reversed(before.entries.items()):
            if entry is None:
                triple = self.entries[number].triple
                del self.catalog.ids[triple]
                self.catalog.slots[triple[:2]].pop()
            self._place(number, entry)
        if before.swaps:
            self.swaps = {number: swap for number, swap in (self.swaps | before.swaps).items() if swap}
        self.rules = {name: rules for name, rules in (self.rules | before.rules).items() if rules}
        self.names.rewind(before.names)

    def _place(self, number: int, entry: StoredClaim | None) -> None:
        if entry is None:
            del self.entries[number]
        else:
            self.entries[number] = entry
        self.dirty.add(number)
        if number in self.catalog.aliases:
            self._aliases = None
