from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doxa import DoxaError
from doxa.datalog import Program, joins, maintenance

CLOSURE = "path(X,Y) :- edge(X,Y). path(X,Z) :- path(X,Y), edge(Y,Z)."


def test_cycle_does_not_keep_itself_alive():
    program = Program(CLOSURE)
    program.update(add={"edge": [(0, 1), (1, 2), (2, 1)]})
    before = program.rows("path")
    program.update(remove={"edge": [(0, 1)]})
    assert program.query("path(0, Y)") == []
    assert program.query("path(1, 1)") == [{}]
    assert before - program.rows("path") == {(0, 1), (0, 2)}


def test_values_compare_by_value_and_only_within_their_kind():
    program = Program("less(A, B) :- v(A), v(B), A < B. days(N) :- N = 2024-03-01 - 2024-02-01.")
    program.update(add={"v": [(9,), (10.5,), ("b",), ("ab",), (date(2024, 1, 2),), ("2024-01-02T01:00+02:00",)]})
    assert program.rows("less") == {(9, 10.5), ("ab", "b"), ("2024-01-02T01:00+02:00", "2024-01-02")}
    assert program.rows("days") == {(29,)}


def test_aggregates_range_over_distinct_bindings_and_an_empty_group_has_no_row():
    program = Program("stats(K, count(I), sum(V), min(V), max(V)) :- item(K, I, V).")
    program.update(add={"item": [("a", 1, 0.1), ("a", 2, 0.1), ("a", 3, 1e20), ("b", 1, 7)]})
    program.update(remove={"item": [("a", 3, 1e20), ("b", 1, 7)]})
    assert program.rows("stats") == {("a", 2, 0.2, 0.1, 0.1)}


def test_now_is_the_time_of_the_update_unless_the_caller_gives_it():
    program = Program("late(X) :- due(X, D), now(T), D < T.")
    program.update(add={"due": [("a", "2001-01-01"), ("b", "2999-01-01")]})
    assert program.rows("late") == {("a",)}
    program.update(add={"now": [("3000-01-01",)]})
    program.update()
    assert len(program.rows("late")) == 2


@pytest.mark.parametrize(
    "rules", ["n(X) :- go(X). n(Y) :- n(X), Y = X + 1.", "n(A) :- m(A,_,_). m(A,B,C) :- go(A), v(B), v(C)."]
)
def test_runaway_rule_hits_a_limit_and_is_rolled_back_whole(rules, monkeypatch):
    monkeypatch.setattr(maintenance, "MAX_ROUNDS", 500)
    monkeypatch.setattr(joins, "MAX_FACTS", 5000)
    program = Program(CLOSURE + rules)
    program.update(add={"edge": [(1, 2), (2, 3)], "v": [(n,) for n in range(100)]})
    with pytest.raises(DoxaError, match="limit"):
        program.update(add={"go": [(0,)], "edge": [(3, 4)]}, remove={"edge": [(1, 2)]})
    assert (len(program.rows("n")), len(program.rows("go")), len(program.rows("path"))) == (0, 0, 3)
    program.update(remove={"edge": [(2, 3)]})
    assert program.query("path(1, Y)") == [{"Y": 2}]


def test_no_rule_text_or_value_reaches_generated_code(monkeypatch):
    sources, factory = [], joins._factory
    monkeypatch.setattr(joins, "_factory", lambda source: sources.append(source) or factory(source))
    program = Program(
        r'marker(Marker, "marker\")") :- marker_in(Marker, 31337), !marker_out("marker"), Marker > 31337.'
    )
    program.update(add={"marker_in": [(40000, 31337)]})
    assert program.query("marker(Marker, Y)") == [{"Marker": 40000, "Y": 'marker")'}]
    assert sources
    assert not any("marker" in source.lower() or "31337" in source for source in sources)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("p(X) :- q(X).\np(X) :- q(X) r(X).", r'line 2, column 14: expected "," or "\."'),
        ('p("a) :- q.', "closing quote"),
        ("p(X, Y) :- q(X).", "variable Y"),
        ("p(X) :- q(X), !r(X, Z).", "variable Z"),
        ("p(X) :- q(X), Y > 1.", "variable Y"),
        ("a(X) :- q(X), !b(X). b(X) :- c(X). c(X) :- a(X).", "a -> b -> c -> a"),
        ("n(count(X)) :- n(X).", "n -> n"),
        ("p(X) :- q(X). p(X) :- q(X, X).", "q takes 1"),
        ("p(X) :- q(X), X = " + "(" * 5000, "at most"),
        ("p(X) :- " + ", ".join(f"q(X, Y{n})" for n in range(30)) + ".", "limit is 18"),
    ],
    ids=range(10),
)
def test_bad_rule_is_refused_with_its_cause(rules, message):
    with pytest.raises(DoxaError, match=message):
        Program(rules)


@pytest.mark.parametrize("rows", [[(1,)], [(1, None)], [(1, float("nan"))], ["ab"], [(1, [2])], 7])
def test_bad_row_is_refused_and_its_batch_changes_nothing(rows):
    program = Program(CLOSURE)
    with pytest.raises(DoxaError):
        program.update(add={"path": [(8, 9)], "edge": rows})
    assert not program.rows("path")


PIECES = [*'(),.!"_XY1+-*<= ', ":-", "p", "q(X)", "q(X,Y)", "count(X)", "p(X) :- ", "2024-01-01", "\\"]


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_read_or_refused_on_one_line(text):
    for attempt in (Program, lambda body: Program(f"q(1). p(X) :- q(X), {body}."), Program("q(1).").query):
        try:
            attempt(text)
        except DoxaError as error:
            assert "\n" not in str(error)
