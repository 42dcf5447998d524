"""`doxa repl`: beliefs, one line at a time."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial

import click

from doxa.beliefs import Beliefs, describe
from doxa.cli.options import MEMORY, MODEL, say, with_settings
from doxa.errors import DoxaError
from doxa.memory.tell import tell
from doxa.settings import Settings
from doxa.space import Space, opened

_BRIEF_TOKENS = 2000


def _split(text: str, *keywords: str) -> tuple[str, dict[str, str]]:
    """The text before the first keyword, and what follows each. Keywords inside double quotes are text."""
    pattern = re.compile(rf'"(?:[^"\\]|\\.)*"|\s({"|".join(keywords)})\s')
    cuts = [match for match in pattern.finditer(text) if match[1]]
    ends = [*(cut.start() for cut in cuts), len(text)]
    parts: dict[str, list[str]] = {keyword: [] for keyword in keywords}
    for cut, end in zip(cuts, ends[1:], strict=True):
        parts[cut[1]].append(text[cut.end() : end])
    return text[: ends[0]], {keyword: "\n".join(found) for keyword, found in parts.items()}


def _observe(space: Space, text: str, reaffirm: bool = False) -> object:
    claim, parts = _split(text, "because", "since")
    return space.beliefs.observe(claim, parts["because"], parts["since"] or None, reaffirm)


def _retract(space: Space, text: str) -> object:
    claim, parts = _split(text, "because")
    return space.beliefs.retract(claim, parts["because"].replace("\n", " because "))


def _query(space: Space, text: str) -> object:
    goal, parts = _split(text, "at", "known_at")
    return space.beliefs.query(goal, parts["at"] or None, parts["known_at"] or None)


def _what_if(space: Space, text: str) -> object:
    goal, parts = _split(text, "assume", "without")
    return space.beliefs.what_if(goal, parts["assume"], parts["without"])


def _history(space: Space, text: str) -> object:
    subject, _, relation = text.rpartition(" ")
    if not subject:
        raise DoxaError("history needs a subject and a relation, as in: history db host")
    return space.beliefs.history(subject, relation)


def _help(space: Space, text: str) -> object:
    lines = [f"  {f'{name} {usage}':<52}{meaning}" for name, (usage, meaning, _) in _COMMANDS.items()]
    return "\n".join(
        ["A claim, a rule or a query may also be typed on its own. Tab completes, and quit leaves.", *lines]
    )


_COMMANDS: dict[str, tuple[str, str, Callable[[Space, str], object]]] = {
    "tell": ("TEXT", "State, correct or revert in plain language.", tell),
    "observe": ("CLAIM [because PREMISE]... [since TIME]", "Add a claim: db --host--> alpha", _observe),
    "reaffirm": ("CLAIM", "Bring back a claim that was ruled out.", partial(_observe, reaffirm=True)),
    "correct": ("CLAIM", "Replace a slot's value.", lambda s, text: s.beliefs.correct(text)),
    "retract": ("CLAIM [because REASON]", "Retire a claim.", _retract),
    "revert": ("[TARGET]", "Undo the latest correction.", lambda s, text: s.beliefs.revert(text)),
    "query": ("GOAL [at TIME] [known_at TIME]", "Ask what holds: current(db, host, H)", _query),
    "why": ("CLAIM", "Draw a proof, or say what is missing.", lambda s, text: s.beliefs.why(text)),
    "what-if": ("GOAL [assume CLAIM]... [without CLAIM]...", "Ask what would hold.", _what_if),
    "history": ("SUBJECT RELATION", "List a slot's values.", _history),
    "rule": ("RULES", "Add rules, or a ready set by name.", lambda s, text: s.beliefs.add_rules(text)),
    "rules": ("", "List the rules.", lambda s, _: s.beliefs.rules()),
    "unrule": ("ID", "Remove rules.", lambda s, text: s.beliefs.remove_rules(text)),
    "claims": ("", "List every claim.", lambda s, _: s.beliefs.claims()),
    "brief": ("", "Show what a model is told.", lambda s, _: s.beliefs.brief(_BRIEF_TOKENS) or "No beliefs yet."),
    "help": ("", "Show this list.", _help),
}


@click.command("repl")
@with_settings(*MEMORY, *MODEL)
def repl_command(settings: Settings) -> int:
    """Work with beliefs interactively. With piped input, run each line, and exit 2 if any was refused."""
    interactive, refused = sys.stdin.isatty(), False
    with opened(settings) as space:
        for line in map(str.strip, _prompts(space.beliefs) if interactive else sys.stdin):
            if line in ("quit", "exit"):
                break
            try:
                if line and not line.startswith("%"):
                    click.echo(describe(_run(space, line)))
            except DoxaError as error:
                say(str(error))
                refused = True
    return 2 if refused and not interactive else 0


def _run(space: Space, line: str) -> object:
    name, _, rest = line.partition(" ")
    # In `rule --owner--> ann`, the first word is a subject.
    if name in _COMMANDS and not rest.lstrip().startswith("--"):
        return _COMMANDS[name][2](space, rest.strip())
    for sign, command in ((":-", "rule"), ("-->", "observe"), ("(", "query")):
        if sign in line:
            return _COMMANDS[command][2](space, line)
    raise DoxaError(f"{name!r:.40} is not a command. Type help for the list.")


def _prompts(beliefs: Beliefs) -> Iterator[str]:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter

    def words() -> list[str]:
        return [*_COMMANDS, "because", "quit", *beliefs.vocabulary()]

    # The history is not written to a file, where neither redaction nor `forget` would reach it.
    session: PromptSession[str] = PromptSession(
        "doxa> ", completer=WordCompleter(words, ignore_case=True), complete_while_typing=False
    )
    click.echo("Type help for the commands.")
    while True:
        try:
            yield session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
