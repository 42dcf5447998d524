"""Whether any prompt overflows a provider that counts with a real tokenizer, and how well doxa foresaw its size.

    python -m benchmarks.overflows [--tokenizers SmolLM2 Granite GPT-2] [--window 32768]

It plays the public transcripts, where they are beside the checkout, and made-up output that changes its kind often.
"""

import argparse
import logging
import random
from unittest import mock

import numpy as np

from benchmarks.token_samples import chinese, digits, padded
from doxa.proxy import streams
from tests.rig import stories
from tests.rig.agent import Agent
from tests.rig.provider import Provider
from tests.rig.proxies import in_process
from tests.rig.strictness import TOKENIZERS


def transcripts(url, provider):
    for path in sorted(stories.TRANSCRIPTS.glob("*.jsonl")):
        messages = stories.load(path)
        agent = Agent(url, "chat", tools={part.tool: 0 for message in messages for part in message.parts if part.tool})
        for _ in stories.play(messages, agent, provider.will):
            pass


def made_up(url, provider):
    chance, kinds = random.Random(7), [padded, digits, chinese, lambda chance, rows: stories.prose(rows * 20, rows)]
    for name, makers in enumerate([[padded], [digits], [chinese], kinds]):
        agent = Agent(url, "chat").user(f"Task {name}.")
        for _ in range(40):
            output = chance.choice(makers)(chance, chance.choice([10, 40, 120]))
            stories.use(agent, provider, "bash", output, command="show")


def expected_size(plan):
    """Version 0.1.0 makes no forecast, and scales its estimate."""
    forecast = getattr(plan, "forecast", None)
    return forecast.likely if forecast else plan.sent.prompt * plan.budget.scale / 1.03


def measure(play, tokenizer, window):
    ask, errors, windows = streams.ask, [], set()

    async def watched(upstream, plan, *rest):
        windows.add(plan.terms.window)
        reply = await ask(upstream, plan, *rest)
        errors.append(abs(expected_size(plan) / provider.seen[-1].tokens - 1))
        return reply

    with Provider(window) as provider, in_process(provider.url, window=window) as proxy:
        provider.tokenizer, ending = tokenizer, ""
        with mock.patch.object(streams, "ask", watched):
            try:
                play(proxy.url, provider)
            except AssertionError as error:
                ending = f", STOPPED by {str(error)[:100]}"
    if errors:
        fill = np.mean([seen.tokens for seen in provider.seen]) / window
        print(
            f"{tokenizer:8} {play.__name__:12} {len(errors):5} prompts, {len(provider.refusals)} refused, error "
            f"{np.median(errors):.1%} / {np.percentile(errors, 99):.1%}, fill {fill:.0%}, least window {min(windows)}"
            + ending,
            flush=True,
        )


def main():
    plays = {play.__name__: play for play in (made_up, transcripts)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tokenizers", nargs="+", choices=TOKENIZERS, default=list(TOKENIZERS))
    parser.add_argument("--only", nargs="+", choices=plays, default=list(plays))
    parser.add_argument("--window", type=int, default=32_768)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.only:
        for tokenizer in arguments.tokenizers:
            measure(plays[name], tokenizer, arguments.window)


if __name__ == "__main__":
    main()
