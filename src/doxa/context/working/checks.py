"""The last failure of each check that has not passed since, by its telling lines."""

import re
from dataclasses import dataclass, field

from msgspec import Struct

from doxa import tokens
from doxa.clients import outputs, shell
from doxa.context import wording
from doxa.context.items import Section
from doxa.context.working.records import Frame, Outcome, Source, within
from doxa.text import clip, fence, quote, without_colours

_MOST_FAILURES, _MOST_LINES, _LAST_LINES = 6, 12, 3
_LINE_CHARS = 240
_CHECK = re.compile(
    r"test|spec|check|lint|build|compile|verify|vet|make|tsc|mypy|ruff|clippy|tox|gradle|mvn|\bci\b|\.(?:py|sh|js|ts)\b"
)
# Any other command was likely a probe, which nobody will run again. Its failure is shown for so many replies.
_OTHER_FAILURES_LAST = 30


class Failure(Struct, frozen=True, kw_only=True):
    source: Source
    command: str
    lines: tuple[str, ...]
    is_a_check: bool


@dataclass
class Checks:
    # By the words of the command, oldest first.
    failures: dict[tuple[str, ...], Failure] = field(default_factory=dict)

    def note(self, outcome: Outcome) -> None:
        call = outcome.call
        if call.purpose != "run" or call.reads or not (check := shell.check_of(call.subject)):
            return
        text = outputs.body(outcome.output)
        told = outputs.telling_lines(text)
        # A pipe hides a check's exit status, and some clients give none. A filter that finds nothing exits with 1.
        is_filtered, status = "|" in call.subject, outputs.exit_status(outcome.output)
        reports_failure = any(is_report for _, _, is_report in told) and (is_filtered or status is None)
        is_empty = not text.strip() or text.strip() == "(no output)"
        for earlier in [earlier for earlier in self.failures if _covers(check, earlier)]:
            del self.failures[earlier]
        if reports_failure or ((outcome.failed or status) and not (is_filtered and is_empty)):
            self.failures[check] = Failure(
                source=outcome.answered,
                command=call.subject,
                lines=_telling(text, told),
                is_a_check=check[0] != "git" and bool(_CHECK.search(" ".join(check[:4]))),
            )
        if len(self.failures) > _MOST_FAILURES:
            del self.failures[min(self.failures, key=lambda words: self.failures[words].is_a_check)]

    def section(self, frame: Frame, budget: int, turn: int) -> Section:
        gone = [failure for failure in self.failures.values() if not frame.shows(failure.source)]
        gone = [f for f in gone if f.is_a_check or turn - f.source.turn < _OTHER_FAILURES_LAST]
        entries: list[str] = []
        budget -= tokens.estimate(wording.FAILURES) + 30
        for failure in reversed(gone):
            heading = wording.failure(
                quote(_without_cd(failure.command), 160), failure.source.block, turn - failure.source.turn
            )
            # The newest failure may take half of the room, the next half of the rest, and so on.
            lines = within(
                [heading, *failure.lines], budget if failure is gone[0] else max(budget // 2, min(budget, 90))
            )
            budget -= tokens.estimate("\n".join(lines))
            entries[:0] = lines
        text = fence("output", frame.redact("\n".join(entries)), wording.DATA)
        return Section.of("failures", f"{wording.FAILURES}\n{text}" if entries else "")


def _covers(check: tuple[str, ...], earlier: tuple[str, ...]) -> bool:
    """Whether a run stands for an earlier one: it is the same but for its flags, or is not narrowed as that was."""
    own, other = ([word for word in words if not word.startswith("-")] for words in (check, earlier))
    return (
        own[:1] == other[:1]
        and set(own) <= set(other)
        and (len(own) > 1 or not earlier[1:2] or own == other or _is_path(other[1]))
    )


def _is_path(word: str) -> bool:
    return "/" in word or "::" in word


def _telling(text: str, told: list[tuple[int, int, bool]]) -> tuple[str, ...]:
    """Reports before mere words of trouble, each once, in their order. With neither, the output's end."""
    distinct = {
        without_colours(text[start:stop]).strip(): (not is_report, start) for start, stop, is_report in reversed(told)
    }
    best = sorted(distinct, key=distinct.__getitem__)[:_MOST_LINES]
    last = [line for line in without_colours(text[-2000:]).split("\n") if line.strip()][-_LAST_LINES:]
    return tuple(clip(line, _LINE_CHARS) for line in sorted(best, key=lambda line: distinct[line][1]) or last)


def _without_cd(command: str) -> str:
    return command.partition("&&")[2].strip() if command.startswith("cd ") and "&&" in command else command
