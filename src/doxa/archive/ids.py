"""Digests, and the short ids of blocks. Both follow from content alone, so every store gives the same ones."""

from collections.abc import Sequence
from hashlib import blake2b

from doxa.store import Transaction, blocks

_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_SHORTEST = 6


def digest(*parts: bytes | str) -> bytes:
    state = blake2b(digest_size=12)
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        state.update(len(data).to_bytes(8))
        state.update(data)
    return state.digest()


def short(origin: bytes, length: int = _SHORTEST) -> str:
    number, digits = int.from_bytes(origin), []
    for _ in range(length):
        number, digit = divmod(number, len(_DIGITS))
        digits.append(_DIGITS[digit])
    return "".join(digits)


def assign(tx: Transaction, space: str, origins: Sequence[bytes]) -> tuple[dict[bytes, str], dict[bytes, bool]]:
    """Each origin's block id, and for those already archived whether they are forgotten.

    An id that another block owns grows by a character. Ids are never given back, so this is repeatable.
    """
    ids: dict[bytes, str] = {}
    archived: dict[bytes, bool] = {}
    waiting, length = list(dict.fromkeys(origins)), _SHORTEST
    while waiting:
        wanted = {origin: "#" + short(origin, length) for origin in waiting}
        owners = blocks.owners(tx, space, wanted.values())
        waiting = []
        for origin, block_id in wanted.items():
            if block_id not in owners:
                owners[block_id] = (origin, False)
            elif owners[block_id][0] == origin:
                archived[origin] = owners[block_id][1]
            else:
                waiting.append(origin)
                continue
            ids[origin] = block_id
        length += 1
    return ids, archived
