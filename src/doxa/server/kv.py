"""Keeps each thread's KV state on disk, so that llama-server need not read a prompt again.

A request holds one slot. Before it runs, the slot's last thread is saved and its own is restored. A slot is saved only
while its last task is that thread's prompt, of the space's current epoch, and a file has its row before it exists.
So `forget` finds every file that may hold its text.
"""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from doxa.archive import ids
from doxa.errors import DoxaError
from doxa.memory.derived import KV_SUFFIX, delete_file
from doxa.proxy.records import Plan
from doxa.settings import Settings
from doxa.store import Database, kv, spaces
from doxa.upstream.client import Upstream
from doxa.upstream.engines import Slots

# A shorter prompt is read again about as quickly as it is restored.
_LEAST_TOKENS = 256
# A state may take gigabytes, so it is saved at once only when this share of it is new, and otherwise in a pause.
_NEW_SHARE = 0.2
_PAUSE_SECONDS = 10
_RETRY_SECONDS = 60
log = logging.getLogger("doxa")


class Owner(Struct, frozen=True):
    space: str
    thread: str
    # The space's epoch from before the prompt was built.
    epoch: int


@dataclass
class _Slot:
    number: int
    is_held: bool = False
    used_at: float = 0
    owner: Owner | None = None
    # The engine's last task on this slot that was the owner's.
    task: int | None = None
    # Estimated tokens in the slot, and how many of them its file lacks.
    tokens: int = 0
    unsaved: int = 0
    # The owner's way to the engine, with its key.
    api: Slots | None = None


