"""Weighs the sentences of found turns, by how likely each is to be what a search or a prompt wants, and joins them."""

import heapq
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import islice

from msgspec import Struct

from doxa.clients.messages import typed
from doxa.context import wording
from doxa.context.quotes import OUTCOME_CHARS, PASSAGES_READ, Quotation, Quoter
from doxa.excerpts import findings
from doxa.patterns import deferred
from doxa.records import Block, Turn
from doxa.search.lexical import Weights
from doxa.search.terms import EVERYDAY, query_terms, terms
from doxa.search.turns import Found, Search
from doxa.text import to_bytes

# What says little away from its place: a short item of a list, a lead-in, a heading, a shell's syntax.
_SCRAP = deferred(r"\A[-*] .{0,70}(?<![.!])\Z|:\**\Z|\A(?:#|(?:command|cmd): )|\\n")
# What says nothing there: a short lead-in, one line of a longer command, or a call's argument that holds no message.
_STUB = deferred(r"\A.{0,50}:\**\Z|\\\Z")
_ARGUMENT = deferred(r"\w+: (?!.*(?:-m|--title|--body) [\"'][^$])")
# Unasked, the command around a message is left out, even if it has that message's first line.
_COMMAND = deferred(r"\w+: |(?:git|gh|glab) ")
_COMMITS_SUBJECT = deferred(
    r"""\bgit (?:-\S+ \S+ )?commit\b[^\n"'<]{0,80}(?:(?:"\$\(cat )?<<-? ?\S+\n|["'])([^\n"]+)"""
)
_IN_QUOTES = deferred(r'(?<!\S)"([^"]{3,})"')
_CONDITION = deferred(r"(?i)[\W\d]*(?:if|unless|when|in case|suppose|assuming|otherwise|alternatively|option)\b")
_QUALIFIES = deferred(r"(?i)\W*(?:but|however|unless|only|(?:that|this)\b.*(?:\b(?:not|only|wrong)|n['’]t))\b")
# A line of Markdown. Its groups are a heading's mark, and the indentation and the mark of an item or a table's row.
_LINE = deferred(r"(?m)^(?=.*\S)(?:(##+ |\*\*[^*\n]+\*\*:?$)|( *)([-*] |\d+\. |\|)?).*")
_LEAST_BYTES, MOST_CHARS, _DOCUMENT_CHARS, _SETTING_CHARS = 20, 400, 2000, 200
_SENTENCES_COMPARED = 40
# Unasked, a turn gives at most so many sentences, and is judged by its best few. At a prompt, any other must have so
# much of it, in units of a term that occurs once. Asides are what is most often out of date.
_SENTENCES_UNASKED, _SENTENCES_JUDGED, _LEAST_OF_A_PROMPT = 5, 2, 0.5
# A sentence's worth is the logarithm of its odds of being what is wanted. It is a weighted sum of signals from 0 to 1.
# So much counts its likeness in meaning, and so much less each further sentence of one turn.
_MEANING, _REPETITION = 5.0, 0.1
# A sentence shows why its turn was found if it has this much of what the best match in that turn has of the query.
_OF_THE_BEST_MATCH = 0.3
# A sentence of this length has all of that signal. So far into a message, half of its lead is left.
_FULL_CHARS, _HALF_LEAD_CHARS = 200, 300
_LEAD_IN_CHARS = 80


class _Sentence(Struct, frozen=True):
    quote: Quotation
    # As it was written, with Markdown's marks.
    written: str
    # Its passage's score, and how much it settles.
    score: float
    settles: float
    is_unsettled: bool
    # The sentences just before and after it.
    neighbours: str


Worths = dict[Quotation, float]
# Whether a turn is to be told, given the terms of its best sentences.
Judge = Callable[[Found, Collection[str]], bool]


def weigh(quoter: Quoter, search: Search, near: list[Found], judge: Judge | None) -> Worths:
    worths, least = Worths(), _LEAST_OF_A_PROMPT * search.weights.rarest
    weigh_turn = _weigh_in_a_search if quoter.is_asked else _weigh_unasked
    for found in near:
        own = sorted(weigh_turn(quoter, search, found, near[0]), key=lambda pair: -pair[1])
        answers = [quote.text for quote, _ in own if quote.block.author != "user"][:_SENTENCES_JUDGED]
        is_wanted = judge is None or judge(found, terms(" ".join(answers)))
        if judge and not quoter.may_want_the_past:
            shares = {quote: search.weights.of(set(terms(quote.text)) - EVERYDAY) for quote, _ in own}
            own = [(quote, worth) for quote, worth in own if quote.text in answers or shares[quote] >= least]
        if is_wanted and quoter.told.isdisjoint(quote.block.id for quote, _ in own):
            for place, (quote, worth) in enumerate(own if quoter.is_asked else own[:_SENTENCES_UNASKED]):
                worths.setdefault(quote, worth - _REPETITION * place)
    if likeness_of := search.likeness_of:
        best = heapq.nlargest(_SENTENCES_COMPARED, worths, key=worths.__getitem__)
        return {one: worths[one] + _MEANING * likeness_of(one.text) for one in best}
    return worths


