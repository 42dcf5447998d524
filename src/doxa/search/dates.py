"""The days that a query names, and the terms under which a block's own date is indexed."""

import math
import re
from datetime import date, datetime, timedelta
from typing import NamedTuple

from doxa import times
from doxa.errors import DoxaError
from doxa.patterns import deferred

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?P<month>{times.MONTH})\b"
_MONTH_NUMBER, _DAY_NUMBER = "(?P<month>0?[1-9]|1[0-2])", r"(?P<day>0?[1-9]|[12]\d|3[01])"
_DAY = rf"{_DAY_NUMBER}(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_QUARTER = r"Q(?P<quarter>[1-4])\b"
_NO_VERSION = r"(?!\A[\d.?]+\Z)"
# Digits and dots alone may be a version. With no word before it, "6/17" may be a fraction, and "Q2" a name.
_SPELLINGS = [
    deferred(pattern, re.I)
    for pattern in (
        rf"\b{_NO_VERSION}{_YEAR}(?:[-/]|\.(?=\d\d\.\d\d)){_MONTH_NUMBER}[-/.]{_DAY_NUMBER}\b",
        rf"\b{_YEAR}-(?P<month>0[1-9]|1[0-2])\b",
        rf"\b{_NO_VERSION}{_DAY_NUMBER}[-/.]{_MONTH_NUMBER}[-/.]{_YEAR}",
        rf"\b{_MONTH_NUMBER}[-/]{_DAY_NUMBER}[-/]{_YEAR}",
        rf"\b{_DAY}\.?[ -](?:of )?{_MONTH}(?:[,-]? ?{_YEAR})?",
        rf"\b{_MONTH}\.? {_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        rf"\b(?:in|of|during|last|since) (?:early |mid-|late )?{_MONTH}",
        rf"\b{_QUARTER}(?:[ /-]| of ){_YEAR}",
        rf"\b(?P<year>(?:19|20)\d\d)[ /-]?{_QUARTER}",
        rf"\b(?:in|during|since) {_QUARTER}",
        rf"\b(?:on|in|since) (?P<text>{_MONTH_NUMBER}/{_DAY_NUMBER})(?![\w/-]|\.\w)",
        rf"\b(?:on|in|since) (?P<text>{_DAY_NUMBER}/{_MONTH_NUMBER})(?![\w/-]|\.\w)",
        rf"\b(?:in|of|during) {_YEAR}(?![-/.]\d)",
    )
]
# Days back from now: where the period starts, and where it ends.
_RELATIVE = {"today": (0, 0), "yesterday": (1, 1), "this week": (6, 0), "last week": (13, 3), "last month": (60, 15)}
_RELATIVE = {"the day before yesterday": (2, 2), "this morning": (0, 0), "last night": (1, 0)} | _RELATIVE
_NUMBERS = {"a": 1, "a couple of": 2, "couple of": 2, "a few": 3, "few": 3}
_NUMBERS |= {word: number for number, word in enumerate(times.COUNTS) if number}
# A unit's days, and by how many days people miss when they count in it.
_UNITS = {"day": (1, 0), "week": (7, 3), "month": (30, 12), "year": (365, 90)}
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_NUMBERS)})"
_AGO = deferred(rf"\b{_COUNT} (?P<unit>{'|'.join(_UNITS)})s? ago\b")
_THE_LAST = r"\b(?:the |(?=\w+ \d))(?:past|last)"
_PAST = deferred(rf"{_THE_LAST} (?:{_COUNT} )?(?P<unit>{'|'.join(_UNITS)})s?\b(?! of)")
# These count back from this moment, and not by whole days.
_JUST_PAST = deferred(rf"{_THE_LAST} (?:{_COUNT} ?)?(?P<unit>(?:hour|min|minute)s?|(?<=\d)[hdw])\b(?! of)")
_LAST = deferred(rf"\b(?:last|past) (?P<day>{'|'.join(times.WEEKDAYS)}|weekend)\b")
_UP_TO = ("before the end of", "before", "prior to", "until", "till", "through", "to")
_BOUND = deferred(rf"\b(?!(?<=day )before yesterday)(since|after|from|between|and|{'|'.join(_UP_TO)}) ", re.I)
_CALENDAR = deferred(r"(?<!the )\b(?P<which>this|last) (?P<unit>week|month|quarter|year)\b", re.I)
_ON_A_WEEKDAY = deferred(rf"\b[oi]n ({'|'.join(times.WEEKDAYS)})\b", re.I)
# "December 10 to 18" names its month once.
_TO_A_DAY = deferred(rf"\b({_MONTH} \d\d?)(?: (to|and|until) | ?[-–] ?)(\d\d?)(?=\W*\Z)", re.I)
_SHORT_AGO = deferred(r"-?(\d{1,4}) ?(m|min|h|d|w|mo|y)(?:(?:ute|our|ay|eek|nth|ear)s?)?")
_SECONDS = {"min": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "mo": 30 * 86_400, "y": 365 * 86_400}
_YEAR_SECONDS = 366 * 86_400
# People tell of an event in the days after it.
_LAG_DAYS = 7


