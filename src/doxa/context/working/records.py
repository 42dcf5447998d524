"""What the parts of the working memory are told, and what they write for."""

from collections.abc import Callable, Collection

from msgspec import Struct

from doxa.clients.actions import Call
from doxa.context.items import Kept
from doxa.records import Piece


class Source(Struct, frozen=True, kw_only=True, gc=False):
    """Where a text stands: its message's place and mark, its piece, and how many replies had begun by then."""

    place: int
    mark: bytes
    piece: Piece
    turn: int

    @property
    def block(self) -> str:
        return self.piece.block


class Quote(Struct, frozen=True, kw_only=True):
    """A stretch of a piece's text, from `start` on."""

    source: Source
    text: str
    start: int = 0

    def content(self, start: int = 0, stop: int | None = None) -> str | Kept:
        """A span for a section. A secret must reach the model and not the store, so it stays in the request."""
        if not self.source.piece.has_secret:
            return self.text[start:stop]
        end = len(self.text) if stop is None else stop
        return Kept(self.source.mark, self.source.block, self.start + start, self.start + end)


class Outcome(Struct, frozen=True, kw_only=True):
    """A call with its result."""

    call: Call
    called: Source
    output: str
    answered: Source
    failed: bool


class Frame(Struct, frozen=True, kw_only=True):
    """The prompt that items are written for."""

    # The place of the first message that the prompt still has, and the blocks that it shows only in part.
    start: int
    masked: Collection[str] = ()
    # The name of the recall tool, or nothing where the model has none.
    recall: str
    # A text -> that text as the archive has it.
    redact: Callable[[str], str]
    # The tokens that the history may take.
    room: int = 0
    # The keys of the items that the last step wrote, for the messages before `earlier_start`.
    earlier: Collection[str] = ()
    earlier_start: int = 0
    # A subagent's or a chore's prompt gets no pins.
    is_users_own: bool = False
    # A finding -> that finding, with a mark if it was retracted.
    marked: Callable[[str], str] = str

    def shows(self, source: Source) -> bool:
        return source.place >= self.start and source.block not in self.masked
