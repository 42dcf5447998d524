"""What doxa made from a space's blocks: stored prompts, handoffs, recall results and saved KV state.

A thread loses these if it held what is forgotten, or if any of them quotes or cites it. All others keep theirs.
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from doxa.records import BLOCK_ID
from doxa.store import Transaction, blocks, erasure

KV_SUFFIX = ".doxa-kv"

_WORD = re.compile(r"[^\W_]+")
# A quotation of part of a text is known by this many of its words in a row, or by this many of its first letters.
_RUN_WORDS, _START_CHARS, _LEAST_CUT_CHARS = 5, 12, 3
# Past this many characters it is cheaper to make everything anew than to search for them.
_MOST_SEARCHED_CHARS = 5_000_000


class Traces:
    """Knows a quotation of some texts. Quoting changes spaces and punctuation, and may cut a text anywhere."""

    def __init__(self) -> None:
        self.block_ids: set[str] = set()
        self._exact: set[str] = set()
        self._starts: set[str] = set()
        self._runs: set[tuple[str, ...]] = set()
        self._chars = 0

    def add_whole(self, text: str) -> None:
        self._exact.add(text)

    def add_start(self, text: str) -> None:
        if start := _letters(text[: 4 * _START_CHARS])[:_START_CHARS]:
            self._starts.add(start)

    def add_parts(self, text: str) -> None:
        self._chars += len(text)
        if self._chars <= _MOST_SEARCHED_CHARS:
            self._runs.update(_runs(text))

    def are_in(self, text: str) -> bool:
        if self._chars > _MOST_SEARCHED_CHARS or any(whole in text for whole in self._exact):
            return True
        if not self.block_ids.isdisjoint(BLOCK_ID.findall(text)):
            return True
        return self._has_a_start(text) or (bool(self._runs) and not self._runs.isdisjoint(_runs(text)))

    def _has_a_start(self, text: str) -> bool:
        if not self._starts:
            return False
        letters = _letters(text)
        cut_short = tuple(start[:end] for start in self._starts for end in range(_LEAST_CUT_CHARS, len(start)))
        before_cuts = (_letters(piece[-4 * _START_CHARS :]) for piece in text.split("…")[:-1])
        return any(start in letters for start in self._starts) or any(end.endswith(cut_short) for end in before_cuts)


def threads_with(tx: Transaction, space: str, traces: Traces) -> set[str]:
    """The threads that hold one of the blocks, or for which doxa stored a trace."""
    held = erasure.blocks_by_thread(tx, space)
    found = {thread for thread, ids in held if not traces.block_ids.isdisjoint(BLOCK_ID.findall(ids))}
    for thread, seq in erasure.derived(tx, space):
        if thread not in found and any(traces.are_in(b.text) for b in blocks.by_seq(tx, space, [seq]).values()):
            found.add(thread)
    for thread, data in erasure.stored_prompts(tx, space, skipped=found):
        if traces.are_in(data.decode("utf-8", "replace")):
            found.add(thread)
    return found


def drop(tx: Transaction, space: str, threads: Collection[str]) -> list[int]:
    """With its decisions gone, a thread takes a step. Returns the blocks to take out of the index."""
    for path in (Path(path) for thread, path in erasure.kv_files(tx, space) if thread in threads):
        if path.suffix == KV_SUFFIX:
            path.unlink(missing_ok=True)
    erasure.drop_threads(tx, space, threads, ["decisions", "kv_states", "told"])
    erasure.drop_views(tx, space, threads)
    erasure.drop_errors(tx, space, threads)
    # A block that was just blanked has lost its thread.
    return [seq for thread, seq in erasure.derived(tx, space) if thread in threads or not thread]


def _letters(text: str) -> str:
    return "".join(_WORD.findall(text))


def _runs(text: str) -> Iterator[tuple[str, ...]]:
    words = _WORD.findall(text)
    return zip(*(words[start:] for start in range(_RUN_WORDS)), strict=False)
