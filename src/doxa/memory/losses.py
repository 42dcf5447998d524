"""What a forget takes and what it leaves, as the user is told it."""

from collections.abc import Callable, Collection, Container

from msgspec import Struct

from doxa.beliefs import Loss
from doxa.context.instructions import list_instructions, list_pins
from doxa.records import Block
from doxa.space import Space
from doxa.text import clip, one_line, uncoloured

UNFINISHED = (
    "Nothing can recall what was forgotten, but the store's files hold it until a later command or hook can clear them."
)
_CONTEXT_CHARS = 40


class Passage(Struct, frozen=True):
    """The words around the first place where a block holds the text, or the start of a block that goes whole."""

    block: str
    text: str

    @classmethod
    def of(cls, block: Block, redact: Callable[[str], str], forms: Collection[str] = ()) -> "Passage":
        """An older block may hold other secrets than the one that is looked for."""
        plain = uncoloured(block.text)
        places = (redact(plain), plain, f"{block.thread} {block.subject} {block.branch}")
        text = next((place for place in places if any(form in place for form in forms)), places[0])
        start, form = min(((text.find(form), form) for form in forms if form in text), default=(0, ""))
        around = text[max(0, start - _CONTEXT_CHARS) : start + len(form) + _CONTEXT_CHARS]
        return cls(block.id, clip(one_line(around)))


class Forgotten(Struct, frozen=True):
    """The ids of the blocks that lose text, and the number of claims and rules that go or change."""

    blocks: list[str]
    claims: int
    dry_run: bool
    # Says what is left of the text: in another letter case, or in the store's files.
    warning: str = ""
    # The threads whose stored prompts and handoffs go.
    threads: list[str] = []
    # Only a preview has the rest, since it repeats what is to be forgotten.
    passages: list[Passage] = []
    losses: list[Loss] = []
    # The pins and instructions that end, or lose words.
    instructions: list[str] = []
    # The text as it is stored in other letter cases, which stay.
    other_cases: list[str] = []

    def __str__(self) -> str:
        """The gravest comes first, and the blocks, which may be many, last."""
        shown = " ".join(self.blocks[:10]) + (" …" if self.blocks[10:] else "")
        verb = "Would forget" if self.dry_run else "Forgot"
        done = f"{verb} it in blocks: {len(self.blocks)}{f' ({shown})' if shown else ''}; in claims: {self.claims}."
        lines = [f"{done} {self.warning}".rstrip()]
        lines += (f"  No longer carries over as it is: {clip(one_line(text))}" for text in self.instructions)
        for loss in self.losses:
            fate = "Goes" if loss.is_erased else "Falls" if loss.falls else "Loses a premise or a reason"
            lines.append(f"  {fate}: {clip(loss.text)}")
        lines += (f"  Stays, unless you forget it too: {clip(text)}" for text in self.other_cases)
        if self.threads:
            lines.append(f"Stored prompts go too, in the threads: {', '.join(self.threads)}.")
        return "\n".join([*lines, *(f"  {passage.block}  {passage.text}" for passage in self.passages)])


def instructions_lost(space: Space, gone: Container[int], scrub: Callable[[str], str] = str) -> list[str]:
    """The pins and instructions that need the blocks with these seqs, or that `scrub` changes."""
    pins = {pin.text for pin in list_pins(space, gone)}
    anchors = {anchor for one in list_instructions(space, gone) for anchor in one.anchors}
    stays = {pin.text: pin.text in pins for pin in list_pins(space)}
    stays |= {one.text: not anchors.isdisjoint(one.anchors) for one in list_instructions(space)}
    return [space.archive.redact(text) for text in stays if not stays[text] or scrub(text) != text]
