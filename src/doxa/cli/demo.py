"""`doxa demo`."""

import asyncio

import click

from doxa.evals.demo import play


@click.command("demo")
@click.option("--window", type=click.IntRange(min=4096), default=8192, show_default=True, help="The window in tokens.")
@click.option("--data", default=":memory:", help="Keep the demo's memory here, to look at it later.")
def demo_command(window: int, data: str) -> None:
    """Play a long investigation through the real proxy. The model is scripted, and nothing leaves this machine."""
    asyncio.run(play(window, data, click.echo))
