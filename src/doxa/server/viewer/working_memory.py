"""The working memory of one request, part by part, with the share of the window that each part takes."""

from collections.abc import Sequence

from msgspec import structs

from doxa.context.items import Kept, Occasion, Section
from doxa.context.render import render
from doxa.context.select import BUDGETS, select
from doxa.server.viewer.cards import text_card
from doxa.server.viewer.given import Given
from doxa.server.viewer.lines import split
from doxa.server.viewer.places import find_place
from doxa.server.viewer.prompts import joined, stored_view
from doxa.store import Transaction, blocks, decisions

# For a thread that did not come through the proxy, and so had no window.
_USUAL_WINDOW = 32_768
# A section goes by its name, unless it has a title here. Its group gives it a colour.
_TITLES = {"opening": "How to recall", "conversation": "The user's words, and findings", "brief": "Beliefs"}
_GROUPS = {
    "words": ("pins", "instructions", "conversation", "last reply"),
    "findings": ("brief",),
    "plan": ("state", "last call", "written plan", "plan", "failures"),
    "files": ("files", "files in use"),
}


def panel(given: Given) -> object:
    """`parts` is None if a forget has removed them. `rest` is the remainder of the prompt. Sizes are in tokens."""
    space = given.space
    with space.db.read() as tx:
        place = find_place(tx, given)
        sections: Sequence[Section] | None
        if sent := place.request:
            view = stored_view(tx, space.name, sent)
            sections, window = view.handoff if view else None, sent.window
            (estimated,) = decisions.since(tx, space.name, sent.thread, sent.number - 1, 1)
            scale = sent.prompt / max(estimated.prompt, 1)
        else:
            occasion = Occasion(kind="compaction", thread=structs.replace(place.thread, tip=place.branch.leaf))
            sections, window, scale = render(select(space, occasion, BUDGETS["compaction"])), _USUAL_WINDOW, 1
        sizes = [(section, round(section.tokens * scale)) for section in sections or () if section.content]
        return {
            "window": window,
            "was_sent": sent is not None,
            "parts": None if sections is None else [_part(tx, space.name, *sized) for sized in sizes],
            "rest": max(0, sent.prompt - sum(tokens for _, tokens in sizes)) if sent else 0,
        }


def _part(tx: Transaction, space: str, section: Section, tokens: int) -> object:
    title = _TITLES.get(section.name, section.name.capitalize())
    group = next((group for group, names in _GROUPS.items() if section.name in names), "setup")
    kept = blocks.get(tx, space, [part.block for part in section.content if isinstance(part, Kept)])
    card = text_card(tx, space, title, joined(section.content, kept).strip())
    # A finding's key is its block and its offset there.
    offsets = {
        block: int(offset)
        for block, _, offset in (key.partition(":") for key in reversed(section.keys))
        if offset.isdecimal()
    }
    quoted = {
        block.id: len(split(block.text[: offsets[block.id] + 1]))
        for block in blocks.get(tx, space, offsets.keys() & card.links.keys()).values()
    }
    return {"group": group, "tokens": tokens, "card": structs.replace(card, links=card.links | quoted)}
