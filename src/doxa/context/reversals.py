"""Finds the later sentences that overrule what is about to be quoted, since the later word wins."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import chain, islice

from msgspec import Struct
from msgspec.structs import replace

from doxa.clients.actions import ANY_FILE
from doxa.context.quotes import OUTCOME_CHARS, PASSAGES_READ, REQUEST_CHARS, Quotation, Quoter
from doxa.context.sentences import MOST_CHARS
from doxa.excerpts import findings, replacements
from doxa.excerpts.replacements import Edit
from doxa.patterns import deferred
from doxa.records import Excerpt, Turn
from doxa.search.terms import EVERYDAY, keywords, query_terms, terms, words
from doxa.search.turns import Found, Search
from doxa.store import blocks, index, turns

_UNDONE = "removed|reverted|dropped|deleted|replaced|abandoned|rolled back|backed out|ripped out"
# Its groups are the last word of what was undone: in "removed a Redis log line", that is a line, and not Redis.
# A condition is passed over, and so is "are deleted every hour", which says how a thing behaves.
_UNDOES = deferred(
    r"\b(?:if|when(?:ever)?|unless|until|whether|would|could|might)\b[^,;:]*"
    rf"|(?<!not )(?<!n['’]t )(?<!never )\b(?:{_UNDONE}|replaces|no longer|gave up on) (?:\S*[^\s,;:] ){{0,4}}?(\S+?)"
    r"(?=[,;:.!]?(?: (?:with|by|from|in|for|to|as|and|since|because|[(—])|$)|[,;:] )"
    rf"|(?<!\bin )(?<!\S)(\S+) (?:(?:was|were|ha(?:s|ve) been|(?:is|are) now) (?:{_UNDONE}|gone|no longer)\b"
    rf"|(?:is|are) (?:gone|no longer|replaced|(?:{_UNDONE})(?! \w)))(?! after| when| if| every| each)",
    re.IGNORECASE | re.MULTILINE,
)
_REVERTS = deferred(r"\b(?:revert|undo|roll back)\b", re.IGNORECASE)
# A second thought. Some openings may as well lead to something else.
_RETHINKS = deferred(r"(?i)\b(?:instead(?! of)|I meant|scratch that|never ?mind|second thought|change of plan)")
_HESITATES = deferred(r"(?i)\W*(?:(?:ok|okay|hm+|oh)\W+)?(?:make (?:it|that) |no(?:pe)?[,.!]|sorry|wait|actually)")
_REVERTED = deferred(r"\A\W*(?:done|(?:I )?(?:reverted|rolled back|backed out|undid))\b", re.IGNORECASE)
_CHANGES = deferred(
    r"\b(?:(?:remove|delete|replace|rename|migrate)[ds]?|revert(?:s|ed)?|drop(?:s|ped)?|switch(?:e[ds])?|moved"
    r"|gone|no longer|(?<=[\w`] )now|instead of|rather than)\b|(?<=` )→",
    re.IGNORECASE,
)
_DISOWNS = deferred(
    r"\b(?:reverted|rolled back|backed out|any ?more|(?:is|was) (?:stale|outdated|wrong)|unaddressed)\b",
    re.IGNORECASE,
)
# Its group is what is to go.
_REJECTS = deferred(
    r"\b(?:remove|revert|drop|delete|undo|get rid of|take out|roll back)\b((?: \S*[^\s,;?!.]){0,4})", re.IGNORECASE
)
_REVISES = deferred(r"\b(?:actual|real|true) (?:root )?(?:cause|culprit|problem)\b", re.IGNORECASE)
_RECURS = deferred(r"(?i)\b(?:still|again|(?:is|are|c[ao]me) back|keeps? \w+ing|did ?n['’o]t (?:help|work|fix))\b")
_OF_ANY_CAUSE = frozenset(terms("root cause culprit problem"))
# Its group is the name that is to go.
_GIVES_UP = deferred(
    r"(?i)(?:^|[.,;] |\b(?:please|(?:can|could) you|let['’]s) )(?:(?:use|switch to) \S+ instead of|ditch|drop|replace"
    r"|swap|rip out|get rid of|stop using|don['’]?t use|(?:switch|migrate)\b.{0,40}? from) (\S+?)"
    r"(?=\W*$|[.,;:] | (?:with|to|any ?more)\b)"
)
_AGREES = deferred(r"(?i)\W*(?:done|ok(?:ay)?|understood|noted|got it|will do)\b(?:(?!\bbut\b)[^?]){0,50}")
# A proper noun, or what is used.
_CHOSEN = deferred(r"(?:(?<=[\w,] )(?=[A-Z][a-z])|\b(?=[A-Z]\w+ is )|\b(?:[Uu]s(?:e|ing)|[Gg]o with) `?)(\w[\w.-]*\w)")
_ASKS_FOR_A_CHOICE = deferred(r"(?i)\b(?:what|which|where|how)\b.{0,60}\b(?:(?:do|are) we|(?:is|are) our)\b")
# Unless a choice is asked for, the last mention of a name that is often said is about something else.
_RARE_MENTIONS, _MENTIONS_COUNTED, _MENTIONS_READ, _NAMES_COMPARED = 20, 200, 12, 6
_TURNS_READ, _REQUEST_CHARS = 30, 400
# A sentence takes a quotation back if it has so many of its terms.
_CORRECTIONS_READ, _SHARED_TERMS = 8, 3
# What was changed is named within so many words of the verb.
_REACH = 4
# A sentence is about a query's subject if it has this share of the query's weight, and a turn if it has this share of
# the best turn's score.
_OF_THE_QUERY, _OF_THE_BEST = 0.4, 0.5
# The signs that a sentence reports a change are summed: its share of the query, the share beside a verb of change,
# and so much for having such a verb, for its turn's score and for that turn's edits.
_A_VERB, _ITS_SCORE, _ITS_EDITS, _LEAST_SIGN, _CLEAR_SIGN = 0.2, 0.5, 0.4, 1.45, 1.75
# A turn is overwritten once it has lost this share of its lines, or the lesser one with a word that is quoted of it.
_OVERWRITTEN, _OVERWRITTEN_IN_PART = 0.5, 0.3
_FEW_LINES, _CHANGES_FOLLOWED, _REMOVALS_READ, _UNDOINGS_READ = 10, 20, 300, 4


class Reversal(Struct, frozen=True):
    quote: Quotation
    # The best first.
    overruled: list[Turn]
    is_sure: bool = True
    # A name that the later turn is only known to be about. Its reader must judge whether it changed anything.
    mere_mention: str = ""


def reversals(quoter: Quoter, search: Search, quoted: Mapping[Turn, str]) -> Iterator[Reversal]:
    """`quoted` has the best turn first, each with what is quoted of the model in it."""
    finders = _subject_changed, _name_replaced, _number_changed, _cause_revised, _diagnosed_anew
    found = [one for find in finders for one in find(quoter, search, quoted)]
    # The best turn counts also where only its request is quoted.
    shown = [turn for place, turn in enumerate(quoted) if quoted[turn] or not place]
    found += (one for turn in shown for one in _taken_back(quoter, turn, quoted[turn]))
    # A change may have been overwritten in turn.
    told = {**quoted, **{one.quote.turn: one.quote.text for one in found if not quoted.get(one.quote.turn)}}
    found += _work_overwritten(quoter, search, told)
    for turn in dict.fromkeys([*quoted, *(one.quote.turn for one in found)]):
        found += _rolled_back(quoter, turn)
    for one in found or _named_again(quoter, search, quoted):
        later = one.quote.turn
        if one.overruled and not quoter.is_rewound(later.thread, later.seq):
            # What was changed on a branch still stands elsewhere until that is merged.
            others = set(quoter.branches_of(later)).difference(quoter.branches_of(one.overruled[0]))
            is_apart = any(quoter.checkout.has_merged(name) is False for name in others)
            yield replace(one, is_sure=False) if is_apart else one


def is_undone(quoter: Quoter, turn: Turn, quoted: str) -> bool:
    """Whether its own thread rewound a turn, or took back what is quoted of it."""
    return quoter.is_rewound(turn.thread, turn.seq) or any(one.is_sure for one in _taken_back(quoter, turn, quoted))


def _subject_changed(quoter: Quoter, search: Search, quoted: Mapping[Turn, str]) -> Iterator[Reversal]:
    """Later reports of a change to the query's subject: of its removal, which is sure, and of any other."""
    weights, asked = search.weights, search.weights.topic
    said = {turn: asked.intersection(terms(text)) for turn, text in quoted.items() if text}
    matched = next(found.matched & asked for found in search.found if found.turn in quoted)
    subject = max(matched, key=lambda term: (weights.idf[term], term), default="")
    # A turn that speaks of the removal itself is not overruled by a later mention of it.
    said = {turn: own for turn, own in said.items() if subject not in _unwanted(quoted[turn])}

    def share(own: Iterable[str]) -> float:
        return weights.of(asked.intersection(own)) / (weights.of(asked) or 1)

    likely, commits = list[tuple[float, Reversal]](), {turn: quoter.committing(turn) for turn in said}
    for found in search.found[:_TURNS_READ]:
        before = [turn for turn in said if turn.at < found.turn.at and found.turn not in commits[turn]]
        of_the_best = found.score / search.found[0].score
        if not before or of_the_best < _OF_THE_BEST or quoter.is_own(found.turn.thread):
            continue
        for later in _reports(quoter, found, share):
            own = asked.intersection(terms(later.text))
            changed = [share(_beside(verb)) for verb in _CHANGES.finditer(later.text)]
            sign = share(own) + max(changed, default=0) + _A_VERB * bool(changed) + _ITS_SCORE * of_the_best
            sign += _ITS_EDITS * bool(quoter.changed_by(found.turn))
            earlier = [turn for turn in before if share(own & said[turn]) >= share(own) / 2]
            if earlier and sign >= _LEAST_SIGN:
                likely.append((sign, Reversal(later, earlier, is_sure=_undoes(later.text, {subject}))))
    # In a request for work, the words that a later report shares are mostly those of the chore.
    likely = [one for one in likely if one[1].is_sure or quoter.may_want_the_past]
    # A subject may have changed several times, so of the clear reports the last counts.
    clear = [one for one in likely if one[0] >= _CLEAR_SIGN]
    for reports in ([one for one in likely if one[1].is_sure], clear or likely):
        if reports:
            yield max(reports, key=lambda one: (one[1].quote.turn.at * (one[0] >= _CLEAR_SIGN), one[0]))[1]


