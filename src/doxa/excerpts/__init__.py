"""Turns and excerpts, drawn once as messages arrive. The drawer loads only where there is something to draw."""

import time

from doxa.store import Database, blocks, spaces, threads, turns

_BATCH = 1000


def catch_up(db: Database, space: str, deadline: float) -> None:
    """Draw all that is new, the latest threads first. `deadline` is a time of `time.monotonic`."""
    while time.monotonic() < deadline:
        with db.read() as tx:
            if not (waiting := threads.to_draw(tx, space)):
                return
            from doxa.excerpts.drawer import Drawer

            (name, drawn, last), epoch = waiting, spaces.epoch(tx, space)
            batch = blocks.of_thread(tx, space, name, drawn, _BATCH)
            drawer = Drawer(tx, space, threads.get(tx, space, [name])[name], drawn)
            for block in batch:
                drawer.read(block)
        with db.write(space, durable=False) as tx:
            # Meanwhile another writer may have drawn these blocks, or forgotten one.
            reached = batch[-1].seq if len(batch) == _BATCH else last
            if spaces.epoch(tx, space) == epoch and threads.note_drawn(tx, space, name, drawn, reached):
                turns.put(tx, space, drawer.turns, drawer.excerpts)
