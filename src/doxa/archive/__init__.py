"""Keeps everything verbatim, and finds a thread by its content."""

from doxa.archive.archive import Archive
from doxa.archive.redaction import Redactor

__all__ = ["Archive", "Redactor"]