def _reports(quoter: Quoter, found: Found, share: Callable[[Iterable[str]], float]) -> Iterator[Quotation]:
    """What a turn's last reply or a commit's message says of the query as done. A request may have been refused."""
    for one in found.passages[:PASSAGES_READ]:
        is_a_report = one.place.seq == found.turn.outcome or one.place.kind == "call"
        if is_a_report and share(one.matched) >= _OF_THE_QUERY:
            for said in _sentences(quoter, found.turn, one.place.seq, one.start, one.stop):
                if share(terms(said.text)) >= _OF_THE_QUERY and not findings.is_unsettled(said.text.strip()):
                    yield said


def _name_replaced(quoter: Quoter, search: Search, quoted: Mapping[Turn, str]) -> Iterator[Reversal]:
    """For each quotation, the report that a name in it was given up. If what took its place went too, the last such."""
    for turn, text in quoted.items():
        later = list(_successors(quoter, turn, text))
        yield from later[:1]
        yield from (replace(last, overruled=[later[0].quote.turn]) for last in later[1:][-1:])


def _successors(quoter: Quoter, turn: Turn, text: str) -> Iterator[Reversal]:
    reports = quoter.replacements_of(turn, text)
    while report := next(reports, None):
        one, later = report
        if not is_undone(quoter, later, said := quoter.span(one)):
            yield Reversal(Quotation(later, quoter.block(one.seq), one.start, said), [turn], bool(one.weight))
            turn, reports = later, quoter.replacements_of(later, said.replace(one.about, ""))


