"""A project's conversations from before doxa's hooks ran, as its clients have saved them."""

import json
import math
import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from doxa.archive import ids
from doxa.clients import CLIENTS, transcripts
from doxa.clients.client import Client, time_of
from doxa.context.checkout import run_git
from doxa.errors import DoxaError, StoreError
from doxa.hooks import follower, runs
from doxa.memory import backlog, imports
from doxa.projects import Entry, History, project_of, remote_at
from doxa.records import Thread
from doxa.space import Space
from doxa.store import client_databases, threads
from doxa.text import counted

_Warn = Callable[[str], object]
# A transcript names its folder within so many lines.
_OPENING_LINES = 200
# What is not saved as lines is archived in one go. A larger one waits for a caller with no deadline.
_MOST_CHARS_BY_A_DEADLINE = 2_000_000
# A start surely gets through a past of so many bytes. Of a longer one, it takes in so many conversations.
_SHORT_PAST, _NEWEST = 2_000_000, 3
_taking_in = threading.Lock()


class _Conversation(NamedTuple):
    path: Path
    thread: Thread
    started: float
    changed: float
    # The URL of its repository's remote, and the commit that it began on.
    repository: tuple[str, str] = ("", "")


def find(
    space: Space, folder: Path, deadline: float = math.inf, warn: _Warn = str, since: float = 0, only: str = ""
) -> list[Path]:
    """The project's transcripts that have not expired, oldest first. Raises TimeoutError at the deadline."""
    days, history, found, left_out = space.settings.keep_days, History(project_of(folder)), [], Counter[str]()
    since = max(since, space.read(threads.expired_until), time.time() - days * 86_400 if days else 0)
    periods_in, clients = cache(history.periods_in), [CLIENTS[only]] if only else CLIENTS.values()
    files = ((c, path) for c in clients for name in c.transcripts for path in (c.data or c.home).path.glob(name))
    for client, path in files:
        if time.monotonic() > deadline:
            raise TimeoutError
        try:
            for one in _saved_in(client, path, since):
                is_in_time = [start < one.started <= end for start, end in periods_in(Path(one.thread.folder))]
                if not is_in_time:
                    continue
                if not any(is_in_time) or _is_of_another_repository(one, history.present):
                    left_out["from another project here. If that was this one, `doxa spaces` lists its space"] += 1
                elif runs.was_sent_elsewhere(one.thread, space) and not follower.has_all_of(space, one.path):
                    left_out["that you sent to another space or store. What went there stays there"] += 1
                else:
                    found.append((one.changed, one.path))
        except client_databases.LockedError:
            raise
        except (OSError, ValueError, DoxaError) as error:
            warn(f"{path} is left out: {error}")
    for which, count in left_out.items():
        warn(f"Left out: {counted(count, 'conversation')} {which}, and `doxa import` takes in any transcript.")
    return [path for _, path in sorted(found)]


def note(space: Space, folder: Path, left: list[Path]) -> None:
    """What is yet to be taken in. Any hook or server of the project goes on with it."""
    backlog.write(_list_of(space, folder), list(map(str, left)))


def note_since_the_install(space: Space, folder: Path, client: str, own: Path | None) -> None:
    """At a client's first hook, which may have waited for approval. That hook follows its `own` transcript."""
    with suppress(OSError, DoxaError):
        # What is older than the list was on it, or was forgotten.
        found = find(space, folder, since=(listed := _list_of(space, folder)).stat().st_mtime, only=client)
        if missed := [path for path in found if path != own]:
            _amend(listed, _left_on(listed) + missed)


