"""The table of doxa's tools. MCP offers all of them, and the proxy those that have a flat form.

The functions here run those, and fit their results to the room that is left.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from msgspec import Struct

from doxa import tokens
from doxa.beliefs.results import HOW_TO_REAFFIRM
from doxa.context.recall import recall as find
from doxa.errors import DoxaError, StoreError
from doxa.records import json_as
from doxa.space import Space
from doxa.text import fence
from doxa.tools.actions import Actions

# Goes before a name that the client uses itself.
PREFIX = "doxa_"
_FENCE_TOKENS = 20
_HOW_TO_BRING_BACK = (
    "If it is true after all, check it again first. Then remember it with that command or file as `because`."
)


class Flat(Struct, frozen=True):
    """A tool with few arguments, all strings: small models stop calling tools when schemas are complex."""

    description: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    @property
    def schema(self) -> dict[str, Any]:
        properties = {name: {"type": "string"} for name in (*self.required, *self.optional)}
        return {"type": "object", "properties": properties, "required": list(self.required)}


_RECALL = (
    "Use this when you need text that has left the prompt, instead of guessing. query: a block id (#k3f9a2), a file "
    "path, a command or words. since:DATE, branch:NAME or by:user narrow it. Words after a block id "
    "are found and counted in that block."
)
_REMEMBER = (
    "Use this when you have established something. claims: plain sentences, one a line. because: the claims, files, "
    "commands or block ids that they rest on."
)
_RETRACT = (
    "Use this when a theory has failed. claim: the theory, as a sentence or its id (c12). reason: what ruled it out."
)
_CORRECT = "Use this when a value has changed. claim: subject --relation--> new value."
_REVERT = "Use this when the user wants a correction undone: the latest, or that of target: subject relation."

FLAT_TOOLS = {
    "recall": Flat(_RECALL, ("query",)),
    "remember": Flat(_REMEMBER, ("claims",), ("because",)),
    "retract": Flat(_RETRACT, ("claim",), ("reason",)),
    "correct": Flat(_CORRECT, ("claim",)),
    "revert": Flat(_REVERT, (), ("target",)),
}
# What each tool does to the memory, by the name of its method of `Actions`.
TOOLS = {
    "recall": "reads",
    **dict.fromkeys(("remember", "retract", "correct", "revert"), "writes"),
    **dict.fromkeys(("tell", "alias", "add_rules", "remove_rules", "record"), "writes"),
    **dict.fromkeys(("query", "why", "what_if", "history", "brief", "changes", "dump"), "reads"),
    **dict.fromkeys(("list_rules", "propose_aliases", "context", "lookup", "verify"), "reads"),
    "forget": "erases",
}
# What everyday work needs, for a client that pays for each tool in every prompt.
SMALL_SET = ("recall", "remember", "retract", "correct", "revert", "why", "brief")


def arguments(text: str) -> dict[str, str] | None:
    """A call's arguments as strings, or None if they are not a JSON object. Models also send lists and numbers."""
    if (given := json_as(dict[str, Any], text or "{}")) is None:
        return None
    return {k: "\n".join(map(str, v)) if isinstance(v, list) else str(v) for k, v in given.items() if v is not None}


def recall(
    space: Space, call: str, room: int, shown_as: str, manuals: Mapping[str, str], asked: Collection[str]
) -> str:
    """The result of a recall call, in at most `room` tokens. `manuals` are the paged tools' definitions.

    `asked` has the blocks of the user's current message, which is no answer to itself.
    """

    def answer(query: str) -> str:
        if manual := manuals.get(query.strip().removeprefix("tool ").strip()):
            return fence("manual", tokens.cut(manual, room - _FENCE_TOKENS))
        return find(space, query, room, asked).text(shown_as + '("{}")')

    return tokens.cut(_run("recall", call, answer), room)


def write(actions: Actions, name: str, call: str, room: int) -> str:
    """The result of a call that changes beliefs."""
    text = _run(name, call, getattr(actions, name))
    return tokens.cut(text.replace(HOW_TO_REAFFIRM, _HOW_TO_BRING_BACK), max(room, 160))


def is_refusal(result: str) -> bool:
    return result.startswith("Error: ") or _HOW_TO_BRING_BACK in result


def _run(name: str, call: str, action: Callable[..., str]) -> str:
    """An error that the model can mend is the call's result."""
    tool, given = FLAT_TOOLS[name], arguments(call)
    if given is not None and len(given) == 1 and tool.required and not given.keys() & {*tool.optional}:
        # Small models misname a tool's only argument.
        given = dict(zip(tool.required, given.values(), strict=True))
    if given is None or not all(given.get(field, "").strip() for field in tool.required):
        form = ", ".join(f'"{field}": "…"' for field in tool.required or tool.optional)
        return f"Error: {name} takes its arguments as {{{form}}}."
    try:
        return action(*(given.get(field, "") for field in (*tool.required, *tool.optional)))
    except StoreError:
        raise
    except DoxaError as error:
        return f"Error: {error}"
