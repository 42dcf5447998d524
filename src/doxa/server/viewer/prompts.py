"""What the model saw in one request, and its working memory part by part.

Both are rebuilt from the archive, so secrets stay redacted.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import structs

from doxa.context import wording
from doxa.context.items import Kept, Occasion, Section
from doxa.context.render import render
from doxa.context.select import BUDGETS, select
from doxa.proxy.window.view import View
from doxa.records import Block
from doxa.server.viewer.cards import Card, block_card, heading_of, is_worth_a_card, look_of, split, text_card
from doxa.server.viewer.given import Given, find_place
from doxa.store import Transaction, blocks, decisions
from doxa.store.decisions import Sent
from doxa.store.nodes import StoredNode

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


def _live(path: Sequence[StoredNode], view: View) -> list[int]:
    """The places of the messages that the prompt has."""
    places = {node.mark: place for place, node in enumerate(path)}
    start = places.get(view.gone, -1) + 1
    return [*(places[mark] for mark in view.carried if mark in places), *range(start, len(path))]


def fates_of(path: Sequence[StoredNode], view: View, start: int, stop: int) -> dict[str, str]:
    """What a view made of the blocks in a stretch of a path. Only for those that the prompt does not have whole."""
    live, fates = set(_live(path, view)), {}
    for place, node in enumerate(path[start:stop], start):
        for block in node.blocks:
            if place not in live:
                fates[block] = "left"
            elif mask := view.masks.get(block):
                fates[block] = "cut" if mask.head else "masked"
    return fates


def stored_view(tx: Transaction, space: str, sent: Sent) -> View | None:
    """None if a forget has removed it."""
    data = decisions.view(tx, space, sent.view)
    return View.decode(data) if data else None


def prompt(given: Given) -> list[Card] | None:
    space = given.space.name
    with given.space.db.read() as tx:
        place = find_place(tx, given)
        view = stored_view(tx, space, place.request) if place.request else None
        if place.request is None or view is None:
            return None
        return list(_cards(tx, space, place.request, place.tree.path(place.request.node), view))


def _joined(content: Iterable[str | Kept], found: Mapping[str, Block]) -> str:
    """A kept span counts in the client's text, and the archive's has secrets redacted, so its block is shown whole."""
    return "".join(
        part if isinstance(part, str) else found[part.block].readable if part.block in found else part.block
        for part in content
    )


def _cards(tx: Transaction, space: str, sent: Sent, path: Sequence[StoredNode], view: View) -> Iterator[Card]:
    places = _live(path, view)
    reasoned = max((place + 1 for place, node in enumerate(path) if node.mark == view.reasoning_gone), default=0)
    live = (block for place in places for block in path[place].blocks)
    found = blocks.get(tx, space, [sent.system_block, *live, *(kept.block for kept in view.kept)])

    def notes(mark: bytes) -> list[Card]:
        return [text_card(tx, space, "note", view.notes[mark])] if mark in view.notes else []

    if sent.system_block in found:
        yield block_card(tx, space, found[sent.system_block])
    texts = [_joined(section.content, found).strip() for section in view.handoff]
    texts += [wording.closing(view.ledgers[-1])] if view.ledgers else []
    if any(texts):
        yield text_card(tx, space, "working memory", "\n\n".join(filter(None, texts)))
    yield from notes(view.gone)
    for place in places:
        for block in (found[block] for block in path[place].blocks if block in found):
            if mask := view.masks.get(block.id):
                masked = text_card(tx, space, heading_of(block), mask.apply(block.text))
                yield structs.replace(masked, id=block.id, look=look_of(block))
            elif is_worth_a_card(block) and not (block.kind == "reasoning" and place < reasoned):
                yield block_card(tx, space, block)
        yield from notes(path[place].mark)


def panel(given: Given) -> object:
    """`parts` is None if a forget has removed them. `rest` is the remainder of the prompt. Sizes are in tokens."""
    space = given.space
    with space.db.read() as tx:
        place = find_place(tx, given)
        sections: Sequence[Section] | None
        if sent := place.request:
            view = stored_view(tx, space.name, sent)
            sections, window = view.handoff if view else None, sent.window
            estimated = next(one for one in place.tree.estimated if one.number == sent.number)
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
    card = text_card(tx, space, title, _joined(section.content, kept).strip())
    # A finding's key starts with its block and its offset there.
    fields = (f"{key}:".split(":") for key in reversed(section.keys))
    offsets = {block: int(offset) for block, offset, *_ in fields if offset.isdecimal()}
    quoted = {
        block.id: len(split(block.text[: offsets[block.id] + 1]))
        for block in blocks.get(tx, space, offsets.keys() & card.links.keys()).values()
    }
    return {"group": group, "tokens": tokens, "card": structs.replace(card, links=card.links | quoted)}
