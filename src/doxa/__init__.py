"""A memory layer for LLM agents. The names in `__all__` and `doxa.datalog.Program` are public; the rest is private."""

from importlib import import_module
from typing import TYPE_CHECKING

from doxa.errors import DoxaError

if TYPE_CHECKING:
    from doxa.memory import Memory
    from doxa.tables import lookup, verify

__all__ = ["DoxaError", "Memory", "lookup", "verify"]

# Loaded on first use, so that a command pays only for what it runs.
_HOMES = {"Memory": "doxa.memory", "lookup": "doxa.tables", "verify": "doxa.tables"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'doxa' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
