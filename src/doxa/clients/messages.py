"""Tells what the user typed from what a client put around it."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct

from doxa.clients import table
from doxa.records import Voice

_OPEN, _CLOSE = table.REMINDER
_SETUP = {kind: re.compile(pattern) for kind, pattern in table.SETUP.items()}
# A client may join several texts in one system message, each as a new paragraph.
_NEXT_TEXT = re.compile(
    rf"\n\n(?=(?:{'|'.join(pattern for kind, pattern in table.SETUP.items() if 'instructions of' not in kind)}"
    rf"|{table.PASSING}|{table.PASSING_REMINDERS}|The user sent ))"
)
_PASSING, _PASSING_REMINDERS = re.compile(table.PASSING), re.compile(table.PASSING_REMINDERS)
_OUTPUT = re.compile(table.OUTPUT_AS_MESSAGE)
_MID_TURN, _TURNED_DOWN = re.compile(table.MID_TURN), re.compile(table.TURNED_DOWN)
_SIDE_REQUEST, _SUBAGENT_PROMPT = re.compile(table.SIDE_REQUEST), re.compile(table.SUBAGENT_PROMPT)
# Outside a reminder, a user could well start a message with any other of the setup's openings.
_IS_MARKED_UP = ("<", "# AGENTS.md instructions", "Base directory for this skill:")
_KIND_CHARS = 40


class Span(Struct, frozen=True, kw_only=True):
    """A stretch of a message's text."""

    start: int
    stop: int
    nature: Literal["typed", "setup", "passing", "output"]
    # For setup: its kind, and that kind's place in the table. A kind that the table lacks comes last.
    kind: str = ""
    rank: int = len(_SETUP)


def typed(text: str) -> str:
    """A user's text without the reminders that a client adds, and later takes out.

    Stored threads are found by this text, so it may not change.
    """
    return "".join(text[start:stop] for start, stop, is_reminder in _stretches(text) if not is_reminder).strip()


def without_nonce(system: str) -> str:
    """A system text without Claude Code's attribution line, which may hold a new nonce each time."""
    return system.partition("\n")[2] if system.startswith(table.NONCE_LINE) else system


def voice(text: str) -> Voice:
    """Of a text in a user's message."""
    found = list(spans(text, is_system=False))
    if said := [span for span in found if span.nature == "typed"]:
        return "pin" if is_pin(text[said[0].start : said[0].stop]) else "request"
    return "output" if any(span.nature == "output" for span in found) else "aside"


def is_pin(said: str) -> bool:
    """opencode puts a message from its command line in quotation marks."""
    return said[:10].lstrip('"').lower().startswith(table.PINS)


def is_users_own(headers: Mapping[str, str], system: str, last_words: str) -> bool:
    """Whether a request belongs to the user's own conversation, and not to a subagent or to a chore of the client's."""
    is_subagent = any(name in headers for name in table.SUBAGENT_HEADERS) or _SUBAGENT_PROMPT.search(system[:2000])
    return not (is_subagent or _SIDE_REQUEST.match(last_words))


def spans(text: str, is_system: bool) -> Iterator[Span]:
    """The stretches of a text in a user's or a system message."""
    for start, stop, is_reminder in _stretches(text):
        start, stop = _trimmed(text, start, stop)
        if start == stop:
            continue
        if is_reminder or is_system:
            yield from _from_the_client(text, start, stop)
        elif _PASSING.match(text, start, stop):
            yield Span(start=start, stop=stop, nature="passing")
        elif _OUTPUT.match(text, start, stop):
            yield Span(start=start, stop=stop, nature="output")
        else:
            setup = text.startswith(_IS_MARKED_UP, start) and _known_setup(text, start, stop)
            yield setup or _mid_turn(text, start, stop) or Span(start=start, stop=stop, nature="typed")


def spans_in_output(output: str) -> Iterator[Span]:
    """The known texts that a client has put at the end of an output. The tool itself may have printed them."""
    end = len(split_off_reminders(output)[0])
    for span in spans(output[end:], is_system=False):
        if span.nature != "setup" or span.rank < len(_SETUP):
            yield Span(start=span.start + end, stop=span.stop + end, nature=span.nature, kind=span.kind, rank=span.rank)


def words_in_refusal(output: str) -> Span | None:
    """What the user said on turning a call down."""
    found = _TURNED_DOWN.match(split_off_reminders(output)[0])
    return Span(start=found.start(1), stop=found.end(1), nature="typed") if found else None


def split_off_reminders(output: str) -> tuple[str, str]:
    """An output, and the reminders at its end."""
    text = output
    while text[-100:].rstrip().endswith(_CLOSE) and (start := text.rfind(_OPEN)) >= 0:
        text = text[:start].rstrip("\n")
    return text, output[len(text) :]


def _stretches(text: str) -> Iterator[tuple[int, int, bool]]:
    """Each with whether it is the inside of a reminder."""
    done = 0
    while (start := text.find(_OPEN, done)) >= 0 and (end := text.find(_CLOSE, start)) >= 0:
        yield done, start, False
        yield start + len(_OPEN), end, True
        done = end + len(_CLOSE)
    yield done, len(text), False


def _trimmed(text: str, start: int, stop: int) -> tuple[int, int]:
    stretch = text[start:stop]
    start += len(stretch) - len(stretch.lstrip())
    return start, start + len(stretch.strip())


def _from_the_client(text: str, start: int, stop: int) -> Iterator[Span]:
    while start < stop:
        if said := _mid_turn(text, start, stop):
            yield said
            return
        setup = _known_setup(text, start, stop)
        # A project's own instructions may hold any heading.
        is_users_file = setup is not None and setup.kind.startswith(("instructions", "skill "))
        following = None if is_users_file else _NEXT_TEXT.search(text, start, stop)
        end = following.start() if following else stop
        if setup:
            yield Span(start=start, stop=end, nature="setup", kind=setup.kind, rank=setup.rank)
        elif _PASSING.match(text, start, end) or _PASSING_REMINDERS.match(text, start, end):
            yield Span(start=start, stop=end, nature="passing")
        else:
            # Texts that differ only in a number, such as a count of tokens, are of one kind.
            opening = re.sub(r"\d+", "0", text[start : min(end, start + 2 * _KIND_CHARS)])[:_KIND_CHARS]
            yield Span(start=start, stop=end, nature="setup", kind=opening)
        start = following.end() if following else stop


def _known_setup(text: str, start: int, stop: int) -> Span | None:
    for rank, (kind, pattern) in enumerate(_SETUP.items()):
        if found := pattern.match(text, start, stop):
            name = next(filter(None, found.groups()), "")
            return Span(start=start, stop=stop, nature="setup", kind=kind.format(name), rank=rank)
    return None


def _mid_turn(text: str, start: int, stop: int) -> Span | None:
    found = text.startswith("The user sent", start) and _MID_TURN.match(text[start:stop])
    return Span(start=start + found.start(1), stop=start + found.end(1), nature="typed") if found else None
