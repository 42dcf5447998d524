"""Reads plain language as acts on beliefs. It does no I/O. Start reading at `reader.py`."""

from doxa.language.extraction import INSTRUCTIONS, SCHEMA, is_extraction, read_extraction
from doxa.language.reader import MAX_CHARS, read
from doxa.language.slots import Act, Reading, Revert, Slot

__all__ = [
    "INSTRUCTIONS",
    "MAX_CHARS",
    "SCHEMA",
    "Act",
    "Reading",
    "Revert",
    "Slot",
    "is_extraction",
    "read",
    "read_extraction",
]
