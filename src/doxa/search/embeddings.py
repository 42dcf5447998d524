"""Chooses what is embedded, and in which order. The cores belong to the user's language model.

People's words are few, and most questions are about them, so they come first and are embedded sentence by sentence too.
Of a model's or a tool's passage only the telling words are embedded, and of a long block only its start and its end.
All of it is still found by its words.
"""

import heapq
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from doxa.records import Block
from doxa.search import terms
from doxa.store import Database, blocks, vectors
from doxa.store import index as stored
from doxa.store.vectors import Unembedded

if TYPE_CHECKING:
    from doxa.search.semantic import Encoder, Floats

_TOKENS_OF_A_PERSON, _TOKENS_OF_A_MACHINE = 256, 48
# A user's message that is longer holds a paste, and counts as a machine's text.
_PASTE_CHARS = 3000
_BATCH = 8


def embed_pending(db: Database, space: str, model: str, encoder: "Encoder", pause: Callable[[], object]) -> int:
    """Gives the number of new vectors. `pause` is called before each batch. New passages join the queue meanwhile."""
    queue: list[tuple[int, int, Unembedded]] = []
    listed = count = 0
    while threading.main_thread().is_alive():
        with db.read() as tx:
            last = stored.progress(tx, space).number
            if not queue and vectors.progress(tx, space, model) >= last:
                break
            for passage in vectors.missing(tx, space, model, listed) if last > listed else ():
                heapq.heappush(queue, (passage.rank, -passage.number, passage))
        listed = last
        if queue:
            pause()
        batch = [heapq.heappop(queue)[2] for _ in range(min(_BATCH, len(queue)))]
        with db.read() as tx:
            found = blocks.by_seq(tx, space, {passage.seq for passage in batch})
        made = {one.number: _vectors(encoder, found[one.seq], one) for one in batch if one.seq in found}
        with db.write(space, durable=False) as tx:
            vectors.put(tx, space, model, {number: encoder.packed(own) for number, own in made.items()})
            if made and vectors.has_pgvector(tx):
                vectors.put_for_pgvector(tx, space, model, {number: own[0].tolist() for number, own in made.items()})
            if not queue:
                vectors.advance(tx, space, model, listed)
        count += len(made)
    return count


def _vectors(encoder: "Encoder", block: Block, place: Unembedded) -> "list[Floats]":
    passage = block.readable[place.start : place.stop]
    heading = f"{terms.heading(block)}: " if terms.heading(block) else ""
    if (block.kind, block.author) != ("text", "user") or len(block.text) > _PASTE_CHARS:
        return [encoder.encode(heading + terms.keywords(passage), _TOKENS_OF_A_MACHINE)]
    statements = [sentence for sentence in terms.sentences(passage) if not sentence.endswith(("?", "？"))]
    return [encoder.encode(text, _TOKENS_OF_A_PERSON) for text in dict.fromkeys([heading + passage, *statements])]
