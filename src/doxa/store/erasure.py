"""The statements behind `forget`, and the tombstones that it leaves."""

from collections.abc import Callable, Collection, Container, Iterator

from msgspec import Struct, structs

from doxa.records import Block
from doxa.store import blocks, decisions, spaces, threads
from doxa.store.database import Transaction, pack, unpack
from doxa.text import label

_DERIVED = "(kind = 'handoff' OR (action = 'memory' AND kind = 'output'))"


def of_threads(tx: Transaction, space: str, threads: Collection[str] | None) -> dict[int, str]:
    """The blocks of these threads, or of all, as ids by `seq`."""
    sql = "SELECT seq, id FROM blocks WHERE space = ? AND digest IS NOT NULL"
    if threads is None:
        return dict(tx.all(sql, [space]))
    return dict(tx.among(sql + " AND thread IN (*)", [space], map(label, threads)))


def threads_with_copies(tx: Transaction, space: str, seqs: Collection[int]) -> list[str]:
    """The other threads that have one of these blocks' texts with its very time, as a fork has."""
    own = tx.among("SELECT at, digest, thread FROM blocks WHERE space = ? AND seq IN (*)", [space], seqs)
    texts, times = {row[:2] for row in own}, [row[0] for row in own]
    sql = "SELECT at, digest, thread FROM blocks WHERE space = ? AND at BETWEEN ? AND ? AND digest IS NOT NULL"
    alike = tx.all(sql, [space, min(times), max(times)]) if own else []
    return sorted({row[2] for row in alike if row[:2] in texts} - {row[2] for row in own})


def derived(tx: Transaction, space: str) -> list[tuple[str, int]]:
    """The thread and `seq` of each block that doxa made from others."""
    return tx.all(f"SELECT thread, seq FROM blocks WHERE space = ? AND {_DERIVED}", [space])


def blocks_by_thread(tx: Transaction, space: str) -> list[tuple[str, str]]:
    """Threads, each with a text that lists ids of its blocks. Several threads may share a block."""
    sql = "SELECT thread, blocks FROM nodes WHERE space = ?"
    sql += " UNION SELECT thread, system_block FROM requests WHERE space = ?"
    return tx.all(sql, [space, space])


def stored_prompts(tx: Transaction, space: str, skipped: Container[str]) -> Iterator[tuple[str, bytes]]:
    """Each view, exchange, upstream's error and record of what was told, with its thread. `skipped` may grow."""
    for thread, digest in _view_users(tx, space):
        if thread not in skipped and (view := decisions.view(tx, space, digest)):
            yield thread, view
    for thread, key in tx.all("SELECT thread, key FROM exchanges WHERE space = ?", [space]):
        if thread not in skipped:
            sql = "SELECT data FROM exchanges WHERE space = ? AND thread = ? AND key = ?"
            yield thread, unpack(tx.value(sql, [space, thread, key]))
    for thread, data in tx.all("SELECT thread, data FROM told WHERE space = ?", [space]):
        if thread not in skipped:
            yield thread, unpack(data)
    for thread, error in tx.all("SELECT thread, error FROM requests WHERE space = ? AND error IS NOT NULL", [space]):
        if thread not in skipped:
            yield thread, error.encode()


def drop_errors(tx: Transaction, space: str, threads: Collection[str]) -> None:
    """An upstream's error may quote the prompt. Its status stays."""
    sql = "UPDATE requests SET error = NULL WHERE space = ? AND thread = ? AND error IS NOT NULL"
    tx.many(sql, [(space, label(thread)) for thread in threads])


def drop_views(tx: Transaction, space: str, threads: Container[str]) -> None:
    """All views but those that another thread uses too."""
    kept = {digest for thread, digest in _view_users(tx, space) if thread not in threads}
    stored = (bytes(digest) for (digest,) in tx.all("SELECT digest FROM views WHERE space = ?", [space]))
    tx.many("DELETE FROM views WHERE space = ? AND digest = ?", [(space, d) for d in stored if d not in kept])


def _view_users(tx: Transaction, space: str) -> list[tuple[str, bytes]]:
    sql = "SELECT thread, view_digest FROM decisions WHERE space = ?"
    sql += " UNION SELECT thread, view_digest FROM requests WHERE space = ?"
    return [(thread, bytes(digest)) for thread, digest in tx.all(sql, [space, space])]


def rewrite(tx: Transaction, space: str, block: Block) -> None:
    _drop_file_uses(tx, space, [block.seq])
    _draw_again(tx, space, [block.seq])
    subject = label(block.subject)
    names = [label(block.thread), label(block.speaker), label(block.tool), subject, blocks.leaf(block.action, subject)]
    names += [label(block.branch), label(block.folder)]
    tx.execute(
        "UPDATE blocks SET digest = ?, size = ?, thread = ?, speaker = ?, tool = ?, subject = ?, leaf = ?,"
        " branch = ?, folder = ? WHERE space = ? AND seq = ?",
        [*blocks.put_texts(tx, space, [block.text]), len(block.text), *names, space, block.seq],
    )