def _named_again(quoter: Quoter, search: Search, quoted: Mapping[Turn, str]) -> Iterator[Reversal]:
    """The last order to give up the best answer's choice, and the last request that names it, in any words."""
    turn, text = next(iter(quoted.items()))
    for term, name in _choices(quoter, search, turn, text):
        later = quoter.space.read(index.turns_asking, term, turn.at, _MENTIONS_COUNTED)[:_MENTIONS_READ]
        asked = {one: quoter.asked(one)[:REQUEST_CHARS] for one in later if not quoter.is_own(one.thread)}
        done = [one for one in asked if term in terms(asked[one]) and _was_carried_out(quoter, one)]
        order = next((one for one in done if term in terms(" ".join(_GIVES_UP.findall(asked[one])))), None)
        for one in (one for one in done if one == order or (one == done[0] and not quoted.get(one))):
            for report in _sentences(quoter, one, one.outcome)[:1]:
                yield Reversal(report, [turn], is_sure=False, mere_mention="" if one == order else name)
        if done:
            return


def _was_carried_out(quoter: Quoter, turn: Turn) -> bool:
    is_done = quoter.changed_by(turn) or _AGREES.fullmatch(quoter.block(turn.outcome).text)
    return bool(is_done) and not quoter.is_rewound(turn.thread, turn.seq)


