"""One space's parts, as `Memory`, the proxy, the MCP server and the viewer share them."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from doxa import excerpts
from doxa.archive.archive import Archive
from doxa.archive.redaction import Redactor
from doxa.errors import DoxaError
from doxa.projects import user_folder
from doxa.settings import Settings
from doxa.store import Database, Transaction, index, open_database, spaces
from doxa.text import hashed

if TYPE_CHECKING:
    from doxa.beliefs import Beliefs
    from doxa.search.index import Index

MAX_NAME_CHARS = 100
P = ParamSpec("P")
T = TypeVar("T")


class Space:
    """The drawer, the index and the beliefs load on first use, so a command imports only what it needs."""

    def __init__(self, db: Database, name: str, settings: Settings) -> None:
        if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= MAX_NAME_CHARS):
            raise DoxaError(f"{name!r:.120} is not a space's name. Use 1 to {MAX_NAME_CHARS} printable characters.")
        self.db = db
        self.name = name
        self.settings = settings
        redactor = Redactor(settings.redact, settings.redact_pattern)
        self.archive = Archive(db, name, redactor, lambda tx, seqs: self.index.reindex(tx, seqs))

    @cached_property
    def backlog(self) -> Path:
        """The folder in which hooks note what they have yet to archive."""
        name = hashed(ascii((self.db.shown, self.name)).encode(), 8).hex()
        return (self.db.folder or user_folder("state")) / "backlog" / name

    def read(self, query: Callable[Concatenate[Transaction, str, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run one of the store's queries on this space."""
        with self.db.read() as tx:
            return query(tx, self.name, *args, **kwargs)

    def catch_up(self, deadline: float = math.inf) -> None:
        """Draw the turns of what was archived, and index it. `deadline` is a time of `time.monotonic`."""
        self.db.clear_erased(is_in_passing=True)
        self.draw(deadline)
        if self.unindexed() > 0:
            self.index.catch_up(deadline)

    def unindexed(self) -> int:
        """How many blocks wait for the word index."""
        indexed = self.read(index.progress).seq
        return self.read(spaces.last_seq) - indexed

    def draw(self, deadline: float = math.inf) -> None:
        excerpts.catch_up(self.db, self.name, deadline)

    @cached_property
    def index(self) -> "Index":
        from doxa.search.index import Index

        return Index(self.db, self.name, self.settings)

    @cached_property
    def beliefs(self) -> "Beliefs":
        from doxa.beliefs import Beliefs

        return Beliefs(self.db, self.name, scrub=self.archive.redact, said_in=self._said_in)

    def _said_in(self, sentence: str) -> str:
        from doxa.excerpts.findings import has_sentence

        hits = self.index.search(sentence, wanted=lambda match: match.place.author == "model", share=0.9)
        return next((hit.id for hit in hits if hit.kind == "text" and has_sentence(hit.text, sentence)), "")


@contextmanager
def opened(settings: Settings) -> Iterator[Space]:
    """The space that the settings name, for the length of one command."""
    with closing(open_database(settings.data)) as db:
        yield Space(db, settings.space, settings)
