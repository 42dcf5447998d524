"""Beliefs for the page: a list of claims, facts and rules, and one of them with its proof and its slot's timeline.

Values go out as text, since the page's numbers would lose digits.
"""

import json
from collections.abc import Mapping

from msgspec import Struct, structs

from doxa.beliefs import Belief, Rules
from doxa.errors import DoxaError
from doxa.records import BLOCK_ID
from doxa.server.viewer.cards import best_line, lines_of
from doxa.server.viewer.given import Given
from doxa.space import Space
from doxa.store import blocks
from doxa.text import hashed, label

_PAGE = 100
_PROOF_LINES = 120
_TIMELINE = 50
_SHOWN_CHARS = 2000


class Item(Struct, frozen=True, kw_only=True):
    """A claim, a fact or a set of rules. The first letter of its `id` tells which."""

    id: str
    text: str
    group: str = ""
    # The subject, relation and object of a claim that is no sentence.
    parts: tuple[str, ...] = ()
    standing: str = "holds"
    reason: str = ""


def listing(given: Given) -> object:
    return page(given.space, given.text("filter"), given.text("group"), given.number("start"), _PAGE)


def page(space: Space, words: str, group: str, start: int, size: int) -> object:
    found = space.beliefs.browse(words, group, start, size)
    items = [_item(item, group) for group, item in found.items]
    return {"counts": found.counts, "items": items, "start": start, "size": size}


def details(given: Given) -> object:
    space, name = given.space, given.needed("item")
    if name.startswith("c"):
        return _claim_details(space, claim_named(space, name))
    others: list[str | Rules] = [*space.beliefs.rules()] if name.startswith("r") else [*space.beliefs.facts()]
    found = next((other for other in others if _item(other).id == name), None)
    if found is None:
        raise DoxaError("This fact or rule is no longer there. Choose another from the list.")
    return {"item": _item(found), **(_proof(space, found) if isinstance(found, str) else {})}


def claim_named(space: Space, name: str) -> Belief:
    if not (found := space.beliefs.find([name])):
        raise DoxaError(f"There is no claim {name[:40]}. It may have been forgotten. Choose another from the list.")
    return found[name]


def slot_of(claim: Belief) -> tuple[str, str]:
    """Its subject and relation, written so that they read back exactly."""
    return json.dumps(claim.subject), json.dumps(claim.relation)


def other_values(space: Space, claim: Belief) -> list[Belief]:
    """The other claims of its slot that hold."""
    slot = [] if claim.is_sentence else space.beliefs.history(*slot_of(claim))
    return [other for other in slot if other.standing == "holds" and other.id != claim.id]


def _claim_details(space: Space, claim: Belief) -> object:
    timeline = space.beliefs.history(*slot_of(claim))
    return {
        "item": _item(claim),
        "confidence": claim.confidence,
        "recheck": claim.recheck,
        "others": len(other_values(space, claim)),
        "can_revert": len(timeline) > 1 and _can_revert(space, claim),
        "timeline": [{"item": _item(one), "since": one.since, "until": one.until} for one in timeline[-_TIMELINE:]],
        "earlier": len(timeline[:-_TIMELINE]),
        **_proof(space, claim.id),
    }


def _can_revert(space: Space, claim: Belief) -> bool:
    try:
        space.beliefs.revert(claim.text, dry_run=True)
    except DoxaError:
        return False
    return True


def _proof(space: Space, statement: str) -> Mapping[str, object]:
    """Each of its lines leads to an item, or to a line of a block."""
    proof = space.beliefs.why(statement)
    lines = proof.lines[:_PROOF_LINES]
    items = {text: claim.id for text, claim in space.beliefs.find(line.text for line in lines).items()}
    derived = (line.text for line in lines if line.kind == "fact" and not line.text.startswith(("edge(", "now(")))
    items |= {fact: _item(fact).id for fact in derived}
    conclusions = {place: line.text for line in lines for place in line.premises}
    cited = space.read(blocks.get, [line.text for line in lines if BLOCK_ID.fullmatch(line.text)])
    shown = []
    for place, line in enumerate(lines):
        block = cited[line.text] if line.text in cited and not cited[line.text].forgotten else None
        line_of_block = best_line(lines_of(block), conclusions.get(place, "").replace("-", " ")) if block else 0
        texts = {"text": label(line.text[:_SHOWN_CHARS]), "note": label(line.note)}
        links = {"item": items.get(line.text, ""), "block": block.id if block else "", "line": line_of_block}
        shown.append(structs.asdict(line) | texts | links)
    return {"holds": proof.holds, "steps": shown, "size": len(proof.lines)}


def _item(item: Belief | str | Rules, group: str = "") -> Item:
    """A fact goes by a digest, so that no address holds its values."""
    if isinstance(item, str):
        text = label(item)
        return Item(id="f" + hashed(text.encode(), 6).hex(), text=text, group=group)
    if isinstance(item, Rules):
        return Item(id=item.id, text=label(item.text.strip()), group=group)
    parts = [label(str(part)) for part in (item.subject, item.relation, item.object)]
    return Item(
        id=item.id,
        text=parts[0] if item.is_sentence else label(item.text),
        group=group,
        parts=() if item.is_sentence else tuple(parts),
        standing=item.standing,
        reason=label(item.reason),
    )
