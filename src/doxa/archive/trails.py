"""A request's history as a path through its thread: archived, measured, and with hidden exchanges spliced back in."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import takewhile
from operator import eq

import msgspec
from msgspec import Raw, Struct, structs

from doxa import tables, tokens
from doxa.archive import ids
from doxa.archive.archive import Archive
from doxa.archive.growth import Growth, NewNode, NewPart, OpenCall, bar, find_thread, match_to_source, note_thread
from doxa.archive.tombstones import Tombstones
from doxa.caches import Cache
from doxa.clients.client import by_author
from doxa.clients.habits import pattern
from doxa.clients.messages import is_request, runs, without_reminders
from doxa.records import FORGOTTEN, Author, Message, Node, Piece, Thread
from doxa.store import Transaction, erasure, nodes, spaces
from doxa.wire import History, Json, Protocol

_CACHED_NODES = 40_000
# Threads are told apart, in the cache only, by this many first messages.
_FIRST_MESSAGES = 6
_GIST_CHARS = 400
_LEAST_TABLE_CHARS = 60
# What a chat template spends around a call or its result, beside the id and the name.
_CALL_TOKENS = 14
_OF_A_CALL = ("call_id", "block", "tool", "action", "subject", "reads")
ITEMS = msgspec.json.Decoder(list[Raw])


class Stale(Exception):
    """Something was forgotten since a trail was begun, so it must be traced again."""


class Trail(Struct):
    """A path through a thread, as one request has it. Once built it is shared, and never changes."""

    thread: Thread
    epoch: int
    tombstones: Tombstones
    nodes: list[Node] = []
    # For each node: its place in the client's history, or its own bytes where doxa put it there.
    sources: list[int | bytes] = []
    # For each node: the estimated tokens of the path up to and including it.
    totals: list[int] = []
    places: dict[bytes, int] = {}
    # The places of the nodes that hold a table.
    tables: list[int] = []

    @property
    def ends_in_a_chore(self) -> bool:
        """Whether its last message is a request that the client makes for itself."""
        return any(pattern("chore").match(piece.gist) for piece in self.nodes[-1].pieces if piece.kind == "text")

    def check_epoch(self, tx: Transaction, space: str) -> None:
        if spaces.epoch(tx, space) != self.epoch:
            raise Stale

    def first(self, count: int) -> "Trail":
        """A copy of the first nodes."""
        places = self.places.copy()
        for node in self.nodes[count:]:
            del places[node.mark]
        lists = {name: getattr(self, name)[:count] for name in ("nodes", "sources", "totals")}
        return structs.replace(self, places=places, tables=[p for p in self.tables if p < count], **lists)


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


class Trails:
    def __init__(self, archive: Archive, cache: TrailCache, own_tools: Collection[str]) -> None:
        self._archive, self._cache, self._own_tools = archive, cache, own_tools
        self._db, self._space = archive.db, archive.space

    def trace(self, protocol: Protocol, items: History, said: Thread) -> Trail:
        """The path of a client's history. Every block on it is archived when this returns. It may be `Stale`."""
        key = (self._space, protocol.name, said, *items.fingerprints[:_FIRST_MESSAGES])
        seen = self._grow(protocol, items, said, self._cache.get(key))
        self._cache.put(key, seen)
        return seen.trail

    def extend(self, tx: Transaction, trail: Trail, protocol: Protocol, items: Sequence[Json]) -> Trail:
        """The path with a hidden round added."""
        longer = self._current(tx, trail).first(len(trail.nodes))
        growth = self._growth(longer)
        for raw in map(msgspec.json.encode, items):
            _append(longer, growth.add(protocol.read(raw)), raw)
        return _committed(tx, longer, growth)

    def end(self, tx: Transaction, trail: Trail, protocol: Protocol, items: Sequence[Json]) -> bytes:
        """Archive a reply that no round follows, and that so needs no measuring. Gives the key of the last node."""
        growth = self._growth(self._current(tx, trail))
        # What a client has had written for itself is no outcome of the user's turn.
        author: Author | None = "client" if trail.ends_in_a_chore else None
        keys = [trail.nodes[-1].key, *(growth.add(by_author(protocol.message_of(item), author)).key for item in items)]
        growth.commit(tx)
        return keys[-1]

    def put_exchange(
        self, tx: Transaction, trail: Trail, protocol: Protocol, shown: Sequence[Json], real: Sequence[Json]
    ) -> None:
        """Store the rounds that really happened after `trail`, under the reply that the client is shown.

        They are spliced back exactly or not at all, so rounds that hold a secret or a forgotten text are left out.
        """
        reply = [protocol.message_of(item) for item in shown]
        data = msgspec.json.encode(real)
        if self.clean(tx, trail, data) != data or spaces.epoch(tx, self._space) != trail.epoch:
            data = b"[]"
        if data == b"[]":
            # The client's copy then stands for the rounds, and a forget can bar only what is archived.
            self.end(tx, trail, protocol, [bare for item in shown if (bare := protocol.drop_reasoning(item))])
        nodes.put_exchange(tx, self._space, trail.thread.id, _exchange_keys(protocol, trail.nodes, reply), data)

    def clean(self, tx: Transaction, trail: Trail, data: bytes) -> bytes:
        """JSON with secrets and forgotten texts taken out of its strings."""
        barred = self._current(tx, trail).tombstones
        return rewrite_strings(data, lambda text: self._archive.redact(barred.scrub(text)))

    def _current(self, tx: Transaction, trail: Trail) -> Trail:
        """With the tombstones of any forget since it was traced."""
        if spaces.epoch(tx, self._space) == trail.epoch:
            return trail
        return structs.replace(trail, tombstones=Tombstones(erasure.tombstones_of(tx, self._space)))

    def _grow(self, protocol: Protocol, items: History, said: Thread, old: _Seen | None) -> _Seen:
        prints, forgotten = items.fingerprints, list[bytes]()
        with self._db.read() as tx:
            if old and old.trail.epoch != spaces.epoch(tx, self._space):
                old = None
            if old and old.prints == prints:
                return old
            shared, count = _shared(old, prints) if old else (0, 0)
            messages = [protocol.read(raw) for raw in items[shared:]]
            if old and shared:
                trail, starts = old.trail.first(count), old.starts[:shared]
            else:
                thread = find_thread(tx, self._space, said, messages, protocol.name)
                if thread.session and not thread.at:
                    messages, forgotten = match_to_source(tx, self._space, thread.id, messages, protocol.name)
                stones = erasure.tombstones_of(tx, self._space)
                trail, starts = Trail(thread, spaces.epoch(tx, self._space), Tombstones(stones)), []
            growth = self._growth(trail)
            # The assistant's messages in a row are one reply.
            for run in runs(messages, [("assistant", "assistant")]):
                places = range(len(starts), len(starts) + len(run))
                starts += [len(trail.nodes), *[None] * (len(run) - 1)]
                for message, source in self._splice(tx, protocol, trail, run, places, items):
                    _append(trail, growth.add(message), source)
        # The decision that follows is committed durably, and takes these blocks to the disk with it.
        with self._db.write(self._space, durable=False) as tx:
            trail.check_epoch(tx, self._space)
            if forgotten:
                bar(tx, self._space, forgotten)
            _committed(tx, trail, growth)
            if not (old and shared):
                note_thread(tx, self._archive, structs.replace(said, id=trail.thread.id), trail.tombstones)
            return _Seen(trail, prints, starts)

    def _growth(self, trail: Trail) -> Growth:
        def earlier_calls() -> Iterator[OpenCall]:
            for piece in (piece for node in reversed(trail.nodes) for piece in node.pieces if piece.kind == "call"):
                yield OpenCall(**{name: getattr(piece, name) for name in _OF_A_CALL})

        parent = trail.nodes[-1].key if trail.nodes else b""
        return Growth(
            self._archive, trail.thread, trail.tombstones, parent, trail.places, earlier_calls, self._own_tools
        )

    def _splice(
        self, tx: Transaction, protocol: Protocol, trail: Trail, run: list[Message], places: range, items: Sequence[Raw]
    ) -> list[tuple[Message, int | bytes]]:
        stored = None
        if run[0].role == "assistant":
            stored = nodes.exchange(tx, self._space, trail.thread.id, _exchange_keys(protocol, trail.nodes, run))
        if stored is None:
            return list(zip(run, places, strict=True))
        real = [bytes(raw) for raw in ITEMS.decode(stored)]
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


