"""Ranks the sentences of a reply by how much they settle. A rank only chooses what is quoted.

The cues are English. In other languages a sentence is ranked by its place and its form alone.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from doxa import tokens

_NO_PROSE = re.compile(
    r"^[ \t]*```.*?(?:^[ \t]*```[ \t]*$|\Z)|<proposed_plan>.*?</proposed_plan>", re.DOTALL | re.MULTILINE
)
_SENTENCE = re.compile(
    r"(?:`[^`\n]*`|\b(?:e\.g|i\.e|vs|etc)\.|[^.!?。！？]|[.!?](?![*_\"')]*(?:\s|$)))+[.!?。！？]*[*_\"')]*"
)
_LINK_TO_A_FILE = re.compile(r"\[([^\[\]\n]+)\]\(/[^()\s]+\)")
_LIST_ITEM = re.compile(r"(?:[-*•]|\d+[.)])\s+")
_THE_CAUSE = r"(?:the|a|an|our|your)(?: \w+)? (?:cause|problem|issue|bug|culprit|reason|source|bottleneck|factor)"
_INTENTION = re.compile(
    r"(?:(?:ok(?:ay)?|now|so|next|first|then|also|good|great|perfect|alright|right|and|but|actually|after that)"
    r"\b[,.!: —-]*)*"
    r"(?:let me|let['’]s|i(?:['’]ll| will| need to| should| want to| can also|['’]m (?:going to|now |\w+ing))"
    r"|we (?:need to|should|can now)|if you(?:['’]d)? (?:want|like)|want me|would you"
    r"|(?:now|next) (?:for|to|the|\w+ the)|(?:now|next|also|first),? (?:update|add|fix|wire|create|write|remove|run) "
    r"|i (?:now )?have (?:(?:a|the) (?:\w+ ){0,2}(?:picture|understanding)|(?:everything|all|what) I need)[^:—]*$"
    r"|(?:check|read|look|runn|try|search|open|updat|add|fix|verify|inspect|writ)ing\b"
    r"(?!.* (?:is|was|shows?|fixed)\b))",
    re.IGNORECASE,
)
_REFUTES = re.compile(
    r"\b(?:rul(?:es|ed|e|ing)\b[^.]{0,40}\bout|red herring|dead end|refut|disprov|eliminates|i was wrong|my mistake"
    r"|(?:not|never|nor)(?: be| actually| really)? " + _THE_CAUSE + r"|not (?:caus|matter|help|fix|relat|expl)"
    r"|unrelated|irrelevant|innocent|nothing to do with|no (?:effect|difference)"
    r"|(?:theory|hypothesis|guess) (?:is|was))"
    r"|n['’]t(?: be| actually| really)? (?:" + _THE_CAUSE + r"|caus|matter|help|fix|relat|expl)",
    re.IGNORECASE,
)
_RULES_OUT = re.compile(r"\brule[sd]\b[^.]{0,40}\bout\b")
_CONCLUDES = re.compile(
    r"\b(?:root cause|culprit|bottleneck|found (?:it|the)|confirm(?:s|ed)|turns out|caused by|proves?\b|smoking gun"
    r"|(?:the|real|actual) (?:cause|problem|issue|bug|reason|fix|difference|failure|error)\b|(?:that|this|which) "
    r"(?:means|explains|shows)|(?:that|this)(?:['’]s| is) (?:why|the|what|where|because)|conclu|decided)",
    re.IGNORECASE,
)
_REASONS = re.compile(
    r"\b(?:because|so|therefore|since|due to|means?|only|never|always|already|actually|instead|but|not|no)\b|n['’]t\b",
    re.IGNORECASE,
)
_HEDGES = re.compile(r"\b(?:maybe|perhaps|might|could|would|possibly|if|whether|wonder)\b", re.IGNORECASE)
_SPECIFIC = re.compile(r"[`\d]|\w[_/]\w|[a-z][A-Z]")
_LEAST_CHARS, _MOST_CHARS = 30, 500
_READ_CHARS = 20_000

REFUTATION, CONCLUSION = 3.0, 2.0
# For the first statements of a reply, where a model gives its result.
_OPENING = (1.5, 0.8, 0.4)


class Sentence(Struct, frozen=True, kw_only=True, gc=False):
    text: str
    tokens: int
    weight: float
    # Whether its words say outright that something is so, or is ruled out.
    is_verdict: bool


def ranked(reply: str) -> Iterator[Sentence]:
    """The statements, in order. Questions, intentions, code and tables are none."""
    count = 0
    for text, is_listed in _sentences(reply[:_READ_CHARS]):
        verdict = REFUTATION if _REFUTES.search(text) else CONCLUSION if _CONCLUDES.search(text) else 0
        # "Let me rule out X" settles nothing.
        is_aside = text.rstrip("*_").endswith(("?", "？")) or _INTENTION.match(text)
        if is_aside or len(text) > _MOST_CHARS or (_is_fragment(text) and not verdict):
            continue
        is_hedged = bool(_HEDGES.search(text))
        weight = verdict + (_OPENING[count] if count < len(_OPENING) else 0)
        weight += 0.4 * min(len(_REASONS.findall(text)), 2) + 0.3 * bool(_SPECIFIC.search(text)) + 0.4 * ("**" in text)
        weight -= 0.7 * is_hedged + 0.7 * is_listed + 1.0 * text.rstrip("*").endswith(":")
        count += 1
        plain = text.replace("**", "")
        yield Sentence(
            text=plain, tokens=tokens.estimate(plain), weight=weight, is_verdict=bool(verdict) and not is_hedged
        )


def refutes(sentence: str) -> bool:
    return bool(_REFUTES.search(sentence))


def _is_fragment(text: str) -> bool:
    """An acknowledgement, or a heading without its mark."""
    is_closed = text.rstrip("*_").endswith((".", "!", "。", "！"))
    return len(text.encode()) < (_LEAST_CHARS // 2 if is_closed else _LEAST_CHARS)


def _sentences(reply: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is an item of a list. A very short one, such as "Found it.", joins the next."""
    for line in map(str.strip, _LINK_TO_A_FILE.sub(r"\1", _NO_PROSE.sub("", reply)).split("\n")):
        if line.startswith(("|", "#", ">", "---")):
            continue
        item, short = _LIST_ITEM.match(line), ""
        for sentence in map(str.strip, _SENTENCE.findall(line, item.end() if item else 0)):
            if short and _INTENTION.match(sentence):
                yield short, bool(item)
                short = ""
            short = f"{short} {sentence}".strip()
            if len(short) >= _LEAST_CHARS:
                yield short, bool(item)
                short = ""
        if short:
            yield short, bool(item)


def ruled_out(reasoning: str) -> Iterator[Sentence]:
    """The sentences that say in so many words that something is ruled out."""
    for line in reasoning[:_READ_CHARS].split("\n") if " out" in reasoning else ():
        for sentence in filter(_RULES_OUT.search, _SENTENCE.findall(line) if " out" in line else ()):
            yield from (found for found in ranked(sentence) if found.is_verdict)
