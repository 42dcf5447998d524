"""What can be a value, what kind it is, and the dates that words stand for."""

import re
from calendar import month_name
from contextlib import suppress
from datetime import date, timedelta
from typing import Literal

from doxa.errors import DoxaError
from doxa.language.words import AUXILIARIES, CONJUNCTIONS, PREPOSITIONS, PRONOUNS, fold, listed, pattern

Kind = Literal["date", "time", "number", "address", "code", "word"]

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NEAR = {"today": 0, "tonight": 0, "tomorrow": 1, "yesterday": -1, "day after tomorrow": 2, "day before yesterday": -2}
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)"
)
_SPAN = rf"(\d{{1,4}}|an?|{'|'.join(_COUNTS)}) (day|week|month|year)s?"
_RELATIVE = pattern(
    rf"(?:the )?(?P<near>{'|'.join(sorted(_NEAR, key=len, reverse=True))})"
    rf"|(?P<which>next|last|this coming|this|coming) (?P<day>{'|'.join(_DAYS)})"
    rf"|(?P<span>in {_SPAN}|{_SPAN} (?:ago|from (?:now|today|tomorrow)))"
    r"|(?P<step>next|last|this) (?P<period>weekend|week|month|year)\b"
)
_TIME_FIRST = pattern(r"(\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d|noon) (?:on )?(.+)")
_DAY_AND_MONTH = re.compile(r"(1[0-2]|0?[1-9])/(1[0-2]|0?[1-9])")
_NUMERIC_DATE = re.compile(r"(?<![\w./-])(?:(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4})|(\d\d?)/(\d\d?)/(\d\d))(?![\w/-]|\.\d)")
_KINDS: list[tuple[Kind, re.Pattern[str]]] = [
    ("address", pattern(r"://|@|^[~.]?/|^\d+(?:\.\d+){3}")),
    (
        "date",
        pattern(
            rf"\b(?:{'|'.join(_DAYS)})s?\b|^(?:mon|tues?|wed|thu(?:rs?)?|fri|sat|sun|{MONTH})$|\b{MONTH}\.? \d"
            rf"|\d\w* (?:of )?{MONTH}\b"
            r"|^\d{4}-\d\d-\d\d|^\d\d?[./]\d\d?[./]\d{4}|^\d\d?(?:st|nd|rd|th)$|^(?:next|this|last) (?:week|month|year)"
        ),
    ),
    ("time", pattern(r"^\d\d?(?:[:.]\d\d)? ?[ap]\.?m\b|^\d\d?:\d\d\b|^(?:noon|midnight|half past)|o'clock")),
    (
        "number",
        pattern(rf"^[-+$€£#~]?\d|^(?:{'|'.join(_COUNTS)}|\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)\b"),
    ),
    ("code", pattern(r"\d|\w[-_./]\w")),
]

# Words that pass judgement or make conversation.
_REMARKS = listed(
    """wrong right correct incorrect fine good great bad nice ok okay better best worse worst perfect awful terrible
    lovely cool awesome amazing weird odd strange funny silly stupid annoying confusing interesting important useful
    useless handy easy hard tricky difficult risky dangerous safe possible impossible necessary unnecessary needed sure
    unsure unclear obvious same different unchanged outdated obsolete mistake error typo mess pain problem idea option
    joke thanks thank thx please yes yeah yep no nope nah sorry oops wait hmm hi hello hey bye lol haha nevermind never
    always too very so quite pretty really just still already also almost maybe probably perhaps definitely back again
    now later soon enough done changed changing updated moved settled decided gone over going getting coming working
    staying looking more less much all any some such let lets go keep leave stop forget ignore undo revert continue
    carry hold hang come see look check tell give take make try help agreed exactly indeed alright well anyway whatever
    kidding tired busy hungry happy sad glad beautiful fun boring worth fair work previous earlier original former old
    new first last other another quick happen sense way worries idea clue need rush longer wow dear man boy god gosh
    geez jeez whoa yikes ouch huh what nothing cheers morning goodbye night sec second minute moment sweet neat gotcha
    roger crap shit damn dang call congrats lunch brb afk change correction edit update value reverted undone restored
    rolled noted understood got sounds looks seems my your our his their its one's seriously honestly literally
    totally absolutely obviously certainly basically clearly sadly unfortunately luckily hopefully autocorrect delayed
    postponed rescheduled send"""
)
# Words for how a thing is doing. They are values of a status, but say nothing of what a host or a port is.
_CONDITIONS = listed(
    """broken down up slow fast flaky stable unstable ready late early missing unknown unreachable blocked offline
    online dead alive healthy final fixed confirmed locked set busy full empty correct expensive cheap long short
    documented"""
)
_NEVER_INSIDE = (PRONOUNS | AUXILIARIES | CONJUNCTIONS) - {"and", "us", "it"}
_MOST_WORDS = 8


