"""What doxa made from a space's blocks: stored prompts, handoffs, exchanges, recall results and saved KV state.

A thread loses these if it held what is forgotten, or if any of them quotes or cites it. All others keep theirs.
"""

import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

import msgspec

from doxa.archive.redaction import is_json
from doxa.archive.trails import rewrite_strings
from doxa.errors import DoxaError
from doxa.records import BLOCK_ID, FORGOTTEN, Part
from doxa.store import Transaction, blocks, erasure, kv, nodes
from doxa.wire import FORGOTTEN_ARGUMENTS, PROTOCOLS, Json, Protocol

KV_SUFFIX = ".doxa-kv"

# A field's name, a type, an id or a tool's name.
_LABEL = re.compile(r"[\w-]{0,100}", re.ASCII)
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
    for state in kv.newest_first(tx):
        if state.space == space and state.thread in threads:
            delete_file(state)
    erasure.drop_threads(tx, space, threads, ["decisions", "kv_states", "told"])
    erasure.drop_views(tx, space, threads)
    erasure.drop_errors(tx, space, threads)
    # A block that was just blanked has lost its thread.
    return [seq for thread, seq in erasure.derived(tx, space) if thread in threads or not thread]


def delete_file(state: kv.State) -> None:
    if state.path.endswith(KV_SUFFIX):
        Path(state.path).unlink(missing_ok=True)


def rewrite_exchanges(
    tx: Transaction,
    space: str,
    threads: Collection[str],
    is_forgotten: Callable[[str, str], bool] = lambda thread, text: False,
    scrub: Callable[[str], str] = str,
) -> None:
    """These threads' exchanges lose their results and reasoning. `is_forgotten` takes a thread and a part's text.

    A client holds a reply of several rounds as one message, which the archive has never seen. Without its exchange that
    message would count as new, and bring a forgotten block back. So the exchange stays, without what was forgotten.
    """
    for thread in threads:
        exchanges = nodes.exchanges_of(tx, space, thread)
        erasure.drop_threads(tx, space, [thread], ["exchanges"])
        for key, data in exchanges.items():
            if left := _remains(data, partial(is_forgotten, thread), scrub):
                nodes.put_exchange(tx, space, thread, [key], left)


def _remains(data: bytes, is_forgotten: Callable[[str], bool], scrub: Callable[[str], str]) -> bytes | None:
    """The exchange without its reasoning and results, which may quote anything. None where it must go whole."""
    protocol = next((protocol for protocol in PROTOCOLS.values() if _has_results(protocol, data)), None)
    if protocol is None:
        return data if data == b"[]" else None

    def what_stays(part: Part) -> str:
        if part.kind == "output" or is_forgotten(part.text):
            return _blank(part)
        clean = scrub(part.text)
        is_broken = part.kind == "call" and is_json(part.text) and not is_json(clean)
        return _blank(part) if is_broken else clean

    kept = _rewritten(protocol, data, what_stays)
    # Text outside the parts, such as a citation, cannot be told from what was forgotten.
    frame = _rewritten(protocol, data, _blank)
    has_other_text = rewrite_strings(frame, _only_labels) != frame
    return None if has_other_text or scrub(kept.decode()) != kept.decode() else kept


def _has_results(protocol: Protocol, data: bytes) -> bool:
    try:
        messages = [protocol.read(raw) for raw in msgspec.json.decode(data, type=list[msgspec.Raw])]
    except DoxaError:
        return False
    return any(message.role == "tool" for message in messages)


def _rewritten(protocol: Protocol, data: bytes, change: Callable[[Part], str]) -> bytes:
    items = [bare for item in msgspec.json.decode(data, type=list[Json]) if (bare := protocol.drop_reasoning(item))]
    for handle in [handle for item in items for handle in protocol.handles(item)]:
        if (text := change(handle.part)) != handle.part.text:
            handle.put(text)
    return msgspec.json.encode(items)


def _blank(part: Part) -> str:
    return FORGOTTEN_ARGUMENTS if part.kind == "call" else FORGOTTEN


def _only_labels(text: str) -> str:
    return text if text in (FORGOTTEN, FORGOTTEN_ARGUMENTS) or _LABEL.fullmatch(text) else ""


def _letters(text: str) -> str:
    return "".join(_WORD.findall(text))


def _runs(text: str) -> Iterator[tuple[str, ...]]:
    words = _WORD.findall(text)
    return zip(*(words[start:] for start in range(_RUN_WORDS)), strict=False)
