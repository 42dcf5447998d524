"""doxa's tools for models: one table, which the proxy and the MCP server share."""

from doxa.tools.actions import Actions
from doxa.tools.table import FLAT_TOOLS, PREFIX, SMALL_SET, TOOLS, arguments, is_refusal, recall, write

__all__ = [
    "FLAT_TOOLS",
    "PREFIX",
    "SMALL_SET",
    "TOOLS",
    "Actions",
    "arguments",
    "is_refusal",
    "recall",
    "write",
]
