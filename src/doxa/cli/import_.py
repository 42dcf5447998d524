"""`doxa import`."""

from pathlib import Path

import click

from doxa.cli.options import MEMORY, json_option, print_json, with_progress, with_settings
from doxa.memory.imports import import_file, list_files
from doxa.settings import Settings
from doxa.space import opened

_PROBLEMS_SHOWN = 20


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@with_settings(*MEMORY)
@json_option
def import_command(settings: Settings, files: tuple[Path, ...], as_json: bool) -> None:
    """Archive transcripts of Claude Code, Codex, pi or opencode, JSON message lists, or a file from `doxa export`.

    A folder stands for the .jsonl files under it. Importing a file again adds only what is new in it.
    """
    with opened(settings) as space:
        listed = with_progress(list_files(files), "Importing")
        reports = [import_file(space, path, is_named) for path, is_named in listed]
    if as_json:
        print_json(reports)
        return
    for report in reports:
        for problem in report.skipped[:_PROBLEMS_SHOWN]:
            click.echo(f"{report.file}: {problem}", err=True)
        skipped = f", {len(report.skipped)} records skipped" if report.skipped else ""
        click.echo(f"{report.file}: {report.added} new blocks{skipped}")
