"""Real agent runs, request by request, over sockets."""

import json

import pytest

from doxa import Memory
from doxa.evals.replay import Reuse
from doxa.store import blocks
from tests.rig import stories, strictness
from tests.rig.agent import Agent

FILES = sorted(stories.TRANSCRIPTS.glob("*.json*")) or [
    pytest.param(None, marks=pytest.mark.skip(reason="the public transcripts are not beside the checkout"))
]


@pytest.mark.parametrize("window", [32_768, 16_384])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path and path.stem)
def test_a_real_run_fits_the_window_and_loses_nothing(path, window, protocol, provider, start, tmp_path):
    provider.window = window
    proxy, messages = start(redact=False), stories.load(path)
    agent = Agent(proxy.url, protocol, tools={part.tool: 0 for m in messages for part in m.parts if part.tool})

    for _ in stories.play(messages, agent, provider.will):
        pass
    stories.finish(agent, provider)

    assert provider.refusals == []
    with proxy.space("default").db.read() as tx:
        ids = [block.id for block in blocks.after(tx, "default", 0, 10**6)]
    with Memory(tmp_path / "data") as memory:
        recalled = {memory.recall(block_id)[0].text for block_id in ids}
    for message in messages:
        for part in message.parts:
            if part.kind == "call":
                arguments = json.loads(part.text)
                assert {
                    json.dumps(arguments),
                    json.dumps(arguments, separators=(",", ":"), ensure_ascii=False),
                } & recalled
            elif message.role != "assistant":
                assert part.text in recalled
        said, thought = ("\n".join(p.text for p in message.parts if p.kind == kind) for kind in ("text", "reasoning"))
        assert message.role != "assistant" or {said.strip(), thought} - {""} <= recalled

    reuse = Reuse()
    for seen in provider.seen:
        reuse.add(strictness.serialise(seen.body))
    fill = sum(seen.tokens for seen in provider.seen) / len(provider.seen) / window
    print(f"{path.name} {protocol} {window}: reuse {reuse.overall:.3f}, fill {fill:.3f}")
    if window == 32_768 and len(provider.seen) > 200:
        assert reuse.overall >= 0.9
        assert fill >= 0.5
