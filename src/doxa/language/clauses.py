"""Cuts a message into clauses, and says which of them assert nothing."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import dropwhile

from msgspec import Struct
from msgspec.structs import replace

from doxa.language.words import (
    ASIDES,
    CONTENT,
    KEPT_COMMA,
    PREPOSITIONS,
    PRIVATE,
    is_talk,
    listed,
    pattern,
    roles,
    spelled,
    tag,
    with_commas,
)
from doxa.times import MONTH

_FIRST_QUOTE = 0xE000
_QUOTED = re.compile(
    r'```.*?```|"[^"\n]*"|[“„][^“”\n]*[”“]|«[^»\n]*»|「[^」\n]*」|`[^`\n]*`|(?<!\w)\'[^\n]*?\'(?!\w)|^>[^\n]*',
    re.S | re.M,
)
_DATE_COMMA = pattern(rf"(\b{MONTH}\.? \d\d?(?:st|nd|rd|th)?(?=, \d{{4}}\b)|(?<!not )\b\w+day(?=, (?:{MONTH} \d|\d))),")
_SPELLED_OUT = [
    (pattern(rf"\b{short}\b"), long)
    for short, long in (
        (r"can'?t", "can not"), (r"won'?t", "will not"), (r"ain'?t", "is not"),
        (r"(is|are|was|were|do|does|did|has|have|had|should|would|could|must|need)n'?t", r"\1 not"),
        (r"(\w+)'s(?= (?:been|changed|moved|switched|gone|become|got)\b)", r"\1 has"),
        (r"(\w+)(?<!let)'s(?= (?:actually|really|now|not|back)\b)", r"\1 is"),
        (r"(it|that|there|what|he|she|here|who|one)'s|(that|what)s", r"\1\2 is"),
        (r"(?<!\b(?:as|to|of|in|on) )(?<!\b(?:for|set) )its(?! (?:[\w-]+ ){1,3}(?:is|are|was|has|to|=) )", "it is"),
        (r"i'?m", "I am"), (r"(we|you|they)'re", r"\1 are"), (r"(\w+)'ve", r"\1 have"), (r"(\w+)'ll", r"\1 will"),
        (r"(i|we|you|it|that)'d", r"\1 would"), ("lets|let us", "let's"), ("gonna", "going to"),
        ("wanna", "want to"), ("gotta", "have to"), ("shoulda", "should have"), ("nvm", "never mind"),
        ("ment", "meant"), ("shoud|shld", "should"), ("teh", "the"), ("bck", "back"), ("b4", "before"),
        (r"^correction(?= \S+$)", "correction:"),
        (r"it was(?=(?: \S+){1,3} after all)", "it is"),
    )
]  # fmt: skip
# Every way to draw a conclusion is read as "A so B".
_REASON_FIRST = pattern(r"^(?:since|because|given(?: that)?|now that|as) ((?:the|my|our) [^,]+? (?:is|are) [^,]+), ")
_THEREFORE = pattern(r"[,;.]? (?:and )?(?:therefore|hence|thus|consequently|(?:which|that|this) means(?: that)?),? ")
# Hearsay becomes the speaker's own word if they go on to adopt it: "Dan says it's 8081, so use that".
_ADOPTED = pattern(
    r"\b(?:[\w']+ ){1,3}(?:says|said|t(?:old|ells) me) (?:it's |it is )?"
    r"([^?,]+)[,.] (?:so )?(?:let's )?(?:use|go with) that\W*$"
)
_TOPIC_FIRST = pattern(r"^(?:for (?=the|our)|in (?=our))(\w+ \w+(?: \w+)?),? (?=the (?:\w+ ){1,2}is )")
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Dr|Mr|Ms|St|vs))(?<!\bMrs)(?<![ap]\.m)(?<!\.\.)\.\s+|\n+|(?<=[!?])\s+|(?<=[。！？])"
)
_VERB = r"(?:is|are|was|has|should|lives?|works?|owns?|uses?|prefers?|likes?|runs?|changed|moved|joined)"
_ORDER = r"(?:go|put|use|keep|stick|restore|revert|undo|make|set|change|switch|bring|leave|return)"
_CLAUSE_END = pattern(
    r"(,(?!\d)|[;!:]\s|\s[-–—]+\s|[—–](?=\D)|\.{2,}|…|(?<!\w)\(|\)(?!\w)|[，、；：]"
    r"|\s(?=(?:just )?in case |according to |if you (?:need|want))"
    r"|\s(?:but|so(?! wie| ein| you| far| kind)|because|(?:since|given that)(?= (?:the|my|our|it) (?:\S+ ){0,5}is))\s"
    rf"|\sand\s(?=(?:then |now |just )?(?:{_ORDER}|i|we|it)\b|(?:(?!and )[^\s,]+ ){{0,5}}{_VERB}\b))"
)
_ITEM_NUMBER = re.compile(r"^ *\d\d?[.)] ", re.M)
_DECORATION = "\u21a9\u2600-\u27bf\U0001f000-\U0001faff\ufe0f"
_MARGINS = re.compile(rf"^(?:[-•¡]\s*(?=\D)|[\s{_DECORATION}])+|[\s.!?:;。！？{_DECORATION}]+$")
_LONGEST_SENTENCE = 500
# The roles of the talk that may end a statement.
_IN_A_TAIL = ASIDES | listed("plain to at is was that check")
_OPENS_A_TAIL = pattern(r"(?:as(?! its| the)|at|for(?! its)|in|i)\b")

# A statement may follow words that lead in to it, unless they make it a part, a wish, a check or hearsay.
_LEADS_IN = pattern(
    r"(?:to|as|before|today|i|we) |.*\b(?:not[ei]|know|rem[ei]|mention|track|record|save|confirm|advis|inform|memor)"
)
_NO_ASSERTION = pattern(
    r"\b(?:not|never|thought|sure|ensure|heard|read|see|look|check|verify|assume|expect|bet|worry|afraid|pretend"
    r"|wh\w+|how|all|half|both)\b"
)
_QUESTION = pattern(
    r"(?:(?:is|are|was|were|does|did|should|shall|would|could|can|will|has|am|may) (?:not )?"
    r"(?:i|we|you|it|the|that|this|there|they|he|she|my|our|any\w*)|(?:do|have) (?:i|we|you|they)"
    r"|(?:why(?! did i )|who|which|where|when|how|what(?! am i))"
    r"(?! (?:i|we|you) (?:\w+ )?(?:meant|had|said|told|gave)| it was))\b"
)
_REQUEST = pattern(
    r"\b(?:can|could|would|will) (?:you|u)\b(?! (?:tell|remember(?! that)|explain|say|ever))|\bplease\b|^mind "
    r"|^(?:may|can|could) i (?:have|get) |\b(?:can|could) we (?!go back\W*$)|, ok(?:ay)?\?"
)
_SUPPOSED = pattern(
    r"\b(?:(?<!sorry )if(?! (?:i (?:recall|remember)|possible|anyone asks,"
    r"|you (?:can|could|would|do not mind|need|want)))"
    r"|unless|whether|maybe|perhaps|might(?! as well)|possibly|someday|not sure(?! why| how)|hope|imagine|suppose"
    r"|supposing|hypothetically|i wonder|i doubt|i wish(?! (?:i|we) had)|rumou?r)\b"
)
_REPORTED = pattern(
    r"(?:^|\b(?!(?:i|we|you|have|had|been|was|just|anyone|first|that|never|not|\w+ly)\b)\w+ )"
    r"(?:says|said|told|tells|wrote|writes|asked|asks|suggests|suggested|claims|claimed|thinks"
    r"|wanted|wants|tried|proposed|yelled|shouted)\b"
)


class Clause(Struct, frozen=True, kw_only=True, dict=True):
    text: str
    # The mark or word that ties it to the clause before. It is empty at the start of a sentence.
    link: str
    # Its sentence asks, supposes or reports, and so asserts nothing.
    is_idle: bool = False

    @cached_property
    def core(self) -> str:
        """Without the talk at either end: "oh, by the way", "as far as I know"."""
        words = list(dropwhile(lambda word: word.role in ASIDES, tag(self.text)))
        for place in range(1, len(words)):
            is_tail = _OPENS_A_TAIL.match(spelled(words[place:])) and words[place - 1].role in CONTENT
            if (is_tail or words[place].role in ASIDES - {"stale"}) and roles(words[place:]) <= _IN_A_TAIL:
                return spelled(words[:place])
        return spelled(words)

    def beginnings(self) -> Iterator[str]:
        """A statement may begin after words that bring up nothing: "I just wanted to mention that the port is 80"."""
        yield self.core
        for start in list(re.finditer(r"(?<= )(?:the|my|our) |(?<=that )", self.core))[:3]:
            lead, rest = self.core[: start.start()], self.core[start.start() :]
            is_whole = (
                re.search(" is | will be ", rest)
                and lead.split()[-1] not in PREPOSITIONS
                and not _NO_ASSERTION.search(lead)
            )
            if is_whole and (_LEADS_IN.match(lead) or is_talk(tag(lead))):
                yield rest


class Passage(Struct, frozen=True, kw_only=True):
    """A clause, with the unread clauses before it and all those after it."""

    clause: Clause
    before: Sequence[Clause]
    after: Sequence[Clause]


class Message:
    def __init__(self, text: str) -> None:
        self._quotes: list[str] = []
        text = PRIVATE.sub(" ", text).replace("’", "'").replace("‘", "'")
        text = _THEREFORE.sub(" so ", _DATE_COMMA.sub(rf"\1{KEPT_COMMA}", _QUOTED.sub(self._hide, text)))
        text = _ADOPTED.sub(r"it is \1", _ITEM_NUMBER.sub("", text))
        self.clauses = [clause for sentence in _SENTENCE_END.split(text) for clause in _clauses(sentence)]

    def restore(self, text: str) -> str:
        """With its quotations back, less their marks."""
        return PRIVATE.sub(lambda found: self._quotes[ord(found[0]) - _FIRST_QUOTE], with_commas(text))

    def _hide(self, found: re.Match[str]) -> str:
        self._quotes.append(found[0][1:] if found[0].startswith(">") else found[0].strip("`\"'“”„«»「」"))
        return chr(_FIRST_QUOTE + len(self._quotes) - 1)


def _clauses(sentence: str) -> list[Clause]:
    text = _REASON_FIRST.sub(r"\1 so ", _TOPIC_FIRST.sub(r"for \1, ", " ".join(sentence.split())))
    if len(text) > _LONGEST_SENTENCE:
        return [Clause(text=text[:_LONGEST_SENTENCE], link="", is_idle=True)]
    text = re.sub(r"\*\*(.+?)\*\*", r"\1", text)
    # An asterisk at one end of a word marks a correction.
    text = re.sub(r"^\*(?=[^\s*][^*]*$)|^(?=[^*]*[^\s*]\*+(?:\s|$))", "typo, ", text).replace("* ", " ").rstrip("*")
    text = re.sub(r"^s/([^/]+)/([^/]+)/?g?$", r"not \1, \2", text)  # as sed is told to replace
    for short, long in _SPELLED_OUT:
        text = short.sub(long, text)
    parts = ["", *_CLAUSE_END.split(text)]
    linked = zip(parts[::2], (_MARGINS.sub("", part) for part in parts[1::2]), strict=True)
    clauses = [Clause(text=words, link=link.strip().lower()) for link, words in linked if words]
    is_marked = bool(re.search(r"[?？؟](?!\w)|¿", text))
    # "Could you undo that?" has the form of a question, and asks for no answer.
    is_open = (is_marked and not _REQUEST.search(text)) or bool(_SUPPOSED.search(text))
    is_reported = False
    for place, clause in enumerate(clauses):
        asks = _QUESTION.match(clause.core) or re.match("(?i)should (?:i|we) ", clause.text)
        is_open = is_open or bool((is_marked or not place) and asks)
        is_reported = bool(_REPORTED.search(clause.text)) or (is_reported and clause.link not in ("but", "so"))
        clauses[place] = replace(clause, is_idle=is_open or is_reported)
    return clauses
