"""Values found by key, in code. Pure: text in, records out."""

from doxa.errors import DoxaError
from doxa.tables.index import Row, Verdict
from doxa.tables.regions import find, find_dominant
from doxa.tables.table import Outline, Table

__all__ = ["Outline", "Row", "Table", "Verdict", "lookup", "parse", "read", "verify"]


def lookup(table_text: str, key: str, column: str | None = None) -> list[str]:
    """Every value under `key`, as written and in order. Empty if the key is absent."""
    return [row.value for row in read(table_text).lookup(_text(key, "key"), column)]


def verify(table_text: str, key: str, value: str, column: str | None = None) -> Verdict:
    """Whether `value` is what the table holds under `key`, and if not, whose it is."""
    return read(table_text).verify(_text(key, "key"), _text(value, "value"), column)


def read(text: str) -> Table:
    """All tables in a text that is said to hold one. Raises a DoxaError that names the cause where it doesn't."""
    if not isinstance(text, str):
        raise DoxaError(f"The table is a {type(text).__name__}. Pass its text, as a str.")
    return Table(find(text))


def parse(text: str) -> Table | None:
    """The table that makes up most of an arbitrary text. None for code, logs, prose and broken tables."""
    found = find_dominant(text)
    return Table(found) if found else None


def _text(given: object, name: str) -> str:
    if isinstance(given, str) or type(given) is int:
        return str(given)
    raise DoxaError(f"The {name} is a {type(given).__name__}. Pass it as a str, spelled as in the table.")
