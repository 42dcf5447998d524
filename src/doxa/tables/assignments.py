"""`key = value` lines: TOML, .env and INI.

`tomllib` gives no lines, retypes values and refuses duplicates, so TOML is read here. INI is left to `configparser`.
"""

import configparser
import re
from collections.abc import Iterator

from doxa.tables.brackets import STRING, key_parts, nest, read_container, unquote
from doxa.tables.source import MAX_DEPTH, KeyedValue, Region, Source

_NAME = r"""(?:"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'|[^\s=:,;|"'.#\[\](){}<>!]++)"""
_KEY = rf"{_NAME}(?:[ \t]*+\.[ \t]*+{_NAME})*+"
ASSIGNMENT = re.compile(rf"[ \t]*+(?:(?:export|set)[ \t]++)?({_KEY}(?: {_NAME}){{0,2}})([ \t]*+)=(?!=\s)[ \t]*+")
_SECTION = re.compile(rf"[ \t]*+\[(\[?)[ \t]*+({_KEY}(?: {_NAME})*+)[ \t]*+\]\]?[ \t]*+(?:[#;][^\n]*+)?$", re.M)
BLANKS_AND_COMMENTS = re.compile(r"(?:[ \t]*+(?:[#;][^\n]*+)?\n)*+")
_REST = r"(?=[ \t]*+(?:#[^\n]*+)?$)"
_QUOTED = re.compile(rf"""(?:{STRING}|"(?:[^"\\]++|\\[\s\S])*+"|'[^']*+'){_REST}""", re.M)
_COMMENT = re.compile(r"[ \t]#")
_TYPED = re.compile(r"""["'\[{\d+-]|true|false|inf|nan""")

# `configparser` keeps these quotes, but most programs that read INI files do not.
_QUOTED_IN_INI = re.compile(r"([\"'])(?:(?!\1).)*\1")
_DEFAULTS = "DEFAULT"


def read_assignments(source: Source, at: int, stop: int, is_toml: bool = False) -> Region | None:
    """`is_toml` says that `tomllib` accepts the text."""
    text = source.text
    entries: list[KeyedValue] = []
    sections = _Sections(entries)
    position, end, values, toml = at, at, 0, False
    while position < stop:
        if match := ASSIGNMENT.match(text, position, stop):
            # Outside TOML a dot is part of the name: `host` is no key of `db.host=a`.
            looks_typed = (match[2] or (is_toml and text.startswith(("[", "{"), match.end()))) and _TYPED.match(
                text, match.end()
            )
            dotted = sections.open or looks_typed
            toml = toml or bool(dotted)
            names = key_parts(match[1]) if dotted and not re.search(r"^[^\"']*\w \w", match[1]) else [unquote(match[1])]
            if len(names) > MAX_DEPTH:
                raise source.too_deep(position)
            entry = KeyedValue(names[-1], None, match.start(1), match.end(), match.end())
            inner: list[KeyedValue] = []
            _read_value(source, entry, stop, inner, bool(dotted))
            entry.parent = nest(names[:-1], entry, sections.open[-1] if sections.open else None, entries)
            entries += [entry, *inner]
            end = source.line_end(entry.end)
            for section in sections.open:
                section.end = entry.end
            values += 1
        elif match := _SECTION.match(text, position, stop):
            names = [match[2]] if re.search(r"\w [\w\"]", match[2]) and '."' not in match[2] else key_parts(match[2])
            if len(names) > MAX_DEPTH:
                raise source.too_deep(position)
            end = match.end()
            sections.enter(names, position, end, listed=bool(match[1]))
        else:
            break
        filler = BLANKS_AND_COMMENTS.match(text, min(end + 1, stop), stop)
        position = filler.end() if filler else stop
    if not values:
        # Headings alone are no table. The empty region lets the scan pass them all at once.
        return Region("TOML", at, end, []) if end > source.line_end(at) else None
    return Region("TOML" if toml else ".env", at, end, entries)


