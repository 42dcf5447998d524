"""A card: one text on the page, as the lines that a person reads, or the stretch of them that is shown at first."""

import json
from collections.abc import Iterable, Iterator, Sequence
from difflib import unified_diff
from typing import Literal

from msgspec import Struct

from doxa.clients import calls, habits, outputs
from doxa.context.items import Item
from doxa.context.render import render, section_of, text_of
from doxa.records import BLOCK_ID, Block
from doxa.search.hits import speaker_of
from doxa.search.terms import query_terms
from doxa.server.viewer.given import Given, readable_block
from doxa.store import Transaction, blocks
from doxa.text import label, without_colours
from doxa.times import iso

# A longer line is broken, so that a count of lines bounds a text's size.
_LINE_CHARS = 2000
# Comparing more lines than this takes too long, so the old text is then shown whole before the new.
_MOST_COMPARED = 2000
_MOST_TERMS = 40

Style = Literal["", "name", "added", "removed"]

# The lines and characters that are shown at first: of what was said, of a call, and of all else.
_SAID, _CALL, _OTHER = (40, 3000), (16, 1200), (6, 500)
_PAGE = 2000, 100_000
_AROUND_A_MARK = 8
_STYLES: dict[str, Style] = {"+": "added", "-": "removed", "*": "name", "@": "name"}
_LOOKS = {"user": "user", "agent": "user", "model": "assistant", "tool": "output"}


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
    yield from (Line(line.text, _STYLES.get(line.text[:1], "")) for line in split(unescaped))


def _diff(old: list[str], new: list[str]) -> Iterator[Line]:
    is_small = len(old) + len(new) <= _MOST_COMPARED
    # Past its three lines of heading, a diff with this much context has every line.
    compared = list(unified_diff(old, new, n=_MOST_COMPARED))[3:] if is_small else []
    lines = compared or [*("-" + text for text in old), *("+" + text for text in new)]
    return (Line(text, _STYLES.get(text[0], "")) for text in lines)


class Card(Struct, frozen=True, kw_only=True):
    """Lines of a text, from the one numbered `first`. The text has `total` of them."""

    lines: Sequence[Line]
    first: int = 1
    total: int
    # The ids in the lines that name a block, each with the line there that is meant, or 0.
    links: dict[str, int] = {}
    # Empty for a text of doxa's that is no block.
    id: str = ""
    # Whose words it holds, or its kind: user, assistant, client, reasoning, call, output or doxa.
    look: str = "doxa"
    heading: str = ""
    subject: str = ""
    at: str = ""
    failed: bool = False


def block_card(tx: Transaction, space: str, block: Block, marked_line: int = 0) -> Card:
    lines, look = lines_of(block), look_of(block)
    if marked_line:
        start = max(0, min(marked_line, len(lines)) - 1 - _AROUND_A_MARK)
        shown: Sequence[Line] = lines[start : marked_line + _AROUND_A_MARK]
    else:
        count, chars = _SAID if look in ("user", "assistant") else _CALL if look == "call" else _OTHER
        start = _header_lines(block.text) if look == "output" else 0
        shown = _fitting(lines[start : start + count], chars)
    return Card(
        id=block.id,
        look=look,
        heading=heading_of(block),
        subject=label(block.subject) if block.kind == "output" else "",
        at=iso(block.at),
        failed=block.failed,
        lines=shown,
        first=start + 1,
        total=len(lines),
        links=links_in(tx, space, (line.text for line in shown)),
    )


def text_card(tx: Transaction, space: str, heading: str, text: str) -> Card:
    # A stored prompt may be older than the rule that redacts a secret in it.
    lines = split(tx.redactors.get(space, str)(text))
    return Card(heading=heading, lines=lines, total=len(lines), links=links_in(tx, space, [text]))


def more_lines(given: Given) -> Card:
    """A block's next lines: those `after` one, or else those `before` one."""
    with given.space.db.read() as tx:
        lines = lines_of(readable_block(tx, given.space.name, given.needed("block")))
        if stop := given.number("before"):
            shown = _fitting(lines[: stop - 1][::-1][: _PAGE[0]], _PAGE[1])[::-1]
            first = stop - len(shown)
        else:
            first = given.number("after") + 1
            shown = _fitting(lines[first - 1 : first - 1 + _PAGE[0]], _PAGE[1])
        links = links_in(tx, given.space.name, (line.text for line in shown))
    return Card(lines=shown, first=first, total=len(lines), links=links)


def links_in(tx: Transaction, space: str, texts: Iterable[str]) -> dict[str, int]:
    """`#include` and `#ff8800` look like ids, so the archive is asked."""
    owners = blocks.owners(tx, space, {found for text in texts for found in BLOCK_ID.findall(text)})
    return {block_id: 0 for block_id, (_, is_forgotten) in sorted(owners.items()) if not is_forgotten}


def is_worth_a_card(block: Block) -> bool:
    """That a command printed nothing is news. An empty text is not."""
    return block.kind == "output" or bool(block.text.strip())


def look_of(block: Block) -> str:
    if block.kind in ("reasoning", "call", "output"):
        return block.kind
    return "doxa" if block.kind == "handoff" else _LOOKS.get(block.author, "client")


def heading_of(block: Block) -> str:
    if block.forgotten:
        return "forgotten"
    if block.kind in ("call", "output"):
        return f"{block.tool or 'tool'} {block.kind}"
    return {"text": speaker_of(block), "handoff": "ledger"}.get(block.kind, block.kind)


def _header_lines(output: str) -> int:
    """What a client puts before an output would fill its preview."""
    printed = outputs.body(output).strip()
    return output.count("\n", 0, max(output.rfind(printed), 0)) if printed else 0


def _fitting(lines: Sequence[Line], chars: int) -> Sequence[Line]:
    for count, line in enumerate(lines):
        if (chars := chars - len(line.text)) < 0 and count:
            return lines[:count]
    return lines


def told(tx: Transaction, space: str, occasion: str, items: Sequence[Item]) -> object:
    """A section is its heading, its cost and its items. An item's card is headed by the reason for choosing it."""
    rendered, sections = render(items), []
    for section in rendered:
        own = sorted((item for item in items if section_of(item)[0] == section.name), key=lambda item: item.order)
        said = [{"card": text_card(tx, space, item.reason, item.text), "source": item.source} for item in own]
        sections.append({"heading": section_of(own[0])[1], "tokens": section.tokens, "said": said})
    tokens, exact = sum(section.tokens for section in rendered), text_card(tx, space, "", text_of(items))
    return {"occasion": occasion, "tokens": tokens, "sections": sections, "exact": exact}
