"""Blocks and their texts."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from doxa.records import FORGOTTEN, Author, Block
from doxa.store import spaces, threads
from doxa.store.database import Row, Transaction, pack, unpack
from doxa.store.index import EVERYWHERE, Scope
from doxa.text import hashed, label, to_bytes, to_text

# The `leaf` of a glob or a folder.
MANY_FILES = "*"
_SELECT = """
    SELECT b.id, b.seq, b.thread, b.kind, b.speaker, b.at, c.data, b.tool, b.action, b.subject, b.call_block,
    b.failed, b.author, b.branch, b.folder
    FROM blocks b LEFT JOIN contents c ON c.space = b.space AND c.digest = b.digest WHERE b.space = ?"""


class NewBlock(Struct, frozen=True):
    """A block to insert. Its `seq` is given out here."""

    block: Block
    origin: bytes
    # The paths beside its subject: for a call those that it changes, and for an output those that it shows.
    files: tuple[str, ...] = ()


def insert(tx: Transaction, space: str, entries: Sequence[NewBlock]) -> None:
    """All are of one thread."""
    if not entries:
        return
    rows, uses = [], list[tuple[object, ...]]()
    digests = put_texts(tx, space, [entry.block.text for entry in entries])
    for seq, entry, digest in zip(spaces.take_seqs(tx, space, len(entries)), entries, digests, strict=True):
        b, subject = entry.block, label(entry.block.subject)
        where = (space, seq, b.id, entry.origin, label(b.thread), b.kind, label(b.speaker), b.at, digest, len(b.text))
        about = (label(b.tool), b.action, subject, leaf(b.action, subject), b.call, int(b.failed))
        rows.append((*where, *about, b.author, label(b.branch), label(b.folder)))
        is_change = int(b.kind == "call")
        named = [(path, name) for path in map(label, entry.files) for name in _leaves(path, bool(is_change))]
        uses += [(space, seq, number, is_change, path, name, b.at) for number, (path, name) in enumerate(named)]
    if uses:
        tx.many("INSERT INTO file_uses VALUES (?, ?, ?, ?, ?, ?, ?)", uses)
    tx.many(f"INSERT INTO blocks VALUES ({','.join('?' * 19)})", rows)
    threads.note_blocks(tx, space, entries[0].block.thread, [entry.block.at for entry in entries], seq)


def put_texts(tx: Transaction, space: str, texts: Sequence[str]) -> list[bytes]:
    digests = [hashed(to_bytes(text), 16) for text in texts]
    rows = [(space, digest, pack(to_bytes(text))) for digest, text in dict(zip(digests, texts, strict=True)).items()]
    tx.many("INSERT INTO contents VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)
    return digests


def owners(tx: Transaction, space: str, ids: Iterable[str]) -> dict[str, tuple[bytes, bool]]:
    """For each of these ids that is taken: its block's origin, and whether the block is forgotten."""
    rows = tx.among("SELECT id, origin, digest IS NULL FROM blocks WHERE space = ? AND id IN (*)", [space], ids)
    return {block_id: (origin, bool(forgotten)) for block_id, origin, forgotten in rows}


def get(tx: Transaction, space: str, ids: Iterable[str], scope: Scope = EVERYWHERE) -> dict[str, Block]:
    condition, values = scope.condition()
    rows = tx.among(f"{_SELECT} AND {condition} AND b.id IN (*)", [space, *values], ids)
    return {block.id: block for block in _read(tx, space, rows)}


def by_seq(tx: Transaction, space: str, seqs: Iterable[int]) -> dict[int, Block]:
    return {block.seq: block for block in _read(tx, space, tx.among(_SELECT + " AND b.seq IN (*)", [space], seqs))}


def digests(tx: Transaction, space: str, seqs: Iterable[int]) -> dict[int, bytes | None]:
    """Equal texts have equal ones."""
    return dict(tx.among("SELECT seq, digest FROM blocks WHERE space = ? AND seq IN (*)", [space], seqs))


def after(tx: Transaction, space: str, seq: int, limit: int) -> list[Block]:
    """The next blocks in the order of archiving, forgotten ones included. They are as stored, and not for quoting."""
    return [_block(row) for row in tx.all(_SELECT + " AND b.seq > ? ORDER BY b.seq LIMIT ?", [space, seq, limit])]


def chars_after(tx: Transaction, space: str, seq: int) -> int:
    return tx.number("SELECT SUM(size) FROM blocks WHERE space = ? AND seq > ? AND kind <> 'image'", [space, seq])


