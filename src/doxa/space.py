"""One space's parts, as `Memory`, the proxy, the MCP server and the viewer share them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from doxa.archive import Archive, Redactor
from doxa.errors import DoxaError
from doxa.settings import Settings
from doxa.store import Database, open_database

if TYPE_CHECKING:
    from doxa.beliefs import Beliefs
    from doxa.search import Index

MAX_NAME_CHARS = 100


class Space:
    """The index and the beliefs load on first use, so a command imports only what it needs."""

    def __init__(self, db: Database, name: str, settings: Settings) -> None:
        if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= MAX_NAME_CHARS):
            raise DoxaError(f"{name!r:.120} is not a space's name. Use 1 to {MAX_NAME_CHARS} printable characters.")
        self.db = db
        self.name = name
        self.settings = settings
        self.archive = Archive(db, name, Redactor(settings.redact, settings.redact_pattern))

    @cached_property
    def index(self) -> "Index":
        from doxa.search import Index

        return Index(self.db, self.name, self.settings)

    @cached_property
    def beliefs(self) -> "Beliefs":
        from doxa.beliefs import Beliefs

        return Beliefs(self.db, self.name, scrub=self.archive.redact)


@contextmanager
def opened(settings: Settings) -> Iterator[Space]:
    """The space that the settings name, for the length of one command."""
    with closing(open_database(settings.data)) as db:
        yield Space(db, settings.space, settings)
