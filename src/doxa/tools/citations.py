"""Finds the blocks that a model means, when it names a file or a command as a premise, or quotes an output."""

import re

from doxa.records import BLOCK_ID
from doxa.space import Space
from doxa.store import blocks, subjects

_LEAST_QUOTE, _BLOCKS_SEARCHED, _RUNS_SEARCHED = 20, 100, 50
_SHORT_ID = re.compile(r"c[0-9]+")


class Citations:
    """With a `thread`, only what that thread has seen counts."""

    def __init__(self, space: Space, thread: str) -> None:
        self._space, self._thread = space, thread

    def premises(self, because: list[str] | str, claims: str) -> list[str]:
        """As `observe` takes them. A block that is named in passing counts too."""
        given = _split(because) if isinstance(because, str) else because
        named = [block for block in BLOCK_ID.findall(" ".join([claims, *given])) if self._space.archive.get(block)]
        return [*(self._evidence_for(premise) or premise for premise in given), *named]

    def source_of(self, claim: str) -> str:
        """The one output, or else the one text, that holds a claim word for word."""
        sentence = claim.strip().rstrip(".")
        return self._only_holder(sentence, "output") or self._only_holder(sentence, "text")

    def _evidence_for(self, premise: str) -> str:
        """The latest output of the file or the command that a premise is, or the one output that it quotes."""
        name = premise.strip().strip("`\"'")
        found = [
            *self._space.read(subjects.of_path, name, _RUNS_SEARCHED),
            *self._space.read(subjects.of_command, name, _RUNS_SEARCHED),
        ]
        seen = [block for block in found if block.kind == "output" and self._thread in ("", block.thread)]
        return max(seen, key=lambda block: block.seq).id if seen else self._only_holder(name, "output")

    def _only_holder(self, quote: str, kind: str) -> str:
        recent = self._space.read(blocks.latest, self._thread, _BLOCKS_SEARCHED) if len(quote) >= _LEAST_QUOTE else []
        holders = [
            block.id for block in recent if block.kind == kind and block.action != "memory" and quote in block.text
        ]
        return holders[0] if len(holders) == 1 else ""


def _split(text: str) -> list[str]:
    """Models part premises by lines, semicolons or commas, and a value may hold a comma too."""
    premises: list[str] = []
    for line in filter(None, map(str.strip, re.split(r"[\n;]", text))):
        parts = [part.strip() for part in re.split(r",\s*|\s+(?=#[0-9a-z]{6})(?<!-->\s)", line)]
        is_list = all("-->" in part or BLOCK_ID.match(part) or _SHORT_ID.fullmatch(part) for part in parts)
        premises += parts if is_list else [line]
    return premises
