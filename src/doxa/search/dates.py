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
# The first and the last day of a part of a month. Vague ones overlap.
_PARTS = {"first week of": (1, 7), "second week of": (8, 14), "third week of": (15, 21), "last week of": (22, 31)}
_PARTS |= {"first half of": (1, 15), "second half of": (16, 31), "early": (1, 12), "mid": (10, 21), "late": (19, 31)}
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
        rf"\b(?:in|of|during|since) (?:the )?(?P<part>{'|'.join(_PARTS)})[ -]{_MONTH}(?:,? (?:of )?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        rf"\b(?:in|of|during|last|since) {_MONTH}",
        rf"\b{_QUARTER}(?:[ /-]| of ){_YEAR}",
        rf"\b(?P<year>(?:19|20)\d\d)[ /-]?{_QUARTER}",
        rf"\b(?:in|during|since) {_QUARTER}",
        rf"\b(?:on|in|since) (?P<text>{_MONTH_NUMBER}/{_DAY_NUMBER})(?![\w/-]|\.\w)",
        rf"\b(?:on|in|since) (?P<text>{_DAY_NUMBER}/{_MONTH_NUMBER})(?![\w/-]|\.\w)",
        rf"\b(?:in|of|during) {_YEAR}(?![-/.]\d)",
    )
]
# Days back from now: where the period starts, and where it ends.
_RELATIVE = {"the day before yesterday": (2, 2), "yesterday": (1, 1), "last night": (1, 0), "today|tonight": (0, 0)}
_RELATIVE |= {"this (?:morning|afternoon|evening)": (0, 0), "this week": (6, 0), "last week": (13, 3)}
_RELATIVE |= {"last month": (60, 15)}
_NUMBERS = {"half an": 0.5, "a": 1, "an": 1, "a couple of": 2, "couple of": 2, "a few": 3, "few": 3}
_NUMBERS |= {word: number for number, word in enumerate(times.COUNTS) if number}
# A unit's days, and by how many days people miss when they count in it.
_UNITS = {"mi": (1 / 1440, 1 / 96), "h": (1 / 24, 1 / 24), "d": (1, 0), "w": (7, 3), "mo": (30, 12), "y": (365, 90)}
_COUNT = rf"\d{{1,3}}|\d{{4}}(?! ?y)|(?:{'|'.join(_NUMBERS)})\b"
_UNIT = r"(?:minute|min|hour|hr|day|week|month|year)s?|(?:(?<=\d)|(?<=\d ))(?:mo|[hdwy])"
_LENGTH = rf"(?a:(?:(?P<count>{_COUNT}) ?)?(?P<unit>{_UNIT}))\b"
_AGO = deferred(rf"\b(?={_COUNT}){_LENGTH} ago\b", re.I)
_PAST = deferred(rf"\b(?:the |(?=\w+ (?:{_COUNT}|hour)))(?:past|last) {_LENGTH}(?! of)", re.I)
_WEEKDAY = rf"(?P<day>(?a:{'|'.join(times.WEEKDAYS)}|weekend))\b"
_LAST_WEEKDAY = deferred(rf"\b(?:last|past) {_WEEKDAY}", re.I)
_ON_A_WEEKDAY = deferred(rf"(?<=\w )(?<!about )(?<!about the )(?<!for )(?<!for the ){_WEEKDAY}", re.I)
_CALENDAR = deferred(r"(?<!the )\b(?P<which>this|last) (?P<unit>week|month|quarter|year)\b", re.I)
_BEFORE_LAST = deferred(rf"\bthe (week|month|quarter|year|{_WEEKDAY}) before last\b", re.I)
_UP_TO = ("before the end of", "before", "prior to", "until", "till", "through", "to")
_NO_BOUND = r"(?<=day )before yesterday|before last(?! \w)"
_BOUND = deferred(rf"\b(?!{_NO_BOUND})(since|after|from|between|and|{'|'.join(_UP_TO)}) ", re.I)
# "December 10 to 18" names its month once.
_TO_A_DAY = deferred(rf"\b({_MONTH} \d\d?)(?: (to|and|until) | ?[-–] ?)(\d\d?)(?=\W*\Z)", re.I)
_NAMED_END = rf"(?:\d\d? )?(?:{times.MONTH}|{'|'.join(times.WEEKDAYS)}|Q[1-4])(?: \d{{1,4}})?"
_END = rf"(?:{_NAMED_END}|\d{{4}}-\d\d(?:-\d\d)?)\b"
_RANGE = deferred(rf"(?<![\w/-])({_END})(?: to | ?(?:[-–—]|\.\.) ?)(?={_END}(?![/-]|\.\w))", re.I)
_HAS_A_YEAR = deferred(rf"{_YEAR}|\w (?<!in )last year", re.I)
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
    query = " ".join(query.split())
    try:
        if (ends := _RANGE.search(query)) and math.isfinite(sum(named := span(query[ends.start() :], now))):
            return Period(date.fromtimestamp(named[0]), date.fromtimestamp(named[1] - 1))
        if spelled:
            return _named(spelled, today)
        if days_back := _relative(query, today):
            return Period(*(times.day(now - days * 86_400) for days in days_back))
    except (DoxaError, ValueError, OverflowError):
        if is_strict:
            raise
    return None


