"""Reads what narrows a search out of its one string: a time, a branch, an author or a thread."""

import math
import re
import time
from collections.abc import Collection
from difflib import get_close_matches
from functools import cache
from itertools import islice

from msgspec import structs

from doxa import times
from doxa.errors import DoxaError
from doxa.records import BLOCK_ID, Thread
from doxa.search import dates
from doxa.search.terms import EVERYDAY, telling_words
from doxa.store import Transaction, blocks, index, threads, turns
from doxa.text import stem

_NAMES = "since|until|branch|by|thread"
_FILTER = re.compile(rf"""(?<!\S)(?:--({_NAMES})[= ]|({_NAMES}):)("[^"\n]+"|'[^'\n]+'|[^\s:]\S*)""")
_BRANCH_FORMS = (
    re.compile(r"\bbranch [`\"']?([\w./-]*\w)"),
    re.compile(r"(?<![\w./-])([\w./-]*\w)[`\"']? branch\b"),
    re.compile(r"(?<![\w./-])([\w.]+[/-][\w./-]*\w)"),
)
_AS_A_PLACE = re.compile(r"\b(?:on|in|from|leave|left) (?:the )?[`\"']?\Z", re.IGNORECASE)
_LIKE_AN_ID = re.compile(r"\A[^\s`\"']{10,}(?= |\Z)|(?<=[ `\"'])[0-9a-z][\w-]{9,}(?=[`\"']?[?.,]?(?: |\Z))")
_ENDS_IN_A_BLOCK = re.compile(rf"({BLOCK_ID.pattern})[`\"']?( from \d+)?[?.]?\Z")
_CALLS_IT_A_THREAD = re.compile(r"\b(?:in )?(?:thread|conversation) (?= |\W*\Z)|\b(?:in )?(?:thread|conversation)\Z")
_MENTIONS_READ = 3
_FROM = re.compile(r"from\s+(\d{1,12})")
_AUTHORS = {"user": "user", "me": "user", "model": "model", "assistant": "model", "agent": "agent", "tool": "tool"}
# With these and everyday words alone, a question asks what went on, and not about any subject.
_OF_THE_PAST = set(map(stem, ("conversation", "discuss", "done", "leave", "left", "session", "stop", "talk", "thread")))
# Beside a filter, these everyday words are a subject all the same. "What files did we change in May?" asks for May.
_OF_THE_WORK = re.compile(r"\b(?:code|commit|file|issue|problem|test)s?\b", re.IGNORECASE)
_ABOUT = re.compile(r"\babout (?!(?:in|on|it|this|that)\b)\w", re.IGNORECASE)
# A question about what the user said, which only their own messages answer.
_VERBS = r"(?:tell|told|say|said|ask(?:ed)?|mention(?:ed)?|instruct(?:ed)?|forb[ia]d\w*)"
_ABOUT_THE_USER = re.compile(
    rf"\b(?:(?:did|have|had) (?:I|the user) (?:\w+ )?{_VERBS}|what (?:I|the user) (?:\w+ )?{_VERBS}"
    r"|(?:my|the user['’]s) (?:\w+ )?(?:instructions?|rules?|constraints?)(?=\W*\Z))\b",
    re.IGNORECASE,
)
_FORBIDS = re.compile(r"\b(?:not|never|avoid|no|stop|leave|forb[ia]d\w*)\b|n['’]t\b", re.IGNORECASE)
_FOR_RULES = re.compile(rf"{_FORBIDS.pattern}|\b(?:instruction|rule|constraint)", re.IGNORECASE)
_PROHIBITION = re.compile(
    r"(?:^|[,.:;] |\b(?:and|but|please|you|we) )(?:never|do not|don['’]?t|avoid|should(?:n['’]t| not)|must not|stop)\b"
    r"(?! (?:it|know|think|see|understand|get|have|need|care)\b)[^?\n]*?(?:[.!\n]|\Z)",
    re.IGNORECASE,
)
_PASTE_CHARS = 600


