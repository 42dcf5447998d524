"""Tells who wrote a message's texts. A transcript's structure comes first, and patterns serve where it is silent."""

import re
from collections.abc import Container, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Literal

from msgspec import Struct, structs

from doxa.clients import CLIENTS, GENERIC
from doxa.clients.client import Habit
from doxa.clients.habits import SETUP_KINDS, group, pattern, setup_pattern
from doxa.patterns import deferred
from doxa.records import Author, Block, Kind, Message, Origin, Role

# How the text starts that doxa's own hooks add.
FROM_A_HOOK = "[doxa: this is your memory of this project."
_OPEN, _CLOSE = "<system-reminder>", "</system-reminder>"
_PIN = deferred(r"!!(?![!=*#-])|📌|pin ?[:：]", re.IGNORECASE)
# Clients wrap their own texts in such a tag. Where they wrap the user's, its name says so.
_ELEMENT = deferred(r"<(?![\w-]*(?:user|pasted|command|task|description))([a-z]+[_-][\w-]++)(?>.*?</\1>)", re.DOTALL)
# Outside a reminder, a user could well start a message with any other of the setup's openings.
_IS_MARKED_UP = ("<", "# AGENTS.md instructions", "Base directory for this skill:")
_COMMAND = ("<command-message>", "<command-name>")
_JOINED: set[tuple[Role, Role]] = {("tool", "tool"), ("tool", "user"), ("user", "user")}
_KIND_CHARS = 40

Nature = Literal["typed", "setup", "passing", "report", "output", "summary"]
_NATURES: dict[Habit, Nature] = {
    "passing": "passing", "chore": "passing", "report": "report", "summary": "summary", "output as message": "output",
}  # fmt: skip
_AUTHORS: dict[Nature, Author] = {"typed": "user", "report": "agent", "output": "tool"}


class Span(Struct, frozen=True, kw_only=True):
    """A stretch of a message's text."""

    start: int
    stop: int
    nature: Nature
    # For setup: its kind, and that kind's place in `SETUP_KINDS`. Any other kind comes last.
    kind: str = ""
    rank: int = len(SETUP_KINDS)


def authors(message: Message, origin: Origin | None) -> list[Author]:
    """Of each part. In a subagent's thread, the parent writes in the user's role. An order is an agent's too."""
    found: list[Author] = []
    # What a slash command or a launched skill stands for comes after it, as a text of its own.
    bodies_due = 0
    for part in message.parts:
        author: Author
        is_body = bodies_due > 0 and part.kind == "text" and bool(without_reminders(part.text))
        if message.role in ("assistant", "system"):
            author = part.author or ("model" if message.role == "assistant" else "client")
        elif part.kind == "output" or part.call_id:
            author = "tool"
        elif part.author not in (None, "user"):
            author = part.author or "unknown"
        elif part.kind != "text" or (part.author and not part.text.lstrip().startswith(("<", "[", "# "))):
            author = "user"
        else:
            author = "client" if is_body else author_by_wording(part.text)
        bodies_due += brings_a_body(part.kind, part.text) - is_body
        if author == "user":
            if origin == "parent" or pattern("order").match(said := typed(part.text)):
                author = "agent"
            elif not part.author and _ELEMENT.fullmatch(said):
                author = "client"
        found.append(author)
    return found


def brings_a_body(kind: Kind, text: str) -> bool:
    return bool(pattern("skill launched").match(text)) if kind == "output" else text.startswith(_COMMAND[0])


def author_by_wording(text: str) -> Author:
    natures = {span.nature for span in spans(text, is_system=False)}
    return next((author for nature, author in _AUTHORS.items() if nature in natures), "client")


def is_report(text: str) -> bool:
    """Whether another agent's text tells of its work. Any other is an order."""
    return bool(pattern("report").match(text.lstrip()))


def is_request(block: Block, origin: Origin | None) -> bool:
    """Whether a block says what to do: the user typed it, it was sent for them, or a subagent's parent wrote it."""
    is_order = block.author == "agent" and (not is_report(block.text) if origin == "parent" else _is_order(block.text))
    return block.kind == "text" and (block.author == "user" or is_order)


def begins_a_turn(message: Message) -> bool:
    texts = zip(message.parts, authors(message, None), strict=True)
    return any(author == "user" or (author == "agent" and _is_order(part.text)) for part, author in texts)


def _is_order(text: str) -> bool:
    return bool(pattern("order").match(typed(text)))


def without_reminders(text: str) -> str:
    """A client adds them, and later takes them out. Stored threads are found by this text, so it may not change."""
    return "".join(text[start:stop] for start, stop, is_reminder in _stretches(text) if not is_reminder).strip()


