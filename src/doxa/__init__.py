"""A memory layer for LLM agents. The names in `__all__` and `doxa.datalog.Program` are public; the rest is private."""

from importlib import import_module
from typing import TYPE_CHECKING

from doxa.errors import DoxaError

if TYPE_CHECKING:
    from doxa.beliefs import Change, Proof
    from doxa.memory import Memory
    from doxa.memory.forget import Forgotten
    from doxa.records import Belief, Claim, Hit
    from doxa.tables import Verdict, lookup, verify

__version__ = "0.1.0"
__all__ = [
    "Belief",
    "Change",
    "Claim",
    "DoxaError",
    "Forgotten",
    "Hit",
    "Memory",
    "Proof",
    "Verdict",
    "lookup",
    "verify",
]

# Loaded on first use, so that a command pays only for what it runs.
_HOMES = {
    "Memory": "doxa.memory",
    "Forgotten": "doxa.memory.forget",
    **dict.fromkeys(("Change", "Proof"), "doxa.beliefs"),
    **dict.fromkeys(("Belief", "Claim", "Hit"), "doxa.records"),
    **dict.fromkeys(("Verdict", "lookup", "verify"), "doxa.tables"),
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'doxa' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
