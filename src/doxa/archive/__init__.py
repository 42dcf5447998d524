"""Keeps everything verbatim, in threads."""

from doxa.archive.archive import Archive
from doxa.archive.redaction import Redactor
from doxa.archive.tombstones import Tombstones

__all__ = ["Archive", "Redactor", "Tombstones"]
