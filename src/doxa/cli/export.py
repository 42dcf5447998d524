"""`doxa export`."""

import os
import sys
import tempfile
from pathlib import Path

import click

from doxa.cli.options import with_settings
from doxa.errors import DoxaError
from doxa.memory.transfer import export
from doxa.settings import Settings
from doxa.space import opened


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