class Query(index.Scope, frozen=True, kw_only=True):
    words: str
    # A time that the words mention. It favours what was said then, and rules nothing out.
    period: dates.Period | None = None
    # Where a list or a text reads on.
    start: int = 0

    def from_entry(self, start: int) -> str:
        """The query that reads on in this one's list."""
        since, until = (times.iso(at) if math.isfinite(at) else "" for at in (self.since, self.until))
        filters = {"since": since, "until": until, "branch": self.branch, "by": self.author, "thread": self.thread}
        given = (f"{name}:{value}" for name, value in filters.items() if value)
        return " ".join([self.words, f"from {start}", *given]).strip()


def read(tx: Transaction, space: str, text: str) -> Query:
    """A filter is `since:2026-03-01` or `--since 2026-03-01`. Plain words may name a branch or a time too."""
    if not isinstance(text, str) or not text.strip():
        raise DoxaError("The query is empty or no text. Give words, a path, a command or a block id.")
    query = _with_named_id(tx, space, with_filters(tx, space, text))
    is_general = query.words.lower().startswith("what") and not _FOR_RULES.search(query.words)
    is_general = is_general and not _OF_THE_WORK.search(query.words)
    author = "user" if is_about_the_user(query.words) else query.author
    query = _with_named_branch(tx, space, query)
    if query.is_narrowed and (read_on := _FROM.fullmatch(query.words)):
        return structs.replace(query, words="", start=int(read_on[1]))
    since, until, rest = dates.span(subject_of(query.words), time.time())
    names_a_time = (since, until) != (-math.inf, math.inf) and query.words[0] not in '"`'
    asks_for_a_list = (names_a_time or (is_general and query.is_narrowed)) and not _is_on_a_topic(rest)
    query = structs.replace(query, author=author, period=dates.period(query.words, time.time()))
    if asks_for_a_list:
        return structs.replace(query, words="", since=max(since, query.since), until=min(until, query.until))
    return query


def with_filters(tx: Transaction, space: str, text: str) -> Query:
    """The project may have a flag of a filter's name. In "combine --branch with --prune", that flag is meant."""
    query, blanked = Query(words=""), _FILTER.sub(lambda found: " " * len(found[0]), text)
    among_the_words = range(len(blanked) - len(blanked.lstrip()), len(blanked.rstrip()))

    def take(found: re.Match[str]) -> str:
        nonlocal query
        flag, name, value = found.groups("")
        try:
            query = _narrowed(tx, space, query, flag or name, value.strip("\"'"))
        except DoxaError as error:
            if flag and found.start() in among_the_words:
                return found[0]
            as_text = f" To search for the flag itself, write `--{flag}` with its backticks." * bool(flag)
            raise DoxaError(f"{error}{as_text}") from None
        return ""

    words = _FILTER.sub(take, text).strip()
    return structs.replace(query, words=words)


def _narrowed(tx: Transaction, space: str, query: Query, name: str, value: str) -> Query:
    def known(what: str, given: str, names: Collection[str]) -> str:
        if given not in names:
            raise DoxaError(f"There is no {what} {given!r:.80}. {nearest(given, names)}")
        return given

    match name:
        case "since":
            return structs.replace(query, since=_span(value)[0])
        case "until":
            return structs.replace(query, until=_span(value)[1])
        case "branch":
            return structs.replace(query, branch=known("branch", value, turns.branches(tx, space)))
        case "by":
            return structs.replace(query, author=_AUTHORS[known("author", value.lower(), _AUTHORS)])
    return structs.replace(
        query, thread=known("thread", value, threads.get(tx, space, [value]) or thread_ids(tx, space))
    )


