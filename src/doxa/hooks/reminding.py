"""The text that a hook gives the model."""

from doxa.clients.table import FROM_A_HOOK
from doxa.hooks import bookmarks
from doxa.memory import Space

_OPENING = (
    f"{FROM_A_HOOK} Earlier messages are archived whole. Don't guess at them: call doxa's `recall` tool with an id "
    "such as #k3f9a2, a path or words.]"
)
_TOKENS = 2400
# Claude Code and Codex replace a text of over 10,000 characters by a part of it.
_MOST_BYTES = 9500


def reminder(space: Space, last: bytes | None) -> str:
    """The working memory of the conversation that ends in the message `last`. For a new one, the brief."""
    from doxa.memory.briefing import brief, resumption

    bookmarks.remove_old()
    write = resumption(space, last) if last else lambda budget: brief(space, budget)
    budget = _TOKENS
    while len((text := write(budget)).encode("utf-8", "replace")) > _MOST_BYTES:
        budget = budget * 4 // 5
    return f"{_OPENING}\n\n{text}" if text else ""
