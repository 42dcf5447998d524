"""Ranks the sentences of a reply by how much they settle. A rank only chooses what is quoted.

The cues are English. In other languages a sentence is ranked by its place and its form alone. Most cues are matched
against text in lower case: a pattern that ignores case runs far slower.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec import Struct, structs

from doxa import tokens
from doxa.patterns import deferred
from doxa.search.terms import telling_words
from doxa.text import SENTENCE_END, fold

_NO_PROSE = deferred(
    r"^[ \t]*```.*?(?:^[ \t]*```[ \t]*$|\Z)|<proposed_plan>.*?</proposed_plan>", re.DOTALL | re.MULTILINE
)
_SENTENCE = deferred(
    r"(?:`[^`\n]*`|\b(?:e\.g|i\.e|vs|etc)\.|[^.!?。！？]|[.!?](?![*_\"')]*(?:\s|$)))+[.!?。！？]*[*_\"')]*"
)
# A sentence goes on past the end of a wrapped line. One that leads in to a command or to short items comes with it.
_QUOTABLE = deferred(
    r"(?:[^\n.!?。！？]|[.!?](?![*_\"')]*(?:\s|$))|(?<=e\.g|i\.e)\.|(?<=[^\n]{50}[\w,`])\n(?= {0,4}[a-z`(]))+"
    r"[.!?。！？]*[*_\"')]*"
    r"(?:(?<=[:*])(?:\s{1,9}```\w*\n[^`]{1,250}```|(?:\n{1,2} *(?:[-*]|\d\.) [^\n]{1,80}(?=\n|\Z)){1,5}))?"
)
_LINK_TO_A_FILE = deferred(r"\[([^\[\]\n]+)\]\(\[?/[^()\s]+\)")
# Its group is code, in which asterisks mean something.
_CODE_OR_BOLD = deferred(r"(`[^`]*`)|\*\*")
# A line of Markdown that starts so tells the client to draw something, and is no part of the reply's prose.
_DIRECTIVE = "::"
_LIST_ITEM = deferred(r"(?:[-*•]|\d+[.)])\s+")
_THE_CAUSE = r"(?:the|a|an|our|your)(?: \w+)? (?:cause|problem|issue|bug|culprit|reason|source|bottleneck|factor)"
_TO_BLAME = r"to blame|causing|it[:.,;]"
_NOT_THE = r"^(?:so,? )?it(?:['’]s not| (?:is|was)(?: not|n['’]t)) the (?!same|only|best|right|first|case)"
_INTENTION = deferred(
    r"(?:(?:ok(?:ay)?|now|so|next|first|then|also|good|great|perfect|alright|right|and|but|actually|after that)"
    r"\b[,.!: —-]*)*"
    r"(?:let me|let['’]s|i(?:['’]ll| will| need to| should| want to| can also|['’]m (?:going to|now |\w+ing))"
    r"|we (?:need to|should|can now)|if you(?:['’]d)? (?:want|like)|want me|would you"
    r"|(?:now|next) (?:for|to|the|\w+ the)|(?:now|next|also|first),? (?:update|add|fix|wire|create|write|remove|run) "
    r"|i (?:now )?have (?:(?:a|the) (?:\w+ ){0,2}(?:picture|understanding)|(?:everything|all|what) i need)[^:—]*$"
    r"|(?:check|read|look|runn|try|search|open|updat|add|fix|verify|inspect|writ)ing\b"
    r"(?!.* (?:is|was|shows?|fixed)\b))"
)
_REFUTES = deferred(
    r"\b(?:rul(?:es|ed|e|ing)\b[^.]{0,40}\bout|red herring|dead end|refut|disprov|eliminates|i was wrong|my mistake"
    r"|(?:not|never|nor)(?: be| actually| really)? " + _THE_CAUSE + r"|not (?:caus|matter|help|fix|relat|expl)"
    r"|unrelated|irrelevant|innocent|nothing to do with|no (?:effect|difference)"
    r"|(?:theory|hypothesis|guess) (?:is|was))"
    rf"|{_NOT_THE}|(?:is|was)(?: not|n['’]t) it[:.,;]"
    r"|n['’]t(?: be| actually| really)? (?:" + _THE_CAUSE + r"|caus|matter|help|fix|relat|expl)"
)
_LEAVES_OPEN = deferred(r"(?:not|n['’]t|\b(?:never|nothing|none|neither|yet to))(?: \w+){0,3}? rul(?:e[sd]?|ing)\b")
_RULES_OUT = deferred(r"\brule[sd]\b[^.]{0,40}\bout\b")
_CONCLUDES = deferred(
    r"\b(?:root cause|culprit|bottleneck|found (?:it|the)|confirm(?:s|ed)|turns out|caused by|proves?\b|smoking gun"
    r"|(?:the|real|actual) (?:cause|problem|issue|bug|reason|fix|difference|failure|error)\b|(?:that|this|which) "
    r"(?:means|explains|shows)|(?:that|this)(?:['’]s| is) (?:why|the|what|where|because)|conclu|decided)"
)
_NAMES_A_CAUSE = deferred(
    r"\b(?:cause[sd]?|culprit|bottleneck|turns out|the (?:\w+ )?(?:bug|problem|issue) (?:is|was))\b"
)
_CLAUSE_END = deferred(r"[,;] | (?:but|rather than|and(?= not)) |(?<=wrong|stake)[:.] ")
_DID = deferred(r"(?:(?:i|we)(?:['’]ve| have)? (?:also |now |just )?)?(?:\w+[^e]ed|set|put|made|wrote|built)\b")
_REASONS = deferred(
    r"\b(?:because|so|therefore|since|due to|means?|only|never|always|already|actually|instead|but|not|no)\b|n['’]t\b"
)
_HEDGES = deferred(r"\b(?:maybe|perhaps|might|could|would|possibly|if|whether|wonder)\b")
_SPECIFIC = deferred(r"[`\d]|\w[_/]\w|[a-z][A-Z]")
_SAYS_NOTHING = deferred(
    r"\W*(?:(?:(?:now|ok(?:ay)?|good|great|perfect|i|we|have|got|found|see|understand|it|the|all|full|complete|enough"
    r"|context|picture|issue|problem|bug|cause)\b\W*)+)"
)
_TAKES_BACK = deferred(
    r"\b(?:you(?:['’]re| are| were) (?:absolutely |completely )?right|i was (?:wrong|mistaken|sloppy|imprecise)"
    r"|my (?:mistake|bad|error)"
    r"|i (?:mis(?:read|took|spoke|judged|diagnosed|understood)|take (?:that|it) back|got (?:that|it|this) wrong)"
    r"|correction:|scratch that|(?:earlier|previous|my) (?:\w+ )?(?:claim|theory|hypothesis|diagnosis|explanation"
    r"|answer|guess) (?:is|was) \**(?:wrong|incorrect|incomplete|off)|sorry\b|i apologi[sz]e)"
)
_OBJECTS = deferred(
    r"\W*(?:(?:no(?:pe)?|nah|wrong)[,.!] (?:that|it|the|this|there)\b"
    r"|(?:that|this|it)(?:['’]s| is| was)(?: not|n['’]t| wrong)"
    r"|you(?:['’]re| are| were) wrong)"
)
_SUBJECT = r"((?:[\w`./'-]+ ){0,4}?[\w`./'-]*[\w`])"
_THEORY = deferred(
    rf"\brule[sd] out {_SUBJECT}(?= as\b| entirely|\s*[,;:(—]|\W*$)|\brule[sd] {_SUBJECT} out\b"
    rf"|(?:^|[,;:.—] |\b(?:so|but|and|means|that) ){_SUBJECT} (?:is|was|are|were|has been|can be)(?: \w+ly| now| also)?"
    rf"(?: ruled out| a red herring| a dead end| innocent|(?: not|n['’]t)(?: \w+ly)? (?:{_THE_CAUSE}|{_TO_BLAME}))"
    rf"|(?:^|[,;:.—] |\b(?:so|but) ){_SUBJECT} (?:(?:does|did)(?: not|n['’]t) (?:cause|explain)|ha[sd] nothing to do)"
    rf"|{_NOT_THE}((?:[\w`./-]+ ){{0,2}}[\w`./-]*[\w`])(?=\s*[,;:(—]|\W*$)"
    rf"|(?:not|n['’]t) (?:caused by|due to) {_SUBJECT}(?=\s*[,;:(—]|\W*$)",
    re.IGNORECASE,
)
_PROPOSES = deferred(
    r"\b(?:maybe|perhaps|probably|likely|suspect|bet|guess|might be|could (?:it |this |that )?be|must be|culprit"
    r"|caused by|the cause|because of|due to|to blame|is it the|i think it)\b"
)
_GUESSES = deferred(
    r"\b(?:maybe|perhaps|possibly|probably|(?:most )?likely (?:\w+ )?(?:cause|culprit|explanation)|suspect|my guess"
    r"|hypothes[ie]s|suggests|(?:might|may|could) be)\b"
)
_STANDS_OPEN = deferred(
    r"\b(?:remaining (?:\w+ )?(?:work|issue|item|step|risk)s?|(?:remaining|main|known|biggest) gaps?|currently|not yet"
    r"|for now|right now|so far|at the moment|next (?:\w+ )?step|stopping point|uncommitted"
    r"|still[ -](?:\w+ )?(?:open|missing|needs?|fails?|to do)"
    r"|i can|i could|let me know|follow-up that|option \w|one of (?:these|the following)|suggest)\b"
)
# Its groups are a lead-in, and the items under it.
_LIST = deferred(r"^(.*):\**\n++((?:(?:[-*] |\d+\. | ).*\n*+)++)", re.MULTILINE)
# A review's findings have a severity, or stand under that heading.
_OF_A_REVIEW = deferred(r"(?im)^[-*#\d. ]*(?:(?:critical|high|medium|low)\**:|[\w -]{0,30}\bfindings[*:]*$)")
_LINE = deferred(r"\S(?:[^\n]*\S)?")
_LEAST_CHARS, _SHORT_CHARS, _MOST_CHARS = 30, 120, 500
_READ_CHARS, _OPENING_CHARS = 20_000, 100

REFUTATION, CONCLUSION = 3.0, 2.0
# For the first statements of a reply, where a model gives its result.
_OPENING = (1.5, 0.8, 0.4)


class Sentence(Struct, frozen=True, kw_only=True, gc=False):
    # Without Markdown's marks, and where it stands in its reply.
    text: str
    start: int
    stop: int
    tokens: int
    weight: float
    # Whether its words say outright that something is so, or is ruled out.
    is_verdict: bool


@lru_cache(maxsize=32)
def ranked(reply: str, only_verdicts: bool = False) -> Sequence[Sentence]:
    """The statements, in order. Questions, intentions, code and tables are none."""
    found: list[Sentence] = []
    for start, stop, is_listed in sentences(reply):
        text = _LINK_TO_A_FILE.sub(r"\1", reply[start:stop])
        lower = text.lower()
        verdict = (REFUTATION if refutes(text) else CONCLUSION) if is_verdict(text) else 0
        # The opening is ranked in any case, since a verdict's weight depends on its place there.
        if only_verdicts and not verdict and len(found) >= len(_OPENING):
            continue
        # "Let me rule out X" settles nothing.
        is_aside = text.rstrip("*_").endswith(("?", "？")) or _INTENTION.match(lower) or _SAYS_NOTHING.fullmatch(lower)
        if is_aside or len(text) > _MOST_CHARS or (_is_fragment(text) and not verdict):
            continue
        is_hedged = bool(_HEDGES.search(lower))
        weight = verdict + (_OPENING[len(found)] if len(found) < len(_OPENING) else 0)
        weight += 0.4 * min(len(_REASONS.findall(lower)), 2) + 0.3 * bool(_SPECIFIC.search(text)) + 0.4 * ("**" in text)
        weight -= 0.7 * is_hedged + 0.7 * is_listed + 1.0 * text.rstrip("*").endswith(":")
        said, is_sure = plain(text), bool(verdict) and not is_hedged
        size = tokens.estimate(said)
        found.append(Sentence(text=said, start=start, stop=stop, tokens=size, weight=weight, is_verdict=is_sure))
    return [one for one in found if one.is_verdict or not only_verdicts]


def refutes(sentence: str) -> bool:
    """Not where it says that something has not been ruled out."""
    lower = sentence.lower()
    return bool(_REFUTES.search(_LEAVES_OPEN.sub("", lower) if " out" in lower else lower))


def is_verdict(sentence: str) -> bool:
    return refutes(sentence) or bool(_CONCLUDES.search(sentence.lower()))


def is_unsettled(sentence: str) -> bool:
    """A guess, an intention or an offer. Read out of its place, it passes for what was so."""
    return guesses(sentence) or intends(sentence)


def guesses(sentence: str) -> bool:
    return bool(_GUESSES.search(sentence.lower()))


def intends(sentence: str) -> bool:
    return bool(_INTENTION.match(sentence.lower()))


def stands_open(sentence: str) -> bool:
    """Whether it guesses, offers, or says what is left to do. One that gives a cause explains, and that lasts."""
    explains = names_a_cause(sentence) or " because " in sentence
    return is_unsettled(sentence.lstrip("-* ")) or (bool(_STANDS_OPEN.search(sentence.lower())) and not explains)


@lru_cache(maxsize=4)
def open_points(reply: str) -> str:
    """The lists whose lead-in stands open. If the reply itself opens with such a lead-in, all of it."""
    opening, colon, _ = reply[:_OPENING_CHARS].partition(":\n")
    if colon and stands_open(opening):
        return reply
    return "".join(items for lead_in, items in _LIST.findall(reply, 0, _READ_CHARS) if stands_open(lead_in))


@lru_cache(maxsize=4)
def is_a_review(reply: str) -> bool:
    return bool(_OF_A_REVIEW.search(reply, 0, _READ_CHARS))


def _is_fragment(text: str) -> bool:
    """An acknowledgement, or a heading without its mark."""
    is_closed = text.rstrip("*_").endswith((".", "!", "。", "！"))
    return len(text.encode()) < (_LEAST_CHARS // 2 if is_closed else _LEAST_CHARS)


def sentences(reply: str) -> Iterator[tuple[int, int, bool]]:
    """The span of each, with whether it is an item of a list. A very short one, such as "Found it.", joins the next."""
    prose = _NO_PROSE.sub(lambda code: "\n" * len(code[0]), reply[:_READ_CHARS])
    for line in _LINE.finditer(prose):
        if line[0].startswith(("|", "#", ">", "---", _DIRECTIVE)):
            continue
        item, start = _LIST_ITEM.match(prose, *line.span()), None
        stop = item.end() if item else line.start()
        for sentence in _SENTENCE.finditer(prose, stop, line.end()):
            if start is not None and _INTENTION.match(sentence[0].strip().lower()):
                yield start, stop, bool(item)
                start = None
            start, stop = sentence.end() - len(sentence[0].lstrip()) if start is None else start, sentence.end()
            if stop - start >= _LEAST_CHARS:
                yield start, stop, bool(item)
                start = None
        if start is not None:
            yield start, stop, bool(item)


def quotable(text: str, start: int, stop: int) -> Iterator[re.Match[str]]:
    """Unlike `sentences`, these take in code and tables, where the answer to a question may stand too."""
    return (one for one in _QUOTABLE.finditer(text, start, stop) if not one[0].startswith(_DIRECTIVE))


def has_sentence(reply: str, sentence: str) -> bool:
    """As a whole sentence, since "I doubt that …" may stand before a part."""
    return bare(sentence) in (bare(reply[start:stop]) for start, stop, _ in sentences(reply))


def bare(sentence: str) -> str:
    return fold(plain(sentence).replace("`", "")).rstrip(".!。")


def ruled_out(reasoning: str) -> Iterator[Sentence]:
    """Reasoning tries things out, so only the sentences count that say in so many words that something is ruled out."""
    for line in _LINE.finditer(reasoning[:_READ_CHARS]) if " out" in reasoning else ():
        for sentence in _SENTENCE.finditer(reasoning, *line.span()) if " out" in line[0] else ():
            for found in ranked(sentence[0], only_verdicts=True) if _RULES_OUT.search(sentence[0]) else ():
                yield structs.replace(found, start=sentence.start() + found.start, stop=sentence.start() + found.stop)


def names_a_cause(sentence: str) -> bool:
    return bool(_NAMES_A_CAUSE.search(sentence.lower()))


def cause_in(sentence: str) -> str:
    """The clauses that name a cause, and do not deny it."""
    return " ".join(one for one in _CLAUSE_END.split(sentence) if names_a_cause(one) and not refutes(one))


def may_blame(text: str, has_changed_files: bool) -> bool:
    """A report of work does only if it gives a cause or a guess."""
    is_a_report = _DID.match(lower := text.lower()) or has_changed_files
    return not is_a_report or bool(_PROPOSES.search(lower) or _CONCLUDES.search(lower)) or "because" in lower


def plain(text: str) -> str:
    """On one line, without Markdown's emphasis and links to files."""
    return " ".join(_CODE_OR_BOLD.sub(r"\1", _LINK_TO_A_FILE.sub(r"\1", text)).split())


