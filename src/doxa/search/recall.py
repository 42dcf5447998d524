"""Finds blocks by id, path, command or words."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from doxa.clients.messages import typed
from doxa.errors import DoxaError
from doxa.records import BLOCK_ID, Block, Hit
from doxa.search import queries
from doxa.search.hits import PASSAGE_CHARS, excerpt, occurrences, to_hits
from doxa.search.index import Index
from doxa.store import Transaction, blocks, spaces, subjects
from doxa.store.index import Scope, places
from doxa.text import counted, shorten

_WITHIN = re.compile(rf"(?P<id>{BLOCK_ID.pattern})\s+(?P<words>.+)", re.DOTALL)
_ABOUT = re.compile(
    r"(?:the |each |all )?(?P<what>first|original|last|latest|edits?|output)(?: version)?(?: of| to)? (?P<subject>.+)",
    re.IGNORECASE,
)
_MAX_SUBJECT_CHARS = 100_000
_MOST_HITS, _MESSAGES_SEARCHED = 100_000, 2000


def recall(index: Index, query: str, limit: int = 10, thread: str | None = None) -> list[Hit]:
    """With a `thread`, only among its blocks, however many better matches the other threads hold."""
    if not isinstance(thread, str | None):
        raise DoxaError(f"The thread is {thread!r:.60}. Give its name, as a string.")
    return recall_in(index, query, limit, Scope(thread=thread))


def recall_in(index: Index, query: str, limit: int, scope: Scope) -> list[Hit]:
    if not isinstance(query, str) or not query.strip():
        raise DoxaError("The query is empty or no text. Give words, a path, a command or a block id.")
    check_limit(limit)
    query, limit = query.strip(), min(limit, _MOST_HITS)
    with index.db.read() as tx:
        if by_name := named(tx, index.space, query, limit, scope):
            return to_hits(tx, index.space, [(block, excerpt(block.readable[:2000], {})) for block in by_name])
        if not scope.is_narrowed and (hits := _within(tx, index.space, query)):
            return hits
    index.prepare()
    if queries.is_about_the_user(query) and (hits := own_words(index, query, limit, scope)):
        return hits
    hits = index.search(query, limit, scope=scope)
    if scope.is_narrowed:
        return hits
    # "#882310" may be an order's number, but words that are merely like it are no answer.
    if BLOCK_ID.fullmatch(query) and not (hits := [h for h in hits if query[1:] in h.text and h.kind != "handoff"]):
        raise DoxaError(f"There is no block {query} in space {index.space!r}. Check the id, or search by words.")
    return hits


def check_limit(limit: int) -> None:
    if not isinstance(limit, int) or limit < 1:
        raise DoxaError(f"The limit is {limit!r}. Give a whole number of 1 or more.")


def own_words(index: Index, question: str, limit: int, scope: Scope) -> list[Hit]:
    """The user's messages on a question's subject. Where it has none, the latest, or those that forbid something."""
    if queries.has_a_subject(question):
        return index.search(queries.subject_of(question), limit, scope=replace(scope, author="user"))
    with index.db.read() as tx:
        said = admitted(tx, index.space, scope, blocks.last_typed(tx, index.space, _MESSAGES_SEARCHED))
        said = [block for block in said if not queries.is_about_the_user(block.text)]
        answers = [block for block in said if queries.may_answer(question, typed(block.text))]
        said = answers if answers or scope.is_narrowed else said
        return to_hits(tx, index.space, [(block, typed(block.text)[:PASSAGE_CHARS]) for block in said[:limit]])


def nothing_found(index: Index, query: str) -> str:
    """What to tell a reader whose search came back empty."""
    with index.db.read() as tx:
        count = spaces.last_seq(tx, index.space)
    return (
        f"Nothing matches {shorten(query.strip(), 60)!r}. Searched the ids, paths, commands and text "
        f"of {counted(count, 'block')} in space {index.space!r}."
    )


def named(tx: Transaction, space: str, query: str, limit: int, scope: Scope) -> list[Block]:
    """The blocks that a query names outright."""
    bare = query.strip("\"'`")
    block_id = "#" + bare.removeprefix("#")
    if BLOCK_ID.fullmatch(block_id) and (by_id := blocks.get(tx, space, [block_id])):
        return admitted(tx, space, scope, by_id.values())
    if len(query) > _MAX_SUBJECT_CHARS:
        return []
    if outputs := subjects.of_command(tx, space, query, limit, scope):
        return outputs
    if (asked := _ABOUT.fullmatch(query)) and (found := _about(tx, space, asked, limit, scope)):
        return found
    versions = subjects.of_path(tx, space, bare, limit, scope)
    # Words that merely end in a path are no path, though a path may have spaces.
    is_a_path = " " not in bare or bare.startswith("/") or any(bare in block.subject for block in versions)
    return versions if is_a_path else []


def admitted(tx: Transaction, space: str, scope: Scope, found: Iterable[Block]) -> list[Block]:
    by_seq = {block.seq: block for block in found}
    kept = places(tx, space, by_seq, scope) if scope.is_narrowed else by_seq
    return [block for seq, block in by_seq.items() if seq in kept]


def _within(tx: Transaction, space: str, query: str) -> list[Hit]:
    """For an id and then words: the block, with the lines that hold them as its passage, and their count as notice."""
    asked = _WITHIN.fullmatch(query)
    if not asked or not (block := blocks.get(tx, space, [asked["id"]]).get(asked["id"])):
        return []
    lines, summary = occurrences(asked["words"], block.readable, block.id)
    (hit,) = to_hits(tx, space, [(block, "\n".join(lines))])
    return [replace(hit, notice=f"{summary} {hit.notice}".strip())]


def _about(tx: Transaction, space: str, asked: re.Match[str], limit: int, scope: Scope) -> list[Block]:
    """For "first version of a.py", "edits to a.py" or "output of make"."""
    what, subject = asked["what"].lower(), asked["subject"].strip("\"'`")
    if what == "output":
        return subjects.of_command(tx, space, subject, limit, scope)
    if what.startswith("edit"):
        # A change is the model's call, and a read is a tool's output.
        return subjects.of_path(tx, space, subject, limit + 1, replace(scope, author="model"))[-limit:]
    versions = subjects.of_path(tx, space, subject, 2, scope)
    return versions[:1] if what in ("first", "original") else versions[-1:]