def typed(text: str) -> str:
    """A user's text as it was typed."""
    if text.startswith(_COMMAND):
        fields = (re.search(f"<command-{name}>(.*?)</command-{name}>", text, re.DOTALL) for name in ("name", "args"))
        return " ".join(group(found) for found in fields).strip() or text
    own = [text[span.start : span.stop] for span in spans(text, is_system=False) if span.nature == "typed"]
    return "\n".join(own) or without_reminders(text)


def is_command(message: Message) -> bool:
    """Whether it is a slash command."""
    return message.role == "user" and len(message.parts) == 1 and message.parts[0].text.startswith(_COMMAND)


def runs(messages: Sequence[Message], joined: Container[tuple[Role, Role]]) -> list[list[Message]]:
    """A message goes with the one before it if their roles are among the `joined`."""
    found = [[message] for message in messages[:1]]
    for last, message in pairwise(messages):
        # Nothing says that a record of an unknown kind is sent at all.
        if (last.role, message.role) in joined and all(
            p.author != "unknown" for p in last.parts[:1] + message.parts[:1]
        ):
            found[-1].append(message)
        else:
            found.append([message])
    return found


def sent_together(client: str, messages: Sequence[Message]) -> list[list[Message]]:
    """A transcript's messages, in the runs that its client sends as one. Results come first in a run."""
    return runs(messages, _JOINED if CLIENTS.get(client, GENERIC).joins_messages else ())


def is_unfinished(messages: Sequence[Message]) -> bool:
    """Whether more must come before the model is asked: the rest of a reply's results, or a prompt after a command."""
    last = messages[-1]
    if last.role == "user":
        return is_command(last) or "user" not in authors(last, None)
    reply = next((message.parts for message in reversed(messages) if message.role == "assistant"), ())
    answered = {part.call_id for message in messages if message.role == "tool" for part in message.parts}
    return last.role == "tool" and any(part.kind == "call" and part.call_id not in answered for part in reply)


def with_seams(run: Sequence[Message]) -> list[Message]:
    """Where two texts meet in a joined message that is no reply, the first gets a line's end."""
    sent = list(run)
    for place, (first, second) in enumerate(pairwise(run)):
        *before, last = first.parts
        if last.kind == second.parts[0].kind == "text" and first.role != "assistant":
            sent[place] = structs.replace(first, parts=(*before, structs.replace(last, text=last.text + "\n")))
    return sent


def unquoted(client: str, text: str, span: Span) -> tuple[int, int]:
    """What stands in the client's own quotation marks, which would make a paste of it. Piped lines may follow them."""
    mark = CLIENTS.get(client, GENERIC).quotation_mark
    end = text.find(f"{mark}\n", span.start + 1, span.stop + 1) if text.endswith("\n") else span.stop - 1
    is_quoted = end > span.start and text[span.start] == text[end] == mark
    return (span.start + 1, end) if is_quoted else (span.start, span.stop)


def is_pin(said: str) -> bool:
    return any(_PIN.match(said.removeprefix(client.quotation_mark)) for client in CLIENTS.values())


def spans(text: str, is_system: bool) -> Iterator[Span]:
    """The stretches of a text in a user's or a system message.

    A text of the client's may quote anything, a reminder's tags too. So no typed words follow it in the same text, but
    for what is attached, whose last closing mark is its end.
    """
    quoting: Nature | None = None
    if attached := None if is_system else pattern("attached").match(text):
        unknown = Span(start=0, stop=attached.end(), nature="setup", kind=kind_by_opening(text))
        yield _known_setup(text, *attached.span()) or unknown
        comments = (_trimmed(text, *found.span(1)) for found in pattern("comment").finditer(text, *attached.span()))
        yield from (Span(start=start, stop=stop, nature="typed") for start, stop in comments if start < stop)
    for start, stop, is_reminder in _stretches(text, attached.end() if attached else 0):
        start, stop = _trimmed(text, start, stop)
        if start == stop:
            continue
        if quoting:
            yield Span(start=start, stop=stop, nature=quoting)
        elif is_reminder or is_system:
            yield from _from_the_client(text, start, stop)
        elif (span := _outside_reminders(text, start, stop)).nature != "typed":
            quoting = "passing" if span.nature == "setup" else span.nature
            yield span
        elif said := _typed_in(pattern("appended").match(text, span.start, span.stop)):
            quoting, kind = "passing", kind_by_opening(text[said.stop : stop])
            yield from (said, Span(start=said.stop, stop=stop, nature="setup", kind=kind))
        else:
            yield span


