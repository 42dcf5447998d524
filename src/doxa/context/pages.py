"""What `recall` gives for a name: a block in pages, a thread in outline, a file's changes, or a time's threads."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, starmap, tee
from typing import TypeVar

from msgspec import Struct, structs

from doxa import tokens
from doxa.clients.actions import FileChange
from doxa.clients.calls import read_call
from doxa.clients.messages import typed
from doxa.context import digest, wording
from doxa.context.quotes import Quoter
from doxa.context.reversals import undoing_by_git
from doxa.context.turns import reason_for
from doxa.errors import DoxaError
from doxa.excerpts import findings
from doxa.records import BY_TIME, PINS_THREAD, Block, Excerpt, Thread, Turn
from doxa.search import hits
from doxa.search.queries import Query
from doxa.search.terms import query_terms, terms
from doxa.search.turns import without_copies
from doxa.store import blocks, index, subjects, threads, turns
from doxa.store.database import lazily
from doxa.text import counted, fence, quote, same_file
from doxa.times import day

_REQUEST_CHARS, _OUTCOME_CHARS, _SUMMARY_TOKENS = 140, 220, 50
_SIDES, _REACH, _BLOCKS_READ = ("Before it", "After it"), 3, 50
# What follows a page is counted only so far, so that a page costs the same in a list of any length.
_MOST_COUNTED = 50
T = TypeVar("T")
Said = tuple[Block, str]


class Entry(Struct, frozen=True):
    text: str
    # The block that it leads to.
    block: str


class Recalled(Struct, frozen=True, kw_only=True):
    """doxa's own words stand before and after the entries, which are quoted as data."""

    before: str = ""
    entries: list[Entry] = []
    # Where the one entry is a stretch of a block: that block.
    source: str = ""
    # Whether the query was no more than that block's id.
    is_by_id: bool = False
    after: str = ""
    # The query that reads on.
    following: str = ""

    def text(self, call: str) -> str:
        """`call` shows how its reader asks, with `{}` for the query."""
        quoted = "\n\n".join(entry.text for entry in self.entries)
        body = fence("recalled", quoted, f"{self.source} {wording.DATA}".strip()) if self.entries else ""
        return "\n".join(filter(None, (self.before, body, self.ending(call))))

    def ending(self, call: str) -> str:
        return f"{self.after} Next: {call.format(self.following)}".strip() if self.following else self.after


