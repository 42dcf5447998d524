"""Answers a search by words: with what cured an error, what was said, and what tools printed."""

import math
import re
from collections.abc import Collection, Iterable
from itertools import islice

from msgspec import structs

from doxa.clients.outputs import COMMIT
from doxa.context import digest, pages, wording
from doxa.context.cures import cures
from doxa.context.pages import Entry, Recalled
from doxa.context.quotes import Quoter
from doxa.excerpts.signatures import causes_in, errors_in, without_particulars
from doxa.records import Block, Turn
from doxa.search import queries
from doxa.search.hits import describe, excerpt, notices
from doxa.search.queries import Query
from doxa.search.recall import nothing_found
from doxa.search.scores import Match
from doxa.search.terms import SPEAKERS, STOP_WORDS, query_terms, telling_words, terms
from doxa.search.turns import TURNS_JUDGED, Found, Search, find_turns, may_be_chance
from doxa.space import Space
from doxa.store import index
from doxa.text import one_line, without_colours
from doxa.times import day

# In tokens: the answer to a question, to an error and to keywords, which are soon tried anew, and one turn.
_QUESTION_TOKENS, _ERROR_TOKENS, _KEYWORDS_TOKENS, _HIT_TOKENS = 1250, 550, 350, 160
# A question needs less if one reply has this share of it.
_PRECISE_TOKENS, _PRECISE_SHARE = 700, 0.7
# For keywords and for all else: what a further sentence must promise. See `digest.of_turns`.
_KEYWORDS_CHANCE, _LEAST_CHANCE = 6e-6, 1e-7
_LIKE_AN_ERROR = re.compile(r"[^?]*?\S: [^?]+")
# The answer to "which database do we use?" need not have that verb, and much else has it.
_IN_USE = re.compile(r"(?i)\b((?:do|did|are) we) us(?:e|ing)\b")
_VERSION = re.compile(r"(?<!\S)v?(\d+\.\d+\.\d+)(?![\w-]|\.\w)")
# In a shell, people leave the question mark out.
_A_QUESTION = re.compile(r"[?？]|\A(?:how|wh(?:at|en|ere|ich|o|y)|did|do|does|is|are|was|were|ha(?:s|ve)|can) ", re.I)
_OF_THE_BEST, _OUTPUTS, _NAMES_COMPARED, _NAMES_SEARCHED = 0.55, 3, 20, 3
# A match's share of the query's weight, or its likeness in meaning: where it is worth showing, and where it is good.
_LEAST_SHARE, _LEAST_LIKENESS, _GOOD_SHARE, _GOOD_LIKENESS = 0.25, 0.5, 0.45, 0.6
# Among fewer passages than this, the likest is less often like a query by chance, so this much less will do.
_YOUNG_PASSAGES, _LESS_CHANCE = 200, 0.15
# Where nobody has said one of the query's words, a match needs this much more to be shown, and this share to be good.
_DOUBT, _AMPLE_SHARE = 0.15, 0.65
# What a tool printed must have this share. For a long query, it replaces a weak match if it has so much more.
_PRINTED_SHARE, _SHORT_WORDS, _PRINTED_LEAD, _PRINTED_CHARS, _LINE_CHARS = 0.6, 4, 0.3, 300, 160
# A block, its lines that match, and the best of those.
_Printed = tuple[Block, str, str]


class _Fit:
    """How well the best of what was said matches a query."""

    def __init__(self, search: Search) -> None:
        weights, best = search.weights, search.found[:TURNS_JUDGED]
        passages = [passage for one in best for passage in one.passages]
        shares = [(weights.share(one.passages[0].matched), one.passages[0].place.author) for one in best]
        # Of the query's weight, and the number of its terms.
        self.share = max((share for share, _ in shares), default=0.0)
        self.terms = max((len(passage.matched) for passage in passages), default=0)
        is_young = weights.passages_said < _YOUNG_PASSAGES
        likeness = max((passage.likeness for passage in passages), default=0.0) + _LESS_CHANCE * is_young
        # To the model, a name that it does not know is like any other that is spelled much the same.
        is_alike = likeness >= _GOOD_LIKENESS and bool(weights.idf)
        least, good = (_LEAST_SHARE + _DOUBT, _AMPLE_SHARE) if weights.unknown else (_LEAST_SHARE, _GOOD_SHARE)
        self.is_worth_showing = self.share >= least or likeness >= _LEAST_LIKENESS
        # "The login page" is not any page, however rare that word is.
        is_on_topic = any(len(weights.topic & one.matched) >= min(len(weights.topic), 2) for one in best)
        self.is_good = is_alike or (self.share >= good and is_on_topic and not _may_lack_its_topic(search))
        self.is_sure = self.is_good and (likeness >= _LEAST_LIKENESS or not may_be_chance(search))
        self.is_precise = any(share >= _PRECISE_SHARE and author != "user" for share, author in shares)


