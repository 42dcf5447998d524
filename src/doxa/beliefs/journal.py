"""Keeps a state up to date with the log."""

import msgspec

from doxa.beliefs.notation import Scrub
from doxa.beliefs.results import Change
from doxa.beliefs.state import Before, State
from doxa.beliefs.stored import Record, StoredClaim
from doxa.errors import DoxaError, StoreError
from doxa.records import BLOCK_ID
from doxa.store import Transaction, log, spaces

# A checkpoint is written once the log has grown by this many records, or by a quarter of the state if that is more.
_LEAST_BETWEEN_CHECKPOINTS = 1000
# Fetching a line costs about as much as decoding this many claims.
_WEIGHT_OF_A_LINE = 5

_DECODER = msgspec.json.Decoder(Record)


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
        line = log.Line(state.version + 1, state.now, encode(record))
        log.append(tx, self._space, line, key)
        state.version, state.known = line.seq, line.known
        self._since_checkpoint += _WEIGHT_OF_A_LINE + len(record.entries)
        if self._since_checkpoint > max(_LEAST_BETWEEN_CHECKPOINTS, len(state.entries) // 4):
            self.write_checkpoint(tx)

    def write_checkpoint(self, tx: Transaction) -> None:
        state = self.state
        log.set_checkpoint(tx, self._space, log.Line(state.version, state.known, encode(state.whole())))
        self._since_checkpoint = 0

    def reply_to(self, tx: Transaction, key: str) -> Change | None:
        line = log.with_key(tx, self._space, key)
        return decode(line).reply if line else None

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
        ids = {entry.id for line in log.after(tx, self._space, version) for entry in decode(line).entries}
        return [entry for entry in self.state.get(sorted(ids)) if entry.moved > then]

    def _read(self, line: log.Line) -> Record:
        """A line may be older than the rule that redacts a secret in it."""
        record, text = decode(line), line.data.decode()
        if self._scrub(text) == text:
            return record

        def clean(value: object) -> object:
            is_text = isinstance(value, str) and not (BLOCK_ID.fullmatch(value) or value.isalpha())
            return list(map(clean, value)) if isinstance(value, list) else self._scrub(str(value)) if is_text else value

        return _DECODER.decode(msgspec.json.encode(clean(msgspec.json.decode(line.data))))


def encode(record: Record) -> bytes:
    try:
        return msgspec.json.encode(record)
    except UnicodeEncodeError:
        raise DoxaError(
            "the text holds half of a surrogate pair, which is not Unicode. Remove or replace it."
        ) from None


def decode(line: log.Line) -> Record:
    try:
        return _DECODER.decode(line.data)
    except msgspec.DecodeError as error:
        raise StoreError(
            f"Line {line.seq} of the belief log is damaged: {error}. Restore the store from a copy."
        ) from None
