"""`key: value` lines. Flat ones are read as people type them; nested ones are YAML, read from libyaml's events."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from doxa.tables.brackets import unquote
from doxa.tables.source import MAX_ALIASED, MAX_DEPTH, KeyedValue, Region, Source, is_sentence

_QUOTED = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\n]|'')*+')"""
_KEY = rf"""{_QUOTED}|[^\s,;|="'#{{\[:](?:[^\n\t,;|=:：{{"]|:(?=\S)){{0,200}}+"""
_PAIR = re.compile(rf"( *+(?:[-*•] ++)*+)({_KEY})[ \t]*+(?::(?:[ \t\xa0]++|$)|：[ \t]*+)([^\n]*+)", re.M)
_FILLER = re.compile(r"[ \t]*+(?:#[^\n]*+)?$|(?:---|\.\.\.)(?: [^\n]*+)?$", re.M)
_INNER = re.compile(r"[ \t]|-(?: |$)|[\]}]", re.M)
_QUOTED_VALUE = re.compile(rf"({_QUOTED}),?(?:[ \t]++#.*+)?$")
_NESTING = re.compile(r"^(?:[ \t]++\S|- |\? )", re.M)
# An escape, a mark of YAML's own, or a key that flat lines do not allow.
_NEEDS_YAML = re.compile(r"""\\|: [\[{&*|>!]|^[^\n:,;|={"]*+[,;|={"][^\n]*?: """, re.M)
_YAML_MARKS = ("[", "{", "&", "*", "|", ">", "!")
_COMMENT = re.compile(r"(?:^|[ \t])#(?:\s|$)|[ \t]#(?!\d)")


def read_mappings(source: Source, at: int, stop: int) -> Region | None:
    text = source.text
    first = _PAIR.match(text, at, stop)
    if not first or (not first[3] and " " in first[2].strip() and _introduces(first[2])):
        return None
    entries: list[KeyedValue] = []
    position, end, nested, marked, bullet = at, at, False, False, first[1]
    margin = len(bullet) - len(bullet.lstrip())
    while position < stop:
        line_end = source.line_end(position)
        pair = _PAIR.match(text, position, line_end)
        if pair and pair[1] == bullet:
            entries.append(_flat(pair))
            marked = marked or pair[3].startswith(_YAML_MARKS)
            end = line_end
        elif _FILLER.match(text, position, line_end):
            pass
        elif not text[position : position + margin].strip() and _INNER.match(text, position + margin, line_end):
            nested, end = True, line_end
        else:
            break
        position = line_end + 1
    if nested or marked:
        try:
            read = _Yaml(source, at).read(end)
            return Region("YAML", at, end, read if nested else _with_hashes(read, entries))
        except _NotYaml as error:
            if re.search("nest|depth", error.problem):  # libyaml has a limit of its own, and reads ahead
                raise source.too_deep(error.at) from None
            if nested:
                raise source.error(error.at, f"not valid YAML: {error.problem}. Fix or quote that line.") from None
    # Words that lead up to the next table, such as "Data:", are no row of this one.
    if not any(entry.value for entry in entries) and len(entries) == 1:
        return None
    return Region("key: value", at, end, entries)


def starts_with_pair(text: str, at: int) -> bool:
    return bool(_PAIR.match(text, at) or text.startswith(("---", "%YAML"), at))


def read_yaml(source: Source, at: int) -> Region | None:
    """None unless all the rest of the text is YAML with keys in it."""
    text, first = source.text, _PAIR.match(source.text, at)
    if first and ((not first[3] and _introduces(first[2])) or (" " in first[2].strip() and first[3].startswith("{"))):
        return None  # words that lead up to a table
    is_nested = bool(_NESTING.search(text, at))
    if first and not is_nested and not _NEEDS_YAML.search(text, at):
        return None  # flat lines are read faster without it
    try:
        entries = _Yaml(source, at).read(len(text))
    except _NotYaml:
        return None
    if not any(isinstance(entry.key, str) for entry in entries):
        return None
    flat = [] if is_nested else [_flat(pair) for pair in _PAIR.finditer(text, at)]
    return Region("YAML", at, len(text.rstrip()), _with_hashes(entries, flat))


def _with_hashes(read: list[KeyedValue], flat: list[KeyedValue]) -> list[KeyedValue]:
    """In flat lines `#7` and `#fff` are values, even where another line happens to be YAML."""
    typed = {e.at: e for e in flat if e.value and "#" in e.value and not e.value.startswith(_YAML_MARKS)}
    for entry in read:
        line = typed.get(entry.at)
        # YAML takes the hash for a comment, and so cuts the value short.
        if line and line.value and entry.value is not None and line.value.startswith(entry.value):
            entry.value, entry.start, entry.end = line.value, line.start, line.end
    return read


def _introduces(key: str) -> bool:
    return is_sentence(key + ":", words=3)


def _flat(pair: re.Match[str]) -> KeyedValue:
    key, value = pair[2].rstrip(), pair[3].rstrip()
    if quoted := _QUOTED_VALUE.match(value):
        value = _unquote(quoted[1])
    elif "#" in value and (comment := _COMMENT.search(value)):
        value = value[: comment.start()].rstrip()
    elif key.startswith('"'):
        value = value.removesuffix(",")  # a page out of the middle of a JSON object
    if key.startswith("**") and key.endswith("**"):
        key = key[2:-2]
    return KeyedValue(_unquote(key), value, pair.start(2), pair.start(3), pair.end())


