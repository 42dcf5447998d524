"""Claims that are plain sentences. One is kept as `SENTENCE --sentence--> holds`, and so is a claim like any."""

import json
import re

from doxa.datalog.values import Row

RELATION, VALUE = "sentence", "holds"

_CODE = re.compile(r"`[^`]*`")
_DASH = "[-–—−]"
_MISTYPED_TRIPLE = re.compile(
    r"-->|--[\w\[\].]+--"
    # A dash that opens a relation, and an arrow after it.
    rf"|\s(?:{_DASH}{{2,3}} ?|{_DASH})[^\s>]{{1,60}}(?: [^\s>]{{1,60}}){{0,3}}?(?: ?(?:{_DASH}|=){{1,3}}>|>| ?→)"
    # Nothing but two or three parts, with such a mark between.
    r"|\A\S+ (?:--\w+|[-=]>|→) \S+(?: (?:[-=]>|→) \S+)?\Z"
)
_FACT = re.compile(r"!?\w+\([^()]*\)?\.?")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{3}")
# `c12`, alone or with its claim's text as a reply shows it.
SHORT_ID = re.compile(r"(?:.*\s)?\[c([0-9]{1,12})\]\.?|#?c([0-9]{1,12})(?:[:.](?:\s.*)?)?", re.IGNORECASE)


def is_sentence(triple: Row) -> bool:
    return triple[1:] == (RELATION, VALUE) and isinstance(triple[0], str)


def reads_as_one(line: str) -> bool:
    """Whether a line is words, and no attempt at a triple or a fact."""
    has_words = len(line.split()) > 1 or bool(_UNSPACED.search(line))
    is_fact = _FACT.fullmatch(line)
    is_triple = _MISTYPED_TRIPLE.search(_CODE.sub("code", line))
    return has_words and any(map(str.isalpha, line)) and not (is_fact or is_triple or "\n" in line)


def spell(sentence: str) -> str:
    """As it was written, or in quotation marks where it would not read back."""
    is_marked = sentence.startswith(('"', "- ", "* ")) or SHORT_ID.fullmatch(sentence)
    is_plain = reads_as_one(sentence) and sentence == sentence.strip() and not is_marked
    return sentence if is_plain else json.dumps(sentence, ensure_ascii=False)


def spellings(sentence: str) -> list[str]:
    """With its full stop and without: both are one claim."""
    bare = sentence.rstrip(".!。")
    return [sentence, bare, bare + ".", bare + "。", bare + "!"]
