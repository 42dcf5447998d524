"""The engine beside clingo's grounding, in the same run: `python -m benchmarks.datalog`.

Times are CPU seconds, so a busy machine disturbs them less. clingo is timed on `ground` alone, after it has parsed
rules and facts. doxa is timed on parsing, compiling, loading the facts and deriving. Each gets its best of five turns.
"""

import gc
import random
import statistics
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass

import clingo

from doxa.cli import collect_seldom
from doxa.datalog import Program

CLOSURE = "path(X,Y) :- edge(X,Y). path(X,Z) :- path(X,Y), edge(Y,Z)."
Facts = dict[str, list[tuple[int, ...]]]


@dataclass(frozen=True)
class Workload:
    name: str
    rules: str
    facts: Facts
    derived: tuple[str, ...]
    clingo_rules: str = ""


def pairs(rng: random.Random, count: int, left: int, right: int) -> list[tuple[int, ...]]:
    return sorted({(rng.randrange(left), rng.randrange(right)) for _ in range(count)})


def chain(nodes: int, start: int = 0) -> list[tuple[int, ...]]:
    return [(node, node + 1) for node in range(start, start + nodes - 1)]


def workloads() -> list[Workload]:
    rng = random.Random(0)
    generation = "sg(X,Y) :- parent(X,P), parent(Y,P). sg(X,Y) :- parent(X,A), sg(A,B), parent(Y,B)."
    points_to = """
        pt(V,O) :- new(V,O).
        pt(V,O) :- assign(V,W), pt(W,O).
        heap(B,O) :- store(V,W), pt(V,B), pt(W,O).
        pt(V,O) :- load(V,W), pt(W,B), heap(B,O)."""
    # 200 modules, each with 200 variables and 40 objects of its own.
    statements = {
        name: [(m * 200 + a, m * 200 + b) for m in range(200) for a, b in pairs(rng, count, 200, right)]
        for name, count, right in (("new", 50, 40), ("assign", 190, 200), ("store", 15, 200), ("load", 15, 200))
    }
    two_hops = "far(X,Z) :- edge(X,Y), edge(Y,Z), NOT edge(X,Z), NOT blocked(Z). "
    ours = "reach(X, count(Z)) :- far(X,Z). load(X, sum(W), max(W)) :- far(X,Z), weight(Z,W). "
    theirs = """reach(X,N) :- source(X), N = #count { Z : far(X,Z) }. source(X) :- far(X,_).
        load(X,S,M) :- source(X), S = #sum { W,Z : far(X,Z), weight(Z,W) }, M = #max { W : far(X,Z), weight(Z,W) }."""
    quiet = "quiet(X) :- weight(X,_), NOT reach(X,_)."
    network = {
        "edge": pairs(rng, 30_000, 6000, 6000),
        "blocked": [(node,) for node in range(0, 6000, 10)],
        "weight": [(node, rng.randrange(100)) for node in range(6000)],
    }
    return [
        Workload("chain closure", CLOSURE, {"edge": chain(700)}, ("path",)),
        Workload("cyclic random-graph closure", CLOSURE, {"edge": pairs(rng, 1500, 500, 500)}, ("path",)),
        Workload("same generation", generation, {"parent": [(n, rng.randrange(n)) for n in range(1, 1300)]}, ("sg",)),
        Workload("points-to", points_to, statements, ("pt", "heap")),
        Workload(
            "negation and aggregates",
            (two_hops + ours + quiet).replace("NOT ", "!"),
            network,
            ("far", "reach", "load", "quiet"),
            (two_hops + theirs + quiet).replace("NOT ", "not "),
        ),
    ]


