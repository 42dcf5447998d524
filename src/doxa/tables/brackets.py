"""JSON, JSON Lines and TOML's inline values.

The `json` module drops duplicate keys' positions and retypes numbers, so this scanner keeps the structure and leaves
only escapes to it. It accepts what people type into such files: comments, trailing commas, single quotes, bare keys.
"""

import json
import re
import tomllib
from itertools import count

from doxa.tables.source import MAX_DEPTH, KeyedValue, Region, Source

STRING = r'''"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{3,5}|\'\'\'[\s\S]*?'{3,5}|"(?:[^"\\\n]++|\\.)*+"|'[^'\n]*+\''''
_GAP = r"(?:\s++|(?://|\#)[^\n]*+|/\*(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/)*+"
_KEY = rf"(?:{STRING}|[\w$-]++)(?:\.(?:{STRING}|[\w$-]++))*+"
_BARE = r"[\w+.-][\w+.:-]*+(?: \d\d:[\w+.:-]++)?"
_VALUE = rf"(?P<value>{STRING}|{_BARE}|[\[{{])"
_MEMBER = re.compile(rf"{_GAP}(?:(?P<close>\}})|(?P<key>{_KEY})\s*+(?P<sign>[:=]){_GAP}{_VALUE})")
_ITEM = re.compile(rf"{_GAP}(?:(?P<close>\])|{_VALUE})")
_AFTER = re.compile(rf"{_GAP}(?:,|(?=[\]}}]))")
_SKIP = re.compile(_GAP)
_PART = re.compile(rf"{STRING}|[^.\s]+")
_OPENING = rf"(?:\[{_GAP}){{0,{MAX_DEPTH}}}+(?:\{{{_GAP}(?:{STRING}|\w++)\s*+:|\[)"
_JSON = re.compile(rf"{_OPENING}|\[{_GAP}\[|\{{\s*+\}}\s*+\Z")
_IN_PROSE = re.compile(r'(?:\[\s*+)?\{\s*+"')
_NEXT = re.compile(rf"{_GAP},?\s*+(?=\{{)")


def read_json(source: Source, at: int, stop: int) -> Region | None:
    """The JSON values that begin on the line at `at`, perhaps after some words."""
    text, end = source.text, source.line_end(at)
    line = text[at:end]
    if "{" not in line and "[" not in line:
        return None
    start = at + len(line[:200]) - len(line[:200].lstrip())
    if not _JSON.match(text, start, stop):
        inner = _IN_PROSE.search(text, at, min(stop, end + 200))
        if not inner or inner.start() >= end or not _JSON.match(text, inner.start(), stop):
            return None
        start = inner.start()
    entries: list[KeyedValue] = []
    position = start
    for number in count():
        root = KeyedValue(number, None, position, position, position)
        entries.append(root)
        read_container(source, root, stop, entries)
        following = _NEXT.match(text, root.end, stop)
        if not following:
            break
        position = following.end()
    if number == 0:
        root.key = -1
    return Region("JSON" if number == 0 else "JSON Lines", start, root.end, entries)


def read_container(source: Source, root: KeyedValue, stop: int, entries: list[KeyedValue]) -> None:
    """Add all that lies between the bracket at `root.start` and its partner, and set `root.end`."""
    text = source.text
    stack, counts, position = [root], [0], root.start + 1
    while stack:
        parent = stack[-1]
        in_object = text[parent.start] == "{"
        match = (_MEMBER if in_object else _ITEM).match(text, position, stop)
        if not match:
            raise _broken(source, position, stop, parent)
        position = match.end()
        if match["close"]:
            parent.end = position
            stack.pop()
            counts.pop()
        else:
            start, written = match.start("value"), match["value"]
            entry = KeyedValue(counts[-1], None, start, start, position, parent)
            counts[-1] += 1
            if in_object:
                entry.at = match.start("key")
                if match["sign"] == "=":
                    *outer, entry.key = key_parts(match["key"])
                    entry.parent = nest(outer, entry, parent, entries)
                else:
                    entry.key = unquote(match["key"])
            entries.append(entry)
            if written in "[{":
                if len(stack) >= MAX_DEPTH:
                    raise source.too_deep(start)
                stack.append(entry)
                counts.append(0)
                continue
            entry.value = unquote(written)
        if stack:
            after = _AFTER.match(text, position, stop)
            if not after:
                raise _broken(source, position, stop, stack[-1])
            position = after.end()


def nest(
    names: list[str], inner: KeyedValue, parent: KeyedValue | None, entries: list[KeyedValue]
) -> KeyedValue | None:
    """Add the containers that a dotted key implies, and return the innermost."""
    for name in names:
        parent = KeyedValue(name, None, inner.at, inner.at, inner.end, parent)
        entries.append(parent)
    return parent


def key_parts(written: str) -> list[str]:
    return [unquote(part) for part in _PART.findall(written)]


def unquote(written: str) -> str:
    """A string's content. Where its escapes are no valid ones, as in a Windows path, it stays as written."""
    quote = written[:1]
    if quote not in ("'", '"'):
        return written
    inner = written[3:-3].removeprefix("\n") if written.startswith(quote * 3) else written[1:-1]
    if quote == "'" or "\\" not in inner:
        return inner
    try:
        return str(json.loads(written, strict=False))
    except ValueError:
        try:
            return str(tomllib.loads(f"v = {written}")["v"])
        except ValueError:
            return inner


def _broken(source: Source, position: int, stop: int, parent: KeyedValue) -> Exception:
    gap = _SKIP.match(source.text, position, stop)
    position = gap.end() if gap else position
    if position >= stop:
        bracket = source.text[parent.start]
        return source.error(parent.start, f'this "{bracket}" is never closed. The text is cut off: pass all of it.')
    found = source.text[position : min(position + 30, source.line_end(position))]
    return source.error(position, f"cannot read {found!r}. Look for a missing comma, quote or bracket, or a cut.")
