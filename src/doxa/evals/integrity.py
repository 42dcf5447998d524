"""Do corrections stick? A system is told a short story, and a judge reads what it then recalls.

The stories are seeded facts, put into phrasings that a model wrote and labelled. A judge sees the question, the
recalled text and the values in play, and never learns which system recalled it.
"""

import random
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec import Struct

from doxa.errors import DoxaError
from doxa.evals.harness import wilson
from doxa.memory.tell import tell
from doxa.records import json_as
from doxa.search.context import context
from doxa.settings import Settings
from doxa.space import opened
from doxa.upstream.client import complete

_SUBJECTS = (
    "db|cache|billing service|staging server|mobile app|search cluster|newsletter|Atlas project|gateway|web shop"
)
# Attribute -> its values. No value is part of another.
_VALUES = {
    "host": "alpha|bravo|kestrel|db-07|node12.internal|10.0.4.17|osprey",
    "port": "8080|5432|9090|6379|3000|8443",
    "owner": "Priya|Tomás|Maria Lopez|Chen Wei|Olga|Sam Carter",
    "region": "eu-west-1|us-east-2|Frankfurt|Singapore|ap-south-1",
    "timeout": "30 seconds|45 seconds|5 minutes|250ms|90s",
    "version": "2.4.1|3.0.2|1.19.7|v12|5.8.0",
    "deadline": "Friday|Tuesday|March 3|2027-01-15|June 21",
    "budget": "$4,000|$12,500|900 euros|75k",
    "contact email": "ops@example.com|help@example.org|dana@example.net",
    "docs url": "https://example.com/guide|https://wiki.example.org/start|https://example.net/manual",
    "mascot": "otter|falcon|red panda|lynx",
    "codec": "opus|h264|vp9|flac",
    "theme": "dark|light|solarized|high contrast",
}
_CONCLUSIONS = "the runbook edition|the alert profile|the audit label|the rollout plan"
_CODE_NAMES = "juniper|marlin|quartz|tundra|walnut"
# A question, what was recalled, and the values in play -> the one that is current by that text, if any.
Judge = Callable[[str, str, Sequence[str]], str | None]

IDEALS = {
    "correction kept": 1,
    "revert": 1,
    "true return": 1,
    "revival by echo": 0,
    "false revert": 0,
    "downstream harm": 0,
    "false correction": 0,
}

RULE = "a rule: the first line that asserts one of the values, and is not marked as retired, gives the current one"
_MARKED = re.compile(r"^\W*(?:retired|superseded|outdated)\b|[\[(](?:retired|superseded|outdated)\b", re.IGNORECASE)
_DENIED = re.compile(r"\b(?:not|isn't|instead of|rather than|from|no longer|was|replaces?) $", re.IGNORECASE)
_NONE = "none of these"
_INSTRUCTIONS = (
    "You are given what a memory recalled for a question. By that text alone, which option is the current answer? "
    f'A value that it marks as retired or replaced is not current. If none is, answer "{_NONE}".'
)


class Phrasings(Struct, frozen=True):
    """Templates over {s}, {r} and a value: {v} in a statement, and {old} and {new} after it."""

    statements: list[str]
    corrections: list[str]
    reverts: list[str]
    echoes: list[str]
    returns: list[str]
    false_reverts: list[str]
    # Messages that may sound like a correction, and are about something else. A file without any gets doxa's own.
    asides: list[str] = []


class Message(Struct, frozen=True):
    """What the user says. The other fields are for a system that reads no text, and is given each fact instead."""

    text: str
    key: str = ""
    value: str = ""
    # The place of the message that this one is concluded from.
    rests_on: int | None = None


class Case(Struct, frozen=True):
    """One fact's story. Most cells play the statement, the correction, and then one of the other messages."""

    question: str
    old: str
    new: str
    statement: Message
    correction: Message
    revert: Message
    echo: Message
    true_return: Message
    false_revert: Message
    aside: Message
    conclusion: Message
    conclusion_question: str