def _may_lack_its_topic(search: Search) -> bool:
    """In another language than English, many words that match may be mere grammar, and any that doesn't the topic."""
    is_a_sentence = "?" in search.query or any(letter.isalpha() for letter in search.query if not letter.isascii())
    is_english = any(word[2:] and word in STOP_WORDS for word in search.query.split()) or not is_a_sentence
    unknown = set(search.weights.unknown)
    return not is_english and any(unknown.issuperset(query_terms(word)) for word in telling_words(search.query))


def matches(quoter: Quoter, query: Query, room: int, besides: Collection[str], limit: int) -> Recalled:
    is_error = bool(errors_in(query.words) or _LIKE_AN_ERROR.fullmatch(query.words))
    # Keywords may have "error" or "failed" among them, but an error as it was printed has a colon.
    is_printed = is_error and ":" in query.words
    is_keywords = not (is_printed or _A_QUESTION.search(query.words))
    usual = _KEYWORDS_TOKENS if is_keywords else _ERROR_TOKENS if is_printed else _QUESTION_TOKENS
    search = structs.replace(_search(quoter, query, is_error, besides), is_keywords=is_keywords)
    words, fit = search.query, _Fit(search)
    room = min(room, usual, _PRECISE_TOKENS if fit.is_precise else usual)

    cured = cures(quoter, room // 2) if is_error and not query.is_narrowed else ()
    first = pages.within((Entry(item.text, item.source) for item in cured), room // 2)

    lead = 0 if fit.is_good or is_error or len(telling_words(words)) <= _SHORT_WORDS else fit.share + _PRINTED_LEAD
    printed = _printed(quoter, structs.replace(query, words=words), besides, max(lead, _PRINTED_SHARE))
    is_said = fit.is_good or (fit.is_worth_showing and not printed)
    wanted: Iterable[Entry] = (_output_with_its_turn(quoter, block, lines) for block, lines, _ in printed)
    if is_said and not is_printed:
        wanted = _beside_what_was_said(quoter, printed, set(query_terms(words)), fit.terms)
    left = (room // 2 if is_said else room) - pages.size(first)
    # Beside what was said, an output is not worth the room if it would have to be cut.
    outputs = pages.within((one for one in wanted if not is_said or pages.size([one]) <= left), left)

    near = [one for one in search.found[:limit] if is_said and one.score >= _OF_THE_BEST * search.found[0].score]
    # An output that adds no word of the query gets only the room that is left over.
    is_needed = is_error or fit.terms < len(query_terms(words))
    left = room - pages.size(first + outputs * is_needed) if fit.is_good else room * 2 // 3
    said = _said(quoter, query, search, near, left)
    if said and not is_needed and pages.size(said + outputs) > room:
        outputs = []

    entries = [*first, *outputs, *said] if is_error else [*first, *said, *outputs]
    absent = _absent(query.words, set(search.weights.unknown).difference(*(terms(one.text) for one in outputs)))
    if not entries:
        narrowed = " A filter left some of them out." * query.is_narrowed
        return Recalled(before=nothing_found(quoter.space.index, query.words) + narrowed + absent * bool(search.found))
    asked = set[str]() if is_error else set(query_terms(words))
    is_in_print = any(asked.issubset(terms(f"{block.subject} {lines}")) for block, lines, _ in printed)
    causes = map(as_a_run, causes_in(query.words) if is_error else ())
    if not (first or all(any(cause.search(one.text) for one in entries) for cause in causes)):
        return Recalled(before=wording.WEAK, entries=entries[:limit])
    doubt = "" if fit.is_sure or first else absent.strip() if is_in_print else f"{wording.WEAK}{absent}"
    return Recalled(before=doubt, entries=entries[:limit])


def _search(quoter: Quoter, query: Query, is_error: bool, besides: Collection[str]) -> Search:
    """Among what was said. What a tool printed is searched apart."""
    space = quoter.space
    space.index.prepare()
    if is_error:
        words = without_particulars(query.words)
    else:
        words = _whole_names(space, _versions_as_said(space, queries.subject_of(query.words) or query.words))
        words = _IN_USE.sub(r"\1", words)

    def is_wanted(place: index.Place, turn: Turn) -> bool:
        return query.author != "tool" and place.id not in besides

    return find_turns(space.index, words, quoter.is_rewound, is_wanted, is_asked=True, period=query.period, scope=query)


def _said(quoter: Quoter, query: Query, search: Search, near: list[Found], room: int) -> list[Entry]:
    if near and query.until < math.inf and not (query.thread or query.branch):
        # What overruled an answer may have come after that time.
        everywhere = find_turns(quoter.space.index, search.query, quoter.is_rewound)
        search = structs.replace(search, found=[*near, *everywhere.found])
    chance = _KEYWORDS_CHANCE if search.is_keywords else _LEAST_CHANCE
    digests = digest.of_turns(quoter, search, near, max(room, _HIT_TOKENS), least_chance=chance)
    if digests and room >= _HIT_TOKENS:
        return [Entry(one.text, one.source) for one in digests]
    # A hit that is cut is better than the word that there is none.
    too_long = digests or digest.of_turns(quoter, search, near[:1], _QUESTION_TOKENS)
    return pages.within((Entry(one.text, one.source) for one in too_long), room)


def _versions_as_said(space: Space, words: str) -> str:
    """People write a version with and without its "v", and the word index holds these apart."""

    def spellings(version: re.Match[str]) -> str:
        both = version[1], f"v{version[1]}"
        return " ".join(one for one in both if space.read(index.holding, [index.SAID + one], 1)) or version[0]

    return words if '"' in words else _VERSION.sub(spellings, words, _NAMES_SEARCHED)


def _whole_names(space: Space, words: str) -> str:
    """A name that stands alone may be a run of a longer one's parts, as `DB_POOL` is of `APP_DB_POOL_SIZE`."""
    if telling_words(words) != [words] or not terms(words)[2:]:
        return words
    # The word index knows whole names and their single parts, but no run of parts. Any share keeps meaning out.
    found = space.index.search(words, _NAMES_COMPARED, share=0.01)
    asked = as_a_run(words)
    names = dict.fromkeys(name for passage in found.values() for name in telling_words(passage) if asked.search(name))
    is_known = any(name.lower() == words.lower() for name in names)
    return words if is_known or not names else " ".join(islice(names, _NAMES_SEARCHED))


def as_a_run(text: str) -> re.Pattern[str]:
    """Finds a text in any letter case, with no letter or digit beside it."""
    return re.compile(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])", re.IGNORECASE)


def _absent(words: str, unknown: set[str]) -> str:
    # A path or a name whose parts are all known may have been said within a longer one.
    absent = [word for word in telling_words(words) if unknown & set(query_terms(word)[1:] or query_terms(word))]
    return f" Nobody has said: {', '.join(dict.fromkeys(absent))[:60]}." if absent else ""


def _printed(quoter: Quoter, query: Query, besides: Collection[str], share: float) -> list[_Printed]:
    """The best blocks that no person or model said. Of one file, command or text, only one."""

    def is_wanted(match: Match) -> bool:
        is_said = match.place.kind == "text" and match.place.author in SPEAKERS
        # An output stands for its call.
        is_answered = match.place.kind == "call" and match.place.action in ("run", "read")
        return not (is_said or is_answered or match.second_hand or match.place.id in besides)

    if share > 1 or query.author in ("user", "agent"):
        return []
    asked, seen, printed = dict.fromkeys(query_terms(query.words), 1.0), set[str](), list[_Printed]()
    best = quoter.space.index.search(query.words, 50, wanted=is_wanted, scope=query, share=share)
    for block, passage in zip(best, map(without_colours, best.values()), strict=True):
        line = one_line(max(passage.split("\n"), key=lambda line: len(asked.keys() & terms(line))))
        keys = {line.lstrip("0123456789→:+- "), block.subject} - {""}
        # After a change, the first line merely confirms it. A linter's findings may follow.
        is_changed = block.kind == "output" and block.action in ("edit", "write") and not block.failed
        confirms = is_changed and line in one_line(block.text.partition("\n")[0])
        # Git repeats the subject of a commit, which was said.
        repeats = (made := COMMIT.match(line)) and made["subject"] in block.subject and made["hash"] not in query.words
        if seen.isdisjoint(keys) and not (confirms or repeats):
            printed.append((block, excerpt(passage, asked, _PRINTED_CHARS), line))
            seen |= keys
        if len(printed) == _OUTPUTS:
            break
    return printed


def _beside_what_was_said(quoter: Quoter, printed: list[_Printed], asked: set[str], terms_said: int) -> list[Entry]:
    """An output is worth a few lines if they have more of the query than any message, and one if that has it all."""
    for block, lines, line in printed:
        has_all = len(line) <= _LINE_CHARS and asked <= set(terms(line))
        if has_all or len(asked.intersection(terms(lines))) > terms_said:
            return [Entry(f"{day(block.at)} {_source(quoter, block, 60)}\n{line if has_all else lines}", block.id)]
    return []


def _output_with_its_turn(quoter: Quoter, block: Block, lines: str) -> Entry:
    turn = quoter.turn(block.thread, block.seq)
    where = digest.written(quoter, turn, ()) if turn else f"{day(block.at)}:"
    ending = pages.outcome(quoter, turn) if turn and block.action == "run" else ""
    return Entry("\n".join(filter(None, (where, _source(quoter, block, 100), lines, ending))), block.id)


def _source(quoter: Quoter, block: Block, chars: int) -> str:
    notice = quoter.space.read(notices, [block]).get(block.id, "")
    return f"{block.id}, {quoter.clean(describe(block), chars)}. {notice}".strip()
