"""Reads a tool's output: whether it failed, which lines tell why, and the text of the files in it."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from doxa.clients import habits
from doxa.clients.actions import FileRead
from doxa.clients.habits import group, pattern
from doxa.clients.messages import split_off_reminders
from doxa.patterns import deferred
from doxa.records import Action, json_as
from doxa.text import without_colours

COMMIT = deferred(r"^\[(?P<branch>[^\s\]]+)(?: \(root-commit\))? (?P<hash>[0-9a-f]{7,40})\] (?P<subject>.+)", re.M)
_LINE_NUMBER = deferred(habits.LINE_NUMBER)
_UNCHANGED = deferred(r"file (?:is |has |was )?(?:unchanged|not (?:been )?(?:changed|modified)) since", re.IGNORECASE)
# A call that was refused or stopped says nothing of its command. A shell gives 128 and the signal's number.
_STOPPED = deferred(
    r"\[Request interrupted|\A\s*(?:<tool_use_error>|The user (?:doesn't want|rejected)|Permission (?:to use|for this))"
    r"|(?:Tool execution|Command|command) (?:was )?(?:aborted|cancell?ed|interrupted|timed out)"
    r"|(?:aborted|rejected) by (?:the )?user|^KeyboardInterrupt|^Interrupted by user",
    re.MULTILINE,
)
_STOPPED_STATUSES = (-1, 124, 130, 137, 143)
_COMPLAINT = deferred(
    r"^(?:/\S*/)?(?:sed|cd|cat|nl|head|tail|tee|cp|mv|rm|mkdir|(?:ba|z|da)?sh|\(eval\)):(?:\w+:)* .", re.MULTILINE
)
_EDGE_CHARS = 300
# Tools that show a file stop at about this many lines, and not all say so.
_MOST_LINES_READ = 2000

# The forms in which compilers and test runners report a failure, and then mere words of trouble.
_REPORTS = deferred(
    r"FAIL(?:ED|URE|URES)?\b|\b(?:ERROR|FATAL|CRITICAL)\b|(?:Error|Exception)(?::|$)"
    r"|\b(?:error|fatal|panic)(?::|\[| TS)"
    r"|panicked at|^Traceback|^E  |^not ok|[✗✘✖×] |npm ERR!"
    r"|(?<![\w:#])[1-9]\d* (?:failed|failing|failures?|errors?)\b(?![./]\w)"
    r"|Segmentation fault|^\*\* \(|^ +\d+\) test |^\S+\.\w+:\d+:\d+: |undefined reference"
)
_TROUBLE = deferred(
    r"(?<!\b0 )(?<!\bno )\b(?:errors?|fail(?:ed|ure|s)?|exception|assert(?:ion)?|denied|refused|not found|timed out"
    r"|no such|cannot|unable to|warn(?:ing)?)\b"
)
# Every line that either pattern matches holds one of these, in lower case. Finding them is far quicker.
_HINTS = (
    "fail", "err", "fatal", "critical", "exception", "panic", "traceback", "\ne  ", "not ", "✗", "✘", "✖", "×",
    "fault", "** (", ") test", "undefined", "assert", "denied", "refused", "timed out", "no such", "unable", "warn",
)  # fmt: skip
_LOCATION = deferred(r"(?<![\w./~@-])([\w./~@-]*\w\.[A-Za-z]\w{0,7})(?::|\(|\", line )(\d{1,7})\b")
_LISTED_PATH = deferred(r"^(?:\./)?(/?(?:[\w.@-]++/)++[\w.@-]*\.[A-Za-z]\w{0,7})(?=:|$)", re.MULTILINE)
_MOST_HINTS = 2000


class Shown(Struct, frozen=True, kw_only=True):
    """A run of a file's lines."""

    path: str
    first: int | None
    lines: list[str]
    is_whole: bool


class _Wrapped(Struct):
    output: str


def exit_status(output: str) -> int | None:
    header = pattern("header").match(output)
    start = header[0][-_EDGE_CHARS:] if header else output[:_EDGE_CHARS]
    found = pattern("exit status").search(start) or (
        None if header else pattern("exit status").search(output[-_EDGE_CHARS:])
    )
    return int(group(found)[:10]) if found else None


def has_failed(action: Action, output: str) -> bool:
    """A file's text may hold any words, so a read has failed only if its output is short."""
    if action in ("run", "edit") and exit_status(output):
        return True
    return (
        action != "run"
        and bool(pattern("refusal").match(output[:2000].lstrip()))
        and (action in ("edit", "write") or len(output) < 2000)
    )


# The working memory and the excerpts each ask, one soon after the other.
@lru_cache(maxsize=32)
def ending_of(script: str, output: str, is_marked_failed: bool) -> Literal["passed", "failed", "unknown"]:
    """How a run ended. That is unknown for one that was refused or stopped, or that goes on in the background."""
    text, status = body(output), exit_status(output)
    edges = f"{output[:_EDGE_CHARS]}\n{output[-_EDGE_CHARS:]}"
    if status in _STOPPED_STATUSES or _STOPPED.search(edges) or pattern("job started").search(edges):
        return "unknown"
    # A pipe or a later command hides a check's exit status, and some clients give none.
    if (status is None or re.search(r"[|;\n]", script)) and any(is_report for *_, is_report in telling_lines(text)):
        return "failed"
    if not (is_marked_failed or status):
        return "passed"
    # A filter that finds nothing exits with 1.
    return "unknown" if "|" in script and text.strip() in ("", "(no output)", "Exit code 1") else "failed"


