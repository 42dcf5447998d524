"""Finds the stored decision from which a request goes on."""

from collections.abc import Sequence

from msgspec import Struct

from doxa.archive import Trail
from doxa.caches import Cache
from doxa.records import Node
from doxa.store import Transaction, decisions
from doxa.store.decisions import Decision
from doxa.window import View

# Nearly every request has its prior among this many last messages, so these are searched first.
_NEARBY = 12


class Prior(Struct, frozen=True, kw_only=True):
    # The place of the message that it was made for.
    place: int
    decision: Decision
    view: View
    # False if the client has edited its past since, so that only the message itself is the same.
    is_same_path: bool


def find_prior(tx: Transaction, space: str, lane: str, trail: Trail, views: Cache[View]) -> Prior | None:
    """The decision nearest to the newest message."""
    nodes = trail.nodes
    newest_first = range(len(nodes) - 1, -1, -1)
    for places in (newest_first[:_NEARBY], newest_first[_NEARBY:]):
        by_key = decisions.find(tx, space, lane, "node", (nodes[place].key for place in places))
        found = next(((p, by_key[nodes[p].key], True) for p in places if nodes[p].key in by_key), None)
        later = places[: places.index(found[0])] if found else places
        # One reply follows the last request. Any more are replies to requests that are not on this path.
        if _count_replies(nodes, later) > (1 if found else 0):
            by_mark = decisions.find(tx, space, lane, "mark", (nodes[place].mark for place in later))
            found = next(((p, by_mark[nodes[p].mark], False) for p in later if nodes[p].mark in by_mark), found)
        if found:
            place, decision, is_same_path = found
            if view := _view(tx, space, trail.epoch, decision.view, views):
                return Prior(place=place, decision=decision, view=view, is_same_path=is_same_path)
    return None


def put_view(tx: Transaction, space: str, epoch: int, view: View, views: Cache[View]) -> bytes:
    """Stores a view, keeps it at hand for the thread's next request, and gives its digest."""
    digest = decisions.put_view(tx, space, view.encode())
    views.put((space, epoch, digest), view)
    return digest


def _view(tx: Transaction, space: str, epoch: int, digest: bytes, views: Cache[View]) -> View | None:
    view = views.get((space, epoch, digest))
    if view is None and (data := decisions.view(tx, space, digest)):
        views.put((space, epoch, digest), view := View.decode(data))
    return view


def _count_replies(nodes: Sequence[Node], places: range) -> int:
    """A reply is a run of the assistant's messages."""
    return sum(nodes[place].role == "assistant" and nodes[place - 1].role != "assistant" for place in places)
