"""Notices what was given up: a name, as in "switched from Jest to Vitest", or a number or a line that an edit replaced.

Such a change seldom has the words of a later question. But the turn that it outdates has that name, number or line.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from doxa.clients.actions import FileChange
from doxa.excerpts import findings
from doxa.patterns import deferred
from doxa.search.terms import telling_words, terms
from doxa.text import hashed, same_file, to_bytes

# In backticks, or with an underscore or a hump.
_CODE = r"(?<=`)[\w./-]{4,}(?=`)|\b[A-Za-z][a-z]+(?:_[a-z]|[A-Z][a-z])\w*"
_PROPER = r"[A-Z][\w.+-]*\w(?: [A-Z][\w.+-]*\w){0,2}"
_CODE_NAME = deferred(_CODE)
_ONLY_A_NAME = deferred(
    rf"(?:the )?`?({_CODE}|{_PROPER})`?(?: (?:package|library|dependency|client|code|integration))?"
)
_ONE_WORD = deferred(r"[a-z][\w.+-]+\w")
_WORDS, _END = r"(?:\S+ ){0,6}?\S+?", r"(?=[.!]?$|[,;:] | in favou?r| entirely| throughout| because| from the project)"
# Each group is what was given up, and is named after the way in which it was.
_REPORTS = deferred(
    rf"\b(?:replaced|swapped(?: out)?) (?!by )(?P<replaced>{_WORDS}) (?:with|by|(?:out )?for) "
    rf"|\b(?:switch|migrat|port|renam)ed\b.{{0,40}}? from (?P<left>{_WORDS})(?: (?:back )?to |{_END})"
    rf"|\bmoved\b.{{0,40}}? from (?P<moved>{_WORDS}) to | now .{{0,80}}?instead of (?:the )?(?P<unused>\w+)"
    rf"|\b(?:switched|migrated|renamed|converted) (?P<changed>{_WORDS}) to "
    r"|(?:(?:^\W*|\b(?:I|we|and|have|ve) )(?:removed|dropped|uninstalled|got rid of|ripped out)"
    rf"|replaces|takes over from) (?P<removed>{_WORDS}){_END}|no longer uses? (?P<disused>{_WORDS}){_END}"
    r"|(?:^[-* ]*|[,;:] (?:and )?)(?P<gone>(?:[^\s,;:]+ ){0,3}?[^\s,;:]+) (?:(?:is now|became) `[a-z-]"
    r"|(?:is|are|was|were|ha\w+ been) (?:gone|removed|deleted|replaced|no longer (?:used|needed))\b(?! in| if| when))"
    r"|(?<!\S)(?!it |they |that |this |which |and )(?P<ceased>\S*\w\S* no longer (?!uses? )\w+s)\b",
    re.IGNORECASE,
)
# Few sentences have one of these, and they are far quicker to look for.
_VERBS = deferred(
    r"replace|swap|switch|migrate|ported|rename|convert|move|drop|delete|uninstall|rid of|ripped|instead of|no longer"
    r"| gone|takes over|is now `|became `"
)
_ORDER = deferred(r"\b(Replac|Swap|Switch|Migrat|Renam|Convert|Remov|Drop)e?(?= )")
_IS_NO_FACT = deferred(r"(?i)\b(?:if|once|when|until|whether|be|not|never|[cw]ould|might|have (?:we|you))\b|n['’]t\b")
# Somebody else did it, or it was undone.
_IS_NOT_OURS = deferred(
    r"\b(?!We )[A-Z]\w+ (?:replaced|swapped|switched|migrated|moved)|, (?:but|so).* (?:revert|back\b)"
)
# It may hold only in one place, for a while, at run time, or of an option.
_IS_LIMITED = deferred(r"(?i)\b(?:in(?! favou?r)|on|during|for (?:now|the)|temporar\w+|(?:is|are) deleted|replaces)\b")
_NUMBER = deferred(r"\d+(?:\.\d+)*")
_WORD = deferred(r"\w+")
_READ_CHARS, _SHORT_CHARS, _MOST_LINES, _LINE_CHARS, _EDIT_CHARS = 20_000, 50, 100, 300, 100_000


def given_up(text: str, is_a_request: bool, is_a_commit: bool) -> Iterator[tuple[tuple[int, int], str, bool]]:
    """Each report's span, with a name that it gives up, and whether that is sure. A request may paste anything."""
    sentences = list(findings.quotable(text, 0, _READ_CHARS)) if _VERBS.search(text[:_READ_CHARS].lower()) else []
    for sentence, following in zip_longest(sentences, sentences[1:]):
        if not _VERBS.search(sentence[0].lower()) or (sentence[0].endswith("?") and not is_a_request):
            continue
        said, (start, stop) = findings.plain(sentence[0]), sentence.span()
        # "Redis is gone." leaves it to the next sentence to say what took its place.
        stop = following.end() if following and following.start() == stop < start + _SHORT_CHARS else stop
        # A commit's message reports its change in the form of an order.
        said = _ORDER.sub(lambda verb: verb[1] + "p" * verb[1].endswith("p") + "ed", said) if is_a_commit else said
        for report in () if _IS_NOT_OURS.search(said) else _REPORTS.finditer(said):
            way = report.lastgroup or ""
            is_own_word = not is_a_request or way == "left" or said.lower().startswith("we ")
            if is_own_word and not _IS_NO_FACT.search(said, 0, report.start(way)):
                for name, is_sure in _names(report[way], way, said[report.end() :]).items():
                    yield (start, stop), name, is_sure and not _IS_LIMITED.search(said)


