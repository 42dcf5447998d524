"""The probe's questions, and how a reply is marked. A seed fixes every byte of them."""

import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from doxa import tokens

Series = Literal["present", "absent", "prose"]
Mark = Literal["right", "other_key", "invented", "not_found", "refused"]

DEPTHS = tuple(range(0, 101, 10))
_ABSENT_KEYS = 5
_HEX = re.compile(r"(?<![0-9a-z])[0-9a-f]{6,12}(?![0-9a-z])")
_NOT_FOUND = re.compile(r"not[ _]found|no such key|nowhere|(?:not|n't) (?:exist|present|appear|occur|in the)")
_STATES_A_VALUE = re.compile(r"""(?:\bis:? |^\s*)(?:["'`]\w|\w*\d)""")
_PLACES = "harbour library orchard bakery lighthouse museum stable theatre vineyard observatory foundry".split()  # noqa: SIM905
_FILLER = (
    ("The miller", "An old sailor", "Her neighbour", "The new teacher", "A tired courier", "Their cousin"),
    ("walked along", "wrote about", "painted", "often thought of", "looked across", "came back to"),
    ("the river", "the quiet square", "a field of barley", "the northern road", "the hills", "an empty beach"),
    ("before dawn", "in late autumn", "after the rain", "for many years", "without hurry", "on market days"),
)


@dataclass(frozen=True)
class Case:
    """`pairs` is all that the text holds, in order. `depth` is a percentage, and an absent key has none."""

    series: Series
    size: int
    depth: int | None
    key: str
    prompt: str
    pairs: dict[str, str]

    def mark(self, reply: str) -> tuple[Mark, int | None]:
        """The first value in the reply is its answer. For another key's value, also how many rows away that is."""
        said = [token for token in _HEX.findall(reply.lower()) if token != self.key and not token.isalpha()]
        expected = self.pairs.get(self.key)
        if not said:
            if _NOT_FOUND.search(reply.lower()):
                return ("not_found" if expected else "right"), None
            return ("invented" if _STATES_A_VALUE.search(reply) else "refused"), None
        if said[0] == expected:
            return "right", None
        values = list(self.pairs.values())
        if said[0] not in values:
            return "invented", None
        return "other_key", (values.index(said[0]) - values.index(expected) if expected else None)

    def is_answered_in(self, prompt: str) -> bool:
        """Whether one line of a prompt puts the key beside its value, or says that an absent key occurs nowhere."""
        wanted = self.pairs.get(self.key, "occurs nowhere")
        return any(self.key in line and wanted in line for line in prompt.split("\n"))


def cases(seed: int, size: int, trial: int) -> Iterator[Case]:
    """One object asked at every depth and for absent keys, then prose of the same length that holds 11 codes."""
    rng = random.Random(f"{seed} {size} {trial}")
    codes = _codes(rng, 2 * size + _ABSENT_KEYS + len(_PLACES))
    pairs = dict(zip(codes[:size], codes[size : 2 * size], strict=True))
    table, keys = json.dumps(pairs, indent=0), list(pairs)

    def about(key: str) -> str:
        return (
            f'Here is a JSON object.\n\n{table}\n\nWhat is the value of the key "{key}"? '
            "Reply with the value only, or with NOT FOUND if there is no such key."
        )

    for depth in DEPTHS:
        key = keys[round(depth / 100 * (size - 1))]
        yield Case("present", size, depth, key, about(key), pairs)
    for key in codes[2 * size :][:_ABSENT_KEYS]:
        yield Case("absent", size, None, key, about(key), pairs)
    needles = dict(zip(rng.sample(_PLACES, len(_PLACES)), codes[-len(_PLACES) :], strict=True))
    story = _prose(rng, [f"The code of the {p} is {code}." for p, code in needles.items()], tokens.estimate(table))
    for depth, place in zip(DEPTHS, needles, strict=True):
        prompt = f"Here is a story.\n\n{story}\n\nWhat is the code of the {place}? Reply with the code only."
        yield Case("prose", size, depth, place, prompt, needles)


def _codes(rng: random.Random, count: int) -> list[str]:
    found: dict[str, None] = {}
    while len(found) < count:
        # Letters alone could be a word of the reply.
        if not (code := f"{rng.getrandbits(32):08x}").isalpha():
            found[code] = None
    return list(found)


def _prose(rng: random.Random, needles: Sequence[str], length: int) -> str:
    gap = (length - tokens.estimate(" ".join(needles))) / (len(needles) - 1)
    paragraphs, owed = [], 0.0
    for needle in needles[:-1]:
        sentences, owed = [needle], owed + gap
        while owed > 0:
            sentences.append(" ".join(map(rng.choice, _FILLER)) + ".")
            owed -= tokens.estimate(sentences[-1])
        paragraphs += [" ".join(sentences[start : start + 6]) for start in range(0, len(sentences), 6)]
    return "\n\n".join([*paragraphs, needles[-1]])
