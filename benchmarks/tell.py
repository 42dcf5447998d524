"""What `tell` makes of real messages that correct nothing.

python -m benchmarks.tell LONGMEMEVAL.json.gz [TRANSCRIPT…] [--seed N] [--sample N] [--without SEED]…

Each message is told to a fresh memory, straight after one fact that it has nothing to do with.
"""

import gzip
import json
import random
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import click

from doxa import DoxaError, Memory
from doxa.clients.messages import typed
from doxa.memory.imports import read_file

FACTS = [
    "the db host is alpha",
    "the billing service port is 8080",
    "the Atlas project owner is Priya",
    "the gateway deadline is Friday",
    "the newsletter mascot is otter",
]
TURNS = 2000


def user_turns(path: Path, seed: int, without: list[int]) -> list[str]:
    """Those that the seed draws, or else all that none of the seeds in `without` draws."""
    questions = json.loads(gzip.decompress(path.read_bytes()))
    sessions = (session for question in questions for session in question["haystack_sessions"])
    turns = {turn["content"] for session in sessions for turn in session if turn["role"] == "user"}
    ordered = sorted(filter(str.strip, turns))
    drawn = {turn for other in without for turn in random.Random(other).sample(ordered, TURNS)}
    return [turn for turn in ordered if turn not in drawn] if without else random.Random(seed).sample(ordered, TURNS)


def typed_messages(path: Path) -> list[str]:
    messages = (saved.message for branch in read_file(path)[0].branches for saved in branch)
    parts = (part for message in messages if message.role == "user" for part in message.parts if part.kind == "text")
    return list(dict.fromkeys(filter(None, (typed(part.text) for part in parts))))


def tell_each(label: str, messages: list[str]) -> list[tuple[str, str]]:
    """Prints how often the fact was changed, and returns each claim that was made with its message."""
    changed, claims = [], []
    for message, fact in zip(messages, cycle(FACTS)):
        with Memory(":memory:") as memory, suppress(DoxaError):
            (told,) = memory.tell(fact).added
            change = memory.tell(message)
            claims += [(str(claim), message) for claim in change.added]
            if [belief.standing for belief in memory.history(str(told.subject), str(told.relation))] != ["holds"]:
                changed.append(f"  after {fact!r}: {message[:200]!r}")
    print(f"{label}: {len(changed)} of {len(messages)} changed the fact; {len(claims)} claims", *changed, sep="\n")
    return claims


@click.command()
@click.argument("longmemeval", type=Path)
@click.argument("transcripts", type=Path, nargs=-1)
@click.option("--seed", default=0)
@click.option("--sample", default=0, help="Print this many of the claims with their messages, for labelling.")
@click.option("--without", type=int, multiple=True, help="Tell all the turns that these seeds do not draw.")
def main(longmemeval: Path, transcripts: list[Path], seed: int, sample: int, without: list[int]) -> None:
    tell_each("Transcripts", [message for path in transcripts for message in typed_messages(path)])
    claims = tell_each("LongMemEval", user_turns(longmemeval, seed, without))
    for claim, message in random.Random(seed).sample(claims, min(sample, len(claims))):
        print(f"{claim}\t{message!r}")


if __name__ == "__main__":
    main()
