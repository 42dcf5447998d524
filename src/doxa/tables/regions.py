"""Finds the tables in a text.

A text that is one valid document needs no guess. In any other, tables may lie between prose, in code fences or behind a
tool's line numbers.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from doxa.errors import DoxaError
from doxa.tables.assignments import ASSIGNMENT, BLANKS_AND_COMMENTS, read_assignments, read_ini
from doxa.tables.brackets import read_json
from doxa.tables.grids import read_delimited, read_even_rows, read_markdown
from doxa.tables.pairs import read_mappings, read_yaml, starts_with_pair
from doxa.tables.source import MAX_CHARS, MAX_OTHER_LINES, KeyedValue, Region, Source, is_sentence, plain

_Reader = Callable[[Source, int, int], Region | None]

_FENCE = re.compile(r"^ {0,3}(?:`{3,}|~{3,})[^\n`]*+$", re.M)
_GUTTER = re.compile(r"( *+)(\d{1,9})(?:(→)|\t|[:|] ?| \| ?|$)")
_NUMBERED = re.compile(r"^ *+\d{1,9}(?:[→\t:|]| \|)", re.M)
_FILLER = re.compile(r"[\s,;]*+$|\s*+(?:# |#$|// |---\s*+$)")
_COMMENTED_OUT = re.compile(r"\s*+[#;][^,;\t]*[=:]")
_JSON_FIRST = re.compile(r'[ \t]*+[\[{]|[^\n=:,;\t|]*+:? ?(?:\[\s*+)?\{\s*+"')
_YAML_KEY = re.compile(r"\s*+(?:- )?[^\s:]++: ")
_ROW_LIKE = re.compile(r"""[,;\t|=]|:\s|:$|^\s*+(?:[\[\]{}#"]|- |$)""")
_CODE_OR_LOG = re.compile(
    r"\s*+(?:\d++[→\t]\s*+)?(?:(?:def|class|import|from|return|const|let|var|if|for|fn|func|function|async) .*[(:;={]"
    r"|\[?\d{4}-\d\d-\d\d[ T][\d:]++(?:[.,]\d++)?\S*+ |[\w./-]++[:-]\d++[:-]|\[?(?:INFO|DEBUG|WARN|WARNING|ERROR)[\]: ]"
    r"|.*(?:\);|\) ?\{|\()$|[\w.]++ = [\w.]++\()"
)
_PROGRAM = re.compile(
    r"^[ \t]*+(?:import [\w{]|from \S+ import |def \w+\(|class \w.*[:{]$|export \w+ \w|#include|__\w+__\b|\"\"\"\w)",
    re.M,
)
_PLAIN_KEY = re.compile(r"(?!.*\.\w++:)(?!\d++:\D)[^\s(){}*`]++(?: [^\s{}*`]++){0,5}")
_UNMISTAKABLE = ("JSON", "JSON Lines", "Markdown table")
_SNIFFED_LINES = 32
_MIN_ROWS, _FEW_ROWS = 3, 8

_BLANK_LINES = re.compile(r"(?:[ \t]*+\n)*+")
_HEADING = re.compile(r"[ \t]*+\[(?!\[)[^\n]+\][ \t]*+(?:[#;][^\n]*+)?$", re.M)
# An INI file has such a line. TOML with a slip in it has none, and keeps its reading as TOML.
_NOT_TOML = re.compile(
    r"""^[^\s#;\[\]"'=:][^\n=:]*+(?::|=[ \t]*+(?!["'\[{]|true|false|[-+\d][\w.:+-]*+[ \t]*+(?:#|$)))""", re.M
)
# A first key that JSON does not allow, or a string with one of YAML's own escapes.
_YAML_FLOW = re.compile(r"""\{(?:[\w']|.*?\\(?:x[0-9A-F]{2}|\n))""", re.S)
# `tomllib` is slow, so it judges a long text by its start.
_JUDGED_CHARS = 200_000


class Found(Struct, frozen=True):
    source: Source
    regions: list[Region]
    # Rising numbers at the left edge may be a first column or line numbers. This is the reading as line numbers.
    other: "Found | None" = None


def find(text: str) -> Found:
    if len(text) > MAX_CHARS:
        raise DoxaError(f"The text has {len(text):,} characters, and the limit is {MAX_CHARS:,}. Split it.")
    if "\0" in text:
        raise DoxaError("The text holds NUL bytes, so it is binary or wrongly decoded. Save the table as UTF-8 text.")
    found = _read_numbered(plain(text))
    if not found.regions:
        cause = "The text holds no table" if text.strip() else "The text is empty"
        raise DoxaError(f"{cause}. Pass JSON, JSON Lines, CSV, TSV, YAML, TOML, .env, Markdown or `key: value` lines.")
    return found


def find_dominant(text: str) -> Found | None:
    """The tables of a text that nobody has vouched for, without the prose that merely looks like a row."""
    if not _may_be_table(text):
        return None
    try:
        found = find(text)
    except DoxaError:
        return None
    if found.other and (inner := _dominant(found.other)):
        return inner if _is_numbered(found) else Found(found.source, found.regions, other=inner)
    return None if _is_numbered(found) else _dominant(found)


def _is_numbered(found: Found) -> bool:
    """Whether the keys are the numbers that a tool puts before the lines of any file."""
    is_wide = all(len(region.columns) > 2 and region.start == 0 for region in found.regions)
    return not is_wide and not found.source.is_renumbered and _strip_gutter(found.source.text) is not None


def _has_heading(region: Region) -> bool:
    return bool(region.columns) and region.entries[0].at > region.start


def _dominant(found: Found) -> Found | None:
    largest = max(region.end - region.start for region in found.regions)
    regions = [r for r in found.regions if len(r.entries) >= _MIN_ROWS and (r.end - r.start) * 20 >= largest]
    is_code = _PROGRAM.search(found.source.text, 0, 3000)
    regions = [r for r in regions if r.format in _UNMISTAKABLE or (not is_code and _is_regular(r))]
    covered = sum(region.end - region.start for region in regions)
    size = len(found.source.text)
    if not regions or (covered * 2 < size and (size - covered > 600 or len(regions) > 1)):
        return None
    if all(r.format in ("key: value", ".env") or (r.format == "TSV" and not _has_heading(r)) for r in regions):
        keys = [entry.key for region in regions for entry in region.entries]
        if len(set(keys)) * 2 <= len(keys):
            return None  # a log's levels, a dialogue's speakers or a test run's verdicts
    return Found(found.source, regions)


def _is_regular(region: Region) -> bool:
    """Code, logs and prose have commas and colons too, but not plain keys and even rows."""

    # A few lines such as "Exit code: 0" head a tool's output.
    is_short = len(region.entries) < _FEW_ROWS and region.format != "INI"

    def is_odd(entry: KeyedValue) -> bool:
        key, value = str(entry.key), entry.value or ""
        return (
            len(entry.cells) != len(entry.columns)
            or not _PLAIN_KEY.fullmatch(key)
            or value.endswith((";", "{", "("))
            or (" " in key and not entry.cells and (value.count(" ") >= 3 or key.count(" ") >= 3 or is_short))
            # The line numbers of a search's matches.
            or (key.isdecimal() and region.format == "key: value" and " " in value.strip())
        )

    sample = region.entries[:: len(region.entries) // _SNIFFED_LINES + 1]
    return sum(map(is_odd, sample)) * 5 <= len(sample)


def _may_be_table(text: str) -> bool:
    """A look at a few evenly spaced lines, so that the usual answer costs the same at any size."""
    lines = Counter[str]()
    for offset in range(0, len(text), len(text) // _SNIFFED_LINES + 1):
        start = text.rfind("\n", max(0, offset - 300), offset) + 1 or max(0, offset - 300)
        lines[text[start : start + 400].partition("\n")[0].rstrip("\r")] += 1
    if len(text) >= 1500 and sum(lines[line] for line in filter(_ROW_LIKE.search, lines)) * 2 < lines.total():
        return False
    return sum(lines[line] for line in filter(_CODE_OR_LOG.match, lines)) * 5 < lines.total()


def _read_numbered(text: str) -> Found:
    stripped = _strip_gutter(text)
    if stripped is None:
        return _read_plain(Source(text))
    source, is_certain = stripped
    if is_certain and (found := _read_plain(source)).regions:
        return found
    as_written = Source(text)
    whole = read_whole(as_written)
    try:
        inner = _read_plain(source)
    except DoxaError:
        if not whole and source.text.lstrip().startswith(("{", "[")):
            raise
        inner = Found(source, [])
    is_table = 3 * sum(region.end - region.start for region in inner.regions) > len(source.text)
    if whole:
        return Found(as_written, [whole], other=inner if is_table else None)
    return inner if is_table else _scan(as_written)


def _read_plain(source: Source) -> Found:
    whole = read_whole(source)
    return Found(source, [whole]) if whole and not _is_aside(source, whole) else _scan(source)


def _strip_gutter(text: str) -> tuple[Source, bool] | None:
    first = _NUMBERED.search(text, 0, 2000)
    if not first:
        return None
    lines = text.split("\n")
    top = text.count("\n", 0, first.start())
    numbers: dict[int, int] = {}
    certain, cells = False, lines[top].count("\t") + lines[top].count("|")
    for index in range(top, len(lines)):
        gutter = _GUTTER.match(lines[index])
        if not gutter or (numbers and int(gutter[2]) != numbers[index] + 1):
            break
        numbers[index + 1] = int(gutter[2])
        certain = certain or bool(gutter[3]) or (len(gutter[1]) > 1 and gutter[0].endswith("\t"))
        lines[index] = lines[index][gutter.end() :]
    above = next((line for line in reversed(lines[:top]) if line.strip()), "")
    under_header = cells and above.count("\t") + above.count("|") == cells
    more = top + len(numbers) < len(lines) and _NUMBERED.match(lines[top + len(numbers)])
    if not certain and (len(numbers) < 2 or more or under_header):
        return None
    return Source("\n".join(lines), numbers), certain


def _scan(source: Source) -> Found:
    regions: list[Region] = []
    text, position, stop, others = source.text, 0, -1, 0
    while position < len(text):
        if position > stop:
            fence = _FENCE.search(text, position)
            stop = fence.start() if fence else len(text)
        region = _read(source, position, stop) if position < stop else None
        if region and (region.entries or region.columns):
            regions.append(region)
        elif (others := others + 1) > MAX_OTHER_LINES:
            raise source.error(position, f"more than {MAX_OTHER_LINES:,} lines are no table. Pass the table by itself.")
        position = source.line_end(region.end if region else position) + 1
    return Found(source, [region for region in regions if not _is_aside(source, region)])


def _read(source: Source, at: int, stop: int) -> Region | None:
    line = source.text[at : min(source.line_end(at), at + 1000)]
    if _FILLER.match(line) or _COMMENTED_OUT.match(line):
        return None
    readers: list[_Reader] = [read_markdown, read_assignments, read_mappings, read_delimited, read_json]
    if line.lstrip('"').startswith("sep="):
        readers.insert(0, read_delimited)
    elif _JSON_FIRST.match(line) and not _YAML_KEY.match(line.replace('{"', "{ ", 1)):
        readers.insert(0, read_json)
    for reader in readers:
        if region := reader(source, at, stop):
            return region
    return None


def _is_aside(source: Source, region: Region) -> bool:
    """Whether a lone `key: value` line is prose, as in "Note: this takes a while."."""
    lone = region.format == "key: value" and len(region.entries) == 1
    return lone and is_sentence(source.text[region.start : region.end], words=5)


def read_whole(source: Source) -> Region | None:
    text = source.text
    start = _end_of(BLANKS_AND_COMMENTS, text)
    if _is_toml(text):
        return _if_whole(source, read_assignments(source, start, len(text), is_toml=True))
    if _HEADING.match(text, start) and _NOT_TOML.search(text) and (ini := read_ini(source)):
        return ini
    if text.startswith(("{", "["), start):
        if _YAML_FLOW.match(text, start) and (flow := read_yaml(source, start)):
            return flow
        try:
            return _if_whole(source, read_json(source, start, len(text)))
        except DoxaError:
            return None  # the search inside the text names the fault
    if ASSIGNMENT.match(text, start):
        return _if_whole(source, read_assignments(source, start, len(text)))
    if starts_with_pair(text, start):
        return read_yaml(source, start)
    return read_even_rows(source, _end_of(_BLANK_LINES, text)) or read_yaml(source, start)


def _is_toml(text: str) -> bool:
    if len(text) > _JUDGED_CHARS:
        text = text[: text.rfind("\n", 0, _JUDGED_CHARS) + 1]
    try:
        return bool(tomllib.loads(text))
    except (ValueError, RecursionError):
        return False


def _if_whole(source: Source, region: Region | None) -> Region | None:
    if region is None or not region.entries:
        return None
    rest = source.text[region.end :]
    return region if all(line.lstrip()[:1] in ("", "#") for line in rest.split("\n")) else None


def _end_of(form: re.Pattern[str], text: str) -> int:
    found = form.match(text)
    return found.end() if found else 0
