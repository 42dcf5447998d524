"""Kills a proxy under load, again and again: python -m tests.rig.crashes 500"""

import http.client
import random
import re
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from doxa.settings import Settings
from doxa.space import opened
from doxa.store import blocks
from tests.rig.agent import Agent
from tests.rig.provider import Provider
from tests.rig.proxies import as_command
from tests.rig.replies import Call, Reply
from tests.rig.stories import prose


def answer(seen):
    """Each reply remembers the name of its request in a hidden round, and then repeats it."""
    last = seen.body["messages"][-1]
    # Memory may quote other requests after this one.
    name = re.findall(r"^Request (\w+)", seen.text, re.MULTILINE)[-1]
    return (
        Reply(f"Reply {name}")
        if last["role"] == "tool"
        else Reply(calls=[Call("remember", {"claims": f"{name} --is--> seen"})])
    )


def converse(url, prefix, acknowledged, is_loaded):
    agent = Agent(url, "chat")
    for turn in range(200):
        name, text = f"{prefix}t{turn}", f"Request {prefix}t{turn} {prose(600, turn)}"
        try:
            agent.ask(text)
        except (OSError, http.client.HTTPException):
            return
        acknowledged[name] = text
        is_loaded.set()


def crash(folder, kills, seed=0):
    """Gives the number of acknowledged requests, all of which it has found in the store."""
    chance, acknowledged = random.Random(seed), {}
    with Provider(4096) as provider:
        provider.otherwise = answer
        for kill in range(kills):
            with as_command(provider.url, folder, "--window", 4096, "--space", f"s{kill // 50}") as proxy:
                is_loaded, fresh = threading.Event(), acknowledged.setdefault(f"s{kill // 50}", {})
                clients = [
                    threading.Thread(target=converse, args=(proxy.url, f"k{kill}c{n}", fresh, is_loaded))
                    for n in range(4)
                ]
                for client in clients:
                    client.start()
                assert is_loaded.wait(60)
                time.sleep(chance.uniform(0, 0.25))
            for client in clients:
                client.join()
            provider.seen.clear()
    with closing(sqlite3.connect(Path(folder) / "doxa.sqlite3")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    for name, requests in acknowledged.items():
        with opened(Settings(data=str(folder), space=name)) as space, space.db.read() as tx:
            texts = {block.text for block in blocks.after(tx, name, 0, 10**7)}
            claimed = {claim.subject for claim in space.beliefs.claims()}
        assert {*requests.values(), *(f"Reply {request}" for request in requests)} <= texts
        assert requests.keys() <= claimed
    return sum(map(len, acknowledged.values()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{sys.argv[1]} kills: all {crash(scratch, int(sys.argv[1]))} acknowledged requests are in a sound store")
