"""Work that stays off the request path: indexing and embedding."""

import logging
import threading
from collections.abc import Callable

from doxa.errors import DoxaError
from doxa.space import Space

# Blocks gather for this long, so that they are indexed in batches. A search takes in the newest by itself.
_GATHER_SECONDS = 2
log = logging.getLogger("doxa")


class Background:
    """A thread that does one job for each space that was touched. A job that fails is done at the next touch."""

    def __init__(self, job: Callable[[Space], object]) -> None:
        self._job = job
        self._waiting: dict[str, Space] = {}
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="doxa-background", daemon=True)
        self._thread.start()

    def touch(self, space: Space) -> None:
        self._waiting[space.name] = space
        self._wake.set()

    def close(self) -> None:
        self._stop.set()
        self._wake.set()
        self._thread.join(2)

    def _run(self) -> None:
        while self._wake.wait() and not self._stop.wait(_GATHER_SECONDS):
            self._wake.clear()
            while self._waiting and not self._stop.is_set():
                try:
                    self._job(self._waiting.popitem()[1])
                except DoxaError as error:
                    if not self._stop.is_set():
                        log.warning(str(error))
                except Exception:
                    log.exception("Background work failed.")
