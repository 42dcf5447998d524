"""The signatures of the errors in a text: what stays of a message without its paths, ports and ids."""

import errno
import os
import re

from doxa.clients.outputs import telling_lines
from doxa.patterns import deferred
from doxa.text import hashed, stem, stems, without_colours

# A path, an address, a remark in brackets, and any word with a digit in it.
_PARTICULARS = deferred(r"\[[^\]]*\]|\([^)]*\)|[^\s:]*[/\\][^\s:]*|[^\s:]*\d[^\s:]*")
# A number that is named as a status is a cause, and no particular.
_STATUS = deferred(
    r"(?:\b(?:status(?:_?code)?|code|errno|(?:os |win)error|exit(?:ed)?(?: with)?|signal)[ :=(\"]+-?(?=\d{1,3}\b)"
    r"|(?:\bhttp(?:/[\d.]+)?|error|returned|responded with)[ :=(]+(?=[45]\d\d\b)"
    r"|\b(?=[45]\d\d \(?(?:unauthorized|forbidden|bad gateway|too many|internal server)))(\d+)(?![.:/-]?\w)"
)
_WORD = deferred(r"[^\W\d][\w.-]*\w|[^\W\d]")
# Every failing run has these words, so they tell nothing of its cause.
_OF_ANY_FAILURE = stems(
    "error err fail failure fatal panic exit status code with command process traceback most recent call last test "
    "passed task in the of a an to and warning npm make found too many"
)
# A tool ends every failure with such advice.
_ADVICE = deferred(r"complete log|more (?:info|detail)|--help|re-?run with|full (?:log|output|trace)")
# Where a thing is missing, its name is the cause, and where a value is missing, the file that used it tells most.
_MISSING = deferred(r"cannot find|not found|no such|no module|resolve|keyerror|unknown|does not exist")
_NO_VALUE = deferred(r"nonetype|of (?:undefined|null)|nil pointer|nullpointer|out of range")
_PROPERTY = deferred(r"\((?:reading|setting) '(\w+)'\)")
# A test runner words every failed comparison alike, so only the test's file tells one from another.
_COMPARES = deferred(
    r"\bexpect\((?!.* is not a function)|(?:^|[-:e] +)assert\b"
    r"|assertion.*(?:expected|[!=]=|equal|differ|\bnot (?:true|false|none|found in|raised)\b)"
)
_QUOTED_NAME = deferred(r"""['"`](?:[^'"`\s]*[/\\])?([^'"`\s/\\]+)['"`]""")
_FRAME = deferred(r"(?<![\w-])([\w-]+(?:\.test|\.spec)?\.[a-z]{1,4})(?:\", line \d|:[\d:])")
_SYSTEM_ERRORS = frozenset(os.strerror(number).lower() for number in errno.errorcode)
_TAIL_WORDS, _LEAST_WORDS = 4, 3
_READ_CHARS, _LINE_CHARS, _MOST_ERRORS = 20_000, 600, 6


def errors_in(text: str, only_reports: bool = False) -> dict[str, tuple[int, int]]:
    """By its signature, the span of the first line with each error. Reports of a failure come before mere warnings."""
    starts = (0,) if len(text) <= 2 * _READ_CHARS else (0, len(text) - _READ_CHARS)
    lines = [
        (not is_report, offset + start, offset + min(stop, start + _LINE_CHARS))
        for offset in starts
        for start, stop, is_report in telling_lines(text[offset : offset + 2 * _READ_CHARS // len(starts)])
        if is_report or not only_reports
    ]
    found: dict[str, tuple[int, int]] = {}
    for _, start, stop in sorted(lines):
        if len(found) < _MOST_ERRORS and (signature := _signature(text[start:stop], _culprit(text, start, stop))):
            found.setdefault(signature, (start, stop))
    return found


def without_particulars(error: str) -> str:
    return _PARTICULARS.sub(" ", error)


def causes_in(error: str) -> list[str]:
    """The status and the property that tell it from errors which are worded alike."""
    return [*_STATUS.findall(error.lower()), *_PROPERTY.findall(error)]


def _culprit(text: str, start: int, stop: int) -> str:
    lower = text[start:stop].lower()
    if (compares := _COMPARES.search(lower)) or _NO_VALUE.search(lower):
        # Python puts the innermost frame just before the error, and others just after it.
        before = _FRAME.findall(text, max(start - _LINE_CHARS, 0), stop)[::-1]
        frames = before + _FRAME.findall(text, stop, stop + _LINE_CHARS)
        tests = [name for name in frames if compares and ("test" in name or "spec" in name)]
        return str((tests or frames or [""])[0]) + "".join(_PROPERTY.findall(text, start, stop))
    names = _QUOTED_NAME.findall(text, start, stop) if _MISSING.search(lower) else []
    return re.sub(r"\w*\d\w*", "", names[0]) if names else ""


def _signature(line: str, culprit: str) -> str:
    """Programs wrap an error as "outer: inner", and the innermost says what went wrong."""
    words, lower = list[str](), without_colours(line).lower()
    for part in reversed(re.split(r":\s", lower)):
        words[:0] = _WORD.findall(without_particulars(part))
        # The system's own wording, such as "no such file or directory", fits any cause.
        if len(words) >= _TAIL_WORDS and " ".join(words) not in _SYSTEM_ERRORS:
            break
    said = " ".join(words)
    is_generic = said in _SYSTEM_ERRORS or all(stem(word) in _OF_ANY_FAILURE for word in words)
    is_telling = len(words) >= _LEAST_WORDS and not is_generic and not _COMPARES.search(lower)
    if not (culprit or is_telling) or _ADVICE.search(lower):
        return ""
    status = "".join(_STATUS.findall(lower)[-1:])
    return hashed(f"{said} {culprit}{status}".encode("utf-8", "replace"), 8).hex()
