"""The `doxa` command. `commands.py` lists what it can do."""

import gc
import sys

from doxa.cli.tuning import collect_seldom


def main() -> None:
    """A client waits for its hook, so one in the form that `doxa install` writes is answered without loading click."""
    collect_seldom()
    match sys.argv[1:]:
        case ["hook", client, *flags] if (options := _hook_options(flags)) is not None and client.isalpha():
            from doxa.cli.responder import respond

            respond(client, options.get("--data"), options.get("--space"), "--user" in options, "--lines" in options)
            status = 0
        case _:
            from doxa.cli.commands import run

            status = run()
    # Otherwise the interpreter's last collections visit every object, only to end.
    gc.freeze()
    sys.exit(status)


def _hook_options(flags: list[str]) -> dict[str, str] | None:
    """None where click is needed: for any other flag, or for a person at a terminal."""
    words = iter(flags)
    options = {flag: next(words, "") if flag in ("--data", "--space") else flag for flag in words}
    is_usual = options.keys() <= {"--data", "--space", "--user", "--lines"} and all(options.values())
    return options if is_usual and not sys.stdin.isatty() else None
