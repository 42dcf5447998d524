"""LoCoMo (Maharana et al., 2024): questions about long conversations, each labelled with the turns that answer it."""

import re
import string
from collections import Counter
from datetime import datetime
from pathlib import Path
from statistics import fmean

import msgspec
import Stemmer

from doxa.evals.questions import Benchmark, Conversation, Question, Turn, read_file

# The fifth category has questions without an answer, and so without evidence to recall.
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
_PROMPT = (
    "{context}\n\nAnswer from the conversation above, in a few words. "
    "Give a time as a date, worked out from the date of the message.\nQuestion: {question}\nShort answer:"
)
_CURE = "Give locomo10.json of snap-research/locomo."
_TURN_ID = re.compile(r"D:?(\d+):(\d+)")


def load(path: Path) -> list[Conversation]:
    return read_file(
        path, lambda samples: [_conversation(s["conversation"], s["qa"]) for s in samples], "LoCoMo", _CURE
    )


def answer_f1(answer: str, question: Question) -> float:
    """F1 over stemmed words. A multi-hop answer is a list, and an open-domain one ends at its first semicolon."""
    if question.category == "multi-hop":
        return fmean(max(_f1(part, gold) for part in answer.split(",")) for gold in question.answer.split(","))
    return _f1(answer, question.answer.partition(";")[0] if question.category == "open-domain" else question.answer)


BENCHMARK = Benchmark(categories=tuple(CATEGORIES.values()), prompt=_PROMPT, reply_tokens=64, grade=answer_f1)


def _conversation(sessions: dict[str, object], questions: list[dict[str, object]]) -> Conversation:
    turns: dict[tuple[int, ...], Turn] = {}
    for number in sorted(int(name[8:]) for name in sessions if re.fullmatch(r"session_\d+", name)):
        at = datetime.strptime(str(sessions[f"session_{number}_date_time"]), "%I:%M %p on %d %B, %Y")
        for place, turn in enumerate(msgspec.convert(sessions[f"session_{number}"], list[dict[str, object]]), 1):
            caption = f" [image: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            label = next(iter(_turn_ids(turn["dia_id"])), (number, place))
            turns[label] = Turn(speaker=str(turn["speaker"]), at=at, text=f"{turn['text']}{caption}")
    asked = [
        Question(
            text=str(question["question"]),
            answer=str(question["answer"]),
            category=CATEGORIES[int(str(question["category"]))],
            evidence=tuple(turns[label].text for label in _turn_ids(question.get("evidence")) if label in turns),
        )
        for question in questions
        if question["category"] in CATEGORIES
    ]
    return Conversation(tuple(turns.values()), tuple(asked))


def _turn_ids(labels: object) -> list[tuple[int, ...]]:
    """A few of the labels are irregular, such as "D8:6; D9:17" in one string."""
    return list(dict.fromkeys(tuple(map(int, found)) for found in _TURN_ID.findall(str(labels))))


def _f1(answer: str, gold: str) -> float:
    given, wanted = _words(answer), _words(gold)
    return 2 * (given & wanted).total() / ((given.total() + wanted.total()) or 1)


def _words(text: str) -> Counter[str]:
    words = text.lower().translate(str.maketrans("", "", string.punctuation)).split()
    return Counter(Stemmer.Stemmer("porter").stemWords([w for w in words if w not in ("a", "an", "the", "and")]))