def of_thread(tx: Transaction, space: str, thread: str, after: int, limit: int) -> list[Block]:
    """A thread's next blocks, without the text of the files that were read."""
    sql = _SELECT.replace("c.data,", "CASE WHEN b.action = 'read' THEN ? ELSE c.data END,", 1)
    sql += " AND b.thread = ? AND b.seq > ? ORDER BY b.seq LIMIT ?"
    return _read(tx, space, tx.all(sql, [pack(b""), space, label(thread), after, limit]))


def has_time(tx: Transaction, space: str, thread: str, at: float) -> bool:
    return bool(tx.one("SELECT 1 FROM blocks WHERE space = ? AND thread = ? AND at = ? LIMIT 1", [space, thread, at]))


def ids_since(tx: Transaction, space: str, thread: str, at: float) -> set[str]:
    sql = "SELECT id FROM blocks WHERE space = ? AND thread = ? AND at >= ?"
    return {block_id for (block_id,) in tx.all(sql, [space, thread, at])}


def runs(tx: Transaction, space: str, thread: str, seqs: range, limit: int) -> list[tuple[str, str]]:
    """The id of each output of a thread's commands, with that command. Newest first."""
    sql = "SELECT id, subject FROM blocks WHERE space = ? AND thread = ? AND seq >= ? AND seq < ? AND action = 'run'"
    return tx.all(sql + " AND kind = 'output' ORDER BY seq DESC LIMIT ?", [space, thread, seqs.start, seqs.stop, limit])


def latest(tx: Transaction, space: str, thread: str, limit: int) -> list[Block]:
    """Of one thread, or with none of all. Newest first."""
    sql = _SELECT + " AND b.thread = ?" * bool(thread) + " ORDER BY b.seq DESC LIMIT ?"
    return _read(tx, space, tx.all(sql, [space, *filter(None, [label(thread)]), limit]))


def last_texts(tx: Transaction, space: str, limit: int, scope: Scope) -> list[Block]:
    """The latest messages, newest first. A tool's are its outputs."""
    (condition, values), kind = scope.condition(), "output" if scope.author == "tool" else "text"
    sql = f"{_SELECT} AND {condition} AND b.kind = '{kind}' AND b.author <> 'client' AND b.digest IS NOT NULL"
    return _read(tx, space, tx.all(sql + " ORDER BY b.at DESC, b.seq DESC LIMIT ?", [space, *values, limit]))


def correct_authors(tx: Transaction, space: str, authors: dict[str, Author]) -> dict[int, Author]:
    """By the blocks' ids. Gives the new author of each that had another, by its seq."""
    stored = tx.among("SELECT id, seq, author FROM blocks WHERE space = ? AND id IN (*)", [space], authors)
    wrong = [(authors[block], space, seq) for block, seq, author in stored if author != authors[block]]
    tx.many("UPDATE blocks SET author = ? WHERE space = ? AND seq = ?", wrong)
    return {seq: author for author, _, seq in wrong}


def leaf(action: str, subject: str) -> str:
    if action == "run":
        return next(iter(without_cd(subject).split()), "")[:100]
    return subject.replace("\\", "/").rpartition("/")[2][:200] if action in ("read", "write", "edit") else ""


def _leaves(path: str, is_changed: bool) -> list[str]:
    """A name without a suffix may be a file's or a folder's."""
    name = leaf("read", path)
    return (
        [MANY_FILES] if "*" in path or "?" in path else [name, MANY_FILES] if is_changed and "." not in name else [name]
    )


def without_cd(command: str) -> str:
    while command.startswith("cd ") and "&&" in command:
        command = command.partition("&&")[2].strip()
    return command


def _read(tx: Transaction, space: str, rows: list[Row]) -> list[Block]:
    return [_block(row, tx.redactors.get(space)) for row in rows]


def _block(row: Row, redact: Callable[[str], str] | None = None) -> Block:
    block_id, seq, thread, kind, speaker, at, data, tool, action, subject, call, failed, author, branch, folder = row
    text = stored = FORGOTTEN if data is None else to_text(unpack(data))
    if kind != "image" and redact:
        text, subject = redact(text), subject and redact(subject)
    about = (tool, action, subject, call, data is None, bool(failed), author, branch, folder)
    return Block(block_id, seq, thread, kind, speaker, at, text, *about, growth=len(text) - len(stored))
