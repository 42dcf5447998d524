"""Decides which turns of other threads bear on a prompt. Most prompts get none.

A turn passes three tests, the cheapest first. It matches the prompt's words strongly. Its request and its best
sentences speak of the prompt's subject. And little has followed it that may have outdated it.
"""

import math
import re
from collections.abc import Collection, Iterator
from itertools import islice, pairwise

from msgspec import structs

from doxa.clients.messages import is_pin, typed
from doxa.context import digest, wording
from doxa.context.items import Item
from doxa.context.quotes import Quoter
from doxa.context.render import frame_tokens
from doxa.excerpts.signatures import errors_in
from doxa.patterns import deferred
from doxa.records import Thread
from doxa.search.index import bounded
from doxa.search.lexical import Weights
from doxa.search.terms import query_terms, terms, words
from doxa.search.turns import Found, Search, find_turns, may_be_chance
from doxa.text import stems

_TURNS_LOOKED_AT, _TURNS_READ, _TURNS_TOLD, _OF_THE_BEST = 60, 12, 3, 0.75
# A match has this strength, in units of a term that occurs once, and this share of the prompt or else ample strength.
# A first prompt needs less of each, as does one that points back.
_LEAST_STRENGTH, _LEAST_SHARE, _AMPLE_STRENGTH, _LENIENCE = 1.8, 0.33, 2.5, 0.75
# A turn gains up to this share for the terms that it has in common with what the thread has just been about.
_OF_THE_CONTEXT, _CONTEXT_CHARS = 0.5, 600
_TYPED_CHARS = 200
# A turn's bearing is its fit to the prompt times its freshness. One word in constant use is too weak a subject.
_LEAST_BEARING, _LEAST_SUBJECT = 0.55, 0.4
# Two passages belong to one stretch of talk if their numbers are this close.
_NEAR_PASSAGES = 60
# Among the best turns, a later one with this share of another's score has taken its subject up again.
_RIVALS, _OF_A_RIVAL = 30, 0.6
# While more blocks than this wait for the word index, the later word may be among them.
_MOST_UNINDEXED = 1000
# Words with which people point at the past, and at what the conversation has before it.
_POINTS_BACK = deferred(
    r"\b(?:again|earlier|previous(?:ly)?|last (?:time|week|month)|ago|yesterday|remember|remind|recall|used? to"
    r"|(?:i|we) thought|deci(?:ded?|sion)|(?:did|didn['’]t|have|had|were) we|why (?:do|don['’]t|did|was|were) we"
    r"|how come|any reason|what (?:was|happened|made|caused))\b",
    re.IGNORECASE,
)
_POINTS_HERE = deferred(
    r"\b(?:option \w|(?:point|step|item|finding) \d|your (?:plan|list|suggestion|proposal))\b"
    r"|\A\W*(?:no(?:pe)?[,.!]|(?:no )?wait[,.!])",
    re.IGNORECASE,
)
_POLITE_ORDER = deferred(r"\b(?:can|could|would) (?:you|we)\b", re.IGNORECASE)
# The chores of any project, and the parts of any path or link.
_ROUTINE = stems(
    """branch conflict create description git github latest main merge open pr pull push rebase review
    com github.com http https md src www"""
)


def related_turns(quoter: Quoter, room: int) -> Iterator[Item]:
    """The turns of other threads that bear on a prompt, unless its own thread says as much of the subject."""
    prompt, own = bounded(typed(quoter.occasion.text)), quoter.occasion.thread.id
    if is_pin(prompt):
        return
    # The proxy and some clients archive the prompt first, and nothing would match it as well as it does itself.
    index = quoter.space.index
    search = find_turns(index, prompt, quoter.is_rewound, lambda _, turn: turn.thread != own or bool(turn.outcome))
    points_back = bool(_POINTS_BACK.search(prompt))
    # A first prompt has nothing before it to narrow it down.
    is_open = points_back or not quoter.last_said
    if not is_open and _POINTS_HERE.search(prompt[:_CONTEXT_CHARS]):
        return
    if not (near := _best_matches(quoter, search, is_open)):
        return
    if quoter.space.unindexed() > _MOST_UNINDEXED:
        return
    # An open question is put to the memory, and what is old or often discussed may well answer it.
    is_a_question = is_open and ("?" in prompt or "？" in prompt) and not _POLITE_ORDER.search(prompt)
    if is_a_question and may_be_chance(search):
        return
    subject = _subject_of(prompt, search.weights)

    def bears_on_it(found: Found, quoted: Collection[str]) -> bool:
        # What answers a question about the past may have none of its words.
        if is_a_question and (points_back or quoter.may_want_the_past):
            return True
        strength = _strength(subject, search.weights, {*quoted, *_named_by_request(quoter, found)})
        if is_a_question:
            return strength > 0
        fit = (0.3 + strength) * math.exp(1.2 * search.weights.share(found.matched))
        return strength > _LEAST_SUBJECT and fit * _freshness(quoter, search, found) >= _LEAST_BEARING

    def would_mislead(found: Found) -> bool:
        return _is_of_another_error(quoter, found) or (not is_a_question and _was_acted_on(quoter, search, found))

    if not (near := [one for one in near if bears_on_it(one, one.matched) and not would_mislead(one)]):
        return
    search = structs.replace(search, found=[one for one in search.found if not quoter.is_own(one.turn.thread)])
    matched = {one.turn: sorted(one.matched, key=lambda term: (-search.weights.of([term]), term)) for one in near}
    for one in digest.of_turns(quoter, search, near, room - frame_tokens(*wording.HEADINGS["turn"]), bears_on_it):
        shared = ", ".join(matched.get(one.turn, ())[:5])
        reason = f"it shares the terms {shared}" if shared else "it overrules an earlier turn"
        yield Item.of("turn", one.text, source=one.source, reason=reason, order=-one.turn.at)