class Period(NamedTuple):
    first: date
    last: date

    def nearness(self, at: float) -> float:
        day = times.day(at)
        if day < self.first:
            return 0.5 if (self.first - day).days == 1 else 0.0
        late = (day - self.last).days
        return 1.0 if late <= 0 else 0.7 if late <= _LAG_DAYS else 0.0

    def terms(self) -> list[str]:
        days = [self.first + timedelta(n) for n in range((self.last - self.first).days + 1)]
        # The index has the days of UTC, and one of the user's may lie in two of those.
        beside = (times.timestamp(self.first) - 1, times.timestamp(self.last) + 86_401)
        ends = [times.from_timestamp(at).date() for at in beside if self.nearness(at) == 1]
        return sorted({f"@{day:%Y-%m}" if len(days) > 3 else f"@{day}" for day in (*days, *ends)})


def date_terms(at: float) -> list[str]:
    day = times.from_timestamp(at).date().isoformat()
    return ["@" + day[:7], "@" + day]


def period(query: str, now: float, is_strict: bool = False) -> Period | None:
    """A date without a year is the latest such date up to `now`. "31 June" is just words, or strictly an error."""
    today, spelled = times.day(now), next(filter(None, (spelling.search(query) for spelling in _SPELLINGS)), None)
    try:
        if spelled:
            return _named(spelled, today)
        if days_back := _relative(" ".join(query.lower().split()), today):
            return Period(*(today - timedelta(days) for days in days_back))
    except (DoxaError, ValueError, OverflowError):
        if is_strict:
            raise
    return None


def span(query: str, now: float) -> tuple[float, float]:
    """The start and the end of the time that a query names, as in "from May to 3 June"."""
    pieces, since, until = _pieces(query), -math.inf, math.inf
    for number, (bound, words) in enumerate(pieces):
        # A date without a year is the latest before one that follows it with a year.
        dated = (_named_span(later, now) for _, later in pieces[number + 1 :][:1] if re.search(_YEAR, later))
        start, stop = _named_span(words, next((end - 1 for _, end in dated if end < math.inf), now))
        if stop == math.inf:
            continue
        if stop <= since and (bound != "and" or pieces[number - 1][0] == "between"):
            # The end is yet to come.
            start, stop = _named_span(words, now + _YEAR_SECONDS)
        if bound in ("since", "after"):
            since = start if bound == "since" else stop
        elif bound in _UP_TO and (bound not in ("to", "through") or _opens_with_a_time(words)):
            until = start if bound in ("before", "prior to") else stop
        else:
            since, until = (start, stop) if until == math.inf else (min(since, start), max(until, stop))
    return since, until


def ago(length: str, now: float) -> float | None:
    """The moment that "7d" or "12 hours" goes back to."""
    if not (found := _SHORT_AGO.fullmatch(length.lower())):
        return None
    if found[2] == "m":
        raise DoxaError(f"{length} could be minutes or months. Write {found[1]}min or {found[1]}mo.")
    return now - int(found[1]) * _SECONDS[found[2]]


def is_a_time(words: str) -> bool:
    """Whether they name one and nothing else."""
    return bool(words.strip()) and without_the_span(f"in {words}").strip() in ("", "in")


def without_the_span(query: str) -> str:
    return " ".join(without_dates(words) for _, words in _pieces(query))


