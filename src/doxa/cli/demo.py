"""`doxa demo`."""

import click

from doxa.evals.demo import play


@click.command("demo")
@click.option(
    "--window", type=click.IntRange(min=4096), default=8192, show_default=True, help="The second part's window."
)
@click.option("--data", default=":memory:", help="Keep the demo's memory here, to look at it later.")
def demo_command(window: int, data: str) -> None:
    """Play two days of work through the real hooks, and then a long task through the real proxy.

    The model is scripted, and nothing leaves this machine.
    """
    play(window, data, click.echo)
