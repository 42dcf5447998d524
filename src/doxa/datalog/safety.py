"""Brings a rule's body into the plain form that joins are compiled from, and refuses an unsafe one.

In plain form an atom holds only variables and constants, and an equation that defines a variable has that
variable alone on one side. A rule is safe if positive atoms and equations give every variable a value.
"""

from dataclasses import replace
from itertools import count

from doxa.datalog.syntax import Aggregate, Arithmetic, Atom, Comparison, Literal, Term, Variable, variables
from doxa.errors import DoxaError

# Python compiles at most 20 nested loops, and a join needs one for each atom and one for its delta.
MAX_JOINS = 18


def plain(head: Atom, body: tuple[Literal, ...], where: str) -> tuple[Atom, tuple[Literal, ...]]:
    numbers = count()
    equations: list[Literal] = []

    def name_arithmetic(atom: Atom) -> Atom:
        terms = list(atom.terms)
        for place, term in enumerate(terms):
            if isinstance(term, Arithmetic):
                terms[place] = Variable(f"#{next(numbers)}")
                equations.append(Comparison("=", (terms[place], term)))
        return replace(atom, terms=tuple(terms))

    head = name_arithmetic(head)
    literals = [name_arithmetic(literal) if isinstance(literal, Atom) else literal for literal in body] + equations
    positive = [literal for literal in literals if isinstance(literal, Atom) and not literal.negated]
    if len(positive) > MAX_JOINS:
        raise DoxaError(f"{where} joins {len(positive)} atoms, and the limit is {MAX_JOINS}. Split it in two rules.")
    bound = {variable for atom in positive for variable in variables(*atom.terms)}
    _solve_equations(literals, bound)

    needed = [
        variable
        for literal in literals
        for variable in variables(*literal.terms)
        if not (isinstance(literal, Atom) and variable.anonymous)
    ]
    needed += variables(*(term for term in head.terms if not _counts_rows(term)))
    unbound = [variable for variable in needed if variable not in bound]
    if unbound:
        culprit = min(unbound, key=lambda variable: variable.name.startswith("#"))
        raise DoxaError(
            f"{where} is unsafe: nothing gives the variable {culprit} a value. "
            f'Use it in an atom that is not negated, or write "{culprit}" in quotes if it is a name.'
        )
    return head, tuple(literals)


def _counts_rows(term: Term) -> bool:
    return isinstance(term, Aggregate) and term.function == "count" and term.over.anonymous


def _solve_equations(literals: list[Literal], bound: set[Variable]) -> None:
    progress = True
    while progress:
        progress = False
        for place, literal in enumerate(literals):
            if not isinstance(literal, Comparison) or literal.operator != "=":
                continue
            unknown = [variable for variable in variables(*literal.terms) if variable not in bound]
            if len(unknown) == 1 and (value := _isolate(unknown[0], *literal.terms)):
                literals[place] = Comparison("=", (unknown[0], value))
                bound.add(unknown[0])
                progress = True


def _isolate(unknown: Variable, left: Term, right: Term) -> Term | None:
    """What `unknown` equals if `left = right`, where only + and - stand in the way."""
    if unknown not in variables(left):
        left, right = right, left
    if not isinstance(left, Arithmetic):
        return right
    if left.operator == "*":
        return None
    if unknown in variables(left.left):
        return _isolate(unknown, left.left, Arithmetic("-" if left.operator == "+" else "+", right, left.right))
    rest = Arithmetic("-", right, left.left) if left.operator == "+" else Arithmetic("-", left.left, right)
    return _isolate(unknown, left.right, rest)