def span(query: str, now: float) -> tuple[float, float]:
    """The start and the end of the time that a query names, as in "from May to 3 June"."""
    pieces, since, until = _pieces(query), -math.inf, math.inf
    for number, (bound, words) in enumerate(pieces):
        # A date without a year is the latest before one that follows it with a year.
        dated = (_named_span(later, now) for _, later in pieces[number + 1 :][:1] if _HAS_A_YEAR.search(later))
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
    """The moment that "7d", "12 hours" or "2 weeks ago" goes back to."""
    if found := re.fullmatch(r"-?(\d+) ?m", length, re.I):
        raise DoxaError(f"{length} could be minutes or months. Write {found[1]}min or {found[1]}mo.")
    found = _AGO.fullmatch(f"{length.lower().removeprefix('-').removesuffix(' ago')} ago")
    return now - sum(_counted_back(found)) / 2 * 86_400 if found else None


def is_a_time(words: str) -> bool:
    """Whether they name one and nothing else."""
    return bool(words.strip()) and set(without_the_span(f"in {words}").split()) <= {"in"}


def without_the_span(query: str) -> str:
    return " ".join(without_dates(words) for _, words in _pieces(query))


def _pieces(query: str) -> list[tuple[str, str]]:
    """Cut at each word that may lead to a span's start or end. Each piece comes with that word."""
    query = _TO_A_DAY.sub(lambda days: f"{days[1]} {days[3] or 'to'} {days[4]} {days[2]}", query)
    head, *rest = _BOUND.split(_RANGE.sub(r"\1 to ", query))
    if rest and rest[0].lower() in _UP_TO and without_dates(head) == head:
        # Alone, "May" or "Q2" may be a name. In "May to July" it is none.
        head = re.sub(r"\b(?=\w+ \Z)", "in ", head)
    return [("", head), *((bound.lower(), f"in {words}") for bound, words in zip(rest[::2], rest[1::2], strict=True))]


def _opens_with_a_time(piece: str) -> bool:
    """If not, the word before it belongs to a verb, as in "decide to do in May" or "go through in May"."""
    first = piece.split()[1]
    return first.lower() in ("the", "about", "around") or first not in without_dates(piece).split()


def _named_span(words: str, now: float) -> tuple[float, float]:
    """Who asks for last month's work means the calendar's, where `period` allows for a vague memory."""
    if said := _BEFORE_LAST.search(words):
        return _named_span(last := f"last {said[1]}", _named_span(last, now)[0])
    # Hours and minutes count back from this moment, and not by whole days.
    if (said := _AGO.search(words) or _PAST.search(words)) and said["unit"].lower().startswith(("h", "mi")):
        most, least = _counted_back(said)
        return now - most * 86_400, now - max(least, 0) * 86_400
    today, named = times.day(now), period(words, now, is_strict=True)
    if said := _CALENDAR.search(words):
        unit = said["unit"].lower()
        today = today if said["which"].lower() == "this" else _first_of(unit, today) - timedelta(1)
        spelled = period(_CALENDAR.sub("", words), _start_of(today))
        named = spelled or Period(_first_of(unit, today), today)
    if (said := _ON_A_WEEKDAY.search(words)) and not period(_CALENDAR.sub("", words), now):
        named = Period(*(today - timedelta(days) for days in _back_to(said["day"], today)))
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
    patterns = (*_SPELLINGS, _BEFORE_LAST, _AGO, _PAST, _LAST_WEEKDAY, _CALENDAR, _ON_A_WEEKDAY)
    for spelling in (*(one.pattern for one in patterns), *_RELATIVE):
        query = re.sub(rf'(?<![\w/"-])(?:{spelling})(?![\w/-]|\.\w)', " ", query, flags=re.I)
    return query


def _relative(query: str, today: date) -> tuple[float, float] | None:
    """How many days before today a period starts, and how many it ends."""
    if said := _AGO.search(query) or _PAST.search(query):
        return _counted_back(said)
    if said := _LAST_WEEKDAY.search(query):
        most, least = _back_to(said["day"], today)
        return (most, least) if least > 0 else (most + 7, least + 7)
    return next((days for phrase, days in _RELATIVE.items() if re.search(rf"\b(?:{phrase})\b", query, re.I)), None)


def _back_to(weekday: str, today: date) -> tuple[int, int]:
    """The latest such day, or weekend, which may not be over yet."""
    is_weekend = weekday.lower() == "weekend"
    days = (today.weekday() - times.WEEKDAYS.index("saturday" if is_weekend else weekday.lower())) % 7
    return days, days - is_weekend


def _counted_back(said: re.Match[str]) -> tuple[float, float]:
    """How many days back "two weeks ago" or "the last two weeks" may start, and how many it ends."""
    unit, slack = next(_UNITS[unit] for unit in _UNITS if said["unit"].lower().startswith(unit))
    days = unit * (_NUMBERS.get(count := (said["count"] or "a").lower()) or int(count))
    return (days + slack, days - slack) if said[0].lower().endswith("ago") else (days + int(slack), 0)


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
    if days := (day, day) if parts.get("day") else _PARTS.get(parts.get("part", "").lower()):
        return Period(*(first.replace(day=min(one, last.day)) for one in days))
    return Period(first, last)
