"""What stands before a history: the system text and the tools. It seldom changes, so it is worked out once."""

from collections.abc import Sequence

from msgspec import Raw, Struct
from msgspec.json import encode

from doxa import tokens
from doxa.archive import ids
from doxa.clients.habits import without_nonce
from doxa.context import wording
from doxa.records import dump
from doxa.tools.table import FLAT_TOOLS, PREFIX
from doxa.wire import Json, Protocol, Request, Tool

# What a chat template spends on its own, and on explaining tools.
_TEMPLATE_TOKENS = 16
_TOOL_TEMPLATE_TOKENS = 60

# Shares of the window, for the definitions of the client's tools.
_PAGE_ABOVE = 0.25
_PAGE_DOWN_TO = 0.2


class Preamble(Struct, frozen=True):
    system: str
    # Names the system text, without the parts that a client changes on every request.
    digest: bytes
    has_tools: bool
    # The client's tools as sent.
    client_tools: list[Raw]
    # A tool's name -> its whole definition. Empty unless the tools are paged.
    manuals: dict[str, str]
    # doxa's tools: the name that the model sees -> the tool's own name.
    own_names: dict[str, str]
    own_tools: list[Raw]
    # Estimated tokens, without and for doxa's tools.
    size: int
    own_size: int

    @property
    def recall(self) -> str:
        return self.shown_name("recall")

    def shown_name(self, tool: str) -> str:
        return next(shown for shown, name in self.own_names.items() if name == tool)

    def tools(self, with_own: bool) -> list[Raw] | None:
        """None leaves the client's field alone. doxa's go last, behind any cache mark of the client's."""
        if with_own:
            return [*self.client_tools, *self.own_tools]
        return self.client_tools if self.manuals else None


def read_preamble(protocol: Protocol, request: Request, window: int) -> Preamble:
    system, given = protocol.system_text(request), protocol.tools(request)
    taken = {tool.name for tool in given}
    names, own = {}, []
    for name, tool in FLAT_TOOLS.items():
        shown = name
        while shown in taken:
            shown = PREFIX + shown
        names[shown] = name
        own.append(protocol.define_tool(shown, tool.description, tool.schema))
    paged = _paged(protocol, given, window, next(iter(names)))
    definitions = paged or [tool.definition for tool in given]
    counted = [definition for definition, tool in zip(definitions, given, strict=True) if not tool.deferred]
    size = _TEMPLATE_TOKENS + tokens.estimate(system) + tool_tokens(counted) + (_TOOL_TEMPLATE_TOKENS if given else 0)
    return Preamble(
        system=system,
        digest=ids.digest(without_nonce(system)),
        has_tools=bool(given),
        client_tools=[Raw(encode(definition)) for definition in definitions],
        manuals={tool.name: dump(tool.definition) for tool in given if paged},
        own_names=names,
        own_tools=[Raw(encode(definition)) for definition in own],
        size=size,
        own_size=tool_tokens(own),
    )


def tool_tokens(definitions: Sequence[Json]) -> int:
    return sum(tokens.estimate(dump(definition)) for definition in definitions)


def _paged(protocol: Protocol, tools: Sequence[Tool], window: int, recall: str) -> list[Json] | None:
    """The definitions to send, or None where they fit as they are. Every tool stays callable by its name.

    The largest lose their prose first. If that is not enough, those that come last lose their schemas as well:
    clients list their own tools before those of plug-ins. The result follows from the tools and the window alone, so
    it is the same in every prompt of a thread.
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
