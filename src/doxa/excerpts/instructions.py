"""Notices where the user says how they want work done. A guess here only chooses what is quoted. The cues are English.

A rule is stated as one: "never edit generated files". A habit is a way of working that is asked for in passing, such as
"in small commits", and counts once it recurs. Neither says whether to act: "commit and push" holds for its moment.
A repeal is a sentence that ends the earlier instructions of the opposite sense, if there are any: "stop running black".
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from doxa.patterns import deferred
from doxa.records import Excerpt
from doxa.search.terms import telling_words
from doxa.text import hashed, stem, stems

# Words that carry a request, and say nothing of it.
_LIGHT = stems(
    "please pls ok okay yes yeah yep let lets like want need give put make get sure try maybe also now thanks "
    "anymore longer ever always "
    "take look start continue one thing things stuff something bit really super next us im cool great good"
)
# The everyday acts of an agent, and what it does them to. A request made only of these says whether, and not how.
_PLAIN = stems(
    "commit pr prs pull request branch main master change changes review fix run rerun test lint linter linting check "
    "add update open create write read remove rebase code issue error comment file repo ci build fail latest current "
    "state implement plan command work address feedback conflict resolve readme docs explain summary summarize show "
    "staged version locally local git bug failure find investigate"
)
# Asking for one of these is leave for that one time.
_GRAVE = stems(
    "push merge deploy delete drop release publish force reset wipe erase sudo rm destroy ship approve skip "
    "prod production live migration migrate bypass disable ignore overwrite straight directly"
)
# So is a go-ahead, and the lifting of a safeguard, though it is worded as a denial.
_LIFTS_A_GUARD = deferred(
    r"(?:n['’]?t|not|without|no need to|stop) (?:forget|ask|wait|bother|check|confirm|review|test|worry)"
    r"|--(?:no-|force|yes)|\bkeep (?:on )?\w+ing\W*$",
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
# "Never emojis" has the form of "never loads". It is a rule if it names a thing in a text, or the text that has it.
_OF_A_TEXT = (
    r"(?:(?:tab|space|semicolon|comma|quote|brace|dashe|emoji|comment|docstring|todo|abbreviation|secret|global|mock"
    r"|fixture|enum|(?:data)?classe|annotation|assertion|ternarie|wildcard)s\b"
    r"|\w+s in (?:\w+ )?(?:code|comments|docs|names|commits|messages|titles|prs|the readme)\b)"
)
_STATES_A_RULE = deferred(
    rf"(?:^(?:[-*] )?|[,:;] ){_LEAD}(?:(?:you|we) (?:should |must )?)?(?:always|never)\b"
    r"(?! (?:mind|seen|been|had|got|get|the|a|an|thought|knew|saw|heard|happy|good"
    r"|\w{2,}(?<!br)ing|\w+[^e]ed|\w+[^sua]s|\w+(?:ible|ful))\b)"
    rf"|^(?:(?:[-*] )?{_LEAD}(?:always|never)(?= {_OF_A_TEXT}(?! (?:out|the|an?|my|me|it)\b))|no(?= [^,]+, ever\b))"
    r"|\b(?:any ?more\W*$"
    r"|from now on|going forward|in (?:the )?future,|as a rule|in general,|whenever you|(?:every|each) time you"
    r"|(?:don['’]?t|do not) ever|in this (?:repo|project|codebase)\b,? (?:we|use)|our convention|remember (?:to|that)"
    r"|(?:i|we) (?:(?:generally |usually |really )?(?:prefer|dislike|hate)|(?:don['’]?t|do not) like)\b"
    r"(?! (?:the|this|that|these|those|your|how)\b(?! you|.* over ))|i(?:['’]ll| will)? handle"
    r"|(?:you|we) (?:should|must)(?: not|n['’]t| never)(?! have \w+(?:ed|en|ne)\b)|(?:should|must) always"
    r"|i told you (?:to|not|never)"
    rf")|^{_LEAD}(?:stop \w+ing(?!.* (?:when|if|once|while) (?:the|an?|it)\b)"
    r"|we (?:use|keep(?! on| \w+ing)|only(?! ha[vd]| g[eo]t| need| see)|don['’]?t use|do not use))\b"
)
# A sentence with none of those may open with words that announce a rule. The rule is what follows the match.
_ANNOUNCES_A_RULE = deferred(
    rf"(?>{_LEAD})(?:(?:(?:new )?rule(?: of thumb| for [^:]+)?|remember|note for the future): "
    r"|(?:as a general rule|for future reference), |i(?:['’]ve)? (?:already )?told you(?: \w+)?,? (?=not? |don['’]?t )"
    r"|(?:next time|from here on(?: out)?+|moving forward|in future|henceforth)(?: though)?"
    rf"(?:, (?!(?:the|an?|i|we|it|they|this|that|there|my|our)\b)| (?={_VERBS})(?!with |in ))"
    rf"|(?:make sure (?:to|you)|you (?:need|have) to|{_ASKS}) (?=always |never )"
    rf"|(?=any ?time you |(?:by default|(?:before|after) (?:every|each) \w+),? {_VERBS}"
    r"|under no circumstances (?!is|are)|(?:our|the) (?:policy|convention)(?: here)? is "
    r"|(?:i use|we['’]re using|this (?:repo|project) uses) [^,]+, not ))"
)
# "Whenever you" and "anymore" are as common in the report of a bug, where a thing does or fails to do something.
_REPORTS_A_BEHAVIOUR = deferred(
    r"^(?:whenever|(?:every |each |any ?)time) you"
    rf"(?:[^,]*, (?:the|it|an?|i) |(?!.*(?:,|\w \w+ {_VERBS} (?:the|an?)\b)))"
    rf"|^(?!{_LEAD}(?:we|you|i do(?:n['’]?t| not) want|don['’]?t|do not|no|stop|never|let['’]?s)\b)[^,]*any ?more\W*$"
)
# What stands before a cue may show that the words are another's, or a text to use.
_QUOTES = deferred(r"\b(?:says|(?<!\bi )(?<!already )said|thinks|wrote|suggests|claims|according to)\b|\bto:")
_CONDITION = r"(?:when(?:ever)?|if|for|in|before|after)\b"
# Each group is named after the sense of what it ends. Most of what is forbidden in passing is so only for its moment.
_REPEALS = deferred(
    rf"(?>{_LEAD})(?:(?:forget|ignore|drop) (?:(?:the|my) rule|what i said) (?:about|on) (?P<any>[^,]+)"
    r"|(?:no more|stop(?= \w+ing))(?P<demand>[^,]+)|you (?:can|may) (?P<denial>.+) (?:from now on|going forward))"
)
# These count only as a whole message, and the last two only with all of a rule's words.
_REPEALS_ALONE = deferred(
    rf"(?>{_LEAD}(?:actually,? )?)(?:(?:scratch that|never ?mind(?: that)?|forget (?:that|what i said))(?P<last>)"
    r"|(?:don['’]?t|do not) (?P<same_demand>[^,.]+)(?<! now)(?<! it)"
    r"|(?P<same_denial>[^,.]+) (?:is|are) (?:fine|ok|okay|allowed) (?:now|again|from now on))[.!]*"
)
# With these, there is no telling from a "not" whether two sentences agree.
_OF_DOUBTFUL_SENSE = deferred(r"\b(?:without|hate|dislike|handle|remove|fix|skip|asking)\b")
# Its groups are what must stay before it, and what is given up.
_IN_PLACE_OF = deferred(r"(?:(\balways [^,]+), never|, not|instead of|rather than) ([^,;]+)", re.IGNORECASE)
# What ties a sentence to its moment.
_MOMENT = r"for now|this (?:time|once|one|pr|branch|case|change|file)|right now|yet|today"
_OF_THE_MOMENT = deferred(rf"\b(?:{_MOMENT}|option \w|it|that one)\b|://|#\d")
_IS_AN_EXCEPTION = deferred(rf"\b(?:{_MOMENT}|this(?! repo| project)|here|there|these|those|until|unless|except|if)\b")
_REPORTS_A_FAULT = deferred(r"\b(?:the|a|our) (?:bug|problem|issue)\b|\b(?:work|start|load|run)s? any ?more")
_DENIES = deferred(r"\b(?:no(?: need)?|not|never|stop(?= \w+ing)|without|avoid|dont)\b(?<!^no)|n['’]t\b", re.IGNORECASE)
# A marked paste, code, quoted lines, a quoted sentence, and all after a line which says that something else wrote it.
_PASTED = deferred(
    r'<pasted_content( id="[^"<]*")>.*?(?:</pasted_content\1?>|\Z)'
    r"|```.*?(?:```|\Z)|^(?:[ \t]{2}|[>|$❯#\[]).*?$|[\"“](?:[^\"”\s]+ ){3}[^\"”]{1,600}[\"”]"
    r"|\b(?:print(?:s|ed)|says|said|wrote|writes|output|logs?|(?:got|getting|get) this|shows"
    r"|(?:is|['’]s) (?:the|an?) (?:\w+ )?(?:ticket|issue|e-?mail|report)(?![^\n]{0,60}\?))\b[^\n]{0,60}[:?][ ]*\n.*",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_MOST_MESSAGE_CHARS, _MOST_RULE_CHARS, _MOST_HABIT_WORDS = 1500, 240, 5


class Noticed(Struct, frozen=True):
    """`excerpts/drawer.py` says what the last two hold."""

    kind: Literal["rule", "habit", "repeal"]
    start: int
    stop: int
    anchor: str
    about: str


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
        start = _start_of_a_rule(lower := text.lower())
        for sense, said in _repealed(lower[start:], start is not None, is_alone=text == message.strip()):
            if named := _subject(said) or ["that"] * (sense == "last"):
                yield Noticed("repeal", *sentence.span(), sense, " ".join(named))
        if start is not None:
            rule = _SENTENCE.search(own, own.index(text, sentence.start()) + start) or sentence
            yield _noticed("rule", rule, _words_of_a_rule(rule[0]))
            continue
        for clause in _CLAUSE.finditer(own, *sentence.span()):
            words = _words(clause[0])
            if len(words) <= _MOST_HABIT_WORDS and _IS_AN_ORDER.match(clause[0]) and not _gives_leave(clause[0]):
                yield from (_noticed("habit", clause, pair) for pair in pairwise(words) if not _PLAIN.issuperset(pair))


def ending(instruction: str, repeals: Iterable[Excerpt]) -> Iterator[Excerpt]:
    """Those that have only an instruction's words, and among them its first that is not plain, or else all."""
    words = _subject(instruction)
    if not (about_it := [one for one in repeals if set(words).issuperset(one.about.split())]):
        return
    clause, own = _main_clause(instruction.lower())
    sense, is_doubtful = "denial" if _DENIES.search(clause) else "demand", _OF_DOUBTFUL_SENSE.search(clause)
    needed = [word for word in own if word not in _PLAIN][:1] or own
    for repeal in about_it:
        named = repeal.about.split()
        ends = {
            f"same_{sense}": named == words,
            f"replaced_{sense}": not set(named).isdisjoint(own),
            sense: set(named).issuperset(needed),
        }
        if repeal.anchor == "any" or (ends.get(repeal.anchor) and not is_doubtful):
            yield repeal


