"""`context` spends its budget where the question says that the answer is."""

from datetime import date, datetime

import pytest

from doxa import Memory
from doxa.search import models
from doxa.search.dates import Period, period

ADVICE = "A kayak trip needs planning: rent the kayak early, check the kayak for cracks, and pack the kayak light."


@pytest.fixture
def memory(monkeypatch):
    monkeypatch.setattr("doxa.search.context.counter", lambda settings: models.upper_bound)
    with Memory(":memory:", embeddings="off") as memory:
        yield memory


@pytest.mark.parametrize(
    ("question", "is_on_the_user"),
    [
        ("Where did my kayak trip go?", True),
        ("Can you suggest a kayak trip?", True),
        ("What did you tell me of a kayak trip?", False),
        ("Remind me of the kayak trip that you described.", False),
    ],
)
def test_question_on_the_user_gets_their_words_before_the_replies_to_them(memory, question, is_on_the_user):
    for day in range(1, 21):
        memory.record(f"{ADVICE} Tip number {day}.", "assistant", f"2025-03-{day:02}", f"t{day}")
    for day in range(1, 7):
        memory.record(f"The kayak trip was on the Loire on day {day}.", "user", f"2025-01-0{day}", "own")

    text = memory.context(question, budget=850)

    assert (text.count("Loire") > text.count("Tip number")) == is_on_the_user
    assert text.count("Tip number") >= 2


def test_question_that_counts_reaches_past_the_one_conversation_that_says_most(memory):
    for number in range(60):
        memory.record(f"The concert was loud, and song {number} of that concert was long.", "Ann", "2025-03-01", "long")
    memory.record("We went to a concert in Oslo with the whole family.", "Ann", "2025-06-01", "short")

    assert "Oslo" in memory.context("How many concerts?", budget=900)
    assert "Oslo" not in memory.context("Which concert?", budget=900)


@pytest.mark.parametrize(
    ("words", "first", "last"),
    [
        ("3 days ago", "03-09", "03-09"),
        ("Two weeks  ago", "02-23", "03-01"),
        ("a couple of days ago", "03-10", "03-10"),
        ("a month ago", "01-29", "02-22"),
        ("last Saturday", "03-08", "03-08"),
        ("last Wednesday", "03-05", "03-05"),
        ("the past weekend", "03-08", "03-09"),
        ("in the past two weeks", "02-23", "03-12"),
    ],
)
def test_days_that_a_question_implies(words, first, last):
    wednesday_noon = datetime.fromisoformat("2025-03-12T12:00Z").timestamp()

    found = period(f"What did I cook {words}?", wednesday_noon)

    assert found == Period(date.fromisoformat(f"2025-{first}"), date.fromisoformat(f"2025-{last}"))


def test_what_was_said_on_the_implied_day_is_found_with_no_word_in_common(memory):
    for week in range(1, 9):
        memory.record(f"I cooked dish number {week}.", "user", f"2025-01-{week:02}", f"t{week}")
    memory.record("The risotto came out well.", "user", "2025-03-08", "saturday")

    assert "risotto" in memory.context("What did I cook last Saturday?", budget=300, at="2025-03-12")