def _choices(quoter: Quoter, search: Search, turn: Turn, text: str) -> list[tuple[str, str]]:
    """The names that an answer adds to the query, each after its term. The rarest first."""
    said = _CHOSEN.findall(f"{quoter.asked(turn)[:REQUEST_CHARS]}\n{text}")[:_NAMES_COMPARED]
    added = set(query_terms(text)) - search.weights.idf.keys() - EVERYDAY
    names = {term: name for name in said for term in terms(name)[:1] if term in added}
    counts = {term: quoter.mentions([term], _MENTIONS_COUNTED) for term in names}
    most = _MENTIONS_COUNTED if _ASKS_FOR_A_CHOICE.search(search.query) else _RARE_MENTIONS
    return [(term, names[term]) for term in sorted(names, key=counts.__getitem__) if counts[term] <= most]


def _number_changed(quoter: Quoter, search: Search, quoted: Mapping[Turn, str]) -> Iterator[Reversal]:
    """Edits replaced a quoted number, in a file of the quoted turn. The report of the last has the new number."""
    for turn, text in quoted.items():
        last, edits = None, quoter.since(turn, "new number", replacements.numbers_in(text))
        while edit := next(edits, None):
            one, later = edit
            reply = _sentences(quoter, later, later.outcome)
            said = next((said for said in reply if one.about in replacements.numbers_in(said.text)), None)
            if said and quoter.changed_by(turn) & quoter.changed_by(later) and not is_undone(quoter, later, said.text):
                last, edits = said, quoter.since(later, "new number", [one.about])
        if last:
            yield Reversal(last, [turn], is_sure=False)


def _work_overwritten(quoter: Quoter, search: Search, quoted: Mapping[Turn, str]) -> Iterator[Reversal]:
    """Later edits replaced much of what a quoted turn wrote. Their report need have no word in common with it."""
    for turn, text in quoted.items():
        if text and (report := _last_report(quoter, search, turn, text)):
            yield Reversal(report, [turn], is_sure=False)


def _last_report(quoter: Quoter, search: Search, turn: Turn, quoted: str) -> Quotation | None:
    """That of the turn which overwrote this one's work, or of the last which overwrote that in turn."""
    subject, edits, last = set(query_terms(quoted)) - EVERYDAY, quoter.edits(turn), None
    for _ in range(_CHANGES_FOLLOWED):
        if not (found := next(_overwriting(quoter, turn, edits, subject), None)):
            break
        turn, edits = found
        subject |= replacements.terms_added(edits) - EVERYDAY
        last = _report_on(quoter, turn, subject | search.weights.topic) or last
        # A few lines are about one thing, so what replaces them is about it too.
        if last and sum(len(edit.added) for edit in edits) > _FEW_LINES:
            break
    return last