def as_hits(worths: Worths, weights: Weights) -> Worths:
    """The sentences that a turn needs to be understood take the worth of its best, and come first."""
    by_turn: dict[Turn, list[Quotation]] = {}
    for one in sorted(worths, key=lambda one: -worths[one]):
        by_turn.setdefault(one.turn, []).append(one)
    needed = {one: worths[own[0]] for own in by_turn.values() for one in _needed(own, weights)}
    return needed | {one: worth for one, worth in worths.items() if one not in needed}


def in_their_setting(quoter: Quoter, block: Block, quoted: Mapping[int, str]) -> str:
    """Joins sentences, which go by their starts. Unasked, a reply's come with those that they depend on."""
    found, said = dict(quoted), " ".join(quoted.values())
    for place in quoted.items() if block.kind == "text" and block.author != "user" and not quoter.is_asked else ():
        setting = ((start, quoter.clean(text, _SETTING_CHARS)) for start, text in _setting(block.text, *place))
        found = {start: text for start, text in setting if text.rstrip("…") not in said} | found
    # The body of a commit's message describes the fault, and only its subject says that this was mended.
    commits = _COMMITS_SUBJECT.finditer(block.readable) if block.kind == "call" else ()
    if subjects := [one[1] for one in commits if one.end() < min(quoted)]:
        found[-2 * _SETTING_CHARS] = wording.of_a_commit(quoter.clean(subjects[-1], _SETTING_CHARS))
    joined, end = "", 0
    for start, text in sorted(found.items()):
        joined, end = f"{joined}{' ' if start - end < 8 else ' … '}{text}" if joined else text, start + len(text)
    return joined


def _setting(reply: str, start: int, sentence: str) -> Iterator[tuple[int, str]]:
    """A condition before it, a "but" after it, what rules it out, and each lead-in, item and heading above it."""
    *above, own = (line for line in _LINE.finditer(reply) if line.start() <= start)
    beside = [(one.start(), one[0]) for one in findings.quotable(reply, *own.span())]
    yield from ((at, text) for at, text in beside if at + len(text) <= start and _CONDITION.match(text))
    yield from (one for one in [one for one in beside if one[0] > start][:1] if _QUALIFIES.match(one[1]))
    for later in findings.ranked(reply, only_verdicts=True):
        theory = set(query_terms(findings.theory_in(later.text)))
        if later.start > start and theory and theory.issubset(query_terms(sentence)):
            yield later.start, later.text
    # An item's first sentence says which case it is about.
    yield from ((one.start(), one[0]) for one in _lead_in(own) if own[3] and one.end() <= start)
    depth = _depth(own)
    for line in reversed(above):
        if _depth(line) < depth:
            depth = _depth(line)
            yield from ((one.start(), one[0]) for one in _lead_in(line))
        elif _depth(line) > depth == 0:
            return  # A paragraph after a list often closes the reply, under whatever heading came last.


def _lead_in(line: re.Match[str]) -> list[re.Match[str]]:
    """All of a heading, the first sentence of an item, and the last of a paragraph."""
    said = list(findings.quotable(line.string, max(line.end(3), line.start()), line.end()))
    return [line] if line[1] else said[:1] if line[3] else said[-1:]


def _depth(line: re.Match[str]) -> int:
    return -1 if line[1] else len(line[2]) + bool(line[3])


def _needed(own: list[Quotation], weights: Weights) -> Iterator[Quotation]:
    """Of one turn's sentences, best first: one that matches, one of a reply, and its sequel if it is only a lead-in."""
    shares = {one: weights.share(set(terms(one.text))) for one in own}
    least = _OF_THE_BEST_MATCH * max(shares.values())
    yield next(one for one in own if shares[one] >= least)
    for reply in islice((one for one in own if one.block.seq != one.turn.seq), 1):
        yield reply
        if not reply.start and len(reply.text) < _LEAD_IN_CHARS:
            sequels = (one for one in own if one.block is reply.block and one.start)
            yield from heapq.nsmallest(1, sequels, key=lambda one: one.start)


def _weigh_unasked(quoter: Quoter, search: Search, found: Found, best: Found) -> Iterator[tuple[Quotation, float]]:
    """It goes by a sentence's own terms, since people type much the same request about different work."""
    weights, top = search.weights, best.passages[0]
    most_terms = weights.of(top.matched) or 1
    for sentence in _sentences(quoter, found, weights):
        worth = 4 * found.score / (best.score or 1) + 1.5 * sentence.score / (top.score or 1)
        worth += 2.5 * min(weights.of(set(terms(sentence.written))) / most_terms, 1)
        worth += min(len(sentence.written) / _FULL_CHARS, 1) + 0.7 * sentence.settles
        worth += (2 + 2.5 * _lead(sentence.quote)) * (sentence.quote.block.seq == found.turn.outcome)
        yield sentence.quote, worth - bool(_SCRAP.search(sentence.written)) - 1.5 * sentence.is_unsettled


