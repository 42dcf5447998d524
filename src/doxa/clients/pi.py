"""pi. Its hooks are an extension, `pi.js`."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence

from doxa.clients.client import Client, Saved, by_author
from doxa.clients.events import Records
from doxa.clients.installation import Folder, Layout, Scope
from doxa.clients.launch import BOUNDLESS, KEY_VARIABLE, NO_KEY, REPLY_CAP, Setup, Target, take_option
from doxa.records import IMAGE_TOKENS, Json, Message, Part, Role, Thread, dump

_EXTENSION = """export default function (pi) {{
  pi.registerProvider({name}, {provider});
  pi.on("session_before_compact", (event) => (event.reason === "manual" ? undefined : {{ cancel: true }}));
  pi.on("before_provider_headers", ({{ headers }}, {{ sessionManager }}) => {{
    headers["x-session-affinity"] ??= sessionManager.getSessionId();
  }});
}}
"""
_TYPED = "doxa-typed"
_BOOKKEEPING = (
    "session", "model_change", "thinking_level_change", "compaction", "branch_summary", "custom", "label", "usage",
    "context_edit", "session_info",
)  # fmt: skip


class Pi(Client):
    name, package, model_flags = "pi", "@earendil-works/pi-coding-agent", ("--model",)
    home = Folder("PI_CODING_AGENT_DIR", ".pi/agent")
    transcripts, has_hooks, skips_untrusted_hooks = ("sessions/*/*.jsonl",), True, True

    habits = {
        "summary": r"The conversation history before this point was compacted",
        "attached": r'<skill name="[^"]*" location="(?s:.*)\n</skill>|<file name="(?s:.*)</file>',
        "footer": r"\n+Command exited with code \d+\s*\Z",
        "file continues": r"\n\n[\[(](?:\d+ more lines in file|Showing lines \d+).*\Z",
        "cut": r"Full output: \S+\]",
    }

    def wrote(self, record: Json) -> bool:
        kind = record.get("type")
        return kind in (*_BOOKKEEPING, "custom_message") or (kind == "message" and "message" in record)

    def own_records(self, records: Records) -> Records:
        """Where a prompt is not what was typed, as after a template's name, doxa's extension notes that before it."""
        own, is_noted = [], False
        for position, record in records:
            if is_noted and isinstance(message := record.get("message"), dict) and message.get("role") == "user":
                record, is_noted = record | {"message": message | {"role": "custom"}}, False
            is_noted |= record.get("customType") == _TYPED
            own.append((position, record))
        return own

    def read(self, record: Json) -> Iterator[Saved]:
        if record.get("customType") == _TYPED:
            yield Saved(Message("user", (Part("text", record["data"] + ""),) if record["data"] else ()))
        elif record["type"] == "message":
            yield Saved(_message(record["message"]), record["message"].get("stopReason") in ("aborted", "error"))
        elif record["type"] == "custom_message":
            yield Saved(_message(record | {"role": "custom"}))

    def describe(self, records: Records) -> Thread:
        first: Json = next((record for _, record in records if record.get("type") == "session"), {})
        titles = [record.get("name") for _, record in records if record.get("type") == "session_info"]
        session, folder, title = (str(text or "") for text in (first.get("id"), first.get("cwd"), *titles[-1:], "")[:3])
        return Thread(client=self.name, session=session, folder=folder, title=title)

    def layout(self, scope: Scope) -> Layout:
        folder = scope.project / ".pi" if scope.project else self.home.path
        next_step = "Start pi, and trust this folder." if scope.project else "Start pi as usual."
        return Layout(scope.plugin(folder / "extensions/doxa.js", self.name), (), scope.shared_skills, next_step)

    def thread_of(self, headers: Mapping[str, str], system: str) -> Thread | None:
        session = headers.get("session_id") or headers.get("x-session-affinity")
        return Thread(client=self.name, session=session) if session else None

    def launch(self, target: Target, arguments: Sequence[str]) -> Setup:
        name, model = target.provider or "doxa", target.found.need_model()
        provider: dict[str, object] = {"baseUrl": target.url if name == "anthropic" else f"{target.url}/v1"}
        if target.key or not target.provider:
            provider["apiKey"] = f"${KEY_VARIABLE}"
        if not target.provider:
            free = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
            entry = {"id": model, "name": model, "reasoning": False, "input": ["text", "image"], "cost": free}
            limits = {"contextWindow": BOUNDLESS, "maxTokens": REPLY_CAP}
            compat = {"supportsDeveloperRole": False, "supportsStore": False, "maxTokensField": "max_tokens"}
            compat["sendSessionAffinityHeaders"] = True
            provider |= {"api": "openai-completions", "models": [entry | limits | {"compat": compat}]}
        path = target.folder / "doxa.js"
        files = {path: _EXTENSION.format(name=json.dumps(name), provider=json.dumps(provider))}
        rest = take_option(arguments, ["--provider"])[1]
        return Setup(
            ["-e", str(path), "--provider", name, "--model", model, *rest], {KEY_VARIABLE: target.key or NO_KEY}, files
        )


def _message(message: Json) -> Message:
    if message["role"] == "bashExecution":
        return Message("user", (Part("text", f"Ran `{message['command']}`\n{message['output']}", author="tool"),))
    if message["role"] == "system":
        texts = [message["content"], *(message.get("sections") or {}).values()]
        text = "\n\n".join(text for text in texts if text and isinstance(text, str))
        return Message("system", (Part("text", text),) if text else ())
    roles: dict[str, Role] = {"user": "user", "custom": "user", "assistant": "assistant", "toolResult": "tool"}
    role, content = roles.get(message["role"], "user"), message["content"]
    call_id, failed = str(message.get("toolCallId", "")), message.get("isError") is True
    readers: dict[str, Callable[[Json], Part]] = {
        "text": lambda b: Part("output" if role == "tool" else "text", b["text"] + "", call_id, failed=failed),
        "thinking": lambda b: Part("reasoning", b["thinking"] + ""),
        "toolCall": lambda b: Part("call", dump(b["arguments"]), b["id"] + "", b["name"] + ""),
        "image": lambda b: Part("image", dump(b), call_id, weight=IMAGE_TOKENS),
    }
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    parts = tuple(readers[block["type"]](block) for block in blocks)
    read = Message(role, parts or ((Part("output", "", call_id),) if role == "tool" else ()))
    # An extension writes a custom message.
    return by_author(read, "client" if message["role"] == "custom" else None if message["role"] in roles else "unknown")