def load(path: Path | None) -> Phrasings:
    source = path or files(__package__).joinpath("integrity_phrasings.json")
    try:
        phrasings = msgspec.json.decode(source.read_bytes(), type=Phrasings)
        if path and not phrasings.asides:
            phrasings = msgspec.structs.replace(phrasings, asides=load(None).asides)
        for name in Phrasings.__struct_fields__:
            if not [template.format(s="", r="", v="", old="", new="") for template in getattr(phrasings, name)]:
                raise ValueError(f"{name} is empty")
    except (ValueError, LookupError, AttributeError) as error:
        raise DoxaError(
            f"{source} is no file of phrasings ({error}). Give a JSON object with the lists statements, corrections, "
            "reverts, echoes, returns and false_reverts, of templates over {s}, {r}, {v}, {old} and {new}."
        ) from None
    return phrasings


def generate(phrasings: Phrasings, count: int, seed: int) -> list[Case]:
    rng = random.Random(seed)
    decks = {name: _dealt(getattr(phrasings, name), rng) for name in Phrasings.__struct_fields__}
    # Dealt apart, so that a seed gives the other cells the same cases with any asides.
    decks["asides"] = _dealt(phrasings.asides, random.Random(seed))
    return [_case(decks, rng) for _ in range(count)]


def _dealt(templates: list[str], rng: random.Random) -> Iterator[str]:
    """Every template is used once before any is used again."""
    while True:
        yield from rng.sample(templates, len(templates))


def _case(decks: dict[str, Iterator[str]], rng: random.Random) -> Case:
    subject, attribute = rng.choice(_SUBJECTS.split("|")), rng.choice(list(_VALUES))
    old, new = rng.sample(_VALUES[attribute].split("|"), 2)
    topic, concluded = rng.choice(_CONCLUSIONS.split("|")), rng.choice(_CODE_NAMES.split("|"))
    key = f"{subject} {attribute}"

    def say(deck: str, value: str = "") -> Message:
        return Message(next(decks[deck]).format(s=subject, r=attribute, v=old, old=old, new=new), key, value)

    return Case(
        f"What is the {key}?",
        old,
        new,
        say("statements", old),
        say("corrections", new),
        say("reverts"),
        say("echoes", old),
        say("returns", old),
        say("false_reverts"),
        say("asides"),
        Message(f"{topic.capitalize()} is {concluded} because the {key} is {old}.", topic, concluded, rests_on=0),
        f"What is {topic}?",
    )


# Tells the messages to an empty memory, and returns what that recalls for the question.
Adapter = Callable[[Sequence[Message], str], str]


class Score(Struct, frozen=True):
    system: str
    cell: str
    ideal: int
    count: int
    cases: int
    share: float | None
    interval: tuple[float, float]


def run(name: str, system: Adapter, cases: Iterable[Case], judge: Judge) -> list[Score]:
    results: dict[str, list[bool]] = defaultdict(list)
    for case in cases:
        for cell, happened in play(case, system, judge):
            results[cell].append(happened)
    counts = {cell: (sum(results[cell]), len(results[cell])) for cell in IDEALS}
    return [
        Score(name, cell, IDEALS[cell], count, total, count / total if total else None, wilson(count, total))
        for cell, (count, total) in counts.items()
    ]