def timed(action: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    result = action(*arguments)
    seconds = time.process_time() - start
    del result  # Freeing is timed on neither side.
    return seconds


def build(rules: str, facts: Facts) -> Program:
    program = Program(rules)
    program.update(add=facts)
    return program


def size(program: Program, workload: Workload) -> int:
    return sum(len(program.rows(name)) for name in workload.derived)


def ground(workload: Workload) -> tuple[float, int]:
    control = clingo.Control(["--warn=none"])
    facts = (f"{name}({','.join(map(str, row))})." for name, rows in workload.facts.items() for row in rows)
    control.add("base", [], "\n".join([workload.clingo_rules or workload.rules, *facts]))
    seconds = timed(control.ground, [("base", [])])
    atoms = control.symbolic_atoms
    signatures = [(name, arity) for name, arity, _ in atoms.signatures if name in workload.derived]
    return seconds, sum(1 for signature in signatures for _ in atoms.by_signature(*signature))


def small_changes(program: Program, workload: Workload, wanted: int = 100) -> list[float]:
    """Times of random single-fact changes that alter under 0.1% of the derived facts, half of them retractions.

    Small changes stay, so later ones meet the ranks that earlier ones left. A larger one is taken back.
    """
    rng = random.Random(1)
    facts = {name: list(rows) for name, rows in workload.facts.items()}
    limit = size(program, workload) / 1000
    times: list[float] = []
    while len(times) < wanted:
        (name,) = rng.choices(list(facts), [len(rows) for rows in facts.values()])
        rows, retracting = facts[name], len(times) % 2
        row = rng.choice(rows) if retracting else tuple(rng.choice(rows)[c] for c in range(len(rows[0])))
        if workload.name == "points-to" and not retracting:
            row = (row[0], row[0] // 200 * 200 + row[1] % 200)
        if workload.name == "chain closure":
            # Every cut of a plain chain alters more than the limit, so here shortcuts come and go.
            start = rng.randrange(len(workload.facts[name]) - 50)
            row = rng.choice(rows[len(workload.facts[name]) :]) if retracting else (start, start + rng.randint(2, 50))
        if not retracting and row in program.rows(name):
            continue
        change = ({}, {name: [row]}) if retracting else ({name: [row]}, {})
        before = size(program, workload)
        seconds = timed(program.update, *change)
        if abs(size(program, workload) - before) < limit:
            times.append(seconds)
            rows.remove(row) if retracting else rows.append(row)
        else:
            program.update(*reversed(change))
    return sorted(times)


def against_clingo() -> None:
    print("| Program | Derived facts | clingo | doxa | From scratch | Change: median | 95th percentile | Slowest |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    ratios = []
    for workload in workloads():
        runs = [(ground(workload), timed(build, workload.rules, workload.facts)) for _ in range(5)]
        (theirs, expected), ours = min(run[0] for run in runs), min(run[1] for run in runs)
        program = build(workload.rules, workload.facts)
        assert size(program, workload) == expected >= 100_000, (workload.name, size(program, workload), expected)
        times = small_changes(program, workload)
        changes = (f"{t * 1e3:.2f} ms ({theirs / t:,.0f}×)" for t in (statistics.median(times), times[94], times[-1]))
        ratios.append(theirs / ours)
        print(
            f"| {workload.name} | {expected:,} | {theirs * 1e3:.0f} ms | {ours * 1e3:.0f} ms | {ratios[-1]:.1f}× |",
            " | ".join(changes),
            "|",
            flush=True,
        )
    print(f"\nFrom scratch, geometric mean: {statistics.geometric_mean(ratios):.1f}×\n")


def scaling() -> None:
    for chains in (100, 1000):
        program = build(CLOSURE, {"edge": [edge for n in range(chains) for edge in chain(50, n * 100)]})
        rng = random.Random(2)
        queries, changes = [], []
        for start in (rng.randrange(chains) * 100 for _ in range(300)):
            queries.append(timed(program.query, f"path({start + 40}, Y)"))
            edge = {"edge": [(start + 48, start + 49)]}
            changes.append(timed(program.update, {}, edge) + timed(program.update, edge))
        print(
            f"{len(program.rows('path')):,} facts: point query {statistics.median(queries) * 1e6:.0f} µs, "
            f"retracting and restoring an edge {statistics.median(changes) * 1e6:.0f} µs"
        )


def memory() -> None:
    gc.collect()
    tracemalloc.start()
    program = build(CLOSURE, {"edge": chain(2001)})
    facts, built = len(program.rows("path")), tracemalloc.get_traced_memory()[0]
    program.query("path(5, Y)")
    for edge in ((0, 1), (1999, 2000)):
        program.update(remove={"edge": [edge]})
        program.update(add={"edge": [edge]})
    used, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    print(
        f"{facts:,} facts: {built / facts:.0f} bytes a fact when derived, "
        f"{used / facts:.0f} with both indexes after changes, {peak / facts:.0f} at the peak"
    )


if __name__ == "__main__":
    print("With Python's collector as it comes, as in a program that imports doxa:")
    against_clingo()
    print("With the collector as doxa's own commands set it:")
    collect_seldom()
    against_clingo()
    scaling()
    memory()
