"""What a request carries from one stage to the next. A stage changes no record: it gives a new one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from msgspec import Raw, Struct
from xxhash import xxh3_128_digest

from doxa.archive.trails import Trail, TrailCache, Trails, trail_cache
from doxa.caches import Cache
from doxa.clients import thread_of_request
from doxa.context.working.memory import WorkingMemory
from doxa.proxy.gauge import Forecast, Gauge, Tally
from doxa.proxy.preamble import Preamble, read_preamble
from doxa.proxy.table_notes import TableCache
from doxa.proxy.window.view import Budget, Layout, View
from doxa.records import Thread
from doxa.space import Space
from doxa.store.decisions import Sent
from doxa.upstream.windows import Terms
from doxa.wire import Json, Protocol, Request
from doxa.wire.bodies import Splitter

MAX_HIDDEN_ROUNDS = 6
_CHORE_MESSAGES = 4
_CACHED_PREAMBLES = 64
_CACHED_GAUGES = 1000
_CACHED_THREADS = 32
_CACHED_PROFILES = 50_000
# A thread's requests may fork near its end, for a retry or a side request, so a few working memories are kept.
_MEMORIES_A_THREAD = 4


@dataclass(frozen=True)
class Caches:
    """What one request works out, and the next need not."""

    splitter: Splitter = field(default_factory=Splitter)
    trails: TrailCache = field(default_factory=trail_cache)
    preambles: Cache[Preamble] = field(default_factory=lambda: Cache(_CACHED_PREAMBLES))
    memories: Cache[tuple[WorkingMemory, ...]] = field(default_factory=lambda: Cache(_CACHED_THREADS))
    views: Cache[View] = field(default_factory=lambda: Cache(_CACHED_THREADS))
    tables: TableCache = field(default_factory=TableCache)
    # By model, and by thread.
    gauges: Cache[Gauge] = field(default_factory=lambda: Cache(_CACHED_GAUGES))
    tallies: Cache[Tally] = field(default_factory=lambda: Cache(_CACHED_PROFILES, lambda one: len(one.profiles) + 1))


class Inquiry(Struct, frozen=True, kw_only=True):
    """A client's request, and where it is answered."""

    space: Space
    caches: Caches
    protocol: Protocol
    # The request as the client sent it, and with the history that it continues by id written out.
    as_sent: Request
    request: Request
    headers: Mapping[str, str] = {}
    query: str = ""

    def preamble(self, window: int) -> Preamble:
        key = (self.protocol.name, window, xxh3_128_digest(self.protocol.preamble(self.request)))
        return self.caches.preambles.get_or_make(key, lambda: read_preamble(self.protocol, self.request, window))

    def trails(self, preamble: Preamble) -> Trails:
        return Trails(self.space.archive, self.caches.trails, preamble.own_names)

    def thread(self, preamble: Preamble) -> Thread:
        """What the request says of its conversation. A chore with a history of its own is no part of its session."""
        said = thread_of_request(self.headers, preamble.system)
        if said.session and not preamble.has_tools and self._is_unanswered():
            return Thread(client=said.client, parent=said.session, origin="parent")
        return said

    def is_users_own(self, preamble: Preamble, asked: Trail) -> bool:
        """Clients send their chores, such as a title, with no tools or with a forced form."""
        is_free = preamble.has_tools and self.protocol.is_free(self.request)
        return is_free and not asked.ends_in_a_chore and asked.thread.origin != "parent"

    def _is_unanswered(self) -> bool:
        return all(self.protocol.read(item).role != "assistant" for item in self.request.items[:_CHORE_MESSAGES])

    def raw(self, trail: Trail, place: int) -> Raw:
        """The message at a place of the trail."""
        source = trail.sources[place]
        return self.request.items[source] if isinstance(source, int) else Raw(source)

    def texts(self, trail: Trail, place: int) -> list[str]:
        """The texts of that message's parts, without what was forgotten."""
        return [trail.tombstones.scrub(part.text) for part in self.protocol.read(self.raw(trail, place)).parts]

    def working_memory(self, trail: Trail) -> WorkingMemory:
        """It goes on from that of an earlier request, so its cost follows the new messages."""
        key = (self.space.name, trail.thread.id, trail.epoch)
        cached = self.caches.memories.get(key) or ()
        earlier = next((memory for memory in cached if memory.leads_to(trail.nodes)), WorkingMemory())
        memory = earlier.after(trail.nodes, partial(self.texts, trail))
        if memory is not earlier:
            self.caches.memories.put(key, (memory, *cached)[:_MEMORIES_A_THREAD])
        return memory


class Rounds(Struct, frozen=True, kw_only=True):
    """The rounds that the model has had for one reply."""

    # The trail of the client's history, and that with these rounds added.
    asked: Trail
    trail: Trail
    # Each round's reply, and the ids of its calls that doxa answered.
    replies: tuple[Json, ...] = ()
    hidden: tuple[frozenset[str], ...] = ()
    # The rounds as the upstream saw them, and whether they may stand for the client's copy in later prompts.
    exchange: tuple[Json, ...] = ()
    is_replayable: bool = True
    # The writes to beliefs so far, and how far into the log of beliefs their results have told the model.
    writes: tuple[bytes, ...] = ()
    told: int = 0
    # The calls that were refused. A model that makes one of them again gets no more rounds.
    refused: tuple[bytes, ...] = ()
    # The one reply that the client sees, once the last round is over.
    reply: Json | None = None

    @property
    def are_spent(self) -> bool:
        return len(self.replies) >= MAX_HIDDEN_ROUNDS or len(set(self.refused)) < len(self.refused)


class Decided(Struct, frozen=True, kw_only=True):
    """A stored decision, laid over its trail."""

    layout: Layout
    budget: Budget
    reply_room: int
    # Its row in the thread's log of prompts.
    sent: Sent


class Plan(Decided, frozen=True, kw_only=True):
    """One round's prompt, and all that it was made from."""

    inquiry: Inquiry
    terms: Terms
    rounds: Rounds
    preamble: Preamble
    forecast: Forecast
    body: Json
    headers: dict[str, str]
    # The tools whose calls the client must not see, and whether its own calls are checked first.
    own: frozenset[str]
    is_guarded: bool
    hides_usage: bool

    def overflows(self, size: int) -> bool:
        """Whether a prompt of this size leaves too little for the reply."""
        return size + self.budget.reserve // 2 > self.terms.window
