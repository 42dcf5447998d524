"""What the proxy costs, beside a direct connection, a bare pass-through and mnemonic-proxy.

    python -m benchmarks.proxy TRANSCRIPT [--peer VENV] [--before SRC] [--only latency crowd growth threads start]

Each request goes to every target in turn, so all see the same machine. Added latency is a target's median over the
transcript's last 40 requests, less the direct connection's. `--before` names the `src` folder of an earlier release.
Beside that one the mean over all requests is given too, since steps are rare and a median hides them, and so is the
process's CPU time, background work included.
"""

import argparse
import http.client
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import msgspec
import psutil
from msgspec import structs

from doxa.evals.replay import Reuse
from tests.rig import replies, stories, strictness
from tests.rig.agent import PROTOCOLS, Agent, fetch
from tests.rig.postgres import free_port
from tests.rig.provider import ROUTES

WINDOW = 32_768
LAST = 40
# The thresholds that the peer's authors give for this window.
PEER_SETTINGS = {
    "window": WINDOW, "mask_trigger": 20_000, "mask_target": 10_000, "keep_recent_tokens": 4000,
    "min_batch_tokens": 4000, "tail_max": 6000, "reserve": 2048, "default_response": 4096, "notes_max_tokens": 2048,
    "pins_max_tokens": 2048, "recall_max_tokens": 1500, "mask_tool_args": True,
}  # fmt: skip


class Target:
    def __init__(self, process, port):
        self.process, self.port, self.url = process, port, f"http://127.0.0.1:{port}"

    def time(self, protocol, body):
        """Seconds until the whole reply is there, or None if the request was refused."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.connect()
        started = time.perf_counter()
        with closing(connection), suppress(ConnectionError):
            connection.request("POST", ROUTES[protocol], body, {"content-type": "application/json"})
            response = connection.getresponse()
            response.read()
            return time.perf_counter() - started if response.status == 200 else None
        return None

    def cpu_seconds(self):
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def started(*command):
    port = free_port()
    arguments = [str(word).replace("PORT", str(port)) for word in command]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield Target(process, port)
        finally:
            process.kill()


@contextmanager
def targets(peer=None, embeddings="off", before=None):
    ends = [sys.executable, "-m", "benchmarks.proxy_ends"]
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        direct = stack.enter_context(started(*ends, "upstream", "PORT"))
        common = ["--upstream", direct.url, "--port", "PORT", "--data"]
        serve, settings = (
            [sys.executable, "-m", "doxa", "serve", *common],
            ["--window", WINDOW, "--embeddings", embeddings],
        )
        commands = {"bare": [*ends, "bare", "PORT", direct.url, folder], "doxa": [*serve, folder, *settings]}
        if before:
            commands["before"] = ["env", f"PYTHONPATH={before}", *serve, f"{folder}/before", *settings]
        if peer:
            Path(folder, "peer.json").write_text(json.dumps(PEER_SETTINGS))
            commands["peer"] = [
                peer / "bin/mnemonic-proxy",
                *common,
                f"{folder}/peer",
                "--config",
                f"{folder}/peer.json",
            ]
        yield {"direct": direct} | {name: stack.enter_context(started(*command)) for name, command in commands.items()}


class Offline(Agent):
    """Takes each reply from the transcript, with no server."""

    def expect(self, reply):
        self.next = reply

    def whole(self, protocol):
        return replies.WHOLE[protocol](self.next, len(self.history), 777777, signer=strictness.Signer({}), request={})

    def ask(self):
        self.sent = len(self.history)
        self.take(self.whole(self.protocol))

    def request(self):
        field = "input" if self.protocol == "responses" else "messages"
        body = self.body()
        kept = body[field][: len(body[field]) - len(self.history) + self.sent]
        return msgspec.json.encode(body | {field: kept} | ({"max_tokens": 4096} if "max_tokens" in body else {}))


def prepare(direct, agent, name, delay=0):
    # The peer speaks Chat Completions to its upstream, whatever its client speaks.
    fetch(f"{direct.url}/prepare?delay={delay}", agent.whole("chat" if name == "peer" else agent.protocol))


def run(messages, protocol, running, skip=0, with_reuse=False):
    """Each target's times, and its prefix reuse."""
    agent, times, reuse = Offline("", protocol), {name: [] for name in running}, {name: Reuse() for name in running}
    for number, _ in enumerate(stories.play(messages, agent, agent.expect)):
        body = agent.request() if number >= skip else None
        for name, target in running.items() if body else ():
            prepare(running["direct"], agent, name)
            times[name].append(target.time(protocol, body))
            if with_reuse and name in ("doxa", "peer") and (prompt := fetch(running["direct"].url + "/prompt").data):
                reuse[name].add(prompt)
    return times, reuse, len(body)


def added(times):
    medians = {name: statistics.median(filter(None, series[-LAST:])) * 1000 for name, series in times.items()}
    return {name: median - medians["direct"] for name, median in medians.items()}


