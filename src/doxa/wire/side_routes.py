"""The two small routes beside the conversations: the list of models, and token counts."""

from datetime import UTC, datetime
from urllib.parse import urlencode

from doxa.records import Json
from doxa.wire.parts import count

MODELS_ROUTE = "/v1/models"
_LARGEST_PAGE = 1000
# A route that counts a request's tokens -> the name of that request's protocol.
COUNT_ROUTES = {"/v1/messages/count_tokens": "messages", "/v1/responses/input_tokens": "responses"}


def models(body: object) -> list[Json] | None:
    """The entries of a model list, in either provider's form. None if the body is no such list."""
    entries = body.get("data") or [] if isinstance(body, dict) and "data" in body else body
    if not isinstance(entries, list):
        return None
    return [entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get("id"), str)]


def next_page(body: object) -> str:
    """The query for the rest of a model list. Empty after its last page."""
    match body:
        case {"has_more": True, "last_id": str(last)}:
            return urlencode({"after_id": last, "limit": _LARGEST_PAGE})
    return ""


def for_both_sdks(body: object) -> Json | None:
    """A model list with the fields of both providers. What the upstream said stays."""
    entries = models(body)
    if entries is None:
        return None
    ids = [entry["id"] for entry in entries] or [None]
    paging = {"object": "list", "has_more": False, "first_id": ids[0], "last_id": ids[-1]}
    return paging | (body if isinstance(body, dict) else {}) | {"data": [_entry(entry) for entry in entries]}


def is_token_count(body: object) -> bool:
    return count(body, "input_tokens") is not None


def token_count(protocol_name: str, tokens: int) -> Json:
    return {"input_tokens": tokens} | ({"object": "response.input_tokens"} if protocol_name == "responses" else {})


def _entry(entry: Json) -> Json:
    created = min(count(entry, "created") or 0, 2**32)
    openai = {"object": "model", "created": created, "owned_by": "upstream"}
    at = datetime.fromtimestamp(created, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return openai | {"display_name": entry["id"], "created_at": at} | entry | {"type": "model"}
