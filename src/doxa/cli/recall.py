"""`doxa recall` and `doxa context`."""

import click

from doxa.cli.config import report_nothing
from doxa.cli.options import MEMORY, json_option, print_json, with_settings
from doxa.records import Hit
from doxa.search.context import NOTHING, context
from doxa.search.recall import nothing_found, recall
from doxa.settings import Settings
from doxa.space import opened
from doxa.times import local

# A query such as `--force` is text, not an option.
_SETTINGS = {"ignore_unknown_options": True}


@click.command("recall", context_settings=_SETTINGS)
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", default=10, show_default=True, help="The most blocks to print.")
@click.option("--full", is_flag=True, help="Print whole blocks, not only the matching lines.")
@json_option
@with_settings(*MEMORY, "embeddings")
def recall_command(settings: Settings, query: tuple[str, ...], limit: int, full: bool, as_json: bool) -> None:
    """Get archived text by block id, path, command or words. An id prints its block byte for byte."""
    asked = " ".join(query)
    with opened(settings) as space:
        hits = recall(space.index, asked, limit)
        if not hits:
            report_nothing(space, nothing_found(space.index, asked))
    if as_json:
        print_json(hits)
    elif hits and hits[0].id[1:] == asked.strip().removeprefix("#"):
        if hits[0].notice:
            click.echo(hits[0].notice, err=True)
        click.echo(hits[0].text.encode("utf-8", "surrogatepass"), nl=False)
    elif hits:
        click.echo("\n\n".join(_shown(hit, full) for hit in hits).encode("utf-8", "replace").decode())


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


def _shown(hit: Hit, full: bool) -> str:
    heading = click.style(hit.id, bold=True) + f"  {local(hit.at)}  {hit.source}"
    notice = [click.style(hit.notice, fg="yellow")] if hit.notice else []
    return "\n".join([heading, *notice, *("  " + line for line in (hit.text if full else hit.passage).splitlines())])
