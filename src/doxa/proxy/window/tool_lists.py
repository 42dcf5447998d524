"""Shortens tool definitions that would take a large share of the window. Every tool stays callable by its name.

The result follows from the tools and the window alone, so it is the same in every prompt of a thread.
"""

from collections.abc import Sequence

import msgspec

from doxa import tokens
from doxa.context import wording
from doxa.wire import Json, Protocol, Tool

_PAGE_ABOVE = 0.25
_PAGE_DOWN_TO = 0.2


def tool_tokens(definitions: Sequence[Json]) -> int:
    return sum(tokens.estimate(msgspec.json.encode(definition).decode()) for definition in definitions)


def page_tools(protocol: Protocol, tools: Sequence[Tool], window: int, recall: str) -> list[Json] | None:
    """The definitions to send, or None where they fit as they are.

    The largest lose their prose first. If that is not enough, those that come last lose their schemas as well:
    clients list their own tools before those of plug-ins.
    """
    definitions = [tool.definition for tool in tools]
    sizes = {n: tool_tokens([tool.definition]) for n, tool in enumerate(tools) if not tool.deferred}
    total = sum(sizes.values())
    if total <= window * _PAGE_ABOVE:
        return None
    stages = [(n, 120, True) for n in sorted(sizes, key=lambda n: -sizes[n])]
    stages += [(n, 50, False) for n in reversed(sizes)]
    for number, chars, keep_schema in stages:
        # A tool without its schema is hard to call, so that stage starts at a higher mark.
        if total <= window * (_PAGE_DOWN_TO if keep_schema else 2 * _PAGE_DOWN_TO):
            continue
        tool = tools[number]
        small = protocol.shrink_tool(tool, wording.paged(tool.summary(chars), recall, tool.name), keep_schema)
        if (size := tool_tokens([small])) < sizes[number]:
            total -= sizes[number] - size
            definitions[number], sizes[number] = small, size
    return definitions