def has_complaint(output: str) -> bool:
    """Whether the shell or one of its file commands reports a fault, which a script's status may hide."""
    return bool(_COMPLAINT.search(body(output)))


def is_unchanged_stub(output: str) -> bool:
    """Whether a client answered a repeated read by saying only that the file is as it was."""
    return len(output) < 500 and bool(_UNCHANGED.search(output))


def body(output: str) -> str:
    """An output without what the client put around it."""
    text = split_off_reminders(output)[0]
    if text.startswith('{"output":'):
        return (json_as(_Wrapped, text) or _Wrapped(text)).output
    header = pattern("header").match(text)
    footer = pattern("footer").search(text, max(len(text) - _EDGE_CHARS, 0))
    return text[header.end() if header else 0 : footer.start() if footer else None]


def files_shown(reads: Sequence[FileRead], output: str, by_shell: bool) -> Iterator[Shown]:
    """Nothing where the output cannot be told apart into the lines that were asked for."""
    text = body(output)
    if by_shell and _COMPLAINT.match(text):
        return
    if pattern("cut").search(text[:_EDGE_CHARS]) or pattern("cut").search(text[-_EDGE_CHARS:]):
        return
    notice = pattern("file continues").search(text, max(len(text) - _EDGE_CHARS, 0))
    ending = notice or pattern("file ends").search(text, max(len(text) - _EDGE_CHARS, 0))
    text = text[: ending.start()] if ending else text.removesuffix("\n")
    if cut := "truncated" in text and pattern("cut").search(text):
        text = text[: max(text.rfind("\n", 0, cut.start()), 0)]
    lines = text.replace("\r\n", "\n").split("\n")
    if len(reads) > 1 and sum(read.count or -len(lines) for read in reads) != len(lines):
        return
    for read in reads:
        own, lines = (lines, []) if len(reads) == 1 else (lines[: read.count], lines[read.count :])
        first, own = _without_numbers(own) if read.is_numbered or not by_shell else (None, own)
        first = first or read.first
        has_end = not (notice or cut) and len(own) < (read.count or _MOST_LINES_READ)
        if any(own):
            yield Shown(path=read.path, first=first, lines=own, is_whole=first == 1 and has_end)


def snippet(output: str) -> tuple[int, list[str]] | None:
    """The numbered lines with which a client answers an edit, and the number of the first."""
    found = pattern("snippet").search(output[:2000])
    first, lines = _without_numbers(body(output)[found.end() :].rstrip("\n").split("\n")) if found else (None, [])
    return (first, lines) if first else None


# A hook asks how a run ended, and twice for its errors. In the proxy the excerpts ask some requests later.
@lru_cache(maxsize=32)
def telling_lines(text: str) -> list[tuple[int, int, bool]]:
    """The span of each line that tells of trouble, in order, with whether it has the form of a failure's report."""
    lowered = text.replace("İ", "ı").lower()  # Only this letter would grow, and move the places after it.
    starts: set[int] = set()
    for hint in _HINTS:
        found = lowered.find(hint)
        for _ in range(_MOST_HINTS):
            if found < 0:
                break
            starts.add(text.rfind("\n", 0, found + 1) + 1)
            found = lowered.find(hint, _line_end(text, found + 1))
    starts.update(text.rfind("\n", 0, found.start()) + 1 for found in re.finditer(r":\d+:\d+: ", text))
    told = []
    for start in sorted(starts):
        stop = _line_end(text, start)
        line = without_colours(text[start : min(stop, start + 2000)])
        if (is_report := bool(_REPORTS.search(line))) or _TROUBLE.search(line.lower()):
            told.append((start, stop, is_report))
    return told


def listed_paths(output: str) -> list[str]:
    """The files with which lines start, as they do in a search's results."""
    return list(dict.fromkeys(_LISTED_PATH.findall(output[:20_000])))


def locations(text: str) -> list[tuple[str, int]]:
    """The files and lines that a text points to."""
    return list(dict.fromkeys((path, int(line)) for path, line in _LOCATION.findall(without_colours(text))))


def _line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


def _without_numbers(lines: list[str]) -> tuple[int | None, list[str]]:
    """The first line's number and the bare lines, where all are numbered in a row."""
    matches = [_LINE_NUMBER.match(line) for line in lines]
    if not matches[0] or lines[0].strip().isdigit():
        return None, lines
    first, bare = int(matches[0][1][:10]), []
    for number, (line, match) in enumerate(zip(lines, matches, strict=True), first):
        if not match or match[1].lstrip("0") != str(number):
            return None, lines
        bare.append(line[match.end() :])
    return first, bare


def was_turned_down(output: str) -> bool:
    return bool(pattern("rejection").match(output))
