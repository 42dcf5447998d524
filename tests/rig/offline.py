"""A client, doxa and a scripted provider in one call stack, with no sockets. The provider counts as doxa estimates."""

import json
from dataclasses import replace

import msgspec

from doxa.proxy import replies
from doxa.proxy.prompts import plan_round, read
from doxa.proxy.records import Caches
from doxa.settings import Settings
from doxa.space import Space
from doxa.store import open_database
from doxa.upstream.windows import Terms
from doxa.wire import PROTOCOLS
from tests.rig import strictness
from tests.rig.agent import Agent
from tests.rig.provider import Seen
from tests.rig.replies import WHOLE, Call, Reply
from tests.rig.stories import prose


def new_space(location=":memory:", **settings):
    return Space(open_database(location), "default", Settings(embeddings="off", **settings))


class Offline(Agent):
    """`seen` has each prompt, checked as a provider would, and `plans` what doxa decided for it."""

    def __init__(self, protocol="chat", window=8192, space=None, **fields):
        super().__init__("", protocol, **fields)
        self.window, self.space, self.caches = window, space or new_space(), Caches()
        self.seen, self.plans, self._needs_reasoning = [], [], {}

    @property
    def prompt(self):
        return self.seen[-1].text

    @property
    def steps(self):
        return sum(plan.sent.step for plan in self.plans)

    def hear(self, *script):
        """One request. Each round takes the script's next reply, or its last; a function is given the prompt."""
        body = msgspec.json.encode(self.body())
        inquiry = read(self.space, self.caches, PROTOCOLS[self.protocol], body, self.headers)
        rounds, script = None, list(script)
        while rounds is None or rounds.reply is None:
            plan = plan_round(inquiry, Terms(window=self.window), rounds)
            rounds = replies.take(plan, self._answer(plan, script.pop(0) if script[1:] else script[0]))
        return self.take(json.loads(msgspec.json.encode(rounds.reply)))

    def say(self, text="Done."):
        return self.hear(Reply(text))

    def use(self, tool, output, text="", **arguments):
        self.result(self.hear(Reply(text, [Call(tool, arguments)])).calls[0].id, output)
        return self

    def work(self, turns=24, words=700):
        """Reads and searches, until all that came before has left the prompt. Gives the last prompt."""
        for _ in range(turns):
            number = len(self.seen)
            if number % 2:
                self.use("grep", prose(words, number), "Checking the next one.", pattern=f"word {number}")
            else:
                self.use("read", prose(words, number), path=f"notes/{number}.txt")
        self.say()
        return self.prompt

    def _answer(self, plan, reply):
        raw = msgspec.json.encode(plan.body)
        seen, number = Seen(self.protocol, raw, {}, "", plan.sent.prompt), len(self.seen) + 1
        self.seen.append(seen)
        self.plans.append(plan)
        body, signer = seen.body, None
        if self.protocol == "messages":
            signer = strictness.check_messages(body)
        elif self.protocol == "responses":
            strictness.check_responses(body, self._needs_reasoning)
        else:
            strictness.check_chat(body)
        reply = reply(seen) if callable(reply) else reply
        calls = [replace(call, id=call.id or f"call_{number:012}_{n}") for n, call in enumerate(reply.calls)]
        whole = WHOLE[self.protocol](replace(reply, calls=calls), number, seen.tokens, signer=signer, request=body)
        if self.protocol == "responses" and reply.thinking and whole["output"][1:]:
            self._needs_reasoning[whole["output"][1]["id"]] = whole["output"][0]["id"]
        return whole
