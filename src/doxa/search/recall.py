"""Finds blocks by id, path, command or words."""

import re
import string
import time

from msgspec.structs import replace

from doxa.clients import shell
from doxa.clients.calls import read_call
from doxa.clients.habits import JOB, group, pattern
from doxa.clients.messages import typed
from doxa.errors import DoxaError
from doxa.records import BLOCK_ID, Block, Hit
from doxa.search import dates, queries
from doxa.search.hits import PASSAGE_CHARS, RUNS_COMPARED, has_run_in, job_of, occurrences, openings, to_hits
from doxa.search.index import Index
from doxa.store import Transaction, blocks, spaces, subjects
from doxa.store.index import EVERYWHERE, Scope
from doxa.text import counted, shorten

_ABOUT = re.compile(
    r"(?:the |each |all )?(?P<what>first|original|last|latest|edits?|output)(?: version)?(?: of| to)? (?P<subject>.+)",
    re.IGNORECASE,
)
_AT_A_LINE = re.compile(r"(\.\w+|file)(?::\d+(?:[:-]\d+)?|#L\d+(?:-L?\d+)?)\Z")
_MAX_SUBJECT_CHARS = 100_000
MOST_HITS, _MESSAGES_SEARCHED, _BLOCKS_OF_A_JOB = 100_000, 2000, 500


def recall(
    index: Index, query: str, limit: int = 10, thread: str | None = None, scope: Scope = EVERYWHERE
) -> list[Hit]:
    """With a `thread` or a `scope`, only among its blocks, however many better matches the others hold."""
    if not isinstance(thread, str | None):
        raise DoxaError(f"The thread is {thread!r:.60}. Give its name, as a string.")
    scope = replace(scope, thread=thread)
    check(query, limit)
    query, limit = query.strip(), min(limit, MOST_HITS)
    with index.db.read() as tx:
        block, words = queries.named_block(tx, index.space, query, scope)
        if block and words:
            lines, counts = occurrences(words, block)
            (hit,) = to_hits(tx, index.space, {block: "\n".join(lines)})
            return [replace(hit, notice=f"{counts} {hit.notice}".strip())]
        if by_name := [block] if block else named(tx, index.space, query, limit, scope):
            return openings(tx, index.space, by_name)
    index.prepare()
    found = own_words(index, query, limit, scope) if queries.is_about_the_user(query) else {}
    found = found or index.search(query, limit, scope=scope)
    if BLOCK_ID.fullmatch(query) and not scope.is_narrowed:
        # "#882310" may be an order's number, but words that are merely like it are no answer.
        found = {one: passage for one, passage in found.items() if query[1:] in one.text and one.kind != "handoff"}
        if not found:
            raise no_such_block(index, query)
    with index.db.read() as tx:
        return to_hits(tx, index.space, found)


def check(query: str, limit: int) -> None:
    if not isinstance(query, str) or not query.strip():
        raise DoxaError("The query is empty or no text. Give words, a path, a command or a block id.")
    if not isinstance(limit, int) or limit < 1:
        raise DoxaError(f"The limit is {limit!r}. Give a whole number of 1 or more.")


def own_words(index: Index, question: str, limit: int, scope: Scope) -> dict[Block, str]:
    """The user's messages on a question's subject. Where it has none, the latest, or those that forbid something."""
    if subject := queries.subject_of(question):
        return index.search(subject, limit, scope=replace(scope, author="user"))
    since, until = dates.span(question, time.time())
    scope = replace(scope, since=max(since, scope.since), until=min(until, scope.until))
    with index.db.read() as tx:
        said = blocks.last_texts(tx, index.space, _MESSAGES_SEARCHED, replace(scope, author="user"))
    texts = [(block, typed(block.text)[:PASSAGE_CHARS]) for block in said if not queries.is_about_the_user(block.text)]
    answers = [(block, text) for block, text in texts if queries.may_answer(question, typed(block.text))]
    return dict((answers if answers or scope.is_narrowed else texts)[:limit])