def _overwriting(quoter: Quoter, turn: Turn, edits: list[Edit], subject: set[str]) -> Iterator[tuple[Turn, list[Edit]]]:
    """The later turns that overwrote these edits, oldest first, each with those of its own that did."""
    anchors, hits = replacements.written_by(edits), defaultdict[Turn, set[str]](set)
    for one, later in quoter.since(turn, "removal", list(chain(*anchors.values())), _REMOVALS_READ):
        hits[later].add(one.anchor)
    for later in sorted(hits, key=lambda one: one.at):
        if sum(not hits[later].isdisjoint(one) for one in anchors.values()) < _OVERWRITTEN_IN_PART * len(anchors):
            continue
        removed_by = {line: edit for edit in quoter.edits(later) for line in anchors if edit.removes(line)}
        # A line that was only moved, or added to, has lost no word.
        kept = replacements.terms_added(quoter.edits(later))
        lost = list(filter(None, (set(terms(line.text)) - kept for line in removed_by)))
        least = _OVERWRITTEN if all(map(subject.isdisjoint, lost)) else _OVERWRITTEN_IN_PART
        if len(lost) >= least * len(anchors) and not is_undone(quoter, later, quoter.block(later.outcome).text):
            yield later, [edit for edit in quoter.edits(later) if edit in removed_by.values()]


def _report_on(quoter: Quoter, turn: Turn, subject: set[str]) -> Quotation | None:
    """All of a short last reply, or the sentence of a long one that says most of the subject."""
    reply = {one: len(subject.intersection(terms(one.text))) for one in _sentences(quoter, turn, turn.outcome)}
    if (best := max(reply, key=reply.__getitem__, default=None)) and len(best.block.text) <= MOST_CHARS:
        return replace(best, start=0, text=best.block.text)
    return best if best and reply[best] > 1 else None


def undoing_by_git(quoter: Quoter, turn: Turn) -> tuple[Excerpt, Turn] | None:
    """The command that reverted a turn's commit, or that restored most of its files while its work was their last."""
    if not (work := quoter.work_of(turn)):
        return None
    commits = [one.anchor[:7] for one in work if one.kind == "commit"]
    names = {one.anchor for one in work if one.kind == "change"}
    found = (quoter.since(turn, "undo", anchors, _UNDOINGS_READ) for anchors in (commits, [ANY_FILE, *names]))
    for undo, later in chain(*found):
        undone = {one.anchor: one.seq for one in quoter.excerpts(later.thread, ["undo"], later)}
        is_most = ANY_FILE in undone or len(names & undone.keys()) > len(names - undone.keys())
        reaches_it = is_most and (undo.about == "commits" or work[-1].kind == "change")
        is_hit = undo.anchor in commits or (reaches_it and _last_worker(quoter, undo, turn) == work[0].turn)
        # An empty anchor stands for a command that brought work back.
        if is_hit and undone.get("", 0) < undo.seq:
            return undo, later
    return None


def _last_worker(quoter: Quoter, undo: Excerpt, first: Turn) -> int:
    """The seq of the turn that last changed what is undone, on that branch."""
    since = quoter.thread(first.thread).started
    meanwhile = index.Scope(since=since, until=undo.at, branch=quoter.block(undo.seq).branch or first.branch)
    name = "" if undo.anchor == ANY_FILE else undo.anchor
    return next((one.turn for one in quoter.space.read(turns.changes, name, 1, meanwhile)), 0)


def _rolled_back(quoter: Quoter, turn: Turn) -> Iterator[Reversal]:
    """A revert may be reverted in turn."""
    for _ in range(_CHANGES_FOLLOWED):
        if not (found := undoing_by_git(quoter, turn)):
            return
        later = found[1]
        if report := _report_on(quoter, later, _subject_of(quoter, turn)):
            yield Reversal(report, [turn], is_sure=False)
        turn = later