def words_in_refusal(output: str) -> Span | None:
    """What the user said on turning a call down. Only a client's own tool can be trusted with that."""
    found = pattern("turned down").match(split_off_reminders(output)[0])
    return _typed_in(found)


def spans_in_output(output: str) -> Iterator[Span]:
    """The known texts that a client has put at the end of an output. The tool itself may have printed them."""
    end = len(split_off_reminders(output)[0])
    for span in spans(output[end:], is_system=False):
        if span.nature != "setup" or span.rank < len(SETUP_KINDS):
            yield Span(start=span.start + end, stop=span.stop + end, nature=span.nature, kind=span.kind, rank=span.rank)


def split_off_reminders(output: str) -> tuple[str, str]:
    """An output, and the reminders at its end."""
    text = output
    while text[-100:].rstrip().endswith(_CLOSE) and (start := text.rfind(_OPEN)) >= 0:
        text = text[:start].rstrip("\n")
    return text, output[len(text) :]


def _stretches(text: str, done: int = 0) -> Iterator[tuple[int, int, bool]]:
    """Each with whether it is the inside of a reminder."""
    while (start := text.find(_OPEN, done)) >= 0 and (end := text.find(_CLOSE, start)) >= 0:
        yield done, start, False
        yield start + len(_OPEN), end, True
        done = end + len(_CLOSE)
    yield done, len(text), False


def _trimmed(text: str, start: int, stop: int) -> tuple[int, int]:
    stretch = text[start:stop]
    start += len(stretch) - len(stretch.lstrip())
    return start, start + len(stretch.strip())


def _outside_reminders(text: str, start: int, stop: int) -> Span:
    if nature := _by_opening(text, start, stop):
        return Span(start=start, stop=stop, nature=nature)
    if text.startswith(_IS_MARKED_UP, start) and (setup := _known_setup(text, start, stop)):
        return setup
    if start and text.find(_CLOSE, start, stop) >= 0:
        # This is the rest of a reminder that quotes its own closing tag.
        return Span(start=start, stop=stop, nature="passing")
    return _typed_in(pattern("wrapped").match(text, start, stop)) or Span(start=start, stop=stop, nature="typed")


def _by_opening(text: str, start: int, stop: int) -> Nature | None:
    if text.startswith(FROM_A_HOOK, start):
        return "passing"
    return next((nature for habit, nature in _NATURES.items() if pattern(habit).match(text, start, stop)), None)


def _from_the_client(text: str, start: int, stop: int) -> Iterator[Span]:
    while start < stop:
        if said := _typed_in(pattern("wrapped").match(text, start, stop)):
            # The client queues its notices as it does the user's messages.
            yield Span(start=said.start, stop=said.stop, nature=_by_opening(text, said.start, said.stop) or "typed")
            return
        setup = _known_setup(text, start, stop)
        # A project's own instructions may hold any heading, and so may a report.
        may_quote = setup.kind.startswith(("instructions", "skill ")) if setup else is_report(text[start : start + 99])
        following = None if may_quote else _next_text().search(text, start, stop)
        end = following.start() if following else stop
        if setup:
            yield Span(start=start, stop=end, nature="setup", kind=setup.kind, rank=setup.rank)
        elif _by_opening(text, start, end) in ("passing", "report") or pattern("passing reminder").match(
            text, start, end
        ):
            yield Span(start=start, stop=end, nature="passing")
        else:
            yield Span(start=start, stop=end, nature="setup", kind=kind_by_opening(text[start : min(end, start + 99)]))
        start = following.end() if following else stop


def kind_by_opening(text: str) -> str:
    """Texts that differ only in a number, such as a count of tokens, are of one kind."""
    return re.sub(r"\d+", "0", text[: 2 * _KIND_CHARS])[:_KIND_CHARS]


@cache
def _next_text() -> re.Pattern[str]:
    """A client may join several texts in one system message, each as a new paragraph."""
    setup = (setup_pattern(kind) for kind in SETUP_KINDS if not kind.startswith("instructions of"))
    openings = (*setup, pattern("passing"), pattern("report"), pattern("passing reminder"))
    return re.compile(rf"\n\n(?={'|'.join(opening.pattern for opening in openings)}|The user sent )")


def _known_setup(text: str, start: int, stop: int) -> Span | None:
    for rank, kind in enumerate(SETUP_KINDS):
        if found := setup_pattern(kind).match(text, start, stop):
            return Span(start=start, stop=stop, nature="setup", kind=kind.format(group(found)), rank=rank)
    return None


def _typed_in(found: re.Match[str] | None) -> Span | None:
    if found is None or found.lastindex is None:
        return None
    return Span(start=found.start(found.lastindex), stop=found.end(found.lastindex), nature="typed")
