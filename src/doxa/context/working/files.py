"""The files that a thread has read and changed, by whichever tool or command, and the names that point into them."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from msgspec import Struct, structs

from doxa import tokens
from doxa.clients import messages, outputs
from doxa.clients.actions import ANY_FILE, Call, FileChange
from doxa.clients.habits import group, pattern
from doxa.clients.outputs import is_unchanged_stub
from doxa.context import wording
from doxa.context.items import Item
from doxa.context.working.records import Frame, Outcome, Quote, Source
from doxa.context.working.texts import IS_NAME, Text
from doxa.text import may_cover, placed, same_file

_MOST_FILES, _MOST_TEXTS = 1000, 24
_FOUND_AT_ONCE, _MOST_FOUND = 15, 60
_MOST_CHARS = 1_000_000

_WORD = re.compile(r"[A-Za-z_]\w{5,59}", re.ASCII)
_READ_CHARS = 4000
_MOST_NAMES = 200
_MOST_SPOTS = 40


class File(Struct, frozen=True, kw_only=True):
    path: str
    text: Text = Text()
    # The call or output that last showed or changed it.
    used: Source
    # What the thread did to it: nothing, "changed" or "deleted".
    fate: str = ""
    has_secret: bool = False


@dataclass
class Files:
    # By path, the most recently used last.
    files: dict[str, File] = field(default_factory=dict)
    # The paths that searches and listings have shown, the latest last.
    found: list[str] = field(default_factory=list)
    # The folder that the client works in, where it has said so.
    folder: str = ""
    # Where the last `cd` led. Some clients' shells stay there, and others start afresh, until a call shows which.
    shell_folder: str = ""
    is_shell_fresh: bool = False

    @property
    def with_text(self) -> list[File]:
        return [file for file in self.files.values() if file.text.runs]

    def note_setup(self, text: str) -> None:
        if found := pattern("working folder").search(text[:2000]):
            self.folder = group(found).strip()

    def note_notice(self, notice: Quote) -> None:
        if found := pattern("changed on disk").match(notice.text):
            self._doubt(group(found))

    def note(self, outcome: Outcome) -> None:
        call = outcome.call
        if call.purpose == "run":
            outcome = structs.replace(outcome, call=(call := self._in_a_known_folder(outcome)))
        for path in call.suspects:
            self._doubt(path)
        if call.reads and not outcome.failed:
            self._read(outcome)
        elif call.purpose in ("run", "") and not call.changes:
            paths = outputs.listed_paths(outcome.output)[:_FOUND_AT_ONCE]
            self.found = [*(path for path in self.found if path not in paths), *reversed(paths)][-_MOST_FOUND:]
        for change in call.changes:
            if not outcome.failed and not (call.purpose == "run" and outputs.has_complaint(outcome.output)):
                self._change(change, outcome.called)
            elif call.purpose == "run":
                # A script that failed may have got this far.
                self._doubt(change.path)
            elif self.find(change.path):
                # The file is as it was, and the model may need its text to try again.
                self._put(self._take(change.path, outcome.called))
        if call.purpose in ("edit", "write") and not outcome.failed and (shown := outputs.snippet(outcome.output)):
            file = self._take(call.subject, outcome.called)
            self._put(structs.replace(file, text=file.text.after_read(*shown, False, outcome.answered)))
        for span in messages.spans_in_output(outcome.output):
            self.note_notice(Quote(source=outcome.answered, text=outcome.output[span.start : span.stop]))

    def find(self, path: str) -> File | None:
        """The one file that a path can name."""
        path = posixpath.normpath(path)
        if found := self.files.get(path) or (self.folder and self.files.get(posixpath.join(self.folder, path))):
            return found
        name, is_absolute = posixpath.basename(path), path.startswith("/")
        others = (other for other in self.files if other.endswith(name) and other.startswith("/") != is_absolute)
        alike = [self.files[other] for other in others if same_file(path, other)]
        return alike[0] if len(alike) == 1 else None

    def _in_a_known_folder(self, outcome: Outcome) -> Call:
        """After a `cd` in an earlier call, a relative path may name either of two files."""
        call, before = outcome.call, self.shell_folder
        named = [call.ends_in, *(read.path for read in call.reads), *(change.path for change in call.changes)]
        inside = (
            posixpath.relpath(before, self.folder) if before.startswith(f"{self.folder}/") and self.folder else before
        )
        if (
            before
            and not outcome.failed
            and any(f"{path}/".startswith(f"{inside}/") for path in named if path[:1] != "/")
        ):
            self.is_shell_fresh, before = True, ""
        after = placed(before, call.ends_in)
        is_home = after in (".", self.folder) or self.is_shell_fresh or "Shell cwd was reset" in outcome.output
        self.shell_folder = "" if is_home else after
        if not before:
            return call
        unplaced = [change for change in call.changes if not change.path.startswith(("/", "~"))]
        return structs.replace(
            call,
            reads=call.reads if all(read.path.startswith(("/", "~")) for read in call.reads) else (),
            changes=tuple(FileChange(path=one.path, how="touch") if one in unplaced else one for one in call.changes),
            suspects=(*call.suspects, *(posixpath.basename(change.path) for change in unplaced)),
        )

    def _read(self, outcome: Outcome) -> None:
        call, source = outcome.call, outcome.answered
        if is_unchanged_stub(outcome.output) or len(outcome.output) > _MOST_CHARS:
            shown = []
        else:
            shown = list(outputs.files_shown(call.reads, outcome.output, by_shell=call.purpose == "run"))
        for read in call.reads:
            self._put(self._take(read.path, source))
        for part in shown:
            file = self._take(part.path, source)
            self._put(structs.replace(file, text=file.text.after_read(part.first, part.lines, part.is_whole, source)))

    def _change(self, change: FileChange, source: Source) -> None:
        if self.find(change.path) is None and change.how != "write":
            # A folder, a glob, or one of several files of this name.
            inside = [file for file in self.files.values() if may_cover(change.path, file.path)]
            for file in inside:
                is_gone = change.how in ("delete", "overwrite")
                self.files[file.path] = structs.replace(file, text=Text() if is_gone else file.text.unsure())
            if change.path == ANY_FILE:
                return
        file = self._take(change.path, source)
        if change.how == "move":
            self._put(structs.replace(file, text=Text(), fate="deleted"))
            file = structs.replace(self._take(change.text, source), text=file.text, has_secret=file.has_secret)
        fate = "deleted" if change.how == "delete" else "changed"
        self._put(structs.replace(file, text=_changed(file.text, change, source), fate=fate))

    def _doubt(self, path: str) -> None:
        for file in self.files.values():
            if may_cover(path, file.path):
                self.files[file.path] = structs.replace(file, text=file.text.unsure())

    def _take(self, path: str, source: Source) -> File:
        file = self.find(path) or File(path=posixpath.normpath(path), used=source)
        self.files.pop(file.path, None)
        fullest = max(file.path, posixpath.normpath(path), key=len)
        return structs.replace(file, path=fullest, used=source, has_secret=file.has_secret or source.piece.has_secret)

    def _put(self, file: File) -> None:
        self.files[file.path] = file
        if len(self.files) > _MOST_FILES:
            del self.files[min(self.files, key=lambda path: bool(self.files[path].fate))]
        for other in self.with_text[:-_MOST_TEXTS]:
            self.files[other.path] = structs.replace(other, text=Text())

    def item(self, frame: Frame, budget: int) -> Item:
        """Every file that was changed, and in the room that is left those that were only read or found."""
        newest = list(reversed(self.files.values()))
        changed = [file.path + " (deleted)" * (file.fate == "deleted") for file in newest if file.fate]
        read = [file.path for file in newest if not file.fate]
        found = [path for path in reversed(self.found) if self.find(path) is None]
        lines = _listing(wording.CHANGED_FILES, changed, budget)
        for heading, paths in ((wording.READ_FILES, read), (wording.FOUND_FILES, found)):
            lines += _listing(heading, paths, min(budget // 3, budget - tokens.estimate("\n".join(lines))))
        return Item.for_window("files", frame.redact("\n".join(lines)))


def _changed(text: Text, change: FileChange, source: Source) -> Text:
    lines = change.text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    match change.how:
        case "write":
            return Text().after_read(1, lines, True, source)
        case "append":
            return text.after_append(lines, source)
        case "edit":
            return text.after_edit(change.replacements, source)
        case "touch":
            return text.unsure()
        case "move":
            return text
    return Text()


def _listing(heading: str, paths: list[str], budget: int) -> list[str]:
    """Each path is written out, as a tool would take it."""
    taken = tokens.within(["- " + " ".join(path.split()) for path in paths], budget - tokens.estimate(heading) - 12)
    more = [wording.more(len(paths) - len(taken))] if len(taken) < len(paths) else []
    return [heading, *taken, *more] if taken else []


@dataclass
class Names:
    """The identifiers and paths that the work has lately been about."""

    # Each name with the turn in which it last came up, the newest last.
    named: dict[str, int] = field(default_factory=dict)
    # The same for the files and lines that errors and searches have pointed to.
    spots: dict[tuple[str, int], int] = field(default_factory=dict)

    def note_prose(self, quote: Quote) -> None:
        self._note(quote.text, quote.source)
        self._note_spots(quote.text, quote.source)

    def note_call(self, call: Call, source: Source) -> None:
        if call.purpose == "run" and not call.changes:
            self._note(call.subject, source)
        elif call.purpose not in ("read", "write", "edit"):
            self._note(" ".join(map(str, call.arguments.values())), source)

    def note_output(self, outcome: Outcome) -> None:
        if outcome.call.purpose in ("run", "poll", "") and not outcome.call.reads:
            self._note_spots(outputs.body(outcome.output), outcome.answered)

    def _note(self, text: str, source: Source) -> None:
        names = filter(IS_NAME.search, dict.fromkeys(_WORD.findall(text[:_READ_CHARS])))
        _renew(self.named, names, source.turn, _MOST_NAMES)

    def _note_spots(self, text: str, source: Source) -> None:
        _renew(self.spots, outputs.locations(text[:_READ_CHARS])[: _MOST_SPOTS // 2], source.turn, _MOST_SPOTS)


def _renew(turns: dict[Any, int], keys: Iterable[object], turn: int, most: int) -> None:
    """Make these keys the newest, and drop the oldest past `most`."""
    for key in keys:
        turns.pop(key, None)
        turns[key] = turn
    for key in list(islice(turns, max(len(turns) - most, 0))):
        del turns[key]
