"""`doxa check`."""

import asyncio

import click

from doxa.cli.options import json_option, print_json, with_settings
from doxa.settings import Settings
from doxa.upstream.diagnosis import Finding, examine

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red", "skipped": None}


@click.command("check")
@with_settings("upstream", "model", "window", "timeout")
@json_option
def check_command(settings: Settings, as_json: bool) -> int:
    """Diagnose an upstream, and give the cure for each fault. Exits 1 if there is one.

    The key comes from DOXA_MODEL_KEY, or else from OPENAI_API_KEY (for Anthropic: ANTHROPIC_API_KEY).
    """

    async def collect() -> list[Finding]:
        findings = []
        async for finding in examine(settings):
            findings.append(finding)
            if not as_json:
                verdict = click.style(finding.verdict.ljust(8), fg=_COLOURS[finding.verdict])
                click.echo(f"{verdict} {finding.check:12} {finding.detail}")
                click.echo(f"{'':22}Cure: {finding.cure}\n" if finding.cure else "", nl=False)
        return findings

    findings = asyncio.run(collect())
    if as_json:
        print_json(findings)
    return int(any(finding.verdict == "fault" for finding in findings))