def _read_value(source: Source, entry: KeyedValue, stop: int, inner: list[KeyedValue], toml: bool) -> None:
    text, start = source.text, entry.start
    if toml and text.startswith(("[", "{"), start):
        read_container(source, entry, stop, inner)
    elif quoted := _QUOTED.match(text, start, stop):
        entry.value, entry.end = unquote(quoted[0]), quoted.end()
    else:
        written = text[start : source.line_end(start)]
        if written.startswith(('"', "'")) and written.count(written[0]) == 1:
            raise source.error(start, f"the quote in the value of {entry.key!r} is never closed. Close it.")
        comment = _COMMENT.search(written)
        entry.value = "" if written.startswith("# ") else written[: comment.start() if comment else None].rstrip()
        entry.end = start + len(entry.value)


class _Sections:
    """The chain of `[a.b]` and `[[a]]` headings above the current line."""

    def __init__(self, entries: list[KeyedValue]) -> None:
        self.open: list[KeyedValue] = []
        self._entries = entries
        self._known: dict[tuple[int, str], KeyedValue] = {}
        self._last_item: dict[int, KeyedValue] = {}

    def enter(self, names: list[str], at: int, end: int, listed: bool) -> None:
        self.open = []
        parent = None
        for depth, name in enumerate(names, 1):
            section = self._known.get((id(parent), name))
            if section is None:
                start = end if depth == len(names) and not listed else at
                section = self._known[id(parent), name] = KeyedValue(name, None, at, start, end, parent)
                self._entries.append(section)
            self.open.append(section)
            item = self._last_item.get(id(section))
            if listed and depth == len(names):
                item = KeyedValue(int(item.key) + 1 if item else 0, None, at, end, end, section)
                self._last_item[id(section)] = item
                self._entries.append(item)
            if item:
                self.open.append(item)
            parent = self.open[-1]


class _IniParser(configparser.RawConfigParser):
    """Names each option by its offset, which also keeps its letter case and its duplicates."""

    def __init__(self, text: str) -> None:
        # No section has an empty name, so the defaults are read like any other.
        super().__init__(strict=False, default_section="")
        self.names: dict[int, str] = {}
        self._offset = 0
        self.read_file(self._lines(text))

    def optionxform(self, optionstr: str) -> str:
        self.names[self._offset] = optionstr
        return str(self._offset)

    def _lines(self, text: str) -> Iterator[str]:
        for line in text.split("\n"):
            yield line
            self._offset += len(line) + 1


def read_ini(source: Source) -> Region | None:
    """None unless the whole text is an INI file."""
    try:
        parser = _IniParser(source.text)
    except configparser.Error:
        return None
    sections = {name: _section(source, parser, name) for name in parser.sections() if parser.items(name)}
    defaults = sections.get(_DEFAULTS, [])[1:]
    entries = []
    for section, *options in sections.values():
        own = {option.key for option in options}
        inherited = (KeyedValue(d.key, d.value, d.at, d.start, d.end, section) for d in defaults if d.key not in own)
        entries += [section, *options, *inherited]
    return Region("INI", 0, len(source.text), entries) if entries else None


def _section(source: Source, parser: _IniParser, name: str) -> list[KeyedValue]:
    """The section, and then its options."""
    options = [(int(offset), value) for offset, value in parser.items(name)]
    heading = source.text.rfind(f"[{name}]", 0, options[0][0])
    section = KeyedValue(name, None, heading, source.line_end(heading), heading)
    entries = [section]
    for at, value in options:
        end = source.line_end(at)
        for line in filter(None, value.split("\n")[1:]):
            end = source.line_end(source.text.index(line, end))
        # A value may start on the line below its name.
        value = unquote(value) if _QUOTED_IN_INI.fullmatch(value) else value.removeprefix("\n")
        entries.append(KeyedValue(parser.names[at], value, at, at, end, section))
        section.end = end
    return entries