def blank(tx: Transaction, space: str, seqs: Collection[int]) -> None:
    """The rows stay, so that ids survive and a resent copy is known."""
    _drop_file_uses(tx, space, seqs)
    _draw_again(tx, space, seqs)
    tx.many(
        "UPDATE blocks SET digest = NULL, size = 0, thread = '', speaker = '', tool = '', subject = '', leaf = '',"
        " branch = '', folder = '' WHERE space = ? AND seq = ?",
        [(space, seq) for seq in seqs],
    )


def put_blanks(tx: Transaction, space: str, ids: dict[bytes, str]) -> None:
    """Texts that are forgotten before they are archived, as ids by origin."""
    seqs = spaces.take_seqs(tx, space, len(ids))
    tx.many(
        "INSERT INTO blocks VALUES (?, ?, ?, ?, '', 'text', '', 0, NULL, 0, '', '', '', '', '', 0, 'client', '', '')",
        [(space, seq, ids[origin], origin) for seq, origin in zip(seqs, ids, strict=True)],
    )


def delete(tx: Transaction, space: str, seqs: Collection[int]) -> None:
    _drop_file_uses(tx, space, seqs)
    tx.many("DELETE FROM blocks WHERE space = ? AND seq = ?", [(space, seq) for seq in seqs])


def _draw_again(tx: Transaction, space: str, seqs: Collection[int]) -> None:
    """An excerpt's span and anchors come from its block's text."""
    held = tx.among("SELECT DISTINCT thread FROM blocks WHERE space = ? AND seq IN (*)", [space], seqs)
    threads.draw_again(tx, space, {thread for (thread,) in held})


def relist_threads(tx: Transaction, space: str) -> None:
    """A forget may take a thread's last block, or a part of its name."""
    tx.execute(
        "DELETE FROM threads WHERE space = ? AND NOT EXISTS"
        " (SELECT 1 FROM blocks b WHERE b.space = threads.space AND b.thread = threads.thread AND digest IS NOT NULL)",
        [space],
    )
    threads.list_all(tx, space)


def _drop_file_uses(tx: Transaction, space: str, seqs: Collection[int]) -> None:
    """Their paths come from the text of a call, and so do those of the call's outputs."""
    calls = [block for (block,) in tx.among("SELECT id FROM blocks WHERE space = ? AND seq IN (*)", [space], seqs)]
    sql = "SELECT u.seq FROM file_uses u JOIN blocks b ON b.space = u.space AND b.seq = u.seq"
    outputs = [seq for (seq,) in tx.among(sql + " WHERE u.space = ? AND b.call_block IN (*)", [space], calls)]
    tx.many("DELETE FROM file_uses WHERE space = ? AND seq = ?", [(space, seq) for seq in (*seqs, *outputs)])


def outputs_of(tx: Transaction, space: str, call_ids: Collection[str]) -> list[int]:
    sql = "SELECT seq FROM blocks WHERE space = ? AND digest IS NOT NULL AND call_block IN (*)"
    return [seq for (seq,) in tx.among(sql, [space], call_ids)]


def drop_threads(tx: Transaction, space: str, threads: Collection[str], tables: Collection[str]) -> None:
    for table in tables:
        tx.many(f"DELETE FROM {table} WHERE space = ? AND thread = ?", [(space, label(name)) for name in threads])


def drop_all(tx: Transaction, space: str, tables: Collection[str]) -> None:
    for table in tables:
        tx.execute(f"DELETE FROM {table} WHERE space = ?", [space])


def drop_unused_contents(tx: Transaction, space: str) -> None:
    unused = tx.all(
        "SELECT digest FROM contents WHERE space = ? EXCEPT SELECT digest FROM blocks WHERE space = ?", [space, space]
    )
    tx.many("DELETE FROM contents WHERE space = ? AND digest = ?", [(space, digest) for (digest,) in unused])


def rewrite_responses(tx: Transaction, space: str, change: Callable[[bytes], bytes]) -> None:
    for (name,) in tx.all("SELECT id FROM responses WHERE space = ?", [space]):
        data = unpack(tx.value("SELECT data FROM responses WHERE space = ? AND id = ?", [space, name]))
        if (changed := change(data)) != data:
            tx.execute("UPDATE responses SET data = ? WHERE space = ? AND id = ?", [pack(changed), space, name])


class Tombstone(Struct, frozen=True):
    digest: bytes
    salt: bytes
    size: int
    hint: bytes


def tombstones_of(tx: Transaction, space: str) -> list[Tombstone]:
    sql = "SELECT digest, salt, size, hint FROM tombstones WHERE space = ? ORDER BY size DESC, digest"
    return [Tombstone(*row) for row in tx.all(sql, [space])]


def forgotten_anchors(tx: Transaction, space: str) -> list[bytes]:
    return [
        bytes(anchor) for (anchor,) in tx.all("SELECT anchor FROM anchors WHERE space = ? AND thread = ''", [space])
    ]


def put_tombstone(tx: Transaction, space: str, stone: Tombstone) -> None:
    tx.execute("INSERT INTO tombstones VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", [space, *structs.astuple(stone)])
