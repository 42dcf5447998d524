"""Text to terms. Both databases index these as they are, so a query is never search syntax."""

import functools
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, pairwise

from doxa.clients.calls import is_clients_own, purpose_of
from doxa.clients.outputs import was_turned_down
from doxa.patterns import deferred
from doxa.records import Block
from doxa.text import stem, stems, to_bytes, to_text, without_colours

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can could d did
    didn do does doesn doing don during each for from had has have having he her here hers him his how i if in into is
    isn it its just ll m me more most my no nor not of on once only or other our out over re s same she should so some
    such t than that the their them then there these they this those through to too until up us ve very was wasn we
    were what when where which while who whom whose why will with would you your
    aren couldn hadn hasn shouldn weren wouldn""".split()  # noqa: SIM905
)
# Those of German, French, Spanish, Portuguese, Italian, Dutch and Russian. One alone may be a term, as `der` or `os`.
_OTHER_STOP_WORDS = frozenset(
    """aber auch auf aus bei das dass dem den der die du ein eine einem einen einer es für gibt habe haben hast hat ich
    im ist mit nach nicht noch oder sind über um und uns von wann war warum welche wer wie wir wird wo wurde zu zum zur
    au avec avons ce comment dans de des elle en est et il je l la le les nous où par pas pour pourquoi qu quand que
    quel qui quoi sont sur un une vous al como cómo con cuál cuándo del dónde el está fue hay hemos las lo los para por
    qué se sobre una y com da dos é em foi na não o onde os qual uma abbiamo che cosa della di dove è non per perché
    sul aan dat een hebben het hoe niet op van voor waar waarom wat zijn в где для и как мы на не о по почему про с что
    это""".split()  # noqa: SIM905
)
# Words of any request or question about work. A young archive has seen few of them, and would take them for rare.
EVERYDAY = stems(
    """actually add ago already anything back better change check code come commit continue earlier else ever file
    find fine fix get give go good great happen help issue keep know last let like look make maybe mean need new
    next now ok okay one please previous problem put real really reason remember right run say see show something
    start still sure take tell test thank thing think time try update use want way well work wrong yeah yes yet
    across against around behind between onto within without"""
)
# English verbs and nouns whose forms no suffix rule connects.
_FORMS = """begin began begun, break broke broken, bring brought, build built, buy bought, catch caught, child children,
    choose chose chosen, come came, draw drew drawn, drive drove driven, eat ate eaten, feel felt, find found,
    fly flew flown, forget forgot forgotten, get got gotten, give gave given, go went gone, grow grew grown,
    hear heard, hold held, keep kept, know knew known, lose lost, make made, meet met, pay paid, run ran, say said,
    see saw seen, sell sold, send sent, sing sang sung, speak spoke spoken, spend spent, take took taken,
    teach taught, tell told, think thought, throw threw thrown, win won, write wrote written"""
_IRREGULAR = {form: base for base, *forms in map(str.split, _FORMS.split(",")) for form in forms}
# Scripts that are written without spaces: Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul with its glued particles.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0981-\u0dff])"
_WORD = deferred(rf"[{_UNSPACED}]+|{_LETTER}+(?:[./:@-]{_LETTER}+)*")
_ASCII_WORD = deferred(r"\w+(?:[./:@-]\w+)*", re.ASCII)
# `_WORD` is slow to compile and to run, and English text does not need it for its dashes, quotes, arrows and ticks.
_MAY_BE_A_LETTER = deferred("[^\0-\x7f\u2010-\u2015\u2018-\u2023\u2190-\u21ff\u2500-\u2775]")
_BETWEEN_WORDS = re.sub(rb"[^\w./:@\x80-\xff-]", b" ", bytes(range(256)))
_IS_UNSPACED = deferred(f"[{_UNSPACED}]")
_PARTS = deferred(r"[./:@_-]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NAMES, _FOLDERS = deferred("[./:@-]"), deferred("[/:]")
_ACCENTS = deferred("[\u0300-\u036f]")
_PUBLISHES = deferred(r"\bgit (?:-\S+ \S+ )?commit\b|\b(?:gh|glab) (?:pr|mr|issue) (?:create|comment|edit)\b")
_MAX_TERM = 80
PASSAGE_CHARS = 1000
SPEAKERS = ("user", "model", "agent")
# Any other speaker is a person's name.
ROLES = frozenset(("user", "assistant", "tool", "system"))


def terms(text: str) -> list[str]:
    """Words stemmed; an identifier or path both whole and in parts; unspaced text as characters and their pairs."""
    return list(chain.from_iterable(map(_expand, words(text))))


def chunks(text: str) -> list[str]:
    """Stretches that hold whole words. The same ones recur all the time, so their terms are worth caching."""
    return to_text(to_bytes(without_colours(text)).translate(_BETWEEN_WORDS)).split()


def query_terms(text: str) -> list[str]:
    """The distinct terms of a query, without its stop words unless it has nothing else."""
    telling = telling_words(text) or words(text)
    return list(dict.fromkeys(chain.from_iterable(_expand(word, query=True) for word in telling)))


def telling_words(text: str) -> list[str]:
    telling = [word for word in words(text) if word.lower() not in STOP_WORDS]
    others = {word for word in telling if word.lower() in _OTHER_STOP_WORDS and not word.isupper()}
    return [word for word in telling if word not in others] if len(others) > 1 else telling


def keywords(text: str) -> str:
    """Each telling word once, in order."""
    return " ".join(dict.fromkeys(word for word in telling_words(text) if not word.isdigit()))


def heading(block: Block) -> str:
    """The file, command or person that all of a block's passages are about."""
    return block.subject[-120:] or ("" if block.speaker in ROLES else block.speaker[:120])


