"""What a table's keys look like, so that an absent key can be told from an ordinary word."""

import re
from collections import Counter
from collections.abc import Sequence

TOKEN = re.compile(r"[\w@$](?:[\w@$./:+-]*\w)?")
_HEX = re.compile(r"[0-9a-fA-F]{6,}(?:-[0-9a-fA-F]{4,})*")
_SAMPLE = 200


def form(token: str) -> str | None:
    """A pattern that tokens of one kind share. None for a plain word."""
    if _HEX.fullmatch(token):
        return f"hex{len(token)}"
    pattern = re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", lambda run: "A" if run[0].isupper() else "a", token))
    if "0" not in pattern:
        return re.sub(r"(_[aA])+", r"\1", pattern) if "_" in pattern else None
    return f"mixed{len(token)}" if token.isalnum() and len(pattern) > 2 else pattern


def common_forms(tokens: Sequence[str]) -> set[str]:
    """The forms that at least a tenth of these tokens have."""
    sample = tokens[:: len(tokens) // _SAMPLE + 1]
    counts = Counter(form(token) for token in sample)
    return {name for name, count in counts.items() if name and count * 10 >= len(sample)}
