"""All that doxa can know of a client, as a class. Each client's module fills it in, as far as the client goes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from msgspec import Struct, structs

from doxa.clients.actions import Purpose
from doxa.clients.events import Answer, Event, HookFields, Records, fields_as
from doxa.clients.installation import Folder, Layout, Scope
from doxa.clients.launch import NO_KEY, Setup, Target
from doxa.errors import DoxaError
from doxa.records import Author, Json, Message, Thread
from doxa.settings import KEY_OWNERS
from doxa.times import timestamp

Habit = Literal[
    # How a text in the user's role starts that the user did not type.
    "passing",  # it matters only for the moment
    "passing reminder",  # the same, inside a reminder. Any other reminder is kept, as it may never be said again.
    "report",  # another agent wrote it
    "output as message",  # a tool printed it
    "summary",  # it stands for compacted messages
    "chore",  # it is a request that the client makes for itself
    "order",  # it is a request that the client makes for the user, such as to carry out an accepted plan
    # What stands before the typed words in the same text, such as a file or an editor's selection.
    "attached",
    # A line at the start of a system text, which may be new in each request.
    "nonce",
    # The user's own words, as a pattern's group.
    "comment",  # in what is attached
    "appended",  # before a file or piped text
    "wrapped",  # in a note of the client's, as on a message that was sent during work
    "turned down",
    # What stands around a tool's output, and what an output says of itself.
    "header",
    "footer",
    "file continues",
    "file ends",
    "snippet",
    "cut",
    "exit status",
    "refusal",
    "rejection",  # the user did not let the call run
    "skill launched",  # its body follows, in the user's role
    # What an output or a notice says of jobs, plans and files.
    "job started",
    "job over",
    "job notice",
    "task created",
    "plan approved",
    "proposed plan",
    "working folder",
    "changed on disk",
]
# Regular expressions. The proxy cannot always tell which client it serves, so it tries those of all clients.
Habits = Mapping[Habit, str]
# Tool names in lower case, without `_` and `-`.
Tools = Mapping[Purpose, str]
# The queue's first message joins the turn under way, or is sent to begin the next. Or the user withdraws all.
QueueStep = Literal["take", "send", "withdraw", "other"]


class Saved(Struct, frozen=True):
    """A message of a transcript."""

    message: Message
    # A reply that was aborted, which a client never sends, or a summary of the client's own compaction.
    is_aside: bool = False
    # Where its first record stands in the transcript.
    position: int = 0
    # A command that the client ran by itself, or its output, saved as a note beside the conversation.
    is_local: bool = False


class Link(NamedTuple):
    """A record's place in its transcript, which is a tree where the user can rewind."""

    name: str = ""
    # Empty for a root. With None, it follows the record before it.
    parent: str | None = None
    # Its parent may be written after it.
    may_be_early: bool = False
    # For a record of the queue in which messages wait while the model is at work.
    queue_step: QueueStep | None = None
    # It takes back so many of the last turns.
    undone: int = 0


class Queries(NamedTuple):
    """The SQL that reads conversations from a client's SQLite database, in the version that has this `table`."""

    table: str
    # For each session whose id matches a glob: that id, the time of its last change and its first record.
    sessions: str
    # For each message of a session: its record, or NULL if that is broken, and whether a broken part is left out.
    messages: str
    # A session's characters. They grow with a reply, while its time may not.
    size: str


def without_last_asides(branch: Sequence[Saved]) -> list[Saved]:
    return list(dropwhile(lambda saved: saved.is_aside, reversed(branch)))[::-1]


