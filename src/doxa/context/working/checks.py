"""The last failure of each check that no later run may have passed, by its telling lines."""

import re
from dataclasses import dataclass, field

from msgspec import Struct

from doxa import tokens
from doxa.clients import outputs, shell
from doxa.context import wording
from doxa.context.items import Item
from doxa.context.working.records import Frame, Outcome, Source
from doxa.store.blocks import without_cd
from doxa.text import clip, fence, quote, without_colours

_MOST_FAILURES, _MOST_LINES, _LAST_LINES = 6, 12, 3
_LINE_CHARS = 240
_SCRIPT = re.compile(r"make|\.(?:py|sh|js|ts)\b")
# Any other command was likely a probe, which nobody will run again. Its failure is shown for so many replies.
_OTHER_FAILURES_LAST = 30


class Failure(Struct, frozen=True, kw_only=True):
    source: Source
    command: str
    lines: tuple[str, ...]
    is_a_check: bool


@dataclass
class Checks:
    # By the folder and the checks of the script, any of which may be the one that failed. The oldest comes first.
    failures: dict[tuple[str, tuple[shell.Check, ...]], Failure] = field(default_factory=dict)

    def note(self, outcome: Outcome) -> None:
        call = outcome.call
        if call.purpose != "run" or call.reads or not (checks := tuple(shell.checks_of(call.subject))):
            return
        ending = outputs.ending_of(call.subject, outcome.output, outcome.failed)
        if ending == "unknown":
            return
        here = call.folder_from("")
        # A run that fails may have passed some of its checks too, so the newer failure speaks for both.
        for folder, earlier in list(self.failures):
            is_alike = any(shell.may_stand_for(check, other) for check in checks for other in earlier)
            if is_alike and shell.may_reach(here, folder):
                del self.failures[folder, earlier]
        if ending == "failed":
            text, last = outputs.body(outcome.output), checks[-1]
            self.failures[here, checks] = Failure(
                source=outcome.answered,
                command=call.subject,
                lines=_telling(text, outputs.telling_lines(text)),
                is_a_check=shell.is_a_test(last) or (last[0] != "git" and bool(_SCRIPT.search(" ".join(last[:4])))),
            )
        if len(self.failures) > _MOST_FAILURES:
            del self.failures[min(self.failures, key=lambda words: self.failures[words].is_a_check)]

    def item(self, frame: Frame, budget: int, turn: int) -> Item:
        gone = [failure for failure in self.failures.values() if not frame.shows(failure.source)]
        gone = [f for f in gone if f.is_a_check or turn - f.source.turn < _OTHER_FAILURES_LAST]
        entries: list[str] = []
        budget -= tokens.estimate(wording.FAILURES) + 30
        for failure in reversed(gone):
            heading = wording.failure(
                quote(without_cd(failure.command), 160), failure.source.block, turn - failure.source.turn
            )
            # The newest failure may take half of the room, the next half of the rest, and so on.
            lines = tokens.within(
                [heading, *failure.lines], budget if failure is gone[0] else max(budget // 2, min(budget, 90))
            )
            budget -= tokens.estimate("\n".join(lines))
            entries[:0] = lines
        text = fence("output", frame.redact("\n".join(entries)), wording.DATA)
        return Item.for_window("failures", f"{wording.FAILURES}\n{text}" if entries else "")


def _telling(text: str, told: list[tuple[int, int, bool]]) -> tuple[str, ...]:
    """Reports before mere words of trouble, each once, in their order. With neither, the output's end."""
    distinct = {
        without_colours(text[start:stop]).strip(): (not is_report, start) for start, stop, is_report in reversed(told)
    }
    best = sorted(distinct, key=distinct.__getitem__)[:_MOST_LINES]
    last = [line for line in without_colours(text[-2000:]).split("\n") if line.strip()][-_LAST_LINES:]
    return tuple(clip(line, _LINE_CHARS) for line in sorted(best, key=lambda line: distinct[line][1]) or last)
