"""The working memory of one request, part by part, with the share of the window that each part takes."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from doxa import tokens
from doxa.context import wording
from doxa.context.items import Kept, Section
from doxa.context.working.story import STORY
from doxa.memory import briefing, pins
from doxa.records import BLOCK_ID
from doxa.server.viewer.cards import Card, text_card
from doxa.server.viewer.given import Given
from doxa.server.viewer.lines import best_line, lines_of
from doxa.server.viewer.places import find_place
from doxa.server.viewer.prompts import joined, stored_view
from doxa.store import Transaction, blocks, decisions
from doxa.store.blobs import label

# For a thread that did not come through the proxy, and so had no window.
_USUAL_WINDOW = 32_768
_WORDS, _FINDINGS = "words", "findings"
# A section's name -> its title, and the group whose colour it has.
_TITLES = {
    "pins": ("Pins of earlier threads", "words"),
    briefing.EARLIER: ("Earlier work", "setup"),
    "opening": ("How to recall", "setup"),
    "setup": ("Setup", "setup"),
    _WORDS: ("The user's words", "words"),
    _FINDINGS: ("Findings", "findings"),
    "last reply": ("The last reply", "findings"),
    "last call": ("The last call", "plan"),
    "brief": ("Beliefs", "findings"),
    "written plan": ("The written plan", "plan"),
    "plan": ("The plan", "plan"),
    "failures": ("Failing commands", "plan"),
    "files": ("Files changed and read", "files"),
    "files in use": ("Files in use", "files"),
}
_QUOTED_CHARS = 80


class Part(Struct, frozen=True, kw_only=True):
    group: str
    tokens: int
    card: Card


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
            sections, window, scale = briefing.essentials_at(space, place.branch.leaf, _USUAL_WINDOW), _USUAL_WINDOW, 1
        parts = [_part(tx, space.name, piece, scale) for section in sections or () for piece in _pieces(section)]
        return {
            "window": window,
            "was_sent": sent is not None,
            "parts": None if sections is None else parts,
            "rest": max(0, sent.prompt - sum(part.tokens for part in parts)) if sent else 0,
            "pins": [structs.replace(pin, text=label(pin.text)) for pin in pins.listed(space)],
        }


def _pieces(section: Section) -> Iterator[Section]:
    """The model reads the user's words and its findings in one sequence. Here each has its own size."""
    if section.name != STORY:
        yield from [section] if section.content else []
        return
    words, findings = list[str | Kept](), list[str]()
    for before, part in zip(section.content, section.content[1:], strict=False):
        if before == "\n" and isinstance(part, str) and _finding_in(part):
            findings.append(part)
        elif part != "\n" or words[-1:] != ["\n"]:
            words.append(part)
    size = min(tokens.estimate("\n".join(findings)), section.tokens) if findings else 0
    yield Section(_WORDS, tuple(words), section.tokens - size)
    yield from [Section(_FINDINGS, ("\n".join(findings),), size)] if findings else []


def _part(tx: Transaction, space: str, section: Section, scale: float) -> Part:
    title, group = _TITLES.get(section.name, (section.name.capitalize(), "setup"))
    kept = blocks.get(tx, space, [part.block for part in section.content if isinstance(part, Kept)])
    card = text_card(tx, space, title, joined(section.content, kept).strip())
    findings = dict(filter(None, (_finding_in(line.text) for line in card.lines)))
    quoted = {
        block.id: best_line(lines_of(block), findings[block.id].partition(". ")[0][:_QUOTED_CHARS].rstrip(" …"))
        for block in blocks.get(tx, space, findings.keys() & card.links.keys()).values()
    }
    return Part(
        group=group, tokens=round(section.tokens * scale), card=structs.replace(card, links=card.links | quoted)
    )


def _finding_in(line: str) -> tuple[str, str] | None:
    """Its block's id and its sentences."""
    cited = BLOCK_ID.search(line[:40])
    start = wording.finding(cited[0], "") if cited else ""
    return (cited[0], line.removeprefix(start)) if cited and line.startswith(start) else None
