"""Writes a prompt's messages. One that the view leaves alone goes out as the client's own bytes."""

from collections.abc import Callable
from itertools import groupby

import msgspec
from msgspec import Raw

from doxa.context import wording
from doxa.context.items import Kept
from doxa.proxy.window.view import Layout
from doxa.records import FORGOTTEN
from doxa.wire import FORGOTTEN_ARGUMENTS, Json, Protocol
from doxa.wire.parts import json_object


def render(protocol: Protocol, layout: Layout, raw: Callable[[int], Raw], scrub: Callable[[str], str]) -> list[Raw]:
    """`raw` gives the message at a place of the path. `scrub` takes forgotten text out of a string."""
    nodes = layout.nodes
    directives = [place for place in layout.carried if nodes[place].role == "system"]
    replies = [place for place in layout.carried if nodes[place].role != "system"]
    # A provider takes a system message only after a user's.
    live = range(layout.start, len(nodes))
    first_reply = next((place for place in live if nodes[place].role != "user"), len(nodes))
    places = [*replies, *range(layout.start, first_reply), *directives, *range(first_reply, len(nodes))]
    items = _items(protocol, layout, places, raw, scrub)
    if leaves := _handoff(protocol, layout, raw, scrub):
        opens_with_user = bool(items) and nodes[places[0]].role == "user"
        items.insert(0, protocol.prepend(_parsed(items.pop(0)) if opens_with_user else None, leaves))
    return [item if isinstance(item, Raw) else Raw(msgspec.json.encode(item)) for item in items]


def _items(
    protocol: Protocol, layout: Layout, places: list[int], raw: Callable[[int], Raw], scrub: Callable[[str], str]
) -> list[Raw | Json]:
    view, nodes = layout.view, layout.nodes
    items: list[Raw | Json] = []
    has_lost_reasoning = False
    for place in places:
        node = nodes[place]
        if node.role != "assistant":
            has_lost_reasoning = False
        elif node.scrubbed and any(piece.kind == "reasoning" for piece in node.pieces):
            has_lost_reasoning = True
        is_changed = node.scrubbed or node.mark in view.notes or any(p.block in view.masks for p in node.pieces)
        item: Raw | Json | None = _rewritten(protocol, layout, place, raw, scrub) if is_changed else raw(place)
        if node.role == "assistant" and (place < layout.reasoned or has_lost_reasoning):
            item = protocol.drop_reasoning(_parsed(item))
        if item is None:
            continue
        # doxa's results and the client's may answer one reply between them.
        follows_own = items and node.role == nodes[place - 1].role == "tool" and protocol.joins_results
        if follows_own and any(piece.action == "memory" for piece in nodes[place - 1].pieces):
            item = protocol.join_results(_parsed(items.pop()), _parsed(item))
        items.append(item)
    return items


def _parsed(item: Raw | Json | None) -> Json:
    return msgspec.json.decode(item, type=dict) if isinstance(item, Raw) else item or {}


def _rewritten(
    protocol: Protocol, layout: Layout, place: int, raw: Callable[[int], Raw], scrub: Callable[[str], str]
) -> Json:
    node, item = layout.nodes[place], _parsed(raw(place))
    handles = list(protocol.handles(item))
    texts = [_text(layout, place, number, handle.part.text, scrub) for number, handle in enumerate(handles)]
    note = layout.view.notes.get(node.mark)
    last = max((n for n, piece in enumerate(node.pieces) if piece.kind in ("text", "output")), default=None)
    if note and last is not None:
        texts[last] += "\n\n" + note
    for handle, text in zip(handles, texts, strict=True):
        if text != handle.part.text:
            handle.put(text)
    return item


def _text(layout: Layout, place: int, number: int, text: str, scrub: Callable[[str], str]) -> str:
    node = layout.nodes[place]
    piece = node.pieces[number]
    if piece.forgotten:
        return FORGOTTEN_ARGUMENTS if piece.kind == "call" else FORGOTTEN
    clean = scrub(text) if node.scrubbed else text
    if piece.kind == "image" and clean != text:
        return FORGOTTEN
    if piece.kind == "call" and clean != text and text.startswith("{") and json_object(clean) is None:
        return FORGOTTEN_ARGUMENTS
    mask = layout.view.masks.get(piece.block)
    return mask.apply(clean) if mask else clean


def _handoff(
    protocol: Protocol, layout: Layout, raw: Callable[[int], Raw], scrub: Callable[[str], str]
) -> list[str | Json]:
    """A text for each section, with any image between its own texts."""
    view = layout.view
    leaves: list[str | Json] = []
    for section in view.handoff:
        content = section.content if section.kept else [section.text]
        parts = [part if isinstance(part, str) else _kept(protocol, layout, part, raw, scrub) for part in content]
        for is_text, group in groupby(parts, lambda part: isinstance(part, str)):
            run = list(group)
            leaves += ["".join(map(str, run)).strip()] if is_text else run
    leaves += [wording.closing(view.ledgers[-1])] if view.ledgers else []
    return [leaf for leaf in (*leaves, view.notes.get(view.gone, "")) if leaf]


def _kept(
    protocol: Protocol, layout: Layout, kept: Kept, raw: Callable[[int], Raw], scrub: Callable[[str], str]
) -> str | Json:
    if (found := layout.find(kept)) is None:
        return ""
    place, number = found
    handle = list(protocol.handles(_parsed(raw(place))))[number]
    text = _text(layout, place, number, handle.part.text, scrub)
    return handle.leaf if handle.leaf is not None and text == handle.part.text else text[kept.start : kept.stop]