def _weigh_in_a_search(quoter: Quoter, search: Search, found: Found, best: Found) -> Iterator[tuple[Quotation, float]]:
    """An answer often has the keywords. A question's words stand rather in the request, and in sentences around it."""
    weights, request = search.weights, quoter.request(found.turn)
    requested, phrases = terms(request.text[:MOST_CHARS] if request else ""), _IN_QUOTES.findall(search.query.lower())
    of_its_turn = 3.5 * found.score / (best.score or 1) + 3 * weights.share(found.matched)
    for sentence in _sentences(quoter, found, weights):
        quote, own = sentence.quote, {*terms(sentence.written), *requested}
        worth = of_its_turn + (2 * weights.share(own) + 2 * weights.share(own.union(terms(sentence.neighbours))))
        if search.is_keywords:
            worth += 1.5 * (weights.share(set(terms(quote.text))) + sentence.score / (best.passages[0].score or 1))
            worth += bool(quoter.changed_by(found.turn))
        # Words in quotation marks count wherever they stand in a message.
        worth += 10 if any(phrase in quote.text.lower() for phrase in phrases) else 4 * _lead(quote)
        worth += 3 * (quote.block.seq == found.turn.outcome) + 2 * (quote.block.author == "user")
        worth += 2 * min(len(sentence.written) / _FULL_CHARS, 1) + 0.7 * sentence.written.startswith(("-", "*"))
        yield quote, worth - bool(_SCRAP.search(sentence.written)) - sentence.is_unsettled


def _lead(quote: Quotation) -> float:
    """A message gives its point first."""
    return 1 / (1 + quote.start / _HALF_LEAD_CHARS)


def _sentences(quoter: Quoter, found: Found, weights: Weights) -> Iterator[_Sentence]:
    """Those of its best passages, and of its outcome, which may answer in other words than the query's."""
    spans = {(one.place.seq, one.start, one.stop): one.score for one in found.passages[:PASSAGES_READ]}
    if found.turn.outcome:
        spans.setdefault((found.turn.outcome, 0, OUTCOME_CHARS), 0)
    seen = set[tuple[int, str]]()
    for (seq, start, stop), score in spans.items():
        block = quoter.block(seq)
        # A client puts words of its own into the user's messages.
        own = typed(block.text) if block.author == "user" else block.readable
        text = own if block.author == "user" and not block.text[stop + block.growth :] else block.passage(start, stop)
        settled = findings.ranked(text) if (is_reply := block.author == "model") and not quoter.is_asked else ()
        matches = list(findings.quotable(text, 0, len(text)))
        for number, match in enumerate(matches):
            said = match[0].strip()
            # In bytes, since a Chinese character says more than a letter.
            is_long = len(to_bytes(said)) >= min(_LEAST_BYTES, len(text))
            is_whole = (is_long or (quoter.is_asked and weights.of(set(terms(said)) - EVERYDAY))) and said in own
            # The outcome's stretch overlaps the passages that were found in it.
            if (seq, said) in seen or not (is_whole and _is_fit_to_quote(quoter, found.turn, block, said, weights)):
                continue
            seen.add((seq, said))
            weight = next((one.weight for one in settled if one.start < match.end() and match.start() < one.stop), -1)
            quote = Quotation(found.turn, block, start + match.start(), quoter.clean(said, MOST_CHARS))
            neighbours = " ".join(one[0] for one in matches[max(number - 1, 0) : number + 2] if one is not match)
            settles, is_unsettled = min(weight, 3) / 3 * is_reply, is_reply and findings.is_unsettled(said)
            yield _Sentence(quote, said, score, settles, is_unsettled, neighbours)


def _is_fit_to_quote(quoter: Quoter, turn: Turn, block: Block, sentence: str, weights: Weights) -> bool:
    # Who asks may want to know how things stood. Unasked, that passes for how they stand, and so does a line of a
    # pasted report.
    is_unasked = not quoter.may_want_the_past
    if block.author == "user":
        # One paste of a terminal is much like the next, and its lines tell the model nothing.
        own = {term for term in terms(sentence) if term.isalpha()}
        is_new = len(block.text) <= MOST_CHARS or len(own & weights.idf.keys()) <= len(own) / 2
        return is_new and not (is_unasked and len(block.text) > _DOCUMENT_CHARS)
    if is_unasked:
        # On the way to its last reply, a model mostly says what it is about to do.
        goes_on = turn.outcome not in (0, block.seq) or quoter.changes_after(turn.thread, turn.seq, block.seq)
        is_on_the_way = block.kind == "text" and (goes_on or findings.intends(sentence))
        is_in_doubt = findings.guesses(sentence) or (is_on_the_way and not findings.is_verdict(sentence))
        if is_in_doubt or quoter.is_stale(turn, block, sentence):
            return False
    syntax = _COMMAND if is_unasked else _ARGUMENT
    return not (_STUB.search(sentence) or (block.kind == "call" and syntax.match(sentence)))
