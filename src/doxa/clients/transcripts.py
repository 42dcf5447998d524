"""Reads a transcript's bytes into records, and those into branches of messages."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct, structs

from doxa.clients import CLIENTS, GENERIC
from doxa.clients.client import Client, Link, Saved, time_of
from doxa.clients.events import Records, without_hook_text
from doxa.clients.messages import FROM_A_HOOK, begins_a_turn, is_command, typed
from doxa.errors import DoxaError
from doxa.records import Json, Part, Thread, mend_json

# Of a longer text only the two ends are kept, so that no record can take up all of a hook's time.
MAX_TEXT_CHARS = 8_000_000
_RECORDS_TRIED = 20
# A parent that has not come after so many further records is taken to be lost.
_RECORDS_AWAITED = 40
_Linked = list[tuple[int, Json, Link]]


class Transcript(Struct, frozen=True):
    """`branches` are paths from a first message to a last. The last branch is the one that the user ended on."""

    thread: Thread
    branches: list[list[Saved]]
    # The position and the kind of each record that holds no message that doxa can read.
    unknown: list[tuple[int, str]]


def read(records: Records, base: Records = (), may_grow: bool = False) -> Transcript:
    """`base` has the records of the transcripts that this one goes on from."""
    client, tree = client_of(records), _Tree()
    known = [(position, record) for position, record in records if isinstance(record, dict)]
    unknown = [(position, type(record).__name__) for position, record in records if not isinstance(record, dict)]
    own = _linked(client.own_records(known))
    for position, record, link in _in_order(_linked(base) + (_before_an_early_one(own) if may_grow else own)):
        if not tree.read(record, position, link):
            unknown.append((position, str(record.get("type") or record.get("role") or "no type")[:40]))
    return Transcript(client.describe(known), tree.branches(), unknown)


def client_of(records: Records) -> Client:
    writers = (_writer(record) for _, record in records[:_RECORDS_TRIED] if isinstance(record, dict))
    return next((client for client in writers if client is not GENERIC), GENERIC)


def split(data: bytes) -> tuple[Records, list[tuple[int, str]]]:
    """A file's records by their number, and what is wrong with each line that holds none."""
    # A power loss may leave zeros, which are no sign of UTF-32.
    if any(data[:4]) and (encoding := json.detect_encoding(data)) != "utf-8":
        data = data.decode(encoding, "replace").encode()
    try:
        whole = decode(data)
    except (ValueError, RecursionError) as error:
        # A list is one document, so reading its lines one by one would give a part of it as the whole.
        if data.lstrip().startswith(b"["):
            raise DoxaError(f"the message list is not valid UTF-8 JSON ({str(error)[:100]}). Mend the file.") from None
    else:
        listed = whole.get("messages", whole.get("input")) if isinstance(whole, dict) else whole
        if isinstance(listed, list):
            # A client's export describes its conversation around the list.
            described = [(0, whole)] if isinstance(whole, dict) and _writer(whole) is not GENERIC else []
            return [*described, *enumerate(listed, 1)], []
    records, broken, lines = [], [], data.rstrip().split(b"\n")
    for number, line in enumerate(lines, 1):
        try:
            records += [(number, decode(line))] if line.strip() else []
        except (ValueError, RecursionError):
            broken.append((number, "a torn last line" if number == len(lines) else "broken JSON"))
    return records, broken


