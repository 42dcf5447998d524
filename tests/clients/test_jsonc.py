"""A change to JSON with comments gives the wanted value, and touches nothing else."""

import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doxa.clients import jsonc

TEXTS = st.sampled_from(["a", "b", "", "//", "/*", "*/", '"', "\\", ",]", "é"])
VALUES = st.recursive(
    st.none() | st.integers(2, 4) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)
DOCUMENTS = st.dictionaries(TEXTS, VALUES, max_size=4)
GAPS = st.lists(st.sampled_from(["", " ", "\n  ", ' // <#> "*/,]\n', "/* <#> // \n} */", "/*<#>*/"]), min_size=1)


def written(value, gaps, comma):
    """With a gap around each token. Each comment has a number of its own."""
    numbered = (gap.replace("#", str(number)) for number, gap in enumerate(itertools.cycle(gaps)))

    def write(value):
        if isinstance(value, dict):
            brackets, items = "{}", [f"{write(key)}:{write(inner)}" for key, inner in value.items()]
        elif isinstance(value, list):
            brackets, items = "[]", list(map(write, value))
        else:
            return next(numbered) + json.dumps(value) + next(numbered)
        inside = ",".join(items) + comma * bool(items) + next(numbered)
        return next(numbered) + brackets[0] + inside + brackets[1] + next(numbered)

    return write(value)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(DOCUMENTS, DOCUMENTS, GAPS, st.sampled_from(["", ","]))
def test_any_change_gives_the_new_value_and_keeps_the_comments_in_order(old, new, gaps, comma):
    text = written(old, gaps, comma)

    changed = jsonc.rewritten(text, new)

    assert (jsonc.loads(text), jsonc.loads(changed)) == (old, new)
    assert re.findall(r"<\d+>", changed) == re.findall(r"<\d+>", text)
    if not comma and "<" not in text:
        assert json.loads(changed) == new


@pytest.mark.parametrize(
    ("text", "longer"),
    [
        ('{"a": [1e400]}', '{"a": [1e400, {"b": 2}]}'),
        ('{"a": [1.0,]}', '{"a": [1.0, {"b": 2},]}'),
        ('{\n\t"a": [\n\t\t1 // One.\n\t]\n}', '{\n\t"a": [\n\t\t1, // One.\n\t\t{\n\t\t\t"b": 2\n\t\t}\n\t]\n}'),
    ],
)
def test_addition_follows_the_style_around_it_and_leaves_no_trace(text, longer):
    old = jsonc.loads(text)

    assert jsonc.rewritten(text, {"a": [*old["a"], {"b": 2}]}) == longer
    assert jsonc.rewritten(longer, old) == text