def _append(trail: Trail, new: NewNode, source: int | bytes) -> None:
    pieces = tuple(_piece(part, trail.thread) for part in new.parts)
    trail.places[new.mark] = len(trail.nodes)
    if any(piece.shape for piece in pieces):
        trail.tables.append(len(trail.nodes))
    said = trail.nodes[-1].said if trail.nodes else b""
    if any(piece.is_request for piece in pieces):
        said = ids.digest(said, new.mark)
    trail.nodes.append(Node(new.key, new.mark, new.role, pieces, said, any(part.was_scrubbed for part in new.parts)))
    trail.sources.append(source)
    trail.totals.append((trail.totals[-1] if trail.totals else 0) + sum(piece.tokens for piece in pieces))


def _piece(new: NewPart, thread: Thread) -> Piece:
    part, block = new.part, new.entry.block
    size = part.weight + (0 if part.kind == "image" else tokens.estimate(part.text))
    if part.kind in ("call", "output"):
        size += _CALL_TOKENS + (len(part.call_id) + len(part.tool)) // 2
    is_message = part.kind == "text" and block.speaker in ("user", "tool")
    gist = "" if part.kind == "image" else without_reminders(block.text) if is_message else block.text
    # What answers a change of a file shows a few of its lines at most, which are not the table.
    may_be_table = (is_message or part.kind == "output") and block.action not in ("memory", "edit", "write")
    table = tables.parse(block.text) if may_be_table and len(block.text) >= _LEAST_TABLE_CHARS else None
    return Piece(
        block=block.id,
        kind=part.kind,
        tokens=size,
        chars=len(part.text),
        gist=gist[:_GIST_CHARS],
        call_id=part.call_id,
        tool=block.tool,
        action=block.action,
        subject=block.subject,
        reads=new.call.reads,
        failed=block.failed,
        fixed=part.fixed,
        lasts=part.lasts,
        author=block.author,
        is_request=is_request(block, thread.origin),
        is_pin=new.is_pin,
        has_secret=block.text != part.text,
        shape=table.shape if table else "",
    )


