"""`doxa status`, `doxa spaces` and `doxa threads`."""

from collections import Counter
from pathlib import Path

import click
from msgspec.structs import replace

from doxa import __version__
from doxa.cli.config import choose, project_file, user_file
from doxa.cli.options import json_option, print_json, print_table, report_nothing, source_of, with_settings
from doxa.hooks import health, installer
from doxa.memory import inventory
from doxa.memory.forget import UNFINISHED, hand_on_forgets
from doxa.projects import project_of
from doxa.settings import Settings
from doxa.space import opened
from doxa.store import kv, spaces
from doxa.store.vectors import PRINTED
from doxa.text import counted, one_line
from doxa.times import local

_ORIGINS = {"parent": "subagent: ", "script": "script: "}


@click.command("status")
@with_settings("data", "space")
@json_option
def status_command(settings: Settings, as_json: bool) -> None:
    """Say where the memory is, what this space holds, and how doxa is set up here."""
    folder, source = Path.cwd(), source_of("space")
    name, own = settings.space, project_of(folder).space
    reason = f"from {source}" if source else "this project's own" if name == own else ""
    with opened(settings) as space:
        obstacle = space.db.clear_erased()
        held, unfinished = inventory.summary(space), obstacle and f"{UNFINISHED} {obstacle}"
        others = [one.name for one in inventory.spaces_beside(space) if one.name != name]
        store, disk = space.db.shown, inventory.disk_bytes(space.db)
        waiting = Counter(passage.rank < PRINTED for passage in space.index.unembedded())
        clients = [health.of_client(client, space) for client in installer.clients_at_hand(folder)]
        with space.db.read() as tx:
            saved_kv = sum(state.size for state in kv.newest_first(tx))
    files = [str(path) for path in (user_file(), project_file(folder)) if path and path.is_file()]
    if as_json:
        facts = {"version": __version__, "store": store, "disk_bytes": disk, "kv_bytes": saved_kv, "space": held}
        facts |= {"other_spaces": others, "project_space": own, "config": files, "clients": clients}
        print_json(facts | {"unfinished": unfinished, "unembedded": waiting.total()})
        return
    counts = {"thread": held.threads, "block": held.blocks, "claim": held.claims, "pin": held.pins}
    holds = ", ".join(counted(count, word) for word, count in counts.items())
    rows = [
        ("Store", f"{store} ({_size(disk)} on disk{f', and {_size(saved_kv)} of saved KV state' * bool(saved_kv)})"),
        ("Space", f"{name}, {reason}" if reason else name),
        ("Holds", f"{holds} ({_size(held.bytes)}), last added to on {local(held.at)}" if held.at else "nothing yet"),
        ("Others", f"{counted(len(others), 'more space')}: see `doxa spaces`" if others else "none"),
        ("Config", ", ".join(files) or f"none; yours would be {user_file()}"),
    ]
    if waiting:
        left = f"{counted(waiting[True], 'passage')} of messages and {waiting[False]:,} of outputs"
        rows.append(("Meaning", f"{left} are still to be embedded; each search goes on with that"))
    rows += [(one.client, one.summary) for one in clients]
    print_table([*rows, ("Forget", unfinished)] if unfinished else rows)


@click.command("spaces")
@with_settings("data", "space")
@click.option("--use", metavar="NAME", help="From now on, use this space for this project.")
@json_option
def spaces_command(settings: Settings, use: str | None, as_json: bool) -> None:
    """List the spaces of the store. A star marks the one that commands use here."""
    current = settings.space if use is None else use
    with opened(replace(settings, space=current)) as space:
        if use is not None:
            hand_on_forgets(settings, space)
            choose(Path.cwd(), space=use)
            with space.db.write(use) as tx:
                spaces.create(tx, use)
        found = sorted(map(inventory.summary, inventory.spaces_beside(space)), key=lambda one: one.at or "")[::-1]
        store, disk = space.db.shown, inventory.disk_bytes(space.db)
    if as_json:
        print_json(found)
        return
    rows = [
        (
            f"{'*' if one.name == current else ' '} {one.name}",
            *(f"{count:,}" for count in (one.threads, one.blocks, one.claims)),
            _size(one.bytes),
            local(one.at) if one.at else "",
        )
        for one in found
    ]
    if rows:
        print_table([("  SPACE", "THREADS", "BLOCKS", "CLAIMS", "SIZE", "LAST ADDED TO"), *rows], numbers=range(1, 5))
    click.echo(f"{store} takes {_size(disk)} on disk." if rows else f"{store} has no spaces yet.")


@click.command("threads")
@click.option("--limit", type=click.IntRange(min=1), default=30, show_default=True, help="The most threads to list.")
@with_settings("data", "space")
@json_option
def threads_command(settings: Settings, limit: int, as_json: bool) -> None:
    """List the space's conversations, the latest first."""
    with opened(settings) as space:
        found, count = inventory.threads(space, limit)
        if not found:
            report_nothing(space, f"Space {space.name!r} has no threads.")
    if as_json:
        print_json(found)
    elif found:
        rows = [
            (
                one.thread,
                local(one.at),
                f"{one.blocks:,}",
                one.client,
                one_line(one.branch)[:30],
                "└ " * bool(one.parent) + _ORIGINS.get(one.origin, "") + one.title,
            )
            for one in found
        ]
        print_table([("THREAD", "LAST MESSAGE", "BLOCKS", "CLIENT", "BRANCH", "TITLE"), *rows], numbers=range(2, 3))
    if count > len(found):
        click.echo(f"{count - len(found):,} more are older. Raise --limit to list them.", err=True)


def _size(count: int) -> str:
    for unit, factor in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= factor:
            return f"{count / factor:.1f} {unit}"
    return f"{count} B"
