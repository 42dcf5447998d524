"""Stems, the closed classes of English words, and the role of each word in a clause.

Corrections, wishes and the talk around a statement are all read from roles. A role comes from vocabulary.toml, or from
memory: `name` is a word of a slot's name, `held` its present value and `retired` a former one. A `date` is one word,
however it is written. Any `other` word is a value or another subject.
"""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple

from doxa.language import dates
from doxa.text import fold, stem

# While a message is read, each quotation in it is one character of the private use area, so that no rule can read
# into it. The last of those characters stands for a comma inside a date, which ends no clause.
PRIVATE, KEPT_COMMA = re.compile("[\ue000-\uf8ff]"), "\uf8ff"
_WORD = re.compile(r"[^\W_]+(?:\.[0-9]+)*")
_LONGEST_PHRASE = 6
_UNSPACED = ("th", "zh", "ja")
_TOKEN = re.compile(r"[^\s!-/:-@\[-`{-~¡¿«»“”„‘’…—–。、，！？：；।،؟]+")
_ADVERB = re.compile(r"[a-z]{2,}(?:al|ent|ite|ous|ate|ive|est|ing|ed|ur|ar|ct|ck|ad|b|p|ir)e?ly")
_DRAWN_OUT = re.compile(r"([a-z])\1{2,}")  # nooo
# A foreign word this short is taken for an article, a pronoun or a particle. A Korean letter is a whole syllable.
_PARTICLE = re.compile(r"[^\d가-힣]{1,3}")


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


# The roles that steer the talk and leave what a clause says as it is, and those that give it something to say.
ASIDES, CONTENT = listed("filler repair no instead sorry hint again stale"), listed("other date retired")


class Word(NamedTuple):
    """A word, or a phrase that acts as one."""

    text: str
    role: str


def tag(text: str, names: frozenset[str] = frozenset(), known: Mapping[str, str] = {}, code: str = "en") -> list[Word]:
    """`names` are the stems of slots' names, `known` has the role of each folded value, and `code` is the language."""
    words = [Word("", ""), *_phrases(_tokens(text, code), known, code), Word("", "")]
    for place in range(1, len(words) - 1):
        (_, role_before), (word, role), after = words[place - 1 : place + 2]
        if role in ("other", "plain", "source") and _is_in_a_name(word, after, names):
            role = "other" if role_before == "other" and code == "en" else "name"  # the cache port is not the db's
        elif code != "en":
            role = "particle" if role == "other" and code not in _UNSPACED and _PARTICLE.fullmatch(word) else role
        elif (word == "New" and after.text.istitle()) or _is_a_proper_name(words[place - 1], words[place]):
            role = "other"
        elif word.lower() in ("no", "wait") and role_before != "no":
            role = "not" if role_before == "plain" or _can_be_denied(words[place + 1 :]) else role
        elif role == "other" and _ADVERB.fullmatch(word.lower()):
            role = "filler"
        words[place] = Word(word, role)
    return words[1:-1]


def _is_in_a_name(word: str, after: Word, names: frozenset[str]) -> bool:
    if not names or word in FUNCTION_WORDS or not frozenset() < stems(word) <= names:
        return False
    is_a_verb = word.endswith("ing") and after.role == "other" and not stems(after.text) <= names  # hosting events
    return not is_a_verb


def _is_a_proper_name(before: Word, word: Word) -> bool:
    """Where a value is due, a capital makes a name of any word: "I meant Chuck", "it is Acme Cheers"."""
    is_due = before.role in ("is", "to", "meant") or (before.role == "other" and before.text.istitle())
    keeps_its_role = word.role in ("date", "held", "retired", "undo", "back") or word.text.lower() in FUNCTION_WORDS
    return is_due and word.text.istitle() and not keeps_its_role


def _can_be_denied(words: list[Word]) -> bool:
    """As in "no sugar" and "no going back". In "no change it back" a comma is missing."""
    is_an_order = roles(words[1:2]) == {"that"} and words[0].role not in CONTENT
    return words[0].text in ("going", "need") or (words[0].role in CONTENT | {"change", "undo"} and not is_an_order)


def roles(words: Iterable[Word]) -> frozenset[str]:
    return frozenset(word.role for word in words)


def spelled(words: Iterable[Word]) -> str:
    return " ".join(word.text for word in words)


def outline(words: Iterable[Word]) -> str:
    """The roles that bear a clause, for a pattern to match: "oh, the db host has changed to" is `name changed to`."""
    bearing = (word.role for word in words if word.role not in ASIDES | {"plain", "source"})
    return " ".join(role for role, _ in groupby(bearing))


def is_talk(words: Iterable[Word]) -> bool:
    """Whether words bring up nothing of their own, as "small fix" and "the right one" do not."""
    return not roles(words) & CONTENT


@cache
def languages() -> dict[str, dict[str, str]]:
    """Language -> word -> role."""
    table = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text("utf-8"))
    table["en"] = {"plain": " ".join([*FUNCTION_WORDS, table["en"].pop("plain")]), **table["en"]}
    found = {
        code: {word: role for role in lists for word in _plain(lists[role]).split()} for code, lists in table.items()
    }
    telling = {word: role for word, role in found["en"].items() if role not in ("plain", "filler") and word.isalpha()}
    found["en"] = {typo: role for word, role in telling.items() for typo in _typos(word)} | found["en"]
    return found


def _typos(word: str) -> Iterator[str]:
    """With two letters swapped, or one left out of a long word. In a shorter word either often makes another word."""
    for place in range(1, len(word) - 1) if len(word) > 3 else ():
        yield word[:place] + word[place + 1] + word[place] + word[place + 2 :]
        if len(word) > 7:
            yield word[:place] + word[place + 1 :]


def _tokens(text: str, code: str) -> list[str]:
    if code in _UNSPACED:
        longest_first = sorted(languages()[code], key=len, reverse=True)
        return re.findall("|".join([*longest_first, r"[a-z0-9]+|\w"]), _plain(text))
    return text.replace("->", " -> ").split() if code == "en" else _TOKEN.findall(_plain(text))


def _phrases(tokens: list[str], known: Mapping[str, str], code: str) -> Iterator[Word]:
    """At each place, the longest phrase that has a role, or else one word."""
    while tokens:
        phrases = (" ".join(tokens[:length]) for length in range(min(len(tokens), _LONGEST_PHRASE), 0, -1))
        found = (Word(phrase, role) for phrase in phrases if (role := known.get(fold(phrase)) or _role(phrase, code)))
        word = next(found, Word(tokens[0], "other"))
        yield word
        tokens = tokens[len(word.text.split()) :]


def _role(phrase: str, code: str) -> str | None:
    vocabulary = languages()[code]
    if code == "en":
        is_date = dates.is_date(with_commas(phrase)) or dates.is_time(phrase)
        return vocabulary.get(_DRAWN_OUT.sub(r"\1", phrase.lower()).replace(" ", "_"), "date" if is_date else None)
    beginnings = [] if " " in phrase else [f"{phrase[:end]}*" for end in range(min(len(phrase), 20), 0, -1)]
    return next(filter(None, map(vocabulary.get, [phrase.replace(" ", "_"), *beginnings])), None)


def _plain(text: str) -> str:
    """People leave accents out. Marks that are letters in their own script stay."""
    decomposed = unicodedata.normalize("NFKD", text.casefold().replace("ł", "l").replace("ı", "i"))
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f\u064b-\u0655]", "", decomposed))
