"""Reads to-do lists, and the user's answers to a question tool."""

import msgspec
from msgspec import Struct

from doxa.clients import table
from doxa.clients.actions import Call, first_of


class Item(Struct, frozen=True):
    text: str
    status: str

    @property
    def is_open(self) -> bool:
        return self.status not in table.CLOSED_STATUSES


class _Answer(Struct):
    answers: list[str]


class _Answers(Struct):
    answers: dict[str, _Answer]


def to_do_list(call: Call) -> list[Item] | None:
    """The whole list, where a call sets one."""
    listed = call.argument(table.ITEMS) if call.purpose == "to-do list" else None
    if isinstance(listed, str):
        # Small models send the list as a string.
        try:
            listed = msgspec.json.decode(listed)
        except (ValueError, RecursionError):
            return None
    return [item(entry) for entry in listed] if isinstance(listed, list) else None


def item(entry: object) -> Item:
    fields = entry if isinstance(entry, dict) else {"text": entry}
    return Item(str(first_of(fields, table.ITEM_TEXT) or ""), str(fields.get("status") or "pending").lower())


def answered(call: Call, output: str) -> str:
    """The user's answers, each with its question."""
    listed = call.arguments.get("questions")
    asked = [entry for entry in (listed if isinstance(listed, list) else [call.arguments]) if isinstance(entry, dict)]
    questions = {str(entry.get("id", number)): str(entry.get("question", "")) for number, entry in enumerate(asked)}
    try:
        answers = msgspec.json.decode(output, type=_Answers).answers
    except (ValueError, RecursionError):
        unrepeated = [f"Question: {question}" for question in questions.values() if question not in output]
        return "\n".join([*unrepeated, output.strip()])
    return "\n".join(f"{questions.get(name, name)} → {'; '.join(given.answers)}" for name, given in answers.items())
