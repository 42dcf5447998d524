"""A card: one text on the page, or the stretch of it that is shown at first."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from doxa.clients import outputs
from doxa.records import BLOCK_ID, Block
from doxa.search.hits import speaker_of
from doxa.server.viewer.given import Given
from doxa.server.viewer.lines import Line, lines_of, split
from doxa.server.viewer.places import readable_block
from doxa.store import Transaction, blocks
from doxa.store.blobs import label
from doxa.times import iso

# The lines and characters that are shown at first: of what was said, of a call, and of all else.
_SAID, _CALL, _OTHER = (40, 3000), (16, 1200), (6, 500)
_PAGE = 2000, 100_000
_AROUND_A_MARK = 8
_LOOKS = {"user": "user", "agent": "user", "model": "assistant", "tool": "output"}


class Card(Struct, frozen=True, kw_only=True):
    """Lines of a text, from the one numbered `first`. The text has `total` of them."""

    lines: Sequence[Line]
    first: int = 1
    total: int
    # The ids in the lines that name a block, each with the line there that is meant, or 0.
    links: dict[str, int] = {}
    # Empty for a text of doxa's that is no block.
    id: str = ""
    # Whose words it holds, or its kind: user, assistant, client, reasoning, call, output or doxa.
    look: str = "doxa"
    heading: str = ""
    subject: str = ""
    at: str = ""
    failed: bool = False


def block_card(tx: Transaction, space: str, block: Block, marked_line: int = 0) -> Card:
    lines, look = lines_of(block), look_of(block)
    if marked_line:
        start = max(0, min(marked_line, len(lines)) - 1 - _AROUND_A_MARK)
        shown: Sequence[Line] = lines[start : marked_line + _AROUND_A_MARK]
    else:
        count, chars = _SAID if look in ("user", "assistant") else _CALL if look == "call" else _OTHER
        start = _header_lines(block.text) if look == "output" else 0
        shown = _fitting(lines[start : start + count], chars)
    return Card(
        id=block.id,
        look=look,
        heading=heading_of(block),
        subject=label(block.subject) if block.kind == "output" else "",
        at=iso(block.at),
        failed=block.failed,
        lines=shown,
        first=start + 1,
        total=len(lines),
        links=links_in(tx, space, (line.text for line in shown)),
    )


def text_card(tx: Transaction, space: str, heading: str, text: str) -> Card:
    # A stored prompt may be older than the rule that redacts a secret in it.
    lines = split(tx.redactors.get(space, str)(text))
    return Card(heading=heading, lines=lines, total=len(lines), links=links_in(tx, space, [text]))


def more_lines(given: Given) -> Card:
    """A block's next lines: those `after` one, or else those `before` one."""
    with given.space.db.read() as tx:
        lines = lines_of(readable_block(tx, given.space.name, given.needed("block")))
        if stop := given.number("before"):
            shown = _fitting(lines[: stop - 1][::-1][: _PAGE[0]], _PAGE[1])[::-1]
            first = stop - len(shown)
        else:
            first = given.number("after") + 1
            shown = _fitting(lines[first - 1 : first - 1 + _PAGE[0]], _PAGE[1])
        links = links_in(tx, given.space.name, (line.text for line in shown))
    return Card(lines=shown, first=first, total=len(lines), links=links)


def links_in(tx: Transaction, space: str, texts: Iterable[str]) -> dict[str, int]:
    """`#include` and `#ff8800` look like ids, so the archive is asked."""
    owners = blocks.owners(tx, space, {found for text in texts for found in BLOCK_ID.findall(text)})
    return {block_id: 0 for block_id, (_, is_forgotten) in sorted(owners.items()) if not is_forgotten}


def is_worth_a_card(block: Block) -> bool:
    """That a command printed nothing is news. An empty text is not."""
    return block.kind == "output" or bool(block.text.strip())


def look_of(block: Block) -> str:
    if block.kind in ("reasoning", "call", "output"):
        return block.kind
    return "doxa" if block.kind == "handoff" else _LOOKS.get(block.author, "client")


def heading_of(block: Block) -> str:
    if block.forgotten:
        return "forgotten"
    if block.kind in ("call", "output"):
        return f"{block.tool or 'tool'} {block.kind}"
    return {"text": speaker_of(block), "handoff": "ledger"}.get(block.kind, block.kind)


def _header_lines(output: str) -> int:
    """What a client puts before an output would fill its preview."""
    printed = outputs.body(output).strip()
    return output.count("\n", 0, max(output.rfind(printed), 0)) if printed else 0


def _fitting(lines: Sequence[Line], chars: int) -> Sequence[Line]:
    for count, line in enumerate(lines):
        if (chars := chars - len(line.text)) < 0 and count:
            return lines[:count]
    return lines
