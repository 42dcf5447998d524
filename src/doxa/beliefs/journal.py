"""Keeps a state up to date with the log, and erases from the log's lines what is to be forgotten."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from string import punctuation

import msgspec
from msgspec.structs import replace

from doxa.beliefs.inference import Inference, facts
from doxa.beliefs.notation import Scrub, visible
from doxa.beliefs.results import Change, Loss
from doxa.beliefs.search import some_words_of
from doxa.beliefs.state import GONE, Before, Premise, Record, RuleSet, Span, State, StoredClaim
from doxa.datalog.syntax import spell_fact
from doxa.datalog.values import Row, Value
from doxa.errors import DoxaError, StoreError
from doxa.records import BLOCK_ID, FORGOTTEN
from doxa.store import Transaction, log, spaces
from doxa.text import fold, uncoloured

# A checkpoint is written once the log has grown by this many records, or by a quarter of the state if that is more.
_LEAST_BETWEEN_CHECKPOINTS = 1000
# Fetching a line costs about as much as decoding this many claims.
_WEIGHT_OF_A_LINE = 5

_DECODER = msgspec.json.Decoder(Record)

_ALREADY_APPLIED = Change(notes=["This was already applied."])


class Journal:
    def __init__(self, space: str, scrub: Scrub = str) -> None:
        self.state = State()
        self._scrub = scrub
        self._space = space
        self._epoch: int | None = None
        self._since_checkpoint = 0

    def follow(self, tx: Transaction) -> None:
        """Catch up with other writers. Start afresh after a forget, or if a line seen here was never committed."""
        state, epoch, head = self.state, spaces.epoch(tx, self._space), log.head(tx, self._space)
        if epoch == self._epoch and head == (state.version, state.known):
            return
        if epoch != self._epoch or not state.version or log.known_at(tx, self._space, state.version) != state.known:
            self.state, self._epoch, self._since_checkpoint = State(), None, 0
            if line := log.checkpoint(tx, self._space):
                self.state.apply(self._read(line), line.seq, line.known)
            self._epoch = epoch
        for line in log.after(tx, self._space, self.state.version):
            record = self._read(line)
            self.state.apply(record, line.seq, line.known)
            self._since_checkpoint += _WEIGHT_OF_A_LINE + len(record.entries)

    def append(self, tx: Transaction, operation: str, before: Before, key: str | None, reply: Change) -> None:
        """Log what differs from `before`. An operation that changed nothing is logged only if it has a key."""
        state = self.state
        record = Record(
            operation,
            [state.entries[n] for n, old in before.entries.items() if state.entries[n] != old],
            [state.swaps[n] for n in before.swaps],
            [state.rules[n] for n in before.rules],
            None if key is None else reply,
        )
        if not (record.entries or record.swaps or record.rules or record.reply or operation == "tick"):
            return
        line = log.Line(state.version + 1, state.now, _encode(record))
        log.append(tx, self._space, line, key)
        state.version, state.known = line.seq, line.known
        self._since_checkpoint += _WEIGHT_OF_A_LINE + len(record.entries)
        if self._since_checkpoint > max(_LEAST_BETWEEN_CHECKPOINTS, len(state.entries) // 4):
            self._write_checkpoint(tx)

    def _write_checkpoint(self, tx: Transaction) -> None:
        state = self.state
        log.set_checkpoint(tx, self._space, log.Line(state.version, state.known, _encode(state.whole())))
        self._since_checkpoint = 0

    def rewrite(self, tx: Transaction, clean: Callable[[Record], Record]) -> bool:
        """Clean every line, and renew the checkpoint from the state. False if no line has changed."""
        has_changed = False
        for line in log.after(tx, self._space, 0):
            if (new := clean(old := _decode(line))) != old:
                log.rewrite(tx, self._space, line.seq, _encode(new))
                has_changed = True
        if has_changed:
            self._write_checkpoint(tx)
        return has_changed

    def reply_to(self, tx: Transaction, key: str) -> Change | None:
        line = log.with_key(tx, self._space, key)
        return _decode(line).reply if line else None

    def as_known_at(self, tx: Transaction, moment: int) -> State:
        """The state from the log alone, up to a moment."""
        state = State()
        for line in log.after(tx, self._space, 0):
            if line.known > moment:
                break
            state.apply(self._read(line), line.seq, line.known)
        return state

    def moved_since(self, tx: Transaction, version: int) -> list[StoredClaim]:
        """The claims whose standing has changed after that line."""
        then = log.known_at(tx, self._space, version)
        ids = {entry.id for line in log.after(tx, self._space, version) for entry in _decode(line).entries}
        return [entry for entry in self.state.get(sorted(ids)) if entry.moved > then]

    def _read(self, line: log.Line) -> Record:
        """A line may be older than the rule that redacts a secret in it."""
        record, text = _decode(line), line.data.decode()
        if self._scrub(text) == text:
            return record

        def clean(value: object) -> object:
            is_text = isinstance(value, str) and not (BLOCK_ID.fullmatch(value) or value.isalpha())
            return list(map(clean, value)) if isinstance(value, list) else self._scrub(str(value)) if is_text else value

        # With a mark in it, a rule would mean something else, or nothing.
        rules = [one if self._scrub(one.text) == one.text else _erased(one) for one in record.rules]
        return replace(_DECODER.decode(msgspec.json.encode(clean(msgspec.json.decode(line.data)))), rules=rules)


def _erased(rules: RuleSet) -> RuleSet:
    return RuleSet(rules.id, "", {}, (), removed=True)


def _encode(record: Record) -> bytes:
    try:
        return msgspec.json.encode(record)
    except UnicodeEncodeError:
        raise DoxaError(
            "the text holds half of a surrogate pair, which is not Unicode. Remove or replace it."
        ) from None


def _decode(line: log.Line) -> Record:
    try:
        return _DECODER.decode(line.data)
    except msgspec.DecodeError as error:
        raise StoreError(
            f"Line {line.seq} of the belief log is damaged: {error}. Restore the store from a copy."
        ) from None


class Eraser:
    """A text is matched as it is in blocks: exactly, with its letter case. `claims` go whatever they hold.

    `blocks` has the present text of each block that loses the text, and an empty one for each that is gone or goes.
    """

    def __init__(self, state: State, texts: Iterable[str], blocks: Mapping[str, str], claims: Collection[Row]) -> None:
        self._texts = [text for text in texts if text.strip()]
        escaped = (json.dumps(text, ensure_ascii=only)[1:-1] for text in self._texts for only in (True, False))
        self._spellings = sorted({*self._texts, *escaped}, key=len, reverse=True)
        self._claims = claims
        # Each block's words, before and after.
        self._words = {
            name: (some_words_of(text), some_words_of(self._without(text, " "))) for name, text in blocks.items()
        }
        entries = state.entries.values() if self._spellings or claims else ()
        self._doomed = {entry.id for entry in entries if self._is_doomed(state, entry)}

    def clean(self, record: Record) -> Record:
        reply = record.reply
        if reply and (self._doomed or any(map(self._is_in, _texts_of(reply)))):
            reply = _ALREADY_APPLIED
        swaps = [
            replace(
                swap,
                installed=tuple(number for number in swap.installed if number not in self._doomed),
                displaced=tuple(span for span in swap.displaced if span[0] not in self._doomed),
            )
            for swap in record.swaps
        ]
        entries = [self._entry(entry) for entry in record.entries if entry.id not in self._doomed]
        erased = max([record.last_erased, *(entry.id for entry in record.entries if entry.id in self._doomed)])
        rules = [_erased(one) if self._is_in(one.text) else one for one in record.rules]
        return Record(record.operation, entries, swaps, rules, reply, erased)

    def losses(self, old: State, new: Inference) -> list[Loss]:
        """What is erased, then what falls, then what only loses a premise or a reason. `new` is clean and settled."""

        def grounds(entry: StoredClaim) -> list[object]:
            return [(span.supports, span.end and span.end.reason) for span in entry.spans]

        erased, falling, weakened = [], [], []
        for entry in old.entries.values():
            if (later := new.state.entries.get(entry.id)) is None:
                erased.append(Loss(old.spell(entry.triple), is_erased=True))
            elif (entry.standing, later.standing) == ("holds", "fallen"):
                falling.append(Loss(old.spell(entry.triple), falls=True))
            elif grounds(later) != grounds(entry):
                weakened.append(Loss(old.spell(entry.triple)))
        erased += (Loss(rules.text.strip(), is_erased=True) for rules in old.rules.values() if self._is_in(rules.text))
        dropped = set(facts(Inference(old))) - set(facts(new)) if erased or falling else ()
        return [*erased, *falling, *(Loss(fact, falls=True, is_fact=True) for fact in sorted(dropped)), *weakened]

    def _is_doomed(self, state: State, entry: StoredClaim) -> bool:
        parts = visible(entry.triple)
        if entry.triple in self._claims or self._is_in(state.spell(entry.triple)) or self._is_among(parts):
            return True
        # A claim that was told has the message's words without their punctuation, so the text may not be in it whole.
        sources = {support.source for span in entry.spans for support in span.supports} & self._words.keys()
        return any(self._is_the_text(part) or self._loses(block, part) for block in sources for part in parts)

    def _entry(self, entry: StoredClaim) -> StoredClaim:
        return replace(entry, spans=tuple(self._span(span, entry.triple) for span in entry.spans))

    def _span(self, span: Span, claim: Row) -> Span:
        end = span.end
        if end and end.by in self._doomed:
            end = replace(end, by=GONE)
        if end and self._is_in(end.reason):
            reason = self._without(end.reason, FORGOTTEN)
            end = replace(end, reason=FORGOTTEN if self._is_in(reason) else reason)
        supports = (
            replace(support, premises=tuple(GONE if self._is_lost(p, claim) else p for p in support.premises))
            for support in span.supports
        )
        return replace(span, supports=tuple(supports), end=end)

    def _is_lost(self, premise: Premise, claim: Row) -> bool:
        if isinstance(premise, int):
            return premise in self._doomed
        if isinstance(premise, tuple):
            return self._is_in(spell_fact(*premise)) or self._is_among(premise[1]) or premise[1][:3] in self._claims
        if premise not in self._words:
            return False
        # A block stays a premise unless it goes whole, or loses the text that the claim states.
        stated = visible(claim)[-2:]
        is_quoted = any(
            frozenset() < some_words_of(" ".join(map(str, stated))) <= some_words_of(text) for text in self._texts
        )
        return not self._words[premise][1] or is_quoted or self._loses(premise, stated[-1])

    def _loses(self, block: str, part: Value) -> bool:
        """Whether a block loses most of the words that it has of this part of a claim."""
        before, after = (words & some_words_of(str(part)) for words in self._words[block])
        return 2 * len(after) < len(before)

    def _is_the_text(self, part: Value) -> bool:
        return any(fold(str(part)) == fold(text.strip().strip(punctuation)) for text in self._texts)

    def _is_among(self, row: Row) -> bool:
        return any(self._is_in(str(value)) for value in row)

    def _is_in(self, text: str) -> bool:
        return any(spelling in form for form in {text, uncoloured(text)} for spelling in self._spellings)

    def _without(self, text: str, mark: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, mark)
        return text


def _texts_of(reply: Change) -> list[str]:
    claims = (*reply.added, *reply.removed, *reply.held)
    parts = (str(part) for c in claims for part in (c.text, c.reason, *visible((c.subject, c.relation, c.object))))
    return [*parts, *reply.derived, *reply.dropped, *reply.notes]
