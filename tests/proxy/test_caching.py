"""What hosted providers cache."""

import copy
import json

import pytest

from tests.rig import strictness
from tests.rig.agent import Agent
from tests.rig.replies import Call, Reply, call
from tests.rig.stories import work

MARK = {"cache_control": {"type": "ephemeral"}}
LOOKBACK = 20


class Marking(Agent):
    """Marks its tools, its system text and its last user messages, as Claude Code does."""

    marks = 1

    def body(self):
        body = copy.deepcopy(super().body())
        body["tools"][-1] |= MARK
        body["system"] = [{"type": "text", "text": self.system} | MARK]
        for message in [message for message in body["messages"] if message["role"] == "user"][-self.marks :]:
            message["content"][-1] |= MARK
        return body


def cache_reads(requests):
    """For each request, the blocks that Anthropic's cache would supply, and all of its blocks."""
    cached = set()
    for seen in requests:
        body = seen.body
        blocks = [*body["tools"], *body["system"], *(b for m in body["messages"] for b in strictness.blocks_of(m))]
        texts = tuple(json.dumps(strictness.plain(block), sort_keys=True) for block in blocks)
        marks = [end for end, block in enumerate(blocks, 1) if "cache_control" in block]
        near = (end for mark in marks for end in range(max(mark - LOOKBACK, 0), mark + 1))
        yield max((end for end in near if texts[:end] in cached), default=0), len(blocks)
        cached |= {texts[:mark] for mark in marks}


@pytest.mark.parametrize("marks", [1, 2])
def test_anthropics_cache_supplies_the_whole_last_prompt_except_at_a_step(proxy, provider, marks):
    agent = Marking(proxy.url, "messages").user("Go.")
    agent.marks = marks
    work(agent, provider, 2, words=100)
    provider.will(*(Reply("Hm.", [Call("recall", {"query": f"q{n}{k}"}) for k in "ab"], "Think.") for n in range(5)))
    work(agent, provider, 25, thinking="Next")

    reads = list(cache_reads(provider.seen))
    steps = [n for n in range(1, len(reads)) if provider.rewrites(provider.seen[n - 1 : n + 1])]
    assert 1 <= len(steps) <= 4
    assert [n for n in range(1, len(reads)) if reads[n][0] != reads[n - 1][1]] == steps
    assert all(reads[n][0] > len(provider.seen[n].body["tools"]) for n in steps)
    assert not provider.refusals


def test_client_that_marks_nothing_gets_no_mark(proxy, provider):
    provider.will(call("recall", query="x"))

    Agent(proxy.url, "messages").ask("Go.")

    assert b"cache_control" not in provider.seen[1].raw


@pytest.mark.parametrize(("protocol", "translate"), [("chat", False), ("responses", False), ("responses", True)])
def test_prompt_cache_key_is_in_every_round(start, provider, protocol, translate):
    provider.will(call("recall", query="x"))

    Agent(start(translate=translate).url, protocol, prompt_cache_key="k").ask("Go.")

    assert [seen.body["prompt_cache_key"] for seen in provider.seen] == ["k", "k"]
    assert provider.prompts_only_grew()
