"""Strata, each complete before it is negated or aggregated, and one change carried through them from the lowest up.

In each stratum a change has three phases:

1. *Doubt.* A row that lost a derivation looks for another from rows of smaller rank. Doubts are settled in order
   of rank, so those rows are already settled. A row that finds none is lost, and what it derived is doubted.
2. *Revive.* A lost row with any derivation from rows that are not lost gets a new, higher rank. The rest go.
3. *Grow.* New rows are derived semi-naively, a set at a time.

Just before rows are deleted, and once rows are added under a negation, the derivations that this breaks are noted
as doubts for the strata above. So no stratum ever needs the old state of another.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from heapq import heappop, heappush
from itertools import filterfalse, repeat

from msgspec import Struct

from doxa.datalog import joins
from doxa.datalog.clauses import Clause, Fold
from doxa.datalog.joins import GIVEN, LOST, Relation
from doxa.datalog.values import Row
from doxa.errors import DoxaError

Reader = tuple[Clause, int]

# Only recursion through arithmetic can invent values for ever, so only it is held to these two.
MAX_ROUNDS = 200_000
MAX_COMPUTED = 2_000_000

Rows = dict[Relation, set[Row]]
# Each is a set or a dict. A dict keeps the caller's order, and rows that are made together lie together in memory.
Given = Mapping[Relation, Collection[Row]]
Reached = defaultdict[Relation, dict[Row, int]]


class Stratum(Struct, frozen=True, eq=False):
    """Relations that depend on each other, and what defines them. `loops` are the atoms that close the cycle."""

    relations: tuple[Relation, ...]
    clauses: tuple[Clause, ...] = ()
    fold: Fold | None = None
    inputs: frozenset[Relation] = frozenset()
    loops: tuple[tuple[Clause, int, Relation], ...] = ()
    recursive: frozenset[str] = frozenset()


class Strata:
    """The strata of a set of clauses and folds, lowest first, and who reads each relation from a higher one."""

    def __init__(self, lowered: Iterable[Clause | Fold]) -> None:
        self.clauses: defaultdict[Relation, list[Clause]] = defaultdict(list)
        self.folds: dict[Relation, Fold] = {}
        # relation -> what it reads -> whether that must be complete first
        needs: defaultdict[Relation, dict[Relation, bool]] = defaultdict(dict)
        for clause in lowered:
            if isinstance(clause, Fold):
                self.folds[clause.target] = clause
                needs[clause.target][clause.source] = True
                continue
            self.clauses[clause.head].append(clause)
            reads = needs[clause.head]
            for _, relation, negated in clause.atoms:
                reads[relation] = reads.get(relation, False) or negated

        self.order = [self._stratum(component, needs) for component in _components(needs)]
        self.home = {relation: stratum for stratum in self.order for relation in stratum.relations}
        self.readers: defaultdict[tuple[Relation, bool], list[Reader]] = defaultdict(list)
        for head, clauses in self.clauses.items():
            for clause in clauses:
                for place, relation, negated in clause.atoms:
                    if self.home[relation] is not self.home[head]:
                        self.readers[relation, negated].append((clause, place))

    def _stratum(self, component: list[Relation], needs: Mapping[Relation, dict[Relation, bool]]) -> Stratum:
        members = set(component)
        for relation in component:
            for other, strict in needs[relation].items():
                if strict and other in members:
                    raise _unstratifiable(relation, other, needs)
        clauses = tuple(clause for relation in component for clause in self.clauses.get(relation, ()))
        loops = tuple((c, place, relation) for c in clauses for place, relation, _ in c.atoms if relation in members)
        inputs = frozenset(other for relation in component for other in needs[relation]) - members
        recursive = frozenset(relation.name for relation in component if loops)
        return Stratum(tuple(component), clauses, self.folds.get(component[0]), inputs, loops, recursive)


def _components(needs: defaultdict[Relation, dict[Relation, bool]]) -> Iterator[list[Relation]]:
    """Tarjan's strongly connected components, without recursion. Each comes after all that it reads."""
    low: dict[Relation, int] = {}
    finished: set[Relation] = set()
    open_: list[Relation] = []
    for root in list(needs):
        if root in low:
            continue
        low[root] = 0
        open_.append(root)
        path = [(root, 0, iter(needs[root]))]
        while path:
            relation, place, others = path[-1]
            other = next((other for other in others if other not in low), None)
            if other is not None:
                low[other] = len(open_)
                path.append((other, len(open_), iter(needs[other])))
                open_.append(other)
                continue
            path.pop()
            low[relation] = min([place, *(low[other] for other in needs[relation] if other not in finished)])
            if low[relation] == place:
                component, open_[place:] = open_[place:], []
                finished.update(component)
                yield component


