"""Gets archived text back: search by words and by meaning, `recall`, `context` and auto-recall."""

from doxa.search.index import Index

__all__ = ["Index"]
