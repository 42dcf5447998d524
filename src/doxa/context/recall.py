"""Answers `recall`, in the same way for the model's tool, MCP, the command line and the viewer."""

import math
import re
import string
from collections.abc import Collection, Iterable
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice

from msgspec import structs

from doxa import tokens
from doxa.context import digest, pages, wording
from doxa.context.cures import cures
from doxa.context.instructions import list_instructions, list_pins
from doxa.context.items import Occasion
from doxa.context.pages import Entry, Recalled
from doxa.context.quotes import REQUEST_CHARS, Quoter
from doxa.errors import DoxaError, StoreError
from doxa.excerpts.signatures import errors_in, without_particulars
from doxa.records import BLOCK_ID, Block, Hit, Thread, Turn
from doxa.search import queries
from doxa.search.hits import describe, excerpt, notices
from doxa.search.queries import Query
from doxa.search.recall import named, nothing_found, own_words
from doxa.search.recall import recall as find_blocks
from doxa.search.scores import Match
from doxa.search.terms import query_terms, telling_words, terms
from doxa.search.turns import Found, Search, find_turns
from doxa.space import Space
from doxa.store import blocks, index, subjects
from doxa.text import one_line, without_colours
from doxa.times import day

# An answer's size in tokens: for a page, a list, a question, an error, and keywords, which are soon tried anew.
PAGE_TOKENS, _LIST_TOKENS, _QUESTION_TOKENS, _ERROR_TOKENS, _KEYWORDS_TOKENS = 2400, 700, 1250, 550, 350
# A question needs less if one reply has this share of it.
_PRECISE_TOKENS, _PRECISE_SHARE = 700, 0.7
# For keywords and for all else: what a further sentence must promise. See `digest.of_turns`.
_KEYWORDS_CHANCE, _LEAST_CHANCE = 6e-6, 1e-7
# What the fence and doxa's own words take, and what one turn may.
_FRAME_TOKENS, _HIT_TOKENS = 110, 160
_BY_ID = re.compile(r"(\S+)(?:\s+(?:from\s+(\d{1,12})|(.+)))?", re.DOTALL)
_LIKE_AN_ERROR = re.compile(r"[^?]*?\S: [^?]+")
_VERSION = re.compile(r"(?<!\S)v?(\d+\.\d+\.\d+)(?![\w-]|\.\w)")
# In a shell, people leave the question mark out.
_A_QUESTION = re.compile(r"[?？]|\A(?:how|wh(?:at|en|ere|ich|o|y)|did|do|does|is|are|was|were|ha(?:s|ve)|can) ", re.I)
_TURNS_JUDGED, _OF_THE_BEST, _OUTPUTS, _HITS_NARROWED = 5, 0.55, 3, 1000
# The passages that a search scores: more than at a prompt, which must be quick.
_CANDIDATES, _CANDIDATES_NARROWED = 160, 3000
_NAMES_COMPARED, _NAMES_SEARCHED = 20, 3
_VERSIONS, _THREAD_ID_CHARS, _OWN_WORDS_CHARS = 40, range(8, 13), 300
# A match's share of the query's weight, or its likeness in meaning: where it is worth showing, and where it is good.
_LEAST_SHARE, _LEAST_LIKENESS, _GOOD_SHARE, _GOOD_LIKENESS = 0.25, 0.5, 0.45, 0.6
# Among fewer passages than this, the likest is less often like a query by chance, so this much less will do.
_YOUNG_PASSAGES, _LESS_CHANCE = 200, 0.15
# Where nobody has said one of the query's words, a match needs this much more to be shown, and this share to be good.
_DOUBT, _AMPLE_SHARE = 0.15, 0.65
# What a tool printed must have this share. For a long query, it replaces a weak match if it has so much more.
_PRINTED_SHARE, _SHORT_WORDS, _PRINTED_LEAD, _PRINTED_CHARS, _LINE_CHARS = 0.6, 4, 0.3, 300, 160


