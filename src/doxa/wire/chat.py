"""OpenAI Chat Completions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby

from doxa.records import Json, Message, Part, Role, dump
from doxa.wire.parts import Handle, count, encode, text_of
from doxa.wire.protocol import OPENAI_ROLES, Protocol, Request, Usage, add_up
from doxa.wire.streams import Event, Relay

_ROLES: dict[str, Role] = OPENAI_ROLES | {"tool": "tool", "function": "tool"}
# Any other field of a reply goes back as it came, an empty reasoning too.
_ONLY_IN_REPLIES = ("annotations", "audio", "refusal")

REASONING_FIELDS = ("reasoning_content", "reasoning")
_ALL_REASONING = (*REASONING_FIELDS, "reasoning_details", "thinking_blocks")
_TEXT_FIELDS = ("content", "refusal", *REASONING_FIELDS)
_ASSEMBLED = {"role", "content", "refusal", "tool_calls", "reasoning_details"}
_DONE = Event("", b"[DONE]")


class Chat(Protocol):
    name = "chat"
    route = "/v1/chat/completions"
    cap_fields = ("max_completion_tokens", "max_tokens")

    def is_free(self, request: Request) -> bool:
        return (
            request.get("tool_choice") in (None, "auto")
            and self.is_single(request)
            and request.section("response_format").get("type", "text") == "text"
        )

    def role(self, item: Json) -> Role:
        return _ROLES[item["role"]]

    def handles(self, item: Json) -> Iterator[Handle]:
        if self.role(item) == "tool":
            yield from Handle.of_content(item, "content", "text", "output", text_of(item.get("tool_call_id")))
            return
        present = [name for name in _ALL_REASONING if item.get(name)]
        if present:
            yield Handle.frozen(Part("reasoning", text_of(item[present[0]])))
        yield from Handle.of_content(item, "content", "text")
        legacy = [{"function": item["function_call"]}] if item.get("function_call") else []
        for call in item.get("tool_calls") or legacy:
            inner = call.get("function") or call["custom"]
            field = "input" if "custom" in call else "arguments"
            part = Part("call", text_of(inner.get(field)), text_of(call.get("id")), text_of(inner.get("name")))
            yield Handle.of_field(inner, field, part)

    def drop_reasoning(self, item: Json) -> Json | None:
        bare = {name: value for name, value in item.items() if name not in _ALL_REASONING}
        return bare if bare.get("content") is not None or bare.get("tool_calls") else bare | {"content": ""}

    def define_tool(self, name: str, description: str, schema: Json) -> Json:
        return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}

    def results(self, answers: Mapping[str, str]) -> list[Json]:
        return [{"role": "tool", "tool_call_id": call_id, "content": text} for call_id, text in answers.items()]

    def ask_for_usage(self, request: Request, body: Json) -> bool:
        options = request.section("stream_options")
        if not request.stream or options.get("include_usage"):
            return False
        body["stream_options"] = options | {"include_usage": True}
        return True

    def reply_items(self, request: Request, reply: Json) -> list[Json]:
        message = reply["choices"][0]["message"]
        kept = {
            name: value for name, value in message.items() if name not in _ONLY_IN_REPLIES and value not in (None, [])
        }
        return [{"role": "assistant", "content": message.get("content")} | kept]

    def merge(self, replies: Sequence[Json], hidden: Sequence[Collection[str]]) -> Json:
        last = replies[-1]["choices"][0]
        message = dict(last["message"])
        for name in ("content", *REASONING_FIELDS):
            text = ""
            for reply in replies:
                more = reply["choices"][0]["message"].get(name)
                text += _separator(text) + (more if isinstance(more, str) else dump(more)) if more else ""
            if text:
                message[name] = text
        calls = [call for call in message.pop("tool_calls", None) or () if call.get("id") not in hidden[-1]]
        finish = last.get("finish_reason")
        if calls:
            message["tool_calls"] = calls
        elif finish == "tool_calls":
            finish = "stop"
        choices = [last | {"message": message, "finish_reason": finish}]
        return replies[-1] | {"id": replies[0].get("id"), "choices": choices} | add_up(replies, "completion_tokens")

    def usage(self, reply: Json) -> Usage:
        prompt, cached = count(reply, "usage", "prompt_tokens"), count(reply, "timings", "cache_n")
        if prompt is None and cached is not None:
            prompt = cached + (count(reply, "timings", "prompt_n") or 0)
        reported = count(reply, "usage", "prompt_tokens_details", "cached_tokens")
        return Usage(prompt, cached if reported is None else cached or reported)

    def is_reply(self, body: object) -> bool:
        match body:
            case {"choices": [{"message": dict()}, *_]}:
                return True
        return False

    def relay(self, request: Request) -> Relay:
        return ChatRelay()

    def write(self, message: Message) -> list[Json]:
        """A message from a transcript, as a client would send it. Images are left out."""
        results = groupby((p for p in message.parts if p.call_id and p.kind != "call"), lambda p: p.call_id)
        items: list[Json] = [
            {"role": "tool", "tool_call_id": call_id, "content": "\n".join(p.text for p in parts if p.kind != "image")}
            for call_id, parts in (results if message.role == "tool" else ())
        ]
        text, thought = ("\n".join(p.text for p in message.parts if p.kind == kind) for kind in ("text", "reasoning"))
        calls = [
            {"id": part.call_id, "type": "function", "function": {"name": part.tool, "arguments": part.text}}
            for part in message.parts
            if part.kind == "call"
        ]
        item: Json = {"role": "user" if message.role == "tool" else message.role, "content": text or None}
        texts = [{"type": "text", "text": part.text} for part in message.parts if part.kind == "text"]
        if message.role != "assistant" and len(texts) > 1:
            item["content"] = texts
        item |= {name: value for name, value in (("reasoning_content", thought), ("tool_calls", calls)) if value}
        return [*items, item] if text or calls else items

    def request(self, model: str, history: Sequence[object], tools: Sequence[object]) -> Json:
        return {"model": model, "messages": history} | ({"tools": tools} if tools else {})

    def reply(self, message: Message, counted: int | None = None) -> Json:
        """A scripted model's reply."""
        item = next(iter(self.write(message)), {"role": "assistant", "content": ""})
        choice = {"index": 0, "message": item, "finish_reason": "tool_calls" if "tool_calls" in item else "stop"}
        usage = {"usage": {"prompt_tokens": counted}} if counted else {}
        return {"id": "scripted", "object": "chat.completion", "model": "scripted", "choices": [choice]} | usage

    def serialise(self, body: Json) -> bytes:
        """A prompt in the order in which an engine reads it, so that a longer one starts with a shorter one."""
        return b"".join(map(encode, [*body.get("tools", ()), *body["messages"]]))

    def question(self, model: str, prompt: str, system: str, schema: Json | None, cap: int) -> Json:
        """A request of doxa's own."""
        messages = [{"role": role, "content": text} for role, text in (("system", system), ("user", prompt)) if text]
        body: Json = {"model": model or "default", "messages": messages, "temperature": 0, "max_tokens": cap}
        if schema:
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        return body

    def trial(self, model: str, prompt: str, cap: int, tool: Json | None = None, stream: bool = False) -> Json:
        """A request that tries an upstream out, with no field that a provider might refuse."""
        body = self.request(model, [{"role": "user", "content": prompt}], [tool] if tool else [])
        return body | {"max_tokens": cap, "stream": stream}

    def prompt_only(self, body: Json) -> Json:
        """What an engine's template makes a prompt from."""
        return {name: body[name] for name in ("model", "messages", "tools", "chat_template_kwargs") if name in body}

    def reply_text(self, reply: Json) -> str:
        return text_of(reply["choices"][0]["message"].get("content"))

    def _inner(self, definition: Json) -> Json:
        inner = definition.get("function") or definition.get("custom")
        return inner if isinstance(inner, dict) else definition


