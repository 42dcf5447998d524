"""The cost of a search as the archive grows, and beside mnemonic-proxy's `recall` on the same archive.

    python -m benchmarks.search [--sizes 100000 1000000] [--data LOCATION] [--peer VENV]

Turns are 20 words drawn by Zipf's law from 50,000, and one identifier. A thread has 500, and a branch ten threads.
Every tenth turn changes the same file. A query is an identifier, three words of one turn, three of the commonest words
alone or with a filter, or that file's path. The peer, installed in a venv of its own, gets the first size's turns
through its proxy, and is asked through its MCP server. So for that comparison doxa is asked through its MCP server too.
"""

import argparse
import json
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import accumulate, product
from pathlib import Path
from statistics import fmean, median

import psycopg
from msgspec.structs import replace

from doxa.context.recall import recall
from doxa.records import Block
from doxa.settings import Settings
from doxa.space import Space
from doxa.store import blocks, open_database, threads
from doxa.times import iso

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aou"]
WORDS = ["".join(parts) for parts in product(SYLLABLES, repeat=3)][:50_000]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
QUERIES = 100
THREAD, BRANCH = 500, 5000
PATH = "src/app/main.py"
PLAIN = ("identifier", "three words", "common words")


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


def measure(
    label: str,
    size: int,
    search: Callable[[str], str],
    clock: Callable[[], float] = time.perf_counter,
    kinds: Sequence[str] = (),
) -> None:
    """With no `kinds`, all."""
    rng = random.Random(0)
    asked = {number: queries(number, rng) for number in rng.sample(range(size), QUERIES)}
    for kind in kinds or queries(0, rng):
        times, found = [], []
        for number, own in asked.items():
            start = clock()
            answer = search(own[kind])
            times.append(clock() - start)
            found.append(name(number) in answer)
        share = f", found {fmean(found):.0%}" if kind in PLAIN[:2] else ""
        print(f"| {label} | {size:,} | {kind} | {median(times) * 1000:.1f} ms{share} |", flush=True)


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
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--data", help="a store to build, or to go on with; the default is temporary")
    parser.add_argument("--peer", type=Path, help="a venv with mnemonic-proxy")
    options = parser.parse_args()
    print("| System | Turns | Query | Time |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        data = options.data or f"{folder}/doxa"
        space = Space(open_database(data), "default", Settings(embeddings="off"))
        # SQLite works on the calling thread, whose own time is steady on a busy machine.
        clock = time.thread_time if space.db.dialect == "sqlite" else time.perf_counter
        for size in options.sizes:
            grow(space, size)
            if space.db.dialect != "sqlite":
                # The server does this by itself at some time after a load, which would make two sizes unlike.
                with psycopg.connect(data, autocommit=True) as connection:
                    connection.execute("VACUUM ANALYZE")
            measure("doxa", size, lambda query: recall(space, query).text("{}"), clock)
            if options.peer and size == options.sizes[0]:
                with mcp_recall(
                    ["env", "DOXA_EMBEDDINGS=off", sys.executable, "-m", "doxa", "mcp", "--data", data]
                ) as search:
                    measure("doxa, over MCP", size, search, kinds=PLAIN)
                fill_peer(options.peer, Path(folder, "peer"), size)
                with mcp_recall([options.peer / "bin/mnemonic-mcp", "--db", f"{folder}/peer/archive.sqlite"]) as search:
                    measure("mnemonic-proxy, over MCP", size, search, kinds=PLAIN)


if __name__ == "__main__":
    main()
