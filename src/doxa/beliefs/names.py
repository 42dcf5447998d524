"""Names match across letter case, spacing and Unicode form. The value of a name is its first spelling."""

import json
import re
from collections.abc import Iterable

from doxa.beliefs import sentences
from doxa.datalog.syntax import Constant
from doxa.datalog.values import Row, Value, instant, spell_time, typed
from doxa.text import fold

ALIAS_OF = "alias_of"

_NEEDS_QUOTES = re.compile(r'^[\s"]|\s$|-->|^$|[\x00-\x1f\x7f-\x9f\u2028\u2029]')
_NEEDS_QUOTES_AS_RELATION = re.compile(r"--|^[->]|[-\]]$")


def name_key(text: str) -> str:
    """What all spellings of a name have in common."""
    if text[4:5] == "-" and (moment := instant(text)) is not None and text[:4] not in ("0001", "9999"):
        return spell_time(moment)
    return fold(text)


def is_alias(relation: Value) -> bool:
    return isinstance(relation, str) and relation.lower() == ALIAS_OF


class Names:
    def __init__(self) -> None:
        # Insertion order is the order of first writing, which is what `rewind` relies on.
        self._spellings: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._spellings)

    def learn(self, spellings: Iterable[str]) -> None:
        for spelling in spellings:
            self._spellings.setdefault(name_key(spelling), spelling)

    def rewind(self, count: int) -> None:
        while len(self._spellings) > count:
            self._spellings.popitem()

    def resolve(self, *constants: Constant) -> Row:
        """Each constant's value. A name that is new takes its first spelling among these."""
        new: dict[str, str] = {}
        row = []
        for constant in constants:
            value = constant.value
            if isinstance(value, str) and not constant.quoted:
                key = name_key(value)
                value = self._spellings.get(key) or new.setdefault(key, value)
            row.append(value)
        return tuple(row)

    def spell(self, value: Value) -> str:
        """A value as part of a claim that reads back as the same value."""
        if not isinstance(value, str):
            return repr(value)
        bare = typed(value) is value and self._spellings.get(name_key(value), value) == value
        return value if bare and not _NEEDS_QUOTES.search(value) else json.dumps(value, ensure_ascii=False)

    def spell_claim(self, triple: Row) -> str:
        if sentences.is_sentence(triple):
            return sentences.spell(str(triple[0]))
        subject, relation, value = map(self.spell, triple)
        if _NEEDS_QUOTES_AS_RELATION.search(relation):
            relation = json.dumps(triple[1], ensure_ascii=False)
        if '--"' in subject and not subject.startswith('"'):
            subject = json.dumps(triple[0], ensure_ascii=False)
        return f"{subject} --{relation}--> {value}"


class Aliases:
    """Which names are one. After `a --alias_of--> b`, rules and queries see `b` for both."""

    def __init__(self, pairs: Iterable[tuple[Value, Value]]) -> None:
        self.canonical: dict[Value, Value] = {}
        self._members: dict[Value, list[Value]] = {}
        for name, other in pairs:
            name, other = self.canonical.get(name, name), self.canonical.get(other, other)
            if name != other:
                moved = self._members.pop(name, [name])
                self._members.setdefault(other, [other]).extend(moved)
                self.canonical.update(dict.fromkeys(moved, other))

    def members(self, name: Value) -> list[Value]:
        return self._members.get(self.canonical.get(name, name)) or [name]

    def merge(self, row: Row) -> Row:
        """The row under its names' canonical names. An alias itself keeps its two names, or it would say nothing."""
        if not self.canonical or (len(row) > 2 and is_alias(row[1])):
            return row
        return tuple([self.canonical.get(value, value) for value in row])