def _with_named_id(tx: Transaction, space: str, query: Query) -> Query:
    """A thread's id beside other words or a filter is a filter too. In "show #k3f9a2", only the id counts."""
    if (block := _ENDS_IN_A_BLOCK.search(query.words)) and blocks.get(tx, space, [block[1]]):
        return structs.replace(query, words=block[1] + (block[2] or ""))
    for found in () if query.thread else islice(_LIKE_AN_ID.finditer(query.words), _MENTIONS_READ):
        rest, thread = query.words.replace(found[0], "", 1).strip(), thread_named(tx, space, found[0])
        is_meant = (rest or query.is_narrowed) and not _FROM.fullmatch(rest)
        if thread and is_meant and (found[0] == thread.id or not found[0].isalpha()):
            has_words = _is_on_a_topic(rest) or _OF_THE_WORK.search(rest) or is_about_the_user(rest)
            has_words = has_words or not found.start()
            return structs.replace(query, words=_CALLS_IT_A_THREAD.sub("", rest) if has_words else "", thread=thread.id)
    return query


def _with_named_branch(tx: Transaction, space: str, query: Query) -> Query:
    """A branch that is named as a place is a filter too. In "push the main branch", it is the topic."""
    words, branches = query.words, cache(lambda: turns.branches(tx, space))
    mentions = (found for form in _BRANCH_FORMS for found in islice(form.finditer(words), _MENTIONS_READ))
    for named in () if query.branch else mentions:
        name, rest, is_called_one = named[1], words.replace(named[0], ""), named[0] != named[1]
        is_a_place = _AS_A_PLACE.search(words[: named.start()][-12:])
        if _is_on_a_topic(rest):
            if (is_a_place or (is_called_one and re.search("[/-]", name))) and name in branches():
                return structs.replace(query, words=rest, branch=name)
            continue
        # Alone, a word with a hyphen is more often a ticket or a term, and one with a slash a path or a branch.
        is_one = name in branches() if "/" in name or rest or is_called_one else False
        is_like_one = re.search("[/-]", name) and (is_called_one or get_close_matches(name, branches(), 1, 0.85))
        is_a_slip = is_like_one and (is_a_place or (is_called_one and "/" in name))
        is_said_to_be_one = re.search(rf"(?<!work )\bon branch {re.escape(name)}\b", words)
        if is_one or is_a_slip or is_said_to_be_one:
            return _narrowed(tx, space, structs.replace(query, words=""), "branch", name)
    return query


def thread_named(tx: Transaction, space: str, name: str) -> Thread | None:
    """By its id or its session's. A program may have named one by a plain word, which is then a word to search for."""
    thread = threads.get(tx, space, [name]).get(name) or threads.of_session(tx, space, name)
    return thread if thread and (thread.tip or not name.isalpha()) else None


def thread_ids(tx: Transaction, space: str) -> list[str]:
    return [thread.id for thread in threads.latest(tx, space)]


def nearest(name: str, known: Collection[str]) -> str:
    """A sentence that names what may have been meant."""
    holding = [other for other in known if name.lower() in other.lower()]
    near = list(dict.fromkeys([*holding, *get_close_matches(name[:200], known, cutoff=0)]))[:3]
    return f"The nearest: {', '.join(other[:80] for other in near)}." if near else "This space has none."


def _is_on_a_topic(words: str) -> bool:
    said = telling_words(words)
    return bool(said and _ABOUT.search(words)) or not (EVERYDAY | _OF_THE_PAST).issuperset(
        stem(w.lower()) for w in said
    )


def _span(value: str) -> tuple[float, float]:
    """The start and the end of a day or a month, in the user's time zone. A time of day stands for itself."""
    if ":" not in value and (span := dates.span(f"in {value}", time.time()))[0] > -math.inf:
        return span[:2]
    moment = times.timestamp(value)
    return moment, moment


def is_about_the_user(question: str) -> bool:
    return bool(_ABOUT_THE_USER.search(question))


def subject_of(question: str) -> str:
    return _ABOUT_THE_USER.sub(" ", question)


def has_a_subject(question: str) -> bool:
    return bool(telling_words(_FORBIDS.sub(" ", dates.without_dates(subject_of(question)))))


def may_answer(question: str, said: str) -> bool:
    """A question on what not to do is answered only by what forbids something. A long text is a paste."""
    return not _FORBIDS.search(question) or (len(said) <= _PASTE_CHARS and bool(_PROHIBITION.search(said)))
