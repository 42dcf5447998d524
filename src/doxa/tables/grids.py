"""Rows of cells: CSV with any usual separator, and Markdown tables."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from doxa.tables.source import KeyedValue, Region, Source, is_sentence

_FORMATS = {"\t": "TSV", ";": "CSV", "|": "CSV", ",": "CSV"}
# The csv module has a process-wide limit on a cell's size, and takes an unclosed quote for the rest of the file.
_CELLS = {
    separator: re.compile(rf' *+"((?:[^"]++|"")*+)" *+(?=[{separator}\n]|\Z)|([^{separator}\n]*+)')
    for separator in _FORMATS
}
_SAMPLE = 20
_DECLARED = re.compile(r'"?sep=([\t;|,])"?[\t;|,]*\n')
_RULE = re.compile(r" *+\|? *+:?-++:? *+(?:[|+] *+:?-++:? *+)*+\|? *+$", re.M)
_PIPE = re.compile(r"(?<!\\)\|")
_STYLED = re.compile(r"`([^`]+)`|\*\*([^*]+)\*\*")
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(r"[-+$€£(]? ?\d[\d.,:/' -]*[%)]?")
# The heading of the row numbers that pandas and R save in front of a table.
UNNAMED_INDEX = ("", "unnamed: 0")
_KEY_HEADINGS = {"id", "key", "name", "code", "sku", "uuid", "variable", "setting", "parameter", "field", "property"}
_VALUE_HEADINGS = {"value", "values", "val", "name", "description", "count", "amount", "price", "email", "age"}


class _Line(NamedTuple):
    start: int
    end: int
    cells: list[str]


def read_markdown(source: Source, at: int, stop: int) -> Region | None:
    text = source.text
    end = source.line_end(at)
    if "|" not in text[at:end]:
        return None
    rule = _RULE.match(text, min(end + 1, stop), stop)
    if not rule and not (text.startswith("|", at) and text[at:end].rstrip().endswith("|")):
        return None
    lines = [_Line(at, end, _markdown_cells(text[at:end]))]
    position = (rule.end() if rule else end) + 1
    while position < stop:
        end = source.line_end(position)
        line = text[position:end]
        if line.strip():
            if "|" not in line or _RULE.match(text, min(end + 1, stop), stop):
                break
            lines.append(_Line(position, end, _markdown_cells(line)))
        position = end + 1
    if len(lines[0].cells) < 2:
        return None
    return _region("Markdown table", lines, headed=bool(rule) or _has_header(lines))


def _markdown_cells(line: str) -> list[str]:
    line = line.strip().removeprefix("|")
    cells = [cell.strip().replace("\\|", "|") for cell in _PIPE.split(line)]
    if line.endswith("|") and not line.endswith("\\|"):
        cells.pop()
    return [styled[1] or styled[2] if (styled := _STYLED.fullmatch(cell)) else cell for cell in cells] or [""]


def read_delimited(source: Source, at: int, stop: int) -> Region | None:
    declared = _DECLARED.match(source.text, at, stop)
    if declared:
        at = declared.end()
    separator = declared[1] if declared else _find_separator(source, at, stop)
    if separator is None:
        return None
    lines: list[_Line] = []
    strays: list[_Line] = []
    for line in _lines(source, at, stop, separator):
        if len(line.cells) > 1 and not (lines and _is_prose(source, line, lines[0], separator)):
            lines += [*strays, line]
            strays.clear()
        elif len(strays) == 2 or len(line.cells) > 1 or " " in line.cells[0]:
            break
        else:
            strays.append(line)  # a key without a value, if the table goes on below it
    del lines[: _titles(lines)]
    if not lines:
        return None
    for line in lines:
        is_open = any(cell.startswith('"') and cell.count('"') == 1 for cell in line.cells)
        if is_open and separator != "\t" and source.text.count('"', line.start, line.end) % 2:
            raise source.error(line.start, 'a quote is never closed. Close it, and write a quote inside a cell as "".')
    return _delimited(lines, separator)


def read_even_rows(source: Source, at: int) -> Region | None:
    """None unless every row from here to the end has the same number of cells. Then no row is taken for prose."""
    text = source.text
    first = text[at : source.line_end(at)]
    if first.startswith("|") or _RULE.match(text, at + len(first) + 1) or _DECLARED.match(text, at):
        return None
    if (separator := _find_separator(source, at, len(text))) is None:
        return None
    lines: list[_Line] = []
    for line in _lines(source, at, len(text), separator):
        if lines and len(line.cells) != len(lines[0].cells):
            return None
        lines.append(line)
    has_open_quote = any(
        cell.startswith('"') and text.count('"', line.start, line.end) % 2 for line in lines for cell in line.cells
    )
    if len(lines) < 2 or has_open_quote or _titles(lines) or _is_prose(source, lines[-1], lines[0], separator):
        return None
    return _delimited(lines, separator)


def _titles(lines: list[_Line]) -> int:
    """How many rows stand above the table. A spreadsheet pads these to the table's width."""
    count = next((n for n, line in enumerate(lines[:_SAMPLE]) if sum(map(bool, line.cells)) > 1), 0)
    return count if count and (any(" " in line.cells[0] for line in lines[:count]) or _has_header(lines[count:])) else 0