def _start_of_a_rule(sentence: str) -> int | None:
    """It is given in lower case. A reason after the rule may well speak of the moment."""
    stated = _STATES_A_RULE.search(sentence)
    if len(sentence) > _MOST_RULE_CHARS or not (cue := stated or _ANNOUNCES_A_RULE.match(sentence)):
        return None
    rule = sentence[: cue.end()] + sentence[cue.end() :].lstrip(", ").partition(",")[0]
    # After "and", a word such as "it" points into the rule itself.
    is_of_now = (
        sentence.endswith("?")
        or _OF_THE_MOMENT.search(re.sub(r"( and .*)\bit\b", r"\1", rule))
        or _REPORTS_A_FAULT.search(sentence)
    )
    is_quoted = _QUOTES.search(sentence, 0, cue.start() + 1)
    # A reminder may be of one task. What it guards against, as in "ask before you delete", is no leave.
    is_a_reminder = cue[0] == "remember to" or not (stated or "rule" in cue[0])
    order = sentence if stated else sentence.partition("ask before ")[0]
    is_leave = sentence.startswith(("you can ", "you may ")) or (is_a_reminder and _gives_leave(order))
    if is_of_now or is_quoted or is_leave or _REPORTS_A_BEHAVIOUR.search(sentence):
        return None
    if not stated:
        return cue.end() if _words(sentence[cue.end() :]) else None
    # An order that only stands before the rule is no part of it.
    start = cue.start() if _gives_leave(sentence[: cue.start()]) and _words(sentence[cue.end() :]) else 0
    return start if _words(_STATES_A_RULE.sub(" ", sentence)) else None


