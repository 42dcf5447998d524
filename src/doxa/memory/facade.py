"""The public `Memory`. Each method hands its work to the package that owns it."""

from os import PathLike, fspath
from typing import TYPE_CHECKING, Self

from doxa.memory.space import Space
from doxa.records import Hit, Time
from doxa.settings import Settings
from doxa.store import open_database

if TYPE_CHECKING:
    from doxa.memory.forget import Forgotten


class Memory:
    """One space of a store: a folder, a postgresql:// URL or ":memory:"."""

    def __init__(self, location: str | PathLike[str], space: str = "default") -> None:
        self._open(Settings.load(data=fspath(location), space=space))

    @classmethod
    def _from_settings(cls, settings: Settings) -> Self:
        memory = cls.__new__(cls)
        memory._open(settings)
        return memory

    def _open(self, settings: Settings) -> None:
        self._space = Space(open_database(settings.data), settings.space, settings)

    def close(self) -> None:
        self._space.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def record(self, text: str, speaker: str = "user", at: Time = None, thread: str = "default") -> str:
        """Archive a message, and return its block's id."""
        return self._space.archive.record(text, speaker, at, thread)

    def recall(self, query: str, limit: int = 10) -> list[Hit]:
        """Find blocks by id, path, command or words."""
        from doxa.memory.recall import recall

        return recall(self._space, query, limit)

    def context(self, question: str, budget: int = 2700, at: Time = None) -> str:
        """Text for a prompt, within `budget` tokens: claims first, then evidence."""
        from doxa.memory.context import context

        return context(self._space, question, budget, at)

    def forget(self, text: str, dry_run: bool = False) -> "Forgotten":
        """Remove an exact text, or the block with this id, from everything that the space holds."""
        from doxa.memory.forget import Target, forget

        return forget(self._space, Target.of(text), dry_run)
