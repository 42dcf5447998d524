"""Damages valid JSON. DOXA_TEST_EXAMPLES sets how long the fuzz tests run."""

import copy
import os

from hypothesis import strategies as st

EXAMPLES = int(os.environ.get("DOXA_TEST_EXAMPLES", "150"))
_JUNK = st.sampled_from(
    [None, True, 0, -1, 1.5, 2**70, "", "x", "\0", [], [None], [[]], ["x"], {}, {"type": "x"}, [{}]]
)


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@st.composite
def mutations(draw, original):
    """A copy with up to three members removed or replaced."""
    value = copy.deepcopy(original)
    for _ in range(draw(st.integers(1, 3))):
        if places := list(_places(value)):
            holder, key = places[draw(st.integers(0, len(places) - 1))]
            if draw(st.booleans()):
                holder[key] = copy.deepcopy(draw(_JUNK))
            else:
                del holder[key]
    return value
