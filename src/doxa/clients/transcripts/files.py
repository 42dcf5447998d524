"""Reads a transcript file into records, and those into branches."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from doxa.clients.transcripts.formats import Saved
from doxa.clients.transcripts.tree import Tree, in_order
from doxa.errors import DoxaError
from doxa.wire.bodies import mend_json

MAX_FILE_BYTES = 2**30


class Transcript(Struct, frozen=True):
    """`branches` are paths from a first message to a last. The last branch is the one that the user ended on."""

    branches: list[list[Saved]]
    # One line for each record that was skipped.
    problems: list[str]


def read_file(path: Path) -> Transcript:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DoxaError(f"{path} is over {MAX_FILE_BYTES:,} bytes. Split it.")
    try:
        return read(path.read_bytes())
    except DoxaError as error:
        raise DoxaError(f"{path}: {error}") from None


def read(data: bytes) -> Transcript:
    problems: list[str] = []
    tree = Tree()
    for place, record in in_order(_records(data, problems)):
        if not tree.read(record):
            kind = record.get("type") or record.get("role") if isinstance(record, dict) else type(record).__name__
            problems.append(f"{place}: skipped an unknown record ({str(kind)[:40]!r})")
    if not (branches := tree.branches()):
        cause = f" ({problems[0]})" if problems else ""
        raise DoxaError(
            f"no messages found{cause}. Give a Claude Code, Codex, pi or opencode transcript, or a JSON message list."
        )
    return Transcript(branches, sorted(problems, key=lambda problem: int(problem.split()[1].rstrip(":"))))


def _records(data: bytes, problems: list[str]) -> Iterator[tuple[str, Any]]:
    # A byte that is no character stays as it is, so that only its own line is reported.
    data = data.decode(json.detect_encoding(data), "surrogateescape").encode("utf-8", "surrogateescape")
    try:
        whole = decode(data)
    except (ValueError, RecursionError) as error:
        # A list is one document, so reading its lines one by one would give a part of it as the whole.
        if data.lstrip().startswith(b"["):
            raise DoxaError(f"the message list is not valid UTF-8 JSON ({str(error)[:100]}). Mend the file.") from None
    else:
        listed = whole.get("messages", whole.get("input")) if isinstance(whole, dict) else whole
        if isinstance(listed, list):
            yield from ((f"message {number}", record) for number, record in enumerate(listed, 1))
            return
    lines = data.rstrip().split(b"\n")
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield f"line {number}", decode(line)
        except (ValueError, RecursionError):
            problems.append(f"line {number}: skipped {'a torn last line' if number == len(lines) else 'broken JSON'}")


def decode(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except ValueError:
        return msgspec.json.decode(mend_json(data))
