import argparse
import inspect
import json
import random

import pytest

from doxa import tokens
from tests.rig.stories import prose
from tests.rig.strictness import count_text

chance = random.Random(0)
SAMPLES = {
    "code": inspect.getsource(argparse)[:20_000],
    "english": argparse.__doc__,
    "words": prose(2000),
    "hex": json.dumps({chance.randbytes(4).hex(): chance.randbytes(4).hex() for _ in range(200)}),
    "brackets": "[" * 5000,
    "numbers": "\n".join(f"{n},{chance.random():.4f}" for n in range(500)),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_estimate_is_near_gpt2s_count(kind):
    assert 0.85 <= tokens.estimate(SAMPLES[kind]) / count_text(SAMPLES[kind]) <= 1.25


def test_head_is_the_longest_start_that_fits():
    end = tokens.head(SAMPLES["code"], 500)

    assert tokens.estimate(SAMPLES["code"][:end]) <= 500 < tokens.estimate(SAMPLES["code"][: end + 1])
