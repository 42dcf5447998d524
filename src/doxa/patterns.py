"""Regular expressions that are compiled on first use. A hook loads some 130 of them, and needs few."""

import re
from typing import cast


class _Deferred:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> object:
        """Runs once for each name, since the instance then has it."""
        found = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return found


def deferred(source: str, flags: int = 0) -> re.Pattern[str]:
    """It has a pattern's methods, but the functions of `re` do not take it."""
    return cast(re.Pattern[str], _Deferred(source, flags))
