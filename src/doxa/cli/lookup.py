"""`doxa lookup` and `doxa verify`."""

import json
from dataclasses import asdict
from typing import BinaryIO

import click

from doxa import tables
from doxa.cli.options import json_option
from doxa.errors import DoxaError
from doxa.tables.source import MAX_CHARS

# A key or a value may start with a dash, as -5 does.
_SETTINGS = {"ignore_unknown_options": True}
_file = click.argument("file", type=click.File("rb"))
_column = click.option("--column", metavar="NAME", help="Narrow a row to this column.")


@click.command("lookup", context_settings=_SETTINGS)
@_file
@click.argument("key")
@_column
@json_option
def lookup_command(file: BinaryIO, key: str, column: str | None, as_json: bool) -> int:
    """Print every value under KEY in FILE (- for standard input). Exits 1 if the key is absent."""
    table = _read(file)
    rows = table.lookup(key, column)
    if as_json:
        click.echo(json.dumps([asdict(row) for row in rows]))
    elif not rows:
        hint = " It occurs there as a value, but a row's key is its first cell." if table.mentions(key) else ""
        click.echo(f"absent_key: {key!r} is no key of this table.{hint}", err=True)
    else:
        for row in rows:
            click.echo(row.value if len(rows) == 1 else f"line {row.line}: {row.value}")
    return 0 if rows else 1


@click.command("verify", context_settings=_SETTINGS)
@_file
@click.argument("key")
@click.argument("value")
@_column
@json_option
def verify_command(file: BinaryIO, key: str, value: str, column: str | None, as_json: bool) -> int:
    """Check that FILE holds VALUE under KEY. Exits 0 for ok, and 1 for absent_key, other_key or wrong_value."""
    verdict = _read(file).verify(key, value, column)
    held = ", ".join(f"{row.value!r} (line {row.line})" for row in verdict.rows)
    reasons = {
        "ok": "",
        "absent_key": f": {key!r} is no key of this table.",
        "other_key": f": {value!r} belongs to {verdict.owner!r}. {key!r} has {held}.",
        "wrong_value": f": {key!r} has {held}.",
    }
    click.echo(json.dumps(asdict(verdict)) if as_json else verdict.status + reasons[verdict.status])
    return 0 if verdict.status == "ok" else 1


def _read(file: BinaryIO) -> tables.Table:
    import chardet

    data = file.read(MAX_CHARS + 1)
    if len(data) > MAX_CHARS:
        raise DoxaError(f"{file.name} is larger than the limit of {MAX_CHARS:,} bytes. Split it.")
    # To chardet, the escapes of colour codes are signs of a binary file.
    sample = data.replace(b"\x1b", b" ")
    encoding = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=MAX_CHARS)["encoding"]
    if encoding is None:
        raise DoxaError(f"{file.name} is not text. Save the table as CSV or JSON, in UTF-8.")
    if not encoding.lower().startswith(("ascii", "utf")):
        click.echo(f"doxa: {file.name} is not UTF-8. Reading it as {encoding}.", err=True)
    try:
        return tables.read(data.decode(encoding))
    except UnicodeError as error:
        raise DoxaError(f"{file.name} is damaged or cut off: {error}. Save the table again, in UTF-8.") from None
