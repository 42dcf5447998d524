"""`doxa recall` and `doxa context`."""

from pathlib import Path

import click

from doxa.cli.options import MEMORY, json_option, print_json, report_nothing, with_settings
from doxa.context.recall import HITS, hits_for, recall
from doxa.search import queries
from doxa.search.context import NOTHING, context
from doxa.search.recall import nothing_found
from doxa.settings import Settings
from doxa.space import Space, opened
from doxa.text import label
from doxa.times import local

# A query such as `--force` is text, not an option.
_SETTINGS = {"ignore_unknown_options": True}
_CALL = "doxa recall '{}'"
# A command ends with its search, so it gives a backlog of messages this long to be embedded.
_EMBEDDING_SECONDS = 30


@click.command("recall", context_settings=_SETTINGS)
@click.argument("query", nargs=-1)
@click.option("--since", metavar="DAY", help="Only from this day or month on, or for so long: 7d.")
@click.option("--until", metavar="DAY", help="Only up to this day or month.")
@click.option("--branch", help="Only what was said on this git branch.")
@click.option("--by", metavar="AUTHOR", help="Only the words of the user, the model, an agent or a tool.")
@click.option("--thread", metavar="ID", help="Only this conversation.")
@click.option("--limit", type=int, help=f"The most turns, conversations or blocks to print. A search gives {HITS}.")
@click.option("--full", is_flag=True, help="Print the matching blocks whole, and one that an id names byte for byte.")
@json_option
@with_settings(*MEMORY, "embeddings")
def recall_command(
    settings: Settings, query: tuple[str, ...], limit: int | None, full: bool, as_json: bool, **filters: str | None
) -> None:
    """Ask about earlier work: by words, an error, a path, a command, a time, or the id of a block or a thread."""
    asked = " ".join([*query, *(f'{name}:"{value}"' for name, value in filters.items() if value)])
    with opened(settings) as space:
        space.index.patience = _EMBEDDING_SECONDS
        if as_json or full:
            _print_blocks(space, asked, HITS if limit is None else limit, as_json)
            return
        found = recall(space, asked, folder=str(Path.cwd()), limit=limit)
        if not found.entries:
            report_nothing(space, found.text(_CALL))
        elif found.is_by_id:
            # Only the block's text goes to standard output, so that it can be saved or piped on.
            click.echo(f"{found.source}. {found.before}".strip(), err=True)
            click.echo(found.entries[0].text.encode("utf-8", "surrogatepass"), nl=False)
            click.echo("\n" + found.ending(_CALL), err=True)
        else:
            click.echo(label(found.text(_CALL)))


@click.command("context", context_settings=_SETTINGS)
@click.argument("question", nargs=-1, required=True)
@click.option("--budget", default=2700, show_default=True, help="The most tokens to print.")
@click.option("--at", metavar="TIME", help="Ask as of this ISO time.")
@json_option
@with_settings(*MEMORY, "embeddings")
def context_command(settings: Settings, question: tuple[str, ...], budget: int, at: str | None, as_json: bool) -> None:
    """Pack beliefs and evidence for QUESTION into a token budget."""
    with opened(settings) as space:
        text = context(space.index, space.beliefs, " ".join(question), budget, at)
        if text == NOTHING:
            report_nothing(space)
    if as_json:
        print_json({"context": text})
    else:
        click.echo(text.encode("utf-8", "replace").decode())


def _print_blocks(space: Space, asked: str, limit: int, as_json: bool) -> None:
    hits = hits_for(space, asked, limit)
    if not hits:
        report_nothing(space, nothing_found(space.index, asked))
    if as_json:
        print_json(hits)
    elif hits and (query := space.read(queries.read, asked)).block and not query.words:
        click.echo(hits[0].text.encode("utf-8", "surrogatepass"), nl=False)
    elif hits:
        shown = (f"{hit.id}  {local(hit.at)}  {hit.source}  {hit.notice}".strip() + f"\n{hit.text}" for hit in hits)
        click.echo(label("\n\n".join(shown)))