def _unquote(written: str) -> str:
    return written[1:-1].replace("''", "'") if written.startswith("'") else unquote(written)


@dataclass
class _NotYaml(Exception):
    at: int
    problem: str


class _Open(Struct):
    """A mapping or list whose end has not come yet."""

    entry: KeyedValue
    first: int  # the index of its first descendant
    anchor: str | None
    mapping: bool
    flow: bool
    items: int = 0
    key: tuple[str, int] | None = None
    merged: list[str] = []


class _Yaml:
    """Events keep each scalar as written, and let an alias be counted before it is expanded."""

    def __init__(self, source: Source, offset: int) -> None:
        self._source, self._offset = source, offset
        self._entries: list[KeyedValue] = []
        self._stack: list[_Open] = []
        self._anchors: dict[str, tuple[KeyedValue, int, int]] = {}
        self._aliased = 0
        self._end = offset

    def read(self, end: int) -> list[KeyedValue]:
        for event in self._events(end):
            kind = type(event).__name__
            if kind in ("MappingEndEvent", "SequenceEndEvent"):
                self._close(event)
            elif kind in ("ScalarEvent", "AliasEvent", "MappingStartEvent", "SequenceStartEvent"):
                self._node(kind, event)
        return self._entries

    def _events(self, end: int) -> Iterator[Any]:
        import yaml

        # Indenting by tabs and a no-break space after a colon are plain in meaning. Mending them moves no offset.
        text = self._source.text[self._offset : end].replace(":\xa0", ": ")
        if "\n\t" in text and "\n " not in text:
            text = re.sub(r"(?m)^\t+", lambda tabs: " " * len(tabs[0]), text)
        try:
            yield from yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        except yaml.MarkedYAMLError as error:
            at = self._offset + (error.problem_mark.index if error.problem_mark else 0)
            raise _NotYaml(at, error.problem or "unreadable") from None
        except (yaml.YAMLError, UnicodeError):
            raise _NotYaml(self._offset, "it holds a control character") from None

    def _node(self, kind: str, event: Any) -> None:
        start, end = self._offset + event.start_mark.index, self._offset + event.end_mark.index
        above = self._stack[-1] if self._stack else None
        if above and above.mapping and above.key is None:
            if kind != "ScalarEvent":
                raise _NotYaml(start, "a key is not plain text")
            above.key = (event.value, start)
            return
        self._end = end
        entry = KeyedValue(-1, None, start, start, end, above.entry if above else None)
        if above and above.key:
            (entry.key, entry.at), above.key = above.key, None
        elif above:
            entry.key, above.items = above.items, above.items + 1
        if kind == "AliasEvent":
            self._alias(event.anchor, entry)
            return
        if entry.key != "<<" or kind == "ScalarEvent":
            self._entries.append(entry)
        if kind == "ScalarEvent":
            entry.value = event.value
            if event.anchor:
                self._anchors[event.anchor] = (entry, 0, 0)
        elif len(self._stack) >= MAX_DEPTH:
            raise self._source.too_deep(start)
        else:
            entry.start = end if event.anchor and not event.flow_style else start
            mapping = kind == "MappingStartEvent"
            self._stack.append(_Open(entry, len(self._entries), event.anchor, mapping, bool(event.flow_style)))

    def _alias(self, anchor: str, entry: KeyedValue) -> None:
        if anchor not in self._anchors:
            raise _NotYaml(entry.at, f"*{anchor} names no earlier anchor")
        if entry.key == "<<":
            self._stack[-1].merged.append(anchor)
        elif entry.parent and entry.parent.key == "<<":
            self._stack[-2].merged.append(anchor)
        else:
            original = self._anchors[anchor][0]
            entry.value, entry.start, entry.end = original.value, original.start, original.end
            self._entries.append(entry)
            self._copy(anchor, entry, set())

    def _close(self, event: Any) -> None:
        closed = self._stack.pop()
        if closed.flow:
            self._end = self._offset + event.end_mark.index
        closed.entry.end = self._end
        for anchor in closed.merged:
            own = {entry.key for entry in self._entries[closed.first :] if entry.parent is closed.entry}
            self._copy(anchor, closed.entry, own)
        if closed.anchor:
            self._anchors[closed.anchor] = (closed.entry, closed.first, len(self._entries))

    def _copy(self, anchor: str, target: KeyedValue, overridden: set[str | int]) -> None:
        original, first, last = self._anchors[anchor]
        self._aliased += last - first + len(overridden)
        if self._aliased > MAX_ALIASED:
            raise self._source.error(
                target.at, f"YAML aliases expand to more than {MAX_ALIASED:,} values. Pass the part that you need."
            )
        copies = {id(original): target}
        for entry in self._entries[first:last]:
            parent = copies.get(id(entry.parent))
            if parent and not (parent is target and entry.key in overridden):
                copies[id(entry)] = copy = KeyedValue(entry.key, entry.value, entry.at, entry.start, entry.end, parent)
                self._entries.append(copy)
