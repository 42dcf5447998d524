"""`doxa demo`: two days through the real hooks, and then a small window through the real proxy."""

import asyncio
from collections.abc import Callable

from doxa.errors import DoxaError
from doxa.evals.demo import days, small_window
from doxa.settings import Settings
from doxa.space import opened
from doxa.store import threads


def play(window: int, data: str, show: Callable[[str], None]) -> None:
    settings = Settings(window=window, data=data, space="demo", port=0, embeddings="off")
    with opened(settings) as space:
        if space.read(threads.latest, 1):
            raise DoxaError(f"{space.db.shown} already holds a demo. Choose another folder with --data.")
    days.play(settings, show)
    asyncio.run(small_window.play(settings, show))
    show("\nNext: run `doxa install` in a project of yours.")
