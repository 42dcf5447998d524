"""The cost of a search as the archive grows, and beside mnemonic-proxy's `recall` on the same archive.

    python -m benchmarks.search [--sizes 100000 1000000] [--data LOCATION] [--peer VENV]
    python -m benchmarks.search --history FOLDER [--sizes 1 10] [--data LOCATION]

Turns are 20 words drawn by Zipf's law from 50,000, and one identifier. A thread has 500, and a branch ten threads.
Every tenth turn changes the same file. A query is an identifier, three words of one turn, three of the commonest words
alone or with a filter, or that file's path. The peer, installed in a venv of its own, gets the first size's turns
through its proxy, and is asked through its MCP server. So for that comparison doxa is asked through its MCP server too.

With `--history`, the archive is copies of a folder of transcripts, each with other session ids, and the queries are
drawn from its requests, commands and changed files. Times are CPU time, so PostgreSQL must run on this Linux machine.
"""

import argparse
import json
import random
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import accumulate, product
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import psycopg
from msgspec.structs import replace

from doxa.clients.messages import typed
from doxa.context.recall import recall
from doxa.memory.imports import import_transcript
from doxa.records import Block
from doxa.search.terms import telling_words
from doxa.settings import Settings
from doxa.space import Space
from doxa.store import blocks, open_database, threads, turns
from doxa.store.index import EVERYWHERE
from doxa.times import iso

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aou"]
WORDS = ["".join(parts) for parts in product(SYLLABLES, repeat=3)][:50_000]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
QUERIES = 100
THREAD, BRANCH = 500, 5000
PATH = "src/app/main.py"
PLAIN = ("identifier", "three words", "common words")
UUID = re.compile(rb"\b([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{10})([0-9a-f]{2})\b")
TIME = re.compile(rb'("timestamp": ?"[\d:T-]+\.\d{3})Z')
# Queries by their kind, and the word that their answers should have, if that is known.
Case = tuple[dict[str, str], str]


def text(number: int) -> str:
    return " ".join(random.Random(number).choices(WORDS, cum_weights=ZIPF, k=20)) + f" {name(number)}"


def name(number: int) -> str:
    return f"job_{number * 2654435761 % 2**32:08x}"


def moment(number: int) -> float:
    return 1.7e9 + number * 10


def turn(number: int) -> Iterator[Block]:
    said = Block(f"#{number:08x}", 0, f"t{number // THREAD}", "text", "user", moment(number), text(number))
    said = replace(said, author="user", branch=f"b{number // BRANCH}")
    yield said
    if number % 10 == 0:
        edit = replace(said, tool="Edit", action="edit", subject=PATH)
        arguments = json.dumps({"file_path": PATH, "old_string": "a", "new_string": "b"})
        call = replace(edit, id=f"#c{number:08x}", kind="call", speaker="assistant", author="model", text=arguments)
        yield call
        yield replace(edit, id=f"#o{number:08x}", kind="output", speaker="tool", author="tool", text="ok", call=call.id)


def grow(space: Space, stop: int) -> None:
    for first in range(THREAD * len(space.read(threads.latest)), stop, THREAD):
        made = [block for number in range(first, first + THREAD) for block in turn(number)]
        with space.db.write(space.name, durable=False) as tx:
            blocks.insert(tx, space.name, [blocks.NewBlock(block, block.id.encode()) for block in made])
    space.catch_up()


def queries(number: int, rng: random.Random) -> dict[str, str]:
    """Of each kind, one for this block."""
    common, at = " ".join(rng.sample(WORDS[:50], 3)), iso(moment(number))
    return {
        "identifier": name(number),
        "three words": " ".join(rng.sample(list(dict.fromkeys(text(number).split()[:-1])), 3)),
        "common words": common,
        "with since": f"{common} since:{at}",
        "with until": f"{common} until:{at}",
        "with branch": f"{common} branch:b{number // BRANCH}",
        "with thread": f"{common} thread:t{number // THREAD}",
        "with by:user": f"{common} by:user",
        "path": PATH,
        "path with thread": f"{PATH} thread:t{number // THREAD}",
    }


