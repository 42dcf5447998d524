"""Reads JSON of any form, and a message's parts, each with a handle that rewrites it in place."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import msgspec
from msgspec import Raw, Struct

from doxa.errors import DoxaError
from doxa.records import FORGOTTEN, IMAGE_TOKENS, Json, Kind, Part, dump, json_as

encode = msgspec.json.encode
FORGOTTEN_ARGUMENTS = encode({"arguments": FORGOTTEN}).decode()
_FRAME = ("type", "id", "call_id", "status", "role")
_TEXT_FIELDS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
# Content that gives the model a tool, or takes one away.
_LASTING = {"tool_reference", "tool_addition", "tool_removal", "tool_search_tool_result"}
_MEDIA = {"image", "image_url", "input_image", "input_audio", "document", "file", "input_file", "computer_screenshot"}


class Handle(Struct, frozen=True):
    part: Part
    # Puts a text in the part's place.
    put: Callable[[str], None]
    # The part as a piece of content, where it is not text.
    leaf: Json | None = None

    @classmethod
    def of_field(cls, holder: Json, field: str, part: Part) -> Self:
        return cls(part, lambda text: holder.__setitem__(field, text))

    @classmethod
    def frozen(cls, part: Part) -> Self:
        return cls(part, lambda text: None)

    @classmethod
    def of_object(cls, data: Json, part: Part) -> Self:
        """A part that is the JSON of an object whose form the provider checks. Only its strings can change."""

        def put(text: str) -> None:
            given = json_object(text) or {}
            changed = given if given.keys() == data.keys() else with_strings(data, _blank)
            data.update({name: value for name, value in changed.items() if name not in _FRAME})

        return cls(part, put)

    @classmethod
    def of_content(
        cls, holder: Json, field: str, text_type: str, kind: Kind = "text", call_id: str = "", failed: bool = False
    ) -> Iterator[Self]:
        """The parts of a field that holds either a string or a list of content."""
        content = holder.get(field)
        if isinstance(content, list) and content:
            for leaf in content:
                yield cls.of_leaf(leaf, text_type, kind, call_id, failed)
        elif isinstance(content, dict) and content.get("type") in _MEDIA:
            yield cls.of_field(holder, field, Part(kind, "", call_id))
            yield cls.frozen(Part("image", dump(content), call_id, weight=IMAGE_TOKENS, fixed=True))
        elif content or kind == "output":
            yield cls.of_field(holder, field, Part(kind, text_of(content or ""), call_id, failed=failed))

    @classmethod
    def of_leaf(cls, leaf: Json, text_type: str, kind: Kind = "text", call_id: str = "", failed: bool = False) -> Self:
        leaf_type = leaf.get("type", "text")
        if leaf_type in _TEXT_FIELDS:
            field = _TEXT_FIELDS[leaf_type]
            return cls.of_field(leaf, field, Part(kind, text_of(leaf.get(field)), call_id, failed=failed))

        def put(text: str) -> None:
            mark = {"cache_control": leaf["cache_control"]} if "cache_control" in leaf else {}
            leaf.clear()
            leaf.update(type=text_type, text=text, **mark)

        bare = {name: value for name, value in leaf.items() if name != "cache_control"}
        source = leaf.get("source")
        if leaf_type in _MEDIA and not (isinstance(source, dict) and source.get("type") in ("text", "content")):
            text = dump(bare)
            weight = IMAGE_TOKENS if "image" in leaf_type else max(IMAGE_TOKENS, len(text) // 60)
            return cls(Part("image", text, call_id, weight=weight), put, bare)
        lasts = leaf_type in _LASTING
        return cls(Part("other", dump(bare), call_id, fixed=lasts, lasts=lasts), put, bare)


def decode(data: bytes | Raw) -> Any:
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError) as error:
        raise DoxaError(f"This is not valid JSON: {error}.") from None


def json_object(data: bytes | str) -> Json | None:
    return json_as(Json, data)


def at(value: Any, *path: str) -> Any:
    """What lies at a path of field names, or None."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def count(section: object, *path: str) -> int | None:
    """A token count somewhere in a reply, if it is there."""
    found = at(section, *path)
    return found if isinstance(found, int) and 0 <= found < 2**40 else None


def text_of(value: object) -> str:
    """A field that should be a string. Some clients send an object there."""
    return value if isinstance(value, str) else "" if value is None else dump(value)


def left_out(kind: object) -> str:
    return f"[Content of type {kind} is left out: this model cannot take it.]"


def with_strings(value: Any, change: Callable[[str, str], str], field: str = "") -> Any:
    """A copy of a JSON value. `change` takes each string, and the name of the field that holds it."""
    if isinstance(value, dict):
        return {name: with_strings(member, change, name) for name, member in value.items()}
    if isinstance(value, list):
        return [with_strings(member, change, field) for member in value]
    return change(value, field) if isinstance(value, str) else value


def _blank(text: str, field: str) -> str:
    return text if field in _FRAME else FORGOTTEN
