"""The table of doxa's tools. MCP offers all of them, and the proxy those that have a flat form."""

from typing import Any, Literal

from msgspec import Struct


class Flat(Struct, frozen=True):
    """A tool with few arguments, all strings: small models stop calling tools when schemas are complex."""

    description: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    @property
    def schema(self) -> dict[str, Any]:
        properties = {name: {"type": "string"} for name in (*self.required, *self.optional)}
        return {"type": "object", "properties": properties, "required": list(self.required)}


class Tool(Struct, frozen=True):
    # Its method of `Actions` has this name too.
    name: str
    effect: Literal["reads", "writes", "erases"]
    flat: Flat | None = None


_RECALL = (
    "Use this when you need text that has left the prompt, instead of guessing. query: a block id (#k3f9a2), a file "
    "path, a command or words. since:DATE, branch:NAME or by:user narrow it. A block id and then "
    "words: finds and counts them in that block."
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

_ROWS = (
    Tool("recall", "reads", Flat(_RECALL, ("query",))),
    Tool("remember", "writes", Flat(_REMEMBER, ("claims",), ("because",))),
    Tool("retract", "writes", Flat(_RETRACT, ("claim",), ("reason",))),
    Tool("correct", "writes", Flat(_CORRECT, ("claim",))),
    Tool("revert", "writes", Flat(_REVERT, (), ("target",))),
    *(Tool(name, "writes") for name in ("tell", "alias", "add_rules", "remove_rules", "record")),
    *(Tool(name, "reads") for name in ("query", "why", "what_if", "history", "brief", "changes", "dump")),
    *(Tool(name, "reads") for name in ("list_rules", "propose_aliases", "context", "lookup", "verify")),
    Tool("forget", "erases"),
)
TOOLS = {tool.name: tool for tool in _ROWS}
# What everyday work needs, for a client that pays for each tool in every prompt.
SMALL_SET = ("recall", "remember", "retract", "correct", "revert", "why", "brief")
FLAT_TOOLS = {tool.name: tool.flat for tool in _ROWS if tool.flat}
