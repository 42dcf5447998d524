"""Reads the times that users give, and writes the times that they read."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from doxa.errors import DoxaError
from doxa.patterns import deferred

Time = str | date | datetime | None

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
COUNTS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)"
)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST, _LATEST = (limit.replace(tzinfo=UTC) for limit in (datetime.min, datetime.max.replace(microsecond=0)))
_FEWEST_SECONDS, _MOST_SECONDS = _EARLIEST.timestamp(), _LATEST.timestamp()
_DAY_AND_MONTH = deferred(r"([0-9]{1,2})[./-] ?([0-9]{1,2})(?:[./-] ?([0-9]{4}))?")


def read(given: Time) -> datetime:
    """The moment, in the zone in which it was given. A time without a zone is UTC, and no time is now."""
    if given is None:
        return datetime.now().astimezone()
    parsed = _parse(given.strip()) if isinstance(given, str) else given
    if not isinstance(parsed, date):
        raise DoxaError(f"{given!r:.60} is not an ISO time. Write it as 2026-03-31 or 2026-03-31T14:00.")
    moment = with_zone(parsed)
    if not _EARLIEST <= moment.replace(microsecond=0) <= _LATEST:
        raise DoxaError(f"{given!r:.60} is not an ISO time of the years 1 to 9999 in UTC. Give one of those years.")
    return moment


def with_zone(moment: date) -> datetime:
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def timestamp(given: Time) -> float:
    """Seconds since the epoch."""
    return read(given).timestamp()


def from_timestamp(seconds: float) -> datetime:
    """In UTC. A store may hold a time just outside the calendar, which reads as the calendar's end."""
    return EPOCH + timedelta(seconds=min(max(seconds, _FEWEST_SECONDS), _MOST_SECONDS))


def iso(seconds: float) -> str:
    return from_timestamp(seconds).isoformat(timespec="seconds")


def local(given: Time) -> str:
    """For a person: to the minute, in this machine's time zone, with that zone's name."""
    moment = read(given)
    # A time at the calendar's end may have no local form.
    with suppress(OverflowError, ValueError, OSError):
        moment = moment.astimezone()
    return f"{moment.isoformat(' ', 'minutes')[:16]} {moment.tzname()}"


def day(seconds: float) -> date:
    """The user's day, which is that of this machine's time zone. A date that was given with no time stays that date."""
    moment = from_timestamp(seconds)
    return date.fromisoformat(local(moment)[:10]) if seconds % 86_400 else moment.date()


def check_order(text: str) -> None:
    """Refuses a day and a month that can be read either way round, as in 03/04/2026 or 3/4."""
    if match := _DAY_AND_MONTH.fullmatch(text):
        first, second, year = int(match[1]), int(match[2]), match[3]
        if first != second and 1 <= first <= 12 and 1 <= second <= 12:
            orders = ((first, second), (second, first))
            readings = (f"{year}-{m:02}-{d:02}" if year else f"{date(2000, m, d):%B} {d}" for m, d in orders)
            raise DoxaError(f"{text} could be {' or '.join(readings)}. Write the one that you mean.")


def _parse(text: str) -> datetime | None:
    check_order(text)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None
