"""Brings transcripts and exports into a space."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from doxa.archive import ids
from doxa.archive.growth import find_thread, is_forgotten, keep
from doxa.clients import READABLE, transcripts
from doxa.clients.client import Saved, without_last_asides
from doxa.clients.events import Records
from doxa.clients.transcripts import Transcript
from doxa.errors import DoxaError, StoreError
from doxa.projects import project_of
from doxa.records import Thread
from doxa.space import Space
from doxa.store import client_databases, spaces, threads

MAX_FILE_BYTES = 2**30
_LONGEST_CHAIN = 100
# A client files its transcripts by year, month and day, so one's base lies at most this many folders up.
_FOLDERS_UP = 5


class Report(Struct, frozen=True):
    file: str
    added: int
    skipped: list[str]
    # Why none of it could be read.
    error: str = ""


def list_files(paths: Sequence[Path]) -> tuple[list[Path], int]:
    """A client's database stands for the current project's sessions. With the number of those of other projects."""
    files = [file for path in paths for file in (_oldest_first(path) if path.is_dir() else [path])]
    if not files:
        raise DoxaError(f"There is no .jsonl file under {paths[0]}. Name a transcript, or a folder of them.")
    found, others = list[Path](), 0
    for file in files:
        if client_databases.is_database(file):
            project, sessions = project_of(Path.cwd()), client_databases.sessions(file)
            own = [one.path for one in sessions if project.owns(Path(one.thread().folder))]
            found, others = found + own, others + len(sessions) - len(own)
        else:
            found.append(file)
    return found, others


def _oldest_first(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.jsonl"), key=lambda path: (path.lstat().st_mtime, path))


def import_file(space: Space, path: Path) -> Report:
    """A transcript that was imported as it now is, is not read again. So an import that was stopped goes on."""
    from doxa.memory import transfer

    before, skipped = space.read(spaces.last_seq), list[str]()
    try:
        if path.is_file() and transfer.is_export(path):
            transfer.restore(space, path)
        elif not is_imported(space, path):
            skipped = import_transcript(space, path)
    except StoreError:
        raise
    except (DoxaError, OSError) as error:
        return Report(str(path), 0, [], f"{path}: {error.strerror}" if isinstance(error, OSError) else str(error))
    space.catch_up()
    return Report(str(path), space.read(spaces.last_seq) - before, skipped)


def is_imported(space: Space, path: Path) -> bool:
    return any(mark.fingerprint == _state_of(path)[0] for mark in space.read(threads.bookmarks, _source_of(path)))


def was_forgotten(space: Space, path: Path) -> bool:
    # A forget raises the epoch, so a space that has had none is spared the reading.
    with suppress(DoxaError, OSError):
        if space.read(spaces.epoch):
            transcript = read_file(path)[0]
            return space.read(is_forgotten, transcript.thread, [saved.message for saved in transcript.branches[-1]])
    return False


def import_transcript(space: Space, path: Path) -> list[str]:
    """Archives it, and gives a line for each record that was skipped."""
    state, saved_at = _state_of(path)
    transcript, skipped = read_file(path)
    timed = [[_timed(saved, saved_at) for saved in branch] for branch in transcript.branches]
    thread = space.read(find_thread, transcript.thread, [saved.message for saved in timed[-1]])
    keep_branches(space, thread, timed)
    with space.db.write(space.name, durable=False) as tx:
        end = threads.Bookmark(position=0, thread=thread.id, node=b"", fingerprint=state)
        threads.set_bookmarks(tx, space.name, _source_of(path), [end])
    return skipped


def _source_of(path: Path) -> bytes:
    return ids.digest("import", os.fsencode(path.resolve()))


def _state_of(path: Path) -> tuple[str, float]:
    """A text that changes with the transcript, and the time of its last change."""
    if session := client_databases.session_at(path):
        return f"{session.size()} {session.changed}", session.changed
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}", status.st_mtime


def read_file(path: Path) -> tuple[Transcript, list[str]]:
    """With a line for each record that was skipped."""
    records, broken = session.records() if (session := client_databases.session_at(path)) else _split(path)
    transcript = transcripts.read(records, base_records(path, records))
    unknown = [(number, f"an unknown record ({kind!r})") for number, kind in transcript.unknown]
    problems = [f"line {number}: skipped {what}" for number, what in sorted([*broken, *unknown])]
    if not transcript.branches:
        fault = "it is in the form of an unknown client" if transcript.unknown else "no messages found"
        cause = f" ({problems[0]})" if problems else ""
        cure = f"doxa reads JSON message lists, and the transcripts of {', '.join(READABLE)}."
        raise DoxaError(f"{path}: {fault}{cause}. {cure}")
    thread = transcripts.client_of(records).describe_path(path).updated(transcript.thread)
    return structs.replace(transcript, thread=thread), problems


def _split(path: Path) -> tuple[Records, list[tuple[int, str]]]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DoxaError(f"{path} is over {MAX_FILE_BYTES:,} bytes. Split it.")
    try:
        return transcripts.split(path.read_bytes())
    except DoxaError as error:
        raise DoxaError(f"{path}: {error}") from None


def base_records(path: Path, records: Records) -> Records:
    """Those of the files that a transcript goes on from, as after an edit or a fork. Their positions are all -1."""
    found: Records = []
    for _ in range(_LONGEST_CHAIN):
        first = records[0][1] if records and isinstance(records[0][1], dict) else {}
        if (base := transcripts.client_of(records).base_of(first)) is None:
            break
        name, size = base
        if (base_path := _beside(path, name)) is None:
            break
        with base_path.open("rb") as file:
            records = transcripts.split(file.read(min(size, MAX_FILE_BYTES)))[0]
        found = [*((-1, record) for _, record in records if isinstance(record, dict)), *found]
    return found


def keep_branches(space: Space, thread: Thread, branches: Sequence[Sequence[Saved]], after: bytes = b"") -> list[bytes]:
    """Gives the keys of the last branch's nodes."""
    keys: list[bytes] = []
    for branch in branches:
        asides = len(branch) - len(without_last_asides(branch))
        local = {place for place, saved in enumerate(branch) if saved.is_local}
        keys = keep(space.archive, thread, [saved.message for saved in branch], after, asides, local)
    return keys


def _beside(path: Path, name: str) -> Path | None:
    """Another transcript in this one's folder, or in one as deep under a folder near it, or in a sibling of that."""
    for depth, folder in enumerate(path.resolve().parents[:_FOLDERS_UP]):
        for glob in ("*/" * depth + name, "*/" + name):
            if found := next((other for other in folder.glob(glob) if not other.samefile(path)), None):
                return found
    return None


def _timed(saved: Saved, at: float) -> Saved:
    return saved if saved.message.at else structs.replace(saved, message=structs.replace(saved.message, at=at))
