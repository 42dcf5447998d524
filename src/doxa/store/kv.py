"""Which file holds each thread's saved KV state."""

from msgspec import Struct, structs

from doxa.store.database import Transaction


class State(Struct, frozen=True):
    space: str
    thread: str
    path: str
    size: int
    # When it was last saved or restored.
    at: float


def get(tx: Transaction, space: str, thread: str) -> State | None:
    row = tx.one("SELECT space, thread, path, size, at FROM kv_states WHERE space = ? AND thread = ?", [space, thread])
    return State(*row) if row else None


def put(tx: Transaction, state: State) -> None:
    drop(tx, state)
    tx.execute("INSERT INTO kv_states VALUES (?, ?, ?, ?, ?)", structs.astuple(state))


def drop(tx: Transaction, state: State) -> None:
    tx.execute("DELETE FROM kv_states WHERE space = ? AND thread = ?", [state.space, state.thread])


def newest_first(tx: Transaction) -> list[State]:
    """The states of every space: they share one disk."""
    return [State(*row) for row in tx.all("SELECT space, thread, path, size, at FROM kv_states ORDER BY at DESC")]
