"""Keeps everything verbatim, in threads."""
