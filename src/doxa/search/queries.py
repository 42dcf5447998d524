"""Reads what narrows a search out of its one string: a time, a branch, an author or a thread."""

import math
import re
import time
from collections.abc import Collection
from difflib import get_close_matches
from itertools import islice

from msgspec import structs

from doxa import times
from doxa.errors import DoxaError
from doxa.records import BLOCK_ID, Block
from doxa.search import dates
from doxa.search.terms import EVERYDAY, STOP_WORDS, telling_words, terms
from doxa.store import Transaction, blocks, index, threads, turns

_NAMES = "since|until|branch|by|thread"
_FILTER = re.compile(
    rf"""(?<!\S)(?:--({_NAMES})[= ]|({_NAMES}|after|before):)("[^"\n]+"|'[^'\n]+'|[^\s:]\S*(?<![?,.;]))[?,.;]*""", re.I
)
_FROM = re.compile(r"(?:\A|\s)from\s+(\d{1,12})[?.]?\Z")
_BRANCH = re.compile(
    r"(?<![\w./-])(?:(?P<place>on|in|from|leave|left) (?:the )?)?[`\"']?(?:"
    rf"branch [`\"']?([\w./#-]*\w)|(?!(?:{'|'.join(STOP_WORDS)}) )([\w./-]*\w)[`\"']? branch\b"
    # A name that is not called a branch must look like one: not like a file, nor, unless it is a place, like a term.
    r"|(?![\w./-]*\.[a-z]+(?![\w/-]))([\w.]+(?(place)[/-]|/)[\w./#-]*\w)"
    # Any other counts only if it is known, and the query has no topic. After "on", most words are topics.
    r"|(?P<other>(?<=on )(?:main|master|dev(?:elop)?|trunk|v\d[\w.]*\w)|(?<=leave )[^\s`\"']*\w)"
    r"(?![\w/-]|\.\w))[`\"']?",
    re.IGNORECASE,
)
_LIKE_AN_ID = re.compile(r"\A[^\s`\"']+\Z|\A[^\s`\"']{10,}(?= )|(?<=[ `\"'])[0-9a-z][\w-]{9,}(?=[`\"']?[?.,]?(?: |\Z))")
_STARTS_WITH_AN_ID = re.compile(r"[`\"'(\[]?#?([0-9a-z]{6,12})[`\"')\]?.,:]*(?:\s+(?P<words>.*))?", re.DOTALL)
_ENDS_IN_AN_ID = re.compile(rf"({BLOCK_ID.pattern})[`\"')\]?.]*\Z")
_LIKE_A_PATH = r"\S{0,300}(?:\w\.\w|/|[A-Z]\w\w)[^\s`?,]{0,300}"
_ABOUT_A_FILE = re.compile(rf"((?i:wh(?:at|en|o|y)|history)\b.{{0,60}}?) `?({_LIKE_A_PATH})`?(.{{0,60}})")
_MENTIONS_READ = 3
_AUTHORS = {"user": "user", "me": "user", "model": "model", "assistant": "model", "agent": "agent", "tool": "tool"}
# Words that name no subject. Some of the everyday ones do, unless they are a question's verb, as in "did we fix".
_GENERAL = EVERYDAY - set(terms("check code commit fix issue problem run test update wrong"))
_GENERAL |= set(terms("ask conversation decide discuss done far leave left mention off recap recent recently"))
_GENERAL |= set(terms("beginning edit end history lately latest modify overview stop summarize summary talk touch"))
# As a question's verb, these say no more than "do".
_DOING = _GENERAL.union(EVERYDAY, terms("accomplish achieve build complete deliver finish focus implement ship tackle"))
_VERB = re.compile(r"\b(?:we|I|you|the user|was|were|been) (\w+)", re.IGNORECASE)
_LAST = r"\b(?:earlier|just|last|latest|list(?= (?:conv|sess|user))|previous|recent(?:ly)?)\b"
_WHAT_HAPPENED = re.compile(rf"\Awhat(?: happened| changed|\b.*{_LAST})", re.IGNORECASE)
# Its group is there if the user's messages are meant.
_ASKS_FOR_A_LIST = re.compile(
    rf"\byour {_LAST} (?:message|question|answer|reply)s?\b|(?:user['’]s (?:most )?)?{_LAST} (?:user )?"
    r"(?:conversation|session|task|work|(message|request|question))s?\b",
    re.IGNORECASE,
)
# A question about what the user said, which only their own messages answer.
_VERBS = r"(?:tell|told|say|said|ask(?:ed)?|mention(?:ed)?|instruct(?:ed)?|forb[ia]d\w*)"
_ABOUT_THE_USER = re.compile(
    rf"\b(?:(?:did|have|had) (?:I|the user) (?:\w+ )?{_VERBS}|(?:what|things?) (?:I|the user) (?:\w+ )?{_VERBS}"
    r"|(?:my|the user['’]s) (?:\w+ )?(?:instructions?|rules?|constraints?)(?=\W*\Z))\b",
    re.IGNORECASE,
)
_FORBIDS = re.compile(r"\b(?:not|never|avoid|no|stop|leave|forb[ia]d\w*)\b|n['’]t\b", re.IGNORECASE)
_PROHIBITION = re.compile(
    r"(?:^|[,.:;] |\b(?:and|but|please|you|we) )(?:never|do not|don['’]?t|avoid|should(?:n['’]t| not)|must not|stop)\b"
    r"(?! (?:it|know|think|see|understand|get|have|need|care)\b)[^?\n]*?(?:[.!\n]|\Z)",
    re.IGNORECASE,
)
_PASTE_CHARS = 600