def is_said(block: Block) -> bool:
    """Whether a person or a model wrote it for a reader: a message, a commit's message, or the text of a PR."""
    if block.kind == "call":
        return block.action == "run" and bool(_PUBLISHES.search(block.subject))
    if block.kind == "output":
        return is_clients_own(block.tool) and (purpose_of(block.tool) == "question" or was_turned_down(block.text))
    return block.kind == "text" and block.author in SPEAKERS


def words(text: str) -> list[str]:
    text = without_colours(text)
    if text.isascii() or not _MAY_BE_A_LETTER.search(text):
        return _ASCII_WORD.findall(text)
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def passages(text: str) -> Iterator[tuple[int, int]]:
    """Spans that cover a text, cut between lines, else between sentences or words."""
    start = 0
    while len(text) - start > PASSAGE_CHARS * 1.2:
        low, high = start + PASSAGE_CHARS // 2, start + PASSAGE_CHARS
        cuts = (text.rfind(mark, low, high) for mark in ("\n\n", "\n", ". ", "。", " ", ","))
        stop = next((cut + 1 for cut in cuts if cut >= 0), high)
        yield start, stop
        start = stop
    yield start, len(text)


def clear_cache() -> None:
    _expand_short.cache_clear()
    _stem.cache_clear()


def _expand(word: str, query: bool = False) -> tuple[str, ...]:
    if word[0] >= "\u0e00" and _IS_UNSPACED.match(word):
        pairs = tuple(a + b for a, b in pairwise(word))
        return (pairs or (word,)) if query else (*pairs, *word)
    return _expand_short(word) if len(word) <= _MAX_TERM else _expand_short.__wrapped__(word)


@functools.lru_cache(maxsize=100_000)
def _expand_short(word: str) -> tuple[str, ...]:
    if word.isalpha() and (word.islower() or word.istitle() or word.isupper()):
        return (_stem(word),)
    if word.isdecimal() and word.isascii():
        return (word[:_MAX_TERM],)
    parts = filter(None, _PARTS.split(word))
    spans = dict.fromkeys((word, *_FOLDERS.split(word), *_NAMES.split(word)))
    # Stemming a whole name too lets `websocket` meet `WebSocket`.
    wholes = [_stem(name) if name.isalpha() else _plain_term(name) for name in spans]
    return tuple(filter(None, dict.fromkeys([*wholes, *map(_stem, parts)])))


@functools.lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    word = _plain_term(word)
    return stem(_IRREGULAR.get(word, word)) or "_"


def _plain_term(word: str) -> str:
    """Unlike `text.fold`, this drops accents. Stores hold its results, so it may not change."""
    if not word.isascii():
        word = re.sub(r"[\s'\"\\]", "", _ACCENTS.sub("", unicodedata.normalize("NFD", word.casefold())))
    return word.lower()[:_MAX_TERM]