def _repealed(sentence: str, is_rule: bool, is_alone: bool) -> Iterator[tuple[str, str]]:
    """The sense of the instructions that a sentence ends, with its words for them."""
    if sentence.endswith("?") or _IS_AN_EXCEPTION.search(sentence) or _OF_DOUBTFUL_SENSE.search(sentence):
        return
    found = _REPEALS.match(sentence.rpartition(", so ")[2])
    found = found or (_REPEALS_ALONE.fullmatch(sentence) if is_alone and not is_rule else None)
    if found and found.lastgroup:
        yield found.lastgroup, found[found.lastgroup]
    elif is_rule and (clause := _main_clause(sentence)[0]):
        # A condition before the clause narrows it, and a reason after it does not.
        said = _STATES_A_RULE.sub(" ", sentence.partition(clause)[0] + clause)
        yield "demand" if _DENIES.search(clause) else "denial", said
    yield from (("replaced_demand", given_up) for _, given_up in _IN_PLACE_OF.findall(sentence) if is_rule)


def _main_clause(rule: str) -> tuple[str, list[str]]:
    """The first that says what to do, with its subject."""
    clauses = [one.strip() for one in _IN_PLACE_OF.sub(r"\1", rule).split(",")]
    ordered = sorted(clauses, key=lambda one: bool(re.match(_CONDITION, one)))
    return next(((one, own) for one in ordered if (own := _subject(_STATES_A_RULE.sub(" ", one)))), ("", []))