def nothing_found(index: Index, query: str) -> str:
    """What to tell a reader whose search came back empty."""
    with index.db.read() as tx:
        count = spaces.last_seq(tx, index.space)
    return (
        f"Nothing matches {shorten(query.strip(), 60)!r}. Searched the ids, paths, commands and text "
        f"of {counted(count, 'block')} in space {index.space!r}."
    )


def no_such_block(index: Index, name: str) -> DoxaError:
    """It names those whose id has one character more, fewer or other."""
    cuts = ((name[:at], name[at + gone :]) for at in range(1, len(name) + 1) for gone in (0, 1))
    ids = {start + other + end for start, end in cuts for other in ("", *string.digits, *string.ascii_lowercase)}
    with index.db.read() as tx:
        near = ", ".join(sorted(blocks.get(tx, index.space, ids))[:3])
    way_on = f"The nearest: {near}." if near else "Check the id, or search by words."
    return DoxaError(f"There is no block {name} in space {index.space!r}. {way_on}")


def named(tx: Transaction, space: str, query: str, limit: int, scope: Scope) -> list[Block]:
    """The outputs of the command, or the versions of the file, that a query is."""
    return asked_for(tx, space, query, limit, scope) or versions_of(tx, space, path_in(query), limit, scope)


def path_in(query: str) -> str:
    """Without a line's number, as in `app.py:12`. In double quotes, that number is part of the text."""
    return _AT_A_LINE.sub(r"\1", query.rstrip("?").strip("'`")).strip('"')


def versions_of(tx: Transaction, space: str, path: str, limit: int, scope: Scope) -> list[Block]:
    versions = subjects.of_path(tx, space, path, limit, scope) if "*" not in path else []
    # Words that merely end in a path are no path, though a path may have spaces.
    is_a_path = " " not in path or path.startswith("/") or any(path in block.subject for block in versions)
    return versions if is_a_path else []


def asked_for(tx: Transaction, space: str, query: str, limit: int, scope: Scope) -> list[Block]:
    """For a command, "first version of a.py", "edits to a.py" or "output of make"."""
    if len(query) > _MAX_SUBJECT_CHARS:
        return []
    if (outputs := _outputs_of(tx, space, query, limit, scope)) or not (asked := _ABOUT.fullmatch(query)):
        return outputs
    what, subject = asked["what"].lower(), path_in(asked["subject"])
    if what == "output":
        return _outputs_of(tx, space, asked["subject"].strip("\"'`"), limit, scope)
    if what.startswith("edit"):
        # A change is the model's call, and a read is a tool's output.
        return subjects.of_path(tx, space, subject, limit + 1, replace(scope, author="model"))[-limit:]
    versions = subjects.of_path(tx, space, subject, 2, scope)
    return versions[:1] if what in ("first", "original") else versions[-1:]


def _outputs_of(tx: Transaction, space: str, command: str, limit: int, scope: Scope) -> list[Block]:
    """Newest first. A run that went on in the background printed the rest to the later calls that name its job."""
    runs = subjects.of_command(tx, space, command, max(limit, RUNS_COMPARED), scope)
    folder = shell.read(command, "").folder_from("") if runs else ""
    outputs = [one for one in runs if has_run_in(tx, space, one, folder)][:limit]
    if not (outputs and (job := job_of(outputs[0]))):
        return outputs
    later = blocks.of_thread(tx, space, outputs[0].thread, outputs[0].seq, _BLOCKS_OF_A_JOB)
    calls = ((one.id, read_call(one.tool, one.text)) for one in later if one.kind == "call" and job in one.text)
    polls = {name for name, call in calls if call.purpose == "poll" and str(call.argument(JOB)) == job}
    printed = [one.id for one in later if one.call in polls or (one.call and f"/{job}." in one.subject)]
    # If nobody looked, the client's notice still tells how it ended.
    notices = (one.id for one in later if job in map(group, pattern("job notice").finditer(one.text)))
    rest = blocks.get(tx, space, printed or notices, scope).values()
    return [*sorted(rest, key=lambda one: -one.seq), *outputs][:limit]