def kind_of(value: str) -> Kind:
    if _RELATIVE.match(_day_first(value)):
        return "date"
    return next((kind for kind, form in _KINDS if form.search(value)), "word")


def is_condition(value: str) -> bool:
    return value.split()[0] in _CONDITIONS


def is_value(text: str) -> bool:
    """Whether words name a thing, rather than remark on one or run on into another clause."""
    words = text.split()
    if (
        not words
        or len(words) > _MOST_WORDS
        or "->" in words
        or not any(character.isalnum() or character >= "\ue000" for character in text)
    ):
        return False
    # A capital makes a name of a common word: New York, Go, Will.
    is_name = words[0][0].isupper() and words[0] != "I" and (len(words) == 1 or not words[1].islower())
    first = words[0].lower()
    if words[0] in ("not", "never"):
        return False
    if first in PRONOUNS and words[0] not in ("US", "IT") and kind_of(text) != "date":
        return False
    if (
        first in ("new", "first", "last", "old", "back")
        and len(words) > 1
        and words[1] not in _REMARKS | {"one", "value"}
    ):
        return words[1] not in PREPOSITIONS and _NEVER_INSIDE.isdisjoint(words) and first != "back"
    if not is_name and first in _REMARKS | PREPOSITIONS | CONJUNCTIONS | AUXILIARIES and kind_of(text) != "date":
        return text in ("on", "off", "up", "go")
    if (
        len(words) > 1
        and re.fullmatch(r"[a-z]{3,}(?:ing|ed|ly)", words[0])
        and words[1] in _REMARKS | PREPOSITIONS | {"the", "a"}
    ):
        return False
    return _NEVER_INSIDE.isdisjoint(words[1:]) and words[-1] not in PREPOSITIONS | {"one's", "it", "back"}


def is_remark(text: str) -> bool:
    return fold(text).partition(" ")[0] in _REMARKS


def dated(value: str, today: date) -> str:
    """The value with its date in ISO form, where that is relative or in figures."""
    if found := _RELATIVE.match(_day_first(value)):
        rest = found.string[found.end() :]
        if not rest or rest.startswith(" "):
            when = _period(found, today) if found["period"] else _resolve(found, today)
            return f"{when}{rest}" if when else value
    return _NUMERIC_DATE.sub(_in_iso_form, value)


def lies_behind(value: str) -> bool:
    return bool(_RELATIVE.fullmatch(value) and re.search(r"(?i)yesterday|^last | ago$", value))


def refuse_two_days(value: str) -> None:
    """For a value that is known to be a date. Elsewhere 3/4 is a fraction."""
    if (found := _DAY_AND_MONTH.fullmatch(value)) and (first := int(found[1])) != (second := int(found[2])):
        readings = f"{month_name[first]} {second} or {month_name[second]} {first}"
        raise DoxaError(f"{value} could be {readings}. Write the one that you mean.")


def day_of(text: str, today: date) -> date | None:
    """The past day that follows "since" or "as of"."""
    with suppress(ValueError):
        return date.fromisoformat(dated(f"last {text}" if text.lower() in _DAYS else text, today))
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
            ahead, which = (_DAYS.index(found["day"].lower()) - today.weekday()) % 7, found["which"].lower()
            return today + timedelta(ahead - 7 if which == "last" else ahead or (0 if which == "this" else 7))
        count, unit = re.findall(_SPAN, found["span"].lower())[0]
        number = int(count) if count.isdigit() else _COUNTS.index(count) if count in _COUNTS else 1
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