def choice_in(rule: str) -> list[str]:
    """Its words, without what it gives up. "Tabs, not spaces" and "spaces, not tabs" have one anchor."""
    return _words_of_a_rule(_IN_PLACE_OF.sub(r"\1", rule))


def _words_of_a_rule(rule: str) -> list[str]:
    """Dismissals are stored under their digest, so they may not change."""
    return sorted(_words(_STATES_A_RULE.sub(" ", rule.strip().lower())))


def _subject(text: str) -> list[str]:
    return [word for word in _words(text) if word not in ("use", "may", "repo", "project", "forward", "go")]


def _gives_leave(clause: str) -> bool:
    return bool(_LIFTS_A_GUARD.search(clause)) or not (_GRAVE.isdisjoint(_words(clause)) or _DENIES.search(clause))


def _words(text: str) -> list[str]:
    found = (stem(word.lower()) for word in telling_words(_DENIES.sub(" ", text)) if len(word) > 1)
    return [word for word in found if word not in _LIGHT]


def _noticed(kind: Literal["rule", "habit"], found: re.Match[str], words: list[str] | tuple[str, str]) -> Noticed:
    lead = re.match(rf"[\s,:;*-]*{_LEAD}", found[0], re.IGNORECASE)
    start, anchor = found.start() + (lead.end() if lead else 0), hashed(" ".join(words).encode(), 5)
    return Noticed(kind, start, found.end(), anchor.hex(), "denial" * bool(_DENIES.search(found[0])))
