"""A predicate's rows, with their ranks and hash indexes."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice
from operator import itemgetter

from doxa.datalog.values import Row

GIVEN = 0
LOST = 1 << 60

_LONGEST_SEARCH = 32


class _Churning(dict[Row, None]):
    """A long bucket that has seen a removal. Lists are smaller and quicker to fill, but slow to remove from."""

    __slots__ = ()

    def append(self, row: Row) -> None:
        self[row] = None

    remove = dict.__delitem__


Index = defaultdict[object, list[Row] | _Churning]


class Relation:
    """`ranks` maps each row to its rank.

    A row that the caller gave has rank GIVEN. Any other row has a derivation whose premises in the same stratum
    all have a smaller rank, so following such derivations never goes round a cycle. During a change, a row that
    has lost that derivation has rank LOST until it is proved again or deleted.
    """

    __slots__ = ("_indexes", "arity", "name", "ranks")

    def __init__(self, name: str, arity: int) -> None:
        self.name = name
        self.arity = arity
        self.ranks: dict[Row, int] = {}
        self._indexes: dict[tuple[int, ...], Index] = {}

    def index(self, columns: tuple[int, ...]) -> Index:
        """Rows by their values in `columns`: built on first use, then kept current. No bucket is empty."""
        if columns not in self._indexes:
            index: Index = defaultdict(list)
            _fill(index, columns, self.ranks)
            self._indexes[columns] = index
        return self._indexes[columns]

    def matching(self, columns: tuple[int, ...], values: Row) -> Collection[Row]:
        if not columns:
            return self.ranks
        return self.index(columns).get(values if len(columns) > 1 else values[0], ())

    def newest(self, count: int) -> list[Row]:
        """The rows that were added last. Joins write straight into `ranks`, and this is how their rows are found."""
        return list(islice(reversed(self.ranks), count))

    def enter(self, rows: Collection[Row]) -> None:
        """Index rows that are new in `ranks`."""
        for columns, index in self._indexes.items():
            _fill(index, columns, rows)

    def delete(self, rows: Collection[Row]) -> None:
        """Remove rows that are there."""
        for row in rows:
            del self.ranks[row]
        for columns, index in self._indexes.items():
            key = itemgetter(*columns)
            for row in rows:
                bucket = index[key(row)]
                if len(bucket) == 1:
                    del index[key(row)]
                    continue
                if len(bucket) > _LONGEST_SEARCH and isinstance(bucket, list):
                    bucket = index[key(row)] = _Churning(dict.fromkeys(bucket))
                bucket.remove(row)

    def reindex(self) -> None:
        """Refill the indexes from `ranks`, in place, since compiled joins hold on to them."""
        for columns, index in self._indexes.items():
            index.clear()
            _fill(index, columns, self.ranks)


def _fill(index: Index, columns: tuple[int, ...], rows: Iterable[Row]) -> None:
    if len(columns) == 1:
        (column,) = columns
        for row in rows:
            index[row[column]].append(row)
    else:
        key = itemgetter(*columns)
        for row in rows:
            index[key(row)].append(row)