class KvStates:
    def __init__(
        self, settings: Settings, db: Database, upstream: Upstream, work: Callable[..., Awaitable[Any]]
    ) -> None:
        self._folder, self._cap = Path(settings.kv_folder).expanduser().resolve(), settings.kv_cap_mb * 2**20
        if not self._folder.is_dir():
            raise DoxaError(f"--kv-folder {self._folder} is not a folder. Give llama-server's --slot-save-path.")
        self._db, self._upstream, self._work = db, upstream, work
        # A state is only good for the model that made it.
        self._model = ""
        self._slots: list[_Slot] = []
        self._retry_at = 0.0
        self._bytes_a_token = 0.0
        self._connecting, self._freed, self._closing = asyncio.Lock(), asyncio.Event(), asyncio.Event()
        self._chores: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def hold(self, plan: Plan) -> AsyncIterator[int | None]:
        """Gives the slot that the request must name; None if there is no choice of slots."""
        sent, api = plan.sent, Slots(self._upstream, plan.inquiry.headers, plan.inquiry.request.model)
        owner = Owner(plan.inquiry.space.name, sent.thread, plan.rounds.trail.epoch)
        if not await self._connect(api):
            yield None
            return
        slot, is_answered = await self._take(owner), False
        try:
            await self._prepare(slot, owner, api)
            yield slot.number if len(self._slots) > 1 else None
            # Noted before the reply ends, since its caller may go straight to the engine next. An engine that is
            # shutting down answers nothing, and waits for its callers to hang up.
            slot.task = None
            with suppress(DoxaError, TimeoutError):
                async with asyncio.timeout(_PAUSE_SECONDS):
                    slot.task = await api.last_task(slot.number)
            is_answered = True
        finally:
            # After a failure the slot may hold anything, so it is never saved.
            if is_answered:
                slot.owner, slot.api, slot.tokens = owner, api, sent.prompt
                slot.unsaved += max(sent.prompt - sent.reused, 1)
            else:
                slot.owner, slot.unsaved = None, 0
            chore = asyncio.create_task(self._settle(slot))
            self._chores.add(chore)
            chore.add_done_callback(self._chores.discard)

    async def close(self) -> None:
        """Saves what is unsaved."""
        self._closing.set()
        await asyncio.gather(*self._chores)

    async def _connect(self, api: Slots) -> bool:
        async with self._connecting:
            if not self._slots and time.monotonic() >= self._retry_at:
                engine = await api.engine()
                if engine and await self._shares_folder(api):
                    self._follow(*engine)
                else:
                    self._retry_at = time.monotonic() + _RETRY_SECONDS
                    log.warning(f"KV state is not saved. Start llama-server with --slot-save-path {self._folder}.")
        return bool(self._slots)

    def _follow(self, slots: int, model: str) -> None:
        self._model, self._slots = model, self._slots[:slots] + [_Slot(n) for n in range(len(self._slots), slots)]

    async def _shares_folder(self, api: Slots) -> bool:
        """Tried with an empty state: a file in any other folder would be beyond the cap and `forget`."""
        trial = self._folder / f"trial-{os.getpid()}{KV_SUFFIX}"
        try:
            is_empty = await api.act("erase", 0) is not None
            return is_empty and await api.act("save", 0, trial.name) is not None and trial.exists()
        finally:
            trial.unlink(missing_ok=True)

    async def _take(self, owner: Owner) -> _Slot:
        """The thread's own slot, or else the one that has been idle longest."""
        while True:
            own = [slot for slot in self._slots if slot.owner == owner]
            if free := [slot for slot in own or self._slots if not slot.is_held]:
                slot = min(free, key=lambda slot: slot.used_at)
                slot.is_held, slot.used_at = True, time.monotonic()
                return slot
            await self._freed.wait()

    async def _free(self, slot: _Slot, saves: bool) -> None:
        try:
            if saves:
                await self._save(slot)
        finally:
            slot.is_held = False
            self._freed.set()
            self._freed = asyncio.Event()

    async def _prepare(self, slot: _Slot, owner: Owner, api: Slots) -> None:
        if slot.owner == owner and slot.task == await api.last_task(slot.number):
            return
        await self._save(slot)
        slot.owner = None
        # The engine may have been started again, with another model or fewer slots.
        if engine := await api.engine():
            self._follow(*engine)
        state = await self._work(self._find, owner)
        if state is None or state.path != str(self._path(owner)):
            return
        started = time.perf_counter()
        if tokens := await api.act("restore", slot.number, Path(state.path).name):
            self._log("restore", owner, tokens, started)
        else:
            await self._work(self._discard, state)

    async def _settle(self, slot: _Slot) -> None:
        """After a reply: save now, or in the next pause."""
        used_at = slot.used_at
        await self._free(slot, saves=slot.unsaved >= _NEW_SHARE * slot.tokens)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._closing.wait(), _PAUSE_SECONDS)
        if slot.unsaved and slot.used_at == used_at:
            slot.is_held = True
            await self._free(slot, saves=True)

    async def _save(self, slot: _Slot) -> None:
        """A save that fails costs a prefill, and never a request."""
        owner, api, unsaved, slot.unsaved = slot.owner, slot.api, slot.unsaved, 0
        is_worth_it = slot.tokens >= _LEAST_TOKENS and slot.tokens * self._bytes_a_token <= self._cap
        if not (owner and api and unsaved and is_worth_it and slot.task is not None):
            return
        state = kv.State(space=owner.space, thread=owner.thread, path=str(self._path(owner)), size=0, at=time.time())
        started = time.perf_counter()
        tokens = None
        try:
            if await api.last_task(slot.number) != slot.task or not await self._work(self._record, state, owner.epoch):
                return
            try:
                saved = await api.act("save", slot.number, Path(state.path).name)
                tokens = saved if await api.last_task(slot.number) == slot.task else None
            finally:
                if tokens:
                    await self._work(self._keep, state, owner.epoch, slot.tokens)
                else:
                    await self._work(self._discard, state)
        except (DoxaError, OSError) as error:
            log.warning(f"A thread's KV state was not saved. {error}")
        if tokens:
            self._log("save", owner, tokens, started)

    def _path(self, owner: Owner) -> Path:
        return self._folder / (ids.digest(owner.space, owner.thread, self._model).hex() + KV_SUFFIX)

    def _log(self, action: str, owner: Owner, tokens: int, started: float) -> None:
        fields = {"space": owner.space, "thread": owner.thread, "tokens": tokens}
        log.info(f"kv {action}", extra={"fields": fields | {"seconds": round(time.perf_counter() - started, 3)}})

    # These block, and run in worker threads.

    def _find(self, owner: Owner) -> kv.State | None:
        with self._db.write(owner.space, durable=False) as tx:
            if state := kv.get(tx, owner.space, owner.thread):
                kv.put(tx, structs.replace(state, at=time.time()))
            return state

    def _record(self, state: kv.State, epoch: int) -> bool:
        """False if something has been forgotten since the prompt was built."""
        with self._db.write(state.space) as tx:
            if spaces.epoch(tx, state.space) != epoch:
                return False
            if (old := kv.get(tx, state.space, state.thread)) and old.path != state.path:
                delete_file(old)
            kv.put(tx, state)
            return True

    def _keep(self, state: kv.State, epoch: int, tokens: int) -> None:
        """Record a file that the engine has written, and delete the least recently used ones past the cap."""
        path = Path(state.path)
        size = path.stat().st_size if path.exists() else 0
        self._bytes_a_token = size / tokens
        if not 0 < size <= self._cap or not self._record(structs.replace(state, size=size), epoch):
            self._discard(state)
        with self._db.read() as tx:
            states = kv.newest_first(tx)
        total = 0
        for kept in states:
            total += kept.size
            if total > self._cap:
                self._discard(kept)

    def _discard(self, state: kv.State) -> None:
        delete_file(state)
        with self._db.write(state.space, durable=False) as tx:
            kv.drop(tx, state)