def _lines(source: Source, position: int, stop: int, separator: str) -> Iterator[_Line]:
    """The rows from here on, without the empty ones."""
    text, cell_pattern = source.text, _CELLS[separator]
    while position < stop:
        end = source.line_end(position)
        line = text[position:end]
        if '"' not in line:
            cells = [cell.strip() for cell in line.split(separator)]
        else:
            cells, end = [], position - 1
            while (not cells or text.startswith(separator, end)) and (cell := cell_pattern.match(text, end + 1, stop)):
                cells.append(cell[2].strip() if cell[1] is None else cell[1].replace('""', '"'))
                end = cell.end()
        if any(cells) and not (line.startswith("# ") and len(cells) == 1):
            yield _Line(position, end, cells)
        position = end + 1


def _find_separator(source: Source, at: int, stop: int) -> str | None:
    """The separator that splits the lines from here on most evenly."""
    first = source.text[at : source.line_end(at)]
    fits: dict[str, float] = {}
    samples: dict[str, list[_Line]] = {}
    for separator in _FORMATS:
        if (separator not in first and not first.startswith('"')) or _is_wordy(first, separator):
            continue
        rows = _sample(_lines(source, at, stop, separator))
        if not rows or rows[0].start != at:
            continue
        even = sum(len(line.cells) == len(rows[0].cells) for line in rows)
        alone = " " not in first.strip() and stop - at < 1000 and source.text.strip() == first.strip()
        headed = len(rows) > 1 and separator + " " not in first and len(rows[0].cells) > len(rows[1].cells)
        if (even * 2 > len(rows) and (even > 1 or alone)) or headed:
            wordy = [_is_wordy(source.text[line.start : line.end], separator) for line in rows]
            if sum(wordy) * 2 <= len(rows):
                fits[separator], samples[separator] = even + len(rows), rows
    best = [separator for separator, fit in fits.items() if fit == max(fits.values())]
    if len(best) < 2 or best[0] == "\t":
        return best[0] if best else None
    written = source.text[at : samples[best[0]][-1].end]
    if best[1:] == [","] and not re.search(r"(?<!\d),(?! )|,(?![\d ])", written):
        return best[0]  # the commas are decimal ones, or part of a phrase
    raise source.error(
        at, f"both {best[0]!r} and {best[1]!r} could separate the columns. Put a line such as sep={best[0]} above them."
    )


def _sample(lines: Iterator[_Line]) -> list[_Line]:
    """The first rows of several cells, up to where the table seems to end."""
    rows: list[_Line] = []
    for seen, line in enumerate(islice(lines, _SAMPLE)):
        if len(line.cells) > 1:
            rows.append(line)
        elif not rows or " " in line.cells[0] or seen - len(rows) > 2:
            break
    return rows


def _is_wordy(line: str, separator: str) -> bool:
    """Whether the separators in a line are a sentence's punctuation."""
    if separator == "\t":
        return line.startswith("\t") and "\t" not in line.strip()
    if line.count(separator) != line.count(separator + " ") + line.endswith(separator):
        return False
    return is_sentence(line, words=2) or (line.count(" ") > 4 * line.count(separator) + 2) or line.endswith(separator)


def _is_prose(source: Source, line: _Line, first: _Line, separator: str) -> bool:
    if separator == "\t" or not source.text.startswith((".", "?", "!", ":"), line.end - 1):
        return False
    return _is_wordy(source.text[line.start : line.end], separator) and (
        len(line.cells) != len(first.cells) or separator + " " not in source.text[first.start : first.end]
    )


def _delimited(lines: list[_Line], separator: str) -> Region:
    """Without the empty columns that a spreadsheet leaves on either side."""
    while all(len(line.cells) > 2 and not line.cells[0] for line in lines):
        for line in lines:
            del line.cells[0]
    while len(lines[0].cells) > 2 and not any(any(line.cells[len(lines[0].cells) - 1 :]) for line in lines):
        width = len(lines[0].cells) - 1
        for line in lines:
            del line.cells[width:]
    return _region(_FORMATS[separator], lines, headed=_has_header(lines))


def _has_header(lines: list[_Line]) -> bool:
    """Whether the first row is surely no data. In doubt it serves as both, so that no key goes missing."""
    names, body = [cell.lower() for cell in lines[0].cells], [line.cells for line in lines[1:_SAMPLE]]
    if names[0] in UNNAMED_INDEX and all(names[1:]) and body and all(row[0] for row in body):
        return True
    if any(_NUMBER.fullmatch(name) for name in names):
        return False
    if names[0] in _KEY_HEADINGS and (names[1] in _VALUE_HEADINGS or len(names) > 2):
        return True
    if len(names) == 2:
        plain = not _DIGIT.search("".join(names))
        return plain and (names[1] == "value" or (len(body) > 2 and all(_DIGIT.search(row[0]) for row in body)))
    return len(body) > 1 and any(
        name and not _DIGIT.search(name) and all(_NUMBER.fullmatch("".join(row[n : n + 1])) for row in body)
        for n, name in enumerate(names)
    )


def _region(name: str, lines: list[_Line], headed: bool) -> Region:
    columns = tuple(lines[0].cells)
    entries = []
    for start, end, cells in islice(lines, int(headed), None):
        narrow = len(columns) == 2 and not any(cells[2:])
        value = "".join(cells[1:2]) if narrow else None
        entries.append(KeyedValue(cells[0], value, start, start, end, None, tuple(cells), columns))
    return Region(name, lines[0].start, lines[-1].end, entries, columns if headed or len(columns) > 2 else ())
