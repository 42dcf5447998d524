"""The spans of time that a query names."""

from datetime import date, datetime

import pytest

from doxa.search import dates


@pytest.mark.parametrize(
    ("words", "first", "after_the_last"),
    [
        ("between June 1 and June 30", "2026-06-01", "2026-07-01"),
        ("from May to July", "2026-05-01", "2026-08-01"),
        ("from November to January", "2025-11-01", "2026-02-01"),
        ("from June 10 to 12?", "2026-06-10", "2026-06-13"),
        ("on June 17 and June 16", "2026-06-16", "2026-06-18"),
        ("this month", "2026-06-01", "2026-06-19"),
        ("last month", "2026-05-01", "2026-06-01"),
        ("last week", "2026-06-08", "2026-06-15"),
        ("last year", "2025-01-01", "2026-01-01"),
        ("on June 3 last year", "2025-06-03", "2025-06-04"),
        ("on Monday last week", "2026-06-08", "2026-06-09"),
        ("on Thursday, June 4", "2026-06-04", "2026-06-05"),
        ("June 10-12", "2026-06-10", "2026-06-13"),
        ("from 2024 to 2025", "2024-01-01", "2026-01-01"),
        *(
            (f"on {day}", "2026-06-17", "2026-06-18")
            for day in ("2026/06/17", "2026-6-17", "2026.06.17", "17.6.2026", "6/17/2026", "17-Jun-2026", "17. June")
        ),
        *((f"on {day}", "2026-06-17", "2026-06-18") for day in ("6/17", "17/6", "06/17?")),
        ("from 6/15 to 6/17", "2026-06-15", "2026-06-18"),
        ("on 12/24", "2025-12-24", "2025-12-25"),
        ("in Q2", "2026-04-01", "2026-07-01"),
        ("in q4", "2025-10-01", "2026-01-01"),
        *((quarter, "2024-07-01", "2024-10-01") for quarter in ("Q3 2024", "in Q3 of 2024", "2024-Q3", "2024Q3")),
        ("from Q4 to Q1", "2025-10-01", "2026-04-01"),
        ("in 2024", "2024-01-01", "2025-01-01"),
        ("in February 2025", "2025-02-01", "2025-03-01"),
        ("last quarter", "2026-01-01", "2026-04-01"),
        ("on Monday", "2026-06-15", "2026-06-16"),
        ("last night", "2026-06-17", "2026-06-19"),
        ("this morning", "2026-06-18", "2026-06-19"),
        ("last 7 days", "2026-06-11", "2026-06-19"),
        ("the past couple of days", "2026-06-16", "2026-06-19"),
        ("the day before yesterday", "2026-06-16", "2026-06-17"),
        ("from Monday to yesterday", "2026-06-15", "2026-06-18"),
        *((f"April{to}May", "2026-04-01", "2026-06-01") for to in (" to ", " through ", "-", " – ")),
        ("in April-May 2025", "2025-04-01", "2025-06-01"),
        ("May to July", "2026-05-01", "2026-08-01"),
        ("Q4-Q1", "2025-10-01", "2026-04-01"),
        ("May 20 - June 2", "2026-05-20", "2026-06-03"),
        ("3rd of May to June", "2026-05-03", "2026-07-01"),
        ("Monday-Wednesday", "2026-06-15", "2026-06-18"),
        ("last weekend", "2026-06-13", "2026-06-15"),
        ("the weekend before last", "2026-06-06", "2026-06-08"),
        ("the month before last", "2026-04-01", "2026-05-01"),
        *((f"2026-06-01{to}2026-06-15", "2026-06-01", "2026-06-16") for to in (" - ", "..", " to ")),
        ("from May to July last year", "2025-05-01", "2025-08-01"),
        ("last 7d", "2026-06-11", "2026-06-19"),
        ("past two days", "2026-06-16", "2026-06-19"),
        ("3d ago", "2026-06-15", "2026-06-16"),
        ("this afternoon", "2026-06-18", "2026-06-19"),
    ],
)
def test_span_is_the_calendars(words, first, after_the_last):
    thursday = datetime(2026, 6, 18, 12).timestamp()

    since, until = dates.span(words, thursday)

    assert [str(date.fromtimestamp(end)) for end in (since, until)] == [first, after_the_last]
    assert set(dates.without_the_span(words).strip("?, ").split()) <= {"in", "on"}


@pytest.mark.parametrize(
    ("words", "hours"),
    [("the last hour", 1), ("past 24h", 24), ("the last two hours", 2), ("last 30 minutes", 0.5)],
)
def test_short_span_counts_back_from_this_moment(words, hours):
    now = datetime(2026, 6, 18, 12).timestamp()

    assert dates.span(words, now) == (now - hours * 3600, now) and dates.is_a_time(words)


@pytest.mark.parametrize(
    ("words", "most", "least"),
    [("2 hours ago", 180, 60), ("an hour ago", 120, 0), ("2h ago", 180, 60), ("20 mins ago", 35, 5)],
)
def test_moment_some_minutes_or_hours_ago_is_taken_loosely(words, most, least):
    now = datetime(2026, 6, 18, 12).timestamp()

    assert dates.span(words, now) == pytest.approx((now - most * 60, now - least * 60), abs=1)
    assert dates.is_a_time(words)


def test_range_beside_a_topic_favours_all_of_it():
    found = dates.period("retry limit April-May", datetime(2026, 6, 18).timestamp())

    assert found == (date(2026, 4, 1), date(2026, 5, 31))


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        *((f"what did we do {words} weekend?", "last weekend") for words in ("over the", "on the", "at the", "this")),
        ("what happened Monday?", "on Monday"),
        ("what did we do May to July?", "from May to July"),
        ("what did we decide to do in May?", "in May"),
        ("what did I ask you to do yesterday?", "yesterday"),
        ("what did we go through in May?", "in May"),
        ("what did we do up to May?", "until May"),
        ("from March to the end of May", "from March until May"),
        ("before the end of May", "until May"),
        ("prior to May", "before May"),
    ],
)
def test_word_of_a_verb_is_no_end_of_a_span(words, meant):
    now = datetime(2026, 6, 18).timestamp()

    assert dates.span(words, now) == dates.span(meant, now)


@pytest.mark.parametrize(
    "words",
    ["12/15 tests pass", "in 6/17/logs", "the Q2 report", "in Q4_K_M", "april-may.csv", "past 9999 years", "1.1.2024"],
)
def test_fraction_name_or_version_is_no_time(words):
    assert dates.period(words, datetime(2026, 6, 18).timestamp()) is None and dates.without_dates(words) == words


@pytest.mark.parametrize(
    ("length", "hours"),
    [
        ("7d", 168),
        ("-7D", 168),
        ("7 days", 168),
        ("12h", 12),
        ("2w", 336),
        ("1mo", 720),
        ("1y", 8760),
        ("30min", 0.5),
        ("2 hours ago", 2),
        ("two weeks ago", 336),
        ("half an hour ago", 0.5),
    ],
)
def test_length_of_time_goes_back_from_now(length, hours):
    assert dates.ago(length, 1e9) == 1e9 - hours * 3600


def test_part_of_this_month_is_of_this_year_and_a_verb_is_no_month():
    now = datetime(2026, 7, 15).timestamp()

    assert dates.period("in late July", now) == (date(2026, 7, 19), date(2026, 7, 31))
    assert dates.period("returning early may skip the cleanup", now) is None
