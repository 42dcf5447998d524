"""Which view each request got, and the log of prompts sent."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, structs

from doxa.store.database import Transaction, pack, unpack
from doxa.text import hashed, label

_COLUMNS = (
    "thread, number, at, protocol, model, window_tokens, node, view_digest, system_block, step,"
    " history, prompt, reused, counted, cached"
)


class Decision(Struct, frozen=True):
    revision: int
    view: bytes
    size: int
    reply_room: int


class Failure(Struct, frozen=True):
    """Why a prompt got no reply. The status is 200 for an error inside a stream. A forget may empty the message."""

    status: int
    message: str


class Sent(Struct, frozen=True, kw_only=True):
    """One prompt. `history`, `prompt` and `reused` are estimated tokens; the last two figures are the upstream's."""

    thread: str
    # Its place in the thread's log, once it is logged.
    number: int = 0
    at: float
    protocol: str
    model: str
    window: int
    node: bytes
    view: bytes
    system_block: str
    step: int
    history: int
    prompt: int
    reused: int
    counted: int | None = None
    cached: int | None = None

    def calibrated(self, tokens: float) -> "Sent":
        """With its sizes in the upstream's tokens, of which the prompt has this many."""
        scale = tokens / max(self.prompt, 1)
        sizes = {name: round(getattr(self, name) * scale) for name in ("history", "prompt", "reused")}
        return structs.replace(self, **sizes)


def find(
    tx: Transaction, space: str, lane: str, by: Literal["node", "mark"], names: Iterable[bytes]
) -> dict[bytes, Decision]:
    """The latest revision at each of these keys or marks that has one."""
    sql = f"SELECT {by}, revision, view_digest, size, reply_room FROM decisions"
    sql += f" WHERE space = ? AND lane = ? AND {by} IN (*)"
    return {name: Decision(*rest) for name, *rest in sorted(tx.among(sql, [space, label(lane)], names))}


def put(tx: Transaction, space: str, lane: str, thread: str, key: bytes, mark: bytes, decision: Decision) -> bool:
    """False if another writer was first."""
    revision, *rest = structs.astuple(decision)
    row = [space, label(lane), key, revision, mark, thread, *rest]
    return bool(tx.execute("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", row))


def put_view(tx: Transaction, space: str, data: bytes) -> bytes:
    digest = hashed(data, 12)
    tx.execute("INSERT INTO views VALUES (?, ?, ?) ON CONFLICT DO NOTHING", [space, digest, pack(data)])
    return digest


def view(tx: Transaction, space: str, digest: bytes) -> bytes | None:
    row = tx.one("SELECT data FROM views WHERE space = ? AND digest = ?", [space, digest])
    return unpack(row[0]) if row else None


def log(tx: Transaction, space: str, sent: Sent) -> int:
    """Append a prompt to its thread's log, and return its number there."""
    last = tx.number("SELECT MAX(number) FROM requests WHERE space = ? AND thread = ?", [space, sent.thread])
    row = structs.replace(sent, number=last + 1, model=label(sent.model))
    tx.execute(
        f"INSERT INTO requests (space, {_COLUMNS}) VALUES ({','.join('?' * 16)})", [space, *structs.astuple(row)]
    )
    return row.number


def log_usage(tx: Transaction, space: str, thread: str, number: int, counted: int | None, cached: int | None) -> None:
    tx.execute(
        "UPDATE requests SET counted = ?, cached = ? WHERE space = ? AND thread = ? AND number = ?",
        [counted, cached, space, thread, number],
    )


def log_failure(tx: Transaction, space: str, thread: str, number: int, status: int, error: str) -> None:
    tx.execute(
        "UPDATE requests SET status = ?, error = ? WHERE space = ? AND thread = ? AND number = ?",
        [status, label(error), space, thread, number],
    )


def failures(tx: Transaction, space: str, thread: str) -> dict[int, Failure]:
    """By the number of the prompt."""
    sql = "SELECT number, status, error FROM requests WHERE space = ? AND thread = ? AND status IS NOT NULL"
    return {number: Failure(status, error or "") for number, status, error in tx.all(sql, [space, label(thread)])}


def latest(tx: Transaction, space: str, thread: str, limit: int = 10**9) -> list[Sent]:
    """A thread's last prompts, newest first."""
    sql = f"SELECT {_COLUMNS} FROM requests WHERE space = ? AND thread = ? ORDER BY number DESC LIMIT ?"
    rows = tx.all(sql, [space, label(thread), limit])
    return [Sent(**dict(zip(Sent.__struct_fields__, row, strict=True))) for row in rows]


def calibrated(prompts: Iterable[Sent]) -> list[Sent]:
    """A thread's prompts, oldest first, in the upstream's tokens. One that it did not count follows the last it did."""
    ratio, scaled = 1.0, []
    for sent in prompts:
        ratio = sent.counted / sent.prompt if sent.counted else ratio
        scaled.append(sent.calibrated(sent.prompt * ratio))
    return scaled