def block_page(quoter: Quoter, block: Block, start: int, room: int) -> Recalled:
    if block.kind == "image":
        return Recalled(
            before=f"{block.id} is an image, which cannot be shown here. Read its file again, or ask for it."
        )
    text = block.readable
    if start >= max(len(text), 1):
        raise DoxaError(f"{block.id} has only {len(text)} chars.")
    end = start + tokens.head(text[start : start + 6 * room], room)
    if end < len(text) and (line_end := text.rfind("\n", (start + end) // 2, end)) >= 0:
        end = line_end + 1
    page = _of_block(quoter, block, text[start:end])
    if end < len(text):
        position = f"This is chars {start} to {end} of {len(text)}."
        return structs.replace(page, after=position, following=f"{block.id} from {end}")
    ways = []
    for side, seqs in zip(_SIDES, quoter.space.read(index.neighbours, block, _REACH), strict=True):
        # A client may save reasoning without its text.
        ways += [f"{side}: {one.id}." for one in map(quoter.block, seqs) if one.text.strip()][:1]
    return structs.replace(page, after=" ".join([*ways, f"Its thread: {quoter.clean(block.thread, 60)}."]))


def block_lines(quoter: Quoter, block: Block, words: str, room: int) -> Recalled:
    """A table's rows under a key, or else the lines that hold the words. Either comes with the counts."""
    from doxa import tables

    if table := tables.parse(block.readable):
        words = words.removeprefix("key ").strip("\"'` ") or words
    found, counts = hits.occurrences(words, block)
    rows = [f"line {row.line}: {row.text}" for row in table.lookup(words)] if table else []
    if not (lines := rows or found):
        asked = dict.fromkeys(query_terms(words), 1.0)
        if block.kind == "text" and not table and not asked.keys().isdisjoint(terms(block.text)):
            nearest = hits.excerpt(block.text, asked, min(hits.LINE_CHARS, 3 * room))
            return structs.replace(_of_block(quoter, block, nearest), before=f"{counts} This comes nearest.")
        return Recalled(before=counts, following=block.id)
    summary = [counts] if found else []
    if table:
        summary.append(f"It is the key of {counted(len(rows), 'row')}." if rows else "It occurs nowhere as a key.")
    text = "\n".join(lines)
    text = text[: tokens.head(text, max(room - _SUMMARY_TOKENS, 40))].rstrip("\n")
    if (shown := text.count("\n") + 1) < len(lines):
        summary.append(f"Only the first {shown:,} fit here.")
    page = _of_block(quoter, block, text)
    return structs.replace(page, before=" ".join([page.before, *summary]).strip())


def outline(quoter: Quoter, query: Query, room: int) -> Recalled:
    thread, start, space = quoter.thread(query.thread or ""), query.start, quoter.space
    every = space.read(turns.of_thread, thread.id)
    own = [turn for turn in every if query.since <= turn.at < query.until]
    own = [turn for turn in own if not query.branch or query.branch in quoter.branches_of(turn)]
    parent = space.read(threads.of_session, thread.parent) if thread.parent else None
    children = space.read(threads.with_subagents, [thread.id])[1:]
    about = [_heading(quoter, thread, thread.started, own[-1].branch if own else thread.branch)]
    about += [f"A subagent of {parent.id}."] if parent else []
    about += [f"Its subagents: {', '.join(children[:12])}."] if children else []
    said = ((one, _exchange(quoter, one, query.branch)) for one in own[start:])
    lines = (Entry(f"{_when(quoter, one)} {exchange}", quoter.block(one.seq).id) for one, exchange in said)
    entries = within([Entry("\n".join(about), "")], room)
    entries += within(lines, room - tokens.estimate("\n".join(about)))
    end = start + len(entries) - 1
    after = f"It has {counted(len(every), 'turn')}." + f" The filters leave {len(own):,}." * (own != every)
    return Recalled(entries=entries, after=after, following=query.from_entry(end) * (end < len(own)))


def conversations(quoter: Quoter, query: Query, room: int, limit: int | None) -> Recalled:
    """Those of a time or a branch, newest first, each with its last outcome there while the room allows."""
    origins = quoter.space.read(turns.last_of_each_thread, query)
    every = [turn for turn in origins if turn.thread != PINS_THREAD]
    own = [turn for turn in every if origins[turn] != "parent"] or every
    if not own:
        before = quoter.space.read(turns.within, index.Scope(until=query.since, branch=query.branch), 1)
        after = quoter.space.read(turns.within, index.Scope(since=query.until, branch=query.branch))
        days = " and ".join(str(day(turn.at)) for turn in (*before, *after[-1:]))
        as_text = " To search for a date as text, put it in quotes." * bool(query.period)
        return Recalled(before="No conversation took place then." + f" The nearest: {days}." * bool(days) + as_text)

    def entry(turn: Turn) -> Entry:
        heading = _heading(quoter, quoter.thread(turn.thread), turn.at, query.branch or turn.branch)
        ending = (_exchange if len(own) <= 5 or not turn.outcome else outcome)(quoter, turn, query.branch)
        return Entry(f"{heading}\n{ending}".strip(), quoter.block(turn.outcome or turn.seq).id)

    return _listed(iter(own), entry, query, room, limit)


def requests(quoter: Quoter, query: Query) -> Iterator[Said]:
    """What the user typed in a thread, at a time or on a branch, newest first."""
    firsts = (quoter.block(turn.seq) for turn in lazily(lambda most: quoter.space.read(turns.within, query, most)))
    return ((block, typed(block.text)) for block in firsts if block.author == "user" and not block.forgotten)


def own_words(quoter: Quoter, said: Iterable[Said], query: Query, room: int, limit: int | None) -> Recalled:
    def entry(one: Said) -> Entry:
        return Entry(f"{_when(quoter, one[0])} {quoter.line(*one, quoter.request_chars)}", one[0].id)

    distinct = without_copies(((one, *one) for one in said if one[1]), quoter.is_rewound)
    page = _listed(distinct, entry, query, room, limit)
    nothing = "The user has typed nothing" if query.author == "user" else f"No {query.author} has written anything"
    return page if page.entries or page.before else Recalled(before=f"{nothing} of the kind.")


def changes(quoter: Quoter, query: Query, path: str, room: int, limit: int) -> Recalled:
    """The turns that changed a file or a `folder/`, newest first, each with its reason, or else with its outcome."""
    is_a_folder = path.endswith("/")

    def entry(change: Excerpt) -> Entry:
        turn, call = quoter.turn(change.thread, change.turn), quoter.block(change.seq).call
        assert turn, "an excerpt is drawn with its turn"
        done = change_to(change.about, quoter.space.archive.get(call) or quoter.block(change.seq))
        how = {"delete": "deleted", "move": f"moved to {quoter.clean(done.text, 80)}"}.get(done.how, "last changed")
        reason = reason_for(quoter, change.about, turn)
        which = f"{quoter.clean(change.about, 80)} " * are_several
        undo = undoing_by_git(quoter, turn)
        undone = f", perhaps undone by {quoter.block(undo[0].seq).call}" if undo else ""
        written = digest.written(quoter, turn, reason, f", {which}{how} by {call}{undone}")
        return Entry("\n".join([written, *(() if reason else _commits(quoter, turn) or [outcome(quoter, turn)])]), call)

    def under(name: str, moved: Block | None) -> Iterator[Excerpt]:
        for one in lazily(lambda most: quoter.space.read(turns.changes, name, most, query)):
            is_before = not moved or one.at <= moved.at or quoter.block(one.seq).call == moved.id
            if is_before and (f"/{name}" in f"/{one.about}" if name.endswith("/") else quoter.is_to_file(one, name)):
                yield one

    def last_of_each_turn() -> Iterator[Excerpt]:
        """A turn comes once more for each other file of the same name."""
        seen = defaultdict[int, list[Excerpt]](list)
        for one in heapq.merge(*starmap(under, own), key=lambda one: -one.at):
            if all(not is_a_folder and _are_namesakes(one, other) for other in seen[one.turn]):
                seen[one.turn].append(one)
                yield one

    own = _names(quoter, query, path.removesuffix("/"))
    # A folder may be moved or deleted as a whole.
    own += [(f"{name}/", moved) for name, moved in own if is_a_folder]
    found, ahead = tee(last_of_each_turn())
    names = {one.about for one in islice(ahead, _MOST_COUNTED)}
    are_several = is_a_folder or len(names) > 1 or not all(same_file(name, path) for name in names)
    distinct = without_copies(((one, one, one.about) for one in found), quoter.is_rewound)
    return _listed(distinct, entry, query, room, limit)


def _are_namesakes(change: Excerpt, other: Excerpt) -> bool:
    return change.anchor == other.anchor and not same_file(change.about, other.about)


def _names(quoter: Quoter, query: Query, path: str) -> list[tuple[str, Block | None]]:
    """A file's path, and then each former one with the call that moved it away."""
    names: list[tuple[str, Block | None]] = [(path, None)]
    for name, left in names:
        for call in reversed(quoter.space.read(subjects.of_path, name, _MOST_COUNTED, query)):
            made = read_call(call.tool, call.text).changes if call.kind == "call" else ()
            source = next((one.path for one in made if one.how == "move" and same_file(one.text, name)), "")
            if source and (not left or BY_TIME(call) < BY_TIME(left)) and _took_effect(quoter, call):
                names.append((source, call))
                break
    return names


def _took_effect(quoter: Quoter, call: Block) -> bool:
    made = quoter.excerpts(call.thread, ["change"], quoter.turn(call.thread, call.seq))
    return any(quoter.block(one.seq).call == call.id for one in made)


def _listed(found: Iterator[T], entry: Callable[[T], Entry], query: Query, room: int, limit: int | None) -> Recalled:
    """A page of a list that goes from the newest back."""
    passed, (shown, rest) = len(list(islice(found, query.start))), tee(found)
    if not (entries := within(map(entry, islice(shown, limit)), room)):
        return Recalled(before=f"There are only {passed:,}." * bool(passed))
    if not (left := len(list(islice(rest, len(entries), len(entries) + _MOST_COUNTED)))):
        return Recalled(entries=entries)
    after = f"Earlier ones that are left out: {left}{' or more' * (left == _MOST_COUNTED)}."
    return Recalled(entries=entries, after=after, following=query.from_entry(query.start + len(entries)))


def change_to(path: str, call: Block) -> FileChange:
    """The last that a call made."""
    made = (change for change in reversed(read_call(call.tool, call.text).changes) if same_file(change.path, path))
    return next(made, FileChange(path=path, how="touch"))


def within(entries: Iterable[Entry], room: int) -> list[Entry]:
    """The first entries that fit. If none does, the start of the first."""
    kept: list[Entry] = []
    for entry in entries:
        if (cost := size([entry])) > room:
            return kept or [Entry(tokens.cut(entry.text, room), entry.block)]
        room -= cost
        kept.append(entry)
    return kept


def size(entries: list[Entry]) -> int:
    return sum(tokens.estimate(entry.text) + 2 for entry in entries)


def _of_block(quoter: Quoter, block: Block, text: str) -> Recalled:
    notice = quoter.space.read(hits.notices, [block]).get(block.id, "") + quoter.marked(text).removeprefix(text)
    source = f"{block.id} {quote(hits.describe(block), 120)} of {day(block.at)}"
    return Recalled(before=notice.strip(), entries=[Entry(text, block.id)], source=source)


def _when(quoter: Quoter, turn: Turn | Block) -> str:
    return f"{day(turn.at)}{f'{wording.REWOUND}:' * quoter.is_rewound(turn.thread, turn.seq)}"


def _heading(quoter: Quoter, thread: Thread, at: float, branch: str) -> str:
    where = quoter.clean(", ".join(filter(None, (thread.id, thread.client, branch and f"branch {branch}"))), 160)
    return f"{day(at)}, {where}: {quoter.title(thread)}"


def _exchange(quoter: Quoter, turn: Turn, branch: str) -> str:
    """With its last commits, to this branch if one is named."""
    request = quoter.request(turn)
    asked = quoter.line(request, typed(request.text), _REQUEST_CHARS) if request else ""
    return "\n".join(filter(None, [asked, outcome(quoter, turn, branch), *_commits(quoter, turn, branch)]))


def _commits(quoter: Quoter, turn: Turn, branch: str = "") -> list[str]:
    made = [one for one in quoter.excerpts(turn.thread, ["commit"], turn) if branch in ("", one.about)][-2:]
    return [f"Commit {one.anchor[:7]}: {quoter.clean(quoter.span(one), 80)}" for one in made]


def outcome(quoter: Quoter, turn: Turn, branch: str = "") -> str:
    """Its last reply. If it committed to this branch and went on to other work, its last reply before that."""
    if not (seq := _last_reply_on(quoter, turn, branch)):
        changed = quoter.clean(", ".join(sorted(quoter.changed_by(turn))), _REQUEST_CHARS)
        return changed and wording.UNFINISHED.format(changed)
    after = quoter.space.read(blocks.of_thread, turn.thread, seq, _REACH) if turn.outcome == seq < turn.last else []
    reply, is_open = quoter.block(seq), any(one.kind == "call" and one.seq <= turn.last for one in after)
    gist = findings.gist(reply.text, _OUTCOME_CHARS) or reply.text
    return quoter.line(reply, gist, _OUTCOME_CHARS) + wording.NO_REPORT * is_open


def _last_reply_on(quoter: Quoter, turn: Turn, branch: str) -> int:
    has_left = turn.branch not in (branch, quoter.block(turn.seq).branch or quoter.thread(turn.thread).branch)
    work = quoter.excerpts(turn.thread, ["branch", "change"] if has_left else ["branch"], turn) if branch else []
    committed = max((one.seq for one in work if (one.kind, one.anchor) == ("branch", branch)), default=turn.last)
    if not (other_work := next((one.seq for one in work if one.seq > committed), 0)):
        return turn.outcome
    between = quoter.space.read(blocks.of_thread, turn.thread, committed, min(other_work - committed, _BLOCKS_READ))
    said = [one for one in between if (one.author, one.kind) == ("model", "text") and one.seq < other_work]
    # Where a client does not name each message's branch, only the first is sure to be about the commit.
    return max((one.seq for one in said if one.branch == branch), default=said[0].seq if said else turn.outcome)