def _cause_revised(quoter: Quoter, search: Search, quoted: Mapping[Turn, str]) -> Iterator[Reversal]:
    """A hunt for a bug goes through several theories. Its thread's last word on the real cause overrules them."""
    related = {one.turn.seq: one.turn for one in search.found if one.score >= _OF_THE_BEST * search.found[0].score}
    asked = search.weights.topic - _OF_ANY_CAUSE
    for thread in dict.fromkeys(turn.thread for turn in quoted):
        for one in reversed(quoter.excerpts(thread, ["finding"])):
            if one.about != "cause" or one.turn not in related:
                continue
            if _REVISES.search(said := quoter.span(one)) and not asked.isdisjoint(terms(said)):
                later = Quotation(related[one.turn], quoter.block(one.seq), one.start, said)
                yield Reversal(later, [turn for turn in quoted if turn.thread == thread and turn.seq < one.turn])
                break


def _diagnosed_anew(quoter: Quoter, search: Search, quoted: Mapping[Turn, str]) -> Iterator[Reversal]:
    """A fault was explained or mended, and then reported once more. The last answer may blame something else."""
    near, subject_of = [one.turn for one in search.found[:_TURNS_READ]], cache(partial(_subject_of, quoter))
    for turn, text in quoted.items():
        if not ((cause := findings.cause_in(text)) or (text and quoter.changed_by(turn))):
            continue
        subject = subject_of(turn)
        blamed = set(query_terms(cause)) - subject - _OF_ANY_CAUSE - EVERYDAY
        others = (one for one in near if one.at > turn.at and one.outcome and not quoter.is_own(one.thread))
        again = sorted((one for one in others if _are_alike(quoter, subject, subject_of(one))), key=lambda one: -one.at)
        if report := _new_diagnosis(quoter, again, subject, blamed):
            yield Reversal(report, [turn], is_sure=False)


def _new_diagnosis(quoter: Quoter, newest_first: list[Turn], subject: set[str], blamed: set[str]) -> Quotation | None:
    """That of the last turn which met the fault again, and does not name what was `blamed` before."""
    for turn in newest_first:
        said = quoter.excerpts(turn.thread, ["finding", "correction"], turn)
        causes = {term for one in said if one.about for term in one.anchor.split()}
        is_news = any(one.anchor or one.kind == "correction" for one in said)
        if (is_news or _RECURS.search(quoter.asked(turn)[:_REQUEST_CHARS])) and blamed.isdisjoint(causes):
            return _report_on(quoter, turn, subject | causes)
    return None


def _subject_of(quoter: Quoter, turn: Turn) -> set[str]:
    """Without its links and paths, whose words are those of the whole project."""
    said = (word for word in quoter.asked(turn)[:_REQUEST_CHARS].split() if "/" not in word)
    return set(query_terms(" ".join(said))) - EVERYDAY


def _are_alike(quoter: Quoter, first: set[str], second: set[str]) -> bool:
    """Two subjects share two terms and half of the shorter one's, or the second's only one. Not all are common."""
    is_much = len(first & second) >= max(1 if len(second) == 1 else 2, min(len(first), len(second)) / 2)
    return is_much and any(quoter.mentions([term], _MENTIONS_COUNTED) < _MENTIONS_COUNTED for term in first & second)


def _taken_back(quoter: Quoter, turn: Turn, quoted: str) -> Iterator[Reversal]:
    """By its own thread: at a request in the next few turns, or in any later one with a correction."""
    following = quoter.next_turns(turn)
    yield from filter(None, (_second_thought(quoter, turn, later) for later in following if later.outcome))
    corrected = dict.fromkeys(one.turn for one in quoter.excerpts(turn.thread, ["correction"]) if one.turn > turn.seq)
    likely = [one for one in following if _REJECTS.search(quoter.asked(one)[:_REQUEST_CHARS])]
    likely += filter(None, (quoter.turn(turn.thread, seq) for seq in islice(corrected, _CORRECTIONS_READ)))
    if subject := set(query_terms(quoted)) - EVERYDAY:
        said = filter(None, (_undoing(quoter, turn, later, subject) for later in likely))
        yield from (Reversal(one, [turn]) for one in islice(said, 1))


