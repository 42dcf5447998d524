"""The dates that words and figures stand for."""

import re
from contextlib import suppress
from datetime import date, timedelta
from functools import partial

from doxa.errors import DoxaError
from doxa.times import COUNTS, MONTH, WEEKDAYS, check_order

_pattern = partial(re.compile, flags=re.IGNORECASE)
_NEAR = {"today": 0, "tonight": 0, "tomorrow": 1, "yesterday": -1, "day after tomorrow": 2, "day before yesterday": -2}
_SPAN = rf"(\d{{1,4}}|an?|{'|'.join(COUNTS)}) (day|week|month|year)s?"
_RELATIVE = _pattern(
    rf"(?:the )?(?P<near>{'|'.join(sorted(_NEAR, key=len, reverse=True))})"
    rf"|(?P<which>next|last|this coming|this|coming) (?P<day>{'|'.join(WEEKDAYS)})"
    rf"|(?P<span>in {_SPAN}|{_SPAN} (?:ago|from (?:now|today|tomorrow)))"
    r"|(?P<step>next|last|this) (?P<period>weekend|week|month|year)\b"
)
_TIME_FIRST = _pattern(r"(\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d|noon) (?:on )?(.+)")
_DAY_AND_MONTH = re.compile(r"(1[0-2]|0?[1-9])/(1[0-2]|0?[1-9])")
_NUMERIC_DATE = re.compile(r"(?<![\w./-])(?:(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4})|(\d\d?)/(\d\d?)/(\d\d))(?![\w/-]|\.\d)")
_DAY = (
    rf"(?:(?:(?:next|this|last|every) )?(?:{'|'.join(WEEKDAYS)})s?|mon|tues?|wed|thu(?:rs?)?|fri|today|tomorrow"
    rf"|{MONTH}\.?(?: (?:the )?\d\d?(?:st|nd|rd|th)?)?(?:,? \d{{4}})?"
    rf"|\d\d?(?:st|nd|rd|th)? (?:of )?{MONTH}(?: \d{{4}})?"
    r"|\d\d?(?:st|nd|rd|th)|\d{4}-\d\d-\d\d\S*|\d\d?[./]\d\d?[./]\d{4})"
)
_CLOCK = r"(?:\d\d?(?:[:.]\d\d)? ?[ap]\.?m\.?|\d\d?:\d\d|noon|midnight|half past \w+|\w+ o'clock)(?: (?-i:[A-Z]{2,4}))?"
_DATE = _pattern(
    rf"(?:{_CLOCK} (?:on )?)?{_DAY}(?:,? (?:the )?{_DAY})?"
    rf"(?: morning| afternoon| evening| night)?(?: (?:at )?{_CLOCK})?"
)
_TIME = _pattern(_CLOCK)


def is_date(value: str) -> bool:
    return bool(_RELATIVE.fullmatch(_day_first(value).partition(" at ")[0]) or _DATE.fullmatch(value))


def is_time(value: str) -> bool:
    return bool(_TIME.fullmatch(value))


def dated(value: str, today: date) -> str:
    """The value with its date in ISO form, where that is relative or in figures."""
    if found := _RELATIVE.match(_day_first(value)):
        rest = found.string[found.end() :]
        if not rest or rest.startswith(" "):
            when = _period(found, today) if found["period"] else _resolve(found, today)
            return f"{when}{rest}" if when else value
    return _NUMERIC_DATE.sub(_in_iso_form, value)


def refuse_two_days(value: str) -> None:
    """For a value that is known to be a date. Elsewhere 3/4 is a fraction."""
    if _DAY_AND_MONTH.fullmatch(value):
        check_order(value)


def day_of(text: str, today: date) -> date | None:
    """The past day that follows "since" or "as of"."""
    with suppress(ValueError):
        return date.fromisoformat(dated(f"last {text}" if text.lower() in WEEKDAYS else text, today))
    return None


def _day_first(value: str) -> str:
    found = _TIME_FIRST.fullmatch(value)
    return f"{found[2]} at {found[1]}" if found and _RELATIVE.fullmatch(found[2]) else value


def _period(found: re.Match[str], today: date) -> str | None:
    step, period = {"last": -1, "this": 0, "next": 1}[found["step"].lower()], found["period"].lower()
    if period == "year":
        return str(today.year + step)
    if period == "month":
        year, month = divmod(today.year * 12 + today.month - 1 + step, 12)
        return f"{year:04}-{month + 1:02}"
    with suppress(OverflowError):
        return f"{period} of {today + timedelta(7 * step - today.weekday() + (5 if period == 'weekend' else 0))}"
    return None


def _resolve(found: re.Match[str], today: date) -> date | None:
    with suppress(OverflowError, ValueError):
        if found["near"]:
            return today + timedelta(_NEAR[found["near"].lower()])
        if found["day"]:
            ahead, which = (WEEKDAYS.index(found["day"].lower()) - today.weekday()) % 7, found["which"].lower()
            return today + timedelta(ahead - 7 if which == "last" else ahead or (0 if which == "this" else 7))
        count, unit = re.findall(_SPAN, found["span"].lower())[0]
        number = int(count) if count.isdigit() else COUNTS.index(count) if count in COUNTS else 1
        number *= -1 if found["span"].lower().endswith("ago") else 1
        today += timedelta(found["span"].lower().endswith("tomorrow"))
        if unit in ("day", "week"):
            return today + timedelta(number * (7 if unit == "week" else 1))
        months = today.year * 12 + today.month - 1 + number * (12 if unit == "year" else 1)
        last = date((months + 1) // 12, (months + 1) % 12 + 1, 1) - timedelta(1)
        return last.replace(day=min(today.day, last.day))
    return None


def _in_iso_form(found: re.Match[str]) -> str:
    first, second = int(found[1] or found[5]), int(found[3] or found[6])
    year, readings = int(found[4] or f"20{found[7]}"), set()
    for month, day in ((first, second), (second, first)):
        with suppress(ValueError):
            readings.add(date(year, month, day).isoformat())
    if len(readings) > 1:
        raise DoxaError(f"{found[0]} could be {' or '.join(sorted(readings))}. Write the one that you mean.")
    return readings.pop() if readings else found[0]
