"""Reads to-do lists, and the user's answers to a question tool."""

from collections.abc import Mapping

from msgspec import Struct

from doxa.clients import habits
from doxa.clients.actions import Call, first_of
from doxa.clients.habits import group, pattern
from doxa.records import json_as


class ToDo(Struct, frozen=True):
    text: str
    status: str

    @property
    def is_open(self) -> bool:
        return self.status not in habits.CLOSED_STATUSES


class _Answer(Struct):
    answers: list[str]


class _Answers(Struct):
    answers: dict[str, _Answer]


def after(items: Mapping[str, ToDo], call: Call, output: str) -> dict[str, ToDo] | None:
    """A to-do list after a call, by each item's id or else its place. None if the call does not change it."""
    if (listed := to_do_list(call)) is not None:
        return {f"item {number}": one for number, one in enumerate(listed)}
    if call.purpose == "add task":
        return {**items, group(pattern("task created").search(output)) or str(len(items) + 1): _item(call.arguments)}
    if call.purpose == "update task" and (old := items.get(task := str(call.argument(habits.JOB)))):
        return {**items, task: _item({"subject": old.text, "status": old.status} | call.arguments)}
    return None


def to_do_list(call: Call) -> list[ToDo] | None:
    """The whole list, where a call sets one."""
    listed = call.argument(habits.ITEMS) if call.purpose == "to-do list" else None
    if isinstance(listed, str):
        # Small models send the list as a string.
        listed = json_as(list, listed)
    return [_item(entry) for entry in listed] if isinstance(listed, list) else None


def _item(entry: object) -> ToDo:
    fields = entry if isinstance(entry, dict) else {"text": entry}
    return ToDo(str(first_of(fields, habits.ITEM_TEXT) or ""), str(fields.get("status") or "pending").lower())


def answered(call: Call, output: str) -> str:
    """The user's answers, each with its question."""
    listed = call.arguments.get("questions")
    asked = [entry for entry in (listed if isinstance(listed, list) else [call.arguments]) if isinstance(entry, dict)]
    questions = {str(entry.get("id", number)): str(entry.get("question", "")) for number, entry in enumerate(asked)}
    if (given := json_as(_Answers, output)) is None:
        unrepeated = [f"Question: {question}" for question in questions.values() if question not in output]
        return "\n".join([*unrepeated, output.strip()])
    return "\n".join(f"{questions.get(name, name)} → {'; '.join(one.answers)}" for name, one in given.answers.items())