def recall(
    space: Space, text: str, budget: int = PAGE_TOKENS, besides: Collection[str] = (), folder: str = "", limit: int = 10
) -> Recalled:
    """In at most `budget` tokens, with at most `limit` turns. A search leaves out the blocks `besides`."""
    if not isinstance(limit, int) or limit < 1:
        raise DoxaError(f"The limit is {limit!r}. Give a whole number of 1 or more.")
    with suppress(StoreError):
        space.catch_up()
    query, room = space.read(queries.read, text), max(budget - _FRAME_TOKENS, 40)
    occasion = Occasion(kind="recall", thread=Thread(folder=folder), text=f"error: {query.words}")
    quoter = Quoter(space, occasion, _OWN_WORDS_CHARS if query.author == "user" else REQUEST_CHARS)
    if not query.words:
        if query.author == "user":
            is_everywhere = query == Query(words="", author="user", period=query.period)
            return _own_words(quoter, query, room) if is_everywhere else pages.requests(quoter, query, room)
        if query.thread:
            return pages.outline(quoter, quoter.thread(query.thread), 0, room)
        return pages.conversations(quoter, query, room)
    if by_name := _by_id(quoter, query, room) or _by_subject(quoter, query, room):
        return by_name
    if query.author == "user" and not queries.has_a_subject(query.words):
        return _own_words(quoter, query, min(room, _LIST_TOKENS), besides)
    found = _by_words(quoter, query, room, besides, limit)
    # "#882310" may be an order's number, but words that are merely like it are no answer.
    is_shown = any(query.words.removeprefix("#").lower() in entry.text.lower() for entry in found.entries)
    if BLOCK_ID.fullmatch(query.words) and not is_shown:
        raise DoxaError(
            f"There is no block {query.words} in space {space.name!r}. {_nearest_blocks(space, query.words)}"
        )
    may_be_an_id = not is_shown and query.words.isalnum() and len(query.words) in _THREAD_ID_CHARS
    if may_be_an_id and (near := get_close_matches(query.words, space.read(queries.thread_ids), 3, 0.8)):
        return structs.replace(found, before=f"{found.before} The nearest thread: {one_line(', '.join(near))}.".strip())
    return found


def hits_for(space: Space, text: str, limit: int) -> list[Hit]:
    """Single blocks, as `Memory.recall` gives them, but narrowed."""
    query = space.read(queries.read, text)
    if not query.is_narrowed:
        return find_blocks(space.index, text, limit)
    space.catch_up()
    hits = {hit.id: hit for hit in find_blocks(space.index, query.words, max(limit, _HITS_NARROWED))}
    found = space.read(blocks.get, hits)
    return [hits[block.id] for block in _admitted(space, query, [found[name] for name in hits])][:limit]


def _by_id(quoter: Quoter, query: Query, room: int) -> Recalled | None:
    """`ID`, `ID from NUMBER` or `ID WORDS`."""
    asked = _BY_ID.fullmatch(query.words.strip("\"'`") or query.words)
    name, start, words = asked.groups("") if asked else ("", "", "")
    block_id = "#" + name.removeprefix("#")
    if BLOCK_ID.fullmatch(block_id) and (block := quoter.space.archive.get(block_id)):
        return (
            pages.block_lines(quoter, block, words, room)
            if words
            else pages.block_page(quoter, block, int(start or 0), room)
        )
    thread = None if words else quoter.space.read(queries.thread_named, name)
    return pages.outline(quoter, thread, int(start or 0), room) if thread else None


