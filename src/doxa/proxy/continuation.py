"""What doxa keeps in a client's place: the history behind a response's id, and a call's fields that translation drops.

doxa writes the history out, so the upstream needs to keep none.
"""

from collections.abc import Collection, Mapping

import msgspec
from msgspec import structs

from doxa.archive import ids
from doxa.archive.trails import ITEMS, Trail, rewrite_strings
from doxa.proxy.records import Inquiry, Plan
from doxa.records import FORGOTTEN
from doxa.space import Space
from doxa.store import Transaction, nodes
from doxa.wire import FORGOTTEN_ARGUMENTS, Json

_NEARBY = 32


def resolve(inquiry: Inquiry) -> Inquiry | None:
    """With its whole history; None if doxa never saw the response that it continues."""
    protocol, request = inquiry.protocol, inquiry.as_sent
    if (chain := inquiry.space.read(nodes.response_chain, protocol.continues(request))) is None:
        return None
    history = [item for link in chain for item in ITEMS.decode(link)]
    return structs.replace(inquiry, request=protocol.resume(request, history))


def keep(tx: Transaction, plan: Plan, reply: Json, shown: list[Json]) -> None:
    """Store what a request and its reply added to the history."""
    space, protocol, asked = plan.inquiry.space, plan.inquiry.protocol, plan.inquiry.as_sent
    archive, trail = plan.inquiry.trails(plan.preamble), plan.rounds.asked
    if not isinstance(reply_id := reply.get("id"), str):
        return
    if previous := protocol.continues(asked):
        added = [*asked.head, *asked.items]
    else:
        if _has_forgotten_blocks(trail):
            # The client's copy still has them, and only a forgotten text can be told from the rest.
            return
        # A client that sends its whole history each time must not have it stored each time.
        head = ids.digest(msgspec.json.encode(asked.head))
        recent = zip(trail.nodes[-_NEARBY:], trail.sources[-_NEARBY:], strict=True)
        ends = {(head + node.key).hex(): end for node, end in recent if isinstance(end, int)}
        base = max(nodes.stored_responses(tx, space.name, ends), key=ends.__getitem__, default="")
        previous = (head + trail.nodes[-1].key).hex()
        fresh = msgspec.json.encode(list(asked.items[ends[base] + 1 :]) if base else [*asked.head, *asked.items])
        nodes.put_response(tx, space.name, previous, base, trail.thread.id, archive.clean(tx, trail, fresh))
        added = []
    data = archive.clean(tx, trail, msgspec.json.encode([*added, *shown]))
    nodes.put_response(tx, space.name, reply_id, previous, trail.thread.id, data)


def _has_forgotten_blocks(trail: Trail) -> bool:
    """In the client's own messages, or in an exchange that stands for one of them."""
    return any(
        piece.forgotten
        or (isinstance(source, bytes) and node.role == "assistant" and piece.gist in (FORGOTTEN, FORGOTTEN_ARGUMENTS))
        for node, source in zip(trail.nodes, trail.sources, strict=True)
        for piece in node.pieces
    )


# Extras, such as Gemini's signature, lie among the stored responses, and so go with their thread.
_EXTRAS = "call:"


def load_extras(space: Space, call_ids: Collection[str]) -> dict[str, Json]:
    found = space.read(nodes.response_data, [_EXTRAS + call_id for call_id in call_ids])
    return {name.removeprefix(_EXTRAS): msgspec.json.decode(data)[0] for name, data in found.items()}


def keep_extras(space: Space, thread: str, extras: Mapping[str, Json]) -> None:
    with space.db.write(space.name) as tx:
        for call_id, fields in extras.items():
            data = rewrite_strings(msgspec.json.encode([fields]), space.archive.redact)
            nodes.put_response(tx, space.name, _EXTRAS + call_id, "", thread, data)
