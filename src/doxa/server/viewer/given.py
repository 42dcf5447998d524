"""What one call of the page brings."""

from collections.abc import Mapping

from msgspec import Struct

from doxa.caches import Cache
from doxa.errors import DoxaError
from doxa.memory import Space
from doxa.server.viewer.trees import Tree, load_tree
from doxa.store import Transaction, browsing, spaces

_MOST_DIGITS = 11


class Given(Struct, frozen=True, kw_only=True):
    space: Space
    # The caller's token is for this space alone.
    is_limited: bool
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

    def stamp(self, tx: Transaction, thread: str | None = None) -> browsing.Stamp:
        return spaces.epoch(tx, self.space.name), *browsing.stamp(tx, self.space.name, thread)

    def tree(self, tx: Transaction, thread: str) -> Tree:
        key, stamp = (self.space.name, thread), self.stamp(tx, thread)
        cached = self.trees.get(key)
        if cached is None or cached[0] != stamp:
            self.trees.put(key, cached := (stamp, load_tree(tx, self.space.name, thread)))
        return cached[1]
