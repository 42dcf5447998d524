"""Writes a prompt's messages. One that the view leaves alone goes out as the client's own bytes."""

from collections.abc import Callable
from functools import lru_cache
from itertools import groupby

import msgspec
from msgspec import Raw, Struct

from doxa.context import wording
from doxa.context.items import Kept
from doxa.proxy.window.view import Layout
from doxa.records import FORGOTTEN
from doxa.wire import FORGOTTEN_ARGUMENTS, Json, Protocol
from doxa.wire.parts import json_object


def render(protocol: Protocol, layout: Layout, raw: Callable[[int], Raw], scrub: Callable[[str], str]) -> list[Raw]:
    """`raw` gives the message at a place of the path. `scrub` takes forgotten text out of a string."""
    nodes, writer = layout.nodes, _Writer(protocol, layout, raw, scrub)
    directives = [place for place in layout.carried if nodes[place].role == "system"]
    replies = [place for place in layout.carried if nodes[place].role != "system"]
    # A provider takes a system message only after a user's.
    live = range(layout.start, len(nodes))
    first_reply = next((place for place in live if nodes[place].role != "user"), len(nodes))
    places = [*replies, *range(layout.start, first_reply), *directives, *range(first_reply, len(nodes))]
    items = writer.items(places)
    if leaves := writer.handoff():
        first = _encoded(items.pop(0)) if items and nodes[places[0]].role == "user" else b"null"
        items.insert(0, _opening(protocol, bytes(first), *leaves))
    return list(map(_encoded, items))


class _Writer(Struct, frozen=True):
    protocol: Protocol
    layout: Layout
    raw: Callable[[int], Raw]
    scrub: Callable[[str], str]

    def items(self, places: list[int]) -> list[Raw | Json]:
        view, nodes, protocol = self.layout.view, self.layout.nodes, self.protocol
        items: list[Raw | Json] = []
        has_lost_reasoning = False
        for place in places:
            node = nodes[place]
            if node.role != "assistant":
                has_lost_reasoning = False
            elif node.scrubbed and any(piece.kind == "reasoning" for piece in node.pieces):
                has_lost_reasoning = True
            is_changed = node.scrubbed or node.mark in view.notes or any(p.block in view.masks for p in node.pieces)
            item: Raw | Json | None = self._rewritten(place) if is_changed else self.raw(place)
            if node.role == "assistant" and (place < self.layout.reasoned or has_lost_reasoning):
                item = protocol.drop_reasoning(_parsed(item))
            if item is None:
                continue
            # doxa's results and the client's may answer one reply between them.
            follows_own = items and node.role == nodes[place - 1].role == "tool" and protocol.joins_results
            if follows_own and any(piece.action == "memory" for piece in nodes[place - 1].pieces):
                item = protocol.join_results(_parsed(items.pop()), _parsed(item))
            items.append(item)
        return items

    def _rewritten(self, place: int) -> Json:
        node, item = self.layout.nodes[place], _parsed(self.raw(place))
        handles = list(self.protocol.handles(item))
        texts = [self._text(place, number, handle.part.text) for number, handle in enumerate(handles)]
        note = self.layout.view.notes.get(node.mark)
        last = max((n for n, piece in enumerate(node.pieces) if piece.kind in ("text", "output")), default=None)
        if note and last is not None:
            texts[last] += "\n\n" + note
        for handle, text in zip(handles, texts, strict=True):
            if text != handle.part.text:
                handle.put(text)
        return item

    def _text(self, place: int, number: int, text: str) -> str:
        node = self.layout.nodes[place]
        piece = node.pieces[number]
        if piece.forgotten:
            return FORGOTTEN_ARGUMENTS if piece.kind == "call" else FORGOTTEN
        clean = self.scrub(text) if node.scrubbed else text
        if piece.kind == "image" and clean != text:
            return FORGOTTEN
        if piece.kind == "call" and clean != text and text.startswith("{") and json_object(clean) is None:
            return FORGOTTEN_ARGUMENTS
        mask = self.layout.view.masks.get(piece.block)
        return mask.apply(clean) if mask else clean

    def handoff(self) -> list[str | bytes]:
        """A text for each section, with the JSON of any image between its own texts."""
        view = self.layout.view
        leaves: list[str | bytes] = []
        for section in view.handoff:
            content = section.content if section.kept else [section.text]
            parts = [part if isinstance(part, str) else self._kept(part) for part in content]
            for is_text, group in groupby(parts, lambda part: isinstance(part, str)):
                run = list(group)
                leaves += ["".join(map(str, run)).strip()] if is_text else map(msgspec.json.encode, run)
        leaves += [wording.closing(view.ledgers[-1])] if view.ledgers else []
        return [leaf for leaf in (*leaves, view.notes.get(view.gone, "")) if leaf]

    def _kept(self, kept: Kept) -> str | Json:
        if (found := self.layout.find(kept)) is None:
            return ""
        place, number = found
        handle = list(self.protocol.handles(_parsed(self.raw(place))))[number]
        text = self._text(place, number, handle.part.text)
        return handle.leaf if handle.leaf is not None and text == handle.part.text else text[kept.start : kept.stop]


# The handoff is most of a prompt, and stays the same between steps.
@lru_cache(maxsize=16)
def _opening(protocol: Protocol, first: bytes, *leaves: str | bytes) -> Raw:
    content = [leaf if isinstance(leaf, str) else msgspec.json.decode(leaf) for leaf in leaves]
    return _encoded(protocol.prepend(msgspec.json.decode(first), content))


def _encoded(item: Raw | Json) -> Raw:
    return item if isinstance(item, Raw) else Raw(msgspec.json.encode(item))


def _parsed(item: Raw | Json | None) -> Json:
    return msgspec.json.decode(item, type=dict) if isinstance(item, Raw) else item or {}
