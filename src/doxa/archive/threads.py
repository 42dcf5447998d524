"""Finds a request's thread by its content, archives what is new, and splices hidden exchanges back in."""

from collections.abc import Callable, Collection, Sequence
from itertools import takewhile
from operator import eq

import msgspec
from msgspec import Raw, Struct

from doxa.archive import ids
from doxa.archive.archive import Archive
from doxa.archive.growth import Growth, Trail
from doxa.archive.tombstones import Tombstones
from doxa.caches import Cache
from doxa.clients.messages import typed
from doxa.records import Message, Node
from doxa.store import Transaction, erasure, spaces, threads
from doxa.wire import History, Json, Protocol

_CACHED_NODES = 40_000
# Threads are told apart, in the cache only, by this many first messages.
_FIRST_MESSAGES = 6
_ANCHORS_TRIED = 8
_ITEMS = msgspec.json.Decoder(list[Raw])


class _Seen(Struct, frozen=True):
    trail: Trail
    # For each of the client's messages: its fingerprint, and the number of nodes before it.
    # The second is None inside a reply, where no path may be resumed.
    prints: list[bytes]
    starts: list[int | None]


# The latest trail of each recent thread, so that a request parses only its new messages. It holds no whole text.
TrailCache = Cache[_Seen]


def trail_cache() -> TrailCache:
    return Cache(_CACHED_NODES, lambda seen: len(seen.trail.nodes))


class Threads:
    def __init__(self, archive: Archive, cache: TrailCache | None = None, own_tools: Collection[str] = ()) -> None:
        self._archive = archive
        self._db, self._space = archive.db, archive.space
        self._cache = cache or trail_cache()
        self._own_tools = own_tools

    def trace(self, protocol: Protocol, items: History) -> Trail:
        """The path of a client's history. Every block on it is archived when this returns. It may be `Stale`."""
        key = (self._space, protocol.name, *items.fingerprints[:_FIRST_MESSAGES])
        seen = self._grow(protocol, items, self._cache.get(key))
        self._cache.put(key, seen)
        return seen.trail

    def extend(self, tx: Transaction, trail: Trail, protocol: Protocol, items: Sequence[Json]) -> Trail:
        """The path with a reply, or a hidden round, added."""
        longer = trail.first(len(trail.nodes))
        if spaces.epoch(tx, self._space) != trail.epoch:
            longer.tombstones = Tombstones(erasure.tombstones_of(tx, self._space))
        growth = Growth(self._archive, longer, self._own_tools)
        for raw in map(msgspec.json.encode, items):
            growth.add(protocol.read(raw), raw)
        return growth.commit(tx)

    def keep(self, messages: Sequence[Message], after: tuple[str, bytes] | None = None) -> Trail:
        """Archive a conversation that did not come through the proxy: whole, or `after` a thread's archived node."""
        with self._db.write(self._space) as tx:
            if after:
                trail = self._resume(tx, *after)
            else:
                trail, opening = self._start(tx, messages)
                threads.put_anchors(tx, self._space, trail.thread, [opening])
            growth = Growth(self._archive, trail, self._own_tools)
            for place, message in enumerate(messages):
                growth.add(message, place)
            return growth.commit(tx)

    def put_exchange(
        self, tx: Transaction, trail: Trail, protocol: Protocol, shown: Sequence[Json], real: Sequence[Json]
    ) -> None:
        """Store the rounds that really happened after `trail`, under the reply that the client is shown.

        They are spliced back exactly or not at all, so rounds that hold a secret or a forgotten text are left out.
        """
        reply = [protocol.read(msgspec.json.encode(item)) for item in shown]
        data = msgspec.json.encode(real)
        if self.clean(tx, trail, data) != data or spaces.epoch(tx, self._space) != trail.epoch:
            data = b"[]"
        if data == b"[]":
            # The client's copy then stands for the rounds, and a forget can bar only what is archived.
            self.extend(tx, trail, protocol, [bare for item in shown if (bare := protocol.drop_reasoning(item))])
        threads.put_exchange(tx, self._space, trail.thread, _exchange_keys(protocol, trail.nodes, reply), data)

    def clean(self, tx: Transaction, trail: Trail, data: bytes) -> bytes:
        """JSON with secrets and forgotten texts taken out of its strings."""
        is_current = spaces.epoch(tx, self._space) == trail.epoch
        barred = trail.tombstones if is_current else Tombstones(erasure.tombstones_of(tx, self._space))
        return rewrite_strings(data, lambda text: self._archive.redact(barred.scrub(text)))

    def _grow(self, protocol: Protocol, items: History, old: _Seen | None) -> _Seen:
        prints = items.fingerprints
        with self._db.read() as tx:
            if old and old.trail.epoch != spaces.epoch(tx, self._space):
                old = None
            if old and old.prints == prints:
                return old
            shared, count = _shared(old, prints) if old else (0, 0)
            messages = [protocol.read(raw) for raw in items[shared:]]
            opening = None
            if old and shared:
                trail, starts = old.trail.first(count), old.starts[:shared]
            else:
                (trail, opening), starts = self._start(tx, messages), []
            growth = Growth(self._archive, trail, self._own_tools)
            for run in _runs(messages):
                places = range(len(starts), len(starts) + len(run))
                starts += [len(trail.nodes), *[None] * (len(run) - 1)]
                for message, source in self._splice(tx, protocol, trail, run, places, items):
                    growth.add(message, source)
        # The decision that follows is committed durably, and takes these blocks to the disk with it.
        with self._db.write(self._space, durable=False) as tx:
            trail.check_epoch(tx, self._space)
            threads.put_anchors(tx, self._space, trail.thread, [opening] if opening else [])
            return _Seen(growth.commit(tx), prints, starts)

    def _start(self, tx: Transaction, messages: Sequence[Message]) -> tuple[Trail, bytes]:
        """An empty path in the thread that these messages belong to, and the anchor of their opening."""
        first = list(takewhile(lambda message: message.role != "assistant", messages)) or messages[:1]
        said = [m for m in first if any(p.kind != "text" or typed(p.text) for p in m.parts) and m.role != "system"]
        opening = ids.digest(*map(ids.meaning, said or first))
        calls = list(filter(None, map(ids.call_anchor, messages[: 4 * _ANCHORS_TRIED])))
        known = threads.anchored(tx, self._space, [opening, *calls])
        thread = next((known[anchor] for anchor in (opening, *calls) if anchor in known), ids.short(opening, 10))
        return Trail(thread, spaces.epoch(tx, self._space), Tombstones(erasure.tombstones_of(tx, self._space))), opening

    def _resume(self, tx: Transaction, thread: str, key: bytes) -> Trail:
        """A path that can only be added to: it has the marks of all its nodes, but no node before the last."""
        path = threads.path(tx, self._space, key)
        trail = Trail(thread, spaces.epoch(tx, self._space), Tombstones(erasure.tombstones_of(tx, self._space)))
        trail.nodes = [Node(key=last.key, mark=last.mark, role=last.role, pieces=(), said=b"") for last in path[-1:]]
        trail.places = dict.fromkeys((node.mark for node in path), 0)
        return trail

    def _splice(
        self, tx: Transaction, protocol: Protocol, trail: Trail, run: list[Message], places: range, items: Sequence[Raw]
    ) -> list[tuple[Message, int | bytes]]:
        stored = None
        if run[0].role == "assistant":
            stored = threads.exchange(tx, self._space, trail.thread, _exchange_keys(protocol, trail.nodes, run))
        if stored is None:
            return list(zip(run, places, strict=True))
        real = [bytes(raw) for raw in _ITEMS.decode(stored)]
        if not real:
            # The reply's reasoning is signed over rounds that were left out.
            bare = (protocol.drop_reasoning(msgspec.json.decode(items[place])) for place in places)
            real = [msgspec.json.encode(item) for item in bare if item]
        return [(protocol.read(raw), raw) for raw in real]


