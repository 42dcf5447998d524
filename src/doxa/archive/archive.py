"""One space's blocks."""

import os
from collections.abc import Callable

from doxa.archive import ids
from doxa.archive.redaction import Redactor
from doxa.errors import DoxaError
from doxa.records import Author, Block, Kind
from doxa.store import Database, Transaction, blocks, nodes
from doxa.times import Time, timestamp

MAX_RECORD_CHARS = 128_000_000
# Any other speaker is a person.
_AUTHORS: dict[str, Author] = {"assistant": "model", "tool": "tool", "system": "client", "doxa": "client"}


class Archive:
    def __init__(
        self, db: Database, space: str, redact: Redactor, reindex: Callable[[Transaction, list[int]], None]
    ) -> None:
        self.db = db
        self.space = space
        self.reindex = reindex
        self.redact = db.redactors[space] = redact
        self._last_path: list[nodes.StoredNode] = []

    def path(self, tx: Transaction, key: bytes) -> list[nodes.StoredNode]:
        """A node's path never changes. So of a growing conversation, only the new nodes are read."""
        known = self._last_path
        run = nodes.path(tx, self.space, key, since=known[-1].key if known else b"")
        self._last_path = path = known[:-1] + run if known and run and run[0].key == known[-1].key else run
        return path

    def record(self, text: str, speaker: str = "user", at: Time = None, thread: str = "default") -> str:
        """Archive one message, and return its block's id."""
        for name, value in (("text", text), ("speaker", speaker), ("thread", thread)):
            if not isinstance(value, str):
                raise DoxaError(f"The {name} to record must be a string, not {type(value).__name__}.")
        if len(text) > MAX_RECORD_CHARS:
            raise DoxaError(f"The text has {len(text):,} characters; the limit is {MAX_RECORD_CHARS:,}. Split it.")
        return self.keep(os.urandom(12), "text", text, speaker, thread, timestamp(at))

    def keep(self, origin: bytes, kind: Kind, text: str, speaker: str, thread: str, at: float) -> str:
        """Archive a block that belongs to no node, unless this origin is archived already."""
        speaker, text = self.redact(speaker), self.redact(text)
        with self.db.write(self.space) as tx:
            assigned, archived = ids.assign(tx, self.space, [origin])
            if origin not in archived:
                block = Block(
                    assigned[origin], 0, thread, kind, speaker, at, text, author=_AUTHORS.get(speaker, "user")
                )
                blocks.insert(tx, self.space, [blocks.NewBlock(block, origin)])
        return assigned[origin]

    def get(self, block_id: str) -> Block | None:
        with self.db.read() as tx:
            return blocks.get(tx, self.space, [block_id]).get(block_id)
