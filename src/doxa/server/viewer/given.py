"""What one call of the page brings."""

import time
from collections.abc import Mapping
from contextlib import suppress

from msgspec import Struct

from doxa.caches import Cache
from doxa.context.items import Occasion
from doxa.context.quotes import Quoter
from doxa.errors import DoxaError, StoreError
from doxa.memory import Space
from doxa.records import Thread
from doxa.server.viewer.trees import Tree
from doxa.store import Transaction, browsing, spaces

_MOST_DIGITS = 11
_CATCHING_UP_SECONDS = 2


class Given(Struct, frozen=True, kw_only=True):
    space: Space
    # The caller's token is for this space alone.
    is_limited: bool
    # Where the next conversation would start, if that is known.
    folder: str
    fields: Mapping[str, str]
    # By space and thread, each with the stamp under which it was read.
    trees: Cache[tuple[browsing.Stamp, Tree]]

    def text(self, name: str) -> str:
        return self.fields.get(name, "")

    def needed(self, name: str) -> str:
        if name not in self.fields:
            raise DoxaError(f"The request lacks `{name}`. Reload the page.")
        return self.fields[name]

    def number(self, name: str, default: int = 0) -> int:
        text = self.text(name) or str(default)
        if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
            raise DoxaError(f"`{name}` must be a whole number, and is {text[:40]!r}. Check the address.")
        return int(text)

    def quoter(self) -> Quoter:
        """Titles and findings are drawn as messages arrive, and the server's background does the rest."""
        with suppress(StoreError):
            self.space.catch_up(time.monotonic() + _CATCHING_UP_SECONDS)
        return Quoter(self.space, Occasion(kind="start", thread=Thread(folder=self.folder)))

    def stamp(self, tx: Transaction, thread: str | None = None) -> browsing.Stamp:
        return spaces.epoch(tx, self.space.name), *browsing.stamp(tx, self.space.name, thread)

    def tree(self, tx: Transaction, thread: Thread) -> Tree:
        key, stamp = (self.space.name, thread.id), self.stamp(tx, thread.id)
        cached = self.trees.get(key)
        if cached is None or cached[0] != stamp:
            self.trees.put(key, cached := (stamp, Tree(tx, self.space.name, thread)))
        return cached[1]