def rewrite_strings(data: bytes, change: Callable[[str], str]) -> bytes:
    def walk(value: object) -> object:
        if isinstance(value, dict):
            return {change(name): walk(member) for name, member in value.items()}
        if isinstance(value, list):
            return [walk(member) for member in value]
        return change(value) if isinstance(value, str) else value

    before = msgspec.json.decode(data)
    after = walk(before)
    return data if after == before else msgspec.json.encode(after)


def _shared(old: _Seen, prints: list[bytes]) -> tuple[int, int]:
    """How many of the client's messages, and how many nodes, an earlier path has in common with this one."""
    has_only_grown = prints[: len(old.prints)] == old.prints
    shared = len(old.prints) if has_only_grown else sum(takewhile(bool, map(eq, old.prints, prints)))
    nodes = old.trail.nodes
    if shared == len(old.prints) and isinstance(old.trail.sources[-1], int) and nodes[-1].role != "assistant":
        return shared, len(nodes)
    shared = max(0, shared - 1)
    while (count := old.starts[shared]) is None:
        shared -= 1
    return shared, count


def _runs(messages: Sequence[Message]) -> list[list[Message]]:
    """Each message alone, but for the assistant's messages in a row, which are one reply."""
    runs: list[list[Message]] = []
    for message in messages:
        if runs and message.role == runs[-1][-1].role == "assistant":
            runs[-1].append(message)
        else:
            runs.append([message])
    return runs


def _exchange_keys(protocol: Protocol, before: Sequence[Node], reply: Sequence[Message]) -> list[bytes]:
    """One key passes over results, which clients prune, and one over earlier replies, which a forget may blank."""
    signature = ids.reply_signature(reply)
    marks = (
        next((n.mark for n in reversed(before) if n.role in ("user", role)), b"") for role in ("assistant", "tool")
    )
    return [ids.digest(protocol.name, mark, signature) for mark in dict.fromkeys(marks)]