def _committed(tx: Transaction, trail: Trail, growth: Growth) -> Trail:
    """The trail, whose last nodes the growth has added, with their blocks' ids."""
    assigned, archived = growth.commit(tx)
    for place, new in enumerate(growth.added, len(trail.nodes) - len(growth.added)):
        node, origins = trail.nodes[place], (part.entry.origin for part in new.parts)
        pieces = tuple(
            _forgotten(piece, assigned[origin])
            if archived.get(origin)
            else structs.replace(piece, block=assigned[origin])
            for piece, origin in zip(node.pieces, origins, strict=True)
        )
        trail.nodes[place] = structs.replace(
            node, pieces=pieces, scrubbed=node.scrubbed or any(p.forgotten for p in pieces)
        )
    return trail


def _forgotten(piece: Piece, block_id: str) -> Piece:
    size = min(piece.tokens, 4 * _CALL_TOKENS)
    return structs.replace(
        piece, block=block_id, tokens=size, gist=FORGOTTEN, subject="", reads=(), shape="", forgotten=True
    )


def _shared(old: _Seen, prints: list[bytes]) -> tuple[int, int]:
    """How many of the client's messages, and how many nodes, an earlier path has in common with this one."""
    has_only_grown = prints[: len(old.prints)] == old.prints
    shared = len(old.prints) if has_only_grown else sum(takewhile(bool, map(eq, old.prints, prints)))
    path = old.trail.nodes
    if shared == len(old.prints) and isinstance(old.trail.sources[-1], int) and path[-1].role != "assistant":
        return shared, len(path)
    shared = max(0, shared - 1)
    while (count := old.starts[shared]) is None:
        shared -= 1
    return shared, count


def _exchange_keys(protocol: Protocol, before: Sequence[Node], reply: Sequence[Message]) -> list[bytes]:
    """One key passes over results, which clients prune, and one over earlier replies, which a forget may blank."""
    marks = (
        next((n.mark for n in reversed(before) if n.role in ("user", role)), b"") for role in ("assistant", "tool")
    )
    return ids.exchange_keys(protocol.name, marks, reply)
