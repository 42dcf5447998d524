"""Looks for text in a store, without doxa's help."""

import subprocess
from contextlib import closing
from pathlib import Path

from doxa.store import open_database, tables
from doxa.store.database import unpack


def everything_in(location):
    """Each value of each table, decompressed, and on SQLite each file's bytes."""
    # Closing a file here would drop this process's SQLite locks on it, so another process reads the files.
    found = (
        []
        if "://" in location
        else [subprocess.check_output(["cat", *filter(Path.is_file, Path(location).rglob("*"))])]
    )
    with closing(open_database(location)) as db, db.read() as tx:
        for table in (*tables.KEYS, "passages", "turns", "excerpts", "bookmarks"):
            for value in (value for row in tx.all(f"SELECT * FROM {table}") for value in row):
                is_packed = isinstance(value, bytes) and value.startswith(b"z\x28\xb5\x2f\xfd")
                found.append(unpack(value) if is_packed else value if isinstance(value, bytes) else str(value).encode())
    return b"\n".join(found).lower()
