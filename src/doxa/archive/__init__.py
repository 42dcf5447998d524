"""Keeps everything verbatim, and finds a thread by its content."""

from doxa.archive.archive import Archive
from doxa.archive.growth import Trail
from doxa.archive.redaction import Redactor
from doxa.archive.threads import Threads, TrailCache

__all__ = ["Archive", "Redactor", "Threads", "Trail", "TrailCache"]
