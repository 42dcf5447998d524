"""Finds blocks by id, path, command or words."""

from doxa.errors import DoxaError
from doxa.memory.space import Space
from doxa.records import BLOCK_ID, Block, Hit, iso
from doxa.store import blocks


def recall(space: Space, query: str, limit: int = 10) -> list[Hit]:
    query = query.strip()
    with space.db.read() as tx:
        if BLOCK_ID.fullmatch(query):
            found = list(blocks.get(tx, space.name, [query]).values())
            if not found:
                raise DoxaError(f"There is no block {query} in space {space.name!r}. Check the id, or search by words.")
        else:
            found = blocks.of_command(tx, space.name, query, limit) or blocks.of_path(tx, space.name, query)
    return [_hit(block) for block in found[:limit]] or space.index.search(query, limit)


def _hit(block: Block) -> Hit:
    return Hit(block.id, block.text, block.text[:400], block.kind, block.speaker, block.thread, iso(block.at))
