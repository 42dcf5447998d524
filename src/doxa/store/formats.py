"""Opens a store, and brings its format up to date.

A migration is the files `migrations/NNNN_*.sql` of one number, in the order of their names. A file whose name ends in
`.sqlite.sql` or `.postgres.sql` is for that database alone. Released migrations never change.
The format version is the number of the last one.
"""

from os import PathLike, fspath
from pathlib import Path

from doxa.errors import DoxaError
from doxa.projects import user_folder
from doxa.store.database import Database, Dialect, Transaction
from doxa.store.sqlite import SQLite

_HAS_FORMAT = {
    "sqlite": "SELECT 1 FROM sqlite_master WHERE name = 'format'",
    "postgres": "SELECT 1 FROM pg_tables WHERE tablename = 'format' AND schemaname = current_schema()",
}


def open_database(location: str | PathLike[str] = "") -> Database:
    """Open a folder, a postgresql:// URL or ":memory:". No location is the user's data folder."""
    db = _connect(fspath(location))
    try:
        _migrate(db)
        db.clear_erased(is_in_passing=True)
    except BaseException:
        db.close()
        raise
    return db


def migrations(dialect: Dialect) -> list[tuple[int, Path]]:
    files = Path(__file__).with_name("migrations").iterdir()
    return sorted((int(one.name[:4]), one) for one in files if one.name.partition(".")[2] in ("sql", f"{dialect}.sql"))


def _connect(location: str) -> Database:
    if location.startswith(("postgresql://", "postgres://")):
        try:
            from doxa.store.postgres import Postgres
        except ImportError:
            raise DoxaError("PostgreSQL needs an extra. Install doxa with [postgres].") from None
        return Postgres(location)
    if "://" in location:
        scheme = location.partition("://")[0]
        raise DoxaError(f"doxa cannot keep data at a {scheme}:// URL. Give a folder or a postgresql:// URL.")
    if location == ":memory:":
        return SQLite(None)
    return SQLite(Path(location).expanduser() if location else user_folder("data"))


def _migrate(db: Database) -> None:
    scripts = migrations(db.dialect)
    latest = scripts[-1][0]
    with db.read() as tx:
        if _version(tx, latest) == latest:
            return
    if isinstance(db, SQLite):
        db.use_wal()
    with db.write("") as tx:
        # Another process may have migrated while this one waited for the lock.
        version = _version(tx, latest)
        tx.execute("CREATE TABLE IF NOT EXISTS format (version INTEGER NOT NULL)")
        for number, script in scripts:
            if number > version:
                tx.script(script.read_text("utf-8"))
        if 0 < version < latest:
            from doxa.store.upgrade import upgrade

            for (space,) in tx.all("SELECT space FROM spaces"):
                upgrade(tx, space, version)
            # This gives the disk back what the migration has freed.
            db.note_erasure(tx)
        tx.execute("DELETE FROM format")
        tx.execute("INSERT INTO format VALUES (?)", [latest])


def _version(tx: Transaction, latest: int) -> int:
    version = tx.number("SELECT version FROM format") if tx.one(_HAS_FORMAT[tx.dialect]) else 0
    if version > latest:
        raise DoxaError(f"This store has format {version}, and this doxa reads up to {latest}. Upgrade doxa.")
    return version
