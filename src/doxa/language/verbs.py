"""The verbs that state a relation."""

import re
from collections.abc import Iterator

from doxa.language.words import FUNCTION_WORDS, either, listed, pattern

# Relation -> the verbs that state it.
_ONE_VALUE = {
    "lives_in": "lives? (?:in|at|on), living in, resides? in, based in, settled in, (?:moved|relocated) to",
    "works_at": "works? (?:at|for), working (?:at|for), employed (?:at|by), joined(?! (?:an?|the) ), started at, "
    "(?:got|took|started) a (?:new )?job (?:at|with)",
    "works_as": "works? as, working as",
    "works_in": "works? in",
    "reports_to": "reports? to, reporting to",
    "studies_at": "stud(?:y|ies) at, studying at",
    "comes_from": "comes? from",
    "born_in": "born in",
    "birthday": "born on",
    "married_to": "married to",
    "name": "called, named, goes by, go by",
    "runs_on": "runs? (?:on|in|at), running (?:on|in|at), hosted (?:on|in|at), deployed "
    "(?:on|in|to|at), listens? on, listening on, sits? (?:on|in|at)",
    "points_to": "points? (?:to|at), pointing (?:to|at), resolves? to, redirects? to",
    "location": "located (?:in|at), stored (?:in|at|on), kept in, parked (?:in|at|on), "
    "takes? place (?:in|at), held (?:in|at)",
    "date": "scheduled (?:for|on), planned for, happens? on, takes? place on, falls? on",
    "due": "due(?: on| by| at)?",
    "starts": "starts?(?: on| at)?, begins?(?: on| at)?",
    "ends": "ends?(?: on| at| after)?, expires?(?: on| at| after)?, closes? (?:on|at)",
    "leaves": "leaves (?:on|at), departs?(?: on| at)?",
    "arrives": "arrives?(?: on| at)?",
    "costs": "costs?",
    "weighs": "weighs?",
    "owner": "owned by, belongs? to",
    "assignee": "assigned to",
    "manager": "managed by, led by, run by",
    "maintainer": "maintained by",
    "language": "written in",
    "default": "defaults? to",
    "cause": "caused by",
}
_MANY_VALUES = {
    "owns": "owns?",
    "prefers": "prefers?",
    "studies": "stud(?:y|ies), studying",
    "drives": "drives?",
    "likes": "likes?, loves?, enjoys?",
    "dislikes": "dislikes?, hates?",
    "uses": "uses?, using",
    "has": "has got, have got, has, have",
    "speaks": "speaks?",
    "plays": "plays?",
    "knows": "knows",
    "teaches": "teach(?:es)?",
    "manages": "manages?, managing, leads?, leading, runs(?! (?:on|in|at|every|from|until|after)\\b)",
    "maintains": "maintains?, maintaining",
    "works_on": "works? on, working on",
    "depends_on": "depends? on, requires?, relies on",
    "calls": "calls",
    "supports": "supports",
    "contains": "contains?, includes",
    "allergic_to": "allergic to",
}
_RELATIONS = {relation: pattern(either(verbs)) for relation, verbs in (_ONE_VALUE | _MANY_VALUES).items()}
ANY_VERB = either(", ".join((_ONE_VALUE | _MANY_VALUES).values()))

# These tell how things are or are usually done, and give their own name to the relation: `ships_from`.
_HABITS = listed(
    """accept allow answer attend authenticate bank bill bind board build buy charge close collect commute compile
    connect cook cover deliver deploy dock drink earn eat emit employ encrypt expect expire export feed finish fire
    fly go handle hold host import keep land last launch listen live log measure meet offer open output park pay
    practice practise print produce publish read refresh release renew rent report require reset restart retry return
    ride rotate run save seat sell send serve ship shop sit sleep stay store stream swim sync take target track
    train travel trigger wake wear write"""
)
_PREPOSITION = "on|at|in|to|from|with|by|after|every|via|under|through|until"
_HABIT = pattern(
    rf"(?:(?:the |my |our |its |their )?(?P<object>[a-z]+(?: [a-z]+)??) )??(?P<link>{_PREPOSITION}) (?P<value>.+)"
)
# A verb's object may be any of many, but what it counts or puts out is one thing.
_ONE_OBJECT = listed("charge earn expect last measure output return seat target")
LISTED, MANY_VALUED = frozenset(_RELATIONS), frozenset(_MANY_VALUES)
# One subject at a time does these to a thing, so a correction may replace the subject.
HANDED_OVER = listed("owns manages maintains")


def relation_of(verb: str) -> str:
    return next(relation for relation, verbs in _RELATIONS.items() if verbs.fullmatch(verb))


def habits(text: str) -> Iterator[tuple[str, str, str]]:
    """The subject, relation and value of "the club meets on Mondays" or "we store logs in S3"."""
    words = text.split()
    for place, word in enumerate(words[1:-1], 1):
        subject = " ".join(w for w in words[:place] if w not in ("now", "usually", "always", "actually", "still"))
        verb = word if word in _HABITS else _SINGULAR.get(word)
        if not verb or not agrees(subject, word):
            continue
        rest = " ".join(words[place + 1 :])
        if found := _HABIT.fullmatch(rest):
            thing = (found["object"] or "").split()
            if FUNCTION_WORDS.isdisjoint(thing) or (verb, thing) == ("go", ["out"]):
                yield subject, "_".join([_singular(verb), *thing, found["link"]]).lower(), found["value"]
        elif verb in _ONE_OBJECT or re.match(r"[$€£]?\d", rest):
            yield subject, _singular(verb), rest


def agrees(subject: str, verb: str) -> bool:
    """Where it does not agree with what precedes it, as in "the build log" or "always use", a word is no verb of it."""
    is_plural = re.fullmatch(r"i|we|they|(?:the|my|our) .*[^s']s", subject, re.IGNORECASE)
    return bool(is_plural) != verb.endswith("s") or verb.endswith(("ss", "ed", "got", "took"))


def _singular(verb: str) -> str:
    return re.sub(r"(?<![aeiou])y$", "ie", re.sub(r"(?:s|sh|ch|x|o)$", r"\g<0>e", verb)) + "s"


_SINGULAR = {_singular(verb): verb for verb in _HABITS}