def take_in(space: Space, folder: Path, is_wanted: bool, deadline: float = math.inf) -> bool:
    """A project that has no list yet gets one if its past `is_wanted`. Says whether all is done.

    The oldest come first, since a search for a common word reads only what was indexed last. But where that takes
    long, a start needs the newest, and must not get an old rule without the later word on it.
    """
    listed, most = _list_of(space, folder), None
    if not _taking_in.acquire(timeout=-1 if deadline == math.inf else max(0, deadline - time.monotonic())):
        return False
    try:
        if is_wanted and not listed.exists():
            if sum(map(_size, found := find(space, folder, deadline))) > _SHORT_PAST:
                found = [*reversed(found[-_NEWEST:]), *found[:-_NEWEST]]
                most = _NEWEST if deadline < math.inf else None
            note(space, folder, found)
        for path in (left := _left_on(listed))[:most]:
            if time.monotonic() >= deadline:
                break
            if _archive(space, path, deadline):
                # A hook may have added to the list meanwhile.
                _amend(listed, left := [other for other in _left_on(listed) if other != path])
            space.catch_up(deadline)
        # With nothing left to archive, the index may still be behind, as after a migration.
        space.catch_up(deadline)
        return not left
    except (TimeoutError, client_databases.LockedError):
        return False
    finally:
        _taking_in.release()


def is_under_way() -> bool:
    """In another thread of this process, which then also draws and indexes what a hook archives."""
    return _taking_in.locked()


def _archive(space: Space, path: Path, deadline: float) -> bool:
    """Whether nothing is left of it to read."""
    try:
        if follower.has_all_of(space, path):
            return True
        size = _size(path)
        if path.suffix == ".jsonl":
            return follower.follow_file(space, path, Thread(), "at rest", deadline)[1] >= size
        if fits := deadline == math.inf or size <= _MOST_CHARS_BY_A_DEADLINE:
            imports.import_transcript(space, path)
        return fits
    except (StoreError, client_databases.LockedError):
        raise
    except (OSError, DoxaError):
        return True


def _size(path: Path) -> int:
    return session.size() if (session := client_databases.session_at(path)) else path.stat().st_size


def _is_of_another_repository(one: _Conversation, entry: Entry) -> bool:
    """Neither sign is enough alone: a remote is renamed, and a rebase drops commits."""
    url, commit = one.repository
    is_in_doubt = remote_at(url) != entry.origin if url and entry.origin else not Path(one.thread.folder).exists()
    lookup = ("rev-list", "--no-walk", "--missing=allow-any", "--end-of-options", commit, "--")
    return bool(commit) and is_in_doubt and not run_git(entry.path, *lookup, seconds=60)


def _saved_in(client: Client, path: Path, since: float) -> list[_Conversation]:
    if client_databases.is_database(path):
        sessions = (one for one in client_databases.sessions(path) if one.changed > since)
        return [_Conversation(one.path, one.thread(), one.changed, one.changed) for one in sessions]
    if (changed := path.stat().st_mtime) <= since:
        return []
    is_broken, by_its_path = False, client.describe_path(path)
    with path.open("rb") as file:
        for line in filter(bytes.strip, islice(file, _OPENING_LINES) if path.suffix == ".jsonl" else [file.read()]):
            try:
                record = transcripts.decode(line)
            except (ValueError, RecursionError):
                record, is_broken = None, True
            thread = by_its_path.updated(client.describe([(0, record)])) if isinstance(record, dict) else Thread()
            if thread.folder:
                return [_Conversation(path, thread, time_of(record) or changed, changed, client.repository_of(record))]
    if is_broken:
        raise DoxaError("it has broken JSON, and names no folder. If it is this project's, give it to `doxa import`.")
    return []


def _list_of(space: Space, folder: Path) -> Path:
    return space.backlog / f"past-{ids.digest(os.fsencode(project_of(folder).root)).hex()}"


def _left_on(listed: Path) -> list[Path]:
    return list(map(Path, json.loads(listed.read_bytes()))) if listed.exists() else []


def _amend(listed: Path, left: list[Path]) -> None:
    """The list keeps its time, which is that of the install."""
    made = listed.stat()
    backlog.write(listed, list(map(str, left)))
    os.utime(listed, ns=(made.st_atime_ns, made.st_mtime_ns))