def synthetic_cases(size: int) -> list[Case]:
    rng = random.Random(0)
    return [(queries(number, rng), name(number)) for number in rng.sample(range(size), QUERIES)]


def add_copy(space: Space, history: Path, number: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for source in sorted(history.glob("*.jsonl")):
            copy = Path(folder, source.name)
            renamed = UUID.sub(lambda one: b"%s%02x" % (one[1], int(one[2], 16) ^ number), source.read_bytes())
            # At the very same times it would be a fork, whose turns a search folds and so reads only once.
            copy.write_bytes(TIME.sub(rb"\g<1>%03dZ" % number, renamed))
            import_transcript(space, copy)
    space.catch_up()


def history_cases(space: Space) -> list[Case]:
    """Each has three words of a request, filters that this request passes, and some command and changed file."""
    rng, cases = random.Random(0), []
    every = space.read(blocks.after, 0, 10**9)
    plain = {
        block: sorted(set(filter(str.isalpha, telling_words(typed(block.text)))))
        for block in every
        if block.author == "user"
    }
    requests = [block for block, words in plain.items() if block.branch and 5 <= len(words) <= 20]
    commands = [block.subject for block in every if (block.action, block.kind) == ("run", "output")]
    paths = [change.about for change in space.read(turns.changes, "/", 10**9, EVERYWHERE)]
    for request in rng.choices(requests, k=QUERIES):
        words, at, path = " ".join(rng.sample(plain[request], 3)), iso(request.at), rng.choice(paths)
        branch = space.read(turns.holding, request.thread, request.seq).branch
        own = {
            "three words": words,
            "a question": " ".join(plain[request]) + "?",
            "with since": f"{words} since:{at}",
            "with until": f"{words} until:{at}",
            "with branch": f"{words} branch:{branch}",
            "with thread": f"{words} thread:{request.thread}",
            "with by:user": f"{words} by:user",
            "with by:tool": f"{words} by:tool",
            "command": rng.choice(commands),
            "path": path,
            "folder": "/".join(path.split("/")[-2:-1]) + "/",
            "month": f"in {at[:7]}",
        }
        cases.append((own, ""))
    return cases


def cpu_clock(space: Space) -> Callable[[], float]:
    """CPU time is steady on a busy machine. SQLite works on the calling thread, and PostgreSQL in a process too."""
    if space.db.dialect == "sqlite":
        return time.thread_time
    with space.db.read() as tx:
        server = Path(f"/proc/{tx.number('SELECT pg_backend_pid()')}/schedstat")
    return lambda: time.thread_time() + int(server.read_text().split()[0]) / 1e9


class Subject(NamedTuple):
    label: str
    size: int
    cases: list[Case]
    search: Callable[[str], str]
    clock: Callable[[], float] = time.perf_counter


def measure(subjects: Sequence[Subject], kinds: Sequence[str] = ()) -> None:
    """With no `kinds`, all. The subjects take turns at each query, so that the machine's load falls on all alike."""

    def ask(subject: Subject, kind: str, number: int) -> tuple[float, bool]:
        (own, wanted), start = subject.cases[number], subject.clock()
        found = subject.search(own[kind])
        return subject.clock() - start, wanted in found

    for kind in kinds or subjects[0].cases[0][0]:
        rounds = [[ask(subject, kind, number) for subject in subjects] for number in range(QUERIES)]
        first = median(results[0][0] for results in rounds)
        for subject, results in zip(subjects, zip(*rounds, strict=True), strict=True):
            times, found = zip(*results, strict=True)
            share = f", found {fmean(found):.0%}" if subject.cases[0][1] and kind in PLAIN[:2] else ""
            cost = f"{median(times) * 1000:.1f} ms (x {median(times) / first:.1f}){share}"
            print(f"| {subject.label} | {subject.size:,} | {kind} | {cost} |", flush=True)


def location_of(data: str, size: int) -> str:
    """Each size has a folder or a schema of its own."""
    if "://" not in data:
        return f"{data}/{size}"
    with psycopg.connect(data, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS size_{size}")
    return f"{data}{'&' if '?' in data else '?'}options=-csearch_path%3Dsize_{size}"


def build(data: str, size: int, history: Path | None) -> Space:
    space = Space(open_database(location_of(data, size)), "default", Settings(embeddings="off"))
    if history:
        for number in range(size):
            add_copy(space, history, number)
    else:
        grow(space, size)
    if space.db.dialect != "sqlite":
        # The server does this by itself at some time after a load, which would make two sizes unlike.
        with psycopg.connect(data, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
    return space


def answer(space: Space, query: str) -> str:
    return recall(space, query).text("{}")


@contextmanager
def mcp_recall(command: list[str | Path], **fixed: object) -> Iterator[Callable[[str], str]]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def send(method: str, params: dict[str, object], **identity: int) -> str:
            print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **identity}), file=server.stdin)
            server.stdin.flush()
            return server.stdout.readline() if identity else ""

        client = {"name": "benchmark", "version": "1"}
        send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}, id=0)
        send("notifications/initialized", {})
        yield lambda query: send("tools/call", {"name": "recall", "arguments": {"query": query, **fixed}}, id=1)


