"""The values that cross package edges: messages as read from the wire, and blocks as kept in the archive."""

import json
import re
from collections.abc import Callable
from operator import attrgetter
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct, structs

from doxa.text import clip

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]
Kind = Literal["text", "reasoning", "call", "output", "image", "other", "handoff"]
# What a tool call does. "memory" is a call to one of doxa's own tools.
Action = Literal["", "read", "write", "edit", "run", "memory"]
# Who wrote a block. "user" is only what a person typed, and "agent" is another agent, such as a subagent's parent.
Author = Literal["user", "model", "tool", "client", "agent", "unknown"]
# Who began a thread.
Origin = Literal["user", "script", "parent"]
ExcerptKind = Literal[
    "words", "rule", "habit", "repeal", "finding", "refutation", "correction", "failure", "explanation", "cure",
    "refusal", "change", "commit", "plan", "replacement", "new number", "removal", "branch", "undo",
]  # fmt: skip
# Providers charge an image by its pixels, up to about this, and never by the length of its base64.
IMAGE_TOKENS = 1600
# A part of a claim or a fact.
Value = int | float | str
# A pending claim starts in the future.
Standing = Literal["holds", "retired", "fallen", "pending"]
Form = TypeVar("Form")

BLOCK_ID = re.compile(r"#[0-9a-z]{6,12}\b")
FORGOTTEN = "[forgotten]"
# The thread of the pins that were made with no conversation.
PINS_THREAD = "pins"
# The order of blocks. Their seqs alone are in the order of archiving, and an import may come in any order.
BY_TIME = attrgetter("at", "seq")


class Part(Struct, frozen=True):
    """One piece of a message, in no protocol's terms. A call's text is its arguments."""

    kind: Kind
    text: str
    call_id: str = ""
    tool: str = ""
    failed: bool = False
    # Tokens that the part costs beyond its text: an image's pixels, or encrypted reasoning.
    weight: int = 0
    # The provider needs this part as it is, so it is never masked.
    fixed: bool = False
    # It changes the provider's tools or settings from its place onward, so it outlasts a step.
    lasts: bool = False
    # Set where a transcript's structure says who wrote it.
    author: Author | None = None


class Message(Struct, frozen=True):
    role: Role
    parts: tuple[Part, ...]
    at: float | None = None
    # The git branch that was checked out, and the folder that the client's shell was in.
    branch: str = ""
    folder: str = ""


class Thread(Struct, frozen=True, kw_only=True):
    """One conversation. A client describes it without an id, and leaves empty what it does not say."""

    id: str = ""
    client: str = ""
    # The client's own id for it, and for the conversation that started it.
    session: str = ""
    parent: str = ""
    origin: Origin | None = None
    folder: str = ""
    branch: str = ""
    title: str = ""
    # The key of its last message. Messages that were recorded one by one, and a client's chores, leave none.
    tip: bytes = b""
    # The times of its first message and its last, and of the moment when the user closed it.
    started: float = 0
    at: float = 0
    closed: float = 0

    def updated(self, news: "Thread") -> "Thread":
        return structs.replace(self, **{name: value for name, value in structs.asdict(news).items() if value})

    def renamed(self, change: Callable[[str], str]) -> "Thread":
        return structs.replace(self, folder=change(self.folder), branch=change(self.branch), title=change(self.title))


class Block(Struct, frozen=True):
    """One archived piece of a message. `seq` counts up within a space, in the order of archiving."""

    id: str
    seq: int
    thread: str
    kind: Kind
    speaker: str
    at: float
    text: str
    # A call and its output share these three. The subject is a path or a command.
    tool: str = ""
    action: Action = ""
    subject: str = ""
    # For an output, the id of its call's block.
    call: str = ""
    forgotten: bool = False
    failed: bool = False
    author: Author = "unknown"
    branch: str = ""
    # Where a call ran, if not in its thread's folder.
    folder: str = ""
    # By how much its text has grown, where a secret was redacted only on reading.
    growth: int = 0

    def passage(self, start: int, stop: int) -> str:
        """Excerpts and the word index count in the stored text. So this may be a little wider, and never cuts it."""
        return self.readable[max(start + min(self.growth, 0), 0) : stop + max(self.growth, 0)]

    @property
    def readable(self) -> str:
        """The text for searching and showing: a call's arguments lose their JSON escapes."""
        if self.kind == "call":
            return readable_arguments(self.text)
        return "" if self.kind == "image" else self.text


