"""What one model accepts beyond or short of its protocol, and how a request is adapted to that.

An adaptation looks at one message at a time, so a prompt that grows at its end still does afterwards.
"""

import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct, structs

from doxa.records import Json
from doxa.wire.chat import REASONING_FIELDS
from doxa.wire.parts import decode, encode, left_out, text_of
from doxa.wire.protocol import Protocol

Medium = Literal["file", "audio", "image"]

# Without one of these, the reply would answer another request. A refusal of one reaches the client.
_ESSENTIAL = {
    "model", "messages", "input", "system", "instructions", "tools", "tool_choice", "stream", "n", "stop",
    "stop_sequences", "response_format", "text", "output_format", "output_config", "max_tokens", "max_output_tokens",
    "max_completion_tokens", "previous_response_id", "conversation", "thread", "background", "role", "content",
    "tool_calls", "function_call", "functions",
}  # fmt: skip
# doxa adds these or carries them over from another protocol, so any refusal that names one is enough.
_ADDED = {"stream_options", "reasoning_effort", "parallel_tool_calls", "prompt_cache_key", "top_k"}
_THINKING = ("reasoning_effort", "reasoning", "thinking")
_MEDIA: dict[str, Medium] = {
    "file": "file", "input_file": "file", "document": "file", "input_audio": "audio",
    "image": "image", "image_url": "image", "input_image": "image",
}  # fmt: skip
# Kimi refuses an empty text here.
_NO_REASONING = "(not kept)"
# Gemini's documented stand-in, for a call that it did not make.
_NO_SIGNATURE = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}

_UNSUPPORTED = re.compile(
    r"unsupported|unknown|unrecognized|unexpected|extra.(?:inputs?|fields?|forbidden)|additional propert"
    r"|(?:not|n't) (?:\w+ )?(?:support|permitted|allowed|accept|recognized)|only supported|no endpoints found",
    re.IGNORECASE,
)
_NAMES_MEDIUM: dict[Medium, re.Pattern[str]] = {
    "file": re.compile(r"\bfiles?\b|input_file|document|pdf", re.IGNORECASE),
    "audio": re.compile(r"audio", re.IGNORECASE),
    "image": re.compile(r"image|vision|multi-?modal", re.IGNORECASE),
}
_LACKS_VISION = re.compile(r"not a multi-?modal|required for image input", re.IGNORECASE)
_FAULTY_IMAGE = re.compile(
    r"an unsupported image|invalid image|process image|image (?:format|type|urls|exceeds|dimensions|does not)",
    re.IGNORECASE,
)
# Ollama and llama-server do not say which part they refuse.
_SOME_PART = re.compile(r"invalid message format|unsupported content|content.{0,20}type", re.IGNORECASE)
_NO_THINKING = re.compile(r"does not support thinking|invalid reasoning value", re.IGNORECASE)
_WANTS_REASONING = re.compile(
    r"(?:reasoning_content|content\[\]\.thinking).{0,60}(?:missing|must be passed)|missing .?reasoning_content",
    re.IGNORECASE,
)
_WANTS_SIGNATURE = re.compile(r"missing (?:a )?.?thought.?signature", re.IGNORECASE)
_CAP_BOUND = re.compile(r"max_\w*tokens.{0,80}?(?:at most|less than or equal to|\[1, ?|>) ?`?(\d{3,7})\b")
_RENAMED_CAP = re.compile(r"use .?max_completion_tokens", re.IGNORECASE)