class Engine(BaseHTTPRequestHandler):
    """Answers every request with "ok"."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        choice = {"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
        body = json.dumps({"id": "1", "object": "chat.completion", "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: object) -> None:
        pass


def fill_peer(venv: Path, folder: Path, size: int) -> None:
    engine = HTTPServer(("127.0.0.1", 0), Engine)
    threading.Thread(target=engine.serve_forever, daemon=True).start()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    upstream = f"http://127.0.0.1:{engine.server_port}"
    options = ["--upstream", upstream, "--port", str(port), "--data", folder, "--engine", "openai"]
    config = folder.with_suffix(".json")
    config.write_text(json.dumps({"window": 100_000_000}))
    options += ["--config", config]
    with subprocess.Popen([venv / "bin/mnemonic-proxy", *options], stdout=subprocess.DEVNULL) as proxy:
        try:
            time.sleep(3)
            tool = {"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}
            # Its recall searches one conversation, so all blocks go into one.
            messages = [{"role": ("user", "assistant")[n % 2], "content": text(n)} for n in range(size)]
            body = {"model": "m", "tools": [tool], "messages": [*messages, {"role": "user", "content": "go on"}]}
            url, headers = f"http://127.0.0.1:{port}/v1/chat/completions", {"content-type": "application/json"}
            urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).close()
        finally:
            proxy.terminate()
            engine.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", help="turns, or copies of the history")
    parser.add_argument("--data", help="where to build the stores, or to go on with them; the default is temporary")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--history", type=Path, help="a folder of transcripts")
    either.add_argument("--peer", type=Path, help="a venv with mnemonic-proxy")
    options = parser.parse_args()
    print("| System | Size | Query | Time |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        data = options.data or f"{folder}/doxa"
        sizes = options.sizes or ([1, 10] if options.history else [100_000, 1_000_000])
        spaces = {size: build(data, size, options.history) for size in sizes}
        drawn = history_cases(spaces[sizes[0]]) if options.history else None
        subjects = [
            Subject("doxa", size, drawn or synthetic_cases(size), partial(answer, space), cpu_clock(space))
            for size, space in spaces.items()
        ]
        measure(subjects)
        if options.peer:
            size, cases = sizes[0], subjects[0].cases
            fill_peer(options.peer, Path(folder, "peer"), size)
            server = [sys.executable, "-m", "doxa", "mcp", "--data", location_of(data, size)]
            with (
                mcp_recall(["env", "DOXA_EMBEDDINGS=off", *server]) as ours,
                mcp_recall([options.peer / "bin/mnemonic-mcp", "--db", f"{folder}/peer/archive.sqlite"]) as theirs,
            ):
                searches = {"doxa, over MCP": ours, "mnemonic-proxy, over MCP": theirs}
                measure([Subject(label, size, cases, search) for label, search in searches.items()], PLAIN)


if __name__ == "__main__":
    main()
