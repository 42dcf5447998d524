"""JSON that may have comments and trailing commas. A change keeps every comment, and the rest of the text."""

import json
import re
from contextlib import suppress
from typing import Any

from doxa.patterns import deferred

_STRING, _COMMENT = r'"(?:[^"\\]++|\\.)*+"', r"//.*\n?|/\*(?s:.*?)\*/"
_GAP = rf"(?:\s|{_COMMENT})*+"
# Its groups are a comment and a trailing comma. It matches strings too, as those may look like either.
_EXTRA = deferred(rf"{_STRING}|(\s*+(?:{_COMMENT}))|(,)(?={_GAP}[]}}])")
_BEFORE_A_VALUE = deferred(rf"{_GAP}(?:({_STRING}){_GAP}:{_GAP})?(?![]}}])")
_AFTER_A_VALUE = deferred(rf"({_GAP}),")
# All that stands between two commas of an object or a list: before the value, the value, and after it.
_Member = tuple[str, str, str]


def loads(text: str, is_strict: bool = False) -> Any:
    """A text with no value stands for an empty object."""
    with suppress(ValueError):
        return json.loads(text)
    if is_strict and plain(text) != text:
        raise ValueError("its client skips a file that has a comment or a trailing comma")
    return json.loads(plain(text).rstrip() or "{}")


def plain(text: str) -> str:
    """With spaces for the comments and trailing commas, so that all else keeps its place."""
    return _EXTRA.sub(lambda found: re.sub(".", " ", found[0]) if found.lastindex else found[0], text)


def rewritten(text: str, new: dict[str, Any]) -> str:
    """The text with this for its value. Raises ValueError where an object that changes has a key twice."""
    if not (bare := plain(text)).strip():
        return rewritten(text + "\n{}", new)
    start, end = bare.index("{"), bare.rindex("}") + 1
    step = re.search(r'\n([ \t]+)"', text)
    return text[:start] + _rewritten(text[start:end], new, "\n", step[1] if step else "  ") + text[end:]


def _rewritten(text: str, new: Any, margin: str, step: str) -> str:
    """`margin` starts a line at this value's depth, and `step` leads one level deeper."""
    old: Any = loads(text)
    if old == new:
        return text
    if type(old) is not type(new) or not isinstance(new, dict | list):
        return _comments(text) + _dumped(new, margin, step)
    members, comma, tail = _members(text)
    values = new if isinstance(new, dict) else _by_place(old, new)
    parts, comments = [], ""
    for key, (before, value, after) in members.items():
        if key not in values:
            comments += _comments(before + value + after)
            continue
        changed = value if old[key] == values[key] else _rewritten(value, values[key], margin + step, step)
        parts.append(_joined(comments, before) + changed + after)
        comments = ""
    tail = _joined(comments, tail)
    if added := {key: value for key, value in values.items() if key not in members}:
        is_one_line = bool(members) and "\n" not in text
        dumped = _dumped(added if isinstance(new, dict) else [*added.values()], margin, None if is_one_line else step)
        # The last comments stay with the member that they follow.
        comments, space = tail.rstrip(), tail.removeprefix(tail.rstrip())
        parts.append(comments + " " * is_one_line + dumped[1:-1].rstrip())
        tail = space if members or "\n" in space else margin
    return text[0] + ",".join(parts) + comma * bool(parts) + tail + text[-1]


def _members(text: str) -> tuple[dict[Any, _Member], str, str]:
    """By their keys or places. With the trailing comma, if there is one, and what follows up to the bracket."""
    members, bare, place, comma = dict[Any, _Member](), plain(text), 1, ""
    while before := _BEFORE_A_VALUE.match(text, place):
        if (key := json.loads(before[1]) if before[1] else len(members)) in members:
            raise ValueError(f"the key {key!r} comes twice")
        end = json.JSONDecoder().raw_decode(bare, before.end())[1]
        after = _AFTER_A_VALUE.match(text, end)
        members[key] = (before[0], text[before.end() : end], after[1] if after else "")
        place, comma = (after.end(), ",") if after else (end, "")
    return members, comma, text[place:-1]


def _by_place(old: list[Any], new: list[Any]) -> dict[int, Any]:
    """Each new item under the place of the old one that it stands for, or else under a place after those."""
    values, place = {}, 0
    for item in new:
        place = old.index(item, place) if item in old[place:] else place
        values[place] = item
        place += 1
    return values


def _dumped(value: Any, margin: str, step: str | None) -> str:
    """Half a surrogate pair, as in a path that is not UTF-8, becomes an escape."""
    text = json.dumps(value, indent=step, ensure_ascii=False)
    return text.replace("\n", margin).encode("utf-8", "backslashreplace").decode()


def _comments(text: str) -> str:
    return "".join(comment for comment, _ in _EXTRA.findall(text))


def _joined(comments: str, text: str) -> str:
    """A comment that runs to the end of its line has that line's break already."""
    return comments + (text.removeprefix("\n") if comments.endswith("\n") else text)
