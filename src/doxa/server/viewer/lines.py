"""A block as the lines that a person reads, and the line of them that a search or a quotation means."""

import json
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal

from msgspec import Struct

from doxa.clients import calls, habits, outputs
from doxa.records import Block
from doxa.search.terms import query_terms
from doxa.store.blobs import label
from doxa.text import without_colours

# A longer line is broken, so that a count of lines bounds a text's size.
_LINE_CHARS = 2000
# Comparing more lines than this takes too long, so the old text is then shown whole before the new.
_MOST_COMPARED = 2000
_MOST_TERMS = 40

Style = Literal["", "name", "added", "removed"]


class Line(Struct, frozen=True, array_like=True, gc=False):
    text: str
    style: Style = ""


def lines_of(block: Block) -> list[Line]:
    """A call's arguments are written out, and an edit is a diff."""
    if block.kind == "image":
        return [Line("An image. The viewer does not draw it.", "name")]
    if block.kind == "output" and not block.text.strip():
        return [Line("No output.", "name")]
    if block.kind == "output" and (printed := outputs.body(block.text)) not in block.text:
        # The client has wrapped it in JSON.
        return split(printed)
    if block.kind != "call" or block.forgotten:
        return split(block.text)
    try:
        # Numbers stay as they were written.
        return list(_argument("", json.loads(block.text, parse_int=str, parse_float=str)))
    except (ValueError, RecursionError):
        return list(_free_text(block.text))


def split(text: str, style: Style = "") -> list[Line]:
    whole = label(without_colours(text)).replace("\r\n", "\n").rstrip("\n").split("\n")
    return [Line(line[at : at + _LINE_CHARS], style) for line in whole for at in range(0, len(line) or 1, _LINE_CHARS)]


def best_line(lines: Sequence[Line], words: str, passage: str = "") -> int:
    """The number, from 1, of the first line that holds the words as they are, or else of the one with most of them.

    `passage` is the part of the text that a search has matched.
    """
    phrase, texts = words.strip().casefold(), [line.text.casefold() for line in lines]
    quoted = [place for place, text in enumerate(texts) if phrase and phrase in text]
    matched = {line.text.strip().casefold() for line in split(passage)} - {""}
    terms = query_terms(words)[:_MOST_TERMS]

    def worth(place: int) -> tuple[bool, int]:
        text = texts[place].strip()
        # A passage may begin or end inside a long line.
        is_matched = text in matched or any(len(piece) > 40 and piece in text for piece in matched)
        return is_matched, sum(len(term) for term in terms if term in text)

    return max(quoted or range(len(lines)), key=worth, default=0) + 1


def _argument(name: str, value: object) -> Iterator[Line]:
    if isinstance(value, dict):
        yield from _fields(name, value)
    elif isinstance(value, list) and any(isinstance(member, dict | list) for member in value):
        for number, member in enumerate(value, 1):
            yield from _argument(f"{name} {number}".strip(), member)
    elif isinstance(value, list):
        yield from _argument(name, " ".join(map(_scalar, value)))
    elif name in habits.COMMAND and "\n" not in _scalar(value):
        yield from split(f"$ {_scalar(value)}")
    elif "\n" in (text := _scalar(value)):
        yield from split(f"{name}:", "name")
        yield from _free_text(text)
    else:
        yield from split(f"{name}: {text}" if name else text)


def _fields(name: str, fields: dict[str, object]) -> Iterator[Line]:
    old, new = (
        next((key for key in names if isinstance(fields.get(key), str)), None)
        for names in (habits.OLD_TEXT, habits.NEW_TEXT)
    )
    replacement = (old, new) if old and new else ()
    yield from split(f"{name}:", "name") if name else ()
    for key, value in fields.items():
        yield from _argument(key, value) if key not in replacement else ()
    if old and new:
        yield from _diff(
            *([line.text for line in split(str(fields[key]))] if fields[key] else [] for key in (old, new))
        )


def _scalar(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _free_text(text: str) -> Iterator[Line]:
    if calls.PATCH_START not in text:
        yield from split(text)
        return
    # A patch inside a program's string literal has its line breaks escaped.
    unescaped = text.replace("\\n", "\n") if calls.PATCH_START + "\\n" in text else text
    styles: dict[str, Style] = {"+": "added", "-": "removed", "*": "name", "@": "name"}
    yield from (Line(line.text, styles.get(line.text[:1], "")) for line in split(unescaped))


def _diff(old: list[str], new: list[str]) -> Iterator[Line]:
    is_small = len(old) + len(new) <= _MOST_COMPARED
    stretches = SequenceMatcher(None, old, new).get_opcodes() if is_small else [("replace", 0, len(old), 0, len(new))]
    for how, old_start, old_stop, new_start, new_stop in stretches:
        if how == "equal":
            yield from (Line(" " + text) for text in old[old_start:old_stop])
        else:
            yield from (Line("-" + text, "removed") for text in old[old_start:old_stop])
            yield from (Line("+" + text, "added") for text in new[new_start:new_stop])
