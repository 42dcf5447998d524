"""Stems, and the closed classes of English words."""

import re

from doxa.text import fold, stem

# While a message is read, each quotation in it is one character of the private use area, so that no rule can read
# into it. The last of those characters stands for a comma inside a date, which ends no clause.
PRIVATE, KEPT_COMMA = re.compile("[\ue000-\uf8ff]"), "\uf8ff"
_WORD = re.compile(r"[^\W_]+(?:\.[0-9]+)*")


def listed(text: str) -> frozenset[str]:
    return frozenset(text.split())


def either(text: str) -> str:
    """A pattern for any of these phrases, which commas separate. The longest is tried first."""
    phrases = sorted((" ".join(phrase.split()) for phrase in text.split(",")), key=len, reverse=True)
    return f"(?:{'|'.join(phrases)})"


def pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


def is_quotation(text: str) -> bool:
    return bool(PRIVATE.fullmatch(text))


def with_commas(text: str) -> str:
    return text.replace(KEPT_COMMA, ",")


def stems(text: str) -> frozenset[str]:
    """What all ways to write a name have in common: `the port of the db`, `database's port` and `db_port`."""
    words = _WORD.findall(fold(text).replace("'s", ""))
    # In `plan a`, the last word is no article.
    kept = [word for word in words if word not in _JOINERS] + (["a"] if words[1:] and words[-1] == "a" else [])
    return frozenset(stem(_SHORT_FORMS.get(word, word)) for word in kept)


_JOINERS = listed("the a an my our your of for on in at to is user")
_SHORT_FORMS = {
    "database": "db", "repository": "repo", "configuration": "config", "environment": "env", "production": "prod",
    "application": "app", "directory": "dir", "colour": "color", "favourite": "favorite", "hostname": "host",
}  # fmt: skip

DETERMINERS = listed("the a an my our your his her its their this that these those")
PREPOSITIONS = listed(
    """about above across after against along among around as at before behind below between beyond by despite during
    except for from in including inside into like near of off on onto out outside over per since than through
    throughout to towards under until up upon versus via with within without"""
)
# These build a sentence, and so are no part of a name or a value.
FUNCTION_WORDS = (
    DETERMINERS
    | PREPOSITIONS
    | listed(
        """i me you he him she it we us they them there here who whom whose what which where when why how myself
        yourself itself mine yours ours something anything nothing everything someone anyone everyone nobody somebody
        everybody whatever am is are was were be been being do does did have has had will would shall should can could
        might must not no and or but nor so because if unless while whether though although then let's all any some
        each every both either neither few many much more most less least several such other another enough own
        always never often sometimes usually already still just only even ever also too very quite rather pretty
        really almost again now soon later lately yet anyway instead however perhaps maybe please else once well back
        away together somewhere anywhere everywhere"""
    )
)
