import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doxa import DoxaError, Memory
from doxa.archive.redaction import Redactor
from doxa.archive.tombstones import Tombstones, make_tombstones
from tests.archive.secret_forms import KEYS, NO_SECRETS, SECRETS, as_arguments, is_caught_whole


@pytest.mark.parametrize("wrap", [str, as_arguments])
def test_secret_goes_whole_and_the_text_around_it_stays(wrap):
    assert [case for case in SECRETS if not is_caught_whole(*case, Redactor(), wrap)] == []


@pytest.mark.parametrize("wrap", [str, as_arguments])
def test_text_that_only_names_a_secret_stays_verbatim(wrap):
    assert [text for text in map(wrap, NO_SECRETS) if Redactor()(text) != text] == []


@pytest.mark.parametrize("wrap", [str, as_arguments])
@pytest.mark.parametrize("line", ["DB_<PASSWORD>=§", "db_<pass>word: §\nport: 1", "<API_TOKEN>=<§>", "x://u:§<@>host"])
def test_colour_codes_do_not_hide_a_secret(line, wrap):
    coloured = line.replace("<", "\x1b[01;31m\x1b[K").replace(">", "\x1b[m\x1b[K")

    redacted = Redactor()(wrap(coloured.replace("§", "Xk29vLq7Tz")))

    assert "Xk29vLq7Tz" not in redacted and redacted.count("[redacted ") == 1 and Redactor()(redacted) == redacted


def test_redacting_again_changes_nothing():
    redact = Redactor(True, [r"pin=(?P<secret>\S+)", "secret"])
    once = [redact(f"pin=12 {form.replace('§', secret)}") for form, secret in SECRETS]

    assert [text for text in once if redact(text) != text] == []


_SCRAPS = [
    "password",
    "TOKEN=",
    '"',
    "'",
    "\\",
    "\n",
    ": ",
    "=",
    "Xk29vLq7Tz",
    " ",
    "a://b:",
    "@",
    "mysql -p",
    "é",
    "n",
]
_TEXTS = st.lists(st.sampled_from(_SCRAPS), max_size=9).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(_TEXTS, _TEXTS | st.integers() | st.lists(_TEXTS, max_size=3), max_size=4))
def test_arguments_of_a_call_stay_json(arguments):
    assert isinstance(json.loads(Redactor(True, [r"=\S+"])(json.dumps(arguments))), dict)


def test_password_that_is_a_number_in_json_becomes_a_string():
    assert json.loads(Redactor()('{"password": 48151623, "port": 1}')) == {"password": "[redacted password]", "port": 1}


def test_secret_in_an_older_store_is_not_quoted_and_can_still_be_forgotten(tmp_path):
    with Memory(tmp_path, redact=False) as older:
        block = older.record('The shop has {"password": "Xk29vLq7Tz"}.')
        older.observe("The shop starts with db_password=Xk29vLq7Tz\nThe shop starts with db_password=Zq81mWp3Rr")

    with Memory(tmp_path, embeddings="off") as memory:
        told = [memory.recall(block), memory.recall("shop"), memory.context("shop"), memory.brief()]
        assert all("[redacted password]" in str(text) and "Xk29vLq7Tz" not in str(text) for text in told)
        assert memory.retract("The shop starts with db_password=Zq81mWp3Rr").removed
        assert memory.forget("Xk29vLq7Tz").blocks == [block]

    assert b"Xk29vLq7Tz" not in b"".join(path.read_bytes() for path in tmp_path.iterdir() if path.is_file())


def test_pattern_that_does_not_end_leaves_out_that_text_says_why_and_goes_on(caplog):
    redact = Redactor(True, [r"(a|aa)+@corp", r"(\w+\s?)+@corp"])

    assert redact("a" * 80 + "! ann@corp") == "[redacted text: a redact_pattern took too long on it]"
    assert "(a|aa)+@corp" in caplog.text
    assert redact("Hello! ann@corp") == "Hello! [redacted secret]"
    with pytest.raises(DoxaError, match="repeats"):
        Redactor(True, ["((a{999}){999}){999}"])


def test_users_patterns_apply_even_with_the_well_known_ones_off():
    redact = Redactor(False, [r"pin=(?P<secret>\d+)"])

    assert redact(f"pin=1234 {KEYS[0]}") == f"pin=[redacted secret] {KEYS[0]}"
    with pytest.raises(DoxaError, match="not a regular expression"):
        Redactor(True, ["("])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("abé中 ", min_size=3, max_size=30), st.lists(st.text("abé中 x", max_size=20), max_size=5))
def test_tombstone_finds_exactly_its_text(secret, around):
    text = secret.join(around)

    assert Tombstones(make_tombstones(secret)).scrub(text) == text.replace(secret, "[forgotten]")


def test_secret_goes_though_a_clean_text_had_the_same_bytes():
    redact, text = Redactor(), "GITHUB_TOKEN=ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5\n"

    redact(text.encode().decode("utf-16-le"))

    assert "aB3d" not in redact(text)
