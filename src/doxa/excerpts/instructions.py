"""Notices where the user says how they want work done. A guess here only chooses what is quoted. The cues are English.

A rule is stated as one: "never edit generated files". A habit is a way of working that is asked for in passing, such as
"in small commits", and counts once it recurs. Neither says whether to act: "commit and push" holds for its moment.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from doxa.patterns import deferred
from doxa.search.terms import telling_words
from doxa.text import hashed, stem


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


# Words that carry a request, and say nothing of it.
_LIGHT = _stems(
    "please pls ok okay yes yeah yep let lets like want need give put make get sure try maybe also now thanks "
    "anymore longer ever always "
    "take look start continue one thing things stuff something bit really super next us im cool great good"
)
# The everyday acts of an agent, and what it does them to. A request made only of these says whether, and not how.
_PLAIN = _stems(
    "commit pr prs pull request branch main master change changes review fix run rerun test lint linter linting check "
    "add update open create write read remove rebase code issue error comment file repo ci build fail latest current "
    "state implement plan command work address feedback conflict resolve readme docs explain summary summarize show "
    "staged version locally local git bug failure find investigate"
)
# Asking for one of these is leave for that one time.
_GRAVE = _stems(
    "push merge deploy delete drop release publish force reset wipe erase sudo rm destroy ship approve skip "
    "prod production live migration migrate bypass disable ignore overwrite straight directly"
)
# So is the lifting of a safeguard, though it is worded as a denial.
_LIFTS_A_GUARD = deferred(
    r"(?:n['’]?t|not|without|no need to|stop) (?:forget|ask|wait|bother|check|confirm|review|test|worry)"
    r"|--(?:no-|force|yes)",
    re.IGNORECASE,
)
_CLAUSE = deferred(r"(?:[^\n,;.!?]|[.,](?=\w))+?(?=[\n,;!?]|\.(?!\w)| (?:and|then|but) |\Z)")
_SENTENCE = deferred(r"(?:[^\n.!?]|\.(?=\w))+[.!?]*")
_LEAD = r"(?:(?:ok(?:ay)?|yes|yeah|no(?=,)|and|then|but|also|so|now|just|please|maybe|oh|btw)\b[,: ]*)*"
_ASKS = r"(?:(?:can|could|would|will) (?:you|we)|let['’]?s|i(?:['’]d like| want| need) (?:you )?to|(?:you|we) should)\b"
_VERBS = (
    r"(?:do|make|use|keep|run|add|write|put|give|start|split|create|follow|avoid|leave|stick|prefer|work|ask|check|name"
    r"|format|sort|commit|test|review|update|spawn|only|stop|be|reply|answer|explain|document|squash|sign|include"
    r"|don['’]?t|without|with|in)\b"
)
_IS_AN_ORDER = deferred(rf"\s*{_LEAD}(?:{_ASKS}|{_VERBS}(?! (?:you|we|i|they|does|is)\b))", re.IGNORECASE)
_STATES_A_RULE = deferred(
    rf"(?:^|[,:;] ){_LEAD}(?:(?:you|we) (?:should |must )?)?(?:always|never)\b"
    r"(?! (?:mind|seen|been|had|got|gets?|the|a|an|\w{2,}(?<!br)ing|\w+[^e]ed)\b)"
    r"|^no(?= [^,]+, ever\b)|\b(?:anymore|any more)\W*$"
    r"|\b(?:from now on|going forward|in (?:the )?future,|as a rule|in general,|whenever you|(?:every|each) time you"
    r"|(?:don['’]?t|do not) ever|in this (?:repo|project|codebase)\b,? (?:we|use)|our convention|remember (?:to|that)"
    r"|(?:i|we) (?:generally |usually |really )?(?:prefer|dislike|hate)\b|(?:i|we) (?:don['’]?t|do not) like"
    r"|(?:you|we) (?:should|must)(?: not|n['’]t| never)|(?:should|must) always|i(?:['’]ll| will)? handle"
    r"|i told you (?:to|not|never)"
    rf")|^{_LEAD}(?:stop \w+ing|we (?:use|keep|only|don['’]?t use|do not use))\b",
    re.IGNORECASE,
)
# What ties a sentence to its moment.
_OF_THE_MOMENT = deferred(
    r"\b(?:for now|this (?:time|one|pr|branch|case|change|file)|right now|yet|today|option \w|it|that one)\b|://|#\d"
)
_REPORTS_A_FAULT = deferred(r"\b(?:the|a|our) (?:bug|problem|issue)\b|\b(?:work|start|load|run)s? any ?more")
_DENIES = deferred(r"\b(?:no|not|never|stop(?= \w+ing)|without|avoid|dont)\b(?<!^no)|n['’]t\b", re.IGNORECASE)
# Code, quoted lines, a quoted sentence, and all that follows a line which says that something else wrote it.
_PASTED = deferred(
    r"```.*?(?:```|\Z)|^(?:[ \t]{2}|[>|$❯#\[]).*?$|[\"“](?:[^\"”\s]+ ){3}[^\"”]{1,600}[\"”]"
    r"|\b(?:print(?:s|ed)|says|said|wrote|writes|output|logs?|(?:got|getting|get) this|shows)\b[^\n]{0,60}[:?][ ]*\n.*",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_MOST_MESSAGE_CHARS, _MOST_RULE_CHARS, _MOST_HABIT_WORDS = 1500, 240, 5


class Noticed(Struct, frozen=True):
    kind: Literal["rule", "habit"]
    start: int
    stop: int
    # The same for all wordings of one instruction, whether they ask for it or forbid it.
    anchor: str
    is_denial: bool


def notice(message: str) -> Iterator[Noticed]:
    """In a long message the user's words cannot be told from a paste, so only its first and last lines are read."""
    own = _PASTED.sub(lambda pasted: "\n" * len(pasted[0]), message)
    if len(own) > _MOST_MESSAGE_CHARS:
        head, tail = own.find("\n") + 1, own.rstrip().rfind("\n")
        own = own[:head] + "\n" * (tail - head) + own[tail:] if 0 < head <= tail else own[:_MOST_MESSAGE_CHARS]
    for sentence in _SENTENCE.finditer(own):
        text = sentence[0].strip()
        if len(text) > _MOST_RULE_CHARS * 2:
            continue
        if _is_rule(text.lower()):
            # An order that only stands before the rule is no part of it.
            cue = _STATES_A_RULE.search(text)
            skipped = cue.start() if cue and _gives_leave(text[: cue.start()]) else 0
            rule = _SENTENCE.search(own, own.index(text, sentence.start()) + skipped) or sentence
            yield _noticed("rule", rule, sorted(_words(_STATES_A_RULE.sub(" ", rule[0].strip()))))
            continue
        for clause in _CLAUSE.finditer(own, *sentence.span()):
            words = _words(clause[0])
            if len(words) <= _MOST_HABIT_WORDS and _IS_AN_ORDER.match(clause[0]) and not _gives_leave(clause[0]):
                yield from (_noticed("habit", clause, pair) for pair in pairwise(words) if not _PLAIN.issuperset(pair))


