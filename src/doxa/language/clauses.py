"""Cuts a message into sentences and clauses, and takes off the words that only set the tone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from doxa.language.values import MONTH
from doxa.language.words import either, pattern


def _not_after(words: str) -> str:
    return "".join(rf"(?<!\b{word})" for word in words.split())


# Quoted text becomes one character of the private use area, so that no rule can read into it.
_FIRST_QUOTE = 0xE000
_PRIVATE = re.compile("[\ue000-\uf8ff]")
_QUOTED = re.compile(
    r'```.*?```|"[^"\n]*"|[“„][^“”\n]*[”“]|«[^»\n]*»|「[^」\n]*」|`[^`\n]*`|(?<!\w)\'[^\n]*?\'(?!\w)|^>[^\n]*',
    re.S | re.M,
)
_SPELLED_OUT = [
    (pattern(rf"\b{short}\b"), long)
    for short, long in (
        (r"can'?t", "can not"), (r"won'?t", "will not"), (r"ain'?t", "is not"),
        (r"(is|are|was|were|do|does|did|has|have|had|should|would|could|must|need)n'?t", r"\1 not"),
        (r"(\w+)'s(?= (?:been|changed|moved|switched|gone|become|got)\b)", r"\1 has"),
        (r"(it|that|there|what|he|she|here|who)'s|(that|what)s", r"\1\2 is"),
        (r"(?<!\bas )(?<!\bfor )(?<!\bof )(?<!\bto )(?<!\bset )(?<!change )its(?! "
         r"(?:[\w-]+ ){1,3}(?:is|are|was|has|should|changed|to|=) )", "it is"),
        (r"(?-i:[Ii])'?m", "I am"), (r"(we|you|they)'re", r"\1 are"), (r"(\w+)'ve", r"\1 have"), ("ive", "I have"),
        (r"(\w+)'ll", r"\1 will"), (r"(i|we|you|it|that)'d", r"\1 would"), ("lets|let us", "let's"),
        ("gonna", "going to"), ("wanna", "want to"), ("gotta", "have to"), ("shoulda", "should have"),
        ("nvm", "never mind"),
    )
]  # fmt: skip
# Every way to draw a conclusion is read as "A so B".
_REASON_FIRST = pattern(
    r"^(?:since|because|given(?: that)?|seeing (?:as|that)|now that|as) ((?:the|my|our) [^,]+? (?:is|are) [^,]+), "
)
_THEREFORE = pattern(r"[,;.]? (?:and )?(?:therefore|hence|thus|consequently|(?:which|that|this) means(?: that)?),? ")
_SENTENCE = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Dr|Mr|Ms|St|vs))(?<!\bMrs)(?<![ap]\.m)(?<!\.\.)(?<!\b\d\.)\.\s+|\n+|(?<=[!?])\s+(?!not\b)"
    r"|(?<=[。！？])"
    r"|(?<=\d)\.\s+(?!\d)"
)
_VERB = r"(?:is|are|was|has|should|lives?|works?|owns?|uses?|prefers?|likes?|runs?|changed|moved|joined)"
_ORDER = r"(?:go|put|use|keep|stick|restore|revert|undo|make|set|change|switch|bring|leave|return)"
_BEFORE_A_PLAIN_NOT = (
    "is are was were am do does did has have had will can would should could must need let's why rather"
)
_CLAUSE_ENDS = (
    r",(?!\d)|[;!:]\s|\s[-–—]+\s|[—–](?=\D)|\.{2,}|…|(?<!\w)\(|\)(?!\w)|[，、；：]",
    r"\s(?:but|so(?! wie)|because|since(?= (?:the|my|our|it) (?:\S+ ){1,5}is))\s",
    rf"\sand\s(?=(?:then |now |just )?{_ORDER}\b|(?:\S+ ){{0,5}}{_VERB}\b)",
    # People leave the comma out of "beta not alpha" and "no it is beta".
    r"\s(?=(?:instead of|rather than)\s)",
    _not_after(f"{_BEFORE_A_PLAIN_NOT} better best") + r"(?<!ly)\s(?:and )?(?=not\s(?!to\b))",
    _not_after("as way how what that like where") + r"\s(?=it (?:is|should be)\s)",
)
_BREAK = pattern(f"({'|'.join(_CLAUSE_ENDS)})")
_DATE_COMMA = pattern(
    rf"(\b{MONTH}\.? \d\d?(?:st|nd|rd|th)?|(?<!not )\b\w+day(?=, (?:{MONTH} \d|\d))),(?= (?:\d|{MONTH}))"
)

_POLITE = pattern(
    r"\b(?:can|could|would|will) (?:you|u)\b(?! (?:tell|remember (?:wh|how|if)|explain|say|ever|really|even))"
    r"|\bplease\b"
)
_ASKS = pattern(
    r"(?:(?:is|are|was|were|does|did|should|shall|would|could|can|will|has|have|am|do|may) (?:not )?"
    r"(?:i|we|you|it|the|that|this|there|they|he|she|my|our|any\w*)\b(?<!have the)(?<!have it)(?<!do the)"
    r"(?<!do that)(?<!do it)"
    r"|(?:why|who|which|where|when|how|what)\b(?! (?:i|we|you) (?:\w+ )?(?:meant|had|said|told|gave)| it was| about))"
)
_REPORTED = pattern(
    r"(?<!\bi )(?<!\bwe )(?<!\byou )(?<!\bhave )(?<!\bjust )(?<!\bfirst )(?<!\bthat )(?<!ly )(?<!never )(?<!not )"
    r"\b(?:says|said|told|tells|wrote|writes|asked|asks|suggest(?:s|ed)|claims|claimed|thinks|yelled|shouted|reads)\b"
    r"|\b(?:according to|rumou?r|imagine|suppose|supposing|what if|hypothetically|i wonder|i doubt"
    r"|i wish(?! (?:i|we) had))\b"
)


class Tone(IntEnum):
    """How plainly the speaker marks a change. Only `FIRM` brings back a retired value."""

    NONE = 0
    HINT = 1
    FIRM = 2


_OPENERS = {
    Tone.FIRM: """actually, no wait, wait no, no no, nope, nah,
        no(?! (?:longer|need|one|more|way|going|reason|point|changes?|news|updates?|problem|worries)),
        sry, soz, not that(?: one)?(?=$),
        correction, sorry(?! to| if), oops, whoops, oop, my bad, my mistake, apologies, false alarm, scratch that,
        strike that, scrap that, (?:it )?turns out(?: that)?, in fact, or rather, on second thoughts?,
        change of plans?, i was wrong, i mean, i misspoke, i lied, typo, from now on, going forward,
        as of (?:now|today), to correct (?:that|myself), edit(?=$), update(?=$), starting (?:now|today),
        effective (?:immediately|today|now), these days, nowadays""",
    Tone.HINT: """oh+, ah+, hm+, wait, hang on, hold (?:on|up), er+m?, uh+, um+, ugh, argh, damn, shoot, rather, oh no,
        now(?= the| our| my)""",
    Tone.NONE: r"""ok, okay, k, so, well, hey, hi, hello, yo, also, and, but, then, plus, btw, fyi, fwiw, ps,
        by the way, anyway, anyways, alright, yeah, yep, yes, sure, cool, great, right(?=$| so), please, pls, plz,
        just, note(?: that|(?=$| the| my| our)), please note(?: that)?,
        (?:remember|keep in mind|bear in mind|do not forget)(?: that)?,
        (?:note down|jot down|write down|make a note|save this|remember this)(?: that)?,
        (?:just )?(?:a |as a |quick |friendly )?reminder(?: that)?, for the record,
        for (?:future |your )?(?:reference|info|information|notes|records), heads[ -]up, (?:just )?so you know,
        (?:just )?letting you know(?: that)?, you should know(?: that)?,
        (?:just )?to (?:be clear|confirm|recap|repeat|reiterate|clarify),
        (?:as|like) (?:i|we) (?:said|mentioned|discussed|told you)(?: before| earlier)?,
        as (?:you know|discussed|mentioned|agreed), i (?:think|believe|guess|recall|reckon)(?: that)?,
        (?:i am )?pretty sure, iirc, afaik, apparently, basically, honestly, obviously, of course, currently,
        right now, at the moment, for now, again(?=$| the| my| our), in case you \w+(?: it)?,
        let the record show(?: that)?, let's say, note to self, recap, once again(?=$| the| my| our), now(?=$), like,
        lol, (?:can|could|would|will) (?:you|u),
        go ahead and, i (?:need|want|would like) you to, quick note, one more thing""",
}
_CLOSERS = {
    Tone.FIRM: """(?<!right )(?<!for )now, actually, instead, after all, again, once (?:more|again), from now on,
        going forward, sorry, oops, my bad, these days, nowadays, as of (?:now|today), from (?:today|here on(?: out)?),
        my mistake, this time, any ?more, any longer, i mean, rather, in fact""",
    Tone.HINT: "then",
    Tone.NONE: """please, pls, plz, thanks, thank you, thx, ty, btw, fyi, by the way, lol, haha, though, tho,
        right now, for now, at the moment, currently, for the record, for reference, (?:just )?so you know, i think,
        i believe, i guess, iirc, afaik, as usual, as always, of course, you know, for me,
        if i (?:recall|remember)(?: correctly| right)?, last (?:time )?i checked, as far as i (?:know|can tell),
        (?:as|like) i said,
        remember, apparently, obviously, cheers, atm, rn, (?:would|will|could|can) you, ok, okay, mate""",
}
_LEADING = [(tone, pattern(rf"{either(text)}(?:[\s!.]+|$)")) for tone, text in _OPENERS.items()]
_TRAILING = [(tone, pattern(rf"\s{either(text)}$")) for tone, text in _CLOSERS.items()]
_LONGEST_SENTENCE = 500


@dataclass(frozen=True)
class Clause:
    """`text` is `whole` without its fillers. `link` is the mark or word that ties it to the clause before."""

    whole: str
    text: str
    tone: Tone
    link: str


@dataclass(frozen=True)
class Sentence:
    clauses: tuple[Clause, ...]
    # It asks, supposes or reports, and so asserts nothing.
    is_idle: bool


class Message:
    def __init__(self, text: str) -> None:
        self._quotes: list[str] = []
        text = _PRIVATE.sub(" ", text).replace("’", "'").replace("‘", "'")
        self._text = _DATE_COMMA.sub("\\1\uf8ff", _QUOTED.sub(self._hide, text))

    def restore(self, text: str) -> str:
        """With its quotations back, less their marks."""
        return _PRIVATE.sub(lambda found: self._quotes[ord(found[0]) - _FIRST_QUOTE], text.replace("\uf8ff", ","))

    def sentences(self) -> Iterator[Sentence]:
        for raw in _SENTENCE.split(_THEREFORE.sub(" so ", self._text)):
            text = _REASON_FIRST.sub(r"\1 so ", " ".join(raw.split()))
            if not text or len(text) > _LONGEST_SENTENCE:
                continue
            for short, long in _SPELLED_OUT:
                text = short.sub(long, text)
            parts = ["", *_BREAK.split(text)]
            pairs = [(link, _trimmed(part)) for link, part in zip(parts[::2], parts[1::2], strict=True)]
            clauses = tuple(clause_of(part, link.strip().lower()) for link, part in pairs if part)
            is_marked = re.search(r"[?？؟](?!\w)|¿", text)
            asks = is_marked or any(
                _ASKS.match(c.text) and not re.match(r"can we|could we", c.text, re.I) for c in clauses[:1]
            )
            yield Sentence(clauses, bool((asks and not _is_request(text, clauses)) or _REPORTED.search(text)))

    def _hide(self, found: re.Match[str]) -> str:
        self._quotes.append(found[0][1:] if found[0].startswith(">") else found[0].strip("`\"'“”„«»「」"))
        return chr(_FIRST_QUOTE + len(self._quotes) - 1)


def is_quotation(text: str) -> bool:
    return len(text) == 1 and bool(_PRIVATE.match(text))


def _is_request(text: str, clauses: tuple[Clause, ...]) -> bool:
    """A request such as "could you undo that?" has the form of a question, and asks for no answer."""
    return bool(_POLITE.search(text)) and not any(
        _ASKS.match(clause.text) and not re.match("(?:can|could) we", clause.text, re.I) for clause in clauses
    )


def _trimmed(text: str) -> str:
    # Emoji and bullets go too.
    return re.sub(r"^(?:[-•¡]\s*(?=\D)|[\s\u2600-\u27bf\U0001f000-\U0001faff])+", "", text).rstrip(
        " .!?:;。！？\ufe0f" + "".join(re.findall("[\u2600-\u27bf\U0001f000-\U0001faff]", text))
    )


def clause_of(whole: str, link: str) -> Clause:
    text, tone = whole, Tone.NONE
    while found := [(match.end(), cue) for cue, form in _LEADING if (match := form.match(text))]:
        end, cue = max(found)
        text, tone = text[end:], max(tone, cue)
    while found := [(match.start(), cue) for cue, form in _TRAILING if (match := form.search(text))]:
        start, cue = min(found)
        text, tone = text[:start], max(tone, cue)
    return Clause(whole, text, tone, link)