class Client:
    name = ""
    # The npm package that installs it, if `doxa run` can start it.
    package = ""
    # What its program is called, beside its name.
    aliases: tuple[str, ...] = ()
    # The folder of the user's own settings, and that of its transcripts, if that is another.
    home: Folder
    data: Folder | None = None

    tools: ClassVar[Tools] = {}
    habits: ClassVar[Habits] = {}
    # How its setup texts start, by their kind in `habits.SETUP_KINDS`. A group fills the kind's `{}`.
    setup: ClassVar[Mapping[str, str]] = {}

    # What it puts around a message from its command line.
    quotation_mark = ""
    # It saves results and messages one by one, but sends all between two replies as one message.
    joins_messages = False

    # Transcripts.

    # Where they lie under its data folder.
    transcripts: tuple[str, ...] = ()
    # If they are databases: how each version of them is read.
    queries: tuple[Queries, ...] = ()

    def wrote(self, record: Json) -> bool:
        return False

    def read(self, record: Json) -> Iterator[Saved]:
        """The messages of a record that it wrote. A record that it cannot read may raise any error of a wrong type."""
        return iter(())

    def link(self, record: Json) -> Link:
        return Link(str(record.get("id") or ""), str(record["parentId"] or "") if "parentId" in record else None)

    def describe(self, records: Records) -> Thread:
        """What these records say of their conversation."""
        return Thread()

    def describe_path(self, transcript: Path) -> Thread:
        """What a transcript's place on the disk says of its conversation."""
        return Thread()

    def own_records(self, records: Records) -> Records:
        """The records as they are to be read, without those that belong to another conversation."""
        return records

    def finished(self, messages: Records) -> Records:
        """A database's messages, up to the first that may still change."""
        return messages

    def base_of(self, first_record: Json) -> tuple[str, int] | None:
        """Where a transcript goes on from another: a glob for that file's name, and how many of its bytes count."""
        return None

    # Hooks.

    has_hooks = False
    # It may skip a project's hooks, so the user's own cannot give way to those.
    skips_untrusted_hooks = False
    # If it runs other clients' hooks too: a field that only its events have. Those hooks then say nothing.
    own_field: str | None = None
    # Only its transcript shows that it has compacted.
    compacts_unannounced = False
    # Its transcripts name the git branch. For any other client, a hook asks the checkout.
    names_its_branch = False
    # The key in its settings that turns all hooks off.
    off_switch = ""

    def event(self, fields: Json) -> Event:
        given = fields_as(HookFields, fields)
        session, folder = given.session_id or "", given.cwd or ""
        thread = Thread(client=self.name, session=session, folder=folder, origin=given.doxa_origin)
        return given.event(thread, given.transcript_path)

    def answer(self, event: Event, answer: Answer) -> Json:
        context = {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": answer.text}}
        return (context if answer.text else {}) | ({"systemMessage": answer.notice} if answer.notice else {})

    def repository_of(self, first_record: Json) -> tuple[str, str]:
        """The remote's URL and the commit, by which an installation tells a project's past from another's."""
        return "", ""

    def layout(self, scope: Scope) -> Layout:
        raise NotImplementedError

    # The proxy.

    # Its flags that name a model.
    model_flags: tuple[str, ...] = ()

    def thread_of(self, headers: Mapping[str, str], system: str) -> Thread | None:
        """What a request says of its conversation. None if the request is not this client's."""
        return None

    def ceiling(self, headers: Mapping[str, str]) -> int | None:
        """The largest window that it lets its model use, whatever the upstream has.

        Past a size that the upstream reports, some clients stop or compact by themselves, even when told not to. They
        add their own guess of the newest results to that size, so doxa steps well before it.
        """
        return None

    def launch(self, target: Target, arguments: Sequence[str]) -> Setup:
        """Any program gets the variables that the two official SDKs read. Both now lead to the upstream."""
        urls = {"ANTHROPIC_BASE_URL": target.url, "OPENAI_BASE_URL": f"{target.url}/v1"}
        variable = "ANTHROPIC_API_KEY" if target.provider == "anthropic" else "OPENAI_API_KEY"
        others = (
            name for name, owner in KEY_OWNERS.items() if owner != target.provider and target.environment.get(name)
        )
        return Setup(list(arguments), urls | dict.fromkeys((variable, *others), target.key or NO_KEY))


def message_of(protocol: str, item: Json) -> Message:
    """A transcript holds messages in a protocol's form. The protocols load only here, as a start reads none."""
    from doxa.wire import PROTOCOLS

    return PROTOCOLS[protocol].message_of(item)


def by_author(message: Message, author: Author | None) -> Message:
    """With this author on its texts."""
    parts = (structs.replace(part, author=author) if part.kind == "text" else part for part in message.parts)
    return structs.replace(message, parts=tuple(parts)) if author else message


def time_of(record: Json) -> float | None:
    with suppress(DoxaError):
        return timestamp(record["timestamp"]) if isinstance(record.get("timestamp"), str) else None
    return None
