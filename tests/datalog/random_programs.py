"""Random stratified programs under random changes, with clingo as the oracle."""

import random
from dataclasses import dataclass

import clingo

from doxa.datalog.engine import Engine
from doxa.datalog.syntax import parse_rules

DOMAIN = range(5)
CLINGO_SIGNS = {"=<": "<=", "\\=": "!="}


@dataclass(frozen=True)
class Predicate:
    name: str
    arity: int
    level: int


def random_rule(rng: random.Random, predicates: list[Predicate]) -> tuple[str, str]:
    """One rule, in doxa's syntax and in clingo's. Only lower levels are negated or aggregated."""
    head = rng.choice([p for p in predicates if p.level > 0])
    lower = [p for p in predicates if p.level < head.level]
    aggregate = head.arity > 0 and rng.random() < 0.2
    usable = lower if aggregate else [p for p in predicates if p.level <= head.level]
    body: list[tuple[str, str]] = []
    bound: list[str] = []
    blanks: list[str] = []

    def value() -> str:
        return rng.choice(bound) if bound and rng.random() < 0.9 else str(rng.choice(DOMAIN))

    def atom(predicate: Predicate, terms: list[str]) -> str:
        return f"{predicate.name}({','.join(terms)})" if terms else predicate.name

    for _ in range(rng.choice([1, 1, 2, 2, 2, 3])):
        predicate = rng.choice(usable)
        ours = [rng.choice("XXYYZZW_" + str(rng.choice(DOMAIN))) for _ in range(predicate.arity)]
        theirs = [f"B{len(body)}{place}" if term == "_" else term for place, term in enumerate(ours)]
        bound += [term for term in ours if term.isalpha()]
        blanks += [term for term in theirs if term.startswith("B")]
        body.append((atom(predicate, ours), atom(predicate, theirs)))
    if rng.random() < 0.25:
        sum_ = f"{value()} {rng.choice('+-*')} {value()}"
        equation = rng.choice([f"N = {sum_}", f"{sum_} = N", f"{value()} = N + 1", f"{value()} = 3 - N"])
        body.append((f"{equation}, N >= 0, N < 7",) * 2)
        bound.append("N")
    if rng.random() < 0.3:
        left, sign, right = value(), rng.choice(["<", "=<", ">", ">=", "=", "\\="]), value()
        body.append((f"{left} {sign} {right}", f"{left} {CLINGO_SIGNS.get(sign, sign)} {right}"))
    while rng.random() < 0.3:
        predicate = rng.choice(lower)
        negated = atom(predicate, [value() if rng.random() < 0.8 else "_" for _ in range(predicate.arity)])
        body.append((f"!{negated}", f"not {negated}"))
    rng.shuffle(body)
    our_body, their_body = (", ".join(side) for side in zip(*body, strict=True))

    terms = [value() for _ in range(head.arity)]
    if not (aggregate and bound):
        return f"{atom(head, terms)} :- {our_body}.", f"{atom(head, terms)} :- {their_body}."
    place, function, over = rng.randrange(head.arity), rng.choice(["count", "sum", "min", "max"]), rng.choice(bound)
    keys = set(terms[:place] + terms[place + 1 :])
    # Inside the aggregate, every variable that is not a group key gets a name of its own.
    local = str.maketrans({name: name + "l" for name in "XYZWNB" if name not in keys})
    element = f"{','.join([over, *sorted({*bound, *blanks})])} : {their_body}".translate(local)
    our_head, their_head = (atom(head, [*terms[:place], t, *terms[place + 1 :]]) for t in (f"{function}({over})", "R"))
    return f"{our_head} :- {our_body}.", f"{their_head} :- {their_body}, R = #{function} {{ {element} }}."


def clingo_model(rules: list[str], facts: set[tuple[str, tuple[int, ...]]]) -> set[tuple[str, tuple[int, ...]]]:
    control = clingo.Control(["--warn=none"])
    stated = (f"{name}({','.join(map(str, row))})." if row else f"{name}." for name, row in facts)
    control.add("base", [], "\n".join([*rules, *stated]))
    control.ground([("base", [])])
    with control.solve(yield_=True) as models:
        symbols = next(iter(models)).symbols(atoms=True)
    return {(symbol.name, tuple(argument.number for argument in symbol.arguments)) for symbol in symbols}


def check_program(seed: int, changes: int = 12) -> int:
    """Assert that the model and the reported delta are right after every change. Returns the facts compared."""
    rng = random.Random(seed)
    predicates = [Predicate(f"e{n}", rng.choice([1, 2, 2]), 0) for n in range(rng.randint(1, 3))]
    for n in range(rng.randint(1, 5)):
        predicates.append(Predicate(f"p{n}", rng.choice([0, 1, 1, 2, 2, 2, 3]), rng.choice([1, 1, 1, 2, 2, 3])))
    engine, rules, facts, model, compared = Engine(), {}, set(), set(), 0

    def random_fact():
        predicate = rng.choice([p for p in predicates if p.level == 0] if rng.random() < 0.9 else predicates)
        return predicate.name, tuple(rng.choice(DOMAIN) for _ in range(predicate.arity))

    def by_name(some):
        return {name: {row for other, row in some if other == name} for name, _ in some}

    def flat(rows):
        return sorted((name, row) for name, some in rows.items() for row in some)

    for step in range(changes):
        texts = [random_rule(rng, predicates) for _ in range(rng.choice([0, 0, 0, 1, 2]) if step else 6)]
        new_rules = {parse_rules(ours)[0]: theirs for ours, theirs in texts}
        old_rules = [rule for rule in rules if rng.random() < 0.04]
        add = {random_fact() for _ in range(rng.randint(0, 3) if step else 16)}
        remove = {*rng.sample(sorted(facts), min(len(facts), rng.randint(0, 3))), random_fact()}
        delta = engine.update(by_name(add), by_name(remove), list(new_rules), old_rules)

        rules = {rule: theirs for rule, theirs in rules.items() if rule not in old_rules} | new_rules
        facts = (facts - remove) | add
        before, model = model, clingo_model(list(rules.values()), facts)
        where = f"seed {seed}, change {step}:\n" + "\n".join(map(str, rules))
        assert flat({name: r.ranks for name, r in engine.relations.items()}) == sorted(model), where
        assert (flat(delta.added), flat(delta.removed)) == (sorted(model - before), sorted(before - model)), where
        compared += len(model)
    return compared