def _is_rule(sentence: str) -> bool:
    """It is given in lower case. A reason after the rule may well speak of the moment."""
    cue = _STATES_A_RULE.search(sentence)
    rule = sentence[: cue.end()] + sentence[cue.end() :].lstrip(", ").partition(",")[0] if cue else sentence
    is_of_now = sentence.endswith("?") or _OF_THE_MOMENT.search(rule) or _REPORTS_A_FAULT.search(sentence)
    is_general = not is_of_now and len(sentence) <= _MOST_RULE_CHARS
    return is_general and bool(cue and _words(_STATES_A_RULE.sub(" ", sentence)))


def _gives_leave(clause: str) -> bool:
    return bool(_LIFTS_A_GUARD.search(clause)) or not (_GRAVE.isdisjoint(_words(clause)) or _DENIES.search(clause))


def _words(text: str) -> list[str]:
    stems = (stem(word.lower()) for word in telling_words(_DENIES.sub(" ", text)) if len(word) > 1)
    return [word for word in stems if word not in _LIGHT]


def _noticed(kind: Literal["rule", "habit"], found: re.Match[str], words: list[str] | tuple[str, str]) -> Noticed:
    lead = re.match(rf"[\s,:;*-]*{_LEAD}", found[0], re.IGNORECASE)
    start, anchor = found.start() + (lead.end() if lead else 0), hashed(" ".join(words).encode(), 5)
    return Noticed(kind, start, found.end(), anchor.hex(), bool(_DENIES.search(found[0])))
