"""Carries a whole space between stores, as JSON Lines.

The first line gives the format. Then each table has a line with its columns, and a list for each row, with bytes in
base64. The last line is a digest of all before it, so a file that was cut or changed is refused.
"""

from base64 import b64decode
from collections.abc import Iterator
from hashlib import sha256
from itertools import groupby, islice
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from doxa.errors import DoxaError
from doxa.memory.inventory import other_spaces
from doxa.space import Space
from doxa.store import Transaction, spaces, tables
from doxa.store.formats import migrations
from doxa.store.upgrade import upgrade

_OPENING = b'{"doxa_export":'
_BATCH = 200
Section = tuple[str, tuple[str, ...]]


def export(space: Space, out: BinaryIO) -> None:
    digest = sha256()
    with space.db.read() as tx:
        if not tables.is_in_use(tx, space.name):
            raise DoxaError(f"Space {space.name!r} is empty. Check --data and --space. {other_spaces(space)}".rstrip())
        for entry in _entries(tx, space):
            line = msgspec.json.encode(entry) + b"\n"
            digest.update(line)
            out.write(line)
    out.write(msgspec.json.encode({"sha256": digest.hexdigest()}) + b"\n")


def is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_OPENING)) == _OPENING


def restore(space: Space, path: Path) -> None:
    """Fill an unused space, all or nothing. A space that already holds the export is left as it is."""
    version = _checked_format(path, _format(space))
    with space.db.write(space.name) as tx:
        if tables.is_in_use(tx, space.name):
            if not _holds(tx, space, path):
                raise DoxaError(
                    f"The space {space.name!r} already holds other data. Import into a new one with --space."
                )
            return
        epoch = spaces.epoch(tx, space.name)
        tables.clear(tx, space.name)
        for (table, names), group in groupby(_rows(tx, path), lambda pair: pair[0]):
            while batch := [row for _, row in islice(group, _BATCH)]:
                tables.put(tx, space.name, table, names, batch)
        upgrade(tx, space.name, version)
        # The export brings its own epoch, and no process may have cached anything under the new one.
        spaces.bump_epoch(tx, space.name, by=epoch + 1)


def _format(space: Space) -> int:
    return migrations(space.db.dialect)[-1][0]


def _entries(tx: Transaction, space: Space) -> Iterator[object]:
    yield {"doxa_export": _format(space), "space": space.name}
    for table in tables.KEYS:
        yield {"table": table, "columns": list(tables.columns(tx, table))}
        yield from tables.rows(tx, space.name, table)


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from (line.rstrip(b"\r\n") + b"\n" for line in file if line.strip())


def _checked_format(path: Path, latest: int) -> int:
    digest, last = sha256(), b""
    for line in _lines(path):
        digest.update(last)
        last = line
    version = next(_lines(path))[len(_OPENING) :].partition(b",")[0]
    if version.isdigit() and int(version) > latest:
        raise DoxaError(f"{path} has format {int(version)}, and this doxa reads up to {latest}. Upgrade doxa.")
    if digest.hexdigest().encode() not in last:
        raise DoxaError(f"{path} is cut short or was changed, and nothing was imported. Export the space again.")
    return int(version) if version.isdigit() else latest


def _rows(tx: Transaction, path: Path) -> Iterator[tuple[Section, tuple[Any, ...]]]:
    section, binary = ("", tuple[str, ...]()), list[bool]()
    try:
        for entry in map(msgspec.json.decode, _lines(path)):
            if isinstance(entry, list):
                pairs = zip(entry, binary, strict=True)
                yield section, tuple(b64decode(v) if is_bytes and v is not None else v for v, is_bytes in pairs)
            elif entry.get("table") == "sittings":
                # Before format 8, this table said where each thread had stopped.
                section, binary = ("threads", ("thread", "tip", "at")), [False, True, False]
            elif "table" in entry:
                # Only names that the store knows reach a statement.
                known = tables.columns(tx, entry["table"]) if entry["table"] in tables.KEYS else {}
                section, binary = (entry["table"], tuple(entry["columns"])), [known[name] for name in entry["columns"]]
                if not binary:
                    raise KeyError(entry["table"])
    except (KeyError, TypeError, ValueError):
        raise DoxaError(f"{path} is not as `doxa export` writes it, and nothing was imported. Export again.") from None


def _holds(tx: Transaction, space: Space, path: Path) -> bool:
    """A row's first columns name it, and later formats only add columns at the end."""
    compared = {"blocks": 8, "belief_log": 4}
    present = {(name, row[:count]) for name, count in compared.items() for row in tables.rows(tx, space.name, name)}
    return all((name, row[: compared[name]]) in present for (name, _), row in _rows(tx, path) if name in compared)
