"""Runs a benchmark of questions about long conversations: through `context`, and through two plain baselines."""

import gzip
import hashlib
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec

from doxa.search import models
from doxa.search.context import context
from doxa.settings import Settings
from doxa.space import Space, opened

# Takes a prompt. Returns None where the prompt does not fit the model's window.
Model = Callable[[str], str | None]


@dataclass(frozen=True, kw_only=True)
class Turn:
    speaker: str
    at: datetime
    text: str
    thread: str = "default"


@dataclass(frozen=True, kw_only=True)
class Question:
    text: str
    answer: str
    category: str
    # The texts that a context must hold.
    evidence: tuple[str, ...]
    # Its name in the benchmark, and when it is asked, where the benchmark says so.
    id: str = ""
    at: datetime | None = None


@dataclass(frozen=True)
class Conversation:
    turns: tuple[Turn, ...]
    questions: tuple[Question, ...]


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    categories: tuple[str, ...]
    # For the model, with the fields `context`, `question` and `at`.
    prompt: str
    reply_tokens: int
    # An answer's F1. Without it, answers are left to the benchmark's own judge, and only doxa's are asked for.
    grade: Callable[[str, Question], float] | None = None


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    """One question under one system. `key` covers all that the outcome depends on, so a run can resume."""

    key: str
    system: str
    question: str
    category: str
    tokens: int
    recall: float | None
    answer: str | None = None
    f1: float | None = None


class Score(msgspec.Struct, frozen=True):
    system: str
    category: str
    questions: int
    tokens: int
    evidence_recall: float | None
    answered: int
    f1: float | None


def read_json(path: Path) -> Any:
    """A file whose name ends in .gz is unpacked first. A file that cannot be read so raises a ValueError."""
    data = path.read_bytes()
    try:
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"it cannot be unpacked: {error}") from None
    return msgspec.json.decode(data.decode("utf-8-sig"))


def run(
    benchmark: Benchmark,
    conversations: Sequence[Conversation],
    settings: Settings,
    budget: int,
    model: Model | None,
    journal: Path,
) -> Iterator[list[Outcome]]:
    """The outcomes of each question in turn. Those in the journal are not worked out again."""
    count = models.counter(settings)
    done = _read_journal(journal)
    setup = (budget, settings.embeddings, count is models.upper_bound, model and (settings.model_url, settings.model))
    with journal.open("ab", buffering=0) as out:
        for conversation in conversations:
            lines = [f"[{turn.at:%Y-%m-%d}] {turn.speaker}: {turn.text}" for turn in conversation.turns]
            talk = _digest(lines)
            with opened(replace(settings, data=":memory:", space="benchmark")) as space:
                systems = _Systems(space, conversation.turns, lines, budget, count)
                for question in conversation.questions:
                    keys = {system: _digest(setup, talk, question, system) for system in _Systems.NAMES}
                    for system, key in keys.items():
                        if key not in done:
                            asked = model if benchmark.grade or system == "doxa" else None
                            shown = systems.context(system, question)
                            done[key] = _outcome(benchmark, key, system, question, *shown, asked)
                            out.write(b"\n" + msgspec.json.encode(done[key]))
                    yield [done[key] for key in keys.values()]


class _Systems:
    """What each system shows a model of one conversation. Nothing is recorded until a question needs it."""

    NAMES = ("doxa", "truncation", "full context")

    def __init__(
        self, space: Space, turns: Sequence[Turn], lines: list[str], budget: int, count: models.Counter
    ) -> None:
        self._space, self._unrecorded, self._lines, self._budget, self._count = space, turns, lines, budget, count
        self._baselines: dict[str, tuple[str, int]] = {}

    def context(self, system: str, question: Question) -> tuple[str, int]:
        """The text, and its tokens."""
        if system == "doxa":
            for turn in self._unrecorded:
                self._space.archive.record(turn.text, turn.speaker, turn.at, turn.thread)
            self._unrecorded = ()
            self._space.index.embed_pending()
            text = context(self._space.index, self._space.beliefs, question.text, self._budget, question.at)
            return text, self._count(text)
        if system not in self._baselines:
            text = _newest(self._lines, self._budget, self._count) if system == "truncation" else "\n".join(self._lines)
            self._baselines[system] = text, self._count(text)
        return self._baselines[system]


def summarise(benchmark: Benchmark, outcomes: Sequence[Outcome]) -> list[Score]:
    groups: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.system, outcome.category].append(outcome)
        groups[outcome.system, "all"].append(outcome)
    categories = dict.fromkeys((*benchmark.categories, *(outcome.category for outcome in outcomes), "all"))
    scores = []
    for system in dict.fromkeys(outcome.system for outcome in outcomes):
        for category in categories:
            if group := groups[system, category]:
                recalls = [outcome.recall for outcome in group if outcome.recall is not None]
                f1s = [outcome.f1 for outcome in group if outcome.f1 is not None]
                tokens = round(fmean(outcome.tokens for outcome in group))
                answered = sum(outcome.answer is not None for outcome in group)
                scores.append(Score(system, category, len(group), tokens, _mean(recalls), answered, _mean(f1s)))
    return scores


def _outcome(
    benchmark: Benchmark, key: str, system: str, question: Question, text: str, tokens: int, model: Model | None
) -> Outcome:
    answer = model(benchmark.prompt.format(context=text, question=question.text, at=question.at)) if model else None
    return Outcome(
        key=key,
        system=system,
        question=question.id,
        category=question.category,
        tokens=tokens,
        recall=_mean([wanted in text for wanted in question.evidence]),
        answer=answer,
        f1=benchmark.grade(answer, question) if benchmark.grade and answer is not None else None,
    )


def _newest(lines: list[str], budget: int, count: models.Counter) -> str:
    first = len(lines)
    while first and (budget := budget - count(lines[first - 1]) - 1) >= 0:
        first -= 1
    return "\n".join(lines[first:])


def _read_journal(path: Path) -> dict[str, Outcome]:
    done = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(msgspec.DecodeError):  # a line that an interruption tore
            outcome = msgspec.json.decode(line, type=Outcome)
            done[outcome.key] = outcome
    return done


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()
