"""Auto-recall on real transcripts: does the right block come back, and is nothing added where nothing is needed?

    python -m benchmarks.autorecall TRANSCRIPT... [--seed N]

A transcript is archived message by message. The prompt is taken to hold its newest blocks, up to 16,000 tokens or a
quarter of the transcript. Questions are generated from the text, in model-written templates, so the labels are
model-labelled. A question gives a name, a command or four words of a line, and counts only if at most five blocks
have these on one line: those are the right ones. The messages that need nothing are the transcript's own user
messages, general requests, and questions about a line that the prompt still shows.
"""

import argparse
import functools
import random
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import median

from doxa import tokens
from doxa.archive.growth import keep
from doxa.evals.harness import wilson
from doxa.evals.replay import as_sent
from doxa.memory.imports import read_file
from doxa.records import Block, Thread
from doxa.search import autorecall
from doxa.search.terms import STOP_WORDS
from doxa.settings import Settings
from doxa.space import Space
from doxa.store import blocks, open_database

Detail = tuple[str, ...]

THREAD = "replayed"
BUDGET = 600
MOST_HOLDERS = 5
CHECKPOINTS = 12
QUESTIONS = 12
BY_WORDS = [
    "What did we have earlier about {}?",
    "remind me what it said about {}",
    "There was something on {}. Can you find it?",
    "I need the details on {} once more",
    "which file mentions {}?",
    "hmm, {} - how did that go?",
    "Could you dig up the passage with {}?",
    "wasn't there a note on {}",
    "I've lost track of the {} stuff, what's the story?",
    "any idea where {} popped up",
    "Pull the {} snippet back in, I'd like to double-check it.",
    "Before we move on: can you confirm what we know regarding {}?",
]
BY_NAME = [
    "What was {} again?",
    "where is {} defined?",
    "what does {} do?",
    "Show me the line with {}.",
    "Explain {} to me.",
]
BY_COMMAND = ["What did `{}` print earlier?", "what was the output of `{}`?"]
GENERAL = [
    "Thanks, that looks good.",
    "Please continue.",
    "Now run the tests.",
    "Commit this and push it.",
    "What is the capital of Australia?",
    "Can you explain what a monad is?",
    "Write a haiku about autumn.",
    "Try again.",
    "What should we do next?",
    "Why did you do that?",
    "Add a comment that explains this function.",
    "Who was the first person on the moon?",
]


def question(rng: random.Random, kind: str, block: Block) -> tuple[str, Detail] | None:
    """A question about a block, and the words that a right block has on one line."""
    if kind == "command":
        usable = block.action == "run" and block.kind == "output" and len(block.subject) < 150
        usable = usable and not re.search(r"[`\n]", block.subject)
        return (rng.choice(BY_COMMAND).format(block.subject), (block.subject,)) if usable else None
    line = rng.choice(block.readable.split("\n"))
    if kind == "name":
        names = re.findall(r"\b(?:[a-z]+(?:[A-Z][a-z]+)+|[A-Za-z]+(?:_[A-Za-z]+)+)\b", line)
        return (rng.choice(BY_NAME).format(name := rng.choice(names)), (name,)) if names else None
    words = [word for word in dict.fromkeys(re.findall(r"[A-Za-z]\w{2,}", line)) if word.lower() not in STOP_WORDS]
    if not 5 <= len(words) <= 30:
        return None
    detail = tuple(sorted(rng.sample(words, 4), key=words.index))
    return rng.choice(BY_WORDS).format(" ".join(detail)), detail


@functools.cache
def lowered(block: Block) -> str:
    return block.readable.lower()


def holds(block: Block, detail: Detail) -> bool:
    if block.kind == "output" and (block.subject,) == detail:
        return True
    words, text = [word.lower() for word in detail], lowered(block)
    return all(word in text for word in words) and any(all(w in line for w in words) for line in text.split("\n"))


def trials(path: Path, rng: random.Random, times: list[float]) -> Iterator[tuple[str, bool]]:
    """For each message tried: its kind, and whether the right block came, or else whether anything did."""
    messages = as_sent(read_file(path)[0].branches[-1])
    window = min(16_000, sum(tokens.estimate(part.text) for message in messages for part in message.parts) // 4)
    space = Space(open_database(":memory:"), "default", Settings(embeddings="off"))
    checkpoints = {len(messages) * n // CHECKPOINTS for n in range(CHECKPOINTS // 3, CHECKPOINTS + 1)}
    archived: list[Block] = []
    for end, message in enumerate(messages, 1):
        if message.role != "user" and end not in checkpoints:
            continue
        keep(space.archive, Thread(id=THREAD), messages[:end])
        space.index.catch_up()
        with space.db.read() as tx:
            archived += blocks.after(tx, space.name, len(archived), 1_000_000)
        first, room = len(archived) - 1, window
        while first and (room := room - tokens.estimate(archived[first - 1].text)) > 0:
            first -= 1
        gone = [block for block in archived[:first] if block.speaker != "system"]
        live = [block for block in archived[:first] if block.speaker == "system"] + archived[first:]

        def ask(text: str, live: list[Block] = live) -> set[str]:
            # As in the proxy, the message is archived first. It is rolled back, so trials stay apart.
            with suppress(InterruptedError), space.db.write(space.name):
                own = space.archive.record(text, thread=THREAD)
                start = time.thread_time()
                hits = autorecall.evidence(space.index, text, THREAD, {own, *(block.id for block in live)}, BUDGET)
                times.append(time.thread_time() - start)
                raise InterruptedError
            return {hit.id for hit in hits}

        if message.role == "user" and gone:
            yield "needs nothing: the user's own messages", bool(ask("\n".join(part.text for part in message.parts)))
        if end not in checkpoints or not gone:
            continue
        for text in GENERAL:
            yield "needs nothing: general requests", bool(ask(text))
        for kind, source in (("words", gone), ("name", gone), ("command", gone), ("words", live), ("name", live)):
            made = (question(rng, kind, rng.choice(source)) for _ in range(QUESTIONS * 20))
            usable = (
                (detail, text)
                for detail, text in {detail: text for text, detail in filter(None, made)}.items()
                if (source is live or not any(holds(block, detail) for block in live))
                and sum(holds(block, detail) for block in archived) <= MOST_HOLDERS
            )
            for detail, text in islice(usable, QUESTIONS):
                if source is live:
                    yield "needs nothing: still in the prompt", bool(ask(text))
                else:
                    yield f"left the prompt: by {kind}", bool(ask(text) & {b.id for b in gone if holds(b, detail)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    results, times = defaultdict(list), []
    for path in options.transcripts:
        for kind, outcome in trials(path, random.Random(options.seed), times):
            results[kind].append(outcome)
            results[kind.partition(":")[0] + ": all"].append(outcome)
    print("| Messages | Right block, or anything added | 95% interval |\n|---|---|---|")
    for kind, outcomes in sorted(results.items()):
        low, high = wilson(count := sum(outcomes), len(outcomes))
        print(f"| {kind} | {count} of {len(outcomes)} ({count / len(outcomes):.1%}) | {low:.1%} to {high:.1%} |")
    print(f"\nMedian time: {median(times) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
