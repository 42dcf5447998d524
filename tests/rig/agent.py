"""A client that keeps a whole history, as agents do. It streams through the official SDKs."""

import json
import ssl
import urllib.error
import urllib.request
from dataclasses import dataclass

import msgspec

from tests.rig.provider import ROUTES
from tests.rig.replies import Call

PROTOCOLS = tuple(ROUTES)
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# An SDK would load every root certificate for each request, and these servers speak plain HTTP.
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@dataclass
class Response:
    status: int
    headers: dict
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)

    @property
    def events(self):
        lines = [line[6:] for line in self.data.decode().split("\n") if line.startswith("data: ")]
        return [line if line == "[DONE]" else json.loads(line) for line in lines]


def fetch(url, body=None, headers=None, method=None):
    data = body if isinstance(body, bytes | None) else msgspec.json.encode(body)
    request = urllib.request.Request(url, data, {"content-type": "application/json", **(headers or {})}, method=method)
    try:
        response = _OPENER.open(request, timeout=600)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return Response(response.status, {k.lower(): v for k, v in response.headers.items()}, response.read())


@dataclass
class Said:
    text: str
    calls: list


class Agent:
    def __init__(
        self, url, protocol, stream=False, tools=("read", "write", "edit", "bash"), system="Be exact.", **fields
    ):
        self.url, self.protocol, self.stream, self.system, self.fields = url, protocol, stream, system, fields
        self.tools = [self.define(name) for name in tools]
        self.history, self.headers = [], {}

    def define(self, name, description="A tool.", schema=None):
        schema = schema or {"type": "object", "properties": {"path": {"type": "string"}}}
        if self.protocol == "messages":
            return {"name": name, "description": description, "input_schema": schema}
        inner = {"name": name, "description": description, "parameters": schema}
        return {"type": "function"} | ({"function": inner} if self.protocol == "chat" else inner)

    def user(self, text):
        last = self.history[-1] if self.history else {}
        if self.protocol == "messages" and last.get("role") == "user":
            last["content"] = [*last["content"], {"type": "text", "text": text}]
        else:
            content = [{"type": "text", "text": text}] if self.protocol == "messages" else text
            self.history.append({"role": "user", "content": content})
        return self

    def image(self, data):
        url = f"data:image/png;base64,{data}"
        leaf = {
            "chat": {"type": "image_url", "image_url": {"url": url}},
            "messages": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
            "responses": {"type": "input_image", "image_url": url},
        }[self.protocol]
        text = {"type": "input_text" if self.protocol == "responses" else "text", "text": "Look at this."}
        self.history.append({"role": "user", "content": [text, leaf]})
        return self

    def result(self, call_id, text):
        if self.protocol == "chat":
            self.history.append({"role": "tool", "tool_call_id": call_id, "content": text})
        elif self.protocol == "responses":
            self.history.append({"type": "function_call_output", "call_id": call_id, "output": text})
        else:
            if self.history[-1]["role"] != "user":
                self.history.append({"role": "user", "content": []})
            self.history[-1]["content"].append({"type": "tool_result", "tool_use_id": call_id, "content": text})
        return self

    def body(self):
        body = {"model": "scripted"} | ({"tools": self.tools} if self.tools else {})
        if self.protocol == "chat":
            body |= {"messages": [{"role": "system", "content": self.system}, *self.history], "max_tokens": 32_000}
        elif self.protocol == "messages":
            body |= {"system": self.system, "messages": self.history, "max_tokens": 16_000}
        else:
            body |= {"instructions": self.system, "input": self.history, "store": False}
        return body | self.fields

    def post(self, **fields):
        return fetch(self.url + ROUTES[self.protocol], self.body() | fields, self.headers)

    def ask(self, text=None):
        """Send the history, and add the reply to it."""
        if text is not None:
            self.user(text)
        if self.stream:
            return self.take(self._through_sdk())
        response = self.post()
        assert response.status == 200, response.data
        return self.take(response.json)

    def take(self, reply):
        self.reply = reply
        if self.protocol == "chat":
            message = reply["choices"][0]["message"]
            self.history.append(
                {
                    k: message.get(k)
                    for k in ("role", "content", "reasoning_content", "tool_calls")
                    if message.get(k) or k == "content"
                }
            )
            calls = [(c["id"], c["function"]) for c in message.get("tool_calls") or ()]
            return Said(
                message.get("content") or "", [Call(f["name"], json.loads(f["arguments"]), i) for i, f in calls]
            )
        if self.protocol == "messages":
            self.history.append({"role": "assistant", "content": reply["content"]})
            calls = [Call(b["name"], b["input"], b["id"]) for b in reply["content"] if b["type"] == "tool_use"]
            return Said("".join(block.get("text", "") for block in reply["content"]), calls)
        self.history += reply["output"]
        calls = [Call(i["name"], json.loads(i["arguments"]), i["call_id"]) for i in reply["output"] if "arguments" in i]
        return Said(
            "".join(leaf["text"] for i in reply["output"] if i["type"] == "message" for leaf in i["content"]), calls
        )

    def _through_sdk(self):
        options = {"api_key": "dummy", "max_retries": 0, "default_headers": self.headers}
        if self.protocol == "messages":
            import anthropic

            sdk = anthropic.Anthropic(
                base_url=self.url, http_client=anthropic.DefaultHttpxClient(verify=_TLS), **options
            )
            with sdk, sdk.messages.stream(**self.body()) as stream:
                return stream.get_final_message().model_dump(exclude_none=True, warnings=False)
        import openai
        from openai.lib.streaming.chat import ChatCompletionStreamState

        http = openai.DefaultHttpxClient(verify=_TLS)
        with openai.OpenAI(base_url=self.url + "/v1", http_client=http, **options) as sdk:
            if self.protocol == "responses":
                with sdk.responses.stream(**self.body()) as stream:
                    return stream.get_final_response().model_dump(exclude_none=True, warnings=False)
            state = ChatCompletionStreamState()
            for chunk in sdk.chat.completions.create(**self.body(), stream=True):
                state.handle_chunk(chunk)
            return state.get_final_completion().model_dump(exclude_none=True, warnings=False)