def _unstratifiable(head: Relation, start: Relation, needs: Mapping[Relation, dict[Relation, bool]]) -> DoxaError:
    paths, queue = {start: [head, start]}, deque([start])
    while head not in paths:
        relation = queue.popleft()
        for other in needs[relation]:
            if other not in paths:
                paths[other] = [*paths[relation], other]
                queue.append(other)
    names = [relation.name for relation in paths[head][:-1] if "#" not in relation.name]
    return DoxaError(
        f"the rules cannot be stratified: the cycle {' -> '.join([*names, names[0]])} goes through a negation "
        "or an aggregate. Define what is negated or aggregated without the rule's own head."
    )


class Maintenance:
    """Afterwards `added` and `removed` hold the net change, and `shaken` every relation that lost a derivation."""

    def __init__(self, strata: Strata, clock: Iterator[int], fresh: Collection[Clause | Fold]) -> None:
        self.added: dict[Relation, list[Row]] = {}
        self.removed: Rows = {}
        self.shaken: set[Relation] = set()
        self._strata = strata
        self._clock = clock
        self._fresh = fresh
        self._doubts: Reached = defaultdict(dict)
        self._old_ranks: defaultdict[Relation, dict[Row, int]] = defaultdict(dict)
        # How many rows each relation had when it began to grow. All later ones are new.
        self._sizes: dict[Relation, int] = {}
        self._derived = 0

    def run(self, add: Given, remove: Given, dropped: Iterable[Clause], merged: Collection[Stratum]) -> None:
        for clause in dropped:
            clause.reach(None, [()], self._doubts[clause.head])
        touched = add.keys() | remove.keys()
        loose = [
            Stratum((relation,)) for relation in touched | self._doubts.keys() if relation not in self._strata.home
        ]
        for stratum in (*loose, *self._strata.order):
            if self._fresh or self._is_affected(stratum, touched):
                self._maintain(stratum, add, remove, rerank=stratum in merged)

    def undo(self) -> None:
        """Put back every row and rank, wherever `run` was interrupted."""
        for relation in self._sizes.keys() | self._old_ranks.keys():
            for _ in range(self._growth(relation)):
                relation.ranks.popitem()
            relation.ranks.update(self._old_ranks[relation])
            relation.reindex()

    def _growth(self, relation: Relation) -> int:
        return len(relation.ranks) - self._sizes.get(relation, len(relation.ranks))

    def _is_affected(self, stratum: Stratum, touched: set[Relation]) -> bool:
        return not (
            touched.isdisjoint(stratum.relations)
            and self._doubts.keys().isdisjoint(stratum.relations)
            and stratum.inputs.isdisjoint(self.added)
            and stratum.inputs.isdisjoint(self.removed)
        )

    def _maintain(self, stratum: Stratum, add: Given, remove: Given, *, rerank: bool) -> None:
        if fold := stratum.fold:
            came = fold.source.ranks if fold in self._fresh else self.added.get(fold.source, ())
            went = () if fold in self._fresh else self.removed.get(fold.source, ())
            gained, gone = fold.changes(came, went)
            add, remove = {fold.target: gained}, {fold.target: gone}
            self.shaken.update([fold.target] if went else ())

        lost: Rows = {}
        given: dict[Relation, list[Row]] = {}
        for relation in stratum.relations:
            ranks, wanted = relation.ranks, add.get(relation, ())
            given[relation] = list(filterfalse(ranks.__contains__, wanted))
            if len(given[relation]) < len(wanted):
                self._rank(relation, set(filter(ranks.__contains__, wanted)), GIVEN)
            lost[relation] = {row for row in remove.get(relation, ()) if ranks.get(row) == GIVEN and row not in wanted}
            if rerank:
                # Ranks say nothing across strata, so strata that a new rule joins are ranked afresh.
                lost[relation].update(row for row, rank in ranks.items() if rank != GIVEN)
            self._rank(relation, lost[relation], LOST)

        self._doubt(stratum, lost)
        self._revive(stratum, lost)
        for relation, rows in lost.items():
            if rows:
                self._note_doubts(relation, rows, negated=False)
                relation.delete(rows)
        self._grow(stratum, given)

        for relation, rows in lost.items():
            inserted = relation.newest(self._growth(relation))
            if added := [row for row in inserted if row not in rows] if rows else inserted:
                self.added[relation] = added
                self._note_doubts(relation, added, negated=True)
            if removed := rows.difference(inserted) if rows else rows:
                self.removed[relation] = removed
                self.shaken.add(relation)

    def _doubt(self, stratum: Stratum, lost: Rows) -> None:
        waiting: dict[int, Rows] = {}
        queue: list[int] = []

        def enqueue(doubts: Mapping[Relation, Iterable[Row]], above: int) -> None:
            for relation, rows in doubts.items():
                rank_of = relation.ranks.get
                for row in rows:
                    if above < (rank := rank_of(row, LOST)) < LOST:
                        if rank not in waiting:
                            waiting[rank] = defaultdict(set)
                            heappush(queue, rank)
                        waiting[rank][relation].add(row)

        doubts = {relation: some for relation in stratum.relations if (some := self._doubts.pop(relation, None))}
        self.shaken.update(doubts, (relation for relation, rows in lost.items() if rows))
        enqueue(doubts, GIVEN)
        enqueue(self._consequences(stratum, lost), GIVEN)
        while queue:
            rank = heappop(queue)
            batch = waiting.pop(rank)
            for relation, rows in batch.items():
                batch[relation] = unproved = self._unproved(stratum, relation, rows, rank)
                self._rank(relation, unproved, LOST)
                lost[relation] |= unproved
            enqueue(self._consequences(stratum, batch), rank)

    def _revive(self, stratum: Stratum, lost: Rows) -> None:
        hopeful = lost
        while stratum.clauses and any(hopeful.values()):
            revived = {r: rows - self._unproved(stratum, r, rows, LOST) for r, rows in hopeful.items()}
            rank = next(self._clock)
            for relation, rows in revived.items():
                relation.ranks.update(dict.fromkeys(rows, rank))
                lost[relation] -= rows
            if not any(lost.values()):
                break
            hopeful = {r: lost[r].intersection(rows) for r, rows in self._consequences(stratum, revived).items()}

    def _grow(self, stratum: Stratum, delta: dict[Relation, list[Row]]) -> None:
        """`delta` starts as the rows that the caller gave."""
        for relation, rows in delta.items():
            self._sizes[relation] = len(relation.ranks)
            relation.ranks.update(zip(rows, repeat(GIVEN)))
            relation.enter(rows)
        for clause in stratum.clauses:
            for start, inputs in self._triggers(stratum, clause):
                delta[clause.head] += self._derive(clause, start, inputs)

        computing = next((clause for clause, _, _ in stratum.loops if clause.computes), None)
        rounds, derived_before = 0, self._derived
        while stratum.loops and any(delta.values()):
            last, delta = delta, {relation: [] for relation in delta}
            for clause, place, relation in stratum.loops:
                if last[relation]:
                    delta[clause.head] += self._derive(clause, place, last[relation])
            rounds += 1
            if computing and (rounds > MAX_ROUNDS or self._derived - derived_before > MAX_COMPUTED):
                raise DoxaError(
                    f"the rule for {computing.head.name} is still deriving at the limit of {MAX_ROUNDS:,} rounds or "
                    f"{MAX_COMPUTED:,} facts, so nothing was changed. Bound it with a comparison, such as N < 100."
                )

    def _triggers(self, stratum: Stratum, clause: Clause) -> list[tuple[int | None, Iterable[Row]]]:
        """The changes in lower strata that may let the clause derive more, each with the literal that it feeds."""
        if any(relation in stratum.relations and not self._sizes[relation] for _, relation, _ in clause.atoms):
            # Each derivation needs a row that is new, and the rounds that follow join every new row.
            return []
        triggers: list[tuple[int | None, Iterable[Row]]] = []
        all_new = clause in self._fresh
        for place, relation, negated in clause.atoms:
            if relation in stratum.inputs and (rows := (self.removed if negated else self.added).get(relation)):
                triggers.append((place, rows))
                all_new |= not negated and len(rows) == len(relation.ranks)
        return [(None, [()])] if all_new else triggers

    def _derive(self, clause: Clause, place: int | None, rows: Iterable[Row]) -> list[Row]:
        head, size = clause.head, len(clause.head.ranks)
        clause.grow(place, rows, next(self._clock))
        new = head.newest(len(head.ranks) - size)
        head.enter(new)
        self._derived += len(new)
        if self._derived > joins.MAX_FACTS:
            joins.too_many_facts()
        return new

    @staticmethod
    def _consequences(stratum: Stratum, delta: Rows) -> Reached:
        reached: Reached = defaultdict(dict)
        for clause, place, relation in stratum.loops:
            if rows := delta.get(relation):
                clause.reach(place, rows, reached[clause.head])
        return reached

    def _unproved(self, stratum: Stratum, relation: Relation, rows: set[Row], rank: int) -> set[Row]:
        for clause in self._strata.clauses.get(relation, ()):
            if rows:
                check = clause.check(stratum.recursive)
                rows = {row for row in rows if not check(row, rank)}
        return rows

    def _note_doubts(self, relation: Relation, rows: Iterable[Row], *, negated: bool) -> None:
        for clause, place in self._strata.readers.get((relation, negated), ()):
            if clause.head.ranks:
                clause.reach(place, rows, self._doubts[clause.head])

    def _rank(self, relation: Relation, rows: set[Row], rank: int) -> None:
        if rows:
            old, ranks = self._old_ranks[relation], relation.ranks
            for row in rows:
                old.setdefault(row, ranks[row])
                ranks[row] = rank