def latency(messages, options):
    for protocol in options.protocols:
        with targets(options.peer, options.embeddings, options.before) as running:
            idle = {name: target.cpu_seconds() for name, target in running.items()}
            times, reuse, _ = run(messages, protocol, running, with_reuse=True)
            cpu = {name: (running[name].cpu_seconds() - idle[name]) * 1000 / len(times[name]) for name in running}
        ms = added(times)
        line = f"{protocol}: doxa adds {ms['doxa']:.1f} ms"
        line += f", {ms['doxa'] / ms['bare']:.2f} times the bare {ms['bare']:.1f} ms"
        line += f"; reuse {reuse['doxa'].overall:.3f}, refused {times['doxa'].count(None)}"
        if options.before:
            means = {name: statistics.fmean(filter(None, series)) * 1000 for name, series in times.items()}
            now, before = (means[name] - means["direct"] for name in ("doxa", "before"))
            line += f". Beside the earlier release: {ms['doxa'] / ms['before']:.2f} times its {ms['before']:.1f} ms"
            line += f", and in the mean {now / before:.2f} times its {before:.1f} ms"
            line += f". CPU a request: {cpu['doxa']:.1f} ms, {cpu['doxa'] / cpu['before']:.2f} times that release's"
        if options.peer:
            line += f". The peer adds {ms['peer']:.0f} ms, {ms['peer'] / ms['doxa']:.1f} times as much"
            line += f"; reuse {reuse['peer'].overall:.3f}, refused {times['peer'].count(None)}"
        print(line, flush=True)


def short_thread(number, turns):
    agent = Offline("", "chat").user(f"Thread {number}.")
    for turn in range(turns):
        agent.expect(replies.call("bash", f"call_{number}_{turn}", command=f"job {turn}"))
        agent.ask()
        agent.result(f"call_{number}_{turn}", stories.prose(120, turn) + str(number))
    agent.expect(replies.Reply("Done."))
    agent.ask()
    return agent


def crowd(messages, options):
    with targets(options.peer) as running, ThreadPoolExecutor(32) as pool:
        agents = [short_thread(number, 5) for number in range(33)]
        for name, target in running.items():
            prepare(running["direct"], agents[0], name, delay=1)
            alone = min(target.time("chat", agents[0].request()) for _ in range(2))
            times = list(pool.map(target.time, ["chat"] * 32, [agent.request() for agent in agents[1:]]))
            slowest = max(filter(None, times)) / alone
            print(f"{name}: the slowest of 32 threads takes {slowest:.2f} times one alone; {times.count(None)} failed")


def growth(messages, options):
    def renamed(message, copy):
        parts = [structs.replace(part, call_id=part.call_id and f"{part.call_id}_{copy}") for part in message.parts]
        return structs.replace(message, parts=tuple(parts))

    figures = []
    for copies in (1, 10):
        longer = [renamed(message, copy) for copy in range(copies) for message in messages]
        with targets() as running:
            idle = running["doxa"].megabytes()
            count = sum(message.role == "assistant" for message in longer)
            times, _, size = run(longer, "chat", running, skip=count - 3 * LAST)
            figures.append((size / 1e6, added(times)["doxa"], running["doxa"].megabytes() - idle))
    for name, unit, small, large in zip(
        ("request", "added latency", "peak memory"), ("MB", "ms", "MB"), *figures, strict=True
    ):
        print(
            f"ten times the history: {name} {small:.1f} -> {large:.1f} {unit} ({large / small:.1f} times)", flush=True
        )


def threads(messages, options):
    with targets() as running:
        for number in range(1, 1001):
            agent = short_thread(number, 60)
            prepare(running["direct"], agent, "doxa")
            running["doxa"].time("chat", agent.request())
            if number in (1, 250, 500, 750, 1000):
                print(f"after {number} threads of 121 messages: peak {running['doxa'].megabytes():.0f} MB", flush=True)


def start(messages, options):
    def seconds(*command):
        began = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    doxa = Path(sys.executable).with_name("doxa")
    pairs = [(seconds(doxa, "--help"), seconds(sys.executable, "-c", "import asyncio")) for _ in range(20)]
    ours, bare = map(statistics.median, zip(*pairs, strict=True))
    print(f"doxa --help takes {ours * 1000:.0f} ms, {ours / bare:.2f} times `import asyncio`")


def main():
    parts = {part.__name__: part for part in (latency, crowd, growth, threads, start)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("transcript", type=Path)
    parser.add_argument("--peer", type=Path, help="a venv with mnemonic-proxy")
    parser.add_argument("--before", type=Path, help="the src folder of an earlier release")
    parser.add_argument("--embeddings", default="off", help="doxa's setting; the peer searches by words only")
    parser.add_argument("--protocols", nargs="+", default=PROTOCOLS)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    for name in options.only:
        parts[name](stories.load(options.transcript), options)


if __name__ == "__main__":
    main()
