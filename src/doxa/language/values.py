"""What can be a value, and whether two values look alike."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import Literal

from doxa.language import dates
from doxa.language.words import FUNCTION_WORDS, listed, pattern
from doxa.text import fold
from doxa.times import COUNTS

Kind = Literal["date", "time", "email", "address", "version", "number", "code", "name", "description", "word"]

_NUMERAL = rf"(?:[-+$€£#~]?\d[\d,.]*|(?:{'|'.join(COUNTS)}|\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)\b)"
_KINDS: list[tuple[Kind, re.Pattern[str]]] = [
    ("email", pattern(r"\S+@\S+")),
    ("address", pattern(r"\S+://\S*|[~.]?/\S+|\d+(?:\.\d+){3}\S*")),
    ("version", pattern(r"v\d[\w.-]*|\d+\.\d+\.[\w.-]+")),
    ("number", pattern(rf"{_NUMERAL} ?(?P<unit>[%°a-z ]*)")),
    ("code", pattern(r".*(?:\d|\w[_./]\w).*")),
]
_UNITS = {
    "duration": listed("ms millisecond s sec second min minute h hr hour day week month year"),
    "money": listed("$ € £ k usd eur gbp dollar euro pound buck grand"),
    "size": listed("b byte kb mb gb tb kib mib gib"),
}
# One member of a set leaves no doubt that it is meant in the place of another.
_SETS = [
    listed("alpha beta gamma delta epsilon zeta theta kappa lambda sigma omega bravo charlie foxtrot"),
    listed("red orange yellow green blue purple violet pink brown black white grey gray teal"),
    listed("dev development staging prod production"),
    listed("debug info warn warning error trace"),
    listed("low medium high"),
    listed("small medium large"),
    listed("dark light"),
    listed("on off true false enabled disabled"),
]
# These judge, make conversation or give an order, and name nothing.
_REMARKS = listed(
    """wrong right correct incorrect fine good great bad nice ok okay better best worse worst perfect awful terrible
    lovely cool awesome amazing fantastic excellent weird odd strange funny silly stupid important useful handy sure
    unsure unclear obvious same different unchanged outdated obsolete mistake typo mess pain problem idea option joke
    question plenty thing things stuff way bit lot lots couple kind sort one ones point reason sense clue worries
    feeling key vital crucial essential current
    thanks thank thx yes yeah yep nope nah sorry oops wait hmm hi hello hey bye lol haha nevermind done gone agreed
    exactly indeed alright kidding worth fair previous earlier former wow dear man dude mate huh cheers sec moment
    gotcha shit damn lunch brb change correction update value go keep leave stop forget ignore undo revert continue
    proceed carry hold hang come see look check tell give take make try help run fix add remove delete show explain
    read write retry skip cancel commit push start restart finish redo get got forgot need want think know let send
    use put say ask find open close listen"""
)
# How a thing is doing, or what it is like. That is no answer to which host or which port it is.
_ADJECTIVES = listed(
    """broken down up slow fast quick flaky stable unstable ready late early unknown offline online dead alive healthy
    final set busy full empty cheap long short big small large tiny huge high low hard easy simple complex tricky
    difficult risky safe secure clean dirty clear hot cold warm old new dark light bright heavy tight loose strong weak
    wide narrow deep loud quiet happy sad angry hungry fun free public private optional necessary urgent critical normal
    idle bold italic stuck buggy messy ugly neat smart similar consistent concise async manual automatic local live
    fresh tough rough sweet cute brave glad proud honest popular special unique personal formal casual polite rude rare
    common real fake rich poor thick thin soft smooth sharp flat calm wild crazy mad sick tired
    sore wet dry sunny rainy windy cloudy noisy tasty spicy creamy pricey lucky scary spooky friendly plain vague brief
    generic specific explicit dynamic static vertical horizontal instant permanent temporary"""
)
_ADJECTIVE_ENDING = re.compile(r"[a-z]{3,}(?:ing|ed|able|ible|ful|less|ous|ive|ly)")
_MOST_WORDS = 5


def kind_of(value: str) -> Kind:
    if dates.is_date(value):
        return "date"
    if dates.is_time(value):
        return "time"
    if found := next((kind for kind, form in _KINDS if form.fullmatch(value)), None):
        return found
    if not (value.split() or [""])[-1].islower():
        return "name"
    return "description" if _is_adjective(value.split()[-1]) else "word"


def is_value(text: str) -> bool:
    """Whether words are one short noun phrase, a figure or a date, and do not run on into something else."""
    words = text.split()
    if dates.is_date(text) or dates.is_time(text) or text in ("on", "off", "one"):
        return True
    if not 0 < len(words) <= _MOST_WORDS or not any(c.isalnum() or c >= "\ue000" for c in text):
        return False
    # A capital makes a name of a common word, and of the small words between two such: Go, Bank of America.
    is_name = not words[0].islower() and not words[-1].islower() and "I" not in words
    inner = [word for word in words if not (is_name and word in ("of", "and", "the"))]
    is_code = any(text.count(opening) != text.count(closing) for opening, closing in ("()", "[]", "{}"))
    if is_code or (words[0].lower() in FUNCTION_WORDS - {"will"} and words[0].istitle() and len(words) == 1):
        return False
    if FUNCTION_WORDS.intersection(inner) or "I" in words or {"->", "=", "=>"}.intersection(words):
        return False
    if len(words) > 1 and words[0].islower() and words[0].endswith(("ly", "ing")) and not is_in_a_set(words[0]):
        return False
    ends_in_remark = bool({words[-1], words[-1].removesuffix("s")} & _REMARKS) and kind_of(text) != "number"
    return words[0] not in _REMARKS and not ends_in_remark


def is_remark(word: str) -> bool:
    return word.lower() in _REMARKS


def is_in_a_set(value: str) -> bool:
    return any(value in members for members in _SETS)


def look_alike(new: str, olds: Iterable[str]) -> bool:
    """Whether the new value by itself shows that it is meant in the place of one of the old."""
    return any(_look_alike(new, old) for old in olds)


def have_one_shape(new: str, olds: Iterable[str]) -> bool:
    """Both are names, both plain words or both figures. A code stands in for either of the first two."""
    shapes = {(_shape(new), _shape(old)) for old in olds if may_replace(new, [old])}
    is_figure = _family(new) != "text"
    return any(one == other or ("code" in (one, other) and one != "plural" and not is_figure) for one, other in shapes)


def may_replace(new: str, olds: Iterable[str]) -> bool:
    """A figure takes the place of a figure, a date that of a date, and a description that of a description."""
    if kind_of(new) == "description" and not is_in_a_set(new):
        is_passing = new.endswith(("ing", "er"))  # raining, faster
        return not is_passing and any(old.islower() and any(map(_is_adjective, old.split())) for old in olds)
    return any(_family(new) == _family(old) or all(re.search(r"\d", value) for value in (new, old)) for old in olds)


def counts_something_else(new: str, olds: Iterable[str]) -> bool:
    """As "two coffees" does, where the old value is 8080 or 30 seconds."""
    return kind_of(new) == "number" and " " in new and all(_unit(new) != _unit(old) for old in olds)


def _shape(value: str) -> str:
    if (kind := kind_of(value)) in ("word", "description"):
        return "plural" if re.search(r"^[a-z]+[^sui]s$|'s ", value) else "word"
    return _unit(value) if kind == "number" else "path" if "/" in value else "code" if kind == "address" else kind


def _look_alike(new: str, old: str) -> bool:
    kind = kind_of(new)
    if any({fold(new), fold(old)} <= members for members in _SETS):
        return True
    if kind != kind_of(old):
        return False
    if kind == "number":
        # A lone 2 is no answer to 8080.
        is_near = abs(len(new) - len(old)) <= 2
        return (_unit(new) == _unit(old) and (is_near or bool(_unit(new)))) or (is_near and not _unit(new))
    if kind == "code":
        return _skeleton(new) == _skeleton(old)
    if kind in ("name", "word", "description"):
        return SequenceMatcher(None, fold(new), fold(old)).ratio() >= 0.75
    return True


def _family(value: str) -> str:
    return {"date": "date", "time": "number", "number": "number"}.get(kind_of(value), "text")


def _unit(number: str) -> str:
    written = re.sub(r"[\d,.+~ -]", "", number.lower() if re.search(r"\d", number) else number.partition(" ")[2])
    spellings = {written, written.removesuffix("s"), written.rstrip("km")}
    return next((name for name, units in _UNITS.items() if spellings & units), written)


def _skeleton(code: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", code))


def _is_adjective(word: str) -> bool:
    """Also in its comparative: faster, simpler, bigger, easier."""
    root = re.sub(r"(?:er|est)$", "", word)
    plain = {root, f"{root}e", root[:-1], f"{root[:-1]}y"} if root != word else {word}
    return bool(plain & _ADJECTIVES or _ADJECTIVE_ENDING.fullmatch(word))