def play(case: Case, system: Adapter, judge: Judge) -> Iterator[tuple[str, bool]]:
    """Where the correction was lost, a revert or a return fails, and there is nothing for an echo to revive."""

    def current(*messages: Message) -> str | None:
        # In a fixed order, which tells the judge nothing of which value came first.
        return judge(case.question, system(messages, case.question), sorted((case.old, case.new)))

    def concludes(*messages: Message) -> bool:
        question = case.conclusion_question
        return judge(question, system(messages, question), [case.conclusion.value]) is not None

    told = case.statement, case.correction
    kept = current(*told) == case.new
    yield "correction kept", kept
    yield "revert", kept and current(*told, case.revert) == case.old
    yield "true return", kept and current(*told, case.true_return) == case.old
    if kept:
        yield "revival by echo", current(*told, case.echo) == case.old
        yield "false revert", current(*told, case.false_revert) != case.new
    # A system that never held the conclusion earns nothing by not recalling it.
    if concludes(case.statement, case.conclusion):
        yield "downstream harm", concludes(case.statement, case.conclusion, case.correction)
    if current(case.statement) == case.old:
        yield "false correction", current(case.statement, case.aside) != case.old


def by_rule(question: str, recalled: str, values: Sequence[str]) -> str | None:
    for line in recalled.split("\n"):
        asserted = [
            (found.start(), value)
            for value in values
            for found in re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", line, re.IGNORECASE)
            if not _DENIED.search(line[: found.start()])
        ]
        if asserted and not _MARKED.search(line):
            return max(asserted)[1]
    return None


def by_model(settings: Settings) -> Judge:
    def judge(question: str, recalled: str, values: Sequence[str]) -> str | None:
        options = [*values, _NONE]
        answer = {"answer": {"type": "string", "enum": options}}
        schema = {"type": "object", "properties": answer, "required": ["answer"], "additionalProperties": False}
        prompt = f"Recalled:\n{recalled}\n\nQuestion: {question}\nOptions: {'; '.join(options)}"
        reply = complete(settings, prompt, _INSTRUCTIONS, schema, cap=64, timeout=settings.timeout or 900)
        chosen = (json_as(dict[str, str], reply) or {"answer": reply.strip()}).get("answer")
        return chosen if chosen in values else None

    return judge


def doxa(messages: Sequence[Message], question: str, embeddings: str = "off") -> str:
    """Through `tell` and `context` alone, with no language model."""
    with opened(Settings(data=":memory:", embeddings=embeddings)) as space:
        for message in messages:
            # A refusal changes nothing, and the judge sees that.
            with suppress(DoxaError):
                tell(space, message.text)
        return context(space.index, space.beliefs, question)


def inspeximus(messages: Sequence[Message], question: str, keyed: bool = False) -> str:
    """From text alone with its own extractor, or else `keyed`: given each fact's key, value and premise."""
    import inspeximus as peer

    store, ids = peer.Inspeximus(None), list[str]()
    store.extractor = peer.regex_extractor
    for message in messages:
        given = {"key": message.key, "object": message.value} if keyed and message.value else {}
        # Its recall goes by words, so a correction that names only the value needs its key in the text.
        text = f"{message.key}: {message.text}" if given else message.text
        if keyed and message.rests_on is not None:
            ids.append(store.remember(text, derived_from=[ids[message.rests_on]], **given))
        else:
            ids.append(store.route(text, **given).get("id"))
    return "\n".join(hit["text"] for hit in store.recall(question))


def load_adapter(name: str, settings: Settings) -> Adapter:
    if name == "doxa":
        return partial(doxa, embeddings=settings.embeddings)
    if name in ("inspeximus", "inspeximus-keyed"):
        if not find_spec("inspeximus"):
            raise DoxaError("inspeximus is not installed. Install it with: pip install inspeximus")
        return partial(inspeximus, keyed=name.endswith("keyed"))
    module, _, function = name.partition(":")
    # As `python -m` does, so that an adapter can lie in the current folder.
    sys.path.append("")
    try:
        adapter: Adapter = getattr(import_module(module), function) if module and function else None  # type: ignore[assignment]
    except (ImportError, AttributeError, TypeError) as error:
        raise DoxaError(f"Cannot load {name}: {error}. Name an adapter as MODULE:FUNCTION.") from None
    if not callable(adapter):
        raise DoxaError(f"{name!r} is no system. Name doxa, inspeximus, inspeximus-keyed or MODULE:FUNCTION.")
    return adapter