def _best_matches(quoter: Quoter, search: Search, is_open: bool) -> list[Found]:
    def is_another(thread: Thread) -> bool:
        """A subagent has given its report to its parent already."""
        is_its_subagent = bool(thread.parent) and thread.parent == quoter.occasion.thread.session
        return bool(thread.tip) and not (is_its_subagent or quoter.is_own(thread.id))

    best = search.found[:_TURNS_LOOKED_AT]
    others = [one for one in best if is_another(quoter.thread(one.turn.thread))][:_TURNS_READ]
    of_its_own = [one.passages[0].score for one in best if quoter.is_own(one.turn.thread)]
    weights, lenience = search.weights, _LENIENCE if is_open else 1

    def is_a_match(found: Found) -> bool:
        passage = found.passages[0]
        is_strong = passage.score >= lenience * max([_LEAST_STRENGTH * weights.rarest, *of_its_own])
        is_ample = weights.of(passage.matched) >= lenience * _AMPLE_STRENGTH * weights.rarest
        return is_strong and (is_ample or weights.share(found.matched) >= lenience * _LEAST_SHARE)

    # Most prompts end here, before any turn is read.
    if not any(map(is_a_match, others)):
        return []
    context = set(query_terms(" ".join(block.text[:_CONTEXT_CHARS] for block in quoter.last_said)))
    ranked = sorted((_in_context(quoter, one, context) for one in others), key=lambda one: -one.score)
    near = list(islice((one for one in ranked if not quoter.is_withdrawn(one.turn)), _TURNS_TOLD + (not context)))
    if not near or not is_a_match(max(near[:_TURNS_TOLD], key=lambda one: one.passages[0].score)):
        return []
    return [one for one in near if one.score >= _OF_THE_BEST * near[0].score]


def _in_context(quoter: Quoter, found: Found, context: set[str]) -> Found:
    if not context:
        return found
    best = found.passages[0]
    shared = context.intersection(terms(quoter.block(best.place.seq).passage(best.start, best.stop)))
    return structs.replace(found, score=found.score * (1 + _OF_THE_CONTEXT * len(shared) / len(context)))


def _is_of_another_error(quoter: Quoter, found: Found) -> bool:
    """Two pasted runs of one program have most words in common, whatever went wrong in each."""
    now, then = (errors_in(text, only_reports=True) for text in (quoter.occasion.text, quoter.asked(found.turn)))
    return bool(now and then) and now.keys().isdisjoint(then)


def _was_acted_on(quoter: Quoter, search: Search, found: Found) -> bool:
    """Whether it is talk, and work on the same subject came next. What was proposed or missing is so no longer."""
    if quoter.may_want_the_past:
        return False
    alike = {one.turn for one in search.found if one.score >= _OF_THE_BEST * found.score}
    return not alike.isdisjoint(quoter.work_after_talk(found.turn))


def _subject_of(prompt: str, weights: Weights) -> set[frozenset[str]]:
    """For each of the prompt's words, those of its terms that name a subject."""
    candidates = (term for term in weights.topic - _ROUTINE if term[1:] and not term.isdigit())
    naming = {term for term in candidates if not term.isalpha() or _comes_in_bursts(weights.postings[term])}
    # A link names one page, so only its whole counts. Its site and its owner are those of many others.
    spoken = (terms(word)[:1] if f"://{word}" in prompt else terms(word) for word in set(words(prompt)))
    return {frozenset(naming.intersection(its_terms)) for its_terms in spoken}


def _comes_in_bursts(passages: set[int]) -> bool:
    """Talk stays on a subject for a while. A mere turn of phrase may be as rare, but comes alone each time."""
    gaps = [after - before for before, after in pairwise(sorted(passages))]
    return len(gaps) < 2 or 2 * sum(gap <= _NEAR_PASSAGES for gap in gaps) >= len(gaps)


def _named_by_request(quoter: Quoter, found: Found) -> list[str]:
    """A reply need not repeat the subject of a typed line. A paste has too much besides its subject."""
    line = quoter.asked(found.turn).strip()
    return terms(line) if len(line) <= _TYPED_CHARS and "\n" not in line else []


def _strength(subject: set[frozenset[str]], weights: Weights, quoted: Collection[str]) -> float:
    """How much of the subject is in what is quoted. A path has many terms, so each word counts once, by its rarest."""
    rarest = {max(sorted(word.intersection(quoted)), key=weights.idf.__getitem__, default="") for word in subject}
    return weights.of(rarest) / weights.rarest


def _freshness(quoter: Quoter, search: Search, found: Found) -> float:
    """It falls as other threads take the subject up again, as its own thread goes on changing files, and with age."""
    turn, rivals = found.turn, (one for one in search.found[:_RIVALS] if one.score >= _OF_A_RIVAL * found.score)
    threads = {one.turn.thread for one in rivals if one.turn.at > turn.at}
    changes = {one.turn for one in quoter.excerpts(turn.thread, ["change"]) if one.turn > turn.seq}
    days = (max(one.turn.at for one in search.found) - turn.at) / 86_400
    return 1 / math.prod(((1 + len(threads)) ** (1 / 2), (1 + len(changes)) ** (1 / 3), (1 + days) ** (1 / 6)))
