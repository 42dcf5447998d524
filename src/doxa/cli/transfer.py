"""`doxa import` and `doxa export`."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from doxa.cli.options import MEMORY, json_option, print_json, with_progress, with_settings
from doxa.clients import READABLE
from doxa.errors import DoxaError
from doxa.memory.imports import Report, import_file, list_files
from doxa.memory.transfer import export
from doxa.settings import Settings
from doxa.space import Space, opened
from doxa.text import counted

_PROBLEMS_SHOWN = 20


@click.command("import", epilog=f"It reads the transcripts of {', '.join(READABLE)}.")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@with_settings(*MEMORY)
@json_option
def import_command(settings: Settings, files: tuple[Path, ...], as_json: bool) -> None:
    """Archive a client's transcripts, JSON message lists, or a file from `doxa export`.

    A folder stands for the .jsonl files under it, and a client's database for this project's conversations. Importing
    a file again adds only what is new in it.
    """
    with opened(settings) as space:
        paths, others = list_files(files)
        reports = import_files(space, paths)
    if others:
        left_out = f"Left out {counted(others, 'conversation')} of other projects."
        click.echo(f"{left_out} To take in a project's, run this in its folder.", err=True)
    refused = [report.error for report in reports if report.error and Path(report.file) in files]
    if refused and len(reports) == 1:
        raise DoxaError(refused[0])
    if as_json:
        print_json(reports)
    for report in () if as_json else reports:
        print_problems(report)
        skipped = f", {len(report.skipped)} records skipped" if report.skipped else ""
        click.echo(f"{report.file}: {report.added} new blocks{skipped}")
    if reports and all(report.error for report in reports):
        raise DoxaError("Nothing was taken in, as none of it could be read.")
    if refused:
        raise DoxaError(f"{counted(len(refused), 'file')} that you named could not be read. The others were taken in.")


def import_files(space: Space, paths: Sequence[Path]) -> list[Report]:
    return [import_file(space, path) for path in with_progress(paths, "Importing")]


def print_problems(report: Report) -> None:
    if report.error:
        click.echo(report.error, err=True)
    for problem in report.skipped[:_PROBLEMS_SHOWN]:
        click.echo(f"{report.file}: {problem}", err=True)


@click.command("export")
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@with_settings("data", "space")
def export_command(settings: Settings, file: Path | None) -> None:
    """Write a whole space to FILE, or to standard output. `doxa import` reads it into either database."""
    with opened(settings) as space:
        if file is None or str(file) == "-":
            export(space, sys.stdout.buffer)
            return
        if not file.parent.is_dir():
            raise DoxaError(f"There is no folder {file.parent}. Make it, or choose another file.")
        # An older export stays whole until the new one is complete.
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder) / "export"
            draft.touch(0o600)
            with draft.open("wb") as out:
                export(space, out)
                out.flush()
                os.fsync(out.fileno())
            draft.replace(file)
