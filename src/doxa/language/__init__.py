"""Reads plain language as acts on beliefs. It does no I/O: a model or an encoder comes in as a callable."""

from doxa.language.acts import Act, Revert, Slot
from doxa.language.extraction import INSTRUCTIONS, SCHEMA, Extraction, read_extraction
from doxa.language.reader import read
from doxa.language.resemblance import Resemblance

__all__ = ["INSTRUCTIONS", "SCHEMA", "Act", "Extraction", "Resemblance", "Revert", "Slot", "read", "read_extraction"]
