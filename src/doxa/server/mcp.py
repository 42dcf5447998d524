"""The MCP server."""

import asyncio
import functools
import json
import socket
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from doxa import __version__
from doxa.clients.installation import HOOK_TOOL
from doxa.errors import DoxaError
from doxa.search.index import BACKLOG_WORTH_WAITING_FOR
from doxa.server.access import Access, Denied, WrongHost
from doxa.server.background import Background
from doxa.settings import Settings
from doxa.space import Space, opened
from doxa.tools.actions import Actions
from doxa.tools.table import TOOLS
from doxa.wire import Json

INSTRUCTIONS = (
    "doxa is your memory for this project. Call brief when you start, unless doxa has told you of it already. Call "
    "remember when you have verified something, with what it rests on. Call retract when a theory fails. Call recall "
    "for exact earlier text."
)
_ANNOTATIONS = {
    "reads": ToolAnnotations(read_only_hint=True, open_world_hint=False),
    "writes": ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False),
    "erases": ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False),
}


class _Server(MCPServer):
    # Answers a client's hooks, as a tool that is in no list.
    hook: Callable[[Json], Json] | None = None

    async def call_tool(self, name: str, arguments: Json, context: Any = None) -> Any:
        if name != HOOK_TOOL or self.hook is None:
            return await super().call_tool(name, arguments, context)
        reply = await asyncio.to_thread(self.hook, arguments | {"_meta": context.request_context.meta})
        return CallToolResult(content=[TextContent(type="text", text=json.dumps(reply) if reply else "")])


def build(space: Space, tools: Sequence[str] = tuple(TOOLS), names_spaces: bool = False) -> _Server:
    instructions = f"{INSTRUCTIONS} The memory's space is {space.name!r}." if tools else None
    server = _Server("doxa", instructions=instructions, version=__version__, log_level="WARNING")
    actions = Actions(space, names_spaces=names_spaces)
    for tool in tools:
        action = getattr(actions, tool)
        description, annotations = " ".join(action.__doc__.split()), _ANNOTATIONS[TOOLS[tool]]
        server.add_tool(_answering(action), description=description, annotations=annotations, structured_output=False)
    return server


def serve_stdio(settings: Settings, tools: Sequence[str], hook: Callable[[Json], Json] | None = None) -> None:
    with opened(settings) as space, closing(Background(_embed_a_backlog)) as background:
        server = build(space, tools, names_spaces=True)
        server.hook = hook
        background.touch(space)
        server.run("stdio")


def _embed_a_backlog(space: Space) -> None:
    """After an import. A few passages wait for a search, so that most sessions never load the model."""
    if len(space.index.unembedded()) > BACKLOG_WORTH_WAITING_FOR:
        space.index.embed_pending()


def serve_http(settings: Settings, announce: Callable[[str], None], tools: Sequence[str] = tuple(TOOLS)) -> None:
    access, name = Access(settings), settings.space
    if not access.opens(name):
        raise DoxaError(f"No --token opens the space {name}. Give one as TOKEN or {name}=TOKEN.")
    with opened(settings) as space, _listen(settings.host, settings.port) as listener:
        # `Access` checks each request's host and origin, so the SDK need not.
        unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        app = build(space, tools).streamable_http_app(stateless_http=True, transport_security=unchecked)
        guarded = _guarded(app, access, name)
        # A header may not stand in for the address by which a caller's account is found.
        config = uvicorn.Config(guarded, log_level="warning", timeout_graceful_shutdown=5, proxy_headers=False)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        announce(f"http://{host}:{listener.getsockname()[1]}/mcp")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise DoxaError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port.") from None


def _guarded(app: ASGIApp, access: Access, space: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        try:
            if scope["type"] != "lifespan":
                access.check_site(Headers(scope=scope))
                await access.check_account(scope.get("client"), scope.get("server"))
                access.limit(Headers(scope=scope), space=space)
        except Denied as denial:
            # MCP's clients know a wrong host by this status.
            status = 421 if isinstance(denial, WrongHost) else denial.status
            answer = PlainTextResponse(str(denial), status, {"www-authenticate": "Bearer"} if status == 401 else {})
        await answer(scope, receive, send)

    return guard


def _answering(tool: Callable[..., str]) -> Callable[..., str]:
    """The SDK hides the message of any error but its own, and a model needs the message to mend its call."""

    @functools.wraps(tool)
    def answer(**arguments: Any) -> str:
        try:
            return tool(**arguments)
        except DoxaError as error:
            raise ToolError(str(error)) from error

    return answer