def _names(words: str, way: str, rest: str) -> dict[str, bool]:
    """To remove "a Redis log line" is not to remove Redis. A plain word may be a name, as `npm` is."""
    if way == "ceased":
        return {words.replace(" no longer", ""): False}
    whole = [name[1] for part in words.split(" and ") if (name := _ONLY_A_NAME.fullmatch(part))]
    in_code = _CODE_NAME.findall(words.partition(" in ")[0]) if way in ("replaced", "left", "changed") else []
    plain = [words] if way in ("replaced", "left", "disused") and _ONE_WORD.fullmatch(words) else []
    # What one part of a project has left, another may still use. But a name in code goes if another takes its place.
    names = dict.fromkeys(plain + in_code, False)
    names |= dict.fromkeys(whole if way != "changed" else (), way in ("replaced", "removed", "disused", "gone"))
    names |= {name: True for name in in_code if name in whole and _CODE_NAME.match(rest, rest.startswith("`"))}
    return {name: is_sure for name, is_sure in names.items() if telling_words(name)}


class Line(NamedTuple):
    path: str
    # Without its indentation.
    text: str


class Edit(NamedTuple):
    """What a call did to a file's lines."""

    path: str
    added: frozenset[str]
    removed: frozenset[str] = frozenset()
    # What it replaced, if that may be a mere part of a line.
    part: str = ""
    replaces_all: bool = False

    @property
    def anchors(self) -> set[str]:
        """Of the lines that it removes, of the words that a part loses, or of the whole file."""
        texts = [*sorted(self.removed)[:_MOST_LINES], *_words(self.part) - _words(" ".join(self.added))]
        return {_anchor(self.path)} if self.replaces_all else {_anchor(self.path, text) for text in texts}

    def removes(self, line: Line) -> bool:
        if self.replaces_all:
            return line.path == self.path
        return (line.text in self.removed or bool(self.part and self.part in line.text)) and same_file(
            line.path, self.path
        )


def edits_in(path: str, change: FileChange) -> Iterator[Edit]:
    if change.how in ("write", "append", "delete") and len(change.text) <= _EDIT_CHARS:
        yield Edit(path, _lines(change.text), replaces_all=change.how != "append")
    for one in (one for one in change.replacements if len(one.old + one.new) <= _EDIT_CHARS):
        old, new, is_a_part = _lines(one.old), _lines(one.new), one.match != "lines" and "\n" not in one.old
        yield Edit(path, new - old, old - new, part="".join(old - new) if is_a_part else "")


def written_by(edits: Iterable[Edit]) -> dict[Line, set[str]]:
    """The lines that they leave, each with the anchors that an edit may remove it by. Of large work, none."""
    lines = set[Line]()
    for edit in edits:
        lines = {line for line in lines if not edit.removes(line)} | {Line(edit.path, text) for text in edit.added}
        if len(lines) > _MOST_LINES:
            return {}
    return {line: {_anchor(line.path, text) for text in ("", line.text, *_words(line.text))} for line in lines}


def terms_added(edits: Iterable[Edit]) -> set[str]:
    return {term for edit in edits for line in edit.added for term in terms(line)}


def _anchor(path: str, text: str = "") -> str:
    return hashed(to_bytes(f"{posixpath.basename(path)}\n{text}"), 5).hex()


def _lines(text: str) -> frozenset[str]:
    return frozenset(line.strip() for line in text.split("\n") if _WORD.search(line))


def _words(line: str) -> set[str]:
    return set(_WORD.findall(line, 0, _LINE_CHARS))


def new_numbers(old: str, new: str) -> set[tuple[str, str]]:
    """Each number with the one that an edit put in its place, if the edit changed nothing else."""
    if old.count("\n") != new.count("\n") or _NUMBER.split(old) != _NUMBER.split(new):
        return set()
    return {(was, now) for was, now in zip(numbers_in(old), numbers_in(new), strict=True) if was != now}


def numbers_in(text: str) -> list[str]:
    return _NUMBER.findall(text)


def anchors_in(text: str) -> list[str]:
    """A name is stored under its first."""
    return re.findall(r"\w+", text)
