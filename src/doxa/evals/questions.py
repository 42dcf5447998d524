"""Runs a benchmark of questions about long conversations: through `context`, and through two plain baselines."""

import gzip
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from doxa.errors import DoxaError
from doxa.evals.harness import Journal
from doxa.search import models
from doxa.search.context import context
from doxa.settings import Settings
from doxa.space import Space, opened
from doxa.text import hashed
from doxa.tokens import within

# Takes a prompt. Returns None where the prompt does not fit the model's window.
Model = Callable[[str], str | None]


class Turn(Struct, frozen=True, kw_only=True):
    speaker: str
    at: datetime
    text: str
    thread: str = "default"


class Question(Struct, frozen=True, kw_only=True):
    text: str
    answer: str
    category: str
    # The texts that a context must hold.
    evidence: tuple[str, ...]
    # Its name in the benchmark, and when it is asked, where the benchmark says so.
    id: str = ""
    at: datetime | None = None


class Conversation(Struct, frozen=True):
    turns: tuple[Turn, ...]
    questions: tuple[Question, ...]


class Benchmark(Struct, frozen=True, kw_only=True):
    categories: tuple[str, ...]
    # For the model, with the fields `context`, `question` and `at`.
    prompt: str
    reply_tokens: int
    # An answer's F1. Without it, answers are left to the benchmark's own judge, and only doxa's are asked for.
    grade: Callable[[str, Question], float] | None = None


class Outcome(Struct, frozen=True, kw_only=True):
    """One question under one system. `key` covers all that the outcome depends on, so a run can resume."""

    key: str
    system: str
    question: str
    category: str
    tokens: int
    recall: float | None
    answer: str | None = None
    f1: float | None = None


class Score(Struct, frozen=True):
    system: str
    category: str
    questions: int
    tokens: int
    evidence_recall: float | None
    answered: int
    f1: float | None


def read_file(path: Path, convert: Callable[[Any], list[Conversation]], name: str, cure: str) -> list[Conversation]:
    """`convert` takes the file's JSON. A file whose name ends in .gz is unpacked first."""
    data = path.read_bytes()
    try:
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
        conversations = convert(msgspec.json.decode(data.decode("utf-8-sig")))
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise DoxaError(f"{path} is not {name}'s data ({cause}). {cure}") from None
    if not any(conversation.questions for conversation in conversations):
        raise DoxaError(f"{path} holds no questions. {cure}")
    return conversations


def run(
    benchmark: Benchmark,
    conversations: Sequence[Conversation],
    settings: Settings,
    budget: int,
    model: Model | None,
    path: Path,
) -> Iterator[list[Outcome]]:
    """The outcomes of each question in turn. Those in the journal at `path` are not worked out again."""
    count, journal = models.counter(settings), Journal(path, Outcome)
    done = {outcome.key: outcome for outcome in journal.outcomes}
    setup = (budget, settings.embeddings, count is models.upper_bound, model and (settings.model_url, settings.model))
    for conversation in conversations:
        with opened(replace(settings, data=":memory:", space="benchmark")) as space:
            lines = [f"[{turn.at:%Y-%m-%d}] {turn.speaker}: {turn.text}" for turn in conversation.turns]
            systems = _systems(space, conversation.turns, lines, budget, count)
            talk, tokens_of = _digest(lines), cache(count)
            for question in conversation.questions:
                keys = {system: _digest(setup, talk, question, system) for system in systems}
                for system, key in keys.items():
                    if key not in done:
                        asked = model if benchmark.grade or system == "doxa" else None
                        text = systems[system](question)
                        outcome = _outcome(benchmark, key, system, question, text, tokens_of(text), asked)
                        done[key] = journal.add(outcome)
                yield [done[key] for key in keys.values()]


def _systems(
    space: Space, turns: Sequence[Turn], lines: list[str], budget: int, count: models.Counter
) -> dict[str, Callable[[Question], str]]:
    """What each system shows a model of one conversation. Nothing is recorded until a question needs it."""
    unrecorded = iter(turns)

    def through_doxa(question: Question) -> str:
        for turn in unrecorded:
            space.archive.record(turn.text, turn.speaker, turn.at, turn.thread)
        space.index.embed_pending()
        return context(space.index, space.beliefs, question.text, budget, question.at)

    newest, whole = "\n".join(within(lines[::-1], budget, count)[::-1]), "\n".join(lines)
    return {"doxa": through_doxa, "truncation": lambda _: newest, "full context": lambda _: whole}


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


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _digest(*parts: object) -> str:
    return hashed(repr(parts).encode(), 12).hex()
