"""The commands that state, retract and question beliefs."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from doxa.beliefs import Beliefs, describe
from doxa.cli.options import MEMORY, MODEL, Command, json_option, print_json, report_nothing, with_settings
from doxa.errors import DoxaError
from doxa.settings import Settings
from doxa.space import opened


def _on_beliefs(name: str) -> Callable[[Command], click.Command]:
    """Make a command of a function that takes the beliefs first, and returns what to print."""

    def decorate(function: Command) -> click.Command:
        @functools.wraps(function)
        def run(settings: Settings, as_json: bool, **arguments: Any) -> None:
            with opened(settings) as space:
                result = function(space.beliefs, **arguments)
                print_json(result) if as_json else click.echo(describe(result))
                if result == []:
                    report_nothing(space)

        return click.command(name)(with_settings(*MEMORY)(json_option(run)))

    return decorate


def _lines_of(arguments: Sequence[str]) -> str:
    return "\n".join(_read("-") if argument == "-" else argument for argument in arguments)


def _read(path: str) -> str:
    try:
        with click.open_file(path, encoding="utf-8-sig") as file:
            text: str = file.read()
    except UnicodeError:
        raise DoxaError(f"{'standard input' if path == '-' else path} is not UTF-8. Save it as UTF-8.") from None
    return text


_claims = click.argument("claims", nargs=-1, required=True)


@_on_beliefs("observe")
@_claims
@click.option(
    "--because", multiple=True, metavar="PREMISE", help="A claim, fact or block id it needs. May be repeated."
)
@click.option("--since", metavar="TIME", help="When it became true, in ISO form. The default is now.")
@click.option("--reaffirm", is_flag=True, help="Bring it back even if it was ruled out.")
def observe_command(
    beliefs: Beliefs, claims: Sequence[str], because: Sequence[str], since: str | None, reaffirm: bool
) -> object:
    """Add CLAIMS, each written as 'db --host--> alpha'. With -, read them from standard input."""
    return beliefs.observe(_lines_of(claims), because, since, reaffirm)


@_on_beliefs("correct")
@_claims
def correct_command(beliefs: Beliefs, claims: Sequence[str]) -> object:
    """Replace the values of each claim's slot from now on, as in 'db --host--> beta'."""
    return beliefs.correct(_lines_of(claims))


@_on_beliefs("retract")
@_claims
@click.option("--reason", default="", help="Why it is wrong. It is shown whenever the claim comes up again.")
@click.option("--dry-run", is_flag=True, help="Show what would fall, and change nothing.")
def retract_command(beliefs: Beliefs, claims: Sequence[str], reason: str, dry_run: bool) -> object:
    """Retire CLAIMS. Whatever is left without support falls."""
    return beliefs.retract(_lines_of(claims), reason, dry_run=dry_run)


@_on_beliefs("revert")
@click.argument("target", nargs=-1)
def revert_command(beliefs: Beliefs, target: Sequence[str]) -> object:
    """Undo the latest correction, or the latest in TARGET: a slot such as 'db host', or a phrase."""
    return beliefs.revert(" ".join(target))


@_on_beliefs("query")
@click.argument("goal")
@click.option("--at", metavar="TIME", help="Ask what was true at this time.")
@click.option("--known-at", metavar="TIME", help="Use only what doxa knew at this time.")
def query_command(beliefs: Beliefs, goal: str, at: str | None, known_at: str | None) -> object:
    """Print the rows for which GOAL holds, as in 'current(db, host, H)'."""
    return beliefs.query(goal, at, known_at)


@_on_beliefs("why")
@click.argument("claim")
def why_command(beliefs: Beliefs, claim: str) -> object:
    """Draw the best proof of a claim or a fact, or say what is missing for it."""
    return beliefs.why(claim)


@_on_beliefs("what-if")
@click.argument("goal")
@click.option("--assume", multiple=True, metavar="CLAIM", help="Suppose that this holds. May be repeated.")
@click.option("--without", multiple=True, metavar="CLAIM", help="Suppose that this does not. May be repeated.")
def what_if_command(beliefs: Beliefs, goal: str, assume: Sequence[str], without: Sequence[str]) -> object:
    """Print the rows that GOAL would have. Nothing changes."""
    return beliefs.what_if(goal, _lines_of(assume), _lines_of(without))


@_on_beliefs("history")
@click.argument("subject")
@click.argument("relation")
def history_command(beliefs: Beliefs, subject: str, relation: str) -> object:
    """List every value that a slot has had, with its times and reasons."""
    return beliefs.history(subject, relation)


@_on_beliefs("add")
@click.argument("rules", required=False)
@click.option("--file", "path", metavar="FILE", help="Read the rules from a file, or with - from standard input.")
def _add_rules(beliefs: Beliefs, rules: str | None, path: str | None) -> object:
    """Add RULES, or a ready set: hypotheses, dead_ends or contradictions."""
    if (rules is None) == (path is None):
        raise DoxaError("give the rules either as an argument or with --file.")
    return beliefs.add_rules(_read(path) if path else _lines_of([rules or ""]))


@_on_beliefs("list")
def _list_rules(beliefs: Beliefs) -> object:
    """Print the installed rules, with their ids."""
    return beliefs.rules()


@_on_beliefs("remove")
@click.argument("rules_id", metavar="ID")
def _remove_rules(beliefs: Beliefs, rules_id: str) -> object:
    """Remove the rules with this ID, and all that only they derived."""
    return beliefs.remove_rules(rules_id)


rules_command = click.Group("rules", [_add_rules, _list_rules, _remove_rules], help="Add, list and remove rules.")


@click.command("tell")
@click.argument("text", nargs=-1, required=True)
@click.option("--at", metavar="TIME", help="When it was said, in ISO form. Relative dates count from it.")
@json_option
@with_settings(*MEMORY, "embeddings", *MODEL, "timeout")
def tell_command(settings: Settings, text: Sequence[str], at: str | None, as_json: bool) -> None:
    """State, correct or take back something in plain language. With -, read TEXT from standard input."""
    from doxa.memory.tell import tell

    with opened(settings) as space:
        change = tell(space, _lines_of([" ".join(text)]), at)
    print_json(change) if as_json else click.echo(change)
