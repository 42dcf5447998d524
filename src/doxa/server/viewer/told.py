"""What doxa tells the model on one occasion: each item with its reason, its source and its cost."""

from collections.abc import Sequence

from doxa.context.items import Item
from doxa.context.render import render, section_of, text_of
from doxa.server.viewer.cards import text_card
from doxa.store import Transaction


def told(tx: Transaction, space: str, occasion: str, items: Sequence[Item]) -> object:
    """A section is its heading, its cost and its items. An item's card is headed by the reason for choosing it."""
    rendered, sections = render(items), []
    for section in rendered:
        own = sorted((item for item in items if section_of(item)[0] == section.name), key=lambda item: item.order)
        said = [{"card": text_card(tx, space, item.reason, item.text), "source": item.source} for item in own]
        sections.append({"heading": section_of(own[0])[1], "tokens": section.tokens, "said": said})
    tokens, exact = sum(section.tokens for section in rendered), text_card(tx, space, "", text_of(items))
    return {"occasion": occasion, "tokens": tokens, "sections": sections, "exact": exact}