class Query(index.Scope, frozen=True, kw_only=True):
    # A query with no words asks for its block, or else for a list.
    words: str
    block: Block | None = None
    # A time that the words mention. It favours what was said then, and rules nothing out.
    period: dates.Period | None = None
    # In "README.md from 5": what is to be read on in, and where. To a search, all of that is words.
    name: str = ""
    start: int = 0

    def from_entry(self, start: int) -> str:
        """The query that reads on in this one's list."""
        since, until = (times.iso(at) if math.isfinite(at) else "" for at in (self.since, self.until))
        filters = {"since": since, "until": until, "branch": self.branch, "by": self.author, "thread": self.thread}
        given = (f"{name}:{value}" for name, value in filters.items() if value)
        return " ".join([self.name, f"from {start}", *given]).strip()


def read(tx: Transaction, space: str, text: str) -> Query:
    """A filter is `since:2026-03-01` or `--since 2026-03-01`. Plain words may name a thread, a branch or a time too.

    With no topic beside these, it asks for a list if it is narrowed or asks what was done. A lone keyword is a topic.
    """
    query = with_filters(tx, space, text)
    read_on, start = (found[0], int(found[1])) if (found := _FROM.search(query.words)) else ("", 0)
    query = structs.replace(query, words=query.words.removesuffix(read_on).strip(), start=start)
    block, words = named_block(tx, space, query.words, index.EVERYWHERE)
    if block:
        return structs.replace(query, block=block, words=words and words + read_on)
    keyword = query.words if query.words.isalpha() else None
    query = _with_named_branch(tx, space, _with_named_thread(tx, space, query))
    words, lists = query.words, _ASKS_FOR_A_LIST.search(query.words)
    author = "user" if is_about_the_user(words) else query.author
    rest = _ASKS_FOR_A_LIST.sub("", dates.without_the_span(words))
    is_general = rest != keyword and not _has_a_topic(rest)
    dated = structs.replace(_in_its_time(query, words if is_general else ""), words="")
    # Of the user's words, the rules come first unless the latest are asked for.
    is_a_list = re.search(_LAST, words, re.I) if author else lists or _VERB.search(words) or _WHAT_HAPPENED.match(words)
    if is_general and (dated.is_narrowed or is_a_list):
        query, author = dated, author or "user" * bool(lists and lists[1])
    else:
        # A question about nothing but a file asks for that file's history.
        asked = _ABOUT_A_FILE.fullmatch(words) if author != "user" else None
        name, around = (asked[2].rstrip("."), f"{asked[1]} {asked[3]}") if asked else (words, "")
        # A plain word may be no file, and a time rules out nothing that was said of a topic.
        if _has_a_topic(around if name.isalnum() else dates.without_the_span(around)):
            name, around = words, ""
        query = _in_its_time(query, around)
        query = structs.replace(query, words=words + read_on, name=name)
    return structs.replace(query, author=author, period=dates.period(words, time.time()))


def _in_its_time(query: Query, words: str) -> Query:
    """Narrowed to the time that these words name."""
    since, until = dates.span(words, time.time())
    if (since := max(since, query.since)) > (until := min(until, query.until)):
        raise DoxaError("That time ends before it starts. Give the earlier date first, or as `since`.")
    return structs.replace(query, since=since, until=until)


def named_block(tx: Transaction, space: str, text: str, scope: index.Scope) -> tuple[Block | None, str]:
    """The block whose id starts a text, and the words to look for in it. In "show #k3f9a2", only the id counts."""
    for found in filter(None, (_STARTS_WITH_AN_ID.fullmatch(text), _ENDS_IN_AN_ID.search(text))):
        for block in blocks.get(tx, space, ["#" + found[1].removeprefix("#")], scope).values():
            return block, found.groupdict().get("words") or ""
    return None, text