def decode(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except ValueError:
        return msgspec.json.decode(mend_json(data))


def _writer(record: Json) -> Client:
    return next((client for client in CLIENTS.values() if client.wrote(record)), GENERIC)


def _messages(record: Json, position: int) -> list[Saved]:
    """Without what doxa's own hook added, which some clients save."""
    found = []
    for saved in _writer(record).read(record):
        message = saved.message
        own = message.parts if message.role == "assistant" else filter(None, map(_without_hooks, message.parts))
        parts = tuple(map(_bounded, own))
        if parts:
            message = structs.replace(message, parts=parts, at=message.at or time_of(record))
            found.append(structs.replace(saved, message=message, position=position))
    return found


def _without_hooks(part: Part) -> Part | None:
    text = without_hook_text(part.text)
    if text.startswith(FROM_A_HOOK) and part.kind == "text":
        return None
    return part if text == part.text else structs.replace(part, text=text) if text else None


def _bounded(part: Part) -> Part:
    if (excess := len(part.text) - MAX_TEXT_CHARS) <= 0 or part.kind == "image":
        return part
    mark = f"\n[doxa: {excess:,} characters are not archived here, as the limit is {MAX_TEXT_CHARS:,}.]\n"
    return structs.replace(part, text=part.text[: MAX_TEXT_CHARS // 2] + mark + part.text[-MAX_TEXT_CHARS // 2 :])


def _linked(records: Records) -> _Linked:
    return [(position, one, _writer(one).link(one)) for position, one in records if isinstance(one, dict)]


def _in_order(records: _Linked) -> Iterator[tuple[int, Json, Link]]:
    """A record that was written before its parent waits for it."""
    to_come = {link.name for *_, link in records} - {""}
    waiting: defaultdict[str, _Linked] = defaultdict(list)
    for position, record, link in records:
        if link.parent in to_come:
            waiting[link.parent].append((position, record, link))
            continue
        ready = [(position, record, link)]
        for *_, released in ready:
            to_come.discard(released.name)
            ready += waiting.pop(released.name, ())
        yield from ready
    for in_a_circle in waiting.values():
        yield from in_a_circle


def _before_an_early_one(records: _Linked) -> _Linked:
    """Up to the first record that waits for its parent."""
    named = [(place, link) for place, (*_, link) in enumerate(records) if link.name]
    places, end = {link.name: place for place, link in named}, len(records)
    for place, link in reversed(named[1:][-_RECORDS_AWAITED:]):
        if link.may_be_early and places.get(link.parent or "", end) >= end:
            end = place
    return records[:end]


def missing_parents(records: Records) -> set[str]:
    """Of a transcript's last records but the first, those parents that are not among them. A root has the name ""."""
    linked = _linked(records)
    links = [link for *_, link in linked]
    if any(link.undone for link in links):
        tree = _Tree()
        for position, record, link in linked:
            tree.read(record, position, link)
        if tree.lacks_turns:
            return {""}
    return {link.parent for link in links[1:] if link.parent is not None} - {link.name for link in links if link.name}


class _Tree:
    """A transcript's messages, each under its parent. One that waited in the queue stands where the model got it."""

    def __init__(self) -> None:
        self._parents: list[int | None] = []
        self._saved: list[list[Saved]] = []
        self._places: dict[str, int] = {}
        self._queue: list[Saved] = []
        # Queued messages that the client has taken for its next request.
        self._taken: list[Saved] = []
        self._dequeued: list[Saved] = []
        # Whether a record has taken back more turns than came before it.
        self.lacks_turns = False

    def read(self, record: Json, position: int, link: Link) -> bool:
        """Whether the record is of a known kind. One that is not still keeps its place in the tree."""
        try:
            self._add(link, _messages(record, position))
        except (DoxaError, AttributeError, KeyError, TypeError, ValueError, RecursionError):
            self._add(link, [])
            return False
        return True

    def _add(self, link: Link, saved: list[Saved]) -> None:
        if step := link.queue_step:
            self._queue += saved
            if step == "take" and self._queue:
                self._taken.append(self._queue.pop(0))
            elif step == "send":
                self._dequeued = self._queue[:1]
            elif step == "withdraw":
                self._queue = [queued for queued in self._queue if not begins_a_turn(queued.message)]
            return
        for waiting in (self._queue, self._taken):
            waiting[:] = [queued for queued in waiting if not any(self._repeats(one, queued) for one in saved)]
        if saved and saved[0].message.role == "assistant" and self._last_role() != "assistant":
            saved, self._taken = self._taken + saved, []
        parent = self._parent_place(link.parent, saved)
        self._parents.append(self._before_turns(parent, link.undone) if link.undone else parent)
        self._saved.append(saved)
        self._places[link.name] = len(self._saved) - 1

    def branches(self) -> list[list[Saved]]:
        covered: set[int] = set()
        found = []
        for leaf in reversed(range(len(self._saved))):
            if self._saved[leaf] and leaf not in covered:
                path = list(self._ancestors(leaf))
                covered.update(path)
                found.append(_joined(saved for place in reversed(path) for saved in self._saved[place]))
        if found:
            # What was typed and never sent is kept too.
            found[0] += [structs.replace(saved, is_aside=True) for saved in self._taken + self._queue]
        return found[::-1]

    def _repeats(self, saved: Saved, queued: Saved) -> bool:
        """A slash command is queued as typed, and sent in tags. Another name is an alias only if it was dequeued."""
        text, parts = queued.message.parts[0].text, saved.message.parts
        if is_command(saved.message) and text.startswith("/"):
            words, sent = text.split(), typed(parts[0].text).split()
            return words == sent or (queued in self._dequeued and words[1:] == sent[1:])
        return saved.message.role == "user" and any(part.text == text for part in parts)

    def _parent_place(self, parent: str | None, saved: list[Saved]) -> int | None:
        previous = len(self._saved) - 1 if self._saved else None
        if not parent:
            return previous if parent is None else None
        named = self._places.get(parent, previous)
        # Each result of parallel calls may hang under its own call, though they all go to the model.
        follows_results = all(place is not None and _is_result(self._saved[place]) for place in (previous, named))
        return previous if _is_result(saved) or follows_results else named

    def _before_turns(self, last: int | None, count: int) -> int | None:
        starts = (at for at in self._ancestors(last) if any(begins_a_turn(one.message) for one in self._saved[at]))
        undone = [place for _, place in zip(range(count), starts, strict=False)]
        self.lacks_turns |= len(undone) < count
        return self._parents[undone[-1]] if undone else last

    def _last_role(self) -> str:
        return next((saved[-1].message.role for saved in reversed(self._saved) if saved), "")

    def _ancestors(self, place: int | None) -> Iterator[int]:
        while place is not None:
            yield place
            place = self._parents[place]


def _is_result(saved: list[Saved]) -> bool:
    return bool(saved) and saved[0].message.role == "tool"


def _joined(path: Iterable[Saved]) -> list[Saved]:
    """A client may save each part of a reply as a record of its own."""
    joined: list[Saved] = []
    for saved in path:
        last = joined[-1] if joined else None
        if last and last.message.role == saved.message.role == "assistant" and not (last.is_aside or saved.is_aside):
            message = structs.replace(last.message, parts=last.message.parts + saved.message.parts)
            joined[-1] = structs.replace(last, message=message)
        else:
            joined.append(saved)
    return joined