def gist(reply: str, chars: int) -> str:
    """The statements that settle most, in their order."""
    chosen: list[Sentence] = []
    for sentence in sorted(ranked(reply), key=lambda sentence: -sentence.weight):
        is_whole = sentence.text.endswith((".", "!", "。", "！"))
        if len(sentence.text) <= chars and ((sentence.weight > 0 and is_whole) or not chosen):
            chosen.append(sentence)
            chars -= len(sentence.text) + 1
    return joined([sentence.text for sentence in sorted(chosen, key=lambda sentence: sentence.start)])


def corrections(reply: str) -> Iterator[tuple[int, int]]:
    """The spans in which the model takes back what it said before, each with the sentence after it."""
    spans = list(sentences(reply)) if _TAKES_BACK.search(reply[:_READ_CHARS].lower()) else []
    for number, (start, stop, _) in enumerate(spans):
        if _TAKES_BACK.search(reply[start:stop].lower()) and not reply.startswith("If ", start):
            after, end, _ = spans[min(number + 1, len(spans) - 1)]
            is_near = stop - start < _SHORT_CHARS and after - stop < 5 and not _INTENTION.match(reply[after:].lower())
            yield start, end if is_near else stop


def objects(message: str) -> bool:
    """Whether a user's message opens by saying that the last reply was wrong."""
    return bool(_OBJECTS.match(message.lower()))


def theory_in(refutation: str) -> str:
    """What a sentence rules out, where its wording names that."""
    found = _THEORY.search(_LEAVES_OPEN.sub("", refutation))
    theory = next(filter(None, found.groups())) if found else ""
    return theory if telling_words(theory) else ""


def proposals(text: str) -> list[str]:
    """The sentences that put a theory forward, and do not dismiss it."""
    parts = SENTENCE_END.split(text[-_READ_CHARS:])
    return [part for part in parts if _PROPOSES.search(part.lower()) and not refutes(part)]


def joined(sentences: list[str]) -> str:
    """One that has no full stop, such as an item of a list, must not run into the next."""
    return " ".join(text if text.endswith((".", "!", "。", "！")) else text + " …" for text in sentences)