class Turn(Struct, frozen=True, gc=False):
    """One request and all that followed it, up to the next. Its blocks go by their `seq`."""

    thread: str
    # Its first block, which is the request, and its last.
    seq: int
    last: int
    # The model's last reply, or 0.
    outcome: int
    at: float
    branch: str


class Excerpt(Struct, frozen=True, gc=False):
    """A quotation, as a span of a block's text. `excerpts/drawer.py` says what each kind puts in the other fields."""

    thread: str
    turn: int
    seq: int
    kind: ExcerptKind
    start: int = 0
    stop: int = 0
    # What it is found by, and what else it is about.
    anchor: str = ""
    about: str = ""
    weight: float = 0
    at: float = 0


class Hit(Struct, frozen=True):
    """A block that a search found. `text` is the whole block, and `passage` the part that matched."""

    id: str
    text: str
    passage: str
    kind: Kind = "text"
    speaker: str = ""
    thread: str = ""
    at: str = ""
    # What the block is, such as "output of bash: make test".
    source: str = ""
    # A warning to show with the text, such as that a later edit has outdated it.
    notice: str = ""


class Piece(Struct, frozen=True, gc=False):
    """What the window knows of a part: enough to plan a prompt and write a ledger, without the text."""

    block: str
    kind: Kind
    tokens: int
    chars: int
    # The start of the text, redacted.
    gist: str
    call_id: str = ""
    tool: str = ""
    action: Action = ""
    subject: str = ""
    # For a shell command, the files that it prints.
    reads: tuple[str, ...] = ()
    failed: bool = False
    fixed: bool = False
    lasts: bool = False
    author: Author = "unknown"
    # It says what to do: the user typed it, or in a subagent's thread the parent wrote it.
    is_request: bool = False
    is_pin: bool = False
    # The archive has another text than the client: a secret is redacted there.
    has_secret: bool = False
    # For a table, its shape.
    shape: str = ""
    forgotten: bool = False

    @property
    def is_output(self) -> bool:
        """Some agents send their tools' outputs as messages."""
        return self.kind == "output" or (self.kind == "text" and self.author == "tool")


class Node(Struct, frozen=True, gc=False):
    """One message on a thread's path.

    `key` names the whole path up to here. `mark` names the message alone, so it survives a client's edit of the past.
    """

    key: bytes
    mark: bytes
    role: Role
    pieces: tuple[Piece, ...]
    # A digest of all that the user has said on the path up to here.
    said: bytes
    # The message holds forgotten text, which must be kept out of the prompt.
    scrubbed: bool = False


class Claim(Struct, frozen=True):
    """`reason` says why the claim does not hold, and is empty if it does."""

    text: str
    subject: Value
    relation: Value
    object: Value
    standing: Standing
    reason: str
    # A short name for it, such as c12.
    id: str = ""
    is_sentence: bool = False

    def __str__(self) -> str:
        return self.text

    @property
    def line(self) -> str:
        """The claim with its reason, and a sentence with its id, shortened to fit in a list."""
        named = clip(self.text) + (f" [{self.id}]" if self.is_sentence else "")
        return f"{named} ({clip(self.reason)})" if self.reason else named


class Belief(Claim, frozen=True, kw_only=True):
    """A claim over one interval: true from `since` up to `until`, and known to doxa from `known`.

    Each support is a list of premises, and an empty one means "observed outright". `source` is the block of the
    message that told it, if one did.
    """

    confidence: float
    since: str
    until: str | None
    known: str
    supports: list[list[str]]
    recheck: bool
    source: str = ""


def json_as(form: type[Form], data: bytes | str | msgspec.Raw) -> Form | None:
    """None unless the data is JSON of this form."""
    try:
        return msgspec.json.decode(data, type=form)
    except (ValueError, RecursionError):
        return None


def mend_json(data: bytes) -> str:
    """JavaScript clients cut strings between the halves of a surrogate pair, which only the slow parser takes."""
    return re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(json.loads(data), ensure_ascii=False, allow_nan=False))


def dump(value: object) -> str:
    return msgspec.json.encode(value).decode()


def readable_arguments(text: str, names: bool = True) -> str:
    """A call's arguments without their JSON escapes, one to a line."""
    if (arguments := json_as(dict[str, Any], text)) is None:
        return text
    pairs = list[tuple[str, object]]()
    for name, value in arguments.items():
        # Such as a list of edits.
        is_nested = value and isinstance(value, list) and all(isinstance(one, dict) for one in value)
        pairs += (pair for one in value for pair in one.items()) if is_nested else [(name, value)]
    return "\n".join(f"{name}: {value}" if names else str(value) for name, value in pairs)
