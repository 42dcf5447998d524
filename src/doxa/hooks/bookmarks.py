"""How far each transcript is archived. This is a cache that holds no text: without it, a hook reads from the start."""

import os
import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import msgspec
import platformdirs
from msgspec import Struct

from doxa.memory import Space

_MOST = 64
_KEPT_SECONDS = 60 * 86_400


class Bookmark(Struct, frozen=True, kw_only=True):
    # Of the first record after it: in a file, its offset.
    position: int
    # The thread, and the key of the last message before it.
    thread: str
    node: bytes
    # Of that first record, so that a file which was written anew is noticed.
    fingerprint: str = ""


def load(space: Space, source: str) -> list[Bookmark]:
    """Oldest first."""
    try:
        return msgspec.json.decode(file_for(space, source).read_bytes(), type=list[Bookmark])
    except (OSError, ValueError):
        return []


def save(space: Space, source: str, bookmarks: list[Bookmark]) -> None:
    """Of two hooks at once the later wins, and either is right."""
    path = file_for(space, source)
    draft = path.with_suffix(f".{os.getpid()}")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(msgspec.json.encode(bookmarks[-_MOST:]))
        draft.replace(path)


def remove_old() -> None:
    with suppress(OSError):
        for path in _folder().iterdir():
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()


def file_for(space: Space, source: str) -> Path:
    return _folder() / blake2b(ascii((space.db.shown, space.name, source)).encode(), digest_size=12).hexdigest()


def _folder() -> Path:
    return platformdirs.user_cache_path("doxa", appauthor=False) / "bookmarks"