def _pieces(query: str) -> list[tuple[str, str]]:
    """Cut at each word that may lead to a span's start or end. Each piece comes with that word."""
    head, *rest = _BOUND.split(_TO_A_DAY.sub(lambda days: f"{days[1]} {days[3] or 'to'} {days[4]} {days[2]}", query))
    return [("", head), *((bound.lower(), f"in {words}") for bound, words in zip(rest[::2], rest[1::2], strict=True))]


def _opens_with_a_time(piece: str) -> bool:
    """If not, the word before it belongs to a verb, as in "decide to do in May" or "go through in May"."""
    first = piece.split()[1]
    return first.lower() in ("the", "about", "around") or first not in without_dates(piece).split()


def _named_span(words: str, now: float) -> tuple[float, float]:
    """Who asks for last month's work means the calendar's, where `period` allows for a vague memory."""
    if (said := _JUST_PAST.search(words.lower())) and (start := ago(f"{_count(said)}{said['unit']}", now)):
        return start, now
    today, named = times.day(now), period(words, now, is_strict=True)
    if said := _CALENDAR.search(words):
        unit = said["unit"].lower()
        today = today if said["which"].lower() == "this" else _first_of(unit, today) - timedelta(1)
        spelled = period(_CALENDAR.sub("", words), _start_of(today))
        named = spelled or Period(_first_of(unit, today), today)
    if (said := _ON_A_WEEKDAY.search(words)) and not period(_CALENDAR.sub("", words), now):
        named = Period(*[today - timedelta((today.weekday() - times.WEEKDAYS.index(said[1].lower())) % 7)] * 2)
    return (_start_of(named.first), _start_of(named.last + timedelta(1))) if named else (-math.inf, math.inf)


def _first_of(unit: str, day: date) -> date:
    if unit == "week":
        return day - timedelta(day.weekday())
    months = {"month": 1, "quarter": 3, "year": 12}[unit]
    return day.replace(month=day.month - (day.month - 1) % months, day=1)


def _start_of(day: date) -> float:
    """In the user's time zone."""
    return datetime(day.year, day.month, day.day).timestamp()


def without_dates(query: str) -> str:
    """One that is part of a name, or in quotes, stays."""
    patterns = (*_SPELLINGS, _AGO, _PAST, _JUST_PAST, _LAST, _CALENDAR, _ON_A_WEEKDAY)
    for spelling in (*(one.pattern for one in patterns), *_RELATIVE):
        query = re.sub(rf'(?<![\w/"-]){spelling}(?![\w/-]|\.\w)', " ", query, flags=re.I)
    return query


def _relative(query: str, today: date) -> tuple[int, int] | None:
    """How many days before today a period starts, and how many it ends."""
    if ago := _AGO.search(query):
        days, slack = _length(ago)
        return days + slack, days - slack
    if past := _PAST.search(query):
        return sum(_length(past)), 0
    if last := _LAST.search(query):
        is_weekend = last["day"] == "weekend"
        days = (today.weekday() - times.WEEKDAYS.index("sunday" if is_weekend else last["day"])) % 7 or 7
        return days + is_weekend, days
    return next((days_back for phrase, days_back in _RELATIVE.items() if phrase in query), None)


def _length(span: re.Match[str]) -> tuple[int, int]:
    """The days of a span such as "two weeks", and its slack."""
    days, slack = _UNITS[span["unit"]]
    return _count(span) * days, slack


def _count(span: re.Match[str]) -> int:
    return _NUMBERS.get(span["count"]) or int(span["count"] or 1)


def _named(spelled: re.Match[str], today: date) -> Period:
    parts = spelled.groupdict()
    if name := parts.get("month"):
        month, months = int(name) if name.isdecimal() else _MONTHS.index(name[:3].lower()) + 1, 1
    else:
        month, months = (3 * int(parts["quarter"]) - 2, 3) if "quarter" in parts else (1, 12)
    day = int(parts.get("day") or 1)
    year = int(parts.get("year") or today.year - ((month, day) > (today.month, today.day)))
    times.check_order(text := parts.get("text", spelled[0]))
    first = date(year, month, 1)
    last = (first + timedelta(31 * months)).replace(day=1) - timedelta(1)
    if day > last.day:
        raise DoxaError(f"There is no day {text!r}. The nearest: {last}.")
    return Period(*[first.replace(day=day)] * 2) if parts.get("day") else Period(first, last)