def with_filters(tx: Transaction, space: str, text: str) -> Query:
    """The project may have a flag of a filter's name. In "combine --branch with --prune", that flag is meant."""
    query, blanked = Query(words=""), _FILTER.sub(lambda found: " " * len(found[0]), text)
    among_the_words = range(len(blanked) - len(blanked.lstrip()), len(blanked.rstrip()))
    is_a_command = bool(re.search(r"(?<!\S)--\w", blanked))

    def take(found: re.Match[str]) -> str:
        nonlocal query
        flag, name, value = found.groups("")
        if flag and is_a_command:
            return found[0]
        try:
            query = _narrowed(tx, space, query, (flag or name).lower(), value.strip("\"'"))
        except DoxaError as error:
            # Nor is "Thread:12" a filter, in the middle of a log's line, or "before:hidden" anywhere.
            if name in ("after", "before") or ((flag or not name.islower()) and found.start() in among_the_words):
                return found[0]
            as_text = f" To search for the flag itself, write `--{flag}` with its backticks." * bool(flag)
            raise DoxaError(f"{error}{as_text}") from None
        return ""

    words = _FILTER.sub(take, text).strip()
    return structs.replace(query, words=words)


def _narrowed(tx: Transaction, space: str, query: Query, name: str, value: str) -> Query:
    match name:
        case "since" | "after":
            return structs.replace(query, since=_span(value)[name == "after"])
        case "until" | "before":
            return structs.replace(query, until=_span(value)[name == "until"])
        case "branch":
            return structs.replace(query, branch=_known("branch", value, turns.branches(tx, space)))
        case "by":
            return structs.replace(query, author=_AUTHORS[_known("author", value.lower(), _AUTHORS)])
    ids = threads.get(tx, space, [value]) or thread_ids(tx, space)
    return structs.replace(query, thread=_known("thread", value, ids))


def _with_named_thread(tx: Transaction, space: str, query: Query) -> Query:
    """A thread's id is a filter too."""
    for name in () if query.thread else _LIKE_AN_ID.findall(query.words)[:_MENTIONS_READ]:
        thread = threads.get(tx, space, [name]).get(name) or threads.of_session(tx, space, name)
        # A program may have named a thread or a session by a plain word, which is then a word to search for.
        if thread and (not name.isalpha() or (thread.tip and name in (thread.id, query.words))):
            mention = rf"(?:\b(?:in )?(?:thread|conversation|session) )?[`\"']?{re.escape(name)}[`\"']?"
            return structs.replace(query, words=re.sub(mention, "", query.words).strip(), thread=thread.id)
    return query


def _with_named_branch(tx: Transaction, space: str, query: Query) -> Query:
    """A branch that is named as a place or with no topic is a filter too. In "push the main branch", it is not."""
    for named in () if query.branch else islice(_BRANCH.finditer(query.words), _MENTIONS_READ):
        name, rest = named[named.lastindex or 0], query.words.replace(named[0], "").strip()
        branches, is_all = turns.branches(tx, space), not _has_a_topic(dates.without_dates(rest))
        is_known = name in branches and (is_all or (named["place"] and not named["other"]))
        # A wrong name gets the nearest, where a branch was surely meant.
        is_called_one = named[0].lower().startswith(("on branch", "leave branch"))
        is_meant = is_called_one or (not named["other"] and get_close_matches(name, branches, 1, 0.85))
        if is_known or (is_all and named["place"] and is_meant):
            return _narrowed(tx, space, structs.replace(query, words=rest), "branch", name)
    return query


def thread_ids(tx: Transaction, space: str) -> list[str]:
    return [thread.id for thread in threads.latest(tx, space)]


def _known(what: str, name: str, names: Collection[str]) -> str:
    if name in names:
        return name
    holding = [other for other in names if name.lower() in other.lower()]
    near = list(dict.fromkeys([*holding, *get_close_matches(name[:200], names, cutoff=0)]))[:3]
    meant = f"The nearest: {', '.join(other[:80] for other in near)}." if near else "This space has none."
    raise DoxaError(f"There is no {what} {name!r:.80}. {meant}")


def _has_a_topic(words: str) -> bool:
    """Whether they ask for more than what went on. What stands in quotes is more, and so is what not to do."""
    rest = _VERB.sub(lambda verb: "" if _DOING.issuperset(terms(verb[1])) else verb[0], words)
    return bool(_FORBIDS.search(rest) or re.search('["`]', rest)) or not _GENERAL.issuperset(
        terms(" ".join(telling_words(rest)))
    )


def _span(value: str) -> tuple[float, float]:
    """The start and the end of a day, a month or a year, in the user's time zone. Any other time stands for itself."""
    if (moment := dates.ago(value, time.time())) is None and dates.is_a_time(value):
        return dates.span(f"in {value}", time.time())
    moment = moment or times.timestamp(value)
    return moment, moment


def is_about_the_user(question: str) -> bool:
    return bool(_ABOUT_THE_USER.search(question))


def subject_of(question: str) -> str:
    """Without its words on what the user said. Empty if it has no others than a time or a "never"."""
    subject = _ABOUT_THE_USER.sub(" ", question)
    return subject if telling_words(_FORBIDS.sub(" ", dates.without_dates(subject))) else ""


def may_answer(question: str, said: str) -> bool:
    """A question on what not to do is answered only by what forbids something. A long text is a paste."""
    return not _FORBIDS.search(question) or (len(said) <= _PASTE_CHARS and bool(_PROHIBITION.search(said)))
