"""The `doxa` command. `commands.py` lists what it can do. Only commands may tune the process, and no library call."""

import gc
import os
import sys
from importlib import import_module

from doxa.errors import DoxaError

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    """Run a command. Bad input exits 2 with one line, never a traceback."""
    collect_seldom()
    # Python has none for a process that was started with it closed.
    sys.stderr = sys.stderr or open(os.devnull, "w", errors="replace")  # noqa: PTH123, SIM115
    try:
        status = _run()
    except DoxaError as error:
        status = _refuse(str(error))
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except OSError as error:
        status = _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    # Otherwise the interpreter's last collections visit every object, only to end.
    gc.freeze()
    sys.exit(status)


def collect_seldom() -> None:
    """Rows of facts form no cycles, yet making them by the million would set off collection after collection."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def _run() -> int:
    """A client waits for its hook, so one in the form that `doxa install` writes is answered without loading click."""
    match sys.argv[1:]:
        case ["hook", client, *flags] if (options := _hook_options(flags)) is not None and client.isalpha():
            # msgspec's optional `typing_extensions` takes 6% of a start to load. None marks a module as missing.
            if sys.modules.setdefault("typing_extensions", None) is None:  # type: ignore[arg-type]
                import_module("msgspec")
                del sys.modules["typing_extensions"]
            from doxa.cli.responder import respond

            respond(client, options.get("--data"), options.get("--space"), "--user" in options, "--lines" in options)
            # The answer is out and the store is closed, so the client need not wait for the interpreter to tidy up.
            os._exit(0)
    from doxa.cli.commands import run

    return run()


def _hook_options(flags: list[str]) -> dict[str, str] | None:
    """None for any that `doxa install` does not write."""
    words = iter(flags)
    options = {flag: next(words, "") if flag in ("--data", "--space") else flag for flag in words}
    return options if options.keys() <= {"--data", "--space", "--user", "--lines"} and all(options.values()) else None


def _refuse(message: str) -> int:
    print("doxa: " + " ".join(line.lstrip("\t") for line in message.splitlines()), file=sys.stderr)
    return 2
