import random

import pytest

from doxa.search import models
from doxa.settings import Settings


def test_the_bound_is_never_below_the_true_count():
    exact = models.counter(Settings(embeddings=""))
    if exact is models.upper_bound:
        pytest.skip("needs the embeddings extra and GPT-2's tokenizer")
    assert [word for word in models.SINGLE_TOKENS if exact(" " + word) != 1] == []
    rng = random.Random(0)
    pieces = [*sorted(models.SINGLE_TOKENS)[::9], *"      \n\t'.9_QZXjqé東😀\u0301\x1c", "'s", "<|endoftext|>"]
    for _ in range(5000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        assert models.upper_bound(text) >= exact(text), text
