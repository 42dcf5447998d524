"""The rows of a thread's tables that a question asks for, or that a reply gets wrong."""

from collections.abc import Callable, Iterable
from itertools import islice

from doxa import tables
from doxa.archive.trails import Trail
from doxa.caches import Cache
from doxa.context.wording import exact_row, rows_under
from doxa.proxy import wording
from doxa.records import Piece
from doxa.space import Space

_TABLES_ASKED, _TABLES_CHECKED, _KEYS = 16, 3, 12
_CACHED_TABLE_CHARS, _CACHED_KEYS = 25_000_000, 10_000_000
# What any entry costs beyond its table.
_LEAST_CHARS, _LEAST_KEYS = 10_000, 200


class TableCache:
    """By block. A parsed table takes ten times the memory of its text, so only a few stay. Their outlines all do."""

    def __init__(self) -> None:
        self.parsed = Cache[tuple[tables.Table | None, int]](_CACHED_TABLE_CHARS, lambda kept: kept[1] + _LEAST_CHARS)
        self.outlines = Cache[tables.Outline](_CACHED_KEYS, lambda outline: len(outline) + _LEAST_KEYS)


class ThreadTables:
    def __init__(self, space: Space, trail: Trail, cache: TableCache) -> None:
        self._space, self._trail, self._cache = space, trail, cache

    def exact_rows(self, question: str) -> list[str]:
        outlines = self._outlines(_TABLES_ASKED)
        # That a key is absent can only be said after a look at every table.
        is_asked = any(outline.may_be_asked_by(question) for outline in outlines.values())
        known = self._tables(b for b, outline in outlines.items() if is_asked or outline.may_hold_a_key_of(question))
        keys = dict.fromkeys(key for _, table in known for key in table.asked(question))
        lines = []
        for key in islice(keys, _KEYS):
            rows = [(block, row) for block, table in known for row in table.rows(key)]
            lines += rows_under(key, rows)
            if not rows:
                lines.append(wording.absent(key, any(table.mentions(key) for _, table in known)))
        return lines

    def misquoted_rows(self, reply: str, read_question: Callable[[], str]) -> list[str]:
        """`read_question` gives the message that the reply answers. It is called only if the thread has a table."""
        outlines = self._outlines(_TABLES_CHECKED)
        question = read_question() if outlines else ""
        known = self._tables(
            b for b, o in outlines.items() if o.may_hold_a_key_of(reply) or o.may_hold_a_key_of(question)
        )
        wrong = [{row.key: row for row in table.misquoted(reply, table.asked(question))} for _, table in known]
        # A value is right if any table has it under that key.
        right = {
            k
            for (_, table), rows in zip(known, wrong, strict=True)
            for found in wrong
            for k in found
            if k not in rows and table.rows(k)
        }
        return [
            exact_row(row, block)
            for (block, _), rows in zip(known, wrong, strict=True)
            for row in rows.values()
            if row.key not in right
        ]

    def _outlines(self, most: int) -> dict[str, tables.Outline]:
        """The thread's tables, newest first. Of one file, only the last read counts."""
        shaped = (p for place in reversed(self._trail.tables) for p in self._trail.nodes[place].pieces if p.shape)
        newest: dict[object, Piece] = {}
        for piece in islice(shaped, 4 * most):
            newest.setdefault((piece.subject, piece.shape) if piece.subject else piece.block, piece)
        return {piece.block: self._outline(piece.block) for piece in islice(newest.values(), most)}

    def _outline(self, block_id: str) -> tables.Outline:
        def make() -> tables.Outline:
            table = self._table(block_id)
            return table.outline() if table else tables.Outline([], set())

        return self._cache.outlines.get_or_make(self._key(block_id), make)

    def _tables(self, block_ids: Iterable[str]) -> list[tuple[str, tables.Table]]:
        return [(block_id, table) for block_id in block_ids if (table := self._table(block_id))]

    def _table(self, block_id: str) -> tables.Table | None:
        def parse() -> tuple[tables.Table | None, int]:
            block = self._space.archive.get(block_id)
            return (tables.parse(block.text), len(block.text)) if block else (None, 0)

        return self._cache.parsed.get_or_make(self._key(block_id), parse)[0]

    def _key(self, block_id: str) -> tuple[str, int, str]:
        return self._space.name, self._trail.epoch, block_id
