"""LongMemEval (Wu et al., 2025): each question has a history of its own, of dated sessions with an assistant."""

import re
from collections.abc import Iterable
from datetime import datetime, time
from operator import itemgetter
from pathlib import Path

import msgspec
from msgspec import Struct, convert

from doxa.evals.questions import Benchmark, Conversation, Outcome, Question, Turn, read_file
from doxa.text import SENTENCE_END

BENCHMARK = Benchmark(
    categories=(
        "single-session-user",
        "single-session-assistant",
        "single-session-preference",
        "multi-session",
        "temporal-reasoning",
        "knowledge-update",
    ),
    prompt="{context}\n\nThe above is from your earlier conversations with the user. Today is {at:%A, %Y-%m-%d}. "
    "Answer the user briefly from it, or say that it does not tell.\nUser: {question}\nAnswer:",
    reply_tokens=256,
)
_CURE = "Give a file of xiaowu0162/LongMemEval, such as longmemeval_s_cleaned.json."
# As in "2023/05/20 (Sat) 02:21".
_DATE = re.compile(r"(\d{4})[/-](\d\d?)[/-](\d\d?)(?:\D+(\d\d?):(\d\d))?")


class _Message(Struct):
    role: str
    content: str
    has_answer: bool = False


class _Instance(Struct):
    question_id: str
    question_type: str
    question: str
    question_date: str
    answer: str | int | float
    haystack_dates: list[str]
    haystack_sessions: list[list[_Message]]


def load(path: Path) -> list[Conversation]:
    return read_file(path, lambda data: [*map(_conversation, convert(data, list[_Instance]))], "LongMemEval", _CURE)


def hypotheses(outcomes: Iterable[Outcome]) -> bytes:
    """doxa's answers, as the benchmark's `evaluate_qa.py` reads them. One that is missing is empty, and so wrong."""
    own = (outcome for outcome in outcomes if outcome.system == "doxa")
    return msgspec.json.Encoder().encode_lines({"question_id": o.question, "hypothesis": o.answer or ""} for o in own)


def _conversation(instance: _Instance) -> Conversation:
    if not instance.question.strip():
        raise ValueError(f"question {instance.question_id} is empty")
    if len(instance.haystack_dates) != len(instance.haystack_sessions):
        raise ValueError(f"question {instance.question_id} does not have one date for each session")
    sessions = sorted(
        zip(map(_date, instance.haystack_dates), instance.haystack_sessions, strict=True), key=itemgetter(0)
    )
    turns = [
        Turn(speaker=message.role, at=at, text=message.content, thread=f"session {number}")
        for number, (at, session) in enumerate(sessions, 1)
        for message in session
        if message.content.strip()
    ]
    asked = f"{instance.question} {instance.answer}"
    question = Question(
        id=instance.question_id,
        text=instance.question,
        answer=str(instance.answer),
        category=instance.question_type,
        evidence=tuple(_key_sentence(m.content, asked) for _, session in sessions for m in session if m.has_answer),
        # Some sessions of the question's own day have a later hour than it.
        at=datetime.combine(_date(instance.question_date), time(23, 59, 59)),
    )
    return Conversation(tuple(turns), (question,))


def _date(text: str) -> datetime:
    if not (found := _DATE.match(text.strip())):
        raise ValueError(f"{text!r:.40} is no date like 2023/05/20 (Sat) 02:21")
    year, month, day, hour, minute = map(int, found.groups("0"))
    return datetime(year, month, day, hour, minute)


def _key_sentence(text: str, asked: str) -> str:
    """The sentence that shares most words with a question and its answer."""
    wanted = _words(asked)
    return max(map(str.strip, SENTENCE_END.split(text)), key=lambda s: (len(_words(s) & wanted), bool(s)))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