def _separator(before: str) -> str:
    """What stands between the texts of two rounds."""
    return "\n\n" if before and not before[-1].isspace() else ""


def _joined(old: object, new: object) -> object:
    """Two deltas of a field that doxa does not know. A text that is said again is a label, and any other goes on."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {name: _joined(old.get(name), value) for name, value in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        return old + new
    return old + new if isinstance(old, str) and isinstance(new, str) and old != new else new


class ChatRelay(Relay):
    def __init__(self) -> None:
        super().__init__()
        self._envelope: Json = {}
        self._last_sent: dict[str, str] = {}
        self._has_role = False

    def begin_round(self, own: Collection[str], hold_all: bool, hide_usage: bool = False) -> None:
        super().begin_round(own, hold_all, hide_usage)
        self._texts: dict[str, list[str]] = {}
        self._details: list[Json] = []
        # The message's other fields, known or not.
        self._others: Json = {}
        self._closing: list[Json] = []
        self._extras: Json = {}
        self._finish: str | None = None

    def reply(self) -> Json | None:
        if not (self._finish or self._done):
            return None
        message: Json = {"role": "assistant", "content": None} | self._others
        message |= {name: "".join(pieces) for name, pieces in self._texts.items()}
        if self._parts:
            message["tool_calls"] = list(self._parts.values())
        if self._details:
            message["reasoning_details"] = self._details
        choice = {"index": 0, "message": message, "finish_reason": self._finish}
        return self._envelope | self._extras | {"object": "chat.completion", "choices": [choice]}

    def finish(self, merged: Json) -> list[Event]:
        events = []
        for chunk in self._closing:
            for choice in chunk.get("choices") or ():
                if not choice.get("index") and choice.get("finish_reason"):
                    choice["finish_reason"] = merged["choices"][0]["finish_reason"]
            if chunk.get("usage"):
                chunk["usage"] = merged["usage"]
            if chunk.get("choices") or not self._hide_usage:
                events.append(Event.of(chunk))
        return [*events, _DONE]

    def _feed_other(self, event: Event) -> list[Event]:
        self._done = self._done or event.data.strip() == _DONE.data
        return [] if self._done else [event]

    def _feed(self, event: Event, payload: Json) -> list[Event]:
        if payload.get("id"):
            self._envelope = self._envelope or {k: payload[k] for k in ("id", "created", "model") if k in payload}
            payload["id"] = self._envelope["id"]
        self._extras |= {name: payload[name] for name in ("usage", "timings") if payload.get(name)}
        choices = payload.get("choices") or []
        first = next((choice for choice in choices if not choice.get("index")), None)
        if first is None:
            if not choices and (self._finish or payload.get("usage")):
                self._closing.append(payload)
                return []
            return [event]
        delta = first["delta"] = self._take(first.get("delta") or {})
        if first.get("finish_reason"):
            self._finish = first["finish_reason"]
            others = [choice for choice in choices if choice is not first]
            self._closing.append(payload | {"choices": [first | {"delta": {}}, *others]})
            return [self._chunk(delta)] if any(delta.values()) else []
        if self._finish and not any(delta.values()):
            self._closing.append(payload)
            return []
        return [Event.of(payload)] if delta or len(choices) > 1 else []

    def _take(self, delta: Json) -> Json:
        """Assemble a delta, and give the part of it that the client gets now."""
        # SDKs join every string in the deltas, so the role is said once.
        if delta.get("role") and self._has_role:
            del delta["role"]
        self._has_role = self._has_role or bool(delta.get("role"))
        for name in _TEXT_FIELDS:
            if isinstance(text := delta.get(name), str) and text:
                if name not in self._texts:
                    delta[name] = _separator(self._last_sent.get(name, "")) + text
                self._texts.setdefault(name, []).append(text)
                self._last_sent[name] = text
                self.round_has_content = True
        for detail in delta.get("reasoning_details") or ():
            self._join_detail(detail)
        for name in delta.keys() - _ASSEMBLED:
            if (more := delta[name]) is not None and not (name in REASONING_FIELDS and more):
                self._others[name] = _joined(self._others.get(name), more)
        passing = []
        for piece in delta.pop("tool_calls", None) or ():
            passing += self._passing(piece, self._assemble(piece)["function"]["name"])
        return delta | {"tool_calls": passing} if passing else delta

    def _join_detail(self, detail: Json) -> None:
        """The pieces with one index are one block, which its signature covers whole. Encrypted ones come whole."""
        alike = [old for old in self._details if all(old.get(name) == detail.get(name) for name in ("index", "type"))]
        if not alike or "data" in detail or (detail.get("index") is None and alike[-1].get("signature")):
            self._details.append(dict(detail))
            return
        block = alike[-1]
        texts = {name: (block.get(name) or "") + detail[name] for name in ("text", "summary") if detail.get(name)}
        block |= {name: value for name, value in detail.items() if value} | texts

    def _assemble(self, piece: Json) -> Json:
        # Some engines give no index, or the same one to every call: then a new id starts a new call.
        latest = max(self._parts, default=-1)
        index = piece.get("index", max(latest, 0))
        known = {call["id"]: number for number, call in self._parts.items()}
        if piece.get("id") and self._parts.get(index, {}).get("id") not in (None, "", piece["id"]):
            index = known.get(piece["id"], latest + 1)
        piece["index"] = index
        call = self._parts.setdefault(index, {"id": "", "type": "function", "function": {"name": "", "arguments": ""}})
        call |= {name: value for name, value in piece.items() if value and name not in ("index", "function")}
        more, function = piece.get("function") or {}, call["function"]
        if more.get("name") != function["name"]:
            function["name"] += text_of(more.get("name"))
        function |= {name: value for name, value in more.items() if value and name not in ("name", "arguments")}
        function["arguments"] += text_of(more.get("arguments"))
        return call

    def _event(self, piece: Json) -> Event:
        return self._chunk({"tool_calls": [piece]})

    def _chunk(self, delta: Json) -> Event:
        choices = [{"index": 0, "delta": delta, "finish_reason": None}]
        return Event.of(self._envelope | {"object": "chat.completion.chunk", "choices": choices})
