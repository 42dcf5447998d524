"""The public `Memory`, each of whose methods hands its work to the package that owns it.

The modules here do the jobs that span packages.
"""

from collections.abc import Sequence
from os import PathLike, fspath
from typing import TYPE_CHECKING, Self

from doxa.errors import DoxaError
from doxa.records import Hit
from doxa.settings import Settings, checked
from doxa.space import Space
from doxa.store import open_database
from doxa.times import Time

if TYPE_CHECKING:
    from doxa.beliefs import Belief, Change, Proof
    from doxa.memory.forget import Forgotten

_KEYWORDS = ("redact", "redact_pattern", "embeddings", "model_url", "model", "model_key", "timeout")


class Memory:
    """One space of a store: a folder, a postgresql:// URL or ":memory:".

    The keywords are `redact`, `redact_pattern`, `embeddings`, `model_url`, `model`, `model_key` and `timeout`. Each
    outranks its environment variable. No config file is read.
    """

    def __init__(self, location: str | PathLike[str], space: str = "default", **settings: object) -> None:
        if not isinstance(location, str | PathLike):
            raise DoxaError(f'{location!r:.60} is no location. Give a folder, a postgresql:// URL or ":memory:".')
        given = {name: checked(name, value, _KEYWORDS) for name, value in settings.items() if value is not None}
        loaded = Settings.load(data=fspath(location), space=space, **given)
        self._space = Space(open_database(loaded.data), loaded.space, loaded)

    def close(self) -> None:
        self._space.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def observe(self, claims: str, because: Sequence[str] = (), since: Time = None, reaffirm: bool = False) -> "Change":
        """Add claims, one a line: `db --host--> alpha`, or a sentence. They stand while all of `because` does.

        A claim that was ruled out is held back, unless `reaffirm`, a later `since` or a newer premise vouches for it.
        """
        return self._space.beliefs.observe(claims, because, since, reaffirm)

    def correct(self, claims: str) -> "Change":
        """Replace the values of each claim's slot, from now on."""
        return self._space.beliefs.correct(claims)

    def retract(self, claim: str, reason: str = "") -> "Change":
        """Retire a claim. Whatever is left without support falls."""
        return self._space.beliefs.retract(claim, reason)

    def revert(self, target: str | None = None) -> "Change":
        """Undo the latest correction or supersession: of all, or of the slot that `target` names."""
        return self._space.beliefs.revert(target)

    def tell(self, text: str, at: Time = None) -> "Change":
        """Archive a message in plain language, and apply what it states, corrects, retracts or takes back."""
        from doxa.memory.tell import tell

        return tell(self._space, text, at)

    def add_rules(self, rules: str) -> str:
        """Add Datalog rules, or the ready set with this name. Returns the id that `remove_rules` takes."""
        return self._space.beliefs.add_rules(rules).rules

    def remove_rules(self, rules: str) -> "Change":
        """Remove the rules with this id, and all that only they derived."""
        return self._space.beliefs.remove_rules(rules)

    def query(self, goal: str, at: Time = None, known_at: Time = None) -> list[dict[str, int | float | str]]:
        """The bindings of the goal's variables: as true `at` one time, by what doxa knew at `known_at`."""
        return self._space.beliefs.query(goal, at, known_at)

    def why(self, claim: str) -> "Proof":
        """The best proof of a claim or a fact, or else what is missing for it."""
        return self._space.beliefs.why(claim)

    def what_if(self, goal: str, assume: str = "", without: str = "") -> list[dict[str, int | float | str]]:
        """The goal's rows with some claims added and others taken away. Nothing changes."""
        return self._space.beliefs.what_if(goal, assume, without)

    def history(self, subject: str, relation: str) -> list["Belief"]:
        """Every value that the slot has had, oldest first, with its times and reasons."""
        return self._space.beliefs.history(subject, relation)

    def record(self, text: str, speaker: str = "user", at: Time = None, thread: str = "default") -> str:
        """Archive a message, and return its block's id."""
        return self._space.archive.record(text, speaker, at, thread)

    def recall(self, query: str, limit: int = 10, thread: str | None = None) -> list[Hit]:
        """Find blocks by id, path, command or words: in the whole space, or in one thread."""
        from doxa.search.recall import recall

        return recall(self._space.index, query, limit, thread)

    def context(self, question: str, budget: int = 2700, at: Time = None) -> str:
        """Text for a prompt, within `budget` tokens: claims first, then evidence."""
        from doxa.search.context import context

        return context(self._space.index, self._space.beliefs, question, budget, at)

    def brief(self, budget: int = 1500) -> str:
        """What a new thread starts with, within `budget` tokens: instructions, beliefs, and where the work stopped."""
        from doxa.context.select import brief

        return brief(self._space, budget)

    def forget(self, text: str, dry_run: bool = False) -> "Forgotten":
        """Remove an exact text, or the block with this id, from everything that the space holds."""
        from doxa.memory.forget import Target, forget

        return forget(self._space, Target.of(text), dry_run)
