"""Entries by key: what a key, a dotted path or a record's first cell leads to."""

import re
import textwrap
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal

from msgspec.structs import replace

from doxa.errors import DoxaError
from doxa.tables.grids import UNNAMED_INDEX
from doxa.tables.regions import Found
from doxa.tables.source import MAX_DEPTH, KeyedValue

_LONG_LINE = 400
_IDENTIFIER = re.compile(r"(?:^|[\W_])(?i:id|key|sku|code|uuid|guid|isbn|username|login)$|[a-z](?:Id|ID|Key|Code)$")


@dataclass(frozen=True, slots=True)
class Row:
    """One value under a key. `text` is the row as written."""

    key: str
    value: str
    line: int
    text: str


@dataclass(frozen=True, slots=True)
class Verdict:
    """`owner` is the key that holds the value, where the status is `other_key`. `rows` are the asked key's."""

    status: Literal["absent_key", "ok", "other_key", "wrong_value"]
    owner: str | None = None
    rows: tuple[Row, ...] = ()


class KeyIndex:
    def __init__(self, found: Found) -> None:
        self.source, self.regions = found.source, found.regions
        self.entries = [entry for region in found.regions for entry in region.entries]
        # Entries of one key form a chain, which takes a third of the memory of a list for each key.
        self._last: dict[str, int] = {}
        self._previous = array("q")
        for number, entry in enumerate(self.entries):
            key = _canonical(entry.key) if isinstance(entry.key, str) else None
            self._previous.append(-1 if key is None else self._last.get(key, -1))
            if key is not None:
                self._last[key] = number

    def find(self, key: str) -> list[KeyedValue]:
        key = _canonical(key)
        found = self._named(key)
        if ("." in key or "[" in key) and key.count(".") <= MAX_DEPTH * 2:
            found += self._at_path(key)
            found.sort(key=lambda entry: entry.at)
        found = found or self.records.get(key) or self._other_keys.get(key, [])
        return found or (self.find(key.strip()) if key != key.strip() else [])

    def keys(self) -> list[str]:
        return list(self.records or self._last)

    def all_keys(self) -> Iterator[str]:
        """Whatever `find` knows, but for dotted paths."""
        return chain(self._last, self.records, self._other_keys)

    def value(self, entry: KeyedValue) -> str:
        if entry.value is not None:
            return entry.value
        text = self.source.text
        if entry.cells or text.startswith(("{", "["), entry.start):
            return text[entry.start : entry.end].strip()
        margin = text[text.rfind("\n", 0, entry.start) + 1 : entry.start]
        return textwrap.dedent(" " * len(margin) + text[entry.start : entry.end]).strip()

    def cell(self, entry: KeyedValue, column: str) -> str | None:
        """None where the entry has no such column."""
        if not entry.cells:
            inner = self._members.get((id(entry), _canonical(column)))
            return self.value(inner) if inner else None
        places = [n for n, name in enumerate(entry.columns) if name == column] or [
            n for n, name in enumerate(entry.columns) if _loose(name) == _loose(column)
        ]
        if len(places) > 1:
            raise DoxaError(f"{len(places)} columns are named {column!r}. Rename one, or ask for the whole row.")
        if places and any(entry.cells[len(entry.columns) :]):
            raise self.source.error(entry.at, "this row has more cells than the header. Quote cells that need it.")
        return "".join(entry.cells[places[0] : places[0] + 1]) if places else None

    def row(self, key: str, entry: KeyedValue, value: str) -> Row:
        text = self.source.text
        end = entry.end if entry.end > entry.at else self.source.line_end(entry.at)
        left = text.rfind("\n", max(0, entry.at - _LONG_LINE), entry.at) + 1
        right = text.find("\n", end, end + _LONG_LINE)
        # In minified JSON the line is the whole table, so the row is the member alone.
        whole = (left or entry.at < _LONG_LINE) and right >= 0 and not re.search(r"[:=]", text[left : entry.at])
        whole = whole and not re.search(r'"\s*:', text[end:right])
        return Row(
            key, value, self.source.line(entry.at), (text[left:right] if whole else text[entry.at : end]).strip()
        )

    def name(self, entry: KeyedValue) -> str:
        """The shortest key that leads to this entry."""
        if isinstance(entry.key, str) and (entry.cells or len(self._named(_canonical(entry.key))) == 1):
            return entry.key
        return ".".join(str(key) for key in _path(entry))

    def refuse_unread_line(self, key: str) -> None:
        """A line outside every table may look like this key's row. Then the key is not called absent."""
        row = re.compile(rf"""^[ \t|*-]*+["']?{re.escape(key)}["']?(?:[ ]*+[;\t|:=]|,(?! ))""", re.M)
        edges = [0, *(edge for region in self.regions for edge in (region.start, region.end)), len(self.source.text)]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            if line := row.search(self.source.text, start, end):
                problem = f"{key!r} starts this line, which fits no table. Write it like the rest."
                raise self.source.error(line.start(), problem)

    def refuse_other_column(self, key: str) -> None:
        """A cell that singles out its row may be that row's key, whichever column it is in. It is not called absent."""
        for columns, rows in self._grids:
            own = _key_column(columns)
            for place in {row.cells.index(key) for row in rows if key in row.cells[: len(columns)]}:
                cells = [row.cells[place] for row in rows if row.cells[place:] and row.cells[place]]
                is_open = len(columns) > 2 and not _IDENTIFIER.search(columns[own])
                if (is_open or _IDENTIFIER.search(columns[place])) and len(set(cells)) == len(cells):
                    raise DoxaError(
                        f"{key!r} is in column {place + 1} ({columns[place]!r}), but the key column is {own + 1} "
                        f"({columns[own]!r}). Ask by that column, or put the other one first."
                    )

    @cached_property
    def records(self) -> dict[str, list[KeyedValue]]:
        """Objects in a list that share their first field are rows, and that field's value is their key."""
        members: dict[int, list[KeyedValue]] = {}
        for entry in self.entries:
            parent = entry.parent
            if parent and isinstance(parent.key, int) and parent.key >= 0:
                members.setdefault(id(parent), []).append(entry)
        # Writers reorder an object's fields freely, so one that is named as the key comes first wherever it stands.
        ordered = (sorted(fields, key=lambda field: field.key not in ("id", "key")) for fields in members.values())
        rows = [fields for fields in ordered if len(fields) > 1 and fields[0].value]
        shared = Counter(fields[0].key for fields in rows)
        records: dict[str, list[KeyedValue]] = {}
        for fields in rows:
            first, item = fields[0], fields[0].parent
            if item and (shared[first.key] > 1 or first.key == 0):
                cells = tuple(self.value(field) for field in fields)
                columns = tuple(str(field.key) for field in fields)
                value = cells[1] if len(cells) == 2 else None
                record = KeyedValue(cells[0], value, item.at, item.start, item.end, None, cells, columns)
                records.setdefault(_canonical(cells[0]), []).append(record)
        return records

    @cached_property
    def _grids(self) -> list[tuple[tuple[str, ...], list[KeyedValue]]]:
        """All rows of cells, under the first row or the field names that they share."""
        grids = [(r.entries[0].columns, r.entries) for r in self.regions if r.entries and r.entries[0].columns]
        records: dict[tuple[str, ...], list[KeyedValue]] = {}
        for record in chain.from_iterable(self.records.values()):
            records.setdefault(record.columns, []).append(record)
        return [*grids, *records.items()]

    @cached_property
    def _other_keys(self) -> dict[str, list[KeyedValue]]:
        """Keys in a later column, and an INI file's names as `configparser` gives them."""
        found: defaultdict[str, list[KeyedValue]] = defaultdict(list)
        for columns, rows in self._grids:
            if place := _key_column(columns):
                for row in (row for row in rows if row.cells[place:]):
                    value = (
                        row.cells[0] if len(row.cells) == 2 and columns[0].lower() not in UNNAMED_INDEX else row.value
                    )
                    found[_canonical(row.cells[place])].append(replace(row, value=value))
        for region in self.regions:
            for option in region.entries if region.format == "INI" else ():
                if option.parent:
                    name = _canonical(str(option.key).lower())
                    found[name].append(option)
                    found[f"{option.parent.key}.{name}"].append(option)
        return found

    @cached_property
    def _members(self) -> dict[tuple[int, str], KeyedValue]:
        return {(id(entry.parent), _canonical(str(entry.key))): entry for entry in self.entries if entry.parent}

    @cached_property
    def _items(self) -> dict[str, list[KeyedValue]]:
        """The items of all lists, by position."""
        items: dict[str, list[KeyedValue]] = {}
        for entry in self.entries:
            if isinstance(entry.key, int):
                items.setdefault(str(entry.key), []).append(entry)
        return items

    def _named(self, key: str) -> list[KeyedValue]:
        found, number = [], self._last.get(key, -1)
        while number >= 0:
            found.append(self.entries[number])
            number = self._previous[number]
        return found[::-1]

    def _at_path(self, path: str) -> Iterator[KeyedValue]:
        """A path starts at the top. It may name a list's item, as `a.0.b` or `a[0].b`, or all of them, as `a.b`."""
        path = re.sub(r"\[(\d+)\]", r".\1", path).removeprefix(".")
        tails = [path[dot.end() :] for dot in re.finditer(r"\.", path)]
        candidates = [entry for tail in tails for entry in self._named(tail)]
        if tails and tails[-1].isdecimal():
            candidates += self._items.get(tails[-1], ())
        for entry in candidates:
            keys = _path(entry)
            spellings = (keys, [key for key in keys[:-1] if isinstance(key, str)] + keys[-1:])
            if any(_canonical(".".join(map(str, spelling))) == path for spelling in spellings):
                yield entry


def _key_column(columns: tuple[str, ...]) -> int:
    """The first, unless it only numbers the rows, or only a later one is headed as an identifier."""
    named = (place for place, name in enumerate(columns) if _IDENTIFIER.search(name))
    return 1 if columns[0].lower() in UNNAMED_INDEX else next(named, 0)


def _path(entry: KeyedValue | None) -> list[str | int]:
    keys = []
    while entry:
        if entry.key != -1:
            keys.append(entry.key)
        entry = entry.parent
    return keys[::-1]


def _canonical(key: str) -> str:
    return key if key.isascii() else unicodedata.normalize("NFC", key)


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", " ", _canonical(name)).strip().casefold()
