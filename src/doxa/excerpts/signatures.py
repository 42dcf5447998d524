"""The signatures of the errors in a text: what stays of a message without its paths, ports and ids."""

import errno
import os
import re
from hashlib import blake2b

from doxa.clients.outputs import telling_lines
from doxa.text import without_colours

# A path, an address, a remark in brackets, and any word with a digit in it.
_PARTICULARS = re.compile(r"\[[^\]]*\]|\([^)]*\)|[^\s:]*[/\\][^\s:]*|[^\s:]*\d[^\s:]*")
_WORD = re.compile(r"[^\W\d][\w.-]*\w|[^\W\d]")
# Every failing run has these words, so they tell nothing of its cause.
_OF_ANY_FAILURE = frozenset(
    re.findall(
        r"\w+",
        """error errors err fail failed failure failures failing fatal panic exit exited status code with
        command process traceback most recent call last test tests passed task in the of a an to and
        warning npm make found""",
    )
)
_SYSTEM_ERRORS = frozenset(os.strerror(number).lower() for number in errno.errorcode)
_TAIL_WORDS, _LEAST_WORDS = 4, 3
_READ_CHARS, _LINE_CHARS, _MOST_ERRORS = 20_000, 600, 6


def errors_in(text: str) -> dict[str, tuple[int, int]]:
    """By its signature, the span of the first line with each error. Reports of a failure come before mere warnings."""
    starts = (0,) if len(text) <= 2 * _READ_CHARS else (0, len(text) - _READ_CHARS)
    lines = [
        (not is_report, offset + start, offset + min(stop, start + _LINE_CHARS))
        for offset in starts
        for start, stop, is_report in telling_lines(text[offset : offset + 2 * _READ_CHARS // len(starts)])
    ]
    found: dict[str, tuple[int, int]] = {}
    for _, start, stop in sorted(lines):
        if len(found) < _MOST_ERRORS and (signature := _signature(text[start:stop])):
            found.setdefault(signature, (start, stop))
    return found


def without_particulars(error: str) -> str:
    return _PARTICULARS.sub(" ", error)


def _signature(line: str) -> str:
    """Programs wrap an error as "outer: inner", and the innermost says what went wrong."""
    words: list[str] = []
    for part in reversed(re.split(r":\s", without_colours(line).lower())):
        words[:0] = _WORD.findall(without_particulars(part))
        # The system's own wording, such as "no such file or directory", fits any cause.
        if len(words) >= _TAIL_WORDS and " ".join(words) not in _SYSTEM_ERRORS:
            break
    said = " ".join(words)
    is_telling = len(words) >= _LEAST_WORDS and not _OF_ANY_FAILURE.issuperset(words) and said not in _SYSTEM_ERRORS
    return blake2b(said.encode("utf-8", "replace"), digest_size=8).hexdigest() if is_telling else ""
