"""A space's two counters."""

from doxa.store.database import Transaction


def epoch(tx: Transaction, space: str) -> int:
    """Changes whenever something is forgotten or imported. What was cached under another epoch is void."""
    return tx.number("SELECT epoch FROM spaces WHERE space = ?", [space])


def create(tx: Transaction, space: str) -> None:
    tx.execute("INSERT INTO spaces VALUES (?, 0, 0) ON CONFLICT DO NOTHING", [space])


def bump_epoch(tx: Transaction, space: str, by: int = 1) -> None:
    create(tx, space)
    tx.execute("UPDATE spaces SET epoch = epoch + ? WHERE space = ?", [by, space])


def last_seq(tx: Transaction, space: str) -> int:
    return tx.number("SELECT seq FROM spaces WHERE space = ?", [space])


def take_seqs(tx: Transaction, space: str, count: int) -> range:
    sql = "INSERT INTO spaces (space, epoch, seq) VALUES (?, 0, ?) ON CONFLICT (space)"
    last = tx.number(sql + " DO UPDATE SET seq = spaces.seq + excluded.seq RETURNING seq", [space, count])
    return range(last - count + 1, last + 1)
