"""Runs the flat tools that the proxy offers, and fits their results to the room that is left."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from doxa import tokens
from doxa.beliefs.results import HOW_TO_REAFFIRM
from doxa.context.recall import recall as find
from doxa.errors import DoxaError, StoreError
from doxa.memory import Space
from doxa.text import fence
from doxa.tools.actions import Actions
from doxa.tools.table import FLAT_TOOLS

# Goes before a name that the client uses itself.
PREFIX = "doxa_"
_HOW_TO_BRING_BACK = (
    "If it is true after all, check it again first. Then remember it with that command or file as `because`."
)


def arguments(text: str) -> dict[str, str] | None:
    """A call's arguments as strings, or None if they are not a JSON object. Models also send lists and numbers."""
    try:
        given = msgspec.json.decode(text or "{}", type=dict[str, Any])
    except (ValueError, RecursionError):
        return None
    return {k: "\n".join(map(str, v)) if isinstance(v, list) else str(v) for k, v in given.items() if v is not None}


def recall(
    space: Space, call: str, room: int, shown_as: str, manuals: Mapping[str, str], asked: Collection[str]
) -> str:
    """The result of a recall call, in at most about `room` tokens. `manuals` are the paged tools' definitions.

    `asked` has the blocks of the user's current message, which is no answer to itself.
    """
    try:
        query = _checked("recall", call)["query"].strip()
        if manual := manuals.get(query.removeprefix("tool ").strip()):
            return fence("manual", manual[: tokens.head(manual, room)])
        return find(space, query, room, asked).text(shown_as + '("{}")')
    except StoreError:
        raise
    except DoxaError as error:
        return f"Error: {error}"


def write(actions: Actions, name: str, call: str, room: int) -> str:
    """The result of a call that changes beliefs."""
    try:
        given, tool = _checked(name, call), FLAT_TOOLS[name]
        text: str = getattr(actions, name)(*(given.get(field, "") for field in (*tool.required, *tool.optional)))
    except StoreError:
        raise
    except DoxaError as error:
        text = f"Error: {error}"
    text = text.replace(HOW_TO_REAFFIRM, _HOW_TO_BRING_BACK)
    end = tokens.head(text, max(room, 160))
    return text if end == len(text) else text[:end] + "…"


def is_refusal(result: str) -> bool:
    return result.startswith("Error: ") or _HOW_TO_BRING_BACK in result


def _checked(name: str, call: str) -> dict[str, str]:
    tool, given = FLAT_TOOLS[name], arguments(call)
    if given is not None and len(given) == 1 and tool.required and not given.keys() & {*tool.optional}:
        # Small models misname a tool's only argument.
        given = dict(zip(tool.required, given.values(), strict=True))
    if given is None or not all(given.get(field, "").strip() for field in tool.required):
        form = ", ".join(f'"{field}": "…"' for field in tool.required or tool.optional)
        raise DoxaError(f"{name} takes its arguments as {{{form}}}.")
    return given