def _second_thought(quoter: Quoter, earlier: Turn, turn: Turn) -> Reversal | None:
    """One such as "sorry, make it 25" seldom names its subject. It changes the same files, or follows mere talk."""
    asked = quoter.asked(turn).partition("\n")[0][:_REQUEST_CHARS]
    if not (_RETHINKS.search(asked) or _HESITATES.match(asked)):
        return None
    files, changed = quoter.changed_by(earlier), quoter.changed_by(turn)
    is_talk = not files and "?" not in asked and _RETHINKS.search(asked)
    is_next = quoter.turn(turn.thread, turn.seq - 1) == earlier
    is_meant = (is_next and (is_talk or changed & files)) or (changed and changed <= files)
    said = max(_sentences(quoter, turn, turn.outcome)[:2], key=lambda one: len(one.text), default=None)
    return Reversal(said, [earlier], is_sure=False) if said and is_meant else None


def _undoing(quoter: Quoter, earlier: Turn, turn: Turn, subject: set[str]) -> Quotation | None:
    """Where a turn conceded or undid something of a subject, the sentence that says most of it."""
    reply = _sentences(quoter, turn, turn.outcome)
    shared = {one: len(subject.intersection(terms(one.text))) for one in reply if _DISOWNS.search(one.text)}
    said = max(shared, key=shared.__getitem__, default=None)
    if said and shared[said] >= _SHARED_TERMS:
        return said
    if _REVERTS.search(asked := quoter.asked(turn)[:_REQUEST_CHARS]) and not _unwanted(asked):
        return reply[0] if reply and _REVERTED.match(reply[0].text) and _is_meant(quoter, earlier, turn) else None
    rejected = _unwanted(asked) & subject
    return next((one for one in reply if _undoes(one.text, rejected)), None) if rejected else None


def _is_meant(quoter: Quoter, earlier: Turn, turn: Turn) -> bool:
    """A bare "revert that" means the latest change of files, or else the commands that have just run."""
    changed = [one.turn for one in quoter.excerpts(turn.thread, ["change"]) if one.turn < turn.seq]
    is_next, restored = quoter.turn(turn.thread, turn.seq - 1) == earlier, quoter.changed_by(turn)
    if changed[-1:] == [earlier.seq]:
        return not restored.isdisjoint(quoter.changed_by(earlier)) if restored else is_next
    has_run = bool(quoter.space.read(blocks.runs, turn.thread, range(earlier.seq, turn.seq), 1))
    return is_next and has_run and not restored


def _unwanted(text: str) -> set[str]:
    return set(query_terms(keywords(" ".join(_REJECTS.findall(text))))) - EVERYDAY


def _undoes(sentence: str, subject: set[str]) -> bool:
    return not subject.isdisjoint(_named("".join(groups) for groups in _UNDOES.findall(sentence)))


def _beside(verb: re.Match[str]) -> set[str]:
    before, after = verb.string[: verb.start()].rpartition("\n")[2], verb.string[verb.end() :].partition("\n")[0]
    return _named(words(before)[-_REACH:] + words(after)[:_REACH])


def _named(said: Iterable[str]) -> set[str]:
    """A part of a name does not count: to remove `force_push` is not to remove force."""
    return {term for word in said for term in terms(word)[: None if "-" in word else 1]}


def _sentences(quoter: Quoter, turn: Turn, seq: int, start: int = 0, stop: int = OUTCOME_CHARS) -> list[Quotation]:
    found = findings.quotable((block := quoter.block(seq)).readable, start, stop)
    return [
        Quotation(turn, block, one.start(), one[0]) for one in found if not (one[0].endswith("?") or block.forgotten)
    ]