class Dialect(Struct, frozen=True, kw_only=True):
    # Fields of the request, or of an assistant's message, that are left out.
    refused_fields: frozenset[str] = frozenset()
    # Fields that are left out only where they have this value, as JSON.
    refused_values: frozenset[tuple[str, bytes]] = frozenset()
    # Parts that a note stands for.
    refused_media: frozenset[Medium] = frozenset()
    # Set where the refusal was of one faulty image, and says nothing of other requests.
    is_for_once: bool = False
    renames_cap: bool = False
    # The largest cap on a reply that it takes, once it has refused one.
    largest_cap: int = 0
    # Whether each assistant's message must have reasoning, and each call a signature.
    needs_reasoning: bool = False
    needs_signatures: bool = False
    # Where a Chat message has its reasoning. Empty leaves it where it is.
    reasoning_field: str = ""
    # For a translated request: the fields that turn thinking off, and values for fields that it leaves out.
    thinking_off: Json | None = None
    defaults: Json | None = None

    def adapt(self, protocol: Protocol, body: Json) -> Json:
        adapted = {name: value for name, value in body.items() if name not in self.refused_fields}
        for name, value in self.refused_values:
            if name in adapted and encode(_plain(adapted[name])) == value:
                del adapted[name]
        if self.renames_cap and "max_tokens" in adapted:
            adapted["max_completion_tokens"] = adapted.pop("max_tokens")
        if self.largest_cap:
            adapted = protocol.capped(adapted, self.largest_cap)
        if signs := self._signs():
            items = body[protocol.history_field]
            adapted[protocol.history_field] = [
                self._adapt_item(protocol, decode(data)) if any(sign in data for sign in signs) else item
                for item, data in zip(items, map(encode, items), strict=True)
            ]
        return adapted

    def after(self, refusal: str, protocol: Protocol, body: Json) -> "Dialect | None":
        """A dialect in which `body` might not get this refusal. None if there is none."""
        sent = _plain(self.adapt(protocol, body))
        return next((new for new in self._cures(refusal, sent) if _plain(new.adapt(protocol, body)) != sent), None)

    def _cures(self, refusal: str, sent: Json) -> Iterator["Dialect"]:
        """The likeliest first."""
        if _WANTS_REASONING.search(refusal):
            yield structs.replace(self, needs_reasoning=True, reasoning_field="reasoning_content")
            return
        if _WANTS_SIGNATURE.search(refusal):
            yield structs.replace(self, needs_signatures=True)
            return
        if _RENAMED_CAP.search(refusal):
            yield structs.replace(self, renames_cap=True)
        if bound := _CAP_BOUND.search(refusal):
            yield structs.replace(self, largest_cap=int(bound[1]))
        is_unsupported, words = bool(_UNSUPPORTED.search(refusal)), set(re.findall(r"\w+", refusal))
        blamed = {name for name in words & _optional_fields(sent) if is_unsupported or name in _ADDED}
        if "include_usage" in words:
            blamed.add("stream_options")
        if _NO_THINKING.search(refusal):
            blamed.update(name for name in _THINKING if name in sent)
        # A refusal may quote the request, so the name that it gives first is the likeliest.
        for name in sorted(blamed, key=lambda name: (refusal.find(name), name)):
            # A model that refuses one effort or one temperature may well take another.
            if name in sent and (name in _THINKING or "value" in words):
                yield structs.replace(self, refused_values=self.refused_values | {(name, encode(sent[name]))})
            else:
                yield structs.replace(self, refused_fields=self.refused_fields | {name})
        is_about_parts = is_unsupported or _LACKS_VISION.search(refusal) or _FAULTY_IMAGE.search(refusal)
        named = [medium for medium, name in _NAMES_MEDIUM.items() if is_about_parts and name.search(refusal)]
        for medium in [*named, *(_NAMES_MEDIUM if _SOME_PART.search(refusal) else ())]:
            is_for_once = self.is_for_once or bool(_FAULTY_IMAGE.search(refusal))
            yield structs.replace(self, refused_media=self.refused_media | {medium}, is_for_once=is_for_once)

    def _signs(self) -> list[bytes]:
        """A message whose JSON holds none of these needs no change, and stays the client's own bytes."""
        names = [*self.refused_fields, *(kind for kind, medium in _MEDIA.items() if medium in self.refused_media)]
        names += ["assistant"] if self.needs_reasoning else []
        names += ["tool_calls"] if self.needs_signatures else []
        names += [name for name in REASONING_FIELDS if self.reasoning_field not in ("", name)]
        return [encode(name) for name in names]

    def _adapt_item(self, protocol: Protocol, item: Json) -> Json:
        if self.refused_media:
            self._replace_media(item, protocol.user_text_type)
        if item.get("role") != "assistant":
            return item
        if protocol.name == "chat":
            return self._adapt_chat_reply(item)
        if protocol.name == "messages" and self.needs_reasoning:
            content = item.get("content") or []
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if not any(block.get("type") == "thinking" for block in blocks):
                item["content"] = [{"type": "thinking", "thinking": _NO_REASONING, "signature": ""}, *blocks]
        return item

    def _adapt_chat_reply(self, item: Json) -> Json:
        if self.reasoning_field:
            given = [item.pop(name) for name in REASONING_FIELDS if name in item]
            if thought := next(filter(None, given), _NO_REASONING if self.needs_reasoning else ""):
                item[self.reasoning_field] = thought
        calls = item.get("tool_calls")
        # Of parallel calls, only the first is signed.
        if self.needs_signatures and calls and not calls[0].get("extra_content"):
            calls[0] |= _NO_SIGNATURE
        return {name: value for name, value in item.items() if name not in self.refused_fields}

    def _replace_media(self, holder: Json, text_type: str) -> None:
        for field in ("content", "output"):
            leaves = holder.get(field)
            for place, leaf in enumerate(leaves) if isinstance(leaves, list) else ():
                if (medium := _MEDIA.get(text_of(leaf.get("type")))) in self.refused_media:
                    holder[field][place] = {"type": text_type, "text": left_out(medium)}
                elif leaf.get("type") == "tool_result":
                    self._replace_media(leaf, text_type)


def _plain(value: object) -> Any:
    return decode(encode(value))


def _optional_fields(body: Json) -> set[str]:
    replies = [message for message in body.get("messages") or () if message.get("role") == "assistant"]
    return {name for holder in (body, *replies) for name in holder} - _ESSENTIAL
