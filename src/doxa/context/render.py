"""Writes items for the model. Nothing reads this text again: whatever is needed later stays in the items."""

from collections.abc import Iterable, Sequence
from functools import cache

from doxa import tokens
from doxa.context import wording
from doxa.context.items import Item, Section
from doxa.text import fence

_FENCE_TOKENS = 26


def render(items: Iterable[Item]) -> list[Section]:
    """The sections come in the order of their first items."""
    by_section: dict[tuple[str, str], list[Item]] = {}
    for item in items:
        by_section.setdefault(section_of(item), []).append(item)
    return [_section(*title, sorted(own, key=lambda item: item.order)) for title, own in by_section.items()]


def text_of(items: Iterable[Item]) -> str:
    return "\n\n".join(section.text for section in render(items))


def section_of(item: Item) -> tuple[str, str]:
    """Its name and its heading."""
    return wording.HEADINGS.get(item.kind, (item.kind, ""))


@cache
def frame_tokens(name: str, heading: str) -> int:
    """What a section costs beside its items."""
    return tokens.estimate(heading) + 1 + _FENCE_TOKENS * (name in wording.FENCED)


def _section(name: str, heading: str, items: Sequence[Item]) -> Section:
    content = [part for item in items for part in ("\n", *item.content)]
    if name in wording.FENCED:
        content = ["\n", fence("earlier", "\n".join(item.text for item in items), wording.DATA)]
    size = frame_tokens(name, heading) + sum(item.tokens for item in items)
    keys = tuple(key for item in items for key in (item.key, *item.quoted) if key)
    return Section(name, (heading, *content) if heading else tuple(content[1:]), size, keys)
