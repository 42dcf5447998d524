"""The list of commands. A command's module is imported only when that command runs."""

from importlib import import_module

import click

from doxa import __version__
from doxa.errors import DoxaError

# Heading -> command -> (module in this package, summary). The module defines `<command>_command`.
COMMANDS = {
    "With no proxy": {
        "install": ("install", "Set up your agent clients, and take in the project's past."),
        "uninstall": ("install", "Take doxa out of their settings again."),
        "hook": ("install", "Answer a client's hook. Clients call it."),
    },
    "Proxy": {
        "serve": ("serve", "Start the proxy and the viewer."),
        "run": ("serve", "Start the proxy and an agent client that is set up for it."),
        "check": ("serve", "Diagnose an upstream."),
        "demo": ("replay", "Play two days of work, with a scripted model."),
        "replay": ("replay", "Play transcripts through the window, and score the prompts."),
    },
    "What is stored": {
        "status": ("status", "Say where the memory is, and what it holds."),
        "spaces": ("status", "List the spaces, one for each project."),
        "threads": ("status", "List a space's conversations."),
        "view": ("serve", "Browse the memory, with no upstream."),
    },
    "Beliefs": {
        "observe": ("beliefs", "Add claims."),
        "correct": ("beliefs", "Replace a slot's value."),
        "retract": ("beliefs", "Retire a claim, and all that rests on it."),
        "revert": ("beliefs", "Undo the latest correction."),
        "tell": ("beliefs", "State, correct or revert in plain language."),
        "query": ("beliefs", "Ask what holds."),
        "why": ("beliefs", "Draw a proof, or say what is missing."),
        "what-if": ("beliefs", "Ask what would hold, and change nothing."),
        "history": ("beliefs", "List every value that a slot has had."),
        "rules": ("beliefs", "Add, list and remove rules."),
        "repl": ("repl", "Work with beliefs interactively."),
    },
    "Archive": {
        "recall": ("recall", "Get archived text by id, path, command or words."),
        "context": ("recall", "Pack beliefs and evidence for a question."),
        "brief": ("pins", "Print what a new thread starts with."),
        "pins": ("pins", "List, add and remove what carries over to every thread."),
        "import": ("transfer", "Read agent transcripts, or an exported space."),
        "export": ("transfer", "Write a whole space to a file."),
        "forget": ("forget", "Remove a text, a block, a thread or a space for good."),
        "mcp": ("mcp", "Start the MCP server."),
    },
    "Tables": {
        "lookup": ("lookup", "Find a value by its key."),
        "verify": ("lookup", "Check a value against its key."),
    },
    "Measurements": {
        "probe": ("eval", "Measure where a model gets lost in a table."),
        "eval": ("eval", "Run a benchmark: integrity, locomo or longmemeval."),
    },
}
_MODULES = {name: module for group in COMMANDS.values() for name, (module, _) in group.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"doxa.cli.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name.replace('-', '_')}_command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(9), summary) for name, (_, summary) in group.items()])


@click.group("doxa", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def doxa() -> None:
    """A memory layer for LLM agents. New here? Try `doxa demo`."""


def run() -> int:
    try:
        status = doxa.main(prog_name="doxa", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "doxa"
        raise DoxaError(f"{error.format_message()} See `{path} --help`.") from None
    except click.ClickException as error:
        raise DoxaError(error.format_message()) from None
    except click.Abort:
        raise KeyboardInterrupt from None
    return status if isinstance(status, int) else 0
