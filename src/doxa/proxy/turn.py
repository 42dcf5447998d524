"""One client request on its way through the archive and the window. Its methods block, and run in worker threads."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import msgspec
from msgspec import Raw, Struct

from doxa import tools
from doxa.archive import Threads, Trail, TrailCache
from doxa.archive.threads import rewrite_strings
from doxa.errors import DoxaError, WindowError
from doxa.memory import Space
from doxa.proxy import continuation, wording
from doxa.proxy.advice import TableCache
from doxa.proxy.calls import MAX_HIDDEN_ROUNDS, HiddenCalls
from doxa.proxy.planner import Demand, Plan, Planner, Stale
from doxa.proxy.preamble import Preambles
from doxa.records import Part
from doxa.store import Transaction, decisions
from doxa.upstream import Complaint, is_cut_silently
from doxa.window import render
from doxa.wire import Json, Protocol, Remedy, Request

# A count below this is no engine's window.
_LEAST_CUT_SIZE = 2000
log = logging.getLogger("doxa")


class Prompt(Struct, frozen=True):
    body: Json
    headers: dict[str, str]
    # The tools whose calls the client must not see, and whether its own calls are checked first.
    own: frozenset[str]
    is_guarded: bool
    hides_usage: bool


@dataclass(frozen=True)
class Caches:
    trails: TrailCache = field(default_factory=TrailCache)
    preambles: Preambles = field(default_factory=Preambles)
    tables: TableCache = field(default_factory=TableCache)


class Turn:
    """`begin`, then for each round `prompt` and `take`, until `take` has the last word and stores the reply."""

    plan: Plan
    # The path of the client's history, and that with this request's hidden rounds.
    _start: Trail
    _trail: Trail

    def __init__(
        self,
        space: Space,
        caches: Caches,
        protocol: Protocol,
        request: Request,
        headers: Mapping[str, str],
        window: int,
    ) -> None:
        self.space, self.protocol, self.window = space, protocol, window
        self.request = self._asked = request
        self._caches, self._headers = caches, headers
        self._replies: list[Json] = []
        self._hidden: list[set[str]] = []
        # The hidden rounds so far, as the upstream saw them.
        self._real: list[Json] = []
        self._is_whole = True
        self._asks_for_usage = True
        # Set where the upstream's count shows that its window is smaller than doxa thought.
        self.cut_size: int | None = None

    def begin(self) -> bool:
        """False if the request continues a history that only the upstream has."""
        request = continuation.resolve(self.space, self.protocol, self._asked)
        if request is None:
            return False
        self.request = request
        self._trace()
        self._calls = HiddenCalls(self.space, self._start)
        self._plan()
        return True

    def prompt(self) -> Prompt:
        protocol, view, trail = self.protocol, self.plan.layout.view, self._trail
        items = render(protocol, self.plan.layout, self._raw, trail.graveyard.scrub)
        body = protocol.build(self._scrubbed(), items, self._preamble.tools(view.tools), self.plan.reply_room)
        headers = dict(self._headers)
        if view.remedy == Remedy.KEEP_UNBOUND:
            protocol.unbind_reasoning(self.request, body, headers)
        if len(self._replies) >= MAX_HIDDEN_ROUNDS:
            protocol.forbid_calls(body)
        # Counts matter only as a prompt nears its window, and a small request is best left as it is.
        wants_usage = self._asks_for_usage and (view.steps > 0 or self.plan.sent.prompt > self.window // 4)
        hides_usage = wants_usage and protocol.ask_for_usage(self.request, body)
        is_guarded = self._is_open and view.has_receipts
        return Prompt(body, headers, frozenset(self._own), is_guarded, hides_usage)

    def mend(self, complaint: Complaint) -> bool:
        """Change the prompt so that the upstream's complaint no longer applies. False if nothing would change."""
        sent, view = self.plan.sent, self.plan.layout.view
        if complaint.cause == "usage option":
            was_asked, self._asks_for_usage = self.prompt().hides_usage, False
            return was_asked
        if complaint.cause == "length":
            self.window = min(self.window, complaint.limit or self.window)
            counted = complaint.counted or round(max(self.window, sent.prompt * self.plan.budget.scale) * 1.3)
            if counted + self.plan.budget.reserve > self.window and counted < 4 * sent.prompt:
                with self.space.db.write(self.space.name, durable=False) as tx:
                    decisions.log_usage(tx, self.space.name, sent.thread, sent.number, counted, None)
            self._preamble = self._caches.preambles.of(self.protocol, self.request, self.window)
            demand = Demand(view.remedy, min(max(counted / sent.prompt, 0.5), 4))
        elif complaint.cause == "signature":
            demand = Demand(Remedy.DROP if view.remedy != Remedy.KEEP else Remedy.KEEP_UNBOUND)
        elif view.bare and view.remedy == Remedy.DROP:
            demand = Demand(Remedy.KEEP)
        else:
            return False
        before = self.prompt().body
        try:
            self._plan(demand)
        except WindowError:
            # Only the upstream's own numbers show that the window is too small. Without them, its error stands.
            if complaint.counted or complaint.limit:
                raise
            return False
        return self.prompt().body != before

    def take(self, reply: Json) -> tuple[set[str], Json | None]:
        """Take a round's reply. Gives the call ids to hide, and the client's whole reply if this round is the last."""
        protocol = self.protocol
        items = protocol.reply_items(self.request, reply)
        parts = [part for item in items for part in protocol.read(msgspec.json.encode(item)).parts]
        calls = [part for part in parts if part.kind == "call"]
        is_spent = len(self._replies) >= MAX_HIDDEN_ROUNDS
        answers = self._calls.answer(calls, self._preamble, self.plan, len(self._replies)) if self._is_open else {}
        self._replies.append(reply)
        self._hidden.append(set(answers))
        if answers:
            items = [*(self._replayable(item, answers) for item in items), *protocol.results(answers)]
        # Providers refuse to take back a reply that is empty, or reasoning that leads to nothing.
        is_silent = all(part.kind == "reasoning" for part in parts)
        self._real += filter(None, map(protocol.drop_reasoning, items)) if is_silent else items
        # A client mends a broken call in its own copy, which a splice would undo.
        self._is_whole &= not any(_is_broken(call) for call in calls if call.call_id not in answers)
        goes_on = bool(answers) and len(answers) == len({call.call_id for call in calls}) and not is_spent
        whole = None if goes_on else self._merged()
        with self.space.db.write(self.space.name, durable=whole is not None and any(self._hidden)) as tx:
            self._log_usage(tx, reply)
            self._trail = self._threads.extend(tx, self._trail, protocol, items if parts else [])
            if whole is not None:
                self._store(tx, whole, is_replayable=not (is_spent and answers))
        if whole is None:
            self._plan()
        elif any(self._hidden) and not self._says_something(whole):
            raise DoxaError(wording.NO_ANSWER)
        return set(answers), whole

    @property
    def _is_open(self) -> bool:
        return self._preamble.has_tools and self.protocol.is_single(self.request)

    @property
    def _own(self) -> dict[str, str]:
        return self._preamble.own_names if self._is_open else {}

    def _trace(self) -> None:
        self._preamble = self._caches.preambles.of(self.protocol, self.request, self.window)
        self._threads = Threads(self.space.archive, self._caches.trails, self._preamble.own_names)
        self._start = self._threads.trace(self.protocol, self.request.items)
        self._trail = self._start

    def _plan(self, demand: Demand | None = None) -> None:
        while True:
            planner = Planner(
                self.space,
                self.protocol,
                self.request,
                self._preamble,
                self.window,
                self._trail,
                self._caches.tables,
                self._text_of,
                self._calls.told,
            )
            try:
                self.plan = planner.plan(demand)
                return
            except Stale:
                # The hidden rounds may hold what was forgotten, so the model starts its reply again without them.
                self._real, self._is_whole = [], not self._replies
                self._trace()

    def _raw(self, place: int) -> Raw:
        source = self._trail.sources[place]
        return self.request.items[source] if isinstance(source, int) else Raw(source)

    def _text_of(self, place: int, number: int) -> str:
        return self._trail.graveyard.scrub(self.protocol.read(self._raw(place)).parts[number].text)

    def _scrubbed(self) -> Request:
        graveyard, request = self._trail.graveyard, self.request
        if not graveyard or graveyard.scrub(self._preamble.system) == self._preamble.system:
            return request
        name = self.protocol.system_field
        system, head = msgspec.json.decode(
            rewrite_strings(msgspec.json.encode([request.fields.get(name), request.head]), graveyard.scrub),
            type=tuple[Raw, list[Raw]],
        )
        return Request(request.fields | ({name: system} if name in request.fields else {}), head, request.items)

    def _replayable(self, item: Json, answered: Collection[str]) -> Json:
        """An engine refuses a history with a call whose arguments are not JSON."""
        for slot in self.protocol.slots(item):
            call = slot.part
            if call.kind != "call" or call.call_id not in answered:
                continue
            if _is_broken(call) or (call.tool in self._own and tools.arguments(call.text) is None):
                slot.put("{}")
        return item

    def _merged(self) -> Json:
        reply = self.protocol.merge(self._replies, self._hidden) if any(self._hidden) else self._replies[0]
        echoes = self.protocol.echoes(self._asked)
        return reply | {name: value for name, value in echoes.items() if name in reply}

    def _says_something(self, reply: Json) -> bool:
        items = map(msgspec.json.encode, self.protocol.reply_items(self.request, reply))
        return any(part.kind != "reasoning" for item in items for part in self.protocol.read(item).parts)

    def _store(self, tx: Transaction, whole: Json, is_replayable: bool) -> None:
        shown = self.protocol.reply_items(self.request, whole)
        if any(self._hidden):
            real = self._real if is_replayable and self._is_whole else []
            self._threads.put_exchange(tx, self._start, self.protocol, shown, real)
        if self.protocol.is_stored(self._asked):
            continuation.keep(tx, self.space, self._threads, self._start, self.protocol, self._asked, whole, shown)

    def _log_usage(self, tx: Transaction, reply: Json) -> None:
        usage, sent, layout = self.protocol.usage(reply), self.plan.sent, self.plan.layout
        if not usage.prompt:
            return
        chars = len(self._preamble.system) + layout.chars()
        if is_cut_silently(usage.prompt, sent.prompt, chars):
            if usage.prompt >= _LEAST_CUT_SIZE:
                self.cut_size = usage.prompt
                log.warning(wording.cut_silently(usage.prompt, sent.prompt))
        elif 0.25 * sent.prompt <= usage.prompt <= 4 * sent.prompt + 1000:
            decisions.log_usage(tx, self.space.name, sent.thread, sent.number, usage.prompt, usage.cached)


def _is_broken(call: Part) -> bool:
    """Whether its arguments are missing or cut short. A custom tool's free text is neither."""
    text = call.text.strip()
    return not text or (text.startswith("{") and tools.arguments(text) is None)
