"""What doxa tells the model on one occasion: each item with its reason, its source and its cost."""

from collections.abc import Sequence

from doxa.context.items import Item
from doxa.context.render import render, section_of, text_of
from doxa.server.viewer.cards import text_card
from doxa.store import Transaction


def told(tx: Transaction, space: str, occasion: str, items: Sequence[Item]) -> object:
    """A section is its heading and its items. An item's card is headed by the reason for which it was chosen."""
    by_section: dict[tuple[str, str], list[object]] = {section_of(item): [] for item in items}
    for item in sorted(items, key=lambda item: item.order):
        card = text_card(tx, space, item.reason, item.text)
        by_section[section_of(item)].append({"card": card, "source": item.source, "tokens": item.tokens})
    return {
        "occasion": occasion,
        "tokens": sum(section.tokens for section in render(items)),
        "sections": [(heading, said) for (_, heading), said in by_section.items()],
        "exact": text_card(tx, space, "", text_of(items)),
    }
