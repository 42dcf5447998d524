"""Histories to play through a proxy: made-up work, and real transcripts."""

import json
import random
import re
from pathlib import Path

from doxa.evals.replay import as_sent
from doxa.memory.imports import read_file
from tests.rig.replies import Call, Reply

TRANSCRIPTS = Path(__file__).parents[3] / "shared" / "data" / "transcripts"
_WORDS = re.findall(r"\w+", "the a of request handler returns value after before queue worker config error retry")


def prose(words, seed=0):
    """About one token a word, in lines."""
    chance = random.Random(seed)
    return "\n".join(" ".join(chance.choices(_WORDS, k=11)) for _ in range(words // 12))


def use(agent, provider, tool, output, thinking="", **arguments):
    """One request, whose reply is a call. Its result goes with the next request."""
    provider.will(Reply(calls=[Call(tool, arguments)], thinking=thinking))
    agent.result(agent.ask().calls[0].id, output)


def work(agent, provider, turns, words=500, thinking=""):
    for _ in range(turns):
        number = len(provider.seen)
        use(agent, provider, "bash", prose(words, number), thinking and f"{thinking} {number}", command=f"job {number}")


def finish(agent, provider, text="Done."):
    provider.will(Reply(text))
    return agent.ask()


def load(path):
    return as_sent(read_file(path)[0].branches[-1])


def play(messages, agent, expect):
    """Yields after each request. `expect` is given the reply that the upstream must send next."""
    for message in messages:
        texts = {kind: [part.text for part in message.parts if part.kind == kind] for kind in ("text", "reasoning")}
        if message.role == "system":
            # Not every protocol takes a system message in mid-history.
            if agent.history:
                agent.user("\n".join(f"<system-reminder>{text}</system-reminder>" for text in texts["text"]))
            else:
                agent.system = "\n".join(texts["text"])
        elif message.role == "assistant":
            calls = [Call(part.tool, arguments_of(part), part.call_id) for part in message.parts if part.kind == "call"]
            expect(
                Reply(
                    "\n".join(texts["text"]).strip() or ("" if calls else "(nothing)"),
                    calls,
                    "\n".join(texts["reasoning"]),
                )
            )
            yield agent.ask()
        else:
            if outputs := [part for part in message.parts if part.call_id]:
                agent.result(outputs[0].call_id, output_of(message))
            for text in texts["text"]:
                agent.user(text)


def arguments_of(call):
    """A call of free text, such as a patch, goes as one argument."""
    return json.loads(call.text) if call.text.startswith("{") else {"input": call.text}


def output_of(message):
    return "\n".join(part.text for part in message.parts if part.call_id and part.kind != "image")
