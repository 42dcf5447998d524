"""The list of models and token counts, for clients whose upstream has them in another form or not at all."""

from collections.abc import Mapping

from aiohttp import web

from doxa import tokens
from doxa.proxy.preamble import tool_tokens
from doxa.proxy.window.layout import MESSAGE_TOKENS
from doxa.server.downstream import json_response
from doxa.upstream import Upstream
from doxa.upstream.refusals import lacks_route
from doxa.wire import Protocol, side_routes
from doxa.wire.translate import chat_headers


async def list_models(upstream: Upstream, query: str, headers: Mapping[str, str]) -> web.Response:
    response, body = await _ask(upstream, side_routes.MODELS_ROUTE, query, headers, None)
    listed = side_routes.for_both_sdks(body) if response.status == 200 else None
    return json_response(listed) if listed else response


async def count_upstream(
    upstream: Upstream, route: str, query: str, headers: Mapping[str, str], request: bytes
) -> web.Response | None:
    """The upstream's count, or its refusal. None if it cannot count."""
    response, body = await _ask(upstream, route, query, headers, request)
    if response.status == 200:
        return response if side_routes.is_token_count(body) else None
    assert isinstance(response.body, bytes)
    return None if lacks_route(response.status, response.body) else response


def estimate(protocol: Protocol, body: bytes) -> int:
    request = protocol.parse(body)
    parts = [part for raw in request.items for part in protocol.read(raw).parts]
    tools = [tool.definition for tool in protocol.tools(request) if not tool.deferred]
    texts = sum(part.weight if part.kind == "image" else tokens.estimate(part.text) for part in parts)
    preamble = tokens.estimate(protocol.system_text(request)) + tool_tokens(tools)
    return preamble + texts + MESSAGE_TOKENS * len(request.items)


async def _ask(
    upstream: Upstream, route: str, query: str, headers: Mapping[str, str], request: bytes | None
) -> tuple[web.Response, object]:
    """A key that is refused in Anthropic's header is tried in OpenAI's."""
    async with upstream.send("POST" if request else "GET", route, query, headers, request) as answer:
        data, body = await answer.read(), await answer.json()
    if answer.status in (401, 403) and "x-api-key" in headers:
        return await _ask(upstream, route, "", chat_headers(headers), request)
    return web.Response(body=data, status=answer.status, headers=answer.headers), body