def _by_subject(quoter: Quoter, query: Query, room: int) -> Recalled | None:
    """A command's latest output, or a file's changes and then its latest text."""
    limit = _HITS_NARROWED if query.is_narrowed else _VERSIONS
    found = _admitted(quoter.space, query, quoter.space.read(named, query.words, limit))
    path = query.words.strip("\"'`")
    if not found:
        return None
    if not quoter.space.read(subjects.of_path, path, 1):
        latest, *others = sorted(found, key=lambda block: (block.at, block.seq), reverse=True)
        listed = ", ".join(f"{block.id} ({day(block.at)})" for block in others[: min(room // 100, 6)])
        page = pages.block_page(quoter, latest, 0, room - tokens.estimate(listed))
        return structs.replace(page, before=f"{page.before} Others: {listed}.".strip()) if listed else page
    found.sort(key=lambda block: (block.at, block.seq))
    entries = pages.within(islice(pages.changes(quoter, path, query), 8), min(room // 2, _LIST_TOKENS))
    latest = next((block for block in reversed(found) if block.action != "edit"), found[-1])
    if entries and latest.action == "edit":
        return Recalled(entries=entries)
    left = room - _size(entries) - 50
    if entries[2:] or (entries and left < 20):
        return Recalled(entries=entries, after=f"Its text was first seen in {found[0].id}, and last in {latest.id}.")
    page = pages.block_page(quoter, latest, 0, max(left, 20))
    if not entries:
        return page
    text = [Entry(f"Its text, as last seen in {page.source}:\n{entry.text}", entry.block) for entry in page.entries]
    return structs.replace(page, entries=entries + text, source="", after=f"The first version: {found[0].id}.")


def _by_words(quoter: Quoter, query: Query, room: int, besides: Collection[str], limit: int) -> Recalled:
    def is_wanted(place: index.Place, turn: Turn) -> bool:
        return place.id not in besides and query.admits(place, turn)

    is_error = bool(errors_in(query.words) or _LIKE_AN_ERROR.fullmatch(query.words))
    # Keywords may have "error" or "failed" among them, but an error as it was printed has a colon.
    is_printed = is_error and ":" in query.words
    usual = _ERROR_TOKENS if is_printed else _QUESTION_TOKENS if _A_QUESTION.search(query.words) else _KEYWORDS_TOKENS
    room = min(room, usual)
    words = without_particulars(query.words) if is_error else queries.subject_of(query.words)
    quoter.space.index.prepare()
    words = words if is_error else _whole_names(quoter.space, _versions_as_said(quoter.space, words))
    depth = _CANDIDATES_NARROWED if query.is_narrowed else _CANDIDATES
    search = find_turns(quoter.space.index, words, is_wanted, depth, by_meaning=True, period=query.period)
    weights, best = search.weights, search.found[:_TURNS_JUDGED]
    share = max((weights.share(one.passages[0].matched) for one in best), default=0.0)
    replies = (passage for one in best for passage in one.passages[:1] if passage.place.author != "user")
    if any(weights.share(passage.matched) >= _PRECISE_SHARE for passage in replies):
        room = min(room, _PRECISE_TOKENS)
    is_young = quoter.space.read(index.progress).said < _YOUNG_PASSAGES
    likeness = max((one.likeness for one in best), default=0.0) + _LESS_CHANCE * is_young
    # To the model, a name that it does not know is like any other that is spelled much the same.
    is_alike = likeness >= _GOOD_LIKENESS and bool(weights.idf)
    is_good = (share >= _GOOD_SHARE and not weights.unknown) or share >= _AMPLE_SHARE or is_alike

    cured = cures(quoter, room // 2) if is_error and not query.is_narrowed else ()
    first = pages.within((Entry(item.text, item.source) for item in cured), room // 2)
    lead = 0 if is_good or is_error or len(telling_words(words)) <= _SHORT_WORDS else share + _PRINTED_LEAD
    printed = _printed(quoter, structs.replace(query, words=words), besides, max(lead, _PRINTED_SHARE))
    is_said = is_good or (
        not printed and (share >= _LEAST_SHARE + _DOUBT * bool(weights.unknown) or likeness >= _LEAST_LIKENESS)
    )
    terms_said = max((len(passage.matched) for one in best for passage in one.passages), default=0)
    wanted: Iterable[Entry] = (_output_with_its_turn(quoter, *one, words) for one in printed)
    if is_said and not is_printed:
        wanted = _beside_what_was_said(quoter, printed, words, terms_said)
    left = (room // 2 if is_said else room) - _size(first)
    # Beside what was said, an output is not worth the room if it would have to be cut.
    outputs = pages.within((one for one in wanted if not is_said or _size([one]) <= left), left)

    near = [one for one in search.found[:limit] if is_said and one.score >= _OF_THE_BEST * best[0].score]
    # An output that adds no word of the query gets only the room that is left over.
    is_needed = is_error or terms_said < len(query_terms(words))
    left = room - _size(first + outputs * is_needed) if is_good else room * 2 // 3
    said = _said(quoter, query, search, near, left, _KEYWORDS_CHANCE if usual == _KEYWORDS_TOKENS else _LEAST_CHANCE)
    if said and not is_needed and _size(said + outputs) > room:
        outputs = []
    entries = [*first, *outputs, *said] if is_error else [*first, *said, *outputs]
    absent = _absent(words, set(weights.unknown).difference(*(terms(one.text) for one in outputs)))
    if not entries:
        narrowed = " A filter left some of them out." * query.is_narrowed
        return Recalled(before=nothing_found(quoter.space.index, words) + narrowed + absent * bool(search.found))
    doubt = "" if is_good or first else absent.strip() if printed else f"{wording.WEAK}{absent}"
    return Recalled(before=doubt, entries=entries[:limit])


def _said(quoter: Quoter, query: Query, search: Search, near: list[Found], room: int, chance: float) -> list[Entry]:
    if near and query.until < math.inf and not (query.thread or query.branch):
        # What overruled an answer may have come after that time.
        search = structs.replace(search, found=[*near, *find_turns(quoter.space.index, search.query).found])
    digests = digest.of_turns(quoter, search, near, max(room, _HIT_TOKENS), least_chance=chance)
    said = [Entry(one.text, one.source) for one in digests]
    # A hit that is cut is better than the word that there is none.
    return said if room >= _HIT_TOKENS else pages.within(said, room)


def _versions_as_said(space: Space, words: str) -> str:
    """People write a version with and without its "v", and the word index holds these apart."""

    def spellings(version: re.Match[str]) -> str:
        both = version[1], f"v{version[1]}"
        known = find_turns(space.index, " ".join(both), depth=1).weights.idf
        return " ".join(one for one in both if one in known) or version[0]

    return words if '"' in words else _VERSION.sub(spellings, words, _NAMES_SEARCHED)


def _whole_names(space: Space, words: str) -> str:
    """A name that stands alone may be a run of a longer one's parts, as `DB_POOL` is of `APP_DB_POOL_SIZE`."""
    if telling_words(words) != [words] or not terms(words)[2:]:
        return words
    # The word index knows whole names and their single parts, but no run of parts. Any share keeps meaning out.
    found = space.index.search(words, _NAMES_COMPARED, share=0.01, with_notices=False)
    as_a_run = re.compile(rf"(?<![^\W_]){re.escape(words)}(?![^\W_])", re.IGNORECASE)
    names = dict.fromkeys(name for hit in found for name in telling_words(hit.passage) if as_a_run.search(name))
    is_known = any(name.lower() == words.lower() for name in names)
    return words if is_known or not names else " ".join(islice(names, _NAMES_SEARCHED))


def _absent(words: str, unknown: set[str]) -> str:
    # A path or a name whose parts are all known may have been said within a longer one.
    absent = [word for word in telling_words(words) if unknown & set(query_terms(word)[1:] or query_terms(word))]
    return f" Nobody has said: {', '.join(dict.fromkeys(absent))[:60]}." if absent else ""


def _printed(quoter: Quoter, query: Query, besides: Collection[str], share: float) -> list[tuple[Block, str]]:
    """The best blocks that no person or model said, each with its passage. Of one file, command or text, only one."""

    def is_wanted(match: Match) -> bool:
        is_said = match.place.kind == "text" and match.place.author in ("user", "model", "agent")
        # An output stands for its call.
        is_answered = match.place.kind == "call" and match.place.action in ("run", "read")
        return not (is_said or is_answered or match.second_hand or match.place.id in besides)

    space, seen, printed = quoter.space, set[str](), list[tuple[Block, str]]()
    best = space.index.search(query.words, 50, wanted=is_wanted, share=share, with_notices=False) if share <= 1 else []
    passages = {hit.id: without_colours(hit.passage) for hit in best}
    found = space.read(blocks.get, passages)
    for block in _admitted(space, query, [found[name] for name in passages if name in found]):
        keys = {_best_line(passages[block.id], query.words).lstrip("0123456789→:+- "), block.subject} - {""}
        if seen.isdisjoint(keys) and not block.subject.startswith("doxa "):
            printed.append((block, passages[block.id]))
            seen |= keys
        if len(printed) == _OUTPUTS:
            break
    return printed


def _best_line(passage: str, words: str) -> str:
    asked = set(query_terms(words))
    return one_line(max(passage.split("\n"), key=lambda line: len(asked.intersection(terms(line)))))


def _beside_what_was_said(quoter: Quoter, printed: list[tuple[Block, str]], words: str, terms_said: int) -> list[Entry]:
    """An output is worth a few lines if they have more of the query than any message, and one if that has it all."""
    asked = dict.fromkeys(query_terms(words), 1.0)
    for block, passage in printed:
        lines, line = excerpt(passage, asked, _PRINTED_CHARS), _best_line(passage, words)
        has_all = len(line) <= _LINE_CHARS and asked.keys() <= set(terms(line))
        if has_all or len(asked.keys() & terms(lines)) > terms_said:
            return [Entry(f"{day(block.at)} {_source(quoter, block, 60)}\n{line if has_all else lines}", block.id)]
    return []


def _output_with_its_turn(quoter: Quoter, block: Block, passage: str, words: str) -> Entry:
    turn = quoter.space.read(index.turns_of, [block.seq]).get(block.seq)
    where = digest.written(quoter, turn, ()) if turn else f"{day(block.at)}:"
    lines = excerpt(passage, dict.fromkeys(query_terms(words), 1.0), _PRINTED_CHARS)
    ending = pages.outcome(quoter, turn) if turn and block.action == "run" else ""
    return Entry("\n".join(filter(None, (where, _source(quoter, block, 100), lines, ending))), block.id)


def _source(quoter: Quoter, block: Block, chars: int) -> str:
    notice = quoter.space.read(notices, [block]).get(block.id, "")
    return f"{block.id}, {quoter.clean(describe(block), chars)}. {notice}".strip()


def _own_words(quoter: Quoter, query: Query, room: int, besides: Collection[str] = ()) -> Recalled:
    """With no subject to go by: how the user wants work done, and then their latest messages."""
    space = quoter.space
    standing = [(pin.id, pin.text) for pin in list_pins(space)] + [(i.block, i.text) for i in list_instructions(space)]
    typed = [(hit.id, hit.passage) for hit in own_words(space.index, query.words, 100)]
    said = dict(reversed([one for one in standing if queries.may_answer(query.words, one[1])] + typed))
    found = space.read(blocks.get, said.keys() - set(besides))
    chosen = _admitted(space, query, [found[name] for name in reversed(said) if name in found])
    entries = pages.within(
        (Entry(f"{day(b.at)} {quoter.line(b, said[b.id], _OWN_WORDS_CHARS)}", b.id) for b in chosen), room
    )
    return Recalled(entries=entries, before="" if entries else "The user has typed nothing of the kind.")


def _admitted(space: Space, query: Query, found: list[Block]) -> list[Block]:
    if not query.is_narrowed:
        return found
    seqs = [block.seq for block in found]
    places, holding = space.read(index.places, seqs), space.read(index.turns_of, seqs)
    return [block for block in found if block.seq in places and query.admits(places[block.seq], holding.get(block.seq))]


def _nearest_blocks(space: Space, name: str) -> str:
    """Those whose id has one character more, fewer or other."""
    cuts = ((name[:at], name[at + gone :]) for at in range(1, len(name) + 1) for gone in (0, 1))
    near = space.read(blocks.get, {a + b + c for a, c in cuts for b in ("", *string.digits, *string.ascii_lowercase)})
    return f"The nearest: {', '.join(sorted(near)[:3])}." if near else "Check the id, or search by words."


def _size(entries: list[Entry]) -> int:
    return sum(tokens.estimate(entry.text) + 2 for entry in entries)
