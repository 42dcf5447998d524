"""`doxa check`."""

import asyncio

import click

from doxa.cli.options import json_option, print_json, with_settings
from doxa.settings import Settings
from doxa.upstream.diagnosis import Result, examine

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red", "skipped": None}


@click.command("check")
@with_settings("upstream", "model", "window", "timeout")
@json_option
def check_command(settings: Settings, as_json: bool) -> int:
    """Diagnose an upstream, and give the cure for each fault. Exits 1 if there is one.

    The key comes from DOXA_MODEL_KEY. OPENAI_API_KEY and ANTHROPIC_API_KEY go only to their own provider, or to the
    server that OPENAI_BASE_URL or ANTHROPIC_BASE_URL names.
    """

    async def collect() -> list[Result]:
        results = []
        async for result in examine(settings):
            results.append(result)
            if not as_json:
                verdict = click.style(result.verdict.ljust(8), fg=_COLOURS[result.verdict])
                click.echo(f"{verdict} {result.check:12} {result.detail}")
                click.echo(f"{'':22}Cure: {result.cure}\n" if result.cure else "", nl=False)
        return results

    results = asyncio.run(collect())
    if as_json:
        print_json(results)
    return int(any(result.verdict == "fault" for result in results))
